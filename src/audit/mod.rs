//! The record of what was asked, decided and done.

mod trace;

pub use trace::{Attempt, Event, Trace};
