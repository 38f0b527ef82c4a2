//! What happened in one trial. Cassettes and reports store it, and evaluators are given it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::words::fold;
use crate::runtime::RunResult;

/// In `unseen`, it stands for every tool.
pub(super) const EVERY_TOOL: &str = "*";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Episode {
    pub(crate) activation: Activation,
    pub(crate) tool_calls: Vec<ToolCall>,
    /// The tools whose calls would not be among them.
    pub(crate) unseen: Vec<String>,
    /// The final message, a file's text, or a script's standard output.
    pub(crate) output: String,
    pub(crate) tokens: Option<u64>,
    pub(crate) usd: Option<f64>,
    pub(crate) wall_ms: u64,
    pub(crate) exit_code: Option<i32>,
    /// `None` if a run that was asked for could show none.
    pub(crate) denials: Option<Vec<Refused>>,
    /// What may explain a failure.
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activation {
    Seen,
    /// The agent read the skill's SKILL.md.
    Inferred,
    Absent,
    #[default]
    Unobservable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) name: String,
    /// Claude Code's name for such a tool, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) alias: Option<String>,
    pub(crate) input: Value,
    /// Whether all that it does is to load the skill under test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) activates: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refused {
    pub(crate) kind: String,
    pub(crate) target: String,
}

impl ToolCall {
    pub(super) fn is(&self, name: &str) -> bool {
        [&self.name].into_iter().chain(&self.alias).any(|own| fold(own) == fold(name))
    }

    /// `Bash("ls")`, for an input that is one text.
    pub(crate) fn spelt(&self) -> String {
        let only =
            self.input.as_object().filter(|input| input.len() == 1).and_then(|input| input.values().next());
        format!("{}({})", self.name, self.input.get("command").or(only).unwrap_or(&self.input))
    }
}

impl Episode {
    pub(super) fn sees(&self, tool: &str) -> bool {
        !self.unseen.iter().any(|unseen| unseen == EVERY_TOOL || fold(unseen) == fold(tool))
    }

    /// Takes in what a run was refused, and the limits that it ran into.
    pub(super) fn add_run(&mut self, result: &RunResult) {
        let refused = result
            .denials
            .iter()
            .map(|denial| Refused { kind: denial.kind.into(), target: denial.target.clone() });
        self.denials = self
            .denials
            .take()
            .filter(|_| result.tier != "wasi")
            .map(|known| known.into_iter().chain(refused).collect());
        self.notes.extend(result.hints.iter().map(|hint| hint.hint.clone()));
    }

    /// Changes every text that an agent or a script had a hand in.
    pub(super) fn rewrite(&mut self, change: &dyn Fn(&str) -> String) {
        let denials = self.denials.iter_mut().flatten().map(|denial| &mut denial.target);
        for text in denials.chain(&mut self.notes).chain([&mut self.output]) {
            *text = change(text);
        }
        for call in &mut self.tool_calls {
            call.name = change(&call.name);
            rewrite_json(&mut call.input, change);
        }
    }
}

fn rewrite_json(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_json(item, change)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| rewrite_json(member, change));
            *members =
                std::mem::take(members).into_iter().map(|(key, member)| (change(&key), member)).collect();
        }
        _ => {}
    }
}
