//! The relative links in a skill's Markdown, and whether they lead anywhere.

use percent_encoding::percent_decode_str;
use skillbridge_base::files;
use skillbridge_base::problem::Position;
use skillbridge_skill::{Item, Snapshot};

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Link {
    pub path: String,
    pub position: Position,
    pub target: String,
}

impl Link {
    /// A link that leaves the skill is not checked. Agents also resolve a link from the skill's top folder,
    /// so that is tried too.
    pub(crate) fn is_broken(&self, snapshot: &Snapshot) -> bool {
        let target =
            percent_decode_str(self.target.split(['#', '?']).next().unwrap_or_default()).decode_utf8_lossy();
        let from = |folder| files::leads_to(folder, &target);
        let is_placeholder = target.contains(['{', '$', '<', '*']) || !target.contains(['.', '/']);
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        !is_placeholder
            && from(folder).is_some_and(|path| !exists(snapshot, &path))
            && from("").is_none_or(|path| !exists(snapshot, &path))
    }
}

fn exists(snapshot: &Snapshot, path: &str) -> bool {
    // A snapshot does not list what is behind a symbolic link or in a nested skill.
    let mut above = path.match_indices('/').filter_map(|(slash, _)| snapshot.item(path.get(..slash)?));
    path.is_empty()
        || snapshot.item(path).is_some()
        || above.any(|item| matches!(item, Item::Link(_) | Item::Nested))
}
