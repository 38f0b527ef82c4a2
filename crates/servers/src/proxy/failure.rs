//! Error responses, in the form that OpenAI's SDKs understand.

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use skillbridge_base::words::excerpt;
use skillbridge_runtime::{Error, Runtime};

use super::sse::Event;
use crate::serve::{LoadError, Refusal};

pub(super) struct Failure {
    status: StatusCode,
    headers: Box<HeaderMap>,
    body: Bytes,
    /// The code for the log.
    pub(super) code: &'static str,
}

/// Marks a response as a failure.
#[derive(Clone, Copy)]
pub(super) struct Code(pub(super) &'static str);

impl Failure {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl std::fmt::Display) -> Self {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let kind = match status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                "authentication_error"
            }
            StatusCode::TOO_MANY_REQUESTS => {
                headers.insert(RETRY_AFTER, HeaderValue::from(1));
                "rate_limit_error"
            }
            StatusCode::FORBIDDEN => "permission_error",
            _ if status.is_client_error() => "invalid_request_error",
            _ => "server_error",
        };
        let body = json!({ "error": { "message": format!("skillbridge: {message}"), "type": kind, "param": null, "code": code } });
        Self { status, headers: headers.into(), body: body.to_string().into(), code }
    }

    pub(super) fn invalid(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "request.invalid", message)
    }

    pub(super) fn bad_reply(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "upstream.bad_reply", format!("the upstream {what}"))
    }

    pub(super) fn bug() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "server.failed", "it failed; report this as a bug")
    }

    /// Passes on the upstream's own error response.
    pub(super) fn relayed(status: StatusCode, headers: HeaderMap, body: Bytes) -> Self {
        Self { status, headers: headers.into(), body, code: "upstream.error" }
    }

    /// An error body that the upstream sent with a success status.
    pub(super) fn error_in_success(body: &[u8]) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        Self::relayed(StatusCode::BAD_GATEWAY, headers, body.to_vec().into())
    }

    /// The runtime cannot serve skills. The request fails rather than go upstream without the gate.
    pub(super) fn unavailable(error: &Error, runtime: &Runtime) -> Self {
        let code = error.cause().map_or("policy.denied", |problem| problem.code);
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            code,
            runtime.path_masker().text(&format!("{error}; {}", error.remedy())),
        )
    }

    /// Tells the client not to retry, since a retry would run a script again.
    pub(super) fn not_to_be_retried(mut self) -> Self {
        self.headers.insert("x-should-retry", HeaderValue::from_static("false"));
        self
    }

    /// The failure as an event, for a stream whose status has already been sent.
    pub(super) fn as_event(&self) -> Event {
        let own = serde_json::from_slice::<Value>(&self.body)
            .ok()
            .filter(|body| body.get("error").is_some_and(Value::is_object));
        Event::of(own.unwrap_or_else(|| {
            let message = format!("the upstream answered {}: {}", self.status, excerpt(&String::from_utf8_lossy(&self.body)));
            json!({ "error": { "message": message, "type": "server_error", "param": null, "code": self.code } })
        }))
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { status, message }: Refusal) -> Self {
        Self::new(
            status,
            if status == StatusCode::UNAUTHORIZED { "access.bad_token" } else { "access.foreign_site" },
            message,
        )
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Busy => Self::new(StatusCode::TOO_MANY_REQUESTS, "server.busy", error),
            LoadError::Panicked => Self::bug().not_to_be_retried(),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = respond(self.status, *self.headers, Body::from(self.body));
        response.extensions_mut().insert(Code(self.code));
        response
    }
}

pub(super) fn respond(status: StatusCode, headers: HeaderMap, body: Body) -> Response {
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
