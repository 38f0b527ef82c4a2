//! Decides which paths, variables and hosts one allowed run may reach.

mod hosts;
mod paths;
mod requests;
mod shadow;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use cedar_policy::Entity;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Tier;

pub use self::hosts::Route;
use self::requests::RequestPolicy;
use super::authorize::Query;
use super::ceiling::{Bound, Grant};
use super::decision::Basis;
use super::facts::{self, Actor, Fault, RequestContext};
use super::grants::Variable;
use super::host::HostPattern;
use super::plan::{BoundSecrets, require};
use super::rank::{Granted, LayerKind, LayerRank};
use super::{Action, Binding, Decision, Grants, Origin, PolicyEngine, explain};

#[derive(Debug)]
pub struct Confinement {
    engine: Arc<PolicyEngine>,
    actor: Actor,
    tier: Tier,
    args: Vec<String>,
    grants: Grants,
    /// The hosts that Cedar permits name. They grant nothing here, but count as naming an address.
    named_hosts: Vec<(HostPattern, LayerRank)>,
    request_policies: Vec<RequestPolicy>,
    observing: bool,
    /// The same run under the candidate policies. It is never enforced.
    shadow: OnceLock<Arc<Self>>,
}

/// A question about something that a run would reach.
struct ResourceQuery<'a> {
    action: Action,
    target: &'a str,
    resource: &'a dyn Fn() -> Result<Entity, Fault>,
    grant: Grant<'a>,
    /// The flags and entries that grant the resource. No ceiling binds one that has no layer.
    grants: Vec<(&'a Origin, Option<LayerRank>)>,
}

impl Confinement {
    pub(super) fn new(
        engine: Arc<PolicyEngine>,
        actor: Actor,
        tier: Tier,
        args: Vec<String>,
        grants: Grants,
    ) -> Self {
        let permitted = engine.permitted("Host");
        let named_hosts =
            permitted.filter_map(|(name, rank)| Some((HostPattern::read(&name).ok()?, rank))).collect();
        let request_policies = RequestPolicy::all_of(&engine);
        Self {
            engine,
            actor,
            tier,
            args,
            grants,
            named_hosts,
            request_policies,
            observing: false,
            shadow: OnceLock::new(),
        }
    }

    pub(super) fn observing(self, observing: bool) -> Self {
        Self { observing, ..self }
    }

    /// The worker's name, if the run is a worker's.
    pub fn worker(&self) -> Option<&str> {
        self.actor.worker.as_deref()
    }

    pub(super) fn decide_variables(
        &self,
        decisions: &mut Vec<Decision>,
    ) -> Result<(Vec<String>, BoundSecrets), Box<Decision>> {
        let (mut names, mut bindings) = (BTreeSet::new(), Vec::new());
        let mut bound = BoundSecrets::new();
        for given in &self.grants.variables {
            let Variable { name, binding, .. } = &given.value;
            let decision = self.ask_about_variable(&given.value, Some((&given.origin, Some(given.rank))));
            if decision.allowed {
                names.insert(name.clone());
                bindings.extend(binding.iter().map(|binding| (name, given.rank.kind, binding)));
            }
            // A ceiling that cancels a binding must not turn the placeholder into the value.
            if binding.is_some() {
                bound.entry(name.clone()).or_default();
            }
            require_unless_cancelled(decision, given.rank, decisions)?;
        }
        // A lower layer cannot send a secret to more places than a higher one has bound it to.
        for (name, kind, binding) in &bindings {
            if !bindings.iter().any(|(other, above, _)| other == name && above < kind) {
                bound.entry((*name).clone()).or_default().push(Binding::clone(binding));
            }
        }
        for (name, _) in self.engine.permitted("Variable") {
            let decision = self.ask_about_variable(&Variable::plain(&name), None);
            if (decision.allowed && names.insert(name)) || decision.basis == Basis::Error {
                require(decision, decisions)?;
            }
        }
        Ok((names.into_iter().collect(), bound))
    }

    pub(super) fn decide_ports(&self, decisions: &mut Vec<Decision>) -> Result<Vec<u16>, Box<Decision>> {
        let granted = self.grants.ports.iter().map(|port| (port.value, Some(port.rank)));
        let permitted =
            self.engine.permitted("Port").filter_map(|(port, _)| Some((port.parse().ok()?, None)));
        let mut ports = BTreeSet::new();
        for (port, grantor) in granted.chain(permitted) {
            let decision = self.about_port(port);
            if decision.allowed && !ports.insert(port) {
                continue;
            }
            match grantor {
                Some(grantor) => require_unless_cancelled(decision, grantor, decisions)?,
                None if decision.allowed || decision.basis == Basis::Error => require(decision, decisions)?,
                None => {}
            }
        }
        Ok(ports.into_iter().collect())
    }

