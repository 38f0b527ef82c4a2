//! The repository that a `repo` command works on.

use serde_json::json;
use skillbridge_base::files::slashed;
use skillbridge_repo::{Analysis, Answer, Question, Repository, Resolution};
use skillbridge_runtime::Error;

use super::args::{Asked, Repo};
use crate::cli::output::{Output, with_ok};

/// A repository, with the analysis of its present files.
pub(super) struct Opened {
    pub(super) repository: Repository,
    pub(super) analysis: Analysis,
    /// The working directory, relative to the repository's top.
    here: String,
}

impl Opened {
    pub(super) fn new(args: &Repo, out: &mut Output) -> Result<Self, Error> {
        let repository =
            args.root.as_deref().map_or_else(|| Repository::around(&out.base), Repository::at)?;
        let analysis = repository.analyse()?;
        out.warn_all(&analysis.warnings);
        let here = out
            .base
            .strip_prefix(&repository.root)
            .ok()
            .filter(|_| args.root.is_none())
            .map(slashed)
            .unwrap_or_default();
        Ok(Self { repository, analysis, here })
    }

    pub(super) fn question(
        &self,
        &Asked { capability, ref component, environment }: &Asked,
    ) -> Result<Question<'_>, Error> {
        let component = component
            .as_ref()
            .map_or_else(|| self.analysis.enclosing(&self.here), |name| self.analysis.component(name))?;
        Ok(Question { capability, component, environment })
    }

    /// The answer to every question that the repository supports.
    pub(super) fn answers(&self) -> Vec<Answer> {
        let answers = self.analysis.questions().map(|question| self.analysis.resolve(question));
        answers
            .filter(|answer| answer.resolution != Resolution::Unsupported)
            .map(|answer| self.repository.with_verification(answer))
            .collect()
    }

    /// Prints a result as JSON, with `ok` and the analysis's warnings.
    pub(super) fn json(&self, ok: bool, result: &impl serde::Serialize, out: &mut Output) {
        let mut all = with_ok(ok, result);
        all.insert("warnings".into(), json!(self.analysis.warnings));
        out.json(&all);
    }
}
