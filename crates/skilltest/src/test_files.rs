//! A manifest may be a stranger's, so what it takes from any skill's folder goes through the gate.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use skillbridge_base::files::{self, slashed};
use skillbridge_base::problem::Problem;
use skillbridge_policy::{CasePolicy, TestUse};
use skillbridge_runtime::{Error, TestFile};
use skillbridge_skill::{self as skill, Folder, is_skill_folder};

use super::tree::{self, Entry, Tree};
use super::trial::{Trial, TrialEnv};

impl Trial<'_> {
    /// Asks the gate about each file of `tree` that belongs to a skill. A denied import is removed from
    /// the tree, and any other denial is an error. `tree` was read from `folder`.
    pub(crate) fn admit(
        &self,
        env: &TrialEnv,
        (folder, tree): (&Path, &mut Tree),
        purpose_of: &dyn Fn(&Path) -> TestUse,
    ) -> Result<(), Error> {
        let (mut by_skill, mut known) = (BTreeMap::<PathBuf, Vec<_>>::new(), HashMap::new());
        for (name, bytes) in tree.files() {
            let path = folder.join(name);
            let purpose = purpose_of(&path);
            // A fixture may be a broken skill, which owns nothing. An evaluator, though, must not get past
            // the gate by breaking its own skill.
            let is_owner = |above: &&Path| {
                *known.entry((above.to_path_buf(), purpose == TestUse::Evaluator)).or_insert_with(|| {
                    is_skill_folder(above)
                        && (purpose == TestUse::Evaluator
                            || skill::Entry::load(Folder::at(above), None).skill().is_ok())
                })
            };
            if let Some(owner) = path.ancestors().skip(1).find(is_owner) {
                let within = slashed(path.strip_prefix(owner).unwrap_or(&path));
                by_skill
                    .entry(owner.into())
                    .or_default()
                    .push((name, TestFile { path: within, bytes, purpose }));
            }
        }
        let mut denied = BTreeSet::new();
        for (owner, files) in by_skill {
            let (names, wanted): (Vec<_>, Vec<_>) = files.into_iter().unzip();
            let allowed = BTreeSet::from_iter(self.ask(env, &owner, &wanted)?);
            let left_out =
                names.iter().zip(&wanted).filter(|(_, material)| !allowed.contains(&material.path));
            denied.extend(left_out.map(|(name, _)| String::from(*name)));
        }
        tree.0.retain(|name, _| !denied.contains(name));
        Ok(())
    }

    /// The bytes of a file to compare with.
    #[expect(clippy::disallowed_methods, reason = "permit: they are given out only once `admit` has had one")]
    pub(crate) fn golden(&self, env: &TrialEnv, file: &Path) -> Result<Vec<u8>, Error> {
        let bytes = files::read(file, tree::MAX_FILE_BYTES).map_err(|error| {
            Error::Usage(Problem::new("test.invalid", error.to_string(), "make it a plain file"))
        })?;
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut tree = Tree([(name, Entry::File { bytes: bytes.clone(), executable: false })].into());
        self.admit(env, (file.parent().unwrap_or(file), &mut tree), &|_| TestUse::Data).map(|()| bytes)
    }

    /// Returns the paths that the gate allows. An evaluator is judged as a script would be with scripts switched on.
    fn ask(&self, env: &TrialEnv, owner: &Path, wanted: &[TestFile]) -> Result<Vec<String>, Error> {
        let tested = &self.manifest.skill;
        let is_tested = owner == tested.canonical;
        if is_tested && wanted.iter().all(|one| one.purpose != TestUse::Evaluator) {
            return env.runtime.request().authorize_test_files(&env.skill, wanted);
        }
        let switch = CasePolicy::read(b"scripts: { enabled: true }", owner).map_err(Error::Policy)?;
        let builder = self.settings.builder.clone().root(if is_tested { &tested.folder } else { owner });
        let runtime = builder.case_policy(switch, &*env.workspace).build()?;
        runtime.request().authorize_test_files(&runtime.root_skill().unwrap_or_default(), wanted)
    }
}
