//! What a skill's own documents say about its code: which files they tell an agent to run, and which of the
//! modules that its scripts import they mention.

use std::collections::BTreeSet;

use skillbridge_skill::{Snapshot, is_in_packages};

use super::coverage::is_vendored;
use super::scanner::Format;

/// Documents beyond this much are not searched.
const MAX_BYTES: usize = 4 << 20;
const MAX_NAMES: usize = 1000;

#[derive(Default)]
pub(crate) struct Documents {
    text: String,
    /// The files of code outside `scripts/`.
    code: Vec<String>,
    imported: BTreeSet<String>,
    /// Those of a script that changes where Python looks, which may well be files beside the skill.
    maybe_local: BTreeSet<String>,
}

impl Documents {
    pub(crate) fn add(&mut self, path: &str, text: Option<&str>) {
        if is_vendored(path) {
            return;
        }
        let format = text.map(|text| Format::of_file(path, text));
        let is_code =
            matches!(format, Some(Format::Code(_))) || path.ends_with(".wasm") || path.starts_with("bin/");
        if is_code && !path.starts_with("scripts/") && self.code.len() < MAX_NAMES {
            self.code.push(path.into());
        }
        let Some(text) = text else { return };
        if format == Some(Format::Markdown)
            && (self.text.len() + text.len() <= MAX_BYTES || path == "SKILL.md")
        {
            self.text.extend([text, "\n"]);
        } else if path.ends_with(".py") {
            // An import that is indented is often optional.
            let imports =
                text.lines().filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
            let modules = imports.filter_map(|rest| rest.split([' ', '.', ',', '\r', ';']).next());
            let room = MAX_NAMES.saturating_sub(self.imported.len());
            let modules: Vec<String> =
                modules.filter(|name| is_module(name)).take(room).map(Into::into).collect();
            if text.contains("sys.path") || text.contains("addsitedir") {
                self.maybe_local.extend(modules.iter().cloned());
            }
            self.imported.extend(modules);
        }
    }

    /// The code that a document names by its path, by its file's name, or as a Python module. All of a plugin's code
    /// counts, since its skills' documents may name it.
    pub(crate) fn named_code(&self, is_plugin: bool) -> BTreeSet<String> {
        let is_named = |path: &&String| {
            let name = path.rsplit('/').next().unwrap_or(path);
            let module = path.strip_suffix(".py").map(|path| format!("-m {}", path.replace('/', ".")));
            // A file without an extension may be called by an everyday word.
            let spellings =
                if name.contains('.') { vec![name.to_owned()] } else { vec![format!("./{name}")] };
            let whole = path.contains('/').then(|| (*path).clone());
            spellings.into_iter().chain(whole).chain(module).any(|spelling| self.mentions(&spelling))
        };
        self.code.iter().filter(|path| is_plugin || is_named(path)).cloned().collect()
    }

    /// The modules that a script imports and a document mentions, and that are no files of the skill.
    pub(crate) fn documented_modules(&self, snapshot: &Snapshot) -> BTreeSet<String> {
        if self.imported.is_empty() {
            return BTreeSet::new();
        }
        let own =
            snapshot.paths().filter(|path| !is_in_packages(path.as_str())).flat_map(|path| path.segments());
        let own: BTreeSet<_> = own.map(|name| name.trim_end_matches(".py")).collect();
        // Prose may use a module's name as a word, so only an import or an installation counts.
        let lines = self.text.lines().map(str::trim_start);
        let lines: Vec<_> = lines
            .filter(|line| {
                line.starts_with("import ") || line.starts_with("from ") || line.contains(" install ")
            })
            .collect();
        let is_documented = |module: &&String| {
            !own.contains(module.as_str())
                && lines.iter().any(|line| {
                    has_word(line, module)
                        && (line.contains(" install ") || !self.maybe_local.contains(*module))
                })
        };
        self.imported.iter().filter(is_documented).cloned().collect()
    }

    fn mentions(&self, name: &str) -> bool {
        has_word(&self.text, name)
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    memchr::memmem::find_iter(text.as_bytes(), word).any(|start| {
        let (before, after) =
            (text.get(..start).unwrap_or_default(), text.get(start + word.len()..).unwrap_or_default());
        !before.ends_with(is_part) && !after.starts_with(is_part)
    })
}

fn is_module(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
