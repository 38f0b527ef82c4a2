//! Gives a skill's run the folders that the skill keeps between runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillbridge_base::digest::Digest;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_sandbox::{Access, PrivateFolders, RunDir, resolve};
use skillbridge_skill::{CopyError, File, Folder, Snapshot, is_in_packages};

use super::Builder;
use crate::skill_state::{Copy, Owner, State, is_fixed};
use crate::{Error, Start};

/// Chromium adds 46 bytes to `TMPDIR` for the path of a socket, which may have 107.
const MAX_TMPDIR_BYTES: usize = 60;

impl Builder<'_> {
    /// Returns the copy of the skill that the run may write in, if it gets one.
    pub(super) fn add_state(
        &mut self,
        dir: &RunDir,
        files: &[&File],
        name: &Path,
        links: &[(String, PathBuf)],
    ) -> Result<Option<PathBuf>, Error> {
        let inputs = self.inputs;
        // A test and an observation must go the same way each time.
        let lasts = inputs.is_started
            && self.plan.tier.features().native
            && inputs.test_home.is_none()
            && inputs.run.work_dirs.is_none()
            && !matches!(inputs.run.start, Start::Observed(_));
        let Some(subject) = inputs.skill.as_ref().map(|skill| skill.subject).filter(|_| lasts) else {
            return Ok(None);
        };
        let snapshot = &subject.inspection.snapshot;
        require_unchanged(subject.skill.folder, snapshot, files).map_err(Error::Skill)?;
        let withheld =
            self.notes.withheld.iter().map(|path| (path.to_str().unwrap_or_default(), Digest::ZERO));
        let owner = Owner {
            path: subject.skill.folder.place(),
            name: subject.skill.ids.declared.clone(),
            caller: inputs.caller.into(),
            digest: snapshot.digest,
            withheld: Digest::of_named(withheld),
        };
        let opened =
            State::open(owner, self.grants()).map_err(|error| CopyError::Write(PathBuf::new(), error));
        let ready = opened.and_then(|state| {
            let (copy, folders, earlier) =
                (state.copy(&Copy { snapshot, files, name, links })?, state.folders(), state.earlier.clone());
            let lease = state.into_lease().map_err(|error| CopyError::Write(PathBuf::new(), error))?;
            Ok((copy, folders, earlier, lease))
        });
        let (copy, [home, tmp, var_tmp], earlier, lease) = match ready {
            Ok(ready) => ready,
            Err(CopyError::Skill(problem)) => return Err(Error::Skill(problem)),
            Err(CopyError::Write(_, error)) => {
                self.notes.why_stateless = Some(error.to_string());
                return Ok(None);
            }
        };
        self.notes.is_copy_in_use = copy.is_none();
        let (copy, set_aside) = copy.unzip();
        (self.notes.set_aside, self.notes.earlier_state) = (set_aside.unwrap_or_default(), earlier);
        self.lease = Some(lease);

        let fixed =
            files.iter().filter(|file| is_fixed(file)).map(|file| file.path.as_path().into()).collect();
        let tmpdir = self.spelling_of_tmp(&tmp, dir);
        self.profile.env.extend([("HOME".into(), home.clone().into()), ("TMPDIR".into(), tmpdir.into())]);
        self.profile.keep(PrivateFolders { home, temporary: [tmp, var_tmp], copy: copy.clone(), fixed });
        Ok(copy)
    }

    /// A phrase for each thing that the run is given.
    fn grants(&self) -> BTreeSet<String> {
        let plan = self.plan;
        let named = plan.paths.iter().filter(|right| right.named.is_some() && right.access != Access::None);
        let paths = named.map(|right| {
            let verb = if right.access == Access::Write { "write" } else { "read" };
            format!("{verb} {}", right.path.canonical.display())
        });
        // What a bound secret's host answered may be as private as the value.
        let variables = plan.variables.iter().map(|name| {
            format!("{} {name}", if plan.bound_secrets.contains_key(name) { "bound secret" } else { "env" })
        });
        let ports = plan.ports.iter().map(|port| format!("listen {port}"));
        paths.chain(variables).chain(ports).chain(plan.confinement.reach()).collect()
    }

    /// Without mounts, a program can enter its temporary folders and start what is in them only by their real paths.
    fn spelling_of_tmp(&mut self, tmp: &Path, dir: &RunDir) -> PathBuf {
        let is_hosts = self.profile.access("/tmp".as_ref()) != Access::None;
        if self.plan.tier.features().mounts && !is_hosts {
            return "/tmp".into();
        }
        if tmp.as_os_str().len() <= MAX_TMPDIR_BYTES || self.plan.tier.features().mounts {
            return tmp.into();
        }
        // The last name is no link, since programs open it with `O_NOFOLLOW`.
        let link =
            dir.parent().join(format!("state-{}", Digest::of(tmp.as_os_str().as_encoded_bytes()).hex(6)));
        let _ = tmp.parent().map(|state| files::link(state, &link));
        let short = link.join(tmp.file_name().unwrap_or_default());
        match resolve(&short).ok().filter(|found| found.canonical == tmp) {
            Some(found) => {
                self.profile.links.extend(found.links);
                short
            }
            None => tmp.into(),
        }
    }
}

/// The copy has the scanned bytes in any case. This only keeps a runtime from running them after an edit.
fn require_unchanged(folder: &Folder, snapshot: &Snapshot, files: &[&File]) -> Result<(), Problem> {
    let reader = snapshot.reader()?;
    for file in files.iter().filter(|file| !is_in_packages(file.path.as_str())) {
        let found = folder.canonical.join(file.path.as_path()).metadata();
        if !found.is_ok_and(|found| found.len() == file.size && found.modified().ok() == file.modified) {
            reader.read(file)?;
        }
    }
    Ok(())
}
