//! The paths and variables that a run might be given, resolved on this machine before the gate
//! is asked about each.

use std::path::{Path, PathBuf};

use cedar_policy::Effect;
use skillbridge_sandbox::{Access, Resolved, resolve, resolve_so_far};

use super::document::SkillEntry;
use super::host::HostPattern;
use super::listing::FOLDER;
use super::nodes::{Field, Parsed};
use super::origin::{Origin, Set};
use super::seat::{Given, Seat};
use super::{Action, Gate, Standing};
use crate::base::places;
use crate::base::problem::Problem;
use crate::base::words::excerpt;

/// A path that a flag or an entry grants.
#[derive(Clone, Debug)]
pub(super) struct PathGrant {
    pub(super) path: PathBuf,
    pub(super) access: Access,
    pub(super) origin: Origin,
    /// The project whose file names the path.
    pub(super) base: Option<PathBuf>,
}

/// A path to ask about.
#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) resolved: Resolved,
    pub(super) interest: Interest,
    /// How it was spelt, so that a policy that names it through a link still applies.
    pub(super) spelling: PathBuf,
    pub(super) exists: bool,
}

/// Why a path is asked about.
#[derive(Debug)]
pub(super) enum Interest {
    /// A flag or an entry asks for it.
    Wanted(Given<Access>),
    /// A `permit` names it. With why it must not be given, if it leads through a planted link.
    Permitted(Option<Problem>),
    /// A `forbid` names it. That can only take away, or an unapproved one could draw on another layer's `permit`.
    Forbidden,
    /// It lies within one of the others and may fare differently: a ceiling's folder, or an audit log.
    Within,
}

impl Candidate {
    pub(super) fn wanted(&self) -> Option<&Given<Access>> {
        if let Interest::Wanted(wanted) = &self.interest { Some(wanted) } else { None }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Grants {
    /// Each folder comes before what lies in it.
    pub(super) paths: Vec<Candidate>,
    /// skillbridge's own folders, and the links that lead to them.
    pub(super) protected: Vec<PathBuf>,
    /// The audit logs, and their archives.
    pub(super) logs: Vec<PathBuf>,
    /// Each with whether it is a secret.
    pub(super) variables: Vec<Given<(String, bool)>>,
    pub(super) hosts: Vec<Given<HostPattern>>,
}

impl Grants {
    pub(crate) fn resolve(gate: &Gate, standing: &Standing, logs: Vec<PathBuf>) -> Result<Self, Problem> {
        Self::of(gate, standing.granting_entries(), logs)
    }

    pub(super) fn of<'a>(
        gate: &Gate,
        entries: impl Iterator<Item = (&'a SkillEntry, Seat)>,
        logs: Vec<PathBuf>,
    ) -> Result<Self, Problem> {
        let (mut explicit, mut variables, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, seat) in entries {
            for grant in &entry.paths {
                explicit.push((grant, grant.resolve()?, seat));
            }
            for (names, is_secret) in [(&entry.env, false), (&entry.secrets, true)] {
                let given = |name: &Set<String>| Given {
                    value: (name.value.clone(), is_secret),
                    origin: name.origin.clone(),
                    seat,
                };
                variables.extend(names.iter().map(given));
            }
            hosts.extend(entry.hosts.iter().cloned().map(|Set { value, origin }| Given {
                value,
                origin,
                seat,
            }));
        }
        let writable = explicit.iter().filter(|(grant, ..)| grant.access == Access::Write);
        let writable = writable.map(|(_, resolved, _)| resolved.canonical.clone());
        let writable: Vec<_> = writable.chain(writable_by_others(gate)).collect();
        let mut paths = Vec::new();
        for (grant, resolved, seat) in explicit {
            refuse_planted_link(&grant.origin, &resolved, writable.iter().chain(&grant.base))?;
            let interest =
                Interest::Wanted(Given { value: grant.access, origin: grant.origin.clone(), seat });
            paths.push(Candidate { resolved, interest, spelling: grant.path.clone(), exists: true });
        }
        let named = gate
            .own_policies()
            .flat_map(|(written, _)| written.names("Path").map(move |path| (path, written)));
        for (path, written) in named {
            let resolved = resolve_so_far(path.as_ref()).map_err(|error| {
                Problem::new(
                    "grant.invalid",
                    format!("cannot resolve {path}, which a Cedar policy names: {error}"),
                    "mend the link",
                )
            })?;
            let interest = if written.policy.effect() == Effect::Permit {
                Interest::Permitted(refuse_planted_link(&written.origin, &resolved, writable.iter()).err())
            } else {
                Interest::Forbidden
            };
            paths.push(Candidate {
                exists: resolved.canonical.exists(),
                resolved,
                interest,
                spelling: path.into(),
            });
        }

        let ceilings =
            gate.layers().flat_map(|layer| layer.document.ceiling.folders()).map(|(folder, _)| folder);
        // A log is there by the time that a script starts, since the decision has been written to it.
        for path in ceilings.filter(|folder| folder.exists()).chain(&logs) {
            let is_within = paths.iter().any(|other| path.starts_with(&other.resolved.canonical));
            if let Some(resolved) = is_within.then(|| resolve_so_far(path).ok()).flatten()
                && resolved.canonical == *path
            {
                paths.push(Candidate {
                    resolved,
                    interest: Interest::Within,
                    spelling: path.clone(),
                    exists: true,
                });
            }
        }
        paths.sort_by(|a, b| a.resolved.canonical.cmp(&b.resolved.canonical));

        // A link on the way to a log could be pointed elsewhere.
        let spelt = gate
            .layers()
            .filter(|layer| layer.may_loosen())
            .filter_map(|layer| layer.document.audit_path.as_ref());
        let links = spelt.filter_map(|log| resolve_so_far(&log.value).ok()).flat_map(|log| log.links);
        let protected = protected_paths().into_iter().chain(links.map(|link| link.path)).collect();
        Ok(Self { paths, protected, logs, variables, hosts })
    }
}

impl PathGrant {
    pub(super) fn parse(item: &Field, access: Access, base: &Path) -> Parsed<Self> {
        let (start, rest) =
            split_start(&item.text()?, base).map_err(|why| item.invalid(why, "write the whole path"))?;
        Ok(Self { path: start.join(rest), access, origin: item.origin(), base: Some(base.into()) })
    }

    pub(super) fn resolve(&self) -> Result<Resolved, Problem> {
        resolve(&self.path).map_err(|error| {
            let message = format!("cannot grant {}: {error}", self.path.display());
            self.origin.blame(Problem::new("grant.invalid", message, "create it first, or correct the path"))
        })
    }
}

/// What a `permit` may let some script write, whichever skill it is for, and what any task of a worker may.
pub(super) fn writable_by_others(gate: &Gate) -> impl Iterator<Item = PathBuf> {
    let workers = gate.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| &layer.document.workers);
    let of_workers = writable(workers.flat_map(|worker| [&worker.workspaces, &worker.grants]));
    let permits = gate.own_policies().filter(|(written, _)| written.may_permit(Action::WritePath));
    let named = permits.flat_map(|(written, _)| written.names("Path"));
    named.filter_map(|path| Some(resolve_so_far(path.as_ref()).ok()?.canonical)).chain(of_workers)
}

pub(super) fn writable<'a>(entries: impl Iterator<Item = &'a SkillEntry>) -> impl Iterator<Item = PathBuf> {
    let grants = entries.flat_map(|entry| &entry.paths).filter(|grant| grant.access == Access::Write);
    grants.filter_map(|grant| Some(grant.resolve().ok()?.canonical))
}

