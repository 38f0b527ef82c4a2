//! What one `policy.yaml` says.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use skillbridge_base::digest::Digest;
use skillbridge_base::glob::Globs;
use skillbridge_base::machine;
use skillbridge_base::sandbox::{Access, Tier};
use skillbridge_base::words::fold;
use skillbridge_base::yaml::Value;
use skillbridge_skill::{SkillPath, Trust};

use super::ceiling::Ceiling;
use super::grants::{self, PathGrant};
use super::host::HostPattern;
use super::nodes::{self, Field, Parsed, Section};
use super::origin::{Origin, Sourced};
use super::revoked::Revoked;
use super::secret::Secret;
use super::selector::Selector;
use super::shape;
use super::signers::{self, ReadKey, SignerEntry};
use super::workers::WorkerEntry;

/// What one layer says. An absent key says nothing.
#[derive(Debug, Default)]
pub struct Document {
    pub scripts_enabled: Option<Sourced<bool>>,
    pub timeout_ms: Option<Sourced<u64>>,
    pub max_output_bytes: Option<Sourced<u64>>,
    pub memory_mb: Option<Sourced<u64>>,
    pub max_file_mb: Option<Sourced<u64>>,
    pub max_disk_mb: Option<Sourced<u64>>,
    pub max_processes: Option<Sourced<u64>>,
    pub protected_names: Vec<Sourced<String>>,
    pub hidden_names: Vec<Sourced<String>>,
    pub undo_mb: Option<Sourced<u64>>,
    pub required_tier: Option<Sourced<Tier>>,
    /// The paths are folded for comparison.
    pub scripts_allow: Option<Sourced<BTreeSet<String>>>,
    pub default_trust: Option<Sourced<Trust>>,
    pub minimum_trust: Option<Sourced<Trust>>,
    pub require_signature: Option<Sourced<bool>>,
    pub signers: Vec<SignerEntry>,
    pub revoked: Revoked,
    pub max_file_bytes: Option<Sourced<u64>>,
    pub resources_allow: Option<Sourced<Globs>>,
    pub allow_binary: Option<Sourced<bool>>,
    pub allowed_extensions: Option<Sourced<BTreeSet<String>>>,
    pub denied_extensions: Option<Sourced<BTreeSet<String>>>,
    pub network_enabled: Option<Sourced<bool>>,
    pub skills: Vec<SkillEntry>,
    pub workers: Vec<WorkerEntry>,
    pub guards: Vec<WorkerEntry>,
    pub waivers: Vec<Waiver>,
    pub ceiling: Ceiling,
    pub callers: Option<Sourced<Vec<CallerEntry>>>,
    /// The addresses of servers, as [`mirror_address`] spells them.
    pub mirrors: Vec<Sourced<String>>,
    pub(crate) audit_enabled: Option<Sourced<bool>>,
    pub audit_path: Option<Sourced<PathBuf>>,
    /// Whether that path has the user's name in it.
    pub(crate) is_log_personal: bool,
    pub(crate) audit_prompts: Option<Sourced<bool>>,
    pub(crate) audit_max_file_bytes: Option<Sourced<u64>>,
}

#[derive(Debug)]
pub struct CallerEntry {
    pub name: String,
    pub token: Digest,
    pub groups: Vec<String>,
    pub origin: Origin,
}

#[derive(Debug)]
pub struct SkillEntry {
    /// `None` if the entry applies to whatever runs, as the operator's flags do.
    pub selector: Option<Selector>,
    pub origin: Origin,
    pub trust: Option<Sourced<Trust>>,
    pub paths: Vec<PathGrant>,
    pub env: Vec<Sourced<String>>,
    pub secrets: Vec<Sourced<Secret>>,
    pub hosts: Vec<Sourced<HostPattern>>,
    pub listen: Vec<Sourced<u16>>,
    /// The paths are folded for comparison.
    pub scripts: Vec<Sourced<String>>,
    pub enable_scripts: Option<Sourced<bool>>,
}

#[derive(Debug)]
pub struct Waiver {
    pub selector: Selector,
    pub origin: Origin,
    pub rule: String,
    pub(crate) fingerprint: Option<String>,
    pub reason: String,
    /// The last day on which the waiver holds, in UTC.
    pub(crate) expires: Option<Date>,
}

impl Waiver {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|last_day| TimeZone::UTC.to_datetime(Timestamp::now()).date() > last_day)
    }
}

/// Lint's own checks that a waiver may name, beside the scanner's rules.
pub const SENSITIVE_FILE_RULE: &str = "sensitive-file";

