//! The relative links in a skill's Markdown, and whether they lead anywhere.

use percent_encoding::percent_decode_str;

use crate::base::files;
use crate::base::problem::Position;
use crate::skill::{Item, Snapshot};

#[derive(Debug)]
pub(crate) struct Link {
    pub(crate) path: String,
    pub(crate) position: Position,
    pub(crate) target: String,
}

impl Link {
    /// A link that leaves the skill is not ours to judge. Agents also try one from the skill's own folder.
    pub(super) fn is_broken(&self, snapshot: &Snapshot) -> bool {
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
    // What lies behind a link, or in a nested skill, is not listed.
    let mut above = path.match_indices('/').filter_map(|(slash, _)| snapshot.item(path.get(..slash)?));
    path.is_empty()
        || snapshot.item(path).is_some()
        || above.any(|item| matches!(item, Item::Link(_) | Item::Nested))
}
