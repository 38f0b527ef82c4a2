//! The cache for everything that a server remembers between requests.

use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lru::LruCache;
use skillbridge_base::sync::lock;

/// Entries expire a fixed time after they are inserted. When their total weight exceeds the capacity,
/// the oldest are evicted at once. Reading an entry does not renew it.
pub(crate) struct Cache<K, V> {
    capacity: usize,
    lifetime: Duration,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    entries: LruCache<K, Entry<V>>,
    weight: usize,
}

struct Entry<V> {
    value: V,
    weight: usize,
    inserted: Instant,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new(capacity: usize, lifetime: Duration) -> Self {
        Self { capacity, lifetime, state: Mutex::new(State { entries: LruCache::unbounded(), weight: 0 }) }
    }

    pub(crate) fn insert(&self, key: K, value: V, weight: usize) {
        let mut state = lock(&self.state);
        state.weight += weight;
        if let Some(replaced) = state.entries.put(key, Entry { value, weight, inserted: Instant::now() }) {
            state.weight -= replaced.weight;
        }
        self.evict(&mut state);
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        let mut state = lock(&self.state);
        self.evict(&mut state);
        state.entries.peek(key).map(|entry| entry.value.clone())
    }

    pub(crate) fn remove(&self, key: &K) -> Option<V> {
        let mut state = lock(&self.state);
        self.evict(&mut state);
        let entry = state.entries.pop(key)?;
        state.weight -= entry.weight;
        Some(entry.value)
    }

    pub(crate) fn find_newest(&self, matches: impl Fn(&V) -> bool) -> Option<V> {
        let mut state = lock(&self.state);
        self.evict(&mut state);
        state.entries.iter().map(|(_, entry)| &entry.value).find(|value| matches(value)).cloned()
    }

    fn evict(&self, state: &mut State<K, V>) {
        while let Some((_, oldest)) = state.entries.peek_lru()
            && (state.weight > self.capacity || oldest.inserted.elapsed() >= self.lifetime)
        {
            state.weight -= oldest.weight;
            state.entries.pop_lru();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entry_is_evicted_and_a_replaced_one_counts_once() {
        let cache = Cache::new(4, Duration::MAX);
        for (key, value) in [('a', 1), ('b', 2), ('a', 3)] {
            cache.insert(key, value, 2);
        }
        assert_eq!((cache.get(&'b'), cache.find_newest(|_| true)), (Some(2), Some(3)));
        cache.insert('c', 4, 1);
        assert_eq!(['a', 'b', 'c'].map(|key| cache.get(&key)), [Some(3), None, Some(4)]);
    }

    #[test]
    fn an_entry_expires() {
        for (lifetime, expected) in [(Duration::ZERO, None), (Duration::MAX, Some(1))] {
            let cache = Cache::new(1, lifetime);
            cache.insert('a', 1, 1);
            assert_eq!(cache.get(&'a'), expected);
        }
    }
}
