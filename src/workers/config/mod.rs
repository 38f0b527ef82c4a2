//! Which program each worker is. None of it grants anything.

mod file;
mod known;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::known::Known;
use super::bypass::{self, is_bypass_setting};
use super::coordinator::Preferences;
use crate::base::places;
use crate::base::problem::Problem;
use crate::base::words::{did_you_mean, excerpt};
use crate::policy::worker_name;
use crate::runtime::{Error, Variables, find_agent};

const FILE: &str = "agents.toml";
/// By these, our gateway and Agent Bridge know that they run within a worker.
pub(super) const NESTING: [(&str, &str); 2] =
    [("SKILLBRIDGE_WORKER", "1"), ("AGENT_BRIDGE_PARENT_CONTEXT", "worker")];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Protocol {
    Acp,
    Agy,
    Codex,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(super) protocol: Protocol,
    command: Vec<String>,
    fallbacks: Vec<Vec<String>>,
    /// Whether the command is the built-in one.
    pub(super) is_built_in: bool,
    pub(crate) env: BTreeMap<String, String>,
    session_meta: Map<String, Value>,
    pub(super) is_revivable: bool,
    /// `None` for never.
    pub(super) idle_unload: Option<Duration>,
    pub(super) stall_timeout: Option<Duration>,
    pub(super) print_timeout: String,
}

pub(super) struct QuotaSettings {
    pub(super) is_enabled: bool,
    pub(super) timeout: Duration,
    pub(super) cache: Duration,
}

pub(crate) struct Config {
    pub(super) agents: BTreeMap<String, Definition>,
    /// Requested for every worker.
    env: BTreeMap<String, String>,
    pub(super) coordinator: Preferences,
    pub(super) quota: QuotaSettings,
    /// What the files say that has no effect.
    pub(crate) notices: Vec<Problem>,
}

impl Config {
    /// Ours has the last word, key by key.
    pub(crate) fn load() -> Result<Self, Error> {
        let mut this = Self {
            agents: known::KNOWN.iter().map(|known| (known.name.into(), Definition::of(known))).collect(),
            env: BTreeMap::new(),
            coordinator: Preferences::default(),
            quota: QuotaSettings {
                is_enabled: true,
                timeout: Duration::from_secs(10),
                cache: Duration::from_secs(300),
            },
            notices: Vec::new(),
        };
        for (folder, is_ours) in [(places::agent_bridge(), false), (places::user(), true)] {
            folder.map_or(Ok(()), |folder| this.read(&folder.join(FILE), is_ours)).map_err(Error::Usage)?;
        }
        for definition in this.agents.values_mut() {
            definition.env =
                this.env.clone().into_iter().chain(std::mem::take(&mut definition.env)).collect();
        }
        Ok(this)
    }

    pub(crate) fn worker(&self, name: &str) -> Result<&Definition, Error> {
        self.agents.get(&worker_name(name)).ok_or_else(|| {
            let names = || self.agents.keys().map(String::as_str);
            let remedy = did_you_mean(name, names()).unwrap_or_else(|| {
                format!("name one of {}; or define it in {FILE}", names().collect::<Vec<_>>().join(", "))
            });
            let message = format!("there is no worker `{}`", excerpt(name));
            Error::NotFound(Problem::new("worker.unknown", message, remedy))
        })
    }
}

impl Definition {
    fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            protocol: Protocol::Acp,
            command: Vec::new(),
            fallbacks: Vec::new(),
            is_built_in: false,
            env: BTreeMap::new(),
            session_meta: Map::new(),
            is_revivable: false,
            idle_unload: None,
            stall_timeout: Some(Duration::from_secs(1800)),
            print_timeout: "120m".into(),
        }
    }

    fn of(known: &Known) -> Self {
        let mut commands = known.commands.iter().map(|command| command.split(' ').map(Into::into).collect());
        Self {
            protocol: known.protocol,
            command: commands.next().unwrap_or_default(),
            fallbacks: commands.collect(),
            is_built_in: true,
            is_revivable: known.is_revivable,
            idle_unload: known.is_revivable.then_some(Duration::from_secs(900)),
            ..Self::new(known.name)
        }
    }

    pub(crate) fn known(&self) -> Option<&'static Known> {
        known::KNOWN.iter().find(|known| known.name == self.name)
    }

    /// The first whose program is installed, with all its flags.
    pub(crate) fn command(&self) -> Result<&[String], Error> {
        let all = || [&self.command].into_iter().chain(&self.fallbacks);
        let found = all().find(|command| command.first().is_some_and(|program| find_agent(program).is_ok()));
        found.map(Vec::as_slice).ok_or_else(|| {
            let programs: Vec<_> = all().filter_map(|command| Some(excerpt(command.first()?))).collect();
            let message = format!("`{}` is not installed", programs.join("` or `"));
            let remedy =
                format!("install it, or give its absolute path as `agents.{}.command` in {FILE}", self.name);
            Error::NotFound(Problem::new("agent.not_installed", message, remedy))
        })
    }

    pub(super) fn variables(&self, is_bypassing: bool) -> Variables {
        let own = self.known().into_iter().flat_map(|known| known.env);
        let own = own.map(|&(name, usual, bypassing)| (name, if is_bypassing { bypassing } else { usual }));
        let own = own.chain(NESTING).filter(|(_, value)| !value.is_empty());
        let mut requested = self.env.clone();
        requested.retain(|name, value| is_bypassing || !is_bypass_setting(name, &value.as_str().into()));
        Variables { own: own.map(|(name, value)| (name.into(), value.into())).collect(), requested }
    }

    pub(super) fn session_meta(&self, is_bypassing: bool) -> Map<String, Value> {
        let mut meta = self.session_meta.clone();
        meta.retain(|name, value| is_bypassing || !is_bypass_setting(name, value));
        meta
    }

    /// What agents.toml asks for that is a bypass mode.
    pub(crate) fn bypasses(&self) -> Vec<String> {
        let command = self.command().ok().filter(|_| !self.is_built_in).unwrap_or_default();
        let env = self.env.iter().filter(|(name, value)| is_bypass_setting(name, &value.as_str().into()));
        let meta = self.session_meta.iter().filter(|(name, value)| is_bypass_setting(name, value));
        let names = env.map(|(name, _)| name).chain(meta.map(|(name, _)| name)).cloned();
        bypass::split(command).1.into_iter().chain(names).collect()
    }
}
