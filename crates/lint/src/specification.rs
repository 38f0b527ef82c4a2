//! What the Agent Skills reference validator rejects, where an agent would load the skill all the same.
//! frontmatter.rs has the checks of names and lengths.

use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::text::{self, part};
use skillbridge_base::words::squash;
use skillbridge_base::yaml;
use skillbridge_skill::{Skill, SkillPath, Snapshot};

use crate::report::{Issue, Level};

pub(crate) const KEYS: &[&str] =
    &["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
/// The codes that are errors under `strict`, whatever their level otherwise is.
pub(crate) const CODES: &[&str] = &[
    "frontmatter.name_format", "frontmatter.name_mismatch", "frontmatter.not_portable",
    "frontmatter.unknown_key", CODE,
];
const CODE: &str = "frontmatter.specification";

pub(crate) fn check(skill: Skill, snapshot: &Snapshot) -> Vec<Issue> {
    let (Skill { folder, header, .. }, mut issues) = (skill, Vec::new());
    let mut add = |at: Position, message: String, remedy: &str| {
        issues.push(Issue::of(
            Level::Info,
            &Problem::new(CODE, message, remedy).at(at.in_file(&folder.skill_md())),
            folder,
        ));
    };
    for (key, value) in &header.manifest.frontmatter {
        match KEYS.iter().find(|known| squash(known) == squash(key)) {
            Some(known) if known != key => {
                add(
                    header.position(key),
                    format!("the specification spells this key `{known}`"),
                    "spell it so",
                );
            }
            Some(&"compatibility") if value.is_array() || value.is_object() => {
                add(
                    header.position(key),
                    "the specification allows only text under `compatibility`".into(),
                    "write a sentence",
                );
            }
            _ => {}
        }
    }
    let text = text_of(skill, snapshot).unwrap_or_default();
    let end = part(&text, 3..).find("---").map_or(0, |end| end + 3);
    let is_fence =
        part(&text, ..end).ends_with('\n') && part(&text, end..).lines().next().map(str::trim) == Some("---");
    if text.starts_with("---") && !is_fence {
        let message =
            "some agents end the frontmatter at the first `---`, wherever it stands, and at nothing else";
        add(
            text::position(&text, end),
            message.into(),
            "end it with `---`, and keep those three characters out of it",
        );
    } else if let Some((at, what)) = yaml::beyond_strict_yaml(part(&text, 3..end)) {
        add(
            at,
            format!("the reference validator does not read {what}"),
            "write plain YAML, with one item or key on each line",
        );
    }
    issues
}

#[expect(clippy::disallowed_methods, reason = "no permit: lint shows none of it")]
fn text_of(skill: Skill, snapshot: &Snapshot) -> Option<String> {
    let file = snapshot.resolve(&SkillPath::parse(&skill.folder.file_name).ok()?).ok()?;
    Some(text::unix_lines(&text::decode(&snapshot.reader().ok()?.read(&file).ok()?).text).into())
}
