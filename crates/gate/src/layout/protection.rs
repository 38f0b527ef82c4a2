//! Takes away, within a run's grants, the files that could lead out of the sandbox or that hold secrets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::files::{self, slashed};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_policy::{Layer, PathRight, TaskGrant};
use skillbridge_sandbox::{Access, Effect, Resolved, Survey, resolve, resolve_so_far};

use super::Builder;
use crate::Error;
use crate::workspace::names;

impl Builder<'_> {
    /// Gives the sandbox its rules for names, and protects the gateway's own files by their paths. Returns the
    /// named layers that the run can write.
    pub(super) fn protect(&mut self) -> Result<Vec<Arc<Layer>>, Error> {
        if !self.profile.has_named_grants() {
            return Ok(Vec::new());
        }
        let (own_files, writable_layers) = self.gateways_files();
        let mut rules = names::rules(self.plan.confinement.settings());
        rules.extend(self.hidden_names());
        if !self.anchors.is_empty() {
            // Whatever lies where policy anchors a skill has that skill's grants.
            rules.push(names::rule("SKILL.md!", Effect::Ask));
        }
        if !writable_layers.is_empty() {
            // Any Cedar file beside a policy file is part of that policy.
            rules.push(names::rule("*.cedar", Effect::Protect));
        }
        self.profile.workspace.names = rules.into();
        let folders = writable_layers.iter().map(|layer| layer.folder.clone());
        let guarded = own_files.iter().cloned().chain(folders).collect();
        self.plan.paths.iter().try_for_each(|right| self.refuse_naming_by_link(right, &guarded))?;
        if let Some(task) = &self.plan.task_grant {
            self.refuse_protected_task_folder(task, &guarded)?;
        }
        own_files.iter().for_each(|path| self.keep_unchanged(path));
        self.hide_state();
        self.limit_to_workers_access();
        self.survey_checkouts();
        Ok(writable_layers)
    }

    /// Git's settings can name a folder of hooks in a workspace, and lie where the supervisor cannot read them.
    fn survey_checkouts(&mut self) {
        let users = [
            places::home().map(|home| home.join(".gitconfig")),
            places::config_home().map(|all| all.join("git/config")),
        ];
        let users: Vec<_> = users.into_iter().flatten().collect();
        let folders: BTreeSet<PathBuf> =
            self.profile.workspaces().flat_map(Path::ancestors).map(Into::into).collect();
        folders.iter().for_each(|folder| self.profile.workspace.survey.add_checkout(folder, &users));
    }

    /// The skills, interpreters and policy files that the gateway itself relies on. Each folder comes first.
    fn gateways_files(&self) -> (BTreeSet<PathBuf>, Vec<Arc<Layer>>) {
        let (catalog, mut writable_layers) = (self.inputs.catalog, Vec::new());
        let mut own: BTreeSet<_> = self.interpreter_folders.iter().cloned().collect();
        own.extend(self.inputs.run.guard().iter().flat_map(|guard| &guard.unchanged).cloned());
        own.extend(catalog.roots.iter().map(|root| root.canonical.clone()));
        own.extend(catalog.entries.iter().map(|entry| entry.folder.canonical.clone()));
        for layer in self.inputs.stack.layers() {
            let files: Vec<_> =
                layer.files.iter().chain(&layer.keys).filter_map(|file| file.canonicalize().ok()).collect();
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
        own: &BTreeSet<PathBuf>,
    ) -> Result<(), Error> {
        let mut survey = Survey::default();
        if !self.is_guarded(top, folder, Access::Write, own, &mut survey) {
            self.profile.workspace.survey = survey;
            return Ok(());
        }
        let mut denial = self.plan.confinement.about_guarded(folder);
        denial.remedy =
            Some("give the task a folder above it; or, if that is meant, name it in `workspaces`".into());
        Err(Error::Denied(denial.into()))
    }

    /// Naming a path lifts the rule for it. A run or a commit can turn a harmless name into a link, so a grant
    /// that passes a link must not end up at something guarded, unless the link's own name is guarded alike.
    fn refuse_naming_by_link(&self, right: &PathRight, own: &BTreeSet<PathBuf>) -> Result<(), Error> {
        let Some(access) = right.named else { return Ok(()) };
        for link in &right.path.links {
            let Ok(Resolved { canonical: target, .. }) = resolve_so_far(&link.path) else { continue };
            let top =
                link.path.ancestors().skip(1).find(|above| target.starts_with(above)).unwrap_or(&target);
            let verdict = self.profile.workspace.names.judge(top, &link.path, target.is_dir());
            let is_meant = verdict.secret.is_some() && access == Access::Read
                || verdict.protected.is_some() && access == Access::Write
                || link.path.file_name() == target.file_name() && verdict.secret.is_some();
            if !is_meant && self.is_guarded(top, &target, access, own, &mut Survey::default()) {
                let (link, target) = (link.path.display(), target.display());
                let message =
                    format!("{link} is a link to {target}, which is protected or may hold a secret");
                let remedy = format!("if that is meant, grant {} itself", right.path.canonical.display());
                return Err(Error::Usage(Problem::new("grant.invalid", message, remedy)));
            }
        }
        Ok(())
    }

    /// Whether a path would be kept from this access if all of `top` were granted.
    fn is_guarded(
        &self,
        top: &Path,
        path: &Path,
        access: Access,
        own: &BTreeSet<PathBuf>,
        survey: &mut Survey,
    ) -> bool {
        let (names, mut is_own) = (&self.profile.workspace.names, false);
        for above in path.ancestors().take_while(|above| above.starts_with(top)) {
            let has_skill = survey.add_folder(names, top, above) == Some(true);
            let is_anchored = has_skill && self.anchors.iter().any(|anchor| anchor.matches(&slashed(above)));
            is_own |= above != top && (is_anchored || own.contains(above));
        }
        let verdict = names.judge(top, path, path.is_dir());
        (access == Access::Write && (is_own || names::is_protected(names, top, path)))
            || verdict.secret.is_some()
            || (path != top && survey.guards(names, path, access))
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

    /// These folders hold every caller's transcripts, the workers' homes with the keys copied into them, old bytes
    /// from every project, the other skills' homes, and the scans that the gate relies on.
    fn hide_state(&mut self) {
        let is_readable = |folder: &Path| self.profile.access(folder) != Access::None;
        // They are made now, or they could appear under the run's eyes.
        let made =
            [places::journals(), places::skill_states(), places::guards(), places::cache()].map(|folder| {
                let folder = folder.filter(|folder| is_readable(&files::real(folder)))?;
                let _ = files::create_private_folders(&folder);
                Some(folder)
            });
        let of_agents =
            self.inputs.run.guard().iter().flat_map(|guard| guard.hidden.clone()).collect::<Vec<_>>();
        let folders = [places::workers()].into_iter().chain(made).flatten().chain(of_agents);
        let folders = folders.filter_map(|folder| resolve(&folder).ok());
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
