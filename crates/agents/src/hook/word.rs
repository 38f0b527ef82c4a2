//! One word of a command line: the texts that it may expand to, and the files that those may name.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use skillbridge_base::files::absolute;
use skillbridge_base::places;

/// The placeholder for text that is only known when the line runs. In a path it matches any name.
const UNKNOWN: &str = "\u{1}";
/// Marks where the shell will split a word in two.
pub(super) const SPLIT: &str = "\u{2}";
const MAX_CHOICES: usize = 64;
const MAX_PATHS: usize = 4096;
/// The longest word that is concatenated from parts. No path is longer.
const MAX_JOINED_BYTES: usize = 16 << 10;

/// The texts that the word may have, the likeliest first. There is at least one.
#[derive(Clone, Debug)]
pub(super) struct Word(Vec<String>);

impl Word {
    pub(super) fn known(text: impl Into<String>) -> Self {
        Self(vec![text.into()])
    }

    pub(super) fn unknown() -> Self {
        Self::known(UNKNOWN)
    }
    pub(super) fn any_of(words: impl IntoIterator<Item = Self>) -> Self {
        let mut seen = HashSet::new();
        let choices = words.into_iter().flat_map(|word| word.0).filter(|choice| seen.insert(choice.clone()));
        let choices: Vec<_> = choices.take(MAX_CHOICES).collect();
        if choices.is_empty() { Self::unknown() } else { Self(choices) }
    }

    pub(super) fn text(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    pub(super) fn choices(&self) -> &[String] {
        &self.0
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(|choice| choice.len() + 32).sum()
    }

    /// The last component of the word, taken as a path.
    pub(super) fn name(&self) -> &str {
        self.text().rsplit('/').next().unwrap_or_default()
    }

    /// Whether the word is certain to be one of its choices.
    pub(super) fn is_known(&self) -> bool {
        self.0.len() < MAX_CHOICES && !self.0.iter().any(|choice| choice.contains(UNKNOWN))
    }

    pub(super) fn append(&mut self, other: &Self) {
        let join = |start: &String, end: &String| match start.len() + end.len() {
            ..=MAX_JOINED_BYTES => [&**start, end].concat(),
            _ if start.is_empty() || end.is_empty() => [&**start, end].concat(),
            _ => UNKNOWN.into(),
        };
        self.0 = self
            .0
            .iter()
            .flat_map(|start| other.0.iter().map(move |end| join(start, end)))
            .take(MAX_CHOICES)
            .collect();
    }

    /// The words that result from the shell's field splitting.
    pub(super) fn fields(self) -> Vec<Self> {
        if !self.0.iter().any(|choice| choice.contains(SPLIT)) {
            return vec![self];
        }
        let split: Vec<Vec<_>> = self
            .0
            .iter()
            .map(|choice| choice.split(SPLIT).filter(|field| !field.is_empty()).collect())
            .collect();
        let field = |index| {
            Self::any_of(split.iter().filter_map(|fields| fields.get(index).copied()).map(Self::known))
        };
        (0..split.iter().map(Vec::len).max().unwrap_or(0)).map(field).collect()
    }

    /// The substrings that may be paths, if the word is code or a list of folders.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Self> {
        let is_edge = |c: char| c.is_whitespace() || "\"'`;|&()<>:=,[]!\u{2}".contains(c);
        let pieces = self.0.iter().flat_map(move |choice| choice.split(is_edge));
        pieces.filter(|piece| !piece.is_empty()).collect::<HashSet<_>>().into_iter().map(Self::known)
    }

    /// The existing paths that the word may name, also as a glob or as the value of an option.
    pub(super) fn paths(&self, folders: &[PathBuf]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        let texts = self.0.iter().flat_map(|text| [text.as_str()].into_iter().chain(option_values(text)));
        for text in texts.filter(|text| !text.is_empty() && text.len() < 4096) {
            let (bases, pattern) = base_folders(text, folders);
            let matches = bases.iter().flat_map(|base| expand_glob(base, pattern.as_ref()));
            paths.extend(matches.filter_map(|path| absolute(&path).ok()));
        }
        let mut seen = HashSet::new();
        paths.retain(|path| seen.insert(path.clone()));
        paths
    }

    pub(super) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        Self(self.0.iter().map(|choice| change(choice)).collect())
    }
}

/// The value after `=`, and what may follow a short option directly, as in `-ixPATH`.
fn option_values(text: &str) -> impl Iterator<Item = &str> {
    let letters =
        text.strip_prefix('-').map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_alphabetic).count());
    let attached =
        (1..=letters.min(4)).filter_map(|count| text.get(1 + count..)).filter(|rest| rest.contains('/'));
    text.split_once('=').map(|(_, value)| value).into_iter().chain(attached)
}

/// The folders at which a path may start, and the rest of the path.
fn base_folders<'a>(path: &'a str, folders: &[PathBuf]) -> (Vec<PathBuf>, &'a str) {
    match (path.strip_prefix(UNKNOWN), path.strip_prefix("~/")) {
        // An unknown start, such as `$(git rev-parse --show-toplevel)`, may be any folder above, or the home.
        (Some(rest), _) if rest.len() > 1 && rest.starts_with('/') => {
            let above = folders.iter().flat_map(|folder| folder.ancestors()).map(PathBuf::from);
            (above.chain(places::home()).collect(), rest.trim_start_matches('/'))
        }
        (Some(rest), _) => (Vec::new(), rest),
        (None, Some(rest)) => (places::home().into_iter().collect(), rest),
        (None, None) => (folders.into(), path),
    }
}

/// The existing paths that match. A `..` may follow a folder that the line has yet to create.
fn expand_glob(folder: &Path, pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    for component in pattern.components() {
        let name = component.as_os_str().to_string_lossy();
        let is_glob = matches!(component, Component::Normal(_))
            && (name.contains(['*', '?', '[', '{']) || name.contains(UNKNOWN));
        let glob = is_glob
            .then(|| GlobBuilder::new(&name.replace(UNKNOWN, "*").replace("**", "*")).build().ok())
            .flatten();
        let glob = glob.map(|glob| glob.compile_matcher());
        let step = |path: PathBuf| {
            let entries = glob.iter().flat_map(|glob| {
                let entries = std::fs::read_dir(&path).into_iter().flatten().flatten();
                entries.filter(|entry| glob.is_match(entry.file_name())).map(|entry| entry.path())
            });
            let above = path.parent().filter(|_| component == Component::ParentDir && !path.exists());
            entries.chain([above.map_or_else(|| path.join(component), Into::into)]).collect::<Vec<_>>()
        };
        paths = paths.into_iter().flat_map(step).take(MAX_PATHS).collect();
    }
    paths.retain(|path| path.exists());
    paths
}
