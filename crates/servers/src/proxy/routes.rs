//! Authenticates each request, and sends it to its handler.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, UPGRADE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use skillbridge_base::words::excerpt;
use skillbridge_policy::Bearer;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::block_in_place;
use uuid::Uuid;

use super::api::Api;
use super::exchange::Admitted;
use super::failure::{Code, Failure};
use super::upstream::Address;
use super::{Mode, Proxy, chat, relay};
use crate::serve::LOG;

/// The status that nginx logs for a client that hung up.
const CLIENT_CLOSED_REQUEST: u16 = 499;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// These endpoints store nothing upstream. Forwarding any other would give every caller the whole account behind the
/// key.
const FORWARDED_PATHS: [&str; 8] = [
    "embeddings", "completions", "moderations", "audio/speech", "audio/transcriptions", "audio/translations",
    "images/generations", "images/edits",
];

#[derive(Clone, Copy)]
enum Route<'a> {
    /// A route that is given skills, with the most that the proxy does there.
    Model(Api, Mode, &'a str),
    WebSocket,
    Forwarded(&'a str),
    Health,
    Metrics,
    /// A trace by its id, or the latest.
    Trace(Option<&'a str>),
    Unknown,
}

impl<'a> Route<'a> {
    fn of(Parts { method, uri, headers, .. }: &'a Parts) -> Self {
        let path = uri.path().trim_matches('/');
        let path = path.strip_prefix("v1/").unwrap_or(path);
        let stays_beneath = || !percent_decode_str(path).decode_utf8_lossy().contains("..");
        match (method, path) {
            (&Method::POST, "chat/completions") => Self::Model(Api::Chat, Mode::Loop, path),
            (&Method::POST, "messages") => Self::Model(Api::Messages, Mode::Loop, path),
            (&Method::POST, "messages/count_tokens") => Self::Model(Api::Messages, Mode::Tools, path),
            (&Method::POST, "responses") => Self::Model(Api::Responses, Mode::Loop, path),
            (&Method::POST, "responses/input_tokens") => Self::Model(Api::Responses, Mode::Tools, path),
            (&Method::POST, "responses/compact") => Self::Model(Api::Responses, Mode::Prompt, path),
            (&Method::GET, "responses") if headers.contains_key(UPGRADE) => Self::WebSocket,
            (&Method::POST, _) if FORWARDED_PATHS.contains(&path) => Self::Forwarded(path),
            (&Method::GET, _) if path.split('/').next() == Some("models") && stays_beneath() => {
                Self::Forwarded(path)
            }
            (&Method::GET | &Method::HEAD, "skillbridge/health") => Self::Health,
            (&Method::GET, "metrics") => Self::Metrics,
            (&Method::GET, _) => path
                .strip_prefix("skillbridge/traces/")
                .map_or(Self::Unknown, |id| Self::Trace(Some(id).filter(|id| *id != "latest"))),
            _ => Self::Unknown,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Model(Api::Chat, ..) => "chat",
            Self::Model(Api::Messages, ..) => "messages",
            Self::Model(Api::Responses, ..) | Self::WebSocket => "responses",
            Self::Forwarded(_) => "passed",
            Self::Health => "health",
            Self::Metrics => "metrics",
            Self::Trace(_) => "trace",
            Self::Unknown => "unknown",
        }
    }

    /// The API in whose form errors are reported.
    fn api(self, parts: &Parts) -> Api {
        match self {
            Self::Model(api, ..) => api,
            _ if parts.headers.contains_key("anthropic-version") => Api::Messages,
            _ => Api::Chat,
        }
    }
}

/// Logs and counts a request, even one whose client hangs up.
struct RequestLog<'a> {
    proxy: &'a Proxy,
    route: Route<'a>,
    trace_id: String,
    caller: Option<String>,
    started: Instant,
    answer: Option<(StatusCode, Option<&'static str>)>,
}

impl Drop for RequestLog<'_> {
    fn drop(&mut self) {
        let (status, code) = self
            .answer
            .map_or((CLIENT_CLOSED_REQUEST, Some("client.gone")), |(status, code)| (status.as_u16(), code));
        let (route, time) = (self.route.name(), self.started.elapsed());
        self.proxy.metrics.answered(route, status, time);
        if !matches!(self.route, Route::Health | Route::Metrics) || status != StatusCode::OK {
            let ms = u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
            tracing::info!(target: LOG, traceId = self.trace_id, caller = self.caller, route, status, code, ms, "answered");
        }
    }
}

pub(super) async fn handle(proxy: Arc<Proxy>, request: Request) -> Response {
    let (started, trace_id, (parts, body)) = (Instant::now(), Uuid::new_v4(), request.into_parts());
    let (route, access) = (Route::of(&parts), &proxy.access);
    let known = access.check_origin(&parts.headers).and_then(|()| access.bearer(&parts.headers));
    // A completion skips the policy reload here, since routing reloads it on a blocking thread and checks the caller
    // again.
    let caller = match (route, known) {
        (Route::Model(..), Ok(caller)) => Ok(caller),
        _ => access.caller(&parts.headers).await,
    };
    let name = caller.as_ref().ok().map(|caller| caller.name.clone());
    let mut entry = RequestLog {
        proxy: &proxy,
        route,
        trace_id: trace_id.to_string(),
        caller: name,
        started,
        answer: None,
    };
    let answer = match (route, caller) {
        (Route::Health, caller) => {
            access.check_origin(&parts.headers).map(|()| health(&proxy, caller.is_ok())).map_err(Into::into)
        }
        (_, Err(refusal)) => Err(refusal.into()),
        (route, Ok(caller)) => serve(&proxy, route, &parts, body, (caller, trace_id)).await,
    };
    let mut response = answer.unwrap_or_else(|failure: Failure| failure.into_response(route.api(&parts)));
    response.headers_mut().extend(HeaderValue::from_str(&entry.trace_id).map(|id| (super::TRACE_HEADER, id)));
    entry.answer = Some((response.status(), response.extensions().get().map(|Code(code)| *code)));
    response
}

async fn serve(
    proxy: &Arc<Proxy>,
    route: Route<'_>,
    parts: &Parts,
    body: Body,
    (caller, trace_id): (Bearer, Uuid),
) -> Result<Response, Failure> {
    let admit = async |caller| {
        let slot = proxy.load.admit().ok_or_else(busy)?;
        let (body, budget) = read(proxy, parts, body).await?;
        Ok::<_, Failure>((Admitted { caller, trace_id, _slot: slot, _body_budget: budget }, body))
    };
    match route {
        Route::Model(api, highest, path) => {
            let ((admitted, body), address) = (admit(caller).await?, Address::of(parts, path).for_json());
            if parts.headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
                let message = "the body is compressed; turn off the client's compression of requests";
                return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "request.invalid", message));
            }
            match api {
                Api::Chat => chat::complete(proxy, admitted, address, body).await,
                _ => super::parts::complete(proxy, admitted, (api, highest, address), &body).await,
            }
        }
        // On this status, Codex goes on over HTTP.
        Route::WebSocket => Err(Failure::new(
            StatusCode::UPGRADE_REQUIRED,
            "route.not_found",
            "WebSocket is not served; use POST",
        )),
        Route::Forwarded(path) => {
            let (admitted, body) = admit(caller).await?;
            relay::relay(proxy.upstream.send(&Address::of(parts, path), body).await?, admitted, Api::Chat)
                .await
        }
        Route::Metrics => {
            let skills = block_in_place(|| proxy.runtime.overview().skills);
            let text = proxy.metrics.text(proxy.load.in_flight(), skills).map_err(|_| Failure::bug())?;
            Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
        }
        Route::Trace(id) => {
            let message = "this caller has no such trace here: it may have expired, or be on another replica";
            let found = proxy
                .traces
                .find(&caller.name, id)
                .ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "trace.not_found", message));
            let (trace, created) = found?;
            let more = json!({ "traceId": trace.id(), "createdAt": format!("{created:.3}") });
            Ok(json_of(StatusCode::OK, block_in_place(|| proxy.runtime.path_masker().trace(trace)), more))
        }
        Route::Health | Route::Unknown => {
            let message = format!(
                "there is no route {} {}; skills are served at POST /v1/chat/completions, /v1/responses and /v1/messages",
                parts.method,
                excerpt(parts.uri.path())
            );
            Err(Failure::new(StatusCode::NOT_FOUND, "route.not_found", message))
        }
    }
}

