//! A manifest may be a stranger's, so what it takes from any skill's folder goes through the gate.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::tree::{self, Entry, Tree};
use super::trial::{Stage, Trial};
use crate::base::files::{self, slashed};
use crate::base::problem::Problem;
use crate::policy::{CasePolicy, Purpose};
use crate::runtime::{Error, Material};
use crate::skill::{self, Folder, is_skill_folder};

impl Trial<'_> {
    /// Of the files that were read from `folder`, it takes out the imports that the gate denies.
    pub(super) fn admit(
        &self,
        stage: &Stage,
        (folder, tree): (&Path, &mut Tree),
        purpose_of: &dyn Fn(&Path) -> Purpose,
    ) -> Result<(), Error> {
        let (mut by_skill, mut known) = (BTreeMap::<PathBuf, Vec<_>>::new(), HashMap::new());
        for (name, bytes) in tree.files() {
            let path = folder.join(name);
            let purpose = purpose_of(&path);
            // A fixture may be a broken skill. No code gets past the gate by breaking its own.
            let is_owner = |above: &&Path| {
                *known.entry((above.to_path_buf(), purpose == Purpose::Evaluator)).or_insert_with(|| {
                    is_skill_folder(above)
                        && (purpose == Purpose::Evaluator
                            || skill::Entry::load(Folder::at(above), None).skill().is_ok())
                })
            };
            if let Some(owner) = path.ancestors().skip(1).find(is_owner) {
                let within = slashed(path.strip_prefix(owner).unwrap_or(&path));
                by_skill
                    .entry(owner.into())
                    .or_default()
                    .push((name, Material { path: within, bytes, purpose }));
            }
        }
        let mut denied = BTreeSet::new();
        for (owner, files) in by_skill {
            let (names, wanted): (Vec<_>, Vec<_>) = files.into_iter().unzip();
            let lent = BTreeSet::from_iter(self.ask(stage, &owner, &wanted)?);
            let left_out = names.iter().zip(&wanted).filter(|(_, material)| !lent.contains(&material.path));
            denied.extend(left_out.map(|(name, _)| String::from(*name)));
        }
        tree.0.retain(|name, _| !denied.contains(name));
        Ok(())
    }

    /// The bytes of a file to compare with.
    #[expect(clippy::disallowed_methods, reason = "permit: they are given out only once `admit` has had one")]
    pub(super) fn golden(&self, stage: &Stage, file: &Path) -> Result<Vec<u8>, Error> {
        let bytes = files::read(file, tree::MAX_FILE_BYTES).map_err(|error| {
            Error::Usage(Problem::new("test.invalid", error.to_string(), "make it a plain file"))
        })?;
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut tree = Tree([(name, Entry::File { bytes: bytes.clone(), executable: false })].into());
        self.admit(stage, (file.parent().unwrap_or(file), &mut tree), &|_| Purpose::Data).map(|()| bytes)
    }

    /// An evaluator runs if a case that switched scripts on could run it.
    fn ask(&self, stage: &Stage, owner: &Path, wanted: &[Material]) -> Result<Vec<String>, Error> {
        let tested = &self.manifest.skill;
        let is_tested = owner == tested.canonical;
        if is_tested && wanted.iter().all(|one| one.purpose != Purpose::Evaluator) {
            return stage.runtime.request().lend_to_test(&stage.skill, wanted);
        }
        let switch = CasePolicy::read(b"scripts: { enabled: true }", owner).map_err(Error::Policy)?;
        let builder = self.settings.builder.clone().root(if is_tested { &tested.folder } else { owner });
        let runtime = builder.case_policy(switch, &stage.workspace).build()?;
        runtime.request().lend_to_test(&runtime.root_skill().unwrap_or_default(), wanted)
    }
}
