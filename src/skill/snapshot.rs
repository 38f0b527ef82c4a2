//! The hashed record of a skill's files. Bytes are served only while they still match it.

use std::path::PathBuf;
use std::time::SystemTime;

use cap_std::fs::Dir;

use super::{Folder, SkillPath, is_sensitive, limits, walk};
use crate::base::digest::Digest;
use crate::base::files;
use crate::base::problem::Problem;
use crate::base::words::{did_you_mean, fold};

#[derive(Clone, Debug)]
pub(crate) struct File {
    pub(crate) path: SkillPath,
    pub(crate) digest: Digest,
    pub(crate) size: u64,
    pub(crate) binary: bool,
    pub(crate) sensitive: bool,
    pub(crate) executable: bool,
    pub(crate) modified: Option<SystemTime>,
}

impl File {
    pub(crate) fn mime_type(&self) -> &'static str {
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
pub(crate) enum Item {
    File(File),
    Folder,
    /// A link to a file or folder of the skill, with the path that it finally leads to.
    Link(SkillPath),
    /// The folder of another skill, which owns what lies in it.
    Nested,
    /// Neither hashed nor scanned, and so never served or run.
    Refused(Box<Problem>),
}

/// A file's bytes, while the snapshot is being taken.
pub(crate) struct Content<'a> {
    pub(crate) path: &'a SkillPath,
    pub(crate) bytes: &'a [u8],
    /// `None` for a binary file.
    pub(crate) text: Option<&'a str>,
}

#[derive(Debug)]
pub(crate) struct Snapshot {
    folder: PathBuf,
    /// Sorted. A server keeps one for each skill, and a tree would take three times the room.
    items: Box<[(SkillPath, Item)]>,
    pub(crate) digest: Digest,
}

impl Snapshot {
    /// Reads each file once, and shows `visit` the very bytes that are hashed.
    pub(crate) fn take(folder: &Folder, visit: &mut dyn FnMut(Content)) -> Result<Self, Problem> {
        let items = walk::walk(folder, visit)?;
        // A link or refused entry has no bytes. Its name gets a prefix that no path can have, so
        // that no file can be mistaken for it.
        let parts = items.iter().filter_map(|(path, item)| match item {
            Item::File(file) => Some((path.to_string(), file.digest)),
            Item::Link(target) => Some((format!("/link/{path}"), Digest::of(target.as_str()))),
            Item::Refused(_) => Some((format!("/refused/{path}"), Digest::of(""))),
            Item::Folder | Item::Nested => None,
        });
        let parts: Vec<_> = parts.collect();
        let digest = Digest::of_named(parts.iter().map(|(name, digest)| (name.as_str(), *digest)));
        Ok(Self { folder: folder.canonical.clone(), items: items.into_iter().collect(), digest })
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = (&SkillPath, &Item)> {
        self.items.iter().map(|(path, item)| (path, item))
    }

    /// By its exact name, and through no link.
    pub(crate) fn item(&self, path: &str) -> Option<&Item> {
        self.entry(path).map(|(_, item)| item)
    }

    fn entry(&self, path: &str) -> Option<&(SkillPath, Item)> {
        self.items.get(self.items.binary_search_by(|(own, _)| own.as_str().cmp(path)).ok()?)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &File> {
        self.items().filter_map(|(_, item)| if let Item::File(file) = item { Some(file) } else { None })
    }

    /// By its exact name, and through no link.
    pub(crate) fn file(&self, path: &SkillPath) -> Option<&File> {
        if let Some(Item::File(file)) = self.item(path.as_str()) { Some(file) } else { None }
    }

    pub(crate) fn refused(&self) -> impl Iterator<Item = &Problem> {
        self.items()
            .filter_map(|(_, item)| if let Item::Refused(problem) = item { Some(&**problem) } else { None })
    }

    /// The paths of the files, and of the links to files.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &SkillPath> {
        let is_file = |item: &Item| match item {
            Item::Link(target) => matches!(self.item(target.as_str()), Some(Item::File(_))),
            item => matches!(item, Item::File(_)),
        };
        self.items.iter().filter(move |(_, item)| is_file(item)).map(|(path, _)| path)
    }

    /// The paths beneath one top-level folder.
    pub(crate) fn paths_in(&self, folder: &str) -> Vec<String> {
        self.paths().filter(|path| path.is_in(folder)).map(SkillPath::to_string).collect()
    }

    /// The file that a path leads to. A link is judged as its target, and keeps a sensitive name.
    pub(crate) fn resolve(&self, asked: &SkillPath) -> Result<File, Problem> {
        let not_found = |message: String, remedy: &str| Problem::new("resource.not_found", message, remedy);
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

    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub(crate) fn reader(&self) -> Result<Reader, Problem> {
        files::open_folder(&self.folder).map(Reader).map_err(|error| changed("the skill's folder", &error))
    }
}

/// An open skill folder.
pub(crate) struct Reader(Dir);

impl Reader {
    /// The file's bytes, if they are still those that were scanned.
    pub(crate) fn read(&self, file: &File) -> Result<Vec<u8>, Problem> {
        let what = format!("`{}`", file.path);
        let bytes = files::read_in(&self.0, file.path.as_path(), limits::FILE_BYTES)
            .map_err(|error| changed(&what, &error))?;
        if Digest::of(&bytes) == file.digest { Ok(bytes) } else { Err(changed(&what, &"its bytes differ")) }
    }
}

pub(crate) fn changed(what: &str, how: &dyn std::fmt::Display) -> Problem {
    let message = format!("{what} has changed since the skill was scanned: {how}");
    Problem::new("skill.changed", message, "scan it again: repeat the command, or call `Runtime::refresh`")
}
