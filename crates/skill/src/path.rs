//! Paths within a skill.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};

use super::limits;

/// A relative path with forward slashes and no `.` or `..`, so it cannot leave its skill.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SkillPath(Arc<str>);

impl SkillPath {
    /// The skill's own folder.
    pub(crate) fn top() -> Self {
        Self(Arc::default())
    }

    /// Normalises what a caller asked for. A backslash separates too, as it does on Windows.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let refuse = |code, why: &str| {
            let remedy = "name a file relative to the skill's folder, such as `references/guide.md`";
            Err(Problem::new(code, format!("the path `{}` {why}", excerpt(text)), remedy))
        };
        let drive =
            matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
        let parts: Vec<_> = text.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        if drive || text.starts_with(['/', '\\']) {
            refuse("path.outside_skill", "is absolute")
        } else if parts.contains(&"..") {
            refuse("path.outside_skill", "contains `..`")
        } else if text.len() > limits::PATH_BYTES {
            refuse("path.invalid", &format!("is longer than {} bytes", limits::PATH_BYTES))
        } else if text.contains('\0') {
            refuse("path.invalid", "contains a NUL byte")
        } else if parts.is_empty() {
            refuse("path.invalid", "names no file")
        } else {
            Ok(Self(parts.join("/").into()))
        }
    }

    /// `name` must be one normal segment, as a folder's listing gives.
    pub(crate) fn join(&self, name: &str) -> Self {
        Self(if self.0.is_empty() { name.into() } else { format!("{}/{name}", self.0).into() })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&*self.0)
    }

    pub fn segments(&self) -> std::str::Split<'_, char> {
        self.0.split('/')
    }

    /// The relative target for a link at this path that leads to `target`.
    pub fn link_to(&self, target: &Self) -> PathBuf {
        format!("{}{target}", "../".repeat(self.segments().count() - 1)).into()
    }

    /// The form that policy is asked about.
    pub fn folded(&self) -> String {
        fold(&self.0)
    }

    /// What follows the name's last dot, folded. For `.env` it is `env`.
    pub fn extension(&self) -> String {
        self.extensions().pop().unwrap_or_default()
    }

    /// `tar.gz` and `gz` for `a.tar.gz`.
    pub fn extensions(&self) -> Vec<String> {
        let name = fold(self.segments().next_back().unwrap_or_default());
        name.match_indices('.').filter_map(|(dot, _)| name.get(dot + 1..)).map(str::to_owned).collect()
    }

    /// Whether the path lies beneath this top-level folder.
    pub fn is_in(&self, folder: &str) -> bool {
        self.0.split_once('/').is_some_and(|(first, _)| first.eq_ignore_ascii_case(folder))
    }
}

impl fmt::Display for SkillPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
