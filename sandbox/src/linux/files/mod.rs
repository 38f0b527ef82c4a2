//! The program's file operations, which the supervisor performs for it.
//!
//! The program's own Landlock rules let it change nothing. For each call the supervisor copies the arguments,
//! looks the path up itself ([`lookup`]), judges what it has found ([`guard`]), records the old state, and acts on
//! the descriptors that it holds. One thread does this, so nothing that the program does can come in between.

mod calls;
mod distrust;
mod enter;
mod entries;
mod git;
mod guard;
mod lookup;
mod metadata;
mod open;
mod pipes;
mod private;
mod redirect;
mod rename;
mod sockets;
mod terminals;
mod watch;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::{Mode, umask};

pub(super) use self::calls::{FILE_CALLS, Flags, Operation, PathArg, Query};
use self::guard::{Guard, Use};
use self::lookup::Place;
use super::caller::Caller;
use super::layout::Node;
use super::ledger::Ledger;
use super::notify::{Answer, Call};
use super::wire::Plan;
use crate::error::{Error, Step};
use crate::journal::Held;
use crate::journal::writer::Writer;
use crate::{Access, Guarded, Refusal};

/// The longest path that may be made. The kernel cannot name an open folder whose path is over 4,095 bytes.
const MAX_PATH_BYTES: usize = 4000;
const OWN_UMASK: Mode = Mode::S_IRWXG.union(Mode::S_IRWXO);

/// What the supervisor needs from outside its sandbox, opened before it is shut in.
pub(super) struct Outside<'a> {
    journal: Option<Writer<'a>>,
    /// The folder of all the user's runs. They take turns by its lock, so that two cannot race each other's checks.
    turns: Option<File>,
    /// The path of the run's terminal.
    pub(super) terminal: Option<PathBuf>,
}

impl<'a> Outside<'a> {
    pub(super) fn open(plan: &'a Plan) -> Result<Self, Error> {
        let profile = &plan.profile;
        let journal = profile.workspace.journal.as_ref().map(|journal| Writer::open(journal, profile));
        let turns = plan.run_dir.parent().filter(|_| profile.workspaces().next().is_some()).map(File::open);
        Ok(Self {
            journal: journal.transpose().step("open the journal's folder")?,
            turns: turns.transpose().step("open the folder of runs")?,
            terminal: None,
        })
    }
}

pub(super) struct Files<'a> {
    plan: &'a Plan,
    caller: &'a Caller<'a>,
    guard: Guard<'a>,
    journal: Option<Writer<'a>>,
    turns: Option<File>,
    ledger: Arc<Ledger>,
    /// The supervisor's own `/proc/self/fd`.
    descriptors: OwnedFd,
    /// Whether the last lookup was led to a folder that stands in for another, where the kernel would not go.
    has_redirected: bool,
    /// Whether a process has asked to enter a redirected folder, from which any relative path may be redirected.
    has_entered_redirected: bool,
    /// Whether the kernel by itself lets the program list just the folders that it may.
    lists_only_grants: bool,
    pipes: pipes::Waiting,
    terminals: terminals::Terminals,
    /// The folders that stand in for others.
    copies: BTreeSet<&'a Path>,
    /// The paths that the program has changed in its private folders, and those of them that it moved a folder to.
    written: BTreeSet<PathBuf>,
    moved_folders: BTreeSet<PathBuf>,
    /// The command lines of the interpreters that load nothing from the workspace of their own accord.
    vouched: BTreeSet<Vec<u8>>,
    /// A link of a distrusted workspace that the present lookup has followed.
    foreign_link: Option<PathBuf>,
}