/// `write: [./out]` must not follow an `out` that a later commit, or a script, has turned into a
/// link to the home folder.
pub(super) fn refuse_planted_link<'a>(
    origin: &Origin,
    resolved: &Resolved,
    folders: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Problem> {
    // A file's grant may lead through any project, whichever layer it is in. A flag is typed with the link in view.
    let projects = resolved
        .links
        .iter()
        .filter(|_| matches!(origin, Origin::File(_)))
        .filter_map(|link| project_of(&link.path));
    for folder in folders.cloned().chain(projects).filter(|folder| !resolved.canonical.starts_with(folder)) {
        if let Some(link) = resolved.links.iter().find(|link| link.path.starts_with(&folder)) {
            let (link, target) = (link.path.display(), resolved.canonical.display());
            let message = format!("{link} is a link that leads out of {}, to {target}", folder.display());
            return Err(origin.blame(Problem::new(
                "grant.invalid",
                message,
                format!("if that is meant, grant {target} itself"),
            )));
        }
    }
    Ok(())
}

/// The checkout that a path lies in, or else the working directory if it lies there. A home is neither.
fn project_of(path: &Path) -> Option<PathBuf> {
    let home = places::home().and_then(|home| home.canonicalize().ok()).unwrap_or("/".into());
    let above = || path.ancestors().skip(1).take_while(|folder| !home.starts_with(folder));
    let checkout =
        above().filter(|folder| [".git", FOLDER].iter().any(|mark| folder.join(mark).exists())).last();
    let cwd = std::env::current_dir().ok();
    checkout.or_else(|| above().find(|folder| Some(*folder) == cwd.as_deref())).map(Into::into)
}

/// Our own folders, whether or not they exist yet, and the links on the way to them.
pub(super) fn protected_paths() -> Vec<PathBuf> {
    let spell_out = |folder: PathBuf| {
        let Ok(resolved) = resolve_so_far(&folder) else { return vec![folder] };
        // A policy file that is itself a link, as dotfile managers make, is protected where it lies.
        let files = std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.path().canonicalize().ok());
        let links = resolved.links.into_iter().map(|link| link.path);
        links.chain(files).chain([resolved.canonical]).collect()
    };
    places::protected().into_iter().flat_map(spell_out).collect()
}

/// Splits a policy's path into the folder that it starts at and the rest.
pub(super) fn split_start(text: &str, base: &Path) -> Result<(PathBuf, String), &'static str> {
    let (mut start, mut rest) = match text.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            (places::home().ok_or("starts with `~`, but HOME is not set")?, rest)
        }
        Some(_) => return Err("names another user's home with `~`"),
        None if text.starts_with(['$', '%']) => {
            return Err("starts with a variable, and only `~` is expanded");
        }
        None if Path::new(text).is_absolute() => {
            (Path::new(text).ancestors().last().unwrap_or(base).into(), text)
        }
        None => (base.into(), text),
    };
    if let Ok(beneath) = Path::new(rest).strip_prefix(&start)
        && Path::new(text).is_absolute()
    {
        rest = beneath.to_str().unwrap_or(rest);
    }
    let mut segments = rest.split('/').filter(|segment| !matches!(*segment, "" | ".")).peekable();
    while segments.next_if_eq(&"..").is_some() {
        start.pop();
    }
    Ok((start, segments.collect::<Vec<_>>().join("/")))
}

pub(super) fn variable(name: Set<String>) -> Result<Set<String>, Problem> {
    if !name.value.is_empty() && name.value.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Ok(name);
    }
    // What follows `=` may be a secret.
    let shown =
        name.value.split_once('=').map_or(excerpt(&name.value), |(start, _)| format!("{}=…", excerpt(start)));
    let remedy = "give one name, such as TZ; its value comes from skillbridge's own environment";
    Err(name.origin.blame(Problem::new(
        "grant.invalid",
        format!("`{shown}` is not the name of a variable"),
        remedy,
    )))
}
