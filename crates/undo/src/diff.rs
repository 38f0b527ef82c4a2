//! Shows how a file differs now from what it was before a run.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;
use skillbridge_base::sandbox::journal::{Held, Kind, State};

use crate::restore::read_saved;
use crate::{Entry, Run, Status};

const MAX_BYTES: u64 = 1 << 20;

impl Run {
    /// What differs, in which the path is called `shown`: its mode, what a link says, and a unified diff of its text.
    pub fn diff(&self, entry: &Entry, shown: &Path) -> Option<String> {
        let (before, now) = (entry.item.before.as_ref(), entry.now.as_ref());
        let shown = shown.display().to_string().replace('\n', "\\n");
        let mut text = String::new();
        if let Some((before, now)) =
            before.zip(now).filter(|(before, now)| before.kind == now.kind && before.mode != now.mode)
        {
            text += &format!("{shown} had the mode {:o}, and has {:o}\n", before.mode, now.mode);
        }
        for (state, verb) in [(before, "was"), (now, "is")] {
            if let Some(State { kind: Kind::Link(target), .. }) = state {
                text += &format!("{shown} {verb} a link to {:?}\n", target.0);
            }
        }
        text.extend(self.diff_of_bytes(entry, &shown));
        Some(text).filter(|text| !text.is_empty() && entry.status != Status::Restored)
    }

    /// There is none for a file that was only moved away.
    fn diff_of_bytes(&self, entry: &Entry, shown: &str) -> Option<String> {
        let mut old = Vec::new();
        if let Some(before) = entry.old_file() {
            read_saved(&self.part.saved(before)?).ok()?.take(MAX_BYTES).read_to_end(&mut old).ok()?;
        }
        let now = Held::at(entry.path()).ok()?.filter(|held| held.found.is_file());
        let new = now.map_or(Ok(Vec::new()), |held| held.bytes(MAX_BYTES)).ok()?;
        let text = |bytes| {
            str::from_utf8(bytes).ok().filter(|text| (text.len() as u64) < MAX_BYTES && !text.contains('\0'))
        };
        match text(&old).zip(text(&new)) {
            Some((old, new)) if old == new => None,
            Some((old, new)) => {
                let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
                Some(
                    diff.unified_diff()
                        .header(&format!("{shown} (before)"), &format!("{shown} (now)"))
                        .to_string(),
                )
            }
            None => Some(format!("{shown} is not text, or has 1 MiB or more\n")),
        }
    }
}
