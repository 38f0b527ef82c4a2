//! Landlock rules that mirror the layout, so that no single mechanism is the whole wall.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus,
};

use super::layout::{Layout, Node};
use super::sys;
use crate::error::{Error, Step};

/// The first ABI that controls truncation.
pub(super) const OLDEST_ABI: u32 = 3;
/// The first ABI that controls connections to sockets in the file system.
pub(super) const ABI_WITH_UNIX_PATHS: u32 = 9;
const NEWEST_ABI: u32 = 10;

pub(crate) fn abi() -> u32 {
    sys::landlock_abi().min(NEWEST_ABI)
}

pub(super) fn restrict(layout: &Layout, abi: u32) -> Result<(), Error> {
    let abi = ABI::from(abi.cast_signed());
    let all = AccessFs::from_all(abi);
    let read = AccessFs::from_read(abi);
    let write =
        all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev | AccessFs::ResolveUnix);

    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    let mut ruleset = ruleset.and_then(Ruleset::create).step("create a Landlock ruleset")?;
    for (path, node) in &layout.0 {
        let rights = match node {
            Node::Bind { writable: true, .. } => write,
            Node::Bind { writable: false, .. } | Node::Proc | Node::File(_) => read,
            Node::Scratch => write | (all & AccessFs::ResolveUnix),
            // With the right to ask, `isatty` gets the answer that programs expect.
            Node::Device => all & (AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev),
            Node::Empty => AccessFs::ReadDir.into(),
            Node::Hidden | Node::Link(_) => continue,
        };
        ruleset =
            ruleset.add_rule(rule(path, rights, abi)?).step(format_args!("grant {}", path.display()))?;
    }
    match ruleset.restrict_self().step("enforce Landlock")?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        status => Err(Error::setup("enforce Landlock", format!("{status:?}"))),
    }
}

fn rule(path: &Path, rights: BitFlags<AccessFs>, abi: ABI) -> Result<PathBeneath<PathFd>, Error> {
    let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(abi) };
    Ok(PathBeneath::new(PathFd::new(path).step(format_args!("open {}", path.display()))?, rights))
}
