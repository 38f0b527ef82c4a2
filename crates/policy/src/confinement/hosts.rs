//! The hosts that a run may reach.

use std::io;
use std::net::{IpAddr, SocketAddr};

use super::{Confinement, ResourceQuery};
use crate::ceiling::Grant;
use crate::host::{Endpoint, HostPattern};
use crate::plan::require;
use crate::rank::LayerRank;
use crate::{Action, Decision, Ruling, facts};

/// Where one connection may go, or why the name has no address.
pub type Route = io::Result<Vec<SocketAddr>>;

impl Confinement {
    /// Rules on one connection. A name that is not allowed is never looked up, since a lookup carries data
    /// too. An allowed name leads only to those of its addresses that are allowed. `resolve` gets the
    /// decision on the name.
    pub fn connect(
        &self,
        endpoint: &Endpoint,
        resolve: &dyn Fn(&Decision) -> io::Result<Vec<IpAddr>>,
    ) -> Ruling<Route> {
        Ruling::of(|decisions| {
            let by_name = self.ask_both_about_host(endpoint, None);
            let addresses = match endpoint.address() {
                _ if !by_name.allowed => return Err(by_name.into()),
                Some(literal) => vec![literal],
                None => match resolve(&by_name) {
                    Ok(addresses) if !addresses.is_empty() => addresses,
                    failed => {
                        return require(by_name, decisions)
                            .map(|()| Err(failed.err().unwrap_or(io::ErrorKind::NotFound.into())));
                    }
                },
            };
            let answers = addresses
                .into_iter()
                .map(|address| address.to_canonical())
                .map(|address| (address, self.ask_both_about_host(endpoint, Some(address))));
            let (open, shut): (Vec<_>, Vec<_>) = answers.partition(|(_, decision)| decision.allowed);
            let (_, decision) = open.first().or(shut.first()).ok_or_else(|| by_name.clone())?;
            require(decision.clone(), decisions)?;
            Ok(Ok(open.into_iter().map(|(address, _)| SocketAddr::new(address, endpoint.port)).collect()))
        })
    }

    fn ask_both_about_host(&self, endpoint: &Endpoint, address: Option<IpAddr>) -> Decision {
        let mut decision = self.ask_about_host(endpoint, address);
        if let Some(shadow) = self.shadow.get() {
            let by_name = shadow.ask_about_host(endpoint, None);
            let address = address.or(endpoint.address()).filter(|_| by_name.allowed);
            decision
                .compare(&address.map_or(by_name, |address| shadow.ask_about_host(endpoint, Some(address))));
        }
        decision
    }

    pub(super) fn ask_about_host(&self, endpoint: &Endpoint, address: Option<IpAddr>) -> Decision {
        // A ceiling, too, admits a private address only by naming it.
        let exceeded =
            address.map(|address| (address, self.engine.exceeded(Grant::Address(address, endpoint.port))));
        let named = exceeded.as_ref().is_some_and(|(address, exceeded)| {
            self.host_patterns().any(|(pattern, rank)| {
                // An agent's profile holds its model's own name, which in a company often has a private address.
                let is_model = rank == LayerRank::LOWEST && pattern.matches(endpoint);
                (is_model || pattern.names(*address, endpoint.port)) && exceeded.binding(rank).is_none()
            })
        });
        let grants = self.grants.hosts.iter().filter(|pattern| pattern.value.matches(endpoint));
        let mut decision = self.ask(&ResourceQuery {
            action: Action::Connect,
            target: &endpoint.to_string(),
            resource: &|| facts::host(endpoint, address, named),
            grant: Grant::Host(endpoint),
            grants: grants.map(|pattern| (&pattern.origin, Some(pattern.rank))).collect(),
        });
        if let Some(bound) = exceeded.and_then(|(_, exceeded)| exceeded.binding(LayerRank::LOWEST))
            && decision.is_denied_only_by("private-addresses")
        {
            decision.remedy = Some(format!("the ceiling does not name that address: {}", bound.remedy()));
        } else if let Some(address) = address.filter(|_| decision.is_denied_only_by("private-addresses"))
            && self.has_rules_for(endpoint)
        {
            // A plain grant of the address would be a way around the host's rule.
            let item = format!("{{ host: \"{address}\", methods: [] }}");
            decision.remedy = Some(format!("if that is meant, name the address in `hosts` with `{item}`"));
        }
        decision
    }

    fn host_patterns(&self) -> impl Iterator<Item = (&HostPattern, LayerRank)> {
        let granted = self.grants.hosts.iter().map(|pattern| (&pattern.value, pattern.rank));
        granted.chain(self.named_hosts.iter().map(|(pattern, rank)| (pattern, *rank)))
    }

