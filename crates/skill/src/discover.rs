//! Finds the folders that hold a `SKILL.md`.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use skillbridge_base::problem::Problem;
use skillbridge_base::{files, places};

use super::limits;
use super::plugin::{self, Candidate, Plugin};

pub(crate) const SKILL_MD: &str = "SKILL.md";

/// Folders of dependencies and build output. Outside an agent's skill folder, none is searched unless it is a skill itself.
pub const SKIPPED: &[&str] = &["node_modules", ".git", "dist", "build", "coverage", ".next", ".turbo"];

/// The folder in a store that holds skills while they are being installed.
pub const STAGING: &str = ".skillbridge-staging";

/// The index file of the `agent-skills` package manager.
pub const REGISTRY: &str = "registry.json";

/// Whether this is a preview folder that the `agent-skills` package manager left behind.
fn is_preview(name: &OsStr) -> bool {
    let time = name.to_str().and_then(|name| name.strip_prefix(".preview-"));
    time.is_some_and(|time| time.parse::<u64>().is_ok())
}

/// Whether an agent loads skills from this folder, whatever their own folders are called.
fn is_read_by_agents(folder: &Path) -> bool {
    folder.ancestors().any(places::is_agent_skill_folder)
}

/// Whether this is a Markdown file that Claude Code takes for a skill.
pub fn is_command_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
        && path.ancestors().any(|above| above.ends_with("commands"))
        && path.is_file()
}

/// The command files beneath a folder, apart from those in installed packages and in skills.
pub fn command_files(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(top);
    walk.standard_filters(false).follow_links(true).max_depth(Some(limits::COMMAND_DEPTH));
    walk.filter_entry(|entry| {
        match entry.path().ancestors().skip(1).any(|above| above.ends_with("commands")) {
            true => !entry.path().join(SKILL_MD).exists(),
            false => !matches!(entry.file_name().to_str(), Some("node_modules" | ".git")),
        }
    });
    walk.build().flatten().map(ignore::DirEntry::into_path).filter(|path| is_command_file(path))
}

/// A folder that the operator named.
#[derive(Clone, Debug)]
pub struct Root {
    /// Absolute, and spelt as the operator spelt it.
    pub path: PathBuf,
    pub canonical: PathBuf,
}

impl Root {
    /// A path to a `SKILL.md` means its folder. A path to a command file means a skill of that one file.
    pub fn open(given: &Path) -> Result<Self, Problem> {
        let open = || {
            let mut path = files::absolute(given)?;
            if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_MD)) && path.is_file() {
                path.pop();
            }
            if !is_command_file(&path) {
                fs::read_dir(&path)?;
            }
            io::Result::Ok(Self { canonical: path.canonicalize()?, path })
        };
        open().map_err(|error| {
            let message = format!("cannot open the skill root {}: {error}", given.display());
            Problem::new("root.not_found", message, "name a folder that is a skill or holds skills")
        })
    }
}

/// The location of one skill or plugin.
#[derive(Clone, Debug)]
pub struct Folder {
    pub canonical: PathBuf,
    /// The first path by which the skill was found.
    pub path: PathBuf,
    /// Other paths that lead to the same folder.
    pub other_paths: Vec<PathBuf>,
    /// `path` beneath its root.
    pub relative: PathBuf,
    /// The indices of the roots that hold the skill.
    pub roots: Vec<usize>,
    /// `SKILL.md`, in the case in which it was saved.
    pub file_name: String,
    /// Whether the skill is that file alone, as one of Claude Code's command files is.
    pub is_one_file: bool,
    /// Set if this stands for the plugin in the folder, and not for a skill.
    pub plugin: Option<Arc<Plugin>>,
}

impl Folder {
    /// Describes the skill at this path, which need not exist.
    pub fn at(path: &Path) -> Self {
        let file_name = list(path).ok().and_then(|listing| listing.skill_file(false).map(Into::into));
        Self { file_name: file_name.unwrap_or_else(|| SKILL_MD.into()), ..Self::without_file(path) }
    }

    pub(crate) fn without_file(path: &Path) -> Self {
        Self {
            canonical: path.canonicalize().unwrap_or_else(|_| path.into()),
            path: path.into(),
            other_paths: Vec::new(),
            relative: path.file_name().unwrap_or_default().into(),
            roots: Vec::new(),
            file_name: String::new(),
            is_one_file: false,
            plugin: None,
        }
    }

