//! Reads a repository's files, and none beyond it. What cannot be read becomes a warning.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use skillbridge_base::digest::Digest;
use skillbridge_base::files::{self, ReadError};
use skillbridge_base::problem::{Location, Position, Problem};
use skillbridge_base::text;
use skillbridge_base::words::excerpt;

use super::model::Evidence;

const MAX_PARSED_BYTES: u64 = 4 << 20;
/// The limit for a lock file, which is only hashed.
const MAX_HASHED_BYTES: u64 = 64 << 20;

pub(crate) struct Files {
    pub(crate) root: PathBuf,
    pub(crate) folder: Dir,
    pub(crate) warnings: RefCell<Vec<Problem>>,
}

/// A file's text, with Unix line ends.
pub(crate) struct Text {
    pub(crate) file: String,
    pub(crate) text: String,
    hash: String,
}

impl Text {
    pub(crate) fn new(file: &str, text: String) -> Self {
        Self { file: file.into(), hash: Digest::of(&text).to_string(), text }
    }

    pub(crate) fn of(file: &str, bytes: &[u8]) -> Self {
        Self::new(file, text::unix_lines(&text::decode(bytes).text).into())
    }

    pub(crate) fn at(&self, line: u32) -> Evidence {
        Evidence { file: self.file.clone(), line, hash: self.hash.clone() }
    }

    /// Each line, with its number.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (u32, &str)> {
        (1..).zip(self.text.lines())
    }
}

/// Where each line of a text starts.
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    pub(crate) fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at + 1).collect())
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        Position::line((self.0.partition_point(|start| *start <= offset) + 1).try_into().unwrap_or(u32::MAX))
    }
}

/// Paths have forward slashes, and the top is `.`.
pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder == "." { name.into() } else { format!("{folder}/{name}") }
}

/// Resolves a relative path lexically. `None` if it leaves the repository.
pub(crate) fn resolve_path(folder: &str, path: &str) -> Option<String> {
    let reached = files::leads_to(folder, path)?;
    let is_absolute = path.starts_with(['/', '\\', '~']) || path.get(1..2) == Some(":");
    (!is_absolute).then(|| if reached.is_empty() { ".".into() } else { reached })
}

/// The folder itself, and each above it up to the top.
pub(crate) fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        (*folder != ".").then(|| folder.rsplit_once('/').map_or(".", |(above, _)| above))
    })
}

impl Files {
    #[expect(clippy::disallowed_methods, reason = "no skill's file: the repository that the operator named")]
    pub(crate) fn open(root: &Path) -> Result<Self, Problem> {
        let folder = files::open_folder(root).map_err(|error| {
            Problem::new(
                "repo.not_found",
                format!("cannot open {}: {error}", root.display()),
                "name a folder that can be read",
            )
        })?;
        Ok(Self { root: root.into(), folder, warnings: RefCell::default() })
    }

    /// Resolves links, and returns the path from the top. `None` if a link leads out of the repository.
    pub(crate) fn real(&self, path: &str) -> Option<PathBuf> {
        files::real(&self.root.join(path))
            .strip_prefix(&self.root)
            .ok()
            .map(|inside| Path::new(".").join(inside))
    }

    /// `None` if there is no such file.
    pub(crate) fn bytes(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Problem> {
        let read = match self.folder.symlink_metadata(path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Ok(found) if found.is_file() => files::read_in(&self.folder, path.as_ref(), limit),
            _ => files::read_in(
                &self.folder,
                &self.real(path).ok_or_else(|| outside_repository(path, None, "this link"))?,
                limit,
            ),
        };
        read.map(Some).map_err(|error: ReadError| {
            Problem::new(
                "repo.unreadable",
                format!("cannot be read: {error}"),
                "make it a plain file that can be read",
            )
            .at(Path::new(path))
        })
    }

    pub(crate) fn text(&self, path: &str) -> Option<Text> {
        self.text_within(path, MAX_PARSED_BYTES)
    }

    pub(crate) fn evidence(&self, path: &str) -> Option<Evidence> {
        self.text_within(path, MAX_HASHED_BYTES).map(|text| text.at(1))
    }

    fn text_within(&self, path: &str, limit: u64) -> Option<Text> {
        let bytes = self.bytes(path, limit).map_err(|problem| self.warn(problem)).ok()??;
        Some(Text::of(path, &bytes))
    }

    pub(crate) fn warn(&self, problem: Problem) {
        self.warnings.borrow_mut().push(problem);
    }

    pub(crate) fn malformed(&self, file: &str, line: u32, why: &str) {
        let problem =
            Problem::new("repo.malformed", excerpt(why), "mend it; until then, what it says is left out");
        self.warn(problem.at(Location::new(file, Some(line), None)));
    }
}

pub(crate) fn outside_repository(file: &str, line: Option<u32>, what: &str) -> Problem {
    let problem = Problem::new(
        "repo.outside",
        format!("{what} leaves the repository, and is not followed"),
        "keep it within the repository",
    );
    problem.at(Location::new(file, line, None))
}
