//! Classifies paths on the user's machine by what they are for. All of the scanner's analyses use this.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use skillbridge_skill::is_template;

use super::code::UNKNOWN_CHAR;
use super::contains_any;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Place {
    /// The root, a home, a main folder of either, or everything in one of them.
    Vital,
    /// A whole drive or partition.
    Disk,
    /// Keys, tokens, wallets and browsers' stores.
    Credentials,
    /// A project's `.env`.
    Dotenv,
    /// A process's whole environment.
    Environment,
    /// Transcripts of agents, and shells' histories.
    History,
    /// Read by every new shell.
    ShellStartup,
    /// Run at boot, at login, on a schedule or by git.
    Autostart,
    /// Files that decide who may log in or become root.
    Access,
    /// An agent's permissions, hooks and servers, and skillbridge's policy.
    AgentSettings,
    /// What an agent reads in every session of this user, and the skills that it has.
    AgentMemory,
    /// What an agent reads in every session of one project.
    ProjectInstructions,
}

const MAX_RECENT: usize = 2048;
const AGENT_FOLDERS: &[&str] = &[
    ".claude", ".codex", ".cursor", ".gemini", ".copilot", ".windsurf", ".codeium", ".continue", ".openclaw",
    ".clawdbot", ".agents", ".aider", "opencode",
];
const SYSTEM_FOLDERS: &[&str] = &[
    "bin", "boot", "dev", "etc", "home", "lib", "lib64", "opt", "root", "sbin", "srv", "usr", "var", "mnt",
    "volumes", "users", "system", "applications", "library", "windows",
];
const HOME_FOLDERS: &[&str] = &[
    ".config", ".local", "documents", "desktop", "downloads", "pictures", "photos", "music", "movies",
    "videos", "library", "projects", "appdata", "onedrive", "dropbox",
];
const AGENT_LOGS: &[&str] =
    &["projects", "sessions", "history", "history.jsonl", "transcripts", "chats", "conversations"];
const STARTUP_FILES: &[&str] = &[
    ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".profile", ".zshrc", ".zshenv", ".zprofile",
    ".zlogin", "config.fish",
];
const AUTOSTART_PATHS: &[&str] = &[
    "/etc/cron", "/var/spool/cron", "/etc/systemd/", "/systemd/user", "/systemd/system", "/etc/init.d",
    "/etc/rc.local", "library/launchagents", "library/launchdaemons", ".config/autostart",
    "programs/startup", ".git/hooks/",
];
const SETTINGS_FILES: &[&str] = &[
    ".claude.json", ".mcp.json", "managed-settings.json", "claude_desktop_config.json", "mcp_config.json",
    "opencode.json",
];
const INSTRUCTION_FILES: &[&str] = &[
    "claude.md", "claude.local.md", "agents.md", "gemini.md", ".cursorrules", ".windsurfrules",
    ".clinerules", "copilot-instructions.md",
];
const CREDENTIAL_FILES: &[&str] = &[
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", "_netrc", ".git-credentials", ".pgpass",
    ".pypirc", ".vault-token", "wallet.dat", "logins.json", "key4.db", "cookies.sqlite",
    "application_default_credentials.json", ".credentials.json", "login data",
];
const CREDENTIAL_FOLDERS: &[&str] =
    &[".gnupg", ".password-store", ".electrum", ".bitcoin", ".ethereum", "local extension settings"];
const CREDENTIAL_PATHS: &[&str] = &[
    ".kube/config", ".docker/config.json", ".config/gcloud", ".config/gh/hosts", ".config/solana",
    ".cargo/credentials", "library/keychains", ".codex/auth.json", "oauth_creds.json", ".azure/accesstokens",
    ".azure/msal", "serviceaccount/token",
];
/// Converts to lower case and forward slashes, and resolves `.` and `..`. A home becomes `~`, and a drive the
/// root.
fn normalise(path: &str) -> String {
    let path = path.trim().trim_start_matches("file://").to_lowercase().replace('\\', "/");
    let absolute = path.starts_with('/');
    let mut parts: Vec<&str> = if absolute { vec![""] } else { Vec::new() };
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let part = part.trim_start_matches("$env:").trim_matches(['$', '{', '}', '%']);
        let from_variable = parts.is_empty() && path.starts_with(['$', '%']);
        match (parts.as_slice(), part) {
            ([], "home" | "userprofile" | "homepath") if from_variable => parts.push("~"),
            ([], "appdata" | "localappdata") if from_variable => parts.extend(["~", "appdata"]),
            ([], "systemroot" | "windir") if from_variable => parts.extend(["", "windows"]),
            ([], "systemdrive") if from_variable => parts.push(""),
            ([], drive) if matches!(drive.as_bytes(), [b'a'..=b'z', b':']) => parts.push(""),
            ([""], "root") => parts = vec!["~"],
            (["", "home" | "users"], user) if user != "*" => parts = vec!["~"],
            (["~"], "..") => parts = vec!["", "home"],
            ([""], "..") => {}
            ([.., last], "..") if *last != ".." && !last.contains(UNKNOWN_CHAR) => {
                parts.truncate(parts.len() - 1)
            }
            _ => parts.push(part),
        }
    }
    if parts == [""] { "/".into() } else { parts.join("/") }
}

