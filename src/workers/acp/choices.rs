//! Picks the mode, the model and the effort among those that a worker offers.

use agent_client_protocol::UntypedMessage;
use serde_json::{Value, json};

use super::{Answer, Conversation, refusal};
use crate::base::json::{at, items, text};
use crate::base::words::{among, squash};
use crate::workers::archive::{Effort, FailureKind};
use crate::workers::bypass::is_bypass;
use crate::workers::turn::{Fault, Turn};

const SHOWN_MODELS: usize = 20;

/// One thing that can be set. Agents offer it as an option, or in an older form of its own.
#[derive(Clone, Copy)]
struct Setting {
    /// Its category, and the ids that it goes by where it has none.
    names: &'static str,
    older: Option<Older>,
}

#[derive(Clone, Copy)]
struct Older {
    holder: &'static str,
    current: &'static str,
    list: &'static str,
    id: &'static str,
    method: &'static str,
    parameter: &'static str,
}

const MODE: Setting = Setting {
    names: "mode",
    older: Some(Older {
        holder: "modes",
        current: "/currentModeId",
        list: "/availableModes",
        id: "/id",
        method: "session/set_mode",
        parameter: "modeId",
    }),
};
const MODEL: Setting = Setting {
    names: "model",
    older: Some(Older {
        holder: "models",
        current: "/currentModelId",
        list: "/availableModels",
        id: "/modelId",
        method: "session/set_model",
        parameter: "modelId",
    }),
};
const EFFORT: Setting =
    Setting { names: "thought_level effort reasoning_effort thinking variant", older: None };

struct Choice {
    /// The option's id, if it is one.
    option: Option<String>,
    current: String,
    /// Each with its name for people.
    values: Vec<(String, String)>,
}

impl Choice {
    fn find(&self, fits: impl Fn(&str) -> bool) -> Option<String> {
        self.values.iter().map(|(value, _)| value).find(|value| fits(value)).cloned()
    }
}

impl Conversation {
    /// `message` is an answer or an update.
    pub(super) fn note_offer(&mut self, message: &Value) {
        for key in ["configOptions", "modes", "models"] {
            self.offer.extend(
                message.get(key).filter(|value| !value.is_null()).map(|value| (key.into(), value.clone())),
            );
        }
        if let Some(mode) = at(message, "/currentModeId").as_str() {
            self.note_current(MODE, mode);
        }
    }

    fn note_current(&mut self, setting: Setting, value: &str) {
        let options = self.offer.get_mut("configOptions").and_then(Value::as_array_mut).into_iter().flatten();
        let own = options.filter(|option| is_option(option, setting));
        own.filter_map(|option| option.get_mut("currentValue")).for_each(|current| *current = value.into());
        if let Some(current) =
            setting.older.and_then(|older| self.offer.get_mut(older.holder)?.pointer_mut(older.current))
        {
            *current = value.into();
        }
    }

    fn choice(&self, setting: Setting) -> Option<Choice> {
        let named = |item: &Value, id: &str| (text(item, id).to_owned(), text(item, "/name").to_owned());
        let mut options = self.offer.get("configOptions").and_then(Value::as_array).into_iter().flatten();
        if let Some(option) = options.find(|option| is_option(option, setting)) {
            // Its values may come in groups.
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
        let (older, holder) = setting.older.and_then(|older| Some((older, self.offer.get(older.holder)?)))?;
        let values = items(holder, older.list).iter().map(|item| named(item, older.id)).collect();
        Some(Choice { option: None, current: text(holder, older.current).into(), values })
    }

    fn set(
        &mut self,
        turn: &mut Turn,
        session: &str,
        setting: Setting,
        value: &str,
    ) -> Result<Answer, Fault> {
        let Some(choice) = self.choice(setting).filter(|choice| choice.current != value) else {
            return Ok(Ok(Value::Null));
        };
        let (method, params) = match (choice.option, setting.older) {
            (None, Some(Older { method, parameter, .. })) => {
                (method, json!({ "sessionId": session, parameter: value }))
            }
            (option, _) => (
                "session/set_config_option",
                json!({ "sessionId": session, "configId": option, "value": value }),
            ),
        };
        let answer = self.ask(turn, &UntypedMessage { method: method.into(), params })?;
        if let Ok(answer) = &answer {
            self.note_current(setting, value);
            self.note_offer(answer);
        }
        Ok(answer)
    }

    /// Before each prompt.
    pub(super) fn choose(&mut self, turn: &mut Turn, id: &str) -> Result<(), Fault> {
        let session = turn.desk.state().session.clone();
        self.choose_mode(turn, id)?;
        session.model.map_or(Ok(()), |model| self.choose_model(turn, id, &model))?;
        session.effort.map_or(Ok(()), |effort| self.choose_effort(turn, id, effort))?;
        let [model, effort] =
            [MODEL, EFFORT].map(|setting| self.choice(setting).map(|choice| turn.quote(&choice.current)));
        turn.update(|task| (task.observed_model, task.observed_effort) = (model, effort));
        Ok(())
    }

    /// Its own settings may start it in a bypass mode.
    fn choose_mode(&mut self, turn: &mut Turn, id: &str) -> Result<(), Fault> {
        let Some(modes) = self.choice(MODE) else { return Ok(()) };
        if turn.desk.is_bypassing() {
            // If it has no such mode, or refuses it, it asks and is answered.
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
            let (mode, name) = (turn.quote(&modes.current), &turn.desk.definition.name);
            let why =
                format!("it stays in the mode `{mode}`; to allow that, set `workers.{name}.bypass: true`");
            return Err(Fault::Failed(FailureKind::Unknown, why));
        }
        Ok(())
    }

    /// A task is never run on another model than it asked for.
    fn choose_model(&mut self, turn: &mut Turn, id: &str, model: &str) -> Result<(), Fault> {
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
        // Or each later task of the session would fail too.
        turn.desk.state().session.model = None;
        Err(Fault::Failed(FailureKind::UnsupportedModel, why))
    }

    fn choose_effort(&mut self, turn: &mut Turn, id: &str, effort: Effort) -> Result<(), Fault> {
        let nearest = match effort {
            Effort::Off => "off none minimal low",
            Effort::Low => "low minimal medium on",
            Effort::Medium => "medium high low on",
            Effort::High => "high xhigh max medium on",
            Effort::Max => "max xhigh high medium on",
        };
        let levels = self.choice(EFFORT);
        let level =
            nearest.split(' ').find_map(|wanted| levels.as_ref()?.find(|level| squash(level) == wanted));
        let answer = level.map(|level| self.set(turn, id, EFFORT, &level)).transpose()?;
        if answer.is_none_or(|answer| answer.is_err()) {
            turn.warn("`effort` had no effect: the worker offers no such level for this model");
        }
        Ok(())
    }
}

fn is_option(option: &Value, setting: Setting) -> bool {
    among(text(option, "/category"), setting.names) || among(text(option, "/id"), setting.names)
}
