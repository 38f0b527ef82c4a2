//! Labelled messages, and how a router did on them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::fold;
use skillbridge_base::{files, text};

use crate::{Error, Runtime};

const NO_SKILL: &str = "no-skill";
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Case {
    id: Option<Value>,
    query: String,
    /// The id or name of the skill that should be selected.
    expected: Option<String>,
    at: Position,
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
pub fn read(file: &Path) -> Result<Vec<Case>, Problem> {
    let remedy = r#"write one object a line: {"query": "…", "expectedSkill": "ID"}, or null for no skill"#;
    let invalid = |message: &dyn std::fmt::Display| Problem::new("eval.invalid", message, remedy);
    let bytes = files::read(file, MAX_FILE_BYTES)
        .map_err(|error| invalid(&format!("cannot read the cases: {error}")).at(file))?;
    let without_comments =
        |text: &str| Some(text.lines().filter(|line| !line.trim().starts_with('#')).collect());
    let text = text::decode_strictly(&bytes, without_comments)
        .map_err(|error| error.problem("eval.invalid", file))?;
    let mut cases = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let (line, at) = (line.trim_start_matches('\u{feff}').trim(), Position::line(number));
        if !line.is_empty() && !line.starts_with('#') {
            cases.push(Case::parse(line, at).map_err(|why| invalid(&why).at(at.in_file(file)))?);
        }
    }
    if cases.is_empty() { Err(invalid(&"it has no cases").at(file)) } else { Ok(cases) }
}

/// Routes each case of `file`. `warn` is told of each expected skill that does not exist.
pub fn run(
    runtime: &Runtime,
    file: &Path,
    cases: Vec<Case>,
    mut warn: impl FnMut(Problem),
) -> Result<Tally, Error> {
    let mut verdicts = Vec::new();
    for Case { id, query, expected, at } in cases {
        let mut request = runtime.request();
        let best = request.search(&query)?.into_iter().next();
        // A figure that mixes two routers would mislead.
        if let Some(event) =
            request.trace().events.iter().find(|event| event.kind == crate::trace::WORDS_ALONE)
        {
            let remedy = "mend the endpoint, or measure without --embed-url";
            return Err(Error::Start(Problem::new("route.failed", event.message.clone(), remedy)));
        }
        let expected_skill = match expected {
            None => NO_SKILL.into(),
            Some(label) => runtime.id_of(&label).unwrap_or_else(|error| {
                if let Ok(problem) = error.cause() {
                    warn(problem.clone().at(at.in_file(file)));
                }
                label
            }),
        };
        let (predicted_skill, score, reason) = match best {
            Some(best) => (best.skill.id.clone(), best.score, best.reasons),
            None => (NO_SKILL.into(), 0.0, Vec::new()),
        };
        let correct = predicted_skill == expected_skill;
        verdicts.push(Verdict { id, query, expected_skill, predicted_skill, score, correct, reason });
    }
    Ok(Tally::of(verdicts))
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
pub struct Verdict {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub query: String,
    pub expected_skill: String,
    pub predicted_skill: String,
    pub score: f64,
    pub correct: bool,
    pub reason: Vec<String>,
}

#[derive(Serialize)]
pub struct Tally {
    pub total: usize,
    pub correct: usize,
    pub accuracy: f64,
    pub false_positive: Share,
    pub false_negative: Share,
    #[serde(rename = "confusionMatrix")]
    confusion: BTreeMap<String, BTreeMap<String, usize>>,
    pub results: Vec<Verdict>,
}

/// A number of cases, and their share of all cases.
#[derive(Serialize)]
pub struct Share {
    pub count: usize,
    pub rate: f64,
}

impl Tally {
    fn of(results: Vec<Verdict>) -> Self {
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
