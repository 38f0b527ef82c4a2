//! What a skill's latest runs were refused, and what the skill was like when `allow` last granted it something.
//! Neither record grants anything; only policy does.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::words::shell_word;
use skillbridge_base::{files, places};

use super::Environment;
use crate::Trust;

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;
const MAX_WANTS: usize = 50;
const REFUSED: &str = "refused";
const ALLOWED: &str = "allowed";

/// Something that `allow` can supply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "target", rename_all = "lowercase")]
pub enum Want {
    /// The switch for this skill's scripts.
    Scripts,
    Trust(Trust),
    /// A file outside `scripts/`.
    Script(String),
    Package(String),
    Read(PathBuf),
    Write(PathBuf),
    Host(String),
    Listen(u16),
    Env(String),
    Secret(BoundSecret),
    /// `allow` only carries this over from an entry that the user wrote.
    Requests(HostRule),
}

/// The long form of an item of `secrets`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BoundSecret {
    pub name: String,
    pub hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<String>,
}

/// The long form of an item of `hosts`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRule {
    pub host: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
}

impl Want {
    /// The words by which a command line names it.
    pub fn flag(&self) -> String {
        let (name, value) = match self {
            Self::Scripts => return "--enable-scripts".into(),
            Self::Trust(trust) => ("trust", trust.to_string()),
            Self::Script(path) => ("script", path.clone()),
            Self::Package(name) => ("package", name.clone()),
            Self::Read(path) => ("allow-read", path.to_string_lossy().into()),
            Self::Write(path) => ("allow-write", path.to_string_lossy().into()),
            Self::Host(host) => ("allow-host", host.clone()),
            Self::Listen(port) => ("allow-listen", port.to_string()),
            Self::Env(name) | Self::Secret(BoundSecret { name, .. }) => ("allow-env", name.clone()),
            Self::Requests(_) => return "--carry-over".into(),
        };
        format!("--{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(&value))
    }
}

/// Completes "The skill may …".
impl std::fmt::Display for Want {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scripts => write!(f, "run its scripts in the sandbox"),
            Self::Trust(trust) => write!(f, "have the trust `{trust}`"),
            Self::Script(path) => write!(f, "run {path}"),
            Self::Package(name) => write!(f, "use the Python package {name}, installed from your index"),
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Write(path) => write!(f, "read and write {}", path.display()),
            Self::Host(host) => write!(f, "connect to {host}"),
            Self::Listen(port) => write!(f, "serve this machine on port {port}"),
            Self::Env(name) => write!(f, "receive the variable {name}"),
            Self::Secret(BoundSecret { name, hosts, .. }) => {
                write!(f, "use {name} at {}, without seeing its value", hosts.join(" and "))
            }
            Self::Requests(HostRule { host, methods, paths }) => {
                let list = |items: &Option<Vec<String>>, any: &str| {
                    items.as_ref().map_or(any.into(), |items| items.join(", "))
                };
                write!(f, "send {} to {} of {host}", list(methods, "requests"), list(paths, "any path"))
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    version: u32,
    /// The skill's canonical place.
    pub path: PathBuf,
    pub name: String,
    pub digest: Digest,
    /// The latest come first.
    pub wants: Vec<Want>,
}

impl Refused {
    /// `None` also for a record that cannot be read, since the next refusal writes it anew.
    pub fn read(skill: &Path) -> Option<Self> {
        read(&places::state_file(REFUSED, skill)?)
    }

    /// The records of the skills that still exist, the latest first.
    pub fn all() -> Vec<Self> {
        let files =
            places::state().into_iter().flat_map(|state| std::fs::read_dir(state.join(REFUSED))).flatten();
        let dated =
            |file: std::fs::DirEntry| Some((file.metadata().ok()?.modified().ok()?, read(&file.path())?));
        let mut all: Vec<(_, Self)> = files.flatten().filter_map(dated).collect();
        all.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        all.into_iter().map(|(_, record)| record).filter(|record| record.path.exists()).collect()
    }

    /// Puts these before what the same bytes were refused earlier.
    pub fn add(skill: &Path, name: &str, digest: Digest, latest: &[Want]) -> io::Result<()> {
        let earlier = Self::read(skill).filter(|record| record.digest == digest).map(|record| record.wants);
        let earlier = earlier.into_iter().flatten().filter(|want| !latest.contains(want));
        let wants = latest.iter().cloned().chain(earlier).take(MAX_WANTS).collect();
        Self { version: FORMAT_VERSION, path: skill.into(), name: name.into(), digest, wants }.write()
    }

    pub fn write(&self) -> io::Result<()> {
        let file = places::state_file(REFUSED, &self.path).ok_or(io::ErrorKind::NotFound)?;
        if self.wants.is_empty() { std::fs::remove_file(file) } else { files::replace_with_json(&file, self) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allowed {
    version: u32,
    pub digest: Digest,
    /// As in a lock.
    pub files: BTreeMap<String, String>,
    /// What its code was seen to use, a phrase each.
    pub uses: BTreeSet<String>,
    /// What an earlier version was allowed and the user has not yet decided on, and how this version differs.
    pub lapsed: Vec<Want>,
    pub changes: Vec<String>,
    pub packages: Vec<String>,
    /// Where those packages are. A run gets them only while the skill has `digest`.
    pub environment: Option<Environment>,
}

impl Allowed {
    pub fn new(digest: Digest, files: BTreeMap<String, String>, uses: BTreeSet<String>) -> Self {
        let (lapsed, changes, packages, environment) = Default::default();
        Self { version: FORMAT_VERSION, digest, files, uses, lapsed, changes, packages, environment }
    }

    pub fn read(skill: &Path) -> Option<Self> {
        read(&places::state_file(ALLOWED, skill)?)
    }

    pub fn write(&self, skill: &Path) -> io::Result<()> {
        files::replace_with_json(&places::state_file(ALLOWED, skill).ok_or(io::ErrorKind::NotFound)?, self)
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let record: serde_json::Value =
        serde_json::from_slice(&files::read_state_or_config(file, MAX_BYTES).ok()??).ok()?;
    (record.get("version")? == FORMAT_VERSION).then(|| serde_json::from_value(record).ok())?
}
