//! The parsers of the formats that are neither JSON, TOML nor YAML. None evaluates anything.

pub(super) mod ini;
pub(super) mod just;
pub(super) mod make;

/// Why a file is malformed.
#[derive(Debug, PartialEq)]
pub(super) struct SyntaxError {
    pub(super) line: u32,
    pub(super) why: String,
}

/// A target that a task runner can run by its name alone.
#[derive(Debug, PartialEq)]
pub(super) struct Rule {
    pub(super) names: Vec<String>,
    pub(super) line: u32,
    /// The target's commands, one per line.
    pub(super) recipe: String,
}

/// Strips the prefixes that tell make and just not to echo a command, or to continue if it fails.
fn command(line: &str) -> &str {
    line.trim_start().trim_start_matches(['@', '-', '+'])
}
