//! Checks the frontmatter of a skill that loads.

use skillbridge_base::problem::Problem;
use skillbridge_base::text::part;
use skillbridge_base::words::{excerpt, squash};
use skillbridge_skill::{Skill, SkillPath, Snapshot, slug, unusable_name};
use unicode_normalization::UnicodeNormalization;

use crate::report::{Issue, Level};
use crate::specification;

// The Agent Skills specification's limits, in characters.
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 1024;
const MAX_COMPATIBILITY: usize = 500;

/// A longer key is more likely a pasted secret than a name.
const MAX_SHOWN_KEY: usize = 24;

// Frontmatter keys, in lower case and without punctuation.

const OUR_KEYS: &[&str] = &[
    "id", "version", "author", "package", "packagename", "deniedtools", "permissions", "entrypoints", "trust",
];
const AGENTS_KEYS: &[&str] = &[
    "whentouse", "argumenthint", "arguments", "disablemodelinvocation", "userinvocable", "disallowedtools",
    "model", "effort", "context", "agent", "background", "hooks", "paths", "shell",
];

pub(crate) fn check(skill: Skill, snapshot: &Snapshot, has_namesake: bool) -> Vec<Issue> {
    let repairs =
        skill.header.warnings.iter().map(|problem| Issue::of(Level::Warning, problem, skill.folder));
    let mut checker = Checker { skill, issues: repairs.collect() };
    checker.identity(has_namesake);
    checker.lengths();
    checker.keys();
    checker.entrypoints(snapshot);
    checker.missing_extras(snapshot);
    checker.issues
}

struct Checker<'a> {
    skill: Skill<'a>,
    issues: Vec<Issue>,
}

