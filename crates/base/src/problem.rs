//! An error or warning, with its location and its remedy.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self::line(1);

    pub const fn line(line: u32) -> Self {
        Self { line, column: 1 }
    }

    pub fn in_file(self, file: &Path) -> Location {
        Location { file: file.into(), line: Some(self.line), column: Some(self.column) }
    }

    /// Like [`Self::in_file`], without the column.
    pub fn line_in(self, file: &Path) -> Location {
        Location::new(file, Some(self.line), None)
    }
}

#[doc(hidden)]
impl Location {
    pub fn new(file: impl Into<PathBuf>, line: Option<u32>, column: Option<u32>) -> Self {
        Self { file: file.into(), line, column }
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
    /// Where the problem is.
    #[serde(flatten)]
    pub location: Option<Location>,
}

#[doc(hidden)]
impl Problem {
    pub fn new(code: &'static str, message: impl Display, remedy: impl Display) -> Self {
        Self { code, message: message.to_string(), remedy: remedy.to_string(), location: None }
    }

    pub fn at(self, location: impl Into<Location>) -> Self {
        self.with_location(Some(location.into()))
    }

    pub fn with_location(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    pub fn with_code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    pub fn with_message(self, message: impl Display) -> Self {
        Self { message: message.to_string(), ..self }
    }

    pub fn with_remedy(self, remedy: impl Display) -> Self {
        Self { remedy: remedy.to_string(), ..self }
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
pub fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
