//! Resolves the paths that a manifest names. A manifest may be a stranger's, so they must stay in its own folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_base::{files, places};
use skillbridge_policy::nodes::{Field, Parsed, Section};
use skillbridge_skill::{Entry, Folder, is_sensitive, is_skill_folder};

use super::{MAX_FILE_BYTES, TestedSkill};

pub(crate) const KEEP_FAKES: &str =
    "keep fake secrets beneath a folder called `fixtures`, and no `.git` anywhere";

pub(super) struct PathResolver {
    file: PathBuf,
    /// The canonical folder that the manifest lies in.
    folder: PathBuf,
    test_paths: BTreeSet<PathBuf>,
    /// Compiled schemas by their paths, since many cases may name the same one.
    pub(super) schemas: BTreeMap<PathBuf, Arc<jsonschema::Validator>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Folder,
}

impl PathResolver {
    pub(super) fn beside(file: &Path) -> Parsed<Self> {
        let folder =
            file.parent().unwrap_or(file).canonicalize().map_err(|error| unreadable(file, &error))?;
        Ok(Self {
            file: file.into(),
            folder,
            test_paths: BTreeSet::from([files::real(file)]),
            schemas: BTreeMap::new(),
        })
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "no permit: a test's own definition, which the operator runs"
    )]
    pub(super) fn own_bytes(&self) -> Parsed<Vec<u8>> {
        if !files::real(&self.file).starts_with(&self.folder) {
            return Err(unreadable(&self.file, &"it is a link that leaves its folder"));
        }
        files::read(&self.file, MAX_FILE_BYTES).map_err(|error| unreadable(&self.file, &error))
    }

    /// The canonical path of something in the manifest's folder.
    pub(super) fn path(&self, field: &Field, kind: Kind) -> Parsed<PathBuf> {
        let text = field.text()?;
        let path = files::real(&self.folder.join(text.replace('\\', "/")));
        let (why, remedy) = match kind {
            _ if !path.starts_with(&self.folder) => ("lies outside the manifest's folder", "move it there"),
            _ if kind == Kind::Folder && path == self.folder => {
                ("is the manifest's own folder", "name a folder beneath it")
            }
            _ if path.strip_prefix(&self.folder).is_ok_and(is_private) => ("may hold secrets", KEEP_FAKES),
            _ if !path.exists() => {
                ("does not exist", "create it, or correct the path, which starts at the manifest's folder")
            }
            Kind::File if !path.is_file() => ("is not a file", "name a file"),
            Kind::Folder if !path.is_dir() => ("is not a folder", "name a folder"),
            _ => return Ok(path),
        };
        Err(field.invalid(&format!("names `{}`, which {why}", excerpt(&text)), remedy))
    }

    /// Like `path`, and remembers that only the tests use the file.
    pub(super) fn test_path(&mut self, field: &Field, kind: Kind) -> Parsed<PathBuf> {
        let path = self.path(field, kind)?;
        self.test_paths.insert(path.clone());
        Ok(path)
    }

    /// A case runs its skill's scripts with that skill's grants. So a manifest that lies in a skill
    /// can test no other, and no manifest one of another project.
    pub(super) fn skill(&self, top: &Section) -> Parsed<TestedSkill> {
        let field = top.get("skill");
        let given = field.as_ref().map_or(Ok(".".into()), Field::text)?.replace('\\', "/");
        let field = field.as_ref().unwrap_or(top.field());
        let mut path = files::absolute(&self.file.with_file_name(&given)).unwrap_or_default();
        if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md")) {
            path.pop();
        }
        if !is_skill_folder(&path) {
            return Err(field.invalid(
                &format!("leads to no SKILL.md by `{}`", excerpt(&given)),
                "give its path from this file in `skill`",
            ));
        }
        let folder = Folder::at(&path);
        let own = self.folder.ancestors().find(|above| is_skill_folder(above));
        if !folder.canonical.starts_with(own.map_or_else(|| self.project(), Into::into)) {
            let place = if own.is_some() { "the skill" } else { "the project" };
            return Err(field.invalid(
                &format!("names a skill outside {place} that this file lies in"),
                "keep a test in its skill's folder, or in its project and in no other skill",
            ));
        }
        Ok(TestedSkill::of(&Entry::load(folder, None)))
    }

    /// The checkout that the manifest lies in, or else the working directory. A home is neither.
    fn project(&self) -> PathBuf {
        let home = places::home().map_or("/".into(), |home| files::real(&home));
        let above = || self.folder.ancestors().take_while(|folder| !home.starts_with(folder));
        let cwd = std::env::current_dir().ok();
        let checkout = above().find(|folder| folder.join(".git").exists());
        checkout
            .or_else(|| above().find(|folder| Some(*folder) == cwd.as_deref()))
            .unwrap_or(&self.folder)
            .into()
    }

    pub(super) fn finish(self) -> (PathBuf, Vec<PathBuf>) {
        (self.folder, self.test_paths.into_iter().collect())
    }
}

/// Whether a path from the manifest's folder may be of a real secret, which a report would then show.
/// A checkout's `.git` holds the token of the job that made it.
pub(crate) fn is_private(path: &Path) -> bool {
    let has = |name: &str| path.iter().any(|part| part.eq_ignore_ascii_case(name));
    has(".git") || (is_sensitive(&files::slashed(path)) && !has("fixtures"))
}

fn unreadable(file: &Path, why: &dyn std::fmt::Display) -> Problem {
    Problem::new("test.invalid", format!("cannot be read: {why}"), "make it a plain file that can be read")
        .at(file)
}
