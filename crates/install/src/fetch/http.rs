//! Requests to registries, limited in size, time and redirects. The GitHub token goes to one origin only.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::blocking::{Client, Response};
use reqwest::header::{ACCEPT, LOCATION};
use serde_json::Value;
use skillbridge_base::http::{self, Body, BodyError, DownloadClientError, Proxies};
use skillbridge_base::json::repaired;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_base::{env, files};

use super::archive::MAX_ARCHIVE_BYTES;
use crate::scratch::{Scratch, unwritable};

const MAX_REDIRECTS: usize = 5;
const MAX_ANSWER_BYTES: u64 = 16 << 20;
pub(super) const DEADLINE: Duration = Duration::from_secs(900);

/// How far a download has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being downloaded.
    pub source: &'a str,
    /// The bytes so far.
    pub received: u64,
    /// The total size, if the server states it.
    pub total: Option<u64>,
    /// Whether the download has ended, in success or failure.
    pub is_over: bool,
}

pub(super) type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

/// The operator's network settings. An address that is `None` means the public service.
#[derive(Clone, Default)]
pub(crate) struct Network {
    pub github_api: Option<String>,
    pub github_download: Option<String>,
    pub clawhub_api: Option<String>,
    pub clawhub_download: Option<String>,
    pub(crate) proxies: Proxies,
    pub(crate) github_token: Option<String>,
    pub(crate) observer: Option<Observer>,
}

/// Prints no fields, since any of them may hold a password.
impl std::fmt::Debug for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Network")
    }
}

impl Network {
    pub(crate) fn or_from_environment(self) -> Self {
        Self {
            github_api: self.github_api.or_else(|| env::variable("SKILL_GITHUB_API")),
            github_download: self.github_download.or_else(|| env::variable("SKILL_GITHUB_DOWNLOAD")),
            clawhub_api: self.clawhub_api.or_else(|| env::variable("SKILL_CLAWHUB_API")),
            clawhub_download: self.clawhub_download.or_else(|| env::variable("SKILL_CLAWHUB_DOWNLOAD")),
            proxies: self.proxies.or_from_environment(),
            github_token: self.github_token.or_else(|| env::first_of(&["GITHUB_TOKEN", "GH_TOKEN"])),
            observer: self.observer,
        }
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(observer) = &self.observer {
            observer(progress);
        }
    }
}

/// `base` with further segments, each of which is encoded.
pub(super) fn url(base: &str, path: &str) -> Result<Url, Problem> {
    let mut url = http::parse_url(base).ok_or_else(|| {
        Problem::new("source.invalid", "a registry's address is not a URL", "begin it with https://")
    })?;
    if let Some(mut segments) = url.path_segments_mut().ok().filter(|_| !path.is_empty()) {
        segments.pop_if_empty().extend(path.split('/'));
    }
    Ok(url)
}

pub(super) struct RegistryClient<'a> {
    client: Client,
    pub(super) network: &'a Network,
}

