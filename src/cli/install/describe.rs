//! Describes the skills of a store or a source on the terminal.

use serde_json::Value;
use skillbridge_base::words::{count, one_line, shell_word};
use skillbridge_install::{Installed, Package, Update};
use skillbridge_runtime::SkillInfo;
use skillbridge_scan::{Finding, Severity};
use skillbridge_skill::{DeclaredTool, Manifest, Trust};

use crate::cli::output::{BAD, BOLD, Output, PLAIN, Stream, WARNING};
use crate::cli::scan::capabilities;

const SHOWN_FINDINGS: usize = 20;

fn field(label: &str, value: impl std::fmt::Display, out: &mut Output) {
    out.print(Stream::Out, BOLD, label, format_args!(": {value}"));
}

fn optional_fields(manifest: &Manifest, out: &mut Output) {
    for (label, key) in [("License", "license"), ("Compatibility", "compatibility")] {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), one_line);
        if let Some(value) = manifest.frontmatter.get(key) {
            field(label, text(value), out);
        }
    }
}

fn tools(tools: &[DeclaredTool], out: &mut Output) {
    if !tools.is_empty() {
        out.print(Stream::Out, BOLD, "Tools", ":");
    }
    for tool in tools.iter() {
        out.line(format_args!("  {} - {}", tool.name, one_line(&tool.description)));
    }
}

fn findings(findings: &[Finding], adjective: &str, out: &mut Output) {
    let mut worst: Vec<_> = findings.iter().collect();
    worst.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    for Finding { severity, rule, path, line, message, .. } in worst.into_iter().take(SHOWN_FINDINGS) {
        let style = match severity {
            Severity::Low => PLAIN,
            Severity::Medium => WARNING,
            _ => BAD,
        };
        let label = format!("  {adjective}{}[{rule}]", severity.name());
        out.print(Stream::Out, style, &label, format_args!(": {path}:{line}: {message}"));
    }
    if findings.len() > SHOWN_FINDINGS {
        out.line(format_args!("  and {} more (see --json)", findings.len() - SHOWN_FINDINGS));
    }
}

fn source(Package { source, reference, commit, version, .. }: &Package) -> String {
    let reference =
        reference.as_ref().filter(|reference| version.as_ref().or(commit.as_ref()) != Some(reference));
    let source = reference.map_or_else(|| source.clone(), |reference| format!("{source}@{reference}"));
    let short = commit.as_ref().map(|commit| commit.chars().take(12).collect());
    version
        .clone()
        .or(short)
        .map_or_else(|| source.clone(), |revision: String| format!("{source} at {revision}"))
}

/// A signature that fails is among the findings.
fn signature(skill: &SkillInfo, out: &mut Output) {
    if let Some(signature) = &skill.signature {
        crate::cli::sign::describe_signer(signature, out);
        out.lines(signature.unaccepted.iter().map(|problem| format!("  {}", problem.message)));
    }
}

/// Prints the scanner's findings and the skill's capabilities.
fn scan(package: &Package, out: &mut Output) {
    let skill = &package.skill;
    signature(skill, out);
    findings(&skill.findings, "", out);
    capabilities(&skill.capabilities, "", out);
    if !skill.complete {
        out.line("  some files could not be analysed in full");
    }
    out.warn_all(&package.warnings);
}

fn counts(package: &Package) -> String {
    format!(
        "{}, {}",
        count(package.skill.files.len(), "file"),
        count(package.skill.findings.len(), "finding")
    )
}

pub(super) fn previewed(package: &Package, out: &mut Output) {
    let Package { name, skill, decision, dependencies, .. } = package;
    field("Name", name, out);
    field("Description", one_line(&skill.manifest.description), out);
    optional_fields(&skill.manifest, out);
    tools(&package.tools, out);
    field("Source", source(package), out);
    field("Trust", skill.trust, out);
    if !dependencies.is_empty() {
        field("Dependencies", dependencies.join(", "), out);
    }
    field("Scan", counts(package), out);
    scan(package, out);
    if decision.allowed {
        field("Policy", "admits it", out);
    } else {
        out.describe(Stream::Out, &skillbridge_runtime::Error::Denied(decision.clone().into()));
    }
}

