//! Finds the manifests beneath some paths, and the skills that none of them tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::Error;
use skillbridge_skill::{Catalog, Root, SKIPPED, STAGING, limits};

use super::manifest::{Manifest, TestedSkill};

pub struct Suite {
    pub manifests: Vec<Manifest>,
    pub untested: Vec<TestedSkill>,
    /// The manifests that cannot be used, and the folders that could not be searched.
    pub problems: Vec<Problem>,
}

pub(crate) fn is_manifest(name: &str) -> bool {
    let stem = name.strip_suffix(".yaml").or(name.strip_suffix(".yml"));
    stem.is_some_and(|stem| stem == "skillproof" || stem.ends_with(".skilltest"))
}

impl Suite {
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let is_named = |path: &&PathBuf| {
            path.is_file() && !path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
        };
        let (named, folders): (Vec<_>, Vec<_>) = paths.iter().partition(is_named);
        let roots = folders.into_iter().map(|folder| Root::open(folder)).collect::<Result<_, _>>();
        let Catalog { roots, entries, gaps: mut problems, .. } =
            Catalog::load(roots.map_err(Error::NotFound)?);

        let mut found: Vec<_> = named.into_iter().filter_map(|file| files::absolute(file).ok()).collect();
        // The search for manifests follows no link, and a skill's folder may be one.
        let linked = entries.iter().map(|entry| &entry.folder);
        let linked =
            linked.filter(|skill| roots.iter().all(|root| !skill.canonical.starts_with(&root.canonical)));
        for top in roots.iter().map(|root| &root.path).chain(linked.map(|skill| &skill.path)) {
            search(top, &mut found);
        }
        let found: BTreeMap<_, _> = found.into_iter().map(|file| (files::real(&file), file)).collect();
        if found.is_empty() && entries.is_empty() {
            let remedy = "name a folder with a SKILL.md or a skillproof.yaml in it or beneath it";
            return Err(Error::NotFound(Problem::new(
                "skill.not_found", "no skill and no test was found", remedy,
            )));
        }

        let (mut manifests, mut broken) = (Vec::new(), Vec::new());
        for (real, file) in &found {
            match Manifest::load(file) {
                Ok(manifest) => manifests.push(manifest),
                Err(problem) => {
                    problems.push(problem);
                    broken.extend(real.parent());
                }
            }
        }
        let is_covered = |skill: &Path| {
            let tests = |manifest: &Manifest| {
                let mut fixtures = manifest.cases.iter().filter_map(|case| case.fixture.as_ref());
                (manifest.skill.canonical == skill && !manifest.cases.is_empty())
                    || fixtures.any(|fixture| skill.starts_with(fixture))
            };
            broken.contains(&skill) || manifests.iter().any(tests)
        };
        let untested = entries
            .iter()
            .filter(|entry| !is_covered(&entry.folder.canonical))
            .map(TestedSkill::of)
            .collect();
        Ok(Self { manifests, untested, problems })
    }
}

/// Collects the manifests beneath `top`. Errors and limits are not reported, since the search for skills reports the same.
fn search(top: &Path, found: &mut Vec<PathBuf>) {
    let (mut pending, mut budget) = (vec![(top.to_owned(), 0)], 0..limits::FOLDERS_PER_ROOT);
    while let Some((folder, depth)) = budget.next().and(pending.pop()) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if is_manifest(&name) {
                    found.push(entry.path());
                }
            } else if depth < limits::DEPTH && !SKIPPED.contains(&&*name) && name != STAGING {
                pending.push((entry.path(), depth + 1));
            }
        }
    }
}
