//! The invariants of joining the rounds of Messages and Responses.

use std::io;

use serde_json::Value;
use skillbridge_runtime::Operation;

use super::format::{Assembly, Format};
use super::round::{Round, Visible};
use super::{Messages, Responses};
use crate::proxy::json::object_from_upstream;
use crate::proxy::sse::Event;

/// Each line is an event. A client that joins what it is sent gets every part except the gateway's calls, and the
/// parts are numbered without gaps.
pub fn rounds(input: &[u8]) -> io::Result<()> {
    let lines = input.split(|byte| *byte == b'\n');
    let events: Vec<Value> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
    check::<Messages>(&events);
    check::<Responses>(&events);
    Ok(())
}

fn check<F: Format>(events: &[Value]) {
    let is_ours = |part: &Value| F::call_of(part).is_some_and(|call| Operation::named(call.name).is_some());
    let (mut round, mut client, mut next) = (Round::after(0), Assembly::default(), 0);
    for event in events {
        let Ok(visible) = round.read::<F>(Event::of(event), &is_ours) else { return };
        if round.assembly.has_ended {
            (round, client) = (Round::after(round.shown), Assembly::default());
            continue;
        }
        if let Some(Visible::Content(event)) = visible {
            let sent = object_from_upstream(&event.data().unwrap_or_default()).unwrap_or_default();
            if let Some(index) = sent.get(F::INDEX).and_then(Value::as_u64) {
                assert!(index <= next, "{sent}");
                next = next.max(index + 1);
            }
            assert!(F::absorb(&mut client, &sent).is_ok(), "{sent}");
        }
        assert!(client.parts.iter().eq(round.assembly.parts.iter().filter(|part| !is_ours(part))));
    }
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("rounds", super::rounds);
    }
}
