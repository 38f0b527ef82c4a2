//! Recordings of an agent's run, with the files that it left.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::files::{self, ReadError, is_beneath};
use skillbridge_base::json;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::Runtime;
use skillbridge_skill::slug;

use super::episode::Episode;
use super::tree::{Entry, Tree};

const VERSION: u32 = 1;
const DEFAULT_FOLDER: &str = ".skillproof/cassettes";
const MAX_BYTES: u64 = 128 << 20;
const RECORD_AGAIN: &str = "record it again with --mode record";
/// The name of the final message in `Cassette::masked`. No artifact can have this path.
pub(crate) const OUTPUT: &str = "/output";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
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

#[derive(Debug, thiserror::Error)]
enum CassetteError {
    #[error("no cassette fits: it was never recorded, or the skill, the prompt or the fixture has changed")]
    Missing,
    #[error("the cassette cannot be used: {0}")]
    Unreadable(ReadError),
    #[error("the cassette cannot be used: it was recorded for another key")]
    OtherKey,
    #[error("cannot record the cassette: {0}")]
    Unwritable(io::Error),
}

impl CassetteError {
    fn at(self, path: &Path) -> Problem {
        let (code, remedy) = match self {
            Self::Missing => ("cassette.missing", "record one with --mode record, and commit it"),
            Self::Unreadable(_) | Self::OtherKey => ("cassette.corrupt", RECORD_AGAIN),
            Self::Unwritable(_) => (
                "cassette.unwritable",
                "name a folder that can be written with --cassettes, or pass --mode live",
            ),
        };
        Problem::new(code, self, remedy).at(path)
    }
}

pub struct Cassettes {
    pub(crate) mode: Mode,
    /// The cassettes are in `anchor`/`beneath`, and no link may lead out of `anchor`. The default folder
    /// comes with a checkout, so its links are not trusted.
    anchor: PathBuf,
    beneath: &'static str,
    /// The cassettes' folder, canonical as far as it exists.
    pub(crate) folder: PathBuf,
}

/// All that a recording depends on.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Key {
    pub(crate) agent: String,
    pub(crate) adapter_version: u32,
    pub(crate) skill: Digest,
    pub(crate) prompt: Digest,
    pub(crate) fixture: Digest,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cassette {
    version: u32,
    key: Key,
    /// The prompt's text, only for whoever reviews the file.
    prompt: String,
    pub(crate) trace: Episode,
    /// The paths of the workspace that differ from the fixture.
    artifacts: BTreeMap<ArtifactPath, Change>,
    /// The artifacts in which a secret was masked, and [`OUTPUT`] if one was masked in the final message.
    pub(crate) masked: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct ArtifactPath(String);

impl TryFrom<String> for ArtifactPath {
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
    pub(crate) fn new(
        key: Key,
        prompt: &str,
        episode: &Episode,
        (before, after): (&Tree, &Tree),
        runtime: &Runtime,
    ) -> Self {
        let (mut trace, mut masked, mut artifacts) = (episode.clone(), BTreeSet::new(), BTreeMap::new());
        trace.rewrite(&|text| runtime.without_secrets(text));
        if trace.output != episode.output {
            masked.insert(OUTPUT.into());
        }
        for (path, entry) in after.0.iter().filter(|(path, entry)| before.0.get(*path) != Some(entry)) {
            let path = runtime.without_secrets(path);
            let change = match entry {
                Entry::File { bytes, .. } => {
                    let clean = runtime.bytes_without_secrets(bytes);
                    if clean != *bytes {
                        masked.insert(path.clone());
                    }
                    String::from_utf8(clean).map_or_else(
                        |binary| Change::Base64(BASE64_STANDARD.encode(binary.as_bytes())),
                        Change::Text,
                    )
                }
                Entry::Folder => Change::Folder,
                Entry::Other => Change::Other,
            };
            artifacts.insert(ArtifactPath(path), change);
        }
        let removed = before.0.keys().filter(|path| !after.0.contains_key(*path));
        artifacts.extend(removed.map(|path| (ArtifactPath(path.clone()), Change::Removed)));
        Self { version: VERSION, key, prompt: runtime.without_secrets(prompt), trace, artifacts, masked }
    }

    /// The workspace as the agent left it.
    pub(crate) fn restore(&self, mut tree: Tree) -> Tree {
        let file = |bytes| Entry::File { bytes, executable: false };
        for (ArtifactPath(path), change) in &self.artifacts {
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
    pub fn new(mode: Mode, named: Option<&Path>, cwd: &Path) -> Self {
        let (anchor, beneath) = named.map_or((cwd.into(), DEFAULT_FOLDER), |folder| (cwd.join(folder), "."));
        Self { mode, folder: files::real(&anchor.join(beneath)), anchor, beneath }
    }

    /// `None` if the agent is to be run.
    #[expect(clippy::disallowed_methods, reason = "no permit: a test's own recording")]
    pub(crate) fn replay(&self, skill: &str, key: &Key) -> Result<Option<Cassette>, Problem> {
        if matches!(self.mode, Mode::Record | Mode::Live) {
            return Ok(None);
        }
        let name = key.file_name(skill);
        let file = self.anchor.join(self.beneath).join(&name).components().collect::<PathBuf>();

        let folder = files::open_folder(&self.anchor).and_then(|anchor| anchor.open_dir(self.beneath));
        let bytes = match folder
            .map_err(ReadError::from)
            .and_then(|folder| files::read_in(&folder, name.as_ref(), MAX_BYTES))
        {
            Ok(bytes) => bytes,
            Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                return if self.mode == Mode::Auto {
                    Ok(None)
                } else {
                    Err(CassetteError::Missing.at(&file))
                };
            }
            Err(error) => return Err(CassetteError::Unreadable(error).at(&file)),
        };
        let cassette: Cassette = json::versioned(&bytes, &file, VERSION, "cassette.corrupt", RECORD_AGAIN)?;
        if cassette.key == *key { Ok(Some(cassette)) } else { Err(CassetteError::OtherKey.at(&file)) }
    }

    pub(crate) fn records(&self) -> bool {
        matches!(self.mode, Mode::Auto | Mode::Record)
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: a test's own recording")]
    pub(crate) fn record(&self, skill: &str, cassette: &Cassette) -> Result<(), Problem> {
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
        write().map_err(|error| CassetteError::Unwritable(error).at(&self.anchor.join(self.beneath)))
    }
}
