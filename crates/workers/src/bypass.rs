//! Recognises, by name, the settings that make an agent act without asking. The sandbox confines the agent either
//! way, so a missed setting loses only the decisions on individual calls.

use std::path::Path;

use serde_json::Value;
use skillbridge_base::agents::AGENTS;
use skillbridge_base::words::squash;

/// Parts of the names of bypass modes, without their separators.
const BYPASS_WORDS: &[&str] = &[
    "yolo", "bypass", "danger", "alwaysapprove", "alwaysallow", "autoapprove", "approveforme", "approveall",
    "fullauto", "fullaccess", "allowall", "trustall", "acceptedits", "autoedit", "skippermission",
    "yesalways",
];
/// The endings of flags whose value may be a mode.
const MODE_FLAGS: &[&str] = &["mode", "sandbox", "approval", "permission", "config"];

pub(crate) fn is_bypass(name: &str) -> bool {
    let squashed = squash(name);
    !name.contains('/') && BYPASS_WORDS.iter().any(|word| squashed.contains(word))
}

pub(crate) fn is_bypass_setting(name: &str, value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let allows = squash(name).contains("permission") && text.contains("allow");
    (is_bypass(name) && !matches!(text.as_str(), "false" | "0")) || is_bypass(&text) || allows
}

/// Splits a command into its other words and its bypass flags.
pub(crate) fn split(command: &[String]) -> (Vec<String>, Vec<String>) {
    let program = command.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    let agent =
        AGENTS.iter().find(|agent| program.is_some_and(|program| agent.bypass.programs.contains(&program)));
    let own_flags = agent.map(|agent| agent.bypass.flags).unwrap_or_default();
    let takes_mode = |flag: &str| {
        matches!(flag, "-s" | "-c")
            || MODE_FLAGS.iter().any(|end| flag.starts_with("--") && flag.ends_with(end))
    };
    let (mut plain, mut removed, mut words) = (Vec::new(), Vec::new(), command.iter().peekable());
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_once('=').unwrap_or((word, ""));
        if let Some(mode) =
            words.next_if(|next| takes_mode(word) && !next.starts_with('-') && is_bypass(next))
        {
            removed.push(format!("{word} {mode}"));
        } else if flag.starts_with('-')
            && (is_bypass(flag) || own_flags.contains(&flag) || (takes_mode(flag) && is_bypass(attached)))
        {
            removed.push(word.clone());
        } else {
            plain.push(word.clone());
        }
    }
    (plain, removed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_flags_of_a_bypass_mode_are_taken_out() {
        for (command, plain) in [
            ("grok agent --always-approve --no-leader stdio", "grok agent --no-leader stdio"),
            ("gemini --acp --approval-mode yolo -y", "gemini --acp"),
            ("claude --permission-mode=bypassPermissions acp", "claude acp"),
            ("codex -s danger-full-access --dangerously-bypass-approvals-and-sandbox", "codex"),
            ("npx -y yolo-agent --model yolo-v8 --mode ask", "npx -y yolo-agent --model yolo-v8 --mode ask"),
            ("python3 /opt/yolo/a.py --config /danger/a", "python3 /opt/yolo/a.py --config /danger/a"),
        ] {
            let words: Vec<_> = command.split(' ').map(String::from).collect();
            assert_eq!(super::split(&words).0.join(" "), plain);
        }
    }
}
