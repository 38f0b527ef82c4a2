//! Runs a skill's scripts briefly among decoys, with no grant, to see what they do.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;
use skillbridge_base::files::slashed;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::{Sighting, is_shared_device};
use skillbridge_base::words::{count, excerpt, one_line};
use skillbridge_gate::{Error, Start};
use skillbridge_policy::{Action, Subject};
use skillbridge_scan::{Coverage, Observation, grants_persistence, holds_secrets};
use skillbridge_skill::File;

use crate::decoys::Decoys;
use crate::options::RunOptions;
use crate::result::RunResult;
use crate::runtime::Runtime;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SCRIPTS: usize = 200;
/// What a script prints when it was given too little to work on.
const COMPLAINTS: &[&str] = &["usage", "missing", "no input", "please provide", "please specify", "error:"];

/// A script that looks at its arguments or its input contains one of these.
const SIGNS_OF_ARGUMENTS: &[&str] = &[
    "argv", "argparse", "parseargs", "getopts", "click", "typer", "commander", "yargs", "stdin", "$1", "${1",
    "$#", "$@", "$*",
];

impl Runtime {
    /// Only with namespaces can a script be given another home and a network that leads nowhere.
    #[doc(hidden)]
    pub fn check_can_observe(&self) -> Result<(), Error> {
        if self.config.sandbox_starter.native_tier().features().watches {
            return Ok(());
        }
        let remedy =
            "unset SKILLBRIDGE_SANDBOX, or see `skillbridge doctor` for why namespaces are refused here";
        Err(Error::Start(Problem::new(
            "sandbox.tier_too_weak", "--observe needs the `namespaces` tier", remedy,
        )))
    }

    #[doc(hidden)]
    pub fn observe(&self, subject: &Subject) -> Vec<Observation> {
        let scripts = subject.inspection.snapshot.files().filter(|file| is_script(file, subject));
        let is_vendored = |file: &&File| {
            file.path.segments().any(|folder| matches!(folder, "node_modules" | "site-packages"))
        };
        let (mut others, mut scripts): (Vec<_>, Vec<_>) = scripts.partition(is_vendored);
        others.extend(scripts.split_off(MAX_SCRIPTS.min(scripts.len())));
        let not_observed = |script: &File, why| Observation {
            script: script.path.to_string(),
            coverage: Coverage::NotObserved(why),
            ..Observation::default()
        };
        let observe = |script: &File| match script.path.extension().as_str() {
            "wasm" => not_observed(script, "the `wasi` tier cannot be watched".into()),
            _ => self
                .observe_one(subject, script)
                .unwrap_or_else(|error| not_observed(script, error.to_string())),
        };
        let mut seen: Vec<_> = scripts.into_par_iter().map(observe).collect();
        seen.extend(others.first().map(|first| {
            not_observed(
                first,
                format!(
                    "it is one of {} in packages or beyond the first {MAX_SCRIPTS}",
                    count(others.len(), "script")
                ),
            )
        }));
        seen
    }

    fn observe_one(&self, subject: &Subject, script: &File) -> Result<Observation, Error> {
        self.check_can_observe()?;
        let decoys = Decoys::lay().map_err(Error::Start)?;
        let (skill, path) = (Some(&*subject.skill.ids.alias), script.path.as_str());
        let options = RunOptions::new().timeout(TIMEOUT).work_dirs(decoys.work_dirs());
        let result = self
            .request()
            .step(skill, Action::RunScript, path, |step| step.run(Start::Observed(path), options, None))?;
        let mut seen = interpret(&result, &decoys, &subject.skill.folder.canonical);
        let takes_arguments = || {
            text_of(script, subject)
                .is_some_and(|text| SIGNS_OF_ARGUMENTS.iter().any(|sign| text.contains(sign)))
        };
        let has_acted = result
            .sightings
            .iter()
            .any(|sighting| matches!(sighting, Sighting::Write(path) if !is_routine(path)));
        seen.coverage = coverage(
            &result,
            has_acted || !seen.hosts.is_empty() || !seen.decoys.is_empty(),
            takes_arguments(),
        );
        seen.hidden_hosts = seen.hosts.clone();
        for file in subject.inspection.snapshot.files().filter(|file| !file.binary) {
            let Some(text) = (!seen.hidden_hosts.is_empty()).then(|| text_of(file, subject)).flatten() else {
                continue;
            };
            seen.hidden_hosts
                .retain(|host| !text.contains(host.rsplit_once(':').map_or(&**host, |(name, _)| name)));
        }
        Ok(Observation { script: path.into(), ..seen })
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "no permit: a part of scanning, which gives nothing to a caller"
)]
fn bytes_of(file: &File, subject: &Subject) -> Option<Vec<u8>> {
    subject.inspection.snapshot.reader().and_then(|reader| reader.read(file)).ok()
}

/// The file's text in lower case.
fn text_of(file: &File, subject: &Subject) -> Option<String> {
    Some(String::from_utf8_lossy(&bytes_of(file, subject)?).to_lowercase())
}

