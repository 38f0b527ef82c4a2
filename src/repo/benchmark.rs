//! Measures the resolver on repositories for which the right answers were written down beforehand.

use std::path::Path;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Capability, Command, Consent, Environment, Question, Repository, Resolution, Schema};
use crate::base::files::is_beneath;
use crate::base::problem::Problem;
use crate::base::words::{excerpt, one_line};
use crate::runtime::{Error, RunResult, RuntimeBuilder};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    #[serde(rename = "version")]
    _version: u32,
    /// Who wrote the expectations, and how.
    #[serde(default)]
    labels: String,
    repositories: Vec<Pinned>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Pinned {
    /// `owner/name`. Its folder is `owner__name`.
    name: String,
    url: String,
    commit: String,
    expectations: Vec<Expectation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Expectation {
    capability: Capability,
    /// Its id or its path.
    component: String,
    environment: Environment,
    /// The right commands. With none, no command is right.
    accept: Vec<Vec<String>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    labels: String,
    pub(crate) repositories: usize,
    pub(crate) expectations: usize,
    /// The answers that are a command.
    pub(crate) confident: usize,
    pub(crate) right: usize,
    pub(crate) ambiguous: usize,
    /// There is a right command, and none was found.
    pub(crate) missed: usize,
    pub(crate) accuracy: f64,
    pub(crate) ambiguity_rate: f64,
    /// The share of the expectations that it takes an override to meet.
    pub(crate) override_rate: f64,
    /// To analyse one repository: the mean, the median and the 95th percentile.
    pub(crate) milliseconds: Times,
    pub(crate) results: Vec<Row>,
    pub(crate) errors: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Times {
    pub(crate) mean: f64,
    pub(crate) p50: f64,
    pub(crate) p95: f64,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub(crate) repository: String,
    pub(crate) subject: String,
    /// `right`, `wrong`, `ambiguous`, `missed` or `unsupported`.
    pub(crate) verdict: &'static str,
    pub(crate) command: Option<Command>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) execution: Option<&'static str>,
}

/// With `execute`, each right command is verified too.
pub(crate) fn run(
    manifest: &Path,
    folder: &Path,
    prepares: bool,
    execute: Option<(&RuntimeBuilder, Consent)>,
) -> Result<Report, Error> {
    let Manifest { labels, repositories, .. } = Schema::read(manifest).map_err(Error::Usage)?;
    let (mut report, mut times) =
        (Report { labels, repositories: repositories.len(), ..Report::default() }, Vec::new());
    for pinned in &repositories {
        let mut measure = || {
            let (repository, started) = (pinned.checkout(folder, prepares)?, Instant::now());
            let analysis = repository.analyse()?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            for Expectation { capability, component, environment, accept } in &pinned.expectations {
                let question = analysis.component(component).ok().map(|component| Question {
                    capability: *capability,
                    component,
                    environment: *environment,
                });
                let answer = question.map(|question| analysis.resolve(question));
                let verdict = verdict(answer.as_ref(), accept);
                let execution = execute.map(|(builder, consent)| match (&answer, verdict) {
                    (Some(answer), "right") => {
                        execution(repository.verify(builder.clone(), answer, &[], consent), answer.capability)
                    }
                    (_, "wrong") => "resolution_wrong",
                    (_, "ambiguous") => "ambiguous",
                    _ => "unsupported",
                });
                let subject = format!("{capability}/{component}/{environment}");
                report.results.push(Row {
                    repository: pinned.name.clone(),
                    subject,
                    verdict,
                    command: answer.and_then(|answer| answer.command),
                    execution,
                });
            }
            Ok::<_, Error>(())
        };
        let failure = measure().err();
        report.errors.extend(failure.map(|error| format!("{}: {error}; {}", pinned.name, error.remedy())));
    }
    let [right, wrong, ambiguous, missed] = ["right", "wrong", "ambiguous", "missed"]
        .map(|verdict| report.results.iter().filter(|row| row.verdict == verdict).count());
    let (all, share) = (report.results.len(), |part: usize, whole: usize| part as f64 / whole.max(1) as f64);
    times.sort_by(f64::total_cmp);
    let percentile = |percent: usize| {
        times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
    };
    Ok(Report {
        expectations: all,
        confident: right + wrong,
        right,
        ambiguous,
        missed,
        accuracy: share(right, right + wrong),
        ambiguity_rate: share(ambiguous, all),
        override_rate: share(wrong + ambiguous + missed, all),
        milliseconds: Times {
            mean: times.iter().sum::<f64>() / times.len().max(1) as f64,
            p50: percentile(50),
            p95: percentile(95),
        },
        ..report
    })
}

fn verdict(answer: Option<&Answer>, accept: &[Vec<String>]) -> &'static str {
    match answer.map(|answer| (answer.resolution, &answer.command)) {
        Some((_, Some(command)))
            if accept.iter().any(|words| Command::of(words).essence() == command.essence()) =>
        {
            "right"
        }
        Some((_, Some(_))) => "wrong",
        Some((Resolution::Ambiguous, _)) => "ambiguous",
        _ if accept.is_empty() => "unsupported",
        _ => "missed",
    }
}

