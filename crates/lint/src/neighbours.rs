//! What a skill's surroundings say about it: which other skills it clashes with, and whether a licence covers it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use skillbridge_base::places;
use skillbridge_base::words::fold;
use skillbridge_skill::{Catalog, Entry};

#[derive(Clone, Copy, Default)]
pub(crate) struct Neighbours {
    /// Whether a skill that an agent would load beside it has one of its names.
    pub(crate) has_namesake: bool,
    pub(crate) has_licence: bool,
}

pub(crate) fn is_licence(name: &str) -> bool {
    ["license", "licence", "copying", "unlicense"].iter().any(|start| fold(name).starts_with(start))
}

/// One for each of the catalog's skills.
pub(crate) fn of_each(catalog: &Catalog) -> Vec<Neighbours> {
    let plugin_of =
        |entry: &Entry| entry.owner.and_then(|index| catalog.plugins.get(index)).map(|plugin| &plugin.folder);
    // Translations, and copies for other agents, lie in folders of skills of their own.
    let scope_of = |entry: &Entry| {
        let has_own_id = entry.skill().is_ok_and(|skill| skill.header.explicit_id.is_some());
        let depth = entry.folder.relative.iter().count();
        let mut above = entry.folder.path.ancestors().take(depth).skip(1);
        let folder = || above.find(|above| above.ends_with("skills") || above.ends_with("skill"));
        plugin_of(entry)
            .map(|plugin| &*plugin.path)
            .or_else(folder)
            .filter(|_| !has_own_id)
            .map(PathBuf::from)
    };
    let claims = |entry: &Entry| {
        let (scope, names) =
            (scope_of(entry), BTreeSet::from([fold(&entry.ids.declared), fold(&entry.name())]));
        names.into_iter().map(move |name| (scope.clone(), name))
    };
    let is_contested = |entry: &&Entry| entry.ids.unique != entry.ids.declared;
    let mut counts = HashMap::<_, usize>::new();
    catalog
        .entries
        .iter()
        .filter(is_contested)
        .flat_map(claims)
        .for_each(|claim| *counts.entry(claim).or_default() += 1);
    let mut licensed = HashMap::new();
    let of = |entry: &Entry| Neighbours {
        has_namesake: is_contested(&entry)
            && (scope_of(entry).is_none()
                && entry.skill().is_ok_and(|skill| skill.header.explicit_id.is_some())
                || claims(entry).any(|claim| counts.get(&claim) > Some(&1))),
        has_licence: plugin_of(entry)
            .and_then(|folder| folder.plugin.as_ref())
            .is_some_and(|plugin| plugin.names_licence)
            || is_licensed(&entry.folder.canonical, &mut licensed),
    };
    catalog.entries.iter().map(of).collect()
}

/// Looks in the folders above a skill, up to the top of its repository.
fn is_licensed(skill: &Path, known: &mut HashMap<PathBuf, bool>) -> bool {
    let is_top = skill.join(".git").exists();
    let Some(folder) = skill.parent().filter(|folder| !is_top && Some(*folder) != places::home().as_deref())
    else {
        return false;
    };
    if let Some(answer) = known.get(folder) {
        return *answer;
    }
    // Another skill may have such a name.
    let is_text = |entry: &std::fs::DirEntry| !entry.path().is_dir() || entry.file_name() == "LICENSES";
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    let answer = entries.any(|entry| is_licence(&entry.file_name().to_string_lossy()) && is_text(&entry))
        || is_licensed(folder, known);
    *known.entry(folder.into()).or_insert(answer)
}
