//! Takes away, within a run's grants, the files that could lead out of the sandbox or that hold secrets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::files::slashed;
use skillbridge_base::places;
use skillbridge_policy::{Layer, TaskGrant};
use skillbridge_sandbox::{Access, Effect, Workspace, resolve};

use super::Builder;
use crate::Error;
use crate::workspace::{self, names};

impl Builder<'_> {
    /// Gives the sandbox its rules for names, and protects the gateway's own files by their paths. Returns the
    /// named layers that the run can write.
    pub(super) fn protect(&mut self) -> Result<Vec<Arc<Layer>>, Error> {
        if !self.profile.has_named_grants() {
            return Ok(Vec::new());
        }
        let (own_files, writable_layers) = self.gateways_files();
        let mut rules = names::rules(self.plan.confinement.settings());
        if !self.anchors.is_empty() {
            // Whatever lies where policy anchors a skill has that skill's grants.
            rules.push(names::rule("SKILL.md!", Effect::Ask));
        }
        if !writable_layers.is_empty() {
            // Any Cedar file beside a policy file is part of that policy.
            rules.push(names::rule("*.cedar", Effect::Protect));
        }
        self.profile.workspace.names = rules.into();
        if let Some(task) = &self.plan.task_grant {
            self.refuse_protected_task_folder(task, &own_files, &writable_layers)?;
        }
        own_files.iter().for_each(|path| self.keep_unchanged(path));
        self.hide_state();
        self.limit_to_workers_access();
        Ok(writable_layers)
    }

    /// The skills, interpreters and policy files that the gateway itself relies on. Each folder comes first.
    fn gateways_files(&self) -> (BTreeSet<PathBuf>, Vec<Arc<Layer>>) {
        let (catalog, mut writable_layers) = (self.inputs.catalog, Vec::new());
        let mut own: BTreeSet<_> = self.interpreter_folders.iter().cloned().collect();
        own.extend(catalog.roots.iter().map(|root| root.canonical.clone()));
        own.extend(catalog.entries.iter().map(|entry| entry.folder.canonical.clone()));
        for layer in self.inputs.stack.layers() {
            let files: Vec<_> = layer.files.iter().filter_map(|file| file.canonicalize().ok()).collect();
            let is_writable =
                files.iter().chain([&layer.folder]).any(|path| self.profile.access(path) == Access::Write);
            if is_writable && layer.named.is_some() {
                writable_layers.push(layer.clone());
            }
            own.extend(files);
        }
        (own, writable_layers)
    }

    /// Names count from the top of a grant. A caller picks the task's folder, and must not lift a protection by
    /// picking a deeper one. A link in a folder above it may also lead down into it.
    fn refuse_protected_task_folder(
        &mut self,
        TaskGrant { workspace: top, folder, .. }: &TaskGrant,
        own_files: &BTreeSet<PathBuf>,
        writable_layers: &[Arc<Layer>],
    ) -> Result<(), Error> {
        let Workspace { names, survey, .. } = &mut self.profile.workspace;
        let mut is_guarded = false;
        for above in folder.ancestors().take_while(|above| above.starts_with(top)) {
            let has_skill = survey.add_folder(names, top, above) == Some(true);
            let is_own = own_files.contains(above)
                || writable_layers.iter().any(|layer| layer.folder == above)
                || (has_skill && self.anchors.iter().any(|anchor| anchor.matches(&slashed(above))));
            is_guarded |= is_own && above != top;
        }
        is_guarded |= names::is_protected(names, top, folder)
            || names.judge(top, folder, true).secret.is_some()
            || (folder != top && survey.guards(names, folder));
        if !is_guarded {
            return Ok(());
        }
        let mut denial = self.plan.confinement.about_guarded(folder);
        denial.remedy =
            Some("give the task a folder above it; or, if that is meant, name it in `workspaces`".into());
        Err(Error::Denied(denial.into()))
    }

    fn keep_unchanged(&mut self, path: &Path) {
        let is_exposed = self.profile.access(path) == Access::Write
            && self.profile.named_above(path, Access::Write).is_some_and(|grant| grant != path)
            && !self.is_in_skill(path);
        if let Some(found) =
            is_exposed.then(|| resolve(path).ok()).flatten().filter(|found| found.canonical == path)
        {
            let right = self.plan.confinement.guard(found, false);
            self.notes.note_forbid(path, right.limited_by);
            self.profile.restrict(right.path, right.access);
        }
    }

    /// One folder holds every caller's transcripts, and the workers' homes with the keys copied into them. The
    /// other holds old bytes from every project.
    fn hide_state(&mut self) {
        let is_readable = |folder: &Path| self.profile.access(folder) != Access::None;
        // It is made now, or the first journal would appear in it under the run's eyes.
        let journals =
            places::journals().filter(|folder| is_readable(&skillbridge_base::files::real(folder)));
        let folders = [places::workers(), journals.map(|folder| workspace::journals().unwrap_or(folder))];
        let folders = folders.into_iter().flatten().filter_map(|folder| resolve(&folder).ok());
        for folder in Vec::from_iter(folders.filter(|folder| is_readable(&folder.canonical))) {
            let right = self.plan.confinement.guard(folder, true);
            self.notes.note_forbid(&right.path.canonical, right.limited_by);
            self.profile.restrict(right.path, right.access);
        }
    }

    /// A script that a worker asks for gets no more of the task's folder than the worker has.
    fn limit_to_workers_access(&mut self) {
        if let Some(task) = self.inputs.task_folder {
            self.profile.workspace.survey = task.survey.clone();
        }
        for (path, access, why) in self.inputs.task_folder.iter().flat_map(|task| &task.limits) {
            let found = resolve(path).ok().filter(|found| found.canonical == *path);
            if let Some(found) = found.filter(|_| self.profile.access(path) > *access) {
                self.notes.note_forbid(path, Some(why.clone()));
                self.profile.restrict(found, *access);
            }
        }
    }
}
