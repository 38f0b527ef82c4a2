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
mod cedar;
mod checks;
mod confinement;
mod decision;
mod document;
mod explain;
mod facts;
mod gate;
mod grants;
mod host;
mod layer;
mod nodes;
mod origin;
mod permit;
mod selector;
mod settings;
mod stack;
mod standing;
mod watch;

pub(crate) use adopt::{NewWaiver, add_waivers};
pub(crate) use confinement::{Confinement, Route};
pub use decision::{Action, Decision};
pub(crate) use document::SENSITIVE_FILE_RULE;
pub(crate) use facts::Caller;
pub(crate) use gate::{Gate, Launch, Ruling, Subject};
pub(crate) use grants::Grants;
pub(crate) use host::Endpoint;
pub(crate) use layer::{Flags, Layer, found_above, project_file};
pub use origin::Origin;
pub(crate) use permit::{Permit, Read, Run};
pub(crate) use stack::Stack;
pub(crate) use standing::{Audience, Standing};
pub(crate) use watch::Watch;
