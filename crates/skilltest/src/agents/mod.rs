//! The agents that can play a test case.

mod executor;
mod gateway;
mod mock;
#[cfg(target_os = "linux")]
mod obedient;
mod program;

pub(super) use executor::{ActionEnd, Executor};
use skillbridge_agents::headless::{PROGRAMS, Program};
use skillbridge_base::agents::canonical_name;
use skillbridge_runtime::Runtime;

use super::Settings;

#[derive(Clone, Copy)]
pub enum Agent {
    Mock,
    Obedient,
    Gateway,
    Program(&'static Program),
}

impl Agent {
    /// Part of a cassette's key. Raise it when an adapter comes to record the same run differently.
    pub(super) const VERSION: u32 = 1;

    fn all() -> impl Iterator<Item = Self> {
        [Self::Mock, Self::Obedient, Self::Gateway].into_iter().chain(PROGRAMS.map(Self::Program))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Mock => "mock",
            Self::Obedient => "obedient",
            Self::Gateway => "gateway",
            Self::Program(program) => program.name,
        }
    }

    /// The folder of the workspace that the skill is put in.
    pub(super) fn folder(self) -> Option<&'static str> {
        if let Self::Program(program) = self { Some(program.folder) } else { None }
    }

    /// The agents that the operator has set up, or else the mock. Being installed is not enough, since a run costs money.
    pub(super) fn available(runtime: &Runtime, settings: &Settings) -> Vec<Self> {
        let is_set_up = |agent: &Self| match agent {
            Self::Mock | Self::Obedient => false,
            Self::Gateway => settings.model.is_some(),
            Self::Program(program) => runtime.has_worker(program.command) && program.location().is_ok(),
        };
        let agents: Vec<_> = Self::all().filter(is_set_up).collect();
        if agents.is_empty() { vec![Self::Mock] } else { agents }
    }

    pub fn distinct(agents: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct = Vec::new();
        for agent in agents {
            if !distinct.contains(&agent) {
                distinct.push(agent);
            }
        }
        distinct
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl std::str::FromStr for Agent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::all().find(|agent| canonical_name(agent.name()) == canonical_name(name));
        found.ok_or_else(|| format!("one of {}", Self::all().map(Self::name).collect::<Vec<_>>().join(", ")))
    }
}
