//! Proof that the gate allowed one action.

use std::sync::Arc;

use skillbridge_sandbox::{Access, Limits, Resolved, Tier};

use super::gate::Seal;
use super::{Configuration, Confinement, Decision, Post};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::skill::{File, Snapshot, changed};

/// Only the gate can make one, it cannot be copied, and acting uses it up. It carries everything
/// that was decided on, so the action has no other place to take a path or an argument from.
#[derive(Debug)]
#[must_use]
pub(crate) struct Permit<T> {
    /// That of the skill whose files the action uses, if it uses any.
    digest: Option<Digest>,
    action: T,
}

/// Serving one file to the caller.
#[derive(Debug)]
pub(crate) struct Read {
    pub(crate) file: File,
}

/// Giving an agent program, or a test, a copy of a skill's files.
#[derive(Debug)]
pub(crate) struct Handover {
    pub(crate) files: Vec<File>,
    /// Why each script that is not among them may not run.
    pub(crate) withheld: Vec<Decision>,
}

/// Putting a skill in this place of a store, or taking it from there.
#[derive(Debug)]
pub(crate) struct Placement {
    pub(crate) folder: std::path::PathBuf,
}

/// Running one script or command once.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) script: Option<File>,
    pub(crate) args: Vec<String>,
    /// The files of its skill that it may see.
    pub(crate) files: Vec<File>,
    /// Each folder comes before what lies in it.
    pub(crate) paths: Vec<PathRight>,
    pub(crate) variables: Vec<String>,
    /// A worker's.
    pub(crate) config: Vec<Configuration>,
    pub(crate) post: Option<Post>,
    pub(crate) limits: Limits,
    pub(crate) tier: Tier,
    /// Answers the questions that come up later.
    pub(crate) confinement: Arc<Confinement>,
}

#[derive(Debug)]
pub(crate) struct PathRight {
    pub(crate) path: Resolved,
    pub(crate) access: Access,
    /// The `forbid` that keeps it from more, if one does.
    pub(crate) limited_by: Option<Decision>,
}

impl<T> Permit<T> {
    pub(super) fn new(_: Seal, digest: Option<Digest>, action: T) -> Self {
        Self { digest, action }
    }

    /// Gives up the action, if this is the skill that it was allowed for.
    pub(crate) fn redeem(self, skill: Option<&Snapshot>) -> Result<T, Problem> {
        if self.digest == skill.map(|skill| skill.digest) {
            Ok(self.action)
        } else {
            Err(changed("the skill", &"its digest differs"))
        }
    }
}
