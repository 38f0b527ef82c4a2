//! `policy.yaml`: its keys and their types.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::civil::Date;
use skillbridge_sandbox::{Access, Tier};

use super::grants::{self, PathGrant};
use super::host::HostPattern;
use super::nodes::{Field, Parsed, Section};
use super::origin::{Origin, Set};
use super::selector::Selector;
use crate::base::glob::Globs;
use crate::base::problem::Problem;
use crate::base::text;
use crate::base::words::fold;
use crate::base::yaml::{self, Value};
use crate::skill::{SkillPath, Trust};

const FORMAT_VERSION: u64 = 1;

/// What one layer says. An absent key says nothing.
#[derive(Debug, Default)]
pub(super) struct Document {
    pub(super) scripts_enabled: Option<Set<bool>>,
    pub(super) timeout_ms: Option<Set<u64>>,
    pub(super) max_output_bytes: Option<Set<u64>>,
    pub(super) memory_mb: Option<Set<u64>>,
    pub(super) max_file_mb: Option<Set<u64>>,
    pub(super) max_processes: Option<Set<u64>>,
    pub(super) require_namespaces: Option<Set<bool>>,
    /// Folded paths.
    pub(super) scripts_allow: Option<Set<BTreeSet<String>>>,
    pub(super) default_trust: Option<Set<Trust>>,
    pub(super) minimum_trust: Option<Set<Trust>>,
    pub(super) max_file_bytes: Option<Set<u64>>,
    pub(super) resources_allow: Option<Set<Globs>>,
    pub(super) allow_binary: Option<Set<bool>>,
    pub(super) allowed_extensions: Option<Set<BTreeSet<String>>>,
    pub(super) denied_extensions: Option<Set<BTreeSet<String>>>,
    pub(super) network_enabled: Option<Set<bool>>,
    pub(super) skills: Vec<SkillEntry>,
    pub(super) waivers: Vec<Waiver>,
}

#[derive(Debug)]
pub(super) struct SkillEntry {
    /// `None` for the operator's flags, which are about whichever skill runs.
    pub(super) selector: Option<Selector>,
    pub(super) origin: Origin,
    pub(super) trust: Option<Set<Trust>>,
    pub(super) paths: Vec<PathGrant>,
    pub(super) env: Vec<Set<String>>,
    pub(super) secrets: Vec<Set<String>>,
    pub(super) hosts: Vec<Set<HostPattern>>,
}

#[derive(Debug)]
pub(super) struct Waiver {
    pub(super) selector: Selector,
    pub(super) origin: Origin,
    pub(super) rule: String,
    pub(super) fingerprint: Option<String>,
    pub(super) reason: String,
    /// The last day on which it holds, in UTC.
    pub(super) expires: Option<Date>,
}

/// Lint's own checks that a waiver may name, beside the scanner's rules.
pub(crate) const SENSITIVE_FILE_RULE: &str = "sensitive-file";

pub(super) const ANCHOR_REMEDY: &str = "add `path:` (where the skill lies) or `digest:` (from `skillbridge scan --json`); any skill can take a name";

impl Document {
    /// Relative paths start at `base`.
    pub(super) fn parse(bytes: &[u8], file: &Path, base: &Path, built_in: bool) -> Parsed<Self> {
        let node = yaml::parse(&text::unix_lines(&text::decode(bytes).text)).map_err(|error| {
            let remedy =
                "indent with spaces, write each key once, and put quotes around globs that start with `*`";
            Problem::new("policy.invalid", format!("not valid YAML: {}", error.message), remedy)
                .at(error.position.in_file(file))
        })?;
        let top = Field::top(file, built_in, &node);
        let top = top.section(&[
            "version",
            "scripts",
            "sandbox",
            "trust",
            "resources",
            "network",
            "skills",
            "lint",
        ])?;
        if let Some(version) = top.get("version").filter(|version| version.positive() != Ok(FORMAT_VERSION)) {
            let what = format!(
                "is {}, and this skillbridge reads version {FORMAT_VERSION}",
                version.node.describe()
            );
            return Err(version.invalid(&what, "upgrade skillbridge, or write `version: 1`"));
        }
        let scripts = top.section(
            "scripts",
            &["enabled", "timeoutMs", "allow", "maxOutputBytes", "memoryMb", "maxFileMb", "maxProcesses"],
        )?;
        let trusts = top.section("trust", &["default", "minimumTrustForScripts"])?;
        let resources = top.section(
            "resources",
            &["maxFileBytes", "allow", "allowBinary", "allowedExtensions", "deniedExtensions"],
        )?;
        let skills = top.get("skills").map_or(Ok(Vec::new()), |skills| skills.entries())?;
        let lint = top.section("lint", &["waivers"])?;
        let no_waivers = lint.get("waivers").is_some_and(|waivers| matches!(waivers.node.value, Value::Null));

        Ok(Self {
            scripts_enabled: scripts.optional("enabled", Field::boolean)?,
            timeout_ms: scripts.optional("timeoutMs", Field::positive)?,
            max_output_bytes: scripts.optional("maxOutputBytes", Field::positive)?,
            memory_mb: scripts.optional("memoryMb", Field::positive)?,
            max_file_mb: scripts.optional("maxFileMb", Field::positive)?,
            max_processes: scripts.optional("maxProcesses", Field::positive)?,
            require_namespaces: top.section("sandbox", &["require"])?.optional("require", |field| {
                let tier = field.node.scalar().and_then(Tier::native);
                Ok(tier.ok_or_else(|| field.expected("landlock or namespaces"))? == Tier::Namespaces)
            })?,
            scripts_allow: scripts
                .optional("allow", |list| list.items()?.iter().map(script_path).collect())?,
            default_trust: trusts.optional("default", trust)?,
            minimum_trust: trusts.optional("minimumTrustForScripts", trust)?,
            max_file_bytes: resources.optional("maxFileBytes", Field::positive)?,
            resources_allow: resources.optional("allow", globs)?,
            allow_binary: resources.optional("allowBinary", Field::boolean)?,
            allowed_extensions: resources.optional("allowedExtensions", extensions)?,
            denied_extensions: resources.optional("deniedExtensions", extensions)?,
            network_enabled: top.section("network", &["enabled"])?.optional("enabled", Field::boolean)?,
            skills: skills
                .iter()
                .map(|(name, field)| skill_entry(name, field, base))
                .collect::<Parsed<_>>()?,
            waivers: if no_waivers { Vec::new() } else { lint.list("waivers", |field| waiver(field, base))? },
        })
    }
}

