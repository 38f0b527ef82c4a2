//! How a repository is built and tested, read from its own files. docs/reference/repo.md is the manual.
//!
//! ```text
//! files ─▶ survey ─▶ sources ─▶ candidates ─▶ resolve ─▶ lock ─▶ check, export
//!                   overrides ──┘                └─▶ verify, tools, profiles
//! ```
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod analysis;
pub mod benchmark;
mod document;
mod export;
mod files;
mod meaning;
mod model;
mod resolve;
mod shell;
mod sources;
mod state;
mod survey;
mod syntax;
mod tools;
mod verify;

use std::path::{Path, PathBuf};

pub use analysis::Analysis;
pub use export::Target;
pub use model::{Capability, Command, Component, Environment, Resolution, Verification};
pub use resolve::{Answer, Question};
use skillbridge_base::problem::Problem;
use skillbridge_runtime::Error;
pub use state::{Drift, Override, Schema, briefing};
pub use verify::Consent;

use self::files::Files;

/// A repository's folder. Nothing is cached, so each answer reflects the files as they are now.
#[derive(Clone, Debug)]
pub struct Repository {
    /// A canonical path.
    pub root: PathBuf,
}

impl Repository {
    pub fn at(root: &Path) -> Result<Self, Error> {
        let found = root.canonicalize().ok().filter(|root| root.is_dir());
        found.map(|root| Self { root }).ok_or_else(|| {
            Error::NotFound(Problem::new(
                "repo.not_found",
                format!("{} is not a folder", root.display()),
                "name the repository's top folder",
            ))
        })
    }

    /// The nearest folder at or above `folder` that has a lock or a `.git`, or else `folder` itself.
    pub fn around(folder: &Path) -> Result<Self, Error> {
        let is_top = |above: &&Path| [state::FOLDER, ".git"].iter().any(|mark| above.join(mark).exists());
        Self::at(folder.ancestors().find(is_top).unwrap_or(folder))
    }

    fn files(&self) -> Result<Files, Error> {
        Files::open(&self.root).map_err(Error::NotFound)
    }

    /// Finds the components and their candidates. Runs nothing and writes nothing.
    pub fn analyse(&self) -> Result<Analysis, Error> {
        let mut analysis = Analysis::of(self.files()?);
        analysis.add_overrides(self)?;
        Ok(analysis)
    }
}
