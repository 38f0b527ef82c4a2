//! What every other crate builds on: errors, digests, files, text, YAML, HTTP clients and the table of agents.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

pub mod agents;
pub mod alphabet;
pub mod digest;
pub mod env;
pub mod files;
pub mod git;
pub mod glob;
pub mod http;
pub mod json;
pub mod machine;
pub mod places;
pub mod problem;
pub mod sandbox;
pub mod sync;
pub mod temp_folder;
pub mod text;
pub mod words;
pub mod yaml;
