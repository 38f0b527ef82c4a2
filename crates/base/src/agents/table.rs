//! One row for each coding agent.

use super::{
    Agent, BypassFlags, ConfigFile, ConfigFormat, Headless, Managed, Protocol, Scope, Setup, SkillFolder,
    Skills, UserFolder, Worker,
};

pub const AGENTS: &[Agent] = &[
    ANTIGRAVITY, CLAUDE, CLAUDE_DESKTOP, CODEX, COPILOT, CURSOR, DEVIN, DSH, GEMINI, GROK, KIMI, MINIMAX,
    OPENCODE, QWEN, ZCODE,
];

/// The folder that several agents read, and the default store.
pub const SHARED_SKILLS: SkillFolder = folder(".agents/skills");
const CLAUDE_SKILLS: SkillFolder = folder(".claude/skills");
const CODEX_SKILLS: SkillFolder = folder(".codex/skills");

const ANTIGRAVITY: Agent = Agent {
    worker: Some(Worker {
        protocol: Protocol::Agy,
        commands: &["agy --dangerously-skip-permissions"],
        advice: Some("It cannot ask for permission, so without `bypass: true` it does only what needs none"),
        ..ACP
    }),
    ..agent("antigravity", "Antigravity CLI")
};

pub const CLAUDE: Agent = Agent {
    aliases: &["claude-code"],
    config_variable: Some("CLAUDE_CONFIG_DIR"),
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    skills: Skills {
        folders: &[CLAUDE_SKILLS],
        plugin_folders: &[".claude/plugins"],
        plugin_variables: &["CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_CODE_PLUGIN_SEED_DIR"],
        command_folders: &[".claude/commands", ".claude/skills"],
        looks_below: true,
        precedence: &[Scope::System, Scope::User, Scope::Project],
        managed_folders: &["/etc/claude-code", "/Library/Application Support/ClaudeCode"],
        built_in: &[
            "batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor",
            "fewer-permission-prompts", "init", "insights", "keybindings-help", "loop", "plugin-authoring",
            "review", "run", "run-skill-generator", "schedule", "security-review", "simplify", "statusline",
            "team-onboarding", "update-config", "verify", "workflow-authoring",
        ],
        ..NO_SKILLS
    },
    setup: Some(Setup {
        format: ConfigFormat::Claude,
        mcp_file: ConfigFile { in_project: Some(".mcp.json"), for_user: (UserFolder::Home, ".claude.json") },
        hook: Some((file(".claude/settings.json"), "Bash|PowerShell|Monitor|Skill|skill|Read|Grep")),
        managed: Some(Managed {
            folders: [
                "/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode",
            ],
            file: "managed-settings.d/skillbridge.json",
            note: "Claude Code ignores this file where its managed settings come from a server or from device management.",
        }),
        skill_folder: Some(CLAUDE_SKILLS),
        note: "Start Claude Code again, and approve the server when it asks.",
    }),
    headless: Some(Headless {
        name: "claude-code",
        command: "claude",
        args: &[
            "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "bypassPermissions",
        ],
        // Without `IS_SANDBOX`, Claude Code refuses the bypass mode to root.
        env: &[("IS_SANDBOX", "1"), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")],
        folder: ".claude",
        usual_entry: "{ hosts: [api.anthropic.com], secrets: [{ name: ANTHROPIC_API_KEY, hosts: [api.anthropic.com] }] }",
        sigil: '/',
        unseen: &[],
    }),
    worker: Some(Worker {
        commands: &["claude-agent-acp", "claude-code-acp"],
        env: &[("IS_SANDBOX", "", "1"), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1", "1")],
        hosts: &["api.anthropic.com"],
        secrets: &["ANTHROPIC_API_KEY"],
        ..ACP
    }),
    ..agent("claude", "Claude Code")
};

const CLAUDE_DESKTOP: Agent = Agent {
    setup: Some(Setup {
        format: ConfigFormat::McpOnly,
        mcp_file: ConfigFile {
            in_project: None,
            for_user: (UserFolder::Applications, "Claude/claude_desktop_config.json"),
        },
        hook: None,
        managed: None,
        skill_folder: None,
        note: "Start Claude Desktop again.",
    }),
    ..agent("claude-desktop", "Claude Desktop")
};

pub const CODEX: Agent = Agent {
    config_variable: Some("CODEX_HOME"),
    skills: Skills {
        // Codex reads its own folder only for the sake of older versions.
        folders: &[SHARED_SKILLS, CODEX_SKILLS],
        other_folders: &["etc/codex/skills"],
        plugin_folders: &[".codex/plugins"],
        ..NO_SKILLS
    },
    setup: Some(Setup {
        format: ConfigFormat::Codex,
        mcp_file: file(".codex/config.toml"),
        hook: Some((file(".codex/hooks.json"), "Bash")),
        managed: Some(Managed {
            folders: ["/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex"],
            file: "requirements.toml",
            note: "Our sandbox cannot start inside Codex's, so Codex will ask before each script.",
        }),
        skill_folder: Some(SHARED_SKILLS),
        note: "Codex skips a hook until you trust it under /hooks, and a project's files until you trust the project. \
               Our sandbox cannot start inside Codex's, so Codex will ask you before each script.",
    }),
    headless: Some(Headless {
        name: "codex",
        command: "codex",
        args: &["exec", "--json", "--skip-git-repo-check", "--sandbox", "danger-full-access", "-"],
        env: &[],
        folder: ".agents",
        usual_entry: "{ hosts: [api.openai.com], secrets: [{ name: CODEX_API_KEY, hosts: [api.openai.com] }] }",
        sigil: '$',
        unseen: &["Read", "Glob", "Grep", "LS", "WebFetch", "Skill"],
    }),
    worker: Some(Worker {
        protocol: Protocol::Codex,
        commands: &["codex"],
        hosts: &["api.openai.com"],
        secrets: &["CODEX_API_KEY"],
        config: &[".codex/config.toml"],
        advice: Some(
            "Its own sandbox cannot start within ours, so it runs commands only with `bypass: true`",
        ),
        ..ACP
    }),
    ..agent("codex", "Codex")
};

pub const COPILOT: Agent = Agent {
    config_variable: Some("COPILOT_HOME"),
    project_variable: Some("COPILOT_PROJECT_DIR"),
    skills: Skills {
        folders: &[
            SkillFolder { in_project: ".github/skills", in_home: ".copilot/skills" },
            SHARED_SKILLS,
            CLAUDE_SKILLS,
        ],
        plugin_folders: &[".copilot/installed-plugins"],
        plugin_variables: &["COPILOT_SKILLS_DIRS"],
        precedence: &[Scope::Project, Scope::User, Scope::Plugin],
        ..NO_SKILLS
    },
    setup: Some(Setup {
        format: ConfigFormat::Copilot,
        mcp_file: ConfigFile {
            in_project: Some(".github/mcp.json"),
            for_user: (UserFolder::Home, ".copilot/mcp-config.json"),
        },
        hook: Some((
            ConfigFile {
                in_project: Some(".github/hooks/skillbridge.json"),
                for_user: (UserFolder::Home, ".copilot/hooks/skillbridge.json"),
            },
            "",
        )),
        managed: Some(Managed {
            folders: ["/etc/github-copilot", "/etc/github-copilot", r"C:\ProgramData\GitHub\Copilot"],
            file: "policy.d/skillbridge.json",
            note: "Copilot CLI goes ahead if the hook times out.",
        }),
        skill_folder: Some(SHARED_SKILLS),
        note: "Copilot CLI reads a project's hooks and servers only in a folder that you trust.",
    }),
    ..agent("copilot", "Copilot CLI")
};

pub const CURSOR: Agent = Agent {
    skills: Skills {
        folders: &[folder(".cursor/skills"), SHARED_SKILLS, CLAUDE_SKILLS, CODEX_SKILLS],
        plugin_folders: &[".cursor/plugins"],
        looks_below: true,
        ..NO_SKILLS
    },
    setup: Some(Setup {
        format: ConfigFormat::Cursor,
        mcp_file: file(".cursor/mcp.json"),
        hook: Some((file(".cursor/hooks.json"), "Shell|Read|Grep")),
        managed: Some(Managed {
            folders: ["/etc/cursor", "/Library/Application Support/Cursor", r"C:\ProgramData\Cursor"],
            file: "hooks.json",
            note: "Cursor reads this file when it starts.",
        }),
        skill_folder: Some(SHARED_SKILLS),
        note: "Start Cursor again, and switch the server on in its MCP settings.",
    }),
    worker: Some(Worker {
        commands: &["cursor-agent acp", "agent acp"],
        is_revivable: false,
        hosts: &["*.cursor.sh"],
        secrets: &["CURSOR_API_KEY"],
        needs_http2: true,
        ..ACP
    }),
    bypass: BypassFlags { programs: &["cursor-agent", "agent"], flags: &["-f", "--force"] },
    ..agent("cursor", "Cursor")
};

const DEVIN: Agent =
    Agent { worker: Some(Worker { commands: &["devin acp"], ..ACP }), ..agent("devin", "Devin CLI") };

const DSH: Agent = Agent {
    worker: Some(Worker {
        commands: &["dsh --profile acp", "dsh-acp-demo"],
        env: &[("DSH_PERMISSION_MODE", "", "danger-full-access")],
        is_revivable: false,
        hosts: &["api.deepseek.com"],
        secrets: &["DEEPSEEK_API_KEY"],
        ..ACP
    }),
    ..agent("dsh", "DeepSeek Harness")
};

pub const GEMINI: Agent = Agent {
    project_variable: Some("GEMINI_PROJECT_DIR"),
    skills: Skills {
        folders: &[folder(".gemini/skills"), SHARED_SKILLS],
        plugin_folders: &[".gemini/extensions"],
        home_variable: Some("GEMINI_CLI_HOME"),
        looks_above: false,
        precedence: &[Scope::Project, Scope::User, Scope::Plugin],
        built_in: &["antigravity-support", "skill-creator"],
        ..NO_SKILLS
    },
    setup: Some(Setup {
        format: ConfigFormat::Gemini,
        mcp_file: file(".gemini/settings.json"),
        hook: Some((
            file(".gemini/settings.json"),
            "run_shell_command|activate_skill|read_file|read_many_files|grep_search",
        )),
        managed: Some(Managed {
            folders: [
                "/etc/gemini-cli", "/Library/Application Support/GeminiCli", r"C:\ProgramData\gemini-cli",
            ],
            file: "settings.json",
            note: "Gemini CLI still lets a user switch one hook off with `hooksConfig.disabled`, or skip this file \
                   with GEMINI_CLI_SYSTEM_SETTINGS_PATH.",
        }),
        skill_folder: Some(SHARED_SKILLS),
        note: "Gemini CLI reads a project's settings only in a folder that you trust.",
    }),
    headless: Some(Headless {
        name: "gemini",
        command: "gemini",
        // In any other mode, Gemini CLI refuses `activate_skill` when it has no terminal.
        args: &["--output-format", "stream-json", "--approval-mode", "yolo"],
        env: &[("GEMINI_CLI_TRUST_WORKSPACE", "true")],
        folder: ".gemini",
        usual_entry: "{ hosts: [generativelanguage.googleapis.com], secrets: [{ name: GEMINI_API_KEY, hosts: [generativelanguage.googleapis.com] }] }",
        sigil: '/',
        unseen: &[],
    }),
    worker: Some(Worker {
        commands: &["gemini --acp"],
        // The sandbox has no pseudo-terminals for Gemini CLI's shell.
        env: &[
            ("GEMINI_CLI_TRUST_WORKSPACE", "true", "true"),
            ("GEMINI_PTY_INFO", "child_process", "child_process"),
        ],
        hosts: &["generativelanguage.googleapis.com"],
        secrets: &["GEMINI_API_KEY"],
        config: &[".gemini/settings.json"],
        ..ACP
    }),
    bypass: BypassFlags { programs: &["gemini"], flags: &["-y", "--yes"] },
    ..agent("gemini", "Gemini CLI")
};

const GROK: Agent = Agent {
    worker: Some(Worker {
        commands: &["grok --no-auto-update agent --always-approve --no-leader stdio"],
        hosts: &["api.x.ai"],
        secrets: &["XAI_API_KEY"],
        ..ACP
    }),
    ..agent("grok", "Grok Build")
};

const KIMI: Agent = Agent {
    worker: Some(Worker {
        commands: &["kimi acp"],
        hosts: &["api.kimi.com"],
        secrets: &["KIMI_API_KEY"],
        ..ACP
    }),
    bypass: BypassFlags { programs: &["kimi"], flags: &["-y", "--yes"] },
    ..agent("kimi", "Kimi Code")
};

const MINIMAX: Agent =
    Agent { worker: Some(Worker { commands: &["mcode acp"], ..ACP }), ..agent("minimax", "MiniMax Code") };

pub const OPENCODE: Agent = Agent {
    skills: Skills {
        folders: &[
            SkillFolder { in_project: ".opencode/skills", in_home: ".config/opencode/skills" },
            SHARED_SKILLS,
            CLAUDE_SKILLS,
        ],
        other_folders: &[".opencode/skill", ".config/opencode/skill"],
        ..NO_SKILLS
    },
    setup: Some(Setup {
        format: ConfigFormat::OpenCode,
        mcp_file: ConfigFile {
            in_project: Some("opencode.json"),
            for_user: (UserFolder::XdgConfig, "opencode/opencode.json"),
        },
        hook: Some((
            ConfigFile {
                in_project: Some(".opencode/plugins/skillbridge.js"),
                for_user: (UserFolder::XdgConfig, "opencode/plugins/skillbridge.js"),
            },
            "",
        )),
        managed: Some(Managed {
            folders: ["/etc/opencode", "/Library/Application Support/opencode", r"C:\ProgramData\opencode"],
            file: "plugins/skillbridge.js",
            note: "OpenCode still lets a user start it without plugins, with --pure.",
        }),
        skill_folder: Some(SHARED_SKILLS),
        note: "Start OpenCode again. Its hook is a plugin.",
    }),
    headless: Some(Headless {
        name: "opencode",
        command: "opencode",
        args: &["run", "--format", "json"],
        env: &[("OPENCODE_PERMISSION", r#"{"*": "allow"}"#), ("OPENCODE_DISABLE_AUTOUPDATE", "true")],
        folder: ".opencode",
        usual_entry: "{ hosts: [HOST], secrets: [{ name: KEY, hosts: [HOST] }], config: [~/.config/opencode/opencode.json] }",
        sigil: '/',
        unseen: &[],
    }),
    worker: Some(Worker {
        commands: &["opencode acp"],
        // By default, OpenCode asks permission for almost nothing.
        env: &[
            ("OPENCODE_PERMISSION", r#"{"*": "ask"}"#, r#"{"*": "allow"}"#),
            ("OPENCODE_DISABLE_AUTOUPDATE", "true", "true"),
            ("NO_PROXY", "127.0.0.1:4096", "127.0.0.1:4096"),
        ],
        config: &[".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"],
        advice: Some("It talks to a server of its own, so it needs the sandbox's `namespaces` tier"),
        ..ACP
    }),
    ..agent("opencode", "OpenCode")
};

const QWEN: Agent = Agent {
    bypass: BypassFlags { programs: &["qwen"], flags: &["-y", "--yes"] },
    ..agent("qwen", "Qwen Code")
};

const ZCODE: Agent = Agent {
    worker: Some(Worker { commands: &["zcode-acp-server", "zcode-acp server"], ..ACP }),
    ..agent("zcode", "ZCode")
};

/// A row that has only names.
const fn agent(name: &'static str, title: &'static str) -> Agent {
    Agent {
        name,
        aliases: &[],
        title,
        config_variable: None,
        skills: NO_SKILLS,
        project_variable: None,
        setup: None,
        headless: None,
        worker: None,
        bypass: BypassFlags { programs: &[], flags: &[] },
    }
}

const NO_SKILLS: Skills = Skills {
    folders: &[],
    other_folders: &[],
    plugin_folders: &[],
    plugin_variables: &[],
    command_folders: &[],
    managed_folders: &[],
    home_variable: None,
    looks_above: true,
    looks_below: false,
    precedence: &[],
    built_in: &[],
};

const ACP: Worker = Worker {
    protocol: Protocol::Acp,
    commands: &[],
    env: &[],
    is_revivable: true,
    hosts: &[],
    secrets: &[],
    needs_http2: false,
    config: &[],
    advice: None,
};

/// A folder with the same path in a project and in the home folder.
const fn folder(path: &'static str) -> SkillFolder {
    SkillFolder { in_project: path, in_home: path }
}

/// A file with the same path in a project and in the home folder.
const fn file(path: &'static str) -> ConfigFile {
    ConfigFile { in_project: Some(path), for_user: (UserFolder::Home, path) }
}
