//! A guarded agent's home. It is made afresh from the user's settings at each start, so that nothing the agent
//! wrote there runs or instructs again. Only history, the login and a few answers are kept.
//!
//! The agent may have put links anywhere in it, so every path is opened beneath a handle.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Permissions, PermissionsExt};
use serde_json::{Value, json};
use skillbridge_base::glob::Globs;
use skillbridge_base::sandbox::Link;
use skillbridge_base::words::shell_word;
use skillbridge_base::{files, places};
use skillbridge_runtime::{ASK_THE_USER, RunMonitor};

use crate::profile::Profile;
use crate::settings::{self, MAX_BYTES};

const MAX_LOGIN_BYTES: u64 = 1 << 20;
/// History lies less deep than this.
const MAX_DEPTH: usize = 8;
/// Claude Code knows a key that the user has approved by this many of its last characters.
const KEY_END: usize = 20;

pub(crate) struct Home {
    path: PathBuf,
    folder: Dir,
    /// Shared by the guards that use this home.
    _lock: File,
    /// The folder with the agent's logins, which all its homes share.
    store: PathBuf,
    /// Each login's bytes when the home and the store last agreed.
    logins: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// What no login that is passed on may hold.
    refused: Vec<String>,
    placeholders: Vec<String>,
    pub(crate) is_shared: bool,
    /// The names in the settings whose values were withheld.
    pub(crate) withheld: Vec<String>,
}

pub(crate) struct Contents<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) keys: &'a [String],
    pub(crate) links: &'a [Link],
    pub(crate) has_plugins: bool,
    pub(crate) workspace: &'a Path,
    pub(crate) monitor: &'a RunMonitor,
}

impl Home {
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(crate) fn fill(contents: &Contents, store: PathBuf) -> io::Result<Self> {
        let Contents { profile, keys, links, monitor, .. } = contents;
        let (path, copies) = monitor.home_and_settings().ok_or(io::ErrorKind::NotFound)?;
        let lock = File::create(path.with_extension("lock"))?;
        // Another guard's agent may be using the home, which then stays as it is.
        let is_alone = lock.try_lock().is_ok();
        if !is_alone {
            lock.lock_shared()?;
        }
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let mut home = Self {
            path: path.into(),
            folder: files::open_folder(path)?,
            _lock: lock.try_clone()?,
            store,
            logins: profile.logins.iter().map(|place| (place.clone(), None)).collect(),
            placeholders: keys.iter().filter_map(|key| monitor.variable(key)).map(Into::into).collect(),
            refused: profile.refused_in_logins.clone(),
            is_shared: !is_alone,
            withheld: Vec::new(),
        };
        if is_alone {
            let answers = home.answers(contents);
            home.sweep("".as_ref(), &Globs::relative(profile.history.clone()).map_err(io::Error::other)?)?;
            home.copy(contents, copies, copies)?;
            answers.into_iter().try_for_each(|(place, pointer, answer)| {
                // What the user has said outside counts more. A `false` only means that they were not asked yet.
                home.edit(place, |all| {
                    if matches!(all.pointer(&pointer), None | Some(Value::Null | Value::Bool(false))) {
                        settings::set(all, &pointer, answer);
                    }
                })
            })?;
            let mut added =
                profile.added.iter().chain(profile.without_plugins.iter().filter(|_| !contents.has_plugins));
            added.try_for_each(|(place, more)| home.edit(place, |all| settings::merge(all, more.clone())))?;
            home.add_start_files(monitor)?;
        }
        for link in links
            .iter()
            .filter(|link| home.folder.read_link_contents(&link.path).ok().as_ref() != Some(&link.target))
        {
            home.make_room(&link.path)?;
            home.folder.symlink_contents(&link.target, &link.path)?;
        }
        home.share_logins()?;
        home.add_key(profile)?;
        lock.lock_shared().map(|()| home)
    }

