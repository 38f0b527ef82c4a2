//! Locks that outlast a panic elsewhere.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One request that panicked must not stop a server.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
