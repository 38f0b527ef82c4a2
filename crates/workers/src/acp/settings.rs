//! Picks the mode, the model and the effort among those that a worker offers.

use agent_client_protocol::UntypedMessage;
use serde_json::{Value, json};
use skillbridge_base::json::{at, items, text};
use skillbridge_base::words::squash;

use super::{Answer, Conversation, refusal};
use crate::bypass::is_bypass;
use crate::store::{Effort, FailureKind};
use crate::turn::{Turn, TurnError};

const SHOWN_MODELS: usize = 20;

/// A setting that agents offer either as a config option, or through older fields and a method of its own.
#[derive(Clone, Copy)]
struct Setting {
    /// The option's category, and the ids that it has when there is no category.
    names: &'static [&'static str],
    legacy: Option<LegacyFields>,
}

#[derive(Clone, Copy)]
struct LegacyFields {
    holder: &'static str,
    current: &'static str,
    list: &'static str,
    id: &'static str,
    method: &'static str,
    parameter: &'static str,
}

const MODE: Setting = Setting {
    names: &["mode"],
    legacy: Some(LegacyFields {
        holder: "modes",
        current: "/currentModeId",
        list: "/availableModes",
        id: "/id",
        method: "session/set_mode",
        parameter: "modeId",
    }),
};
const MODEL: Setting = Setting {
    names: &["model"],
    legacy: Some(LegacyFields {
        holder: "models",
        current: "/currentModelId",
        list: "/availableModels",
        id: "/modelId",
        method: "session/set_model",
        parameter: "modelId",
    }),
};
const EFFORT: Setting =
    Setting { names: &["thought_level", "effort", "reasoning_effort", "thinking", "variant"], legacy: None };

struct Choice {
    /// The id of the config option, unless the setting uses the older form.
    option: Option<String>,
    current: String,
    /// Each value, with its display name.
    values: Vec<(String, String)>,
}

impl Choice {
    fn find(&self, fits: impl Fn(&str) -> bool) -> Option<String> {
        self.values.iter().map(|(value, _)| value).find(|value| fits(value)).cloned()
    }
}

impl Conversation {
    /// Remembers the settings that an answer or an update offers.
    pub(super) fn update_offered(&mut self, message: &Value) {
        for key in ["configOptions", "modes", "models"] {
            if let Some(value) = message.get(key).filter(|value| !value.is_null()) {
                self.offered.insert(key.into(), value.clone());
            }
        }
        if let Some(mode) = at(message, "/currentModeId").as_str() {
            self.note_current(MODE, mode);
        }
    }

    fn note_current(&mut self, setting: Setting, value: &str) {
        let options =
            self.offered.get_mut("configOptions").and_then(Value::as_array_mut).into_iter().flatten();
        let own = options.filter(|option| is_option(option, setting));
        for current in own.filter_map(|option| option.get_mut("currentValue")) {
            *current = value.into();
        }
        if let Some(current) =
            setting.legacy.and_then(|legacy| self.offered.get_mut(legacy.holder)?.pointer_mut(legacy.current))
        {
            *current = value.into();
        }
    }

    fn choice(&self, setting: Setting) -> Option<Choice> {
        let named = |item: &Value, id: &str| (text(item, id).to_owned(), text(item, "/name").to_owned());
        let mut options = self.offered.get("configOptions").and_then(Value::as_array).into_iter().flatten();
        if let Some(option) = options.find(|option| is_option(option, setting)) {
            // An option's values may come in groups.
            let values = items(option, "/options")
                .iter()
                .flat_map(|item| [item].into_iter().chain(items(item, "/options")));
            return Some(Choice {
                option: Some(text(option, "/id").into()),
                current: text(option, "/currentValue").into(),
                values: values
                    .map(|item| named(item, "/value"))
                    .filter(|(value, _)| !value.is_empty())
                    .collect(),
            });
        }
        let (legacy, holder) =
            setting.legacy.and_then(|legacy| Some((legacy, self.offered.get(legacy.holder)?)))?;
        let values = items(holder, legacy.list).iter().map(|item| named(item, legacy.id)).collect();
        Some(Choice { option: None, current: text(holder, legacy.current).into(), values })
    }

    fn set(
        &mut self,
        turn: &mut Turn,
        session: &str,
        setting: Setting,
        value: &str,
    ) -> Result<Answer, TurnError> {
        let Some(choice) = self.choice(setting).filter(|choice| choice.current != value) else {
            return Ok(Ok(Value::Null));
        };
        let (method, params) = match (choice.option, setting.legacy) {
            (None, Some(LegacyFields { method, parameter, .. })) => {
                (method, json!({ "sessionId": session, parameter: value }))
            }
            (option, _) => (
                "session/set_config_option",
                json!({ "sessionId": session, "configId": option, "value": value }),
            ),
        };
        let answer = self.request(turn, &UntypedMessage { method: method.into(), params })?;
        if let Ok(answer) = &answer {
            self.note_current(setting, value);
            self.update_offered(answer);
        }
        Ok(answer)
    }

