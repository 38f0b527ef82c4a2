//! The latest traces. A caller can read only its own.

use std::time::Duration;

use jiff::Timestamp;
use skillbridge_runtime::trace::Trace;
use uuid::Uuid;

use crate::serve::Cache;

pub(super) struct Traces(Cache<Uuid, (String, Trace, Timestamp)>);

impl Traces {
    pub(super) fn new(capacity: usize, lifetime: Duration) -> Self {
        Self(Cache::new(capacity, lifetime))
    }

    pub(super) fn keep(&self, request: Uuid, caller: String, trace: Trace) {
        self.0.insert(request, (caller, trace, Timestamp::now()), 1);
    }

    /// The caller's trace with this id, or else its latest, and the time at which it was stored.
    pub(super) fn find(&self, caller: &str, id: Option<&str>) -> Option<(Trace, Timestamp)> {
        let found = self.0.find_newest(|(owner, trace, _)| {
            owner == caller && id.is_none_or(|id| trace.run_id == id || trace.id() == id)
        });
        found.map(|(_, trace, created)| (trace, created))
    }
}
