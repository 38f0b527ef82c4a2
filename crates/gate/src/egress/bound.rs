//! Bound secrets. The program holds a placeholder, and the proxy puts the value into its requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use hyper::http::request;
use skillbridge_policy::{Binding, Endpoint};

use super::Fault;
use super::scrub::{Forms, Scrubber, percent_encoded};

/// The headers in which services take a key, without a leading `x-`. The value goes into no other, since a server
/// may store, publish or forward those.
const CREDENTIAL_HEADERS: &[&str] = &[
    "access-token", "api-key", "api-token", "apikey", "auth-key", "auth-token", "authorization",
    "dd-api-key", "dd-application-key", "figma-token", "goog-api-key", "job-token",
    "ocp-apim-subscription-key", "private-token", "rapidapi-key", "shopify-access-token", "subscription-key",
    "subscription-token", "vault-token", "xi-api-key",
];
/// The most text before a placeholder: a scheme such as `Bearer`, and the name in a Basic login.
const MAX_SCHEME_BYTES: usize = 24;
const MAX_USER_BYTES: usize = 64;

/// Beginnings that every key of a service has, and that its clients check. The longer of two comes first.
const PUBLIC_PREFIXES: &[&str] = &[
    "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-or-v1-", "sk-", "sk_live_", "sk_test_",
    "github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "glpat-", "xoxb-", "xoxp-", "xapp-", "hf_", "npm_",
    "pypi-", "xai-", "AIza",
];
const MIN_RANDOM_CHARACTERS: usize = 16;

/// What the connection to a server can be trusted with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Channel {
    /// TLS, or this machine's loopback.
    Private,
    Plain,
    /// A port on which a sandboxed program may be listening.
    Sandboxed,
}

#[derive(Default)]
pub(crate) struct BoundSecrets {
    all: Vec<BoundSecret>,
    forms: OnceLock<Option<Arc<Forms>>>,
}

struct BoundSecret {
    name: String,
    value: String,
    placeholder: String,
    bindings: Vec<Binding>,
    was_sent: AtomicBool,
}

