//! The code for each coding agent's formats: its hooks, its configuration files, and its events when run without a
//! terminal. The facts about each agent are in `skillbridge_base::agents`.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

pub mod headless;
pub mod hook;
pub mod inventory;
pub mod setup;
