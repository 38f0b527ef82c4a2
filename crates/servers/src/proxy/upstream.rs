//! The model server. Its key is added to requests here, and its address never appears in a message.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, Method};
use reqwest::{Client, Url};
use skillbridge_base::http::{self, ModelClientError, ModelServer};
use skillbridge_runtime::Error;

use super::failure::Failure;
use super::reply::{KeyRedactor, Reply, transport_failure};

pub struct Target {
    pub base: Url,
    pub key: Option<String>,
    pub connect_timeout: Duration,
    pub idle_timeout: Duration,
}

pub(super) struct Upstream {
    client: Client,
    base: Url,
    key: KeyRedactor,
}

impl Upstream {
    pub(super) fn new(Target { base, key, connect_timeout, idle_timeout }: Target) -> Result<Self, Error> {
        let server = ModelServer { url: &base, key: key.as_deref(), connect_timeout };
        #[expect(clippy::disallowed_methods, reason = "no permit: the operator names the model's address")]
        let client = server.streaming_client(idle_timeout).map_err(|error| match error {
            ModelClientError::InvalidKey => Error::usage(
                "the upstream's key has a control character", "correct SKILLBRIDGE_TARGET_API_KEY",
            ),
            ModelClientError::Build(error) => Error::usage(
                format!("cannot set up the client: {}", http::cause(error)),
                "install the system's CA certificates",
            ),
        })?;
        Ok(Self { client, base, key: KeyRedactor::new(key) })
    }

    /// `route` follows `/v1/`. Any status but success is a failure, with the upstream's own body.
    pub(super) async fn send(
        &self,
        method: Method,
        (route, query): (&str, Option<&str>),
        kind: Option<HeaderValue>,
        body: Bytes,
    ) -> Result<Reply, Failure> {
        let mut url = self.base.clone();
        url.set_path(&[self.base.path(), route].concat());
        if let Some(query) = query {
            url.set_query(Some(&self.base.query().map_or(query.into(), |own| format!("{own}&{query}"))));
        }
        let mut request = reqwest::Request::new(method, url);
        if let Some(kind) = kind {
            request.headers_mut().insert(CONTENT_TYPE, kind);
        }
        *request.body_mut() = Some(body.into());
        let response = self
            .client
            .execute(request)
            .await
            .map_err(|error| transport_failure(error, "could not be reached"))?;
        let mut reply = Reply::new(response, self.key.clone());
        if reply.status.is_redirection() {
            return Err(Failure::bad_reply(
                "answered with a redirect, which is not followed; correct the base URL",
            ));
        }
        if reply.status.is_success() {
            return Ok(reply);
        }
        let body = reply.whole().await?;
        Err(Failure::relayed(reply.status, reply.headers, body))
    }
}
