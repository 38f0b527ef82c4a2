//! Puts one question to Cedar, and turns its answer into a [`Decision`].

use std::collections::BTreeMap;

use cedar_policy::{Authorizer, Effect, Entities, Entity, PolicyId, PolicySet, Request};

use super::cedar::{self, Written};
use super::checks::Check;
use super::decision::{DecidingPolicy, Ground};
use super::explain::{self, Explanation};
use super::facts::{self, Actor, Circumstances, Fault};
use super::seat::Seat;
use super::{Action, Decision, Gate};
use crate::base::problem::Problem;

#[derive(Debug)]
pub(super) struct Policies {
    set: PolicySet,
    by_id: BTreeMap<PolicyId, Seated>,
}

#[derive(Debug)]
struct Seated {
    written: Written,
    /// `None` for a built-in policy.
    seat: Option<Seat>,
}

/// One question to Cedar.
pub(super) struct Question<'a> {
    pub(super) action: Action,
    pub(super) target: &'a str,
    /// The skill or the command that it is about.
    pub(super) actor: &'a Actor,
    /// Given the actor's entity: the principal, the resource, and the entities that they refer to.
    pub(super) entities: &'a dyn Fn(Entity) -> Result<Vec<Entity>, Fault>,
    pub(super) circumstances: Circumstances<'a>,
    pub(super) checks: Vec<Check>,
    pub(super) explain: &'a dyn Fn(&str) -> Option<Explanation>,
}

struct Answer<'a> {
    allowed: bool,
    /// From the top layer down.
    deciding: Vec<&'a Seated>,
    /// The layers whose `permit`s allow it.
    givers: Vec<Seat>,
    /// Whether only an organisation's own view of the skill denies it.
    is_from_view: bool,
}

/// Why there is no answer, and the policy at fault if one is.
type Failure<'a> = (Option<&'a Seated>, Fault);

const FROM_VIEW: &str = ". The organisation's policies see only the trust and the waivers that it gives itself, \
                         unless its `ceiling` has `trust` or `waivers`";

impl Gate {
    pub(super) fn decide(&self, question: &Question) -> Decision {
        let mut decision = match self.evaluate(question) {
            Ok(answer) => self.put_into_words(question, answer),
            Err((seated, fault)) => Decision {
                ground: Ground::Error,
                origin: seated.map(|seated| seated.written.origin.clone()),
                policies: seated.iter().map(|seated| DecidingPolicy::of(&seated.written)).collect(),
                ..Decision::denial(
                    question.action,
                    question.target,
                    seated.map_or("evaluation", |seated| &seated.written.name),
                    Problem::new(
                        "policy.evaluation_error",
                        format!("a policy could not be evaluated: {fault}"),
                        "mend the policy",
                    ),
                )
            },
        };
        if let Some(remedy) = &mut decision.remedy {
            for note in question.actor.lapsed.iter().chain(self.pending()) {
                *remedy += &format!(". Note that {note}; {}", note.remedy);
            }
        }
        decision
    }

