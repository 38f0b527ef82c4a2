//! pyproject.toml, the locks of uv and Poetry, and the configuration of Python's tools.

use super::Reader;
use crate::repo::document::{At, Document};
use crate::repo::model::Authority::{self, BuildConfiguration, Convention, Heuristic};
use crate::repo::model::Capability::{Build, Focused, Install, Lint, Test, Typecheck};
use crate::repo::model::{Candidate, Evidence};
use crate::repo::survey::{Ecosystem, Site};

const MANAGERS: [&str; 2] = ["uv", "poetry"];

pub(super) fn read(reader: &mut Reader, site: &Site) {
    // Without its manifest, not even its manager is known.
    if !site.is_python() || (site.has("pyproject.toml") && site.pyproject.is_none()) {
        return;
    }
    let top = reader.survey.workspace_of(&site.path, Ecosystem::Python).unwrap_or(site);
    let with = |has: &dyn Fn(&str) -> bool| {
        MANAGERS.into_iter().filter(|manager| has(manager)).map(Some).collect::<Vec<_>>()
    };
    let choices = [
        with(&|manager| top.has(&format!("{manager}.lock"))),
        with(&|manager| key(top, &format!("tool.{manager}")).is_some()),
    ];
    for manager in choices.into_iter().find(|found| !found.is_empty()).unwrap_or(vec![None]) {
        package(reader, site, top, manager);
        tools(reader, site, manager);
    }
}

fn key<'a>(site: &'a Site, keys: &str) -> Option<At<'a>> {
    site.pyproject.as_ref()?.get(keys)
}

fn package(reader: &mut Reader, site: &Site, top: &Site, manager: Option<&str>) {
    let (files, path) = (reader.files, &site.path);
    let file = |names| site.first(names).and_then(|file| files.evidence(&file));
    let packaging = key(site, "build-system").map(At::evidence);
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
            let lock = top.first(&format!("{manager}.lock")).and_then(|lock| reader.lock(lock));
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
    install.into_iter().for_each(|candidate| reader.analysis.add(path, Install, candidate));

    let is_unpackaged = ["tool.poetry.package-mode", "tool.uv.package"]
        .iter()
        .any(|keys| key(site, keys).and_then(At::text) == Some("false"));
    if let Some(evidence) = packaging.filter(|_| !is_unpackaged) {
        let words = manager.map_or(vec!["python", "-m", "build"], |manager| vec![manager, "build"]);
        reader.analysis.add(
            path,
            Build,
            Candidate::new(&words, path, BuildConfiguration, "build system in", evidence),
        );
    }
}

fn tools(reader: &mut Reader, site: &Site, manager: Option<&str>) {
    let (files, path) = (reader.files, &site.path);
    let table = |name: &str| key(site, &format!("tool.{name}")).map(At::evidence);
    let parsed = |names| {
        site.first(names)
            .and_then(|file| Document::read(files, &file))
            .map(|document| document.top().evidence())
    };
    let [pytest_ini, tox_ini, setup_cfg, mypy_ini] =
        ["pytest.ini", "tox.ini", "setup.cfg", "mypy.ini .mypy.ini"]
            .map(|names| site.first(names).and_then(|file| Document::read(files, &file)));
    let mut add = |capability, words: &[&str], found: Option<(Authority, Evidence)>| {
        // ruff is no Python program.
        let bare = if words.first() == Some(&"ruff") { Vec::new() } else { vec!["python", "-m"] };
        let runner = manager.map_or(bare, |manager| vec![manager, "run"]);
        let Some((authority, evidence)) = found else { return };
        let source = format!(
            "{} {}",
            words.first().unwrap_or(&""),
            if authority == BuildConfiguration { "configuration" } else { "suggested by" }
        );
        reader.analysis.add(
            path,
            capability,
            Candidate::new(&[runner.as_slice(), words].concat(), path, authority, source, evidence),
        );
    };
    let configured = |evidence: Option<Evidence>| evidence.map(|evidence| (BuildConfiguration, evidence));
    let required = |tool: &str| dependency(site, tool).map(|evidence| (Convention, evidence));

    let in_ini = [(&pytest_ini, "pytest"), (&tox_ini, "pytest"), (&setup_cfg, "tool:pytest")]
        .into_iter()
        .find_map(|(ini, title)| ini.as_ref()?.get(title))
        .or(pytest_ini.as_ref().map(Document::top));
    let conftest = || {
        site.first("conftest.py").and_then(|file| files.evidence(&file)).map(|evidence| (Heuristic, evidence))
    };
    let pytest = configured(table("pytest").or(in_ini.map(At::evidence)));
    let pytest = pytest.or_else(|| required("pytest")).or_else(conftest);
    add(Test, &["pytest"], pytest.clone());
    add(Focused, &["pytest"], pytest);
    let ruff =
        configured(parsed(".ruff.toml ruff.toml").or_else(|| table("ruff"))).or_else(|| required("ruff"));
    // Many projects install it only through pre-commit, and then their manager cannot run it.
    let hook = site
        .first(".pre-commit-config.yaml")
        .filter(|_| required("ruff").is_none())
        .and_then(|file| Document::read(files, &file));
    let hook = hook.and_then(|hook| {
        let mut hooks =
            hook.get("repos")?.items().filter_map(|repository| repository.get("hooks")).flat_map(At::items);
        hooks
            .find_map(|hook| hook.get("id").filter(|id| matches!(id.text(), Some("ruff" | "ruff-check"))))
            .map(At::evidence)
    });
    add(Lint, &["ruff", "check", "."], ruff.filter(|_| hook.is_none()));

    let settings = [&mypy_ini, &setup_cfg].into_iter().find_map(|ini| ini.as_ref()?.get("mypy"));
    let names_files = settings
        .into_iter()
        .chain(key(site, "tool.mypy"))
        .any(|settings| ["files", "packages", "modules"].iter().any(|name| settings.get(name).is_some()));
    let mypy: &[&str] = if names_files {
        &["mypy"]
    } else if site.has("src") {
        &["mypy", "src"]
    } else {
        &["mypy", "."]
    };
    add(Typecheck, mypy, configured(settings.map(At::evidence).or_else(|| table("mypy"))));
    add(Typecheck, &["pyright"], configured(parsed("pyrightconfig.json").or_else(|| table("pyright"))));
    let by_hook = |evidence| {
        Candidate::new(
            &["pre-commit", "run", "--all-files"],
            path,
            BuildConfiguration,
            "ruff hook in",
            evidence,
        )
    };
    hook.into_iter().for_each(|evidence| reader.analysis.add(path, Lint, by_hook(evidence)));
}

fn dependency(site: &Site, tool: &str) -> Option<Evidence> {
    let groups = ["dependency-groups", "project.optional-dependencies", "tool.poetry.group"]
        .into_iter()
        .filter_map(|keys| key(site, keys));
    let groups = groups.flat_map(At::entries).map(|(_, group)| group.get("dependencies").unwrap_or(group));
    let lists = ["project.dependencies", "tool.uv.dev-dependencies", "tool.poetry.dev-dependencies"]
        .into_iter()
        .filter_map(|keys| key(site, keys));
    let is_tool = |requirement: &&str| {
        requirement.split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c))).next() == Some(tool)
    };
    groups.chain(lists).find(|list| list.names().iter().any(is_tool)).map(At::evidence)
}
