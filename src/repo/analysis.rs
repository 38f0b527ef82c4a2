//! The components of a repository, and every command that might serve each.

use std::collections::HashMap;

use super::files::{Files, follow, upwards};
use super::model::{Candidate, Capability, Component};
use super::sources;
use super::survey::{Ecosystem, Site, Survey};
use crate::base::problem::Problem;
use crate::base::words::{did_you_mean, excerpt};
use crate::runtime::Error;

const TOP: &str = "workspace-root";
const MAX_ID_BYTES: usize = 214;

#[derive(Default)]
pub(crate) struct Analysis {
    /// The top first, and then by path.
    pub(crate) components: Vec<Component>,
    /// Their locations start at the repository's top.
    pub(crate) warnings: Vec<Problem>,
    by_id: HashMap<String, usize>,
    by_path: HashMap<String, usize>,
    /// By the component's path.
    candidates: HashMap<(String, Capability), Vec<Candidate>>,
}

impl Analysis {
    pub(super) fn of(files: Files) -> Self {
        let (survey, mut this) = (Survey::take(&files), Self::default());
        let mut sites: Vec<_> = survey.0.values().collect();
        sites.sort_by_key(|site| site.path != ".");
        let mut uses = HashMap::<_, usize>::new();
        sites.iter().for_each(|site| *uses.entry(name(site)).or_default() += 1);
        for (index, site) in sites.iter().enumerate() {
            // No component keeps a name that another has too, or that is another's path.
            let is_own = |name: &&str| {
                uses.get(&Some(*name)) == Some(&1) && (*name == site.path || !survey.0.contains_key(*name))
            };
            let id = name(site).filter(is_own).unwrap_or(&site.path).to_owned();
            this.by_id.insert(id.clone(), index);
            this.by_path.insert(site.path.clone(), index);
            this.components.push(Component { id, path: site.path.clone(), ecosystems: site.ecosystems() });
        }
        sources::read(&files, &survey, &mut this);
        this.warnings = files.warnings.into_inner();
        this.warnings.sort_by_cached_key(ToString::to_string);
        this.warnings.dedup();
        this
    }

    pub(super) fn add(&mut self, path: &str, capability: Capability, candidate: Candidate) {
        self.candidates.entry((path.into(), capability)).or_default().push(candidate);
    }

    pub(super) fn candidates(&self, path: &str, capability: Capability) -> &[Candidate] {
        self.candidates.get(&(path.into(), capability)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn at(&self, path: &str) -> Option<&Component> {
        self.components.get(*self.by_path.get(path)?)
    }

    /// By its id or its path.
    pub(crate) fn component(&self, name: &str) -> Result<&Component, Error> {
        let by_id = self.by_id.get(name).and_then(|index| self.components.get(*index));
        by_id.or_else(|| self.at(&follow(".", name)?)).ok_or_else(|| {
            let near = did_you_mean(name, self.components.iter().map(|component| &*component.id));
            let remedy = near.as_deref().unwrap_or("list them with `skillbridge repo components`");
            Error::NotFound(Problem::new(
                "repo.component_not_found",
                format!("there is no component `{}`", excerpt(name)),
                remedy,
            ))
        })
    }

    /// The nearest at or above a folder.
    pub(crate) fn enclosing(&self, folder: &str) -> Result<&Component, Error> {
        upwards(folder).find_map(|above| self.at(above)).map_or_else(|| self.component("."), Ok)
    }
}

fn name(site: &Site) -> Option<&str> {
    let is_id = |name: &&str| {
        (1..=MAX_ID_BYTES).contains(&name.len())
            && name.chars().all(|c| c.is_alphanumeric() || "@/._-".contains(c))
    };
    let own = site.package_names().find(is_id);
    let is_workspace = Ecosystem::ALL.iter().any(|kind| site.is_workspace(*kind));
    if site.path == "." && (is_workspace || own.is_none()) { Some(TOP) } else { own }
}