    /// Applies the session's mode, model and effort. This runs before each prompt.
    pub(super) fn choose(&mut self, turn: &mut Turn, id: &str) -> Result<(), TurnError> {
        let session = turn.live.state().session.clone();
        self.choose_mode(turn, id)?;
        if let Some(model) = session.model {
            self.choose_model(turn, id, &model)?;
        }
        if let Some(effort) = session.effort {
            self.choose_effort(turn, id, effort)?;
        }
        let [model, effort] =
            [MODEL, EFFORT].map(|setting| self.choice(setting).map(|choice| turn.quote(&choice.current)));
        turn.update(|task| (task.observed_model, task.observed_effort) = (model, effort));
        Ok(())
    }

    /// Switches into or out of a bypass mode, as policy says. The worker's own settings may have started it in one.
    fn choose_mode(&mut self, turn: &mut Turn, id: &str) -> Result<(), TurnError> {
        let Some(modes) = self.choice(MODE) else { return Ok(()) };
        if turn.live.is_bypassing() {
            // If the worker has no such mode or refuses it, it keeps asking for permission, and we answer.
            let fullest = modes.find(|mode| is_bypass(mode) && !squash(mode).contains("edit"));
            return fullest.map_or(Ok(()), |mode| self.set(turn, id, MODE, &mode).map(drop));
        }
        if !is_bypass(&modes.current) {
            return Ok(());
        }
        if let Some(asking) =
            modes.find(|mode| mode == "default").or_else(|| modes.find(|mode| !is_bypass(mode)))
        {
            self.set(turn, id, MODE, &asking)?.map_err(refusal)?;
        }
        if self.choice(MODE).is_some_and(|modes| is_bypass(&modes.current)) {
            let (mode, name) = (turn.quote(&modes.current), &turn.live.definition.name);
            let why =
                format!("it stays in the mode `{mode}`; to allow that, set `workers.{name}.bypass: true`");
            return Err(TurnError::Failed(FailureKind::Unknown, why));
        }
        Ok(())
    }

    /// Fails if the worker does not offer the model, rather than run the task on another.
    fn choose_model(&mut self, turn: &mut Turn, id: &str, model: &str) -> Result<(), TurnError> {
        let values = self.choice(MODEL).map(|choice| choice.values).unwrap_or_default();
        let by_name = || {
            values
                .iter()
                .find(|(value, name)| [value, name].iter().any(|own| own.eq_ignore_ascii_case(model)))
        };
        let why = match values.iter().find(|(value, _)| value == model).or_else(by_name) {
            Some((value, _)) => match self.set(turn, id, MODEL, value)? {
                Ok(_) => return Ok(()),
                Err(error) => error.message,
            },
            None if values.is_empty() => "it offers no choice of model; leave out `model`".into(),
            None => {
                let shown: Vec<_> =
                    values.iter().take(SHOWN_MODELS).map(|(value, _)| turn.quote(value)).collect();
                format!("it has no model `{model}`; it offers {}", shown.join(", "))
            }
        };
        turn.operation = "session/set_config_option".into();
        // Forget the model, or every later task of the session would fail too.
        turn.live.state().session.model = None;
        Err(TurnError::Failed(FailureKind::UnsupportedModel, why))
    }

    fn choose_effort(&mut self, turn: &mut Turn, id: &str, effort: Effort) -> Result<(), TurnError> {
        let nearest: &[&str] = match effort {
            Effort::Off => &["off", "none", "minimal", "low"],
            Effort::Low => &["low", "minimal", "medium", "on"],
            Effort::Medium => &["medium", "high", "low", "on"],
            Effort::High => &["high", "xhigh", "max", "medium", "on"],
            Effort::Max => &["max", "xhigh", "high", "medium", "on"],
        };
        let levels = self.choice(EFFORT);
        let level = nearest.iter().find_map(|wanted| levels.as_ref()?.find(|level| squash(level) == *wanted));
        let answer = level.map(|level| self.set(turn, id, EFFORT, &level)).transpose()?;
        if answer.is_none_or(|answer| answer.is_err()) {
            turn.warn("`effort` had no effect: the worker offers no such level for this model");
        }
        Ok(())
    }
}

fn is_option(option: &Value, setting: Setting) -> bool {
    setting.names.contains(&text(option, "/category")) || setting.names.contains(&text(option, "/id"))
}
