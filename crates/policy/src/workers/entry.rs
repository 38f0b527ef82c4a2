//! What one layer says of a worker, or of a guarded agent.

use std::collections::BTreeSet;
use std::path::Path;

use skillbridge_base::files::is_beneath;
use skillbridge_base::places;
use skillbridge_base::sandbox::Access;

use super::worker_name;
use crate::document::SkillEntry;
use crate::grants::PathGrant;
use crate::nodes::{Field, Parsed};
use crate::origin::Sourced;

/// ACP's kinds of tool, except the one that changes an agent's mode.
pub const TOOL_KINDS: &[&str] =
    &["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "other"];

#[derive(Debug)]
pub struct WorkerEntry {
    /// `workers` or `guard`.
    pub key: &'static str,
    pub name: String,
    pub grants: SkillEntry,
    /// The user's configuration files, as paths that may be read.
    pub config: SkillEntry,
    /// The folders for tasks, as paths that may be written. A task is given only its own folder beneath one.
    pub workspaces: SkillEntry,
    /// The protected files that a guarded agent may change.
    pub unprotect: SkillEntry,
    pub tools: Option<Sourced<BTreeSet<String>>>,
    pub(crate) bypass: Option<Sourced<bool>>,
    pub skills: Option<Sourced<bool>>,
}

impl WorkerEntry {
    pub(crate) fn parse(key: &'static str, name: &str, field: &Field, base: &Path) -> Parsed<Self> {
        let section = field.section()?;
        let config = section.list("config", |item| {
            let (text, home) = (item.text()?, places::home().unwrap_or_default());
            // A variable may have moved a guarded agent's folder out of the home.
            let is_moved = key == "guard" && Path::new(&text).is_absolute();
            let place = text
                .strip_prefix("~/")
                .filter(|place| is_beneath(place.as_ref()))
                .or(is_moved.then_some(&text));
            let place = place
                .ok_or_else(|| item.expected("a path beneath your home, such as ~/.codex/config.toml"))?;
            Ok(PathGrant { path: home.join(place), access: Access::Read, origin: item.origin(), base: None })
        })?;
        let workspaces = section.list("workspaces", |item| {
            if item.text()?.contains('*') {
                return Err(
                    item.invalid("takes folders, not globs", "name the folder; all beneath it counts")
                );
            }
            PathGrant::parse(item, Access::Write, base)
        })?;
        let kind = |item: &Field| {
            let kind = Some(item.text()?.to_lowercase()).filter(|kind| TOOL_KINDS.contains(&kind.as_str()));
            kind.ok_or_else(|| item.expected(&format!("one of {}", TOOL_KINDS.join(", "))))
        };
        let unprotect = section.list("unprotect", |item| PathGrant::parse(item, Access::Write, base))?;
        Ok(Self {
            key,
            name: worker_name(name),
            unprotect: SkillEntry { paths: unprotect, ..SkillEntry::empty(field.origin()) },
            grants: SkillEntry::granting(field, &section, base)?,
            config: SkillEntry { paths: config, ..SkillEntry::empty(field.origin()) },
            workspaces: SkillEntry { paths: workspaces, ..SkillEntry::empty(field.origin()) },
            tools: section.optional("tools", |list| list.items()?.iter().map(kind).collect())?,
            bypass: section.optional("bypass", Field::boolean)?,
            skills: section.optional("skills", Field::boolean)?,
        })
    }

    pub fn switches(&self) -> impl Iterator<Item = (&'static str, &Sourced<bool>)> {
        let both = [(super::tools::BYPASS, &self.bypass), (super::tools::SKILLS, &self.skills)];
        both.into_iter().filter_map(|(key, switch)| Some((key, switch.as_ref()?)))
    }
}
