//! Landlock rules. With namespaces they back up the mounts, so that confinement does not rest on one mechanism.
//! Without namespaces they are what confines file access. They never let the program itself change a file: its
//! supervisor does that for it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{SFlag, fstat};
use serde::{Deserialize, Serialize};

use super::layout::{Layout, Node, TERMINALS};
use super::wire::Plan;
use super::{root, sys};
use crate::error::{Error, Step};
use crate::{Profile, RunDir};

/// The first ABI that controls truncation.
pub(super) const OLDEST_ABI: u32 = 3;
const ABI_WITH_TCP: u32 = 4;
/// The first ABI that keeps signals and abstract sockets within a sandbox.
pub(super) const ABI_WITH_SCOPES: u32 = 6;
/// The first ABI that controls connections to sockets in the file system.
pub(super) const ABI_WITH_UNIX_PATHS: u32 = 9;
const NEWEST_ABI: u32 = 10;

pub(crate) fn abi() -> u32 {
    sys::landlock_abi().min(NEWEST_ABI)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Right {
    List,
    Read,
    /// Reading, and making and connecting to sockets.
    Sockets,
    Device,
}

pub(super) type Rule = (PathBuf, Right);

/// The program's own rules.
pub(super) fn plan(profile: &Profile, layout: &Layout, dir: &RunDir) -> Vec<Rule> {
    let (mounted, mut rules) = (profile.has_namespaces(), Vec::new());
    for (path, node) in &layout.nodes {
        let right = match node {
            Node::Bind { writable, .. } if !mounted => {
                // The supervisor opens files for the program, but cannot start one for it. So a hole must be
                // cut here if it could hold a program.
                let may_run = |hole: &&Path| {
                    !writable || hole.metadata().map_or(true, |found| found.mode() & 0o111 != 0)
                };
                let ours = ["/proc".as_ref(), "/dev".as_ref(), dir.parent()];
                let holes: Vec<_> = profile
                    .holes()
                    .filter(may_run)
                    .chain(ours)
                    .filter(|hole| hole.starts_with(path))
                    .collect();
                // The supervisor opens all that the program reads.
                if *writable && profile.distrusts_workspace.is_some() {
                    rules.push((path.clone(), Right::List));
                } else {
                    read_around(path, &holes, &mut rules);
                }
                continue;
            }
            // In a minimal root, all that is there may be read.
            _ if mounted && path.parent().is_none() => Right::Read,
            Node::Scratch | Node::Private(_) if layout.has_own_sockets(path) => Right::Sockets,
            Node::Device => Right::Device,
            _ => continue,
        };
        rules.push((path.clone(), right));
    }
    rules.extend(profile.startable.iter().filter(|_| !mounted).map(|path| (path.clone(), Right::Read)));
    rules
}

/// A rule cannot subtract, so this grants each neighbour of the way down to a hole. A neighbour that
/// appears later can be opened through the supervisor, but not started.
fn read_around(path: &Path, holes: &[&Path], rules: &mut Vec<Rule>) {
    if !holes.iter().any(|hole| hole.starts_with(path)) {
        rules.push((path.into(), Right::Read));
    } else if !holes.contains(&path) {
        rules.push((path.into(), Right::List));
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) && entry.file_name().to_str().is_some()
            {
                read_around(&entry.path(), holes, rules);
            }
        }
    }
}

/// Without mounts, this keeps a fault in the supervisor from reaching beyond the run's grants.
pub(super) fn restrict_supervisor(plan: &Plan) -> Result<(), Error> {
    let abi = ABI::from(plan.landlock_abi.cast_signed());
    let all = AccessFs::from_all(abi) & !(AccessFs::IoctlDev | AccessFs::ResolveUnix);
    let (read, write) = (AccessFs::from_read(abi) & all, all & !(AccessFs::MakeChar | AccessFs::MakeBlock));
    let of_nodes = plan.layout.nodes.iter().filter_map(|(path, node)| match node {
        Node::Bind { source, writable } => Some((&**source, if *writable { write } else { read })),
        Node::Scratch | Node::Private(_) | Node::Device => Some((&**path, write)),
        Node::Public => Some((&**path, read)),
        _ => None,
    });
    let journal = plan.profile.workspace.journal.iter().map(|journal| (&*journal.folder, write));
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    let journal = journal.chain(plan.profile.startable.iter().map(|file| (&**file, read)));
    let own = [("/proc", read), ("/dev/ptmx", write), (TERMINALS, write)];
    enforce(ruleset, of_nodes.chain(journal).chain(own.map(|(path, rights)| (path.as_ref(), rights))), plan)
}

pub(super) fn restrict(plan: &Plan) -> Result<(), Error> {
    let abi = ABI::from(plan.landlock_abi.cast_signed());
    let all = AccessFs::from_all(abi);
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    // With no rule for any port. In a network namespace the program may use its own loopback.
    if !plan.profile.has_namespaces() && plan.landlock_abi >= ABI_WITH_TCP {
        ruleset = ruleset.and_then(|ruleset| ruleset.handle_access(AccessNet::from_all(abi)));
    }
    if plan.landlock_abi >= ABI_WITH_SCOPES {
        ruleset = ruleset.and_then(|ruleset| ruleset.scope(Scope::from_all(abi)));
    }
    let rights = |right: &Right| match right {
        Right::List => AccessFs::ReadDir.into(),
        Right::Read => AccessFs::from_read(abi),
        Right::Sockets => AccessFs::from_read(abi) | (all & (AccessFs::MakeSock | AccessFs::ResolveUnix)),
        // If the program may use `ioctl` on a device, `isatty` gets the answer that programs expect.
        Right::Device => all & (AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev),
    };
    enforce(ruleset, plan.rules.iter().map(|(path, right)| (&**path, rights(right))), plan)
}

fn enforce<'a>(
    ruleset: Result<Ruleset, landlock::RulesetError>,
    rules: impl Iterator<Item = (&'a Path, BitFlags<AccessFs>)>,
    plan: &Plan,
) -> Result<(), Error> {
    let abi = ABI::from(plan.landlock_abi.cast_signed());
    let mut ruleset = ruleset.and_then(Ruleset::create).step("create a Landlock ruleset")?;
    for (path, rights) in rules {
        let file = match root::open(AT_FDCWD, path) {
            // A neighbour of a hole may have gone since, and leaving it out grants nothing.
            Err(_) if !plan.layout.nodes.contains_key(path) => continue,
            file => file.step(format_args!("open {}", path.display()))?,
        };
        let is_folder = fstat(&file)
            .is_ok_and(|found| SFlag::from_bits_truncate(found.st_mode) & SFlag::S_IFMT == SFlag::S_IFDIR);
        let rights = if is_folder { rights } else { rights & AccessFs::from_file(abi) };
        if !rights.is_empty() {
            ruleset = ruleset
                .add_rule(PathBeneath::new(file, rights))
                .step(format_args!("grant {}", path.display()))?;
        }
    }
    match ruleset.restrict_self().step("enforce Landlock")?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        status => Err(Error::setup("enforce Landlock", format!("{status:?}"))),
    }
}
