//! The flags that say which skills a server serves, shared by `mcp` and `proxy`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_install::location;
use skillbridge_runtime::{Error, Runtime, RuntimeBuilder};
use skillbridge_servers::serve::LOG;

use super::args::{Global, Grants, Ranking};
use super::route::no_skills;

const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(super) struct Served {
    /// A folder that holds skills [default: the agents' skill folders, here and in your home]
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
    #[command(flatten)]
    ranking: Ranking,
    #[command(flatten)]
    grants: Grants,
}

impl Served {
    pub(super) fn builder(&self, surface: &'static str, global: &Global) -> Result<RuntimeBuilder, Error> {
        let builder = self.grants.apply(self.ranking.apply(global.builder(&self.named()))?);
        Ok(builder.surface(surface).without_default_log().reload(RELOAD_EVERY))
    }

    fn named(&self) -> Vec<PathBuf> {
        let listed = std::env::var("SKILLBRIDGE_SKILL_DIR").unwrap_or_default();
        let listed = listed.split(',').map(str::trim).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        if self.skill_dir.is_empty() { listed.collect() } else { self.skill_dir.clone() }
    }

    /// The skill roots: the named ones, or else the agents' folders and the store.
    pub(super) fn roots(named: &[PathBuf], cwd: &Path) -> Vec<PathBuf> {
        let found = places::agent_folders(cwd).into_iter().map(|(folder, _)| folder);
        if named.is_empty() { found.chain(location::configured_store(cwd)).collect() } else { named.into() }
    }

    /// An agent starts its servers in every project, and most have no skills. So only a named folder must have one.
    pub(super) fn runtime(&self, builder: RuntimeBuilder, cwd: &Path) -> Result<Runtime, Error> {
        let is_named = !self.named().is_empty();
        let found = if is_named { Vec::new() } else { Self::roots(&[], cwd) };
        let runtime = found.iter().fold(builder, RuntimeBuilder::root).build()?;
        runtime.check_granted_paths()?;
        let mut notices = runtime.notices();
        if !runtime.has_skills() {
            notices.push(no_skills());
        }
        notices.iter().for_each(log);
        if is_named && !runtime.has_skills() { Err(Error::NotFound(no_skills())) } else { Ok(runtime) }
    }
}

pub(super) fn log(notice: &Problem) {
    tracing::warn!(target: LOG, code = notice.code, remedy = notice.remedy, "{notice}");
}
