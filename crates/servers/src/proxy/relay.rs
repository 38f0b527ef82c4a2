//! Passes a reply on as it is.

use axum::response::Response;

use super::event_sink::EventSink;
use super::exchange::Admitted;
use super::failure::{Failure, respond};
use super::reply::Reply;

/// A stream is forwarded in whole events, so that an error event can follow at any point.
pub(super) async fn relay(mut reply: Reply, admitted: Admitted) -> Result<Response, Failure> {
    if !reply.is_stream() {
        let body = reply.whole().await?;
        return Ok(respond(reply.status, reply.headers, body.into()));
    }
    Ok(EventSink::open(admitted.trace_id, |sink| async move {
        let _admitted = admitted;
        let passing = async {
            sink.accept(std::mem::take(&mut reply.headers)).await?;
            let mut ending = super::chat::EndDetector::default();
            while let Some(event) = reply.event().await? {
                ending.observe(&event);
                sink.send(event).await?;
            }
            ending.check()
        };
        if let Err(failure) = passing.await {
            sink.fail(failure).await;
        }
    })
    .await)
}
