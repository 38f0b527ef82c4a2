//! Which workers can be used. A program is started only if policy has an entry for it, and with no folder of the user's.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::archive::Archive;
use super::config::{Config, Definition, Protocol};
use super::coordinator::Coordinator;
use super::process::Launch;
use super::quota::Quota;
use super::{Workers, bypass};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::base::words::{excerpt, one_line};
use crate::runtime::{Error, Request};

const TIME_FOR_VERSION: Duration = Duration::from_secs(15);
/// So that a hitch does not hide the quota for long.
const UNKNOWN_FOR: Duration = Duration::from_secs(30);

#[derive(Serialize)]
pub(crate) struct Roster {
    pub(crate) agents: Vec<Probe>,
    env: Environment,
    pub(crate) coordinator: Coordinator,
    pub(crate) warnings: Vec<Problem>,
}

#[derive(Serialize)]
struct Environment {
    variables: &'static str,
    network: &'static str,
}

#[derive(Serialize)]
pub(crate) struct Probe {
    pub(crate) agent: String,
    protocol: Protocol,
    /// Whether its program is installed.
    pub(crate) available: bool,
    /// Whether policy has an entry for it, with some `workspaces`.
    pub(crate) granted: bool,
    workspaces: Vec<String>,
    pub(crate) version: Option<String>,
    pub(crate) detail: String,
    pub(crate) quota: Quota,
}

/// By caller and worker. One probe is made at a time, so callers cannot multiply the processes.
pub(super) type Cache = Mutex<HashMap<(String, String), Reading>>;

#[derive(Clone)]
pub(super) struct Reading {
    of: (Definition, Option<Digest>),
    taken: Instant,
    lasts: Duration,
    version: Option<String>,
    quota: Quota,
}

impl Workers {
    pub(crate) fn roster(&self, request: &Request) -> Result<Roster, Error> {
        let config = Config::load()?;
        let coordinator = Coordinator::of(&config, &Archive::of(request)?)?;
        request.runtime().health()?;
        let (mut cache, policy) = (lock(&self.probes), request.runtime().policy_of_workers());
        let key = |definition: &Definition| (request.caller_name().to_owned(), definition.name.clone());
        let is_fresh = |definition: &&Definition| {
            let reading =
                cache.get(&key(definition)).filter(|reading| reading.taken.elapsed() < reading.lasts);
            reading.is_some_and(|reading| reading.of.0 == **definition && reading.of.1 == policy)
        };
        let stale = config.agents.values().filter(|definition| !is_fresh(definition));
        let readings: Vec<_> = std::thread::scope(|scope| {
            let config = &config;
            let read = |definition| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || self.read(request, definition, config, policy))
            };
            let threads: Vec<_> = stale.filter_map(|definition| read(definition).ok()).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
        });
        cache.extend(readings.into_iter().map(|reading| (key(&reading.of.0), reading)));
        let agents = config
            .agents
            .values()
            .map(|definition| describe(request, definition, cache.get(&key(definition))));
        let env = Environment {
            variables: "a worker gets only those that its entry in policy names",
            network: "a worker reaches only the hosts that its entry in policy names",
        };
        Ok(Roster { agents: agents.collect(), env, coordinator, warnings: config.notices.clone() })
    }

    fn read(
        &self,
        request: &Request,
        definition: &Definition,
        config: &Config,
        policy: Option<Digest>,
    ) -> Reading {
        let launch = Launch { definition, task: None, skills: self.skills };
        let start = |words: usize, last: &str| {
            let command = definition.command().map_err(|_| "it is not installed")?;
            if !request.runtime().has_worker(&definition.name) {
                return Err("policy has no entry for it".to_owned());
            }
            let command = bypass::split(command).0.into_iter().take(words).chain([last.into()]).collect();
            launch.start_plainly(request, command).map_err(|error| error.to_string())
        };
        // Of any other command, the first word may be an interpreter.
        let asked = definition.is_built_in.then(|| start(1, "--version").ok()).flatten();
        let version = asked.and_then(|(process, lines)| {
            let line = lines.recv_timeout(TIME_FOR_VERSION).ok();
            let line =
                line.map(|line| excerpt(&one_line(&process.warden.clean(&String::from_utf8_lossy(&line)))));
            drop(lines);
            process.stop().ok().filter(|result| result.exit_code == Some(0)).and(line)
        });
        let quota = match definition.protocol {
            _ if !config.quota.is_enabled => Quota::unknown("`quota.enabled` is false"),
            Protocol::Codex => {
                start(usize::MAX, "app-server").map_or_else(Quota::unknown, |(process, lines)| {
                    let quota = Quota::of_codex(&process, &lines, config.quota.timeout);
                    drop(lines);
                    process.pipe.end();
                    _ = process.stop();
                    quota
                })
            }
            _ => Quota::unknown("its program does not tell, and skillbridge reads no agent's credentials"),
        };
        let is_hitch = quota.reason.is_some() && definition.protocol == Protocol::Codex;
        let lasts = quota
            .lasts()
            .or(is_hitch.then_some(UNKNOWN_FOR))
            .unwrap_or(Duration::MAX)
            .min(config.quota.cache);
        Reading { of: (definition.clone(), policy), taken: Instant::now(), lasts, version, quota }
    }
}

fn describe(request: &Request, definition: &Definition, reading: Option<&Reading>) -> Probe {
    let (name, runtime, command) = (&definition.name, request.runtime(), definition.command());
    let show = |folder: PathBuf| folder.to_string_lossy().into_owned();
    let workspaces: Vec<_> = runtime.workspaces_of(name).into_iter().map(show).collect();
    let detail = match &command {
        Err(error) => error.to_string(),
        Ok(_) if !runtime.has_worker(name) => {
            format!("policy has no entry; `skillbridge policy suggest --worker {name}` drafts one")
        }
        Ok(_) if workspaces.is_empty() => format!("`workers.{name}` in policy has no `workspaces`"),
        Ok(_) => format!("it may work beneath {}", workspaces.join(", ")),
    };
    Probe {
        agent: name.clone(),
        protocol: definition.protocol,
        available: command.is_ok(),
        granted: !workspaces.is_empty(),
        workspaces,
        version: reading.and_then(|reading| reading.version.clone()),
        detail,
        quota: reading
            .map_or_else(|| Quota::unknown("it could not be asked"), |reading| reading.quota.clone()),
    }
}
