//! The names by which a skill is known.

use std::collections::HashMap;

use skillbridge_base::digest::Digest;
use skillbridge_base::files::slashed;
use skillbridge_base::words::{excerpt, fold};

use super::manifest::Header;
use super::{Folder, limits};

#[derive(Clone, Debug)]
pub struct Ids {
    /// The id that the frontmatter gives. Another skill may declare the same.
    pub declared: String,
    /// `declared`, with a suffix if another skill of the catalog would match it.
    pub unique: String,
    /// A hash of the folder's path. It changes when the folder moves, so it is only an alias.
    pub alias: String,
}

impl Ids {
    /// A skill that cannot load goes by its folder's name.
    pub(crate) fn new(folder: &Folder, header: Option<&Header>) -> Self {
        if let Some(plugin) = &folder.plugin {
            let alias = format!("plugin-{}", Digest::of(slashed(&folder.path)).hex(6));
            let declared = format!("{}:{}", plugin.kind(), excerpt(&slug(&plugin.name)));
            return Self { unique: declared.clone(), declared, alias };
        }
        let path = if folder.is_one_file { folder.skill_md() } else { folder.path.clone() };
        let alias = format!("skill-{}", Digest::of(slashed(&path)).hex(6));
        let name = slug(&header.map_or_else(|| folder.name(), |header| header.manifest.name.clone()));
        let package = header.and_then(|header| header.manifest.package_name.as_deref());
        let declared = match (header.and_then(|header| header.explicit_id.clone()), package) {
            (Some(id), _) => id,
            _ if name.is_empty() => alias.clone(),
            (None, Some(package)) => format!("{}/{name}", slug(package)),
            (None, None) => name,
        };
        let declared = if declared.len() > limits::ID_BYTES { alias.clone() } else { declared };
        Self { unique: declared.clone(), declared, alias }
    }
}

/// Lowers the case, and replaces each run of other characters with one hyphen. Only `a-z`, digits and Chinese
/// characters are kept, as SkillBridge's ids require, unless that would leave no letter.
pub fn slug(text: &str) -> String {
    let keeping = |keep: fn(char) -> bool| {
        text.to_lowercase().split(|c| !keep(c)).filter(|run| !run.is_empty()).collect::<Vec<_>>().join("-")
    };
    let narrow = keeping(|c| c.is_ascii_alphanumeric() || ('\u{4e00}'..='\u{9fa5}').contains(&c));
    if narrow.contains(char::is_alphabetic) { narrow } else { keeping(char::is_alphanumeric) }
}

/// Why the slug of this name cannot be the name of a folder in a store, if it cannot.
pub fn unusable_name(name: &str) -> Option<&'static str> {
    let slug = slug(name);
    if name.contains('\\') || name.contains("..") || name.starts_with('/') {
        Some("is a path")
    } else if slug.is_empty() || slug.len() > limits::NAME_BYTES {
        Some("has no letter or digit, or is too long")
    } else {
        super::SKIPPED.contains(&slug.as_str()).then_some("is that of a folder of build output")
    }
}

/// Makes each `unique` id match one skill only. No skill keeps a contested id, so none wins by coming first.
pub(crate) fn disambiguate(skills: &mut [(&mut Ids, &str, &Folder)]) {
    let by_place = |ids: &Ids, folder: &Folder| {
        format!("{}-{}", ids.declared, Digest::of(slashed(&folder.relative)).hex(3))
    };
    let by_alias = |ids: &Ids, _: &Folder| ids.alias.clone();
    for rename in [&by_place as &dyn Fn(&Ids, &Folder) -> String, &by_alias] {
        let mut claims = HashMap::<String, usize>::new();
        for (ids, name, _) in skills.iter() {
            let mut own = vec![fold(&ids.unique), fold(&ids.declared), fold(name), ids.alias.clone()];
            own.sort();
            own.dedup();
            for claim in own {
                *claims.entry(claim).or_default() += 1;
            }
        }
        for (ids, _, folder) in skills.iter_mut() {
            if claims.get(&fold(&ids.unique)).is_some_and(|&claims| claims > 1) {
                ids.unique = rename(ids, folder);
            }
        }
    }
}
