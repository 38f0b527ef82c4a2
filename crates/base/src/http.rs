//! Builds every HTTP client, and reads response bodies within limits.
//!
//! No client follows a redirect by itself, so a key or token goes only to the server that it is meant for.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url, blocking};

use super::env;
use super::words::root_cause;

const USER_AGENT: &str = concat!("skillbridge/", env!("CARGO_PKG_VERSION"));
/// Many model servers close an idle connection after five seconds.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const DOWNLOAD_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

#[expect(
    clippy::disallowed_methods,
    reason = "no permit: the operator names each model server, and the gate needs a source's bytes to decide"
)]
fn builder() -> ClientBuilder {
    Client::builder().user_agent(USER_AGENT).redirect(reqwest::redirect::Policy::none())
}

/// `None` unless the text is an `http` or `https` URL.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Why a request failed. The URL is left out, since it may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// An OpenAI-compatible server. Its clients use the proxies that the environment names.
pub struct ModelServer<'a> {
    pub url: &'a Url,
    pub key: Option<&'a str>,
    pub connect_timeout: Duration,
}

pub enum ModelClientError {
    /// The key has a character that a header cannot hold.
    InvalidKey,
    /// Usually the system has no CA certificates.
    Build(reqwest::Error),
}

impl ModelServer<'_> {
    /// A client that posts JSON. Each request sets its own timeout.
    pub fn blocking_client(&self) -> Result<blocking::Client, ModelClientError> {
        blocking::ClientBuilder::from(self.builder(CONTENT_TYPE, "application/json")?)
            .build()
            .map_err(ModelClientError::Build)
    }

    /// A client for streamed replies. It asks for no compression, which would deliver events in batches.
    pub fn streaming_client(&self, idle_timeout: Duration) -> Result<Client, ModelClientError> {
        let builder = self.builder(ACCEPT_ENCODING, "identity")?;
        builder
            .read_timeout(idle_timeout)
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .build()
            .map_err(ModelClientError::Build)
    }

    fn builder(&self, header: HeaderName, value: &'static str) -> Result<ClientBuilder, ModelClientError> {
        let mut headers = HeaderMap::from_iter([(header, HeaderValue::from_static(value))]);
        if let Some(key) = self.key {
            let mut bearer =
                HeaderValue::from_str(&format!("Bearer {key}")).map_err(|_| ModelClientError::InvalidKey)?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        let builder = builder().default_headers(headers).connect_timeout(self.connect_timeout);
        // A machine without CA certificates can still reach a plain HTTP server.
        Ok(if self.url.scheme() == "http" { builder.tls_certs_only([]) } else { builder })
    }
}

/// Whether `NO_PROXY` lists a host: by its name, a domain above it, its address or a range, with or without a port.
pub fn is_exempt_from_proxy(host: &str, port: u16) -> bool {
    let (list, own_port) = (env::first_of(&["NO_PROXY", "no_proxy"]).unwrap_or_default(), format!(":{port}"));
    let items = list.split([',', ' ']).map(|item| item.strip_suffix(&own_port).unwrap_or(item));
    let items: Vec<_> = items.map(|item| item.trim_start_matches("*.").trim_matches(['[', ']'])).collect();
    let matcher = Matcher::builder().all("proxy").no(items.join(",")).build();
    let host = if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host.into() };
    items.contains(&"*")
        || format!("http://{host}/").parse().is_ok_and(|url| matcher.intercept(&url).is_none())
}

/// The proxies for downloads. There is no `Debug`, since an address may hold a password.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
}

pub enum DownloadClientError {
    InvalidProxy,
    Build(reqwest::Error),
}

impl Proxies {
    /// Fills in from the usual variables whichever is not set.
    pub fn or_from_environment(self) -> Self {
        Self {
            http: self
                .http
                .or_else(|| env::first_of(&["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"])),
            https: self
                .https
                .or_else(|| env::first_of(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"])),
        }
    }

    /// The address of the proxy that a request for this URL goes through.
    pub fn for_url(&self, url: &str) -> Option<String> {
        let matcher = Matcher::builder()
            .http(self.http.clone().unwrap_or_default())
            .https(self.https.clone().unwrap_or_default())
            .no(env::first_of(&["NO_PROXY", "no_proxy"]).unwrap_or_default())
            .build();
        let origin = Url::parse(url).ok()?.origin().ascii_serialization().parse().ok()?;
        Some(matcher.intercept(&origin)?.uri().to_string())
    }

    /// A client for registries and archives, which uses these proxies and no others.
    pub fn download_client(&self) -> Result<blocking::Client, DownloadClientError> {
        let proxies = [self.http.as_ref().map(Proxy::http), self.https.as_ref().map(Proxy::https)];
        let proxies = proxies
            .into_iter()
            .flatten()
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| DownloadClientError::InvalidProxy)?;
        let build = |mut builder: ClientBuilder| {
            builder = builder.user_agent(format!("{USER_AGENT} (agent-skills)")).no_gzip().no_proxy();
            for proxy in &proxies {
                builder = builder.proxy(proxy.clone().no_proxy(NoProxy::from_env()));
            }
            blocking::ClientBuilder::from(builder).timeout(DOWNLOAD_IDLE_TIMEOUT).build()
        };
        // A machine without CA certificates can still reach a plain HTTP server.
        build(builder()).or_else(|_| build(builder().tls_certs_only([]))).map_err(DownloadClientError::Build)
    }
}

/// A response body that is read within a size limit, and perhaps a deadline.
pub struct Body {
    response: blocking::Response,
    limit: u64,
    deadline: Option<Instant>,
    received: u64,
    buffer: Vec<u8>,
}

pub enum BodyError {
    TooLarge { limit: u64 },
    TooSlow,
    BrokeOff { received: u64, error: io::Error },
}

impl Body {
    pub fn new(response: blocking::Response, limit: u64, deadline: Option<Instant>) -> Self {
        Self { response, limit, deadline, received: 0, buffer: vec![0; 64 << 10] }
    }

    /// `None` at the end of the body.
    pub fn next_chunk(&mut self) -> Result<Option<&[u8]>, BodyError> {
        let (limit, received) = (self.limit, self.received);
        if self.response.content_length().unwrap_or(0).max(received) > limit {
            return Err(BodyError::TooLarge { limit });
        }
        let read =
            self.response.read(&mut self.buffer).map_err(|error| BodyError::BrokeOff { received, error })?;
        if read == 0 {
            return Ok(None);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(BodyError::TooSlow);
        }
        self.received += read as u64;
        Ok(self.buffer.get(..read))
    }

    pub fn read_all(mut self) -> Result<Vec<u8>, BodyError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk()? {
            bytes.extend_from_slice(chunk);
        }
        Ok(bytes)
    }
}
