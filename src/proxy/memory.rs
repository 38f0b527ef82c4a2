//! What a client did not see of a turn that it has to answer. Losing it costs the model those results, and no more.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::digest::Digest;
use crate::base::sync::lock;

const MAX_BYTES: usize = 64 << 20;
/// What an entry costs beyond its text.
const OVERHEAD: usize = 256;
const LIFETIME: Duration = Duration::from_secs(3600);

/// It cannot be made without a caller, so no caller can reach another's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(Digest);

impl Key {
    /// What one policy allowed is not recalled under another.
    pub(super) fn new(caller: &str, policy: Digest) -> Self {
        Self(Digest::of_named([(caller, policy)]))
    }

    /// It must come to hold the whole conversation, since some servers give every call the id `call_0`.
    pub(super) fn then(self, text: &str) -> Self {
        Self(Digest::of_named([(text, self.0)]))
    }
}

#[derive(Default)]
pub(super) struct Memory(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    texts: HashMap<Key, (Instant, Arc<str>)>,
    /// Oldest first, with what each costs.
    order: VecDeque<(Key, Instant, usize)>,
    bytes: usize,
}

impl Memory {
    pub(super) fn keep(&self, key: Key, text: String) {
        let (now, cost) = (Instant::now(), text.len() + OVERHEAD);
        // One giant must not push out all the rest.
        if cost > MAX_BYTES / 8 {
            return;
        }
        let inner = &mut *lock(&self.0);
        inner.texts.insert(key, (now, text.into()));
        inner.order.push_back((key, now, cost));
        inner.bytes += cost;
        while let Some((key, since, cost)) =
            inner.order.pop_front_if(|(_, since, _)| inner.bytes > MAX_BYTES || since.elapsed() > LIFETIME)
        {
            inner.bytes -= cost;
            if inner.texts.get(&key).is_some_and(|(own, _)| *own == since) {
                inner.texts.remove(&key);
            }
        }
    }

    pub(super) fn recall(&self, key: Key) -> Option<Arc<str>> {
        let inner = lock(&self.0);
        inner.texts.get(&key).filter(|(since, _)| since.elapsed() <= LIFETIME).map(|(_, text)| text.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forgets_the_oldest_when_it_is_full() {
        let (memory, key) =
            (Memory::default(), |number: usize| Key::new("a", Digest::ZERO).then(&number.to_string()));
        (0..100).for_each(|number| memory.keep(key(number), "x".repeat(1 << 20)));
        assert_eq!(
            (0..100).filter(|number| memory.recall(key(*number)).is_some()).collect::<Vec<_>>(),
            Vec::from_iter(37..100)
        );
        assert!(memory.recall(Key::new("99", Digest::ZERO).then("a")).is_none());
    }
}
