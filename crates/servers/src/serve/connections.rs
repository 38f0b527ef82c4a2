//! Accepts a limited number of connections, and drops those that send no request or read no answer.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;

/// By default, how long a client may leave its answer unread.
pub const STALL_TIMEOUT_MS: u64 = 60_000;

pub(crate) struct Connections {
    max_connections: usize,
    /// The time allowed for a request's headers, and between requests.
    header_timeout: Duration,
    /// The time after which a client that reads nothing is disconnected, which frees all that its request holds.
    stall_timeout: Duration,
}

impl Connections {
    /// Allows extra connections for idle clients. The header timeout exceeds the minute for which load balancers
    /// keep a connection.
    pub(crate) fn for_requests(at_once: usize, stall_timeout: Duration) -> Self {
        Self {
            max_connections: at_once.saturating_add(4096).min(Semaphore::MAX_PERMITS),
            header_timeout: Duration::from_secs(75),
            stall_timeout,
        }
    }

    /// After `stop`, accepts no more connections, and returns once the open ones have been answered.
    pub(crate) async fn serve<F: Future<Output = Response> + Send + 'static>(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
        handle: impl Fn(Request) -> F + Clone + Send + 'static,
    ) {
        let (open, slots) = (GracefulShutdown::new(), Arc::new(Semaphore::new(self.max_connections)));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.header_timeout);
        let accepting = async {
            while let Ok(slot) = slots.clone().acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else {
                    // Most likely out of file descriptors, until some connection ends.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let (_, handle) = (stream.set_nodelay(true), handle.clone());
                let service = hyper::service::service_fn(move |request: Request<_>| {
                    handle(request.map(Body::new)).map(Ok::<_, Infallible>)
                });
                let mut stream = TimeoutWriter::new(stream);
                stream.set_timeout(Some(self.stall_timeout));
                let connection = open.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
                tokio::spawn(connection.map(move |_| drop(slot)));
            }
        };
        tokio::select! {
            () = stop => {}
            () = accepting => {}
        }
        drop(listener);
        open.shutdown().await;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn a_connection_without_a_request_keeps_its_place_only_so_long() {
        let executor = tokio::runtime::Runtime::new().unwrap();
        for (header_timeout, is_served) in
            [(Duration::from_millis(50), true), (Duration::from_secs(3600), false)]
        {
            let listener = executor.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
            let address = listener.local_addr().unwrap();
            let connections =
                Connections { max_connections: 1, header_timeout, stall_timeout: header_timeout };
            executor.spawn(
                connections.serve(listener, std::future::pending(), |_| async { Response::default() }),
            );
            let [_idle, mut next] = ["GET / HT", "GET / HTTP/1.0\r\n\r\n"].map(|text| {
                let mut stream = TcpStream::connect(address).unwrap();
                stream.write_all(text.as_bytes()).unwrap();
                stream
            });
            next.set_read_timeout((!is_served).then_some(Duration::from_millis(300))).unwrap();
            let mut reply = String::new();
            let _ = next.read_to_string(&mut reply);
            assert_eq!(reply.contains("200 OK"), is_served);
        }
    }
}
