//! Downloads a source's files into a scratch folder. Nothing in them is run.

mod archive;
mod clawhub;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod git;
mod github;
mod http;
mod search;
mod substitutes;
mod well_known;

use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;

pub(super) use self::clawhub::CARD;
pub(super) use self::http::Network;
pub use self::http::Progress;
use self::http::RegistryClient;
pub(super) use self::search::search;
pub use self::search::{Found, SearchResult};
pub(super) use self::substitutes::MIRROR;
use self::substitutes::SubstituteServers;
use super::scratch::Scratch;
use super::source::{Address, Source};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct FetchRequest {
    pub(super) source: Source,
    /// The commit and version that a lock pins.
    pub(super) commit: Option<String>,
    pub(super) version: Option<String>,
    /// False if a lock or a model named the source. A host also serves the commits of forks under a repository's
    /// name, so the commit must then be verified.
    pub(super) is_named_by_operator: bool,
    /// False for a model, which must not use the user's git credentials.
    pub(super) may_use_git: bool,
    /// For a source that serves each skill apart, the skills that are wanted. With none, all are.
    pub(super) skills: Vec<String>,
    /// Set if a lock of release 0.1.0 pins the card that ClawHub adds to a skill.
    pub(super) keeps_card: bool,
}

impl FetchRequest {
    /// For the newest files of a source that no operator has named.
    pub(super) fn of(source: Source) -> Self {
        let (commit, version, skills) = Default::default();
        Self {
            source,
            commit,
            version,
            is_named_by_operator: false,
            may_use_git: false,
            skills,
            keeps_card: false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Fetched {
    /// The canonical path of the source's top folder.
    pub(super) top: PathBuf,
    /// The name of the single folder that an archive had around its content.
    pub(super) wrapper: Option<String>,
    pub(super) commit: Option<String>,
    pub(super) version: Option<String>,
    /// Whether the commit could not be shown to be on a branch or tag of the source.
    pub(super) is_unverified: bool,
    pub(super) substitutes: SubstituteServers,
    /// For a site, where its index was found, which may be above the address that was given.
    pub(super) found_at: Option<Address>,
}

pub(super) fn fetch(
    request: &FetchRequest,
    network: &Network,
    scratch: &Scratch,
) -> Result<Fetched, Problem> {
    let label = request.source.address.name();
    match &request.source.address {
        Address::Folder(top) => Ok(Fetched { top: top.clone(), ..Fetched::default() }),
        Address::Archive(file) => unpacked(file, scratch),
        Address::Url(url) => {
            let mut fetched = unpacked(
                &RegistryClient::new(network)?.download(url.clone(), false, &label, scratch)?,
                scratch,
            )?;
            fetched.substitutes.add_proxy(url.as_str(), &network.proxies, false);
            Ok(fetched)
        }
        Address::Git(url) => git::fetch(url.as_ref(), request, network, scratch),
        Address::LocalGit(path) => git::fetch(path.as_ref(), request, network, scratch),
        Address::GitHub(repository) => {
            let fetched = github::fetch(repository, request, &RegistryClient::new(network)?, scratch);
            if request.may_use_git {
                github::or_by_git(fetched, repository, request, network, scratch)
            } else {
                fetched
            }
        }
        Address::WellKnown(site) => well_known::fetch(site, request, &RegistryClient::new(network)?, scratch),
        Address::ClawHub { owner, slug } => {
            clawhub::fetch(owner.as_deref(), slug, request, &RegistryClient::new(network)?, scratch)
        }
    }
}

fn unpacked(file: &Path, scratch: &Scratch) -> Result<Fetched, Problem> {
    let top = scratch.folder()?;
    let commit = archive::unpack(file, &top)?;
    Ok(Fetched { commit, ..unwrapped(top) })
}

/// Descends into a single wrapper folder, whose name changes with each commit.
fn unwrapped(top: PathBuf) -> Fetched {
    let mut entries = std::fs::read_dir(&top).into_iter().flatten().flatten();
    let only = entries
        .next()
        .filter(|only| only.file_type().is_ok_and(|kind| kind.is_dir()) && entries.next().is_none());
    let wrapper = only.as_ref().map(|only| only.file_name().to_string_lossy().into_owned());
    Fetched { top: only.map_or(top, |only| only.path()), wrapper, ..Fetched::default() }
}

/// A subfolder of a source. The path must not pass through a link.
pub(super) fn within(top: &Path, path: &str) -> Result<PathBuf, Problem> {
    let folder: PathBuf = top.join(path).components().collect();
    folder
        .canonicalize()
        .ok()
        .filter(|real| *real == folder && real.starts_with(top) && real.is_dir())
        .ok_or_else(|| {
            let message = format!("the source has no folder `{}`", skillbridge_base::words::excerpt(path));
            Problem::new("source.not_found", message, "leave the path out to see which skills it has")
        })
}
