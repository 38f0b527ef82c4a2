//! Runs a resolved command through the gate, and remembers how it went.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, json, places};
use skillbridge_runtime::{Error, RunOptions, RunResult, RuntimeBuilder};

use super::{Answer, Capability, Environment, Repository, Verification};

const VERSION: u32 = 1;

/// What the operator has acknowledged.
#[derive(Clone, Copy, Default)]
pub struct Consent {
    pub install: bool,
    pub ci_context: bool,
}

/// The result of a verification. It is stored in the state folder, where no checkout or verified command can
/// forge it.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// A digest of the command, its folder and its evidence.
    fingerprint: Digest,
    passed: bool,
}

impl Consent {
    pub fn covers(self, answer: &Answer) -> Result<(), Error> {
        let (what, flags) = if answer.capability == Capability::Install && !self.install {
            ("installing runs the scripts of other people's packages", "--allow-install")
        } else if answer.environment == Environment::Ci && !self.ci_context {
            (
                "a command of CI may count on a runner's services, secrets and earlier steps",
                "--allow-ci-context --yes",
            )
        } else {
            return Ok(());
        };
        Err(Error::Usage(Problem::new(
            "repo.not_acknowledged",
            format!("this needs an acknowledgement: {what}"),
            format!("pass {flags}"),
        )))
    }
}

fn fingerprint(answer: &Answer) -> Digest {
    let evidence: Vec<_> = answer.basis.iter().map(|evidence| [&evidence.file, &evidence.hash]).collect();
    Digest::of(json!([answer.command, answer.working_directory, evidence]).to_string())
}

impl Repository {
    fn record_of(&self, answer: &Answer) -> Option<PathBuf> {
        places::state_file("verifications", &self.root.join(Digest::of(answer.label()).hex(16)))
    }

    /// Adds to an answer the result of its last verification on this machine.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub fn with_verification(&self, answer: Answer) -> Answer {
        let read = |file: PathBuf| {
            json::versioned::<Record>(
                &files::read(&file, 4096).ok()?,
                &file,
                VERSION,
                "repo.invalid_state",
                "",
            )
            .ok()
        };
        let verification = match self.record_of(&answer).and_then(read) {
            None => Verification::Unverified,
            Some(record) if record.fingerprint != fingerprint(&answer) => Verification::Stale,
            Some(record) if record.passed => Verification::Verified,
            Some(_) => Verification::Failed,
        };
        Answer { verification, ..answer }
    }

    /// `builder` has the operator's policy and grants. `targets` go after the command of `test.focused`.
    pub fn verify(
        &self,
        builder: RuntimeBuilder,
        answer: &Answer,
        targets: &[String],
        consent: Consent,
    ) -> Result<RunResult, Error> {
        let Some((command, cwd)) =
            answer.command.as_ref().zip(answer.working_directory.as_ref().and_then(|cwd| self.folder(cwd)))
        else {
            let message = format!("{} is {}: {}", answer.label(), answer.resolution, answer.reason);
            return Err(Error::NotFound(Problem::new(
                "repo.unresolved",
                message,
                "see `skillbridge repo explain`, or set an override",
            )));
        };
        if targets.is_empty() == (answer.capability == Capability::Focused) {
            return Err(Error::Usage(Problem::new(
                "repo.input_required",
                "test.focused needs a test, and no other capability takes arguments",
                "give the test's name or file after `--`, or leave it out",
            )));
        }
        consent.covers(answer)?;
        // A folder within the repository may have a policy of its own.
        let project = std::env::current_dir()
            .ok()
            .filter(|cwd| cwd.starts_with(&self.root))
            .unwrap_or(self.root.clone());
        let runtime = builder.project(project).workspace(&self.root).build()?;
        let options =
            RunOptions::new().args(&command.arguments).args(targets).starting_in(cwd).with_toolchains();
        let result = runtime.request().run_command(None, &command.executable, options)?;

        self.record(answer, result.exit_code == Some(0)).map(|()| result)
    }

    pub fn record(&self, answer: &Answer, passed: bool) -> Result<(), Error> {
        let record = Record { version: VERSION, fingerprint: fingerprint(answer), passed };
        let written = self.record_of(answer).map_or(Err(std::io::ErrorKind::NotFound.into()), |file| {
            files::replace_with_json(&file, &record)
        });
        written.map_err(|error| {
            Error::Store(Problem::new(
                "repo.unwritable",
                format!("the command ran, and its result cannot be recorded: {error}"),
                "set HOME or XDG_STATE_HOME to a folder that can be written",
            ))
        })
    }
}