    /// A phrase for each grant of hosts that is in force, and one for the Cedar policies as a whole. A run with
    /// no phrase beyond another's can reach no host beyond the other's.
    pub fn reach(&self) -> impl Iterator<Item = String> {
        let is_in_force = |(pattern, rank): &(&HostPattern, LayerRank)| {
            self.engine.settings.network_enabled.value
                && self.engine.exceeded(Grant::Hosts(pattern)).binding(*rank).is_none()
        };
        let policies: String =
            self.engine.own_policies().map(|(written, _)| written.policy.to_string()).collect();
        let hosts = self.host_patterns().filter(is_in_force).map(|(pattern, _)| format!("host {pattern}"));
        hosts.chain([format!("cedar {}", skillbridge_base::digest::Digest::of(policies).hex(8))])
    }

    pub fn may_reach_a_host(&self) -> bool {
        self.host_patterns().next().is_some()
            || self.engine.own_policies().any(|(written, _)| written.may_permit(Action::Connect))
    }

    pub fn names_loopback(&self) -> bool {
        self.host_patterns().any(|(pattern, _)| pattern.is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use skillbridge_skill::Catalog;

    use super::*;
    use crate::facts::Actor;
    use crate::{Flags, Grants, SkillPolicy, Sources, Stack};

    /// The addresses that a connection would be made to, or the code of its denial. Nothing connects.
    fn route(hosts: &[&str], to: &str, addresses: &[&str]) -> Result<Vec<String>, String> {
        let flags = Flags { hosts: hosts.iter().map(ToString::to_string).collect(), ..Flags::default() };
        let stack =
            Stack::load(&Catalog::load(Vec::new()), &Sources { flags, ..Sources::default() }).unwrap();
        let engine = stack.engine_for_commands();
        let grants = Grants::resolve(engine, &SkillPolicy::new(engine, None), Vec::new()).unwrap();
        let confinement = Confinement::new(
            engine.clone(),
            Actor::command("curl"),
            skillbridge_base::sandbox::Tier::Landlock,
            Vec::new(),
            grants,
        );
        let resolve = |_: &Decision| {
            assert!(!addresses.is_empty(), "{to} must not be looked up");
            Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
        };
        let ruling = confinement.connect(&Endpoint::parse(to, None).unwrap(), &resolve);
        Ok(ruling.outcome.map_err(|denial| denial.code)?.unwrap().iter().map(ToString::to_string).collect())
    }

    #[test]
    fn an_allowed_name_leads_to_no_private_address() {
        for address in [
            "127.0.0.1", "127.8.9.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1",
            "100.64.0.1", "224.0.0.1", "255.255.255.255", "198.18.0.1", "::1", "::", "fe80::1", "fd00::1",
            "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::1",
        ] {
            assert_eq!(
                route(&["api.invalid"], "api.invalid:443", &[address]),
                Err("network.private_address".into()),
                "{address}"
            );
            let literal = SocketAddr::new(address.parse().unwrap(), 443).to_string();
            assert_eq!(route(&["*"], &literal, &[]), Err("network.private_address".into()), "{address}");
        }
        for address in ["203.0.113.7", "2001:db8::7", "64:ff9b::cb00:7107"] {
            assert!(route(&["api.invalid"], "api.invalid:443", &[address]).is_ok(), "{address}");
        }
        assert_eq!(
            route(&["api.invalid"], "api.invalid:443", &["10.0.0.1", "203.0.113.7"]).unwrap(),
            ["203.0.113.7:443"]
        );
    }

    #[test]
    fn naming_an_address_opens_that_address_and_port_alone() {
        let hosts = ["api.invalid", "10.0.0.5:443", "localhost:8080"];
        assert_eq!(route(&hosts, "api.invalid:443", &["10.0.0.6", "10.0.0.5"]).unwrap(), ["10.0.0.5:443"]);
        assert_eq!(route(&hosts, "api.invalid:22", &["10.0.0.5"]), Err("network.private_address".into()));
        assert_eq!(
            route(&hosts, "localhost:8080", &["::1", "127.0.0.1"]).unwrap(),
            ["[::1]:8080", "127.0.0.1:8080"]
        );
        assert_eq!(route(&hosts, "127.0.0.1:8080", &[]).unwrap(), ["127.0.0.1:8080"]);
        assert_eq!(route(&hosts, "localhost:8080", &["10.0.0.5"]), Err("network.private_address".into()));
    }

    #[test]
    fn a_name_that_is_not_allowed_is_not_looked_up() {
        let hosts = ["api.invalid", "*.wide.invalid:443"];
        for to in [
            "other.invalid:443", "api.invalid.evil.invalid:443", "xapi.invalid:443", "wide.invalid:443",
            "notwide.invalid:443", "a.wide.invalid:80",
        ] {
            assert_eq!(route(&hosts, to, &[]), Err("policy.not_permitted".into()), "{to}");
        }
        for to in ["API.invalid.:80", "a.b.wide.invalid:443"] {
            assert!(route(&hosts, to, &["203.0.113.7"]).is_ok(), "{to}");
        }
    }
}
