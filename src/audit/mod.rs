//! The record of what was asked, decided and done: a trace for each request, and the audit log.

mod archive;
mod aside;
mod chain;
mod files;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod reader;
mod trace;
mod writer;

pub(crate) use archive::parts_of;
pub(crate) use files::LOCK_POLL;
pub(crate) use reader::{Expected, Summary, read};
pub use trace::{Attempt, Event, Trace};
pub(crate) use trace::{Ranked, Routing, Stage, WITHHELD};
pub(crate) use writer::{Record, append};
