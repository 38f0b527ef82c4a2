use std::fmt;

use serde::Serialize;
use skillbridge_base::problem::{Location, Problem};

/// Where a rule or a value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Origin {
    /// A file embedded in skillbridge, by its path in the source.
    BuiltIn(Location),
    /// A policy file, or the frontmatter of a skill.
    File(Location),
    /// The operator's command line, or the matching method of the builder.
    #[non_exhaustive]
    Flag {
        /// The flag's name.
        flag: &'static str,
    },
}

impl Origin {
    /// Marks a problem as being about the value from this origin.
    #[doc(hidden)]
    pub fn blame(&self, mut problem: Problem) -> Problem {
        match self {
            Self::BuiltIn(location) | Self::File(location) => problem.location = Some(location.clone()),
            Self::Flag { flag } => problem.message = format!("{flag}: {}", problem.message),
        }
        problem
    }

    /// The words that introduce this origin in a sentence.
    #[doc(hidden)]
    pub fn preposition(&self) -> &'static str {
        if matches!(self, Self::Flag { .. }) { "set by" } else { "at" }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(location) => write!(f, "built-in {location}"),
            Self::File(location) => location.fmt(f),
            Self::Flag { flag } => f.write_str(flag),
        }
    }
}

/// A value with its origin.
#[derive(Clone, Debug)]
pub struct Sourced<T> {
    pub value: T,
    pub origin: Origin,
}
