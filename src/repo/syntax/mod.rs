//! The parsers of the formats that are neither JSON, TOML nor YAML. None evaluates anything.

pub(super) mod ini;
pub(super) mod just;
pub(super) mod make;

/// Why a file is malformed.
#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    pub(super) line: u32,
    pub(super) why: String,
}

/// What a task runner can be asked for by its name alone.
#[derive(Debug, PartialEq)]
pub(super) struct Rule {
    pub(super) names: Vec<String>,
    pub(super) line: u32,
    /// Its commands, one a line.
    pub(super) recipe: String,
}

/// Without the signs that tell make and just not to echo a command, or to go on if it fails.
fn command(line: &str) -> &str {
    line.trim_start().trim_start_matches(['@', '-', '+'])
}
