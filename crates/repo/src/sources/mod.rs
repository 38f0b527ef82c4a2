//! The kinds of file that define commands. Each adds its candidates to the analysis.

mod cargo;
mod guides;
mod node;
mod python;
mod runners;
mod workflows;

use std::collections::HashMap;

use super::analysis::Analysis;
use super::files::{Files, outside_repository, resolve_path};
use super::meaning::{self, Action, Location, Meaning, SCRIPTS};
use super::model::{Candidate, Capability, Evidence, Form};
use super::shell::{self, ScriptCommand};
use super::survey::Survey;

struct Reader<'a> {
    files: &'a Files,
    survey: &'a Survey,
    analysis: &'a mut Analysis,
    /// The purpose of each script and target, by its folder, runner and name.
    tasks: HashMap<[String; 3], Option<(Capability, u8)>>,
    /// Each package's folder by its name. `None` for a name that several packages have.
    packages: HashMap<&'a str, Option<&'a str>>,
    /// The lock files by path, so that each is hashed once however many members share it.
    locks: HashMap<String, Option<Evidence>>,
}

pub(super) fn read(files: &Files, survey: &Survey, analysis: &mut Analysis) {
    let mut reader = Reader {
        files,
        survey,
        analysis,
        tasks: HashMap::new(),
        packages: HashMap::new(),
        locks: HashMap::new(),
    };
    for folder in survey.0.values() {
        for name in folder.package_names() {
            reader.packages.entry(name).or_insert(Some(&folder.path)).take_if(|known| *known != folder.path);
        }
        node::read(&mut reader, folder);
        python::read(&mut reader, folder);
        cargo::read(&mut reader, folder);
        runners::read(&mut reader, folder);
    }
    // Guides and workflows call the scripts and targets that are known by now.
    for folder in survey.0.values() {
        guides::read(&mut reader, folder);
    }
    workflows::read(&mut reader);
}

impl Reader<'_> {
    fn lock(&mut self, path: String) -> Option<Evidence> {
        self.locks.entry(path).or_insert_with_key(|path| self.files.evidence(path)).clone()
    }

    /// Adds a command that a workflow or a guide runs. `template` supplies every field except `form` and `fit`.
    fn add_call(&mut self, found: &ScriptCommand, template: Candidate) -> Option<()> {
        let words: Vec<_> = found.words.iter().map(String::as_str).collect();
        let Meaning { action, location } = meaning::of_command(&words).filter(|_| found.is_in_place)?;
        let path = match location {
            Location::Here => template.cwd.clone(),
            Location::Package(name) => self
                .packages
                .get(name)
                .copied()
                .flatten()
                .map(Into::into)
                .or_else(|| resolve_path(&template.cwd, name))?,
            Location::Folder(folder) => self.within(&template.cwd, folder, template.evidence.first()?)?,
        };
        self.analysis.at(&path)?;
        let (capability, fit) = match action {
            // The command already names a test, so a caller could not choose one.
            Action::Tool(Capability::Focused) => return None,
            Action::Tool(capability) => (capability, 0),
            Action::Task(runner, name) => match self.tasks.get(&[&path, runner, name].map(Into::into)) {
                Some(known) => (*known)?,
                None => meaning::of_name(name)
                    .filter(|(capability, _)| runner == SCRIPTS && *capability != Capability::Install)?,
            },
        };
        // pnpm finds a package by its name from anywhere in the workspace.
        let is_anywhere = words.first() == Some(&"pnpm") && matches!(location, Location::Package(_));
        let cwd = if is_anywhere { path.clone() } else { template.cwd.clone() };
        let form = if found.is_plain {
            Form::Command(super::Command::of(words))
        } else {
            Form::Shell(found.text.clone())
        };
        self.analysis.add(&path, capability, Candidate { form, cwd, fit, ..template });
        Some(())
    }

    /// Resolves a folder that a file names. Warns, and returns `None`, if it is outside the repository.
    fn within(&self, from: &str, folder: &str, named: &Evidence) -> Option<String> {
        let path = resolve_path(from, folder).filter(|path| self.files.real(path).is_some());
        if path.is_none() {
            self.files.warn(outside_repository(&named.file, Some(named.line), "this folder"));
        }
        path
    }
}

/// The distinct capabilities of the tools that a script calls.
fn purposes(script: &str) -> Vec<Capability> {
    let mut purposes = Vec::new();
    for found in shell::commands(script) {
        let words: Vec<_> = found.words.iter().map(String::as_str).collect();
        if let Some(Meaning { action: Action::Tool(capability), .. }) = meaning::of_command(&words)
            && !purposes.contains(&capability)
        {
            purposes.push(capability);
        }
    }
    purposes
}

/// The capability of a script with an unknown name, if all that it does is call one tool.
fn sole_purpose(name: &str, script: &str) -> Option<(Capability, u8)> {
    const SPECIAL: &[&str] =
        &["e2e", "integration", "bench", "update", "snap", "debug", "watch", "doc", "fix"];
    let is_special =
        name.starts_with("pre") || name.starts_with("post") || SPECIAL.iter().any(|word| name.contains(word));
    let purposes = if is_special { Vec::new() } else { purposes(script) };
    match purposes.as_slice() {
        [only @ (Capability::Test | Capability::Lint | Capability::Typecheck)]
            if shell::commands(script).len() == 1 =>
        {
            Some((*only, 2))
        }
        _ => None,
    }
}
