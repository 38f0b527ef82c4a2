//! Rules on the files that a test takes from a skill's folder.

use skillbridge_base::sandbox::Tier;
use skillbridge_skill::File;

use super::engine::FileAuthorizer;
use super::facts::RequestContext;
use super::plan::require;
use super::{Action, Caller, Handover, PolicyEngine, Ruling, Subject};

/// What a test wants a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestUse {
    /// A fixture's file, or one to compare with.
    Data,
    /// A script that the test runs.
    Evaluator,
    /// An evaluator might import it, so if it is denied it is only left out.
    Import,
}

impl PolicyEngine {
    pub fn authorize_test_files(
        &self,
        caller: &Caller,
        subject: &Subject,
        wanted: Vec<(File, TestUse)>,
        tier: Tier,
    ) -> Ruling<Handover> {
        let authorizer = FileAuthorizer::new(self, caller, subject);
        let testing = RequestContext { tier: Some(tier), for_test: true, ..RequestContext::default() };
        Ruling::of(|decisions| {
            let mut handover = Handover { files: Vec::new(), withheld: Vec::new() };
            for (file, purpose) in wanted {
                if purpose == TestUse::Evaluator {
                    require(authorizer.ask(&file, Action::RunScript, testing.clone()), decisions)?;
                }
                let copying = RequestContext { for_script: true, ..testing.clone() };
                let decision = authorizer.ask(&file, Action::ReadResource, copying);
                if decision.allowed || purpose != TestUse::Import {
                    require(decision, decisions)?;
                    handover.files.push(file);
                }
            }
            Ok(handover)
        })
    }
}
