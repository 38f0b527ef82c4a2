//! The model's server. Its key is added here, and its address is in no message.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Method};
use reqwest::{Client, Url};

use super::failure::Failure;
use super::reply::{Key, Reply, cause, lost};
use crate::runtime::Error;

pub(crate) struct Target {
    pub(crate) base: Url,
    pub(crate) key: Option<String>,
    pub(crate) connect_timeout: Duration,
    pub(crate) idle_timeout: Duration,
}

pub(super) struct Upstream {
    client: Client,
    base: Url,
    key: Key,
}

impl Upstream {
    #[expect(clippy::disallowed_methods, reason = "no permit: the operator names the upstream")]
    pub(super) fn new(Target { base, key, connect_timeout, idle_timeout }: Target) -> Result<Self, Error> {
        // A compressed stream arrives in lumps. One that is compressed all the same is unpacked.
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        if let Some(key) = &key {
            let bearer = crate::model::bearer(key).ok_or_else(|| {
                Error::usage(
                    "the upstream's key has a control character",
                    "correct SKILLBRIDGE_TARGET_API_KEY",
                )
            })?;
            headers.insert(AUTHORIZATION, bearer);
        }
        let client = Client::builder()
            .default_headers(headers)
            .user_agent(concat!("skillbridge/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(connect_timeout)
            .read_timeout(idle_timeout)
            // Less than the five seconds after which many model servers hang up.
            .pool_idle_timeout(Duration::from_secs(4));
        // A machine without certificates can still reach a plain upstream.
        let client = if base.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let client = client.build().map_err(|error| {
            Error::usage(
                format!("cannot set up the client: {}", cause(error)),
                "install the system's CA certificates",
            )
        })?;
        Ok(Self { client, base, key: Key::new(key) })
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
        request.headers_mut().extend(kind.map(|kind| (CONTENT_TYPE, kind)));
        *request.body_mut() = Some(body.into());
        let response =
            self.client.execute(request).await.map_err(|error| lost(error, "could not be reached"))?;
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
