//! Chooses among the candidates, and says why each of the others lost.

use std::collections::BTreeSet;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillbridge_base::words::excerpt;

use super::analysis::Analysis;
use super::files::ancestors;
use super::model::{
    Authority, Candidate, Capability, Command, Component, Environment, Evidence, Form, Resolution,
    Verification,
};

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub capability: Capability,
    pub component: &'a Component,
    pub environment: Environment,
}

/// One capability of one component in one environment.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub capability: Capability,
    pub component: String,
    pub environment: Environment,
    pub resolution: Resolution,
    pub verification: Verification,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Command>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_directory: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<Authority>,
    pub reason: String,
    pub evidence: Vec<Evidence>,
    /// The evidence of all candidates, since a workflow or an override may only call the script of another
    /// one.
    #[serde(skip)]
    pub(crate) basis: Vec<Evidence>,
    /// All of them in an explanation, and otherwise those that tie.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Weighed>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Weighed {
    pub status: CandidateStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Command>,
    /// In place of a command: text that needs a shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    pub working_directory: String,
    pub authority: Authority,
    pub reason: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Standing")]
pub enum CandidateStatus {
    Selected,
    Tied,
    Rejected,
}

impl Analysis {
    /// Every question, in the order of the lock.
    pub fn questions(&self) -> impl Iterator<Item = Question<'_>> {
        self.components.iter().flat_map(Question::all_about)
    }

    pub fn resolve(&self, question: Question) -> Answer {
        let mut answer = self.weigh(question);
        answer.candidates.retain(|candidate| candidate.status == CandidateStatus::Tied);
        answer
    }

    /// Like [`Self::resolve`], but lists every candidate, including those of the enclosing components.
    pub fn explain(&self, question: Question) -> Answer {
        let mut answer = self.weigh(question);
        for other in ancestors(&question.component.path).skip(1).filter_map(|above| self.at(above)) {
            let why =
                format!("belongs to component {}, not requested component {}", other.id, answer.component);
            answer.candidates.extend(
                self.candidates(&other.path, question.capability)
                    .iter()
                    .map(|candidate| weighed(candidate, CandidateStatus::Rejected, why.clone())),
            );
        }
        answer
    }

    fn weigh(&self, Question { capability, component, environment }: Question) -> Answer {
        let all = self.candidates(&component.path, capability);
        let serves = |candidate: &&Candidate| candidate.environment.is_none_or(|own| own == environment);
        let rank = |candidate: &Candidate| (candidate.authority, candidate.fit);
        let best = all
            .iter()
            .filter(serves)
            .filter(|candidate| candidate.command().is_some())
            .min_by_key(|candidate| rank(candidate));
        // A candidate that needs a shell still ties with a plain one of the same rank, since it may be the
        // real command.
        let is_level = |candidate: &&Candidate| {
            serves(candidate)
                && best.is_some_and(|best| candidate.authority == best.authority && candidate.fit <= best.fit)
        };
        let level: Vec<_> = all.iter().filter(is_level).collect();
        let distinct: BTreeSet<_> = level
            .iter()
            .map(|candidate| (candidate.command().map(Command::canonical_words), &candidate.cwd))
            .collect();
        let chosen = best.filter(|_| distinct.len() == 1);

        let judge = |candidate: &Candidate| match (best, candidate.environment) {
            (_, Some(own)) if own != environment => (
                CandidateStatus::Rejected,
                format!("is for environment {own}, not requested environment {environment}"),
            ),
            _ if is_level(&candidate) => (
                if chosen.is_some() { CandidateStatus::Selected } else { CandidateStatus::Tied },
                origin(candidate),
            ),
            (Some(best), _) if candidate.command().is_some() && candidate.authority > best.authority => {
                let verb = if chosen.is_some() { "selected" } else { "tied" };
                (
                    CandidateStatus::Rejected,
                    format!("lower authority ({}) than {verb} {}", candidate.authority, best.authority),
                )
            }
            _ if candidate.command().is_some() => (
                CandidateStatus::Rejected,
                format!("its name fits {capability} less well than another of the same authority"),
            ),
            _ => (CandidateStatus::Rejected, "it needs a shell, so it is evidence and no command".into()),
        };
        let candidates = all.iter().map(|candidate| {
            let (status, why) = judge(candidate);
            weighed(candidate, status, why)
        });
        let candidates = sorted_and_distinct(candidates.collect());
        let evidence: BTreeSet<_> = level.iter().flat_map(|candidate| candidate.evidence.clone()).collect();
        let (resolution, reason) = match (chosen, best) {
            (Some(chosen), _) => (Resolution::Resolved, origin(chosen)),
            (_, Some(best)) => (
                Resolution::Ambiguous,
                format!(
                    "several candidates have the authority {}; choose one with `skillbridge repo override set`",
                    best.authority
                ),
            ),
            _ => (Resolution::Unsupported, "nothing in the repository gives a command for it".into()),
        };
        Answer {
            capability,
            component: component.id.clone(),
            environment,
            resolution,
            verification: Verification::Unverified,
            command: chosen.and_then(Candidate::command).cloned(),
            working_directory: chosen.map(|chosen| chosen.cwd.clone()),
            authority: best.map(|best| best.authority),
            reason,
            evidence: evidence.into_iter().collect(),
            basis: all.iter().filter(serves).flat_map(|candidate| candidate.evidence.clone()).collect(),
            candidates,
        }
    }
}

impl<'a> Question<'a> {
    pub(crate) fn all_about(component: &'a Component) -> impl Iterator<Item = Self> {
        let each = move |&capability| {
            Environment::value_variants().iter().map(move |&environment| Self {
                capability,
                component,
                environment,
            })
        };
        Capability::value_variants().iter().flat_map(each)
    }
}

impl Answer {
    /// `test.all/@acme/orders/ci`.
    pub fn label(&self) -> String {
        format!("{}/{}/{}", self.capability, self.component, self.environment)
    }
}

fn sorted_and_distinct(mut candidates: Vec<Weighed>) -> Vec<Weighed> {
    candidates.sort_by_key(|candidate| (candidate.status, candidate.authority));
    let mut seen = BTreeSet::new();
    candidates.retain(|one| {
        seen.insert((
            one.status,
            one.authority,
            one.command.clone(),
            one.shell.clone(),
            one.working_directory.clone(),
        ))
    });
    candidates
}
fn origin(candidate: &Candidate) -> String {
    let place = candidate.evidence.first().map(|Evidence { file, line, .. }| format!(" {file} line {line}"));
    excerpt(&candidate.source) + &place.unwrap_or_default()
}

fn weighed(candidate: &Candidate, status: CandidateStatus, reason: String) -> Weighed {
    Weighed {
        status,
        command: candidate.command().cloned(),
        shell: if let Form::Shell(text) = &candidate.form { Some(text.clone()) } else { None },
        working_directory: candidate.cwd.clone(),
        authority: candidate.authority,
        reason,
        evidence: candidate.evidence.clone(),
    }
}
