//! The agents that need no entry in agents.toml.

use super::Protocol;

pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(super) protocol: Protocol,
    /// The first that is installed counts. A flag for a bypass mode is left out unless policy allows one.
    pub(super) commands: &'static [&'static str],
    /// A name, its usual value, and its value in a bypass mode. An empty value sets nothing.
    pub(super) env: &'static [(&'static str, &'static str, &'static str)],
    pub(super) is_revivable: bool,
    /// What its entry in policy usually holds. No file of credentials is among `config`.
    pub(crate) hosts: &'static [&'static str],
    pub(crate) secrets: &'static [&'static str],
    pub(crate) config: &'static [&'static str],
    pub(crate) advice: Option<&'static str>,
}

const ACP: Known = Known {
    name: "",
    protocol: Protocol::Acp,
    commands: &[],
    env: &[],
    is_revivable: true,
    hosts: &[],
    secrets: &[],
    config: &[],
    advice: None,
};

pub(super) const KNOWN: &[Known] = &[
    Known {
        name: "antigravity",
        protocol: Protocol::Agy,
        commands: &["agy --dangerously-skip-permissions"],
        advice: Some("It cannot ask for permission, so without `bypass: true` it does only what needs none"),
        ..ACP
    },
    Known {
        name: "claude",
        commands: &["claude-agent-acp", "claude-code-acp"],
        // Without the first, it offers no bypass mode to root.
        env: &[("IS_SANDBOX", "", "1"), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1", "1")],
        hosts: &["api.anthropic.com"],
        secrets: &["ANTHROPIC_API_KEY"],
        ..ACP
    },
    Known {
        name: "codex",
        protocol: Protocol::Codex,
        commands: &["codex"],
        hosts: &["api.openai.com"],
        secrets: &["CODEX_API_KEY"],
        config: &[".codex/config.toml"],
        advice: Some(
            "Its own sandbox cannot start within ours, so it runs commands only with `bypass: true`",
        ),
        ..ACP
    },
    Known {
        name: "cursor",
        commands: &["cursor-agent acp", "agent acp"],
        is_revivable: false,
        hosts: &["*.cursor.sh"],
        secrets: &["CURSOR_API_KEY"],
        ..ACP
    },
    Known { name: "devin", commands: &["devin acp"], ..ACP },
    Known {
        name: "dsh",
        commands: &["dsh --profile acp", "dsh-acp-demo"],
        env: &[("DSH_PERMISSION_MODE", "", "danger-full-access")],
        is_revivable: false,
        hosts: &["api.deepseek.com"],
        secrets: &["DEEPSEEK_API_KEY"],
        ..ACP
    },
    Known {
        name: "gemini",
        commands: &["gemini --acp"],
        // The sandbox has no terminals for its shell.
        env: &[
            ("GEMINI_CLI_TRUST_WORKSPACE", "true", "true"),
            ("GEMINI_PTY_INFO", "child_process", "child_process"),
        ],
        hosts: &["generativelanguage.googleapis.com"],
        secrets: &["GEMINI_API_KEY"],
        config: &[".gemini/settings.json"],
        ..ACP
    },
    Known {
        name: "grok",
        commands: &["grok --no-auto-update agent --always-approve --no-leader stdio"],
        hosts: &["api.x.ai"],
        secrets: &["XAI_API_KEY"],
        ..ACP
    },
    Known {
        name: "kimi",
        commands: &["kimi acp"],
        hosts: &["api.kimi.com"],
        secrets: &["KIMI_API_KEY"],
        ..ACP
    },
    Known { name: "minimax", commands: &["mcode acp"], ..ACP },
    Known {
        name: "opencode",
        commands: &["opencode acp"],
        // Left to itself, it asks about next to nothing.
        env: &[
            ("OPENCODE_PERMISSION", r#"{"*": "ask"}"#, r#"{"*": "allow"}"#),
            ("OPENCODE_DISABLE_AUTOUPDATE", "true", "true"),
            ("NO_PROXY", "127.0.0.1:4096", "127.0.0.1:4096"),
        ],
        config: &[".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"],
        advice: Some("It talks to a server of its own, so it needs the sandbox's `namespaces` tier"),
        ..ACP
    },
    Known { name: "zcode", commands: &["zcode-acp-server", "zcode-acp server"], ..ACP },
];
