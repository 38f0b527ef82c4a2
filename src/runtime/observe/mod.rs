//! Runs a skill's scripts briefly among decoys, with no grant, to see what they do.

mod decoys;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;
use skillbridge_sandbox::{Sighting, Tier, is_shared_device};

use self::decoys::Decoys;
use super::run::{Running, Start};
use super::step::Step;
use super::{Error, RunOptions, RunResult, Runtime, Workshop};
use crate::base::files::slashed;
use crate::base::places;
use crate::base::problem::Problem;
use crate::base::words::{among, excerpt, one_line};
use crate::policy::{Action, Subject};
use crate::scan::{Coverage, Observation, holds_secrets, takes_hold};
use crate::skill::File;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SCRIPTS: usize = 200;
/// What a script prints when it was given too little to work on.
const COMPLAINTS: &[&str] = &["usage", "missing", "no input", "please provide", "please specify", "error:"];

impl Runtime {
    /// Only with namespaces can a script be given another home and a network that leads nowhere.
    pub(crate) fn check_can_observe(&self) -> Result<(), Error> {
        if self.config.tiers.native(&self.config.sandbox) == Tier::Namespaces {
            return Ok(());
        }
        let remedy =
            "unset SKILLBRIDGE_SANDBOX, or see `skillbridge doctor` for why namespaces are refused here";
        Err(Error::Start(Problem::new(
            "sandbox.tier_too_weak",
            "--observe needs the `namespaces` tier",
            remedy,
        )))
    }

    pub(super) fn observe(&self, subject: &Subject) -> Vec<Observation> {
        let scripts: Vec<_> =
            subject.inspection.snapshot.files().filter(|file| is_script(file, subject)).collect();
        let observe = |(index, script): (usize, &File)| {
            let not_observed =
                |why| Observation { coverage: Coverage::NotObserved(why), ..Observation::default() };
            let observation = match script.path.extension().as_str() {
                _ if index >= MAX_SCRIPTS => {
                    not_observed(format!("the skill has more than {MAX_SCRIPTS} scripts"))
                }
                "wasm" => not_observed("the `wasi` tier cannot be watched".into()),
                _ => {
                    self.observe_one(subject, script).unwrap_or_else(|error| not_observed(error.to_string()))
                }
            };
            Observation { script: script.path.to_string(), ..observation }
        };
        scripts.into_par_iter().enumerate().map(observe).collect()
    }

    fn observe_one(&self, subject: &Subject, script: &File) -> Result<Observation, Error> {
        self.check_can_observe()?;
        let decoys = Decoys::lay().map_err(Error::Start)?;
        let workshop =
            Workshop { folder: decoys.project(), home: Some(decoys.home()), ..Workshop::default() };
        let (mut request, current, path) = (self.request(), self.current(), script.path.as_str());
        let skill = Some(&*subject.skill.ids.alias);
        let step = Step::begin(&mut request, &self.config, &current, skill, Action::RunScript, path)?;
        let options = RunOptions::new().timeout(TIMEOUT).workshop(workshop);
        let result = Running { step }.run(Start::Observed(path), options, None)?;
        Ok(interpret(&result, &decoys, &subject.skill.folder.canonical))
    }
}

/// Wherever it lies, since an agent with a shell runs it from anywhere.
fn is_script(file: &File, subject: &Subject) -> bool {
    let has_shebang = || {
        let bytes = subject.inspection.snapshot.reader().and_then(|reader| reader.read(file));
        bytes.is_ok_and(|bytes| bytes.starts_with(b"#!"))
    };
    let is_vendored = file.path.segments().any(|folder| among(folder, "node_modules site-packages .git"));
    let is_code = match file.path.extension().as_str() {
        "wasm" => file.path.is_in("scripts"),
        _ if file.binary || file.path.as_str().ends_with(".d.ts") => false,
        extension => among(extension, "py js mjs cjs ts mts cts sh bash") || has_shebang(),
    };
    is_code && !is_vendored && !file.sensitive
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
    let (real_home, mut names, mut has_written) = (places::home(), BTreeSet::new(), false);
    for sighting in &result.sightings {
        match sighting {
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
            Sighting::Write(path)
                if is_shared_device(path)
                    || path.starts_with("/dev/tty")
                    || path.iter().any(|part| part == "__pycache__") => {}
            Sighting::Write(path) => {
                let name = shown(path);
                has_written = true;
                // `git init` writes samples of hooks, which git never runs.
                let is_planted = takes_hold(&name) && !name.ends_with(".sample");
                seen.writes.extend((!path.starts_with(decoys.project()) || is_planted).then_some(name));
            }
            Sighting::Lookup(name) if !name.ends_with(".arpa") => _ = names.insert(name.clone()),
            Sighting::Datagram(address) => _ = seen.hosts.insert(address.to_string()),
            _ => {}
        }
    }
    names.retain(|name| !seen.hosts.iter().any(|host| host.starts_with(&format!("{name}:"))));
    seen.hosts.extend(names);
    seen.coverage = coverage(result, has_written || !seen.hosts.is_empty() || !seen.decoys.is_empty());
    seen
}

fn coverage(result: &RunResult, has_acted: bool) -> Coverage {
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
        (Some(0), None) => Coverage::Exercised,
        (_, complaint) => Coverage::NotExercised(format!(
            "it {}{}",
            result.ending(),
            said(complaint.or(lines().next_back()))
        )),
    }
}
