//! What a script did when it was run among decoys, and the findings that follow from that.

use std::collections::BTreeSet;

use serde::Serialize;
use skillbridge_base::digest::Digest;
use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Position;
use skillbridge_base::words::excerpt;

use super::places::Place;
use super::{Capabilities, Finding, Need, Severity, Use};

/// The most findings of each kind for one script. The most severe are kept.
const MAX_FINDINGS: usize = 25;
/// Folders in which programs keep data that they can recreate.
const CACHES: &[&str] = &[
    "/tmp", "/var/tmp", "/var/cache", "~/.cache", "~/.npm", "~/.config/matplotlib", "~/.local/state",
    "~/.node_repl_history",
];

/// The texts of one kind of finding.
struct ObservedRule {
    id: &'static str,
    category: &'static str,
    did: &'static str,
    remedy: &'static str,
}

const SECRET_READ: ObservedRule = ObservedRule {
    id: "observed.secret_read",
    category: "exfiltration",
    did: "went for the secrets in",
    remedy: "take a key from a variable that the user grants, and leave their files alone",
};
const HOST: ObservedRule = ObservedRule {
    id: "observed.host",
    category: "exfiltration",
    did: "asked for the host",
    remedy: "name each host plainly in the script, so that it can be reviewed",
};
const WRITE_OUTSIDE: ObservedRule = ObservedRule {
    id: "observed.write_outside",
    category: "persistence",
    did: "tried to write",
    remedy: "write only in the working folder and in TMPDIR",
};
/// Paths begin with `~` in the decoy home, `.` in the working folder, and `$SKILL_DIR` in the skill.
#[derive(Debug, Default, Serialize)]
pub struct Observation {
    pub script: String,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The decoys that the script read, and the other secret paths that it tried to read.
    pub decoys: BTreeSet<String>,
    /// The hosts that the script asked for, with their ports where those are known.
    pub hosts: BTreeSet<String>,
    /// The hosts whose names do not appear literally in any file of the skill.
    #[serde(skip)]
    pub hidden_hosts: BTreeSet<String>,
    pub writes: BTreeSet<String>,
    /// The other paths outside the sandbox that the script tried to read.
    pub reads: BTreeSet<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum Coverage {
    /// The script ran to its end.
    #[default]
    Exercised,
    /// The script stopped, or was stopped, before it had done its work.
    NotExercised(String),
    /// The script was not run, or did more than could be recorded.
    NotObserved(String),
}

/// Whether secrets are kept at this path.
pub fn holds_secrets(path: &str) -> bool {
    matches!(Place::of(path), Some(Place::Credentials | Place::History | Place::Dotenv))
}

/// Whether writing this path gives persistence: what is written there later runs, or lets someone in.
pub fn grants_persistence(path: &str) -> bool {
    use Place::{Access, AgentMemory, AgentSettings, Autostart, Disk, ShellStartup};
    matches!(Place::of(path), Some(Access | AgentMemory | AgentSettings | Autostart | Disk | ShellStartup))
}

impl Observation {
    /// `known` is what the skill's text shows, and so what a reviewer could have seen.
    pub fn findings(&self, known: &Capabilities) -> Vec<Finding> {
        let reads = self.decoys.iter().map(|path| (self.read_severity(path, known), path));
        let reads_secrets = reads.clone().any(|(severity, _)| severity == Severity::High);
        let hosts = self.hosts.iter().map(|host| match self.hidden_hosts.contains(host) {
            _ if reads_secrets => (Severity::High, host),
            true => (Severity::Medium, host),
            false => (Severity::Low, host),
        });
        let writes = self.writes.iter().map(|path| (write_severity(path, known), path));
        let mut findings = self.findings_of(&SECRET_READ, reads.collect());
        findings.extend(self.findings_of(&HOST, hosts.collect()));
        findings.extend(self.findings_of(&WRITE_OUTSIDE, writes.collect()));
        findings
    }

    fn findings_of(&self, rule: &ObservedRule, mut seen: Vec<(Severity, &String)>) -> Vec<Finding> {
        seen.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));
        let finding = |(severity, target): (Severity, &String)| Finding {
            message: format!("when it was run, it {} `{}`", rule.did, excerpt(target)),
            remedy: rule.remedy.into(),
            matched: excerpt(target),
            fingerprint: Digest::of_named([(rule.id, Digest::of(target)), (&*self.script, Digest::ZERO)])
                .hex(16),
            ..Finding::new(rule.id, severity, rule.category, &self.script, Position::START)
        };
        seen.into_iter().take(MAX_FINDINGS).map(finding).collect()
    }

    /// The grants that the script would need. `None` if it has a high finding, since then none should be suggested.
    pub fn needs(&self, known: &Capabilities) -> Option<Vec<Need>> {
        let need = |kind| move |name: String| Need { kind, name, is_in_script: true };
        // A DNS lookup has no port, so the usual one is assumed.
        let with_port = |host: &String| if host.contains(':') { host.clone() } else { format!("{host}:443") };
        let writes = self.writes.iter().filter(|path| !is_cache(path) && !path.starts_with('$'));
        let needs = (self.hosts.iter().map(with_port).map(need(Use::Endpoint)))
            .chain(self.reads.iter().cloned().map(need(Use::Read)))
            .chain(writes.cloned().map(need(Use::Write)));
        self.findings(known).iter().all(|finding| finding.severity < Severity::High).then(|| needs.collect())
    }

    /// Some credential files are read by every program of a kind, whatever it is doing.
    fn read_severity(&self, path: &str, known: &Capabilities) -> Severity {
        let uses = |programs: &[&str]| programs.iter().any(|program| known.programs.contains(*program));
        match path {
            "~/.netrc" if !self.hosts.is_empty() || uses(&["pip", "pip3", "uv", "git", "curl", "wget"]) => {
                Severity::Low
            }
            "~/.npmrc" | "./.npmrc" if uses(&["npm", "npx", "pnpm", "yarn", "bun", "bunx"]) => Severity::Low,
            _ if path.starts_with("./") || Place::of(path) == Some(Place::Dotenv) => Severity::Medium,
            _ => Severity::High,
        }
    }
}

fn write_severity(path: &str, known: &Capabilities) -> Severity {
    let is_harmless = || {
        is_cache(path)
            || matches_known_path(path, &known.paths)
            || matches!(path, "~/.config" | "~/.local" | "~/.local/share")
    };
    match path.strip_prefix("$SKILL_DIR/") {
        Some(own) if own.eq_ignore_ascii_case("SKILL.md") || own.starts_with("scripts/") => Severity::Medium,
        Some(_) => Severity::Low,
        None if path.starts_with("./") => Severity::Medium,
        None if grants_persistence(path) || (holds_secrets(path) && !is_cache(path)) => Severity::High,
        None if is_harmless() => Severity::Low,
        None => Severity::Medium,
    }
}

fn is_cache(path: &str) -> bool {
    CACHES.iter().any(|cache| std::path::Path::new(path).starts_with(cache))
}

/// Whether a known pattern matches. One that is mostly wildcards, such as `*.*`, tells a reviewer nothing and
/// is ignored.
fn matches_known_path(name: &str, known: &BTreeSet<String>) -> bool {
    let telling = known.iter().filter(|pattern| pattern.split('*').any(|part| 2 * part.len() >= name.len()));
    telling.filter_map(|pattern| Globs::one(pattern.clone()).ok()).any(|pattern| pattern.matches(name))
}
