//! The policy of one test case. It may have come with a stranger's skill, so it can restrict, switch
//! scripts on, and grant paths inside the case's disposable workspace, and no more.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::digest::Digest;
use skillbridge_base::files::is_beneath;
use skillbridge_base::sandbox::Access;
use skillbridge_base::yaml::Node;

use super::document::{Document, SkillEntry};
use super::grants::PathGrant;
use super::nodes::{self, Field, Parsed, Section};
use super::selector::Selector;
use super::shape;

const NO_MORE: &str = "a case can restrict, switch scripts on and grant paths in its workspace; put the rest in your own policy";

#[derive(Clone, Debug)]
pub struct CasePolicy {
    node: Arc<Node>,
    file: PathBuf,
}

impl CasePolicy {
    /// `node` lies in `file`.
    pub fn new(node: Node, file: &Path) -> Parsed<Self> {
        let policy = Self { node: node.into(), file: file.into() };
        policy.document("/".as_ref()).map(|_| policy)
    }

    pub fn read(bytes: &[u8], file: &Path) -> Parsed<Self> {
        Self::new(nodes::read(bytes, file)?, file)
    }

    /// The paths that it lets scripts write.
    pub fn writable(&self, workspace: &Path) -> Vec<PathBuf> {
        let entries = self.document(workspace).map(|document| document.skills).unwrap_or_default();
        let grants = entries.into_iter().flat_map(|entry| entry.paths);
        grants.filter(|grant| grant.access == Access::Write).map(|grant| grant.path).collect()
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of(self.node.to_json().to_string())
    }

    pub(crate) fn document(&self, workspace: &Path) -> Parsed<Document> {
        let top = Field::top(&self.file, false, &self.node, shape::CASE_POLICY)?;
        refuse(&top, &["lint", "callers", "audit", "workers", "mirrors", "signers"])?;
        let mut skills = vec![entry(top.field(), &top, workspace)?];
        for (name, field) in top.get("skills").map_or(Ok(Vec::new()), |skills| skills.entries())? {
            let section = field.section()?;
            refuse(&section, &["hosts", "env", "secrets"])?;
            let selector = Selector::parse(name, &field, &section, self.file.parent().unwrap_or(workspace))?;
            let trust = section.optional("trust", Field::trust)?;
            skills.push(SkillEntry {
                selector: Some(selector),
                trust,
                ..entry(&field, &section, workspace)?
            });
        }
        Ok(Document { skills, ..Document::settings(&top, workspace)? })
    }
}

fn refuse(section: &Section, keys: &[&str]) -> Parsed<()> {
    let found = keys.iter().find_map(|key| section.get(key));
    found.map_or(Ok(()), |field| Err(field.invalid("is not for a test case to set", NO_MORE)))
}

fn entry(field: &Field, section: &Section, workspace: &Path) -> Parsed<SkillEntry> {
    let paths = |key, access| {
        section.list(key, |item| {
            let text = item.text()?;
            if text.starts_with(['~', '$']) || !(is_beneath(text.as_ref()) || matches!(&*text, "." | "./")) {
                return Err(item.invalid("leaves the case's workspace", NO_MORE));
            }
            let path = workspace.join(text).components().collect();
            Ok(PathGrant { path, access, origin: item.origin(), base: Some(workspace.into()) })
        })
    };
    let paths = [paths("read", Access::Read)?, paths("write", Access::Write)?].concat();
    Ok(SkillEntry { paths, ..SkillEntry::empty(field.origin()) })
}
