//! The audit log: a chain of hashed records, with its rotation, its writer and its verifier.

mod archive;
mod aside;
mod chain;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod reader;
mod tail;
mod writer;

pub use archive::parts_of;
pub use files::LOCK_POLL;
pub use reader::{Expected, Start, Summary, read};
pub use tail::last_records;
pub use writer::{Record, append};
