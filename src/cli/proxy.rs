//! `proxy`.

use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use clap::Args;
use skillbridge_runtime::Error;
use skillbridge_servers::proxy::{self, Config, Mode, Target};
use skillbridge_servers::serve::STALL_TIMEOUT_MS;

use super::args::Global;
use super::exit::{Outcome, SUCCESS};
use super::output::Output;
use super::served::Served;

const KEY: &str = "SKILLBRIDGE_TARGET_API_KEY";

#[derive(Args)]
pub(super) struct Proxy {
    /// The model's server, such as https://api.openai.com; /v1 is added if it is missing
    #[arg(long, value_name = "URL", env = "SKILLBRIDGE_TARGET_BASE_URL", hide_env_values = true)]
    target_base_url: String,
    /// Its key. Prefer the variable, since other users can see a flag
    #[arg(long, value_name = "KEY", env = KEY, hide_env_values = true)]
    target_api_key: Option<String>,
    /// How much the proxy does
    #[arg(long, value_enum, env = "SKILLBRIDGE_PROXY_MODE", default_value = "loop")]
    mode: Mode,
    /// The address to listen on. Any but loopback needs `callers` in the policy
    #[arg(long, value_name = "ADDRESS", env = "SKILLBRIDGE_HOST", default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// The port to listen on
    #[arg(long, env = "PORT", default_value = "3000")]
    port: u16,
    #[command(flatten)]
    served: Served,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Rounds of the gateway's tools, after which the model is asked for its answer
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_TOOL_ROUNDS", default_value = "3")]
    max_tool_rounds: NonZeroUsize,
    /// The largest body of a request
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_REQUEST_BYTES", default_value = "33554432")]
    max_request_bytes: NonZeroUsize,
    /// The bodies of all requests under way; a request that does not fit gets 429
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_TOTAL_REQUEST_BYTES", default_value = "268435456")]
    max_total_request_bytes: NonZeroUsize,
    /// Requests at once; more get 429
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_REQUESTS", default_value = "400")]
    max_requests: NonZeroUsize,
    /// Scripts at once
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_SCRIPTS", default_value = "8")]
    max_scripts: NonZeroUsize,
    /// Scripts that may wait for their turn; a request that needs one more gets 429
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_QUEUED_SCRIPTS", default_value = "256")]
    max_queued_scripts: usize,
    /// Traces that are kept
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_MAX_TRACE_RECORDS", default_value = "1000")]
    max_trace_records: usize,
    /// How long a trace is kept
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_TRACE_TTL_MS", default_value = "3600000")]
    trace_ttl_ms: NonZeroU64,
    /// How long connecting to the upstream may take
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_CONNECT_TIMEOUT_MS", default_value = "10000")]
    connect_timeout_ms: NonZeroU64,
    /// How long the upstream may be silent
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_IDLE_TIMEOUT_MS", default_value = "600000")]
    idle_timeout_ms: NonZeroU64,
    /// How long a client may leave its answer unread
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_STALL_TIMEOUT_MS", default_value_t = STALL_TIMEOUT_MS, value_parser = clap::value_parser!(u64).range(1..))]
    stall_timeout_ms: u64,
    /// How long requests may go on after SIGTERM
    #[arg(long, value_name = "N", env = "SKILLBRIDGE_DRAIN_MS", default_value = "30000")]
    drain_ms: u64,
}

fn host(text: &str) -> Result<IpAddr, &'static str> {
    let text = if text == "localhost" { "127.0.0.1" } else { text.trim_matches(['[', ']']) };
    text.parse().map_err(|_| "it must be an IP address, such as 0.0.0.0")
}

pub(super) fn run(args: &Proxy, global: &Global, out: &mut Output) -> Outcome {
    // clap does not parse the URL, since its error would print the URL and any key in it.
    let base = skillbridge_runtime::model::base_url(&args.target_base_url).map_err(|why| {
        Error::usage(
            format!("the upstream's URL cannot be used: {why}"),
            "correct --target-base-url or SKILLBRIDGE_TARGET_BASE_URL",
        )
    })?;
    let key = args.target_api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()).map(str::to_owned);
    let mut builder = args.served.builder("proxy", global)?;
    if let Some(key) = &key {
        builder = builder.conceal(KEY, key);
    }
    let (limits, millis) = (&args.limits, |ms: NonZeroU64| Duration::from_millis(ms.get()));
    let config = Config {
        address: SocketAddr::new(args.host, args.port),
        target: Target {
            base,
            key,
            connect_timeout: millis(limits.connect_timeout_ms),
            idle_timeout: millis(limits.idle_timeout_ms),
        },
        mode: args.mode,
        max_rounds: limits.max_tool_rounds.get(),
        max_request_bytes: limits.max_request_bytes.get(),
        max_total_request_bytes: limits.max_total_request_bytes.get(),
        max_requests: limits.max_requests.get(),
        stall_timeout: Duration::from_millis(limits.stall_timeout_ms),
        max_scripts: limits.max_scripts.get(),
        max_queued_scripts: limits.max_queued_scripts,
        max_traces: limits.max_trace_records,
        trace_lifetime: millis(limits.trace_ttl_ms),
        drain: Duration::from_millis(limits.drain_ms),
    };
    proxy::serve(args.served.runtime(builder, &out.base)?, config).map(|()| SUCCESS)
}