impl BoundSecrets {
    /// Returns the placeholder. It has the value's length if that leaves room, since clients check that too.
    pub(crate) fn add(&mut self, name: &str, value: &str, bindings: &[Binding]) -> String {
        // A value that was read from a file often ends in a line break.
        let value = value.trim();
        let prefix = PUBLIC_PREFIXES.iter().find(|prefix| value.starts_with(**prefix)).unwrap_or(&"");
        let start = format!("{prefix}placeholder");
        let random =
            std::iter::repeat_with(|| uuid::Uuid::new_v4().simple().to_string().into_bytes()).flatten();
        let random = random.take(value.len().saturating_sub(start.len()).max(MIN_RANDOM_CHARACTERS));
        let placeholder: String = start.chars().chain(random.map(char::from)).collect();
        self.all.push(BoundSecret {
            name: name.into(),
            value: value.into(),
            placeholder: placeholder.clone(),
            bindings: bindings.into(),
            was_sent: AtomicBool::new(false),
        });
        placeholder
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The text with placeholders in place of the values that are long enough to be told from other text.
    pub(crate) fn hide_in(&self, text: &str) -> String {
        let long = self.all.iter().filter(|secret| secret.value.len() >= crate::MIN_SECRET_BYTES);
        long.fold(text.into(), |text, secret| text.replace(&secret.value, &secret.placeholder))
    }

    pub(super) fn are_bound_to(&self, endpoint: &Endpoint) -> bool {
        self.all.iter().flat_map(|secret| &secret.bindings).any(|binding| binding.covers(endpoint))
    }

    pub(super) fn unused(&self) -> Vec<String> {
        let unused = self.all.iter().filter(|secret| !secret.was_sent.load(Ordering::Relaxed));
        unused.map(|secret| secret.name.clone()).collect()
    }

    /// It looks for all of the run's secrets, since two hosts may share what they store.
    pub(super) fn scrubber(&self) -> Result<Scrubber, Fault> {
        let build =
            || Forms::of(self.all.iter().map(|secret| (&*secret.value, &*secret.placeholder))).map(Arc::new);
        self.forms
            .get_or_init(build)
            .clone()
            .map(Scrubber::new)
            .ok_or(Fault::Unsearchable("too hard to search"))
    }

    /// Puts the values where they may go. Returns a fault for each placeholder that stays in the head.
    pub(super) fn put_into(
        &self,
        head: &mut request::Parts,
        endpoint: &Endpoint,
        channel: Channel,
    ) -> Vec<Fault> {
        let mut faults = Vec::new();
        for secret in &self.all {
            let bindings: Vec<_> =
                secret.bindings.iter().filter(|binding| binding.covers(endpoint)).collect();
            let may_go = |place: &str, key: &'static str, is_named: bool| match channel {
                _ if bindings.is_empty() => Err(Fault::Unbound(secret.name.clone())),
                Channel::Plain => Err(Fault::PlainHttp(secret.name.clone())),
                Channel::Sandboxed => Err(Fault::SandboxPort(secret.name.clone())),
                Channel::Private if is_named => Ok(()),
                Channel::Private => {
                    let place = skillbridge_base::words::excerpt(place);
                    Err(Fault::Misplaced { secret: secret.name.clone(), place, key })
                }
            };
            let mut note = |outcome: Result<(), Fault>| match outcome {
                Ok(()) => secret.was_sent.store(true, Ordering::Relaxed),
                Err(fault) => faults.push(fault),
            };
            let unfit = || Fault::UnfitValue(secret.name.clone());

            for (name, value) in &mut head.headers {
                let Some(filled) = secret.filled_header(name, value) else { continue };
                let is_named =
                    bindings.iter().any(|binding| binding.headers.iter().any(|own| own == name.as_str()));
                note(may_go(name.as_str(), "headers", is_named || holds_credentials(name)).and_then(|()| {
                    HeaderValue::try_from(filled).map(|filled| *value = filled).map_err(|_| unfit())
                }));
            }

            let Some(query) = head.uri.query().filter(|query| query.contains(&secret.placeholder)) else {
                continue;
            };
            let fill = |pair: &str| match pair.split_once('=') {
                Some((name, value)) if value == secret.placeholder => {
                    let is_named = bindings.iter().any(|binding| binding.query.iter().any(|own| own == name));
                    let outcome = may_go(name, "query", is_named);
                    let value = if outcome.is_ok() { percent_encoded(&secret.value) } else { value.into() };
                    note(outcome);
                    format!("{name}={value}")
                }
                _ => pair.into(),
            };
            let query = query.split('&').map(fill).collect::<Vec<_>>().join("&");
            match format!("{}?{query}", head.uri.path()).parse() {
                Ok(filled) => head.uri = filled,
                Err(_) => faults.push(unfit()),
            }
        }
        faults
    }
}

impl BoundSecret {
    /// The header's text with the value in it, if it holds the placeholder.
    fn filled_header(&self, name: &HeaderName, value: &HeaderValue) -> Option<String> {
        let text = value.to_str().ok()?;
        match text.split_once(' ') {
            Some((scheme, login)) if name == AUTHORIZATION && scheme.eq_ignore_ascii_case("basic") => {
                // A few services take a key there as it is.
                self.filled(text, MAX_SCHEME_BYTES).or_else(|| {
                    let login = String::from_utf8(BASE64_STANDARD.decode(login.trim()).ok()?).ok()?;
                    Some(format!("{scheme} {}", BASE64_STANDARD.encode(self.filled(&login, MAX_USER_BYTES)?)))
                })
            }
            _ => self.filled(text, MAX_SCHEME_BYTES),
        }
    }

    /// Only a whole word is replaced. With padding, a server that quotes a part of a wrong key could be made to
    /// quote any part.
    fn filled(&self, text: &str, most_before: usize) -> Option<String> {
        let (before, after) =
            text.split_once(&self.placeholder).filter(|(before, _)| before.len() <= most_before)?;
        let is_edge =
            |next: Option<char>| next.is_none_or(|c| matches!(c, ' ' | ':' | '=' | '"' | ',' | ';'));
        (is_edge(before.chars().next_back()) && is_edge(after.chars().next()))
            .then(|| format!("{before}{}{after}", self.value))
    }
}

fn holds_credentials(name: &HeaderName) -> bool {
    CREDENTIAL_HEADERS.contains(&name.as_str().replace('_', "-").trim_start_matches("x-"))
}
