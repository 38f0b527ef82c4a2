//! Calls that the kernel performs and checks. The supervisor watches them, so that it can say what was refused, and
//! steps in only where a path is redirected.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use nix::errno::Errno;

use super::calls::PathArg;
use super::lookup::{Follow, Missed, Place};
use super::{Files, lossy};
use crate::linux::layout::Node;
use crate::linux::notify::{Answer, Call};
use crate::{Access, Refusal, Sighting, is_system_path};

/// Most calls load a library or a module, and need no closer look.
fn is_plainly_of_system(path: &Path) -> bool {
    is_system_path(path) && path.components().all(|part| part != Component::ParentDir)
}

impl Files<'_> {
    /// Returns the place if the lookup was redirected, so that the kernel would answer for another.
    pub(super) fn look(
        &mut self,
        call: &Call,
        arg: PathArg,
        flags: libc::c_int,
    ) -> Result<Option<Place>, Errno> {
        let Some(path) = call.path(arg.path).ok().filter(|path| !is_plainly_of_system(path)) else {
            return Ok(None);
        };
        let follow =
            if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { Follow::Always } else { Follow::BeforeSlash };
        let has_mounts = self.plan.profile.has_namespaces();
        // Git asks this about every file of a repository, so its spelling alone decides.
        if !has_mounts && follow != Follow::Always {
            let layout = &self.plan.layout;
            let may_lead_in =
                |name| name == ".." || layout.redirects.iter().any(|(at, _)| at.file_name() == Some(name));
            if !self.has_entered_redirected && !path.iter().any(may_lead_in) {
                return Ok(None);
            }
            let start = path.is_relative().then(|| std::fs::read_link(call.link_to(arg.start(call))).ok());
            let start = start.flatten().unwrap_or_else(|| "/".into());
            if self.plan.layout.redirect(&start, path.as_os_str().as_bytes()).is_none() {
                return Ok(None);
            }
        }
        let found = self.find(call, arg, &path, follow);
        match &found {
            _ if !has_mounts && !self.has_redirected => {}
            Ok(Place { held: None, path, .. }) | Err(Missed { path: Some(path), .. }) => {
                self.report_missing(path)
            }
            _ => {}
        }
        if self.has_redirected { found.map(Some).map_err(|missed| missed.errno) } else { Ok(None) }
    }

    pub(super) fn run(&mut self, call: &Call, arg: PathArg) -> Result<Answer, Errno> {
        let Some(path) = call.path(arg.path).ok().filter(|path| !is_plainly_of_system(path)) else {
            return Ok(Answer::Continue);
        };
        match self.find(call, arg, &path, Follow::Always) {
            Ok(place) if place.is_anonymous() => Ok(Answer::Continue),
            Ok(Place { held: None, path, .. }) => {
                self.run_missing(Missed { errno: Errno::ENOENT, path: Some(path) })
            }
            Ok(place) if self.has_redirected => self.run_redirected(call, arg, &place),
            Ok(place) => {
                // The kernel opens a program itself, so a racing thread gets past this. It then learns at most a
                // `#!` line, and only of a secret that was executable before the run.
                if let Some(held) = place.held.as_ref().filter(|held| held.found.is_file()) {
                    let verdict = self.guard.may_read(&place.path, held);
                    self.judged(&place.path, verdict)?;
                }
                self.report_unreadable(&place.path);
                Ok(Answer::Continue)
            }
            Err(missed) => self.run_missing(missed),
        }
    }

    fn run_missing(&self, missed: Missed) -> Result<Answer, Errno> {
        missed.path.iter().for_each(|path| self.report_missing(path));
        if self.has_redirected { Err(missed.errno) } else { Ok(Answer::Continue) }
    }

    /// Reports a failed lookup if it was headed outside the grants, and returns its error.
    pub(super) fn explain(&self, missed: Missed, wanted: Access) -> Errno {
        match (missed.path, wanted) {
            (Some(path), Access::Write) => _ = self.require_writable(&path),
            (Some(path), _) => {
                self.caller.saw(Sighting::Read, &path);
                self.report_missing(&path);
            }
            (None, _) => {}
        }
        missed.errno
    }

    /// The caller drops the report unless the host has something there.
    pub(super) fn report_missing(&self, path: &Path) {
        match self.of_the_host(path) {
            Some(path) => self.caller.refused(Refusal::Read(lossy(&path))),
            None => self.report_unreadable(path),
        }
    }

    pub(super) fn report_unreadable(&self, path: &Path) {
        let is_public = matches!(self.plan.layout.governing(path), Some((_, Node::Public)));
        if self.plan.layout.access(path) == Access::None && !is_public && !path.starts_with("/proc") {
            self.caller.refused(Refusal::Read(lossy(path)));
        }
    }
}
