//! Systems without a native tier refuse to run anything.

use std::path::Path;

use crate::{Error, Io, Outcome, Profile, RunDir};

pub(crate) fn launch_if_asked() {}

pub(crate) fn landlock_abi() -> u32 {
    0
}

#[derive(Debug)]
pub(crate) enum Launcher {}

impl Launcher {
    pub(crate) fn start(_: &Path, _: u32) -> Result<Self, Error> {
        Err(Error::UnsupportedSystem)
    }
}

pub(crate) fn run(launcher: Launcher, _: &Profile, _: RunDir, _: Io) -> Result<Outcome, Error> {
    match launcher {}
}

impl crate::Journal {
    /// No run has a journal on this system.
    pub fn seal_part(&self, _: u32) -> Option<crate::Changes> {
        None
    }
}

/// There is no rule for the system's settings here.
pub fn is_public_path(_: &std::path::Path) -> bool {
    false
}

/// Only a module can be confined here, and this program is none.
pub fn is_confined() -> bool {
    false
}

/// No sandboxed program can listen here.
pub fn is_port_of_a_sandbox(_: u16) -> bool {
    false
}
