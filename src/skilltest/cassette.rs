//! Recordings of an agent's run, with the files that it left.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::episode::Episode;
use super::tree::{Entry, Tree};
use crate::base::digest::Digest;
use crate::base::files::{self, ReadError, is_beneath};
use crate::base::json;
use crate::base::problem::Problem;
use crate::runtime::Runtime;
use crate::skill::slug;

const VERSION: u32 = 1;
const DEFAULT_FOLDER: &str = ".skillproof/cassettes";
const MAX_BYTES: u64 = 128 << 20;
const RECORD_AGAIN: &str = "record it again with --mode record";
/// In `masked`, it stands for the final message. No artifact has this path.
pub(super) const OUTPUT: &str = "/output";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// Replay a cassette if one fits; otherwise run, and record
    #[default]
    Auto,
    /// Run, and replace the cassette
    Record,
    /// Replay a cassette, and fail if none fits
    Replay,
    /// Run, and touch no cassette
    Live,
}

pub(crate) struct Cassettes {
    pub(super) mode: Mode,
    /// The default folder comes with a checkout, and so no link may lead it out of this one.
    anchor: PathBuf,
    beneath: &'static str,
    /// Canonical, as far as it exists.
    pub(super) folder: PathBuf,
}

/// All that a recording depends on.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Key {
    pub(super) agent: String,
    pub(super) adapter_version: u32,
    pub(super) skill: Digest,
    pub(super) prompt: Digest,
    pub(super) fixture: Digest,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Cassette {
    version: u32,
    key: Key,
    /// For whoever reviews the file.
    prompt: String,
    pub(super) trace: Episode,
    /// What differs from the fixture.
    artifacts: BTreeMap<Within, Change>,
    /// The artifacts from which a secret was taken, and the output if one was from that.
    pub(super) masked: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Within(String);

impl TryFrom<String> for Within {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        let is_plain = is_beneath(path.as_ref()) && path.split('/').all(|part| !matches!(part, "" | "."));
        if is_plain { Ok(Self(path)) } else { Err("an artifact's path leaves the workspace") }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Text(String),
    Base64(#[serde(deserialize_with = "checked_base64")] String),
    Folder,
    Other,
    Removed,
}

fn checked_base64<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    BASE64_STANDARD.decode(&text).map(|_| text).map_err(serde::de::Error::custom)
}

impl Cassette {
    pub(super) fn new(
        key: Key,
        prompt: &str,
        episode: &Episode,
        (before, after): (&Tree, &Tree),
        runtime: &Runtime,
    ) -> Self {
        let (mut trace, mut masked, mut artifacts) = (episode.clone(), BTreeSet::new(), BTreeMap::new());
        trace.rewrite(&|text| runtime.without_secrets(text));
        masked.extend((trace.output != episode.output).then(|| OUTPUT.into()));
        for (path, entry) in after.0.iter().filter(|(path, entry)| before.0.get(*path) != Some(entry)) {
            let path = runtime.without_secrets(path);
            let change = match entry {
                Entry::File { bytes, .. } => {
                    let clean = runtime.bytes_without_secrets(bytes);
                    masked.extend((clean != *bytes).then(|| path.clone()));
                    String::from_utf8(clean).map_or_else(
                        |binary| Change::Base64(BASE64_STANDARD.encode(binary.as_bytes())),
                        Change::Text,
                    )
                }
                Entry::Folder => Change::Folder,
                Entry::Other => Change::Other,
            };
            artifacts.insert(Within(path), change);
        }
        let removed = before.0.keys().filter(|path| !after.0.contains_key(*path));
        artifacts.extend(removed.map(|path| (Within(path.clone()), Change::Removed)));
        Self { version: VERSION, key, prompt: runtime.without_secrets(prompt), trace, artifacts, masked }
    }

    /// The workspace as the agent left it.
    pub(super) fn restore(&self, mut tree: Tree) -> Tree {
        let file = |bytes| Entry::File { bytes, executable: false };
        for (Within(path), change) in &self.artifacts {
            match change {
                Change::Text(text) => tree.0.insert(path.clone(), file(text.as_bytes().into())),
                Change::Base64(text) => {
                    tree.0.insert(path.clone(), file(BASE64_STANDARD.decode(text).unwrap_or_default()))
                }
                Change::Folder => tree.0.insert(path.clone(), Entry::Folder),
                Change::Other => tree.0.insert(path.clone(), Entry::Other),
                Change::Removed => tree.0.remove(path),
            };
        }
        tree
    }
}

impl Key {
    fn file_name(&self, skill: &str) -> String {
        let version = self.adapter_version.to_string();
        let parts = [
            ("agent", Digest::of(&self.agent)),
            ("adapter", Digest::of(version)),
            ("skill", self.skill),
            ("prompt", self.prompt),
            ("fixture", self.fixture),
        ];
        let skill: String = slug(skill).chars().take(40).collect();
        format!("{skill}.{}.{}.json", self.agent, Digest::of_named(parts).hex(10))
    }
}

impl Cassettes {
    pub(crate) fn new(mode: Mode, named: Option<&Path>, cwd: &Path) -> Self {
        let (anchor, beneath) = named.map_or((cwd.into(), DEFAULT_FOLDER), |folder| (cwd.join(folder), "."));
        Self { mode, folder: files::real(&anchor.join(beneath)), anchor, beneath }
    }

    /// `None` if the agent is to be run.
    #[expect(clippy::disallowed_methods, reason = "no permit: a test's own recording")]
    pub(super) fn replay(&self, skill: &str, key: &Key) -> Result<Option<Cassette>, Problem> {
        if matches!(self.mode, Mode::Record | Mode::Live) {
            return Ok(None);
        }
        let name = key.file_name(skill);
        let file = self.anchor.join(self.beneath).join(&name).components().collect::<PathBuf>();
        let corrupt = |why: &dyn std::fmt::Display| {
            Problem::new("cassette.corrupt", format!("the cassette cannot be used: {why}"), RECORD_AGAIN)
                .at(&*file)
        };
        let folder = files::open_folder(&self.anchor).and_then(|anchor| anchor.open_dir(self.beneath));
        let bytes = match folder
            .map_err(ReadError::from)
            .and_then(|folder| files::read_in(&folder, name.as_ref(), MAX_BYTES))
        {
            Ok(bytes) => bytes,
            Err(ReadError::Io(error))
                if error.kind() == io::ErrorKind::NotFound && self.mode == Mode::Auto =>
            {
                return Ok(None);
            }
            Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                let message = "no cassette fits: it was never recorded, or the skill, the prompt or the fixture has changed";
                return Err(Problem::new(
                    "cassette.missing",
                    message,
                    "record one with --mode record, and commit it",
                )
                .at(&*file));
            }
            Err(error) => return Err(corrupt(&error)),
        };
        let cassette: Cassette = json::versioned(&bytes, &file, VERSION, "cassette.corrupt", RECORD_AGAIN)?;
        if cassette.key == *key {
            Ok(Some(cassette))
        } else {
            Err(corrupt(&"it was recorded for another key"))
        }
    }

    pub(super) fn records(&self) -> bool {
        matches!(self.mode, Mode::Auto | Mode::Record)
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: a test's own recording")]
    pub(super) fn record(&self, skill: &str, cassette: &Cassette) -> Result<(), Problem> {
        let name = cassette.key.file_name(skill);
        let write = || {
            let text = serde_json::to_string_pretty(cassette)? + "\n";
            if text.len() as u64 > MAX_BYTES {
                return Err(io::Error::other("it would be larger than 128 MiB"));
            }
            std::fs::create_dir_all(&self.anchor)?;
            let anchor = files::open_folder(&self.anchor)?;
            anchor.create_dir_all(self.beneath)?;
            files::replace_in(&anchor.open_dir(self.beneath)?, name.as_ref(), text.as_bytes())
        };
        write().map_err(|error| {
            let remedy = "name a folder that can be written with --cassettes, or pass --mode live";
            Problem::new("cassette.unwritable", format!("cannot record the cassette: {error}"), remedy)
                .at(&*self.anchor.join(self.beneath))
        })
    }
}
