# What `skillbridge guard` gives each agent that it knows. docs/reference/guard.md explains the keys.
# Paths are relative to the home folder.

claude:
  note: Claude Code's own sandbox cannot start inside this one, so it is switched off.
  args: [--settings, '{"sandbox":{"enabled":false}}']
  set:
    IS_SANDBOX: "1"
    DISABLE_AUTOUPDATER: "1"
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    # What it remembered would be instructions that outlast the session.
    CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1"
  pass:
    - ANTHROPIC_MODEL
    - ANTHROPIC_SMALL_FAST_MODEL
    - ANTHROPIC_DEFAULT_HAIKU_MODEL
    - ANTHROPIC_DEFAULT_OPUS_MODEL
    - ANTHROPIC_DEFAULT_SONNET_MODEL
    - API_TIMEOUT_MS
    - CLAUDE_CODE_MAX_OUTPUT_TOKENS
    - CLAUDE_CODE_SUBAGENT_MODEL
    - MAX_THINKING_TOKENS
  models:
    - url: ANTHROPIC_BASE_URL
      keys: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
      hosts: &anthropic
        - { host: "api.anthropic.com:443", methods: [POST], paths: [/v1/messages, /v1/messages/count_tokens] }
        - { host: "api.anthropic.com:443", methods: [GET, HEAD], paths: [/v1/models, /v1/models/*, /api/hello] }
  hosts:
    - { host: "platform.claude.com:443", methods: [POST], paths: [/v1/oauth/token] }
    - { host: "platform.claude.com:443", methods: [GET], paths: [/v1/oauth/hello] }
    - host: "api.anthropic.com:443"
      methods: [GET]
      paths: [/api/oauth/profile, /api/oauth/usage, /api/oauth/claude_cli/roles, /api/claude_cli_profile, /api/claude_code/*]
    - { host: "api.anthropic.com:443", methods: [POST], paths: [/api/oauth/claude_cli/create_api_key] }
  folder: .claude
  settings: [.claude/settings.json, .claude.json]
  copied: [.claude/CLAUDE.md, .claude/agents, .claude/hooks, .claude/keybindings.json, .claude/output-styles, .claude/rules, .claude/statusline.sh]
  managed: [/etc/claude-code]
  left_out: { .claude.json: [/primaryApiKey, /oauthAccount, /githubRepoPaths] }
  kept:
    .claude.json:
      - /oauthAccount
      - /theme
      - /hasCompletedOnboarding
      - /bypassPermissionsModeAccepted
      - /projects/{workspace}/hasTrustDialogAccepted
  with_key:
    .claude.json: { hasCompletedOnboarding: true, customApiKeyResponses: { approved: ["{key_end}"] } }
  logins: [.claude/.credentials.json]
  history: [.claude/history.jsonl, ".claude/projects/**/*.jsonl", ".claude/file-history/**"]
  routine: ["write ~/.claude/plugins/store"]

codex:
  note: Codex's own sandbox cannot start inside this one, so it is switched off. Log in with `codex login --device-auth`.
  args: [-c, 'sandbox_mode="danger-full-access"']
  models:
    - url: OPENAI_BASE_URL
      keys: [CODEX_API_KEY, OPENAI_API_KEY]
      hosts: &openai
        - { host: "api.openai.com:443", paths: [/v1/responses, /v1/responses/compact, /v1/chat/completions] }
        - { host: "api.openai.com:443", methods: [GET], paths: [/v1/models] }
  hosts:
    - { host: "chatgpt.com:443", paths: [/backend-api/codex/responses, /backend-api/codex/responses/compact] }
    - { host: "chatgpt.com:443", methods: [GET], paths: [/backend-api/codex/models, /backend-api/wham/usage] }
    - { host: "auth.openai.com:443", methods: [POST], paths: [/oauth/token, "/api/accounts/deviceauth/*"] }
  folder: .codex
  settings: [.codex/config.toml, .codex/hooks.json]
  copied: [.codex/AGENTS.md, .codex/AGENTS.override.md, .codex/prompts, .codex/rules]
  managed: [/etc/codex]
  kept: { .codex/config.toml: ["/projects/{workspace}/trust_level"] }
  added:
    .codex/config.toml:
      check_for_update_on_startup: false
      analytics: { enabled: false }
      # It would unpack these into a folder of skills.
      skills: { bundled: { enabled: false } }
      features: { daemon_auto_start: false, remote_plugin: false }
  # It would fetch its catalogue of plugins from GitHub at each start.
  without_plugins: { .codex/config.toml: { features: { plugins: false } } }
  with_key:
    .codex/auth.json: { auth_mode: apikey, OPENAI_API_KEY: "{key}" }
  logins: [.codex/auth.json]
  history:
    - .codex/history.jsonl
    - .codex/session_index.jsonl
    - ".codex/{sessions,archived_sessions}/**/*.jsonl"
    - ".codex/{state,thread_history}_*.sqlite*"

gemini:
  note: Gemini CLI's own sandbox cannot start inside this one, so it is switched off.
  set: { GEMINI_SANDBOX: "false", NO_BROWSER: "true" }
  pass: [GEMINI_MODEL, GEMINI_CLI_TRUST_WORKSPACE, GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_LOCATION, GOOGLE_GENAI_USE_GCA]
  models:
    - url: GOOGLE_GEMINI_BASE_URL
      keys: [GEMINI_API_KEY, GOOGLE_API_KEY]
      hosts: &google
        - { host: "generativelanguage.googleapis.com:443", paths: ["/v1*/models", "/v1*/models/*"] }
  hosts:
    - { host: "cloudcode-pa.googleapis.com:443", paths: ["/v1internal:*", "/v1internal/operations/*"] }
    - { host: "oauth2.googleapis.com:443", methods: [POST], paths: [/token, /tokeninfo] }
    - { host: "www.googleapis.com:443", methods: [GET], paths: [/oauth2/v2/userinfo] }
  folder: .gemini
  variables_file: .gemini/.env
  settings: [.gemini/settings.json, .gemini/trustedFolders.json]
  copied: [.gemini/GEMINI.md, .gemini/agents, .gemini/commands, .gemini/policies]
  managed: [/etc/gemini-cli]
  kept:
    .gemini/settings.json: [/security/auth/selectedType]
    .gemini/trustedFolders.json: ["/{workspace}"]
  added:
    .gemini/settings.json:
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false }
      privacy: { usageStatisticsEnabled: false }
  logins: [.gemini/oauth_creds.json, .gemini/google_accounts.json]
  history: [.gemini/projects.json, ".gemini/tmp/*/{.project_root,logs.json,shell_history}", ".gemini/tmp/*/chats/**"]

opencode:
  set: { OPENCODE_DISABLE_AUTOUPDATE: "true", OPENCODE_DISABLE_LSP_DOWNLOAD: "true" }
  pass: [OPENCODE_PERMISSION]
  models:
    - keys: [OPENCODE_API_KEY]
      hosts: [{ host: "opencode.ai:443", paths: ["/zen/**"] }]
    - { provider: anthropic, url: ANTHROPIC_BASE_URL, keys: [ANTHROPIC_API_KEY], hosts: *anthropic }
    - { provider: openai, url: OPENAI_BASE_URL, keys: [OPENAI_API_KEY], hosts: *openai }
    - { provider: google, keys: [GOOGLE_GENERATIVE_AI_API_KEY, GEMINI_API_KEY], hosts: *google }
    - provider: openrouter
      keys: [OPENROUTER_API_KEY]
      hosts: [{ host: "openrouter.ai:443", methods: [POST], paths: [/api/v1/chat/completions] }]
    - provider: deepseek
      keys: [DEEPSEEK_API_KEY]
      hosts: [{ host: "api.deepseek.com:443", methods: [POST], paths: [/chat/completions, /v1/chat/completions] }]
    - provider: groq
      keys: [GROQ_API_KEY]
      hosts: [{ host: "api.groq.com:443", methods: [POST], paths: [/openai/v1/chat/completions] }]
    - provider: mistral
      keys: [MISTRAL_API_KEY]
      hosts: [{ host: "api.mistral.ai:443", methods: [POST], paths: [/v1/chat/completions] }]
    - provider: xai
      keys: [XAI_API_KEY]
      hosts: [{ host: "api.x.ai:443", methods: [POST], paths: [/v1/chat/completions, /v1/responses] }]
    - provider: github-copilot
      hosts: &copilot
        - host: "*.githubcopilot.com:443"
          paths: [/chat/completions, /responses, /v1/messages, /models, "/models/**"]
        - { host: "api.github.com:443", methods: [GET], paths: [/user, "/copilot_internal/**"] }
        - { host: "github.com:443", methods: [POST], paths: [/login/device/code, /login/oauth/access_token] }
  hosts:
    - { host: "models.dev:443", methods: [GET], paths: [/api.json] }
    - { host: "models.opencode.ai:443", methods: [GET], paths: [/api.json] }
  folder: .config/opencode
  settings: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc, .config/opencode/tui.json]
  copied:
    - .config/opencode/AGENTS.md
    - .config/opencode/agent
    - .config/opencode/agents
    - .config/opencode/command
    - .config/opencode/commands
    - .config/opencode/themes
    - .cache/opencode/bin/rg
    - .local/share/opencode/bin/rg
    - .local/state/opencode/model.json
    - .local/state/opencode/kv.json
  managed: [/etc/opencode]
  logins: [.local/share/opencode/auth.json]
  # A login of this type sets a variable, and names an address from which settings are fetched.
  refused_in_logins: [wellknown]
  history:
    - ".local/share/opencode/opencode.db*"
    - ".local/share/opencode/storage/**/*.json"
    - .local/state/opencode/prompt-history.jsonl

