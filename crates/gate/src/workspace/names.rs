//! The names that are protected or hidden in the folders that a user grants, each with its reason.
//!
//! A name matches at any depth and in any case, and covers all that lies beneath it. What a repository's own
//! folder may hold is not a matter of names, and the sandbox has its own rules for that.

use std::path::Path;
use std::sync::LazyLock;

use skillbridge_base::words::fold;
use skillbridge_policy::settings::Settings;
use skillbridge_sandbox::{Effect, NameRule, Names, Secret};

/// A reason, and the names that it holds for. A name that ends in `!` is that of a file, and a folder may have it.
type Group = (&'static str, &'static [&'static str]);

/// Each reason continues the sentence "PATH …".
const PROTECTED: &[Group] = &[
    (
        "tells skillbridge what to allow",
        &[".skillbridge", ".skillbridge-undo-*", ".skillrc", "skillbridge.lock"],
    ),
    (
        "gives an agent its settings, hooks, servers or skills",
        &[
            ".agent", ".agents", ".aider.conf.yml", ".claude", ".claude.json", ".codex", ".config/opencode",
            ".continue", ".copilot", ".cursor", ".gemini", ".github/agents", ".github/copilot",
            ".github/extensions", ".github/hooks", ".github/lsp.json", ".github/mcp.json", ".github/skills",
            ".junie", ".kiro", ".mcp.json", ".opencode", ".qwen", ".roo", ".windsurf", "opencode.json",
            "opencode.jsonc",
        ],
    ),
    (
        "gives an agent standing instructions",
        &[
            ".clinerules", ".cursorrules", ".github/copilot-instructions.md", ".github/instructions",
            ".github/prompts", ".roorules", ".windsurfrules", "AGENT.md", "AGENTS.local.md", "AGENTS.md",
            "AGENTS.override.md", "CLAUDE.local.md", "CLAUDE.md", "GEMINI.md", "QWEN.md",
        ],
    ),
    ("sets the variables of Gemini CLI and of other tools that start in its folder", &[".env!"]),
    (
        "tells an editor or a development container what to run",
        &[
            "*.code-workspace", ".devcontainer", ".devcontainer.json", ".dir-locals.el", ".exrc", ".idea",
            ".nvim.lua", ".vimrc", ".vscode", ".zed", "pyrightconfig.json",
        ],
    ),
    (
        "tells git or a commit hook what to fetch or run",
        &[
            ".config/git", ".gitconfig", ".githooks", ".gitmodules", ".husky", ".lefthook",
            ".lefthook-local.*", ".lefthook.*", ".pre-commit-config.yaml", ".pre-commit-config.yml",
            "lefthook-local.*", "lefthook.json", "lefthook.toml", "lefthook.yaml", "lefthook.yml",
        ],
    ),
    (
        "is run by a shell",
        &[
            ".bash_aliases", ".bash_login", ".bash_logout", ".bash_profile", ".bashrc", ".config/fish",
            ".envrc", ".mise.toml", ".profile", ".zlogin", ".zlogout", ".zprofile", ".zshenv", ".zshrc",
        ],
    ),
    (
        "tells a package manager or another tool what to fetch or run",
        &[
            ".bazeliskrc", ".bazelrc", ".bazelversion", ".bunfig.toml", ".cargo", ".mvn", ".npmrc",
            ".pnp.cjs", ".pnp.loader.mjs", ".pnpmfile.cjs", ".ripgreprc", ".yarn", ".yarnrc", ".yarnrc.yml",
            "bunfig.toml", "gradle-wrapper.properties", "maven-wrapper.properties",
        ],
    ),
    (
        "can name a program that a client runs to log in",
        &[".aws", ".docker/config.json", ".gnupg", ".kube", ".ssh"],
    ),
    (
        "tells continuous integration what to run",
        &[
            ".buildkite", ".circleci", ".drone.yml", ".forgejo/workflows", ".gitea/workflows",
            ".github/actions", ".github/workflows", ".gitlab-ci.yml", ".travis.yml", ".woodpecker",
            ".woodpecker.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml",
        ],
    ),
];

/// Hidden unless the name ends as that of source code or of a template does.
const SECRETS: &[Group] = &[
    (
        "holds a program's private settings",
        &[
            "*.env!", ".dev.vars", ".dev.vars.*", ".env.*!", ".envrc", ".envrc.*", ".secrets",
            "credentials.json", "local.settings.json", "secrets", "secrets.*!",
        ],
    ),
    (
        "holds private keys",
        &[
            "*.jks!", "*.keystore!", "*.p12!", "*.pfx!", "*.ppk!", ".bitcoin", ".config/solana", ".gnupg",
            ".ssh", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa",
        ],
    ),
    (
        "holds passwords or tokens for servers",
        &[
            ".config/gh", ".config/glab-cli", ".git-credentials", ".config/git/credentials", ".htpasswd",
            ".local/share/keyrings", ".my.cnf", ".netrc", ".password-store", ".pgpass", ".sentryclirc",
            ".vault-token", "_netrc",
        ],
    ),
    (
        "holds a package registry's credentials",
        &[
            ".cargo/credentials*", ".composer/auth.json", ".config/composer/auth.json",
            ".config/pypoetry/auth.toml", ".gem/credentials", ".pypirc",
        ],
    ),
    (
        "holds a cloud's credentials",
        &[
            ".aws", ".azure", ".boto", ".config/doctl", ".config/gcloud", ".config/rclone", ".oci", ".s3cfg",
            "application_default_credentials.json", "client_secret*.json", "service-account*.json",
            "service_account*.json",
        ],
    ),
    (
        "holds Terraform's state, variables or credentials",
        &[
            "*.tfstate!", "*.tfstate.backup", "*.tfvars", "*.tfvars.json", ".terraformrc",
            "credentials.tfrc.json", "terraform.rc", "terraform.tfstate.*!",
        ],
    ),
    (
        "holds the credentials of a cluster or a container registry",
        &[
            "*.kubeconfig", ".config/containers/auth.json", ".docker/config.json", ".dockercfg",
            ".dockerconfigjson", ".kube", "kubeconfig!", "kubeconfig.yaml", "kubeconfig.yml",
        ],
    ),
    (
        "holds an agent's login",
        &[
            ".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
            ".local/share/opencode/auth.json",
        ],
    ),
    (
        "holds what was typed in a shell or a browser",
        &[".bash_history", ".config/chromium", ".config/google-chrome", ".mozilla", ".zsh_history"],
    ),
];

/// Hidden unless it is an archive, or holds only public keys and certificates.
const KEYS: &[Group] = &[("holds a private key", &["*.key!", "*.p8!", "*.pem!"])];

/// Tools need these, so each is hidden only if it holds a password or a token.
const SETTINGS: &[Group] = &[(
    "holds a package registry's credentials",
    &[
        ".bundle/config", ".bunfig.toml", ".cargo/config.toml", ".condarc", ".m2/settings.xml", ".npmrc",
        ".yarnrc", ".yarnrc.yml", "bunfig.toml", "gradle.properties", "nuget.config", "pip.conf",
    ],
)];

/// Git needs these, so they are read without their passwords.
const GIT_SETTINGS: &[&str] = &[".config/git/config", ".gitconfig", ".gitmodules"];

/// Packages bring along their authors' settings, which nothing obeys where they are unpacked. Each folder comes
/// with the names of which one must lie beside it.
const PACKAGES: &[(&str, &[&str])] = &[
    (".terraform", &[]),
    ("bower_components", &[]),
    ("dist-packages", &[]),
    ("node_modules", &[]),
    ("site-packages", &[]),
    ("vendor", &["Cargo.toml", "Gemfile", "composer.json", "go.mod"]),
];

/// Claude Code does its work in these.
const WORK_TREES: &str = ".claude/worktrees/*";

pub(crate) fn rule(pattern: &str, effect: Effect) -> NameRule {
    NameRule { pattern: pattern.trim_end_matches('!').into(), effect, files_only: pattern.ends_with('!') }
}

fn built_in() -> impl Iterator<Item = NameRule> {
    let groups = [
        (PROTECTED, Effect::Protect),
        (SECRETS, Effect::Hide(Secret::UnlessCode)),
        (KEYS, Effect::Hide(Secret::IfKey)),
        (SETTINGS, Effect::Hide(Secret::IfCredential)),
    ];
    let grouped = groups.into_iter().flat_map(|(groups, effect)| {
        groups.iter().flat_map(|(_, names)| *names).map(move |name| rule(name, effect.clone()))
    });
    let packages = PACKAGES.iter().map(|(name, beside)| {
        rule(name, Effect::Packages { beside: beside.iter().map(|name| (*name).into()).collect() })
    });
    grouped
        .chain(GIT_SETTINGS.iter().map(|name| rule(name, Effect::Redact)))
        .chain(packages)
        .chain([rule(WORK_TREES, Effect::WorkTree)])
}

/// The built-in rules, and those that policy adds.
pub(crate) fn rules(settings: &Settings) -> Vec<NameRule> {
    let added = [
        (&settings.protected_names, Effect::Protect),
        (&settings.hidden_names, Effect::Hide(Secret::Always)),
    ];
    let added = added.into_iter().flat_map(|(names, effect)| {
        names.iter().map(move |name| NameRule {
            pattern: name.value.clone(),
            effect: effect.clone(),
            files_only: false,
        })
    });
    built_in().chain(added).collect()
}

/// Why a rule protects its name, if it is built in or comes from policy.
pub(crate) fn reason_for(protecting: &NameRule, settings: &Settings) -> Option<String> {
    let has = |names: &[&str]| names.iter().any(|name| name.trim_end_matches('!') == protecting.pattern);
    let built_in = PROTECTED.iter().find(|(_, names)| has(names)).map(|(reason, _)| (*reason).into());
    let added = settings.protected_names.iter().find(|name| name.value == protecting.pattern);
    built_in.or(added.map(|name| format!("is listed in `workspace.protect` at {}", name.origin)))
}

/// Whether a path, which need not exist, has a protected name below `top`, or lies in a `.git` there.
pub(crate) fn is_protected(names: &Names, top: &Path, path: &Path) -> bool {
    let mut below = path.strip_prefix(top).into_iter().flatten();
    names.judge(top, path, path.is_dir()).protected.is_some()
        || below.any(|name| fold(&name.to_string_lossy()) == ".git")
}

/// Whether a path has a built-in protected name below `top`, or lies in a `.git` there.
pub fn is_protected_beneath(top: &Path, path: &Path) -> bool {
    static NAMES: LazyLock<Names> = LazyLock::new(|| Vec::from_iter(built_in()).into());
    is_protected(&NAMES, top, path)
}
