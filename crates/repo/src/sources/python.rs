//! pyproject.toml, the locks of uv and Poetry, and the configuration of Python's tools.

use super::Reader;
use crate::document::{Document, Entry};
use crate::model::Authority::{self, BuildConfiguration, Convention, Heuristic};
use crate::model::Capability::{self, Build, Focused, Install, Lint, Test, Typecheck};
use crate::model::{Candidate, Evidence};
use crate::survey::{Ecosystem, Folder};

const MANAGERS: [&str; 2] = ["uv", "poetry"];

pub(super) fn read(reader: &mut Reader, folder: &Folder) {
    // If the manifest is malformed, not even the package manager is known.
    if !folder.is_python() || (folder.has("pyproject.toml") && folder.pyproject.is_none()) {
        return;
    }
    let top = reader.survey.workspace_of(&folder.path, Ecosystem::Python).unwrap_or(folder);
    let with = |has: &dyn Fn(&str) -> bool| {
        MANAGERS.into_iter().filter(|manager| has(manager)).map(Some).collect::<Vec<_>>()
    };
    let choices = [
        with(&|manager| top.has(&format!("{manager}.lock"))),
        with(&|manager| key(top, &format!("tool.{manager}")).is_some()),
    ];
    for manager in choices.into_iter().find(|found| !found.is_empty()).unwrap_or(vec![None]) {
        package(reader, folder, top, manager);
        Tools { reader, folder, manager }.add_all();
    }
}

fn key<'a>(folder: &'a Folder, keys: &str) -> Option<Entry<'a>> {
    folder.pyproject.as_ref()?.get(keys)
}

fn package(reader: &mut Reader, folder: &Folder, top: &Folder, manager: Option<&str>) {
    let (files, path) = (reader.files, &folder.path);
    let file = |name| folder.file(name).and_then(|file| files.evidence(&file));
    let packaging = key(folder, "build-system").map(Entry::evidence);
    let pip = |args: &[&str], evidence| {
        Candidate::new(
            &[&["python", "-m", "pip", "install"], args].concat(),
            path,
            Convention,
            "project file",
            evidence,
        )
    };
    let install = match manager {
        Some(manager) => {
            let lock = top.file(&format!("{manager}.lock")).and_then(|lock| reader.lock(lock));
            let evidence = lock.or_else(|| Some(key(top, &format!("tool.{manager}"))?.evidence()));
            let words = [manager, if manager == "uv" { "sync" } else { "install" }];
            evidence.map(|evidence| {
                Candidate::new(&words, path, BuildConfiguration, format!("{manager} project"), evidence)
            })
        }
        None => {
            let listed = ["requirements-dev.txt", "requirements.txt"]
                .into_iter()
                .find_map(|name| Some(pip(&["-r", name], file(name)?)));
            listed.or_else(|| Some(pip(&["-e", "."], packaging.clone().or_else(|| file("setup.py"))?)))
        }
    };
    if let Some(candidate) = install {
        reader.analysis.add(path, Install, candidate);
    }

    let is_unpackaged = ["tool.poetry.package-mode", "tool.uv.package"]
        .iter()
        .any(|keys| key(folder, keys).and_then(Entry::text) == Some("false"));
    if let Some(evidence) = packaging.filter(|_| !is_unpackaged) {
        let words = manager.map_or(vec!["python", "-m", "build"], |manager| vec![manager, "build"]);
        reader.analysis.add(
            path,
            Build,
            Candidate::new(&words, path, BuildConfiguration, "build system in", evidence),
        );
    }
}

/// Adds the commands of a package's test runner, linter and type checkers.
struct Tools<'a, 'r> {
    reader: &'a mut Reader<'r>,
    folder: &'a Folder,
    manager: Option<&'a str>,
}

impl Tools<'_, '_> {
    fn add_all(&mut self) {
        let setup_cfg = self.document(&["setup.cfg"]);
        self.pytest(setup_cfg.as_ref());
        self.ruff();
        self.mypy(setup_cfg.as_ref());
        let pyright = self.document(&["pyrightconfig.json"]).map(|file| file.top().evidence());
        if let Some(evidence) = pyright.or_else(|| self.table("pyright")) {
            self.add(Typecheck, &["pyright"], BuildConfiguration, evidence);
        }
    }

