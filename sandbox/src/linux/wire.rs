//! What the caller and the sandbox's own processes say to each other, in JSON.
//!
//! The control stream carries the plan in and the result out. A second socket carries events,
//! one a packet.

use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::PathBuf;

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use serde::{Deserialize, Serialize};

use super::landlock::Rule;
use super::layout::Layout;
use super::terminal::Window;
use crate::{Error, Exit, Profile, Refusal, Sighting, Stopped};

/// The only argument of a launcher. It carries the version, because the launcher may be another
/// build, and one that ignored part of a plan would confine less than was asked.
pub(super) const LAUNCHER_ARG: &str = concat!("--sandbox-launcher-", env!("CARGO_PKG_VERSION"));

pub(super) const MAX_PACKET_BYTES: usize = 64 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    pub(super) profile: Profile,
    pub(super) layout: Layout,
    pub(super) rules: Vec<Rule>,
    pub(super) run_dir: PathBuf,
    pub(super) landlock_abi: u32,
    /// Set if the run has a terminal. The launcher is then given the user's in place of an input.
    pub(super) window: Option<Window>,
}

impl Plan {
    pub(super) fn scratch(&self) -> PathBuf {
        self.run_dir.join(crate::run_dir::SCRATCH)
    }
}

/// The first report of a run is its result.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Report {
    Failed(Error),
    Ended(Exit),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Event {
    Refused(Refusal),
    Withdrawn(Refusal),
    Saw(Sighting),
    Left(PathBuf),
    Stopped(Stopped),
    /// The program reached a server of its own, so earlier tries were only waiting for that.
    Reached(SocketAddr),
    /// A connection to the proxy, or to this address through it. Its descriptor comes with the packet.
    Connection(Option<SocketAddr>),
    /// The master of the run's terminal comes with the packet.
    Terminal,
    /// The caller answers with the same number and a [`Reply`].
    Question(u64, Question),
}

/// All but the last are for the methods of [`crate::Advisor`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Question {
    Committed(Vec<PathBuf>),
    IsProtected(PathBuf),
    GitSettings(PathBuf),
    IsUnprotected(PathBuf, bool),
    IsReachable(SocketAddr),
    StandIn(PathBuf, Vec<String>),
    /// The program has stopped. The answer comes when the user resumes it.
    Resume,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Digests(Vec<Option<String>>),
    Is(bool),
    Settings(Vec<(String, String)>),
    Text(Option<String>),
    Unknown,
}

pub(super) fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

pub(super) fn send_descriptors(
    socket: BorrowedFd,
    bytes: &[u8],
    descriptors: &[BorrowedFd],
) -> nix::Result<()> {
    let raw: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = (!raw.is_empty()).then_some(ControlMessage::ScmRights(&raw));
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(bytes)], rights.as_slice(), MsgFlags::MSG_NOSIGNAL, None)
        .map(drop)
}

pub(super) fn receive_plan(socket: impl Read) -> io::Result<Plan> {
    let mut line = Vec::new();
    BufReader::new(socket).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

pub(super) fn first_report(received: &[u8]) -> Option<Report> {
    serde_json::Deserializer::from_slice(received).into_iter().next()?.ok()
}
