//! Drafts the least grant that a skill's scripts are seen to need. The skill's author wrote what this
//! reads, so whatever could do harm if it were approved unread is left out.

mod draft;
mod paths;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;

use serde::Serialize;
use skillbridge_sandbox::Access;

pub(crate) use self::draft::{Addition, Draft};
use super::ceiling::Gift;
use super::host::{Endpoint, HostPattern, is_private};
use super::seat::Seat;
use super::{Gate, Origin, Subject};
use crate::base::files::slashed;
use crate::base::words::{among, count, excerpt, holds_any};
use crate::scan::{Capabilities, Coverage, Need, Observation, Severity, Use};
use crate::skill::Trust;

/// The sandbox sets these itself.
const PROVIDED: &str = "HOME PATH TMPDIR TMP TEMP USER LOGNAME LANG PWD SHELL SKILL_DIR VIRTUAL_ENV HTTP_PROXY HTTPS_PROXY NO_PROXY";
/// These begin the names of variables that steer a program, or that are the gateway's own.
const STEERING: &str = "LD_ DYLD_ PYTHON PERL RUBY NODE_OPTIONS NODE_PATH JAVA_TOOL BASH_ENV GIT_ SSH_ GPG_ XDG_ ALL_PROXY SKILLBRIDGE_ OTEL_";
/// Parts of the names of secrets, and whole words of such names.
const SECRET_PARTS: &str =
    "KEY TOKEN SECRET PASS CREDENTIAL AUTH COOKIE SESSION WEBHOOK MNEMONIC PRIVATE CONNECTION";
const SECRET_WORDS: &str = "PAT PW PWD JWT DSN URI DB DATABASE POSTGRES PG MYSQL REDIS MONGO MONGODB AMQP";

#[derive(Debug, Default, Serialize)]
pub(crate) struct Suggestion {
    id: String,
    digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    trust: Option<Trust>,
    hosts: BTreeSet<String>,
    env: BTreeSet<String>,
    secrets: BTreeSet<String>,
    read: BTreeSet<String>,
    write: BTreeSet<String>,
    /// What was left out, and what to look at before approving.
    notes: BTreeSet<String>,
    #[serde(skip)]
    pub(crate) has_scripts: bool,
}

enum Omitted {
    /// Counted, and never named, so that nobody pastes it in.
    Sensitive,
    Because(&'static str),
    /// The sandbox gives it anyway.
    Needless,
}

impl Suggestion {
    pub(crate) fn new(gate: &Gate, subject: &Subject, observed: &[Observation]) -> Self {
        let Subject { skill, inspection, standing } = subject;
        let is_plain = skill.ids.unique.chars().all(|c| c.is_alphanumeric() || "-_./@".contains(c));
        let floor = gate.settings.minimum_trust.value;
        // What an entry gives now may be the very entry that this one replaces.
        let is_below = standing.trust().min(gate.settings.default_trust.value) < floor;
        let mut this = Self {
            id: if is_plain { &skill.ids.unique } else { &skill.ids.alias }.clone(),
            digest: inspection.snapshot.digest.to_string(),
            trust: is_below.then_some(floor),
            has_scripts: !inspection.snapshot.paths_in("scripts").is_empty(),
            ..Self::default()
        };
        this.trust.into_iter().for_each(|trust| this.note_ceiling(gate, Gift::Trust(trust)));

        let (mut sensitive, mut needs) = (0, inspection.notes.needs.clone());
        observed.iter().for_each(|seen| this.add_observed(seen, &inspection.capabilities, &mut needs));
        let needs = &needs;
        for Need { kind, name, is_in_script } in needs {
            let added = match kind {
                _ if !is_in_script
                    && needs.contains(&Need { kind: *kind, name: name.clone(), is_in_script: true }) =>
                {
                    Ok(())
                }
                _ if !is_in_script => Err(Omitted::Because("only its documents use it")),
                Use::Endpoint => this.add_host(gate, name),
                Use::Variable => this.add_variable(gate, name),
                Use::Read => this.add_path(gate, name, Access::Read),
                Use::Write => this.add_path(gate, name, Access::Write),
                Use::Network | Use::Host | Use::Program => Ok(()),
            };
            match added {
                Err(Omitted::Sensitive) => sensitive += 1,
                Err(Omitted::Because(why)) => this.note(format!("Left out `{}`: {why}", excerpt(name))),
                Ok(()) | Err(Omitted::Needless) => {}
            }
        }
        let is_within = |path: &String, others: &BTreeSet<String>| {
            Path::new(path).ancestors().skip(1).any(|above| others.contains(&slashed(above)))
        };
        let (read, write) = (this.read.clone(), this.write.clone());
        this.write.retain(|path| !is_within(path, &write));
        this.read.retain(|path| !is_within(path, &read) && !is_within(path, &write) && !write.contains(path));

        if sensitive > 0 {
            this.note(format!(
                "Left out {} that may hold secrets or settings; `skillbridge scan` shows all",
                count(sensitive, "path")
            ));
        }
        let uses = |kind| needs.iter().any(|need| need.kind == kind && need.is_in_script);
        if uses(Use::Network) && !uses(Use::Endpoint) {
            this.note(
                "It uses the network, and its code names no host. A run will say which was refused".into(),
            );
        }
        if !this.hosts.is_empty() && !this.secrets.is_empty() {
            this.note("Each of these hosts could be sent each of these secrets".into());
        }
        if let Some(high) = subject.open_findings().find(|finding| finding.severity == Severity::High) {
            this.note(format!("It stays blocked by a high finding, `{}`; see `skillbridge lint`", high.rule));
        }
        if !inspection.is_complete() {
            this.note("The scanner could not read all of it, so this may be too little".into());
        }
        this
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

    fn note_ceiling(&mut self, gate: &Gate, gift: Gift) {
        if let Some(Origin::File(at)) = gate.exceeded(gift).binding(Seat::LOWEST).map(|bound| bound.origin) {
            self.note(format!(
                "This goes beyond the ceiling in {}, so all of it counts only there or above",
                at.file.display()
            ));
        }
    }

    fn add_host(&mut self, gate: &Gate, name: &str) -> Result<(), Omitted> {
        let endpoint = Endpoint::parse(name, None)
            .map_err(|_| Omitted::Because("its host or port is only known when it runs"))?;
        let pattern = HostPattern::read(&endpoint.to_string()).map_err(Omitted::Because)?;
        if pattern.is_loopback() {
            self.note(format!("{pattern} is a service on this machine"));
        } else if endpoint.host.parse().is_ok_and(|address: IpAddr| is_private(address)) {
            return Err(Omitted::Because("it is a private address"));
        }
        self.note_ceiling(gate, Gift::Hosts(&pattern));
        self.hosts.insert(pattern.to_string());
        Ok(())
    }

    fn add_variable(&mut self, gate: &Gate, name: &str) -> Result<(), Omitted> {
        let upper = name.to_ascii_uppercase();
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        if among(&upper, PROVIDED) || !is_name {
            return Err(Omitted::Needless);
        }
        if upper == "ENV" || STEERING.split(' ').any(|start| upper.starts_with(start)) {
            return Err(Omitted::Because("it steers programs, or leads to your keys"));
        }
        let is_secret =
            holds_any(&upper, SECRET_PARTS) || upper.split('_').any(|word| among(word, SECRET_WORDS));
        self.note_ceiling(gate, if is_secret { Gift::Secret(name) } else { Gift::Variable(name) });
        if is_secret { &mut self.secrets } else { &mut self.env }.insert(name.into());
        Ok(())
    }
}
