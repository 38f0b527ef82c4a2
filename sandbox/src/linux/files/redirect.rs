//! Without mounts, the supervisor leads a lookup from a [`Node::Redirect`] to the folder that stands in for it, and
//! then makes the call itself. None of this protects anything: the host's own folder is closed either way.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, readlinkat};

use nix::unistd::{AccessFlags, faccessat};

use super::calls::{PathArg, Query};
use super::enter::enter;
use super::lookup::Place;
use super::{Files, lossy};
use crate::Refusal;
use crate::linux::layout::{Layout, Node};
use crate::linux::notify::{Answer, Call};
use crate::linux::sys;

impl Layout {
    /// Where the host has what the program means by this path, if that is elsewhere.
    fn on_host(&self, path: &Path) -> Option<PathBuf> {
        let (at, Node::Redirect(folder)) = self.governing(path)? else { return None };
        Some(folder.iter().chain(path.strip_prefix(at).ok()?).collect())
    }

    /// The reverse of [`Self::on_host`].
    pub(super) fn as_seen(&self, path: &Path) -> Option<PathBuf> {
        self.redirects
            .iter()
            .find_map(|(at, folder)| Some(at.iter().chain(path.strip_prefix(folder).ok()?).collect()))
    }

    /// The host's spelling of a path that starts in the canonical folder `start`, if it differs.
    pub(super) fn redirect(&self, start: &Path, path: &[u8]) -> Option<Vec<u8>> {
        let mut parts = Path::new(OsStr::from_bytes(path)).components();
        // A path that leads up out of a stand-in goes on from the folder that it stands for.
        let seen =
            parts.clone().any(|part| part == Component::ParentDir).then(|| self.as_seen(start)).flatten();
        let (mut here, mut is_changed) = (seen.clone().unwrap_or_else(|| start.into()), false);
        let mut rest = parts.as_path();
        while let Some(part) = parts.next() {
            match part {
                Component::ParentDir => {
                    let real = self.on_host(&here);
                    // After a link, only the lookup can tell where this leads.
                    if !real.as_ref().unwrap_or(&here).symlink_metadata().is_ok_and(|found| found.is_dir()) {
                        break;
                    }
                    is_changed |= real.is_some();
                    here.pop();
                }
                Component::CurDir => {}
                other => here.push(other),
            }
            rest = parts.as_path();
        }
        let real = match self.on_host(&here) {
            // It has stayed within the stand-in, and the kernel can find it.
            Some(_) if seen.is_some_and(|seen| self.governing(&seen) == self.governing(&here)) => {
                return None;
            }
            Some(real) => real,
            None => is_changed.then_some(here)?,
        };
        let mut spelling = PathBuf::from_iter(real.iter().chain(rest)).into_os_string().into_vec();
        match path.rsplit(|byte| *byte == b'/').next() {
            Some(b"") => spelling.extend(b"/"),
            Some(b"." | b"..") => spelling.extend(b"/."),
            _ => {}
        }
        Some(spelling)
    }
}

impl Files<'_> {
    /// Answers a question about a place that a redirected lookup has found.
    pub(super) fn answer_query(
        &self,
        call: &Call,
        arg: PathArg,
        place: &Place,
        query: Query,
    ) -> Result<Answer, Errno> {
        let (held, after) = (place.existing()?, |count| arg.path + count);
        let fill = |index, bytes: Vec<u8>| call.write(call.arg(index), &bytes).map(|()| Answer::Done);
        match query {
            Query::Status => fill(after(1), sys::status(held.file.as_fd())?),
            Query::ExtendedStatus => {
                fill(after(3), sys::extended_status(held.file.as_fd(), call.int(after(2)))?)
            }
            Query::FileSystem => fill(after(1), sys::file_system_status(held.file.as_fd())?),
            Query::Access => {
                let wanted = AccessFlags::from_bits(call.int(after(1))).ok_or(Errno::EINVAL)?;
                faccessat(AT_FDCWD, &held.proc_path(), wanted, AtFlags::AT_EACCESS).map(|()| Answer::Done)
            }
            Query::LinkText if !held.found.is_symlink() || call.int(after(2)) <= 0 => Err(Errno::EINVAL),
            Query::LinkText => {
                let mut text = readlinkat(&held.file, "")?.into_vec();
                text.truncate(call.int(after(2)).cast_unsigned() as usize);
                call.write(call.arg(after(1)), &text).map(|()| Answer::Returned(text.len()))
            }
            Query::Enter if !held.found.is_dir() => Err(Errno::ENOTDIR),
            Query::Enter => {
                // In the host's own folder a program sees the path that it knows, and its relative paths are
                // redirected from there. A private `/tmp` has nothing to do with the host's.
                let has_own = as_written(call, arg)?.is_dir();
                let entered =
                    (!has_own || self.of_the_host(&place.path).is_some()).then(|| enter(call, held).ok());
                entered
                    .flatten()
                    .or(has_own.then_some(Answer::Continue))
                    .ok_or_else(|| self.refuse_redirected(place))
            }
        }
    }

    /// A program cannot be swapped for its copy as a descriptor can. The real one starts if its bytes are the same.
    pub(super) fn run_redirected(&self, call: &Call, arg: PathArg, place: &Place) -> Result<Answer, Errno> {
        let (copy, real) = (place.existing()?, as_written(call, arg)?.canonicalize().unwrap_or_default());
        let is_same = self.plan.profile.startable.contains(&real)
            && real.metadata().is_ok_and(|found| found.is_file() && found.len() == copy.found.len())
            && std::fs::read(&real).is_ok_and(|bytes| copy.bytes(u64::MAX).is_ok_and(|own| own == bytes));
        if is_same { Ok(Answer::Continue) } else { Err(self.refuse_redirected(place)) }
    }

    fn refuse_redirected(&self, place: &Place) -> Errno {
        let path = self.plan.layout.as_seen(&place.path).unwrap_or_else(|| place.path.clone());
        self.caller.refused(Refusal::Redirected(lossy(&path)));
        Errno::EACCES
    }
}

/// The call's path as the kernel will take it.
fn as_written(call: &Call, arg: PathArg) -> Result<PathBuf, Errno> {
    Ok(Path::new(&call.link_to(arg.start(call))).join(call.path(arg.path)?))
}
