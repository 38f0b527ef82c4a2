//! The HTTP requests that a run may send to a host that has rules.

use cedar_policy::{Effect, ResourceConstraint};

use super::{Confinement, ResourceQuery};
use crate::cedar::CedarPolicy;
use crate::ceiling::Grant;
use crate::decision::Basis;
use crate::host::{Endpoint, HostPattern};
use crate::plan::require;
use crate::rank::{Granted, LayerRank};
use crate::{Action, Decision, HttpRequest, PolicyEngine, Ruling, facts};

/// A Cedar policy that names `http_request`. It could not bind a host whose requests nobody sees.
#[derive(Debug)]
pub(super) struct RequestPolicy {
    /// The one host to which its scope limits it.
    host: Option<String>,
    effect: Effect,
    tests_paths: bool,
}

impl RequestPolicy {
    pub(super) fn all_of(engine: &PolicyEngine) -> Vec<Self> {
        engine.own_policies().filter_map(|(written, _)| Self::of(written)).collect()
    }

    fn of(written: &CedarPolicy) -> Option<Self> {
        let scope = written.policy.resource_constraint();
        let is_typed = matches!(&scope, ResourceConstraint::Is(kind) | ResourceConstraint::IsIn(kind, _) if kind.basename() == "Request")
            || ["is Request", "has method", "has ambiguous"]
                .iter()
                .any(|test| written.plain().contains(test));
        let is_named = written.names("Action").any(|action| action == Action::HttpRequest.name());
        let host = match scope {
            ResourceConstraint::In(uid) | ResourceConstraint::IsIn(_, uid) => Some(uid),
            _ => None,
        };
        let host =
            host.filter(|uid| uid.type_name().basename() == "Host").map(|uid| uid.id().unescaped().into());
        (is_named || is_typed).then(|| Self {
            host,
            effect: written.policy.effect(),
            tests_paths: written.plain().contains(".path"),
        })
    }
}

impl Confinement {
    /// Whether any host has rules for its requests.
    pub fn has_request_rules(&self) -> bool {
        !self.request_policies.is_empty() || self.ruled_patterns().next().is_some()
    }

    /// Whether policy must see each request to this host.
    pub fn has_rules_for(&self, endpoint: &Endpoint) -> bool {
        self.policies_on(endpoint).next().is_some()
            || self.ruled_patterns().any(|pattern| pattern.matches(endpoint))
    }

    /// Rules on one request to a host that the run may connect to.
    pub fn request(&self, request: &HttpRequest) -> Ruling<()> {
        let mut decision = self.ask_about_request(request);
        if let Some(shadow) = self.shadow.get() {
            decision.compare(&shadow.ask_about_request(request));
        }
        Ruling::of(|decisions| require(decision, decisions))
    }

    fn ask_about_request(&self, request: &HttpRequest) -> Decision {
        let endpoint = &request.endpoint;
        let exceeded = self.engine.exceeded(Grant::Host(endpoint));
        let on_host = self.grants.hosts.iter();
        let on_host: Vec<_> = on_host
            .filter(|host| host.value.matches(endpoint) && exceeded.binding(host.rank).is_none())
            .collect();
        let admitting = on_host.iter().filter(|host| host.value.admits(request));
        let mut grants: Vec<_> = admitting.map(|host| (&host.origin, Some(host.rank))).collect();

        // A `permit` of `connect` gives the whole host, unless another `permit` says which requests.
        let has_permits = self.policies_on(endpoint).any(|policy| policy.effect == Effect::Permit);
        let by_permit = (on_host.is_empty() && !has_permits).then(|| self.ask_about_host(endpoint, None));
        if let Some(Decision { basis: Basis::Permit(ranks), origin: Some(origin), .. }) = &by_permit {
            grants.extend(ranks.iter().map(|rank: &LayerRank| (origin, Some(*rank))));
        }

        let ambiguity = self.ambiguity(request, &on_host, !grants.is_empty());
        let mut decision = self.ask(&ResourceQuery {
            action: Action::HttpRequest,
            target: &request.to_string(),
            resource: &|| facts::request(request, ambiguity.is_some()),
            grant: Grant::Request(request),
            grants,
        });
        if let Some(why) = ambiguity.filter(|_| decision.policy == "ambiguous-requests") {
            decision.reason = format!("the request has {why}, which servers read in different ways");
            decision.remedy =
                Some("send it in its plain form; a rule admits `%2F` only by spelling it out".into());
        } else if let (Basis::NoPermit, Some(first)) = (&decision.basis, on_host.first()) {
            let rules: Vec<_> = on_host.iter().map(|host| host.value.to_string()).collect();
            (decision.code, decision.policy) = ("request.not_allowed".into(), "hosts".into());
            decision.reason = format!("the rule allows only {}", rules.join(" or "));
            decision.origin = Some(first.origin.clone());
        }
        decision
    }

    /// Why the server might read the request otherwise than a rule does, if any rule depends on that.
    fn ambiguity(
        &self,
        request: &HttpRequest,
        on_host: &[&Granted<HostPattern>],
        is_admitted: bool,
    ) -> Option<&'static str> {
        let policies = || self.policies_on(&request.endpoint);
        let is_ruled = !is_admitted || policies().next().is_some();
        let is_path_ruled = policies().any(|policy| policy.tests_paths)
            || (!is_admitted && on_host.iter().any(|host| host.value.has_paths()));
        request.overridden.filter(|_| is_ruled).or(request.ambiguity_of_path().filter(|_| is_path_ruled))
    }

    fn policies_on(&self, endpoint: &Endpoint) -> impl Iterator<Item = &RequestPolicy> {
        self.request_policies.iter().filter(|policy| {
            policy.host.as_ref().is_none_or(|host| endpoint.names().any(|name| name == host))
        })
    }

    /// The patterns of grants and ceilings that have methods or paths.
    fn ruled_patterns(&self) -> impl Iterator<Item = &HostPattern> {
        let ceilings =
            self.engine.layers().flat_map(|layer| &layer.document.ceiling.hosts).flat_map(|list| &list.value);
        self.grants.hosts.iter().map(|host| &host.value).chain(ceilings).filter(|pattern| pattern.has_rule())
    }
}
