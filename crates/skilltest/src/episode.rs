//! What happened in one trial. Cassettes and reports store it, and evaluators are given it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillbridge_base::words::fold;
use skillbridge_runtime::RunResult;

/// The entry of `Episode::unseen` that stands for every tool.
pub(crate) const EVERY_TOOL: &str = "*";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Episode {
    pub(crate) activation: Activation,
    pub tool_calls: Vec<ToolCall>,
    /// The tools whose calls this agent does not report.
    pub(crate) unseen: Vec<String>,
    /// The final message, a file's text, or a script's standard output.
    pub output: String,
    pub tokens: Option<u64>,
    pub(crate) usd: Option<f64>,
    pub wall_ms: u64,
    pub exit_code: Option<i32>,
    /// What the sandbox blocked. `None` if that is unknown, because a run was denied or was in the `wasi` tier.
    pub denials: Option<Vec<RecordedDenial>>,
    /// Remarks that may explain a failure.
    pub notes: Vec<String>,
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
pub struct ToolCall {
    pub name: String,
    /// Claude Code's name for such a tool, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    pub input: Value,
    /// Whether the call does nothing but load the skill under test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) activates: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedDenial {
    pub kind: String,
    pub target: String,
}

impl ToolCall {
    pub(crate) fn is(&self, name: &str) -> bool {
        [&self.name].into_iter().chain(&self.alias).any(|own| fold(own) == fold(name))
    }

    /// The call as reports show it, such as `Bash("ls")`.
    pub fn display(&self) -> String {
        let only =
            self.input.as_object().filter(|input| input.len() == 1).and_then(|input| input.values().next());
        format!("{}({})", self.name, self.input.get("command").or(only).unwrap_or(&self.input))
    }
}

impl Episode {
    pub(crate) fn sees(&self, tool: &str) -> bool {
        !self.unseen.iter().any(|unseen| unseen == EVERY_TOOL || fold(unseen) == fold(tool))
    }

    /// Records what the sandbox blocked in a run, and the limits that the run reached.
    pub(crate) fn add_run(&mut self, result: &RunResult) {
        let refused = result
            .denials
            .iter()
            .map(|denial| RecordedDenial { kind: denial.kind.into(), target: denial.target.clone() });
        self.denials = self
            .denials
            .take()
            .filter(|_| result.lists_denials)
            .map(|known| known.into_iter().chain(refused).collect());
        self.notes.extend(result.hints.iter().map(|hint| hint.hint.clone()));
    }

    /// Applies `change` to every text that an agent or a script could have influenced.
    pub(crate) fn rewrite(&mut self, change: &dyn Fn(&str) -> String) {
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
