//! The hashed record of a skill's files. Bytes are served only while they still match it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Dir;
use skillbridge_base::digest::Digest;
use skillbridge_base::files;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::text::Undecodable;
use skillbridge_base::words::{did_you_mean, fold};

use super::{Folder, SkillPath, is_sensitive, layout, limits, plugin, walk};

#[derive(Clone, Debug)]
pub struct File {
    pub path: SkillPath,
    pub digest: Digest,
    pub size: u64,
    pub binary: bool,
    /// In a text file, the position of the first byte that does not decode.
    pub damage: Option<Position>,
    pub sensitive: bool,
    pub executable: bool,
    pub modified: Option<SystemTime>,
}

impl File {
    /// A warning if some of the file's text does not decode. `folder` is the skill's folder.
    pub fn encoding_warning(&self, folder: &Folder) -> Option<Problem> {
        Some(Undecodable(self.damage?).problem("resource.encoding", &folder.path.join(self.path.as_path())))
    }

    pub fn mime_type(&self) -> &'static str {
        let is_textual = |mime: &str| {
            ["text/", "json", "xml", "script", "x-sh"].iter().any(|part| mime.contains(part))
                && !mime.contains("openxml")
        };
        let guess = mime_guess::from_ext(&self.path.extension()).first_raw();
        let fallback = if self.binary { "application/octet-stream" } else { "text/plain" };
        guess.filter(|mime| is_textual(mime) != self.binary).unwrap_or(fallback)
    }
}

#[derive(Clone, Debug)]
pub enum Item {
    File(File),
    Folder,
    /// A link to a file or folder of the skill, with the path that it finally leads to.
    Link(SkillPath),
    /// The folder of another skill, whose files belong to that skill.
    Nested,
    /// Neither hashed nor scanned, and so never served or run.
    Refused(Box<Problem>),
}

/// A file's bytes, while the snapshot is being taken.
pub struct Content<'a> {
    pub path: &'a SkillPath,
    pub bytes: &'a [u8],
    /// `None` for a binary file.
    pub text: Option<&'a str>,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Snapshot {
    folder: PathBuf,
    file_name: String,
    /// The file outside the folder that stands for its `SKILL.md`.
    linked: Option<PathBuf>,
    /// Sorted by path. A server keeps a snapshot of every skill, and a map would take three times the memory.
    #[serde(with = "super::stored")]
    items: Box<[(SkillPath, Item)]>,
    pub digest: Digest,
    /// The digest with Python's cached bytecode, if there is any. Locks and policies of version 0.1.0 have this one.
    pub digest_with_bytecode: Option<Digest>,
}

/// A plugin's snapshot, before the files of the skills and plugins in it are left to those.
pub struct Whole {
    pub snapshot: Snapshot,
    inner: BTreeSet<String>,
}

impl Whole {
    pub fn is_inner(&self, path: &str) -> bool {
        path.match_indices('/')
            .any(|(end, _)| path.get(..end).is_some_and(|folder| self.inner.contains(folder)))
    }

    /// The digest stays that of the whole.
    pub fn without_inner(mut self) -> Snapshot {
        if !self.inner.is_empty() {
            let own = std::mem::take(&mut self.snapshot.items)
                .into_iter()
                .filter(|(path, _)| !self.is_inner(path.as_str()));
            let own =
                own.map(
                    |(path, item)| {
                        if self.inner.contains(path.as_str()) { (path, Item::Nested) } else { (path, item) }
                    },
                );
            self.snapshot.items = own.collect();
        }
        self.snapshot
    }
}

fn digest_of(items: &BTreeMap<SkillPath, Item>) -> Digest {
    // A link or refused entry has no bytes. Its name gets a prefix that no path can have, so
    // that no file can be mistaken for it.
    let parts = items.iter().filter_map(|(path, item)| match item {
        Item::File(file) => Some((path.to_string(), file.digest)),
        Item::Link(target) => Some((format!("/link/{path}"), Digest::of(target.as_str()))),
        Item::Refused(_) => Some((format!("/refused/{path}"), Digest::of(""))),
        Item::Folder | Item::Nested => None,
    });
    let parts: Vec<_> = parts.collect();
    Digest::of_named(parts.iter().map(|(name, digest)| (name.as_str(), *digest)))
}