pub(crate) const ANCHOR_REMEDY: &str = "add `path:` (where the skill lies), `signer:` or `digest:` (from `skillbridge scan --json`); any skill can take a name";

impl Document {
    /// Relative paths start at `base`.
    pub fn parse(bytes: &[u8], file: &Path, base: &Path, built_in: bool) -> Parsed<Self> {
        Self::parse_with(bytes, file, base, built_in, &mut signers::read_key)
    }

    pub(crate) fn parse_with(
        bytes: &[u8],
        file: &Path,
        base: &Path,
        built_in: bool,
        read_key: ReadKey,
    ) -> Parsed<Self> {
        let node = nodes::read(bytes, file)?;
        let top = Field::top(file, built_in, &node, shape::POLICY)?;
        let (lint, audit) = (top.section("lint")?, top.section("audit")?);
        let entries = |key| top.get(key).map_or(Ok(Vec::new()), |entries| entries.entries());
        let agents = |key| -> Parsed<Vec<_>> {
            entries(key)?.iter().map(|(name, field)| WorkerEntry::parse(key, name, field, base)).collect()
        };
        let no_waivers = lint.get("waivers").is_some_and(|waivers| matches!(waivers.node.value, Value::Null));
        Ok(Self {
            skills: entries("skills")?
                .iter()
                .map(|(name, field)| skill_entry(name, field, base))
                .collect::<Parsed<_>>()?,
            signers: entries("signers")?
                .iter()
                .map(|(name, field)| SignerEntry::parse(name, field, base, read_key))
                .collect::<Parsed<_>>()?,
            workers: agents("workers")?,
            guards: agents("guard")?,
            waivers: if no_waivers { Vec::new() } else { lint.list("waivers", |field| waiver(field, base))? },
            callers: top.optional("callers", callers)?,
            mirrors: top.list("mirrors", mirror)?,
            audit_enabled: audit.optional("enabled", Field::boolean)?,
            audit_path: audit.optional("path", |field| log_path(field, base))?,
            is_log_personal: audit.value("path", Field::text)?.is_some_and(|path| path.contains(USER)),
            audit_prompts: audit.optional("prompts", Field::boolean)?,
            audit_max_file_bytes: audit.optional("maxFileBytes", Field::positive)?,
            ..Self::settings(&top, base)?
        })
    }

    /// The entries for workers, and those for guarded agents.
    pub fn agents(&self) -> impl Iterator<Item = &WorkerEntry> {
        self.workers.iter().chain(&self.guards)
    }

    /// The entries for skills, and those for agents.
    pub fn entries(&self) -> impl Iterator<Item = &SkillEntry> {
        self.skills.iter().chain(
            self.agents()
                .flat_map(|agent| [&agent.grants, &agent.config, &agent.workspaces, &agent.unprotect]),
        )
    }

