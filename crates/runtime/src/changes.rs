//! Reports what a run changed in its writable grants, and what of that `undo` cannot put back.

use serde::Serialize;
use skillbridge_base::sandbox::{Changed, Changes};
use skillbridge_base::words::count;
use skillbridge_gate::RunLayout;

use crate::result::Hint;

const MAX_CHANGES: usize = 100;

/// A file, folder or link that a run changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its canonical path.
    pub path: String,
    /// `created`, `modified` or `removed`.
    pub change: &'static str,
}

pub struct ChangeReport {
    /// The first of them. Those in git's own folder and in installed packages come last.
    pub listed: Vec<Change>,
    pub omitted: usize,
    /// Those that were possible only because a grant names a protected path.
    pub protected: Vec<Change>,
    /// The name by which `undo` knows them.
    pub undo_id: Option<String>,
    pub hints: Vec<Hint>,
    /// All of them, in the same order.
    pub all: Vec<Changed>,
}

impl ChangeReport {
    pub(crate) fn new(Changes { id, mut paths, is_partial }: Changes, layout: &RunLayout) -> Self {
        paths.sort_by_cached_key(|changed| layout.is_bulk(&changed.path));
        let change = |changed: &Changed| Change {
            path: changed.path.to_string_lossy().into(),
            change: changed.kind.name(),
        };
        let mut hints = Vec::new();
        let mut add =
            |target: &str, hint: String| hints.push(Hint { kind: "unsaved", target: target.into(), hint });
        let lost: Vec<_> = paths.iter().filter(|changed| changed.is_lost).collect();
        if let Some(why) = layout.why_unsaved.as_ref().filter(|_| !paths.is_empty()) {
            add(
                "undo",
                format!(
                    "`undo` cannot put these changes back, as the state folder cannot be written: {why}; set XDG_STATE_HOME"
                ),
            );
        } else if let Some(first) = lost.first().filter(|_| layout.keeps_journal()) {
            let (files, most) = (count(lost.len(), "file"), layout.confinement.settings().undo_mb.value);
            add(
                "workspace.undoMb",
                format!(
                    "`undo` cannot put back {files}, such as {}: the old bytes were unreadable, or did not fit in {most} MiB; raise `workspace.undoMb`",
                    first.path.display()
                ),
            );
        }
        if is_partial {
            add(
                "changes",
                "the run changed more paths than could be recorded, so `changes` and `undo` lack some".into(),
            );
        }
        Self {
            listed: paths.iter().take(MAX_CHANGES).map(change).collect(),
            omitted: paths.len().saturating_sub(MAX_CHANGES),
            protected: paths
                .iter()
                .filter(|changed| layout.is_lifted(&changed.path))
                .take(MAX_CHANGES)
                .map(change)
                .collect(),
            undo_id: Some(id).filter(|id| layout.keeps_journal() && !paths.is_empty() && !id.is_empty()),
            hints,
            all: paths,
        }
    }
}
