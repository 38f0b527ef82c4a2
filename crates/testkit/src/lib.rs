//! What the tests of several crates share. It is never published.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]
#![allow(clippy::disallowed_methods, reason = "a test makes its own files, servers and processes")]

#[cfg(unix)]
mod fixture;
mod ran;
pub mod upstream;
mod wait;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

#[cfg(unix)]
pub use self::fixture::{CANARY, Fixture, HOSTILE, INJECTION};
pub use self::ran::Ran;
pub use self::wait::{eventually, with_growing_timeout};

/// The top folder of the repository.
pub fn top() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().into()
}

/// Runs a fuzz target's check on each of its seeds, which include every input that once broke an invariant.
pub fn check_seeds(target: &str, check: fn(&[u8]) -> io::Result<()>) {
    let folder = top().join("fuzz/seeds").join(target);
    let seeds: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!seeds.is_empty(), "{target} has no seeds");
    for seed in seeds {
        eprintln!("{}", seed.display());
        check(&fs::read(seed).unwrap()).unwrap();
    }
}

/// One member of each object in an array.
pub fn each<'a>(array: &'a Value, member: &str) -> Vec<&'a str> {
    array.as_array().unwrap().iter().filter_map(|item| item[member].as_str()).collect()
}

/// Gives up a test for lack of a tool. Under CI the test fails, and elsewhere it says that it was skipped.
#[track_caller]
pub fn skip(missing: &str, how_to_install: &str) {
    let reason = format!("{missing} is missing; {how_to_install}");
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    // The test harness would hide the output of `eprintln!`.
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or_default());
    io::stderr().write_all(line.as_bytes()).unwrap();
}
