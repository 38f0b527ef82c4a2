//! Passes a running worker's permission requests to the gate, and reports what each of its tasks was refused.

use std::mem::discriminant;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::json;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Refusal;
use skillbridge_base::sync::lock;
use skillbridge_gate::{Fault, RunningJob, Target};
use skillbridge_policy::{Decision, Endpoint, TaskGrant, ToolUse};
use skillbridge_scan::RuleSet;

use crate::result::{Denial, conduct_record};
use crate::{ChangeReport, denials};

const MAX_REFUSALS: usize = 100;
/// The most text that is held back. A key is recognised only if it is whole, and none is longer than this.
const MAX_HELD_BYTES: usize = 16 << 10;

pub struct RunMonitor {
    pub(crate) job: Arc<RunningJob>,
    rules: Arc<RuleSet>,
    unreported_refusals: Mutex<Vec<Refusal>>,
    pub task_grant: Option<TaskGrant>,
    /// A warning for each grant or variable that the worker goes without.
    pub withheld: Vec<String>,
}

impl RunMonitor {
    pub(crate) fn new(job: Arc<RunningJob>, rules: Arc<RuleSet>, withheld: Vec<String>) -> Self {
        Self {
            task_grant: job.layout.task_grant.clone(),
            job,
            rules,
            unreported_refusals: Mutex::default(),
            withheld,
        }
    }

    /// The gate's decision on a request to use a tool, once it is in every audit log.
    pub fn permit(&self, task: &str, tool: &ToolUse, targets: &[Target]) -> Result<(), Box<Decision>> {
        self.job.authorize_tool(task, tool, targets)
    }

    pub(crate) fn note_refusal(&self, refusal: &Refusal) {
        let refusals = &mut *lock(&self.unreported_refusals);
        // A flood of one kind must not push out another.
        let alike = refusals.iter().filter(|known| discriminant(*known) == discriminant(refusal));
        if alike.count() < MAX_REFUSALS && !refusals.contains(refusal) && *refusal != Refusal::Datagram {
            refusals.push(refusal.clone());
        }
    }

    /// Records a task's end. Returns what was refused and what changed since the last task, and whether the
    /// record was written.
    pub fn end_task(&self, task: &str, status: &str) -> (Vec<Denial>, ChangeReport, Result<(), Problem>) {
        let mut changes = ChangeReport::new(self.job.take_changes(), &self.job.layout);
        let (refusals, traffic) =
            (std::mem::take(&mut *lock(&self.unreported_refusals)), self.job.take_traffic());
        let mut denials = denials::explain(&refusals, &traffic.decisions, &self.job.layout);
        // A task has no hints, so what failed on the network is listed here.
        let faults = traffic.faults.into_iter().filter(|(_, fault)| !matches!(fault, Fault::Unreachable(_)));
        denials.extend(faults.map(|(target, fault)| Denial {
            kind: "network",
            target,
            hint: fault.to_string(),
        }));
        let recorded = self.job.recorder.outcome("task_ended", || {
            let mut record = conduct_record(&denials, &changes.protected);
            record.extend([
                ("changeCount".into(), json!(changes.all.len())),
                ("undoId".into(), json!(changes.undo_id)),
            ]);
            record.extend([("taskId".into(), json!(task)), ("status".into(), json!(status))]);
            record.into()
        });
        let texts = denials.iter_mut().flat_map(|denial| [&mut denial.target, &mut denial.hint]);
        texts
            .chain(changes.protected.iter_mut().map(|change| &mut change.path))
            .for_each(|text| *text = self.clean(text));
        (denials, changes, recorded)
    }

    /// A guarded agent's home, and the folder with the copies of the user's settings.
    pub fn home_and_settings(&self) -> Option<(&Path, &Path)> {
        self.job.layout.home.as_deref().zip(self.job.layout.settings.as_deref())
    }

    pub fn tier(&self) -> &'static str {
        self.job.layout.profile.tier.name()
    }

    /// The value that the program gets, which for a bound secret is its placeholder.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.job.layout.profile.env.get(name)?.to_str().filter(|value| !value.is_empty())
    }

    /// What the program has been refused so far, without what programs merely probe for.
    pub fn refused(&self) -> Vec<Denial> {
        let mut refusals = lock(&self.unreported_refusals).clone();
        refusals.retain(|refusal| !denials::is_routine(refusal, &self.job.layout));
        let mut denials = denials::explain(&refusals, &self.job.decisions_so_far(), &self.job.layout);
        denials
            .iter_mut()
            .flat_map(|denial| [&mut denial.target, &mut denial.hint])
            .for_each(|text| *text = self.clean(text));
        denials
    }

    /// Why the program cannot reach a host now, if it cannot. The name is not looked up.
    pub fn denial_of_host(&self, endpoint: &Endpoint) -> Option<Decision> {
        self.job.confinement().connect(endpoint, &|_| Ok(Vec::new())).outcome.err().map(|denial| *denial)
    }

    /// Whether a guarded agent may now change this protected file.
    pub fn may_change(&self, file: &Path) -> bool {
        self.job.may_change(file)
    }

    /// What has changed since the last call. To `undo`, later changes are a further part of the run.
    pub fn take_changes(&self) -> ChangeReport {
        ChangeReport::new(self.job.take_changes(), &self.job.layout)
    }

    /// Whether a new process would be given the same folder.
    pub fn is_up_to_date(&self) -> bool {
        self.job.is_up_to_date()
    }

    /// The digest of the policy under which the worker started.
    pub fn policy_digest(&self) -> Digest {
        self.job.policy_digest()
    }

    /// The text without the secrets that policy names, and the keys that the scanner knows by their shape.
    pub fn clean(&self, text: &str) -> String {
        self.clean_start(&mut text.into(), true)
    }

    /// The same for text that comes in pieces. What may be the start of a secret stays in `pending`.
    pub fn clean_start(&self, pending: &mut String, is_end: bool) -> String {
        let lines = pending.rfind('\n').map_or(0, |at| at + 1);
        let words = || pending.rfind(' ').map_or(pending.len(), |at| at + 1);
        let end = match pending.len() - lines {
            _ if is_end => pending.len(),
            0..MAX_HELD_BYTES => lines,
            _ => words(),
        };
        let (clean, held) =
            self.job.recorder.redactor().redact(pending.as_bytes().get(..end).unwrap_or_default(), is_end);
        pending.drain(..pending.floor_char_boundary(end - held.len()));
        self.rules.mask(&String::from_utf8_lossy(&clean))
    }
}
