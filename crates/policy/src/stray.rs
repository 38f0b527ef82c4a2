//! Finds files in a layer's folder that look like policy and are not read. Ignoring one would lift whatever
//! it forbids.

use std::fs;
use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;
use skillbridge_base::words::fold;
use skillbridge_base::{files, text, yaml};
use skillbridge_skill::is_skill_folder;

use super::layer::MAX_FILE_BYTES;
use super::listing::{is_cedar, is_policy_yaml};
use super::shape;

const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 10_000;

/// A name that has one of these between its dots is not meant to be in force.
const SET_ASIDE: &[&str] = &[
    "test", "tests", "fixtures", "example", "examples", "sample", "samples", "template", "templates", "dist",
    "disabled", "off", "schema", "lock",
];
/// The same for a folder's whole name. `repo` holds the state of `skillbridge repo`.
const SET_ASIDE_FOLDERS: &[&str] = &["repo", "backup", "backups", "old", "archive", "drafts"];
/// Endings that an editor or a mistake gives to a policy.
const WRONG_ENDINGS: &[&str] = &["txt", "json", "jsonc", "json5", "toml", "conf", "cfg", "ini", "rtf"];

/// What editors, package managers and people add to the name of a copy.
const BACKUP_WORDS: &[&str] = &[
    "bak", "backup", "old", "orig", "rej", "save", "swp", "swo", "swx", "tmp", "un", "zone", "dpkg", "ucf",
    "rpmnew", "rpmsave",
];
/// Documents may quote policy, and logs change all the time.
const NEVER_POLICY: &[&str] = &["md", "markdown", "rst", "adoc", "html", "jsonl", "log"];

/// How much of a folder is the layer's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// All of it: the organisation's folder, the user's, or a `.skillbridge`.
    Everything,
    /// All of a `shadow` folder, which has no candidate of its own.
    Candidate,
    /// Its files, and subfolders such as `policy.d`. `--policy` may name any folder.
    Files,
    /// Only its Cedar files, since `--policy` named the YAML file.
    Cedar,
}

/// Fails at the first such file. Those in `named` are read as layers of their own.
pub(crate) fn refuse(folder: &Path, extent: Extent, named: &[PathBuf]) -> Result<(), Problem> {
    let is_named = |file: &Path| {
        let file = files::real(file);
        named.iter().map(|named| files::real(named)).any(|named| {
            named == file || (is_read(&file) && [Some(&*named), named.parent()].contains(&file.parent()))
        })
    };
    let found =
        candidates(folder, extent).into_iter().find(|file| is_policy(file, extent) && !is_named(file));
    let Some(file) = found else { return Ok(()) };
    let message =
        "this file looks like policy, but only policy.yaml and *.cedar at the top of the folder are read";
    let remedy = "move what it says into policy.yaml or a .cedar file there; or add `.disabled` to its name";
    Err(Problem::new("policy.invalid", message, remedy).at(&*file))
}

/// The files that are not read and whose names could be a policy's.
pub(crate) fn candidates(folder: &Path, extent: Extent) -> Vec<PathBuf> {
    let (mut found, mut pending, mut room) = (Vec::new(), vec![(folder.to_owned(), 0)], MAX_ENTRIES);
    while let Some((folder, depth)) = pending.pop() {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten().take(room);
        let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        room -= paths.len();
        let read: Vec<_> = paths.iter().filter(|path| depth == 0 && is_read(path)).collect();
        for path in paths.iter().filter(|path| !read.contains(path)) {
            let name = Name::of(path);
            if name.is_set_aside() {
                continue;
            }
            if !path.is_dir() {
                let is_backup = read.iter().any(|original| name.is_backup_of(&Name::of(original)));
                if !is_backup && name.could_be_policy(extent) {
                    found.push(path.clone());
                }
            } else if depth < MAX_DEPTH && name.is_searched(extent, depth) && !is_skill_folder(path) {
                pending.push((path.clone(), depth + 1));
            }
        }
    }
    found.sort();
    found
}

fn is_read(path: &Path) -> bool {
    is_policy_yaml(path) || is_cedar(path)
}

#[expect(clippy::disallowed_methods, reason = "no permit: policy is what the gate is made of")]
fn is_policy(file: &Path, extent: Extent) -> bool {
    let name = Name::of(file);
    let bytes = files::read(file, MAX_FILE_BYTES).unwrap_or_default();
    let text = text::decode(&bytes).text.replace('\0', "");
    if name.has_ending_near("cedar") || (extent != Extent::Cedar && has_cedar_statement(&text)) {
        return true;
    }
    extent != Extent::Cedar
        && match yaml::parse(&text) {
            Ok(node) => !has_cases(&node) && (name.says_policy() || has_policy_keys(&node)),
            Err(_) => name.says_policy() || name.has_ending_near("yaml"),
        }
}

