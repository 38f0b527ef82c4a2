//! Ceilings: the most that lower layers may grant.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::{Component, Path, PathBuf};

use skillbridge_base::places;
use skillbridge_base::sandbox::Access;
use skillbridge_skill::Trust;

use super::cedar::CedarPolicy;
use super::document::SkillEntry;
use super::explain::DenialText;
use super::host::{Endpoint, HostPattern};
use super::nodes::{Field, Parsed, Section};
use super::origin::{Origin, Sourced};
use super::rank::LayerRank;
use super::{HttpRequest, PolicyEngine, grants};

/// An absent key sets no bound.
#[derive(Debug, Default)]
pub struct Ceiling {
    pub trust: Option<Sourced<Trust>>,
    pub read: Option<Sourced<Vec<PathBuf>>>,
    pub write: Option<Sourced<Vec<PathBuf>>>,
    pub hosts: Option<Sourced<Vec<HostPattern>>>,
    pub env: Option<Sourced<BTreeSet<String>>>,
    pub secrets: Option<Sourced<BTreeSet<String>>>,
    pub listen: Option<Sourced<Vec<u16>>>,
    pub scripts: Option<Sourced<bool>>,
    pub waivers: Option<Sourced<bool>>,
    pub signers: Option<Sourced<bool>>,
}

/// Something that a layer might grant.
#[derive(Clone, Copy)]
pub enum Grant<'a> {
    /// The path is canonical.
    Path(&'a Path, Access),
    Host(&'a Endpoint),
    Request(&'a HttpRequest),
    /// All that the pattern matches.
    Hosts(&'a HostPattern),
    /// An address and port that are reached although they are private.
    Address(IpAddr, u16),
    Port(u16),
    /// Running a file outside `scripts/`.
    Script,
    Variable(&'a str),
    Secret(&'a str),
    Trust(Trust),
    Waiver,
    Signer,
}

/// Is called with each grant, its text and its line.
pub type Visit<'a> = &'a mut dyn FnMut(Grant, &dyn Display, &Origin);

impl Grant<'_> {
    /// The key under which an entry grants this.
    pub fn key(self) -> &'static str {
        match self {
            Self::Path(_, Access::Write) => "write",
            Self::Path(..) => "read",
            Self::Host(_) | Self::Request(_) | Self::Hosts(_) | Self::Address(..) => "hosts",
            Self::Port(_) => "listen",
            Self::Script => "scripts",
            Self::Variable(_) => "env",
            Self::Secret(_) => "secrets",
            Self::Trust(_) => "trust",
            Self::Waiver => "waivers",
            Self::Signer => "signers",
        }
    }
}

impl SkillEntry {
    pub fn visit_grants(&self, visit: Visit) {
        if let Some(trust) = &self.trust {
            visit(Grant::Trust(trust.value), &trust.value, &trust.origin);
        }
        self.paths.iter().for_each(|grant| visit_path(&grant.path, grant.access, &grant.origin, visit));
        self.hosts.iter().for_each(|host| visit(Grant::Hosts(&host.value), &host.value, &host.origin));
        self.listen.iter().for_each(|port| visit(Grant::Port(port.value), &port.value, &port.origin));
        self.scripts.iter().for_each(|path| visit(Grant::Script, &path.value, &path.origin));
        self.env.iter().for_each(|name| visit(Grant::Variable(&name.value), &name.value, &name.origin));
        self.secrets
            .iter()
            .for_each(|name| visit(Grant::Secret(&name.value.name), &name.value, &name.origin));
    }
}

impl CedarPolicy {
    /// Visits each resource that the policy names, as if it were a `permit`. A policy that only tests
    /// attributes names none.
    pub fn visit_grants(&self, visit: Visit) {
        let access = if self.names("Action").any(|action| action == "write_path") {
            Access::Write
        } else {
            Access::Read
        };
        self.names("Path").for_each(|path| visit_path(path.as_ref(), access, &self.origin, visit));
        self.names("Variable").for_each(|name| visit(Grant::Variable(&name), &name, &self.origin));
        let ports = self.names("Port").filter_map(|port| port.parse().ok());
        ports.for_each(|port| visit(Grant::Port(port), &port, &self.origin));
        let hosts = self.names("Host").filter_map(|name| HostPattern::read(&name).ok());
        hosts.for_each(|host| visit(Grant::Hosts(&host), &host, &self.origin));
    }
}

fn visit_path(path: &Path, access: Access, origin: &Origin, visit: Visit) {
    let real = skillbridge_base::files::real(path);
    visit(Grant::Path(&real, access), &path.display(), origin);
}

/// A key of one layer's ceiling that leaves something out.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    rank: LayerRank,
    pub key: &'static str,
    pub origin: &'a Origin,
}

/// The ceilings that leave one grant out, from the top down.
pub struct Exceeded<'a>(Vec<Bound<'a>>);

impl Ceiling {
    pub(crate) fn parse(section: &Section, base: &Path) -> Parsed<Self> {
        let folder = |item: &Field| {
            let text = item.text()?;
            if text.contains('*') {
                return Err(
                    item.invalid("takes folders, not globs", "name the folder; all beneath it counts")
                );
            }
            let (start, rest) =
                grants::split_start(&text, base).map_err(|why| item.invalid(why, "write the whole path"))?;
            Ok(settled(&start.join(rest)))
        };
        let host = |item: &Field| Ok(HostPattern::parse_item(item)?.value);
        let variable = |item: &Field| Ok(grants::variable(item.set(item.text()?))?.value);
        let folders = |key| section.optional(key, |list| list.items()?.iter().map(folder).collect());
        let variables = |key| section.optional(key, |list| list.items()?.iter().map(variable).collect());
        Ok(Self {
            trust: section.optional("trust", Field::trust)?,
            read: folders("read")?,
            write: folders("write")?,
            hosts: section.optional("hosts", |list| list.items()?.iter().map(host).collect())?,
            env: variables("env")?,
            secrets: variables("secrets")?,
            listen: section.optional("listen", |list| list.items()?.iter().map(Field::port).collect())?,
            scripts: section.optional("scripts", Field::boolean)?,
            waivers: section.optional("waivers", Field::boolean)?,
            signers: section.optional("signers", Field::boolean)?,
        })
    }

    pub fn folders(&self) -> impl Iterator<Item = (&PathBuf, &Origin)> {
        let lists = self.read.iter().chain(&self.write);
        lists.flat_map(|list| list.value.iter().map(|folder| (folder, &list.origin)))
    }

    /// The key of this ceiling that leaves the grant out, if there is one.
    fn excludes(&self, grant: Grant) -> Option<(&'static str, &Origin)> {
        fn unless<'a, T>(
            key: &'static str,
            bound: &'a Option<Sourced<T>>,
            admits: impl Fn(&T) -> bool,
        ) -> Option<(&'static str, &'a Origin)> {
            bound.as_ref().filter(|bound| !admits(&bound.value)).map(|bound| (key, &bound.origin))
        }
        let hosts = |admits: &dyn Fn(&HostPattern) -> bool| {
            unless("hosts", &self.hosts, |patterns| patterns.iter().any(admits))
        };
        match grant {
            Grant::Path(path, access) => {
                let holds = |folders: &Vec<PathBuf>| folders.iter().any(|folder| path.starts_with(folder));
                // The right to write includes the right to read, so each list bears on the other.
                let is_writable = self.write.as_ref().is_some_and(|folders| holds(&folders.value));
                let reading = unless("read", &self.read, |folders| is_writable || holds(folders));
                unless("write", &self.write, |_| is_writable || access != Access::Write).or(reading)
            }
            Grant::Host(endpoint) => hosts(&|pattern| pattern.matches(endpoint)),
            Grant::Request(request) => hosts(&|pattern| pattern.admits(request)),
            Grant::Hosts(wanted) => hosts(&|pattern| pattern.covers(wanted)),
            Grant::Address(address, port) => hosts(&|pattern| pattern.names(address, port)),
            Grant::Variable(name) => unless("env", &self.env, |names| names.contains(name)),
            // A variable that may be passed on openly may also be passed on as a secret.
            Grant::Secret(name) => unless("secrets", &self.secrets, |names| {
                names.contains(name) || self.env.as_ref().is_some_and(|names| names.value.contains(name))
            }),
            Grant::Trust(trust) => unless("trust", &self.trust, |most| trust <= *most),
            Grant::Port(port) => unless("listen", &self.listen, |ports| ports.contains(&port)),
            Grant::Script => unless("scripts", &self.scripts, |counts| *counts),
            Grant::Signer => unless("signers", &self.signers, |counts| *counts),
            Grant::Waiver => unless("waivers", &self.waivers, |counts| *counts),
        }
    }
}