    /// Reads only the switches, limits, minimums and lists of a policy.
    pub fn settings(top: &Section, base: &Path) -> Parsed<Self> {
        let (scripts, trusts) = (top.section("scripts")?, top.section("trust")?);
        let (resources, workspace) = (top.section("resources")?, top.section("workspace")?);
        Ok(Self {
            scripts_enabled: scripts.optional("enabled", Field::boolean)?,
            timeout_ms: scripts.optional("timeoutMs", Field::positive)?,
            max_output_bytes: scripts.optional("maxOutputBytes", Field::positive)?,
            memory_mb: scripts.optional("memoryMb", Field::positive)?,
            max_file_mb: scripts.optional("maxFileMb", Field::positive)?,
            max_disk_mb: scripts.optional("maxDiskMb", Field::positive)?,
            max_processes: scripts.optional("maxProcesses", Field::positive)?,
            protected_names: workspace.list("protect", name_pattern)?,
            hidden_names: workspace.list("hide", name_pattern)?,
            undo_mb: workspace.optional("undoMb", Field::positive)?,
            required_tier: top.section("sandbox")?.optional("require", Field::tier)?,
            scripts_allow: scripts
                .optional("allow", |list| list.items()?.iter().map(script_path).collect())?,
            default_trust: trusts.optional("default", Field::trust)?,
            minimum_trust: trusts.optional("minimumTrustForScripts", Field::trust)?,
            require_signature: trusts.optional("requireSignature", Field::boolean)?,
            revoked: Revoked::parse(&top.list("revoked", |item| Ok(item.clone()))?)?,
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

const USER: &str = "{user}";

fn log_path(field: &Field, base: &Path) -> Parsed<PathBuf> {
    let mut text = field.text()?;
    if ["$user", "${user}", "%username%", "$hostname", "${hostname}", "{{", "{username}", "{hostname}"]
        .iter()
        .any(|variable| fold(&text).contains(variable))
    {
        return Err(field.invalid("has a variable that is not expanded", "write `{user}` or `{host}`"));
    }
    for (placeholder, name) in [(USER, machine::user as fn() -> _), ("{host}", machine::host)] {
        if text.contains(placeholder) {
            text = text.replace(placeholder, &name().replace(['/', '\\'], "_"));
        }
    }
    let (start, rest) =
        grants::split_start(&text, base).map_err(|why| field.invalid(why, "write the whole path"))?;
    if rest.is_empty() || text.ends_with('/') || rest.ends_with("..") {
        return Err(field.expected("the path of a file"));
    }
    Ok(start.join(rest))
}

fn mirror(field: &Field) -> Parsed<Sourced<String>> {
    let address = mirror_address(&field.text()?);
    Ok(field.set(address.ok_or_else(|| field.expected("a URL such as https://github.example.com"))?))
}

/// One spelling for a server's URL: without a password, a query or a final slash.
pub fn mirror_address(text: &str) -> Option<String> {
    let url = reqwest::Url::parse(text).ok()?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{}{port}{}", url.scheme(), url.host_str()?, url.path().trim_end_matches('/')))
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
                    "must be 64 hexadecimal digits", "write what `printf %s TOKEN | sha256sum` prints",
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

/// A pattern matches at any depth and covers all beneath it, so the glob spellings for those two are dropped.
fn name_pattern(field: &Field) -> Parsed<Sourced<String>> {
    let text = field.text()?;
    let pattern = text.trim().trim_start_matches("./").trim_start_matches("**/");
    let pattern = pattern.trim_end_matches("/**").trim_end_matches('/');
    let is_name = |name: &str| {
        !matches!(name, "" | "." | ".." | "~")
            && name.matches('*').count() <= 1
            && !name.contains(['?', '[', '{', '\\', ','])
    };
    if pattern.split('/').all(is_name) {
        return Ok(field.set(pattern.into()));
    }
    Err(field.invalid(
        "takes names that match at any depth, with at most one `*` in each and no other wildcard",
        "write one name an item, such as `deploy.sh`, `*.sqlite` or `ci/jobs`; a Cedar `forbid` can name one whole path",
    ))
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
        // An extension that no file can have is refused, since in a deny list it would deny nothing.
        let plain =
            !extension.is_empty() && !extension.contains(|c: char| c.is_whitespace() || ",;/*?{".contains(c));
        if plain { Ok(extension) } else { Err(field.expected("one extension an item, such as `.pdf`")) }
    };
    field.items()?.iter().map(extension).collect()
}

fn skill_entry(name: &str, field: &Field, base: &Path) -> Parsed<SkillEntry> {
    let section = field.section()?;
    let selector = Selector::parse(name, field, &section, base)?;
    let entry = SkillEntry {
        trust: section.optional("trust", Field::trust)?,
        listen: section.list("listen", |item| Ok(item.set(item.port()?)))?,
        scripts: section.list("scripts", |item| Ok(item.set(script_path(item)?)))?,
        enable_scripts: section.optional("enableScripts", Field::boolean)?,
        ..SkillEntry::granting(field, &section, base)?
    };
    let SkillEntry { paths, env, secrets, hosts, listen, scripts, enable_scripts, .. } = &entry;
    let grants = paths.len() + env.len() + secrets.len() + hosts.len() + listen.len() + scripts.len();
    if !selector.is_anchored() && (grants > 0 || enable_scripts.as_ref().is_some_and(|switch| switch.value)) {
        return Err(field.invalid("grants by name alone", ANCHOR_REMEDY));
    }
    Ok(SkillEntry { selector: Some(selector), ..entry })
}

impl SkillEntry {
    pub fn empty(origin: Origin) -> Self {
        Self {
            selector: None,
            origin,
            trust: None,
            paths: Vec::new(),
            env: Vec::new(),
            secrets: Vec::new(),
            hosts: Vec::new(),
            listen: Vec::new(),
            scripts: Vec::new(),
            enable_scripts: None,
        }
    }

    /// Reads the keys of an entry that grant something.
    pub(crate) fn granting(field: &Field, section: &Section, base: &Path) -> Parsed<Self> {
        let paths = |key, access| section.list(key, |item| PathGrant::parse(item, access, base));
        let variable = |item: &Field| grants::variable(item.set(item.text()?));
        Ok(Self {
            paths: [paths("read", Access::Read)?, paths("write", Access::Write)?].concat(),
            env: section.list("env", variable)?,
            secrets: section.list("secrets", Secret::parse)?,
            hosts: section.list("hosts", HostPattern::parse_item)?,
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