    /// Whether the run may serve this machine on a port.
    pub fn about_port(&self, port: u16) -> Decision {
        let grants = self.grants.ports.iter().filter(|given| given.value == port);
        self.ask(&ResourceQuery {
            action: Action::Listen,
            target: &port.to_string(),
            resource: &|| facts::port(port),
            grant: Grant::Port(port),
            grants: grants.map(|given| (&given.origin, Some(given.rank))).collect(),
        })
    }

    /// The decision that bears on one variable: an allowing one if there is any.
    pub fn about_variable(&self, name: &str) -> Decision {
        let grants = self.grants.variables.iter().filter(|given| given.value.name == name);
        let ask = |given: &Granted<Variable>| {
            self.ask_about_variable(&given.value, Some((&given.origin, Some(given.rank))))
        };
        let mut by_cedar = self.ask_about_variable(&Variable::plain(name), None);
        if by_cedar.allowed && !self.engine.permitted("Variable").any(|(named, _)| named == name) {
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
        variable: &Variable,
        grant: Option<(&Origin, Option<LayerRank>)>,
    ) -> Decision {
        let name = &variable.name;
        let mut decision = self.ask(&ResourceQuery {
            action: Action::UseEnv,
            target: name,
            resource: &|| facts::variable(variable),
            grant: if variable.is_secret { Grant::Secret(name) } else { Grant::Variable(name) },
            grants: grant.into_iter().collect(),
        });
        let grantor = grant.and_then(|(_, rank)| rank).unwrap_or(LayerRank::LOWEST);
        if decision.is_cancelled() && self.engine.exceeded(Grant::Secret(name)).binding(grantor).is_none() {
            decision.remedy = Some("the ceiling admits it as a secret: put it in a skill's `secrets`".into());
        }
        decision
    }

    /// A grant or a `permit` counts only if no ceiling above its layer leaves the resource out.
    fn ask(&self, reach: &ResourceQuery) -> Decision {
        let exceeded = self.engine.exceeded(reach.grant);
        let is_free = |rank: Option<LayerRank>| rank.and_then(|rank| exceeded.binding(rank)).is_none();
        if let Some((origin, _)) = reach.grants.iter().find(|(_, rank)| is_free(*rank)) {
            let mut decision = self.put(reach, true, None);
            if decision.allowed {
                decision.origin = Some((*origin).clone());
            }
            return decision;
        }
        let decision = self.put(reach, false, None);
        let bound = match &decision.basis {
            Basis::Permit(grantors) if grantors.iter().any(|grantor| is_free(Some(*grantor))) => None,
            Basis::Permit(_) | Basis::NoPermit => exceeded.binding(LayerRank::LOWEST),
            _ => None,
        };
        if bound.is_none() {
            return decision;
        }
        let denial = self.put(reach, false, bound);
        if denial.is_denied_only_by("ceiling") {
            let is_given = decision.allowed || !reach.grants.is_empty();
            Decision { basis: Basis::Ceiling { is_given }, ..denial }
        } else {
            denial
        }
    }

    fn put(&self, reach: &ResourceQuery, granted: bool, bound: Option<Bound>) -> Decision {
        self.engine.decide(&Query {
            action: reach.action,
            target: reach.target,
            actor: &self.actor,
            entities: &|actor| Ok(vec![actor, (reach.resource)()?]),
            request_context: RequestContext {
                tier: Some(self.tier),
                args: &self.args,
                granted,
                above_ceiling: bound.is_some(),
                observing: self.observing,
                ..RequestContext::default()
            },
            checks: Vec::new(),
            explain: &|policy| match bound {
                Some(bound) if policy == "ceiling" => Some(bound.explain(reach.target)),
                _ => explain::about_reach(policy, reach.target, &self.engine.settings)
                    .map(|explained| explained.for_worker(self.worker(), policy, reach.action, reach.target)),
            },
        })
    }
}

/// A flag or an entry gets what it asks for, or the run is denied. The exception is an entry that a
/// ceiling cancels: its project cannot know every machine's ceiling, so the run goes on without.
fn require_unless_cancelled(
    decision: Decision,
    grantor: LayerRank,
    decisions: &mut Vec<Decision>,
) -> Result<(), Box<Decision>> {
    if decision.is_cancelled() && grantor.kind != LayerKind::Flags {
        decisions.push(decision);
        return Ok(());
    }
    require(decision, decisions)
}
