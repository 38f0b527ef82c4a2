//! Finds the skills whose instructions a tool that searches or reads many files would print.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use skillbridge_base::agents;
use skillbridge_base::words::fold;
use skillbridge_skill::{Root, discover};

use super::skills::Skills;

pub(super) struct Search {
    /// Each may also be a file.
    pub(super) folders: Vec<String>,
    pub(super) globs: Vec<String>,
    pub(super) prints_whole_files: bool,
}

impl Skills<'_> {
    /// A search of the whole project is let through, or one denied skill would stop every search.
    pub(super) fn printed_by(&self, search: &Search, cwd: &Path) -> Vec<PathBuf> {
        let mut skills = Vec::new();
        let globs = search.globs.iter().map(String::as_str).chain(search.globs.is_empty().then_some(""));
        for (folder, glob) in
            globs.flat_map(|glob| search.folders.iter().map(move |folder| (cwd.join(folder), glob)))
        {
            let is_literal = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
            let (whole, start) =
                (folder.join(glob), PathBuf::from_iter(Path::new(glob).iter().take_while(is_literal)));
            let start = Some(folder.join(start))
                .filter(|start| start.exists() && !folder.is_file())
                .unwrap_or(folder)
                .components()
                .collect::<PathBuf>();
            if start.is_file() {
                skills.extend(super::is_skill_md(&start).then(|| self.skill_containing(&start)).flatten());
                continue;
            }
            let holds_skills =
                |known: &str| Path::new(known).parent().is_some_and(|above| start.ends_with(above));
            let is_aimed = self.is_installed(&start)
                || self.skill_containing(&start).is_some()
                || agents::project_skill_folders().into_iter().any(holds_skills)
                || fold(glob).contains("skill");
            if !is_aimed && !search.prints_whole_files {
                continue;
            }
            // A glob without a folder fits a name at any depth.
            let whole =
                if glob.contains('/') || start.ends_with(glob) { whole } else { start.join("**").join(glob) };
            let matcher = GlobBuilder::new(&whole.components().collect::<PathBuf>().to_string_lossy())
                .case_insensitive(true)
                .build();
            let matcher = matcher.ok().filter(|_| !whole.is_dir()).map(|glob| glob.compile_matcher());
            let found = discover(&Vec::from_iter(Root::open(&start)), &mut Vec::new()).into_iter();
            let found = found
                .filter(|folder| matcher.as_ref().is_none_or(|matcher| matcher.is_match(folder.skill_md())));
            skills.extend(
                found
                    .filter_map(|folder| self.skill_containing(&folder.path))
                    .filter(|skill| !self.is_authored(skill)),
            );
        }
        skills
    }
}
