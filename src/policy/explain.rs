//! Puts a built-in denial into words: the cause, the line behind it, and the smallest remedy.

use std::collections::BTreeSet;

use super::ceiling::Gift;
use super::origin::{Origin, Set};
use super::seat::Seat;
use super::settings::Settings;
use super::{Action, Audience, Gate, Subject};
use crate::base::problem::{Location, Position};
use crate::base::words::{excerpt, shell_word};
use crate::scan::Severity;
use crate::skill::{File, Tool};

pub(super) struct Explanation {
    pub(super) reason: String,
    pub(super) remedy: String,
    /// The setting that the policy tested, if there is one.
    pub(super) origin: Option<Origin>,
}

fn explanation(reason: String, remedy: impl Into<String>, origin: Option<&Origin>) -> Option<Explanation> {
    Some(Explanation { reason, remedy: remedy.into(), origin: origin.cloned() })
}

/// The first list of each kind that leaves a file out.
pub(super) struct Unlisted<'a> {
    skill: Option<Position>,
    resources: Option<&'a Origin>,
    extensions: Option<&'a Origin>,
    scripts: Option<&'a Origin>,
}

impl<'a> Unlisted<'a> {
    pub(super) fn new(subject: &Subject, file: &File, settings: &'a Settings) -> Self {
        fn first<T>(lists: &[Set<T>], has: impl Fn(&T) -> bool) -> Option<&Origin> {
            lists.iter().find(|list| !has(&list.value)).map(|list| &list.origin)
        }
        let path = file.path.folded();
        let own = subject.skill.header.rights.read.as_ref();
        Self {
            skill: own.filter(|globs| !globs.value.matches(&path)).map(|globs| globs.position),
            resources: first(&settings.resources_allow, |globs| globs.matches(&path)),
            extensions: first(&settings.allowed_extensions, |list| has_extension(list, file)),
            scripts: first(&settings.scripts_allow, |list| list.contains(&path)),
        }
    }

    pub(super) fn keys(&self, action: Action) -> Vec<&'static str> {
        let reading = action == Action::ReadResource;
        let keys = [
            ("permissions.read", reading && self.skill.is_some()),
            ("resources.allow", reading && self.resources.is_some()),
            ("resources.allowedExtensions", reading && self.extensions.is_some()),
            ("scripts.allow", action == Action::RunScript && self.scripts.is_some()),
        ];
        keys.into_iter().filter_map(|(key, unlisted)| unlisted.then_some(key)).collect()
    }
}

fn has_extension(list: &BTreeSet<String>, file: &File) -> bool {
    file.path.extensions().iter().any(|extension| list.contains(extension))
}

