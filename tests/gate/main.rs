//! End-to-end tests of the real binary and the public library, in one executable.
//!
//! A test whose name starts with `bug_` pins a fault of the TypeScript SkillBridge, which we
//! replace. Hostile fixtures are inert: they touch only canaries and listeners that a test made.
#![cfg(target_os = "linux")]
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]
#![allow(clippy::disallowed_methods, reason = "a test makes its own files, servers and processes")]

mod archives;
mod audit;
mod authoring;
mod ceilings;
mod cli;
mod command;
mod conformance;
mod containment;
mod coordinating;
mod corpus;
mod denials;
mod dependencies;
mod formats;
mod hooks;
mod install;
mod interpreters;
mod interruptions;
mod judge;
mod layers;
mod library;
mod lint;
mod listening;
mod manual;
mod mcp;
mod mcp_client;
mod network;
mod observe;
mod ordinary;
mod parity;
mod policy;
mod properties;
mod proxy;
mod proxy_failures;
mod read;
mod registries;
mod reload;
mod repo;
mod repo_state;
mod repo_verify;
mod reports;
mod routing;
mod rules;
mod run;
mod secrets;
mod setup;
mod skill_tools;
mod skills;
mod sources;
mod stores;
mod suggest;
mod surface;
mod telemetry;
mod test_agents;
mod test_assertions;
mod test_cassettes;
mod test_manifests;
mod test_reports;
mod test_security;
mod testing;
mod tiers;
mod upstream;
#[cfg(feature = "wasi")]
mod wasi;
mod worker_gate;
mod worker_life;
mod worker_setup;
mod workspace;
mod world;
