//! Carries a plan out: gathers the old files, removes what the run made, and puts back what was there.
//!
//! A file that still exists is reused, so that it keeps its owner, its attributes and its other names. It gets a
//! name in the stage first, so that it has one at every moment.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, linkat, mkdirat, mknodat, openat, renameat, symlinkat, unlinkat,
};
use rustix::io::Errno;
use skillbridge_base::sandbox::journal::{
    Ending, Held, Item, Kind, Left, State, copy_bytes, inode_of, open_folder,
};

use crate::plan::{self, Entry, Status};
use crate::{BEGUN, FINISHED, Run};

/// The most entries that are searched for another name of a file that had several.
const MAX_SEARCHED: usize = 1_000_000;

pub(crate) fn all(run: &Run, ending: &Ending, items: Vec<Item>) -> io::Result<Vec<Entry>> {
    let turn = File::create(run.part.0.join("undo.lock"))?;
    turn.lock()?;
    let locked: Vec<_> = items.iter().filter_map(open_up).collect();
    let mut entries = plan::entries(run, ending, items);
    File::create(run.part.0.join(BEGUN))?;

    let (new, sources) = (format!(".skillbridge-undo-{}.new", run.id()), sources(run, ending, &entries));
    crate::replaced::keep_copies(run, &mut entries);
    plan::settle(run, &mut entries);
    // Until every old file is in the stage, nothing has been removed.
    for entry in entries.iter_mut().filter(|entry| entry.is_pending()) {
        entry.status = stage(run, entry, &sources, &new).unwrap_or_else(failure);
    }
    plan::settle(run, &mut entries);
    for entry in entries.iter_mut().rev().filter(|entry| entry.is_pending()) {
        entry.status = clear(entry).map_or_else(failure, |()| Status::Pending);
    }
    let existed: HashSet<_> = entries
        .iter()
        .filter(|entry| entry.item.before.is_some())
        .map(|entry| entry.path().to_owned())
        .collect();
    for entry in entries.iter_mut().filter(|entry| entry.is_pending()) {
        entry.status = if completes_new_repository(entry.path(), &existed) {
            Status::Kept("with what else is there now, it would make its folder a git repository".into())
        } else {
            put_back(run, entry, &new).map_or_else(failure, |()| Status::Restored)
        };
    }
    clear_stages(run, &mut entries);

    let folders = entries.iter().filter(|entry| entry.status == Status::Restored).filter_map(|entry| {
        let before = entry.item.before.as_ref().filter(|before| before.kind == Kind::Folder)?;
        Some((entry.path().to_owned(), before.mode))
    });
    let modes: std::collections::BTreeMap<_, _> = locked.into_iter().chain(folders).collect();
    for (path, mode) in modes.iter().rev() {
        if let Some(folder) =
            Held::at(path)?.filter(|held| held.found.is_dir() && held.found.mode() & 0o7777 != *mode)
        {
            set_mode(&folder, *mode)?;
        }
    }
    fs::remove_file(run.part.0.join(BEGUN))?;
    if entries.iter().all(|entry| entry.status == Status::Restored) {
        File::create(run.part.0.join(FINISHED))?;
    }
    Ok(entries)
}

/// Runs cannot make a repository with settings of their own, but can each leave a part of one.
fn completes_new_repository(path: &Path, existed: &HashSet<PathBuf>) -> bool {
    let is_there = |name: &&str| path.ends_with(name) || path.with_file_name(name).symlink_metadata().is_ok();
    let shapes = [&["HEAD", "objects", "refs"][..], &["HEAD", "commondir"]];
    let is_completed = |shape: &[&str]| {
        shape.iter().any(|name| path.ends_with(name))
            && shape.iter().all(is_there)
            && !shape.iter().all(|name| existed.contains(&path.with_file_name(name)))
    };
    path.symlink_metadata().is_err() && shapes.into_iter().any(is_completed)
}

fn failure(error: io::Error) -> Status {
    Status::Kept(match Errno::from_io_error(&error) {
        Some(Errno::NOTEMPTY) => "it holds files that stay".into(),
        Some(Errno::LOOP | Errno::NOTDIR | Errno::NOENT) => {
            "its folder is gone, or has been replaced by a link or a file".into()
        }
        _ => error.to_string(),
    })
}

/// Lets the user change a folder that the run has locked. Returns the mode that it keeps if it is not restored.
fn open_up(item: &Item) -> Option<(PathBuf, u32)> {
    let held = Held::at(&item.path.0).ok()?.filter(|held| held.found.is_dir())?;
    let mode = held.found.mode() & 0o7777;
    let unchanged =
        item.before.as_ref().filter(|before| item.change.is_none() && before.mode | 0o700 == mode | 0o700);
    (mode & 0o700 == 0o700 || set_mode(&held, mode | 0o700).is_ok())
        .then(|| (item.path.0.clone(), unchanged.map_or(mode, |before| before.mode)))
}

