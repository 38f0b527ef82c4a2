//! What the caller and the launcher say over their socket: one JSON value a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::{Error, Exit, Profile};

/// The only argument of a launcher. It carries the version, because the launcher may be another
/// build, and one that ignored part of a plan would confine less than was asked.
pub(super) const LAUNCHER_ARG: &str = concat!("--sandbox-launcher-", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    pub(super) profile: Profile,
    pub(super) layout: Layout,
    pub(super) run_dir: PathBuf,
    pub(super) landlock_abi: u32,
}

/// The first report of a run is its result.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Report {
    Failed(Error),
    Ended(Exit),
}

pub(super) fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

pub(super) fn receive_plan(socket: impl Read) -> io::Result<Plan> {
    let mut line = Vec::new();
    BufReader::new(socket).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

pub(super) fn first_report(received: &[u8]) -> Option<Report> {
    serde_json::Deserializer::from_slice(received).into_iter().next()?.ok()
}
