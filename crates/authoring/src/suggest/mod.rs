//! Drafts the least grant that a skill's scripts are seen to need. The skill's author wrote what this
//! reads, so whatever could do harm if it were approved unread is left out.

mod draft;
mod paths;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;

use serde::Serialize;
use skillbridge_base::files::slashed;
use skillbridge_base::sandbox::Access;
use skillbridge_base::words::{count, excerpt};
use skillbridge_policy::ceiling::Grant;
use skillbridge_policy::host::{Endpoint, HostPattern, is_private};
use skillbridge_policy::rank::LayerRank;
use skillbridge_policy::{Origin, PolicyEngine, Subject, is_set_by_sandbox, steers_programs};
use skillbridge_runtime::{Error, Runtime};
use skillbridge_scan::{Capabilities, Coverage, Need, Observation, Severity, Use};
use skillbridge_skill::Trust;
use skillbridge_skill::ledger::BoundSecret;

pub use self::draft::{Addition, Draft};
use crate::secrets;

/// The least grant for one skill, or for each that has scripts. With `observes`, the scripts are run among decoys first.
pub fn suggest(runtime: &Runtime, skill: Option<&str>, observes: bool) -> Result<Vec<Suggestion>, Error> {
    let state = runtime.state();
    let suggest_for = |query: &str| {
        let (subject, engine) = state.find(query)?;
        let observed = if observes { runtime.observe(&subject) } else { Vec::new() };
        Ok(Suggestion::new(engine, &subject, &observed))
    };
    if let Some(skill) = skill {
        return Ok(vec![suggest_for(skill)?]);
    }
    let all = state.examine_all().into_iter().filter_map(|(entry, _)| suggest_for(&entry.ids.alias).ok());
    Ok(all.filter(|suggestion| suggestion.has_scripts).collect())
}

#[derive(Debug, Default, Serialize)]
pub struct Suggestion {
    id: String,
    digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    trust: Option<Trust>,
    hosts: BTreeSet<String>,
    env: BTreeSet<String>,
    /// The names of all secrets, bound or not.
    secrets: BTreeSet<String>,
    #[serde(rename = "boundSecrets")]
    bound_secrets: Vec<BoundSecret>,
    read: BTreeSet<String>,
    write: BTreeSet<String>,
    /// What was left out, and what to look at before approving.
    notes: BTreeSet<String>,
    #[serde(skip)]
    has_scripts: bool,
}

enum Omitted {
    /// Counted, and never named, so that nobody pastes it in.
    Sensitive,
    Because(&'static str),
    /// The sandbox gives it anyway.
    Needless,
}

impl Suggestion {
    fn new(engine: &PolicyEngine, subject: &Subject, observed: &[Observation]) -> Self {
        let Subject { skill, inspection, skill_policy } = subject;
        let is_plain = skill.ids.unique.chars().all(|c| c.is_alphanumeric() || "-_./@".contains(c));
        let floor = engine.settings().minimum_trust.value;
        // What an entry gives now may be the very entry that this one replaces.
        let is_below = skill_policy.trust().min(engine.settings().default_trust.value) < floor;
        let mut this = Self {
            id: if is_plain { &skill.ids.unique } else { &skill.ids.alias }.clone(),
            digest: inspection.snapshot.digest.to_string(),
            trust: is_below.then_some(floor),
            has_scripts: !inspection.snapshot.paths_in("scripts").is_empty(),
            ..Self::default()
        };
        if let Some(trust) = this.trust {
            this.note_ceiling(engine, Grant::Trust(trust));
        }
        let mut needs = inspection.notes.needs.clone();
        for seen in observed {
            this.add_observed(seen, &inspection.capabilities, &mut needs);
        }
        this.add_needs(engine, &needs);
        this.drop_nested_paths();
        this.bound_secrets =
            this.secrets.iter().filter_map(|name| secrets::bind(name, this.hosts.iter(), subject)).collect();
        this.note_risks(subject, &needs);
        this
    }

    fn add_needs(&mut self, engine: &PolicyEngine, needs: &BTreeSet<Need>) {
        let mut sensitive = 0;
        for Need { kind, name, is_in_script } in needs {
            let added = match kind {
                _ if !is_in_script
                    && needs.contains(&Need { kind: *kind, name: name.clone(), is_in_script: true }) =>
                {
                    Ok(())
                }
                _ if !is_in_script => Err(Omitted::Because("only its documents use it")),
                Use::Endpoint => self.add_host(engine, name),
                Use::Variable => self.add_variable(engine, name),
                Use::Read => self.add_path(engine, name, Access::Read),
                Use::Write => self.add_path(engine, name, Access::Write),
                Use::Network | Use::Host | Use::Program => Ok(()),
            };
            match added {
                Err(Omitted::Sensitive) => sensitive += 1,
                Err(Omitted::Because(why)) => self.note(format!("Left out `{}`: {why}", excerpt(name))),
                Ok(()) | Err(Omitted::Needless) => {}
            }
        }
        if sensitive > 0 {
            self.note(format!(
                "Left out {} that may hold secrets or settings; `skillbridge scan` shows all",
                count(sensitive, "path")
            ));
        }
    }

