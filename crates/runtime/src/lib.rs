//! The library's API. It loads skills and policy, routes messages, takes each action to the gate, and
//! explains the result. Nothing here can allow an action.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod builder;
mod changes;
mod config;
mod decoys;
mod denials;
mod explain;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod hints;
mod inspection;
mod leftovers;
mod listing;
pub mod model;
mod monitor;
mod observe;
mod offer;
mod options;
mod path_masker;
mod prepared;
mod reload;
mod request;
mod result;
pub mod route;
mod routing;
mod run;
mod runtime;
mod scan_cache;
mod stamps;
mod state;
mod step;
mod store;
mod tools;
pub mod trace;
mod wants;
mod worker_setup;
mod workers;

pub use builder::RuntimeBuilder;
pub use changes::{Change, ChangeReport};
pub use decoys::TestEnvironment;
pub use explain::{ExplainRequest, Explanation};
pub use listing::{Listing, SkillInfo};
pub use monitor::RunMonitor;
pub use offer::Offer;
pub use options::RunOptions;
pub use prepared::{Candidate, Prepared};
pub use request::Request;
pub use result::{Denial, Hint, RunResult};
pub use runtime::Runtime;
pub use scan_cache::forget_scans;
pub use skillbridge_base::sandbox::Stream;
#[cfg(unix)]
pub use skillbridge_gate::skill_state::{Space, spaces};
pub use skillbridge_gate::{
    ASK_THE_USER, Cancel, Error, GuardLaunch, MIN_SECRET_BYTES, Permit, RELAY_FLAG, Resource, Streams,
    Target, TestFile, Toolchain, Variables, WorkDirs, WorkerLaunch, audit, call_gateway, end_all_runs,
    find_agent, is_confined, is_protected_beneath, relay,
};
pub use skillbridge_policy::Examined;
pub use state::State;
pub use store::StoreCandidate;
pub use tools::{Operation, Tool, ToolResult, invalid_arguments, skill_and_tool};
pub use worker_setup::{Attendant, SkillServer, WorkerSetup};
