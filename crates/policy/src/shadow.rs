//! Candidate policies. The folder `shadow/` in a layer holds what that layer would become.
//!
//! A candidate's answers only ever go into [`Decision::shadow`], which nothing but the audit log reads.

use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;

use super::layer::{Authority, Layer};
use super::{Decision, Ruling};

pub(crate) const FOLDER: &str = "shadow";

/// The folder that would hold the candidate of the layer in this folder.
pub fn folder_in(layer: &Path) -> PathBuf {
    layer.join(FOLDER)
}

/// The candidate in a layer's folder, as if it had been approved. A broken one is a notice, and no candidate.
pub(crate) fn candidate(folder: &Path, authority: Authority, notices: &mut Vec<Problem>) -> Option<Layer> {
    let checked = |layer: Layer| layer.refuse_unanchored_grants(true).map(|()| layer);
    let layer = Layer::shadow(folder, authority).and_then(|layer| layer.map(checked).transpose());
    layer.map_err(|problem| notices.push(broken(problem))).ok().flatten()
}

pub fn broken(problem: Problem) -> Problem {
    let message = format!("the candidate policy is not evaluated: {}", problem.message);
    problem.with_code("policy.shadow_invalid").with_message(message)
}

impl Decision {
    /// Keeps what a candidate would have decided, if that differs.
    pub(crate) fn compare(&mut self, candidates: &Self) {
        if candidates.allowed != self.allowed {
            self.shadow = Some(candidates.clone().into());
        }
    }
}

impl<T> Ruling<T> {
    /// Notes on this ruling's verdict what a candidate's ruling on the same action is, if that differs.
    pub fn compare<U>(&mut self, candidates: &Ruling<U>) {
        let verdict = self.outcome.as_mut().err().map(|denial| &mut **denial).or(self.decisions.first_mut());
        if let Some((own, other)) = verdict.zip(candidates.verdict()) {
            own.compare(other);
        }
    }
}