/// For a built-in policy about a skill or one of its files.
pub(super) fn about_file(
    policy: &str,
    action: Action,
    subject: &Subject,
    file: &File,
    gate: &Gate,
) -> Option<Explanation> {
    let settings = &gate.settings;
    let (path, rights) = (&file.path, &subject.skill.header.rights);
    let unlisted = Unlisted::new(subject, file, settings);
    let tool = if action == Action::RunScript { Tool::RunScript } else { Tool::ReadResource }.name();
    let own = |at: Position| {
        Origin::File(Location { column: None, ..at.in_file(&subject.skill.folder.skill_md()) })
    };
    match policy {
        "denied-tools" => explanation(
            format!("Tool is denied by skill metadata: {tool}"),
            format!("remove {tool} from the skill's `denied-tools`"),
            Some(&own(rights.denied_tools.as_ref()?.position)),
        ),
        "allowed-tools" => explanation(
            format!("Tool is not allowed by skill metadata: {tool}"),
            format!("add {tool} to the skill's `allowed-tools`"),
            Some(&own(rights.allowed_tools.as_ref()?.position)),
        ),
        "skill-read-list" => explanation(
            format!("`{path}` is outside the skill's `permissions.read`"),
            format!("add `{path}` to the skill's `permissions.read`"),
            Some(&own(unlisted.skill?)),
        ),
        "skill-execute" => explanation(
            "the skill's `permissions.execute` is false".into(),
            "set `permissions.execute: true` in the skill",
            Some(&own(rights.execute.as_ref()?.position)),
        ),
        "model-invocation" | "model-invocation-of-files" => explanation(
            "the skill has `disable-model-invocation`".into(),
            "the user can activate it by its id",
            Some(&own(rights.not_for_models?)),
        ),
        "policy-read-list" => explanation(
            format!("`{path}` is outside `resources.allow`"),
            format!("add `{path}` to `resources.allow`"),
            unlisted.resources,
        ),
        "denied-extensions" => explanation(
            format!("`{path}` has an extension in `resources.deniedExtensions`"),
            "remove its extension from `resources.deniedExtensions`",
            settings
                .denied_extensions
                .iter()
                .find(|list| has_extension(&list.value, file))
                .map(|list| &list.origin),
        ),
        "allowed-extensions" => explanation(
            format!("`{path}` has no extension in `resources.allowedExtensions`"),
            "add its extension to `resources.allowedExtensions`",
            unlisted.extensions,
        ),
        "sensitive-files" => explanation(
            "Resource is denied by default sensitive resource policy".into(),
            format!("no policy serves a file with such a name; if `{path}` holds no secret, rename it"),
            None,
        ),
        "binary-files" => explanation(
            format!("`{path}` is binary"),
            "set `resources.allowBinary: true` in the policy",
            Some(&settings.allow_binary.origin),
        ),
        "file-size" => explanation(
            format!(
                "`{path}` has {} bytes, and `resources.maxFileBytes` is {}",
                file.size, settings.max_file_bytes.value
            ),
            format!("raise `resources.maxFileBytes` to {}", file.size),
            Some(&settings.max_file_bytes.origin),
        ),
        "script-list" => explanation(
            format!("`{path}` is not in `scripts.allow`"),
            format!("add `{path}` to `scripts.allow`"),
            unlisted.scripts,
        ),
        "scripts-folder" => explanation(
            format!("`{path}` is not in the skill's scripts/ folder"),
            format!("name `{path}` in `scripts.allow` of an approved policy"),
            None,
        ),
        "scripts-switch" if settings.organisations_switch.is_none() => explanation(
            "scripts are disabled".into(),
            "add --enable-scripts to the skillbridge command, or set `scripts.enabled: true` in the policy",
            Some(&settings.scripts_enabled.origin),
        ),
        "script-trust" => low_trust(
            gate,
            subject,
            &format!("scripts need `{}` ({})", settings.minimum_trust.value, settings.minimum_trust.origin),
            settings.minimum_trust.value,
        ),
        "untrusted-skills" | "untrusted-files" => {
            low_trust(gate, subject, "such a skill is never activated", crate::skill::Trust::Community)
        }
        "drifted-skills" | "drifted-files" => {
            let drift = subject.standing.provenance.drift.as_ref()?;
            explanation(
                drift.message.clone(),
                &drift.remedy,
                drift.location.clone().map(Origin::File).as_ref(),
            )
        }
        "high-findings" | "high-findings-on-activation" => high_finding(gate, subject, "lint"),
        _ => about_reach(policy, path.as_str(), settings),
    }
}

fn low_trust(
    gate: &Gate,
    subject: &Subject,
    consequence: &str,
    needed: crate::skill::Trust,
) -> Option<Explanation> {
    let trust = &subject.standing.trust;
    let remedy = if subject.standing.self_lowered {
        "the skill lowers its own trust: change `trust` in its frontmatter".to_owned()
    } else if let Some(bound) = gate.exceeded(Gift::Trust(needed)).binding(Seat::LOWEST) {
        bound.remedy()
    } else {
        let (id, digest) = (quoted(&subject.skill.ids.declared), subject.inspection.snapshot.digest);
        let by_flag = match trust.origin {
            Origin::Flag { flag: "install" | "install --trust" }
                if subject.standing.provenance.source.is_some() =>
            {
                format!(
                    "run `skillbridge install --skill {} --trust {needed}`; or ",
                    shell_word(&subject.skill.folder.name())
                )
            }
            _ => String::new(),
        };
        format!(
            "{by_flag}in an approved policy, add `skills: {{ {id}: {{ digest: \"{digest}\", trust: {needed} }} }}`, and lift any entry that lowers it"
        )
    };
    explanation(
        format!("the skill's trust is `{}`, and {consequence}", trust.value),
        remedy,
        Some(&trust.origin),
    )
}