impl Snapshot {
    pub fn has_nested_skill(&self) -> bool {
        self.items.iter().any(|(_, item)| matches!(item, Item::Nested))
    }

    /// Reads each file once, and passes `visit` the same bytes that are hashed.
    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub fn take(folder: &Folder, visit: &mut dyn FnMut(Content)) -> Result<Self, Problem> {
        Ok(Self::take_whole(folder, visit)?.without_inner())
    }

    /// As [`Self::take`], but a plugin still has the files of its skills, which its hooks may name.
    pub fn take_whole(folder: &Folder, visit: &mut dyn FnMut(Content)) -> Result<Whole, Problem> {
        let linked = layout::linked_skill_md(folder);
        let (mut items, inner) = walk::walk(folder, linked.as_deref(), visit)?;
        let is_bytecode = |path: &SkillPath, item: &Item| {
            matches!(item, Item::File(_)) && layout::is_bytecode(path.as_str())
        };
        let digest_with_bytecode =
            items.iter().any(|(path, item)| is_bytecode(path, item)).then(|| digest_of(&items));
        items.retain(|path, item| !is_bytecode(path, item));
        let snapshot = Self {
            folder: folder.canonical.clone(),
            file_name: folder.file_name.clone(),
            linked,
            digest: digest_of(&items),
            digest_with_bytecode,
            items: items.into_iter().collect(),
        };
        Ok(Whole { snapshot, inner: inner.into_iter().map(|path| path.to_string()).collect() })
    }

    /// Whether a digest that was stored names these files.
    pub fn has_digest(&self, stored: Digest) -> bool {
        self.digest == stored || self.digest_with_bytecode == Some(stored)
    }

    pub fn items(&self) -> impl Iterator<Item = (&SkillPath, &Item)> {
        self.items.iter().map(|(path, item)| (path, item))
    }

    /// The item with exactly this path. Links are not followed.
    pub fn item(&self, path: &str) -> Option<&Item> {
        self.entry(path).map(|(_, item)| item)
    }

    fn entry(&self, path: &str) -> Option<&(SkillPath, Item)> {
        self.items.get(self.items.binary_search_by(|(own, _)| own.as_str().cmp(path)).ok()?)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.items().filter_map(|(_, item)| if let Item::File(file) = item { Some(file) } else { None })
    }

    /// The file with exactly this path. Links are not followed.
    pub fn file(&self, path: &SkillPath) -> Option<&File> {
        if let Some(Item::File(file)) = self.item(path.as_str()) { Some(file) } else { None }
    }

    pub fn refused(&self) -> impl Iterator<Item = &Problem> {
        self.items()
            .filter_map(|(_, item)| if let Item::Refused(problem) = item { Some(&**problem) } else { None })
    }

    /// A warning for each text file that does not decode. `SKILL.md` gets its warning from the frontmatter parser.
    pub fn encoding_warnings(&self, folder: &Folder) -> impl Iterator<Item = Problem> {
        let others = self.files().filter(|file| file.path.as_str() != folder.file_name);
        others.filter_map(|file| file.encoding_warning(folder))
    }

    /// The paths of the files, and of the links to files.
    pub fn paths(&self) -> impl Iterator<Item = &SkillPath> {
        let is_file = |item: &Item| match item {
            Item::Link(target) => matches!(self.item(target.as_str()), Some(Item::File(_))),
            item => matches!(item, Item::File(_)),
        };
        self.items.iter().filter(move |(_, item)| is_file(item)).map(|(path, _)| path)
    }

    /// The paths beneath one top-level folder.
    pub fn paths_in(&self, folder: &str) -> Vec<String> {
        self.paths().filter(|path| path.is_in(folder)).map(SkillPath::to_string).collect()
    }

