//! Compares what a skill declares or links to with what it contains. These issues are warnings only under `strict`.

use skillbridge_base::glob::Globs;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::{excerpt, fold};
use skillbridge_scan::{Inspection, Use};
use skillbridge_skill::Skill;

use crate::neighbours::is_licence;
use crate::report::{Issue, Level};

pub(crate) fn check(skill: Skill, inspection: &Inspection, has_licence: bool, level: Level) -> Vec<Issue> {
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

    if !has_licence
        && manifest.license.is_none()
        && !inspection.snapshot.paths().any(|path| is_licence(path.as_str()))
    {
        let remedy =
            "add `license:` to the frontmatter, or a LICENSE file to the skill, its plugin or its repository";
        add(
            "frontmatter.license_missing",
            &skill.folder.file_name,
            Position::START,
            "the skill has no licence".into(),
            remedy,
        );
    }

    for link in &inspection.notes.broken_links {
        let message = format!("the link leads to `{}`, which the skill does not have", excerpt(&link.target));
        add(
            "references.broken_link", &link.path, link.position, message, "add the file, or correct the link",
        );
    }
    issues
}
