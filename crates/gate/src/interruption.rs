//! Ends runs early: one that its caller cancels, and all of them when the process gets a signal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use serde_json::json;
use skillbridge_base::sync::lock;

use crate::Recorder;

/// Ends runs from another thread. Clones are one and the same.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// One that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Kills each script that was given this, with all that it started. Its result has signal 9.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[doc(hidden)]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn flag(&self) -> &AtomicBool {
        &self.0
    }
}

/// How long a cancelled run may take to record its own outcome. It takes longer only if nobody reads its output.
const PATIENCE: Duration = Duration::from_secs(3);

struct Runs {
    active: Vec<(Arc<Recorder>, Cancel)>,
    is_stopping: bool,
}

static RUNS: Mutex<Runs> = Mutex::new(Runs { active: Vec::new(), is_stopping: false });
static ENDED: Condvar = Condvar::new();

/// Keeps a run on the list that [`end_all_runs`] waits for. Drop it once the run's outcome is recorded.
pub struct ActiveRun(Arc<Recorder>);

impl ActiveRun {
    pub fn begin(recorder: &Arc<Recorder>, cancel: &Cancel) -> Self {
        let mut runs = lock(&RUNS);
        if runs.is_stopping {
            cancel.cancel();
        }
        runs.active.push((recorder.clone(), cancel.clone()));
        Self(recorder.clone())
    }
}

impl Drop for ActiveRun {
    fn drop(&mut self) {
        lock(&RUNS).active.retain(|(recorder, _)| !Arc::ptr_eq(recorder, &self.0));
        ENDED.notify_all();
    }
}

/// For a process that is about to die of `signal`. When it returns, every run has an outcome, and no other starts.
pub fn end_all_runs(signal: i32) {
    let mut runs = lock(&RUNS);
    runs.is_stopping = true;
    runs.active.iter().for_each(|(_, cancel)| cancel.cancel());
    let waited = ENDED.wait_timeout_while(runs, PATIENCE, |runs| !runs.active.is_empty());
    for (recorder, _) in &waited.unwrap_or_else(PoisonError::into_inner).0.active {
        // There is nobody left to tell of a failure.
        let _ = recorder.outcome("killed", || json!({ "signal": signal }));
    }
}
