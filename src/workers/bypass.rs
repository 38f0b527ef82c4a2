//! Knows, by its name, a setting that makes an agent act without asking. The sandbox binds the agent
//! either way, so one that is missed costs only the decisions on its single calls.

use std::path::Path;

use serde_json::Value;

use crate::base::words::{among, holds_any, squash};

const MARKS: &str = "yolo bypass danger alwaysapprove alwaysallow autoapprove approveforme approveall fullauto \
                     fullaccess allowall trustall acceptedits autoedit skippermission yesalways";
/// The flags whose value may be a mode.
const MODE_FLAGS: &str = "mode sandbox approval permission config";
/// What is a bypass only for these programs: `npx -y` is none.
const SHORT_FLAGS: [(&str, &str); 2] =
    [("gemini kimi qwen", "-y --yes"), ("cursor-agent agent", "-f --force")];

pub(super) fn is_bypass(name: &str) -> bool {
    !name.contains('/') && holds_any(&squash(name), MARKS)
}

pub(super) fn is_bypass_setting(name: &str, value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let allows = squash(name).contains("permission") && text.contains("allow");
    (is_bypass(name) && !among(&text, "false 0")) || is_bypass(&text) || allows
}

/// The command without such flags, and those flags.
pub(super) fn split(command: &[String]) -> (Vec<String>, Vec<String>) {
    let program = command.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    let is_short = |word: &str| {
        SHORT_FLAGS
            .iter()
            .any(|(programs, flags)| among(program.unwrap_or(""), programs) && among(word, flags))
    };
    let takes_mode = |flag: &str| {
        among(flag, "-s -c") || MODE_FLAGS.split(' ').any(|end| flag.starts_with("--") && flag.ends_with(end))
    };
    let (mut plain, mut removed, mut words) = (Vec::new(), Vec::new(), command.iter().peekable());
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_once('=').unwrap_or((word, ""));
        if let Some(mode) =
            words.next_if(|next| takes_mode(word) && !next.starts_with('-') && is_bypass(next))
        {
            removed.push(format!("{word} {mode}"));
        } else if flag.starts_with('-')
            && (is_bypass(flag) || is_short(flag) || (takes_mode(flag) && is_bypass(attached)))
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
