//! Finds the folders that are components, and the workspaces that they belong to.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Problem;

use super::document::{Document, Entry};
use super::files::{Files, ancestors, join, outside_repository, resolve_path};

const MAX_FOLDERS: usize = 200_000;
const MAX_DEPTH: usize = 16;
const SKIPPED_FOLDERS: &[&str] = &["node_modules", "__pycache__", "site-packages", "venv"];
/// A manifest beneath one of these folders is a component only if a workspace lists it.
const AUXILIARY_FOLDERS: &[&str] = &[
    "test", "tests", "__tests__", "e2e", "fixture", "fixtures", "__fixtures__", "testdata", "example",
    "examples", "sample", "samples", "template", "templates", "vendor", "third_party", "dist", "build",
    "target",
];
const MANIFESTS: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "Cargo.toml", "pnpm-workspace.yaml"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ecosystem {
    Node,
    Python,
    Cargo,
}

impl Ecosystem {
    pub(crate) const ALL: [Self; 3] = [Self::Node, Self::Python, Self::Cargo];
}

/// A folder that may be a component.
pub(crate) struct Folder {
    pub(crate) path: String,
    names: BTreeSet<String>,
    pub(crate) package: Option<Document>,
    pub(crate) pyproject: Option<Document>,
    pub(crate) cargo: Option<Document>,
    workspaces: BTreeMap<Ecosystem, Members>,
}

struct Members {
    included: Globs,
    excluded: Globs,
}

/// The folders that are components, by path.
pub(crate) struct Survey(pub(crate) BTreeMap<String, Folder>);

impl Folder {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// The path of the file with this name, if the folder has one.
    pub(crate) fn file(&self, name: &str) -> Option<String> {
        self.has(name).then(|| join(&self.path, name))
    }

    pub(crate) fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.file(name))
    }

    /// The path of a file with one of these names and any extension.
    pub(crate) fn with_stem(&self, stems: &[&str]) -> Option<String> {
        let fits = |name: &&String| {
            stems.contains(&name.as_str())
                || name.rsplit_once('.').is_some_and(|(stem, _)| stems.contains(&stem))
        };
        self.names.iter().find(fits).map(|name| join(&self.path, name))
    }

    pub(crate) fn is_workspace(&self, ecosystem: Ecosystem) -> bool {
        self.workspaces.contains_key(&ecosystem)
    }

    pub(crate) fn is_python(&self) -> bool {
        self.first(&["pyproject.toml", "setup.py"]).is_some()
            || (self.path == "." && self.first(&["pytest.ini", "tox.ini", "requirements.txt"]).is_some())
    }

    pub(crate) fn ecosystems(&self) -> Vec<&'static str> {
        let kinds = [
            ("node", self.first(&["package.json", "pnpm-workspace.yaml"]).is_some()),
            ("python", self.is_python()),
            ("cargo", self.has("Cargo.toml")),
        ];
        kinds.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
    }

    /// The names that the folder's manifests give the package.
    pub(crate) fn package_names(&self) -> impl Iterator<Item = &str> {
        let keys = [
            (&self.package, "name"),
            (&self.pyproject, "project.name"),
            (&self.pyproject, "tool.poetry.name"),
            (&self.cargo, "package.name"),
        ];
        keys.into_iter().filter_map(|(document, key)| document.as_ref()?.get(key)?.text())
    }

    fn read(files: &Files, path: String, names: BTreeSet<String>) -> Self {
        let read =
            |name: &str| names.contains(name).then(|| Document::read(files, &join(&path, name))).flatten();
        let [package, pyproject, cargo, pnpm] =
            ["package.json", "pyproject.toml", "Cargo.toml", "pnpm-workspace.yaml"].map(read);
        fn at<'a>(document: &'a Option<Document>, keys: &str) -> Option<Entry<'a>> {
            document.as_ref()?.get(keys)
        }
        let lists = [
            (
                Ecosystem::Node,
                at(&pnpm, "packages").or(at(&package, "workspaces.packages")).or(at(&package, "workspaces")),
                None,
            ),
            (
                Ecosystem::Python,
                at(&pyproject, "tool.uv.workspace.members"),
                at(&pyproject, "tool.uv.workspace.exclude"),
            ),
            (Ecosystem::Cargo, at(&cargo, "workspace.members"), at(&cargo, "workspace.exclude")),
        ];
        let workspaces = lists.into_iter().filter_map(|(ecosystem, listed, excluded)| {
            Some((ecosystem, Members::read(files, &path, listed?, excluded)?))
        });
        Self { workspaces: workspaces.collect(), path, names, package, pyproject, cargo }
    }
}

