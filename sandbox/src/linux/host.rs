//! The caller's side of a run: send the plan, take what the launcher sends, read the result.

use std::collections::BTreeSet;
use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};

use super::layout::Layout;
use super::spawn::Launcher;
use super::terminal::{Console, Window};
use super::wire::{self, Event, MAX_PACKET_BYTES, Plan, Question, Reply, Report};
use super::{landlock, routine, sys};
use crate::error::{Error, Step};
use crate::io::{CANCEL_POLL, CANCELLED, Collector, ConnectionHandler};
use crate::{Advisor, Exit, Io, Outcome, Profile, Refusal, RunDir, Sighting, Stopped, Stream};

/// How long past its timeout a sandbox may stay silent before the caller kills it.
const GRACE: Duration = Duration::from_secs(5);
/// Reads after the time is up: enough to empty the pipes of a run whose caller was slow or suspended.
const LATE_READS: u32 = 1000;
const MAX_REFUSALS: usize = 100;
const MAX_SIGHTINGS: usize = 20_000;

pub(crate) fn run(launcher: Launcher, profile: &Profile, dir: RunDir, io: Io) -> Result<Outcome, Error> {
    let Launcher { path, landlock_abi, control, stdout, stderr, mut process } = launcher;
    let (events, their_events) =
        socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)
            .step("make a socket")?;
    let Io { stdin, has_terminal, output, proxy, refused, advisor, cancel } = io;
    let stdin = match has_terminal {
        true => Some(io::stdin().as_fd().try_clone_to_owned().step("copy the terminal")?),
        false => stdin.map(OwnedFd::from),
    };
    let mut inbox = Inbox {
        collector: Collector::new(output, profile.limits.output_bytes),
        proxy,
        refused,
        advisor,
        cancel,
        is_cancelled: false,
        console: None,
        reports: Vec::new(),
        refusals: Vec::new(),
        sightings: BTreeSet::new(),
        left: Vec::new(),
        stopped: Stopped::default(),
    };
    // The plan is made while the launcher starts.
    let ended = Layout::plan(profile, &dir).and_then(|layout| {
        let rules = landlock::plan(profile, &layout, &dir);
        let (run_dir, window) = (dir.path().into(), has_terminal.then(Window::of_caller));
        let plan = Plan { profile: profile.clone(), layout, rules, run_dir, landlock_abi, window };
        let given: Vec<OwnedFd> = [their_events].into_iter().chain(stdin).collect();
        let sent =
            wire::send_descriptors(control.as_fd(), b"!", &given.iter().map(AsFd::as_fd).collect::<Vec<_>>());
        match sent.map_err(io::Error::from).and_then(|()| wire::send(&control, &plan)) {
            // The launcher has already ended, without a result.
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset) => return Ok(true),
            sent => sent.step("send the plan to the launcher")?,
        }
        drop(given);
        let sources = [
            (Source::Control, control.try_clone().step("copy a socket")?.into()),
            (Source::Events, events),
            (Source::Output(Stream::Out), stdout.into()),
            (Source::Output(Stream::Err), stderr.into()),
        ];
        inbox.collect(sources.into(), &plan, &control)
    });
    if !matches!(ended, Ok(true)) {
        process.kill();
    }
    drop(inbox.console.take());
    if has_terminal {
        // This tells the launcher that the terminal needs no rescue, unless it has ended already.
        let _ = wire::send_descriptors(control.as_fd(), b"!", &[]);
    }
    let changes = profile.workspace.journal.as_ref().and_then(|journal| {
        let changes = journal.last_part().map(|part| part.seal());
        if changes.is_some() || journal.is_shared {
            crate::journal::prune(&journal.folder);
        }
        changes
    });
    let changes = changes.unwrap_or_default();
    drop(dir);
    drop(control);

    let exit = match (wire::first_report(&inbox.reports), ended?) {
        (Some(Report::Ended(exit)), _) => exit,
        _ if inbox.is_cancelled => CANCELLED,
        (Some(Report::Failed(error)), _) => return Err(error),
        (None, false) => Exit::TimedOut,
        (None, true) => {
            let cause = "it ended without a result; it was killed, or is not this version of skillbridge";
            return Err(Error::setup(format_args!("run the launcher {}", path.display()), cause));
        }
    };
    if profile.is_watched && inbox.refusals.len() >= MAX_REFUSALS {
        inbox.sightings.insert(Sighting::Overflow);
    }
    let Inbox { collector, refusals, sightings, left, stopped, .. } = inbox;
    Ok(Outcome { sightings, changes, left, stopped, ..collector.finish(exit, refusals) })
}

#[derive(Clone, Copy)]
enum Source {
    Control,
    Events,
    Output(Stream),
}

struct Inbox<'a> {
    collector: Collector<'a>,
    proxy: Option<ConnectionHandler<'a>>,
    console: Option<Console>,
    refused: Option<&'a mut dyn FnMut(&Refusal)>,
    advisor: Option<&'a dyn Advisor>,
    cancel: Option<&'a AtomicBool>,
    is_cancelled: bool,
    reports: Vec<u8>,
    refusals: Vec<Refusal>,
    sightings: BTreeSet<Sighting>,
    left: Vec<std::path::PathBuf>,
    stopped: Stopped,
}

