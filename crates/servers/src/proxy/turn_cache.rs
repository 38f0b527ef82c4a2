//! Caches the rounds that a client did not see. If an entry is lost, the model only loses those tool results.

use std::sync::Arc;
use std::time::Duration;

use skillbridge_base::digest::Digest;

use crate::serve::Cache;

const MAX_BYTES: usize = 64 << 20;
/// What an entry costs beyond its text.
const OVERHEAD: usize = 256;
pub(super) const LIFETIME: Duration = Duration::from_secs(3600);
/// The most that one request grows by.
pub(super) const MAX_RESTORED_BYTES: usize = 16 << 20;

/// Every key starts from a caller's name, so no caller can read another's entries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ConversationKey(Digest);

impl ConversationKey {
    /// The policy's digest is included, so results that one policy allowed are not restored under another.
    pub(super) fn new(caller: &str, policy: Digest) -> Self {
        Self(Digest::of_named([(caller, policy)]))
    }

    /// Extends the key. It must cover the whole conversation, since some servers give every call the id `call_0`.
    pub(super) fn then(self, text: &str) -> Self {
        Self(Digest::of_named([(text, self.0)]))
    }
}

pub(super) struct TurnCache(Cache<ConversationKey, Arc<str>>);

impl TurnCache {
    pub(super) fn new(lifetime: Duration) -> Self {
        Self(Cache::new(MAX_BYTES, lifetime))
    }

    pub(super) fn keep(&self, key: ConversationKey, text: String) {
        let weight = text.len() + OVERHEAD;
        // One huge entry must not evict all the others.
        if weight <= MAX_BYTES / 8 {
            self.0.insert(key, text.into(), weight);
        }
    }

    pub(super) fn get(&self, key: ConversationKey) -> Option<Arc<str>> {
        self.0.get(&key)
    }

    /// For what a conversation needs as long as it goes on.
    pub(super) fn get_and_renew(&self, key: ConversationKey) -> Option<Arc<str>> {
        self.get(key).inspect(|text| self.0.insert(key, text.clone(), text.len() + OVERHEAD))
    }

    pub(super) fn take(&self, key: ConversationKey) -> Option<Arc<str>> {
        self.0.remove(&key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forgets_the_oldest_when_it_is_full() {
        let (turn_cache, key) = (TurnCache::new(LIFETIME), |number: usize| {
            ConversationKey::new("a", Digest::ZERO).then(&number.to_string())
        });
        for number in 0..100 {
            turn_cache.keep(key(number), "x".repeat(1 << 20));
        }
        assert_eq!(
            (0..100).filter(|number| turn_cache.get(key(*number)).is_some()).collect::<Vec<_>>(),
            Vec::from_iter(37..100)
        );
        assert!(turn_cache.get(ConversationKey::new("99", Digest::ZERO).then("a")).is_none());
    }
}