/// Where an old file still exists.
struct Source {
    path: PathBuf,
    /// How many names the run left it. Any further one was made since, maybe as a backup, and must not change.
    links: u64,
}

/// By inode.
fn sources(run: &Run, ending: &Ending, entries: &[Entry]) -> HashMap<String, Source> {
    let mut sources = HashMap::new();
    for entry in entries {
        let inode = match entry.status {
            Status::Pending => entry.left_file(),
            Status::Restored => entry.now.as_ref().map(|now| &*now.inode),
            Status::Kept(_) => None,
        };
        let links = if let Left::Entry(left) = &entry.item.left { left.links } else { 1 };
        sources.extend(inode.map(|inode| (inode.to_owned(), Source { path: entry.path().into(), links })));
    }
    // A file that lost one of its names may live on under one that the run never touched.
    let old_files = entries.iter().filter(|entry| entry.is_pending()).filter_map(Entry::old_file);
    let lacking = old_files.filter(|old| old.links > 1 && !sources.contains_key(&old.inode));
    let mut wanted: HashMap<_, _> = lacking.map(|old| (&old.inode, old.links)).collect();
    let mut folders: Vec<_> = run.header.grants.iter().map(|(grant, _)| grant.0.clone()).collect();
    let (mut searched, ended) = (0, time_of(ending.ended));
    while let Some(folder) = folders.pop().filter(|_| !wanted.is_empty() && searched < MAX_SEARCHED) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            searched += 1;
            match entry.metadata() {
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                Ok(found) if found.modified().is_ok_and(|time| time <= ended) => {
                    let source =
                        wanted.remove(&inode_of(&found)).map(|links| Source { path: entry.path(), links });
                    sources.extend(source.map(|source| (inode_of(&found), source)));
                }
                _ => {}
            }
        }
    }
    sources
}

/// Puts the file that was at an entry's path into the stage, with its old bytes, mode and time. One that is
/// still at its path needs no stage, and is restored by this alone.
fn stage(run: &Run, entry: &Entry, sources: &HashMap<String, Source>, new: &str) -> io::Result<Status> {
    let Some(before) = entry.old_file().filter(|before| run.staged(entry.path(), before).is_none()) else {
        return Ok(Status::Pending);
    };
    let (saved, stage) = (run.part.saved(before), run.stage_of(entry.path()));
    let _ =
        stage.as_ref().map(|stage| open_folder(stage).map(|folder| unlinkat(folder, new, AtFlags::empty())));
    let reusable = |source: &Source| {
        let held = Held::at(&source.path).ok()?.filter(|held| held.found.is_file())?;
        // A grant of one file has no folder in which to make another.
        (saved.is_none() || stage.is_none() || held.found.nlink() <= source.links).then_some(held)
    };
    let source = sources.get(&before.inode).and_then(reusable);
    let refilled = source.map(|source| refill(&source, saved.as_deref(), before).map(|()| source));
    let (path, source) = match (stage, refilled) {
        (_, Some(Ok(_))) if entry.left_file() == Some(&before.inode) => return Ok(Status::Restored),
        (None, refilled) => {
            return refilled
                .unwrap_or(Err(io::Error::other("it has been removed or replaced since")))
                .map(|_| Status::Restored);
        }
        (Some(path), refilled) => (path, refilled.and_then(Result::ok)),
    };
    let (grant, name) = place_of(&path)?;
    mkdirat(&grant, name, Mode::RWXU)
        .or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
    let folder = open_folder(&path)?;
    match (source, &saved) {
        (Some(source), _) => link_or_copy(&source, &folder, new, before)?,
        (None, Some(saved)) => copy(read_saved(saved)?, &folder, new, before)?,
        (None, None) => return Err(io::Error::other("it cannot be given its old mode")),
    }
    renameat(&folder, new, &folder, &before.inode)?;
    Ok(Status::Pending)
}

/// Gives a file its old bytes, if they were saved, and its old mode.
#[expect(clippy::disallowed_methods, reason = "no skill's file: the user asks to have their own put back")]
fn refill(held: &Held, saved: Option<&Path>, before: &State) -> io::Result<()> {
    if let Some(saved) = saved {
        if held.found.mode() & 0o200 == 0 {
            set_mode(held, held.found.mode() | 0o200)?;
        }
        let (old, file) =
            (read_saved(saved)?, File::options().write(true).truncate(true).open(held.proc_path())?);
        copy_bytes(&old, &file)?;
        // Only a file's owner can set its time.
        let _ = file.set_modified(time_of(before.modified));
    }
    if held.file.metadata()?.mode() & 0o7777 == before.mode { Ok(()) } else { set_mode(held, before.mode) }
}

