//! Helps people write policy: it shows, reviews, tests and drafts it. It only reads the policy engine,
//! and no decision depends on it.
#![forbid(unsafe_code)]

pub mod allow;
pub mod cases;
pub mod effective;
mod review;
mod secrets;
mod suggest;

pub use review::review;
pub use suggest::{Addition, Draft, Suggestion, suggest};
