//! Lets a test use files that lie in a skill.

use super::step::Step;
use super::{Error, Request};
use crate::audit::Record;
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::text;
use crate::policy::{Action, Purpose};
use crate::skill::{File, SkillPath, Snapshot, changed, is_sensitive};

/// A file as a test found it.
pub(crate) struct Material<'a> {
    /// Within the skill.
    pub(crate) path: String,
    pub(crate) bytes: &'a [u8],
    pub(crate) purpose: Purpose,
}

impl Request {
    /// The paths of those that the test may use. It fails unless only imports are left out.
    pub(crate) fn lend_to_test(&mut self, skill: &str, wanted: &[Material]) -> Result<Vec<String>, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let (action, asked) = match wanted.iter().find(|one| one.purpose == Purpose::Evaluator) {
            Some(evaluator) => (Action::RunScript, &*evaluator.path),
            None => (Action::ReadResource, wanted.first().map_or("", |first| &first.path)),
        };
        let mut step = Step::begin(self, &config, &current, Some(skill), action, asked)?;
        let mut lend = || {
            let (subject, tier) = (step.subject()?, config.tiers.native(&config.sandbox));
            let (snapshot, mut files) = (&subject.inspection.snapshot, Vec::new());
            for material in wanted {
                match material.file_of(snapshot) {
                    Ok(file) => files.push((file, material.purpose)),
                    Err(_) if material.purpose == Purpose::Import => {}
                    Err(problem) => return Err(step.refuse(problem)),
                }
            }
            let ruling = step.gate.lend_to_test(&step.caller, &subject, files, tier);
            let lent = step.admit(ruling, Record::new())?.redeem(Some(snapshot)).map_err(Error::Skill)?;
            Ok(lent.files.iter().map(|file| file.path.to_string()).collect())
        };
        let result = lend();
        step.end(result)
    }
}

impl Material<'_> {
    /// Code must be what was scanned. Data may also lie where the scan does not go.
    fn file_of(&self, snapshot: &Snapshot) -> Result<File, Problem> {
        let (path, digest) = (SkillPath::parse(&self.path)?, Digest::of(self.bytes));
        match snapshot.file(&path) {
            Some(file) if file.digest == digest => Ok(file.clone()),
            None if self.purpose == Purpose::Data => Ok(File {
                digest,
                size: self.bytes.len() as u64,
                binary: text::as_text(self.bytes).is_none(),
                sensitive: is_sensitive(&self.path),
                executable: false,
                modified: None,
                path,
            }),
            _ => Err(changed(&format!("`{path}`"), &"these bytes were not scanned")),
        }
    }
}
