//! Brings a source's files into a scratch folder. Nothing in them is run or obeyed.

mod archive;
mod clawhub;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod git;
mod github;
mod http;
mod search;

use std::path::{Path, PathBuf};

pub(super) use self::http::Network;
pub use self::http::Progress;
use self::http::Web;
pub(super) use self::search::search;
pub use self::search::{Found, SearchResult};
use super::scratch::Scratch;
use super::source::{Place, Source};
use crate::base::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    pub(super) source: Source,
    /// What a lock has.
    pub(super) commit: Option<String>,
    pub(super) version: Option<String>,
    /// Whether the operator named it, and not a lock or a model. A host also serves the commits of
    /// strangers' forks under a repository's name, so anyone else's word must be checked.
    pub(super) is_vouched: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Fetched {
    /// Canonical.
    pub(super) top: PathBuf,
    /// The name of the one folder that an archive had around everything.
    pub(super) wrapper: Option<String>,
    pub(super) commit: Option<String>,
    pub(super) version: Option<String>,
    /// Whether it could not be shown to be on a branch or tag of the source.
    pub(super) is_unverified: bool,
}

pub(super) fn fetch(wanted: &Wanted, network: &Network, scratch: &Scratch) -> Result<Fetched, Problem> {
    let label = wanted.source.place.name();
    match &wanted.source.place {
        Place::Folder(top) => Ok(Fetched { top: top.clone(), ..Fetched::default() }),
        Place::Archive(file) => unpacked(file, scratch),
        Place::Url(url) => {
            unpacked(&Web::new(network)?.download(url.clone(), false, &label, scratch)?, scratch)
        }
        Place::Git(url) => git::fetch(url.as_ref(), wanted, network, scratch),
        Place::LocalGit(path) => git::fetch(path.as_ref(), wanted, network, scratch),
        Place::GitHub(repository) => github::fetch(repository, wanted, &Web::new(network)?, scratch),
        Place::ClawHub { owner, slug } => {
            clawhub::fetch(owner.as_deref(), slug, wanted, &Web::new(network)?, scratch)
        }
    }
}

fn unpacked(file: &Path, scratch: &Scratch) -> Result<Fetched, Problem> {
    let top = scratch.folder()?;
    let commit = archive::unpack(file, &top)?;
    Ok(Fetched { commit, ..unwrapped(top) })
}

/// Without the one folder around everything, whose name changes with each commit.
fn unwrapped(top: PathBuf) -> Fetched {
    let mut entries = std::fs::read_dir(&top).into_iter().flatten().flatten();
    let only = entries
        .next()
        .filter(|only| only.file_type().is_ok_and(|kind| kind.is_dir()) && entries.next().is_none());
    let wrapper = only.as_ref().map(|only| only.file_name().to_string_lossy().into_owned());
    Fetched { top: only.map_or(top, |only| only.path()), wrapper, ..Fetched::default() }
}

/// A folder of a source, reached through no link.
pub(super) fn within(top: &Path, path: &str) -> Result<PathBuf, Problem> {
    let folder: PathBuf = top.join(path).components().collect();
    folder
        .canonicalize()
        .ok()
        .filter(|real| *real == folder && real.starts_with(top) && real.is_dir())
        .ok_or_else(|| {
            let message = format!("the source has no folder `{}`", crate::base::words::excerpt(path));
            Problem::new("source.not_found", message, "leave the path out to see which skills it has")
        })
}
