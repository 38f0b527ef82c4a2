//! The supervisor's line to the caller: events go out, and answers to its questions come back.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::TimeVal;

use super::host::time_left;
use super::wire::{self, Event, MAX_PACKET_BYTES, Plan, Question, Reply};
use crate::{Refusal, Sighting, is_system_path};

/// Events are remembered so as to send each once, but not without bound.
const MAX_REMEMBERED: usize = 10_000;
/// A caller that does not answer in this time is taken to have said the safest thing.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Caller<'a> {
    plan: &'a Plan,
    socket: BorrowedFd<'a>,
    told: RefCell<HashSet<Event>>,
    questions: Cell<u64>,
    /// What the present call was refused, if a user could grant that.
    grantable: Cell<Option<String>>,
}

impl<'a> Caller<'a> {
    pub(super) fn new(plan: &'a Plan, socket: BorrowedFd<'a>) -> Self {
        // Without this, a suspended caller would hold the program up.
        let _ = setsockopt(&socket, sockopt::SendTimeout, &TimeVal::new(0, 200_000));
        Self { plan, socket, told: RefCell::default(), questions: Cell::new(0), grantable: Cell::new(None) }
    }

    /// Hands a connection to the caller's proxy. If that fails, the program sees it closed.
    pub(super) fn forward(&self, connection: BorrowedFd, to: Option<SocketAddr>) {
        let _ = send(self.socket, &Event::Connection(to), &[connection]);
    }

    pub(super) fn refused(&self, refusal: Refusal) {
        match &refusal {
            Refusal::Guarded(path, _) => self.grantable.set(Some(path.display().to_string())),
            Refusal::Connect(address) => self.grantable.set(Some(format!("{address} outside the sandbox"))),
            _ => {}
        }
        self.tell(Event::Refused(refusal));
    }

    pub(super) fn take_grantable(&self) -> Option<String> {
        self.grantable.take()
    }

    /// Takes back a refusal, if it was reported, of something that the program has since made for itself.
    pub(super) fn withdraw(&self, refusal: Refusal) {
        if self.told.borrow().contains(&Event::Refused(refusal.clone())) {
            self.tell(Event::Withdrawn(refusal));
        }
    }

    /// Tells of a path that a watched program uses.
    pub(super) fn saw(&self, sighting: fn(PathBuf) -> Sighting, path: &Path) {
        if self.plan.profile.is_watched && !path.starts_with("/proc") {
            match sighting(path.to_string_lossy().into_owned().into()) {
                Sighting::Read(path) if is_system_path(&path) => {}
                sighting => self.tell(Event::Saw(sighting)),
            }
        }
    }

    /// Most events only explain, and one that cannot be sent is dropped. A refusal by the workspace's rules
    /// must be on record, so the program waits for that.
    pub(super) fn tell(&self, event: Event) {
        let mut told = self.told.borrow_mut();
        if told.len() == MAX_REMEMBERED {
            told.clear();
        }
        if !told.contains(&event) {
            let must_arrive = matches!(event, Event::Refused(Refusal::Guarded(..)));
            while send(self.socket, &event, &[]) == Err(Errno::EAGAIN) && must_arrive {}
            told.insert(event);
        }
    }

    /// The program's scratch folder, if it is a native one.
    pub(super) fn scratch(&self) -> Option<PathBuf> {
        self.plan.profile.tier.features().native.then(|| self.plan.scratch())
    }

    pub(super) fn committed(&self, files: Vec<PathBuf>) -> Vec<Option<String>> {
        let count = files.len();
        let files: Vec<PathBuf> =
            files.iter().map(|path| path.to_string_lossy().into_owned().into()).collect();
        match (count > 0).then(|| self.ask(Question::Committed(files))).flatten() {
            Some(Reply::Digests(digests)) => digests,
            _ => Vec::new(),
        }
    }

    pub(super) fn is_protected(&self, folder: &Path) -> bool {
        let folder = folder.to_string_lossy().into_owned().into();
        !matches!(self.ask(Question::IsProtected(folder)), Some(Reply::Is(false)))
    }

    pub(super) fn git_settings(&self, repository: &Path) -> Vec<(String, String)> {
        if let Some(Reply::Settings(settings)) = self.ask(Question::GitSettings(repository.into())) {
            settings
        } else {
            Vec::new()
        }
    }

    pub(super) fn is_unprotected(&self, path: &Path, is_new_folder: bool) -> bool {
        self.says_yes(Question::IsUnprotected(path.into(), is_new_folder))
    }

    pub(super) fn is_reachable(&self, address: SocketAddr) -> bool {
        self.says_yes(Question::IsReachable(address))
    }

    pub(super) fn stand_in(&self, file: PathBuf, command: Vec<String>) -> Option<String> {
        if let Reply::Text(text) = self.ask(Question::StandIn(file, command))? { text } else { None }
    }

    /// Returns when the user resumes the run, or the caller is gone.
    pub(super) fn wait_for_user(&self) {
        self.ask(Question::Resume);
    }

    fn says_yes(&self, question: Question) -> bool {
        self.plan.profile.is_attended() && matches!(self.ask(question), Some(Reply::Is(true)))
    }

    fn ask(&self, question: Question) -> Option<Reply> {
        let patience = if question == Question::Resume { Duration::MAX } else { PATIENCE };
        let (number, started) = (self.questions.replace(self.questions.get() + 1), Instant::now());
        let event = Event::Question(number, question);
        while let Err(error) = send(self.socket, &event, &[]) {
            time_left(started, patience).filter(|_| error == Errno::EAGAIN)?;
        }
        let mut packet = vec![0; MAX_PACKET_BYTES];
        loop {
            if poll(&mut [PollFd::new(self.socket, PollFlags::POLLIN)], time_left(started, patience)?)
                != Ok(1)
            {
                continue;
            }
            let read = nix::unistd::read(self.socket, &mut packet).ok()?;
            // An answer to an earlier question may come late.
            let (answered, reply): (u64, Reply) = serde_json::from_slice(packet.get(..read)?).ok()?;
            if answered == number {
                return Some(reply);
            }
        }
    }
}

pub(super) fn send(socket: BorrowedFd, event: &Event, descriptors: &[BorrowedFd]) -> nix::Result<()> {
    let packet = serde_json::to_vec(event).ok().filter(|packet| packet.len() <= MAX_PACKET_BYTES);
    wire::send_descriptors(socket, &packet.ok_or(Errno::EMSGSIZE)?, descriptors)
}
