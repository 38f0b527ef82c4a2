//! The OpenAI-compatible proxy. It translates, and decides nothing.
//!
//! ```text
//! routes ─▶ chat ─▶ rounds ─▶ upstream        `chat` is the one wire format
//!                      └────▶ exchange ─▶ Runtime
//! ```

mod chat;
mod exchange;
mod failure;
mod memory;
mod metrics;
mod outlet;
mod relay;
mod reply;
mod rounds;
mod routes;
mod sse;
mod traces;
mod upstream;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderName;
use clap::ValueEnum;
use serde::Serialize;

#[cfg(any(fuzzing, test))]
pub(crate) use self::chat::fuzz;
use self::memory::Memory;
use self::metrics::Metrics;
use self::traces::Traces;
pub(crate) use self::upstream::Target;
use self::upstream::Upstream;
use crate::runtime::{Error, Runtime};
use crate::serve::{self, Access, Connections, LOG, Load};

const TRACE_HEADER: HeaderName = HeaderName::from_static("x-skillbridge-trace-id");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// Add the skill's context to the prompt
    Prompt,
    /// Also declare the gateway's tools, and leave their calls to the client
    Tools,
    /// Also carry those calls out
    Loop,
}

pub(crate) struct Config {
    pub(crate) address: SocketAddr,
    pub(crate) target: Target,
    pub(crate) mode: Mode,
    pub(crate) max_rounds: usize,
    pub(crate) max_request_bytes: usize,
    pub(crate) max_requests: usize,
    pub(crate) max_scripts: usize,
    pub(crate) max_queued_scripts: usize,
    pub(crate) max_traces: usize,
    pub(crate) trace_lifetime: Duration,
    pub(crate) drain: Duration,
}

struct Proxy {
    runtime: Runtime,
    access: Access,
    load: Load,
    upstream: Upstream,
    traces: Traces,
    memory: Memory,
    metrics: Metrics,
    mode: Mode,
    max_rounds: usize,
    max_request_bytes: usize,
}

pub(crate) fn serve(runtime: Runtime, config: Config) -> Result<(), Error> {
    let Config { address, mode, max_rounds, max_request_bytes, drain, .. } = config;
    let proxy = Arc::new(Proxy {
        access: Access::new(&runtime, address)?,
        load: Load::new(config.max_requests, config.max_scripts, config.max_queued_scripts),
        upstream: Upstream::new(config.target)?,
        traces: Traces::new(config.max_traces, config.trace_lifetime),
        memory: Memory::default(),
        metrics: Metrics::new().map_err(|error| Error::usage(error, "report this as a bug"))?,
        runtime,
        mode,
        max_rounds,
        max_request_bytes,
    });
    // So that no request waits for it.
    proxy.runtime.build_index();
    serve::block_on(async {
        let (stop, overdue, (listener, address)) =
            (serve::told_to_stop(), serve::told_to_stop(), serve::listen(address).await?);
        tracing::info!(target: LOG, url = format!("http://{address}/v1"), skills = proxy.runtime.overview().skills, "listening");
        let handle = move |request| routes::handle(proxy.clone(), request);
        let server = Connections::for_requests(config.max_requests).serve(listener, stop, handle);
        let overdue = async {
            overdue.await;
            tracing::info!(target: LOG, "draining");
            // A second signal does not wait.
            let _ = tokio::time::timeout(drain, serve::told_to_stop()).await;
        };
        tokio::select! {
            () = server => {}
            () = overdue => tracing::warn!(target: LOG, "ending the requests that are still under way"),
        }
        Ok(())
    })
}
