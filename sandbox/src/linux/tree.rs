//! The supervisor's descendants, which are exactly the processes of the run.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid};

use super::sys;

#[derive(Clone, Copy, Debug)]
pub(super) struct Process {
    pub(super) id: i32,
    parent: i32,
    pub(super) group: i32,
    /// The device number of its controlling terminal, or 0.
    pub(super) terminal: u64,
    pub(super) threads: u64,
}

impl Process {
    /// Takes the id of a thread too.
    pub(super) fn read(id: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // A process chooses its own name, which ends at the last bracket.
        let fields: Vec<_> =
            str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace().collect();
        Some(Self {
            id,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            terminal: fields.get(4)?.parse().unwrap_or_default(),
            threads: fields.get(17)?.parse().ok()?,
        })
    }

    /// Its first few words. None is cut, so that a secret in one can still be recognised.
    pub(super) fn command(&self) -> Option<String> {
        let line = fs::read(format!("/proc/{}/cmdline", self.id)).ok()?;
        let words = line.split(|byte| *byte == 0).take(4).take_while(|word| (1..=200).contains(&word.len()));
        let words: Vec<_> = words.map(String::from_utf8_lossy).collect();
        (!line.is_empty()).then(|| words.join(" "))
    }
}

/// `None` if there is no such process or thread.
pub(super) fn is_descendant(id: i32) -> Option<bool> {
    let us = getpid().as_raw();
    // A parent may end while we climb, and its child is then ours; so a broken chain is tried again.
    for _ in 0..3 {
        let chain = std::iter::successors(Some(Process::read(id)?), |process| Process::read(process.parent));
        match chain.take(1 << 16).find(|process| process.parent == us || process.parent <= 1) {
            Some(top) => return Some(top.parent == us),
            None => continue,
        }
    }
    Some(false)
}

/// Children come first.
pub(super) fn descendants() -> Vec<Process> {
    let ids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut children = HashMap::<i32, Vec<Process>>::new();
    for process in ids.filter_map(Process::read) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&getpid().as_raw()).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.id).unwrap_or_default());
        next += 1;
    }
    found
}

/// Kills only our own children, whose ids cannot be reused until we reap them. Their children
/// then become ours, until none is left.
pub(super) fn kill_descendants() {
    let us = getpid().as_raw();
    while let Ok(reaped) = sys::reap() {
        if reaped.is_some() {
            continue;
        }
        for child in descendants().iter().take_while(|process| process.parent == us) {
            // It fails only for a child that has just ended.
            let _ = kill(Pid::from_raw(child.id), Signal::SIGKILL);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// For the first process of a PID namespace. The kernel would do the same when that process ends,
/// but this way the caller need not wait while the namespaces are taken apart.
pub(super) fn kill_namespace() {
    // Anywhere else, -1 would mean all of the user's processes.
    if getpid().as_raw() == 1 && kill(Pid::from_raw(-1), Signal::SIGKILL).is_ok() {
        while waitpid(None, Some(WaitPidFlag::__WALL)) != Err(Errno::ECHILD) {}
    }
}
