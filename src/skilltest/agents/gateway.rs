//! Our own loop: a model gets what the proxy would give it, and three tools for the workspace.

use serde_json::{Value, json};

use super::{Ended, Hands};
use crate::base::problem::Problem;
use crate::model::Model;
use crate::policy::Action;
use crate::runtime::{Error, Operation, Tool, invalid_arguments};
use crate::skilltest::episode::Activation;

const MAX_ROUNDS: usize = 50;
const MAX_CALLS: usize = 500;
const ROLE: &str =
    "You work for the user in a folder of theirs. Do what they ask with your tools, then answer briefly.";

pub(super) fn play(hands: &mut Hands, prompt: &str) -> Result<Ended, Error> {
    let model = hands.trial.settings.model.as_ref().ok_or_else(|| {
        Error::NotFound(Problem::new(
            "agent.not_installed",
            "the `gateway` agent has no model",
            "pass --model-url URL and --model NAME",
        ))
    })?;
    // A skill that the gate keeps from models would pass any test that it is left alone.
    let (runtime, skill) = (&hands.stage.runtime, &hands.stage.skill);
    let decision = runtime.explain(skill, Action::Activate, "")?;
    if !decision.allowed {
        return Err(Error::Denied(decision.into()));
    }
    let (prepared, id) = (hands.request.prepare(prompt)?, runtime.info(skill)?.id);
    let is_routed = prepared.selected().is_some_and(|chosen| chosen.id == id);
    hands.episode.activation = if is_routed { Activation::Seen } else { Activation::Absent };
    let messages = vec![
        json!({ "role": "system", "content": format!("{ROLE}\n\n{}", prepared.prompt()) }),
        json!({ "role": "user", "content": prompt }),
    ];
    let fault = converse(hands, model, messages).err();
    hands.episode.exit_code = fault.is_none().then_some(0);
    Ok(Ended { fault, ..Ended::default() })
}

fn converse(hands: &mut Hands, model: &Model, mut messages: Vec<Value>) -> Result<(), Error> {
    let unfinished =
        |why: &str| Error::Start(Problem::new("agent.failed", why, "make the case's task smaller"));
    let tools = tools();
    (hands.episode.tokens, hands.episode.usd) = (Some(0), Some(0.0));
    for _ in 0..MAX_ROUNDS {
        let completion = model.complete(&messages, &tools, hands.deadline);
        let completion = completion.map_err(|problem| {
            if hands.time_left().is_zero() { hands.too_late() } else { Error::Start(problem) }
        })?;
        let episode = &mut hands.episode;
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
            let content = answer(hands, call.get("function").unwrap_or(&Value::Null));
            let content = hands.stage.runtime.tool_result(content);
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

fn answer(hands: &mut Hands, function: &Value) -> Result<Value, Error> {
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
    hands.call(name, alias, input.clone());
    let text = |key: &str| {
        input
            .get(key)
            .and_then(Value::as_str)
            .ok_or_else(|| invalid_arguments(format!("`{key}` must be a string")))
    };
    hands.by_model(|hands| match (operation, name) {
        _ if hands.time_left().is_zero() => Err(hands.too_late()),
        (Some(Operation::ReadResource), _) => {
            let path = text("resourcePath")?;
            hands.check_skill(text("skillId")?)?;
            let resource = hands.request.read(&hands.stage.skill, path)?;
            if !hands.trial.is_shown(resource.path()) {
                let message = format!("`{}` belongs to the skill's tests", resource.path());
                return Err(Error::NotFound(Problem::new("resource.not_found", message, "do without it")));
            }
            if resource.path().eq_ignore_ascii_case("SKILL.md") {
                hands.activated();
            }
            Ok(json!(resource))
        }
        (Some(Operation::RunScript), _) => {
            hands.check_skill(text("skillId")?)?;
            let args =
                serde_json::from_value::<Option<Vec<String>>>(input.get("args").cloned().unwrap_or_default());
            let args = args.map_err(|_| invalid_arguments("`args` must be an array of strings".into()))?;
            Ok(json!(hands.run(text("scriptPath")?, &args.unwrap_or_default())?))
        }
        (_, "Read") => Ok(json!({ "content": hands.read_in_workspace(text("path")?)? })),
        (_, "Write") => {
            hands.write_in_workspace(text("path")?, text("content")?).map(|()| json!({ "ok": true }))
        }
        (_, "Bash") => Ok(json!(hands.shell(text("command")?)?)),
        _ => Err(invalid_arguments("there is no such tool".into())),
    })
}

impl Hands<'_> {
    fn check_skill(&self, asked: &str) -> Result<(), Error> {
        let runtime = &self.stage.runtime;
        let is_ours = runtime.id_of(asked)? == runtime.id_of(&self.stage.skill)?;
        if is_ours { Ok(()) } else { Err(invalid_arguments("`skillId` is that of another skill".into())) }
    }

    /// A denial is noted, since the model will go on without a word of it.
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
