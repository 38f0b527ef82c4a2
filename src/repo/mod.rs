//! How a repository is built and tested, read from its own files. docs/repo.md is the manual.
//!
//! ```text
//! files ─▶ survey ─▶ sources ─▶ candidates ─▶ resolve ─▶ lock ─▶ check, export
//!                   overrides ──┘                └─▶ verify, tools, profiles
//! ```

mod analysis;
pub(crate) mod benchmark;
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

pub(crate) use analysis::Analysis;
pub(crate) use export::Target;
pub(crate) use model::{Capability, Command, Component, Environment, Resolution, Verification};
pub(crate) use resolve::{Answer, Question};
pub(crate) use state::{Drift, Override, Schema, briefing};
pub(crate) use verify::Consent;

use self::files::Files;
use crate::base::problem::Problem;
use crate::runtime::Error;

/// A repository's folder. It holds nothing in memory, so each answer is of the files as they are.
#[derive(Clone, Debug)]
pub(crate) struct Repository {
    /// Canonical.
    pub(crate) root: PathBuf,
}

impl Repository {
    pub(crate) fn at(root: &Path) -> Result<Self, Error> {
        let found = root.canonicalize().ok().filter(|root| root.is_dir());
        found.map(|root| Self { root }).ok_or_else(|| {
            Error::NotFound(Problem::new(
                "repo.not_found",
                format!("{} is not a folder", root.display()),
                "name the repository's top folder",
            ))
        })
    }

    /// The nearest folder above with a lock or a `.git`, or else this one.
    pub(crate) fn around(folder: &Path) -> Result<Self, Error> {
        let is_top = |above: &&Path| [state::FOLDER, ".git"].iter().any(|mark| above.join(mark).exists());
        Self::at(folder.ancestors().find(is_top).unwrap_or(folder))
    }

    fn files(&self) -> Result<Files, Error> {
        Files::open(&self.root).map_err(Error::NotFound)
    }

    /// It runs nothing and writes nothing.
    pub(crate) fn analyse(&self) -> Result<Analysis, Error> {
        let mut analysis = Analysis::of(self.files()?);
        analysis.add_overrides(self)?;
        Ok(analysis)
    }
}
