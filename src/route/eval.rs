//! Labelled messages, and how a router did on them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::base::problem::{Position, Problem};
use crate::base::words::fold;
use crate::base::{files, text};

pub(crate) const NO_SKILL: &str = "no-skill";
const MAX_FILE_BYTES: u64 = 64 << 20;

pub(crate) struct Case {
    pub(crate) id: Option<Value>,
    pub(crate) query: String,
    /// An id or a name.
    pub(crate) expected: Option<String>,
    pub(crate) at: Position,
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
pub(crate) fn read(file: &Path) -> Result<Vec<Case>, Problem> {
    let remedy = r#"write one object a line: {"query": "…", "expectedSkill": "ID"}, or null for no skill"#;
    let invalid = |message: &dyn std::fmt::Display| Problem::new("eval.invalid", message, remedy);
    let bytes = files::read(file, MAX_FILE_BYTES)
        .map_err(|error| invalid(&format!("cannot read the cases: {error}")).at(file))?;
    let decoded = text::decode(&bytes);
    let mut cases = Vec::new();
    for (line, number) in text::unix_lines(&decoded.text).lines().zip(1..) {
        let (line, at) = (line.trim_start_matches('\u{feff}').trim(), Position::line(number));
        if !line.is_empty() && !line.starts_with('#') {
            cases.push(Case::parse(line, at).map_err(|why| invalid(&why).at(at.in_file(file)))?);
        }
    }
    if cases.is_empty() { Err(invalid(&"it has no cases").at(file)) } else { Ok(cases) }
}

impl Case {
    fn parse(line: &str, at: Position) -> Result<Self, String> {
        let case: Value = serde_json::from_str(line).map_err(|error| format!("not valid JSON: {error}"))?;
        let query = case.get("query").and_then(Value::as_str).filter(|query| !query.trim().is_empty());
        let query = query.ok_or("`query` must be a text that is not blank")?.to_owned();
        let expected = match case.get("expectedSkill") {
            Some(Value::Null) => None,
            Some(Value::String(name)) => Some(name.trim().to_owned())
                .filter(|name| !["", "none", "null", NO_SKILL].contains(&fold(name).as_str())),
            _ => return Err("`expectedSkill` must be an id, a name or null".into()),
        };
        Ok(Self { id: case.get("id").cloned(), query, expected, at })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Verdict {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<Value>,
    pub(crate) query: String,
    pub(crate) expected_skill: String,
    pub(crate) predicted_skill: String,
    pub(crate) score: f64,
    pub(crate) correct: bool,
    pub(crate) reason: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Tally {
    pub(crate) total: usize,
    pub(crate) correct: usize,
    pub(crate) accuracy: f64,
    pub(crate) false_positive: Share,
    pub(crate) false_negative: Share,
    #[serde(rename = "confusionMatrix")]
    confusion: BTreeMap<String, BTreeMap<String, usize>>,
    pub(crate) results: Vec<Verdict>,
}

/// Of all cases.
#[derive(Serialize)]
pub(crate) struct Share {
    pub(crate) count: usize,
    pub(crate) rate: f64,
}

impl Tally {
    pub(crate) fn of(results: Vec<Verdict>) -> Self {
        let share = |holds: fn(&Verdict) -> bool| {
            let count = results.iter().filter(|verdict| holds(verdict)).count();
            Share { count, rate: count as f64 / results.len().max(1) as f64 }
        };
        let mut confusion = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Verdict { expected_skill, predicted_skill, .. } in &results {
            *confusion
                .entry(expected_skill.clone())
                .or_default()
                .entry(predicted_skill.clone())
                .or_default() += 1;
        }
        let Share { count: correct, rate: accuracy } = share(|verdict| verdict.correct);
        Self {
            total: results.len(),
            correct,
            accuracy,
            false_positive: share(|verdict| !verdict.correct && verdict.expected_skill == NO_SKILL),
            false_negative: share(|verdict| !verdict.correct && verdict.predicted_skill == NO_SKILL),
            confusion,
            results,
        }
    }
}
