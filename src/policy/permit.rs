//! Proof that the gate allowed one action.

use skillbridge_sandbox::{Access, Limits, Resolved};

use super::gate::Seal;
use crate::base::digest::Digest;
use crate::skill::File;

/// Only the gate can make one, it cannot be copied, and acting uses it up. It carries everything
/// that was decided on, so the action has no other place to take a path or an argument from.
#[derive(Debug)]
#[must_use]
pub(crate) struct Permit<T> {
    digest: Digest,
    action: T,
}

/// Serving one file to the caller.
#[derive(Debug)]
pub(crate) struct Read {
    pub(crate) file: File,
}

/// Running one script once.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) script: File,
    pub(crate) args: Vec<String>,
    /// The files of its skill that the script may see.
    pub(crate) files: Vec<File>,
    /// Each folder comes before what lies in it.
    pub(crate) paths: Vec<(Resolved, Access)>,
    pub(crate) variables: Vec<String>,
    pub(crate) limits: Limits,
}

impl<T> Permit<T> {
    pub(super) fn new(_: Seal, digest: Digest, action: T) -> Self {
        Self { digest, action }
    }

    /// Gives up the action, if this is the skill that it was allowed for.
    pub(crate) fn redeem(self, skill: &crate::skill::Snapshot) -> Result<T, crate::base::problem::Problem> {
        if self.digest == skill.digest {
            Ok(self.action)
        } else {
            Err(crate::skill::changed("the skill", &"its digest differs"))
        }
    }
}
