//! The paths and variables that a run might be given, resolved on this machine before the gate
//! is asked about each.

use std::path::{Path, PathBuf};

use skillbridge_sandbox::{Access, Resolved, resolve, resolve_so_far};

use super::host::HostPattern;
use super::origin::{Origin, Set};
use super::{Gate, Standing};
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
    /// What a flag or an entry asks for. A path that only a Cedar policy names has none.
    pub(super) wanted: Option<Set<Access>>,
    /// How it was spelt, so that a policy that names it through a link still applies.
    pub(super) spelling: PathBuf,
    pub(super) exists: bool,
}

#[derive(Debug)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) secret: bool,
    /// The flag or entry that asks for it, if one does.
    pub(super) origin: Option<Origin>,
}

#[derive(Debug)]
pub(crate) struct Grants {
    /// Each folder comes before what lies in it.
    pub(super) paths: Vec<Candidate>,
    /// skillbridge's own folders, and the links that lead to them.
    pub(super) protected: Vec<PathBuf>,
    pub(super) variables: Vec<Variable>,
    pub(super) hosts: Vec<Set<HostPattern>>,
}

impl Grants {
    pub(crate) fn resolve(gate: &Gate, standing: &Standing) -> Result<Self, Problem> {
        let entries: Vec<_> = standing.granting_entries().collect();
        let mut explicit = Vec::new();
        for grant in entries.iter().flat_map(|entry| &entry.paths) {
            let resolved = resolve(&grant.path).map_err(|error| {
                let message = format!("cannot grant {}: {error}", grant.path.display());
                grant.origin.blame(Problem::new(
                    "grant.invalid",
                    message,
                    "create it first, or correct the path",
                ))
            })?;
            explicit.push((grant, resolved));
        }
        for (grant, resolved) in &explicit {
            refuse_planted_link(grant, resolved, &explicit)?;
        }

        let explicit = explicit.into_iter().map(|(grant, resolved)| Candidate {
            resolved,
            wanted: Some(Set { value: grant.access, origin: grant.origin.clone() }),
            spelling: grant.path.clone(),
            exists: true,
        });
        let mut paths: Vec<_> = explicit.collect();
        for (path, _) in gate.named("Path") {
            let resolved = resolve_so_far(path.as_ref()).map_err(|error| {
                Problem::new(
                    "grant.invalid",
                    format!("cannot resolve {path}, which a Cedar policy names: {error}"),
                    "mend the link",
                )
            })?;
            paths.push(Candidate {
                exists: resolved.canonical.exists(),
                resolved,
                wanted: None,
                spelling: path.into(),
            });
        }
        paths.sort_by(|a, b| a.resolved.canonical.cmp(&b.resolved.canonical));

        let asked = entries.iter().flat_map(|entry| {
            entry.env.iter().map(|set| (set, false)).chain(entry.secrets.iter().map(|set| (set, true)))
        });
        let asked = asked.map(|(set, secret)| Variable {
            name: set.value.clone(),
            secret,
            origin: Some(set.origin.clone()),
        });
        let named = gate.named("Variable").map(|(name, _)| Variable { name, secret: false, origin: None });
        let hosts = entries.iter().flat_map(|entry| entry.hosts.iter().cloned()).collect();
        Ok(Self { paths, protected: protected_paths(), variables: asked.chain(named).collect(), hosts })
    }
}

/// `write: [./out]` must not follow an `out` that a later commit, or a script, has turned into a
/// link to the home folder.
fn refuse_planted_link(
    grant: &PathGrant,
    resolved: &Resolved,
    all: &[(&PathGrant, Resolved)],
) -> Result<(), Problem> {
    let writable =
        all.iter().filter(|(other, _)| other.access == Access::Write).map(|(_, other)| &other.canonical);
    for folder in writable.chain(&grant.base).filter(|folder| !resolved.canonical.starts_with(folder)) {
        if let Some(link) = resolved.links.iter().find(|link| link.path.starts_with(folder)) {
            let (link, target) = (link.path.display(), resolved.canonical.display());
            let message = format!("{link} is a link that leads out of {}, to {target}", folder.display());
            return Err(grant.origin.blame(Problem::new(
                "grant.invalid",
                message,
                format!("if that is meant, grant {target} itself"),
            )));
        }
    }
    Ok(())
}

/// Our own folders, whether or not they exist yet, and the links on the way to them.
fn protected_paths() -> Vec<PathBuf> {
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
