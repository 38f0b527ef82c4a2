//! Gives a run a copy of its skill, made from the bytes that were scanned.

use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;
use skillbridge_sandbox::{Access, Resolved, RunDir, resolve};
use skillbridge_skill::{File, changed, is_template};

use super::Builder;
use crate::{Error, stage};

const MAX_STARTABLE: usize = 1000;

impl Builder<'_> {
    /// The copy takes the place of the real folder, so a workspace that holds the skill shows the
    /// script no more of it.
    pub(super) fn add_skill_copy(&mut self, dir: &RunDir) -> Result<(), Error> {
        let Some(subject) = self.inputs.skill.as_ref().map(|skill| skill.subject) else { return Ok(()) };
        let (folder, snapshot) = (subject.skill.folder, &subject.inspection.snapshot);
        for right in &self.plan.paths {
            refuse_grant_within_skill(&right.path.canonical, right.access, &folder.canonical)?;
        }
        let real = |file: &File| folder.canonical.join(file.path.as_path());
        let is_hidden = |file: &&File| {
            self.plan.paths.iter().any(|right| {
                right.path.canonical.starts_with(&folder.canonical)
                    && right.access == Access::None
                    && real(file).starts_with(&right.path.canonical)
            })
        };
        let files: Vec<&File> = self.plan.files.iter().filter(|file| !is_hidden(file)).collect();

        // Without mounts, a wider grant still reaches the real files, so the profile must hide each one.
        let is_withheld = |file: &&File| files.binary_search_by(|kept| kept.path.cmp(&file.path)).is_err();
        for file in snapshot.files().filter(is_withheld) {
            if !(file.sensitive && is_template(file.path.as_str())) {
                let found = resolve(&real(file))
                    .map_err(|error| Error::Skill(changed(file.path.as_str(), &error)))?;
                self.profile.restrict(found, Access::None);
            }
            self.notes.withheld.push(real(file));
        }

        let (name, links) =
            (Path::new(folder.canonical.file_name().unwrap_or("skill".as_ref())), self.dependency_links());
        let copy = match self.add_state(dir, &files, name, &links)? {
            Some(lasting) => lasting,
            None => self.make_passing_copy(dir.path().join("skill").join(name), &files, &links)?,
        };
        let found = resolve(&folder.path).ok().filter(|found| found.canonical == folder.canonical);
        let found = found.ok_or_else(|| Error::Skill(changed("the skill's folder", &"it has moved")))?;
        self.profile.substitute(found, copy.clone());
        self.profile.startable =
            files.iter().filter(|file| file.executable).take(MAX_STARTABLE).map(|file| real(file)).collect();
        // A script finds its neighbours from its own path, and prints the paths that the user knows.
        // It must not look for them in a folder above that an agent can write, as Node would.
        let is_exposed = self.agents_folders().iter().any(|writable| folder.canonical.starts_with(writable));
        if is_exposed && self.profile.access(&copy) == Access::None {
            self.profile.provide(Resolved::direct(copy.clone()), Access::Read);
        }
        self.skill_dir = Some(
            if self.plan.tier.features().native && !is_exposed { &folder.canonical } else { &copy }.clone(),
        );
        self.notes.skill = Some((folder.canonical.clone(), copy));
        Ok(())
    }

    /// A read-only copy that goes with the run.
    fn make_passing_copy(
        &self,
        copy: PathBuf,
        files: &[&File],
        links: &[(String, PathBuf)],
    ) -> Result<PathBuf, Error> {
        if let Some(snapshot) = self.snapshot().filter(|_| self.inputs.is_started) {
            stage::copy(snapshot, files, &copy)?;
            for (name, target) in links {
                // If the skill has something of that name, that stays.
                let _ = skillbridge_base::files::link(target, &copy.join(name));
            }
        }
        Ok(copy)
    }
}

/// Such a grant would put live bytes in the place of those that were scanned.
fn refuse_grant_within_skill(path: &Path, access: Access, skill_dir: &Path) -> Result<(), Error> {
    if !path.starts_with(skill_dir) || access == Access::None || (access == Access::Read && path == skill_dir)
    {
        return Ok(());
    }
    let message =
        format!("cannot grant {}: a script sees its own skill only as a private copy", path.display());
    let remedy = "keep the script's input and output outside the skill's folder";
    Err(Error::Usage(Problem::new("grant.invalid", message, remedy)))
}
