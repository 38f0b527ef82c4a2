//! What a run is kept from within its grants.

use std::sync::Arc;

use skillbridge_sandbox::{Access, resolve};

use super::Builder;
use crate::base::places;
use crate::policy::Layer;
use crate::runtime::Error;
use crate::runtime::workspace::{Kind, Scope, Survey};

impl Builder<'_> {
    /// Keeps the script from what could lead out of its writable grants, as far as the tier can.
    pub(super) fn protect(&mut self, mut scope: Scope) -> Result<(Survey, Vec<Arc<Layer>>), Error> {
        let mut exposed = Vec::new();
        if !scope.writable.is_empty() {
            let state = self.setting.state;
            scope.also.extend(state.catalog.roots.iter().map(|root| root.canonical.clone()));
            scope.also.extend(state.catalog.entries.iter().map(|entry| entry.folder.canonical.clone()));
            scope.also.append(&mut self.in_use);
            for layer in state.stack.layers() {
                let files: Vec<_> = layer.files.iter().filter_map(|file| file.canonicalize().ok()).collect();
                let is_exposed = files
                    .iter()
                    .chain([&layer.folder])
                    .any(|path| self.profile.access(path) == Access::Write);
                if is_exposed && layer.named.is_some() {
                    exposed.push(layer.clone());
                    scope.policy_folders.push(layer.folder.clone());
                }
                scope.also.extend(files);
                scope.anchors.extend(layer.anchors().cloned());
            }
        }
        self.run.post.iter().for_each(|post| scope.look_above(&post.workspace, &post.folder));
        if let Some(post) =
            self.run.post.as_ref().filter(|post| scope.would_guard(&post.workspace, &post.folder))
        {
            let mut denial = self.run.confinement.about_guarded(&post.folder);
            denial.remedy =
                Some("give the task a folder above it; or, if that is meant, name it in `workspaces`".into());
            return Err(Error::Denied(denial.into()));
        }
        let survey = Survey::take(scope);
        for (path, kind) in survey.found() {
            // For a link, the survey has listed the target too if that is in a writable grant.
            let Ok(mut resolved) = resolve(path) else { continue };
            self.profile.links.append(&mut resolved.links);
            let needed = if kind == Kind::Sensitive { Access::Read } else { Access::Write };
            if resolved.canonical == path && !self.is_in_skill(path) && self.profile.access(path) >= needed {
                let right = self.run.confinement.guard(resolved, kind == Kind::Sensitive);
                self.background.limited.extend(right.limited_by.map(|why| (path.to_owned(), why)));
                self.profile.guard(right.path, right.access);
            }
        }
        self.hide_workers();
        self.keep_to_task();
        Ok((survey, exposed))
    }

    /// Every caller's transcripts lie there, and the homes, with whatever keys were copied into them.
    fn hide_workers(&mut self) {
        let folder = places::workers().and_then(|folder| resolve(&folder).ok());
        let Some(folder) = folder.filter(|folder| self.profile.access(&folder.canonical) != Access::None)
        else {
            return;
        };
        let right = self.run.confinement.guard(folder, true);
        self.background.limited.extend(right.limited_by.map(|why| (right.path.canonical.clone(), why)));
        self.profile.grant(right.path, right.access);
    }

    /// A script that a worker asks for gets no more of the task's folder than the worker has.
    fn keep_to_task(&mut self) {
        for (path, access, why) in self.setting.config.task.iter().flat_map(|task| &task.limits) {
            if let Some(found) = resolve(path)
                .ok()
                .filter(|found| found.canonical == *path && self.profile.access(path) > *access)
            {
                self.background.limited.insert(path.clone(), why.clone());
                self.profile.guard(found, *access);
            }
        }
    }
}
