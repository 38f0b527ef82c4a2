//! The kinds of file that tell of commands. Each adds its candidates to the analysis.

mod cargo;
mod guides;
mod node;
mod python;
mod runners;
mod workflows;

use std::collections::HashMap;

use super::analysis::Analysis;
use super::files::{Files, follow, leaves};
use super::meaning::{self, Meaning, Place, SCRIPTS, What};
use super::model::{Candidate, Capability, Evidence, Form};
use super::shell::{self, Found};
use super::survey::Survey;
use crate::base::words::holds_any;

struct Reader<'a> {
    files: &'a Files,
    survey: &'a Survey,
    analysis: &'a mut Analysis,
    /// What each script and target is for, by its folder, runner and name.
    tasks: HashMap<[String; 3], Option<(Capability, u8)>>,
    /// Their folders by their names. `None` for a name that several have.
    packages: HashMap<&'a str, Option<&'a str>>,
    /// Each is hashed once, however many members share it.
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
    for site in survey.0.values() {
        for name in site.package_names() {
            reader.packages.entry(name).or_insert(Some(&site.path)).take_if(|known| *known != site.path);
        }
        node::read(&mut reader, site);
        python::read(&mut reader, site);
        cargo::read(&mut reader, site);
        runners::read(&mut reader, site);
    }
    // These call the scripts and targets that are known by now.
    survey.0.values().for_each(|site| guides::read(&mut reader, site));
    workflows::read(&mut reader);
}

impl Reader<'_> {
    fn lock(&mut self, path: String) -> Option<Evidence> {
        self.locks.entry(path).or_insert_with_key(|path| self.files.evidence(path)).clone()
    }

    /// A command that a workflow or a guide runs in `cwd`. `like` has all but its form and its fit.
    fn add_call(&mut self, found: &Found, like: Candidate) -> Option<()> {
        let words: Vec<_> = found.words.iter().map(String::as_str).collect();
        let Meaning { what, place } = meaning::of_command(&words).filter(|_| found.is_in_place)?;
        let path = match place {
            Place::Here => like.cwd.clone(),
            Place::Package(name) => self
                .packages
                .get(name)
                .copied()
                .flatten()
                .map(Into::into)
                .or_else(|| follow(&like.cwd, name))?,
            Place::Folder(folder) => self.within(&like.cwd, folder, like.evidence.first()?)?,
        };
        self.analysis.at(&path)?;
        let (capability, fit) = match what {
            // Which test it would run is not the caller's to choose.
            What::Tool(Capability::Focused) => return None,
            What::Tool(capability) => (capability, 0),
            What::Task(runner, name) => match self.tasks.get(&[&path, runner, name].map(Into::into)) {
                Some(known) => (*known)?,
                None => meaning::of_name(name)
                    .filter(|(capability, _)| runner == SCRIPTS && *capability != Capability::Install)?,
            },
        };
        // pnpm finds a package by its name from anywhere in the workspace.
        let is_anywhere = words.first() == Some(&"pnpm") && matches!(place, Place::Package(_));
        let cwd = if is_anywhere { path.clone() } else { like.cwd.clone() };
        let form = if found.is_plain {
            Form::Command(super::Command::of(words))
        } else {
            Form::Shell(found.text.clone())
        };
        self.analysis.add(&path, capability, Candidate { form, cwd, fit, ..like });
        Some(())
    }

    /// A folder that a file names, unless that leaves the repository.
    fn within(&self, from: &str, folder: &str, named: &Evidence) -> Option<String> {
        let path = follow(from, folder).filter(|path| self.files.real(path).is_some());
        if path.is_none() {
            self.files.warn(leaves(&named.file, Some(named.line), "this folder"));
        }
        path
    }
}

/// What the tools that a script calls are for, each once.
fn purposes(script: &str) -> Vec<Capability> {
    let mut purposes = Vec::new();
    for found in shell::commands(script) {
        let words: Vec<_> = found.words.iter().map(String::as_str).collect();
        if let Some(Meaning { what: What::Tool(capability), .. }) = meaning::of_command(&words) {
            purposes.extend((!purposes.contains(&capability)).then_some(capability));
        }
    }
    purposes
}

/// For a script whose name says nothing: what it is for, if all that it does is to call one tool.
fn sole_purpose(name: &str, script: &str) -> Option<(Capability, u8)> {
    let is_special = name.starts_with("pre")
        || name.starts_with("post")
        || holds_any(name, "e2e integration bench update snap debug watch doc fix");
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
