//! Finds out which workers can be used. A program is started only if policy has an entry for it, and gets none of
//! the user's folders.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use serde::Serialize;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_runtime::{Error, Request};

use super::config::{Config, Definition, Protocol, QuotaSettings};
use super::coordinator::Coordinator;
use super::process::{Launch, Process};
use super::quota::Quota;
use super::store::SessionStore;
use super::{Workers, bypass};

const VERSION_TIMEOUT: Duration = Duration::from_secs(15);
/// A failed quota probe is cached only briefly, since the failure may be temporary.
const RETRY_UNKNOWN_AFTER: Duration = Duration::from_secs(30);

#[derive(Serialize)]
pub struct WorkerList {
    pub agents: Vec<Probe>,
    env: Environment,
    pub coordinator: Coordinator,
    pub warnings: Vec<Problem>,
}

#[derive(Serialize)]
struct Environment {
    variables: &'static str,
    network: &'static str,
}

#[derive(Serialize)]
pub struct Probe {
    pub agent: String,
    protocol: Protocol,
    /// Whether the worker's program is installed.
    pub available: bool,
    /// Whether policy has an entry for the worker, with at least one workspace.
    pub granted: bool,
    workspaces: Vec<String>,
    pub version: Option<String>,
    pub detail: String,
    pub quota: Quota,
}

/// Keyed by caller and worker. The lock is held while probing, so concurrent callers cannot multiply the processes.
pub(crate) type Cache = Mutex<HashMap<(String, String), CachedProbe>>;

#[derive(Clone)]
pub(crate) struct CachedProbe {
    definition: Definition,
    policy: Option<Digest>,
    taken: Instant,
    valid_for: Duration,
    version: Option<String>,
    quota: Quota,
}

impl Workers {
    pub fn roster(&self, request: &Request) -> Result<WorkerList, Error> {
        let config = Config::load()?;
        let coordinator = Coordinator::of(&config, &SessionStore::of(request)?)?;
        request.runtime().health()?;
        let (mut cache, policy) = (lock(&self.probes), request.runtime().policy_of_workers());
        let key = |definition: &Definition| (request.caller_name().to_owned(), definition.name.clone());
        let is_fresh = |definition: &&Definition| {
            let cached =
                cache.get(&key(definition)).filter(|cached| cached.taken.elapsed() < cached.valid_for);
            cached.is_some_and(|cached| cached.definition == **definition && cached.policy == policy)
        };
        let stale = config.agents.values().filter(|definition| !is_fresh(definition));
        let probes: Vec<_> = std::thread::scope(|scope| {
            let config = &config;
            let read = |definition| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || self.read(request, definition, config, policy))
            };
            let threads: Vec<_> = stale.filter_map(|definition| read(definition).ok()).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
        });
        cache.extend(probes.into_iter().map(|cached| (key(&cached.definition), cached)));
        let agents = config
            .agents
            .values()
            .map(|definition| describe(request, definition, cache.get(&key(definition))));
        let env = Environment {
            variables: "a worker gets only those that its entry in policy names",
            network: "a worker reaches only the hosts that its entry in policy names",
        };
        Ok(WorkerList { agents: agents.collect(), env, coordinator, warnings: config.notices.clone() })
    }

    fn read(
        &self,
        request: &Request,
        definition: &Definition,
        config: &Config,
        policy: Option<Digest>,
    ) -> CachedProbe {
        let launch = Launch { definition, task: None, skills: self.skills };
        // In a command that the user defined, the first word may be an interpreter rather than the agent.
        let version = if definition.is_built_in { probe_version(&launch, request) } else { None };
        let quota = probe_quota(&launch, request, &config.quota);
        let is_transient = quota.reason.is_some() && definition.protocol == Protocol::Codex;
        let valid_for = quota
            .valid_for()
            .or(is_transient.then_some(RETRY_UNKNOWN_AFTER))
            .unwrap_or(Duration::MAX)
            .min(config.quota.cache);
        CachedProbe {
            definition: definition.clone(),
            policy,
            taken: Instant::now(),
            valid_for,
            version,
            quota,
        }
    }
}

/// Starts the first `words` words of the worker's command, followed by `last`.
fn start_probe(
    launch: &Launch,
    request: &Request,
    words: usize,
    last: &str,
) -> Result<(Process, Receiver<Vec<u8>>), String> {
    let command = launch.definition.command().map_err(|_| "it is not installed")?;
    if !request.runtime().has_worker(&launch.definition.name) {
        return Err("policy has no entry for it".into());
    }
    let command = bypass::split(command).0.into_iter().take(words).chain([last.into()]).collect();
    launch.start_lines(request, command).map_err(|error| error.to_string())
}

fn probe_version(launch: &Launch, request: &Request) -> Option<String> {
    let (process, lines) = start_probe(launch, request, 1, "--version").ok()?;
    let line = lines.recv_timeout(VERSION_TIMEOUT).ok();
    let version =
        line.map(|line| excerpt(&one_line(&process.monitor.clean(&String::from_utf8_lossy(&line)))));
    drop(lines);
    process.stop().ok().filter(|result| result.exit_code == Some(0)).and(version)
}

fn probe_quota(launch: &Launch, request: &Request, settings: &QuotaSettings) -> Quota {
    if !settings.is_enabled {
        return Quota::unknown("`quota.enabled` is false");
    }
    if launch.definition.protocol != Protocol::Codex {
        return Quota::unknown("its program does not tell, and skillbridge reads no agent's credentials");
    }
    let (process, lines) = match start_probe(launch, request, usize::MAX, "app-server") {
        Ok(started) => started,
        Err(why) => return Quota::unknown(why),
    };
    let quota = Quota::of_codex(&process, &lines, settings.timeout);
    drop(lines);
    process.pipe.end();
    _ = process.stop();
    quota
}

fn describe(request: &Request, definition: &Definition, cached: Option<&CachedProbe>) -> Probe {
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
        version: cached.and_then(|cached| cached.version.clone()),
        detail,
        quota: cached.map_or_else(|| Quota::unknown("it could not be asked"), |cached| cached.quota.clone()),
    }
}
