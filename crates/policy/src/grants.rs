//! The paths and variables that a run might be given, resolved on this machine before Cedar is asked about
//! each.

use std::path::{Path, PathBuf};

use cedar_policy::Effect;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::{Access, Resolved, resolve, resolve_so_far};
use skillbridge_base::words::excerpt;

use super::document::SkillEntry;
use super::host::HostPattern;
use super::linked_worktree::repository_parts;
use super::listing::FOLDER;
use super::nodes::{Field, Parsed};
use super::origin::{Origin, Sourced};
use super::rank::{Granted, LayerRank};
use super::{Action, Binding, PolicyEngine, SkillPolicy};

/// A path that a flag or an entry grants.
#[derive(Clone, Debug)]
pub struct PathGrant {
    pub path: PathBuf,
    pub access: Access,
    pub origin: Origin,
    /// The project whose file names the path.
    pub base: Option<PathBuf>,
}

/// A path to ask about.
#[derive(Debug)]
pub struct Candidate {
    pub(crate) resolved: Resolved,
    pub(crate) interest: Interest,
    /// The path as it was written, so that a policy that names it through a link still applies.
    pub(crate) spelling: PathBuf,
    pub exists: bool,
}

/// Why a path is asked about.
#[derive(Debug)]
pub(crate) enum Interest {
    /// A flag or an entry asks for it.
    Wanted(Granted<Access>),
    /// It belongs to the repository of a linked worktree that is wanted. It gets at most this access, and the
    /// run goes on without it.
    Implied(Granted<Access>),
    /// A `permit` names it. If it leads through a planted link, this holds the reason to refuse it.
    Permitted(Granted<Option<Problem>>),
    /// A `forbid` names it. Such a path can only lose access. Otherwise an unapproved `forbid` could make
    /// another layer's `permit` apply to it.
    Forbidden,
    /// It lies within one of the other paths and may get a different answer: a ceiling's folder, or an audit
    /// log.
    Within,
}

impl Candidate {
    pub(crate) fn wanted(&self) -> Option<&Granted<Access>> {
        if let Interest::Wanted(wanted) | Interest::Implied(wanted) = &self.interest {
            Some(wanted)
        } else {
            None
        }
    }

    /// The parts of this folder's repository, if it is a linked worktree and `others` do not cover them.
    fn implied(&self, others: &[Self]) -> Option<Vec<Self>> {
        let (wanted, parts) = (self.wanted()?, repository_parts(&self.resolved.canonical)?);
        let (common, _) = parts.first()?;
        let covers = |other: &Self| {
            common.starts_with(&other.resolved.canonical)
                && other.wanted().is_some_and(|other| other.value >= wanted.value)
        };
        let candidate = |(path, most): &(PathBuf, Access)| {
            let resolved = resolve(path).ok().filter(|resolved| resolved.canonical == *path)?;
            let granted =
                Granted { value: wanted.value.min(*most), origin: wanted.origin.clone(), rank: wanted.rank };
            Some(Self {
                resolved,
                interest: Interest::Implied(granted),
                spelling: path.clone(),
                exists: true,
            })
        };
        (!others.iter().any(covers)).then(|| parts.iter().filter_map(candidate).collect())
    }
}

/// A variable as one flag or entry grants it.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) is_secret: bool,
    pub(crate) binding: Option<Binding>,
}

impl Variable {
    pub(crate) fn plain(name: &str) -> Self {
        Self { name: name.into(), is_secret: false, binding: None }
    }
}

#[derive(Debug, Default)]
pub struct Grants {
    /// Each folder comes before what lies in it.
    pub(crate) paths: Vec<Candidate>,
    /// skillbridge's own folders, and the links that lead to them.
    pub(crate) protected: Vec<PathBuf>,
    /// The audit logs, and their archives.
    pub(crate) logs: Vec<PathBuf>,
    /// No grant may name the cache or lie in it. A wider one goes without it.
    pub(crate) cache: Option<PathBuf>,
    pub(crate) variables: Vec<Granted<Variable>>,
    pub(crate) hosts: Vec<Granted<HostPattern>>,
    pub(crate) ports: Vec<Granted<u16>>,
}

impl Grants {
    pub fn resolve(
        engine: &PolicyEngine,
        skill_policy: &SkillPolicy,
        logs: Vec<PathBuf>,
    ) -> Result<Self, Problem> {
        Self::of(engine, skill_policy.granting_entries(), logs)
    }