/// Describes a skill that is about to be installed.
pub(super) fn candidate(package: &Package, out: &mut Output) {
    out.print(
        Stream::Out,
        BOLD,
        &package.name,
        format_args!(" from {} ({})", source(package), counts(package)),
    );
    scan(package, out);
}

/// The next steps after an install. `flags` name the store. When many skills are installed, only the
/// last one's note gives the command that raises trust.
pub(super) fn notes(
    Package { name, skill, dependencies, .. }: &Package,
    has_dependencies: bool,
    flags: &str,
    is_one_of_many: bool,
) -> Vec<String> {
    let again = format!("skillbridge install{flags} --skill {}", shell_word(name));
    let trust = match skill.trust {
        Trust::Community if is_one_of_many => {
            Some("its trust is `community`, so its scripts stay off".into())
        }
        Trust::Community => Some(format!(
            "its trust is `community`, so its scripts stay off; `skillbridge allow {}` asks about all that they need, and `{again} --trust local` raises only the trust",
            shell_word(name)
        )),
        Trust::Untrusted => Some("its trust is `untrusted`, so it is never activated".into()),
        _ => None,
    };
    let lacking = !has_dependencies && !dependencies.is_empty();
    let lacking = lacking.then(|| {
        format!("it has {} dependencies; `{again} --deps` installs them", dependencies.join(" and "))
    });
    let has_none = (has_dependencies && dependencies.is_empty() && !is_one_of_many).then(|| {
        format!("it declares no dependencies, so --deps installed none; `skillbridge allow {}` finds those that it documents", shell_word(name))
    });
    trust.into_iter().chain(lacking).chain(has_none).collect()
}

/// Says where a folder with local edits was moved.
pub(super) fn kept(copy: Option<&std::path::Path>, out: &mut Output) {
    if let Some(copy) = copy {
        out.print(
            Stream::Out,
            WARNING,
            "  kept",
            format_args!(": the folder as it was is now in {}", copy.display()),
        );
    }
}

pub(super) fn update(update: &Update, out: &mut Output) {
    let package = &update.package;
    out.print(Stream::Out, BOLD, &package.name, format_args!(" from {}", source(package)));
    let files: Vec<_> = update.files.files().collect();
    for (kind, file) in files.iter().take(SHOWN_FINDINGS) {
        out.line(format_args!("  {}: {file}", if *kind == "missing" { "removed" } else { kind }));
    }
    if files.len() > SHOWN_FINDINGS {
        out.line(format_args!("  and {} more files (see --json)", files.len() - SHOWN_FINDINGS));
    }
    signature(&package.skill, out);
    if update.has_other_signer {
        let now = package.skill.signature.as_ref().and_then(|own| own.signer.as_deref());
        let [then, now] = [update.earlier_signer.as_deref(), now].map(|name| name.unwrap_or("none"));
        out.print(Stream::Out, WARNING, "  the signer", format_args!(" changes from {then} to {now}"));
    }
    findings(&update.new_findings, "new ", out);
    capabilities(&update.new_capabilities, "new ", out);
    if files.is_empty() {
        out.line("  its files are as they were locked");
    }
    if update.has_other_source {
        out.print(
            Stream::Out,
            WARNING,
            "  the lock",
            " names a source, ref or path that you have not installed it from",
        );
    }
    if update.replaces_edits {
        out.print(
            Stream::Out,
            WARNING,
            "  local edits",
            " would be moved to the state folder; `skillbridge verify` names them",
        );
    }
    out.warn_all(&package.warnings);
}

pub(super) fn installed(installed: &Installed, out: &mut Output) {
    field("Name", &installed.name, out);
    field("Description", one_line(&installed.description), out);
    if let Some(skill) = &installed.skill {
        optional_fields(&skill.manifest, out);
    }
    field("Status", installed.status, out);
    field("Installed At", installed.installed_at.as_deref().unwrap_or("unknown"), out);
    field("Root Path", installed.root_path.display(), out);
    if let Some(source) = &installed.source {
        field("Source", source, out);
    }
    if let Some(skill) = &installed.skill {
        field("Trust", skill.trust, out);
        skill.signature.iter().for_each(|signature| field("Signature", signature.describe(), out));
    }
    tools(&installed.tools, out);
    if let Some(body) = &installed.body {
        out.print(Stream::Out, BOLD, "Content", ":");
        out.content(format!("{body}\n").as_bytes());
    }
    out.warn_all(&installed.problem);
}
