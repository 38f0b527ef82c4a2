//! Compares what a run is given, and what it later reaches for, with what a candidate policy would allow it.

use super::Confinement;
use crate::{Action, Decision, Ruling, RunPlan};

impl Ruling<RunPlan> {
    /// Compares the verdict and each grant. If both allow the run, its connections and requests are compared too.
    pub fn compare_run(&mut self, candidates: Self) {
        self.compare(&candidates);
        let (Ok(own), Ok(other)) = (&self.outcome, candidates.outcome) else { return };
        for decision in &mut self.decisions {
            let is_same =
                |theirs: &&Decision| (theirs.action, &theirs.target) == (decision.action, &decision.target);
            let same = candidates
                .decisions
                .iter()
                .filter(is_same)
                .min_by_key(|theirs| theirs.allowed != decision.allowed);
            if let Some(theirs) = same.cloned().or_else(|| other.confinement.ask_again(decision)) {
                decision.compare(&theirs);
            }
        }
        own.confinement.shadow.get_or_init(|| other.confinement);
    }
}

impl Confinement {
    fn ask_again(&self, Decision { action, target, .. }: &Decision) -> Option<Decision> {
        match action {
            Action::ReadPath | Action::WritePath => {
                Some(self.about_path(target.as_ref(), *action == Action::WritePath))
            }
            Action::UseEnv => Some(self.about_variable(target)),
            Action::Listen => Some(self.about_port(target.parse().ok()?)),
            _ => None,
        }
    }
}
