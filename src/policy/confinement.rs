//! The gate, for one run that it has allowed: which paths, variables and hosts that run may reach.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use cedar_policy::{Effect, Entity};
use skillbridge_sandbox::{Access, Resolved, Tier};

use super::authorize::{EVALUATION_ERROR, NOT_PERMITTED, Question};
use super::facts::{self, Circumstances, Fault, PathFacts};
use super::gate::require;
use super::host::{Endpoint, HostPattern};
use super::origin::Set;
use super::permit::PathRight;
use super::{Action, Decision, Gate, Grants, Origin, Ruling, explain};
use crate::base::files::slashed;
use crate::base::words::shell_word;
use crate::skill::is_sensitive;

#[derive(Debug)]
pub(crate) struct Confinement {
    gate: Arc<Gate>,
    /// The skill or the command. If it could not be described, every question is denied.
    principal: Result<Entity, String>,
    tier: Tier,
    args: Vec<String>,
    grants: Grants,
    /// The hosts that Cedar permits name. They grant nothing here, but count as naming an address.
    named_hosts: Vec<HostPattern>,
}

/// Where one connection may go, or why the name has no address.
pub(crate) type Route = io::Result<Vec<SocketAddr>>;

/// Cedar's two answers about one path.
struct Answers {
    read: Decision,
    write: Decision,
}

impl Answers {
    fn access(&self) -> Access {
        match (self.read.allowed, self.write.allowed) {
            (true, true) => Access::Write,
            (true, false) => Access::Read,
            (false, _) => Access::None,
        }
    }

    fn into_right(self, path: Resolved) -> PathRight {
        let access = self.access();
        let limited_by = [self.read, self.write]
            .into_iter()
            .find(|decision| !decision.allowed && decision.code != NOT_PERMITTED);
        PathRight { path, access, limited_by }
    }
}

impl Confinement {
    pub(super) fn new(
        gate: Arc<Gate>,
        principal: Result<Entity, Fault>,
        tier: Tier,
        args: Vec<String>,
        grants: Grants,
    ) -> Self {
        let permitted = gate.named("Host").filter(|(_, effect)| *effect == Effect::Permit);
        let named_hosts = permitted.filter_map(|(name, _)| HostPattern::read(&name).ok()).collect();
        Self {
            principal: principal.map_err(|fault| fault.to_string()),
            gate,
            tier,
            args,
            grants,
            named_hosts,
        }
    }

    /// A flag or an entry gets what it asks for, or the run is denied. A path that only a Cedar
    /// policy names gets what Cedar says, which is how a `forbid` cuts a hole in a wider grant.
    pub(super) fn decide_paths(&self, allowed: &mut Vec<Decision>) -> Result<Vec<PathRight>, Box<Decision>> {
        let mut rights: Vec<PathRight> = Vec::new();
        for candidate in &self.grants.paths {
            let path = &candidate.resolved.canonical;
            let inherited = rights
                .iter()
                .rev()
                .find(|right| path.starts_with(&right.path.canonical))
                .map(|right| right.access);
            let answers = self.ask_about_path(
                path,
                None,
                PathFacts { sensitive: is_sensitive(&slashed(path)), ..PathFacts::default() },
            );
            let wanted = candidate.wanted.as_ref().map_or(Access::None, |wanted| wanted.value);
            for (decision, level) in [(&answers.write, Access::Write), (&answers.read, Access::Read)] {
                if wanted >= level || answers.access() >= level || decision.code == EVALUATION_ERROR {
                    require(decision.clone(), allowed)?;
                }
            }
            let is_named_by_cedar = answers.read.code != NOT_PERMITTED;
            let right = answers.into_right(candidate.resolved.clone());
            match (candidate.exists, right.limited_by.clone()) {
                (true, _) if is_named_by_cedar || inherited.is_some() => rights.push(right),
                // No tier can keep one name from being made in a folder that may be written.
                (false, Some(forbid)) if inherited == Some(Access::Write) => {
                    let remedy = format!(
                        "create {} first, so that it can be protected; or grant a narrower folder",
                        path.display()
                    );
                    return Err(Decision { remedy: Some(remedy), ..forbid }.into());
                }
                _ => {}
            }
        }
        Ok(rights)
    }

