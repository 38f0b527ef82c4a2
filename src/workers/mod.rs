//! Hands tasks to other coding agents, each in the sandbox and under the gate.

mod acp;
mod archive;
mod attend;
mod bypass;
mod changes;
mod config;
mod coordinator;
mod desk;
mod dispatch;
mod draft;
mod exec;
mod journal;
mod probe;
mod process;
mod quota;
mod tools;
mod turn;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::archive::{Archive, ProcState, Session, seconds};
pub(crate) use self::archive::{Effort, Status, Task, word};
pub(crate) use self::config::Config;
pub(crate) use self::coordinator::{SKILL, SKILL_NAME};
use self::desk::{Desk, Order};
pub(crate) use self::dispatch::Dispatch;
pub(crate) use self::draft::draft;
pub(crate) use self::probe::Roster;
pub(crate) use self::tools::INSTRUCTIONS;
use self::turn::TICK;
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::runtime::{Cancel, Error, Request, SkillServer};

const MAX_PROCESSES: usize = 32;
/// Longer than a worker is given to obey a cancellation and then to exit.
const TIME_TO_STOP: Duration = Duration::from_secs(20);
const FORGOTTEN: &str = "the earlier conversation could not be resumed, so the worker began a new one";

/// The workers of one gateway. Each ends with the gateway's process, however that ends.
pub(crate) struct Workers {
    skills: SkillServer,
    desks: Arc<Mutex<Desks>>,
    places: Arc<Semaphore>,
    probes: probe::Cache,
}

#[derive(Default)]
struct Desks {
    open: Vec<Arc<Desk>>,
    is_closed: bool,
}

impl Workers {
    /// `skills` serves MCP to a worker that is handed skills.
    pub(crate) fn new(skills: SkillServer) -> Self {
        let places = Arc::new(Semaphore::new(MAX_PROCESSES));
        Self { skills, desks: Arc::default(), places, probes: probe::Cache::default() }
    }

    fn desks(&self) -> Vec<Arc<Desk>> {
        lock(&self.desks).open.clone()
    }

    fn desk(&self, archive: &Archive, session: &str) -> Option<Arc<Desk>> {
        self.desks().into_iter().find(|desk| desk.archive == *archive && desk.session_id == session)
    }

    /// If `may_unload`, the worker that has been idle longest makes room.
    fn find_place(&self, may_unload: bool) -> Result<OwnedSemaphorePermit, Error> {
        let take = || self.places.clone().try_acquire_owned().ok();
        let make_room = || {
            let idle = self.desks().into_iter().filter(|desk| may_unload && desk.state().task.is_none());
            let desk = idle.min_by_key(|desk| {
                let Session { revivable, last_active_at, .. } = &desk.state().session;
                (!*revivable, last_active_at.clone())
            })?;
            Some(desk.state()).filter(|state| state.task.is_none())?.give(Order::Unload);
            desk.await_leaving();
            take()
        };
        take().or_else(make_room).ok_or_else(|| {
            let message = format!("{MAX_PROCESSES} workers are at work");
            Error::Start(Problem::new("worker.busy", message, "wait for a task, or cancel one"))
        })
    }

    pub(crate) fn task(&self, request: &Request, id: &str) -> Result<Task, Error> {
        self.task_in(&Archive::of(request)?, id)
    }

    fn task_in(&self, archive: &Archive, id: &str) -> Result<Task, Error> {
        let running = self.desks().into_iter().filter(|desk| desk.archive == *archive).find_map(|desk| {
            let mut task = desk.state().task.as_ref().filter(|task| task.task_id == id)?.clone();
            task.update_elapsed();
            Some(Task { silent_for_sec: Some(seconds(desk.pipe.silence())), ..task })
        });
        running.map_or_else(|| archive.task(id), Ok)
    }

    /// The task as it is when it has ended, or the time is up, or the caller has lost interest.
    pub(crate) fn wait(
        &self,
        request: &Request,
        id: &str,
        most: Duration,
        cancel: &Cancel,
    ) -> Result<Task, Error> {
        let (archive, began) = (Archive::of(request)?, Instant::now());
        loop {
            let task = self.task_in(&archive, id)?;
            if task.status.is_final() || began.elapsed() >= most || cancel.is_cancelled() {
                return Ok(task);
            }
            std::thread::sleep(2 * TICK);
        }
    }

    pub(crate) fn result(request: &Request, task: &Task) -> Result<String, Error> {
        Archive::of(request)?.result(task)
    }

    /// One that has ended stays as it is.
    pub(crate) fn cancel(&self, request: &Request, id: &str) -> Result<Task, Error> {
        let task = self.task(request, id)?;
        if let Some(desk) = self.desk(&Archive::of(request)?, &task.session_id) {
            let mut state = desk.state();
            if state.task.as_ref().is_some_and(|running| running.task_id == id) {
                state.give(Order::Cancel);
            }
        } else if !self.task(request, id)?.status.is_final() {
            return Err(dispatch::held_elsewhere(&task.session_id));
        }
        self.wait(request, id, TIME_TO_STOP, &Cancel::new())
    }

    fn end_session(&self, request: &Request, id: &str) -> Result<Session, Error> {
        let archive = Archive::of(request)?;
        archive.session(id)?;
        if let Some(desk) = self.desk(&archive, id) {
            desk.state().give(Order::End);
            desk.await_leaving();
        }
        let _claim = archive.claim_session(id)?.ok_or_else(|| dispatch::held_elsewhere(id))?;
        let session = Session { proc_state: ProcState::Dead, ..archive.session(id)? };
        archive.save_session(&session).map(|()| session)
    }

    /// Ends every worker, and puts that on record. Their sessions can be revived.
    pub(crate) fn shut_down(&self) {
        lock(&self.desks).is_closed = true;
        let desks = self.desks();
        desks.iter().for_each(|desk| desk.state().give(Order::Unload));
        desks.iter().for_each(|desk| desk.await_leaving());
    }

    /// Removes a worker's homes, so that its next task starts from its `config` again. False if it had none.
    pub(crate) fn reset(name: &str) -> Result<bool, Error> {
        let config = Config::load()?;
        let name = &config.worker(name)?.name;
        let sessions: Vec<_> = Archive::all()?.iter().flat_map(Archive::sessions).collect();
        if let Some(session) = sessions.iter().find(|session| session.agent == *name && session.has_process())
        {
            return Err(dispatch::held_elsewhere(&session.session_id));
        }
        let homes = archive::homes(name)?;
        if !homes.exists() {
            return Ok(false);
        }
        skillbridge_sandbox::remove_folder(&homes)
            .map(|()| true)
            .map_err(|error| archive::unusable(&homes, &error))
    }
}

/// Whether a name can go to a command line, and never be taken for a flag.
fn is_plain(name: &str) -> bool {
    (1..=200).contains(&name.len()) && !name.starts_with('-') && !name.contains(char::is_control)
}
