//! The files of this folder that are built into the binary.

/// The lowest layer of policy.
pub const DEFAULTS: &str = include_str!("defaults.yaml");
/// The entities, actions and context that a Cedar policy can use.
pub const CEDAR_SCHEMA: &str = include_str!("schema.cedarschema");
/// The Cedar policies that enforce what the YAML files say.
pub const BUILT_IN_CEDAR: &str = include_str!("builtin.cedar");

/// What `policy init --preset strict` starts from.
pub const STRICT_PRESET: &str = include_str!("presets/strict.yaml");
/// What `policy init --preset team` starts from.
pub const TEAM_PRESET: &str = include_str!("presets/team.yaml");
/// What `policy init --preset dev` starts from.
pub const DEV_PRESET: &str = include_str!("presets/dev.yaml");

/// What `guard` gives each agent that it knows.
pub const AGENT_PROFILES: &str = include_str!("agents.yaml");
