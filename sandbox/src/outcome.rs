use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
    /// It was killed at its time limit.
    TimedOut,
}

/// Something that a program tried and was refused. These are for explaining: they are observed
/// beside the kernel's enforcement, and a program that wants to can go unobserved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Refusal {
    /// Reading, running or looking for a path that exists.
    Read(PathBuf),
    /// Changing, creating or removing a path.
    Write(PathBuf),
    /// A TCP connection that did not go through the proxy.
    Connect(SocketAddr),
    /// UDP, which includes looking up a name.
    Datagram,
    /// Connecting to a Unix socket, or making one.
    UnixSocket(Option<PathBuf>),
    /// Listening for connections.
    Listen,
    /// One process or thread too many.
    Processes,
    /// More memory than the limit. Only the `wasi` tier can see this.
    Memory,
}

/// Something that a watched program did or tried, whether or not that was allowed or could work.
/// As with a [`Refusal`], a program that wants to can go unobserved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Sighting {
    /// Opening a path outside the system's folders to read it.
    Read(PathBuf),
    /// Changing, creating or removing a path.
    Write(PathBuf),
    /// Looking up a name.
    Lookup(String),
    /// Aiming UDP at another machine.
    Datagram(SocketAddr),
    /// There was too much to keep it all.
    Overflow,
}

/// The result of a run. When it exists, no process of the run is left.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// How the program ended.
    pub exit: Exit,
    /// Standard output, up to the limit.
    pub stdout: Vec<u8>,
    /// Standard error, up to the limit.
    pub stderr: Vec<u8>,
    /// Whether either stream was cut at the limit.
    pub truncated: bool,
    /// The first hundred distinct refusals, without interpreters' routine probes.
    pub refusals: Vec<Refusal>,
    /// What it did, if its profile has it watched.
    pub sightings: BTreeSet<Sighting>,
}
