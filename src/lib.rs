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
//!
//! [`Store`] installs skills through the same gate.
//!
//! ```no_run
//! # fn main() -> Result<(), skillbridge::Error> {
//! use skillbridge::{InstallOptions, Store};
//!
//! let store = Store::builder().build()?;
//! let preview = store.preview("acme/skills", &InstallOptions::new().skill("pdf"))?;
//! if preview.skills().all(|package| package.skill.findings.is_empty()) {
//!     store.install_previewed(preview)?;
//! }
//! assert!(store.verify()?.iter().all(|skill| skill.ok));
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub use skillbridge_base::problem::{Location, Problem};
pub use skillbridge_install::{
    Found, InstallOptions, Installed, Installer, InstallerError, Package, Preview, Progress, SearchResult,
    Status, Store, StoreBuilder, Update, Updated, Verified, Workbench,
};
pub use skillbridge_policy::{Action, DecidingPolicy, Decision, Obstacle, Origin};
pub use skillbridge_runtime::route::{Corpus, Document, Embeddings, Hit, Reranker, Retriever, RouteError};
pub use skillbridge_runtime::trace::{Attempt, Event, Trace};
pub use skillbridge_runtime::{
    Cancel, Candidate, Change, Denial, Error, Hint, Listing, Prepared, Request, Resource, RunOptions,
    RunResult, Runtime, RuntimeBuilder, SkillInfo, Tool, ToolResult,
};
pub use skillbridge_scan::{Capabilities, Finding, Severity};
pub use skillbridge_skill::ledger::Difference;
pub use skillbridge_skill::{
    Compatibility, DeclaredTool, Entrypoints, Manifest, Metadata, Permissions, Signature, Trust,
};

/// Lets this program launch sandboxes. Call it first in `main`, before any thread starts.
///
/// A sandbox is set up by a fresh copy of the running executable, in which this call never
/// returns. A program that cannot call it names another with [`RuntimeBuilder::launcher`].
pub fn init() {
    skillbridge_gate::init();
}
