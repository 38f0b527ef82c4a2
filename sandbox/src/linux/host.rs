//! The caller's side of a run: start the launcher, collect the output, read the result.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::landlock;
use super::layout::Layout;
use super::wire::{self, LAUNCHER_ARG, Plan, Report};
use crate::error::{Error, Step};
use crate::{Exit, Outcome, Profile, RunDir, Tier};

/// How long past its timeout a sandbox may stay silent before the caller kills it.
const GRACE: Duration = Duration::from_secs(5);
const MAX_REPORT_BYTES: u64 = 1 << 20;

pub(crate) fn run(launcher: &Path, profile: &Profile, dir: &RunDir) -> Result<Outcome, Error> {
    let landlock_abi = landlock::abi();
    if landlock_abi < landlock::OLDEST_ABI {
        return Err(Error::Landlock(landlock_abi));
    }
    let layout = Layout::plan(profile, dir);
    let plan = Plan { profile: profile.clone(), layout, run_dir: dir.path().into(), landlock_abi };

    let (control, theirs) = UnixStream::pair().step("make a socket")?;
    let (stdout, their_stdout) = io::pipe().step("make a pipe")?;
    let (stderr, their_stderr) = io::pipe().step("make a pipe")?;
    // In a group of its own, the launcher outlives a Ctrl-C long enough to clean up.
    let mut child = Command::new(launcher)
        .arg(LAUNCHER_ARG)
        .env_clear()
        .process_group(0)
        .stdin(Stdio::from(OwnedFd::from(theirs)))
        .stdout(their_stdout)
        .stderr(their_stderr)
        .spawn()
        .step(format_args!("start the launcher {}", launcher.display()))?;

    let sent = wire::send(&control, &plan).step("send the plan to the launcher");
    let mut streams = [
        Stream::new(control, MAX_REPORT_BYTES),
        Stream::new(stdout, profile.limits.output_bytes),
        Stream::new(stderr, profile.limits.output_bytes),
    ];
    let ended = sent.and_then(|()| collect(&mut streams, profile.limits.timeout.saturating_add(GRACE)));
    if !matches!(ended, Ok(true)) {
        // It fails only if the launcher has already gone.
        let _ = child.kill();
    }
    // This fails in a caller that ignores SIGCHLD, where there is nothing to reap.
    let _ = child.wait();

    let [reports, stdout, stderr] = streams;
    let exit = match (wire::first_report(&reports.kept), ended?) {
        (Some(Report::Ended(exit)), _) => exit,
        (Some(Report::Failed(error)), _) => return Err(error),
        (None, false) => Exit::TimedOut,
        (None, true) => {
            let cause = "it ended without a result; it was killed, or is not this version of skillbridge";
            return Err(Error::setup(format_args!("run the launcher {}", launcher.display()), cause));
        }
    };
    let truncated = stdout.truncated || stderr.truncated;
    Ok(Outcome { exit, stdout: stdout.kept, stderr: stderr.kept, truncated, tier: Tier::Namespaces })
}

struct Stream {
    /// `None` once it has ended.
    source: Option<File>,
    kept: Vec<u8>,
    limit: usize,
    truncated: bool,
}

impl Stream {
    fn new(source: impl Into<OwnedFd>, limit: u64) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self { source: Some(File::from(source.into())), kept: Vec::new(), limit, truncated: false }
    }

    /// Reads on past the limit, so that a talkative program can still finish its work.
    fn read(&mut self, buffer: &mut [u8]) {
        let Some(source) = &mut self.source else { return };
        match source.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => self.source = None,
            Ok(read) => {
                let keep = read.min(self.limit - self.kept.len());
                self.kept.extend(buffer.iter().take(keep));
                self.truncated |= keep < read;
            }
        }
    }
}

/// Reads until every stream has ended (true) or the time is up (false).
fn collect(streams: &mut [Stream], allowed: Duration) -> Result<bool, Error> {
    let started = Instant::now();
    let mut buffer = vec![0; 64 << 10];
    loop {
        let open = streams.iter().filter_map(|stream| stream.source.as_ref());
        let mut polled: Vec<_> = open.map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN)).collect();
        if polled.is_empty() {
            return Ok(true);
        }
        let Some(timeout) = time_left(started, allowed) else { return Ok(false) };
        match poll(&mut polled, timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error).step("wait for output"),
        }
        let ready: Vec<bool> = polled.iter().map(|fd| fd.any().unwrap_or(true)).collect();
        for (stream, ready) in streams.iter_mut().filter(|stream| stream.source.is_some()).zip(ready) {
            if ready {
                stream.read(&mut buffer);
            }
        }
    }
}

/// The time to wait in `poll`, rounded up, or `None` when it is over.
pub(super) fn time_left(started: Instant, allowed: Duration) -> Option<PollTimeout> {
    let left = allowed.checked_sub(started.elapsed())?.saturating_add(Duration::from_millis(1));
    Some(PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX))
}