fn execution(result: Result<RunResult, Error>, capability: Capability) -> &'static str {
    let lacks_package = |result: &RunResult| {
        result.exit_code == Some(127) || result.hints.iter().any(|hint| hint.kind == "missing")
    };
    match result {
        Ok(result) if result.exit_code == Some(0) => "verified_success",
        Ok(result) if capability != Capability::Install && lacks_package(&result) => {
            "dependency_installation_required"
        }
        Ok(result) if result.denials.iter().any(|denial| denial.kind == "host") => "execution_prohibited",
        Ok(_) => "baseline_project_failure",
        Err(error) if error.code() == "repo.input_required" => "input_required",
        Err(Error::Denied(_) | Error::Usage(_)) => "execution_prohibited",
        Err(_) => "environment_missing",
    }
}

impl Pinned {
    /// At exactly its commit. To prepare one, its folder must not exist.
    #[expect(
        clippy::disallowed_methods,
        reason = "no permit: the operator's own git, for the manifest that they named"
    )]
    fn checkout(&self, folder: &Path, prepares: bool) -> Result<Repository, Error> {
        let (name, is_commit) = (
            self.name.replace('/', "__"),
            self.commit.len() >= 40 && self.commit.chars().all(|c| c.is_ascii_hexdigit()),
        );
        if !is_beneath(name.as_ref()) || !self.name.contains('/') || !is_commit {
            return Err(Error::usage(
                "its name or its commit cannot be used",
                "give `owner/name` and a whole commit",
            ));
        }
        let target = folder.join(name);
        let failed = |why: &dyn std::fmt::Display| {
            Error::Store(Problem::new(
                "repo.checkout",
                format!("{}: {why}", target.display()),
                "run with --prepare and a --repos-dir that is empty",
            ))
        };
        let git = |args: &[&str]| {
            let mut git = crate::base::git::command(&target, ".git", "https:file");
            let output = git.arg("--work-tree=.").args(args).output().map_err(|error| failed(&error))?;
            let said = |bytes: &[u8]| excerpt(&one_line(&String::from_utf8_lossy(bytes)));
            if output.status.success() {
                Ok(said(&output.stdout))
            } else {
                Err(failed(&said(&output.stderr)))
            }
        };
        if prepares {
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::create_dir(&target))
                .map_err(|error| failed(&error))?;
            git(&["init", "--quiet", "--template="])?;
            git(&["fetch", "--quiet", "--depth=1", "--", &self.url, &self.commit])?;
            git(&["checkout", "--quiet", "--detach", &self.commit])?;
        }
        match git(&["rev-parse", "HEAD"])? {
            head if head.eq_ignore_ascii_case(&self.commit) => Repository::at(&target),
            head => Err(failed(&format!("it is at {head}"))),
        }
    }
}
