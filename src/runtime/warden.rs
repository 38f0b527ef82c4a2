//! Stands for the gate while a run lasts: it answers a worker's requests, and tells what was refused.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;
use skillbridge_sandbox::{Access, Profile, Refusal, is_shared_device, is_system_path};

use super::denials::{self, Background};
use super::egress::Egress;
use super::recorder::Recorder;
use super::workspace::{self, Survey};
use super::{Change, Denial};
use crate::base::digest::Digest;
use crate::base::files;
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::policy::{Confinement, Decision, Endpoint, Gate, Post, ToolUse};
use crate::scan::RuleSet;

const MAX_REFUSALS: usize = 100;
/// A key is known by its shape only if it is whole, and none is longer.
const MAX_HELD_BYTES: usize = 16 << 10;

pub(crate) struct Warden {
    pub(super) gate: Arc<Gate>,
    pub(super) rules: Arc<RuleSet>,
    pub(super) recorder: Arc<Recorder>,
    pub(super) confinement: Arc<Confinement>,
    pub(super) profile: Profile,
    pub(super) background: Background,
    pub(super) egress: Egress,
    pub(super) survey: Mutex<Survey>,
    /// The identity of the folder in which it started.
    pub(super) folder: Option<String>,
    /// The scratch folder and the home, which are no grant.
    pub(super) own: Vec<PathBuf>,
    pub(crate) post: Option<Post>,
    /// What policy would have given it, or it asked for, and why it went without.
    pub(crate) withheld: Vec<String>,
    pub(super) told: Mutex<Told>,
}

#[derive(Default)]
pub(super) struct Told {
    /// Not yet told.
    refusals: Vec<Refusal>,
    connections: usize,
    changes: Vec<Change>,
}

/// What a request for permission says that the tool will reach.
pub(crate) enum Target {
    Read(PathBuf),
    Write(PathBuf),
    Url(String),
}

impl Warden {
    /// The one decision on a request, once it is in every audit log.
    pub(crate) fn permit(&self, task: &str, tool: &ToolUse, targets: &[Target]) -> Result<(), Box<Decision>> {
        let beyond = targets.iter().find_map(|target| match target {
            Target::Read(path) => self.denial_of(path, Access::Read),
            Target::Write(path) => self.denial_of(path, Access::Write),
            Target::Url(url) => {
                let url = reqwest::Url::parse(url).ok()?;
                let endpoint = Endpoint::parse(url.host_str()?, url.port_or_known_default()).ok()?;
                self.confinement.connect(&endpoint, &|_| Ok(Vec::new())).outcome.err().map(|denial| *denial)
            }
        });
        let (worker, tier) = (self.confinement.worker().unwrap_or_default(), self.profile.tier);
        let words: Vec<_> = [&tool.title].into_iter().chain(&tool.command).cloned().collect();
        let mut details = self.recorder.launch(tier, None, &words);
        details.extend([("worker".into(), worker.into()), ("taskId".into(), task.into())]);
        let ruling = self.gate.use_tool(worker, tier, tool, beyond.as_ref());
        self.recorder.admit(ruling, details).outcome.map(drop)
    }

    fn denial_of(&self, path: &Path, needed: Access) -> Option<Decision> {
        let path = files::real(&self.profile.cwd.join(path));
        if self.own.iter().any(|own| path.starts_with(own)) || is_shared_device(&path) {
            return None;
        }
        let grant = path.ancestors().find(|above| self.profile.grants.contains_key(*above));
        let has =
            if grant.is_none() && is_system_path(&path) { Access::Read } else { self.profile.access(&path) };
        let decision = self.confinement.about_path(&path, needed == Access::Write);
        let decision = match grant {
            _ if has < needed => path
                .ancestors()
                .find_map(|above| self.background.limited.get(above))
                .cloned()
                .unwrap_or(decision),
            // No tier can keep a protected name from being made, but it need not be agreed to.
            Some(grant) if needed == Access::Write && workspace::is_protected_beneath(grant, &path) => {
                self.confinement.about_guarded(&path)
            }
            // An interpreter, or the system's own files.
            _ if !decision.is_forbidden() => return None,
            _ => decision,
        };
        (!decision.allowed).then_some(decision)
    }

    pub(super) fn refused(&self, refusal: &Refusal) {
        let refusals = &mut lock(&self.told).refusals;
        if refusals.len() < MAX_REFUSALS && !refusals.contains(refusal) && *refusal != Refusal::Datagram {
            refusals.push(refusal.clone());
        }
    }

    /// What was refused and which protected names changed since the last task, now that it is on record.
    pub(crate) fn end_task(
        &self,
        task: &str,
        status: &str,
    ) -> (Vec<Denial>, Vec<Change>, Result<(), Problem>) {
        let (all, mut told) = (lock(&self.survey).changes(), lock(&self.told));
        let (refusals, connections) =
            (std::mem::take(&mut told.refusals), self.egress.decisions_from(told.connections));
        told.connections += connections.len();
        let mut changes: Vec<_> =
            all.iter().filter(|change| !told.changes.contains(change)).cloned().collect();
        told.changes = all;
        drop(told);
        let mut denials =
            denials::explain(&refusals, &connections, &self.profile, &self.background, &self.confinement);
        let recorded = self.recorder.outcome("task_ended", || {
            let mut record = self.recorder.conduct(&denials, &changes);
            record.extend([("taskId".into(), json!(task)), ("status".into(), json!(status))]);
            record.into()
        });
        let texts = denials.iter_mut().flat_map(|denial| [&mut denial.target, &mut denial.hint]);
        texts
            .chain(changes.iter_mut().map(|change| &mut change.path))
            .for_each(|text| *text = self.clean(text));
        (denials, changes, recorded)
    }

    /// Whether a new process would be given the same folder, and be kept from the same things in it.
    pub(crate) fn is_up_to_date(&self) -> bool {
        self.folder == files::identity(&self.profile.cwd) && lock(&self.survey).still_holds()
    }

    /// Of the policy under which it started.
    pub(crate) fn policy_digest(&self) -> Digest {
        self.gate.digest()
    }

    /// Without the secrets that policy names, and the keys that the scanner knows by their shape.
    pub(crate) fn clean(&self, text: &str) -> String {
        self.clean_start(&mut text.into(), true)
    }

    /// The same for text that comes in pieces. What may be the start of a secret stays in `pending`.
    pub(crate) fn clean_start(&self, pending: &mut String, is_end: bool) -> String {
        let lines = pending.rfind('\n').map_or(0, |at| at + 1);
        let words = || pending.rfind(' ').map_or(pending.len(), |at| at + 1);
        let end = match pending.len() - lines {
            _ if is_end => pending.len(),
            0..MAX_HELD_BYTES => lines,
            _ => words(),
        };
        let (clean, held) =
            self.recorder.redactor().redact(pending.as_bytes().get(..end).unwrap_or_default(), is_end);
        pending.drain(..pending.floor_char_boundary(end - held.len()));
        self.rules.mask(&String::from_utf8_lossy(&clean))
    }
}
