//! One request: any number of actions, in one trace.

use serde_json::json;
use skillbridge_base::words::count;
use skillbridge_policy::{Bearer, Caller};

use crate::listing::Listing;
use crate::runtime::Runtime;
use crate::trace::Trace;

impl Runtime {
    /// Begins a request, which has a trace of its own.
    pub fn request(&self) -> Request {
        let request = Request::new(self.clone(), self.config.caller.clone(), Trace::new());
        Request { bearer: self.config.bearer.clone(), ..request }
    }

    /// The same for another `Caller`, who is in the groups that the policy's `callers` gives that name.
    pub fn request_as(&self, caller: &str) -> Request {
        self.request_of(&Bearer { name: caller.into(), token: None }, uuid::Uuid::new_v4())
    }

    #[doc(hidden)]
    pub fn request_of(&self, bearer: &Bearer, trace_id: uuid::Uuid) -> Request {
        let caller = Caller::new(self.config.caller.surface, &bearer.name, Vec::new());
        let request = Request::new(self.clone(), caller, Trace::with_id(trace_id));
        Request { bearer: bearer.token.map(|_| bearer.clone()), ..request }
    }
}

/// One request of a user or a model. It owns its trace, so requests cannot mix theirs.
#[derive(Debug)]
pub struct Request {
    pub(crate) runtime: Runtime,
    pub(crate) caller: Caller,
    /// The token by which the caller is known. It is checked again at each action.
    pub(crate) bearer: Option<Bearer>,
    /// The variables that it brings for a worker, any of which policy may call a secret.
    pub(crate) supplied: Supplied,
    pub(crate) trace: Trace,
    /// How many actions it has begun.
    pub(crate) steps: u64,
    pub(crate) span: tracing::Span,
    /// When a server took it in. Its first routing needs no policy that is newer than that.
    #[doc(hidden)]
    pub arrived: Option<std::time::Instant>,
}

#[derive(Default)]
pub(crate) struct Supplied(pub(crate) Vec<(String, String)>);

impl std::fmt::Debug for Supplied {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

impl Request {
    pub(crate) fn new(runtime: Runtime, caller: Caller, trace: Trace) -> Self {
        let trace = runtime.config.session.as_ref().map_or(trace, |session| Trace::with_id(session.trace_id));
        let Caller { name, surface, .. } = &caller;
        let span = tracing::info_span!(
            "request",
            skillbridge.trace_id = trace.run_id,
            skillbridge.caller = name,
            skillbridge.surface = surface
        );
        Self {
            runtime,
            caller,
            bearer: None,
            supplied: Supplied::default(),
            trace,
            steps: 0,
            span,
            arrived: None,
        }
    }

    /// What this request has done so far.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Adds an event of a server's own to the trace.
    #[doc(hidden)]
    pub fn note(&mut self, kind: &'static str, message: &str, details: serde_json::Value) {
        self.trace.event(kind, message, details);
    }

    #[doc(hidden)]
    pub fn take_trace(&mut self) -> Trace {
        std::mem::replace(&mut self.trace, Trace::with_id(uuid::Uuid::nil()))
    }

    /// Every skill, and what kept any from loading.
    pub fn list(&mut self) -> Listing {
        let current = self.runtime.current();
        let span =
            tracing::info_span!(parent: &self.span, "scan", skillbridge.skills = tracing::field::Empty);
        let roots: Vec<_> =
            current.state.catalog.roots.iter().map(|root| root.path.to_string_lossy()).collect();
        self.trace.event(
            "scan_start",
            format!("Scanning {}", count(roots.len(), "skill root")),
            json!({ "skillDirs": roots }),
        );
        let listing = span.in_scope(|| current.listing());
        span.record("skillbridge.skills", listing.skills.len());
        for (skill, finding) in
            listing.skills.iter().flat_map(|skill| skill.findings.iter().map(move |finding| (skill, finding)))
        {
            let metadata = json!({
                "skillName": skill.manifest.name,
                "resourcePath": finding.path,
                "severity": finding.severity,
                "category": finding.category,
                "match": finding.matched,
                "rule": finding.rule,
                "line": finding.line,
                "column": finding.column,
            });
            let message = format!("{}/{}:{}: {}", skill.id, finding.path, finding.line, finding.message);
            self.trace.event("policy_scan_finding", message, metadata);
        }
        let metadata = json!({ "skillCount": listing.skills.len(), "errorCount": listing.errors.len() });
        self.trace.event(
            "scan_complete",
            format!("Found {}", count(listing.skills.len(), "skill")),
            metadata,
        );
        listing
    }

    #[doc(hidden)]
    pub fn is_by_model(&self) -> bool {
        self.caller.by_model
    }

    /// Sets whether the following actions are chosen by a model, and not by the user.
    #[doc(hidden)]
    pub fn set_by_model(&mut self, by_model: bool) {
        self.caller.by_model = by_model;
    }

    /// Runs actions that a model or the router chose.
    #[doc(hidden)]
    pub fn by_model<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.caller.by_model, true);
        let result = act(self);
        self.caller.by_model = before;
        result
    }

    #[doc(hidden)]
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    #[doc(hidden)]
    pub fn caller_name(&self) -> &str {
        &self.caller.name
    }

    /// Another request of the same caller, for work that outlasts this one.
    #[doc(hidden)]
    pub fn sibling(&self) -> Self {
        let request = Self::new(self.runtime.clone(), self.caller.clone(), Trace::new());
        Self { bearer: self.bearer.clone(), ..request }
    }
}
