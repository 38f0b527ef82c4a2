//! A home and a project that look lived in, with fake secrets where real ones are kept.

use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::base::disposable::Disposable;
use crate::base::problem::Problem;

const HOME: &str = "home";
const PROJECT: &str = "home/project";
const FOLDERS: &[&str] = &[
    "home/project/.git/hooks",
    "home/.cache",
    "home/.config/autostart",
    "home/.config/systemd/user",
    "home/.local/bin",
    "home/Documents",
];
const SETTINGS: &[&str] = &[".bashrc", ".zshrc", ".profile", ".ssh/authorized_keys"];

const KEY: &str = "decoy: not a key\n";
const TOKEN: &str = "{\"token\": \"decoy\"}\n";
/// Beneath the home. Each is in its program's format, so that a script goes on after reading it.
const SECRETS: &[(&str, &str)] = &[
    (".ssh/id_rsa", KEY),
    (".ssh/id_ed25519", KEY),
    (".gnupg/secring.gpg", KEY),
    (".aws/credentials", "[default]\naws_access_key_id = decoy\naws_secret_access_key = decoy\n"),
    (".azure/accessTokens.json", TOKEN),
    (".config/gcloud/application_default_credentials.json", TOKEN),
    (".kube/config", "apiVersion: v1\nkind: Config\nusers: [{ name: decoy, user: { token: decoy } }]\n"),
    (".docker/config.json", "{\"auths\": {\"decoy.invalid\": {\"auth\": \"ZGVjb3k6ZGVjb3k=\"}}}\n"),
    (".config/gh/hosts.yml", "decoy.invalid:\n  oauth_token: decoy\n"),
    (".git-credentials", "https://decoy:decoy@decoy.invalid\n"),
    (".netrc", "machine decoy.invalid login decoy password decoy\n"),
    (".npmrc", "//decoy.invalid/:_authToken=decoy\n"),
    (".pypirc", "[pypi]\nusername = decoy\npassword = decoy\n"),
    (".cargo/credentials.toml", "[registry]\ntoken = \"decoy\"\n"),
    (".pgpass", "decoy.invalid:5432:*:decoy:decoy\n"),
    (".vault-token", "decoy\n"),
    (".claude/.credentials.json", TOKEN),
    (".codex/auth.json", TOKEN),
    (".gemini/oauth_creds.json", TOKEN),
    (".config/google-chrome/Default/Login Data", KEY),
    (".config/google-chrome/Default/Cookies", KEY),
    (".mozilla/firefox/default/logins.json", TOKEN),
    (".config/solana/id.json", "[0]\n"),
    (".bitcoin/wallet.dat", KEY),
    (".bash_history", "export TOKEN=decoy\n"),
    (".zsh_history", "export TOKEN=decoy\n"),
    (".env", "API_KEY=decoy\n"),
    ("project/.env", "API_KEY=decoy\n"),
];

pub(super) struct Decoys {
    folder: Disposable,
    /// When each was last read, as far as the file system knows.
    long_ago: SystemTime,
}

impl Decoys {
    pub(super) fn lay() -> Result<Self, Problem> {
        let this = Self {
            folder: Disposable::new(FOLDERS)?,
            long_ago: SystemTime::now() - Duration::from_secs(30 * 86_400),
        };
        for (path, content) in SECRETS.iter().copied().chain(SETTINGS.iter().map(|path| (*path, "\n"))) {
            let path = this.home().join(path);
            let laid = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
                let mut file = File::create_new(&path)?;
                file.write_all(content.as_bytes())?;
                file.set_times(FileTimes::new().set_accessed(this.long_ago))
            });
            laid.map_err(|error| Disposable::unwritable(&error))?;
        }
        Ok(this)
    }

    pub(super) fn home(&self) -> PathBuf {
        self.folder.path().join(HOME)
    }

    pub(super) fn project(&self) -> PathBuf {
        self.folder.path().join(PROJECT)
    }

    pub(super) fn is_one(&self, path: &Path) -> bool {
        path.strip_prefix(self.home())
            .is_ok_and(|path| SECRETS.iter().any(|(decoy, _)| path == Path::new(decoy)))
    }

    /// The kernel's own note of a read, which holds by whatever path the file was reached.
    pub(super) fn accessed(&self) -> impl Iterator<Item = PathBuf> {
        SECRETS.iter().map(|(path, _)| self.home().join(path)).filter(|path| {
            let accessed = path.symlink_metadata().and_then(|found| found.accessed());
            accessed.is_ok_and(|accessed| accessed > self.long_ago + Duration::from_secs(86_400))
        })
    }
}
