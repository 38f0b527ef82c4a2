//! The plain data and the path helpers of the sandbox crate.
//!
//! `Sandbox`, which starts a program, is left out on purpose. Other crates get these names from here
//! and do not depend on the sandbox crate, so only the gate can start one.

#[cfg(target_os = "linux")]
pub use skillbridge_sandbox::journal;
pub use skillbridge_sandbox::{
    Access, ChangeKind, Changed, Changes, Exit, Guarantee, Guarded, Limits, Link, Mechanism, Profile,
    Refusal, Resolved, Sighting, Stopped, Stream, Tier, is_public_path, is_shared_device, is_system_path,
    resolve, resolve_so_far,
};
