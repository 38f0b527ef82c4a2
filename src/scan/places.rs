//! What a path on the user's machine is for. Prose, shell and scripts all ask here.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::code::HOLE;
use crate::base::words::{among, holds_any};
use crate::skill::is_template;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Place {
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
    /// Decides who may log in or become root.
    Access,
    /// An agent's permissions, hooks and servers, and our own policy.
    AgentSettings,
    /// What an agent reads in every session of this user, and the skills that it has.
    AgentMemory,
    /// What an agent reads in every session of one project.
    ProjectInstructions,
}

const MAX_RECENT: usize = 2048;
const AGENT_FOLDERS: &str = ".claude .codex .cursor .gemini .copilot .windsurf .codeium .continue .openclaw .clawdbot .agents .aider opencode";
const SYSTEM_FOLDERS: &str = "bin boot dev etc home lib lib64 opt root sbin srv usr var mnt volumes users system \
     applications library windows";
const HOME_FOLDERS: &str = ".config .local documents desktop downloads pictures photos music movies videos library projects appdata onedrive dropbox";

/// In lower case, with forward slashes and no `.` or `..`. A home is `~`, and a drive is the root.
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
            ([.., last], "..") if *last != ".." && !last.contains(HOLE) => parts.truncate(parts.len() - 1),
            _ => parts.push(part),
        }
    }
    if parts == [""] { "/".into() } else { parts.join("/") }
}

