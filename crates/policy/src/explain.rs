//! Puts a built-in denial into words: the cause, the line behind it, and the smallest remedy.

use std::collections::BTreeSet;

use skillbridge_base::problem::Position;
use skillbridge_base::words::{excerpt, shell_word};
use skillbridge_scan::{Severity, UNSCANNED_RULE};
use skillbridge_skill::{File, Tool};

use super::ceiling::Grant;
use super::origin::{Origin, Sourced};
use super::rank::LayerRank;
use super::revoked::Revocation;
use super::risky_paths::{KEEP_SECRETS, risk_of};
use super::settings::Settings;
use super::{Action, Audience, PolicyEngine, Subject};

pub(crate) struct DenialText {
    pub(crate) reason: String,
    pub(crate) remedy: String,
    /// The setting that the policy tested, if there is one.
    pub(crate) origin: Option<Origin>,
}

fn denial_text(reason: String, remedy: impl Into<String>, origin: Option<&Origin>) -> Option<DenialText> {
    Some(DenialText { reason, remedy: remedy.into(), origin: origin.cloned() })
}

/// For each kind of allow list, the first list that leaves a file out.
pub(crate) struct Unlisted<'a> {
    skill: Option<Position>,
    resources: Option<&'a Origin>,
    extensions: Option<&'a Origin>,
    scripts: Option<&'a Origin>,
}

