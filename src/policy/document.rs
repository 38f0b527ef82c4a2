//! What one `policy.yaml` says.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use skillbridge_sandbox::{Access, Tier};

use super::ceiling::Ceiling;
use super::grants::{self, PathGrant};
use super::host::HostPattern;
use super::nodes::{self, Field, Parsed, Section};
use super::origin::{Origin, Set};
use super::selector::Selector;
use super::shape;
use super::workers::WorkerEntry;
use crate::base::digest::Digest;
use crate::base::glob::Globs;
use crate::base::words::fold;
use crate::base::yaml::Value;
use crate::skill::{SkillPath, Trust};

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
    pub(super) workers: Vec<WorkerEntry>,
    pub(super) waivers: Vec<Waiver>,
    pub(super) ceiling: Ceiling,
    pub(super) callers: Option<Set<Vec<CallerEntry>>>,
    pub(super) audit_path: Option<Set<PathBuf>>,
    pub(super) audit_prompts: Option<Set<bool>>,
    pub(super) audit_max_file_bytes: Option<Set<u64>>,
}

#[derive(Debug)]
pub(super) struct CallerEntry {
    pub(super) name: String,
    pub(super) token: Digest,
    pub(super) groups: Vec<String>,
    pub(super) origin: Origin,
}

#[derive(Debug)]
pub(super) struct SkillEntry {
    /// `None` if it is about whatever runs, as the operator's flags are.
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

impl Waiver {
    pub(super) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|last_day| TimeZone::UTC.to_datetime(Timestamp::now()).date() > last_day)
    }
}

/// Lint's own checks that a waiver may name, beside the scanner's rules.
pub(crate) const SENSITIVE_FILE_RULE: &str = "sensitive-file";

pub(super) const ANCHOR_REMEDY: &str = "add `path:` (where the skill lies) or `digest:` (from `skillbridge scan --json`); any skill can take a name";

impl Document {
    /// Relative paths start at `base`.
    pub(super) fn parse(bytes: &[u8], file: &Path, base: &Path, built_in: bool) -> Parsed<Self> {
        let node = nodes::read(bytes, file)?;
        let top = Field::top(file, built_in, &node, shape::POLICY)?;
        let (lint, audit) = (top.section("lint")?, top.section("audit")?);
        let entries = |key| top.get(key).map_or(Ok(Vec::new()), |entries| entries.entries());
        let no_waivers = lint.get("waivers").is_some_and(|waivers| matches!(waivers.node.value, Value::Null));
        Ok(Self {
            skills: entries("skills")?
                .iter()
                .map(|(name, field)| skill_entry(name, field, base))
                .collect::<Parsed<_>>()?,
            workers: entries("workers")?
                .iter()
                .map(|(name, field)| WorkerEntry::parse(name, field, base))
                .collect::<Parsed<_>>()?,
            waivers: if no_waivers { Vec::new() } else { lint.list("waivers", |field| waiver(field, base))? },
            callers: top.optional("callers", callers)?,
            audit_path: audit.optional("path", |field| log_path(field, base))?,
            audit_prompts: audit.optional("prompts", Field::boolean)?,
            audit_max_file_bytes: audit.optional("maxFileBytes", Field::positive)?,
            ..Self::settings(&top, base)?
        })
    }

    /// Those of its skills and of its workers.
    pub(super) fn entries(&self) -> impl Iterator<Item = &SkillEntry> {
        self.skills.iter().chain(
            self.workers.iter().flat_map(|worker| [&worker.grants, &worker.config, &worker.workspaces]),
        )
    }

