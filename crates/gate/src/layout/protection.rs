//! Takes away, within a run's grants, the files that could lead out of the sandbox or that hold secrets.

use std::path::Path;
use std::sync::Arc;

use skillbridge_base::places;
use skillbridge_policy::Layer;
use skillbridge_sandbox::{Access, Guarantee, resolve};

use super::Builder;
use crate::Error;
use crate::protected_names::{NameKind, ProtectedNames, Scope};

impl Builder<'_> {
    /// Protects what it finds, as far as the tier can. Also returns the named layers that the run can write.
    pub(super) fn protect(&mut self, writable: &[&Path]) -> Result<(ProtectedNames, Vec<Arc<Layer>>), Error> {
        let mut scope = Scope {
            writable: writable.iter().map(|path| path.to_path_buf()).collect(),
            decided: self.plan.paths.iter().map(|right| right.path.canonical.clone()).collect(),
            is_enforced: self.plan.tier.gives(&Guarantee::PROTECTED_NAMES_STAY),
            ..Scope::default()
        };
        let writable_layers =
            if writable.is_empty() { Vec::new() } else { self.add_gateways_files(&mut scope) };
        self.refuse_protected_task_folder(&mut scope)?;
        let protected_names = ProtectedNames::find(scope);
        for (path, kind) in protected_names.found() {
            self.guard(path, kind);
        }
        self.hide_workers_state();
        self.limit_to_workers_access();
        Ok((protected_names, writable_layers))
    }

    /// Adds the skills, interpreters and policy files that the gateway itself relies on.
    fn add_gateways_files(&mut self, scope: &mut Scope) -> Vec<Arc<Layer>> {
        let (catalog, mut writable_layers) = (self.inputs.catalog, Vec::new());
        scope.also.extend(catalog.roots.iter().map(|root| root.canonical.clone()));
        scope.also.extend(catalog.entries.iter().map(|entry| entry.folder.canonical.clone()));
        scope.also.append(&mut self.interpreter_folders);
        for layer in self.inputs.stack.layers() {
            let files: Vec<_> = layer.files.iter().filter_map(|file| file.canonicalize().ok()).collect();
            let is_writable =
                files.iter().chain([&layer.folder]).any(|path| self.profile.access(path) == Access::Write);
            if is_writable && layer.named.is_some() {
                writable_layers.push(layer.clone());
                scope.policy_folders.push(layer.folder.clone());
            }
            scope.also.extend(files);
            scope.anchors.extend(layer.anchors().cloned());
        }
        writable_layers
    }

    /// A caller picks the task's folder, and must not lift a protection by picking a deeper one.
    fn refuse_protected_task_folder(&self, scope: &mut Scope) -> Result<(), Error> {
        let Some(task) = &self.plan.task_grant else { return Ok(()) };
        scope.search_above(&task.workspace, &task.folder);
        if !scope.would_guard(&task.workspace, &task.folder) {
            return Ok(());
        }
        let mut denial = self.plan.confinement.about_guarded(&task.folder);
        denial.remedy =
            Some("give the task a folder above it; or, if that is meant, name it in `workspaces`".into());
        Err(Error::Denied(denial.into()))
    }

    fn guard(&mut self, path: &Path, kind: NameKind) {
        // If the path is a link, the search has listed its target too, provided that the run can write there.
        let Ok(mut resolved) = resolve(path) else { return };
        self.profile.links.append(&mut resolved.links);
        let is_sensitive = kind == NameKind::Sensitive;
        let harmful = if is_sensitive { Access::Read } else { Access::Write };
        if resolved.canonical == path && !self.is_in_skill(path) && self.profile.access(path) >= harmful {
            let right = self.plan.confinement.guard(resolved, is_sensitive);
            self.notes.note_forbid(path, right.limited_by);
            self.profile.guard(right.path, right.access);
        }
    }

    /// That folder holds every caller's transcripts, and the workers' homes with the keys copied into them.
    fn hide_workers_state(&mut self) {
        let folder = places::workers().and_then(|folder| resolve(&folder).ok());
        if let Some(folder) = folder.filter(|folder| self.profile.access(&folder.canonical) != Access::None) {
            let right = self.plan.confinement.guard(folder, true);
            self.notes.note_forbid(&right.path.canonical, right.limited_by);
            self.profile.grant(right.path, right.access);
        }
    }

    /// A script that a worker asks for gets no more of the task's folder than the worker has.
    fn limit_to_workers_access(&mut self) {
        for (path, access, why) in self.inputs.task_folder.iter().flat_map(|task| &task.limits) {
            let found = resolve(path).ok().filter(|found| found.canonical == *path);
            if let Some(found) = found.filter(|_| self.profile.access(path) > *access) {
                self.notes.note_forbid(path, Some(why.clone()));
                self.profile.guard(found, *access);
            }
        }
    }
}