impl<'a> Files<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        caller: &'a Caller<'a>,
        outside: Outside<'a>,
        ledger: Arc<Ledger>,
    ) -> Result<Self, Error> {
        umask(OWN_UMASK);
        let descriptors = open("/proc/self/fd", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty());
        Ok(Self {
            plan,
            caller,
            guard: Guard::new(&plan.profile, caller),
            journal: outside.journal,
            turns: outside.turns,
            ledger,
            descriptors: descriptors.step("open /proc")?,
            has_redirected: false,
            has_entered_redirected: matches!(
                plan.layout.governing(&plan.profile.cwd),
                Some((_, Node::Redirect(_)))
            ),
            lists_only_grants: plan.profile.has_namespaces() || plan.profile.holes().next().is_none(),
            pipes: pipes::Waiting::default(),
            terminals: terminals::Terminals::new(outside.terminal.as_deref()),
            copies: plan.profile.grants.values().filter_map(|grant| grant.copy.as_deref()).collect(),
            written: BTreeSet::new(),
            moved_folders: BTreeSet::new(),
            vouched: BTreeSet::new(),
            foreign_link: None,
        })
    }

    pub(super) fn answer(&mut self, call: &Call, operation: Operation) -> Result<Answer, Errno> {
        self.in_turn(operation.may_change(call), |files| files.perform(call, operation))
    }

    fn in_turn<T>(
        &mut self,
        may_change: bool,
        act: impl FnOnce(&mut Self) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let turns = self.turns.as_ref().filter(|_| may_change);
        let has_turn = turns.map(File::lock).transpose().map_err(errno)?.is_some();
        self.guard.begin();
        let answer = act(self);
        if let Some(turns) = self.turns.as_ref().filter(|_| has_turn) {
            // This fails only for a descriptor that is not open.
            let _ = turns.unlock();
        }
        answer
    }

    fn perform(&mut self, call: &Call, operation: Operation) -> Result<Answer, Errno> {
        let flags = |index: Option<usize>| index.map_or(0, |index| call.int(index));
        let done = match operation {
            Operation::Open { path, flags, mode } => {
                return self.open(call, path, flags.read(call), call.int(mode));
            }
            Operation::Look { path, flags, query } => {
                let found = self.look(call, path, flags.read(call))?;
                self.has_entered_redirected |= found.is_some() && matches!(query, Query::Enter);
                return found
                    .map_or(Ok(Answer::Continue), |place| self.answer_query(call, path, &place, query));
            }
            Operation::Run { path } => return self.run(call, path),
            Operation::Watch => return self.add_watch(call),
            Operation::Allocate => return self.allocate(call),
            Operation::MakeFolder { path } => self.make_folder(call, path),
            Operation::MakeNode { path } => self.make_node(call, path),
            Operation::MakeLink { path } => self.make_link(call, path),
            Operation::Remove { path, flags } => self.remove(call, path, flags.read(call)),
            Operation::Link { from, to, flags: index } => self.link(call, from, to, flags(index)),
            Operation::Rename { from, to, flags: index } => self.rename(call, from, to, flags(index)),
            Operation::Change { file, change } => self.change(call, file, change),
        };
        done.map(|()| Answer::Done)
    }

    /// Does what is due between calls. Returns whether it must be called again soon.
    pub(super) fn tend(&mut self, listener: std::os::fd::BorrowedFd) -> bool {
        self.pipes.retry(listener)
    }

    /// Shows in the journal that the run is alive. Returns whether there is one yet.
    pub(super) fn beat(&self) -> bool {
        self.journal.as_ref().is_some_and(Writer::beat)
    }

    fn is_in_workspace(&self, path: &Path) -> bool {
        self.plan.profile.named_above(path, Access::Write).is_some()
    }

    fn is_writable(&self, path: &Path) -> bool {
        matches!(
            self.plan.layout.governing(path),
            Some((_, Node::Bind { writable: true, .. } | Node::Scratch | Node::Private(_)))
        )
    }

    /// Checks that the grants let the file or folder at this path be changed.
    fn require_writable(&self, path: &Path) -> Result<(), Errno> {
        self.caller.saw(crate::Sighting::Write, path);
        if self.is_writable(path) { Ok(()) } else { Err(self.refuse_write(path)) }
    }

    /// Checks that the grants let this name be made, removed or replaced.
    fn require_free_name(&self, path: &Path) -> Result<(), Errno> {
        self.require_writable(path)?;
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Errno::ENAMETOOLONG);
        }
        if path.parent().is_some_and(|folder| self.is_writable(folder)) {
            Ok(())
        } else {
            Err(self.refuse_write(path))
        }
    }

    /// Moving what leads to a restricted path, or to a grant, would put it where the next run does not look.
    fn require_unpinned(&self, path: &Path) -> Result<(), Errno> {
        self.require_unfixed(path)?;
        let links = self.plan.profile.links.iter().map(|link| &*link.path);
        let mut pinned = self
            .plan
            .layout
            .first_beneath(path)
            .into_iter()
            .chain(links.filter(|link| link.starts_with(path)));
        pinned.next().map_or(Ok(()), |pinned| Err(self.refuse_write(pinned)))
    }

    fn refuse_write(&self, path: &Path) -> Errno {
        if !path.starts_with("/proc") {
            self.caller.refused(Refusal::Write(lossy(path)));
        }
        if self.plan.profile.has_namespaces() { Errno::EROFS } else { Errno::EACCES }
    }

    /// Reports a refusal by the workspace's rules.
    fn judged<T>(&self, path: &Path, verdict: Result<T, Guarded>) -> Result<T, Errno> {
        verdict.map_err(|why| {
            self.caller.refused(Refusal::Guarded(lossy(path), why));
            Errno::EACCES
        })
    }

    fn require_use(&mut self, path: &Path, held: &Held, wanted: Use) -> Result<(), Errno> {
        if wanted == Use::Write {
            self.require_unfixed(path)?;
        }
        let verdict = self.guard.may_use(path, &held.found, wanted);
        self.judged(path, verdict)
    }

    /// Records what lies at a place, before it is changed. With `saves`, a file's bytes are kept too.
    fn record(&mut self, place: &Place, saves: bool) -> Result<(), Errno> {
        let (path, held) = (&place.path, place.held.as_ref());
        if saves || held.is_none() {
            self.note_if_private(path);
        }
        let is_in_packages = saves && held.is_some() && self.guard.is_in_packages(path);
        self.in_journal(path, |journal| {
            if place.entry.is_some() {
                journal.note(path, || held.map(Held::state).transpose())?;
            }
            held.filter(|_| saves).map_or(Ok(()), |held| journal.save(held, is_in_packages))
        })
    }

    /// New objects in a repository are left out: a later commit may come to rely on them.
    fn in_journal(
        &mut self,
        path: &Path,
        record: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> Result<(), Errno> {
        let is_recorded = self.is_in_workspace(path) && !self.guard.is_history(path);
        let Some(journal) = self.journal.as_mut().filter(|_| is_recorded) else { return Ok(()) };
        journal.begin().and_then(|()| record(journal)).map_err(|error| {
            self.caller.refused(Refusal::Unrecorded(lossy(path), error.to_string()));
            errno(error)
        })
    }
}

/// Makes something with the calling thread's umask, so that the kernel applies it, or a default ACL, as usual.
fn with_umask_of<T>(call: &Call, make: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
    let mask = u32::from_str_radix(&call.proc_value("status", "Umask:")?, 8).map_err(|_| Errno::ESRCH)?;
    umask(Mode::from_bits_truncate(mask));
    let made = make();
    umask(OWN_UMASK);
    made
}

pub(super) fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}

/// Events are JSON, which has no room for a name that is not UTF-8.
fn lossy(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}