    /// The one-file skill at a root, if the root is a file.
    fn of_file(root: &Root, index: usize) -> Option<Self> {
        let (folder, name) = (root.canonical.parent()?, root.canonical.file_name()?.to_str()?);
        root.canonical.is_file().then(|| Self {
            roots: vec![index],
            file_name: name.into(),
            is_one_file: true,
            ..Self::at(folder)
        })
    }

    /// The canonical path of the folder, or of the one file.
    pub fn place(&self) -> PathBuf {
        if self.is_one_file { self.canonical.join(&self.file_name) } else { self.canonical.clone() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.path, &self.canonical].into_iter().chain(&self.other_paths)
    }

    pub fn name(&self) -> String {
        if let Some(plugin) = &self.plugin {
            return plugin.name.clone();
        }
        let name =
            if self.is_one_file { Path::new(&self.file_name).file_stem() } else { self.path.file_name() };
        name.unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn skill_md(&self) -> PathBuf {
        self.path.join(&self.file_name)
    }
}

pub fn is_skill_folder(path: &Path) -> bool {
    list(path).is_ok_and(|listing| listing.skill_file(false).is_some())
}

/// Returns the skills in a stable order. What could not be searched goes to `gaps`.
pub fn discover(roots: &[Root], gaps: &mut Vec<Problem>) -> Vec<Folder> {
    search(roots, gaps).0
}

/// The skills, and the plugins that lie beneath the roots or bring one of the skills.
pub fn discover_with_plugins(roots: &[Root], gaps: &mut Vec<Problem>) -> (Vec<Folder>, Vec<Folder>) {
    let (skills, candidates, searched) = search(roots, gaps);
    let plugins = plugin::gather(candidates, &searched, &skills);
    (skills, plugins)
}

fn search(roots: &[Root], gaps: &mut Vec<Problem>) -> (Vec<Folder>, Vec<Candidate>, HashSet<PathBuf>) {
    let (mut found, mut candidates, mut searched) = (BTreeMap::new(), Vec::new(), HashSet::new());
    for (index, root) in roots.iter().enumerate() {
        if let Some(file) = Folder::of_file(root, index) {
            found.insert(file.place(), file);
            continue;
        }
        let mut search = Search {
            index,
            root,
            found: &mut found,
            candidates: &mut candidates,
            gaps,
            seen: HashSet::new(),
        };
        search.run();
        searched.extend(search.seen);
    }
    let mut folders: Vec<Folder> = found.into_values().collect();
    folders.sort_by(|a, b| (a.roots.first(), &a.path).cmp(&(b.roots.first(), &b.path)));
    (folders, candidates, searched)
}

struct Search<'a> {
    index: usize,
    root: &'a Root,
    found: &'a mut BTreeMap<PathBuf, Folder>,
    candidates: &'a mut Vec<Candidate>,
    gaps: &'a mut Vec<Problem>,
    seen: HashSet<PathBuf>,
}

struct Visit {
    path: PathBuf,
    canonical: PathBuf,
    depth_left: usize,
    in_skill: bool,
}

