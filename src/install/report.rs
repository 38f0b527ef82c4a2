//! What a store tells of skills that are in it, or could be.

use std::path::PathBuf;

use serde::Serialize;

use crate::base::problem::{Problem, lossy_path};
use crate::ledger::Difference;
use crate::policy::Decision;
use crate::runtime::{Error, SkillInfo};
use crate::scan::{Capabilities, Finding};
use crate::skill::DeclaredTool;

/// A skill of a source, scanned and judged as it would lie in the store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Package {
    /// Of its folder in the store.
    pub name: String,
    /// What policy knows its source by, such as `github:acme/skills`.
    pub source: String,
    /// The branch, tag, commit or version that was asked for.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The commit, if the source has commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The version, if the source has versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Its findings, its capabilities, and the trust that it gets.
    pub skill: SkillInfo,
    /// The tools of its `manifest.json`.
    pub tools: Vec<DeclaredTool>,
    /// The [`Installer`](crate::Installer)s that have something to do for it.
    pub dependencies: Vec<String>,
    /// What the gate says to installing it.
    pub decision: Decision,
    /// What was repaired, left out or not proved.
    pub warnings: Vec<Problem>,
}

/// A skill that a store, its lock or its `registry.json` has.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Installed {
    /// Of its folder.
    pub name: String,
    /// Empty if it cannot be read.
    pub description: String,
    /// Whether it can be used.
    pub status: Status,
    /// Its folder.
    #[serde(serialize_with = "lossy_path")]
    pub root_path: PathBuf,
    /// Where these bytes were installed from, by the record in the user's state folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_at: Option<String>,
    /// The tools of its `manifest.json`.
    pub tools: Vec<DeclaredTool>,
    /// `None` if it is missing or broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<SkillInfo>,
    /// What is wrong with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// Its instructions. Only [`Store::show`](crate::Store::show) reads them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

/// The state of an installed skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It loads, and is as any lock has it.
    Installed,
    /// It differs from its lock, so the gate refuses it.
    Drifted,
    /// Its folder is gone.
    Missing,
    /// It cannot be loaded.
    Error,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Installed => "installed",
            Self::Drifted => "drifted",
            Self::Missing => "missing",
            Self::Error => "error",
        })
    }
}

/// How one skill compares with its lock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// Of its folder.
    pub name: String,
    /// Its folder.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// Whether it has exactly the locked files.
    pub ok: bool,
    /// The files that differ.
    #[serde(flatten)]
    pub difference: Difference,
    /// Why it is not, if no file accounts for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

/// How a skill's source now differs from what is installed.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Update {
    /// What the source has now.
    #[serde(flatten)]
    pub package: Package,
    /// The files that differ from the lock.
    pub files: Difference,
    /// The findings that the installed skill does not have.
    pub new_findings: Vec<Finding>,
    /// What the installed skill is not seen to use.
    pub new_capabilities: Capabilities,
    /// Whether the installed skill has been edited, and those edits would be lost.
    pub replaces_edits: bool,
    /// Whether the lock names a source, ref or path that the skill was not installed from on this machine. It then loses its `--trust`.
    pub has_other_source: bool,
}

impl Update {
    /// Whether its findings or capabilities grow, edits would be lost, or its source has changed.
    pub fn needs_confirmation(&self) -> bool {
        self.replaces_edits
            || self.has_other_source
            || !self.new_findings.is_empty()
            || self.new_capabilities != Capabilities::default()
    }
}

/// What became of one skill in [`Store::update`](crate::Store::update).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Updated {
    /// Of its folder.
    pub name: String,
    /// `None` if the source has nothing new, or could not be read.
    pub update: Option<Update>,
    /// Why it was left as it was, although that may not be the latest.
    pub error: Option<Error>,
}
