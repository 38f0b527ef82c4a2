//! Walks one skill's folder through cap-std handles, so that no path can lead out of it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata};
use skillbridge_base::digest::Digest;
use skillbridge_base::files::{self, ReadError, slashed};
use skillbridge_base::problem::Problem;
use skillbridge_base::text;

use super::discover::{SKILL_MD, SKIPPED};
use super::snapshot::{Content, File, Item};
use super::{Folder, SkillPath, is_sensitive, layout, limits, plugin};

/// `linked` is the file outside the folder that stands for its `SKILL.md`. Also returns the skills and plugins
/// within a plugin. Their files are hashed with it, and are not visited.
pub(crate) fn walk(
    folder: &Folder,
    linked: Option<&Path>,
    visit: &mut dyn FnMut(Content),
) -> Result<(BTreeMap<SkillPath, Item>, Vec<SkillPath>), Problem> {
    let unreadable = |error: io::Error| {
        Problem::new("skill.unreadable", format!("cannot read the folder: {error}"), "make it readable")
            .at(&*folder.path)
    };
    let top = layout::open(&folder.canonical, &folder.file_name).map_err(unreadable)?;
    let main_files = if folder.plugin.is_some() { plugin::MANIFESTS } else { &[&*folder.file_name] };
    let is_hard_linked =
        main_files.iter().any(|file| top.symlink_metadata(file).is_ok_and(|found| found.nlink() > 1));
    let mut walk = Walk {
        folder,
        linked,
        is_hard_linked,
        hard_links: BTreeMap::new(),
        top: &top,
        visit,
        items: BTreeMap::new(),
        bytes: 0,
        inner: Vec::new(),
        is_in_inner: false,
    };
    let names = if folder.is_one_file {
        vec![folder.file_name.clone().into()]
    } else {
        list(&top).map_err(unreadable)?
    };
    walk.enter(&top, names, &SkillPath::top())?;

    // Links are checked after the walk, when it is known which targets belong to the skill. `.git` and nested skills
    // do not.
    let strays = walk.items.iter().filter_map(|(path, item)| match item {
        Item::Link(target) if !matches!(walk.items.get(target), Some(Item::File(_) | Item::Folder)) => {
            Some(path.clone())
        }
        _ => None,
    });
    for path in strays.collect::<Vec<_>>() {
        let item = walk.refuse_link(&path, "does not lead to a usable file of this skill");
        walk.items.insert(path, item);
    }
    // A second name does not make a secret any less of one.
    for names in walk.hard_links.values().filter(|names| names.iter().any(|name| is_sensitive(name.as_str())))
    {
        for name in names {
            if let Some(Item::File(file)) = walk.items.get_mut(name) {
                file.sensitive = true;
            }
        }
    }
    Ok((walk.items, walk.inner))
}

struct Walk<'a> {
    folder: &'a Folder,
    linked: Option<&'a Path>,
    /// Whether the skill as a whole lies in a store that is made of hard links.
    is_hard_linked: bool,
    /// The names of each file that has several, by its device and inode.
    hard_links: BTreeMap<(u64, u64), Vec<SkillPath>>,
    top: &'a Dir,
    visit: &'a mut dyn FnMut(Content),
    items: BTreeMap<SkillPath, Item>,
    bytes: u64,
    inner: Vec<SkillPath>,
    is_in_inner: bool,
}

