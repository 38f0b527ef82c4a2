//! Fetches one commit of a GitHub repository as an archive.

use serde_json::Value;
use skillbridge_base::problem::Problem;

use super::http::{RegistryClient, bad_answer, url};
use super::{FetchRequest, Fetched, Network, SubstituteServers, git, unpacked};
use crate::scratch::Scratch;
use crate::source::is_commit;

pub(super) const API: &str = "https://api.github.com";
const DOWNLOAD: &str = "https://github.com";

struct Repository<'a> {
    name: &'a str,
    registry: &'a RegistryClient<'a>,
    /// `None` if archives come from a mirror, of which the public API knows nothing.
    api: Option<&'a str>,
}

/// A URL that may serve the archive.
struct Candidate<'a> {
    url: reqwest::Url,
    with_token: bool,
    /// The commit, if the URL names one.
    exact: Option<&'a String>,
    /// Whether the URL can only name a branch or tag of this repository, and never a fork's commit.
    is_own: bool,
}

pub(super) fn fetch(
    name: &str,
    request: &FetchRequest,
    registry: &RegistryClient,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let (network, reference) = (registry.network, request.source.reference.as_deref());
    let api = network.github_api.as_deref().or(network.github_download.is_none().then_some(API));
    let repository = Repository { name, registry, api };
    let commit = request.commit.clone().map_or_else(|| repository.commit(reference.unwrap_or("HEAD")), Ok);

    let mut missing = None;
    for Candidate { url, with_token, exact, is_own } in
        repository.candidates(commit.as_ref().ok(), reference)?
    {
        match registry.download(url, with_token, &request.source.address.name(), scratch) {
            Ok(file) => {
                let fetched = unpacked(&file, scratch)?;
                let commit = exact.cloned().or(fetched.commit.clone());
                let is_verified = request.is_named_by_operator
                    || is_own
                    || (reference.is_none() && request.commit.is_none())
                    || exact.is_some_and(|commit| repository.is_in_history(commit, reference));
                let substitutes = substitutes(network);
                return Ok(Fetched {
                    commit,
                    is_unverified: !is_verified,
                    wrapper: None,
                    substitutes,
                    ..fetched
                });
            }
            Err(problem) if problem.code == "source.not_found" || with_token => {
                missing.get_or_insert(problem);
            }
            Err(problem) => return Err(problem),
        }
    }
    let throttled =
        commit.err().filter(|problem| matches!(problem.code, "source.rate_limited" | "source.refused"));
    let problem = throttled.or(missing).unwrap_or_else(|| bad_answer("GitHub"));
    let remedy =
        format!("{}; GITHUB_TOKEN opens private repositories, and allows more requests", problem.remedy);
    Err(problem.clone().with_message(format!("cannot fetch {name}: {}", problem.message)).with_remedy(remedy))
}

/// Git is not bound by the API's limits. It fetches what those kept back, and verifies a commit that the API could not.
pub(super) fn or_by_git(
    fetched: Result<Fetched, Problem>,
    name: &str,
    request: &FetchRequest,
    network: &Network,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let by_git = |request: &FetchRequest| {
        let address = url(network.github_download.as_deref().unwrap_or(DOWNLOAD), &format!("{name}.git"))?;
        let mut fetched = git::fetch(address.as_str().as_ref(), request, network, scratch)?;
        fetched.substitutes.add_all(substitutes(network));
        Ok::<_, Problem>(fetched)
    };
    match fetched {
        Err(problem) if problem.code == "source.rate_limited" => {
            by_git(request).map_err(|other| if other.code == "source.not_found" { other } else { problem })
        }
        // The archive's files are kept, since git exports those that `.gitattributes` leaves out of it.
        Ok(mut fetched) if fetched.is_unverified && fetched.commit.is_some() => {
            if let Ok(own) = by_git(&FetchRequest { commit: fetched.commit.clone(), ..request.clone() }) {
                fetched.is_unverified = own.commit != fetched.commit;
                fetched.substitutes.add_all(own.substitutes);
            }
            Ok(fetched)
        }
        other => other,
    }
}