/// Whether the file looks like a suite of policy tests.
fn has_cases(node: &yaml::Node) -> bool {
    matches!(&node.value, yaml::Value::Map(pairs) if pairs.iter().any(|pair| pair.key == "cases"))
}

fn has_cedar_statement(text: &str) -> bool {
    text.lines().any(|line| {
        let rest = ["forbid", "permit"].iter().find_map(|effect| line.trim_start().strip_prefix(effect));
        rest.is_some_and(|rest| rest.trim_start().starts_with('('))
    })
}

/// Whether at least half of a document's keys are a policy's. Every format has a `version`.
fn has_policy_keys(node: &yaml::Node) -> bool {
    let yaml::Value::Map(pairs) = &node.value else { return false };
    let keys = pairs.iter().filter(|pair| pair.key != "version");
    let known =
        keys.clone().filter(|pair| shape::POLICY.keys().iter().any(|key| key.name == pair.key)).count();
    known > 0 && 2 * known >= keys.count()
}

/// The name of a file or folder, folded.
struct Name(String);

impl Name {
    fn of(path: &Path) -> Self {
        Self(fold(&path.file_name().unwrap_or_default().to_string_lossy()))
    }

    /// The first word of each part between dots. `a (1).yaml copy` has `a` and `yaml`.
    fn words(&self) -> impl Iterator<Item = &str> {
        let parts = self
            .0
            .split('.')
            .map(|part| part.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()));
        parts.skip(usize::from(self.0.starts_with('.'))).map(Option::unwrap_or_default)
    }

    fn has_ending_near(&self, ending: &str) -> bool {
        self.words().skip(1).any(|word| strsim::damerau_levenshtein(word, ending) <= 1)
    }

    fn has_policy_ending(&self) -> bool {
        self.has_ending_near("yaml") || self.has_ending_near("cedar")
    }

    fn starts_with_policy(&self) -> bool {
        self.words()
            .next()
            .is_some_and(|word| word == "policies" || strsim::damerau_levenshtein(word, "policy") <= 1)
    }

    /// `policy (1).yaml`, `policy.json` and `policy`, but not `policy.md` or `policy-notes.txt`.
    fn says_policy(&self) -> bool {
        let stem = self.0.trim_start_matches('.').split('.').next().unwrap_or_default();
        self.starts_with_policy() && (self.has_policy_ending() || Some(stem.trim()) == self.words().next())
    }

    fn could_be_policy(&self, extent: Extent) -> bool {
        // An editor's lock file, macOS's companion, and the head of an audit log's archive.
        if self.0.starts_with(".#") || self.0.starts_with("._") || self.0 == "head" {
            return false;
        }
        let ending = self.words().skip(1).last();
        self.has_policy_ending()
            || ending.is_none_or(|ending| match extent {
                Extent::Everything | Extent::Candidate => !NEVER_POLICY.contains(&ending),
                Extent::Files | Extent::Cedar => WRONG_ENDINGS.contains(&ending),
            })
    }

    fn is_set_aside(&self) -> bool {
        self.0.split('.').skip(1).any(|part| SET_ASIDE.contains(&part))
            || self.0.starts_with(".skillbridge-")
            || self.0.ends_with("-lock.json")
    }

    /// `policy.yaml~` and `.policy.yaml.swp` are backups. `policy.yaml.txt` and `policy.yaml (1)` may be newer edits.
    fn is_backup_of(&self, original: &Self) -> bool {
        let suffix = self.0.trim_start_matches(['.', '#']).strip_prefix(&original.0).unwrap_or_default();
        let word = suffix.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        suffix.starts_with(['.', '~', '#', ':', '_', '-'])
            && word.is_none_or(|word| BACKUP_WORDS.contains(&word))
    }

    fn is_searched(&self, extent: Extent, depth: usize) -> bool {
        let name = self.0.as_str();
        // Kubernetes keeps the real files of a mounted folder in `..data`.
        let is_left_out = name.starts_with("..")
            || name == ".git"
            || SET_ASIDE.contains(&name)
            || SET_ASIDE_FOLDERS.contains(&name);
        match extent {
            Extent::Everything => !is_left_out && (depth > 0 || name != super::shadow::FOLDER),
            Extent::Candidate => !is_left_out,
            Extent::Files => !is_left_out && (depth > 0 || name.ends_with(".d") || name == "cedar"),
            Extent::Cedar => false,
        }
    }
}
