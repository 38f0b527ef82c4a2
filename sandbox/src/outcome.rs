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

/// Why a path within a grant was refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Guarded {
    /// It has a protected name, or such a name leads to it.
    Name,
    /// It may hold a secret, and the program tried to read it.
    SecretRead,
    /// It may hold a secret, and the program tried to change, move or remove it.
    SecretChanged,
    /// It is part of a repository's history.
    History,
    /// It tells git what to run, or would make a repository that was never checked.
    Repository,
    /// This part of one of git's files may not be changed.
    Content(String),
    /// It lies in a folder of the user's that cannot be listed, and that could so hide what the path is.
    Unlisted,
    /// It is a link that would give a protected or secret name to something else.
    Link,
    /// The run's workspace is not trusted, and the interpreter that asked for this file could load it.
    ForeignCode,
    /// The run's workspace is not trusted, and this link leads out of it.
    ForeignLink,
}

/// Something that a program tried and was refused. Where the kernel does the refusing, this is observed beside
/// it, and a program that wants to can go unobserved. It cannot for a change to a file, or for [`Self::Guarded`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Refusal {
    /// Reading, running or looking for a path that exists.
    Read(PathBuf),
    /// Changing, creating or removing a path.
    Write(PathBuf),
    /// Using a path within a grant in a way that the workspace's rules forbid.
    Guarded(PathBuf, Guarded),
    /// Changing a path whose old state could not be recorded, with the system's message.
    Unrecorded(PathBuf, String),
    /// A TCP connection that did not go through the proxy.
    Connect(SocketAddr),
    /// UDP, which includes looking up a name.
    Datagram,
    /// Connecting to a Unix socket, or making one.
    UnixSocket(Option<PathBuf>),
    /// Listening for connections where they could not be kept private.
    Listen,
    /// Entering or starting a path that, without mounts, only the supervisor can lead to its real place.
    Redirected(PathBuf),
    /// One process or thread too many.
    Processes,
    /// More memory than the limit.
    Memory,
    /// More bytes in files than the limit.
    Disk,
    /// A larger file than the limit.
    FileSize,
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

/// What was still going on when a run ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stopped {
    /// The beginning of the command line of each process that the program had left behind.
    pub processes: Vec<String>,
    /// The ports on which the run was listening.
    pub ports: Vec<u16>,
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
    /// The first hundred distinct refusals of each kind, without interpreters' routine probes.
    pub refusals: Vec<Refusal>,
    /// What it changed, if its profile has a journal. For a run whose caller has sealed parts, it is the last part.
    pub changes: crate::Changes,
    /// What it did, if its profile has it watched.
    pub sightings: BTreeSet<Sighting>,
    /// The first of the files that it wrote in its private folders, without caches and hidden files.
    pub left: Vec<PathBuf>,
    /// What had to be ended.
    pub stopped: Stopped,
}
