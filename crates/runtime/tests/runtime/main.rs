//! Tests of the library's public API that need neither the binary nor a sandbox.

#![cfg(unix)]
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]
#![allow(clippy::disallowed_methods, reason = "a test makes its own files and servers")]

mod reload;
mod requests;
mod routing;