fn trust(field: &Field) -> Parsed<Trust> {
    field.node.scalar().and_then(Trust::parse).ok_or_else(|| field.expected(Trust::CHOICES))
}

fn globs(field: &Field) -> Parsed<Globs> {
    Globs::relative(field.texts()?)
        .map_err(|why| field.invalid(&format!("cannot be used: {why}"), "mend the glob"))
}

fn script_path(field: &Field) -> Parsed<String> {
    let text = field.text()?;
    if text.contains('*') {
        return Err(field.invalid(
            "takes exact paths, not globs",
            "list each script, or remove the key to allow all of scripts/",
        ));
    }
    let path = SkillPath::parse(&text)
        .map_err(|problem| field.invalid(&format!("cannot be used: {}", problem.message), &problem.remedy));
    Ok(path?.folded())
}

fn extensions(field: &Field) -> Parsed<BTreeSet<String>> {
    let extension = |field: &Field| {
        let extension = fold(field.text()?.trim_start_matches(['*', '.']));
        // One that no file can have would make a deny list deny nothing.
        let plain =
            !extension.is_empty() && !extension.contains(|c: char| c.is_whitespace() || ",;/*?{".contains(c));
        if plain { Ok(extension) } else { Err(field.expected("one extension an item, such as `.pdf`")) }
    };
    field.items()?.iter().map(extension).collect()
}

fn skill_entry(name: &str, field: &Field, base: &Path) -> Parsed<SkillEntry> {
    let section =
        field.section(&["path", "source", "digest", "trust", "read", "write", "hosts", "env", "secrets"])?;
    let selector = Selector::parse(name, field, &section, base)?;
    let paths = |key, access| {
        section.list(key, |item| {
            let (start, rest) = grants::split_start(&item.text()?, base)
                .map_err(|why| item.invalid(why, "write the whole path"))?;
            Ok(PathGrant { path: start.join(rest), access, origin: item.origin(), base: Some(base.into()) })
        })
    };
    let variable = |item: &Field| grants::variable(item.set(item.text()?));
    let paths = [paths("read", Access::Read)?, paths("write", Access::Write)?].concat();
    let env = section.list("env", variable)?;
    let secrets = section.list("secrets", variable)?;
    let hosts = section.list("hosts", |item| HostPattern::parse(item.set(item.text()?)))?;
    if !selector.is_anchored() && paths.len() + env.len() + secrets.len() + hosts.len() > 0 {
        return Err(field.invalid("grants by name alone", ANCHOR_REMEDY));
    }
    Ok(SkillEntry {
        selector: Some(selector),
        origin: field.origin(),
        trust: section.optional("trust", trust)?,
        paths,
        env,
        secrets,
        hosts,
    })
}

fn waiver(field: &Field, base: &Path) -> Parsed<Waiver> {
    let section: Section =
        field.section(&["skill", "path", "source", "digest", "rule", "fingerprint", "reason", "expires"])?;
    let skill = section.required("skill")?;
    let date = |field: &Field| field.text()?.parse().map_err(|_| field.expected("a date such as 2027-06-30"));
    Ok(Waiver {
        selector: Selector::parse(&skill.text()?, &skill, &section, base)?,
        origin: field.origin(),
        rule: section.required("rule")?.text()?,
        fingerprint: section.optional("fingerprint", Field::text)?.map(|set| set.value),
        reason: section.required("reason")?.text()?,
        expires: section.optional("expires", date)?.map(|set| set.value),
    })
}
