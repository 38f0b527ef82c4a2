//! Reads the upstream's reply, and redacts the API key from it.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use memchr::memmem;
use serde_json::Value;
use skillbridge_base::http;
use skillbridge_runtime::MIN_SECRET_BYTES;

use super::failure::Failure;
use super::sse::{Event, Framer};

const MAX_REPLY_BYTES: usize = 64 << 20;
/// These headers describe the upstream's connection or site, and are not passed to the client.
const DROPPED_HEADERS: &[&str] = &[
    "connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "content-length",
    "content-encoding", "proxy-authenticate", "set-cookie", "alt-svc", "strict-transport-security",
    "location", "x-skillbridge-trace-id",
];

/// Holds each encoding in which a server may echo the key, as some do when they reject it.
#[derive(Clone)]
pub(super) struct KeyRedactor(Arc<[String]>);

impl KeyRedactor {
    pub(super) fn new(key: Option<String>) -> Self {
        let forms = |key: String| {
            let json = key.replace('\\', "\\\\").replace('"', "\\\"");
            let in_unicode = json.replace('+', "\\u002B").replace('=', "\\u003d");
            let in_url = key.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
            [json.replace('/', "\\/"), in_unicode, in_url, json, key]
        };
        let forms = key.filter(|key| key.len() >= MIN_SECRET_BYTES).into_iter().flat_map(forms);
        Self(forms.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|form| memmem::find(bytes, form.as_bytes()).is_some())
    }

    fn redact(&self, bytes: &[u8]) -> Bytes {
        let text = String::from_utf8_lossy(bytes).into_owned();
        self.0.iter().fold(text, |text, form| text.replace(form, "[REDACTED]")).into()
    }
}

/// Whether a body reports an error, in any of the forms that servers use.
pub(super) fn is_error(json: &Value) -> bool {
    [json.get("error"), json.pointer("/response/error")].into_iter().flatten().any(|error| !error.is_null())
        || ["object", "type"].into_iter().any(|key| json.get(key).is_some_and(|kind| kind == "error"))
}

/// Model output is not redacted. The model has not seen the key, and a local server's key is often an ordinary word.
fn is_model_output(bytes: &[u8]) -> bool {
    let json: Value = serde_json::from_slice(bytes).unwrap_or_default();
    !is_error(&json)
        && ["choices", "data", "text", "output", "type"].into_iter().any(|key| json.get(key).is_some())
}

pub(super) struct Reply {
    response: reqwest::Response,
    key: KeyRedactor,
    /// A chunk that was read ahead and not yet returned.
    peeked: Option<Bytes>,
    framer: Framer,
    pub(super) status: StatusCode,
    /// The headers to pass to the client.
    pub(super) headers: HeaderMap,
}

impl Reply {
    pub(super) fn new(mut response: reqwest::Response, key: KeyRedactor) -> Self {
        let mut headers = std::mem::take(response.headers_mut());
        let is_ours = |name: &str| DROPPED_HEADERS.contains(&name) || name.starts_with("access-control-");
        let dropped =
            headers.iter().filter(|(name, value)| is_ours(name.as_str()) || key.is_in(value.as_bytes()));
        let dropped: Vec<_> = dropped.map(|(name, _)| name.clone()).collect();
        for name in dropped {
            headers.remove(name);
        }
        Self { status: response.status(), response, key, peeked: None, framer: Framer::default(), headers }
    }

    pub(super) fn is_stream(&self) -> bool {
        self.headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
    }

    /// Detects a stream by its first bytes, since some servers send one under another content type.
    pub(super) async fn begins_as_stream(&mut self) -> Result<bool, Failure> {
        self.peeked = self.chunk().await?;
        Ok(matches!(
            self.peeked.as_deref().unwrap_or_default().trim_ascii_start(),
            [b'd' | b'e' | b'i' | b':', ..]
        ))
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        if self.peeked.is_some() {
            return Ok(self.peeked.take());
        }
        self.response.chunk().await.map_err(|error| transport_failure(error, "broke off its reply"))
    }

    pub(super) async fn whole(&mut self) -> Result<Bytes, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
            within_limit(body.len())?;
        }
        let quotes_key = self.key.is_in(&body) && !(self.status.is_success() && is_model_output(&body));
        Ok(if quotes_key { self.key.redact(&body) } else { body.into() })
    }

    pub(super) async fn event(&mut self) -> Result<Option<Event>, Failure> {
        let event = loop {
            if let Some(event) = self.framer.next() {
                break Some(event);
            }
            within_limit(self.framer.unfinished_bytes())?;
            match self.chunk().await? {
                Some(chunk) => self.framer.push(&chunk),
                None => {
                    // Drop a partial last event, so that the client gets our error rather than a parse error.
                    let is_whole = |data: Vec<u8>| {
                        data == b"[DONE]" || serde_json::from_slice::<serde::de::IgnoredAny>(&data).is_ok()
                    };
                    break self
                        .framer
                        .rest()
                        .filter(|last| last.error().or(last.data()).is_some_and(is_whole));
                }
            }
        };
        let quotes_key = |event: &Event| {
            self.key.is_in(&event.0)
                && (event.error().is_some() || !event.data().is_some_and(|data| is_model_output(&data)))
        };
        Ok(event.map(|event| if quotes_key(&event) { Event(self.key.redact(&event.0)) } else { event }))
    }
}

pub(super) fn within_limit(bytes: usize) -> Result<(), Failure> {
    if bytes > MAX_REPLY_BYTES {
        Err(Failure::bad_reply(format!("sent more than {} MiB", MAX_REPLY_BYTES >> 20)))
    } else {
        Ok(())
    }
}

pub(super) fn transport_failure(error: reqwest::Error, what: &str) -> Failure {
    if error.is_timeout() && !error.is_connect() {
        let message = "the upstream was silent for too long; if it is only slow, raise --idle-timeout-ms";
        return Failure::new(StatusCode::GATEWAY_TIMEOUT, "upstream.timeout", message);
    }
    Failure::new(
        StatusCode::BAD_GATEWAY,
        "upstream.unreachable",
        format!("the upstream {what}: {}", http::cause(error)),
    )
}