    /// Removes each path that another one already covers.
    fn drop_nested_paths(&mut self) {
        let is_within = |path: &String, others: &BTreeSet<String>| {
            Path::new(path).ancestors().skip(1).any(|above| others.contains(&slashed(above)))
        };
        let (read, write) = (self.read.clone(), self.write.clone());
        self.write.retain(|path| !is_within(path, &write));
        self.read.retain(|path| !is_within(path, &read) && !is_within(path, &write) && !write.contains(path));
    }

    fn note_risks(&mut self, subject: &Subject, needs: &BTreeSet<Need>) {
        let uses = |kind| needs.iter().any(|need| need.kind == kind && need.is_in_script);
        if uses(Use::Network) && !uses(Use::Endpoint) {
            self.note(
                "It uses the network, and its code names no host. A run will say which was refused".into(),
            );
        }
        if !self.hosts.is_empty() && self.secrets.len() > self.bound_secrets.len() {
            self.note("Each of these hosts could be sent each secret that has no `hosts` of its own".into());
        }
        if self.bound_secrets.iter().any(|secret| secret.hosts.len() > 1) {
            self.note("Remove from a secret's `hosts` each one that should not get its value".into());
        }
        if let Some(high) = subject.open_findings().find(|finding| finding.severity == Severity::High) {
            self.note(format!("It stays blocked by a high finding, `{}`; see `skillbridge lint`", high.rule));
        }
        if !subject.inspection.is_complete() {
            self.note("The scanner could not read all of it, so this may be too little".into());
        }
    }

    fn add_observed(&mut self, seen: &Observation, known: &Capabilities, needs: &mut BTreeSet<Need>) {
        let script = excerpt(&seen.script);
        if let Coverage::NotExercised(why) | Coverage::NotObserved(why) = &seen.coverage {
            self.note(format!("`{script}` may need more than was seen: {why}"));
        }
        let Some(more) = seen.needs(known) else {
            return self.note(format!("When `{script}` was run, it went for secrets or settings, so nothing that it asked for then is proposed; see `skillbridge lint --observe`"));
        };
        for host in &seen.hosts {
            let hidden = seen.hidden_hosts.contains(host).then_some(", and no file of the skill names that");
            let portless = (!host.contains(':')).then_some("; its port was not seen");
            if let Some(more) = hidden.into_iter().chain(portless).map(String::from).reduce(|a, b| a + &b) {
                self.note(format!("`{script}` asked for {} when it was run{more}", excerpt(host)));
            }
        }
        needs.extend(more);
    }

    fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    fn note_ceiling(&mut self, engine: &PolicyEngine, grant: Grant) {
        if let Some(Origin::File(at)) =
            engine.exceeded(grant).binding(LayerRank::LOWEST).map(|bound| bound.origin)
        {
            self.note(format!(
                "This goes beyond the ceiling in {}, so all of it counts only there or above",
                at.file.display()
            ));
        }
    }

    fn add_host(&mut self, engine: &PolicyEngine, name: &str) -> Result<(), Omitted> {
        let endpoint = Endpoint::parse(name, None)
            .map_err(|_| Omitted::Because("its host or port is only known when it runs"))?;
        let pattern = HostPattern::read(&endpoint.to_string()).map_err(Omitted::Because)?;
        if pattern.is_loopback() {
            self.note(format!("{pattern} is a service on this machine"));
        } else if endpoint.host.parse().is_ok_and(|address: IpAddr| is_private(address)) {
            return Err(Omitted::Because("it is a private address"));
        }
        self.note_ceiling(engine, Grant::Hosts(&pattern));
        self.hosts.insert(pattern.to_string());
        Ok(())
    }

    fn add_variable(&mut self, engine: &PolicyEngine, name: &str) -> Result<(), Omitted> {
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        if is_set_by_sandbox(name) || !is_name {
            return Err(Omitted::Needless);
        }
        if steers_programs(name) {
            return Err(Omitted::Because("it steers programs, or leads to your keys"));
        }
        let is_secret = secrets::is_secret(name);
        self.note_ceiling(engine, if is_secret { Grant::Secret(name) } else { Grant::Variable(name) });
        if is_secret { &mut self.secrets } else { &mut self.env }.insert(name.into());
        Ok(())
    }
}