/// Removes what the run left, unless what was there before can take its place at once.
fn clear(entry: &Entry) -> io::Result<()> {
    let Some(now) = &entry.now else { return Ok(()) };
    let is_folder = now.kind == Kind::Folder;
    if entry.item.before.as_ref().is_some_and(|before| (before.kind == Kind::Folder) == is_folder) {
        return Ok(());
    }
    let (folder, name) = place_of(entry.path())?;
    Ok(unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
}

fn put_back(run: &Run, entry: &Entry, new: &str) -> io::Result<()> {
    let Some(before) = &entry.item.before else { return Ok(()) };
    if run.stage_of(entry.path()).is_none()
        || (before.kind == Kind::Folder && Held::at(entry.path())?.is_some_and(|now| now.found.is_dir()))
    {
        return Ok(());
    }
    let (folder, name) = place_of(entry.path())?;
    let _ = unlinkat(&folder, new, AtFlags::empty());
    if let Some(pipe) = Held::within(&folder, name)?
        .filter(|now| before.kind == Kind::Fifo && inode_of(&now.found) == before.inode)
    {
        return set_mode(&pipe, before.mode);
    }
    match &before.kind {
        Kind::Folder => return Ok(mkdirat(&folder, name, Mode::RWXU)?),
        Kind::File => link_or_copy(
            &run.staged(entry.path(), before).ok_or(io::ErrorKind::NotFound)?,
            &folder,
            new,
            before,
        )?,
        Kind::Link(target) => symlinkat(&target.0, &folder, new)?,
        Kind::Fifo | Kind::Other => {
            mknodat(&folder, new, FileType::Fifo, Mode::empty(), 0)?;
            set_mode(&Held::within(&folder, new.as_ref())?.ok_or(io::ErrorKind::NotFound)?, before.mode)?;
        }
    }
    let renamed = renameat(&folder, new, &folder, name);
    // The name is still there if that failed, or if both were names of one file.
    let _ = unlinkat(&folder, new, AtFlags::empty());
    Ok(renamed?)
}

/// A file whose only name is in the stage stays there.
fn clear_stages(run: &Run, entries: &mut [Entry]) {
    let restored = entries.iter().filter(|entry| entry.status == Status::Restored);
    let restored: BTreeSet<_> = restored.filter_map(|entry| Some(entry.old_file()?.inode.clone())).collect();
    for entry in entries {
        let Some((before, stage)) = entry.old_file().zip(run.stage_of(entry.path())) else { continue };
        let Some(staged) = run.staged(entry.path(), before) else { continue };
        if staged.found.nlink() > 1 || restored.contains(&before.inode) || run.part.saved(before).is_some() {
            let _ = open_folder(&stage).map(|folder| unlinkat(folder, &before.inode, AtFlags::empty()));
        } else if let Status::Kept(why) = &entry.status {
            entry.status =
                Status::Kept(format!("{why}; the old file is {}", stage.join(&before.inode).display()));
        }
    }
    for stage in run.header.grants.iter().filter_map(|(grant, _)| run.stage_of(&grant.0)) {
        let _ = place_of(&stage).map(|(grant, name)| unlinkat(grant, name, AtFlags::REMOVEDIR));
    }
}

/// Some file systems have no hard links, and a grant may span several.
fn link_or_copy(source: &Held, folder: &OwnedFd, name: &str, before: &State) -> io::Result<()> {
    linkat(CWD, source.proc_path(), folder, name, AtFlags::SYMLINK_FOLLOW)
        .or_else(|_| copy(source.read()?, folder, name, before))
}

fn copy(source: File, folder: &OwnedFd, name: &str, before: &State) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = File::from(openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    copy_bytes(&source, &file)
        .and_then(|()| file.set_modified(time_of(before.modified)))
        .and_then(|()| file.set_permissions(Permissions::from_mode(before.mode)))
        .inspect_err(|_| _ = unlinkat(folder, name, AtFlags::empty()))
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
pub(crate) fn read_saved(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A path's folder, reached without any link, and its name there.
fn place_of(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((open_folder(folder)?, name))
}

fn set_mode(held: &Held, mode: u32) -> io::Result<()> {
    fs::set_permissions(held.proc_path(), Permissions::from_mode(mode & 0o7777))
}

fn time_of(nanoseconds: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds.try_into().unwrap_or(0))
}