impl Members {
    fn read(files: &Files, folder: &str, listed: Entry, excluded: Option<Entry>) -> Option<Self> {
        let (file, mut lists) = (listed.evidence().file, (Vec::new(), Vec::new()));
        let items = listed
            .items()
            .map(|item| (item, false))
            .chain(excluded.into_iter().flat_map(Entry::items).map(|item| (item, true)));
        for (item, is_excluded) in items {
            let text = item.text().unwrap_or_default();
            let list = if is_excluded || text.starts_with('!') { &mut lists.1 } else { &mut lists.0 };
            match resolve_path(folder, text.trim_start_matches('!')) {
                Some(pattern) => list.push(pattern),
                None => files.warn(outside_repository(&file, Some(item.line), "a member of this workspace")),
            }
        }
        let globs =
            |patterns| Globs::any(patterns).map_err(|why| files.malformed(&file, listed.line, &why)).ok();
        Some(Self { included: globs(lists.0)?, excluded: globs(lists.1)? })
    }
}

impl Survey {
    pub(crate) fn take(files: &Files) -> Self {
        let (mut this, mut seen) = (Self(BTreeMap::new()), 0);
        let mut pending: Vec<(String, Vec<Rc<Gitignore>>)> = vec![(".".into(), Vec::new())];
        while let Some((path, mut ignores)) = pending.pop() {
            seen += 1;
            if seen > MAX_FOLDERS {
                files.warn(Problem::new(
                    "repo.too_large",
                    format!("only the first {MAX_FOLDERS} folders were searched"),
                    "list generated folders in .gitignore",
                ));
                break;
            }
            let (names, folders) = list(files, &path);
            if path != "."
                && names.iter().any(|name| matches!(name.as_str(), ".git" | "pyvenv.cfg" | "CACHEDIR.TAG"))
            {
                continue;
            }
            if names.contains(".gitignore") {
                ignores.extend(gitignore(files, &path));
            }
            let is_ignored = |folder: &String| {
                let mut verdicts =
                    ignores.iter().rev().map(|ignore| ignore.matched(files.root.join(folder), true));
                verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
            };
            let beneath = folders
                .iter()
                .rev()
                .map(|name| join(&path, name))
                .filter(|folder| folder.split('/').count() <= MAX_DEPTH);
            pending
                .extend(beneath.filter(|folder| !is_ignored(folder)).map(|folder| (folder, ignores.clone())));

            let has_manifest = MANIFESTS.iter().any(|name| names.contains(*name));
            let is_auxiliary = path.split('/').any(|part| AUXILIARY_FOLDERS.contains(&part));
            let is_member = || Ecosystem::ALL.iter().any(|kind| this.workspace_of(&path, *kind).is_some());
            if path == "." || (has_manifest && (!is_auxiliary || is_member())) {
                this.0.insert(path.clone(), Folder::read(files, path, names));
            }
        }
        this
    }

    /// The nearest workspace above that lists this folder.
    pub(crate) fn workspace_of(&self, path: &str, ecosystem: Ecosystem) -> Option<&Folder> {
        let lists = |site: &&Folder| {
            site.workspaces
                .get(&ecosystem)
                .is_some_and(|members| members.included.matches(path) && !members.excluded.matches(path))
        };
        ancestors(path).skip(1).filter_map(|above| self.0.get(above)).find(lists)
    }
}

/// Returns every name in a folder, and the names of the subfolders to search. A link to a folder is not
/// followed: if its target is in the repository, that is searched under its own name.
fn list(files: &Files, path: &str) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut names, mut folders) = (BTreeSet::new(), BTreeSet::new());
    let entries = files.folder.read_dir(path).map_err(|error| {
        files.warn(
            Problem::new("repo.unreadable", format!("cannot be searched: {error}"), "make it readable")
                .at(std::path::Path::new(path)),
        );
    });
    for entry in entries.into_iter().flatten().flatten() {
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        let is_searched = !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&name.as_str());
        if kind.is_dir() && is_searched {
            folders.insert(name.clone());
        }
        let whole = || join(path, &name);
        if kind.is_symlink()
            && (is_searched || matches!(name.as_str(), ".venv" | "venv" | "node_modules"))
            && files.root.join(whole()).is_dir()
            && files.real(&whole()).is_none()
        {
            files.warn(outside_repository(&whole(), None, "this link"));
        }
        names.insert(name);
    }
    (names, folders)
}

/// Reads only the repository's own ignore files, so that the result is the same on every machine.
fn gitignore(files: &Files, folder: &str) -> Option<Rc<Gitignore>> {
    let mut builder = GitignoreBuilder::new(files.root.join(folder).components().as_path());
    for line in files.text(&join(folder, ".gitignore"))?.text.lines() {
        // Git also skips a line that it cannot parse.
        _ = builder.add_line(None, line);
    }
    builder.build().ok().map(Rc::new)
}