copilot:
  set: { COPILOT_AUTO_UPDATE: "false" }
  pass: [COPILOT_MODEL, COPILOT_OFFLINE, COPILOT_PROVIDER_TYPE, COPILOT_PROVIDER_WIRE_API, COPILOT_ALLOW_ALL]
  models:
    - { keys: [COPILOT_GITHUB_TOKEN, GH_TOKEN, GITHUB_TOKEN], hosts: *copilot }
    - { url: COPILOT_PROVIDER_BASE_URL, keys: [COPILOT_PROVIDER_API_KEY, COPILOT_PROVIDER_BEARER_TOKEN] }
  folder: .copilot
  settings: [.copilot/settings.json, .copilot/config.json, .copilot/mcp-config.json, .copilot/lsp-config.json]
  copied: [.copilot/copilot-instructions.md, .copilot/agents, .copilot/instructions]
  managed: [/etc/github-copilot]
  left_out: { .copilot/config.json: [/copilotTokens, /copilot_tokens, /loggedInUsers, /lastLoggedInUser] }
  kept: { .copilot/config.json: [/copilotTokens, /loggedInUsers, /lastLoggedInUser, /trustedFolders] }
  history: [".copilot/session-state/*/{events.jsonl,workspace.yaml}", ".copilot/session-store.db*", .copilot/command-history-state.json]
