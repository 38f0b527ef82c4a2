//! How readily a coordinator should delegate work. This is advice to a model, and the gate never reads it.

use serde::{Deserialize, Serialize};
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_runtime::Error;

use super::config::{Config, NESTING};
use super::store::SessionStore;

pub const SKILL_NAME: &str = "skillbridge-workers";
pub const SKILL: &str = include_str!("coordinator.md");
const MODE_VARIABLES: [&str; 2] = ["SKILLBRIDGE_WORKERS_MODE", "AGENT_BRIDGE_MODE"];
const MAX_INSTRUCTION_CHARS: usize = 20_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Manual,
    #[default]
    Auto,
    Eager,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Preferences {
    pub(crate) mode: Option<Mode>,
    pub(crate) instructions: Option<String>,
}

#[derive(Serialize)]
pub struct Coordinator {
    pub mode: Mode,
    pub mode_source: &'static str,
    hint: &'static str,
    pub instructions: String,
    runtime_context: &'static str,
    dispatch_enabled: bool,
}

impl Mode {
    pub(crate) const ALL: &str = "manual, auto or eager";

    pub(crate) fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.trim().to_lowercase().into()).ok()
    }

    fn given_as(what: &str, name: &str) -> Result<Self, Error> {
        let wrong =
            || Error::usage(format!("{what} is `{}`", excerpt(name)), format!("it must be {}", Self::ALL));
        Self::named(name).ok_or_else(wrong)
    }
}

impl Coordinator {
    pub(crate) fn of(config: &Config, store: &SessionStore) -> Result<Self, Error> {
        let (saved, written) = (store.preferences()?, &config.coordinator);
        let variable = MODE_VARIABLES.into_iter().find_map(|name| {
            let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty())?;
            Some(Mode::given_as(name, &value).map(|mode| (mode, name)))
        });
        let (mode, mode_source) = variable
            .transpose()?
            .or(saved.mode.map(|mode| (mode, "set_preferences")))
            .or(written.mode.map(|mode| (mode, "agents.toml")))
            .unwrap_or((Mode::default(), "default"));
        let hint = match mode {
            _ if is_nested() => "You are a worker yourself. Do the work, and dispatch nothing.",
            Mode::Manual => "Dispatch only when the user asks for it, and then pass user_requested.",
            Mode::Auto => "Dispatch when a worker would do a self-contained piece better or sooner.",
            Mode::Eager => "Prefer to dispatch work of several steps, and check each result yourself.",
        };
        Ok(Self {
            mode,
            mode_source,
            hint,
            instructions: saved.instructions.or_else(|| written.instructions.clone()).unwrap_or_default(),
            runtime_context: if is_nested() { "worker" } else { "coordinator" },
            dispatch_enabled: !is_nested(),
        })
    }

    pub(crate) fn admit(&self, is_user_requested: bool) -> Result<(), Error> {
        refuse_if_nested()?;
        if self.mode == Mode::Manual && !is_user_requested {
            let remedy = "do the work yourself; pass user_requested only if the user asked for a worker";
            return Err(Error::Usage(Problem::new(
                "worker.manual", "the coordinator's mode is manual", remedy,
            )));
        }
        Ok(())
    }
}

/// Saves the preferences that are given, and keeps the others.
pub(crate) fn save(
    store: &SessionStore,
    mode: Option<&str>,
    instructions: Option<&str>,
) -> Result<(), Error> {
    refuse_if_nested()?;
    if mode.is_none() && instructions.is_none() {
        return Err(Error::usage("there is nothing to save", "pass `mode`, `instructions` or both"));
    }
    if instructions.is_some_and(|text| text.chars().count() > MAX_INSTRUCTION_CHARS) {
        return Err(Error::usage("the instructions have more than 20,000 characters", "shorten them"));
    }
    let (mode, old) = (mode.map(|mode| Mode::given_as("`mode`", mode)).transpose()?, store.preferences()?);
    let instructions = instructions.map(|text| text.trim().into()).or(old.instructions);
    store.save_preferences(&Preferences { mode: mode.or(old.mode), instructions })
}

fn is_nested() -> bool {
    NESTING.iter().any(|(name, value)| std::env::var_os(name).is_some_and(|own| own == *value))
}

pub(crate) fn refuse_if_nested() -> Result<(), Error> {
    if is_nested() {
        return Err(Error::Usage(Problem::new(
            "worker.nested", "this gateway runs within a worker", "do the work yourself",
        )));
    }
    Ok(())
}
