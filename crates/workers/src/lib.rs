//! Hands tasks to other coding agents, each in the sandbox and under the gate.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod acp;
mod bypass;

mod config;
mod coordinator;
mod dispatch;
mod draft;
mod exec;
mod journal;
mod live_session;
mod probe;
mod process;
mod quota;
mod session_thread;
mod store;
mod tools;
mod turn;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_runtime::{Cancel, Error, Request, SkillServer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::config::Config;
pub use self::coordinator::{SKILL, SKILL_NAME};
pub use self::dispatch::Dispatch;
pub use self::draft::draft;
use self::live_session::{LiveSession, StopRequest};
pub use self::probe::WorkerList;
pub use self::store::{Effort, Status, Task, word};
use self::store::{ProcState, Session, SessionStore, seconds};
pub use self::tools::INSTRUCTIONS;
use self::turn::POLL_INTERVAL;

const MAX_PROCESSES: usize = 32;
/// Longer than a worker is given to obey a cancellation and then to exit.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);
const NOT_RESUMED: &str = "the earlier conversation could not be resumed, so the worker began a new one";

/// The workers of one gateway. They end with the gateway's process, however that process ends.
pub struct Workers {
    skills: SkillServer,
    live_sessions: Arc<Mutex<LiveSessions>>,
    process_slots: Arc<Semaphore>,
    probes: probe::Cache,
}

#[derive(Default)]
struct LiveSessions {
    open: Vec<Arc<LiveSession>>,
    is_closed: bool,
}

impl Workers {
    /// `skills` serves MCP to a worker that is handed skills.
    pub fn new(skills: SkillServer) -> Self {
        let process_slots = Arc::new(Semaphore::new(MAX_PROCESSES));
        Self { skills, live_sessions: Arc::default(), process_slots, probes: probe::Cache::default() }
    }

    fn live_sessions(&self) -> Vec<Arc<LiveSession>> {
        lock(&self.live_sessions).open.clone()
    }

    fn find_live(&self, store: &SessionStore, session: &str) -> Option<Arc<LiveSession>> {
        self.live_sessions().into_iter().find(|live| live.store == *store && live.session_id == session)
    }

    /// Takes one of the process slots. If none is free and `may_unload` is set, an idle worker is unloaded.
    fn acquire_slot(&self, may_unload: bool) -> Result<OwnedSemaphorePermit, Error> {
        let take = || self.process_slots.clone().try_acquire_owned().ok();
        let make_room = || {
            let idle =
                self.live_sessions().into_iter().filter(|live| may_unload && live.state().task.is_none());
            let live = idle.min_by_key(|live| {
                let Session { revivable, last_active_at, .. } = &live.state().session;
                (!*revivable, last_active_at.clone())
            })?;
            Some(live.state()).filter(|state| state.task.is_none())?.request_stop(StopRequest::Unload);
            live.wait_until_closed();
            take()
        };
        take().or_else(make_room).ok_or_else(|| {
            let message = format!("{MAX_PROCESSES} workers are at work");
            Error::Start(Problem::new("worker.busy", message, "wait for a task, or cancel one"))
        })
    }

    pub fn task(&self, request: &Request, id: &str) -> Result<Task, Error> {
        self.task_in(&SessionStore::of(request)?, id)
    }

    fn task_in(&self, store: &SessionStore, id: &str) -> Result<Task, Error> {
        let running = self.live_sessions().into_iter().filter(|live| live.store == *store).find_map(|live| {
            let mut task = live.state().task.as_ref().filter(|task| task.task_id == id)?.clone();
            task.update_elapsed();
            Some(Task { silent_for_sec: Some(seconds(live.pipe.silence())), ..task })
        });
        running.map_or_else(|| store.task(id), Ok)
    }

    /// Returns the task once it has ended, the time is up, or the wait is cancelled.
    pub fn wait(&self, request: &Request, id: &str, limit: Duration, cancel: &Cancel) -> Result<Task, Error> {
        let (store, began) = (SessionStore::of(request)?, Instant::now());
        loop {
            let task = self.task_in(&store, id)?;
            if task.status.is_final() || began.elapsed() >= limit || cancel.is_cancelled() {
                return Ok(task);
            }
            std::thread::sleep(2 * POLL_INTERVAL);
        }
    }

    pub fn result(request: &Request, task: &Task) -> Result<String, Error> {
        SessionStore::of(request)?.result(task)
    }

    /// Cancels a task. A task that has already ended is returned unchanged.
    pub fn cancel(&self, request: &Request, id: &str) -> Result<Task, Error> {
        let task = self.task(request, id)?;
        if let Some(live) = self.find_live(&SessionStore::of(request)?, &task.session_id) {
            let mut state = live.state();
            if state.task.as_ref().is_some_and(|running| running.task_id == id) {
                state.request_stop(StopRequest::Cancel);
            }
        } else if !self.task(request, id)?.status.is_final() {
            return Err(dispatch::held_elsewhere(&task.session_id));
        }
        self.wait(request, id, STOP_TIMEOUT, &Cancel::new())
    }

    fn end_session(&self, request: &Request, id: &str) -> Result<Session, Error> {
        let store = SessionStore::of(request)?;
        store.session(id)?;
        if let Some(live) = self.find_live(&store, id) {
            live.state().request_stop(StopRequest::End);
            live.wait_until_closed();
        }
        let _claim = store.claim_session(id)?.ok_or_else(|| dispatch::held_elsewhere(id))?;
        let session = Session { proc_state: ProcState::Dead, ..store.session(id)? };
        store.save_session(&session).map(|()| session)
    }

    /// Stops every worker and saves its state, so that its session can be revived.
    pub fn shut_down(&self) {
        lock(&self.live_sessions).is_closed = true;
        let live_sessions = self.live_sessions();
        for live in &live_sessions {
            live.state().request_stop(StopRequest::Unload);
        }
        for live in &live_sessions {
            live.wait_until_closed();
        }
    }

    /// Removes a worker's homes, so that its next task starts from its `config` again. Returns whether there were
    /// any.
    pub fn reset(name: &str) -> Result<bool, Error> {
        let config = Config::load()?;
        let name = &config.worker(name)?.name;
        let sessions: Vec<_> = SessionStore::all()?.iter().flat_map(SessionStore::sessions).collect();
        if let Some(session) = sessions.iter().find(|session| session.agent == *name && session.has_process())
        {
            return Err(dispatch::held_elsewhere(&session.session_id));
        }
        let homes = store::homes(name)?;
        if !homes.exists() {
            return Ok(false);
        }
        skillbridge_base::files::remove_folder(&homes)
            .map(|()| true)
            .map_err(|error| store::unusable(&homes, &error))
    }
}

/// Whether a name can be put on a command line without being taken for a flag.
fn is_safe_argument(name: &str) -> bool {
    (1..=200).contains(&name.len()) && !name.starts_with('-') && !name.contains(char::is_control)
}
