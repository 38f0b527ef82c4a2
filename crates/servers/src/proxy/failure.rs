//! Error responses, in the form that each API's SDKs understand.

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use serde_json::{Value, json};
use skillbridge_base::words::excerpt;
use skillbridge_runtime::{Error, Runtime};

use super::api::Api;
use crate::serve::{LoadError, Refusal};

pub(super) struct Failure {
    status: StatusCode,
    headers: Box<HeaderMap>,
    cause: Cause,
    /// The code for the log.
    pub(super) code: &'static str,
}

enum Cause {
    Own(String),
    /// The upstream's own body, which clients recover by.
    Upstream(Bytes),
}

/// Marks a response as a failure.
#[derive(Clone, Copy)]
pub(super) struct Code(pub(super) &'static str);

impl Failure {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl std::fmt::Display) -> Self {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        match status {
            StatusCode::UNAUTHORIZED => {
                _ = headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS => _ = headers.insert(RETRY_AFTER, HeaderValue::from(1)),
            _ => {}
        }
        Self { status, headers: headers.into(), cause: Cause::Own(format!("skillbridge: {message}")), code }
    }

    pub(super) fn invalid(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "request.invalid", message)
    }

    pub(super) fn bad_reply(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "upstream.bad_reply", format!("the upstream {what}"))
    }

    pub(super) fn cut_off() -> Self {
        Self::bad_reply("ended its stream before the completion was finished")
    }

    pub(super) fn bug() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "server.failed", "it failed; report this as a bug")
    }

    /// Passes on the upstream's own error response.
    pub(super) fn relayed(status: StatusCode, headers: HeaderMap, body: Bytes) -> Self {
        Self { status, headers: headers.into(), cause: Cause::Upstream(body), code: "upstream.error" }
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

    /// Whether the upstream refused the request, and named tools as the cause. llama.cpp does so with 500, and
    /// OpenRouter with 404.
    pub(super) fn blames_tools(&self) -> bool {
        let Cause::Upstream(body) = &self.cause else { return false };
        let text = String::from_utf8_lossy(body).to_lowercase();
        matches!(self.status.as_u16(), 400 | 404 | 422 | 500 | 501)
            && ["tool", "function call"].iter().any(|word| text.contains(word))
    }

    /// An object with the member `error`, whatever the upstream sent.
    pub(super) fn as_json(&self, api: Api) -> Value {
        let body = match &self.cause {
            Cause::Own(message) => return self.describe(api, message),
            Cause::Upstream(body) => body,
        };
        let sent: Value = serde_json::from_slice(body).unwrap_or_default();
        if sent.get("error").is_some_and(Value::is_object) {
            return sent;
        }
        // Responses has the error in the response of an event, or makes it the event itself.
        let nested = sent.pointer("/response/error").or(Some(&sent));
        match nested.filter(|error| api == Api::Responses && error.get("message").is_some()) {
            Some(error) => json!({ "error": { "code": error.get("code"), "message": error.get("message") } }),
            None => {
                let sent = excerpt(&String::from_utf8_lossy(body));
                self.describe(api, &format!("the upstream answered {}: {sent}", self.status))
            }
        }
    }

    fn describe(&self, api: Api, message: &str) -> Value {
        let kind = match (self.status, api) {
            (_, Api::Chat) if matches!(self.cause, Cause::Upstream(_)) => "server_error",
            (StatusCode::UNAUTHORIZED, _) => "authentication_error",
            (StatusCode::FORBIDDEN, _) => "permission_error",
            (StatusCode::TOO_MANY_REQUESTS, _) => "rate_limit_error",
            (StatusCode::NOT_FOUND, Api::Messages) => "not_found_error",
            (StatusCode::PAYLOAD_TOO_LARGE, Api::Messages) => "request_too_large",
            (status, _) if status.is_client_error() => "invalid_request_error",
            (_, Api::Messages) => "api_error",
            _ => "server_error",
        };
        match api {
            Api::Messages => {
                json!({ "type": "error", "error": { "type": kind, "message": message, "code": self.code } })
            }
            _ => json!({ "error": { "message": message, "type": kind, "param": null, "code": self.code } }),
        }
    }

    pub(super) fn into_response(self, api: Api) -> Response {
        let body = match &self.cause {
            Cause::Own(message) => self.describe(api, message).to_string().into(),
            Cause::Upstream(body) => Body::from(body.clone()),
        };
        let mut response = respond(self.status, *self.headers, body);
        response.extensions_mut().insert(Code(self.code));
        response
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

pub(super) fn respond(status: StatusCode, headers: HeaderMap, body: Body) -> Response {
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
