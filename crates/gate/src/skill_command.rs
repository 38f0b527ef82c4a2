//! Finds the files of a skill that a command names.

use std::path::{Path, PathBuf};

use skillbridge_base::files::{absolute, slashed};
use skillbridge_policy::{Subject, steers_programs};
use skillbridge_sandbox::is_system_path;

use crate::interpreter::is_interpreter;

/// Programs that only start the command that follows their own arguments.
const WRAPPERS: &[&str] = &["env", "nohup", "timeout", "nice", "ionice", "stdbuf", "setsid", "time"];
/// Their options that take the next word as a value.
const WITH_VALUE: &[&str] =
    &["-u", "--unset", "-s", "--signal", "-k", "--kill-after", "-n", "-c", "-i", "-o", "-e", "-f"];

/// A command without the wrappers in front of it, and whether they leave its meaning alone.
fn unwrapped(mut words: &[String]) -> (&[String], bool) {
    let (mut wrapper, mut is_plain) = (None, true);
    while let Some((word, rest)) = words.split_first() {
        let name = word
            .rsplit('/')
            .next()
            .filter(|name| WRAPPERS.contains(name) && (name == word || is_system_path(word.as_ref())));
        words = match word.split_once('=') {
            _ if name.is_some() => {
                wrapper = name;
                rest
            }
            _ if wrapper.is_none() => break,
            _ if word.starts_with('-') => {
                let is_env = wrapper == Some("env");
                // With its other options, `env` takes a command from a value or changes the folder.
                is_plain &= !is_env
                    || matches!(&**word, "-" | "--" | "-i" | "-u" | "--unset" | "--ignore-environment");
                let is_switch = word == "-i" && is_env || wrapper == Some("setsid");
                rest.get(usize::from(WITH_VALUE.contains(&&**word) && !is_switch)..).unwrap_or_default()
            }
            Some((variable, _)) if wrapper == Some("env") => {
                is_plain &= variable != "PATH" && (!steers_programs(variable) || is_harmless(variable));
                rest
            }
            _ if wrapper == Some("timeout")
                && word.trim_end_matches(['s', 'm', 'h', 'd']).parse::<f64>().is_ok() =>
            {
                // Like `nohup`, it now takes nothing but the command.
                wrapper = Some("nohup");
                rest
            }
            _ => break,
        };
    }
    (words, is_plain)
}

fn is_harmless(variable: &str) -> bool {
    matches!(variable, "PYTHONUNBUFFERED" | "PYTHONUTF8" | "PYTHONIOENCODING" | "PYTHONDONTWRITEBYTECODE")
}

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
        let (command, is_plain) = unwrapped(words);
        let first = self.started(command).filter(|_| is_plain);
        let first = first.unwrap_or_else(|| self.subject.skill.folder.file_name.clone());
        let mut others = self.mentioned(words, command);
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
    fn mentioned(&self, words: &[String], command: &[String]) -> Vec<String> {
        let mut scripts = self.subject.inspection.snapshot.paths_in("scripts");
        scripts.retain(|script| words.iter().any(|word| word.contains(script)));
        let without_options: Vec<_> = command.iter().filter(|word| !word.starts_with('-')).cloned().collect();
        // After `-m` or `-c` the word may well name a folder. Anything else is for the gate to judge.
        let is_folder = |path: &String| self.subject.skill.folder.canonical.join(path).is_dir();
        scripts.extend(
            self.started(&without_options).filter(|path| !is_folder(path) && !scripts.contains(path)),
        );
        scripts
    }
}
