//! How a run is connected to its caller.

use std::io::PipeReader;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// The one address that a native program can connect to. Nothing listens there on the host: each
/// connection goes to [`Io::proxy`]. The port is above those that Linux hands out by itself.
pub const PROXY: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 61080));

/// How often [`Io::cancel`] is looked at.
pub(crate) const CANCEL_POLL: Duration = Duration::from_millis(50);
pub(crate) const CANCELLED: crate::Exit = crate::Exit::Signal(9);

/// One of a program's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Err,
}

pub(crate) type ConnectionHandler<'a> = &'a mut dyn FnMut(TcpStream, Option<SocketAddr>);
type OutputHandler<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> bool;

/// By default input is empty, output is captured, and connections to the proxy are closed.
#[derive(Default)]
#[non_exhaustive]
pub struct Io<'a> {
    /// The program's standard input. It is a pipe, as a terminal or file would lend it more. A module gets it only on Linux.
    pub stdin: Option<PipeReader>,
    /// Gives the program a terminal of its own in place of `stdin`, and relays it to the terminal that is the
    /// caller's standard input and output.
    pub has_terminal: bool,
    /// Gets all the output as it comes, in place of the [`crate::Outcome`]. It returns `false` if
    /// nobody reads that stream any more, and a native program then finds its pipe closed.
    pub output: Option<OutputHandler<'a>>,
    /// Gets each connection to [`PROXY`], and with its address each that [`crate::Advisor::is_reachable`] has let
    /// through. It must not block.
    pub proxy: Option<ConnectionHandler<'a>>,
    /// Gets each refusal as it happens, and before any output that follows it. It must not block.
    pub refused: Option<&'a mut dyn FnMut(&crate::Refusal)>,
    /// Answers the supervisor's questions. Without it, nothing counts as committed and every marked folder is protected.
    pub advisor: Option<&'a dyn crate::Advisor>,
    /// Once this is set, the program and all that it started are killed.
    pub cancel: Option<&'a AtomicBool>,
}

/// Hands output on, or keeps it up to a limit.
pub(crate) struct Collector<'a> {
    handler: Option<OutputHandler<'a>>,
    limit: usize,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    truncated: bool,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(handler: Option<OutputHandler<'a>>, limit: u64) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self { handler, limit, stdout: Vec::new(), stderr: Vec::new(), truncated: false }
    }

    /// What is past the limit is dropped, so that a talkative program can still finish its work.
    pub(crate) fn add(&mut self, stream: Stream, bytes: &[u8]) -> bool {
        if let Some(handler) = &mut self.handler {
            return handler(stream, bytes);
        }
        let kept = if stream == Stream::Out { &mut self.stdout } else { &mut self.stderr };
        let room = self.limit - kept.len();
        kept.extend(bytes.iter().take(room));
        self.truncated |= bytes.len() > room;
        true
    }

    pub(crate) fn finish(self, exit: crate::Exit, refusals: Vec<crate::Refusal>) -> crate::Outcome {
        let Self { stdout, stderr, truncated, .. } = self;
        let (sightings, changes, left, stopped) = Default::default();
        crate::Outcome { exit, stdout, stderr, truncated, refusals, sightings, changes, left, stopped }
    }
}
