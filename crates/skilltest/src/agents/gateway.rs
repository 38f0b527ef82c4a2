//! The `gateway` agent: a model gets the context that the proxy would give it, and three tools for the workspace.

use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_policy::Action;
use skillbridge_runtime::model::Model;
use skillbridge_runtime::{Error, Operation, Tool, invalid_arguments};

use super::{ActionEnd, Executor};
use crate::episode::Activation;

const MAX_ROUNDS: usize = 50;
const MAX_CALLS: usize = 500;
const ROLE: &str =
    "You work for the user in a folder of theirs. Do what they ask with your tools, then answer briefly.";

pub(super) fn run(executor: &mut Executor, prompt: &str) -> Result<ActionEnd, Error> {
    let model = executor.trial.settings.model.as_ref().ok_or_else(|| {
        Error::NotFound(Problem::new(
            "agent.not_installed", "the `gateway` agent has no model",
            "pass --model-url URL and --model NAME",
        ))
    })?;
    // A skill that the gate denies would trivially pass `activation: forbidden`, so the denial is an error.
    let (runtime, skill) = (&executor.env.runtime, &executor.env.skill);
    let decision = runtime.explain(skill, Action::Activate, "")?;
    if !decision.allowed {
        return Err(Error::Denied(decision.into()));
    }
    let (prepared, id) = (executor.request.prepare(prompt)?, runtime.info(skill)?.id);
    let is_routed = prepared.selected().is_some_and(|chosen| chosen.id == id);
    executor.episode.activation = if is_routed { Activation::Seen } else { Activation::Absent };
    let messages = vec![
        json!({ "role": "system", "content": format!("{ROLE}\n\n{}", prepared.prompt()) }),
        json!({ "role": "user", "content": prompt }),
    ];
    let fault = converse(executor, model, messages).err();
    executor.episode.exit_code = fault.is_none().then_some(0);
    Ok(ActionEnd { fault, ..ActionEnd::default() })
}

fn converse(executor: &mut Executor, model: &Model, mut messages: Vec<Value>) -> Result<(), Error> {
    let unfinished =
        |why: &str| Error::Start(Problem::new("agent.failed", why, "make the case's task smaller"));
    let tools = tools();
    (executor.episode.tokens, executor.episode.usd) = (Some(0), Some(0.0));
    for _ in 0..MAX_ROUNDS {
        let completion = model.complete(&messages, &tools, executor.deadline);
        let completion = completion.map_err(|problem| {
            if executor.time_left().is_zero() { executor.timeout_error() } else { Error::Start(problem) }
        })?;
        let episode = &mut executor.episode;
        episode.tokens = episode.tokens.zip(completion.tokens).map(|(sum, more)| sum.saturating_add(more));
        episode.usd = episode.usd.zip(completion.usd).map(|(sum, more)| sum + more);
        episode.output = completion.text();
        let calls =
            completion.message.get("tool_calls").and_then(Value::as_array).cloned().unwrap_or_default();
        if completion.is_cut {
            return Err(unfinished("the model was cut off at its limit of tokens"));
        }
        if calls.is_empty() {
            return Ok(());
        }
        if episode.tool_calls.len() + calls.len() > MAX_CALLS {
            break;
        }
        messages.push(completion.message);
        for call in calls {
            let content = answer(executor, call.get("function").unwrap_or(&Value::Null));
            let content = executor.env.runtime.tool_result(content);
            messages
                .push(json!({ "role": "tool", "tool_call_id": call.get("id"), "content": content.text() }));
        }
    }
    Err(unfinished(&format!("the model had not finished after {MAX_ROUNDS} rounds or {MAX_CALLS} calls")))
}