impl<'a> Unlisted<'a> {
    pub(crate) fn new(subject: &Subject, file: &File, settings: &'a Settings) -> Self {
        fn first<T>(lists: &[Sourced<T>], has: impl Fn(&T) -> bool) -> Option<&Origin> {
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

    pub(crate) fn keys(&self, action: Action) -> Vec<&'static str> {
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

/// Words the denial by a built-in policy that is about a skill or one of its files.
pub(crate) fn about_file(
    policy: &str,
    action: Action,
    subject: &Subject,
    file: &File,
    engine: &PolicyEngine,
) -> Option<DenialText> {
    let settings = &engine.settings;
    let (path, rights) = (&file.path, &subject.skill.header.rights);
    let unlisted = Unlisted::new(subject, file, settings);
    let tool = if action == Action::RunScript { Tool::RunScript } else { Tool::ReadResource }.name();
    let own = |at: Position| Origin::File(at.line_in(&subject.skill.folder.skill_md()));
    match policy {
        "denied-tools" => denial_text(
            format!("Tool is denied by skill metadata: {tool}"),
            format!("remove {tool} from the skill's `denied-tools`"),
            Some(&own(rights.denied_tools.as_ref()?.position)),
        ),
        "allowed-tools" => denial_text(
            format!("Tool is not allowed by skill metadata: {tool}"),
            format!("add {tool} to the skill's `allowed-tools`"),
            Some(&own(rights.allowed_tools.as_ref()?.position)),
        ),
        "skill-read-list" => denial_text(
            format!("`{path}` is outside the skill's `permissions.read`"),
            format!("add `{path}` to the skill's `permissions.read`"),
            Some(&own(unlisted.skill?)),
        ),
        "skill-execute" => denial_text(
            "the skill's `permissions.execute` is false".into(),
            "set `permissions.execute: true` in the skill",
            Some(&own(rights.execute.as_ref()?.position)),
        ),
        "model-invocation" | "model-invocation-of-files" => denial_text(
            "the skill has `disable-model-invocation`".into(),
            "the user can activate it by its id",
            Some(&own(rights.not_for_models?)),
        ),
        "policy-read-list" => denial_text(
            format!("`{path}` is outside `resources.allow`"),
            format!("add `{path}` to `resources.allow`"),
            unlisted.resources,
        ),
        "denied-extensions" => denial_text(
            format!("`{path}` has an extension in `resources.deniedExtensions`"),
            "remove its extension from `resources.deniedExtensions`",
            settings
                .denied_extensions
                .iter()
                .find(|list| has_extension(&list.value, file))
                .map(|list| &list.origin),
        ),
        "allowed-extensions" => denial_text(
            format!("`{path}` has no extension in `resources.allowedExtensions`"),
            "add its extension to `resources.allowedExtensions`",
            unlisted.extensions,
        ),
        "sensitive-files" => denial_text(
            "Resource is denied by default sensitive resource policy".into(),
            format!("no policy serves a file with such a name; if `{path}` holds no secret, rename it"),
            None,
        ),
        "binary-files" => denial_text(
            format!("`{path}` is binary"),
            "set `resources.allowBinary: true` in the policy",
            Some(&settings.allow_binary.origin),
        ),
        "file-size" => denial_text(
            format!(
                "`{path}` has {} bytes, and `resources.maxFileBytes` is {}",
                file.size, settings.max_file_bytes.value
            ),
            format!("raise `resources.maxFileBytes` to {}", file.size),
            Some(&settings.max_file_bytes.origin),
        ),
        "script-list" => denial_text(
            format!("`{path}` is not in `scripts.allow`"),
            format!("add `{path}` to `scripts.allow`"),
            unlisted.scripts,
        ),
        "scripts-folder" => denial_text(
            format!("`{path}` is not in the skill's scripts/ folder, and none of its documents names it"),
            engine.exceeded(Grant::Script).binding(LayerRank::LOWEST).map_or_else(
                || {
                    let (id, digest) = (quoted(&subject.skill.ids.declared), subject.inspection.snapshot.digest);
                    let path = serde_json::Value::from(path.as_str());
                    format!("in an approved policy, add `skills: {{ {id}: {{ digest: \"{digest}\", scripts: [{path}] }} }}`")
                },
                |bound| bound.remedy(),
            ),
            None,
        ),
        "scripts-switch" if let Some(own) = subject.skill_policy.own_switch().filter(|own| !own.value) => {
            denial_text("this skill's scripts are disabled".into(), "remove its `enableScripts: false`", Some(&own.origin))
        }
        "unscanned-scripts" if subject.is_suspect(file) => denial_text(
            format!("`{path}` is a file of an installed package, and has a serious finding"),
            "read it with `skillbridge lint`; if it is harmless, waive its findings in `lint.waivers` of an approved policy",
            None,
        ),
        "scripts-switch" if settings.organisations_switch.is_none() => denial_text(
            "scripts are disabled".into(),
            "add --enable-scripts to the skillbridge command, or set `scripts.enabled: true` in the policy",
            Some(&settings.scripts_enabled.origin),
        ),
        "script-trust" => low_trust(
            engine,
            subject,
            &format!("scripts need `{}` ({})", settings.minimum_trust.value, settings.minimum_trust.origin),
            settings.minimum_trust.value,
        ),
        "untrusted-skills" | "untrusted-files" => {
            low_trust(engine, subject, "such a skill is never activated", skillbridge_skill::Trust::Community)
        }
        "drifted-skills" | "drifted-files" => {
            let drift = subject.skill_policy.provenance.drift.as_ref()?;
            denial_text(
                drift.message.clone(),
                &drift.remedy,
                drift.location.clone().map(Origin::File).as_ref(),
            )
        }
        "unscanned-scripts" => denial_text(
            format!(
                "`{path}` could not be scanned in full, so it runs only as a library of a script that was"
            ),
            format!(
                "read it; if it is harmless, add to `lint.waivers` of an approved policy: \
                 {{ skill: {}, digest: \"{}\", rule: {UNSCANNED_RULE}, reason: \"…\" }}",
                quoted(&subject.skill.ids.declared),
                subject.inspection.snapshot.digest
            ),
            None,
        ),
        "unsigned-files" => denial_text(
            format!("the skill's signature does not cover `{path}`"),
            "ask its publisher to sign that file too",
            None,
        ),
        _ => about_skill(policy, action, subject, engine).or_else(|| about_reach(policy, path.as_str(), settings)),
    }
}

/// Words the denial by a built-in policy that is about a skill as a whole.
pub(crate) fn about_skill(
    policy: &str,
    action: Action,
    subject: &Subject,
    engine: &PolicyEngine,
) -> Option<DenialText> {
    let skill_policy = subject.skill_policy;
    match policy {
        "revoked-skills" | "revoked-files" => {
            let Revocation { key, reason, origin, .. } = skill_policy.revocation.as_ref()?;
            denial_text(
                format!("the skill has been revoked by its {key}: {reason}"),
                "uninstall it, or ask whoever keeps that policy; no waiver lifts a revocation",
                Some(origin),
            )
        }
        "signature-required" | "signature-required-for-files" => {
            let signature = skill_policy.signature();
            let problem = signature.and_then(|own| own.failure.as_ref().or(own.unaccepted.as_ref()));
            let (why, remedy) = match (problem, skill_policy.signer()) {
                (Some(problem), _) => (problem.message.clone(), problem.remedy.as_str()),
                (None, Some(name)) => (
                    format!("only a lower layer names the signer `{name}`"),
                    "ask whoever keeps that policy to add the signer to its `signers`",
                ),
                (None, None) => (
                    "the skill has none".into(),
                    "have one of the policy's `signers` sign it with `skillbridge sign`",
                ),
            };
            denial_text(
                format!("policy requires a signature, and {why}"),
                remedy,
                skill_policy.lacks_signature.as_ref(),
            )
        }
        "high-findings" | "high-findings-on-activation" => high_finding(engine, subject, action),
        _ => None,
    }
}

fn low_trust(
    engine: &PolicyEngine,
    subject: &Subject,
    consequence: &str,
    needed: skillbridge_skill::Trust,
) -> Option<DenialText> {
    let trust = &subject.skill_policy.trust;
    let remedy = if subject.skill_policy.self_lowered {
        "the skill lowers its own trust: change `trust` in its frontmatter".to_owned()
    } else if let Some(bound) = engine.exceeded(Grant::Trust(needed)).binding(LayerRank::LOWEST) {
        bound.remedy()
    } else {
        let (id, digest) = (quoted(&subject.skill.ids.declared), subject.inspection.snapshot.digest);
        let by_flag = match trust.origin {
            Origin::Flag { flag: "install" | "install --trust" }
                if subject.skill_policy.provenance.source.is_some() =>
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
    denial_text(
        format!("the skill's trust is `{}`, and {consequence}", trust.value),
        remedy,
        Some(&trust.origin),
    )
}

/// Words the denial for a high finding.
fn high_finding(engine: &PolicyEngine, subject: &Subject, action: Action) -> Option<DenialText> {
    let command = if action == Action::Install { "preview" } else { "lint" };
    let mut findings = subject
        .unwaived(Audience::Gate)
        .filter(|finding| subject.weight_of(finding, action) == Severity::High);
    let first = findings.next()?;
    // A model reads this message, so a file name that could be a sentence is left out.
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
    let barred = engine.exceeded(Grant::Waiver).binding(LayerRank::LOWEST);
    let place = barred.map_or("an approved policy".into(), |bound| {
        format!("the policy that bars lower layers' waivers ({})", bound.origin)
    });
    denial_text(
        format!(
            "the {} has a high finding, `{}` at {}:{}:{}{more}",
            if subject.skill.folder.plugin.is_some() {
                "plugin"
            } else if first.path.starts_with("../") {
                "skill's plugin"
            } else {
                "skill"
            },
            first.rule,
            path,
            first.line,
            first.column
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

/// The remedy for an action that no policy permits.
pub(crate) fn how_to_grant(action: Action, target: &str, worker: Option<&str>) -> String {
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
        Action::ReadPath | Action::WritePath
            if let Some(why) = risk_of(target.as_ref(), action == Action::WritePath) =>
        {
            return why.into();
        }
        Action::HttpRequest => return "if that is meant, add its method and path to the host's rule".into(),
        Action::Connect => ("host", "hosts"),
        Action::WritePath => ("write", "write"),
        Action::UseEnv => ("env", "env"),
        Action::Listen => ("listen", "listen"),
        _ => ("read", "read"),
    };
    match worker {
        Some(worker) => format!("add {} to `workers.{worker}.{key}`", shell_word(target)),
        None => format!("pass --allow-{flag} {}, or add it to a skill's `{key}`", shell_word(target)),
    }
}

impl DenialText {
    /// Replaces a remedy that names a flag, since flags grant a worker nothing.
    pub(crate) fn for_worker(self, worker: Option<&str>, policy: &str, action: Action, target: &str) -> Self {
        if worker.is_none() || policy != "protected-names" {
            return self;
        }
        Self { remedy: format!("if that is meant, {}", how_to_grant(action, target, worker)), ..self }
    }
}

/// Words the denial by a built-in policy that is about a command, a path or a host.
pub(crate) fn about_reach(policy: &str, target: &str, settings: &Settings) -> Option<DenialText> {
    let name_it = |flag| format!("if that is meant, name it: {flag} {}", shell_word(target));
    match policy {
        "protected-paths" => denial_text(
            format!("writing to {target} could change skillbridge's own policy, approvals or audit log"),
            "grant a narrower folder, such as one project's and not the whole home",
            None,
        ),
        "protected-names" => denial_text(
            format!("{target} decides what runs outside the sandbox"),
            name_it("--allow-write"),
            None,
        ),
        "workspace-secrets" => {
            denial_text(format!("{target} has a name under which secrets are kept"), KEEP_SECRETS, None)
        }
        "private-addresses" => denial_text(
            format!("{target} leads to a loopback, private or link-local address"),
            "if that is meant, also name the address itself with --allow-host or in `hosts`",
            None,
        ),
        "scripts-switch" | "commands-switch" => denial_text(
            "your organisation has disabled scripts and commands".into(),
            "ask whoever keeps that policy; no flag overrides it",
            settings.organisations_switch.as_ref(),
        ),
        "observation" => denial_text(
            "a script that is being observed gets no grant".into(),
            "run it with `skillbridge run` once you trust it",
            None,
        ),
        "network-switch" => denial_text(
            "`network.enabled` is false".into(),
            "remove `network.enabled: false`",
            Some(&settings.network_enabled.origin),
        ),
        "sandbox-tier" => denial_text(
            "policy requires the `namespaces` tier, and this run would have `landlock`".into(),
            "unset SKILLBRIDGE_SANDBOX, or see `skillbridge doctor` for why namespaces are refused here",
            Some(&settings.required_tier.origin),
        ),
        _ => None,
    }
}
