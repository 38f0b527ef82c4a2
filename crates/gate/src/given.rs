//! What a running program has been given for good, for comparing with a later plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillbridge_policy::RunPlan;
use skillbridge_sandbox::Access;

pub(crate) struct Given {
    paths: BTreeMap<PathBuf, Access>,
    /// A phrase for each variable and port.
    others: BTreeSet<String>,
    /// A phrase for each name that policy protects or hides.
    names: BTreeSet<String>,
}

impl Given {
    pub(crate) fn by(plan: &RunPlan) -> Self {
        let variables = plan.variables.iter().map(|name| match plan.bound_secrets.get(name) {
            Some(bindings) => {
                let hosts = bindings.iter().flat_map(|binding| &binding.hosts).map(ToString::to_string);
                format!("the secret {name} at {}", Vec::from_iter(hosts).join(" and "))
            }
            None => format!("the variable {name}"),
        });
        let settings = plan.confinement.settings();
        let names = [("changing", &settings.protected_names), ("reading", &settings.hidden_names)];
        Self {
            paths: plan.paths.iter().map(|right| (right.path.canonical.clone(), right.access)).collect(),
            others: variables.chain(plan.ports.iter().map(|port| format!("the port {port}"))).collect(),
            names: names
                .iter()
                .flat_map(|(use_, names)| names.iter().map(move |name| format!("{use_} {}", name.value)))
                .collect(),
        }
    }

    /// Something that this gives, and that the later one does not.
    pub(crate) fn beyond(&self, later: &Self) -> Option<String> {
        let mut paths = self.paths.keys().chain(later.paths.keys());
        let path =
            paths.find(|path| later.access(path) < self.access(path)).map(|path| path.display().to_string());
        path.or_else(|| {
            self.others.difference(&later.others).chain(later.names.difference(&self.names)).next().cloned()
        })
    }

    fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.paths.get(above)).copied().unwrap_or(Access::None)
    }
}