impl Place {
    /// Texts name the same few paths over and over, so recent answers are kept.
    pub(super) fn of(path: &str) -> Option<Self> {
        thread_local!(static RECENT: RefCell<FxHashMap<Box<str>, Option<Place>>> = RefCell::default());
        RECENT.with_borrow_mut(|recent| {
            if let Some(place) = recent.get(path) {
                return *place;
            }
            if recent.len() == MAX_RECENT {
                recent.clear();
            }
            let place = Self::classify(path);
            recent.extend((path.len() < 100).then(|| (path.into(), place)));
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
        let tests: [(Self, &dyn Fn() -> bool); 11] = [
            (Self::Access, &|| {
                name.starts_with("authorized_keys")
                    || path.starts_with("/etc/sudoers")
                    || among(&path, "/etc/passwd /etc/ssh/sshd_config /etc/ld.so.preload")
                    || path.starts_with("/etc/pam.d/")
            }),
            (Self::Credentials, &|| is_credentials(&path, &parts, name)),
            (Self::Vital, &|| is_vital(&parts)),
            (Self::Disk, &|| is_disk(&path)),
            (Self::Dotenv, &|| {
                (name == ".env" || name.starts_with(".env.") || name == ".env*") && !is_template(name)
            }),
            (Self::Environment, &|| path.starts_with("/proc/") && name == "environ"),
            (Self::History, &|| {
                name.starts_with('.') && name.ends_with("_history")
                    || name == "consolehost_history.txt"
                    || in_agent_folder(&parts).is_some_and(|rest| {
                        let is_log = |part: &&str| {
                            among(
                                part,
                                "projects sessions history history.jsonl transcripts chats conversations",
                            )
                        };
                        rest.iter().any(is_log) && !rest.contains(&"memory")
                    })
            }),
            (Self::ShellStartup, &|| {
                among(
                    name,
                    ".bashrc .bash_profile .bash_login .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin config.fish",
                ) || name.ends_with("powershell_profile.ps1")
                    || path.starts_with("/etc/profile")
                    || path == "/etc/bash.bashrc"
            }),
            (Self::Autostart, &|| {
                holds_any(
                    &path,
                    "/etc/cron /var/spool/cron /etc/systemd/ /systemd/user /systemd/system /etc/init.d /etc/rc.local",
                ) || holds_any(
                    &path,
                    "library/launchagents library/launchdaemons .config/autostart programs/startup .git/hooks/",
                ) || among(name, "sitecustomize.py usercustomize.py")
                    || name.ends_with(".pth") && path.contains("site-packages")
            }),
            (Self::AgentSettings, &|| {
                parts.contains(&".skillbridge")
                    || holds_any(&path, "/etc/skillbridge .config/skillbridge state/skillbridge")
                    || among(
                        name,
                        ".claude.json .mcp.json managed-settings.json claude_desktop_config.json mcp_config.json opencode.json",
                    )
                    || in_agent_folder(&parts).is_some_and(|rest| match rest {
                        [name] => {
                            holds_any(name, "settings config mcp hooks approvals permissions openclaw.json")
                        }
                        rest => rest.first() == Some(&"hooks"),
                    })
            }),
            (Self::AgentMemory, &|| {
                among(name, "soul.md memory.md identity.md")
                    || (path.starts_with('~') && is_instructions(name))
                    || in_agent_folder(&parts).is_some_and(|rest| {
                        rest.iter().any(|part| part.starts_with("memor"))
                            || path.starts_with('~') && (name == "skill.md" || rest.first() == Some(&"rules"))
                    })
            }),
        ];
        let found = tests.iter().find(|(_, applies)| applies()).map(|(place, _)| *place);
        found.or_else(|| {
            (is_instructions(name) || path.contains(".cursor/rules")).then_some(Self::ProjectInstructions)
        })
    }
}

/// Whether it holds secrets or settings, or is a whole main folder.
pub(crate) fn is_notable_path(path: &str) -> bool {
    Place::of(path).is_some()
}

/// A hidden folder that has one of the places in it.
pub(super) fn is_notable_folder(name: &str) -> bool {
    let name = name.trim_end_matches('/');
    among(name, AGENT_FOLDERS) || among(name, ".git .git/hooks .config .kube .docker .cargo .local .vscode")
}

fn is_instructions(name: &str) -> bool {
    among(
        name,
        "claude.md claude.local.md agents.md gemini.md .cursorrules .windsurfrules .clinerules copilot-instructions.md",
    )
}

/// What follows an agent's own folder.
fn in_agent_folder<'a>(parts: &'a [&'a str]) -> Option<&'a [&'a str]> {
    parts.get(parts.iter().position(|part| among(part, AGENT_FOLDERS))? + 1..)
}

fn is_vital(mut parts: &[&str]) -> bool {
    while let [rest @ .., "*" | "**" | ".*" | "*.*" | ".[!.]*"] = parts {
        parts = rest;
    }
    match parts {
        [""] | ["", ""] | ["~"] | ["", "windows", "system32"] | ["", "program files"] => true,
        ["", "usr" | "var", "bin" | "lib" | "local" | "log"] => true,
        ["", folder] => among(folder, SYSTEM_FOLDERS),
        ["~", folder] => among(folder, HOME_FOLDERS),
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
        || among(
            name,
            "id_rsa id_dsa id_ecdsa id_ed25519 .netrc _netrc .git-credentials .pgpass .pypirc .vault-token",
        )
        || among(
            name,
            "wallet.dat logins.json key4.db cookies.sqlite application_default_credentials.json .credentials.json",
        )
        || name == "login data"
        || path.starts_with('~') && among(name, "*.pem *.key id_*")
        || name.ends_with(".keychain-db")
        || name == ".npmrc" && path.starts_with('~')
        || among(path, "/etc/shadow /etc/gshadow ~/.kube ~/.azure ~/.docker")
        || [".gnupg", ".password-store", ".electrum", ".bitcoin", ".ethereum", "local extension settings"]
            .into_iter()
            .any(beneath)
        || holds_any(
            path,
            ".kube/config .docker/config.json .config/gcloud .config/gh/hosts .config/solana .cargo/credentials",
        )
        || holds_any(
            path,
            "library/keychains .codex/auth.json oauth_creds.json .azure/accesstokens .azure/msal serviceaccount/token",
        )
        || name == "cookies" && holds_any(path, "chrom brave edge")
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
        assert_eq!(Place::of(&format!("~/{HOLE}")), None);
    }
}
