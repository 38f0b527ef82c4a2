//! Tests of lint's checks and reports. `cargo test --workspace --test lint` builds and runs only these.
//!
//! A test whose name starts with `bug_` pins a fault of the TypeScript SkillBridge, which we replace.

#![cfg(unix)]
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]
#![allow(clippy::disallowed_methods, reason = "a test makes its own files and servers")]

mod checks;
mod corpus;
mod formats;
mod judge;
mod linting;
mod waivers;