    /// A part of an interpreter may be read, unless a policy forbids it.
    pub(crate) fn provide(&self, path: &Path) -> Result<(), Box<Decision>> {
        let by_default = Set { value: Access::Read, origin: Origin::Flag { flag: "interpreter" } };
        require(self.ask_about_path(path, Some(&by_default), PathFacts::default()).read, &mut Vec::new())
    }

    /// What is left of a writable grant at a protected name or a sensitive file in it.
    pub(crate) fn guard(&self, path: Resolved, sensitive: bool) -> PathRight {
        self.ask_about_path(&path.canonical, None, PathFacts { guarded: true, sensitive, protected: false })
            .into_right(path)
    }

    fn ask_about_path(&self, path: &Path, otherwise: Option<&Set<Access>>, facts: PathFacts) -> Answers {
        let above = || self.grants.paths.iter().filter(|other| path.starts_with(&other.resolved.canonical));
        let widest =
            above().filter_map(|other| other.wanted.as_ref()).max_by_key(|wanted| wanted.value).or(otherwise);
        let protected =
            self.grants.protected.iter().any(|ours| ours.starts_with(path) || path.starts_with(ours));
        let entity =
            || facts::path(path, above().map(|other| &*other.spelling), PathFacts { protected, ..facts });
        let ask = |action, origin| self.ask(action, &path.to_string_lossy(), &entity, origin);
        let write = ask(
            Action::WritePath,
            widest.filter(|wanted| wanted.value == Access::Write).map(|wanted| &wanted.origin),
        );
        // The right to write includes the right to read, unless that is forbidden.
        let by_writing =
            write.origin.as_ref().filter(|_| write.code != NOT_PERMITTED && (write.allowed || facts.guarded));
        Answers { read: ask(Action::ReadPath, widest.map(|wanted| &wanted.origin).or(by_writing)), write }
    }

    pub(super) fn decide_variables(&self, allowed: &mut Vec<Decision>) -> Result<Vec<String>, Box<Decision>> {
        let mut names = Vec::new();
        for variable in &self.grants.variables {
            let entity = || facts::variable(&variable.name, variable.secret);
            let decision = self.ask(Action::UseEnv, &variable.name, &entity, variable.origin.as_ref());
            if decision.allowed || variable.origin.is_some() || decision.code == EVALUATION_ERROR {
                require(decision, allowed)?;
                names.push(variable.name.clone());
            }
        }
        Ok(names)
    }

    /// A name that is not allowed is never looked up, since a lookup carries data too. One that is
    /// allowed leads only to those of its addresses that are.
    pub(crate) fn connect(
        &self,
        endpoint: &Endpoint,
        resolve: &dyn Fn(&str) -> io::Result<Vec<IpAddr>>,
    ) -> Ruling<Route> {
        let granted_by = self
            .grants
            .hosts
            .iter()
            .find(|pattern| pattern.value.matches(endpoint))
            .map(|pattern| &pattern.origin);
        let target = endpoint.to_string();
        let ask = |address: Option<IpAddr>| {
            let named = address.is_some_and(|address| {
                self.host_patterns().any(|pattern| pattern.names(address, endpoint.port))
            });
            self.ask(Action::Connect, &target, &|| facts::host(endpoint, address, named), granted_by)
        };
        Ruling::of(None, |allowed| {
            let mut by_name = ask(None);
            if by_name.code == NOT_PERMITTED {
                by_name.remedy = Some(format!(
                    "pass --allow-host {}, or add it to a skill's `hosts`",
                    shell_word(&target)
                ));
            }
            let addresses = match endpoint.address() {
                _ if !by_name.allowed => return Err(by_name.into()),
                Some(literal) => vec![literal],
                None => match resolve(&endpoint.host) {
                    Ok(addresses) if !addresses.is_empty() => addresses,
                    failed => {
                        return require(by_name, allowed)
                            .map(|()| Err(failed.err().unwrap_or(io::ErrorKind::NotFound.into())));
                    }
                },
            };
            let answers = addresses
                .into_iter()
                .map(|address| address.to_canonical())
                .map(|address| (address, ask(Some(address))));
            let (open, shut): (Vec<_>, Vec<_>) = answers.partition(|(_, decision)| decision.allowed);
            let (_, decision) = open.first().or(shut.first()).ok_or_else(|| by_name.clone())?;
            require(decision.clone(), allowed)?;
            Ok(Ok(open.into_iter().map(|(address, _)| SocketAddr::new(address, endpoint.port)).collect()))
        })
    }

