//! Measures the resolver on repositories for which the right answers were written down beforehand.

use std::path::Path;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillbridge_base::files::is_beneath;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_runtime::{Error, RunResult, RuntimeBuilder};

use super::{Answer, Capability, Command, Consent, Environment, Question, Repository, Resolution, Schema};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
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
pub struct Report {
    labels: String,
    pub repositories: usize,
    pub expectations: usize,
    /// How many answers are a command.
    pub confident: usize,
    pub right: usize,
    pub ambiguous: usize,
    /// How many expectations have a right command for which none was found.
    pub missed: usize,
    pub accuracy: f64,
    pub ambiguity_rate: f64,
    /// The share of the expectations that it takes an override to meet.
    pub override_rate: f64,
    /// The time to analyse one repository.
    pub milliseconds: Times,
    pub results: Vec<Row>,
    pub errors: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Times {
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
}

#[derive(Serialize)]
pub struct Row {
    pub repository: String,
    pub subject: String,
    /// `right`, `wrong`, `ambiguous`, `missed` or `unsupported`.
    pub verdict: &'static str,
    pub command: Option<Command>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<&'static str>,
}

/// With `execute`, each right command is verified too.
pub fn run(
    manifest: &Path,
    folder: &Path,
    prepares: bool,
    execute: Option<(&RuntimeBuilder, Consent)>,
) -> Result<Report, Error> {
    let Manifest { labels, repositories, .. } = Schema::read(manifest).map_err(Error::Usage)?;
    let mut report = Report { labels, repositories: repositories.len(), ..Report::default() };
    let mut times = Vec::new();
    for pinned in &repositories {
        match pinned.checkout(folder, prepares).and_then(|repository| pinned.measure(&repository, execute)) {
            Ok((milliseconds, rows)) => {
                times.push(milliseconds);
                report.results.extend(rows);
            }
            Err(error) => report.errors.push(format!("{}: {error}; {}", pinned.name, error.remedy())),
        }
    }
    Ok(report.with_totals(Times::of(times)))
}

impl Report {
    fn with_totals(self, milliseconds: Times) -> Self {
        let [right, wrong, ambiguous, missed] = ["right", "wrong", "ambiguous", "missed"]
            .map(|verdict| self.results.iter().filter(|row| row.verdict == verdict).count());
        let (all, share) =
            (self.results.len(), |part: usize, whole: usize| part as f64 / whole.max(1) as f64);
        Self {
            expectations: all,
            confident: right + wrong,
            right,
            ambiguous,
            missed,
            accuracy: share(right, right + wrong),
            ambiguity_rate: share(ambiguous, all),
            override_rate: share(wrong + ambiguous + missed, all),
            milliseconds,
            ..self
        }
    }
}

impl Times {
    fn of(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        let percentile = |percent: usize| {
            times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
        };
        Self {
            mean: times.iter().sum::<f64>() / times.len().max(1) as f64,
            p50: percentile(50),
            p95: percentile(95),
        }
    }
}

fn verdict(answer: Option<&Answer>, accept: &[Vec<String>]) -> &'static str {
    match answer.map(|answer| (answer.resolution, &answer.command)) {
        Some((_, Some(command)))
            if accept
                .iter()
                .any(|words| Command::of(words).canonical_words() == command.canonical_words()) =>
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
    /// Returns the milliseconds that the analysis took, and a row for each expectation.
    fn measure(
        &self,
        repository: &Repository,
        execute: Option<(&RuntimeBuilder, Consent)>,
    ) -> Result<(f64, Vec<Row>), Error> {
        let started = Instant::now();
        let analysis = repository.analyse()?;
        let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
        let row = |&Expectation { capability, ref component, environment, ref accept }| {
            let subject = format!("{capability}/{component}/{environment}");
            let component = analysis.component(component).ok();
            let answer =
                component.map(|component| analysis.resolve(Question { capability, component, environment }));
            let verdict = verdict(answer.as_ref(), accept);
            let execution = execute.map(|(builder, consent)| match (&answer, verdict) {
                (Some(answer), "right") => {
                    execution(repository.verify(builder.clone(), answer, &[], consent), capability)
                }
                (_, "wrong") => "resolution_wrong",
                (_, "ambiguous") => "ambiguous",
                _ => "unsupported",
            });
            Row {
                repository: self.name.clone(),
                subject,
                verdict,
                command: answer.and_then(|answer| answer.command),
                execution,
            }
        };
        Ok((milliseconds, self.expectations.iter().map(row).collect()))
    }

    /// The repository at exactly its commit. With `prepares` it is cloned first, into a folder that must not exist.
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
                "its name or its commit cannot be used", "give `owner/name` and a whole commit",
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
            let mut git = skillbridge_base::git::command(&target, ".git", "https:file");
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