    /// Its switches, limits, floors and lists alone.
    pub(super) fn settings(top: &Section, base: &Path) -> Parsed<Self> {
        let (scripts, trusts) = (top.section("scripts")?, top.section("trust")?);
        let resources = top.section("resources")?;
        Ok(Self {
            scripts_enabled: scripts.optional("enabled", Field::boolean)?,
            timeout_ms: scripts.optional("timeoutMs", Field::positive)?,
            max_output_bytes: scripts.optional("maxOutputBytes", Field::positive)?,
            memory_mb: scripts.optional("memoryMb", Field::positive)?,
            max_file_mb: scripts.optional("maxFileMb", Field::positive)?,
            max_processes: scripts.optional("maxProcesses", Field::positive)?,
            require_namespaces: top
                .section("sandbox")?
                .optional("require", |field| Ok(field.tier()? == Tier::Namespaces))?,
            scripts_allow: scripts
                .optional("allow", |list| list.items()?.iter().map(script_path).collect())?,
            default_trust: trusts.optional("default", Field::trust)?,
            minimum_trust: trusts.optional("minimumTrustForScripts", Field::trust)?,
            max_file_bytes: resources.optional("maxFileBytes", Field::positive)?,
            resources_allow: resources.optional("allow", globs)?,
            allow_binary: resources.optional("allowBinary", Field::boolean)?,
            allowed_extensions: resources.optional("allowedExtensions", extensions)?,
            denied_extensions: resources.optional("deniedExtensions", extensions)?,
            network_enabled: top.section("network")?.optional("enabled", Field::boolean)?,
            ceiling: Ceiling::parse(&top.section("ceiling")?, base)?,
            ..Self::default()
        })
    }
}

fn log_path(field: &Field, base: &Path) -> Parsed<PathBuf> {
    let text = field.text()?;
    let (start, rest) =
        grants::split_start(&text, base).map_err(|why| field.invalid(why, "write the whole path"))?;
    if rest.is_empty() || text.ends_with('/') || rest.ends_with("..") {
        return Err(field.expected("the path of a file"));
    }
    Ok(start.join(rest))
}

fn callers(field: &Field) -> Parsed<Vec<CallerEntry>> {
    let mut callers: Vec<CallerEntry> = Vec::new();
    for (name, field) in field.entries()? {
        let section = field.section()?;
        let hash = section.required("tokenSha256")?;
        // The value is not shown, since it may be the token itself.
        let token = Digest::parse(&format!("sha256:{}", hash.text()?.trim_start_matches("sha256:")))
            .ok_or_else(|| {
                hash.invalid(
                    "must be 64 hexadecimal digits",
                    "write what `printf %s TOKEN | sha256sum` prints",
                )
            })?;
        if let Some(other) = callers.iter().find(|other| other.token == token) {
            return Err(
                hash.invalid(&format!("is also that of `{}`", other.name), "give each caller its own token")
            );
        }
        let groups = section.list("groups", Field::text)?;
        callers.push(CallerEntry { name: name.into(), token, groups, origin: field.origin() });
    }
    Ok(callers)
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
    let section = field.section()?;
    let selector = Selector::parse(name, field, &section, base)?;
    let entry = SkillEntry::granting(field, &section, base)?;
    let SkillEntry { paths, env, secrets, hosts, .. } = &entry;
    if !selector.is_anchored() && paths.len() + env.len() + secrets.len() + hosts.len() > 0 {
        return Err(field.invalid("grants by name alone", ANCHOR_REMEDY));
    }
    Ok(SkillEntry { selector: Some(selector), trust: section.optional("trust", Field::trust)?, ..entry })
}

impl SkillEntry {
    pub(super) fn empty(origin: Origin) -> Self {
        Self {
            selector: None,
            origin,
            trust: None,
            paths: Vec::new(),
            env: Vec::new(),
            secrets: Vec::new(),
            hosts: Vec::new(),
        }
    }

    /// With the keys that grant.
    pub(super) fn granting(field: &Field, section: &Section, base: &Path) -> Parsed<Self> {
        let paths = |key, access| section.list(key, |item| PathGrant::parse(item, access, base));
        let variable = |item: &Field| grants::variable(item.set(item.text()?));
        Ok(Self {
            paths: [paths("read", Access::Read)?, paths("write", Access::Write)?].concat(),
            env: section.list("env", variable)?,
            secrets: section.list("secrets", variable)?,
            hosts: section.list("hosts", |item| HostPattern::parse(item.set(item.text()?)))?,
            ..Self::empty(field.origin())
        })
    }
}

fn waiver(field: &Field, base: &Path) -> Parsed<Waiver> {
    let section: Section = field.section()?;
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
