//! `policy approve`.

use std::io::{self, IsTerminal};
use std::path::Path;

use serde_json::json;

use super::args::Policy;
use super::output::{BOLD, GOOD, Output, Stream};
use super::{Outcome, SUCCESS};
use crate::base::problem::Problem;
use crate::policy::approval::{self, Candidate, Record};
use crate::policy::{Layer, found_above};
use crate::runtime::Error;
use crate::skill::is_skill_folder;

pub(super) fn run(command: &Policy, out: &mut Output) -> Outcome {
    let Policy::Approve { path, yes } = command;
    let candidate = Candidate::new(nearest_layer(path)?).map_err(Error::Policy)?;
    let (record, effects) = (Record::of(candidate.layer()), approval::effects(candidate.layer()));

    out.print(
        Stream::Err,
        BOLD,
        &record.path,
        if effects.is_empty() { " grants nothing." } else { " grants:" },
    );
    effects.iter().for_each(|effect| out.print(Stream::Err, BOLD, "  - ", effect));
    if !yes {
        confirm(out)?;
    }
    candidate.store().map_err(Error::Policy)?;
    if out.is_json() {
        out.json(&json!({ "ok": true, "path": record.path, "digest": record.digest, "grants": effects }));
    } else {
        out.print(Stream::Out, GOOD, "approved", ": until any of its files changes");
    }
    Ok(SUCCESS)
}

/// Only the nearest: one further up, such as in `/tmp`, may be anyone's.
fn nearest_layer(path: &Path) -> Result<Layer, Error> {
    let not_found = |message: String| {
        Error::NotFound(Problem::new(
            "policy.not_found",
            message,
            "write .skillbridge/policy.yaml in the project, above its skills",
        ))
    };
    let start =
        path.canonicalize().map_err(|error| not_found(format!("cannot open {}: {error}", path.display())))?;
    // A skill's own policy is never offered for approval.
    let is_project = |folder: &&std::path::PathBuf| !folder.parent().is_some_and(is_skill_folder);
    let start = if start.is_dir() { &start } else { start.parent().unwrap_or(&start) };
    for folder in found_above(start).iter().filter(is_project) {
        if let Some(layer) = Layer::found(folder).map_err(Error::Policy)? {
            return Ok(layer);
        }
    }
    Err(not_found(format!("no policy outside a skill lies at or above {}", start.display())))
}

fn confirm(out: &mut Output) -> Result<(), Error> {
    if !io::stdin().is_terminal() {
        return Err(Error::usage("there is no terminal to confirm on", "read the policy, then pass --yes"));
    }
    out.print(Stream::Err, BOLD, "Approve?", " [y/N]");
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    {
        return Ok(());
    }
    Err(Error::NotFound(Problem::new(
        "policy.declined",
        "the policy was not approved",
        "answer `y` to approve it",
    )))
}