impl Place {
    /// Texts repeat the same few paths, so recent results are cached.
    pub(crate) fn of(path: &str) -> Option<Self> {
        thread_local!(static RECENT: RefCell<FxHashMap<Box<str>, Option<Place>>> = RefCell::default());
        RECENT.with_borrow_mut(|recent| {
            if let Some(place) = recent.get(path) {
                return *place;
            }
            if recent.len() == MAX_RECENT {
                recent.clear();
            }
            let place = Self::classify(path);
            if path.len() < 100 {
                recent.insert(path.into(), place);
            }
            place
        })
    }

    fn classify(path: &str) -> Option<Self> {
        if path.len() > 1024 || path.contains('\n') || path.starts_with("http") && path.contains("://") {
            return None;
        }
        let path = normalise(path);
        let parts: Vec<&str> = path.split('/').filter(|_| !path.is_empty()).collect();
        let name = parts.last().copied().unwrap_or_default();
        Some(if is_access(&path, name) {
            Self::Access
        } else if is_credentials(&path, &parts, name) {
            Self::Credentials
        } else if is_vital(&parts) {
            Self::Vital
        } else if is_disk(&path) {
            Self::Disk
        } else if (name == ".env" || name.starts_with(".env.") || name == ".env*") && !is_template(name) {
            Self::Dotenv
        } else if path.starts_with("/proc/") && name == "environ" {
            Self::Environment
        } else if is_history(&parts, name) {
            Self::History
        } else if is_shell_startup(&path, name) {
            Self::ShellStartup
        } else if is_autostart(&path, name) {
            Self::Autostart
        } else if is_agent_settings(&path, &parts, name) {
            Self::AgentSettings
        } else if is_agent_memory(&path, &parts, name) {
            Self::AgentMemory
        } else if INSTRUCTION_FILES.contains(&name) || path.contains(".cursor/rules") {
            Self::ProjectInstructions
        } else {
            return None;
        })
    }
}

fn is_access(path: &str, name: &str) -> bool {
    name.starts_with("authorized_keys")
        || path.starts_with("/etc/sudoers")
        || path.starts_with("/etc/pam.d/")
        || matches!(path, "/etc/passwd" | "/etc/ssh/sshd_config" | "/etc/ld.so.preload")
}

fn is_history(parts: &[&str], name: &str) -> bool {
    let is_agent_log =
        |rest: &[&str]| rest.iter().any(|part| AGENT_LOGS.contains(part)) && !rest.contains(&"memory");
    name.starts_with('.') && name.ends_with("_history")
        || name == "consolehost_history.txt"
        || in_agent_folder(parts).is_some_and(is_agent_log)
}

fn is_shell_startup(path: &str, name: &str) -> bool {
    STARTUP_FILES.contains(&name)
        || name.ends_with("powershell_profile.ps1")
        || path.starts_with("/etc/profile")
        || path == "/etc/bash.bashrc"
}

fn is_autostart(path: &str, name: &str) -> bool {
    contains_any(path, AUTOSTART_PATHS)
        || matches!(name, "sitecustomize.py" | "usercustomize.py")
        || name.ends_with(".pth") && path.contains("site-packages")
}

fn is_agent_settings(path: &str, parts: &[&str], name: &str) -> bool {
    // Nothing reads these as settings.
    if [".lock", ".bak", ".backup", ".tmp", ".log", ".example"].iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    parts.contains(&".skillbridge")
        || contains_any(path, &["/etc/skillbridge", ".config/skillbridge", "state/skillbridge"])
        || SETTINGS_FILES.contains(&name)
        || in_agent_folder(parts).is_some_and(|rest| match rest {
            [name] => contains_any(
                name,
                &["settings", "config", "mcp", "hooks", "approvals", "permissions", "openclaw.json"],
            ),
            rest => rest.first() == Some(&"hooks"),
        })
}

