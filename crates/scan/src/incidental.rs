//! Lowers the findings in files that an agent has no reason to load: tests, change logs, and the pages of a plugin's repository.
//! They are still reported, and no longer block the skill.

use std::collections::BTreeSet;

use skillbridge_base::text;
use skillbridge_skill::Snapshot;

use super::scanner::Format;
use super::{Finding, Severity, UNSCANNED_RULE};

const TEST_FOLDERS: &[&str] =
    &["__fixtures__", "__tests__", "e2e", "evals", "fixtures", "spec", "test", "testdata", "tests"];
const HISTORIES: &[&str] = &["changelog", "changes", "history", "release-notes", "release_notes", "releases"];
/// A plugin is often a whole repository, whose readers these are for.
const REPOSITORY_FOLDERS: &[&str] = &["docs", "doc", "examples", "website"];
const REPOSITORY_PAGES: &[&str] = &["readme", "contributing", "security", "troubleshooting"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Test,
    Note,
}

fn kind_of(path: &str, is_plugin: bool) -> Option<Kind> {
    let path = path.to_lowercase();
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let mut words = name.split(['.', '_', '-']);
    let is_code = matches!(Format::of_file(name, ""), Format::Code(_));
    let is_test = folder.split('/').any(|name| TEST_FOLDERS.contains(&name))
        || is_code && words.any(|word| matches!(word, "test" | "tests" | "spec" | "selftest"));
    let is_named = |starts: &[&str]| !is_code && starts.iter().any(|start| name.starts_with(start));
    let is_of_repository = || {
        // A hidden folder holds the set-up of some other tool.
        (folder.starts_with('.') && !folder.starts_with(".."))
            || REPOSITORY_FOLDERS.iter().any(|top| std::path::Path::new(folder).starts_with(top))
            || is_named(REPOSITORY_PAGES)
    };
    if is_test && is_code {
        Some(Kind::Test)
    } else {
        (is_test || is_named(HISTORIES) || (is_plugin && is_of_repository())).then_some(Kind::Note)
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
    let mut instructions = None;
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.severity == Severity::High && finding.rule != UNSCANNED_RULE)
    {
        let why = match kind_of(&finding.path) {
            // Test runners start a test unasked, so what it does counts. Its strings are samples.
            Some(Kind::Test) if !finding.is_act => "in a test",
            Some(Kind::Test) if !is_plugin => continue,
            // A plugin lies in the agent's own folder, where no project's test runner looks.
            Some(_) => {
                let instructions = instructions
                    .get_or_insert_with(|| instructions_of(snapshot, &|path| kind_of(path).is_none()));
                let folder = finding
                    .path
                    .rsplit_once('/')
                    .filter(|_| !is_plugin)
                    .map(|(folder, _)| format!("{folder}/"));
                // An import leaves the ending out.
                let stem = finding.path.rsplit_once('.').filter(|(stem, _)| stem.contains('/'));
                let is_named = |text: &str| {
                    text.contains(stem.map_or(&*finding.path, |(stem, _)| stem))
                        || folder.as_ref().is_some_and(|folder| text.contains(folder))
                };
                if instructions.as_deref().is_none_or(is_named) {
                    continue;
                }
                "in a file that no instruction or script names"
            }
            None => continue,
        };
        finding.severity = Severity::Medium;
        finding.message += &format!(" ({why})");
    }
}

/// The text of the documents and scripts that count. `None` if one cannot be read again.
#[expect(clippy::disallowed_methods, reason = "no permit: the scan gives the gate its facts")]
fn instructions_of(snapshot: &Snapshot, counts: &dyn Fn(&str) -> bool) -> Option<String> {
    let reader = snapshot.reader().ok()?;
    let is_document =
        |path: &str| counts(path) && matches!(Format::of_file(path, ""), Format::Markdown | Format::Code(_));
    let documents = snapshot.files().filter(|file| is_document(file.path.as_str()));
    documents.map(|file| Some(text::decode(&reader.read(file).ok()?).text.into_owned())).collect()
}