/// Lists at most one entry more than the limit, which is enough to detect that it is exceeded.
fn list(dir: &Dir) -> io::Result<Vec<std::ffi::OsString>> {
    let names = dir.entries()?.take(limits::ENTRIES + 1).map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

impl Walk<'_> {
    fn enter(&mut self, dir: &Dir, names: Vec<std::ffi::OsString>, at: &SkillPath) -> Result<(), Problem> {
        let (plugin, top) = (self.folder.plugin.as_ref(), &self.folder.canonical);
        let is_own = |name: &&std::ffi::OsString| {
            *name != ".git" && plugin.is_none_or(|plugin| plugin.includes(top, &at.as_path().join(name)))
        };
        for name in names.iter().filter(is_own) {
            if self.items.len() >= limits::ENTRIES {
                return Err(self.too_large(&format!("has more than {} files and folders", limits::ENTRIES)));
            }
            let (path, item) = match name.to_str().filter(|name| !name.contains('\\')) {
                Some(name) => {
                    let path = at.join(name);
                    (path.clone(), self.item(dir, name, &path)?)
                }
                None => {
                    let path = at.join(&name.to_string_lossy());
                    let why = "has a backslash or invalid UTF-8 in its name";
                    (path.clone(), self.refuse("path.invalid", &path, why, "rename it"))
                }
            };
            self.items.insert(path, item);
        }
        Ok(())
    }

    fn item(&mut self, dir: &Dir, name: &str, path: &SkillPath) -> Result<Item, Problem> {
        if let Some(target) = self.linked.filter(|_| path.as_str() == self.folder.file_name) {
            let metadata = target.metadata().map(Metadata::from_just_metadata).map_err(ReadError::from);
            return match metadata.and_then(|metadata| Ok((layout::read_linked(target)?, metadata))) {
                Ok((bytes, metadata)) => self.hash(path, &bytes, &metadata),
                Err(error) => Ok(self.unreadable(path, &error)),
            };
        }
        match dir.symlink_metadata(name) {
            Err(error) => Ok(self.unreadable(path, &error.into())),
            Ok(metadata) if metadata.is_symlink() => Ok(self.link(path)),
            Ok(metadata) if metadata.is_dir() => self.subfolder(dir, name, path),
            Ok(metadata) if metadata.is_file() => self.file(dir, name, path, &metadata),
            Ok(_) => Ok(self.unreadable(path, &ReadError::NotRegular)),
        }
    }

    fn subfolder(&mut self, parent: &Dir, name: &str, path: &SkillPath) -> Result<Item, Problem> {
        if path.segments().count() > limits::DEPTH {
            let why = format!("lies more than {} folders deep", limits::DEPTH);
            return Ok(self.refuse("resource.too_deep", path, &why, "move it higher"));
        }
        let (names, dir) = match parent.open_dir_nofollow(name).and_then(|dir| Ok((list(&dir)?, dir))) {
            Ok(opened) => opened,
            Err(error) => return Ok(self.unreadable(path, &error.into())),
        };
        // The same test as discovery's, so that every file has exactly one owner.
        let has_skill_md = names.iter().any(|name| name == SKILL_MD)
            && dir.symlink_metadata(SKILL_MD).is_ok_and(|file| !file.is_dir());
        let is_searched = || !path.segments().any(|segment| SKIPPED.contains(&segment));
        let (is_plugin, whole) =
            (self.folder.plugin.is_some(), || self.folder.canonical.join(path.as_path()));
        if if is_plugin { plugin::is_cache(&whole()) } else { has_skill_md && is_searched() } {
            return Ok(Item::Nested);
        }
        let has_manifest = || {
            names.iter().any(|name| name.to_str().is_some_and(plugin::is_sign))
                && plugin::has_manifest(&whole())
        };
        let is_inner = is_plugin && !self.is_in_inner && is_searched() && (has_skill_md || has_manifest());
        if is_inner {
            self.inner.push(path.clone());
        }
        let was_in_inner = self.is_in_inner;
        self.is_in_inner |= is_inner;
        self.enter(&dir, names, path)?;
        self.is_in_inner = was_in_inner;
        Ok(Item::Folder)
    }

    fn file(
        &mut self,
        dir: &Dir,
        name: &str,
        path: &SkillPath,
        metadata: &Metadata,
    ) -> Result<Item, Problem> {
        // A single hard link could expose a denied file, or one outside the skill. Stores and package managers
        // link every file.
        if metadata.nlink() > 1 && !self.is_hard_linked && !layout::is_in_packages(path.as_str()) {
            return Ok(self
                .refuse("path.hard_link", path, "is a hard link to another file", "replace it with a copy"));
        }
        if metadata.nlink() > 1 {
            self.hard_links.entry((metadata.dev(), metadata.ino())).or_default().push(path.clone());
        }
        match files::read_in(dir, name.as_ref(), limits::FILE_BYTES) {
            Ok(bytes) => self.hash(path, &bytes, metadata),
            Err(error) => Ok(self.unreadable(path, &error)),
        }
    }

    fn hash(&mut self, path: &SkillPath, bytes: &[u8], metadata: &Metadata) -> Result<Item, Problem> {
        let size = bytes.len() as u64;
        self.bytes += size;
        if self.bytes > limits::SKILL_BYTES {
            return Err(self.too_large(&format!("is larger than {} MiB", limits::SKILL_BYTES >> 20)));
        }
        let decoded = text::as_text(if self.is_in_inner { &[] } else { bytes });
        if !self.is_in_inner {
            (self.visit)(Content { path, bytes, text: decoded.as_ref().map(|decoded| &*decoded.text) });
        }
        Ok(Item::File(File {
            path: path.clone(),
            digest: Digest::of(bytes),
            size,
            binary: decoded.is_none(),
            damage: decoded.and_then(|decoded| decoded.damage),
            sensitive: is_sensitive(path.as_str()),
            executable: is_executable(metadata),
            modified: metadata.modified().ok().map(|time| time.into_std()),
        }))
    }

    fn link(&self, path: &SkillPath) -> Item {
        match self.top.canonicalize(path.as_path()) {
            Ok(target) => match SkillPath::parse(&slashed(&target)) {
                Ok(target) => Item::Link(target),
                Err(_) => self.refuse_link(path, "leads to the skill's own folder"),
            },
            // This is how cap-std reports an absolute link, or one that climbs out.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.refuse_link(path, "leads outside the skill")
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.refuse_link(path, "leads nowhere"),
            Err(error) => self.refuse_link(path, &format!("cannot be followed: {error}")),
        }
    }

    fn refuse_link(&self, path: &SkillPath, why: &str) -> Item {
        let remedy = "replace it with a copy, or with a relative link to a file of the skill";
        self.refuse("path.link_refused", path, &format!("is a link that {why}"), remedy)
    }

    fn unreadable(&self, path: &SkillPath, error: &ReadError) -> Item {
        let (code, remedy) = match error {
            ReadError::NotRegular => ("resource.not_regular", "remove it"),
            ReadError::TooLarge(_) => {
                ("resource.too_large", "keep large data outside the skill, and grant it with --allow-read")
            }
            ReadError::Io(_) => ("resource.unreadable", "make it readable"),
        };
        self.refuse(code, path, &format!("cannot be used: {error}"), remedy)
    }

    fn refuse(&self, code: &'static str, path: &SkillPath, why: &str, remedy: &str) -> Item {
        let problem = Problem::new(code, format!("`{path}` {why}"), remedy);
        Item::Refused(problem.at(&*self.folder.path.join(path.as_path())).into())
    }

    fn too_large(&self, why: &str) -> Problem {
        let remedy = "keep data and installed dependencies outside the skill's folder";
        Problem::new(
            "skill.too_large",
            format!("the {} {why}", if self.folder.plugin.is_some() { "plugin" } else { "skill" }),
            remedy,
        )
        .at(&*self.folder.path)
    }
}

#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> bool {
    cap_std::fs::MetadataExt::mode(metadata) & 0o111 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}
