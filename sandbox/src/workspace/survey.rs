//! Finds what a name cannot show: the files that protected and secret names lead to, and repositories.
//!
//! A survey reads one folder, and what is protected or hidden in it. The supervisor surveys only the folders above
//! the files that a program touches, so the cost does not follow the size of the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Names, folded_name, git_config};
use crate::{Access, resolve_so_far};

/// The most entries that are searched for links beneath one protected or hidden folder.
const MAX_SEARCHED: usize = 10_000;

/// Why a path counts as something other than what it is called.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Alias {
    /// This link, beneath this grant, leads to it.
    Link { top: PathBuf, link: PathBuf },
    /// It is protected as it stands, as a folder of git hooks is.
    Protected,
    /// A git settings file includes it.
    GitSettings,
}

/// What the surveyed folders hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub(crate) aliases: BTreeMap<PathBuf, BTreeSet<Alias>>,
    /// The protected and secret files that have further names, by inode number and then device.
    pub(crate) hard_links: BTreeMap<u64, BTreeSet<(u64, Alias)>>,
    /// The folders that git takes for a repository's own, whatever they are called.
    pub(crate) repositories: BTreeSet<PathBuf>,
}

impl Survey {
    /// Surveys one folder at or beneath the grant `top`. Returns whether it holds a name with
    /// [`super::Effect::Ask`], or `None` if it cannot be read.
    pub fn add_folder(&mut self, names: &Names, top: &Path, folder: &Path) -> Option<bool> {
        let mut asks = false;
        for entry in fs::read_dir(folder).ok()?.flatten() {
            let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let name = folded_name(&path);
            if name == ".git" {
                self.add_checkout(folder, &[]);
            } else if name == "head"
                && has_shape_of_repository(|name| folder.join(name).symlink_metadata().is_ok())
            {
                self.repositories.insert(folder.into());
                let work_tree = folder.parent().filter(|_| folder.ends_with(".git"));
                self.add_settings(&[folder], work_tree.unwrap_or(folder), &[]);
            }
            // What a folder above has made protected or hidden was searched from there.
            let verdict = names.judge(folder, &path, is_folder);
            asks |= verdict.asks;
            if verdict.protected.is_some() || verdict.secret.is_some() || verdict.is_prefix {
                self.add_tree(names, top, path);
            }
        }
        Some(asks)
    }

    /// Notes what the settings of a work tree's repository protect, if the folder is one. That repository may lie
    /// elsewhere. `users` are the user's own settings files.
    pub fn add_checkout(&mut self, work_tree: &Path, users: &[PathBuf]) {
        let follow = |file: PathBuf, prefix: &str| {
            let text = String::from_utf8(read_settings(&file)).ok()?;
            let target = text.strip_prefix(prefix)?.trim_end();
            file.with_file_name(target).canonicalize().ok().filter(|_| !target.is_empty())
        };
        let dot_git = work_tree.join(".git");
        let Some(own) =
            Some(dot_git.clone()).filter(|own| own.is_dir()).or_else(|| follow(dot_git, "gitdir: "))
        else {
            return;
        };
        let common = follow(own.join("commondir"), "").unwrap_or(own.clone());
        self.add_settings(&[&own, &common], work_tree, users);
        self.repositories.insert(own);
    }

    /// Whether something that has been surveyed keeps this path, or a folder above it, from this access.
    pub fn guards(&self, names: &Names, path: &Path, access: Access) -> bool {
        let is_write = access == Access::Write;
        let is_guarded = |above: &Path, alias: &Alias| match alias {
            Alias::Link { top, link } => {
                let spelt: PathBuf = link.iter().chain(path.strip_prefix(above).unwrap_or(path)).collect();
                let verdict = names.judge(top, &spelt, path.is_dir());
                verdict.secret.is_some() || (is_write && (verdict.protected.is_some() || verdict.is_prefix))
            }
            Alias::Protected | Alias::GitSettings => is_write,
        };
        path.ancestors().any(|above| {
            (is_write && self.repositories.contains(above))
                || self.aliases.get(above).into_iter().flatten().any(|alias| is_guarded(above, alias))
        })
    }

