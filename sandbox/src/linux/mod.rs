//! The native tiers, on Linux.
//!
//! ```text
//! caller ── launcher ── supervisor (with namespaces, PID 1) ── program
//! ```
//!
//! The caller [`spawn`]s the [`launcher`], and as its [`host`] sends it a plan. The supervisor builds the
//! [`root`] if the tier has one, and [`supervise`]s the program, which has [`confine`]d itself. The calls
//! that the filter hands to the supervisor are answered in [`notify`], and those about files in [`files`].
//! The [`meter`] keeps the run within its limits.

mod bpf;
mod caller;
mod cgroup;
mod confine;
mod files;
pub(crate) mod granted_ports;
mod host;
mod landlock;
mod launcher;
mod layout;
mod ledger;
mod lookups;
mod meter;
mod notify;
mod relay;
mod root;
mod routine;
mod spawn;
mod supervise;
mod sys;
mod syscalls;
mod terminal;
mod tree;
mod wire;

#[cfg(feature = "wasi")]
pub(crate) use confine::limit_resources;
pub use granted_ports::is_port_of_a_sandbox;
pub(crate) use host::run;
pub(crate) use launcher::launch_if_asked;
pub(crate) use spawn::Launcher;
pub use spawn::is_confined;

pub(crate) use self::landlock::abi as landlock_abi;
