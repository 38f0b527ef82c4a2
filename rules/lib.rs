//! The scanner's built-in rules, which are the YAML files of this folder.

/// All rules and terms, as one JSON document.
pub const JSON: &str = include_str!(concat!(env!("OUT_DIR"), "/rules.json"));

/// Each entry of the files in `languages`, with its example, as a JSON list.
pub const LANGUAGE_ENTRIES: &str = include_str!(concat!(env!("OUT_DIR"), "/languages.json"));
