//! Opening a file, and creating one.

use std::fs::{File, FileTimes, Metadata};
use std::io::{Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::Mode;

use super::calls::PathArg;
use super::guard::{Arrival, Use};
use super::lookup::{Follow, Missed, Place, is_of_the_run, is_proc};
use super::{Files, errno, lossy, with_umask_of};
use crate::journal::Held;
use crate::linux::layout::Node;
use crate::linux::notify::{Answer, Call};
use crate::{Access, Guarded, Refusal, Sighting, public};

/// What a program may read of the host's `/proc`, beside its own processes. Runtimes size themselves by these.
const MACHINE_FACTS: &[&str] = &[
    "cpuinfo", "filesystems", "loadavg", "meminfo", "stat", "sys/crypto", "sys/fs/inotify",
    "sys/kernel/cap_last_cap", "sys/kernel/ngroups_max", "sys/kernel/osrelease", "sys/kernel/ostype",
    "sys/kernel/pid_max", "sys/kernel/random/uuid", "sys/net/core/somaxconn", "sys/vm", "uptime", "version",
    "vmstat",
];
/// What `ps` reads of every process, and so of the supervisor.
const PUBLIC_FACTS: &[&str] = &["stat", "statm", "status", "cmdline", "comm", "cgroup"];

/// How much of a command line the caller is shown.
const MAX_COMMAND_WORDS: usize = 24;
const MAX_WORD_CHARACTERS: usize = 1000;

impl Files<'_> {
    pub(super) fn open(
        &mut self,
        call: &Call,
        arg: PathArg,
        flags: libc::c_int,
        mode: libc::c_int,
    ) -> Result<Answer, Errno> {
        let (flags, mode) = (OFlag::from_bits_retain(flags), Mode::from_bits_truncate(mode.cast_unsigned()));
        let no_follow = flags.contains(OFlag::O_NOFOLLOW);
        // Such a descriptor gives no access, and the flags are in a register, where no thread can change them.
        if flags.contains(OFlag::O_PATH) {
            let found = self.look(call, arg, if no_follow { libc::AT_SYMLINK_NOFOLLOW } else { 0 })?;
            // The kernel hands no such descriptor over, so one for reading takes its place.
            let flags = flags & (OFlag::O_DIRECTORY | OFlag::O_CLOEXEC) | OFlag::O_NONBLOCK;
            return found.map_or(Ok(Answer::Continue), |place| self.open_existing(call, &place, flags));
        }
        if flags.contains(OFlag::O_CREAT | OFlag::O_DIRECTORY) {
            return Err(Errno::EINVAL);
        }
        let only_reads = !flags.intersects(OFlag::O_ACCMODE | OFlag::O_CREAT | OFlag::O_TRUNC);
        let path = call.path(arg.path)?;
        let follow = match (flags.contains(OFlag::O_CREAT), no_follow) {
            (true, false) if !flags.contains(OFlag::O_EXCL) => Follow::UnlessSlash,
            (true, _) => Follow::Never,
            (false, true) => Follow::BeforeSlash,
            (false, false) => Follow::Always,
        };
        let found = self.find(call, arg, &path, follow);
        let reached = found.as_ref().map_or_else(|missed| missed.path.as_ref(), |place| Some(&place.path));
        match reached.and_then(|path| self.plan.layout.nodes.get(path)) {
            Some(Node::File(text)) if only_reads => {
                return in_memory(text.as_bytes(), None).map(|file| opened(file, flags));
            }
            _ if reached.is_some_and(|path| path == Path::new("/dev/tty")) => {
                return self.terminals.open_controlling(call, flags).map(|file| opened(file, flags));
            }
            _ => {}
        }
        let wanted = if only_reads { Access::Read } else { Access::Write };
        let place = found.map_err(|missed| self.explain(missed, wanted))?;
        if flags.contains(OFlag::O_CREAT) && place.entry.as_ref().is_some_and(|entry| entry.has_slash()) {
            return Err(Errno::EISDIR);
        }
        match &place.held {
            None if flags.contains(OFlag::O_CREAT) => match self.create(call, &place, flags, mode) {
                // A process outside the sandbox was quicker.
                Err(Errno::EEXIST) if !flags.contains(OFlag::O_EXCL) => {
                    let place = self.find_to_change(call, arg, follow)?;
                    self.open_existing(call, &place, flags)
                }
                file => file.map(|file| opened(file, flags)),
            },
            None => Err(self.explain(Missed { errno: Errno::ENOENT, path: Some(place.path) }, wanted)),
            Some(_) if flags.contains(OFlag::O_CREAT | OFlag::O_EXCL) => Err(Errno::EEXIST),
            Some(_) if flags.contains(OFlag::O_TMPFILE) => {
                self.create_unnamed(call, &place, flags, mode).map(|file| opened(file, flags))
            }

            // With this flag the kernel opens nothing but a folder, and a listing shows no secret. That saves handing
            // a descriptor over, which takes as long as all the rest. Only Landlock cannot keep a hole from being listed.
            Some(held)
                if only_reads
                    && flags.contains(OFlag::O_DIRECTORY)
                    && self.lists_only_grants
                    && !self.has_redirected
                    && self.plan.layout.access(&place.path) != Access::None =>
            {
                self.require_readable(&place, held).map(|()| Answer::Continue)
            }
            Some(_) => self.open_existing(call, &place, flags),
        }
    }

    fn open_existing(&mut self, call: &Call, place: &Place, flags: OFlag) -> Result<Answer, Errno> {
        let (path, held) = (&place.path, place.existing()?);
        let kind = held.found.file_type();
        let writes = flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC);
        let reads = flags & OFlag::O_ACCMODE != OFlag::O_WRONLY;
        match () {
            () if flags.contains(OFlag::O_DIRECTORY) && !kind.is_dir() => return Err(Errno::ENOTDIR),
            () if kind.is_symlink() => return Err(Errno::ELOOP),
            () if kind.is_dir() && (writes || flags.contains(OFlag::O_CREAT)) => return Err(Errno::EISDIR),
            () => {}
        }
        if let Some(terminal) = kind.is_char_device().then(|| self.terminals.open(held, flags)).flatten() {
            return terminal.map(|file| opened(file, flags));
        }
        let is_device = matches!(self.plan.layout.nodes.get(path), Some(Node::Device));
        if !place.is_anonymous() && !is_device {
            self.require_known(place, held)?;
            if writes {
                self.require_writable(path)?;
                self.require_use(path, held, Use::Write)?;
            } else {
                self.require_readable(place, held)?;
            }
            if kind.is_char_device() || kind.is_block_device() {
                return Err(Errno::EACCES);
            }
            if matches!(self.plan.layout.governing(path), Some((_, Node::Public)))
                && let Some(bytes) = public::without_credentials(path, held)
            {
                self.caller.refused(Refusal::Read(lossy(path)));
                return in_memory(&bytes, Some(&held.found)).map(|file| opened(file, flags));
            }
            if reads && !kind.is_dir() {
                self.require_no_foreign_code(call, path)?;
                let content =
                    self.guard.may_read(path, held).map(|bytes| bytes.or_else(|| self.stand_in(call, path)));
                match self.judged(path, content)? {
                    Some(_) if writes => return self.judged(path, Err(Guarded::SecretChanged)),
                    Some(bytes) => {
                        return in_memory(&bytes, Some(&held.found)).map(|file| opened(file, flags));
                    }
                    None => {}
                }
            }
        }
        if kind.is_fifo()
            && !flags.contains(OFlag::O_NONBLOCK)
            && flags & OFlag::O_ACCMODE != OFlag::O_RDWR
            && !place.is_anonymous()
        {
            return self.pipes.add(call, held, flags);
        }
        let is_recorded = writes && kind.is_file() && !place.is_anonymous();
        if is_recorded {
            self.record(place, true)?;
            self.ledger.watch(held)?;
        }
        let flags = flags.difference(OFlag::O_NOFOLLOW | OFlag::O_CREAT | OFlag::O_EXCL);
        let name = held.file.as_raw_fd().to_string();
        let file =
            openat(&self.descriptors, &*name, flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY, Mode::empty());
        self.ledger.opened();
        file.map(|file| opened(file, flags))
    }

    /// What the caller has a process read in place of a file of a copy.
    fn stand_in(&self, call: &Call, path: &Path) -> Option<Vec<u8>> {
        let (at, Node::Bind { source, .. }) =
            self.plan.profile.is_attended().then(|| self.plan.layout.governing(path))??
        else {
            return None;
        };
        let file = self.copies.get(&**source)?.join(path.strip_prefix(at).ok()?);
        let line = std::fs::read(call.proc("cmdline")).ok()?;
        let words = line.split(|byte| *byte == 0).take(MAX_COMMAND_WORDS);
        let command: Vec<String> = words
            .map(|word| String::from_utf8_lossy(word).chars().take(MAX_WORD_CHARACTERS).collect())
            .collect();
        let stem = path.file_stem()?.to_str()?;
        command
            .iter()
            .any(|word| word.contains(stem))
            .then(|| self.caller.stand_in(file, command))?
            .map(Into::into)
    }

    pub(super) fn require_known(&self, place: &Place, held: &Held) -> Result<(), Errno> {
        if place.entry.is_some() {
            Ok(())
        } else {
            self.judged(&place.path, self.guard.may_reopen(&place.path, &held.found))
        }
    }

    fn require_readable(&self, place: &Place, held: &Held) -> Result<(), Errno> {
        let (path, has_mounts) = (&place.path, self.plan.profile.has_namespaces());
        if libc::major(held.found.dev()) == 0 && is_proc(&held.file) {
            if self.may_read_in_proc(path) {
                return Ok(());
            }
            if !has_mounts {
                // `ps` tries every process of the machine, and one report stands for them all.
                let process = path.iter().nth(2).and_then(|name| name.to_str());
                let is_others =
                    process.is_some_and(|name| name.parse::<u32>().is_ok() && !is_of_the_run(name));
                let shown = if is_others {
                    Path::new("/proc/PID").iter().chain(path.iter().skip(3)).collect()
                } else {
                    lossy(path)
                };
                self.caller.refused(Refusal::Read(lossy(&shown)));
            }
            return Err(Errno::EACCES);
        }
        if let Some((top, Node::Public)) = self.plan.layout.governing(path) {
            if crate::is_system_path(path) || public::is_public(top, path, held) {
                return Ok(());
            }
            self.caller.saw(Sighting::Read, path);
            self.caller.refused(Refusal::Read(lossy(path)));
            // Programs do without a setting that is missing, and often stop at one that they may not read.
            return Err(Errno::ENOENT);
        }
        self.caller.saw(Sighting::Read, path);
        self.report_unreadable(path);
        // The folders of a minimal root may be listed, since they hold only what the program may see.
        let is_readable = place.is_anonymous()
            || self.plan.layout.access(path) >= Access::Read
            || (has_mounts && held.found.is_dir());
        if is_readable { Ok(()) } else { Err(Errno::EACCES) }
    }

    /// The supervisor may open its own memory and descriptors, and without namespaces those of the user's
    /// other processes. The program must get neither through it.
    fn may_read_in_proc(&self, path: &Path) -> bool {
        let Some(within) = path.strip_prefix("/proc").ok().and_then(Path::to_str) else { return false };
        let (process, fact) = within.split_once('/').unwrap_or((within, ""));
        // Whoever gives the run its arguments could have it copy its own variables.
        if self.plan.profile.distrusts_workspace.is_some()
            && matches!(fact.rsplit('/').next(), Some("environ" | "mem"))
        {
            return false;
        }
        if !self.plan.profile.has_namespaces() {
            // A process's `net` is about the whole machine's sockets.
            let is_own = || !fact.split('/').any(|name| name == "net") && is_of_the_run(process);
            return within.is_empty()
                || MACHINE_FACTS.iter().any(|fact| Path::new(within).starts_with(fact))
                || is_own()
                || (PUBLIC_FACTS.contains(&fact) && process.parse() == Ok(std::process::id()));
        }
        process.parse::<u32>().is_err()
            || fact.is_empty()
            || PUBLIC_FACTS.contains(&fact)
            || is_of_the_run(process)
    }

    fn create(&mut self, call: &Call, place: &Place, flags: OFlag, mode: Mode) -> Result<OwnedFd, Errno> {
        self.admit(place, &Arrival::File)?;
        let flags =
            if self.guard.stays_empty(&place.path) { flags.difference(OFlag::O_ACCMODE) } else { flags };
        let (entry, flags) = (place.named()?, flags | OFlag::O_EXCL | OFlag::O_CLOEXEC);
        let file = with_umask_of(call, || openat(&entry.folder, &*entry.name, flags, mode))?;
        self.ledger.add_entry();
        self.note_made(&place.path, file)
    }

    fn create_unnamed(
        &mut self,
        call: &Call,
        place: &Place,
        flags: OFlag,
        mode: Mode,
    ) -> Result<OwnedFd, Errno> {
        let folder = place.existing()?;
        self.require_writable(&place.path)?;
        let file = with_umask_of(call, || openat(&folder.file, ".", flags | OFlag::O_CLOEXEC, mode))?;
        let file = File::from(file);
        self.guard.release(&file.metadata().map_err(errno)?);
        self.note_made(&place.path.join("#"), file.into())
    }

    pub(super) fn note_made(&mut self, path: &Path, file: OwnedFd) -> Result<OwnedFd, Errno> {
        let name = file.as_raw_fd().to_string();
        let held =
            Held::new(openat(&self.descriptors, &*name, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?)?;
        self.guard.arrived(path, &held.found);
        self.journal.iter_mut().for_each(|journal| journal.made(&held.found));
        self.ledger.watch(&held)?;
        self.ledger.opened();
        Ok(file)
    }
}

/// A file with these bytes. Git reads the mode and the time of the one that it stands for.
fn in_memory(bytes: &[u8], like: Option<&Metadata>) -> Result<OwnedFd, Errno> {
    let mut file = File::from(memfd_create("file", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes).and_then(|()| file.rewind()).map_err(errno)?;
    if let Some(like) = like {
        let times = like.modified().map(|time| FileTimes::new().set_modified(time));
        times
            .and_then(|times| file.set_times(times))
            .and_then(|()| file.set_permissions(like.permissions()))
            .map_err(errno)?;
    }
    Ok(file.into())
}

fn opened(file: OwnedFd, flags: OFlag) -> Answer {
    Answer::Opened { file, close_on_exec: flags.contains(OFlag::O_CLOEXEC) }
}