impl Checker<'_> {
    fn add(&mut self, level: Level, code: &'static str, key: &str, message: &str, remedy: &str) {
        let Skill { folder, header, .. } = self.skill;
        let problem =
            Problem::new(code, message, remedy).at(header.position(key).in_file(&folder.skill_md()));
        self.issues.push(Issue::of(level, &problem, folder));
    }

    fn identity(&mut self, has_namesake: bool) {
        let Skill { folder, header, ids, .. } = self.skill;
        let name: String = header.manifest.name.nfkc().collect();
        let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
        let follows_specification = name.split('-').all(is_word) && name == name.to_lowercase();
        // `Code Review` is SkillBridge's own form, and at worst less portable.
        let is_title = !follows_specification && name.split(['-', ' ']).all(is_word);
        let level = if is_title { Level::Info } else { Level::Warning };
        if !follows_specification {
            let message = "the Agent Skills specification allows only lower-case letters, digits and single hyphens in a name";
            self.add(
                level,
                "frontmatter.name_format",
                "name",
                message,
                &format!("write `name: {}`", excerpt(&slug(&name))),
            );
        }
        if let Some(why) = unusable_name(&header.manifest.name) {
            let message = format!("the skill cannot be installed, since its name {why}");
            self.add(Level::Warning, "skill.invalid_name", "name", &message, "use a-z, digits and hyphens");
        }
        let folder_name: String = folder.name().nfkc().collect();
        if name != folder_name && (follows_specification || slug(&name) != folder_name) {
            let message = format!("the name differs from that of the folder, `{folder_name}`");
            self.add(level, "frontmatter.name_mismatch", "name", &message, "rename one of the two");
        }
        if has_namesake {
            let (level, key) =
                if header.explicit_id.is_some() { (Level::Error, "id") } else { (Level::Warning, "name") };
            let message = format!(
                "another skill is also called `{}`, so this one goes by `{}`",
                excerpt(&ids.declared),
                excerpt(&ids.unique)
            );
            self.add(
                level, "frontmatter.duplicate_id", key, &message, "give each skill an id or name of its own",
            );
        }
    }

    fn lengths(&mut self) {
        let manifest = &self.skill.header.manifest;
        let note = manifest.compatibility.as_ref().and_then(|compatibility| compatibility.note.as_deref());
        for (key, code, text, limit) in [
            ("name", "frontmatter.name_too_long", manifest.name.as_str(), MAX_NAME),
            ("description", "frontmatter.description_too_long", &manifest.description, MAX_DESCRIPTION),
            (
                "compatibility",
                "frontmatter.compatibility_too_long",
                note.unwrap_or_default(),
                MAX_COMPATIBILITY,
            ),
        ] {
            // The line break that ends a block of text counts.
            let length = manifest
                .frontmatter
                .get(key)
                .and_then(|written| written.as_str())
                .unwrap_or(text)
                .chars()
                .count();
            if length > limit {
                let message =
                    format!("`{key}` has {length} characters, and some agents refuse more than {limit}");
                self.add(Level::Warning, code, key, &message, "shorten it, and put the rest in the body");
            }
        }
    }

    fn keys(&mut self) {
        let keys = self.skill.header.manifest.frontmatter.keys();
        let is_in = |key: &str, list: &[&str]| list.contains(&squash(key).as_str());
        let others = keys.filter(|key| specification::KEYS.iter().all(|known| squash(known) != squash(key)));
        let (known, unknown): (Vec<_>, Vec<_>) =
            others.partition(|key| is_in(key, OUR_KEYS) || is_in(key, AGENTS_KEYS));
        for (keys, code, what, remedy) in [
            (
                known,
                "frontmatter.not_portable",
                "only some agents read",
                "to follow the specification, move them under `metadata`, and ours under `metadata.skillbridge`",
            ),
            (
                unknown, "frontmatter.unknown_key", "no known agent reads",
                "check the spelling, or move it under `metadata`",
            ),
        ] {
            if let Some(first) = keys.first() {
                let names = keys
                    .iter()
                    .map(|key| format!("`{}`", part(key, ..MAX_SHOWN_KEY)))
                    .collect::<Vec<_>>()
                    .join(", ");
                self.add(Level::Info, code, first, &format!("{what} {}", excerpt(&names)), remedy);
            }
        }
    }

    fn entrypoints(&mut self, snapshot: &Snapshot) {
        let Some(entrypoints) = &self.skill.header.manifest.entrypoints else { return };
        let default = entrypoints.default.iter().map(|path| ("entrypoints.default_missing_script", path));
        for (code, path) in
            default.chain(entrypoints.tools.values().map(|path| ("entrypoints.tool_missing_script", path)))
        {
            let file = SkillPath::parse(path).and_then(|path| snapshot.resolve(&path));
            if !file.is_ok_and(|file| file.path.is_in("scripts")) {
                let message = format!("the entry point `{}` is not a file in scripts/", excerpt(path));
                self.add(Level::Error, code, "entrypoints", &message, "add the script, or correct the path");
            }
        }
    }

    fn missing_extras(&mut self, snapshot: &Snapshot) {
        let manifest = &self.skill.header.manifest;
        let (metadata, permissions) =
            (manifest.metadata.clone().unwrap_or_default(), manifest.permissions.clone().unwrap_or_default());
        let has = |folder| snapshot.paths().any(|path| path.is_in(folder));
        let (references, scripts) = (has("references"), has("scripts"));
        for (applies, code, message, remedy) in [
            (
                metadata.keywords.is_empty(),
                "metadata.keywords_missing",
                "the skill has no keywords",
                "add `metadata.keywords`",
            ),
            (
                metadata.domains.is_empty(),
                "metadata.domains_missing",
                "the skill has no domains",
                "add `metadata.domains`",
            ),
            (
                references && permissions.read.is_empty(),
                "permissions.read_missing",
                "the skill does not say which files may be read",
                "add `permissions.read`",
            ),
            (
                scripts && permissions.execute != Some(true),
                "permissions.execute_missing",
                "the skill has scripts and does not ask to run them",
                "add `permissions.execute: true`",
            ),
            (
                permissions.network == Some(true),
                "permissions.network_enabled",
                "the skill asks for the network",
                "check that it needs it",
            ),
            (
                !references, "references.empty", "the skill has no references",
                "nothing, unless it should have some",
            ),
            (!scripts, "scripts.empty", "the skill has no scripts", "nothing, unless it should have some"),
        ] {
            if applies {
                self.add(Level::Info, code, code.split('.').next().unwrap_or(code), message, remedy);
            }
        }
    }
}
