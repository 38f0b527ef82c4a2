//! Finds the folders that are components, and the workspaces that they belong to.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::document::{At, Document};
use super::files::{Files, follow, join, leaves, upwards};
use crate::base::glob::Globs;
use crate::base::problem::Problem;
use crate::base::words::among;

const MAX_FOLDERS: usize = 200_000;
const MAX_DEPTH: usize = 16;
const NEVER: &str = "node_modules __pycache__ site-packages venv";
/// A manifest beneath one of these is a component only if a workspace lists it.
const ASIDE: &str = "test tests __tests__ e2e fixture fixtures __fixtures__ testdata example examples sample samples template templates vendor third_party dist build target";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ecosystem {
    Node,
    Python,
    Cargo,
}

impl Ecosystem {
    pub(super) const ALL: [Self; 3] = [Self::Node, Self::Python, Self::Cargo];
}

/// A folder that may be a component.
pub(super) struct Site {
    pub(super) path: String,
    names: BTreeSet<String>,
    pub(super) package: Option<Document>,
    pub(super) pyproject: Option<Document>,
    pub(super) cargo: Option<Document>,
    workspaces: BTreeMap<Ecosystem, Members>,
}

struct Members {
    included: Globs,
    excluded: Globs,
}

/// By path.
pub(super) struct Survey(pub(super) BTreeMap<String, Site>);

impl Site {
    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// The path of the first of these names, with spaces between them, that it has.
    pub(super) fn first(&self, names: &str) -> Option<String> {
        names.split(' ').find(|name| self.has(name)).map(|name| join(&self.path, name))
    }

    /// The same for a name with any extension.
    pub(super) fn with_stem(&self, stems: &str) -> Option<String> {
        let fits = |name: &&String| {
            among(name, stems) || name.rsplit_once('.').is_some_and(|(stem, _)| among(stem, stems))
        };
        self.names.iter().find(fits).map(|name| join(&self.path, name))
    }

    pub(super) fn is_workspace(&self, ecosystem: Ecosystem) -> bool {
        self.workspaces.contains_key(&ecosystem)
    }

    pub(super) fn is_python(&self) -> bool {
        self.first("pyproject.toml setup.py").is_some()
            || (self.path == "." && self.first("pytest.ini tox.ini requirements.txt").is_some())
    }

    pub(super) fn ecosystems(&self) -> Vec<&'static str> {
        let kinds = [
            ("node", self.first("package.json pnpm-workspace.yaml").is_some()),
            ("python", self.is_python()),
            ("cargo", self.has("Cargo.toml")),
        ];
        kinds.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
    }

    /// What its manifests call it.
    pub(super) fn package_names(&self) -> impl Iterator<Item = &str> {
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
        fn at<'a>(document: &'a Option<Document>, keys: &str) -> Option<At<'a>> {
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
    fn read(files: &Files, folder: &str, listed: At, excluded: Option<At>) -> Option<Self> {
        let (file, mut lists) = (listed.evidence().file, (Vec::new(), Vec::new()));
        let items = listed
            .items()
            .map(|item| (item, false))
            .chain(excluded.into_iter().flat_map(At::items).map(|item| (item, true)));
        for (item, is_excluded) in items {
            let text = item.text().unwrap_or_default();
            let list = if is_excluded || text.starts_with('!') { &mut lists.1 } else { &mut lists.0 };
            match follow(folder, text.trim_start_matches('!')) {
                Some(pattern) => list.push(pattern),
                None => files.warn(leaves(&file, Some(item.line), "a member of this workspace")),
            }
        }
        let globs =
            |patterns| Globs::any(patterns).map_err(|why| files.malformed(&file, listed.line, &why)).ok();
        Some(Self { included: globs(lists.0)?, excluded: globs(lists.1)? })
    }
}

impl Survey {
    pub(super) fn take(files: &Files) -> Self {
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
            if path != "." && names.iter().any(|name| among(name, ".git pyvenv.cfg CACHEDIR.TAG")) {
                continue;
            }
            ignores.extend(names.contains(".gitignore").then(|| gitignore(files, &path)).flatten());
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

            let has_manifest = names.iter().any(|name| {
                among(name, "package.json pyproject.toml setup.py Cargo.toml pnpm-workspace.yaml")
            });
            let is_member = || Ecosystem::ALL.iter().any(|kind| this.workspace_of(&path, *kind).is_some());
            if path == "."
                || (has_manifest && (!path.split('/').any(|part| among(part, ASIDE)) || is_member()))
            {
                this.0.insert(path.clone(), Site::read(files, path, names));
            }
        }
        this
    }

    /// The nearest workspace above that lists this folder.
    pub(super) fn workspace_of(&self, path: &str, ecosystem: Ecosystem) -> Option<&Site> {
        let lists = |site: &&Site| {
            site.workspaces
                .get(&ecosystem)
                .is_some_and(|members| members.included.matches(path) && !members.excluded.matches(path))
        };
        upwards(path).skip(1).filter_map(|above| self.0.get(above)).find(lists)
    }
}

/// Every name in a folder, and those of the folders to search. A link to a folder is not searched:
/// within the repository its target is, under its own name.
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
        let is_searched = !name.starts_with('.') && !among(&name, NEVER);
        if kind.is_dir() && is_searched {
            folders.insert(name.clone());
        }
        let whole = || join(path, &name);
        if kind.is_symlink()
            && (is_searched || among(&name, ".venv venv node_modules"))
            && files.root.join(whole()).is_dir()
            && files.real(&whole()).is_none()
        {
            files.warn(leaves(&whole(), None, "this link"));
        }
        names.insert(name);
    }
    (names, folders)
}

/// Only the repository's own, so that the result is the same on every machine.
fn gitignore(files: &Files, folder: &str) -> Option<Rc<Gitignore>> {
    let mut builder = GitignoreBuilder::new(files.root.join(folder).components().as_path());
    // Git, too, passes over a line that it cannot read.
    files.text(&join(folder, ".gitignore"))?.text.lines().for_each(|line| drop(builder.add_line(None, line)));
    builder.build().ok().map(Rc::new)
}
