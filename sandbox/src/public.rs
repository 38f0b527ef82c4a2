//! The rule for the system's settings and its programs' data: a program may read what every user of the machine
//! may read, unless that identifies the machine or looks like a credential.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use crate::journal::Held;
use crate::workspace::folded_name;
use crate::workspace::git_config::has_password_in_url;

const SETTINGS: &str = "/etc";
/// A folder in one of these belongs to a program if the same name is in one of [`PROGRAMS`].
const DATA: [&str; 3] = ["/var/lib", "/var/cache", "/var/spool"];
const PROGRAMS: [&str; 2] = ["/usr/lib", "/usr/share"];

/// How the names at the top of those folders begin that are about this machine, and not about a program.
const OF_THE_MACHINE: &[&str] = &[
    // Who and where it is.
    "machine-", "hostname", "hosts", "mailname", "resolv", "nsswitch", "network", "netplan", "fstab", "mtab",
    "crypttab", // Its users, and who may do what.
    "group", "shadow", "gshadow", "subuid", "subgid", "sudo", "ssh", "polkit",
    // Its services and jobs, whose settings often carry variables.
    "systemd", "dbus", "cron", "default", "sysconfig", "environment", "profile.d", "cloud", "docker",
    "containe", "kube", "rancher",
    // Where it gets software, often with a token, and what it has installed.
    "apt", "dpkg", "debconf", "ucf", "yum", "dnf", "pip.conf", "npmrc", "gitconfig",
    // The policy that binds the program, and its agents' settings.
    "skillbridge", "claude", "codex", "gemini",
];
const CREDENTIAL_NAMES: &[&str] =
    &["secret", "passw", "credential", "token", "private", ".key", ".env", ".p12", ".pfx", ".jks", "netrc"];
/// How the name of a setting ends whose value is a credential.
const CREDENTIAL_KEYS: &[&str] = &[
    "password", "passwd", "passphrase", "secret", "token", "apikey", "_key", "_pass", ".pass", "_pwd",
    "bindpw", "psk",
];
const MAX_SEARCHED_BYTES: u64 = 4 << 20;

/// The folders to which the rule applies.
pub(crate) fn folders() -> Vec<PathBuf> {
    let entries = DATA.into_iter().filter_map(|data| fs::read_dir(data).ok()).flatten().flatten();
    let of_programs = entries.filter(|entry| {
        let name = entry.file_name();
        !is_of_the_machine(name.as_ref())
            && PROGRAMS.iter().any(|programs| Path::new(programs).join(&name).is_dir())
            // A service's home has the service as its owner.
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == 0 && found.mode() & 0o007 == 5)
    });
    let folders = of_programs.map(|entry| entry.path()).chain([SETTINGS.into()]);
    folders.filter(|folder| folder.canonicalize().is_ok_and(|real| real == *folder)).collect()
}

/// Whether every sandboxed program may read this canonical path as one of the system's public settings.
pub fn is_public_path(path: &Path) -> bool {
    let top = folders().into_iter().find(|top| path.starts_with(top));
    top.zip(Held::at(path).ok().flatten())
        .is_some_and(|(top, held)| is_public(&top, path, &held) && without_credentials(path, &held).is_none())
}

/// `held` is what lies at `path`, which is in `top`, one of the [`folders`].
pub(crate) fn is_public(top: &Path, path: &Path, held: &Held) -> bool {
    let Ok(within) = path.strip_prefix(top) else { return false };
    let is_named_secret = |name: &std::ffi::OsStr| {
        let name = folded_name(name.as_ref());
        CREDENTIAL_NAMES.iter().any(|word| name.contains(word))
    };
    let mut above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    // A container gets its secrets and its application's settings as mounts.
    let mount =
        |path: &Path| statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).map(|found| found.stx_mnt_id);
    let is_open = held.found.mode() & 0o004 != 0
        && above.all(|folder| folder.metadata().is_ok_and(|found| found.mode() & 0o001 != 0))
        && mount(path).is_ok_and(|own| mount(top) == Ok(own));
    is_open
        && !(top == Path::new(SETTINGS)
            && within.iter().next().is_some_and(|name| is_of_the_machine(name.as_ref())))
        && !within.iter().any(is_named_secret)
        && (held.found.is_dir() || held.found.is_file())
}

fn is_of_the_machine(name: &Path) -> bool {
    let name = folded_name(name);
    OF_THE_MACHINE.iter().any(|start| name.starts_with(start))
}

