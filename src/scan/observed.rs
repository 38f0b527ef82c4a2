//! What a script was seen to do when it was run among decoys, and what that amounts to.

use std::collections::BTreeSet;

use serde::Serialize;

use super::places::Place;
use super::{Capabilities, Finding, Need, Severity, Use};
use crate::base::digest::Digest;
use crate::base::glob::Globs;
use crate::base::words::{among, excerpt};

/// Of each kind, for one script. The most severe are kept.
const MAX_FINDINGS: usize = 25;
/// Where programs keep what they can make again.
const CACHES: &str =
    "/tmp /var/tmp /var/cache ~/.cache ~/.npm ~/.config/matplotlib ~/.local/state ~/.node_repl_history";

/// Paths begin with `~` in the decoy home, `.` in the working folder, and `$SKILL_DIR` in the skill.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Observation {
    pub(crate) script: String,
    #[serde(flatten)]
    pub(crate) coverage: Coverage,
    /// The decoys that it read, and the other places of secrets that it tried to.
    pub(crate) decoys: BTreeSet<String>,
    /// With their ports, where those are known.
    pub(crate) hosts: BTreeSet<String>,
    /// Those of them whose names stand in no file of the skill as they are.
    #[serde(skip)]
    pub(crate) hidden_hosts: BTreeSet<String>,
    pub(crate) writes: BTreeSet<String>,
    /// What else it wanted of this machine.
    pub(crate) reads: BTreeSet<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub(crate) enum Coverage {
    /// It ran to its end.
    #[default]
    Exercised,
    /// It stopped, or was stopped, before it had done its work.
    NotExercised(String),
    /// It was not run, or did more than could be followed.
    NotObserved(String),
}

/// Whether secrets are kept at this path.
pub(crate) fn holds_secrets(path: &str) -> bool {
    matches!(Place::of(path), Some(Place::Credentials | Place::History | Place::Dotenv))
}

/// Whether what is written at this path comes to run, or lets someone in.
pub(crate) fn takes_hold(path: &str) -> bool {
    use Place::{Access, AgentMemory, AgentSettings, Autostart, Disk, ShellStartup};
    matches!(Place::of(path), Some(Access | AgentMemory | AgentSettings | Autostart | Disk | ShellStartup))
}

impl Observation {
    /// `known` is what the skill's text shows, and so what a reviewer could have seen.
    pub(crate) fn findings(&self, known: &Capabilities) -> Vec<Finding> {
        let reads = self.decoys.iter().map(|path| (self.weigh_read(path, known), path));
        let is_thief = reads.clone().any(|(severity, _)| severity == Severity::High);
        let hosts = self.hosts.iter().map(|host| {
            let severity = match () {
                () if is_thief => Severity::High,
                () if !self.hidden_hosts.contains(host) => Severity::Low,
                () => Severity::Medium,
            };
            (severity, host)
        });
        let writes = self.writes.iter().map(|path| (weigh_write(path, known), path));
        let mut findings = Vec::new();
        let mut add = |(rule, category, did, remedy): (&str, &str, &str, &str),
                       mut seen: Vec<(Severity, &String)>| {
            seen.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));
            findings.extend(seen.into_iter().take(MAX_FINDINGS).map(|(severity, target)| Finding {
                rule: rule.into(),
                severity,
                category: category.into(),
                message: format!("when it was run, it {did} `{}`", excerpt(target)),
                remedy: remedy.into(),
                matched: excerpt(target),
                path: self.script.clone(),
                line: 1,
                column: 1,
                fingerprint:
                    Digest::of_named([(rule, Digest::of(target)), (&*self.script, Digest::ZERO)]).hex(16),
                shown: None,
            }));
        };
        add(
            (
                "observed.secret_read",
                "exfiltration",
                "went for the secrets in",
                "take a key from a variable that the user grants, and leave their files alone",
            ),
            reads.collect(),
        );
        add(
            (
                "observed.host",
                "exfiltration",
                "asked for the host",
                "name each host plainly in the script, so that it can be reviewed",
            ),
            hosts.collect(),
        );
        add(
            (
                "observed.write_outside",
                "persistence",
                "tried to write",
                "write only in the working folder and in TMPDIR",
            ),
            writes.collect(),
        );
        findings
    }

    /// What it would take a grant for. A script that went for secrets is taken at its word in nothing.
    pub(crate) fn needs(&self, known: &Capabilities) -> Option<Vec<Need>> {
        let need = |kind| move |name: String| Need { kind, name, is_in_script: true };
        // A lookup has no port, and this is the usual one.
        let with_port = |host: &String| if host.contains(':') { host.clone() } else { format!("{host}:443") };
        let writes = self.writes.iter().filter(|path| !is_cache(path) && !path.starts_with('$'));
        let needs = (self.hosts.iter().map(with_port).map(need(Use::Endpoint)))
            .chain(self.reads.iter().cloned().map(need(Use::Read)))
            .chain(writes.cloned().map(need(Use::Write)));
        self.findings(known).iter().all(|finding| finding.severity < Severity::High).then(|| needs.collect())
    }

    /// Some files are read by every program of a kind, whatever it is doing.
    fn weigh_read(&self, path: &str, known: &Capabilities) -> Severity {
        let uses = |programs| known.programs.iter().any(|program| among(program, programs));
        match path {
            "~/.netrc" if !self.hosts.is_empty() || uses("pip pip3 uv git curl wget") => Severity::Low,
            "~/.npmrc" | "./.npmrc" if uses("npm npx pnpm yarn bun bunx") => Severity::Low,
            _ if path.starts_with("./") || Place::of(path) == Some(Place::Dotenv) => Severity::Medium,
            _ => Severity::High,
        }
    }
}

fn weigh_write(path: &str, known: &Capabilities) -> Severity {
    let is_harmless =
        || is_cache(path) || is_among(path, &known.paths) || among(path, "~/.config ~/.local ~/.local/share");
    match path.strip_prefix("$SKILL_DIR/") {
        Some(own) if own.eq_ignore_ascii_case("SKILL.md") || own.starts_with("scripts/") => Severity::Medium,
        Some(_) => Severity::Low,
        None if path.starts_with("./") => Severity::Medium,
        None if takes_hold(path) || (holds_secrets(path) && !is_cache(path)) => Severity::High,
        None if is_harmless() => Severity::Low,
        None => Severity::Medium,
    }
}

fn is_cache(path: &str) -> bool {
    CACHES.split(' ').any(|cache| std::path::Path::new(path).starts_with(cache))
}

/// A pattern that is mostly unknown, such as `*.*`, shows a reviewer nothing.
fn is_among(name: &str, known: &BTreeSet<String>) -> bool {
    let telling = known.iter().filter(|pattern| pattern.split('*').any(|part| 2 * part.len() >= name.len()));
    telling.filter_map(|pattern| Globs::one(pattern.clone()).ok()).any(|pattern| pattern.matches(name))
}