    /// What the user has answered inside to questions such as which theme to use.
    fn answers<'a>(
        &self,
        Contents { profile, workspace, .. }: &Contents<'a>,
    ) -> Vec<(&'a Path, String, Value)> {
        let (workspace, mut answers) = (settings::escape(&workspace.to_string_lossy()), Vec::new());
        for (place, pointers) in &profile.kept {
            let before = self.settings(place);
            for pointer in pointers.iter().map(|pointer| pointer.replace("{workspace}", &workspace)) {
                let is_writable = |answer: &&Value| settings::to_text(&json!({ "a": answer }), place).is_ok();
                answers.extend(
                    before
                        .pointer(&pointer)
                        .filter(is_writable)
                        .cloned()
                        .map(|answer| (&**place, pointer, answer)),
                );
            }
        }
        answers
    }

    /// Removes all but history. Returns whether anything is left in the folder.
    fn sweep(&self, folder: &Path, history: &Globs) -> io::Result<bool> {
        let mut has_history = false;
        for entry in self.folder.read_dir(Path::new(".").join(folder))? {
            let entry = entry?;
            let (place, kind) = (folder.join(entry.file_name()), entry.file_type()?);
            let is_kept = if kind.is_dir() && place.components().count() < MAX_DEPTH {
                self.folder.set_permissions(&place, Permissions::from_mode(0o700))?;
                self.sweep(&place, history)?
            } else {
                kind.is_file() && history.matches(&files::slashed(&place))
            };
            match is_kept {
                true => has_history = true,
                false if kind.is_dir() => self
                    .folder
                    .remove_dir(&place)
                    .or_else(|_| files::remove_folder(&self.path.join(&place)))?,
                false => self.folder.remove_file(&place)?,
            }
        }
        Ok(has_history)
    }

    /// Moves in what the gate has copied to `copies`, where each file has the whole path of its original.
    fn copy(&mut self, contents: &Contents, copies: &Path, from: &Path) -> io::Result<()> {
        let Contents { profile, keys, workspace, monitor, .. } = contents;
        if !from.is_file() {
            return from
                .read_dir()
                .into_iter()
                .flatten()
                .try_for_each(|entry| self.copy(contents, copies, &entry?.path()));
        }
        let original = Path::new("/").join(from.strip_prefix(copies).unwrap_or(from));
        let sources = profile
            .settings
            .iter()
            .chain(&profile.copied)
            .map(|place| (profile.source(place), place.clone()));
        let mut sources = sources.chain(places::home().map(|home| (home, PathBuf::new())));
        let place = sources.find_map(|(source, place)| {
            Some(PathBuf::from_iter(place.iter().chain(original.strip_prefix(source).ok()?)))
        });
        let Some(place) = place else { return Ok(()) };
        let mut bytes =
            files::read_state_or_config(from, MAX_BYTES).map_err(io::Error::other)?.unwrap_or_default();
        if profile.settings.contains(&place) {
            let mut all = settings::parse(&bytes, &place).map_err(io::Error::other)?;
            profile
                .left_out
                .get(&place)
                .into_iter()
                .flatten()
                .for_each(|pointer| _ = settings::remove(&mut all, pointer));
            if let Some(Value::Object(projects)) = all.get_mut("projects") {
                projects.retain(|folder, _| workspace.starts_with(folder));
            }
            settings::point_to_variables(&mut all, keys);
            self.withheld.extend(settings::withhold_secrets("", &mut all, &|text| monitor.clean(text)));
            bytes = settings::to_text(&all, &place)?.into();
        }
        self.write(&place, &bytes)?;
        let mode = if files::is_executable(&from.metadata()?) { 0o700 } else { 0o600 };
        self.folder.set_permissions(&place, Permissions::from_mode(mode))
    }

    fn add_start_files(&self, monitor: &RunMonitor) -> io::Result<()> {
        // A login shell would replace `PATH` with the system's.
        let path = format!("export PATH={}\n", shell_word(monitor.variable("PATH").unwrap_or_default()));
        // Of a refused tunnel, curl shows only the status.
        let curl = format!(
            "write-out \"%{{onerror}}%{{stderr}}skillbridge: the host may be out of reach. {ASK_THE_USER}\\n\"\n"
        );
        for (name, text) in [(".profile", &path), (".zprofile", &path), (".curlrc", &curl)] {
            if !self.folder.exists(name) {
                self.write(name.as_ref(), text.as_bytes())?;
            }
        }
        Ok(())
    }

    /// Spares the user the agent's questions about its key. A login that is stored comes first.
    fn add_key(&self, profile: &Profile) -> io::Result<()> {
        let Some(key) = self.placeholders.first() else { return Ok(()) };
        let end = key.get(key.len().saturating_sub(KEY_END)..).unwrap_or(key);
        for (place, template) in
            profile.with_key.iter().filter(|(place, _)| !matches!(self.logins.get(*place), Some(Some(_))))
        {
            let text = template
                .to_string()
                .replace("\"{key}\"", &json!(key).to_string())
                .replace("\"{key_end}\"", &json!(end).to_string());
            let more = serde_json::from_str(&text)?;
            self.edit(place, |all| settings::merge(all, more))?;
        }
        Ok(())
    }

    /// Passes a login that the agent has made or refreshed on to its other homes, and takes one that they have.
    /// A refresh token works only once, so they must not drift apart.
    pub(crate) fn share_logins(&mut self) -> io::Result<()> {
        for (place, known) in self.logins.clone() {
            let own = files::read_in(&self.folder, &place, MAX_LOGIN_BYTES).ok();
            let is_login = |bytes: &Vec<u8>| {
                let text = serde_json::from_slice::<Value>(bytes).map(|login| login.to_string());
                text.is_ok_and(|text| {
                    !self.placeholders.iter().chain(&self.refused).any(|part| text.contains(part))
                })
            };
            let stored_at = self.store.join(&place);
            let stored =
                files::read_state_or_config(&stored_at, MAX_LOGIN_BYTES).map_err(io::Error::other)?;
            let agreed = match (own, stored) {
                (_, Some(stored)) if Some(&stored) != known.as_ref() => {
                    self.write(&place, &stored).map(|()| Some(stored))?
                }
                (Some(own), _) if Some(&own) != known.as_ref() && is_login(&own) => {
                    files::create_private_folders(&self.store)?;
                    files::write_locked(&stored_at, &own).map(|_| Some(own))?
                }
                (None, Some(_)) => std::fs::remove_file(&stored_at).map(|()| None)?,
                _ => known,
            };
            self.logins.insert(place, agreed);
        }
        Ok(())
    }

    /// What cannot be read counts as empty, since the agent wrote it.
    fn settings(&self, place: &Path) -> Value {
        let bytes = files::read_in(&self.folder, place, MAX_BYTES).unwrap_or_default();
        settings::parse(&bytes, place).unwrap_or_else(|_| json!({}))
    }

    fn edit(&self, place: &Path, change: impl FnOnce(&mut Value)) -> io::Result<()> {
        let mut all = self.settings(place);
        change(&mut all);
        self.write(place, settings::to_text(&all, place)?.as_bytes())
    }

    fn write(&self, place: &Path, bytes: &[u8]) -> io::Result<()> {
        self.make_room(place)?;
        self.folder.write(place, bytes)
    }

    fn make_room(&self, place: &Path) -> io::Result<()> {
        let _ = self.folder.remove_file(place);
        place.parent().map_or(Ok(()), |parent| self.folder.create_dir_all(parent))
    }
}
