//! Calls that the kernel performs and checks. The supervisor only watches them, so that it can say what was refused.

use std::path::{Component, Path};

use nix::errno::Errno;

use super::calls::PathArg;
use super::lookup::{Follow, Missed};
use super::{Files, lossy};
use crate::linux::layout::Node;
use crate::linux::notify::{Answer, Call};
use crate::{Access, Refusal, Sighting, is_system_path};

/// Most calls load a library or a module, and need no closer look.
pub(super) fn is_plainly_of_system(path: &Path) -> bool {
    is_system_path(path) && path.components().all(|part| part != Component::ParentDir)
}

impl Files<'_> {
    pub(super) fn look(&mut self, call: &Call, arg: PathArg, flags: libc::c_int) -> Answer {
        let follow =
            if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { Follow::Always } else { Follow::BeforeSlash };
        if let Some(path) = call.path(arg.path).ok().filter(|path| !is_plainly_of_system(path)) {
            match self.find(call, arg, &path, follow) {
                Ok(place) if place.held.is_some() => {}
                Ok(place) => self.report_unreadable(&place.path),
                Err(missed) => missed.path.iter().for_each(|path| self.report_unreadable(path)),
            }
        }
        Answer::Continue
    }

    pub(super) fn run(&mut self, call: &Call, arg: PathArg) -> Result<Answer, Errno> {
        let Some(path) = call.path(arg.path).ok().filter(|path| !is_plainly_of_system(path)) else {
            return Ok(Answer::Continue);
        };
        let path = match self.find(call, arg, &path, Follow::Always) {
            Ok(place) if !place.is_anonymous() => {
                // The kernel opens a program itself, so a racing thread gets past this. It then learns at most a
                // `#!` line, and only of a secret that was executable before the run.
                if let Some(held) = place.held.as_ref().filter(|held| held.found.is_file()) {
                    let verdict = self.guard.may_read(&place.path, held);
                    self.judged(&place.path, verdict)?;
                }
                place.path
            }
            Err(Missed { path: Some(path), .. }) => path,
            _ => return Ok(Answer::Continue),
        };
        self.report_unreadable(&path);
        if self.plan.profile.has_namespaces() { Ok(Answer::Continue) } else { self.run_without_mounts(&path) }
    }

    /// A program cannot be swapped for its copy as a descriptor can. Where a copy stands in for it,
    /// it starts by its real path only if a wider grant covers that and its bytes are the same.
    fn run_without_mounts(&self, path: &Path) -> Result<Answer, Errno> {
        let layout = &self.plan.layout;
        let Some((at, Node::Bind { source, .. })) = layout.governing(path) else {
            return Ok(Answer::Continue);
        };
        let Some(within) = path.strip_prefix(at).ok().filter(|_| at != source && path.exists()) else {
            return Ok(Answer::Continue);
        };
        let copy = source.join(within);
        let size =
            |file: &Path| file.metadata().ok().filter(std::fs::Metadata::is_file).map(|found| found.len());
        let is_covered = at.parent().is_some_and(|above| layout.access(above) >= Access::Read);
        if is_covered
            && size(path).is_some()
            && size(path) == size(&copy)
            && std::fs::read(path).ok() == std::fs::read(&copy).ok()
        {
            return Ok(Answer::Continue);
        }
        self.caller.refused(Refusal::Read(lossy(path)));
        Err(Errno::EACCES)
    }

    /// Reports a failed lookup if it was headed outside the grants, and returns its error.
    pub(super) fn explain(&self, missed: Missed, wanted: Access) -> Errno {
        match (missed.path, wanted) {
            (Some(path), Access::Write) => _ = self.require_writable(&path),
            (Some(path), _) => {
                self.caller.saw(Sighting::Read, &path);
                self.report_unreadable(&path);
            }
            (None, _) => {}
        }
        missed.errno
    }

    pub(super) fn report_unreadable(&self, path: &Path) {
        if self.plan.layout.access(path) == Access::None && !path.starts_with("/proc") {
            self.caller.refused(Refusal::Read(lossy(path)));
        }
    }
}