impl<'a> RegistryClient<'a> {
    pub(super) fn new(network: &'a Network) -> Result<Self, Problem> {
        #[expect(
            clippy::disallowed_methods,
            reason = "no permit: the gate needs the fetched bytes to decide"
        )]
        let client = network.proxies.download_client().map_err(|error| match error {
            DownloadClientError::InvalidProxy => Problem::new(
                "source.unreachable", "a proxy's address is not a URL", "write it as http://HOST:PORT",
            ),
            DownloadClientError::Build(error) => unreachable("the network", error),
        })?;
        Ok(Self { client, network })
    }

    /// Follows redirects, and stops sending the token once a redirect leaves the first origin.
    fn get(&self, mut url: Url, accept: &str, with_token: bool) -> Result<Response, Problem> {
        let mut token = self.network.github_token.as_ref().filter(|_| with_token);
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.get(url.clone()).header(ACCEPT, accept);
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            let response = request.send().map_err(|error| unreachable(&host(&url), error))?;
            let next = response.headers().get(LOCATION).and_then(|next| url.join(next.to_str().ok()?).ok());
            let Some(next) = next.filter(|_| response.status().is_redirection()) else {
                return if response.status().is_success() {
                    Ok(response)
                } else {
                    Err(self.refusal(response))
                };
            };
            if next.scheme() != "https" && next.scheme() != url.scheme() {
                return Err(bad_redirect(&url, &format!("from {} to {}", url.scheme(), next.scheme())));
            }
            token = token.filter(|_| next.origin() == url.origin());
            url = next;
        }
        Err(bad_redirect(&url, &format!("more than {MAX_REDIRECTS} times")))
    }

    pub(super) fn text(&self, url: Url, accept: &str, with_token: bool) -> Result<String, Problem> {
        let response = self.get(url, accept, with_token)?;
        let host = host(response.url());
        let body = Body::new(response, MAX_ANSWER_BYTES, Some(Instant::now() + DEADLINE));
        let body = body.read_all().map_err(|error| incomplete(&host, error))?;
        Ok(String::from_utf8_lossy(&repaired(&body)).into())
    }

    pub(super) fn json(&self, url: Url, with_token: bool) -> Result<Value, Problem> {
        let host = host(&url);
        serde_json::from_str(&self.text(url, "application/json", with_token)?).map_err(|_| bad_answer(&host))
    }

    pub(super) fn download(
        &self,
        url: Url,
        with_token: bool,
        source: &str,
        scratch: &Scratch,
    ) -> Result<PathBuf, Problem> {
        let response = self.get(url, "application/zip, application/json, */*", with_token)?;
        let path = scratch.folder()?.join("download");
        let mut file = files::create(&path, false).map_err(unwritable(&path))?;
        let mut progress = Progress { source, received: 0, total: response.content_length(), is_over: false };
        let host = host(response.url());
        let mut body = Body::new(response, MAX_ARCHIVE_BYTES, Some(Instant::now() + DEADLINE));
        let mut receive = || {
            while let Some(chunk) = body.next_chunk().map_err(|error| incomplete(&host, error))? {
                progress.received += chunk.len() as u64;
                self.network.report(progress);
                file.write_all(chunk).map_err(unwritable(&path))?;
            }
            Ok(())
        };
        let received = receive();
        self.network.report(Progress { is_over: true, ..progress });
        received.map(|()| path)
    }

    fn refusal(&self, response: Response) -> Problem {
        let number = |name: &str| response.headers().get(name)?.to_str().ok()?.trim().parse::<i64>().ok();
        let until_reset =
            number("x-ratelimit-reset").map(|at| at.saturating_sub(jiff::Timestamp::now().as_second()));
        let wait = number("retry-after").or(number("ratelimit-reset")).or(until_reset);
        let wait = wait.map_or("a while".into(), |seconds| format!("{} seconds", seconds.max(1)));
        let is_throttled = number("x-ratelimit-remaining") == Some(0) || number("retry-after").is_some();
        let (status, host) = (response.status(), host(response.url()));
        let (code, remedy) = match status.as_u16() {
            status if status == 429 || (status == 403 && is_throttled) => {
                ("source.rate_limited", format!("wait {wait}"))
            }
            404 | 422 => ("source.not_found", "check its name and ref".into()),
            409 => {
                ("source.ambiguous", "if several owners have that slug, write `clawhub:OWNER/SLUG`".into())
            }
            410 => ("source.not_found", "it has been removed; choose another version or skill".into()),
            401 => ("source.refused", "renew or unset the token".into()),
            403 => ("source.refused", "it is blocked or not yours to read; choose another source".into()),
            423 => ("source.refused", "the registry is still scanning it; try again later".into()),
            _ => ("source.unreachable", "try again later".into()),
        };
        let mut body = Vec::new();
        let _ = response.take(4096).read_to_end(&mut body);
        let text = String::from_utf8_lossy(&body);
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let message = json.get("message").and_then(Value::as_str).unwrap_or(&text).trim();
        let message = self
            .network
            .github_token
            .iter()
            .fold(message.to_owned(), |message, token| message.replace(token, "…"));
        let message = if message.is_empty() || message.starts_with('<') {
            String::new()
        } else {
            format!(": {}", excerpt(&message))
        };
        Problem::new(code, format!("{host} answered {status}{message}"), remedy)
    }
}

fn incomplete(host: &str, error: BodyError) -> Problem {
    let (code, what, remedy) = match error {
        BodyError::BrokeOff { received, .. } => {
            ("source.cut", format!("broke off after {received} bytes"), "try again")
        }
        BodyError::TooSlow => ("source.cut", "took more than 15 minutes".into(), "try again"),
        BodyError::TooLarge { limit } => (
            "archive.too_large",
            format!("is larger than {} MiB", limit >> 20),
            "fetch it yourself, and install the skill's folder",
        ),
    };
    Problem::new(code, format!("the download from {host} {what}"), remedy)
}

/// Only the origin is shown in messages, since the rest of a URL may hold a secret.
fn host(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn unreachable(host: &str, error: reqwest::Error) -> Problem {
    let cause = http::cause(error);
    let remedy = "check the connection, the address and HTTPS_PROXY";
    Problem::new("source.unreachable", format!("cannot reach {host}: {cause}"), remedy)
}

fn bad_redirect(url: &Url, how: &str) -> Problem {
    Problem::new(
        "source.redirect",
        format!("{} redirects {how}", host(url)),
        "name the final address, if you trust it",
    )
}

pub(super) fn bad_answer(who: &str) -> Problem {
    let remedy = "check the registry's address, and any proxy in between";
    Problem::new("source.bad_answer", format!("{who} did not answer as its API is documented"), remedy)
}
