//! Each worker's command and settings, from the table of agents and agents.toml. None of this grants anything.

mod file;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};
pub(crate) use skillbridge_base::agents::Protocol;
use skillbridge_base::agents::{self, AGENTS, Worker, canonical_name};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{did_you_mean, excerpt};
use skillbridge_runtime::{Error, Variables, find_agent};

use super::bypass::{self, is_bypass_setting};
use super::coordinator::Preferences;

const FILE: &str = "agents.toml";
/// These variables tell our gateway and Agent Bridge that they are running inside a worker.
pub(super) const NESTING: [(&str, &str); 2] =
    [("SKILLBRIDGE_WORKER", "1"), ("AGENT_BRIDGE_PARENT_CONTEXT", "worker")];

#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub(super) protocol: Protocol,
    command: Vec<String>,
    fallbacks: Vec<Vec<String>>,
    /// Whether the command is the built-in one.
    pub(super) is_built_in: bool,
    pub env: BTreeMap<String, String>,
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

pub struct Config {
    pub(super) agents: BTreeMap<String, Definition>,
    /// Variables that agents.toml requests for every worker.
    env: BTreeMap<String, String>,
    pub(super) coordinator: Preferences,
    pub(super) quota: QuotaSettings,
    /// Warnings about keys that have no effect.
    pub notices: Vec<Problem>,
}

impl Config {
    /// Reads Agent Bridge's agents.toml and then ours, which overrides it key by key.
    pub fn load() -> Result<Self, Error> {
        let mut this = Self {
            agents: AGENTS
                .iter()
                .filter_map(|agent| {
                    Some((agent.name.into(), Definition::built_in(agent.name, agent.worker.as_ref()?)))
                })
                .collect(),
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
            if let Some(folder) = folder {
                this.read(&folder.join(FILE), is_ours).map_err(Error::Usage)?;
            }
        }
        for definition in this.agents.values_mut() {
            definition.env =
                this.env.clone().into_iter().chain(std::mem::take(&mut definition.env)).collect();
        }
        Ok(this)
    }

    pub fn worker(&self, name: &str) -> Result<&Definition, Error> {
        self.agents.get(&canonical_name(name)).ok_or_else(|| {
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

    fn built_in(name: &str, known: &Worker) -> Self {
        let mut commands = known.commands.iter().map(|command| command.split(' ').map(Into::into).collect());
        Self {
            protocol: known.protocol,
            command: commands.next().unwrap_or_default(),
            fallbacks: commands.collect(),
            is_built_in: true,
            is_revivable: known.is_revivable,
            idle_unload: known.is_revivable.then_some(Duration::from_secs(900)),
            ..Self::new(name)
        }
    }

    /// The worker's column in the table of agents, if it has one.
    pub(crate) fn known(&self) -> Option<&'static Worker> {
        agents::find(&self.name)?.worker.as_ref()
    }

    /// The first command whose program is installed, including any bypass flags.
    pub fn command(&self) -> Result<&[String], Error> {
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

    /// The flags, variables and session keys in agents.toml that ask for a bypass mode.
    pub(crate) fn bypasses(&self) -> Vec<String> {
        let command = self.command().ok().filter(|_| !self.is_built_in).unwrap_or_default();
        let env = self.env.iter().filter(|(name, value)| is_bypass_setting(name, &value.as_str().into()));
        let meta = self.session_meta.iter().filter(|(name, value)| is_bypass_setting(name, value));
        let names = env.map(|(name, _)| name).chain(meta.map(|(name, _)| name)).cloned();
        bypass::split(command).1.into_iter().chain(names).collect()
    }
}
