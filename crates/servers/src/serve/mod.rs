//! What the servers share: who may connect, how much runs at once, and when to stop.

mod access;
mod cache;
mod connections;
mod load;

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use axum::http::StatusCode;
use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Cancel, Error, Runtime};

pub(crate) use self::access::{Access, Refusal};
pub(crate) use self::cache::Cache;
pub(crate) use self::connections::Connections;
pub use self::connections::STALL_TIMEOUT_MS;
pub(crate) use self::load::{Load, LoadError};

/// The target of the events that a server writes to standard error.
pub const LOG: &str = "skillbridge::log";

/// The health check, which may block. A caller without a token, such as a load balancer, gets no details.
pub(crate) fn health(runtime: &Runtime, load: &Load, is_authenticated: bool) -> (StatusCode, Value) {
    let has_room = || {
        let busy = || {
            Problem::new("server.busy", "no place is free for another request", "try again, or add a replica")
        };
        if load.is_full() { Err(Error::Start(busy())) } else { Ok(()) }
    };
    let Err(error) = runtime.health().and_then(|()| has_room()) else {
        return (StatusCode::OK, json!({ "ok": true }));
    };
    let mut why =
        json!({ "ok": false, "error": error.to_string(), "code": error.code(), "remedy": error.remedy() });
    runtime.path_masker().json(&mut why);
    (StatusCode::SERVICE_UNAVAILABLE, if is_authenticated { why } else { json!({ "ok": false }) })
}

/// Parses an address to listen on. `PORT` and `:PORT` mean loopback.
#[expect(clippy::disallowed_methods, reason = "no permit: the address that the operator has us listen on")]
pub fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    }
    let first = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or("write a port, or an address and a port, such as 127.0.0.1:3001".into())
}

/// Runs a server until it ends. Scripts that are still running then get a moment to write their audit records.
pub(crate) fn block_on(server: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let executor = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(|error| {
        Error::Start(Problem::new(
            "server.failed",
            format!("cannot start: {error}"),
            "raise the limits on threads and files",
        ))
    })?;
    let result = executor.block_on(server);
    executor.shutdown_timeout(std::time::Duration::from_secs(5));
    result
}

#[expect(clippy::disallowed_methods, reason = "no permit: the operator names the address")]
pub(crate) async fn listen(address: SocketAddr) -> Result<(tokio::net::TcpListener, SocketAddr), Error> {
    let bound = tokio::net::TcpListener::bind(address)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|error| {
        let message = format!("cannot listen on {address}: {error}");
        Error::Start(Problem::new(
            "server.failed",
            message,
            "choose another port, or an address of this machine",
        ))
    })
}

/// Turns SIGTERM and Ctrl-C into a cancellation, for a command that must clean up. If the listening thread cannot
/// start, a signal ends the process as usual.
pub fn cancel_at_signal() -> Cancel {
    let cancel = Cancel::new();
    let its_cancel = cancel.clone();
    let listen = move || {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        executor.block_on(async { shutdown_signal().await });
        its_cancel.cancel();
        Some(())
    };
    _ = std::thread::Builder::new().spawn(listen);
    cancel
}

/// Completes at SIGTERM or Ctrl-C. The handlers are installed by this call, not by the first poll.
#[cfg(unix)]
pub(crate) fn shutdown_signal() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let signals = signal(SignalKind::terminate()).ok().zip(signal(SignalKind::interrupt()).ok());
    async {
        let Some((mut terminate, mut interrupt)) = signals else { return std::future::pending().await };
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(not(unix))]
pub(crate) async fn shutdown_signal() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
