//! The native sandbox on Linux.
//!
//! ```text
//! caller ── launcher ── init (PID 1) ── program
//! ```
//!
//! The caller ([`host`]) sends a plan to the [`launcher`], which enters new namespaces. Its child
//! builds the [`root`] and then [`supervise`]s the program, which has [`confine`]d itself.

mod bpf;
mod confine;
mod host;
mod landlock;
mod launcher;
mod layout;
mod root;
mod supervise;
mod sys;
mod syscalls;
mod wire;

pub(crate) use self::landlock::abi as landlock_abi;
pub(crate) use host::run;
pub(crate) use launcher::launch_if_asked;
