//! Layers of policy go in, and decisions come out. This crate starts nothing, and has no permit.
//!
//! ```text
//! layer ─▶ settings ─────┐
//!   ├────▶ skill_policy ─┼─▶ facts ─▶ Cedar ─▶ Decision, and a plan if it allows
//!   └────▶ grants ───────┘
//! ```
//!
//! The Rust code here works out facts and words the answers. Only Cedar allows or denies.
//! Start reading at [`PolicyEngine`].
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod activation_cache;
pub mod approval;
mod authorize;
mod callers;
mod case_policy;
pub mod cedar;
pub mod ceiling;
mod checks;
mod confinement;
mod decision;
pub mod document;
mod engine;
mod explain;
mod facts;
pub mod grants;
pub mod host;
pub mod layer;
mod linked_worktree;
pub mod listing;
pub mod loosening;
pub mod nodes;
pub mod origin;
mod plan;
pub mod rank;
mod request;
pub mod revoked;
mod risky_paths;
mod secret;
pub mod selector;
pub mod settings;
pub mod shadow;
pub mod shape;
pub mod signers;
mod skill_policy;
mod sources;
mod stack;
mod stray;
mod test_files;
mod variables;
mod watch;
mod workers;

pub use callers::{Bearer, Caller};
pub use case_policy::CasePolicy;
pub use cedar::parse_ahead;
pub use confinement::{Confinement, Route};
pub use decision::{Action, DecidingPolicy, Decision, Obstacle};
pub use document::{SENSITIVE_FILE_RULE, mirror_address};
pub use engine::{GUARD_SURFACE, Launch, PolicyEngine, Subject};
pub use grants::Grants;
pub use host::{Endpoint, is_private};
pub use layer::{Flags, Layer, MAX_FILE_BYTES};
pub use listing::{FOLDER, found_above, holds_policy, project_file};
pub use origin::Origin;
pub use plan::{BoundSecrets, Handover, PathRight, Placement, Read, Ruling, RunPlan};
pub use request::HttpRequest;
pub use risky_paths::risk_of;
pub use secret::{Binding, Secret};
pub use selector::Identity;
pub use settings::{Log, LogOwner};
pub use shape::json_schema;
pub use skill_policy::{Audience, Examined, SkillPolicy};
pub use sources::Sources;
pub use stack::Stack;
pub use test_files::TestUse;
pub use variables::{is_reserved_variable, is_set_by_sandbox, steers_programs};
pub use watch::Watch;
pub use workers::{Configuration, GuardRequest, TOOL_KINDS, TaskGrant, TaskRequest, ToolUse, worker_name};
