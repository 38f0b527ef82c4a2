//! `allow` for a guard that is running.

use std::io::{self, IsTerminal};
use std::path::Path;

use serde_json::json;
use skillbridge_authoring::allow::UserPolicy;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_guard::control::{self, Grant, Refused, Status};
use skillbridge_runtime::{Error, is_protected_beneath};
use skillbridge_skill::ledger::Want;

use crate::cli::exit::{Outcome, SUCCESS};
use crate::cli::output::{BOLD, GOOD, Output, Stream, WARNING};

pub(in crate::cli) struct Asked<'a> {
    pub(in crate::cli) guard: Option<&'a str>,
    pub(in crate::cli) is_lasting: bool,
    pub(in crate::cli) wants: Vec<Want>,
}

/// `None` if no guard is running, and none was asked for.
pub(in crate::cli) fn run(asked: Asked, out: &mut Output) -> Option<Outcome> {
    let running = control::running();
    let is_meant = !running.is_empty() || asked.guard.is_some() || asked.is_lasting;
    is_meant.then(|| allow(choose(running, asked.guard, &out.base)?, asked, out))
}

fn choose(mut running: Vec<Status>, named: Option<&str>, here: &Path) -> Result<Status, Error> {
    running.retain(|guard| named.is_none_or(|named| guard.id == named || guard.name == named));
    if running.iter().any(|guard| here.starts_with(&guard.workspace)) {
        running.retain(|guard| here.starts_with(&guard.workspace));
    }
    if running.len() > 1 {
        let all: Vec<_> = running
            .iter()
            .map(|guard| format!("{} ({} in {})", guard.id, guard.name, guard.workspace.display()))
            .collect();
        let message = format!("several guards are running: {}", all.join(", "));
        return Err(Error::NotFound(Problem::new("guard.ambiguous", message, "name one with --guard ID")));
    }
    running.pop().ok_or_else(|| {
        Error::NotFound(Problem::new(
            "guard.not_found", "no such guard is running", "start one, or name a skill",
        ))
    })
}

fn allow(mut guard: Status, Asked { mut is_lasting, wants, .. }: Asked, out: &mut Output) -> Outcome {
    let mut grant = Grant::default();
    let asks = wants.is_empty() && io::stdin().is_terminal() && !out.is_json();
    for want in wants {
        match want {
            Want::Host(host) => grant.hosts.push(host),
            Want::Write(file) if is_grantable(&file, &guard.workspace) => grant.files.push(file),
            other => {
                let message = format!("a running guard cannot be allowed to {other}");
                let remedy = "it takes a host, or a protected file of its workspace that is no policy or skill; name a skill to allow that skill";
                return Err(Error::Usage(Problem::new("grant.invalid", message, remedy)));
            }
        }
    }
    if !out.is_json() {
        out.print(
            Stream::Err,
            BOLD,
            &format!("guard {}", guard.id),
            format_args!(": {} in {}", guard.name, guard.workspace.display()),
        );
    }
    if asks {
        for want in guard.refused.iter().filter_map(|refused| want_for(refused, &guard.workspace)) {
            match want {
                _ if !out.confirm(&format!("May {} {want}?", guard.name)) => {}
                Want::Host(host) => grant.hosts.push(host),
                Want::Write(file) => grant.files.push(file),
                _ => {}
            }
        }
        is_lasting =
            is_lasting || (grant.hosts.len() + grant.files.len() > 0 && out.confirm("In later runs too?"));
    }
    let granted: Vec<_> = grant
        .hosts
        .iter()
        .cloned()
        .map(Want::Host)
        .chain(grant.files.iter().cloned().map(Want::Write))
        .collect();
    let mut saved = None;
    if !granted.is_empty() {
        let user = is_lasting.then(UserPolicy::read).transpose().map_err(Error::Policy)?;
        let policy = user
            .as_ref()
            .map(|user| user.with_guard(&guard.name, &grant.hosts, &grant.files))
            .transpose()
            .map_err(Error::Policy)?;
        let lost = |error| {
            Error::NotFound(Problem::new(
                "guard.not_found",
                format!("the guard does not answer: {error}"),
                "see whether it has ended",
            ))
        };
        guard = control::ask(&guard.id, &grant).map_err(lost)?;
        if let Some(why) = guard.error {
            return Err(Error::Usage(Problem::new("grant.invalid", "the guard was given nothing", why)));
        }
        if let Some((user, policy)) = user.zip(policy) {
            files::replace(&user.file, policy.as_bytes()).map_err(|error| {
                let message = format!("the grant holds for this run, and cannot be saved: {error}");
                Error::Store(Problem::new("policy.unwritable", message, "make the folder writable"))
            })?;
            saved = Some(user.file);
        }
    }
    report(&guard, &granted, saved.as_deref(), out);
    Ok(SUCCESS)
}

/// Through a policy, a lock or a skill, the agent could give itself more.
fn is_grantable(file: &Path, workspace: &Path) -> bool {
    let is_ours = file.iter().any(|name| name == ".skillbridge" || name == "skillbridge.lock");
    let is_of_skills = file.ancestors().any(skillbridge_base::places::is_agent_skill_folder);
    file.starts_with(workspace) && !file.is_dir() && !is_ours && !is_of_skills
}

/// What would lift a refusal while the guard runs.
fn want_for(Refused { skill, kind, target, .. }: &Refused, workspace: &Path) -> Option<Want> {
    let file = Path::new(target);
    match &**kind {
        _ if skill.is_some() => None,
        "host" => Some(Want::Host(target.clone())),
        "request" => {
            Some(Want::Host(skillbridge_policy::HttpRequest::parse(target).ok()?.endpoint.to_string()))
        }
        "write" if is_grantable(file, workspace) && is_protected_beneath(workspace, file) => {
            Some(Want::Write(file.into()))
        }
        _ => None,
    }
}

pub(super) fn describe(Refused { skill, kind, target, .. }: &Refused, out: &Output) -> String {
    let target = if target.starts_with('/') {
        out.path(target.as_ref()).display().to_string()
    } else {
        target.clone()
    };
    format!("{kind} {target}{}", skill.as_ref().map(|skill| format!(" (skill {skill})")).unwrap_or_default())
}

fn report(guard: &Status, granted: &[Want], saved: Option<&Path>, out: &mut Output) {
    if out.is_json() {
        return out.json(&json!({ "ok": true, "guard": guard, "granted": granted, "policy": saved.map(Path::to_string_lossy) }));
    }
    granted.iter().for_each(|want| {
        out.print(Stream::Out, GOOD, "allowed", format_args!(": {} may {want}", guard.name))
    });
    match saved {
        Some(file) => out.line(format_args!("This is in {}, and holds for later runs too.", file.display())),
        None if !granted.is_empty() => out.line("This holds until the guard ends. --always keeps it."),
        None if guard.refused.is_empty() => out.line("It has been refused nothing."),
        None => {}
    }
    for refused in guard.refused.iter().filter(|_| granted.is_empty()) {
        let remedy = match (want_for(refused, &guard.workspace), &refused.skill) {
            (Some(want), _) => format!("skillbridge allow --guard {} {}", guard.id, want.flag()),
            (None, Some(skill)) => format!("skillbridge allow {}", shell_word(skill)),
            (None, None) => refused.hint.clone(),
        };
        out.print(Stream::Out, WARNING, "refused", format_args!(": {}", describe(refused, out)));
        out.print(Stream::Out, BOLD, "  to allow", format_args!(": {remedy}"));
    }
}
