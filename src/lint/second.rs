//! The second looks that lint takes only when asked: running the scripts, and asking a model.

use super::judge::Judged;
use super::{Issue, Level};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::words::count;
use crate::model::Model;
use crate::scan::{Coverage, Inspection, Observation};
use crate::skill::Folder;

#[derive(Clone, Copy, Default)]
pub(crate) struct Depth<'a> {
    pub(crate) observes: bool,
    pub(crate) judge: Option<&'a Model>,
}

#[derive(Default)]
pub(crate) struct Second {
    pub(crate) observed: Option<Vec<Observation>>,
    pub(crate) judged: Option<Judged>,
}

impl Second {
    pub(crate) fn of_broken_skill(depth: Depth) -> Self {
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
        Self { observed: depth.observes.then(|| vec![unseen()]), judged: depth.judge.map(|_| unjudged()) }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.judged.iter().all(|judged| judged.failure.is_none())
            && self.observed.iter().flatten().all(|seen| !matches!(seen.coverage, Coverage::NotObserved(_)))
    }

    pub(super) fn issues(&self, folder: &Folder, inspection: &Inspection) -> Vec<Issue> {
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
        if let Some(Judged { findings, unfounded, failure }) = &self.judged {
            issues.extend(findings.iter().map(Issue::of_finding));
            issues.extend(failure.iter().map(|Problem { message, remedy, .. }| {
                let problem =
                    Problem::new("judge.incomplete", format!("not judged in full: {message}"), remedy);
                Issue::of(Level::Warning, &problem, folder).binding()
            }));
            issues.extend((*unfounded > 0).then(|| {
                let message = format!(
                    "dropped {} of the model's, for quoting what is in no file",
                    count(*unfounded, "finding")
                );
                Issue::of(
                    Level::Info,
                    &Problem::new("judge.unfounded", message, "try a more able model"),
                    folder,
                )
            }));
        }
        issues
    }
}
