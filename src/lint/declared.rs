//! What a skill declares or links to, held against what it is. These count only under `strict`.

use percent_encoding::percent_decode_str;

use super::{Issue, Level};
use crate::base::glob::Globs;
use crate::base::problem::{Position, Problem};
use crate::base::words::{excerpt, fold};
use crate::scan::{Inspection, Link, Use};
use crate::skill::{Item, Skill};

pub(super) fn check(skill: Skill, inspection: &Inspection, level: Level) -> Vec<Issue> {
    let mut issues = Vec::new();
    let mut add = |code, path: &str, position: Position, message: String, remedy: &str| {
        let problem = Problem::new(code, message, remedy).at(position.in_file(&skill.folder.path.join(path)));
        issues.push(Issue::of(level, &problem, skill.folder));
    };
    let manifest = &skill.header.manifest;

    if let Some(permissions) = &manifest.permissions {
        let writable =
            Globs::relative(permissions.write.clone()).ok().filter(|_| !permissions.write.is_empty());
        for used in &inspection.notes.evidence {
            let name = excerpt(&used.name);
            let is_undeclared = || match &writable {
                Some(globs) => {
                    !globs.matches(fold(&used.name).trim_start_matches("./"))
                        && !used.name.starts_with("/tmp/")
                }
                None => used.name.starts_with(['~', '/']) && !used.name.starts_with("/tmp/"),
            };
            let (code, message, remedy) = match used.kind {
                Use::Network if permissions.network == Some(false) => (
                    "permissions.network_contradicted",
                    "this uses the network, and the skill declares `network: false`".to_owned(),
                    "declare `network: true`, or do without it",
                ),
                Use::Program if permissions.execute == Some(false) => (
                    "permissions.execute_contradicted",
                    format!("this runs `{name}`, and the skill declares `execute: false`"),
                    "declare `execute: true`, or do without it",
                ),
                Use::Write if is_undeclared() => (
                    "permissions.write_contradicted",
                    format!("this changes `{name}`, which is not under `permissions.write`"),
                    "add the path there, or write somewhere else",
                ),
                _ => continue,
            };
            add(code, &used.path, used.position, message, remedy);
        }
    }

    let is_licence =
        |path: &str| ["license", "licence", "copying"].iter().any(|name| fold(path).starts_with(name));
    if manifest.license.is_none() && !inspection.snapshot.paths().any(|path| is_licence(path.as_str())) {
        let remedy = "add `license:` to the frontmatter, or a LICENSE file beside it";
        add(
            "frontmatter.license_missing",
            &skill.folder.file_name,
            Position::START,
            "the skill has no licence".into(),
            remedy,
        );
    }

    let items: std::collections::BTreeMap<_, _> =
        inspection.snapshot.items().map(|(path, item)| (path.as_str(), item)).collect();
    let exists = |path: &str| {
        // What lies behind a link, or in a nested skill, is not listed.
        let mut above = path.match_indices('/').filter_map(|(slash, _)| items.get(path.get(..slash)?));
        path.is_empty()
            || items.contains_key(path)
            || above.any(|item| matches!(item, Item::Link(_) | Item::Nested))
    };
    for link in inspection.notes.links.iter().filter(|link| is_broken(link, &exists)) {
        let message = format!("the link leads to `{}`, which the skill does not have", excerpt(&link.target));
        add(
            "references.broken_link",
            &link.path,
            link.position,
            message,
            "add the file, or correct the link",
        );
    }
    issues
}

/// A link that leaves the skill is not ours to judge. Agents also try one from the skill's own folder.
fn is_broken(link: &Link, exists: &dyn Fn(&str) -> bool) -> bool {
    let target =
        percent_decode_str(link.target.split(['#', '?']).next().unwrap_or_default()).decode_utf8_lossy();
    let from = |folder: &str| {
        let mut parts: Vec<&str> = Vec::new();
        for part in
            folder.split('/').chain(target.split(['/', '\\'])).filter(|part| !matches!(*part, "" | "."))
        {
            if part == ".." { parts.pop().map(drop)? } else { parts.push(part) }
        }
        Some(parts.join("/"))
    };
    let is_placeholder = target.contains(['{', '$', '<', '*']) || !target.contains(['.', '/']);
    let folder = link.path.rsplit_once('/').map_or("", |(folder, _)| folder);
    !is_placeholder
        && from(folder).is_some_and(|path| !exists(&path))
        && from("").is_none_or(|path| !exists(&path))
}