    /// The file that a path leads to. A link resolves to its target, which counts as sensitive if either name is.
    pub fn resolve(&self, asked: &SkillPath) -> Result<File, Problem> {
        let not_found = |message: String, remedy: &str| Problem::new("resource.not_found", message, remedy);
        if self.file_name == plugin::WHOLE && asked.as_str() == plugin::WHOLE {
            let (binary, sensitive, executable, damage, modified) = Default::default();
            let (path, digest) = (asked.clone(), self.digest);
            return Ok(File { path, digest, size: 0, binary, damage, sensitive, executable, modified });
        }
        let mut reached = SkillPath::top();
        let mut item = &Item::Folder;
        for segment in asked.segments() {
            let Some((path, next)) = self.child(&reached, segment) else {
                let near = did_you_mean(asked.as_str(), self.paths().map(SkillPath::as_str));
                let remedy = near.as_deref().unwrap_or("list its files with `skillbridge scan --json`");
                return Err(not_found(format!("the skill has no file `{asked}`"), remedy));
            };
            (reached, item) = match next {
                Item::Link(target) => (target.clone(), self.item(target.as_str()).unwrap_or(&Item::Folder)),
                _ => (path.clone(), next),
            };
            match item {
                Item::Refused(problem) => return Err(Problem::clone(problem)),
                Item::Nested => {
                    return Err(not_found(
                        format!("`{reached}` is another skill"),
                        "ask that skill for its files",
                    ));
                }
                _ => {}
            }
        }
        match item {
            Item::File(file) => {
                Ok(File { sensitive: file.sensitive || is_sensitive(asked.as_str()), ..file.clone() })
            }
            _ => Err(not_found(format!("`{asked}` is a folder"), "name a file in it")),
        }
    }

    /// The exact name, or else the only one that differs from it in case or Unicode form.
    fn child(&self, parent: &SkillPath, name: &str) -> Option<&(SkillPath, Item)> {
        let path = parent.join(name);
        self.entry(path.as_str()).or_else(|| {
            let folded = path.folded();
            let mut alike = self.items.iter().filter(|(other, _)| fold(other.as_str()) == folded);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    pub fn reader(&self) -> Result<Reader<'_>, Problem> {
        let folder = layout::open(&self.folder, &self.file_name);
        folder
            .map(|folder| Reader { folder, snapshot: self })
            .map_err(|error| changed("the skill's folder", &error))
    }
}

pub enum CopyError {
    /// A file has changed since the snapshot was taken, or the snapshot refused it.
    Skill(Problem),
    Write(PathBuf, io::Error),
}

/// Whether a copy must survive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Temporary,
    Synced,
}

impl Snapshot {
    /// Fills a new or empty folder with the items that `include` accepts. Each file is checked against its digest.
    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub fn copy_to(
        &self,
        to: &Path,
        durability: Durability,
        include: impl Fn(&SkillPath, &Item) -> bool,
    ) -> Result<(), CopyError> {
        let reader = self.reader().map_err(CopyError::Skill)?;
        fs::create_dir_all(to).map_err(|error| CopyError::Write(to.into(), error))?;
        for (path, item) in self.items().filter(|(path, item)| include(path, item)) {
            let copy = to.join(path.as_path());
            let written = match item {
                Item::Folder => fs::create_dir(&copy),
                Item::Link(target) => files::link(&path.link_to(target), &copy),
                Item::File(file) => {
                    let bytes = reader.read(file).map_err(CopyError::Skill)?;
                    files::create(&copy, file.executable).and_then(|mut copy| {
                        copy.write_all(&bytes)?;
                        if durability == Durability::Synced { copy.sync_data() } else { Ok(()) }
                    })
                }
                Item::Nested => Ok(()),
                Item::Refused(problem) => return Err(CopyError::Skill(Problem::clone(problem))),
            };
            written.map_err(|error| CopyError::Write(copy, error))?;
        }
        Ok(())
    }
}

/// An open skill folder.
pub struct Reader<'a> {
    folder: Dir,
    snapshot: &'a Snapshot,
}

impl Reader<'_> {
    /// The file's bytes, if they are still those that were scanned.
    pub fn read(&self, file: &File) -> Result<Vec<u8>, Problem> {
        let what = format!("`{}`", file.path);
        let bytes =
            match self.snapshot.linked.as_ref().filter(|_| file.path.as_str() == self.snapshot.file_name) {
                Some(target) => layout::read_linked(target),
                None => files::read_in(&self.folder, file.path.as_path(), limits::FILE_BYTES),
            };
        let bytes = bytes.map_err(|error| changed(&what, &error))?;
        if Digest::of(&bytes) == file.digest { Ok(bytes) } else { Err(changed(&what, &"its bytes differ")) }
    }
}

pub fn changed(what: &str, how: &dyn std::fmt::Display) -> Problem {
    let message = format!("{what} has changed since the skill was scanned: {how}");
    Problem::new("skill.changed", message, "scan it again: repeat the command, or call `Runtime::refresh`")
}