/// What a program gets in place of a public file that has credentials in it: the file without those lines, since
/// many programs do not start without the rest.
pub(crate) fn without_credentials(path: &Path, held: &Held) -> Option<Vec<u8>> {
    let is_searched = held.found.is_file() && !crate::is_system_path(path);
    let Ok(bytes) = is_searched.then(|| held.bytes(MAX_SEARCHED_BYTES))? else { return Some(Vec::new()) };
    let text = String::from_utf8_lossy(Some(&bytes).filter(|bytes| !bytes.contains(&0))?);
    if text.contains("PRIVATE KEY-----") {
        return Some(Vec::new());
    }
    let kept = || text.split_inclusive('\n').map(|line| if has_credential(line) { "\n" } else { line });
    text.lines().any(has_credential).then(|| kept().collect::<String>().into_bytes())
}

fn has_credential(line: &str) -> bool {
    let line = line.trim().to_ascii_lowercase();
    let sets = |key: &&str| {
        line.match_indices(*key).any(|(start, _)| line.get(start + key.len()..).is_some_and(is_credential))
    };
    !line.starts_with(['#', ';'])
        && (CREDENTIAL_KEYS.iter().any(sets) || (line.contains('@') && has_password_in_url(line.as_bytes())))
}

/// Whether what follows a setting's name gives it a value that could be a credential.
fn is_credential(rest: &str) -> bool {
    let value = match rest.strip_prefix('>') {
        Some(element) => element,
        None => {
            let rest = rest.trim_start_matches(['"', '\'']);
            let Some(value) = rest.trim_start().strip_prefix(['=', ':']).or(rest.strip_prefix([' ', '\t']))
            else {
                return false;
            };
            value.trim_start()
        }
    };
    let (word, after) = match value.strip_prefix(['"', '\'']) {
        Some(quoted) => (quoted.split(['"', '\'']).next().unwrap_or_default(), ""),
        None => value.split_once([' ', '\t', '<', ',', ';']).unwrap_or((value, "")),
    };
    // Several words are a prompt or a rule. The others are a variable, a path or a switch.
    !after.trim_start().starts_with(char::is_alphanumeric)
        && !word.is_empty()
        && !word.starts_with(['$', '/'])
        && !matches!(word, "true" | "false" | "yes" | "no" | "on" | "off" | "none")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn what_everyone_may_read_is_public_unless_it_looks_like_a_credential() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        for (name, folder_mode, mode, text, expected) in [
            ("a/tool.conf", 0o755, 0o644, "size = 3\n# password = example\n", true),
            (
                "b/tool.conf",
                0o755,
                0o644,
                "private_key = $dir/ca.pem\npassword =\nmyPassword = Type one\n",
                true,
            ),
            ("c/tool.conf", 0o755, 0o640, "size = 3\n", false),
            ("d/tool.conf", 0o750, 0o644, "size = 3\n", false),
            ("e/api.token", 0o755, 0o644, "fake\n", false),
            ("secrets/plain", 0o755, 0o644, "fake\n", false),
            ("f/tool.yaml", 0o755, 0o644, "db:\n  password: fake\n", false),
            ("g/tool.json", 0o755, 0o644, "{\n \"apiKey\": \"fake\",\n}\n", false),
            ("h/tool.conf", 0o755, 0o644, "url https://me:fake@db.invalid/\n", false),
            ("j/mailrc", 0o755, 0o644, "user me\npassword fake\n", false),
            ("k/app.conf", 0o755, 0o644, "DB_PASS=fake # for production\n", false),
            ("l/app.xml", 0o755, 0o644, "<db><password>fake</password></db>\n", false),
            ("m/app.json", 0o755, 0o644, "{\"user\":\"a\",\"password\":\"fake\"}\n", false),
            ("n/store.p12", 0o755, 0o644, "\0", false),
            (
                "o/app.xml",
                0o755,
                0o644,
                "<a name=\"Password\" type=\"b\"/><token></token>\nuse_token = no\n",
                true,
            ),
            ("i/site.pem", 0o755, 0o644, "-----BEGIN EC PRIVATE KEY-----\n", false),
        ] {
            let path = top.join(name);
            fs::create_dir(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            for (path, mode) in [(&*top, 0o755), (path.parent().unwrap(), folder_mode), (&path, mode)] {
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
            let held = Held::at(&path).unwrap().unwrap();
            let redacted = without_credentials(&path, &held);
            assert_eq!(is_public(&top, &path, &held) && redacted.is_none(), expected, "{name}");
            assert!(!String::from_utf8(redacted.unwrap_or_default()).unwrap().contains("fake"), "{name}");
        }
    }
}