/// `command` is the one that shows the finding.
pub(super) fn high_finding(gate: &Gate, subject: &Subject, command: &str) -> Option<Explanation> {
    let mut findings = subject.unwaived(Audience::Gate).filter(|finding| finding.severity == Severity::High);
    let first = findings.next()?;
    // A model reads this, and a file's name could be a sentence for it.
    let path = if first.path.len() > 80 || first.path.contains(char::is_whitespace) {
        "a file"
    } else {
        &first.path
    };
    let more = match findings.count() {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    let (id, digest) = (quoted(&subject.skill.ids.declared), subject.inspection.snapshot.digest);
    let barred = gate.exceeded(Gift::Waiver).binding(Seat::LOWEST);
    let place = barred.map_or("an approved policy".into(), |bound| {
        format!("the policy that bars lower layers' waivers ({})", bound.origin)
    });
    explanation(
        format!(
            "the skill has a high finding, `{}` at {}:{}:{}{more}",
            first.rule, path, first.line, first.column
        ),
        format!(
            "read it with `skillbridge {command}`; if it is harmless, add to `lint.waivers` of {place}: \
             {{ skill: {id}, digest: \"{digest}\", rule: {}, reason: \"…\" }}",
            first.rule
        ),
        None,
    )
}

/// A skill's own id, safe to paste into YAML.
fn quoted(id: &str) -> String {
    serde_json::Value::from(globset::escape(&excerpt(id))).to_string()
}

/// For what no policy permits.
pub(super) fn how_to_grant(action: Action, target: &str, worker: Option<&str>) -> String {
    let (flag, key) = match action {
        Action::Install | Action::Uninstall => {
            let action = action.name();
            return format!(
                "the user can run `skillbridge {action}`, or let models do so with `permit (principal, action == Action::\"{action}\", resource);` in an approved policy"
            );
        }
        Action::Dispatch => {
            return format!(
                "give `workers.{target}` its model's `hosts` and `secrets` in your own policy, or in an approved one"
            );
        }
        Action::UseTool => return format!("give `workers.{}` an entry", worker.unwrap_or_default()),
        Action::Connect => ("host", "hosts"),
        Action::WritePath => ("write", "write"),
        Action::UseEnv => ("env", "env"),
        _ => ("read", "read"),
    };
    match worker {
        Some(worker) => format!("add {} to `workers.{worker}.{key}`", shell_word(target)),
        None => format!("pass --allow-{flag} {}, or add it to a skill's `{key}`", shell_word(target)),
    }
}

impl Explanation {
    /// No flag grants a worker anything.
    pub(super) fn for_worker(self, worker: Option<&str>, policy: &str, action: Action, target: &str) -> Self {
        if worker.is_none() || !matches!(policy, "protected-names" | "workspace-secrets") {
            return self;
        }
        Self { remedy: format!("if that is meant, {}", how_to_grant(action, target, worker)), ..self }
    }
}

/// For a built-in policy about a command, a path or a host.
pub(super) fn about_reach(policy: &str, target: &str, settings: &Settings) -> Option<Explanation> {
    let name_it = |flag| format!("if that is meant, name it: {flag} {}", shell_word(target));
    match policy {
        "protected-paths" => explanation(
            format!("writing to {target} could change skillbridge's own policy, approvals or audit log"),
            "grant a narrower folder, such as one project's and not the whole home",
            None,
        ),
        "protected-names" => explanation(
            format!("{target} decides what runs outside the sandbox"),
            name_it("--allow-write"),
            None,
        ),
        "workspace-secrets" => explanation(
            format!("{target} has a name under which secrets are kept"),
            name_it("--allow-read"),
            None,
        ),
        "private-addresses" => explanation(
            format!("{target} leads to a loopback, private or link-local address"),
            "if that is meant, also name the address itself with --allow-host or in `hosts`",
            None,
        ),
        "scripts-switch" | "commands-switch" => explanation(
            "your organisation has disabled scripts and commands".into(),
            "ask whoever keeps that policy; no flag overrides it",
            settings.organisations_switch.as_ref(),
        ),
        "observation" => explanation(
            "a script that is being observed gets no grant".into(),
            "run it with `skillbridge run` once you trust it",
            None,
        ),
        "network-switch" => explanation(
            "`network.enabled` is false".into(),
            "remove `network.enabled: false`",
            Some(&settings.network_enabled.origin),
        ),
        "sandbox-tier" => explanation(
            "policy requires the `namespaces` tier, and this run would have `landlock`".into(),
            "unset SKILLBRIDGE_SANDBOX, or see `skillbridge doctor` for why namespaces are refused here",
            Some(&settings.require_namespaces.origin),
        ),
        _ => None,
    }
}
