//! Requests to registries: bounded in size, time and redirects, with the token for one origin alone.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, Response};
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{NoProxy, Proxy, Url};
use serde_json::Value;

use super::archive::MAX_ARCHIVE_BYTES;
use crate::base::files;
use crate::base::json::mended;
use crate::base::problem::Problem;
use crate::base::words::{excerpt, root_cause};
use crate::install::scratch::{Scratch, unwritable};

const MAX_REDIRECTS: usize = 5;
const MAX_ANSWER_BYTES: u64 = 16 << 20;
const SILENCE: Duration = Duration::from_secs(30);
pub(super) const DEADLINE: Duration = Duration::from_secs(900);

/// How far a download has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being downloaded.
    pub source: &'a str,
    /// The bytes so far.
    pub received: u64,
    /// All of them, if the server says.
    pub total: Option<u64>,
    /// Whether it is over, for better or worse.
    pub is_over: bool,
}

pub(in crate::install) type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

/// What the operator has set. `None` is the public service, or the environment's proxy.
#[derive(Clone, Default)]
pub(in crate::install) struct Network {
    pub(in crate::install) github_api: Option<String>,
    pub(in crate::install) github_download: Option<String>,
    pub(in crate::install) clawhub_api: Option<String>,
    pub(in crate::install) clawhub_download: Option<String>,
    pub(in crate::install) http_proxy: Option<String>,
    pub(in crate::install) https_proxy: Option<String>,
    pub(in crate::install) github_token: Option<String>,
    pub(in crate::install) observer: Option<Observer>,
}

/// Any of it may hold a password.
impl std::fmt::Debug for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Network")
    }
}

impl Network {
    pub(in crate::install) fn or_from_environment(mut self) -> Self {
        for (setting, variables) in [
            (&mut self.github_api, "SKILL_GITHUB_API"),
            (&mut self.github_download, "SKILL_GITHUB_DOWNLOAD"),
            (&mut self.clawhub_api, "SKILL_CLAWHUB_API"),
            (&mut self.clawhub_download, "SKILL_CLAWHUB_DOWNLOAD"),
            (&mut self.http_proxy, "HTTP_PROXY http_proxy ALL_PROXY all_proxy"),
            (&mut self.https_proxy, "HTTPS_PROXY https_proxy ALL_PROXY all_proxy"),
            (&mut self.github_token, "GITHUB_TOKEN GH_TOKEN"),
        ] {
            *setting = setting.take().or_else(|| variables.split(' ').find_map(crate::install::variable));
        }
        self
    }
}

/// `base` with further segments, each of which is encoded.
pub(super) fn url(base: &str, path: &str) -> Result<Url, Problem> {
    let mut url =
        Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Problem::new("source.invalid", "a registry's address is not a URL", "begin it with https://")
        })?;
    if let Some(mut segments) = url.path_segments_mut().ok().filter(|_| !path.is_empty()) {
        segments.pop_if_empty().extend(path.split('/'));
    }
    Ok(url)
}

pub(super) struct Web<'a> {
    client: Client,
    pub(super) network: &'a Network,
}

impl<'a> Web<'a> {
    #[expect(clippy::disallowed_methods, reason = "no permit: the gate needs the fetched bytes to decide")]
    pub(super) fn new(network: &'a Network) -> Result<Self, Problem> {
        let proxies =
            [network.http_proxy.as_ref().map(Proxy::http), network.https_proxy.as_ref().map(Proxy::https)];
        let proxies = proxies.into_iter().flatten().collect::<Result<Vec<_>, _>>().map_err(|_| {
            Problem::new(
                "source.unreachable",
                "a proxy's address is not a URL",
                "write it as http://HOST:PORT",
            )
        })?;
        let builder = || {
            let builder = Client::builder()
                .user_agent(concat!("skillbridge/", env!("CARGO_PKG_VERSION"), " (agent-skills)"))
                .redirect(reqwest::redirect::Policy::none())
                .no_gzip()
                .no_proxy()
                .timeout(SILENCE);
            proxies
                .iter()
                .fold(builder, |builder, proxy| builder.proxy(proxy.clone().no_proxy(NoProxy::from_env())))
        };
        // A machine without certificates can still reach a plain server.
        let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
        Ok(Self { client: client.map_err(|error| unreachable("the network", &error))?, network })
    }

    /// The token goes along until a redirect leaves the first origin.
    fn get(&self, mut url: Url, accept: &str, with_token: bool) -> Result<Response, Problem> {
        let mut token = self.network.github_token.as_ref().filter(|_| with_token);
        for _ in 0..=MAX_REDIRECTS {
            let request = token
                .into_iter()
                .fold(self.client.get(url.clone()).header(ACCEPT, accept), |request, token| {
                    request.bearer_auth(token)
                });
            let response = request.send().map_err(|error| unreachable(&host(&url), &error.without_url()))?;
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
        let mut body = Vec::new();
        receive(self.get(url, accept, with_token)?, MAX_ANSWER_BYTES, &mut |bytes| {
            body.extend(bytes);
            Ok(())
        })?;
        Ok(String::from_utf8_lossy(&mended(&body)).into())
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
        let tell = |progress| self.network.observer.iter().for_each(|observer| observer(progress));
        let received = receive(response, MAX_ARCHIVE_BYTES, &mut |bytes| {
            progress.received += bytes.len() as u64;
            tell(progress);
            file.write_all(bytes).map_err(unwritable(&path))
        });
        tell(Progress { is_over: true, ..progress });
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
        let said = json.get("message").and_then(Value::as_str).unwrap_or(&text).trim();
        let said =
            self.network.github_token.iter().fold(said.to_owned(), |said, token| said.replace(token, "…"));
        let said = if said.is_empty() || said.starts_with('<') {
            String::new()
        } else {
            format!(": {}", excerpt(&said))
        };
        Problem::new(code, format!("{host} answered {status}{said}"), remedy)
    }
}

fn receive(
    mut response: Response,
    limit: u64,
    take: &mut dyn FnMut(&[u8]) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let (host, started, mut buffer, mut received) =
        (host(response.url()), Instant::now(), vec![0; 64 << 10], 0);
    let cut =
        |why: String| Problem::new("source.cut", format!("the download from {host} {why}"), "try again");
    while response.content_length().unwrap_or(0).max(received) <= limit {
        let read =
            response.read(&mut buffer).map_err(|_| cut(format!("broke off after {received} bytes")))?;
        if read == 0 {
            return Ok(());
        }
        if started.elapsed() > DEADLINE {
            return Err(cut("took more than 15 minutes".into()));
        }
        received += read as u64;
        take(buffer.get(..read).unwrap_or_default())?;
    }
    let message = format!("the download from {host} is larger than {} MiB", limit >> 20);
    Err(Problem::new("archive.too_large", message, "fetch it yourself, and install the skill's folder"))
}

/// The rest of a URL may be a secret.
fn host(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn unreachable(host: &str, error: &dyn std::error::Error) -> Problem {
    let cause = root_cause(error);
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
