//! The invariants of reading a model's stream.

use std::io;

use serde_json::{Map, Value};
use skillbridge_runtime::Operation;

use super::calls::Calls;
use super::message::{arguments_of, merge, name_of};
use crate::proxy::sse::{Event, Framer};

/// The events are the same wherever the chunks end, and no byte is lost.
pub fn events(input: &[u8]) -> io::Result<()> {
    let framed = |size: usize| {
        let (mut framer, mut events) = (Framer::default(), Vec::new());
        for chunk in input.chunks(size) {
            framer.push(chunk);
            events.extend(std::iter::from_fn(|| framer.next()).map(|event| event.0));
        }
        assert!(input.starts_with(&events.concat()));
        assert_eq!(events.concat().len() + framer.unfinished_bytes(), input.len());
        events.extend(framer.rest().map(|event| event.0));
        events
    };
    let whole = framed(usize::MAX);
    assert!([1, 2, 7].into_iter().all(|size| framed(size) == whole));
    let mut ending = crate::proxy::relay::EndDetector::new(crate::proxy::api::Api::Chat);
    for event in whole.into_iter().map(Event) {
        ending.observe(&event);
        assert!(event.data().is_none_or(|data| !data.contains(&b'\r') && !event.is_comment()));
    }
    Ok(())
}

/// Each line is a fragment. A client that joins what it is sent gets exactly its own calls, and none of the gateway's.
pub fn calls(input: &[u8]) -> io::Result<()> {
    let (mut calls, mut sent) = (Calls::default(), Vec::new());
    let fragments =
        input.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    for fragment in fragments {
        let Ok(shown) = calls.add_fragment(&fragment) else { return Ok(()) };
        sent.extend(shown);
    }
    let is_ours = |name: &str| Operation::named(name).is_some();
    let (all, late) = calls.finish(&is_ours);
    let mut joined: Vec<Map<_, _>> = Vec::new();
    for piece in sent.iter().chain(&late).filter_map(Value::as_object) {
        let index = piece.get("index").and_then(Value::as_u64).and_then(|index| usize::try_from(index).ok());
        assert!(index.is_some_and(|index| index <= joined.len()), "{piece:?}");
        match index.and_then(|index| joined.get_mut(index)) {
            Some(call) => merge(call, piece),
            None => joined.push(piece.clone()),
        }
    }
    let canonical_text = |calls: Vec<Value>| {
        let mut all: Vec<_> =
            calls.iter().map(|call| [name_of(call), arguments_of(call)].map(String::from)).collect();
        all.sort();
        all
    };
    let theirs = all.into_iter().filter(|call| !is_ours(name_of(call))).collect();
    assert_eq!(canonical_text(joined.into_iter().map(Value::Object).collect()), canonical_text(theirs));
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("calls", calls);
        skillbridge_testkit::check_seeds("sse", events);
    }
}