    fn put_into_words(&self, question: &Question, answer: Answer) -> Decision {
        let &Question { action, target, .. } = question;
        let Answer { allowed, deciding, givers, is_from_view } = answer;
        let failed = |(policies, _): &Check| {
            policies.iter().find_map(|id| {
                deciding.iter().find(|seated| seated.seat.is_none() && seated.written.name == *id)
            })
        };
        let passed = question.checks.iter().take_while(|check| failed(check).is_none());
        let Some(Seated { written, seat }) = question.checks.iter().find_map(failed).or(deciding.first())
        else {
            let remedy = explain::how_to_grant(action, target, question.actor.worker.as_deref());
            let problem =
                Problem::new("policy.not_permitted", format!("no policy permits it for {target}"), remedy);
            return Decision {
                ground: Ground::NoPermit,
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
            policies: deciding.iter().map(|seated| DecidingPolicy::of(&seated.written)).collect(),
            origin: Some(written.origin.clone()),
            remedy: None,
            passed: passed.map(|(_, code)| *code).collect(),
            ground: if allowed { Ground::Permit(givers) } else { Ground::Forbid },
        };
        if allowed {
            return decision;
        }
        let built_in = seat.is_none().then(|| (question.explain)(&written.name)).flatten();
        let explained = built_in.unwrap_or_else(|| Explanation {
            reason: annotation("reason").unwrap_or_else(|| format!("`{}` forbids {target}", written.name)),
            remedy: annotation("remedy")
                .unwrap_or_else(|| "narrow or remove that `forbid`; nothing overrides one".into()),
            origin: None,
        });
        Decision {
            reason: explained.reason,
            remedy: Some(explained.remedy + if is_from_view { FROM_VIEW } else { "" }),
            origin: explained.origin.or(decision.origin),
            ..decision
        }
    }

    /// Once for the skill as it stands, and again for each view that an organisation has of it.
    fn evaluate(&self, question: &Question) -> Result<Answer<'_>, Failure<'_>> {
        let entity = question.actor.entity.as_ref().map_err(|fault| (None, fault.as_str().into()))?;
        let mut answer = self.evaluate_for(question, entity, |_| true)?;
        for (seat, entity) in &question.actor.views {
            let view = self.evaluate_for(question, entity, |policy| policy.seat == Some(*seat))?;
            match (view.allowed, view.deciding.is_empty()) {
                (false, false) if answer.allowed => answer = Answer { is_from_view: true, ..view },
                (false, false) => {
                    let unseen =
                        |policy: &&Seated| !answer.deciding.iter().any(|seen| std::ptr::eq(*seen, *policy));
                    let more: Vec<_> = view.deciding.into_iter().filter(unseen).collect();
                    answer.deciding.extend(more);
                }
                // Its `permit` holds only through what a lower layer says, so it is that layer's gift.
                (_, true) => answer
                    .givers
                    .iter_mut()
                    .filter(|giver| *giver == seat)
                    .for_each(|giver| *giver = Seat::LOWEST),
                (true, false) => {}
            }
        }
        Ok(answer)
    }

    /// Only the errors and the reasons of the policies that `count` are kept.
    fn evaluate_for(
        &self,
        question: &Question,
        actor: &Entity,
        counts: impl Fn(&Seated) -> bool,
    ) -> Result<Answer<'_>, Failure<'_>> {
        let policies = self.policies().map_err(|problem| (None, problem.to_string().into()))?;
        let ask = || {
            let entities = (question.entities)(actor.clone())?;
            let [principal, resource, ..] = entities.as_slice() else {
                return Err("a request needs two entities".into());
            };
            // Checking our own facts against the schema is a test's job, and costs a release its start-up time.
            let schema = if cfg!(debug_assertions) {
                cedar::validator().ok().map(cedar_policy::Validator::schema)
            } else {
                None
            };
            let action = facts::uid("Action", question.action.name())?;
            let context = facts::context(&self.settings, &question.circumstances)?;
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
        deciding.sort_by_key(|policy| (policy.seat.unwrap_or(Seat::LOWEST), policy.written.policy.id()));
        Ok(Answer {
            allowed: response.decision() == cedar_policy::Decision::Allow,
            givers: deciding.iter().filter_map(|policy| policy.seat).collect(),
            deciding,
            is_from_view: false,
        })
    }

    fn policies(&self) -> Result<&Policies, &Problem> {
        let assemble = || {
            let built_in = cedar::built_in()?.iter().map(|written| (written, None));
            let mut by_id = BTreeMap::new();
            for (written, seat) in
                built_in.chain(self.own_policies().map(|(written, seat)| (written, Some(seat))))
            {
                // Two layers may share a file, and then it is the higher one's.
                by_id
                    .entry(written.policy.id().clone())
                    .or_insert_with(|| Seated { written: written.clone(), seat });
            }
            let set = PolicySet::from_policies(by_id.values().map(|seated| seated.written.policy.clone()));
            Ok(Policies {
                set: set.map_err(|error| Problem::new("policy.invalid", error, "report this as a bug"))?,
                by_id,
            })
        };
        self.policies.get_or_init(assemble).as_ref()
    }

    pub(crate) fn has_own_policies(&self) -> bool {
        self.own_policies().next().is_some()
    }

    /// The layers' Cedar policies, without the permits of those that are not approved.
    pub(super) fn own_policies(&self) -> impl Iterator<Item = (&Written, Seat)> {
        self.layers().flat_map(|layer| {
            let counts = |written: &&Written| layer.may_loosen() || written.policy.effect() == Effect::Forbid;
            layer.cedar.iter().filter(counts).map(|written| (written, layer.seat()))
        })
    }

    /// The ids of the entities of one type that the layers' `permit`s name, and where.
    pub(super) fn permitted(&self, kind: &str) -> impl Iterator<Item = (String, Seat)> {
        let permits = self.own_policies().filter(|(written, _)| written.policy.effect() == Effect::Permit);
        permits.flat_map(move |(written, seat)| written.names(kind).map(move |id| (id, seat)))
    }
}
