//! A skill of ClawHub, which sends either its archive or the place on GitHub where it lies.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::http::{Web, bad_answer, url};
use super::{Fetched, Wanted, github, unpacked, within};
use crate::base::files;
use crate::base::problem::Problem;
use crate::install::scratch::{Scratch, unwritable};
use crate::install::source::{Place, Source, is_commit};

pub(super) const API: &str = "https://clawhub.ai/api/v1";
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
    wanted: &Wanted,
    web: &Web,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let api = web.network.clawhub_api.as_deref().unwrap_or(API);
    let mut address =
        web.network.clawhub_download.as_ref().map_or_else(|| url(api, "download"), |whole| url(whole, ""))?;
    let version = wanted.version.as_ref().or(wanted.source.reference.as_ref());
    let query = [("slug", Some(slug)), ("version", version.map(String::as_str)), ("ownerHandle", owner)];
    address.query_pairs_mut().extend_pairs(query.into_iter().filter_map(|(key, value)| Some((key, value?))));
    let label = wanted.source.place.name();
    let file = web.download(address.clone(), false, &label, scratch).map_err(|problem| Problem {
        message: format!("cannot fetch {label}: {}", problem.message),
        ..problem
    })?;
    if let Some(json) = json_in(&file) {
        let referral = serde_json::from_value(json).map_err(|_| bad_answer("ClawHub"))?;
        return Ok(Fetched {
            version: version.cloned(),
            ..follow(&referral, address.scheme(), wanted, web, scratch)?
        });
    }

    let fetched = unpacked(&file, scratch)?;
    // The registry adds it, and it has a time in it.
    let added = fetched.top.join("_meta.json");
    let stated = json_in(&added).and_then(|meta| Some(meta.get("version")?.as_str()?.to_owned()));
    if added.symlink_metadata().is_ok_and(|added| !added.is_dir()) {
        std::fs::remove_file(&added).map_err(unwritable(&added))?;
    }
    // Beside it there may have been only a wrapper.
    let fetched = super::unwrapped(fetched.top);
    Ok(Fetched { version: version.cloned().or(stated), wrapper: None, ..fetched })
}

#[expect(clippy::disallowed_methods, reason = "no permit: the gate needs the fetched bytes to decide")]
fn json_in(file: &Path) -> Option<Value> {
    let (folder, name) = (files::open_folder(file.parent()?).ok()?, file.file_name()?);
    serde_json::from_slice(&files::read_in(&folder, name.as_ref(), MAX_JSON_BYTES).ok()?).ok()
}

fn follow(
    referral: &Referral,
    scheme: &str,
    wanted: &Wanted,
    web: &Web,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let source = Source::parse(&format!("github:{}", referral.repo), Path::new(""))
        .map_err(|_| bad_answer("ClawHub"))?;
    let (Place::GitHub(repository), true) = (&source.place, is_commit(&referral.commit)) else {
        return Err(bad_answer("ClawHub"));
    };
    let commit = wanted.commit.clone().unwrap_or_else(|| referral.commit.clone());
    let is_current = commit == referral.commit;
    let direct = referral.archive_url.as_ref().and_then(|address| url(address, "").ok());
    let fetched = match direct.filter(|address| is_current && [scheme, "https"].contains(&address.scheme())) {
        Some(address) => {
            unpacked(&web.download(address, false, &wanted.source.place.name(), scratch)?, scratch)?
        }
        None => {
            // The user's token must not fetch a private repository that a registry has named.
            let network = super::Network { github_token: None, ..web.network.clone() };
            let wanted = Wanted {
                source: source.clone(),
                commit: Some(commit.clone()),
                version: None,
                is_vouched: is_current,
            };
            github::fetch(repository, &wanted, &Web::new(&network)?, scratch)?
        }
    };
    let top = within(&fetched.top, referral.path.as_deref().unwrap_or_default())?;
    Ok(Fetched { top, commit: Some(commit), wrapper: None, ..fetched })
}
