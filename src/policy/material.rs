//! The gate's answer on the files that a test takes from a skill's folder.

use skillbridge_sandbox::Tier;

use super::facts::Circumstances;
use super::gate::{Asker, require};
use super::{Action, Caller, Gate, Handover, Ruling, Subject};
use crate::skill::File;

/// What a test wants a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A fixture's file, or one to compare with.
    Data,
    /// It is run.
    Evaluator,
    /// An evaluator might import it, so if it is denied it is only left out.
    Import,
}

impl Gate {
    pub(crate) fn lend_to_test(
        &self,
        caller: &Caller,
        subject: &Subject,
        wanted: Vec<(File, Purpose)>,
        tier: Tier,
    ) -> Ruling<Handover> {
        let asker = Asker::new(self, caller, subject);
        let testing = Circumstances { tier: tier.name(), for_test: true, ..Circumstances::default() };
        Ruling::of(Some(subject), |taken| {
            let mut handover = Handover { files: Vec::new(), withheld: Vec::new() };
            for (file, purpose) in wanted {
                if purpose == Purpose::Evaluator {
                    require(asker.ask(&file, Action::RunScript, testing.clone()), taken)?;
                }
                let copying = Circumstances { for_script: true, ..testing.clone() };
                let decision = asker.ask(&file, Action::ReadResource, copying);
                if decision.allowed || purpose != Purpose::Import {
                    require(decision, taken)?;
                    handover.files.push(file);
                }
            }
            Ok(handover)
        })
    }
}
