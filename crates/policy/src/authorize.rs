//! Puts one question to Cedar, and turns its answer into a [`Decision`].

use std::collections::BTreeMap;

use cedar_policy::{Authorizer, Effect, Entities, Entity, PolicyId, PolicySet, Request};
use skillbridge_base::problem::Problem;

use super::cedar::{self, CedarPolicy};
use super::checks::Check;
use super::decision::{Basis, DecidingPolicy, Obstacle};
use super::explain::{self, DenialText};
use super::facts::{self, Actor, Fault, RequestContext};
use super::rank::LayerRank;
use super::{Action, Decision, PolicyEngine};

#[derive(Debug)]
pub(crate) struct Policies {
    set: PolicySet,
    by_id: BTreeMap<PolicyId, RankedPolicy>,
}

#[derive(Debug)]
struct RankedPolicy {
    written: CedarPolicy,
    /// `None` for a built-in policy.
    rank: Option<LayerRank>,
}

impl RankedPolicy {
    fn explain(&self, query: &Query) -> DenialText {
        let CedarPolicy { policy, name, .. } = &self.written;
        self.rank.is_none().then(|| (query.explain)(name)).flatten().unwrap_or_else(|| DenialText {
            reason: policy
                .annotation("reason")
                .map_or_else(|| format!("`{name}` forbids {}", query.target), Into::into),
            remedy: policy
                .annotation("remedy")
                .unwrap_or("narrow or remove that `forbid`; nothing overrides one")
                .into(),
            origin: None,
        })
    }
}

/// One question to Cedar.
pub(crate) struct Query<'a> {
    pub(crate) action: Action,
    pub(crate) target: &'a str,
    /// The skill, command or worker that the query is about.
    pub(crate) actor: &'a Actor,
    /// Given the actor's entity: the principal, the resource, and the entities that they refer to.
    pub(crate) entities: &'a dyn Fn(Entity) -> Result<Vec<Entity>, Fault>,
    pub(crate) request_context: RequestContext<'a>,
    pub(crate) checks: Vec<Check>,
    pub(crate) explain: &'a dyn Fn(&str) -> Option<DenialText>,
}

struct Answer<'a> {
    allowed: bool,
    /// The policies that decided, from the top layer down.
    deciding: Vec<&'a RankedPolicy>,
    /// The layers whose `permit`s allow the action.
    grantors: Vec<LayerRank>,
    /// Whether the action is denied only in an organisation's own view of the skill.
    is_from_view: bool,
}

/// Why there is no answer, and the policy at fault if one is.
type Failure<'a> = (Option<&'a RankedPolicy>, Fault);

const FROM_VIEW: &str = ". The organisation's policies see only the trust, waivers and signers that it gives itself, \
                         unless its `ceiling` has `trust`, `waivers` or `signers`";

impl PolicyEngine {
    pub(crate) fn decide(&self, query: &Query) -> Decision {
        let mut decision = match self.evaluate(query) {
            Ok(answer) => self.put_into_words(query, answer),
            Err((ranked, fault)) => Decision {
                basis: Basis::Error,
                origin: ranked.map(|ranked| ranked.written.origin.clone()),
                policies: ranked.iter().map(|ranked| DecidingPolicy::of(&ranked.written)).collect(),
                ..Decision::denial(
                    query.action,
                    query.target,
                    ranked.map_or("evaluation", |ranked| &ranked.written.name),
                    Problem::new(
                        "policy.evaluation_error",
                        format!("a policy could not be evaluated: {fault}"),
                        "mend the policy",
                    ),
                )
            },
        };
        if let Some(remedy) = &mut decision.remedy {
            for note in query.actor.lapsed.iter().chain(self.pending()) {
                *remedy += &format!(". Note that {note}; {}", note.remedy);
            }
        }
        decision
    }

