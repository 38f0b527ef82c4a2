//! The operator's approvals of found layers. Each is one file in the state folder, so that two
//! processes never have to merge a shared one.

use std::io;
use std::path::{Path, PathBuf};

use cedar_policy::Effect;
use serde::{Deserialize, Serialize};
use skillbridge_sandbox::Access;

use super::layer::{Authority, Layer};
use super::{Stack, settings};
use crate::base::files::{self, ReadError};
use crate::base::places;
use crate::base::problem::Problem;

const FORMAT_VERSION: u32 = 1;
const MAX_RECORD_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    version: u32,
    pub(crate) path: String,
    pub(crate) digest: String,
}

impl Record {
    pub(crate) fn of(layer: &Layer) -> Self {
        Self {
            version: FORMAT_VERSION,
            path: layer.folder.to_string_lossy().into(),
            digest: layer.digest.to_string(),
        }
    }
}

pub(super) fn file_for(folder: &Path) -> Option<PathBuf> {
    places::state_file("approvals", folder)
}

/// Whether the operator approved exactly these bytes in exactly this place.
#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
pub(super) fn holds_for(layer: &Layer) -> Result<bool, Problem> {
    let Some(file) = file_for(&layer.folder) else { return Ok(false) };
    // Going on without it could put the layer out of force, if it lies in a skill's folder.
    let damaged = |why: &dyn std::fmt::Display| {
        let message = format!("cannot read the approval of {}: {why}", layer.folder.display());
        Problem::new("policy.unreadable", message, "remove this file, and approve the policy again")
            .at(&*file)
    };
    match files::read(&file, MAX_RECORD_BYTES) {
        Err(ReadError::Io(error))
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(false)
        }
        Err(error) => Err(damaged(&error)),
        Ok(bytes) => {
            Ok(serde_json::from_slice::<Record>(&bytes).map_err(|error| damaged(&error))?
                == Record::of(layer))
        }
    }
}

/// A layer that has been checked as it will be once it is approved.
pub(crate) struct Candidate(Layer);

impl Candidate {
    pub(crate) fn new(layer: Layer) -> Result<Self, Problem> {
        let layer = Layer { authority: Authority::Approved, ..layer };
        Stack::check_alone(&layer)?;
        Ok(Self(layer))
    }

    pub(crate) fn layer(&self) -> &Layer {
        &self.0
    }

    pub(crate) fn store(&self) -> Result<(), Problem> {
        let failed = |why: &dyn std::fmt::Display| {
            Problem::new(
                "policy.state",
                format!("cannot store the approval: {why}"),
                "set XDG_STATE_HOME to a folder that you can write",
            )
        };
        let file = file_for(&self.0.folder).ok_or_else(|| failed(&"HOME is not set"))?;
        files::replace_with_json(&file, &Record::of(&self.0)).map_err(|error| failed(&error).at(&*file))
    }
}

/// Withdraws the approval of the layer in this `.skillbridge` folder. Returns whether it had one.
pub(crate) fn revoke(folder: &Path) -> Result<bool, Problem> {
    let Some(file) = file_for(folder) else { return Ok(false) };
    match std::fs::remove_file(&file) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => {
            let message = format!("cannot remove the approval: {error}");
            Err(Problem::new("policy.state", message, "make its folder writable").at(&*file))
        }
    }
}

/// What approval puts in force, a line each. Until then none of it counts.
pub(crate) fn effects(layer: &Layer) -> Vec<String> {
    let mut lines = settings::loosened(&layer.document);
    let skills = layer.document.skills.iter().filter_map(|entry| {
        Some((entry.selector.as_ref().filter(|selector| selector.is_anchored())?.describe(), entry))
    });
    let mut entries: Vec<_> = skills.collect();
    for worker in &layer.document.workers {
        let name = format!("worker `{}`", worker.name);
        lines.push(format!("{name} may be started"));
        let folders = worker.workspaces.paths.iter().map(|grant| files::real(&grant.path));
        lines.extend(folders.map(|folder| format!("{name} may be given any folder of {}", folder.display())));
        lines.extend(
            worker
                .switches()
                .filter(|(_, set)| set.value)
                .map(|(key, _)| format!("{name} has `{key}: true`")),
        );
        entries.extend([(name.clone(), &worker.grants), (name, &worker.config)]);
    }
    for (skill, entry) in entries {
        lines.extend(entry.trust.iter().map(|trust| format!("{skill} has trust `{}`", trust.value)));
        for grant in &entry.paths {
            let verb = if grant.access == Access::Write { "write" } else { "read" };
            let real = files::real(&grant.path);
            lines.push(format!("{skill} may {verb} {}", real.display()));
        }
        lines.extend(entry.env.iter().map(|name| format!("{skill} is given the variable {}", name.value)));
        lines.extend(entry.secrets.iter().map(|name| format!("{skill} is given the secret {}", name.value)));
        lines.extend(entry.hosts.iter().map(|host| format!("{skill} may connect to {}", host.value)));
    }
    for waiver in &layer.document.waivers {
        lines.push(format!(
            "{} is used despite `{}`: {}",
            waiver.selector.describe(),
            waiver.rule,
            waiver.reason
        ));
    }
    for caller in layer.document.callers.iter().flat_map(|callers| &callers.value) {
        lines.push(format!(
            "a token is accepted as the caller `{}`, in groups [{}]",
            caller.name,
            caller.groups.join(", ")
        ));
    }
    for written in layer.cedar.iter().filter(|written| written.policy.effect() == Effect::Permit) {
        lines.push(format!("Cedar: {}", written.plain()));
    }
    lines
}
