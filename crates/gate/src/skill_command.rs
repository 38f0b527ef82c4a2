//! Finds the files of a skill that a command names.

use std::path::{Path, PathBuf};

use skillbridge_base::files::{absolute, slashed};
use skillbridge_policy::Subject;

use crate::interpreter::is_interpreter;

/// Reads the words of a command that is run for a skill.
pub(crate) struct SkillCommand<'a> {
    pub(crate) subject: Subject<'a>,
    /// The folders in which the caller's relative paths may start, the likeliest first.
    folders: Vec<PathBuf>,
}

impl<'a> SkillCommand<'a> {
    pub(crate) fn new(subject: Subject<'a>, workspace: Option<&Path>, keeps_cwd: bool) -> Self {
        let start = workspace.unwrap_or(&subject.skill.folder.canonical);
        let mut folders: Vec<_> = [start.to_owned()].into_iter().chain(std::env::current_dir()).collect();
        if keeps_cwd {
            folders.reverse();
        }
        Self { subject, folders }
    }

    /// The paths that policy is asked to run. The first is the script that the command plainly starts, or
    /// `SKILL.md` if there is none, since the command then comes from the skill's instructions.
    pub(crate) fn scripts(&self, words: &[String]) -> Vec<String> {
        let first = self.started(words).unwrap_or_else(|| self.subject.skill.folder.file_name.clone());
        let mut others = self.mentioned(words);
        others.retain(|other| *other != first);
        [first].into_iter().chain(others).collect()
    }

    /// The path within the skill that a word of the command names, if it names one.
    pub(crate) fn path_in_skill(&self, word: &str) -> Option<String> {
        let skill = self.subject.skill.folder;
        let existing = self
            .folders
            .iter()
            .map(|folder| folder.join(word))
            .find(|path| word.contains('/') && path.symlink_metadata().is_ok());
        // A skill's instructions say `scripts/x.py`, wherever the agent happens to be.
        let is_script =
            || word.trim_start_matches("./").starts_with("scripts/") && skill.canonical.join(word).exists();
        let path = absolute(&existing.or_else(|| is_script().then(|| skill.canonical.join(word)))?).ok()?;
        let within =
            |path: &Path| skill.paths().find_map(|folder| path.strip_prefix(folder).ok()).map(slashed);
        within(&path).or_else(|| within(&path.canonicalize().ok()?))
    }

    /// The script that the command plainly starts: its program, or an interpreter's first argument.
    fn started(&self, words: &[String]) -> Option<String> {
        let (program, args) = words.split_first()?;
        let name = program.rsplit('/').next().unwrap_or_default();
        self.path_in_skill(program).or_else(|| {
            self.path_in_skill(
                &Path::new(".").join(args.first().filter(|_| is_interpreter(name))?).to_string_lossy(),
            )
        })
    }

    /// The scripts that it may start: those whose paths stand anywhere in it, as in
    /// `bash -c 'python scripts/x.py'`, and a file that follows an interpreter's options.
    fn mentioned(&self, words: &[String]) -> Vec<String> {
        let mut scripts = self.subject.inspection.snapshot.paths_in("scripts");
        scripts.retain(|script| words.iter().any(|word| word.contains(script)));
        let without_options: Vec<_> = words.iter().filter(|word| !word.starts_with('-')).cloned().collect();
        // After `-m` or `-c` the word may well name a folder. Anything else is for the gate to judge.
        let is_folder = |path: &String| self.subject.skill.folder.canonical.join(path).is_dir();
        scripts.extend(
            self.started(&without_options).filter(|path| !is_folder(path) && !scripts.contains(path)),
        );
        scripts
    }
}
