//! Puts one question to Cedar, and turns its answer into a [`Decision`].

use std::collections::HashMap;

use cedar_policy::{Authorizer, Effect, Entities, Entity, PolicyId, PolicySet, Request};

use super::cedar::{self, Written};
use super::checks::Check;
use super::explain::Explanation;
use super::facts::{self, Circumstances, Fault};
use super::stack::unapproved_notice;
use super::{Action, Decision, Gate, Origin};
use crate::base::problem::Problem;

#[derive(Debug)]
pub(super) struct Policies {
    set: PolicySet,
    by_id: HashMap<PolicyId, Written>,
}

/// One question to Cedar.
pub(super) struct Question<'a> {
    pub(super) action: Action,
    pub(super) target: &'a str,
    /// The principal, the resource, and the entities that they refer to.
    pub(super) entities: &'a dyn Fn() -> Result<Vec<Entity>, Fault>,
    pub(super) circumstances: Circumstances<'a>,
    pub(super) checks: Vec<Check>,
    pub(super) explain: &'a dyn Fn(&str) -> Option<Explanation>,
}

/// Why there is no answer, and the policy at fault if one is.
type Failure<'a> = (Option<&'a Written>, Fault);

impl Gate {
    pub(super) fn decide(&self, question: &Question) -> Decision {
        let &Question { action, target, .. } = question;
        let denial = |code: &str, policy: &str, reason: String, remedy: &str| Decision {
            allowed: false,
            action,
            target: target.to_owned(),
            code: code.to_owned(),
            reason,
            policy: policy.to_owned(),
            origin: None,
            remedy: Some(remedy.to_owned()),
            passed: Vec::new(),
        };
        let (allowed, deciding) = match self.evaluate(question) {
            Ok(answer) => answer,
            Err((written, fault)) => {
                let policy = written.map_or("evaluation", |written| &written.name);
                let decision = denial(
                    EVALUATION_ERROR,
                    policy,
                    format!("a policy could not be evaluated: {fault}"),
                    "mend the policy",
                );
                return Decision { origin: written.map(|written| written.origin.clone()), ..decision };
            }
        };

        let is_built_in = |written: &Written| matches!(written.origin, Origin::BuiltIn(_));
        let failed = |(policies, _): &Check| {
            policies
                .iter()
                .find_map(|id| deciding.iter().find(|written| is_built_in(written) && written.name == *id))
        };
        let passed = question
            .checks
            .iter()
            .take_while(|check| failed(check).is_none())
            .map(|(_, code)| *code)
            .collect();
        let Some(written) = question.checks.iter().find_map(failed).or(deciding.first()) else {
            return denial(
                NOT_PERMITTED,
                "default-deny",
                format!("no policy permits it for {target}"),
                "grant it with a flag or a `skills` entry",
            );
        };

        let annotation = |key| written.policy.annotation(key).map(str::to_owned);
        let mut decision = Decision {
            allowed,
            code: annotation("code")
                .unwrap_or_else(|| if allowed { "policy.allowed" } else { "policy.forbidden" }.into()),
            origin: Some(written.origin.clone()),
            passed,
            ..denial("", &written.name, String::new(), "")
        };
        if allowed {
            return Decision {
                reason: format!("`{}` permits {target}", written.name),
                remedy: None,
                ..decision
            };
        }
        let explained = is_built_in(written)
            .then(|| (question.explain)(&written.name))
            .flatten()
            .unwrap_or_else(|| Explanation {
                reason: annotation("reason")
                    .unwrap_or_else(|| format!("`{}` forbids {target}", written.name)),
                remedy: annotation("remedy")
                    .unwrap_or_else(|| "narrow or remove that `forbid`; nothing overrides one".into()),
                origin: None,
            });
        let pending = self.layers.iter().filter_map(|(layer, _)| unapproved_notice(layer));
        let pending = pending.map(|notice| format!(". Note that {notice}; {}", notice.remedy));
        decision.reason = explained.reason;
        decision.remedy = Some(explained.remedy + &pending.collect::<String>());
        decision.origin = explained.origin.or(decision.origin);
        decision
    }

    /// Whether Cedar allows it, and the policies that determined that, in a stable order.
    fn evaluate(&self, question: &Question) -> Result<(bool, Vec<&Written>), Failure<'_>> {
        let policies = self.policies().map_err(|problem| (None, problem.to_string().into()))?;
        let ask = || {
            let entities = (question.entities)()?;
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
        if let Some(cedar_policy::AuthorizationError::PolicyEvaluationError(error)) =
            response.diagnostics().errors().next()
        {
            return Err((policies.by_id.get(error.policy_id()), error.inner().to_string().into()));
        }
        let mut deciding: Vec<_> =
            response.diagnostics().reason().filter_map(|id| policies.by_id.get(id)).collect();
        deciding.sort_by_key(|written| written.policy.id());
        Ok((response.decision() == cedar_policy::Decision::Allow, deciding))
    }

    fn policies(&self) -> Result<&Policies, &Problem> {
        let assemble = || {
            let written: Vec<_> = cedar::built_in()?.iter().chain(self.own_policies()).collect();
            let by_id: HashMap<_, _> =
                written.into_iter().map(|written| (written.policy.id().clone(), written.clone())).collect();
            let set = PolicySet::from_policies(by_id.values().map(|written| written.policy.clone()));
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
    fn own_policies(&self) -> impl Iterator<Item = &Written> {
        let layers = self.layers.iter().map(|(layer, _)| layer);
        layers.flat_map(|layer| {
            layer
                .cedar
                .iter()
                .filter(|written| layer.may_loosen() || written.policy.effect() == Effect::Forbid)
        })
    }

    /// The ids of the entities of one type that the layers' Cedar policies name, and to what effect.
    pub(super) fn named(&self, kind: &str) -> impl Iterator<Item = (String, Effect)> {
        let literals = self.own_policies().flat_map(|written| {
            written.policy.entity_literals().into_iter().map(|uid| (uid, written.policy.effect()))
        });
        literals
            .filter(move |(uid, _)| uid.type_name().basename() == kind)
            .map(|(uid, effect)| (uid.id().unescaped().to_owned(), effect))
    }
}

pub(super) const EVALUATION_ERROR: &str = "policy.evaluation_error";
pub(super) const NOT_PERMITTED: &str = "policy.not_permitted";
