//! Lowers the findings in files that an agent has no reason to load: tests, change logs, and the pages of a plugin's repository.
//! They are still reported, and no longer block the skill.

use std::collections::{BTreeSet, HashSet};

use skillbridge_base::text;
use skillbridge_skill::{File, Snapshot};

use super::scanner::Format;
use super::{Finding, Severity, UNSCANNED_RULE};

const TEST_FOLDERS: &[&str] =
    &["__fixtures__", "__tests__", "e2e", "evals", "fixtures", "spec", "test", "testdata", "tests"];
const HISTORIES: &[&str] = &["changelog", "changes", "history", "release-notes", "release_notes", "releases"];
/// A plugin is often a whole repository, whose readers these are for.
const REPOSITORY_FOLDERS: &[&str] = &["docs", "doc", "examples", "website"];
const REPOSITORY_PAGES: &[&str] = &["readme", "contributing", "security", "troubleshooting"];
const PAGE_ENDINGS: &[&str] = &[".md", ".mdx", ".rst", ".txt"];
/// These name a repository's files for those who develop it.
const DEVELOPERS_FILES: &[&str] =
    &[".gitattributes", ".gitignore", ".npmignore", "justfile", "makefile", "package.json", "pyproject.toml"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Code in a folder of tests.
    Test,
    /// Code elsewhere that has the name of a test.
    NamedTest,
    Other,
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn is_code(path: &str) -> bool {
    matches!(Format::of_file(folder_and_name(path).1, ""), Format::Code(_))
}

fn is_page(path: &str) -> bool {
    PAGE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn kind_of(path: &str, is_plugin: bool) -> Option<Kind> {
    let path = path.to_lowercase();
    let (folder, name) = folder_and_name(&path);
    let is_page_of = |starts: &[&str]| is_page(name) && starts.iter().any(|start| name.starts_with(start));
    let is_of_repository = || {
        // A hidden folder holds the set-up of some other tool.
        (folder.starts_with('.') && !folder.starts_with(".."))
            || REPOSITORY_FOLDERS.iter().any(|top| std::path::Path::new(folder).starts_with(top))
            || is_page_of(REPOSITORY_PAGES)
    };
    if folder.split('/').any(|name| TEST_FOLDERS.contains(&name)) {
        Some(if is_code(name) { Kind::Test } else { Kind::Other })
    } else if is_code(name)
        && name.split(['.', '_', '-']).any(|word| matches!(word, "test" | "tests" | "spec" | "selftest"))
    {
        Some(Kind::NamedTest)
    } else {
        (is_page_of(HISTORIES) || (is_plugin && is_of_repository())).then_some(Kind::Other)
    }
}

/// `loaded` are the files that a manifest or a hook names, which count in full wherever they lie.
pub(crate) fn lower(
    findings: &mut [Finding],
    snapshot: &Snapshot,
    is_plugin: bool,
    loaded: &BTreeSet<String>,
) {
    let kind_of = |path: &str| kind_of(path, is_plugin).filter(|_| !loaded.contains(path));
    let mut unnamed = None;
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.severity == Severity::High && finding.rule != UNSCANNED_RULE)
    {
        let why = match kind_of(&finding.path) {
            None => continue,
            // A test's strings are samples.
            Some(Kind::Test) if !finding.is_act => "in a test",
            // A test runner starts a skill's test unasked. A plugin lies in the agent's own folder, where none looks.
            Some(Kind::Test | Kind::NamedTest) if finding.is_act && !is_plugin => continue,
            Some(_) => {
                let unnamed = unnamed.get_or_insert_with(|| {
                    unnamed_files(snapshot, is_plugin, &|path| kind_of(path).is_some())
                });
                if !unnamed.iter().flatten().any(|path| *path == finding.path) {
                    continue;
                }
                "in a file that no instruction or script names"
            }
        };
        finding.severity = Severity::Medium;
        finding.message += &format!(" ({why})");
    }
}

/// The incidental files to which no other file leads, directly or through one that it names. `None` if a file cannot be
/// read again.
#[expect(clippy::disallowed_methods, reason = "no permit: the scan gives the gate its facts")]
fn unnamed_files<'a>(
    snapshot: &'a Snapshot,
    is_plugin: bool,
    is_incidental: &dyn Fn(&str) -> bool,
) -> Option<Vec<&'a str>> {
    let reader = snapshot.reader().ok()?;
    let (mut unnamed, mut pending): (Vec<&File>, Vec<_>) =
        snapshot.files().partition(|file| is_incidental(file.path.as_str()));
    while let Some(source) = pending.pop() {
        let path = source.path.as_str();
        if source.binary || DEVELOPERS_FILES.contains(&&*folder_and_name(path).1.to_lowercase()) {
            continue;
        }
        let bytes = reader.read(source).ok()?;
        let text = text::decode(&bytes).text;
        let mentions = Mentions::of(path, &text);
        let is_named = |file: &mut &File| {
            let folder = folder_and_name(file.path.as_str()).0;
            mentions.names(file.path.as_str())
                || (!is_plugin
                    && !folder.is_empty()
                    && !is_code(file.path.as_str())
                    && text.contains(&format!("{folder}/")))
        };
        let named = unnamed.extract_if(.., is_named);
        // A page that is only mentioned, as a README often is, does not bring in all that it describes.
        pending.extend(named.filter(|file| !is_plugin || !is_page(file.path.as_str())));
    }
    Some(unnamed.into_iter().map(|file| file.path.as_str()).collect())
}

/// The names in one file's text.
struct Mentions<'a> {
    path: &'a str,
    text: &'a str,
    /// Each name with its dots, and each part of one.
    words: HashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    fn of(path: &'a str, text: &'a str) -> Self {
        let names = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_' | '-'));
        let words = names.flat_map(|name| name.split('.').chain([name.trim_end_matches('.')]));
        Self { path, text, words: words.collect() }
    }

    /// A file is named by its own name and, from elsewhere, that of its folder. An import leaves the ending out.
    fn names(&self, path: &str) -> bool {
        let (folder, name) = folder_and_name(path);
        let stem = name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty());
        let is_by_stem =
            is_page(path) == is_page(self.path) && stem.is_some_and(|stem| self.words.contains(stem));
        // Code may change into a folder first. A page is named by its path.
        let parent = folder_and_name(folder).1;
        let has_folder = || match is_page(path) {
            true => self.text.contains(&format!("{parent}/{}", stem.unwrap_or(name))),
            false => self.words.contains(parent),
        };
        (is_by_stem || self.words.contains(name))
            && (folder.is_empty() || folder == folder_and_name(self.path).0 || has_folder())
    }
}
