//! Shows how a file differs now from what it was before a run.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;
use skillbridge_base::sandbox::journal::Held;

use crate::restore::read_saved;
use crate::{Entry, Run, Status};

const MAX_BYTES: u64 = 1 << 20;

impl Run {
    /// A unified diff, in which the file is called `shown`. There is none for what is no file, was only moved
    /// away, or has been put back.
    pub fn diff(&self, entry: &Entry, shown: &Path) -> Option<String> {
        let (mut old, shown) = (Vec::new(), shown.display().to_string().escape_debug().to_string());
        if let Some(before) = entry.old_file() {
            read_saved(&self.part.saved(before)?).ok()?.take(MAX_BYTES).read_to_end(&mut old).ok()?;
        }
        let now = Held::at(entry.path()).ok()?.filter(|held| held.found.is_file());
        let new = now.map_or(Ok(Vec::new()), |held| held.bytes(MAX_BYTES)).ok()?;
        let text = |bytes| {
            str::from_utf8(bytes).ok().filter(|text| (text.len() as u64) < MAX_BYTES && !text.contains('\0'))
        };
        match text(&old).zip(text(&new)) {
            _ if entry.status == Status::Restored => None,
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