fn substitutes(network: &Network) -> SubstituteServers {
    let services = [(network.github_api.as_deref(), API), (network.github_download.as_deref(), DOWNLOAD)];
    SubstituteServers::of_registry(services, network)
}

impl Repository<'_> {
    /// The URLs to try, in order. There are several, since the API is rate-limited and a mirror may keep only branches.
    fn candidates<'c>(
        &self,
        commit: Option<&'c String>,
        reference: Option<&str>,
    ) -> Result<Vec<Candidate<'c>>, Problem> {
        let (name, network) = (self.name, self.registry.network);
        let archive = |path: &str| {
            url(network.github_download.as_deref().unwrap_or(DOWNLOAD), &format!("{name}/archive/{path}.zip"))
        };
        let mut candidates = Vec::new();
        if let exact @ Some(commit) = commit {
            if self.api.is_some() && network.github_token.is_some() {
                let url = self.api_url(&format!("zipball/{commit}"))?;
                candidates.push(Candidate { url, with_token: true, exact, is_own: false });
            }
            candidates.push(Candidate { url: archive(commit)?, with_token: false, exact, is_own: false });
        }
        let paths = match reference {
            Some(reference) => {
                [format!("refs/tags/{reference}"), format!("refs/heads/{reference}"), reference.into()]
            }
            // The default branch need not be `main`, even if there is one. A mirror may not know `HEAD`.
            None if self.api.is_some() => ["HEAD", "refs/heads/main", "refs/heads/master"].map(Into::into),
            None => ["refs/heads/main", "refs/heads/master", "HEAD"].map(Into::into),
        };
        for path in paths {
            let is_own = Some(&*path) != reference && !reference.is_some_and(looks_like_git_describe);
            candidates.push(Candidate { url: archive(&path)?, with_token: false, exact: None, is_own });
        }
        Ok(candidates)
    }

    fn api_url(&self, path: &str) -> Result<reqwest::Url, Problem> {
        url(self.api.ok_or_else(|| bad_answer("GitHub"))?, &format!("repos/{}/{path}", self.name))
    }

    fn commit(&self, reference: &str) -> Result<String, Problem> {
        let answer = self.registry.text(
            self.api_url(&format!("commits/{reference}"))?,
            "application/vnd.github.sha",
            true,
        )?;
        let json: Value = serde_json::from_str(&answer).unwrap_or_default();
        let commit = json.get("sha").and_then(Value::as_str).unwrap_or(answer.trim());
        is_commit(commit).then(|| commit.to_owned()).ok_or_else(|| bad_answer("GitHub"))
    }

    /// Whether the commit is in the history of that tag or branch, or of the default branch.
    fn is_in_history(&self, commit: &str, reference: Option<&str>) -> bool {
        let leads_to = |tip: &str| {
            let mut url = self.api_url(&format!("compare/{commit}...{tip}")).ok()?;
            // Ask for the second page, since the first one lists every changed file.
            url.set_query(Some("per_page=1&page=2"));
            Some(self.registry.json(url, true).ok()?.get("status")? == "ahead")
        };
        let named = reference
            .into_iter()
            .filter(|reference| !looks_like_git_describe(reference))
            .flat_map(|reference| ["tags", "heads"].map(|kind| format!("{kind}/{reference}")));
        let mut tips = named.chain(["HEAD".into()]).filter_map(|name| self.commit(&name).ok());
        tips.any(|tip| tip == commit || leads_to(&tip) == Some(true))
    }
}

/// Git resolves `anything-gHASH` to that commit, even beneath `refs/heads/`.
fn looks_like_git_describe(reference: &str) -> bool {
    reference
        .rsplit_once("-g")
        .is_some_and(|(_, end)| end.len() >= 4 && end.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
