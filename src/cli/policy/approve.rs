//! `policy approve` and `policy revoke`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_install::location;
use skillbridge_policy::approval::{self, Candidate, Record};
use skillbridge_policy::{Layer, found_above, holds_policy};
use skillbridge_runtime::Error;
use skillbridge_skill::is_skill_folder;

use crate::cli::exit::{Outcome, SUCCESS};
use crate::cli::output::{BOLD, GOOD, Output, Stream};

pub(super) fn run(path: &Path, yes: bool, out: &mut Output) -> Outcome {
    let project = location::project_of(path);
    let stores = location::outside(&project).map_err(Error::Store)?;
    let candidate = match nearest_layer(path) {
        Err(Error::NotFound(_)) if !stores.is_empty() => None,
        layer => Some(Candidate::new(layer?).map_err(Error::Policy)?),
    };
    let record = candidate.as_ref().map(|candidate| Record::of(candidate.layer()));
    let (place, digest) =
        record.map_or((project.to_string_lossy().into(), None), |record| (record.path, Some(record.digest)));
    let removals = candidate
        .as_ref()
        .map(skillbridge_authoring::effective::removals)
        .transpose()
        .map_err(Error::Policy)?;
    let removals = removals.unwrap_or_default();
    let mut effects: Vec<_> = candidate.iter().flat_map(Candidate::grants).collect();
    effects.extend(
        stores.iter().map(|store| format!("skills are installed in, and removed from, {}", store.display())),
    );

    out.print(Stream::Err, BOLD, &place, if effects.is_empty() { " grants nothing." } else { " grants:" });
    effects.iter().for_each(|effect| out.print(Stream::Err, BOLD, "  - ", effect));
    if !removals.is_empty() {
        out.print(Stream::Err, BOLD, "Compared with the last approval, it no longer has:", "");
        removals.iter().for_each(|removal| out.print(Stream::Err, BOLD, "  - ", removal));
    }
    if !yes {
        confirm(out)?;
    }
    candidate.iter().try_for_each(Candidate::store).map_err(Error::Policy)?;
    if !stores.is_empty() {
        location::approve(&project, stores).map_err(Error::Store)?;
    }
    if out.is_json() {
        out.json(
            &json!({ "ok": true, "path": place, "digest": digest, "grants": effects, "removed": removals }),
        );
    } else {
        out.print(Stream::Out, GOOD, "approved", ": until any of its files changes");
    }
    Ok(SUCCESS)
}

/// The policy need not load, so that a broken one can be revoked too.
pub(super) fn revoke(path: &Path, out: &mut Output) -> Outcome {
    let mut nearest = None;
    for folder in folders_above(path)? {
        let was_approved = approval::revoke(&folder).map_err(Error::Policy)?;
        if was_approved || (holds_policy(&folder) && is_project(&folder)) {
            nearest = Some((folder, was_approved));
            break;
        }
    }
    let project = location::project_of(path);
    let had_stores = location::revoke(&project).map_err(Error::Store)?;
    let (folder, was_approved) =
        nearest.or(had_stores.then_some((project, true))).ok_or_else(|| no_policy(path))?;
    let was_approved = was_approved || had_stores;
    if out.is_json() {
        out.json(&json!({ "ok": true, "path": folder.to_string_lossy(), "revoked": was_approved }));
    } else {
        let verdict = if was_approved { "revoked" } else { "was not approved" };
        out.print(Stream::Out, GOOD, verdict, format_args!(": {}", out.path(&folder).display()));
    }
    Ok(SUCCESS)
}

/// Only the nearest: one further up, such as in `/tmp`, may be anyone's.
fn nearest_layer(path: &Path) -> Result<Layer, Error> {
    for folder in folders_above(path)?.iter().filter(|folder| is_project(folder)) {
        if let Some(layer) = Layer::found(folder, &[]).map_err(Error::Policy)? {
            return Ok(layer);
        }
    }
    Err(no_policy(path))
}

fn folders_above(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let start =
        path.canonicalize().map_err(|error| not_found(format!("cannot open {}: {error}", path.display())))?;
    Ok(found_above(if start.is_dir() { &start } else { start.parent().unwrap_or(&start) }))
}

/// A skill's own policy is never offered for approval.
fn is_project(folder: &Path) -> bool {
    !folder.parent().is_some_and(is_skill_folder)
}

fn no_policy(path: &Path) -> Error {
    not_found(format!("no policy outside a skill lies at or above {}", path.display()))
}

fn not_found(message: String) -> Error {
    let remedy = "run `skillbridge policy init` in the project, above its skills";
    Error::NotFound(Problem::new("policy.not_found", message, remedy))
}

fn confirm(out: &mut Output) -> Result<(), Error> {
    if !io::stdin().is_terminal() {
        return Err(Error::usage("there is no terminal to confirm on", "read the policy, then pass --yes"));
    }
    if out.confirm("Approve?") {
        return Ok(());
    }
    Err(Error::NotFound(Problem::new(
        "policy.declined", "the policy was not approved", "answer `y` to approve it",
    )))
}
