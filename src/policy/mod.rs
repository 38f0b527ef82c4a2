//! Policy: layers of YAML and Cedar, the gate that evaluates them, and the permits that it gives.
//!
//! ```text
//! layer ─▶ settings ─┐
//!   └────▶ standing ─┼─▶ facts ─▶ Cedar ─▶ Decision, and a Permit if it allows
//!          grants ───┘
//! ```
//!
//! The Rust code here works out facts and explains answers. Only Cedar allows or denies.

mod adopt;
pub(crate) mod approval;
mod authorize;
mod callers;
pub(crate) mod cases;
mod cedar;
mod ceiling;
mod checks;
mod confinement;
mod decision;
mod document;
pub(crate) mod effective;
mod explain;
mod facts;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod gate;
mod grants;
mod host;
mod layer;
mod listing;
mod material;
mod memo;
pub(crate) mod nodes;
mod of_case;
mod origin;
mod permit;
mod review;
mod seat;
mod selector;
mod settings;
pub(crate) mod shape;
mod sources;
mod stack;
mod standing;
mod suggest;
mod watch;
mod workers;

pub(crate) use adopt::{NewWaiver, add_waivers};
pub(crate) use callers::{Bearer, Caller};
pub(crate) use cedar::parse_ahead;
pub(crate) use confinement::{Confinement, Route};
pub use decision::{Action, DecidingPolicy, Decision};
pub(crate) use document::SENSITIVE_FILE_RULE;
pub(crate) use gate::{Gate, Launch, Ruling, Subject};
pub(crate) use grants::Grants;
pub(crate) use host::{Endpoint, is_private};
pub(crate) use layer::{Flags, Layer, MAX_FILE_BYTES};
pub(crate) use listing::{FOLDER, found_above, holds_policy, project_file};
pub(crate) use material::Purpose;
pub(crate) use of_case::CasePolicy;
pub use origin::Origin;
pub(crate) use permit::{Handover, Permit, Placement, Read, Run};
pub(crate) use selector::Identity;
pub(crate) use settings::Log;
pub(crate) use shape::json_schema;
pub(crate) use sources::Sources;
pub(crate) use stack::Stack;
pub(crate) use standing::{Audience, Standing};
pub(crate) use suggest::{Addition, Draft, Suggestion};
pub(crate) use watch::Watch;
pub(crate) use workers::{Configuration, Errand, Post, TOOL_KINDS, ToolUse, worker_name};