    fn host_patterns(&self) -> impl Iterator<Item = &HostPattern> {
        self.grants.hosts.iter().map(|pattern| &pattern.value).chain(&self.named_hosts)
    }

    pub(crate) fn names_a_host(&self) -> bool {
        self.host_patterns().next().is_some()
    }

    pub(crate) fn names_loopback(&self) -> bool {
        self.host_patterns().any(HostPattern::is_loopback)
    }

    /// `granted_by` is the flag or the entry that grants the resource, if one does.
    fn ask(
        &self,
        action: Action,
        target: &str,
        resource: &dyn Fn() -> Result<Entity, Fault>,
        granted_by: Option<&Origin>,
    ) -> Decision {
        let mut decision = self.gate.decide(&Question {
            action,
            target,
            entities: &|| Ok(vec![self.principal.clone()?, resource()?]),
            circumstances: Circumstances {
                tier: self.tier.name(),
                args: &self.args,
                granted: granted_by.is_some(),
                ..Circumstances::default()
            },
            checks: Vec::new(),
            explain: &|policy| explain::about_reach(policy, target, &self.gate.settings),
        });
        if decision.allowed && granted_by.is_some() {
            decision.origin = granted_by.cloned();
        }
        decision
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Flags, Stack, Standing};
    use crate::skill::Catalog;

    /// The addresses that a connection would be made to, or the code of its denial. Nothing connects.
    fn route(hosts: &[&str], to: &str, addresses: &[&str]) -> Result<Vec<String>, String> {
        let flags = Flags { hosts: hosts.iter().map(ToString::to_string).collect(), ..Flags::default() };
        let stack = Stack::load(&Catalog::load(Vec::new()), &[], &flags, None).unwrap();
        let gate = stack.gate_for_commands();
        let grants = Grants::resolve(gate, &Standing::new(gate, None)).unwrap();
        let confinement =
            Confinement::new(gate.clone(), facts::command("curl"), Tier::Landlock, Vec::new(), grants);
        let resolve = |name: &str| {
            assert!(!addresses.is_empty(), "{name} must not be looked up");
            Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
        };
        let permit = confinement
            .connect(&Endpoint::parse(to, None).unwrap(), &resolve)
            .outcome
            .map_err(|denial| denial.code)?;
        Ok(permit.redeem(None).unwrap().unwrap().iter().map(ToString::to_string).collect())
    }

    #[test]
    fn an_allowed_name_leads_to_no_private_address() {
        for address in [
            "127.0.0.1",
            "127.8.9.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "100.64.0.1",
            "224.0.0.1",
            "255.255.255.255",
            "198.18.0.1",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "ff02::1",
            "::ffff:10.0.0.1",
            "::10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::1",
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
            "other.invalid:443",
            "api.invalid.evil.invalid:443",
            "xapi.invalid:443",
            "wide.invalid:443",
            "notwide.invalid:443",
            "a.wide.invalid:80",
        ] {
            assert_eq!(route(&hosts, to, &[]), Err(NOT_PERMITTED.into()), "{to}");
        }
        for to in ["API.invalid.:80", "a.b.wide.invalid:443"] {
            assert!(route(&hosts, to, &["203.0.113.7"]).is_ok(), "{to}");
        }
    }
}
