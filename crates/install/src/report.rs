//! The results of a store's commands.

use std::path::PathBuf;

use serde::Serialize;
use skillbridge_base::problem::{Problem, lossy_path};
use skillbridge_policy::Decision;
use skillbridge_runtime::{Error, SkillInfo};
use skillbridge_scan::{Capabilities, Finding};
use skillbridge_skill::ledger::Difference;
use skillbridge_skill::{DeclaredTool, Signature};

/// A skill from a source, scanned and judged as it would be in the store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Package {
    /// The skill's folder name in the store.
    pub name: String,
    /// The source's name in policy, such as `github:acme/skills`.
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
    /// The skill's findings, capabilities and trust.
    pub skill: SkillInfo,
    /// The tools in the skill's `manifest.json`.
    pub tools: Vec<DeclaredTool>,
    /// The kinds of the [`Installer`](crate::Installer)s that found dependencies in the skill.
    pub dependencies: Vec<String>,
    /// The gate's decision on installing the skill.
    pub decision: Decision,
    /// What was repaired, left out or could not be verified.
    pub warnings: Vec<Problem>,
    /// After installation, the backup of the replaced folder, if that folder had local changes.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "lossy_path_if_any")]
    pub kept: Option<PathBuf>,
}

fn lossy_path_if_any<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(std::path::Path::to_string_lossy).serialize(serializer)
}

/// A skill that was removed from its store.
pub struct Removed {
    pub name: String,
    /// The backup of the folder, if it had local changes.
    pub kept: Option<PathBuf>,
}

/// A skill that is in a store's folder, its lock or its `registry.json`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Installed {
    /// The skill's folder name.
    pub name: String,
    /// The skill's description, or an empty string if that cannot be read.
    pub description: String,
    /// Whether the skill can be used.
    pub status: Status,
    /// The skill's folder.
    #[serde(serialize_with = "lossy_path")]
    pub root_path: PathBuf,
    /// Where these bytes were installed from, by the record in the user's state folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When the skill was installed, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_at: Option<String>,
    /// The tools in the skill's `manifest.json`.
    pub tools: Vec<DeclaredTool>,
    /// The scanned skill, or `None` if it is missing or broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<SkillInfo>,
    /// What is wrong with the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// The skill's instructions. Only [`Store::show`](crate::Store::show) reads them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

/// The state of an installed skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// The skill loads, and matches its lock if it has one.
    Installed,
    /// The skill differs from its lock, so the gate refuses it.
    Drifted,
    /// The skill's folder is gone.
    Missing,
    /// The skill cannot be loaded.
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
    /// The skill's folder name.
    pub name: String,
    /// The skill's folder.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// Whether the folder has exactly the locked files, is not revoked, and has no signature that fails.
    pub ok: bool,
    /// Whether the lock has the skill, and the folder has exactly the locked files.
    #[serde(skip)]
    pub is_as_locked: bool,
    /// The files that differ.
    #[serde(flatten)]
    pub difference: Difference,
    /// What its signature shows, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// Why the check failed, if no differing file explains it, or else what it could not check.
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
    /// The capabilities that the installed skill does not have.
    pub new_capabilities: Capabilities,
    /// Whether the installed skill has been edited, so that its folder would be moved to the state folder.
    pub replaces_edits: bool,
    /// Whether the lock names a source, ref or path that the skill was not installed from on this machine. The skill
    /// then loses its `--trust`.
    pub has_other_source: bool,
    /// Whether the skill gains, loses or changes its signer. It is also set if the earlier signature is gone from disk.
    pub has_other_signer: bool,
    /// The signer of the installed skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_signer: Option<String>,
}

impl Update {
    /// Whether the skill gains findings or capabilities, edits would be replaced, or the source or signer has changed.
    pub fn needs_confirmation(&self) -> bool {
        self.replaces_edits
            || self.has_other_source
            || self.has_other_signer
            || !self.new_findings.is_empty()
            || self.new_capabilities != Capabilities::default()
    }
}

/// What became of one skill in [`Store::update`](crate::Store::update).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Updated {
    /// The skill's folder name.
    pub name: String,
    /// `None` if the source has nothing new, or could not be read.
    pub update: Option<Update>,
    /// Why the skill was not updated, although its source may have a newer version.
    pub error: Option<Error>,
}
