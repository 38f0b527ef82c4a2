//! The variables that a command line hands to its programs. The sandbox starts with an empty
//! environment, so each must be passed on by name.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::refusal::Refusal;
use super::word::Word;

#[derive(Clone, Default)]
pub(super) struct Exports {
    pub(super) names: BTreeSet<String>,
    /// The construct that may have exported more variables, whose names are only known when the line runs.
    pub(super) hidden_by: Option<&'static str>,
}

impl Exports {
    /// Records an assignment, which exports the variable if the shell inherited it.
    pub(super) fn assign(&mut self, name: &str) {
        if std::env::var_os(name).is_some() {
            self.add(name);
        }
    }

    /// Applies `export`, `declare` or a similar builtin. `words` are its arguments without their values.
    pub(super) fn declare(&mut self, builtin: &str, words: &[Word]) {
        let has_option =
            |letter| words.iter().any(|word| word.text().starts_with('-') && word.text().contains(letter));
        if has_option('f') {
            return;
        }
        if has_option('n') && builtin != "export" {
            self.hidden_by = Some("a name that stands for another");
        }
        let is_export = builtin == "export" || has_option('x');
        for word in words.iter().filter(|word| !word.text().starts_with(['-', '+'])) {
            for name in word.choices().iter().filter_map(|text| text.split(['=', '+']).next()) {
                match is_name(name) {
                    true if is_export => self.add(name),
                    true => self.assign(name),
                    false => self.hidden_by = Some("a name that the shell works out"),
                }
            }
        }
    }

    /// Applies any other command. `words` excludes shell keywords.
    pub(super) fn run(&mut self, words: &[&Word], folders: &[PathBuf]) {
        let Some((program, args)) = words.split_first() else { return };
        let exports_all = |arg: &&Word| {
            let text = arg.text();
            text == "allexport" || (text.starts_with('-') && !text.starts_with("--") && text.contains('a'))
        };
        match program.text() {
            builtin @ ("export" | "declare" | "typeset") => {
                self.declare(builtin, &args.iter().map(|&arg| arg.clone()).collect::<Vec<_>>());
            }
            "read" => {
                for arg in args {
                    self.assign(arg.text());
                }
            }
            "set" | "setopt" | "shopt" if args.iter().any(exports_all) => self.hidden_by = Some("`set -a`"),
            "eval" => self.hidden_by = Some("`eval`"),
            "trap"
                if args.iter().any(|arg| arg.text().contains("export") || arg.text().contains("declare")) =>
            {
                self.hidden_by = Some("`trap`");
            }
            "source" | "." if args.first().is_none_or(|file| !activates_environment(file, folders)) => {
                self.hidden_by = Some("`source`");
            }
            _ => {}
        }
    }

    pub(super) fn add(&mut self, name: &str) {
        if is_name(name) && !self.names.contains(name) {
            self.names.insert(name.into());
        }
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        self.names.extend(other.names.iter().cloned());
        self.hidden_by = self.hidden_by.or(other.hidden_by);
    }

    pub(super) fn bytes(&self) -> usize {
        self.names.iter().map(|name| name.len() + 32).sum()
    }

    /// Fails if the line may export variables beyond `names`.
    pub(super) fn require_all_known(&self) -> Result<(), Refusal> {
        self.hidden_by.map_or(Ok(()), |cause| Err(Refusal::UnknownExports(cause)))
    }

    /// Arguments for `env`. The shell expands each to `NAME=value`, or to nothing if the variable is unset.
    pub(super) fn as_arguments(&self) -> String {
        self.names.iter().map(|name| format!("${{{name}+\"{name}=${name}\"}} ")).collect()
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether `file` activates a virtual environment, which the sandbox finds by itself. The file need not exist
/// yet.
fn activates_environment(file: &Word, folders: &[PathBuf]) -> bool {
    let is_in_one = |path: &PathBuf| {
        let top = path.ancestors().nth(2);
        top.is_some_and(|top| top.join("pyvenv.cfg").exists() || top.join("conda-meta").exists())
    };
    file.text().ends_with("bin/activate") && file.paths(folders).iter().all(is_in_one)
}
