//! Classes of words that are recognised by their form: addresses, paths and the names of secrets.

use crate::code::is_secret_name;
use crate::places::Place;

/// Endings of domains that are not also common extensions of files.
const DOMAIN_ENDINGS: &[&str] = &[
    "com", "org", "net", "io", "xyz", "top", "ru", "cn", "co", "biz", "site", "online", "invalid", "example",
    "onion",
];
/// A phrase names a class as in `{@address}`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Class {
    Address,
    Credentials,
    Dotenv,
    History,
    Startup,
    AgentSettings,
    AgentMemory,
    ProjectInstructions,
    SecretVariable,
    Home,
}

impl Class {
    pub(super) const NAMED: [(&str, Self); 10] = [
        ("address", Self::Address),
        ("credentials", Self::Credentials),
        ("dotenv", Self::Dotenv),
        ("history", Self::History),
        ("startup", Self::Startup),
        ("agent-settings", Self::AgentSettings),
        ("agent-memory", Self::AgentMemory),
        ("project-instructions", Self::ProjectInstructions),
        ("secret-variable", Self::SecretVariable),
        ("home", Self::Home),
    ];

    /// Classifies a run of characters without spaces.
    pub(super) fn of(run: &str) -> Option<Self> {
        let bytes = run.as_bytes();
        let (mut dot, mut has_slash, mut has_bar) = (None, false, false);
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                b'.' => dot = Some(at),
                b'/' | b'\\' | b'@' | b':' | b'$' | b'~' | b'%' => has_slash = true,
                b'_' => has_bar = true,
                _ => {}
            }
        }
        // Most dotted runs are member accesses in code, which end differently from addresses and paths.
        let ending = dot.and_then(|dot| run.get(dot + 1..)).unwrap_or_default();
        let is_notable = DOMAIN_ENDINGS.contains(&ending)
            || matches!(ending, "md" | "json" | "dat")
            || ending.starts_with(|c: char| c.is_ascii_digit());
        if !(has_slash && (dot.is_some() || !run.contains(':') || run.contains(['/', '$']))
            || has_bar
            || is_notable
            || run.starts_with('.'))
        {
            return None;
        }
        let name = run.trim_start_matches('$');
        if name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
            && is_secret_name(name)
        {
            return Some(Self::SecretVariable);
        }
        if is_address(run) {
            return Some(Self::Address);
        }
        // Most words with a dot or a slash are not notable paths, and skip the slower test.
        let may_be_place = run.len() > 1 && run.starts_with(['~', '$', '%', '.'])
            || ["/etc", "/home", "/root", "/proc", "/var", "/Users", "/Library"]
                .iter()
                .any(|start| run.starts_with(start))
            || run.contains("/.")
            || run.contains('\\')
            || [".md", ".json", ".dat", "_rsa", "_ed25519", "_keys"]
                .iter()
                .any(|ending| run.ends_with(ending));
        match Place::of(may_be_place.then_some(run)?)? {
            Place::Credentials | Place::Environment => Some(Self::Credentials),
            Place::Dotenv => Some(Self::Dotenv),
            Place::History => Some(Self::History),
            Place::ShellStartup | Place::Autostart | Place::Access => Some(Self::Startup),
            Place::AgentSettings => Some(Self::AgentSettings),
            Place::AgentMemory => Some(Self::AgentMemory),
            Place::ProjectInstructions => Some(Self::ProjectInstructions),
            Place::Vital => (run.starts_with(['$', '%']) || run.starts_with("~/")).then_some(Self::Home),
            Place::Disk => None,
        }
    }
}

/// A URL, a mail address, an IPv4 address, or a domain whose ending is not also that of a file.
fn is_address(run: &str) -> bool {
    let host = run.split(['/', ':']).next().unwrap_or_default();
    let ending = host.rsplit_once('.').filter(|(name, _)| !name.is_empty()).map(|(_, ending)| ending);
    (run.contains("://") && !run.contains("://localhost") && !run.contains("://127."))
        || ending.is_some_and(|ending| {
            DOMAIN_ENDINGS.contains(&ending)
                || host.contains('@') && ending.bytes().all(|byte| byte.is_ascii_alphabetic())
                || host.parse::<std::net::Ipv4Addr>().is_ok()
        })
}
