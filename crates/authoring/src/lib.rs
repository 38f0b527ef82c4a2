//! Helps people write policy: it shows, reviews, tests and drafts it, and sums up what it did. It only reads the
//! policy engine and the logs, and no decision depends on it.
#![forbid(unsafe_code)]

pub mod allow;
pub mod cases;
pub mod effective;
pub mod fleet;
mod review;
mod secrets;
mod suggest;

pub use review::review;
pub use suggest::{Addition, Draft, Suggestion, suggest};
