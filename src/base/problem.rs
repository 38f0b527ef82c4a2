//! A fault, with where it lies and what to do about it.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// A place in a file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The file.
    #[serde(serialize_with = "lossy_path")]
    pub file: PathBuf,
    /// The line, unless the whole file is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The column, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Position {
    pub(crate) const START: Self = Self::line(1);

    pub(crate) const fn line(line: u32) -> Self {
        Self { line, column: 1 }
    }

    pub(crate) fn in_file(self, file: &Path) -> Location {
        Location { file: file.into(), line: Some(self.line), column: Some(self.column) }
    }
}

impl From<&Path> for Location {
    fn from(file: &Path) -> Self {
        Self { file: file.into(), line: None, column: None }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.iter().chain(&self.column).try_for_each(|number| write!(f, ":{number}"))
    }
}

/// Something that is wrong, or worth a warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// A stable name for the kind of problem, such as `frontmatter.invalid_yaml`.
    pub code: &'static str,
    /// The cause.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
    /// Where it lies.
    #[serde(flatten)]
    pub location: Option<Location>,
}

impl Problem {
    pub(crate) fn new(code: &'static str, message: impl Display, remedy: impl Display) -> Self {
        Self { code, message: message.to_string(), remedy: remedy.to_string(), location: None }
    }

    pub(crate) fn at(mut self, location: impl Into<Location>) -> Self {
        self.location = Some(location.into());
        self
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// serde refuses a path that is not UTF-8, and one such folder must not spoil a whole report.
pub(crate) fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
