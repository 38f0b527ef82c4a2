//! The latest traces, each for its own caller alone.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::audit::Trace;
use crate::base::sync::lock;

pub(super) struct Traces {
    /// Oldest first.
    kept: Mutex<VecDeque<Kept>>,
    most: usize,
    lifetime: Duration,
}

struct Kept {
    caller: String,
    trace: Trace,
    since: Instant,
    created: Timestamp,
}

impl Traces {
    pub(super) fn new(most: usize, lifetime: Duration) -> Self {
        Self { kept: Mutex::default(), most, lifetime }
    }

    pub(super) fn keep(&self, caller: String, trace: Trace) {
        let mut kept = self.fresh();
        kept.push_back(Kept { caller, trace, since: Instant::now(), created: Timestamp::now() });
        let oldest = (kept.len() > self.most).then(|| kept.pop_front());
        drop((kept, oldest));
    }

    /// With no id, the latest.
    pub(super) fn find(&self, caller: &str, id: Option<&str>) -> Option<(Trace, Timestamp)> {
        let fits = |kept: &&Kept| {
            kept.caller == caller && id.is_none_or(|id| kept.trace.run_id == id || kept.trace.id() == id)
        };
        self.fresh().iter().rfind(fits).map(|kept| (kept.trace.clone(), kept.created))
    }

    fn fresh(&self) -> MutexGuard<'_, VecDeque<Kept>> {
        let mut kept = lock(&self.kept);
        while kept.pop_front_if(|oldest| oldest.since.elapsed() > self.lifetime).is_some() {}
        kept
    }
}
