//! A streamed response. The status is sent with the first event, so that an early failure keeps its own status.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::api::{Api, Wire};
use super::failure::{Failure, respond};
use super::sse::Event;
use crate::serve::LOG;

/// Once the upstream has accepted the request, something is sent at least this often. Otherwise a client would time
/// out while a script runs, retry, and run the script again.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

enum Piece {
    Accepted(HeaderMap),
    Event(Event),
    Failed(Failure),
}

pub(super) struct EventSink(mpsc::Sender<Piece>);

/// Aborts the writing task when the client disconnects.
struct Writer(JoinHandle<()>);

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl EventSink {
    pub(super) async fn open<F: Future<Output = ()> + Send + 'static>(
        trace_id: Uuid,
        api: Api,
        write: impl FnOnce(Self) -> F,
    ) -> Response {
        let (sender, mut pieces) = mpsc::channel(16);
        let writer = Writer(tokio::spawn(write(Self(sender))));
        let (mut headers, mut due, mut wire) = (HeaderMap::new(), None, Wire::new(api));
        let first = loop {
            let piece = match due {
                Some(due) => next(&mut pieces, due, &wire).await,
                None => pieces.recv().await,
            };
            match piece {
                Some(Piece::Accepted(latest)) => {
                    (headers, due) = (latest, due.or(Some(Instant::now() + KEEP_ALIVE)))
                }
                Some(Piece::Event(event)) => break wire.outgoing(event),
                Some(Piece::Failed(failure)) => return failure.into_response(api),
                None => return Failure::bug().into_response(api),
            }
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        // Without this header, nginx buffers the events.
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        let rest = stream::unfold((pieces, writer, wire), move |(mut pieces, writer, mut wire)| async move {
            let due = Instant::now() + KEEP_ALIVE;
            let event = loop {
                match next(&mut pieces, due, &wire).await? {
                    Piece::Accepted(_) => {}
                    Piece::Event(event) => break event,
                    Piece::Failed(failure) => {
                        tracing::warn!(target: LOG, traceId = %trace_id, code = failure.code, "a stream ended in an error");
                        break wire.failed(&failure);
                    }
                }
            };
            Some((wire.outgoing(event), (pieces, writer, wire)))
        });
        respond(
            StatusCode::OK,
            headers,
            Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>)),
        )
    }

    /// Reports that the upstream has answered with a success status and these headers.
    pub(super) async fn accept(&self, headers: HeaderMap) -> Result<(), Failure> {
        self.put(Piece::Accepted(headers)).await
    }

    pub(super) async fn send(&self, event: Event) -> Result<(), Failure> {
        self.put(Piece::Event(event)).await
    }

    pub(super) async fn fail(self, failure: Failure) {
        let _ = self.put(Piece::Failed(failure)).await;
    }

    async fn put(&self, piece: Piece) -> Result<(), Failure> {
        let sent = self.0.send(piece).await;
        sent.map_err(|_| {
            Failure::new(StatusCode::REQUEST_TIMEOUT, "client.gone", "the client stopped reading")
        })
    }
}

async fn next(pieces: &mut mpsc::Receiver<Piece>, due: Instant, wire: &Wire) -> Option<Piece> {
    timeout_at(due, pieces.recv()).await.unwrap_or_else(|_| Some(Piece::Event(wire.waiting())))
}
