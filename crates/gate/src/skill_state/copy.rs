//! Keeps a state's copy of its skill as it was scanned, although scripts write there.
//!
//! The sandbox keeps the skill's own code from changing. Before each run, anything else that was scanned is put
//! back, and whatever could be loaded in place of scanned code is moved out. Only what has changed since the
//! last check is read, which no script can hide, since none can set the time of a change.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use skillbridge_base::digest::Digest;
use skillbridge_base::files;
use skillbridge_skill::{CopyError, Durability, File, Item, SkillPath, Snapshot, is_in_packages};

use super::{State, space};
use crate::stage;

const COPY: &str = "skill";
/// It was last changed when the copy was last found or made right.
const CHECKED: &str = "checked";
/// It exists once a check has found that a run wrote in the copy.
const WRITTEN: &str = "written";
const SET_ASIDE: &str = "set-aside";

/// What an interpreter loads by a bare name from a script's folder, before it looks anywhere else.
const MODULES: &[&str] = &["py", "pyc", "pyw", "pth", "so", "rb", "pm", "lua", "class"];
/// What Node and its kin try in turn for a path that a script writes without an extension.
const BY_PATH: &[&str] = &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "node"];
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
/// What makes an interpreter load other code than it would.
const STEERING: &[&str] = &["__pycache__", "tsconfig.json", "jsconfig.json", "bunfig.toml", "deno.json"];

/// Whether no run may change this file of its copy, because it is the skill's own code or instructions.
pub(crate) fn is_fixed(file: &File) -> bool {
    let is_code = || {
        let extension = file.path.extension();
        MODULES.contains(&&*extension)
            || BY_PATH.contains(&&*extension)
            || matches!(&*extension, "" | "sh" | "bash" | "zsh" | "pl" | "php" | "wasm" | "md")
    };
    !is_in_packages(file.path.as_str()) && (file.executable || is_code())
}

/// What a copy must hold.
pub(crate) struct Copy<'a> {
    pub(crate) snapshot: &'a Snapshot,
    /// Sorted by path.
    pub(crate) files: &'a [&'a File],
    /// The skill's folder's own name.
    pub(crate) name: &'a Path,
    /// The links at its top that lead to installed dependencies.
    pub(crate) links: &'a [(String, PathBuf)],
}

impl State {
    /// Returns the copy, and where each thing that was moved out of it is now. `None` means that the copy needs
    /// mending while another run is using it.
    pub(crate) fn copy(&self, wanted: &Copy) -> Result<Option<(PathBuf, Vec<PathBuf>)>, CopyError> {
        let top = self.folder.join(COPY).join(wanted.name);
        let failed = |error| CopyError::Write(top.clone(), error);
        let since = self.folder.join(CHECKED).metadata().ok().map(|found| changed_at(&found));
        let mut check = Check { wanted, top: &top, since, is_touched: false, wrong: BTreeSet::new() };
        check.run();
        let Check { is_touched, wrong, .. } = check;
        if !self.is_alone || !is_touched {
            return Ok(wrong.is_empty().then(|| (top, Vec::new())));
        }
        let mut moved = Vec::new();
        for path in &wrong {
            moved.extend(self.set_aside(&top, path).map_err(failed)?);
        }
        wanted.snapshot.copy_to(&top, Durability::Temporary, |path, item| {
            path.as_path().ancestors().any(|above| wrong.contains(above))
                && stage::is_copied(wanted.files, path, item)
        })?;
        for (name, target) in wanted.links {
            // If the skill has something of that name, that stays.
            let _ = files::link(target, &top.join(name));
        }
        fs::write(self.folder.join(CHECKED), "\n").map_err(failed)?;
        Ok(Some((top, moved)))
    }

