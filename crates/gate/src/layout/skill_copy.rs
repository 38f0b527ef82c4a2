//! Gives a run a read-only copy of its skill, made from the bytes that were scanned.

use std::path::Path;

use skillbridge_base::problem::Problem;
use skillbridge_sandbox::{Access, RunDir, resolve};
use skillbridge_skill::{File, changed, is_template};

use super::Builder;
use crate::{Error, stage};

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
        let copy = dir.path().join("skill").join(folder.canonical.file_name().unwrap_or("skill".as_ref()));
        stage::copy(snapshot, &files, &copy)?;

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

        let found = resolve(&folder.path).ok().filter(|found| found.canonical == folder.canonical);
        let found = found.ok_or_else(|| Error::Skill(changed("the skill's folder", &"it has moved")))?;
        self.profile.substitute(found, copy.clone());
        // Where the copy is mounted over the original, the script prints the paths that the user knows.
        self.skill_dir =
            Some(if self.plan.tier.features().mounts { &folder.canonical } else { &copy }.clone());
        self.notes.skill = Some((folder.canonical.clone(), copy));
        Ok(())
    }
}

/// Such a grant would put live bytes in the place of those that were scanned.
fn refuse_grant_within_skill(path: &Path, access: Access, skill_dir: &Path) -> Result<(), Error> {
    if !path.starts_with(skill_dir) || access == Access::None || (access == Access::Read && path == skill_dir)
    {
        return Ok(());
    }
    let message =
        format!("cannot grant {}: a script sees its own skill only as a read-only copy", path.display());
    let remedy = "keep the script's input and output outside the skill's folder";
    Err(Error::Usage(Problem::new("grant.invalid", message, remedy)))
}
