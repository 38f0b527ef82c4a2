//! The heads of requests and responses on their way through the proxy. hyper parses and frames them.

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::request;
use hyper::{Method, Uri, Version};
use skillbridge_policy::{Endpoint, HttpRequest};

/// These concern one connection. Without the last, hyper frames each body itself.
const HOP_BY_HOP: &[&str] = &[
    "connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate", "te",
    "upgrade", "http2-settings", "expect", "transfer-encoding",
];

/// With one of these, a server that hosts several sites may pick another than `Host` names.
const OTHER_HOST: &[&str] = &[
    "forwarded", "x-forwarded-host", "x-forwarded-server", "x-host", "x-http-host-override",
    "x-original-host",
];

/// Where a request goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Destination {
    pub(super) endpoint: Endpoint,
    pub(super) is_tls: bool,
}

impl Destination {
    /// The destination of a request that names its whole URL.
    pub(super) fn of_url(url: &Uri) -> Result<Self, &'static str> {
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err("a proxy takes a whole http:// or https:// URL, or CONNECT");
        };
        let is_tls = scheme == "https";
        Ok(Self { endpoint: Endpoint::parse(authority.as_str(), Some(default_port(is_tls)))?, is_tls })
    }

    /// Whether a request within a tunnel to this destination names no other.
    pub(super) fn is_named_by(&self, head: &request::Parts) -> bool {
        let is_own = |host: &HeaderValue| {
            let named = host
                .to_str()
                .ok()
                .and_then(|host| Endpoint::parse(host, Some(default_port(self.is_tls))).ok());
            named.as_ref() == Some(&self.endpoint)
        };
        head.headers.get_all(header::HOST).iter().all(is_own)
            && (head.uri.authority().is_none() || Self::of_url(&head.uri).as_ref() == Ok(self))
    }

    fn authority(&self) -> String {
        let whole = self.endpoint.to_string();
        whole.strip_suffix(&format!(":{}", default_port(self.is_tls))).unwrap_or(&whole).into()
    }
}

fn default_port(is_tls: bool) -> u16 {
    if is_tls { 443 } else { 80 }
}

fn target(url: &Uri) -> String {
    url.query().map_or_else(|| url.path().into(), |query| format!("{}?{query}", url.path()))
}

/// The request as policy is asked about it.
pub(super) fn describe(head: &request::Parts, to: &Destination) -> HttpRequest {
    let names = head.headers.keys().map(HeaderName::as_str);
    HttpRequest::new(to.endpoint.clone(), head.method.as_str(), &target(&head.uri), names)
}

/// No other upgrade passes, since one to HTTP/2 would carry requests that nobody sees.
pub(super) fn asks_for_websocket(head: &request::Parts) -> bool {
    let protocol = head.headers.get(header::UPGRADE);
    head.method == Method::GET
        && protocol.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Turns the head that the program sent into the one that the server gets. `length` is the body's, if known.
pub(super) fn rewrite(
    head: &mut request::Parts,
    to: &Destination,
    length: Option<u64>,
    is_inspected: bool,
) -> Result<(), hyper::http::Error> {
    let (is_websocket, had_length) =
        (asks_for_websocket(head), head.headers.contains_key(header::CONTENT_LENGTH));
    // A signature may cover the spelling of `Host`. Beside a whole URL, the client's could pick another site.
    let spelt = head.headers.get(header::HOST).filter(|_| to.is_named_by(head)).cloned();
    let headers = &mut head.headers;
    strip_hop_by_hop(headers);
    headers.insert(header::HOST, spelt.map_or_else(|| to.authority().try_into(), Ok)?);
    headers.remove(header::CONTENT_LENGTH);
    match length {
        Some(0) if !had_length => None,
        Some(length) => headers.insert(header::CONTENT_LENGTH, length.into()),
        None => headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    if length != Some(0) && !matches!(head.method, Method::POST | Method::PUT | Method::PATCH) {
        // A server that expects no body here would read this one as a second request.
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    } else if is_websocket {
        mark_as_websocket(headers);
    }
    if is_inspected {
        remove_where(headers, |name| OTHER_HOST.contains(&&*name.replace('_', "-")));
    }
    (head.uri, head.version) = (target(&head.uri).try_into()?, Version::HTTP_11);
    Ok(())
}

/// The form in which a company's proxy takes a plain request.
pub(super) fn whole_url(head: &request::Parts, to: &Destination) -> Result<Uri, hyper::http::Error> {
    Ok(format!("http://{}{}", to.authority(), target(&head.uri)).try_into()?)
}

pub(super) fn mark_as_websocket(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

pub(super) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let listed = words(headers, &header::CONNECTION);
    remove_where(headers, |name| HOP_BY_HOP.contains(&name) || listed.iter().any(|word| word == name));
}

/// The items of a header that is a list, in lower case.
pub(super) fn words(headers: &HeaderMap, name: &HeaderName) -> Vec<String> {
    let lists =
        headers.get_all(name).iter().map(|list| String::from_utf8_lossy(list.as_bytes()).to_lowercase());
    let words = lists.flat_map(|list| Vec::from_iter(list.split(',').map(|word| word.trim().to_owned())));
    words.filter(|word| !word.is_empty()).collect()
}

pub(super) fn remove_where(headers: &mut HeaderMap, is_unwanted: impl Fn(&str) -> bool) {
    for name in Vec::from_iter(headers.keys().filter(|name| is_unwanted(name.as_str())).cloned()) {
        headers.remove(name);
    }
}