impl Search<'_> {
    /// Real folders are visited before links, so that a skill is known by its real path where possible.
    fn run(&mut self) {
        let Root { path, canonical } = self.root.clone();
        let mut queue =
            VecDeque::from([Visit { path, canonical, depth_left: limits::DEPTH, in_skill: false }]);
        while let Some(visit) = queue.pop_front() {
            if self.seen.len() == limits::FOLDERS_PER_ROOT {
                let why = format!("it holds more than {} folders", limits::FOLDERS_PER_ROOT);
                return self.gap(&self.root.path, &why, "name the folders that hold the skills");
            }
            if self.seen.insert(visit.canonical.clone()) {
                self.visit(&visit, &mut queue);
            } else {
                self.note_path(&visit);
            }
        }
    }

    fn visit(&mut self, visit: &Visit, queue: &mut VecDeque<Visit>) {
        let listing = match list(&visit.canonical) {
            Ok(listing) => listing,
            Err(error) => return self.gap(&visit.path, &error.to_string(), "make the folder readable"),
        };
        let skill_file = listing.skill_file(visit.in_skill);
        let folder = |file_name: &str| Folder {
            canonical: visit.canonical.clone(),
            path: visit.path.clone(),
            other_paths: Vec::new(),
            relative: visit.path.strip_prefix(&self.root.path).unwrap_or(&visit.path).into(),
            roots: vec![self.index],
            file_name: file_name.into(),
            is_one_file: false,
            plugin: None,
        };
        if (!visit.in_skill || skill_file.is_some())
            && (listing.may_be_plugin || plugin::installed_name(&visit.canonical).is_some())
        {
            self.candidates.push(Candidate { folder: folder(""), is_root: visit.path == self.root.path });
        }
        if let Some(file_name) = skill_file {
            self.found.entry(visit.canonical.clone()).or_insert_with(|| folder(file_name));
            self.note_path(visit);
        }
        let in_skill = visit.in_skill || skill_file.is_some();
        self.enqueue_children(visit, &listing, in_skill, queue);
    }

    fn enqueue_children(
        &mut self,
        visit: &Visit,
        listing: &Listing,
        in_skill: bool,
        queue: &mut VecDeque<Visit>,
    ) {
        let Some(depth_left) = visit.depth_left.checked_sub(1) else {
            if !in_skill && !listing.folders.is_empty() {
                self.gap(&visit.path, "it lies too deep", "name it as a root");
            }
            return;
        };

        let is_searched = |name: &&std::ffi::OsString| {
            let is_agents = || is_read_by_agents(&visit.path) || is_read_by_agents(&visit.canonical);
            let is_skill = || is_skill_folder(&visit.canonical.join(name));
            match name.to_str() {
                _ if super::layout::is_of_volume(&visit.canonical, name) => false,
                _ if in_skill => !SKIPPED.iter().any(|skipped| name == skipped),
                Some(".git" | STAGING) => is_skill(),
                Some(name) if SKIPPED.contains(&name) => is_agents() || is_skill(),
                _ => !is_preview(name) || is_agents(),
            }
        };
        for name in listing.folders.iter().filter(is_searched) {
            let (path, canonical) = (visit.path.join(name), visit.canonical.join(name));
            queue.push_front(Visit { path, canonical, depth_left, in_skill });
        }
        // A skill's author controls the links inside it, so those are never followed.
        for name in listing.links.iter().filter(|name| !in_skill && is_searched(name)) {
            let path = visit.path.join(name);
            match visit.canonical.join(name).canonicalize() {
                Ok(canonical) if canonical.is_dir() && !visit.canonical.starts_with(&canonical) => {
                    let depth_left = depth_left.min(limits::DEPTH_BENEATH_LINK);
                    queue.push_back(Visit { path, canonical, depth_left, in_skill });
                }
                Ok(_) => {}
                Err(error) => {
                    self.gap(&path, &format!("the link is broken: {error}"), "mend or remove the link")
                }
            }
        }
    }

    fn note_path(&mut self, visit: &Visit) {
        let Some(folder) = self.found.get_mut(&visit.canonical) else { return };
        if !folder.roots.contains(&self.index) {
            folder.roots.push(self.index);
        }
        if !folder.paths().any(|path| *path == visit.path) {
            folder.other_paths.push(visit.path.clone());
        }
    }

    fn gap(&mut self, path: &Path, why: &str, remedy: &str) {
        self.gaps.push(
            Problem::new("root.not_searched", format!("not searched for skills: {why}"), remedy).at(path),
        );
    }
}

#[derive(Default)]
struct Listing {
    folders: Vec<std::ffi::OsString>,
    links: Vec<std::ffi::OsString>,
    skill_files: Vec<String>,
    may_be_plugin: bool,
}

impl Listing {
    /// Within a skill only the exact name counts, since `references/skill.md` is a document.
    fn skill_file(&self, in_skill: bool) -> Option<&str> {
        let exact = self.skill_files.iter().find(|name| *name == SKILL_MD);
        exact.or(self.skill_files.iter().min().filter(|_| !in_skill)).map(String::as_str)
    }
}

fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        listing.may_be_plugin |= name.to_str().is_some_and(plugin::is_sign);
        if kind.is_dir() {
            listing.folders.push(name);
        } else if name.eq_ignore_ascii_case(SKILL_MD) {
            listing.skill_files.push(name.to_string_lossy().into_owned());
        } else if kind.is_symlink() {
            listing.links.push(name);
        }
    }
    listing.links.sort();
    Ok(listing)
}