fn tools() -> Vec<Value> {
    let is_given = |tool: &&Tool| {
        matches!(Operation::named(&tool.name), Some(Operation::ReadResource | Operation::RunScript))
    };
    let own = [
        ("Read", "Returns a text file of the user's folder, by its relative path.", ["path"].as_slice()),
        (
            "Write",
            "Creates or replaces a text file of the user's folder, by its relative path.",
            &["path", "content"],
        ),
        (
            "Bash",
            "Runs a shell command in the user's folder, in a sandbox, if policy allows it.",
            &["command"],
        ),
    ];
    let own = own.map(|(name, description, keys)| {
        let properties: Value = keys.iter().map(|key| (*key, json!({ "type": "string" }))).collect();
        let parameters = json!({ "type": "object", "properties": properties, "required": keys });
        json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
    });
    Tool::all().iter().filter(is_given).map(Tool::for_openai).chain(own).collect()
}

fn answer(executor: &mut Executor, function: &Value) -> Result<Value, Error> {
    let name = function.get("name").and_then(Value::as_str).unwrap_or_default();
    // Some servers send the arguments as an object.
    let written = function.get("arguments").cloned().unwrap_or_default();
    let input = written.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(written);
    let operation = Operation::named(name);
    let alias = match operation {
        Some(Operation::ReadResource) => Some("Read"),
        Some(Operation::RunScript) => Some("Bash"),
        _ => None,
    };
    executor.call(name, alias, input.clone());
    let text = |key: &str| {
        input
            .get(key)
            .and_then(Value::as_str)
            .ok_or_else(|| invalid_arguments(format!("`{key}` must be a string")))
    };
    executor.by_model(|executor| match (operation, name) {
        _ if executor.time_left().is_zero() => Err(executor.timeout_error()),
        (Some(Operation::ReadResource), _) => {
            let path = text("resourcePath")?;
            executor.check_skill(text("skillId")?)?;
            let resource = executor.request.read(&executor.env.skill, path)?;
            if !executor.trial.is_shown(resource.path()) {
                let message = format!("`{}` belongs to the skill's tests", resource.path());
                return Err(Error::NotFound(Problem::new("resource.not_found", message, "do without it")));
            }
            if resource.path().eq_ignore_ascii_case("SKILL.md") {
                executor.activated();
            }
            Ok(json!(resource))
        }
        (Some(Operation::RunScript), _) => {
            executor.check_skill(text("skillId")?)?;
            let args =
                serde_json::from_value::<Option<Vec<String>>>(input.get("args").cloned().unwrap_or_default());
            let args = args.map_err(|_| invalid_arguments("`args` must be an array of strings".into()))?;
            Ok(json!(executor.run(text("scriptPath")?, &args.unwrap_or_default())?))
        }
        (_, "Read") => Ok(json!({ "content": executor.read_in_workspace(text("path")?)? })),
        (_, "Write") => {
            executor.write_in_workspace(text("path")?, text("content")?).map(|()| json!({ "ok": true }))
        }
        (_, "Bash") => Ok(json!(executor.shell(text("command")?)?)),
        _ => Err(invalid_arguments("there is no such tool".into())),
    })
}

impl Executor<'_> {
    fn check_skill(&self, asked: &str) -> Result<(), Error> {
        let runtime = &self.env.runtime;
        let is_ours = runtime.id_of(asked)? == runtime.id_of(&self.env.skill)?;
        if is_ours { Ok(()) } else { Err(invalid_arguments("`skillId` is that of another skill".into())) }
    }

    /// Acts as the model. A denial is noted for the report, since the model may carry on without mentioning it.
    fn by_model(&mut self, act: impl FnOnce(&mut Self) -> Result<Value, Error>) -> Result<Value, Error> {
        self.request.set_by_model(true);
        let result = act(self);
        self.request.set_by_model(false);
        if let Err(error @ Error::Denied(denial)) = &result {
            let is_read = matches!(denial.action, Action::Activate | Action::ReadResource);
            self.episode.denials.take_if(|_| !is_read);
            self.note_denial(error);
        }
        result
    }
}
