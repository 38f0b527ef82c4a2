//! The `$ ` lines of AGENTS.md and CLAUDE.md.

use super::Reader;
use crate::repo::export::block_lines;
use crate::repo::files::Text;
use crate::repo::model::Authority::Documentation;
use crate::repo::model::Candidate;
use crate::repo::shell;
use crate::repo::survey::Site;

pub(super) fn read(reader: &mut Reader, site: &Site) {
    for whole in
        ["AGENTS.md", "CLAUDE.md"].into_iter().filter_map(|name| reader.files.text(&site.first(name)?))
    {
        // No line of an export begins with `$`, so none counts even where its markers are damaged.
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
                        Candidate::new(&[], &site.path, Documentation, "command line in", text.at(number)),
                    );
                }
            }
        }
    }
}