    fn put_into_words(&self, query: &Query, answer: Answer) -> Decision {
        let &Query { action, target, .. } = query;
        let Answer { allowed, deciding, grantors, is_from_view } = answer;
        let failed = |(policies, _): &Check| {
            policies.iter().find_map(|id| {
                deciding.iter().find(|ranked| ranked.rank.is_none() && ranked.written.name == *id)
            })
        };
        let passed = query.checks.iter().take_while(|check| failed(check).is_none());
        let Some(first @ RankedPolicy { written, .. }) =
            query.checks.iter().find_map(failed).or(deciding.first())
        else {
            let remedy = explain::how_to_grant(action, target, query.actor.worker.as_deref());
            let problem =
                Problem::new("policy.not_permitted", format!("no policy permits it for {target}"), remedy);
            return Decision {
                basis: Basis::NoPermit,
                ..Decision::denial(action, target, "default-deny", problem)
            };
        };

        let annotation = |key| written.policy.annotation(key).map(str::to_owned);
        let decision = Decision {
            allowed,
            action,
            target: target.to_owned(),
            code: annotation("code")
                .unwrap_or_else(|| if allowed { "policy.allowed" } else { "policy.forbidden" }.into()),
            reason: format!("`{}` permits {target}", written.name),
            policy: written.name.clone(),
            policies: deciding.iter().map(|ranked| DecidingPolicy::of(&ranked.written)).collect(),
            origin: Some(written.origin.clone()),
            remedy: None,
            also: Vec::new(),
            passed: passed.map(|(_, code)| *code).filter(|code| !code.is_empty()).collect(),
            shadow: None,
            basis: if allowed { Basis::Permit(grantors) } else { Basis::Forbid },
        };
        if allowed {
            return decision;
        }
        let explained = first.explain(query);
        // Drift takes a skill's trust away, and the user must not be told to trust the changed bytes.
        let is_drifted = deciding.iter().any(|ranked| ranked.written.name == "drifted-files");
        let others = deciding.iter().filter(|ranked| {
            action == Action::RunScript
                && written.name != "revoked-files"
                && !std::ptr::eq(**ranked, *first)
                && !(is_drifted && ranked.written.name == "script-trust")
        });
        let obstacle = |ranked: &&RankedPolicy| {
            let DenialText { reason, remedy, .. } = ranked.explain(query);
            Obstacle {
                code: ranked.written.policy.annotation("code").unwrap_or("policy.forbidden").into(),
                reason,
                remedy,
            }
        };
        Decision {
            also: others.map(obstacle).collect(),
            reason: explained.reason,
            remedy: Some(explained.remedy + if is_from_view { FROM_VIEW } else { "" }),
            origin: explained.origin.or(decision.origin),
            ..decision
        }
    }

    /// Asks Cedar about the skill as all layers see it, and again for each view that an organisation has of
    /// it.
    fn evaluate(&self, query: &Query) -> Result<Answer<'_>, Failure<'_>> {
        let entity = query.actor.entity.as_ref().map_err(|fault| (None, fault.as_str().into()))?;
        let mut answer = self.evaluate_for(query, entity, |_| true)?;
        for (rank, entity) in &query.actor.views {
            let view = self.evaluate_for(query, entity, |policy| policy.rank == Some(*rank))?;
            match (view.allowed, view.deciding.is_empty()) {
                (false, false) if answer.allowed => answer = Answer { is_from_view: true, ..view },
                (false, false) => {
                    let unseen = |policy: &&RankedPolicy| {
                        !answer.deciding.iter().any(|seen| std::ptr::eq(*seen, *policy))
                    };
                    let more: Vec<_> = view.deciding.into_iter().filter(unseen).collect();
                    answer.deciding.extend(more);
                }
                // The organisation's `permit` matches only because of what a lower layer says, so it counts
                // as that layer's grant.
                (_, true) => answer
                    .grantors
                    .iter_mut()
                    .filter(|grantor| *grantor == rank)
                    .for_each(|grantor| *grantor = LayerRank::LOWEST),
                (true, false) => {}
            }
        }
        Ok(answer)
    }

