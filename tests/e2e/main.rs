//! The tests that need the binary or a sandbox launcher. All others are beside their crates.
//!
//! A test whose name starts with `bug_` pins a fault of the TypeScript SkillBridge, which we
//! replace. Malicious fixtures are inert: they touch only canaries and listeners that a test made.
#![cfg(target_os = "linux")]
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]
#![allow(clippy::disallowed_methods, reason = "a test makes its own files, servers and processes")]

mod allow;
mod api_server;
mod approvals;
mod archives;
mod audit;
mod authoring;
mod bound_secrets;
mod boundary;
mod ceilings;
mod cli;
mod command;
mod conformance;
mod containment;
mod coordinating;
mod machine;
mod scan_cache;
mod servers_of_skills;
mod skill_shapes;
mod skill_state;

mod default_log;
mod denials;
mod dependencies;
mod faithful_runs;
mod fleet;
mod formats;
mod guard;
mod guard_hostile;
mod guard_terminal;
mod hook_commands;
mod hook_lookup;
mod hook_tools;
mod hooks;
mod install;
mod interpreters;
mod interruptions;
mod inventory;
mod lint_base;
mod plugins;
mod revocation;
mod shadow;
mod signatures;
mod spellings;

mod layers;
mod library;
mod lint;
mod listening;
mod manual;
mod mcp;
mod mcp_client;
mod meaning;
mod network;
mod observe;
mod ordinary;
mod parity;
mod policy;
mod policy_edits;
mod policy_files;
mod properties;
mod provenance;
mod proxy;
mod proxy_apis;
mod proxy_failures;
mod proxy_limits;
mod read;
mod reference;
mod registries;

mod repo;
mod repo_state;
mod repo_verify;

mod request_rules;
mod routing;
mod rules;
mod run;
mod run_limits;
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
mod undo;
mod unscanned;
mod upstream;
#[cfg(feature = "wasi")]
mod wasi;
mod worker_gate;
mod worker_life;
mod worker_setup;
mod workspace;
mod workspace_conformance;
mod workspace_git;
mod world;
