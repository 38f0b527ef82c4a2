//! The model server. Its key is added to requests here, and its address never appears in a message.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method};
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

/// The client's headers that say how to read its request. No other is forwarded.
const FORWARDED_HEADERS: [&str; 4] = ["content-type", "anthropic-version", "anthropic-beta", "openai-beta"];

/// Where a client's request goes upstream.
pub(super) struct Address {
    method: Method,
    /// What follows `/v1/`.
    route: String,
    query: Option<String>,
    headers: HeaderMap,
    /// Whether the client speaks to us as to Azure.
    has_azure_key: bool,
}

impl Address {
    pub(super) fn of(parts: &Parts, route: &str) -> Self {
        let forwarded = parts.headers.iter().filter(|(name, _)| FORWARDED_HEADERS.contains(&name.as_str()));
        Self {
            method: parts.method.clone(),
            route: route.into(),
            query: parts.uri.query().map(Into::into),
            headers: forwarded.map(|(name, value)| (name.clone(), value.clone())).collect(),
            has_azure_key: parts.headers.contains_key("api-key"),
        }
    }

    pub(super) fn for_json(mut self) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self
    }
}

pub(super) struct Upstream {
    /// The key as Anthropic and Azure take it, beside the bearer token that every request has. A token from an
    /// identity provider is no such key.
    api_key: Option<HeaderValue>,
    is_azure: bool,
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
        let is_token = |key: &&String| key.starts_with("eyJ") || key.starts_with("sk-ant-oat");
        let mut api_key =
            key.as_ref().filter(|key| !is_token(key)).and_then(|key| HeaderValue::from_str(key).ok());
        api_key.iter_mut().for_each(|key| key.set_sensitive(true));
        let is_azure = base.host_str().is_some_and(|host| host.contains(".azure"))
            || base.path().starts_with("/openai/deployments/");
        Ok(Self { client, base, api_key, is_azure, key: KeyRedactor::new(key) })
    }

    /// Any status but success is a failure, with the upstream's own body.
    pub(super) async fn send(&self, address: &Address, body: Bytes) -> Result<Reply, Failure> {
        let Address { method, route, query, headers, has_azure_key } = address;
        let mut url = self.base.clone();
        url.set_path(&[self.base.path(), route].concat());
        if let Some(query) = query {
            url.set_query(Some(&self.base.query().map_or(query.into(), |own| format!("{own}&{query}"))));
        }
        let mut request = reqwest::Request::new(method.clone(), url);
        request.headers_mut().clone_from(headers);
        let is_anthropic = route.starts_with("messages") || headers.contains_key("anthropic-version");
        for (name, is_wanted) in [("x-api-key", is_anthropic), ("api-key", self.is_azure || *has_azure_key)] {
            if let Some(key) = self.api_key.as_ref().filter(|_| is_wanted) {
                request.headers_mut().insert(name, key.clone());
            }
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
