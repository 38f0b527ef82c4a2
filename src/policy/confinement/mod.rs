//! The gate, for one run that it has allowed: which paths, variables and hosts that run may reach.

mod hosts;
mod paths;

use std::collections::BTreeSet;
use std::sync::Arc;

use cedar_policy::Entity;
use skillbridge_sandbox::Tier;

pub(crate) use self::hosts::Route;
use super::authorize::Question;
use super::ceiling::{Bound, Gift};
use super::decision::Ground;
use super::facts::{self, Actor, Circumstances, Fault};
use super::gate::require;
use super::host::HostPattern;
use super::seat::{Given, Rank, Seat};
use super::{Action, Decision, Gate, Grants, Origin, explain};
use crate::base::problem::Problem;

#[derive(Debug)]
pub(crate) struct Confinement {
    gate: Arc<Gate>,
    actor: Actor,
    tier: Tier,
    args: Vec<String>,
    grants: Grants,
    /// The hosts that Cedar permits name. They grant nothing here, but count as naming an address.
    named_hosts: Vec<(HostPattern, Seat)>,
    observing: bool,
}

/// A question about something that a run would reach.
struct Reach<'a> {
    action: Action,
    target: &'a str,
    resource: &'a dyn Fn() -> Result<Entity, Fault>,
    gift: Gift<'a>,
    /// The flags and entries that grant it. One without a layer is beneath no ceiling.
    grants: Vec<(&'a Origin, Option<Seat>)>,
}

impl Confinement {
    pub(super) fn new(gate: Arc<Gate>, actor: Actor, tier: Tier, args: Vec<String>, grants: Grants) -> Self {
        let permitted = gate.permitted("Host");
        let named_hosts =
            permitted.filter_map(|(name, seat)| Some((HostPattern::read(&name).ok()?, seat))).collect();
        Self { gate, actor, tier, args, grants, named_hosts, observing: false }
    }

    pub(super) fn observing(self, observing: bool) -> Self {
        Self { observing, ..self }
    }

    /// Its name, if the run is a worker's.
    pub(crate) fn worker(&self) -> Option<&str> {
        self.actor.worker.as_deref()
    }

    pub(super) fn decide_variables(&self, taken: &mut Vec<Decision>) -> Result<Vec<String>, Box<Decision>> {
        let mut names = BTreeSet::new();
        for given in &self.grants.variables {
            let (name, is_secret) = &given.value;
            let decision = self.ask_about_variable(name, *is_secret, Some((&given.origin, Some(given.seat))));
            names.extend(decision.allowed.then(|| name.clone()));
            insist(decision, given.seat, taken)?;
        }
        for (name, _) in self.gate.permitted("Variable") {
            let decision = self.ask_about_variable(&name, false, None);
            if (decision.allowed && names.insert(name)) || decision.ground == Ground::Error {
                require(decision, taken)?;
            }
        }
        Ok(names.into_iter().collect())
    }

    /// The decision that bears on one variable: an allowing one if there is any.
    pub(crate) fn about_variable(&self, name: &str) -> Decision {
        let grants = self.grants.variables.iter().filter(|given| given.value.0 == name);
        let ask = |given: &Given<(String, bool)>| {
            self.ask_about_variable(name, given.value.1, Some((&given.origin, Some(given.seat))))
        };
        let mut by_cedar = self.ask_about_variable(name, false, None);
        if by_cedar.allowed && !self.gate.permitted("Variable").any(|(named, _)| named == name) {
            let reason = format!("nothing names {name}, and a `permit` passes on only what is named");
            let problem = Problem::new(
                "grant.missing",
                reason,
                explain::how_to_grant(Action::UseEnv, name, self.worker()),
            );
            by_cedar = Decision::denial(Action::UseEnv, name, "sandbox", problem);
        }
        grants.map(ask).chain([by_cedar.clone()]).min_by_key(|decision| !decision.allowed).unwrap_or(by_cedar)
    }

    fn ask_about_variable(
        &self,
        name: &str,
        is_secret: bool,
        grant: Option<(&Origin, Option<Seat>)>,
    ) -> Decision {
        let mut decision = self.ask(&Reach {
            action: Action::UseEnv,
            target: name,
            resource: &|| facts::variable(name, is_secret),
            gift: if is_secret { Gift::Secret(name) } else { Gift::Variable(name) },
            grants: grant.into_iter().collect(),
        });
        let giver = grant.and_then(|(_, seat)| seat).unwrap_or(Seat::LOWEST);
        if decision.is_cancelled() && self.gate.exceeded(Gift::Secret(name)).binding(giver).is_none() {
            decision.remedy = Some("the ceiling admits it as a secret: put it in a skill's `secrets`".into());
        }
        decision
    }

    /// A grant or a `permit` counts only if no ceiling above its layer leaves the resource out.
    fn ask(&self, reach: &Reach) -> Decision {
        let exceeded = self.gate.exceeded(reach.gift);
        let is_free = |seat: Option<Seat>| seat.and_then(|seat| exceeded.binding(seat)).is_none();
        if let Some((origin, _)) = reach.grants.iter().find(|(_, seat)| is_free(*seat)) {
            let mut decision = self.put(reach, true, None);
            if decision.allowed {
                decision.origin = Some((*origin).clone());
            }
            return decision;
        }
        let decision = self.put(reach, false, None);
        let bound = match &decision.ground {
            Ground::Permit(givers) if givers.iter().any(|giver| is_free(Some(*giver))) => None,
            Ground::Permit(_) | Ground::NoPermit => exceeded.binding(Seat::LOWEST),
            _ => None,
        };
        if bound.is_none() {
            return decision;
        }
        let denial = self.put(reach, false, bound);
        if denial.is_denied_only_by("ceiling") {
            let is_given = decision.allowed || !reach.grants.is_empty();
            Decision { ground: Ground::Ceiling { is_given }, ..denial }
        } else {
            denial
        }
    }

    fn put(&self, reach: &Reach, granted: bool, bound: Option<Bound>) -> Decision {
        self.gate.decide(&Question {
            action: reach.action,
            target: reach.target,
            actor: &self.actor,
            entities: &|actor| Ok(vec![actor, (reach.resource)()?]),
            circumstances: Circumstances {
                tier: self.tier.name(),
                args: &self.args,
                granted,
                above_ceiling: bound.is_some(),
                observing: self.observing,
                ..Circumstances::default()
            },
            checks: Vec::new(),
            explain: &|policy| match bound {
                Some(bound) if policy == "ceiling" => Some(bound.explain(reach.target)),
                _ => explain::about_reach(policy, reach.target, &self.gate.settings)
                    .map(|explained| explained.for_worker(self.worker(), policy, reach.action, reach.target)),
            },
        })
    }
}

/// A flag or an entry gets what it asks for, or the run is denied. The exception is an entry that a
/// ceiling cancels: its project cannot know every machine's ceiling, so the run goes on without.
fn insist(decision: Decision, giver: Seat, taken: &mut Vec<Decision>) -> Result<(), Box<Decision>> {
    if decision.is_cancelled() && giver.rank != Rank::Flags {
        taken.push(decision);
        return Ok(());
    }
    require(decision, taken)
}
