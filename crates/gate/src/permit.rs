//! The permit, and the two functions that make one. Both write the decision to the audit logs first.

use std::cell::Cell;
use std::io;
use std::net::IpAddr;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_policy::{Confinement, Endpoint, Route, Ruling};
use skillbridge_skill::{Snapshot, changed};

use crate::audit::Record;
use crate::recorder::Recorder;

/// Proof that policy allowed one action, and that the decision is in every audit log.
///
/// Its fields are private to this file, it cannot be copied, and acting uses it up. It carries
/// everything that was decided, so the action has no other place to take a path or an argument from.
#[derive(Debug)]
#[must_use]
pub struct Permit<T> {
    /// The digest of the skill whose files the action uses, if it uses any.
    digest: Option<Digest>,
    plan: T,
}

impl<T> Permit<T> {
    /// Uses the permit up, and returns its plan if this is the skill that it was made for.
    pub fn redeem(self, skill: Option<&Snapshot>) -> Result<T, Problem> {
        if self.digest == skill.map(|skill| skill.digest) {
            Ok(self.plan)
        } else {
            Err(changed("the skill", &"its digest differs"))
        }
    }
}

/// Records a ruling, and turns its plan into a permit. If a log cannot be written, the outcome is a denial.
pub(crate) fn issue<T>(
    recorder: &Recorder,
    ruling: Ruling<T>,
    skill: Option<&Snapshot>,
    details: &Record,
) -> Ruling<Permit<T>> {
    let Ruling { decisions, outcome } = recorder.record_ruling(ruling, details);
    let digest = skill.map(|skill| skill.digest);
    Ruling { decisions, outcome: outcome.map(|plan| Permit { digest, plan }) }
}

/// Decides on one connection. A name lookup carries data too, so the decision on the name is recorded
/// before `resolve` is called.
pub(crate) fn issue_for_connection(
    recorder: &Recorder,
    confinement: &Confinement,
    endpoint: &Endpoint,
    resolve: &dyn Fn() -> io::Result<Vec<IpAddr>>,
) -> Ruling<Permit<Route>> {
    let is_recorded = Cell::new(false);
    let ruling = confinement.connect(endpoint, &|by_name| {
        recorder
            .record_decisions(std::slice::from_ref(by_name))
            .map_err(|problem| io::Error::other(problem.code))?;
        is_recorded.set(true);
        resolve()
    });
    match ruling {
        Ruling { decisions, outcome: Ok(plan) } if is_recorded.get() => {
            Ruling { decisions, outcome: Ok(Permit { digest: None, plan }) }
        }
        ruling => issue(recorder, ruling, None, &Record::new()),
    }
}