    fn pytest(&mut self, setup_cfg: Option<&Document>) {
        let (pytest_ini, tox_ini) = (self.document(&["pytest.ini"]), self.document(&["tox.ini"]));
        let in_ini =
            [(pytest_ini.as_ref(), "pytest"), (tox_ini.as_ref(), "pytest"), (setup_cfg, "tool:pytest")]
                .into_iter()
                .find_map(|(ini, title)| ini?.get(title))
                .or(pytest_ini.as_ref().map(Document::top));
        let configured = self.table("pytest").or(in_ini.map(Entry::evidence));
        let found = configured
            .map(|evidence| (BuildConfiguration, evidence))
            .or_else(|| Some((Convention, dependency(self.folder, "pytest")?)))
            .or_else(|| Some((Heuristic, self.reader.files.evidence(&self.folder.file("conftest.py")?)?)));
        if let Some((authority, evidence)) = found {
            self.add(Test, &["pytest"], authority, evidence.clone());
            self.add(Focused, &["pytest"], authority, evidence);
        }
    }

    fn ruff(&mut self) {
        let file = self.document(&[".ruff.toml", "ruff.toml"]).map(|file| file.top().evidence());
        let (configured, required) = (file.or_else(|| self.table("ruff")), dependency(self.folder, "ruff"));
        // Many projects install ruff only through pre-commit, and then their package manager cannot run it.
        if required.is_none()
            && let Some(hook) = self.ruff_hook()
        {
            let (words, path) = (["pre-commit", "run", "--all-files"], &self.folder.path);
            self.reader.analysis.add(
                path,
                Lint,
                Candidate::new(&words, path, BuildConfiguration, "ruff hook in", hook),
            );
        } else if let Some(evidence) = configured {
            self.add(Lint, &["ruff", "check", "."], BuildConfiguration, evidence);
        } else if let Some(evidence) = required {
            self.add(Lint, &["ruff", "check", "."], Convention, evidence);
        }
    }

    fn ruff_hook(&self) -> Option<Evidence> {
        let configuration = self.document(&[".pre-commit-config.yaml"])?;
        let hooks = configuration.get("repos")?.items().filter_map(|repository| repository.get("hooks"));
        let mut ids = hooks.flat_map(Entry::items).filter_map(|hook| hook.get("id"));
        ids.find(|id| matches!(id.text(), Some("ruff" | "ruff-check"))).map(Entry::evidence)
    }

    fn mypy(&mut self, setup_cfg: Option<&Document>) {
        let mypy_ini = self.document(&["mypy.ini", ".mypy.ini"]);
        let in_ini = [mypy_ini.as_ref(), setup_cfg].into_iter().find_map(|ini| ini?.get("mypy"));
        let in_pyproject = key(self.folder, "tool.mypy");
        let Some(settings) = in_ini.or(in_pyproject) else { return };
        let names_files = |settings: Entry| {
            ["files", "packages", "modules"].iter().any(|name| settings.get(name).is_some())
        };
        let words: &[&str] = if in_ini.into_iter().chain(in_pyproject).any(names_files) {
            &["mypy"]
        } else if self.folder.has("src") {
            &["mypy", "src"]
        } else {
            &["mypy", "."]
        };
        self.add(Typecheck, words, BuildConfiguration, settings.evidence());
    }

    fn add(&mut self, capability: Capability, words: &[&str], authority: Authority, evidence: Evidence) {
        let (tool, path) = (words.first().copied().unwrap_or_default(), &self.folder.path);
        let runner = match self.manager {
            Some(manager) => vec![manager, "run"],
            // ruff is not a Python module.
            None if tool == "ruff" => Vec::new(),
            None => vec!["python", "-m"],
        };
        let source = format!(
            "{tool} {}",
            if authority == BuildConfiguration { "configuration" } else { "suggested by" }
        );
        let candidate =
            Candidate::new(&[runner.as_slice(), words].concat(), path, authority, source, evidence);
        self.reader.analysis.add(path, capability, candidate);
    }

    fn document(&self, names: &[&str]) -> Option<Document> {
        Document::read(self.reader.files, &self.folder.first(names)?)
    }

    fn table(&self, tool: &str) -> Option<Evidence> {
        key(self.folder, &format!("tool.{tool}")).map(Entry::evidence)
    }
}

fn dependency(folder: &Folder, tool: &str) -> Option<Evidence> {
    let groups = ["dependency-groups", "project.optional-dependencies", "tool.poetry.group"]
        .into_iter()
        .filter_map(|keys| key(folder, keys));
    let groups = groups.flat_map(Entry::entries).map(|(_, group)| group.get("dependencies").unwrap_or(group));
    let lists = ["project.dependencies", "tool.uv.dev-dependencies", "tool.poetry.dev-dependencies"]
        .into_iter()
        .filter_map(|keys| key(folder, keys));
    let is_tool = |requirement: &&str| {
        requirement.split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c))).next() == Some(tool)
    };
    groups.chain(lists).find(|list| list.names().iter().any(is_tool)).map(Entry::evidence)
}