    pub fn of<'a>(
        engine: &PolicyEngine,
        entries: impl Iterator<Item = (&'a SkillEntry, LayerRank)>,
        logs: Vec<PathBuf>,
    ) -> Result<Self, Problem> {
        let (mut explicit, mut variables, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
        let entries: Vec<_> = entries.collect();
        for &(entry, rank) in &entries {
            for grant in &entry.paths {
                explicit.push((
                    grant,
                    grant.resolve_among(entries.iter().flat_map(|(entry, _)| &entry.paths))?,
                    rank,
                ));
            }
            for Sourced { value, origin } in entry.env.iter().cloned() {
                variables.push(Granted { value: Variable::plain(&value), origin, rank });
            }
            for Sourced { value, origin } in entry.secrets.iter().cloned() {
                let value = Variable { name: value.name, is_secret: true, binding: value.binding };
                variables.push(Granted { value, origin, rank });
            }
            hosts.extend(entry.hosts.iter().cloned().map(|Sourced { value, origin }| Granted {
                value,
                origin,
                rank,
            }));
        }
        let writable = explicit.iter().filter(|(grant, ..)| grant.access == Access::Write);
        let writable = writable.map(|(_, resolved, _)| resolved.canonical.clone());
        let writable: Vec<_> = writable.chain(writable_by_others(engine)).collect();
        let mut paths = Vec::new();
        for (grant, resolved, rank) in explicit {
            refuse_planted_link(&grant.origin, &resolved, writable.iter().chain(&grant.base))?;
            let interest =
                Interest::Wanted(Granted { value: grant.access, origin: grant.origin.clone(), rank });
            let exists = resolved.canonical.exists();
            paths.push(Candidate { resolved, interest, spelling: grant.path.clone(), exists });
        }
        let implied: Vec<_> = paths.iter().filter_map(|wanted| wanted.implied(&paths)).flatten().collect();
        paths.splice(..0, implied);
        let named = engine
            .own_policies()
            .flat_map(|(written, rank)| written.names("Path").map(move |path| (path, written, rank)));
        for (path, written, rank) in named {
            let resolved = resolve_so_far(path.as_ref()).map_err(|error| {
                Problem::new(
                    "grant.invalid",
                    format!("cannot resolve {path}, which a Cedar policy names: {error}"),
                    "mend the link",
                )
            })?;
            let interest = if written.policy.effect() == Effect::Permit {
                let value = refuse_planted_link(&written.origin, &resolved, writable.iter()).err();
                Interest::Permitted(Granted { value, origin: written.origin.clone(), rank })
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
            engine.layers().flat_map(|layer| layer.document.ceiling.folders()).map(|(folder, _)| folder);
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
        let spelt = engine
            .layers()
            .filter(|layer| layer.was_approved())
            .filter_map(|layer| layer.document.audit_path.as_ref());
        let links = spelt.filter_map(|log| resolve_so_far(&log.value).ok()).flat_map(|log| log.links);
        let protected = protected_paths().into_iter().chain(links.map(|link| link.path)).collect();
        let ports = entries.iter().flat_map(|&(entry, rank)| {
            entry.listen.iter().cloned().map(move |Sourced { value, origin }| Granted { value, origin, rank })
        });
        let cache =
            places::cache().filter(|_| !paths.is_empty()).map(|cache| skillbridge_base::files::real(&cache));
        Ok(Self { paths, protected, logs, cache, variables, hosts, ports: ports.collect() })
    }
}

impl PathGrant {
    pub(crate) fn parse(item: &Field, access: Access, base: &Path) -> Parsed<Self> {
        let (start, rest) =
            split_start(&item.text()?, base).map_err(|why| item.invalid(why, "write the whole path"))?;
        Ok(Self { path: start.join(rest), access, origin: item.origin(), base: Some(base.into()) })
    }

    /// A path that is granted for writing need not exist if it lies in a folder that `others` make writable.
    /// That is how a user lets a run create a protected name.
    pub fn resolve_among<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> Result<Resolved, Problem> {
        self.resolve().or_else(|problem| {
            let folders = others.into_iter().filter(|other| other.access == Access::Write);
            let mut folders =
                folders.filter_map(|other| other.resolve().ok()).filter(|found| found.canonical.is_dir());
            let is_within =
                |new: &Resolved| folders.any(|folder| new.canonical.starts_with(folder.canonical));
            resolve_so_far(&self.path)
                .ok()
                .filter(|_| self.access == Access::Write)
                .filter(is_within)
                .ok_or(problem)
        })
    }

    pub fn resolve(&self) -> Result<Resolved, Problem> {
        resolve(&self.path).map_err(|error| {
            let message = format!("cannot grant {}: {error}", self.path.display());
            self.origin.blame(Problem::new("grant.invalid", message, "create it first, or correct the path"))
        })
    }
}

/// The paths that a `permit` may let any script write, and those that a worker's task may write.
pub(crate) fn writable_by_others(engine: &PolicyEngine) -> impl Iterator<Item = PathBuf> {
    let workers =
        engine.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| layer.document.agents());
    let of_workers = writable(workers.flat_map(|worker| [&worker.workspaces, &worker.grants]));
    let permits = engine.own_policies().filter(|(written, _)| written.may_permit(Action::WritePath));
    let named = permits.flat_map(|(written, _)| written.names("Path"));
    named.filter_map(|path| Some(resolve_so_far(path.as_ref()).ok()?.canonical)).chain(of_workers)
}

pub(crate) fn writable<'a>(entries: impl Iterator<Item = &'a SkillEntry>) -> impl Iterator<Item = PathBuf> {
    let grants = entries.flat_map(|entry| &entry.paths).filter(|grant| grant.access == Access::Write);
    grants.filter_map(|grant| Some(grant.resolve().ok()?.canonical))
}

/// `write: [./out]` must not follow an `out` that a later commit, or a script, has turned into a
/// link to the home folder.
pub(crate) fn refuse_planted_link<'a>(
    origin: &Origin,
    resolved: &Resolved,
    folders: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Problem> {
    // A grant in a policy file is checked against links in any project. A flag is not, since whoever typed it
    // could see the link.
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

/// The repository that a path lies in, or else the working directory if the path lies there. A home folder
/// counts as neither.
fn project_of(path: &Path) -> Option<PathBuf> {
    let home = places::home().and_then(|home| home.canonicalize().ok()).unwrap_or("/".into());
    let above = || path.ancestors().skip(1).take_while(|folder| !home.starts_with(folder));
    let checkout =
        above().filter(|folder| [".git", FOLDER].iter().any(|mark| folder.join(mark).exists())).last();
    let cwd = std::env::current_dir().ok();
    checkout.or_else(|| above().find(|folder| Some(*folder) == cwd.as_deref())).map(Into::into)
}

/// Our own folders, whether or not they exist yet, and the links on the way to them.
pub fn protected_paths() -> Vec<PathBuf> {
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
pub fn split_start(text: &str, base: &Path) -> Result<(PathBuf, String), &'static str> {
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

pub fn variable(name: Sourced<String>) -> Result<Sourced<String>, Problem> {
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
