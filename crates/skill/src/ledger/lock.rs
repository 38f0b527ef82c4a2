//! `skillbridge.lock`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::count;
use skillbridge_base::{files, json};

use crate::layout::is_bytecode;
use crate::{Item, Snapshot};

pub const LOCK: &str = "skillbridge.lock";
const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    /// Keyed by the skill's folder, relative to the lock or starting with `~` or `$STORE`.
    pub skills: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    pub source: String,
    /// The branch, tag, commit or version that was asked for, which `update` follows.
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The skill's folder within the source.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    pub digest: Digest,
    /// The digest of each file, and `link:` with the target of each link.
    pub files: BTreeMap<String, String>,
}

/// The files in which a skill differs from its lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Files whose bytes differ.
    pub changed: Vec<String>,
    /// Files that the lock does not have.
    pub added: Vec<String>,
    /// Files that only the lock has.
    pub missing: Vec<String>,
}

impl Difference {
    /// Each file, labelled `changed`, `added` or `missing`.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let kinds = [("changed", &self.changed), ("added", &self.added), ("missing", &self.missing)];
        kinds.into_iter().flat_map(|(kind, files)| files.iter().map(move |file| (kind, file.as_str())))
    }
}

/// Whether a source is anything other than a folder or an archive on this machine.
pub fn is_foreign(source: &str) -> bool {
    !["folder:", "archive:"].iter().any(|local| source.starts_with(local))
}

impl Lock {
    /// The entry that has this path, and the rest of the path within it.
    pub(super) fn entry_for<'a>(&self, path: &'a str) -> Option<(&Locked, &'a str)> {
        let cuts = path.match_indices('/').map(|(at, _)| at).chain([path.len()]).rev();
        let mut parts = cuts.filter_map(|at| path.split_at_checked(at));
        parts.find_map(|(key, rest)| Some((self.skills.get(key)?, rest.trim_matches('/'))))
    }

    /// A missing file reads as an empty lock.
    pub fn read(file: &Path) -> Result<Self, Problem> {
        let corrupt = |why: &dyn std::fmt::Display, remedy| {
            Problem::new("lock.corrupt", format!("cannot read the lock: {why}"), remedy).at(file)
        };
        let restore = "mend it, or restore it from version control";
        let Some(bytes) =
            files::read_state_or_config(file, MAX_BYTES).map_err(|error| corrupt(&error, restore))?
        else {
            return Ok(Self { version: FORMAT_VERSION, skills: BTreeMap::new() });
        };
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let text = json::decode(&bytes, file, "lock.corrupt")?;
        let bytes = json::repaired(text.as_bytes());
        match serde_json::from_slice(&bytes).map_err(|error| corrupt(&error, restore))? {
            Versioned { version: FORMAT_VERSION } => {
                serde_json::from_slice(&bytes).map_err(|error| corrupt(&error, restore))
            }
            Versioned { version } => Err(corrupt(
                &format!("its version is {version}, and not {FORMAT_VERSION}"),
                "upgrade skillbridge",
            )),
        }
    }
}

pub fn digests_of(snapshot: &Snapshot) -> BTreeMap<String, String> {
    let digest = |item: &Item| match item {
        Item::File(file) => Some(file.digest.to_string()),
        Item::Link(target) => Some(format!("link:{target}")),
        Item::Nested | Item::Refused(_) => Some("unreadable".into()),
        Item::Folder => None,
    };
    snapshot.items().filter_map(|(path, item)| Some((path.to_string(), digest(item)?))).collect()
}

impl Locked {
    pub fn difference(&self, now: &BTreeMap<String, String>) -> Difference {
        let lacking = |one: &BTreeMap<String, String>, other: &BTreeMap<String, String>| -> Vec<String> {
            one.keys().filter(|path| !other.contains_key(*path)).cloned().collect()
        };
        let changed =
            now.iter().filter(|(path, digest)| self.files.get(*path).is_some_and(|own| own != *digest));
        Difference {
            changed: changed.map(|(path, _)| path.clone()).collect(),
            added: lacking(now, &self.files),
            missing: lacking(&self.files, now)
                .into_iter()
                .filter(|path: &String| !is_bytecode(path))
                .collect(),
        }
    }

    /// Like [`Self::drift`], for a snapshot of a subfolder of the locked skill.
    pub(super) fn drift_within(&self, folder: &str, snapshot: &Snapshot) -> Option<Problem> {
        if folder.is_empty() {
            return self.drift(snapshot);
        }
        let start = format!("{folder}/");
        let inner = |(path, digest): (&String, &String)| {
            Some((
                path.strip_prefix(&start)?.to_owned(),
                digest.replacen(&format!("link:{start}"), "link:", 1),
            ))
        };
        Self { files: self.files.iter().filter_map(inner).collect(), digest: snapshot.digest, ..self.clone() }
            .drift(snapshot)
    }

    /// How a snapshot differs from this entry. The message names no file, since a model may read it and a file name
    /// could be an instruction.
    pub fn drift(&self, snapshot: &Snapshot) -> Option<Problem> {
        let message = match self.difference(&digests_of(snapshot)).files().count() {
            // Such a lock is of version 0.1.0, whose digests covered files that Python writes anew.
            0 if self.digest == snapshot.digest || self.files.keys().any(|path| is_bytecode(path)) => {
                return None;
            }
            0 => "the skill's digest is not the one in its lock".into(),
            files => format!("the skill differs from its lock in {}", count(files, "file")),
        };
        Some(Problem::new(
            "lock.drifted",
            message,
            "`skillbridge verify` names the files, and `skillbridge install` restores the locked ones",
        ))
    }
}
