//! The checks that lint makes only on request: observing the scripts, and asking a model.

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::count;
use skillbridge_scan::{Coverage, Inspection, Observation};
use skillbridge_skill::Folder;

use crate::judge::Judged;
use crate::options::Options;
use crate::report::{Issue, Level};

#[derive(Default)]
pub(crate) struct OptionalChecks {
    pub(crate) observed: Option<Vec<Observation>>,
    pub(crate) judged: Option<Judged>,
}

impl OptionalChecks {
    pub(crate) fn of_broken_skill(options: Options) -> Self {
        let why = "the skill cannot be loaded";
        let unseen = || Observation {
            script: "scripts".into(),
            coverage: Coverage::NotObserved(why.into()),
            ..Observation::default()
        };
        let unjudged = || Judged {
            failure: Some(Problem::new("model.failed", why, "mend it first")),
            ..Judged::default()
        };
        Self { observed: options.observe.then(|| vec![unseen()]), judged: options.judge.map(|_| unjudged()) }
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.judged.iter().all(|judged| judged.failure.is_none())
            && self.observed.iter().flatten().all(|seen| !matches!(seen.coverage, Coverage::NotObserved(_)))
    }

    pub(crate) fn issues(&self, folder: &Folder, inspection: &Inspection) -> Vec<Issue> {
        let mut issues = self.observation_issues(folder, inspection);
        if let Some(judged) = &self.judged {
            issues.extend(judge_issues(judged, folder));
        }
        issues
    }

    fn observation_issues(&self, folder: &Folder, inspection: &Inspection) -> Vec<Issue> {
        let mut issues = Vec::new();
        for seen in self.observed.iter().flatten() {
            issues.extend(seen.findings(&inspection.capabilities).iter().map(Issue::of_finding));
            let (level, code, message, remedy) = match &seen.coverage {
                Coverage::Exercised => continue,
                Coverage::NotExercised(why) => (
                    Level::Info,
                    "observe.not_exercised",
                    format!("not exercised, and so not known to be clean: {why}"),
                    "give it arguments in a `run:` case of `skillbridge test`",
                ),
                Coverage::NotObserved(why) => (
                    Level::Warning,
                    "observe.not_observed",
                    format!("not observed: {why}"),
                    "review it by hand",
                ),
            };
            let problem = Problem::new(code, message, remedy).at(&*folder.path.join(&seen.script));
            // What a script prints may differ from run to run.
            let fingerprint = Digest::of_named([(code, Digest::of(&seen.script))]).hex(16);
            issues.push(Issue { fingerprint, ..Issue::of(level, &problem, folder) });
        }
        issues
    }
}

fn judge_issues(Judged { findings, unfounded, failure }: &Judged, folder: &Folder) -> Vec<Issue> {
    let mut issues: Vec<_> = findings.iter().map(Issue::of_finding).collect();
    if let Some(Problem { message, remedy, .. }) = failure {
        let problem = Problem::new("judge.incomplete", format!("not judged in full: {message}"), remedy);
        issues.push(Issue::of(Level::Warning, &problem, folder).unwaivable());
    }
    if *unfounded > 0 {
        let message = format!(
            "dropped {} of the model's, for quoting what is in no file",
            count(*unfounded, "finding")
        );
        let problem = Problem::new("judge.unfounded", message, "try a more able model");
        issues.push(Issue::of(Level::Info, &problem, folder));
    }
    issues
}
