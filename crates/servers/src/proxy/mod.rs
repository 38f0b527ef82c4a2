//! The model proxy. It translates, and decides nothing.
//!
//! ```text
//! routes ─┬▶ chat  ─┬▶ rounds ─┬▶ upstream               `chat` is Chat Completions
//!         └▶ parts ─┘          └▶ exchange ─▶ Runtime    `parts` is Messages and Responses
//! ```

mod api;
mod chat;
mod event_sink;
mod exchange;
mod failure;
mod json;
mod metrics;
mod parts;
mod relay;
mod reply;
mod rounds;
mod routes;
mod sse;
mod traces;
mod turn_cache;
mod upstream;

/// The invariants that the fuzzer checks.
#[cfg(any(fuzzing, test))]
pub mod fuzz {
    pub use super::chat::fuzz::{calls, events};
    pub use super::parts::fuzz::rounds;
}

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::http::HeaderName;
use clap::ValueEnum;
use serde::Serialize;
use skillbridge_runtime::{Error, Operation, Runtime, Tool};
use tokio::sync::Semaphore;

use self::metrics::Metrics;
use self::traces::Traces;
use self::turn_cache::TurnCache;
pub use self::upstream::Target;
use self::upstream::Upstream;
use crate::serve::{self, Access, Connections, LOG, Load};

const TRACE_HEADER: HeaderName = HeaderName::from_static("x-skillbridge-trace-id");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Add the skill's context to the prompt
    Prompt,
    /// Also declare the gateway's tools, and leave their calls to the client
    Tools,
    /// Also carry those calls out
    Loop,
}

pub struct Config {
    pub address: SocketAddr,
    pub target: Target,
    pub mode: Mode,
    pub max_rounds: usize,
    pub max_request_bytes: usize,
    pub max_total_request_bytes: usize,
    pub max_requests: usize,
    pub max_scripts: usize,
    pub max_queued_scripts: usize,
    pub max_traces: usize,
    pub trace_lifetime: Duration,
    pub stall_timeout: Duration,
    pub drain: Duration,
}

struct Proxy {
    runtime: Runtime,
    access: Access,
    load: Load,
    upstream: Upstream,
    traces: Traces,
    turn_cache: TurnCache,
    /// The rounds of requests that failed after a script had begun.
    failed_requests: TurnCache,
    metrics: Metrics,
    mode: Mode,
    max_rounds: usize,
    max_request_bytes: usize,
    /// One permit for each byte that request bodies may still take up.
    body_budget: Arc<Semaphore>,
}

/// The tools that the proxy declares.
fn gateway_tools() -> &'static [Tool] {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        let is_needed = |tool: &Tool| {
            matches!(Operation::named(&tool.name), Some(Operation::ReadResource | Operation::RunScript))
        };
        Tool::all().into_iter().filter(is_needed).collect()
    });
    &TOOLS
}

/// OpenAI accepts 128 tools. A client that sends more must have a server that accepts more.
fn has_room_for_tools(own_tools: usize) -> bool {
    own_tools > 128 || own_tools + gateway_tools().len() <= 128
}

pub fn serve(runtime: Runtime, config: Config) -> Result<(), Error> {
    let Config { address, mode, max_rounds, max_request_bytes, drain, .. } = config;
    let proxy = Arc::new(Proxy {
        access: Access::new(&runtime, address)?,
        load: Load::new(config.max_requests, config.max_scripts, config.max_queued_scripts),
        upstream: Upstream::new(config.target)?,
        traces: Traces::new(config.max_traces, config.trace_lifetime),
        turn_cache: TurnCache::new(turn_cache::LIFETIME),
        failed_requests: TurnCache::new(rounds::RETRY_WINDOW),
        metrics: Metrics::new().map_err(|error| Error::usage(error, "report this as a bug"))?,
        runtime,
        mode,
        max_rounds,
        max_request_bytes,
        body_budget: Semaphore::new(
            config.max_total_request_bytes.max(max_request_bytes).min(Semaphore::MAX_PERMITS),
        )
        .into(),
    });
    // Build the index now, so that no request waits for it.
    proxy.runtime.build_index();
    serve::block_on(async {
        let (stop, overdue, (listener, address)) =
            (serve::shutdown_signal(), serve::shutdown_signal(), serve::listen(address).await?);
        tracing::info!(target: LOG, url = format!("http://{address}/v1"), skills = proxy.runtime.overview().skills, "listening");
        let handle = move |request| routes::handle(proxy.clone(), request);
        let server = Connections::for_requests(config.max_requests, config.stall_timeout)
            .serve(listener, stop, handle);
        let overdue = async {
            overdue.await;
            tracing::info!(target: LOG, "draining");
            // A second signal ends the wait.
            let _ = tokio::time::timeout(drain, serve::shutdown_signal()).await;
        };
        tokio::select! {
            () = server => {}
            () = overdue => tracing::warn!(target: LOG, "ending the requests that are still under way"),
        }
        Ok(())
    })
}
