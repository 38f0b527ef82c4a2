//! The order in which the built-in policies are reported.
//!
//! Cedar evaluates them all at once. A denial names the first of these that applied, and a trace
//! lists those before it as passed.

use skillbridge_skill::{File, Skill};

use super::Action;
use super::settings::Settings;

/// The ids of some built-in policies, and the code for when none of them applies.
pub(crate) type Check = (&'static [&'static str], &'static str);

/// These are reported before any other, since no other remedy would help. A trace does not list them as passed.
pub(crate) const ADMISSION: [Check; 1] = [(
    &[
        "revoked-skills", "revoked-files", "signature-required", "signature-required-for-files",
        "unsigned-files",
    ],
    "",
)];

const TOOLS: Check = (&["denied-tools", "allowed-tools"], "tool.allowed");
const FINDINGS: Check = (&["high-findings", "high-findings-on-activation"], "findings.allowed");
const SENSITIVE: Check = (&["sensitive-files"], "resource.sensitive_default_allowed");

pub(crate) fn for_file(action: Action, skill: Skill, file: &File, settings: &Settings) -> Vec<Check> {
    let listed = |has_list| if has_list { "read.allowlist_match" } else { "read.default_allow" };
    let checks: Vec<Check> = match action {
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
            // A skill that was changed after its installation loses its trust. Reporting that loss would
            // advise the user to trust the changed bytes, so the change is reported instead.
            (&["drifted-files", "script-trust"], "trust.allowed"),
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
            (&["high-findings", "unscanned-scripts"], FINDINGS.1),
            (&["scripts-switch"], "scripts.enabled"),
            (&["sandbox-tier"], "sandbox.tier_allowed"),
        ],
        _ => vec![(&["drifted-skills", "untrusted-skills"], "trust.allowed"), FINDINGS],
    };
    [ADMISSION.into(), checks].concat()
}
