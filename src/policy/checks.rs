//! The order in which the built-in policies are reported.
//!
//! Cedar evaluates them all at once. A denial names the first of these that applied, and a trace
//! lists those before it as passed.

use super::Action;
use super::settings::Settings;
use crate::skill::{File, Skill};

/// The ids of some built-in policies, and the code for when none of them applies.
pub(super) type Check = (&'static [&'static str], &'static str);

const TOOLS: Check = (&["denied-tools", "allowed-tools"], "tool.allowed");
const FINDINGS: Check = (&["high-findings", "high-findings-on-activation"], "findings.allowed");
const SENSITIVE: Check = (&["sensitive-files"], "resource.sensitive_default_allowed");

pub(super) fn for_file(action: Action, skill: Skill, file: &File, settings: &Settings) -> Vec<Check> {
    let listed = |has_list| if has_list { "read.allowlist_match" } else { "read.default_allow" };
    match action {
        Action::ReadResource => vec![
            TOOLS,
            (&["skill-read-list"], listed(skill.header.rights.read.is_some())),
            (&["policy-read-list"], listed(!settings.resources_allow.is_empty())),
            (&["denied-extensions", "allowed-extensions"], "resource.extension_allowed"),
            SENSITIVE,
            (
                &["binary-files"],
                if file.binary { "resource.binary_allowed" } else { "resource.binary_not_detected" },
            ),
            (&["file-size"], "resource.size_allowed"),
            FINDINGS,
        ],
        Action::RunScript => vec![
            TOOLS,
            (&["skill-execute"], "execute.runtime_gate"),
            (&["script-trust"], "trust.allowed"),
            (
                &["script-list"],
                if settings.scripts_allow.is_empty() {
                    "script.default_allow"
                } else {
                    "script.allowlist_match"
                },
            ),
            (&["scripts-folder"], "script.contained"),
            SENSITIVE,
            FINDINGS,
            (&["scripts-switch"], "scripts.enabled"),
            (&["sandbox-tier"], "sandbox.tier_allowed"),
        ],
        _ => vec![(&["untrusted-skills"], "trust.allowed"), FINDINGS],
    }
}