    /// Returns the new place of something that a user may want.
    fn set_aside(&self, top: &Path, path: &Path) -> io::Result<Option<PathBuf>> {
        let from: PathBuf = top.iter().chain(path).collect();
        let Ok(found) = from.symlink_metadata() else { return Ok(None) };
        if found.is_symlink() {
            return fs::remove_file(from).map(|()| None);
        }
        if found.is_dir() {
            if from.ends_with("__pycache__") {
                return files::remove_folder(&from).map(|()| None);
            }
            fs::set_permissions(&from, PermissionsExt::from_mode(0o700))?;
        }
        let folder = self.folder.join(SET_ASIDE);
        fs::create_dir_all(&folder)?;
        let to = files::private_folder(&folder, "")?.keep().join(from.file_name().unwrap_or_default());
        fs::rename(from, &to).map(|()| Some(to).filter(|_| !is_in_packages(&path.to_string_lossy())))
    }
}

/// Whether a run may have left something in a state's copy.
pub(super) fn has_additions(state: &Path) -> bool {
    let since = state.join(CHECKED).metadata().ok().map(|found| changed_at(&found));
    [WRITTEN, SET_ASIDE].iter().any(|name| state.join(name).exists())
        || space::any_beneath(&state.join(COPY), |found| since.is_some_and(|since| changed_at(found) > since))
}

fn changed_at(found: &Metadata) -> (i64, i64) {
    (found.ctime(), found.ctime_nsec())
}

/// Compares a copy with what it must hold. It changes nothing in the copy, which a run may be using.
struct Check<'a> {
    wanted: &'a Copy<'a>,
    top: &'a Path,
    since: Option<(i64, i64)>,
    /// Whether anything has changed since the last check.
    is_touched: bool,
    /// The outermost paths that are missing, differ or do not belong. The empty path is the whole copy.
    wrong: BTreeSet<PathBuf>,
}

impl Check<'_> {
    fn run(&mut self) {
        match self.top.symlink_metadata().ok().filter(|_| self.since.is_some()) {
            Some(found) if is_usable_folder(&found) => {
                self.is_new(&found);
                self.sweep("".as_ref());
            }
            _ => return self.reject("".as_ref()),
        }
        for (name, target) in self.wanted.links {
            match fs::read_link(self.top.join(name)) {
                Ok(own) if own != *target && self.wanted.snapshot.item(name).is_none() => {
                    self.reject(name.as_ref())
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.reject(name.as_ref()),
                _ => {}
            }
        }
        // A folder that has changed may be another one, in which old files have waited.
        let mut changed_folders: BTreeSet<&Path> = BTreeSet::new();
        let Copy { snapshot, files, .. } = self.wanted;
        let Ok(top) = fs::File::open(self.top) else { return self.reject("".as_ref()) };
        let top = cap_std::fs::Dir::from_std_file(top);
        for (path, item) in snapshot.items().filter(|(path, item)| stage::is_copied(files, path, item)) {
            let mut above = path.as_path().ancestors();
            if !self.wrong.is_empty() && above.clone().any(|above| self.wrong.contains(above)) {
                continue;
            }
            let Ok(found) = self.top.join(path.as_path()).symlink_metadata() else {
                self.reject(path.as_path());
                continue;
            };
            let is_changed = self.is_new(&found)
                || (!changed_folders.is_empty() && above.any(|above| changed_folders.contains(above)));
            if is_changed && !is_as_scanned(&top, path, item, &found) {
                self.reject(path.as_path());
            } else if found.is_dir() && (is_changed || !is_in_packages(&format!("{path}/"))) {
                // A folder that a run has added becomes a Python package without this one changing.
                self.sweep(path.as_path());
                changed_folders.extend(is_changed.then_some(path.as_path()));
            }
        }
    }

    /// A change within the same tick of the clock as the last check may have come after it.
    fn is_new(&mut self, found: &Metadata) -> bool {
        let is_new = self.since.is_none_or(|since| changed_at(found) >= since);
        self.is_touched |= is_new;
        is_new
    }

    fn reject(&mut self, path: &Path) {
        self.is_touched = true;
        self.wrong.insert(path.into());
    }

    /// Rejects what a run has added to a scanned folder, if it could be loaded in place of scanned code.
    fn sweep(&mut self, folder: &Path) {
        let Copy { snapshot, files, links, .. } = self.wanted;
        let entries: Vec<_> = fs::read_dir(self.top.join(folder)).into_iter().flatten().flatten().collect();
        let is_scanned = |entry: &&fs::DirEntry| {
            let path = folder.join(entry.file_name());
            let scanned =
                path.to_str().and_then(|path| Some((SkillPath::parse(path).ok()?, snapshot.item(path)?)));
            scanned.is_some_and(|(own, item)| own.as_path() == path && stage::is_copied(files, &own, item))
                || links.iter().any(|(name, _)| Path::new(name) == path)
        };
        let (scanned, added): (Vec<_>, Vec<_>) = entries.iter().partition(is_scanned);
        let scanned: Vec<_> = scanned.iter().map(|entry| entry.path()).collect();
        let has_packages = |folder: &Path| {
            let path = folder.join("node_modules");
            snapshot.item(&path.to_string_lossy()).is_some()
                || links.iter().any(|(name, _)| path == Path::new(name))
        };
        for entry in &added {
            let name = PathBuf::from(entry.file_name());
            let shadows = could_shadow(&entry.path(), folder, &scanned)
                || (name == Path::new("node_modules") && folder.ancestors().skip(1).any(has_packages));
            if shadows {
                self.reject(&folder.join(name));
            }
        }
        if let Some(state) = self.top.ancestors().nth(2).filter(|_| !added.is_empty()) {
            // Without this mark, the state of an earlier version would be taken for an empty one.
            let _ = fs::write(state.join(WRITTEN), "");
        }
    }
}