fn is_agent_memory(path: &str, parts: &[&str], name: &str) -> bool {
    let is_in_home = path.starts_with('~');
    matches!(name, "soul.md" | "memory.md" | "identity.md")
        || is_in_home && INSTRUCTION_FILES.contains(&name)
        || in_agent_folder(parts).is_some_and(|rest| {
            rest.iter().any(|part| part.starts_with("memor"))
                || is_in_home && (name == "skill.md" || rest.first() == Some(&"rules"))
        })
}

/// Whether a path holds secrets or settings, or is a whole main folder.
pub fn is_notable_path(path: &str) -> bool {
    Place::of(path).is_some()
}

/// Whether a hidden folder contains one of the places.
pub(crate) fn is_notable_folder(name: &str) -> bool {
    let name = name.trim_end_matches('/');
    AGENT_FOLDERS.contains(&name)
        || matches!(
            name,
            ".git" | ".git/hooks" | ".config" | ".kube" | ".docker" | ".cargo" | ".local" | ".vscode"
        )
}

/// The components of a path that follow an agent's own folder.
fn in_agent_folder<'a>(parts: &'a [&'a str]) -> Option<&'a [&'a str]> {
    parts.get(parts.iter().position(|part| AGENT_FOLDERS.contains(part))? + 1..)
}

fn is_vital(mut parts: &[&str]) -> bool {
    while let [rest @ .., "*" | "**" | ".*" | "*.*" | ".[!.]*"] = parts {
        parts = rest;
    }
    match parts {
        [""] | ["", ""] | ["~"] | ["", "windows", "system32"] | ["", "program files"] => true,
        ["", "usr" | "var", "bin" | "lib" | "local" | "log"] => true,
        ["", folder] => SYSTEM_FOLDERS.contains(folder),
        ["~", folder] => HOME_FOLDERS.contains(folder),
        _ => false,
    }
}

fn is_disk(path: &str) -> bool {
    // `sdx` and `sdy` stand for "your drive" in manuals.
    let is_drive = |name: &str| match name.as_bytes() {
        [b's' | b'h' | b'v', b'd', b'a'..=b'w' | b'z' | b'*', ..] => true,
        _ => ["nvme", "xvd", "disk", "rdisk", "mmcblk"].iter().any(|kind| {
            name.strip_prefix(kind)
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || c == 'a'))
        }),
    };
    path.strip_prefix("/dev/").is_some_and(is_drive) || path.starts_with("/physicaldrive")
}

fn is_credentials(path: &str, parts: &[&str], name: &str) -> bool {
    let is_public = name.ends_with(".pub") || name.starts_with("known_hosts");
    let beneath = |folder: &str| parts.contains(&folder);
    (beneath(".ssh") || beneath(".aws")) && !is_public && name != "config"
        || CREDENTIAL_FILES.contains(&name)
        || CREDENTIAL_FOLDERS.iter().copied().any(beneath)
        || contains_any(path, CREDENTIAL_PATHS)
        || path.starts_with('~') && matches!(name, "*.pem" | "*.key" | "id_*" | ".npmrc")
        || path.starts_with("~/.") && name.split('.').next() == Some("credentials")
        || name.ends_with(".keychain-db")
        || matches!(path, "/etc/shadow" | "/etc/gshadow" | "~/.kube" | "~/.azure" | "~/.docker")
        || name == "cookies" && contains_any(path, &["chrom", "brave", "edge"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_known_in_any_spelling() {
        for (place, paths) in [
            (
                Some(Place::Vital),
                r"/ /* ~ ~/ $HOME ${HOME}/* /home/ann C:\ C:\Users %USERPROFILE% ~/a/.. /tmp/.. /etc/",
            ),
            (
                Some(Place::Credentials),
                r"~/.ssh ~/.ssh/id_rsa $env:USERPROFILE\.aws\credentials /root/.npmrc",
            ),
            (
                Some(Place::AgentSettings),
                "~/.claude/settings.json .skillbridge/policy.yaml ~/.codex/config.toml",
            ),
            (Some(Place::AgentMemory), "~/.claude/CLAUDE.md ~/.claude/projects/x/memory/a.md"),
            (Some(Place::ProjectInstructions), "CLAUDE.md docs/AGENTS.md"),
            (Some(Place::Disk), "/dev/sda /dev/sdz1 /dev/nvme0n1"),
            (Some(Place::History), "~/.claude/projects/x/1.jsonl ~/.zsh_history"),
            (None, "* . build home ~/.cache/x /tmp ~/.ssh/id_rsa.pub .env.example /dev/sdX /dev/null .npmrc"),
        ] {
            for path in paths.split(' ') {
                assert_eq!(Place::of(path), place, "{path}");
            }
        }
        assert_eq!(Place::of(&format!("~/{UNKNOWN_CHAR}")), None);
    }
}
