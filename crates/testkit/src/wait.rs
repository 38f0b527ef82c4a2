//! Waiting for events, so that no test depends on how fast the machine is.

use std::time::{Duration, Instant};

/// Only keeps a failing test from hanging.
const DEADLINE: Duration = Duration::from_secs(120);

/// Waits for something that another process brings about.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < DEADLINE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// For a test in which a script must reach some point before its timeout ends it.
///
/// `attempt` gets a timeout in milliseconds, and returns whether the script reached that point.
/// If it did not, the attempt is repeated with a longer timeout.
#[track_caller]
pub fn with_growing_timeout(what: &str, attempt: impl FnMut(u64) -> bool) {
    assert!(
        [1_000, 4_000, 16_000, 64_000].into_iter().any(attempt),
        "never happened before the timeout: {what}"
    );
}