    /// Notes the links at and beneath a path, as far as they have protected or secret names.
    pub(crate) fn add_tree(&mut self, names: &Names, top: &Path, path: PathBuf) {
        // A run can fill a folder such as `.github`, so what lies there does not count towards the bound.
        let verdict = names.judge(top, &path, true);
        if verdict.protected.is_none()
            && verdict.secret.is_none()
            && path.symlink_metadata().is_ok_and(|found| found.is_dir())
        {
            return entries(&path)
                .filter(|_| verdict.is_prefix)
                .for_each(|entry| self.add_tree(names, top, entry));
        }
        let mut pending = std::collections::VecDeque::from([path]);
        for _ in 0..MAX_SEARCHED {
            let Some(path) = pending.pop_front() else { return };
            let Ok(found) = path.symlink_metadata() else { continue };
            let verdict = names.judge(top, &path, found.is_dir());
            if verdict.protected.is_none() && verdict.secret.is_none() && !verdict.is_prefix {
                continue;
            }
            if found.is_dir() {
                let room = MAX_SEARCHED.saturating_sub(pending.len());
                pending.extend(entries(&path).take(room));
            } else {
                self.add_file(&path, &found, Alias::Link { top: top.into(), link: path.clone() });
            }
        }
    }

    fn add_file(&mut self, path: &Path, found: &fs::Metadata, alias: Alias) {
        if found.is_symlink() {
            return self.add_target(path, alias);
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            if found.is_file() && found.nlink() > 1 {
                self.hard_links.entry(found.ino()).or_default().insert((found.dev(), alias));
            }
        }
    }

    /// The links on the way are protected too, since each could be pointed elsewhere.
    pub(crate) fn add_target(&mut self, path: &Path, alias: Alias) {
        let Ok(resolved) = resolve_so_far(path) else { return };
        for link in resolved.links {
            self.aliases.entry(link.path).or_default().insert(Alias::Protected);
        }
        self.aliases.entry(resolved.canonical).or_default().insert(alias);
    }

    fn add_settings(&mut self, repositories: &[&Path], work_tree: &Path, users: &[PathBuf]) {
        let mut hooks: Vec<_> = repositories.iter().map(|repository| repository.join("hooks")).collect();
        let own = repositories
            .iter()
            .flat_map(|repository| ["config", "config.worktree"].map(|name| repository.join(name)));
        let mut settings: Vec<_> = own.chain(users.iter().cloned()).collect();
        // Git itself follows ten levels of includes.
        for _ in 0..100 {
            let Some(file) = settings.pop() else { break };
            if let Ok(found) = file.symlink_metadata() {
                self.add_file(&file, &found, Alias::GitSettings);
            }
            for (key, value) in git_config::parse(&read_settings(&file)).unwrap_or_default() {
                if key == "include.path" || (key.starts_with("includeif.") && key.ends_with(".path")) {
                    let included = file.with_file_name(&value);
                    self.add_target(&included, Alias::GitSettings);
                    settings.push(included);
                } else if key == "core.hookspath" {
                    self.add_target(&work_tree.join(&value), Alias::Protected);
                    hooks.push(work_tree.join(&value));
                }
            }
        }
        for path in hooks.iter().flat_map(|folder| entries(folder).take(MAX_SEARCHED).chain([folder.clone()]))
        {
            if let Ok(found) = path.symlink_metadata() {
                self.add_file(&path, &found, Alias::Protected);
            }
        }
    }
}

/// Whether git takes a folder for a repository, given which names it has.
pub(crate) fn has_shape_of_repository(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read_settings(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        // Git would not be able to read the rest either.
        let _ =
            fs::File::open(path).and_then(|file| file.take(git_config::MAX_BYTES).read_to_end(&mut bytes));
    }
    bytes
}
