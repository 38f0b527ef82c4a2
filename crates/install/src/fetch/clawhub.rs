//! Fetches a skill from ClawHub, which answers with either an archive or a referral to GitHub.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;

use super::http::{RegistryClient, bad_answer, url};
use super::{FetchRequest, Fetched, SubstituteServers, github, unpacked, within};
use crate::scratch::{Scratch, unwritable};
use crate::source::{Address, Source, is_commit};

pub(super) const API: &str = "https://clawhub.ai/api/v1";
const DOWNLOAD: &str = "https://clawhub.ai/api/v1/download";
/// ClawHub adds this file, and the timestamp in it would change the skill's digest.
const META: &str = "_meta.json";
const LATEST: &str = "latest";
/// ClawHub writes this file itself, and replaces it within a version.
pub(crate) const CARD: &str = "skill-card.md";
const MAX_JSON_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Referral {
    repo: String,
    commit: String,
    path: Option<String>,
    archive_url: Option<String>,
}

pub(super) fn fetch(
    owner: Option<&str>,
    slug: &str,
    request: &FetchRequest,
    registry: &RegistryClient,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let api = registry.network.clawhub_api.as_deref().unwrap_or(API);
    let mut address = registry
        .network
        .clawhub_download
        .as_ref()
        .map_or_else(|| url(api, "download"), |whole| url(whole, ""))?;
    let version = request.version.as_ref().or(request.source.reference.as_ref());
    // ClawHub answers any unknown tag with the newest version, so no other word is sent as one.
    let (tag, version) = (version.filter(|own| *own == LATEST), version.filter(|own| *own != LATEST));
    let [tag_text, version_text] = [tag, version].map(|own| own.map(String::as_str));
    let query = [("slug", Some(slug)), ("version", version_text), ("tag", tag_text), ("ownerHandle", owner)];
    address.query_pairs_mut().extend_pairs(query.into_iter().filter_map(|(key, value)| Some((key, value?))));
    let label = request.source.address.name();
    let file = registry.download(address.clone(), false, &label, scratch).map_err(|problem| {
        problem.clone().with_message(format!("cannot fetch {label}: {}", problem.message))
    })?;
    let services = [
        (registry.network.clawhub_api.as_deref(), API),
        (registry.network.clawhub_download.as_deref(), DOWNLOAD),
    ];
    let substitutes = SubstituteServers::of_registry(services, registry.network);
    if let Some(json) = json_in(&file) {
        let referral = serde_json::from_value(json).map_err(|_| bad_answer("ClawHub"))?;
        let mut fetched = follow(&referral, address.scheme(), request, registry, scratch)?;
        fetched.substitutes.add_all(substitutes);
        return Ok(Fetched { version: version.cloned(), ..fetched });
    }

    let fetched = unpacked(&file, scratch)?;
    let stated =
        json_in(&fetched.top.join(META)).and_then(|meta| Some(meta.get("version")?.as_str()?.to_owned()));
    for added in
        [META].into_iter().chain((!request.keeps_card).then_some(CARD)).map(|name| fetched.top.join(name))
    {
        if added.symlink_metadata().is_ok_and(|added| !added.is_dir()) {
            std::fs::remove_file(&added).map_err(unwritable(&added))?;
        }
    }
    // With those files gone, the top may now hold only a wrapper folder.
    let fetched = super::unwrapped(fetched.top);
    Ok(Fetched { version: version.cloned().or(stated), wrapper: None, substitutes, ..fetched })
}

#[expect(clippy::disallowed_methods, reason = "no permit: the gate needs the fetched bytes to decide")]
fn json_in(file: &Path) -> Option<Value> {
    let (folder, name) = (files::open_folder(file.parent()?).ok()?, file.file_name()?);
    serde_json::from_slice(&files::read_in(&folder, name.as_ref(), MAX_JSON_BYTES).ok()?).ok()
}

fn follow(
    referral: &Referral,
    scheme: &str,
    request: &FetchRequest,
    registry: &RegistryClient,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let source = Source::parse(&format!("github:{}", referral.repo), Path::new(""))
        .map_err(|_| bad_answer("ClawHub"))?;
    let (Address::GitHub(repository), true) = (&source.address, is_commit(&referral.commit)) else {
        return Err(bad_answer("ClawHub"));
    };
    let commit = request.commit.clone().unwrap_or_else(|| referral.commit.clone());
    let is_current = commit == referral.commit;
    let direct = referral.archive_url.as_ref().and_then(|address| url(address, "").ok());
    let fetched = match direct.filter(|address| is_current && [scheme, "https"].contains(&address.scheme())) {
        Some(address) => {
            unpacked(&registry.download(address, false, &request.source.address.name(), scratch)?, scratch)?
        }
        None => {
            // The user's token must not fetch a private repository that a registry has named.
            let network = super::Network { github_token: None, ..registry.network.clone() };
            let request = FetchRequest {
                commit: Some(commit.clone()),
                is_named_by_operator: is_current,
                ..FetchRequest::of(source.clone())
            };
            github::fetch(repository, &request, &RegistryClient::new(&network)?, scratch)?
        }
    };
    let top = within(&fetched.top, referral.path.as_deref().unwrap_or_default())?;
    Ok(Fetched { top, commit: Some(commit), wrapper: None, ..fetched })
}
