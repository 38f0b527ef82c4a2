//! What a skill says about itself, in the Agent Skills dialect or in SkillBridge's.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::squash;
use skillbridge_base::yaml::{Node, Pair, Value};

use super::fields::{self, find};
use super::frontmatter::{self, Warnings};
use super::rights::{self, Permissions, Rights};

/// The frontmatter of a skill.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Manifest {
    /// The skill's name. Skills choose their own, so two may share one.
    pub name: String,
    /// What the skill is for.
    pub description: String,
    /// The package that the skill belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package_name: Option<String>,
    /// The skill's version, as written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The skill's licence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// The skill's author.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// What the skill works with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Compatibility>,
    /// The tools under `allowed-tools`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed_tools: Option<Vec<String>>,
    /// The tools under `denied-tools`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied_tools: Option<Vec<String>>,
    /// What the skill declares under `permissions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Permissions>,
    /// The scripts that the skill names as entry points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entrypoints: Option<Entrypoints>,
    /// Words to find the skill by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// Every key of the frontmatter, known or not.
    pub frontmatter: serde_json::Map<String, serde_json::Value>,
}

/// What a skill works with: lists in SkillBridge's dialect, a sentence in the specification's.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Compatibility {
    /// Agents.
    pub agents: Vec<String>,
    /// Runtimes.
    pub runtimes: Vec<String>,
    /// Models.
    pub models: Vec<String>,
    /// The sentence, if the specification's form is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The scripts that a skill names as entry points.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Entrypoints {
    /// The script to run when none is named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// Scripts by tool name.
    pub tools: BTreeMap<String, String>,
}

/// Words to find a skill by.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// Keywords.
    pub keywords: Vec<String>,
    /// Fields of work.
    pub domains: Vec<String>,
    /// Kinds of task.
    pub task_types: Vec<String>,
}

/// A parsed `SKILL.md`.
#[derive(Debug)]
pub struct Header {
    pub manifest: Manifest,
    pub rights: Rights,
    pub explicit_id: Option<String>,
    /// The repairs that loading needed.
    pub warnings: Vec<Problem>,
    keys: Vec<(String, Position)>,
}

impl Header {
    pub(crate) fn parse(bytes: &[u8], file: &Path) -> Result<Self, Problem> {
        let mut notes = Warnings { file, warnings: Vec::new() };
        let mut pairs = frontmatter::parse(bytes, &mut notes)?;
        let frontmatter = pairs.iter().map(|pair| (pair.key.clone(), pair.node.to_json())).collect();
        // The specification allows no key of ours at the top, so they may stand here too.
        let ours =
            find(&pairs, &["metadata"]).and_then(|all| find(fields::pairs(&all.node), &["skillbridge"]));
        let ours = ours.map(|ours| fields::pairs(&ours.node).to_vec()).unwrap_or_default();
        for pair in ours.into_iter().filter(|pair| !matches!(&*squash(&pair.key), "name" | "description")) {
            if find(&pairs, &[&squash(&pair.key)]).is_some() {
                let message = "this key also stands at the top of the frontmatter";
                return Err(
                    notes.problem("frontmatter.invalid", pair.position, message, "remove one of the two")
                );
            }
            pairs.push(pair);
        }
        let name = required(&pairs, "name", "frontmatter.name_missing", &mut notes)?;
        let description = required(&pairs, "description", "frontmatter.description_missing", &mut notes)?;
        let (rights, shown) = rights::parse(&pairs, &mut notes)?;

        let node = |name| find(&pairs, &[name]).map(|pair| &pair.node);
        // The specification has no `version` or `author`, and puts them under `metadata`.
        let here_or_in_metadata = |name| {
            fields::text(&pairs, &[name]).or_else(|| fields::text(fields::pairs(node("metadata")?), &[name]))
        };
        let manifest = Manifest {
            name,
            description,
            package_name: fields::text(&pairs, &["packagename", "package"]),
            version: here_or_in_metadata("version"),
            license: fields::text(&pairs, &["license"]),
            author: here_or_in_metadata("author"),
            compatibility: node("compatibility").map(compatibility),
            allowed_tools: shown.allowed_tools,
            denied_tools: shown.denied_tools,
            permissions: shown.permissions,
            entrypoints: node("entrypoints").map(entrypoints),
            metadata: node("metadata").map(|node| Metadata {
                keywords: list(node, &["keywords"]),
                domains: list(node, &["domains"]),
                task_types: list(node, &["tasktypes", "tasks"]),
            }),
            frontmatter,
        };
        let explicit_id = fields::text(&pairs, &["id"]);
        let keys = pairs.into_iter().map(|pair| (pair.key, pair.position)).collect();
        Ok(Self { manifest, rights, explicit_id, warnings: notes.warnings, keys })
    }

    /// The position of a top-level key, or else the start of the file.
    pub fn position(&self, key: &str) -> Position {
        self.keys
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map_or(Position::START, |(_, at)| *at)
    }
}

fn required(pairs: &[Pair], key: &str, code: &'static str, notes: &mut Warnings) -> Result<String, Problem> {
    let pair = find(pairs, &[key]);
    let text = pair.map(|pair| fields::flatten(&pair.node)).unwrap_or_default();
    let Some(pair) = pair.filter(|_| !text.is_empty()) else {
        let at = pair.map_or(Position::START, |pair| pair.position);
        return Err(notes.problem(
            code,
            at,
            &format!("the frontmatter has no `{key}`"),
            &format!("add a line `{key}: …`"),
        ));
    };
    if pair.key != key || matches!(pair.node.value, Value::List(_) | Value::Map(_)) {
        let message = format!("this was read as the text of `{key}`, which some agents will not do");
        notes.warn("frontmatter.repaired", pair.position, &message, &format!("write `{key}: \"…\"`"));
    }
    Ok(text)
}

fn list(parent: &Node, names: &[&str]) -> Vec<String> {
    find(fields::pairs(parent), names).map(|pair| fields::list(&pair.node)).unwrap_or_default()
}

fn compatibility(node: &Node) -> Compatibility {
    Compatibility {
        agents: list(node, &["agents", "agent"]),
        runtimes: list(node, &["runtimes", "runtime"]),
        models: list(node, &["models", "model"]),
        note: (!matches!(node.value, Value::Map(_) | Value::Null)).then(|| fields::flatten(node)),
    }
}

fn entrypoints(node: &Node) -> Entrypoints {
    let tools =
        find(fields::pairs(node), &["tools"]).map(|tools| fields::pairs(&tools.node)).unwrap_or_default();
    Entrypoints {
        default: fields::text(fields::pairs(node), &["default"]).or(node.scalar().map(str::to_owned)),
        tools: tools.iter().map(|tool| (tool.key.clone(), fields::flatten(&tool.node))).collect(),
    }
}

#[cfg(test)]
#[path = "manifest_tests.rs"]
mod tests;
