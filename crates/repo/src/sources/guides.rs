//! The `$ ` lines of AGENTS.md and CLAUDE.md.

use super::Reader;
use crate::export::block_lines;
use crate::files::Text;
use crate::model::Authority::Documentation;
use crate::model::Candidate;
use crate::shell;
use crate::survey::Folder;

pub(super) fn read(reader: &mut Reader, folder: &Folder) {
    for whole in
        ["AGENTS.md", "CLAUDE.md"].into_iter().filter_map(|name| reader.files.text(&folder.file(name)?))
    {
        // No exported line begins with `$`, so none is read back even if the block's markers are damaged.
        let block = block_lines(whole.text.as_bytes()).ok().flatten().unwrap_or_default();
        let own: Vec<_> = whole
            .lines()
            .enumerate()
            .filter(|(index, _)| !block.contains(index))
            .map(|(_, line)| line)
            .collect();
        let text = Text::new(
            &whole.file,
            own.iter().map(|(_, line)| *line).collect::<Vec<_>>().join("\n").trim_end().into(),
        );
        let mut is_elsewhere = false;
        for (number, line) in own {
            let Some(command) = line.trim_start().strip_prefix("$ ") else {
                is_elsewhere &= !line.trim_start().starts_with(['`', '~', '#']);
                continue;
            };
            for found in shell::commands(command) {
                is_elsewhere |= !found.is_in_place;
                if !is_elsewhere {
                    reader.add_call(
                        &found,
                        Candidate::new(&[], &folder.path, Documentation, "command line in", text.at(number)),
                    );
                }
            }
        }
    }
}
