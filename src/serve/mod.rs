//! What the servers share: who may connect, how much runs at once, and when to stop.

mod access;
mod connections;
mod load;

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use axum::http::StatusCode;
use serde_json::{Value, json};

pub(crate) use self::access::{Access, Refusal};
pub(crate) use self::connections::Connections;
pub(crate) use self::load::{Load, Unserved};
use crate::base::problem::Problem;
use crate::runtime::{Cancel, Error, Runtime};

/// The target of the events that a server writes to standard error.
pub(crate) const LOG: &str = "skillbridge::log";

/// A load balancer has no token, and is told no more than yes or no. It may block.
pub(crate) fn health(runtime: &Runtime, is_known: bool) -> (StatusCode, Value) {
    let Err(error) = runtime.health() else { return (StatusCode::OK, json!({ "ok": true })) };
    let mut why =
        json!({ "ok": false, "error": error.to_string(), "code": error.code(), "remedy": error.remedy() });
    runtime.discretion().json(&mut why);
    (StatusCode::SERVICE_UNAVAILABLE, if is_known { why } else { json!({ "ok": false }) })
}

/// `PORT`, or `:PORT`, is on loopback.
#[expect(clippy::disallowed_methods, reason = "no permit: the address that the operator has us listen on")]
pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    }
    let first = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or("write a port, or an address and a port, such as 127.0.0.1:3001".into())
}

/// Runs a server to its end. Scripts that it leaves behind are given a moment to be put on record.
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

/// For a command that has something to finish first. If no thread can listen, a signal ends it as usual.
pub(crate) fn cancel_at_signal() -> Cancel {
    let cancel = Cancel::new();
    let its_cancel = cancel.clone();
    let listen = move || {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        executor.block_on(async { told_to_stop().await });
        its_cancel.cancel();
        Some(())
    };
    _ = std::thread::Builder::new().spawn(listen);
    cancel
}

/// Ends at SIGTERM or Ctrl-C, from the moment of this call.
#[cfg(unix)]
pub(crate) fn told_to_stop() -> impl Future<Output = ()> {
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
pub(crate) async fn told_to_stop() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
