//! What the runtime tells of its skills.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value, json};
use skillbridge_base::problem::{Problem, lossy_path};
use skillbridge_base::text::part;
use skillbridge_policy::Subject;
use skillbridge_scan::{Capabilities, Finding};
use skillbridge_skill::{Manifest, Signature, Trust, is_sensitive};

/// Bounds on what a model is told about one skill.
const MANIFEST_BYTES: usize = 12 << 10;
pub(crate) const LISTED_FILES: usize = 50;
const PATH_BYTES: usize = 120;

/// The skills beneath the roots.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The skills that loaded, by root and then by path.
    pub skills: Vec<SkillInfo>,
    /// Why each other skill did not load. While the policy is invalid, this holds only the policy's error.
    pub errors: Vec<Problem>,
}

/// One skill. Being listed does not mean that the gate will serve or run it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillInfo {
    /// Fits this skill and no other of the runtime.
    pub id: String,
    /// What the skill says about itself.
    #[serde(flatten)]
    pub manifest: Manifest,
    /// The same as the manifest's `frontmatter`, under the other name that readers expect.
    raw_frontmatter: serde_json::Map<String, serde_json::Value>,
    /// Its folder.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// Other ids that it answers to.
    pub aliases: Vec<String>,
    /// SHA-256 over its files, the same wherever it lies.
    pub digest: String,
    /// Its trust under the policy in force.
    pub trust: Trust,
    /// What its signature shows, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// The files in `references/`.
    pub references: Vec<String>,
    /// The files in `scripts/`.
    pub scripts: Vec<String>,
    /// The files in `assets/`.
    pub assets: Vec<String>,
    /// Every file, in those folders or not.
    pub files: Vec<String>,
    /// What the scanner found, waived or not.
    pub findings: Vec<Finding>,
    /// What its code is seen to use.
    pub capabilities: Capabilities,
    /// Whether every file was read and analysed in full.
    pub complete: bool,
    /// What loading had to repair, and each file that it had to leave out.
    pub warnings: Vec<Problem>,
}

impl SkillInfo {
    pub(crate) fn of(subject @ Subject { skill, inspection, skill_policy }: &Subject) -> Self {
        let snapshot = &inspection.snapshot;
        Self {
            id: skill.ids.unique.clone(),
            manifest: skill.header.manifest.clone(),
            raw_frontmatter: skill.header.manifest.frontmatter.clone(),
            path: skill.folder.path.clone(),
            aliases: vec![skill.ids.alias.clone()],
            digest: snapshot.digest.to_string(),
            trust: skill_policy.trust(),
            references: snapshot.paths_in("references"),
            scripts: snapshot.paths_in("scripts"),
            assets: snapshot.paths_in("assets"),
            files: snapshot.paths().map(ToString::to_string).collect(),
            signature: skill_policy.signature().cloned(),
            findings: subject.findings().cloned().collect(),
            capabilities: inspection.capabilities.clone(),
            complete: inspection.is_complete(),
            warnings: (skill.header.warnings.iter().chain(snapshot.refused()).cloned())
                .chain(snapshot.encoding_warnings(skill.folder))
                .collect(),
        }
    }

    /// As JSON, without what the scanner saw.
    #[doc(hidden)]
    pub fn summary(&self) -> Map<String, Value> {
        let Value::Object(mut members) = json!(self) else { return Map::new() };
        members.retain(|key, _| {
            !matches!(
                key.as_str(),
                "aliases" | "files" | "findings" | "capabilities" | "complete" | "warnings" | "signature"
            )
        });
        members
    }

    /// The summary cut to a bounded size, since it reaches a model's context outside any budget.
    #[doc(hidden)]
    pub fn for_models(&self) -> Value {
        let mut members = self.summary();
        let lists = [("references", &self.references), ("scripts", &self.scripts), ("assets", &self.assets)];
        members.extend(lists.map(|(key, paths)| (key.into(), json!(nameable(paths, LISTED_FILES)))));
        if json!(members).to_string().len() > MANIFEST_BYTES {
            members.retain(|key, _| matches!(key.as_str(), "id" | "path" | "digest" | "trust"));
            let texts = [("name", &self.manifest.name), ("description", &self.manifest.description)];
            members.extend(texts.map(|(key, text)| (key.into(), part(text, ..1024).into())));
            members.extend(lists.map(|(key, paths)| (key.into(), json!(nameable(paths, 20)))));
            members.insert("truncated".into(), true.into());
        }
        members.into()
    }
}

/// The first of the paths that a model may be told of.
pub(crate) fn nameable(paths: &[String], count: usize) -> Vec<&String> {
    paths.iter().filter(|path| path.len() <= PATH_BYTES && !is_sensitive(path)).take(count).collect()
}
