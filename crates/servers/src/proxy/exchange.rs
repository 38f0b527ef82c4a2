//! One client request, as the runtime sees it. The trace is stored when the last holder of the request drops it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde_json::Value;
use skillbridge_base::sync::lock;
use skillbridge_base::words::excerpt;
use skillbridge_policy::Bearer;
use skillbridge_runtime::{Operation, Prepared, Request};
use tokio::sync::OwnedSemaphorePermit;

use super::Proxy;
use super::failure::Failure;
use super::rounds::refusal;

/// How many of the user's latest messages are searched for the conversation's skill.
const USER_MESSAGES: usize = 32;

pub(super) struct Exchange {
    pub(super) proxy: Arc<Proxy>,
    /// Shared with any script that is still being killed.
    open: Arc<Open>,
}

struct Open {
    proxy: Arc<Proxy>,
    caller: Bearer,
    trace_id: uuid::Uuid,
    request: Mutex<Request>,
    has_run_a_script: AtomicBool,
}

/// A request that has been authenticated and holds a slot.
pub(super) struct Admitted {
    pub(super) caller: Bearer,
    pub(super) trace_id: uuid::Uuid,
    pub(super) _slot: OwnedSemaphorePermit,
    pub(super) _body_budget: Option<OwnedSemaphorePermit>,
}

impl Exchange {
    pub(super) fn begin(proxy: &Arc<Proxy>, Admitted { caller, trace_id, .. }: &Admitted) -> Self {
        let request = Mutex::new(proxy.runtime.request_of(caller, *trace_id));
        let open = Open {
            proxy: proxy.clone(),
            caller: caller.clone(),
            trace_id: *trace_id,
            request,
            has_run_a_script: AtomicBool::new(false),
        };
        Self { proxy: proxy.clone(), open: open.into() }
    }

    /// Routes the conversation, given the user's messages from the newest on.
    pub(super) async fn prepare(
        &self,
        newest_first: impl Iterator<Item = String>,
    ) -> Result<Prepared, Failure> {
        let mut user_messages: Vec<_> = newest_first.take(USER_MESSAGES).collect();
        user_messages.reverse();
        let (open, arrived) = (self.open.clone(), Instant::now());
        let prepare = move || {
            let Proxy { runtime, access, .. } = &*open.proxy;
            runtime.catch_up(arrived);
            access.confirm(&open.caller)?;
            let mut request = lock(&open.request);
            request.arrived = Some(arrived);
            request
                .prepare_conversation(&user_messages)
                .map_err(|error| Failure::unavailable(&error, runtime))
        };
        let prepared = if self.proxy.runtime.routes_by_words() {
            self.proxy.load.run_short(prepare).await??
        } else {
            self.proxy.load.work(false, move |_| prepare()).await??
        };
        self.proxy.metrics.routed(prepared.selected().is_some());
        Ok(prepared)
    }

    /// Whether policy would still let the model be given this skill.
    pub(super) fn is_on_offer(&self, skill: &str) -> bool {
        tokio::task::block_in_place(|| {
            lock(&self.open.request).by_model(|request| request.offer_of(skill, |_| ()).is_ok())
        })
    }

    /// Records that a script ran in an earlier attempt. A further retry might reach a replica that does not know.
    pub(super) fn note_earlier_script(&self) {
        self.open.has_run_a_script.store(true, Ordering::Relaxed);
    }

    /// Adds an event to the trace.
    pub(super) fn note(&self, kind: &'static str, message: &str, details: Value) {
        lock(&self.open.request).note(kind, message, details);
    }

    /// Adds a round's token counts to the trace.
    pub(super) fn note_usage(&self, usage: Option<&Value>) {
        let counts =
            usage.and_then(Value::as_object).into_iter().flatten().filter(|(_, count)| count.is_u64());
        let counts = counts.take(16).map(|(name, count)| (excerpt(name), count.clone())).collect();
        self.note("model_round", "The model answered", Value::Object(counts));
    }

    /// Calls a tool, and returns the text for the model.
    pub(super) async fn call(&self, name: String, arguments: Value) -> Result<String, Failure> {
        let (open, operation) =
            (self.open.clone(), Operation::named(&name).filter(|operation| *operation != Operation::Refresh));
        let is_script = operation == Some(Operation::RunScript);
        let call = move |cancel: &_| {
            let mut request = lock(&open.request);
            let result = operation.and_then(|_| request.call_tool(&name, &arguments, cancel));
            let has_run = request.trace().events.iter().any(|event| event.kind == "script_run_start");
            open.has_run_a_script.fetch_or(has_run, Ordering::Relaxed);
            open.proxy.metrics.called(is_script, result.as_ref().is_some_and(|result| !result.is_error));
            open.proxy.access.confirm(&open.caller)?;
            Ok(result.map_or_else(|| refusal("there is no such tool"), |result| result.text()))
        };
        self.proxy.load.work(is_script, call).await?
    }

    /// Ends the request. Call this before sending the last bytes, so that the client can then find its trace.
    pub(super) fn end<T>(self, result: Result<T, Failure>) -> Result<T, Failure> {
        let has_run = self.open.has_run_a_script.load(Ordering::Relaxed);
        result.map_err(|failure| if has_run { failure.not_to_be_retried() } else { failure })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let trace = self.request.get_mut().unwrap_or_else(PoisonError::into_inner).take_trace();
        self.proxy.traces.keep(self.trace_id, std::mem::take(&mut self.caller.name), trace);
    }
}
