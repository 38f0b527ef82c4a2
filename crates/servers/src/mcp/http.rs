//! MCP over streamable HTTP. No session is kept, so any replica can answer any request.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use futures_util::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ClientRequest};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use skillbridge_base::digest::Digest;
use skillbridge_runtime::{Error, Runtime};

use super::handler::{Client, MAX_REQUESTS, Server};
use super::validate::{self, INVALID_REQUEST, MAX_MESSAGE_BYTES};
use crate::serve::{self, Access, Connections, Refusal, STALL_TIMEOUT_MS};

const SESSION: &str = "mcp-session-id";
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Shared {
    runtime: Runtime,
    access: Access,
    server: Server,
    service: StreamableHttpService<Server, NeverSessionManager>,
}

pub fn serve_http(
    runtime: Runtime,
    extras: super::Extras,
    address: SocketAddr,
    announce: impl FnOnce(SocketAddr),
) -> Result<(), Error> {
    let (access, server) = (Access::new(&runtime, address)?, Server::new(runtime.clone(), extras));
    // `mcp` checks the Host header and the body's size before rmcp sees a request.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX);
    let handler = server.clone();
    let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
    let routes = Router::new().route("/mcp", any(mcp)).route("/skillbridge/health", get(health));
    let routes = routes.with_state(Shared { runtime, access, server, service });
    serve::block_on(async {
        let (stop, (listener, address)) = (serve::shutdown_signal(), serve::listen(address).await?);
        announce(address);
        let routes = TowerToHyperService::new(routes);
        let handle = move |request| routes.call(request).map(IntoResponse::into_response);
        let connections = Connections::for_requests(MAX_REQUESTS, Duration::from_millis(STALL_TIMEOUT_MS));
        tokio::select! {
            () = stop => Ok(()),
            () = connections.serve(listener, std::future::pending(), handle) => Ok(()),
        }
    })
}

async fn mcp(State(shared): State<Shared>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let caller = match shared.access.caller(&parts.headers).await {
        Ok(caller) => caller,
        Err(refusal) => return refuse(&refusal),
    };
    if parts.method != Method::POST {
        return shared.service.handle(Request::from_parts(parts, Body::empty())).await.into_response();
    }
    let body = match tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_MESSAGE_BYTES)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return reply(StatusCode::PAYLOAD_TOO_LARGE, &validate::too_large(b"", b"")),
        Err(_) => {
            return refuse(&Refusal {
                status: StatusCode::REQUEST_TIMEOUT,
                message: "the body did not arrive",
            });
        }
    };
    let client = Client { caller: Some(caller), session: parts.headers.get(SESSION).map(Digest::of) };
    let message = match validate::validate(&body) {
        Err(error) => return reply(StatusCode::BAD_REQUEST, &error),
        Ok(None) => return StatusCode::ACCEPTED.into_response(),
        Ok(Some(message)) => message,
    };
    if let ClientJsonRpcMessage::Notification(message) = &message
        && let ClientNotification::CancelledNotification(cancelled) = &message.notification
        && let Some(id) = &cancelled.params.request_id
    {
        shared.server.cancel(&client, id);
    }
    let is_opening = matches!(&message, ClientJsonRpcMessage::Request(message) if matches!(message.request, ClientRequest::InitializeRequest(_)));
    let body = json!(message).to_string();
    parts.extensions.insert(client);
    let mut response =
        shared.service.handle(Request::from_parts(parts, Body::from(body))).await.into_response();
    // The session id is only a label. It lets two clients of one caller each cancel their own calls and read their
    // own traces.
    if is_opening && let Ok(label) = HeaderValue::from_str(&uuid::Uuid::new_v4().to_string()) {
        response.headers_mut().insert(SESSION, label);
    }
    response
}

async fn health(
    State(Shared { runtime, access, server, .. }): State<Shared>,
    headers: HeaderMap,
) -> Response {
    if let Err(refusal) = access.check_origin(&headers) {
        return refuse(&refusal);
    }
    let is_authenticated = access.caller(&headers).await.is_ok();
    let (status, verdict) =
        tokio::task::block_in_place(|| serve::health(&runtime, &server.load, is_authenticated));
    reply(status, &verdict)
}

fn refuse(&Refusal { status, message }: &Refusal) -> Response {
    let mut response = reply(status, &validate::error(&Value::Null, INVALID_REQUEST, message));
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn reply(status: StatusCode, body: &Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
