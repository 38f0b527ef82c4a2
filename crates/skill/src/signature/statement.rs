//! The signed list of a skill's files, which is an in-toto statement.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};
use skillbridge_base::digest::Digest;

use super::fault::{Fault, quoted};
use super::{FILE, Signature};
use crate::layout::is_bytecode;
use crate::ledger::Difference;
use crate::{Entry, Item, Snapshot, plugin, slug};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://model_signing/signature/v1.0";
/// File managers leave these in any folder. They count as left out, so they are never served or run.
const DEBRIS: &[&str] = &[".DS_Store", "Thumbs.db", "desktop.ini"];
const NAMED_FILES: usize = 20;

pub(super) struct Statement {
    /// The name of the folder that was signed.
    pub(super) name: String,
    pub(super) files: BTreeMap<String, Digest>,
    /// Each covers all that lies beneath it.
    pub(super) ignored: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Types {
    #[serde(rename = "_type")]
    statement_type: String,
    predicate_type: String,
}

#[derive(Deserialize)]
struct Written {
    subject: [Subject; 1],
    predicate: Predicate,
}

#[derive(Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Predicate {
    serialization: Serialization,
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Serialization {
    method: String,
    #[serde(default)]
    ignore_paths: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    algorithm: String,
    digest: String,
}

/// The path itself, and each folder above it.
fn with_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').filter_map(|(end, _)| path.get(..end)).chain([path])
}

impl Statement {
    pub(super) fn parse(payload: &[u8]) -> Result<Self, Fault> {
        let Types { statement_type, predicate_type } = serde_json::from_slice(payload)?;
        if statement_type != STATEMENT_TYPE {
            return Err(Fault::WrongType("_type", quoted(&statement_type)));
        } else if !predicate_type.starts_with("https://model_signing/") {
            return Err(Fault::WrongType("predicateType", quoted(&predicate_type)));
        } else if predicate_type != PREDICATE_TYPE {
            return Err(Fault::Unsupported(format!("the format `{}`", quoted(&predicate_type))));
        }
        let Written { subject: [subject], predicate: Predicate { serialization, resources } } =
            serde_json::from_slice(payload)?;
        if serialization.method != "files" {
            return Err(Fault::Unsupported(format!("the method `{}`", quoted(&serialization.method))));
        }
        let (mut files, mut listed) = (BTreeMap::new(), Vec::new());
        for Resource { name, algorithm, digest } in resources {
            if name.contains('\\') || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return Err(Fault::PathOutside(quoted(&name)));
            } else if algorithm != "sha256" {
                return Err(Fault::Unsupported(format!("the hash `{}`", quoted(&algorithm))));
            }
            let malformed = |why: &str| Fault::Malformed(format!("`{}` {why}", quoted(&name)));
            let digest =
                Digest::parse(&format!("sha256:{digest}")).ok_or_else(|| malformed("has no SHA-256"))?;
            if files.contains_key(&name) {
                return Err(malformed("is listed twice"));
            }
            files.insert(name, digest);
            listed.push(digest);
        }
        if subject.digest.get("sha256") != Some(&Digest::of_digests(listed).hex(32)) {
            return Err(Fault::Malformed("its subject's digest is not that of its files".into()));
        }
        Ok(Self { name: subject.name, files, ignored: serialization.ignore_paths })
    }

    pub(super) fn to_json(&self) -> Value {
        let mut files = Vec::from_iter(&self.files);
        files.sort_by(|(one, _), (other, _)| one.split('/').cmp(other.split('/')));
        let whole = Digest::of_digests(files.iter().map(|(_, digest)| **digest));
        let resource = |(name, digest): (&String, &Digest)| json!({ "name": name, "algorithm": "sha256", "digest": digest.hex(32) });
        json!({
            "_type": STATEMENT_TYPE,
            "subject": [{ "name": self.name, "digest": { "sha256": whole.hex(32) } }],
            "predicateType": PREDICATE_TYPE,
            "predicate": {
                "serialization": {
                    "method": "files", "hash_type": "sha256", "allow_symlinks": false, "ignore_paths": self.ignored,
                },
                "resources": Value::from_iter(files.into_iter().map(resource)),
            },
        })
    }

    pub(super) fn leaves_out(&self, path: &str) -> bool {
        path == FILE
            || with_folders(path).any(|above| self.ignored.contains(above))
            || path.rsplit('/').next().is_some_and(|name| DEBRIS.contains(&name))
    }

    /// How the snapshot differs from what was signed, and which of its files the signature leaves out.
    pub(super) fn compare(&self, snapshot: &Snapshot) -> (Difference, BTreeSet<String>) {
        let (mut difference, mut unsigned) = (Difference::default(), BTreeSet::new());
        for (path, item) in snapshot.items().map(|(path, item)| (path.as_str(), item)) {
            let is_as_signed = match (item, self.files.get(path)) {
                (Item::Folder, None) => continue,
                // A skill within this one is judged by its own signature.
                (Item::Nested, None) if self.has_skill_in(path) || self.leaves_out(path) => continue,
                (_, None) if self.leaves_out(path) => {
                    unsigned.insert(path.to_owned());
                    continue;
                }
                (_, None) => {
                    difference.added.push(path.into());
                    continue;
                }
                (Item::File(file), Some(signed)) => file.digest == *signed,
                (Item::Link(target), Some(signed)) => {
                    snapshot.file(target).is_some_and(|file| file.digest == *signed)
                }
                (Item::Folder | Item::Nested | Item::Refused(_), Some(_)) => false,
            };
            if !is_as_signed {
                difference.changed.push(path.into());
            }
        }
        // A snapshot has none of these, and `install` leaves them behind.
        let inner: HashSet<_> = self.files.keys().filter_map(|path| path.strip_suffix("/SKILL.md")).collect();
        let is_apart = |path: &str| {
            is_bytecode(path)
                || path.split('/').any(|part| part == ".git")
                || with_folders(path)
                    .any(|above| inner.contains(above) && !matches!(snapshot.item(above), Some(Item::Folder)))
        };
        let missing = self.files.keys().filter(|path| snapshot.item(path).is_none() && !is_apart(path));
        difference.missing.extend(missing.cloned());
        (difference, unsigned)
    }

    fn has_skill_in(&self, folder: &str) -> bool {
        self.files.contains_key(&format!("{folder}/SKILL.md"))
    }

    /// Fails unless the comparison that is in `signature` found the skill as it was signed.
    pub(super) fn judge(&self, entry: &Entry, signature: &Signature) -> Result<(), Fault> {
        let (main_file, difference) = (&entry.folder.file_name, &signature.difference);
        let is_own = [entry.name(), entry.folder.name()].iter().any(|own| slug(own) == slug(&self.name));
        if !is_own && difference.changed.contains(main_file) {
            return Err(Fault::OtherSkill(quoted(&self.name)));
        }
        let named =
            difference.files().take(NAMED_FILES).map(|(kind, path)| format!("{kind} `{}`", quoted(path)));
        let more = difference.files().count().checked_sub(NAMED_FILES).filter(|more| *more > 0);
        let named = Vec::from_iter(named.chain(more.map(|more| format!("and {more} more"))));
        if !named.is_empty() {
            return Err(Fault::FilesDiffer(named.join(", ")));
        }
        // An agent or an installer acts on these by itself, so withholding them is not enough.
        let acts = |path: &&String| {
            *path == main_file || *path == crate::MANIFEST || plugin::is_or_holds_manifest(path)
        };
        signature.unsigned_files.iter().find(acts).map_or(Ok(()), |path| Err(Fault::Incomplete(quoted(path))))
    }
}
