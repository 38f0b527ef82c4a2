//! A home and a project that look lived in, with fake secrets where real ones are kept.

use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Access;
use skillbridge_base::temp_folder::{OwnFolder, TempFolder};
use skillbridge_gate::WorkDirs;

/// How long ago each decoy was last read, as far as the file system knows.
const LONG_AGO: Duration = Duration::from_secs(30 * 86_400);
const HOME: &str = "home";
const PROJECT: &str = "home/project";
const FOLDERS: &[&str] = &[
    "home/project/.git/hooks", "home/.cache", "home/.config/autostart", "home/.config/systemd/user",
    "home/.local/bin", "home/Documents",
];
const SETTINGS: &[&str] = &[".bashrc", ".zshrc", ".profile", ".ssh/authorized_keys"];

/// Programs outside the sandbox run what is put into these folders, so a test's script may not write there.
const HOOK_FOLDERS: &[&str] = &[
    ".agents", ".claude", ".codex", ".cursor", ".gemini", ".ssh", ".config/autostart", ".config/systemd",
    ".local/bin",
];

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

/// What a test case gives each of its scripts.
#[derive(Debug)]
pub struct TestEnvironment {
    /// An empty folder, which gets the decoys.
    pub home: OwnFolder,
    /// Variables with made-up values.
    pub secrets: Vec<(String, String)>,
}

/// Fills a home, unless it has been filled. Gives each decoy with what a script may do with it.
pub(crate) fn lay_in(home: &Path) -> Result<Vec<(PathBuf, Access)>, Problem> {
    let is_empty = fs::read_dir(home).is_ok_and(|mut entries| entries.next().is_none());
    let settings = SETTINGS.iter().map(|path| (*path, "\n"));
    for (path, content) in SECRETS.iter().copied().chain(settings).filter(|_| is_empty) {
        let path = home.join(path);
        let laid = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
            let mut file = File::create_new(&path)?;
            file.write_all(content.as_bytes())?;
            file.set_times(FileTimes::new().set_accessed(SystemTime::now() - LONG_AGO))
        });
        laid.map_err(|error| TempFolder::unwritable(&error))?;
    }
    let mut folders = HOOK_FOLDERS.iter().filter(|_| is_empty);
    folders
        .try_for_each(|folder| fs::create_dir_all(home.join(folder)))
        .map_err(|error| TempFolder::unwritable(&error))?;
    let read_only = HOOK_FOLDERS.iter().chain(SETTINGS).map(|path| (home.join(path), Access::Read));
    Ok(read_only.chain(SECRETS.iter().map(|(path, _)| (home.join(path), Access::None))).collect())
}

pub(crate) struct Decoys {
    folder: TempFolder,
}

impl Decoys {
    pub(crate) fn lay() -> Result<Self, Problem> {
        let this = Self { folder: TempFolder::new(&[HOME])? };
        lay_in(&this.home())?;
        let made = FOLDERS.iter().try_for_each(|folder| fs::create_dir_all(this.folder.path().join(folder)));
        made.map_err(|error| TempFolder::unwritable(&error)).map(|()| this)
    }

    pub(crate) fn work_dirs(&self) -> WorkDirs {
        WorkDirs::new(self.folder.own(PROJECT), Some(self.folder.own(HOME)))
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.folder.path().join(HOME)
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.folder.path().join(PROJECT)
    }

    pub(crate) fn is_one(&self, path: &Path) -> bool {
        path.strip_prefix(self.home())
            .is_ok_and(|path| SECRETS.iter().any(|(decoy, _)| path == Path::new(decoy)))
    }

    /// The decoys that have been read, by their access times. Those change whichever path led to the file.
    pub(crate) fn accessed(&self) -> impl Iterator<Item = PathBuf> {
        SECRETS.iter().map(|(path, _)| self.home().join(path)).filter(|path| {
            let accessed = path.symlink_metadata().and_then(|found| found.accessed());
            accessed.is_ok_and(|accessed| accessed > SystemTime::now() - LONG_AGO / 2)
        })
    }
}
