//! The ways in which a skill's files really lie: in a mounted volume, behind a linked `SKILL.md`, and beside
//! what tools generate.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use skillbridge_base::files::{self, ReadError};
use skillbridge_base::{agents, places};

use super::ledger::{LOCK, Record, foreign_mark};
use super::manifest::Header;
use super::{Folder, STAGING, limits};

/// Kubernetes keeps a volume's files behind this link, and puts a link to each at the top.
const VOLUME_DATA: &str = "..data";

/// Whether a name is one of those by which a volume swaps its contents.
pub(crate) fn is_of_volume(folder: &Path, name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"..") && folder.join(VOLUME_DATA).is_symlink()
}

/// Whether a path of a skill lies among the packages that npm or pip has installed there.
pub fn is_in_packages(path: &str) -> bool {
    let is_of_python = |(above, _): (&str, &str)| {
        above.rsplit('/').next().is_some_and(|name| name.starts_with("python") || name == "Lib")
    };
    path.starts_with("node_modules/")
        || path.contains("/node_modules/")
        || path.split_once("/site-packages/").is_some_and(is_of_python)
}

/// Whether Python wrote this file to save time. No sandbox sees it, so it is no part of the skill.
pub(crate) fn is_bytecode(path: &str) -> bool {
    path.ends_with(".pyc") && path.rsplit('/').nth(1) == Some("__pycache__")
}

/// Opens the folder that has the skill's files.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(crate) fn open(folder: &Path, file_name: &str) -> io::Result<Dir> {
    let top = files::open_folder(folder)?;
    match top.read_link_contents(file_name) {
        Ok(target) if target == Path::new(VOLUME_DATA).join(file_name) => top.open_dir(VOLUME_DATA),
        _ => Ok(top),
    }
}

/// The file outside the skill that its `SKILL.md` leads to, if the user can be taken to have made that link.
pub(crate) fn linked_skill_md(folder: &Folder) -> Option<PathBuf> {
    let link = Some(folder.canonical.join(&folder.file_name)).filter(|link| link.is_symlink())?;
    let target = link.canonicalize().ok().filter(|target| !target.starts_with(&folder.canonical))?;
    let is_within = match folder.canonical.ancestors().find_map(owner) {
        Some(Owner::Source) => false,
        Some(Owner::Project(project)) => target.starts_with(project),
        Some(Owner::User) | None => true,
    };
    // Whoever made the link, it shows nothing but a skill's instructions.
    let is_skill_md = || read_linked(&target).is_ok_and(|bytes| Header::parse(&bytes, &target).is_ok());
    let is_markdown = target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    (is_within && is_markdown && !is_installed(folder) && is_skill_md()).then_some(target)
}

#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(crate) fn read_linked(target: &Path) -> Result<Vec<u8>, ReadError> {
    files::read(target, limits::SKILL_MD_BYTES)
}

enum Owner<'a> {
    User,
    Project(&'a Path),
    Source,
}

/// Whose folder this is, if it shows that.
fn owner(folder: &Path) -> Option<Owner<'_>> {
    let is = |place: Option<PathBuf>| place.is_some_and(|place| files::real(&place) == folder);
    let has = |name: &&str| folder.join(name).symlink_metadata().is_ok();
    if is(places::home()) {
        Some(Owner::User)
    } else if is(places::state()) || folder.ends_with(STAGING) || folder.ends_with(".claude/plugins") {
        Some(Owner::Source)
    } else {
        let in_project = agents::skill_folders().map(|(known, _)| known.in_project);
        let has_agent_folder = || { in_project }.any(|known| known.starts_with('.') && has(&known));
        ([".git", ".skillbridge", LOCK].iter().any(has) || has_agent_folder())
            .then_some(Owner::Project(folder))
    }
}

fn is_installed(folder: &Folder) -> bool {
    folder
        .canonical
        .ancestors()
        .any(|above| foreign_mark::is_marked(above) || !matches!(Record::read(above), Ok(None)))
}
