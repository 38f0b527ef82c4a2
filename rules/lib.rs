//! The scanner's built-in rules, which are the YAML files of this folder.

/// All rules and terms, as one JSON document.
pub const JSON: &str = include_str!(concat!(env!("OUT_DIR"), "/rules.json"));