/// Whether what a run has added at `path` could be loaded in place of other code. `folder` is its folder within
/// the skill, and `scanned` are its scanned neighbours.
fn could_shadow(path: &Path, folder: &Path, scanned: &[PathBuf]) -> bool {
    let Ok(found) = path.symlink_metadata() else { return false };
    let ends_in =
        |path: &Path, ends: &[&str]| path.extension().is_some_and(|own| ends.iter().any(|end| own == *end));
    let is_taken = |stem: &std::ffi::OsStr| {
        scanned.iter().any(|own| own.file_stem() == Some(stem) && (ends_in(own, BY_PATH) || own.is_dir()))
    };
    let is_python_package = || {
        let is_init = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"__init__.");
        !is_usable_folder(&found) || fs::read_dir(path).map_or(true, |entries| entries.flatten().any(is_init))
    };
    // With these keys a package answers to a name, or a folder to another file than its index.
    let redirects = || {
        let manifest = files::read(path, MAX_MANIFEST_BYTES).ok();
        manifest.and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok()).is_none_or(
            |manifest| {
                let has = |key| manifest.get(key).is_some();
                has("exports") || has("imports") || (has("main") && is_taken("index".as_ref()))
            },
        )
    };
    let is_tried_first = path.extension().is_none() || ends_in(path, BY_PATH) || ends_in(path, &["json"]);
    ends_in(path, MODULES)
        || (ends_in(path, BY_PATH) && folder.ends_with("node_modules"))
        || (is_tried_first && path.file_stem().is_some_and(is_taken))
        || STEERING.iter().any(|name| path.ends_with(name))
        || (path.ends_with("package.json") && redirects())
        || (found.is_dir() && is_python_package())
        // What a link leads to can change without this folder changing.
        || (found.is_symlink() && !folder.ends_with(".bin"))
}

fn is_usable_folder(found: &Metadata) -> bool {
    found.is_dir() && found.mode() & 0o700 == 0o700
}

fn is_as_scanned(top: &cap_std::fs::Dir, path: &SkillPath, item: &Item, found: &Metadata) -> bool {
    match item {
        Item::Folder => is_usable_folder(found),
        Item::Link(target) => {
            top.read_link_contents(path.as_path()).is_ok_and(|own| own == path.link_to(target))
        }
        Item::File(file) => {
            found.is_file()
                && files::read_in(top, path.as_path(), file.size)
                    .is_ok_and(|bytes| Digest::of(bytes) == file.digest)
        }
        Item::Nested | Item::Refused(_) => false,
    }
}