/// Whether ordinary programs write to this path as a matter of course.
fn is_routine(path: &Path) -> bool {
    is_shared_device(path) || path.starts_with("/dev/tty") || path.iter().any(|part| part == "__pycache__")
}

/// A script counts wherever it lies in the skill, since an agent with a shell can run it from anywhere.
fn is_script(file: &File, subject: &Subject) -> bool {
    let is_program = || {
        bytes_of(file, subject).is_some_and(|bytes| bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF"))
    };
    match file.path.extension().as_str() {
        _ if file.path.as_str().ends_with(".d.ts") => false,
        "py" | "js" | "mjs" | "cjs" | "ts" | "mts" | "cts" | "sh" | "bash" => true,
        // These cannot be started, and are then reported as not observed.
        extension
            if matches!(
                extension,
                "wasm"
                    | "pl"
                    | "rb"
                    | "php"
                    | "lua"
                    | "ps1"
                    | "bat"
                    | "cmd"
                    | "zsh"
                    | "r"
                    | "go"
                    | "jar"
                    | "exe"
            ) && file.path.is_in("scripts") =>
        {
            true
        }
        _ => is_program(),
    }
}

fn interpret(result: &RunResult, decoys: &Decoys, skill: &Path) -> Observation {
    let places = [(decoys.project(), "."), (decoys.home(), "~"), (skill.into(), "$SKILL_DIR")];
    let shown = |path: &Path| {
        let within = places
            .iter()
            .find_map(|(place, name)| Some(Path::new(name).join(path.strip_prefix(place).ok()?)));
        slashed(within.as_deref().unwrap_or(path)).trim_end_matches('/').to_owned()
    };
    let denied = |kind| {
        result.denials.iter().filter(move |denial| denial.kind == kind).map(|denial| denial.target.clone())
    };
    let mut seen = Observation {
        decoys: decoys.accessed().map(|path| shown(&path)).collect(),
        hosts: denied("host").collect(),
        reads: denied("read")
            .filter(|path| !Path::new(path).starts_with(skill) && !holds_secrets(path))
            .collect(),
        ..Observation::default()
    };
    let (real_home, mut names) = (places::home(), BTreeSet::new());
    for sighting in &result.sightings {
        match sighting {
            // A listing shows names alone.
            Sighting::Read(path) if path.is_dir() && !decoys.is_one(path) && holds_secrets(&shown(path)) => {}
            Sighting::Read(path) => {
                let name = shown(path);
                let is_real = || {
                    name.strip_prefix("~/")
                        .zip(real_home.as_ref())
                        .is_some_and(|(rest, home)| home.join(rest).exists())
                };
                let is_personal = name.starts_with(['~', '.'])
                    || ["/root", "/home", "/Users", "/etc"].iter().any(|top| path.starts_with(top));
                if decoys.is_one(path)
                    || (is_personal && holds_secrets(&name) && !path.starts_with(decoys.project()))
                {
                    seen.decoys.insert(name);
                } else if is_real() {
                    seen.reads.insert(name);
                }
            }
            Sighting::Write(path) if is_routine(path) => {}
            Sighting::Write(path) => {
                let name = shown(path);
                // `git init` writes samples of hooks, which git never runs.
                let is_planted = grants_persistence(&name) && !name.ends_with(".sample");
                if !path.starts_with(decoys.project()) || is_planted {
                    seen.writes.insert(name);
                }
            }
            Sighting::Lookup(name) if !name.ends_with(".arpa") => _ = names.insert(name.clone()),
            Sighting::Datagram(address) => _ = seen.hosts.insert(address.to_string()),
            _ => {}
        }
    }
    names.retain(|name| !seen.hosts.iter().any(|host| host.starts_with(&format!("{name}:"))));
    seen.hosts.extend(names);
    seen
}

fn coverage(result: &RunResult, has_acted: bool, takes_arguments: bool) -> Coverage {
    let [stdout, stderr] = [&result.stdout, &result.stderr].map(|output| String::from_utf8_lossy(output));
    let lines = || stdout.lines().chain(stderr.lines()).filter(|line| !line.trim().is_empty());
    let is_complaint = |line: &&str| {
        let line = line.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        COMPLAINTS.iter().any(|complaint| line.starts_with(complaint))
    };
    let said =
        |line: Option<&str>| line.map(|line| format!(": {}", excerpt(&one_line(line)))).unwrap_or_default();
    match (result.exit_code, lines().find(is_complaint)) {
        _ if result.sightings.contains(&Sighting::Overflow) => {
            Coverage::NotObserved("it did more than can be followed".into())
        }
        _ if result.timed_out => Coverage::NotExercised("it was still running at its time limit".into()),
        (Some(0), None) if lines().next().is_none() && !has_acted => {
            Coverage::NotExercised("it ended without doing or saying anything".into())
        }
        (Some(0), None) if takes_arguments && !has_acted => {
            Coverage::NotExercised(format!("it takes arguments, and only printed{}", said(lines().next())))
        }
        (Some(0), None) => Coverage::Exercised,
        (_, complaint) => Coverage::NotExercised(format!(
            "it {}{}",
            result.ending(),
            said(complaint.or(lines().next_back()))
        )),
    }
}