    /// Only the errors and the reasons of the policies that `counts` picks are kept.
    fn evaluate_for(
        &self,
        query: &Query,
        actor: &Entity,
        counts: impl Fn(&RankedPolicy) -> bool,
    ) -> Result<Answer<'_>, Failure<'_>> {
        let policies = self.policies().map_err(|problem| (None, problem.to_string().into()))?;
        let ask = || {
            let entities = (query.entities)(actor.clone())?;
            let [principal, resource, ..] = entities.as_slice() else {
                return Err("a request needs two entities".into());
            };
            // Only debug builds check our own facts against the schema, since loading it slows down every
            // start.
            let schema = if cfg!(debug_assertions) {
                cedar::validator().ok().map(cedar_policy::Validator::schema)
            } else {
                None
            };
            let action = facts::uid("Action", query.action.name())?;
            let context = facts::context(&self.settings, &query.request_context)?;
            let request = Request::new(principal.uid(), action, resource.uid(), context, schema)?;
            Ok::<_, Fault>(Authorizer::new().is_authorized(
                &request,
                &policies.set,
                &Entities::from_entities(entities, schema)?,
            ))
        };
        let response = ask().map_err(|fault| (None, fault))?;
        // Cedar skips a policy that fails, even a `forbid`. We deny.
        for cedar_policy::AuthorizationError::PolicyEvaluationError(error) in response.diagnostics().errors()
        {
            let policy = policies.by_id.get(error.policy_id());
            if policy.is_none_or(&counts) {
                return Err((policy, error.inner().to_string().into()));
            }
        }
        let reasons = response.diagnostics().reason().filter_map(|id| policies.by_id.get(id));
        let mut deciding: Vec<_> = reasons.filter(|policy| counts(policy)).collect();
        deciding.sort_by_key(|policy| (policy.rank.unwrap_or(LayerRank::LOWEST), policy.written.policy.id()));
        Ok(Answer {
            allowed: response.decision() == cedar_policy::Decision::Allow,
            grantors: deciding.iter().filter_map(|policy| policy.rank).collect(),
            deciding,
            is_from_view: false,
        })
    }

    fn policies(&self) -> Result<&Policies, &Problem> {
        let assemble = || {
            let built_in = cedar::built_in()?.iter().map(|written| (written, None));
            let mut by_id = BTreeMap::new();
            for (written, rank) in
                built_in.chain(self.own_policies().map(|(written, rank)| (written, Some(rank))))
            {
                // If two layers share a file, its policies count as the higher layer's.
                by_id
                    .entry(written.policy.id().clone())
                    .or_insert_with(|| RankedPolicy { written: written.clone(), rank });
            }
            let set = PolicySet::from_policies(by_id.values().map(|ranked| ranked.written.policy.clone()));
            Ok(Policies {
                set: set.map_err(|error| Problem::new("policy.invalid", error, "report this as a bug"))?,
                by_id,
            })
        };
        self.policies.get_or_init(assemble).as_ref()
    }

    pub fn has_own_policies(&self) -> bool {
        self.own_policies().next().is_some()
    }

    /// The layers' Cedar policies, without the permits of those that are not approved.
    pub fn own_policies(&self) -> impl Iterator<Item = (&CedarPolicy, LayerRank)> {
        self.layers().flat_map(|layer| {
            let counts =
                |written: &&CedarPolicy| layer.may_loosen() || written.policy.effect() == Effect::Forbid;
            layer.cedar.iter().filter(counts).map(|written| (written, layer.rank()))
        })
    }

    /// The ids of the entities of one type that the layers' `permit`s name, each with its layer.
    pub(crate) fn permitted(&self, kind: &str) -> impl Iterator<Item = (String, LayerRank)> {
        let permits = self.own_policies().filter(|(written, _)| written.policy.effect() == Effect::Permit);
        permits.flat_map(move |(written, rank)| written.names(kind).map(move |id| (id, rank)))
    }
}
