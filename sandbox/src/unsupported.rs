//! Systems without a native tier refuse to run anything.

use std::path::Path;

use crate::{Error, Io, Outcome, Profile, RunDir};

pub(crate) fn launch_if_asked() {}

pub(crate) fn landlock_abi() -> u32 {
    0
}

pub(crate) fn run(_: &Path, _: u32, _: &Profile, _: RunDir, _: Io) -> Result<Outcome, Error> {
    Err(Error::UnsupportedSystem)
}
