//! `mcp`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::args::{Global, Grants};
use super::output::{BOLD, Output, Stream};
use super::route::{Ranking, no_skills};
use super::{Outcome, SUCCESS};
use crate::base::places;
use crate::base::problem::Problem;
use crate::install::{Store, location};
use crate::mcp;
use crate::repo::{self, Repository};
use crate::runtime::{Error, Runtime, RuntimeBuilder};
use crate::serve::{self, LOG};
use crate::workers::{Config, Workers};

const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(super) struct Mcp {
    /// Serve streamable HTTP at /mcp, on a port or ADDRESS:PORT, and not standard input and output
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "3001", value_parser = serve::address)]
    http: Option<SocketAddr>,
    /// Also offer the ten tools that search, install, load and run skills of the store; installing and
    /// removing need a Cedar permit
    #[arg(long)]
    framework_tools: bool,
    /// Also offer the five read-only tools that tell how this repository is built and tested
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Also offer the ten tools that hand tasks to other coding agents, as far as policy's `workers` allows
    #[arg(long)]
    workers: bool,
    #[command(flatten)]
    served: Served,
}

// What a server serves. As a doc comment, this would replace the help of the commands that have it.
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
    pub(super) fn builder(&self, surface: &'static str, global: &Global) -> RuntimeBuilder {
        self.grants
            .apply(self.ranking.apply(global.builder(&self.named())))
            .surface(surface)
            .reload(RELOAD_EVERY)
    }

    fn named(&self) -> Vec<PathBuf> {
        let listed = std::env::var("SKILLBRIDGE_SKILL_DIR").unwrap_or_default();
        let listed = listed.split(',').map(str::trim).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        if self.skill_dir.is_empty() { listed.collect() } else { self.skill_dir.clone() }
    }

    /// Those that are named, or else the agents' folders and the store.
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
        notices.extend((!runtime.has_skills()).then(no_skills));
        notices.iter().for_each(log);
        if is_named && !runtime.has_skills() { Err(Error::NotFound(no_skills())) } else { Ok(runtime) }
    }
}

pub(super) fn run(args: &Mcp, global: &Global, out: &mut Output) -> Outcome {
    let repository = args.repo.as_deref().map(Repository::at).transpose()?;
    let builder = repository.iter().fold(args.served.builder("mcp", global), |builder, repository| {
        builder.briefing(&repository.root, repo::briefing)
    });
    let store =
        args.framework_tools.then(|| Store::builder().runtime(builder.clone()).build()).transpose()?;
    // Only a folder that exists is served, and a model may install the first skill.
    store.iter().for_each(|store| drop(std::fs::create_dir_all(store.folder())));
    let runtime = args.served.runtime(builder, &out.base)?;
    let notices = args.workers.then(Config::load).transpose()?.into_iter().flat_map(|config| config.notices);
    notices.for_each(|notice| log(&notice));
    let workers = args.workers.then(|| Arc::new(Workers::new(mcp::serve_worker)));
    let extras = mcp::Extras { store, repository, workers: workers.clone() };
    let ended = match args.http {
        Some(address) => mcp::serve_http(runtime, extras, address, |address| {
            out.print(Stream::Err, BOLD, "listening", format_args!(" on http://{address}/mcp"));
        }),
        None => mcp::serve_stdio(runtime, extras),
    };
    workers.iter().for_each(|workers| workers.shut_down());
    ended.map(|()| SUCCESS)
}

fn log(notice: &Problem) {
    tracing::warn!(target: LOG, code = notice.code, remedy = notice.remedy, "{notice}");
}
