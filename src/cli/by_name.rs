//! Finds an installed skill by its name.

use std::path::PathBuf;

use skillbridge_base::places;
use skillbridge_install::Store;
use skillbridge_skill::is_skill_folder;
use skillbridge_skill::ledger::project::project_of;

/// The folder of that name in the default store, or else in an agent's folder of the project or the home.
pub(super) fn find(name: &str) -> Option<PathBuf> {
    if name.contains(['/', '\\']) || name.starts_with('.') {
        return None;
    }
    let default = Store::builder().build().ok().map(|store| store.folder().to_owned());
    let of_agents = places::agent_folders(&project_of(&std::env::current_dir().ok()?))
        .into_iter()
        .map(|(folder, _)| folder);
    default.into_iter().chain(of_agents).map(|store| store.join(name)).find(|folder| is_skill_folder(folder))
}