fn busy() -> Failure {
    Failure::new(StatusCode::TOO_MANY_REQUESTS, "server.busy", "too many requests are under way; try again")
}

/// Reads the body, and returns the share of the budget that it holds. The budget is charged as bytes arrive, so a
/// stated length reserves nothing. A refused body is still drained for a while, or the client would see a connection
/// reset instead of the error.
async fn read(
    proxy: &Proxy,
    parts: &Parts,
    body: Body,
) -> Result<(Bytes, Option<OwnedSemaphorePermit>), Failure> {
    let (limit, mut chunks) = (proxy.max_request_bytes, body.into_data_stream());
    let stated =
        parts.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0);
    let (mut bytes, mut size, read_limit) = (Vec::new(), 0usize, limit.saturating_add(64 << 20));
    let take = |count: usize| proxy.body_budget.clone().try_acquire_many_owned(count.try_into().ok()?).ok();
    let mut budget = take(0);
    let reading = async {
        while size.max(stated) <= read_limit
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|_| Failure::invalid("the body broke off"))?;
            size += chunk.len();
            match budget
                .as_mut()
                .filter(|_| size <= limit)
                .and_then(|budget| Some((budget, take(chunk.len())?)))
            {
                Some((budget, more)) => {
                    budget.merge(more);
                    bytes.extend_from_slice(&chunk);
                }
                None => (bytes, budget) = (Vec::new(), None),
            }
        }
        Ok(())
    };
    let late =
        |_| Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "request.timeout", "the body did not arrive"));
    tokio::time::timeout(BODY_TIMEOUT, reading).await.unwrap_or_else(late)?;
    if size.max(stated) > limit {
        let message = format!(
            "the body is larger than {limit} bytes; the operator can raise SKILLBRIDGE_MAX_REQUEST_BYTES"
        );
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "request.too_large", message));
    }
    if budget.is_some() { Ok((bytes.into(), budget)) } else { Err(busy()) }
}

fn health(proxy: &Proxy, is_authenticated: bool) -> Response {
    block_in_place(|| {
        let ((status, verdict), overview) =
            (crate::serve::health(&proxy.runtime, &proxy.load, is_authenticated), proxy.runtime.overview());
        let details = json!({
            "mode": proxy.mode,
            "skillCount": overview.skills,
            "scriptsEnabled": overview.has_scripts,
            "networkEnabled": overview.has_network,
        });
        json_of(status, verdict, if is_authenticated { details } else { Value::Null })
    })
}

fn json_of(status: StatusCode, mut object: Value, more: Value) -> Response {
    if let (Value::Object(members), Value::Object(more)) = (&mut object, more) {
        members.extend(more);
    }
    (status, [(CONTENT_TYPE, "application/json")], object.to_string()).into_response()
}
