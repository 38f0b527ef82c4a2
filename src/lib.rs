//! A security gateway for agent skills.
//!
//! A scanner finds facts about a skill, a Cedar policy decides on every read and run, a kernel
//! sandbox enforces that decision, and an audit log records it. [`Runtime`] is the way in.
//!
//! ```
//! # fn main() -> Result<(), skillbridge::Error> {
//! skillbridge::init(); // first in `main`, so that this program can launch sandboxes
//! let runtime = skillbridge::Runtime::builder().root("examples/skills").build()?;
//!
//! let mut request = runtime.request();
//! let guide = request.read("expense-report", "references/format.md")?;
//! assert!(guide.text().is_some_and(|text| text.contains("category")));
//!
//! let denied = request.read("expense-report", "notes/draft.md").unwrap_err();
//! assert_eq!(denied.code(), "read.denied_by_permissions");
//! assert_eq!(request.trace().tools.len(), 2);
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod audit;
mod base;
#[doc(hidden)]
pub mod cli;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
mod headless;
mod hook;
mod install;
mod ledger;
mod lint;
mod mcp;
mod model;
mod policy;
mod proxy;
mod repo;
mod route;
mod runtime;
mod scan;
mod serve;
mod skill;
mod skilltest;
mod workers;

pub use audit::{Attempt, Event, Trace};
pub use base::problem::{Location, Problem};
pub use install::{
    Found, InstallOptions, Installed, Installer, InstallerError, Package, Preview, Progress, SearchResult,
    Status, Store, StoreBuilder, Update, Updated, Verified, Workbench,
};
pub use ledger::Difference;
pub use policy::{Action, DecidingPolicy, Decision, Origin};
pub use route::{Corpus, Document, Hit, Reranker, Retriever, RouteError};
pub use runtime::{
    Cancel, Candidate, Change, Denial, Error, Hint, Listing, Prepared, Request, Resource, RunOptions,
    RunResult, Runtime, RuntimeBuilder, SkillInfo, Tool, ToolResult,
};
pub use scan::{Capabilities, Finding, Severity};
pub use skill::{Compatibility, DeclaredTool, Entrypoints, Manifest, Metadata, Permissions, Trust};

/// Lets this program launch sandboxes. Call it first in `main`, before any thread starts.
///
/// A sandbox is set up by a fresh copy of the running executable, in which this call never
/// returns. A program that cannot call it names another with [`RuntimeBuilder::launcher`].
pub fn init() {
    skillbridge_sandbox::init();
}