impl Inbox<'_> {
    /// Reads until the run has ended and all that it sent is in (true), or the time is up (false).
    fn collect(
        &mut self,
        mut sources: Vec<(Source, OwnedFd)>,
        plan: &Plan,
        control: &UnixStream,
    ) -> Result<bool, Error> {
        let (started, allowed) = (Instant::now(), plan.profile.limits.timeout.saturating_add(GRACE));
        let mut buffer = vec![0; MAX_PACKET_BYTES];
        let mut late_reads = 0;
        while !sources.is_empty() {
            // No process of the run is left when its report comes, so what is not ready never will be.
            let is_over = self.reports.contains(&b'\n');
            let mut timeout = time_left(started, allowed);
            if let Some(cancel) = self.cancel.filter(|_| !self.is_cancelled) {
                // To the launcher, a caller that has hung up is gone, and it ends the run.
                self.is_cancelled =
                    cancel.load(Ordering::Relaxed) && control.shutdown(Shutdown::Write).is_ok();
                timeout =
                    timeout.zip(PollTimeout::try_from(CANCEL_POLL).ok()).map(|(left, most)| left.min(most));
            }
            late_reads += u32::from(timeout.is_none());
            let mut polled: Vec<_> =
                sources.iter().map(|(_, fd)| PollFd::new(fd.as_fd(), PollFlags::POLLIN)).collect();
            match poll(&mut polled, timeout.filter(|_| !is_over).unwrap_or(PollTimeout::ZERO)) {
                Ok(0) if is_over => break,
                _ if late_reads > LATE_READS => return Ok(false),
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error).step("wait for output"),
            }
            let mut ready = polled.iter().map(|fd| fd.any().unwrap_or(true)).collect::<Vec<_>>().into_iter();
            let mut has_event = false;
            sources.retain(|(source, fd)| {
                let is_due = ready.next() == Some(true) && !(has_event && self.refused.is_some());
                has_event |= is_due && matches!(source, Source::Events);
                !is_due || self.read(*source, fd, &mut buffer, &plan.layout)
            });
        }
        Ok(true)
    }

    /// Whether the source is still open.
    fn read(&mut self, source: Source, fd: &OwnedFd, buffer: &mut [u8], layout: &Layout) -> bool {
        let received = match source {
            Source::Events => sys::receive_with_descriptors(fd.as_fd(), buffer),
            _ => nix::unistd::read(fd, buffer).map(|read| (read, Vec::new())),
        };
        let (bytes, mut descriptors) = match received {
            Ok((read, descriptors)) => (buffer.get(..read).unwrap_or_default(), descriptors),
            Err(error) => return error == Errno::EINTR,
        };
        match source {
            _ if bytes.is_empty() => return false,
            Source::Control => self.reports.extend(bytes),
            Source::Output(stream) => return self.collector.add(stream, bytes),
            Source::Events => match serde_json::from_slice(bytes) {
                Ok(Event::Refused(refusal)) => {
                    // A flood of one kind must not push out another.
                    let kind = std::mem::discriminant(&refusal);
                    let mut alike =
                        self.refusals.iter().filter(|known| std::mem::discriminant(*known) == kind);
                    let is_new = alike.nth(MAX_REFUSALS - 1).is_none() && !self.refusals.contains(&refusal);
                    if (is_new || self.refused.is_some()) && routine::matters(&refusal, layout) {
                        if let Some(refused) = &mut self.refused {
                            refused(&refusal);
                        }
                        if is_new {
                            self.refusals.push(refusal);
                        }
                    }
                }
                Ok(Event::Saw(sighting)) => {
                    let has_room = self.sightings.len() < MAX_SIGHTINGS;
                    self.sightings.insert(if has_room { sighting } else { Sighting::Overflow });
                }
                Ok(Event::Withdrawn(refusal)) => self.refusals.retain(|known| *known != refusal),
                Ok(Event::Left(path)) => self.left.push(path),
                Ok(Event::Stopped(stopped)) => self.stopped = stopped,
                Ok(Event::Reached(server)) => {
                    self.refusals.retain(|refusal| !matches!(refusal, Refusal::Connect(tried) if tried.ip().is_loopback() && tried.port() == server.port()));
                }
                Ok(Event::Connection(to)) => {
                    self.proxy
                        .iter_mut()
                        .zip(descriptors.pop())
                        .for_each(|(proxy, stream)| proxy(stream.into(), to));
                }
                // Without a console the terminal hangs up, which ends the run.
                Ok(Event::Terminal) => {
                    self.console = descriptors.pop().and_then(|master| Console::start(master).ok())
                }
                Ok(Event::Question(number, question)) => self.answer(fd, number, &question),
                Err(_) => {}
            },
        }
        true
    }

    /// If the answer cannot be sent, the supervisor assumes the safest one.
    fn answer(&self, socket: &OwnedFd, number: u64, question: &Question) {
        if *question == Question::Resume {
            self.console.iter().for_each(Console::suspend);
        }
        let reply = self.advisor.map_or(Reply::Unknown, |advisor| match question {
            Question::Committed(files) => Reply::Digests(advisor.committed(files)),
            Question::IsProtected(folder) => Reply::Is(advisor.is_protected(folder)),
            Question::GitSettings(repository) => Reply::Settings(advisor.git_settings(repository)),
            Question::IsUnprotected(path, is_new_folder) => {
                Reply::Is(advisor.is_unprotected(path, *is_new_folder))
            }
            Question::IsReachable(address) => Reply::Is(advisor.is_reachable(*address)),
            Question::StandIn(file, command) => Reply::Text(advisor.stand_in(file, command)),
            Question::Resume => Reply::Unknown,
        });
        if let Ok(packet) = serde_json::to_vec(&(number, reply)) {
            let _ = wire::send_descriptors(socket.as_fd(), &packet, &[]);
        }
    }
}

/// The time to wait in `poll`, rounded up, or `None` when it is over.
pub(super) fn time_left(started: Instant, allowed: Duration) -> Option<PollTimeout> {
    let left = allowed.checked_sub(started.elapsed())?.saturating_add(Duration::from_millis(1));
    Some(PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX))
}
