//! The components of a repository, and every command that might serve each.

use std::collections::HashMap;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::{did_you_mean, excerpt};
use skillbridge_runtime::Error;

use super::files::{Files, ancestors, resolve_path};
use super::model::{Candidate, Capability, Component};
use super::sources;
use super::survey::{Ecosystem, Folder, Survey};

const TOP: &str = "workspace-root";
const MAX_ID_BYTES: usize = 214;

#[derive(Default)]
pub struct Analysis {
    /// The repository's top first, and the others by path.
    pub components: Vec<Component>,
    /// The warnings' locations are relative to the repository's top.
    pub warnings: Vec<Problem>,
    by_id: HashMap<String, usize>,
    by_path: HashMap<String, usize>,
    /// The candidates by the component's path and the capability.
    candidates: HashMap<(String, Capability), Vec<Candidate>>,
}

impl Analysis {
    pub(crate) fn of(files: Files) -> Self {
        let (survey, mut this) = (Survey::take(&files), Self::default());
        let mut folders: Vec<_> = survey.0.values().collect();
        folders.sort_by_key(|folder| folder.path != ".");
        let mut uses = HashMap::<_, usize>::new();
        for folder in &folders {
            *uses.entry(name(folder)).or_default() += 1;
        }
        for (index, folder) in folders.iter().enumerate() {
            // A name is only an id if no other component has it as its name or its path.
            let is_own = |name: &&str| {
                uses.get(&Some(*name)) == Some(&1) && (*name == folder.path || !survey.0.contains_key(*name))
            };
            let id = name(folder).filter(is_own).unwrap_or(&folder.path).to_owned();
            this.by_id.insert(id.clone(), index);
            this.by_path.insert(folder.path.clone(), index);
            this.components.push(Component {
                id,
                path: folder.path.clone(),
                ecosystems: folder.ecosystems(),
            });
        }
        sources::read(&files, &survey, &mut this);
        this.warnings = files.warnings.into_inner();
        this.warnings.sort_by_cached_key(ToString::to_string);
        this.warnings.dedup();
        this
    }

    pub(crate) fn add(&mut self, path: &str, capability: Capability, candidate: Candidate) {
        self.candidates.entry((path.into(), capability)).or_default().push(candidate);
    }

    pub(crate) fn candidates(&self, path: &str, capability: Capability) -> &[Candidate] {
        self.candidates.get(&(path.into(), capability)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn at(&self, path: &str) -> Option<&Component> {
        self.components.get(*self.by_path.get(path)?)
    }

    /// Looks up a component by its id or its path.
    pub fn component(&self, name: &str) -> Result<&Component, Error> {
        let by_id = self.by_id.get(name).and_then(|index| self.components.get(*index));
        by_id.or_else(|| self.at(&resolve_path(".", name)?)).ok_or_else(|| {
            let near = did_you_mean(name, self.components.iter().map(|component| &*component.id));
            let remedy = near.as_deref().unwrap_or("list them with `skillbridge repo components`");
            Error::NotFound(Problem::new(
                "repo.component_not_found",
                format!("there is no component `{}`", excerpt(name)),
                remedy,
            ))
        })
    }

    /// The nearest component at or above a folder.
    pub fn enclosing(&self, folder: &str) -> Result<&Component, Error> {
        ancestors(folder).find_map(|above| self.at(above)).map_or_else(|| self.component("."), Ok)
    }
}

fn name(folder: &Folder) -> Option<&str> {
    let is_id = |name: &&str| {
        (1..=MAX_ID_BYTES).contains(&name.len())
            && name.chars().all(|c| c.is_alphanumeric() || "@/._-".contains(c))
    };
    let own = folder.package_names().find(is_id);
    let is_workspace = Ecosystem::ALL.iter().any(|kind| folder.is_workspace(*kind));
    if folder.path == "." && (is_workspace || own.is_none()) { Some(TOP) } else { own }
}
