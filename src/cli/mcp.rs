//! `mcp`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use skillbridge_install::Store;
use skillbridge_repo::{self as repo, Repository};
use skillbridge_servers::{mcp, serve};
use skillbridge_workers::{Config, Workers};

use super::args::Global;
use super::exit::{Outcome, SUCCESS};
use super::output::{BOLD, Output, Stream};
use super::served::{Served, log};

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

pub(super) fn run(args: &Mcp, global: &Global, out: &mut Output) -> Outcome {
    let repository = args.repo.as_deref().map(Repository::at).transpose()?;
    let mut builder = args.served.builder("mcp", global)?;
    // Over standard input and output the server has one user, so it can use that user's audit log.
    if args.http.is_none() {
        builder = builder.default_log(log);
    }
    if let Some(repository) = &repository {
        builder = builder.briefing(&repository.root, repo::briefing);
    }
    let store =
        args.framework_tools.then(|| Store::builder().runtime(builder.clone()).build()).transpose()?;
    if let Some(store) = &store {
        // Only a folder that exists is served, and a model may install the first skill.
        let _ = std::fs::create_dir_all(store.folder());
    }
    let runtime = args.served.runtime(builder, &out.base)?;
    if args.workers {
        Config::load()?.notices.iter().for_each(log);
    }
    let workers = args.workers.then(|| Arc::new(Workers::new(mcp::serve_worker)));
    let extras = mcp::Extras { store, repository, workers: workers.clone() };
    let ended = match args.http {
        Some(address) => mcp::serve_http(runtime, extras, address, |address| {
            out.print(Stream::Err, BOLD, "listening", format_args!(" on http://{address}/mcp"));
        }),
        None => mcp::serve_stdio(runtime, extras),
    };
    if let Some(workers) = workers {
        workers.shut_down();
    }
    ended.map(|()| SUCCESS)
}
