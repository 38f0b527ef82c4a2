//! Chooses among the candidates, and says why each of the others lost.

use std::collections::BTreeSet;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::files::upwards;
use super::model::{
    Authority, Candidate, Capability, Command, Component, Environment, Evidence, Form, Resolution,
    Verification,
};
use crate::base::words::excerpt;

#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) capability: Capability,
    pub(crate) component: &'a Component,
    pub(crate) environment: Environment,
}

/// One capability of one component in one environment.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    pub(crate) capability: Capability,
    pub(crate) component: String,
    pub(crate) environment: Environment,
    pub(crate) resolution: Resolution,
    pub(crate) verification: Verification,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<Command>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) working_directory: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) authority: Option<Authority>,
    pub(crate) reason: String,
    pub(crate) evidence: Vec<Evidence>,
    /// That of the others too: a workflow or an override may only call the script that one of those is.
    #[serde(skip)]
    pub(super) basis: Vec<Evidence>,
    /// All of them in an explanation, and otherwise those that tie.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) candidates: Vec<Weighed>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Weighed {
    pub(crate) status: Standing,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<Command>,
    /// In place of a command: text that needs a shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shell: Option<String>,
    pub(crate) working_directory: String,
    pub(crate) authority: Authority,
    pub(crate) reason: String,
    pub(crate) evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Standing {
    Selected,
    Tied,
    Rejected,
}

impl Analysis {
    /// In the order of the lock.
    pub(crate) fn questions(&self) -> impl Iterator<Item = Question<'_>> {
        self.components.iter().flat_map(Question::all_about)
    }

    pub(crate) fn resolve(&self, question: Question) -> Answer {
        let mut answer = self.weigh(question);
        answer.candidates.retain(|candidate| candidate.status == Standing::Tied);
        answer
    }

    /// With every candidate, those of the components above included.
    pub(crate) fn explain(&self, question: Question) -> Answer {
        let mut answer = self.weigh(question);
        for other in upwards(&question.component.path).skip(1).filter_map(|above| self.at(above)) {
            let why =
                format!("belongs to component {}, not requested component {}", other.id, answer.component);
            answer.candidates.extend(
                self.candidates(&other.path, question.capability)
                    .iter()
                    .map(|candidate| weighed(candidate, Standing::Rejected, why.clone())),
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
        // Shell of the same standing may be the real thing, and the plain command a sideshow.
        let is_level = |candidate: &&Candidate| {
            serves(candidate)
                && best.is_some_and(|best| candidate.authority == best.authority && candidate.fit <= best.fit)
        };
        let level: Vec<_> = all.iter().filter(is_level).collect();
        let distinct: BTreeSet<_> = level
            .iter()
            .map(|candidate| (candidate.command().map(Command::essence), &candidate.cwd))
            .collect();
        let chosen = best.filter(|_| distinct.len() == 1);

        let judge = |candidate: &Candidate| match (best, candidate.environment) {
            (_, Some(own)) if own != environment => (
                Standing::Rejected,
                format!("is for environment {own}, not requested environment {environment}"),
            ),
            _ if is_level(&candidate) => {
                (if chosen.is_some() { Standing::Selected } else { Standing::Tied }, origin(candidate))
            }
            (Some(best), _) if candidate.command().is_some() && candidate.authority > best.authority => {
                let verb = if chosen.is_some() { "selected" } else { "tied" };
                (
                    Standing::Rejected,
                    format!("lower authority ({}) than {verb} {}", candidate.authority, best.authority),
                )
            }
            _ if candidate.command().is_some() => (
                Standing::Rejected,
                format!("its name fits {capability} less well than another of the same authority"),
            ),
            _ => (Standing::Rejected, "it needs a shell, so it is evidence and no command".into()),
        };
        let mut candidates: Vec<_> = all
            .iter()
            .map(|candidate| {
                let (status, why) = judge(candidate);
                weighed(candidate, status, why)
            })
            .collect();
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
    pub(crate) fn label(&self) -> String {
        format!("{}/{}/{}", self.capability, self.component, self.environment)
    }
}

fn origin(candidate: &Candidate) -> String {
    let place = candidate.evidence.first().map(|Evidence { file, line, .. }| format!(" {file} line {line}"));
    excerpt(&candidate.source) + &place.unwrap_or_default()
}

fn weighed(candidate: &Candidate, status: Standing, reason: String) -> Weighed {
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
