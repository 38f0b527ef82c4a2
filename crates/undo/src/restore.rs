//! Carries a plan out: gathers the old files, removes what the run made, and puts back what was there.
//!
//! A file that still exists is reused, so that it keeps its owner, its attributes and its other names. It gets a
//! name in the stage first, so that it has one at every moment.

use std::collections::{BTreeSet, HashMap};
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
use skillbridge_base::sandbox::journal::{Ending, Held, Item, Kind, State, inode_of, open_folder};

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
    // Until every old file is in the stage, nothing has been removed.
    let staged = entries.iter().filter(|entry| entry.is_pending()).try_for_each(|entry| {
        stage(run, entry, &sources, &new)
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", entry.path().display())))
    });
    if staged.is_ok() {
        for entry in entries.iter_mut().rev().filter(|entry| entry.is_pending()) {
            entry.status = clear(entry).map_or_else(failure, |()| Status::Pending);
        }
        for entry in entries.iter_mut().filter(|entry| entry.is_pending()) {
            entry.status = put_back(run, entry, &new).map_or_else(failure, |()| Status::Restored);
        }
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
    staged?;
    if entries.iter().all(|entry| entry.status == Status::Restored) {
        File::create(run.part.0.join(FINISHED))?;
    }
    Ok(entries)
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

/// Where each old file that still exists is now, by its inode.
fn sources(run: &Run, ending: &Ending, entries: &[Entry]) -> HashMap<String, PathBuf> {
    let mut sources = HashMap::new();
    for entry in entries {
        let inode = match entry.status {
            Status::Pending => entry.left_file(),
            Status::Restored => entry.now.as_ref().map(|now| &*now.inode),
            Status::Kept(_) => None,
        };
        sources.extend(inode.map(|inode| (inode.to_owned(), entry.path().to_owned())));
    }
    // A file that lost one of its names may live on under one that the run never touched.
    let old_files = entries.iter().filter(|entry| entry.is_pending()).filter_map(Entry::old_file);
    let mut wanted: BTreeSet<_> = old_files
        .filter(|old| old.links > 1 && !sources.contains_key(&old.inode))
        .map(|old| &old.inode)
        .collect();
    let mut folders: Vec<_> = run.header.grants.iter().map(|(grant, _)| grant.0.clone()).collect();
    let (mut searched, ended) = (0, time_of(ending.ended));
    while let Some(folder) = folders.pop().filter(|_| !wanted.is_empty() && searched < MAX_SEARCHED) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            searched += 1;
            match entry.metadata() {
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                Ok(found)
                    if wanted.remove(&inode_of(&found))
                        && found.modified().is_ok_and(|time| time <= ended) =>
                {
                    sources.insert(inode_of(&found), entry.path());
                }
                _ => {}
            }
        }
    }
    sources
}

/// Puts the file that was at an entry's path into the stage, with its old bytes, mode and time.
fn stage(run: &Run, entry: &Entry, sources: &HashMap<String, PathBuf>, new: &str) -> io::Result<()> {
    let Some(before) = entry.old_file() else { return Ok(()) };
    let (saved, source) = (run.part.saved(before), sources.get(&before.inode));
    let source = source.map(|path| Held::at(path)).transpose()?.flatten().filter(|held| held.found.is_file());
    // A grant of one file has no folder to hold a stage, and the run can only have changed the file in place.
    let Some(path) = run.stage_of(entry.path()) else {
        return refill(&source.ok_or(io::ErrorKind::NotFound)?, saved.as_deref(), before);
    };
    if run.staged(entry.path(), before).is_some() {
        return Ok(());
    }
    let (grant, name) = place_of(&path)?;
    mkdirat(&grant, name, Mode::RWXU)
        .or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
    let folder = open_folder(&path)?;
    let _ = unlinkat(&folder, new, AtFlags::empty());
    match (source.filter(|source| refill(source, saved.as_deref(), before).is_ok()), &saved) {
        (Some(source), _) => link_or_copy(&source, &folder, new, before)?,
        (None, Some(saved)) => copy(read_saved(saved)?, &folder, new, before)?,
        (None, None) => return Err(io::Error::other("it cannot be given its old mode")),
    }
    Ok(renameat(&folder, new, &folder, &before.inode)?)
}

/// Gives a file its old bytes, if they were saved, and its old mode.
#[expect(clippy::disallowed_methods, reason = "no skill's file: the user asks to have their own put back")]
fn refill(held: &Held, saved: Option<&Path>, before: &State) -> io::Result<()> {
    if let Some(saved) = saved {
        if held.found.mode() & 0o200 == 0 {
            set_mode(held, held.found.mode() | 0o200)?;
        }
        let (mut old, mut file) =
            (read_saved(saved)?, File::options().write(true).truncate(true).open(held.proc_path())?);
        io::copy(&mut old, &mut file)?;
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

fn copy(mut source: File, folder: &OwnedFd, name: &str, before: &State) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    io::copy(&mut source, &mut file)
        .and_then(|_| file.set_modified(time_of(before.modified)))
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
