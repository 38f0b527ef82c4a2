//! Ends a run whose processes together hold too much memory, or have added too much to disk.
//!
//! This polls, on a thread of its own, so that a busy supervisor does not delay it.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::launcher::OVER_A_LIMIT;
use super::ledger::Ledger;
use super::wire::Event;
use super::{caller, sys, tree};
use crate::{Limits, Profile, Refusal};

/// The pause between polls is ten times what a poll takes, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Between `vfork` and `exec`, a child shows all of its parent's memory as its own.
const SECOND_LOOK: Duration = Duration::from_millis(20);

pub(super) fn start(profile: &Profile, ledger: Arc<Ledger>, events: OwnedFd) -> std::io::Result<()> {
    // A module's memory is counted by its runtime, which itself needs more.
    let memory_bytes = if profile.tier.features().native { profile.limits.memory_bytes } else { u64::MAX };
    let (limits, has_own_ipc) = (Limits { memory_bytes, ..profile.limits }, profile.has_namespaces());
    let watch = move || {
        let mut pause = SHORTEST_PAUSE;
        let refusal = loop {
            std::thread::sleep(pause);
            let started = Instant::now();
            let holds_too_much = || {
                limits.memory_bytes < u64::MAX
                    && holds_more_than(limits.memory_bytes, ledger.count().in_memory, has_own_ipc)
            };
            if ledger.count().on_disk > limits.disk_bytes {
                break Refusal::Disk;
            }
            if holds_too_much() && (std::thread::sleep(SECOND_LOOK), holds_too_much()).1 {
                break Refusal::Memory;
            }
            pause = (started.elapsed() * 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        };
        let _ = caller::send(events.as_fd(), &Event::Refused(refusal), &[]);
        // The launcher then ends every process of the run.
        sys::exit(OVER_A_LIMIT)
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(watch).map(drop)
}

fn holds_more_than(limit: u64, in_files: u64, has_own_ipc: bool) -> bool {
    let folders: Vec<_> =
        tree::descendants().iter().filter_map(|process| living_thread(process.id)).collect();
    // A file that is open shows its real size, which takes the place of the size of its mappings.
    let mut anonymous_files: HashMap<u64, u64> = HashMap::new();
    for (inode, end) in folders.iter().flat_map(|(folder, _)| shared_mappings(folder)) {
        anonymous_files.entry(inode).and_modify(|size| *size = end.max(*size)).or_insert(end);
    }
    anonymous_files.extend(folders.iter().flat_map(|(folder, _)| files_in_memory(folder)));
    let shared =
        in_files + anonymous_files.values().sum::<u64>() + if has_own_ipc { system_v_bytes() } else { 0 };
    let roughly = |(_, status): &(String, String)| sum_of(status, &["RssAnon:", "VmSwap:", "VmPTE:"]);
    // The rough count has each page as often as processes share it since a `fork`. The exact one takes much longer.
    let exactly = |process @ (folder, status): &(String, String)| {
        let own =
            |summary: String| sum_of(&summary, &["Pss_Anon:", "SwapPss:"]) + sum_of(status, &["VmPTE:"]);
        read(folder, "smaps_rollup").map_or_else(|| roughly(process), own)
    };
    shared + folders.iter().map(roughly).sum::<u64>() > limit
        && shared + folders.iter().map(exactly).sum::<u64>() > limit
}

fn read(folder: &str, name: &str) -> Option<String> {
    fs::read(format!("{folder}/{name}")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// A process's folder in `/proc`, and its `status`. Once its first thread has ended, only the others show its memory.
fn living_thread(process: i32) -> Option<(String, String)> {
    let with_status = |folder: String| {
        let status = read(&folder, "status")?;
        status.contains("\nRssAnon:").then_some((folder, status))
    };
    with_status(format!("/proc/{process}")).or_else(|| {
        fs::read_dir(format!("/proc/{process}/task"))
            .ok()?
            .flatten()
            .find_map(|task| with_status(task.path().to_str()?.into()))
    })
}

/// The inode and the size of each file from `memfd_create` that a process has open.
fn files_in_memory(folder: &str) -> impl Iterator<Item = (u64, u64)> + use<> {
    let links =
        fs::read_dir(format!("{folder}/fd")).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_in_memory = |link: &std::path::PathBuf| {
        fs::read_link(link).is_ok_and(|target| target.as_os_str().as_encoded_bytes().starts_with(b"/memfd:"))
    };
    links
        .filter(is_in_memory)
        .filter_map(|link| link.metadata().ok())
        .map(|found| (found.ino(), found.blocks() * 512))
}

/// The inode of each piece of anonymous shared memory that a process maps, and where in it the mapping ends. Such
/// memory counts in full, since its pages live on while no process has them in its tables.
fn shared_mappings(folder: &str) -> Vec<(u64, u64)> {
    let parse = |line: &str| {
        let [range, _, offset, _, inode, name] =
            line.split_whitespace().take(6).collect::<Vec<_>>().try_into().ok()?;
        let number = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = range.split_once('-')?;
        let is_anonymous =
            name == "/dev/zero" || name.starts_with("/memfd:") || name.starts_with("[anon_shmem");
        is_anonymous
            .then_some((inode.parse().ok()?, number(offset)?.saturating_add(number(end)? - number(start)?)))
    };
    let is_shared = |line: &&str| line.split(' ').nth(1).is_some_and(|rights| rights.ends_with('s'));
    read(folder, "maps").unwrap_or_default().lines().filter(is_shared).filter_map(parse).collect()
}

/// The last two columns are the bytes in memory and in swap.
fn system_v_bytes() -> u64 {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default();
    table
        .lines()
        .flat_map(|row| row.split_whitespace().rev().take(2))
        .filter_map(|cell| cell.parse::<u64>().ok())
        .sum()
}

/// Adds up lines such as `RssAnon: 12 kB`, in bytes.
fn sum_of(text: &str, keys: &[&str]) -> u64 {
    let value = |line: &str| {
        keys.iter().find_map(|key| line.strip_prefix(key))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    text.lines().filter_map(value).sum::<u64>() * 1024
}
