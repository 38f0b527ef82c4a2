//! Rewrites a command line so that its skills' scripts run in the sandbox.
//!
//! Only a prefix is inserted. The words, pipes and redirections stay as they were written, and the agent's
//! own shell reads them, so no quoting can be lost.

use std::ops::Range;
use std::path::PathBuf;

use skillbridge_base::text::part;
use skillbridge_base::words::shell_word;

use super::command::LineChecker;
use super::escalation::Flag;
use super::exports::Exports;

/// A command that runs a skill's code.
pub(super) struct Run {
    pub(super) skill: PathBuf,
    /// The command's words for the policy check, with absolute paths for the skill's files.
    pub(super) words: Vec<String>,
    /// Where in the line the prefix goes.
    pub(super) offset: usize,
    /// `Some` if assignments follow the prefix. They become arguments of `env`, so their expansions need quotes.
    pub(super) expansions_to_quote: Option<Vec<Range<usize>>>,
    pub(super) exports: Exports,
    /// Where a plugin's program is named without its folder, and that folder.
    pub(super) bare_program: Option<(usize, PathBuf)>,
}

impl LineChecker<'_> {
    pub(super) fn sandboxed(&self, text: &str, runs: &[Run]) -> String {
        let mut insertions = Vec::new();
        for run in runs {
            insertions.push((run.offset, self.prefix(run)));
            let in_full = |(offset, folder): &(usize, PathBuf)| {
                (*offset, shell_word(&format!("{}/", folder.display())))
            };
            insertions.extend(run.bare_program.as_ref().map(in_full));
            for expansion in run.expansions_to_quote.iter().flatten() {
                insertions.extend([expansion.start, expansion.end].map(|offset| (offset, "\"".to_owned())));
            }
        }
        insertions.sort_by_key(|(offset, _)| *offset);
        let (mut line, mut copied) = (String::new(), 0);
        for (offset, inserted) in insertions {
            line.extend([part(text, copied..offset), &inserted]);
            copied = offset;
        }
        line + part(text, copied..)
    }

    fn prefix(&self, run: &Run) -> String {
        let (binary, skill) = (self.binary.to_string_lossy(), run.skill.to_string_lossy());
        let mut words = vec![&*binary, "sandbox", "--skill", &skill];
        words.extend(self.flags.iter().flat_map(Flag::words));
        words.push("--");
        // Variables that were set before skillbridge would affect it, and would not reach the script.
        if run.expansions_to_quote.is_some() || !run.exports.names.is_empty() {
            words.push("env");
        }
        words.into_iter().map(|word| shell_word(word) + " ").collect::<String>() + &run.exports.as_arguments()
    }
}
