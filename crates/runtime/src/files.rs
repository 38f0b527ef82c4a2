//! The actions that give out a skill's files.

use std::path::Path;

use serde_json::json;
use skillbridge_gate::{Error, Resource, TestFile};
use skillbridge_policy::{Action, Decision, TestUse};

use crate::request::Request;

impl Request {
    /// Reads a file of the skill with this id or name, if the gate allows it.
    pub fn read(&mut self, skill: &str, path: &str) -> Result<Resource, Error> {
        self.step(Some(skill), Action::ReadResource, path, |step| {
            let resource = step.ask(|gate| gate.read(path))?;
            step.trace.count_resource(resource.text().unwrap_or_default());
            let folder = step.subject()?.skill.folder.path.to_string_lossy();
            let metadata =
                json!({ "skillPath": folder, "resourcePath": resource.path(), "type": resource.kind() });
            step.trace.event("resource_read", format!("Read {}", resource.path()), metadata);
            Ok(resource)
        })
    }

    /// Copies a skill to the new folder `to`, for an agent program. Returns the denial of each script that is left out.
    #[doc(hidden)]
    pub fn hand_over(
        &mut self,
        skill: &str,
        to: &Path,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Decision>, Error> {
        self.step(Some(skill), Action::Activate, "SKILL.md", |step| {
            step.ask(|gate| gate.hand_over(to, wanted))
        })
    }

    /// Returns the paths of the files that a test may use. Only an import may be left out without a denial.
    #[doc(hidden)]
    pub fn authorize_test_files(&mut self, skill: &str, wanted: &[TestFile]) -> Result<Vec<String>, Error> {
        let (action, target) = match wanted.iter().find(|file| file.purpose == TestUse::Evaluator) {
            Some(evaluator) => (Action::RunScript, &*evaluator.path),
            None => (Action::ReadResource, wanted.first().map_or("", |first| &first.path)),
        };
        self.step(Some(skill), action, target, |step| step.ask(|gate| gate.authorize_test_files(wanted)))
    }
}