/// Resolves the home folder, or a folder at the top such as `/home`, and no other link. One further
/// down may have come with a project, which could then point the ceiling anywhere.
fn settled(path: &Path) -> PathBuf {
    let top = path
        .ancestors()
        .find(|above| above.components().filter(|part| matches!(part, Component::Normal(_))).count() == 1);
    let start = places::home().filter(|home| path.starts_with(home)).or(top.map(Into::into));
    let resolved =
        start.and_then(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    resolved.as_deref().unwrap_or(path).components().collect()
}

impl PolicyEngine {
    pub fn exceeded(&self, grant: Grant) -> Exceeded<'_> {
        let bounds = self.layers().filter_map(|layer| {
            let (key, origin) = layer.document.ceiling.excludes(grant)?;
            Some(Bound { rank: layer.rank(), key, origin })
        });
        Exceeded(bounds.collect())
    }
}

impl<'a> Exceeded<'a> {
    /// The ceiling that keeps this layer from making the grant, if there is one.
    pub fn binding(&self, grantor: LayerRank) -> Option<Bound<'a>> {
        self.0.iter().find(|bound| bound.rank.binds(grantor)).copied()
    }
}

impl Bound<'_> {
    pub(crate) fn explain(&self, target: &str) -> DenialText {
        DenialText {
            reason: format!("{target} is outside `ceiling.{}`", self.key),
            remedy: self.remedy(),
            origin: Some(self.origin.clone()),
        }
    }

    pub fn remedy(&self) -> String {
        format!(
            "no flag and no lower layer can give that; ask whoever keeps {} to give it there, or to raise `ceiling.{}`",
            self.origin, self.key
        )
    }
}
