//! Starts a task: validates the request, asks the gate, and starts or reuses a worker's process.

use std::path::Path;
use std::sync::{Arc, Mutex};

use skillbridge_agents::headless::no_resources;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_policy::TaskRequest;
use skillbridge_runtime::{Error, Request, RunMonitor};

use super::acp::Conversation;
use super::config::{Config, Definition, Protocol};
use super::coordinator::Coordinator;
use super::live_session::{LiveSession, State, StopRequest};
use super::process::Launch;
use super::session_thread::{Connection, SessionThread};
use super::store::{Effort, Kind, ProcState, Session, SessionStore, Task, now, seconds};
use super::turn::Job;
use super::{NOT_RESUMED, Workers, bypass, exec, is_safe_argument};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub struct Dispatch {
    pub agent: String,
    pub message: String,
    pub cwd: String,
    pub session_id: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub title: Option<String>,
    pub user_requested: bool,
}

/// A dispatch that has been validated.
struct Plan<'a> {
    asked: &'a Dispatch,
    store: SessionStore,
    definition: &'a Definition,
    task_request: TaskRequest,
    task_id: String,
}

impl Dispatch {
    fn task_request(&self) -> Result<TaskRequest, Error> {
        if self.message.trim().is_empty() || self.message.len() > MAX_MESSAGE_BYTES {
            let remedy = "say what to do, and put long material in a file of the folder";
            return Err(Error::usage("the message is empty, or longer than 1 MiB", remedy));
        }
        if let Some(model) = self.model.as_deref().filter(|model| !is_safe_argument(model)) {
            return Err(Error::usage(
                format!("`{}` is no model's name", excerpt(model)),
                "leave out `model`, or mend it",
            ));
        }
        if !Path::new(&self.cwd).is_absolute() {
            let message = format!("`cwd` is `{}`, which is not absolute", excerpt(&self.cwd));
            return Err(Error::Usage(Problem::new(
                "worker.invalid_cwd", message, "give the project's whole path",
            )));
        }
        TaskRequest::in_folder(self.cwd.as_ref()).map_err(Error::Usage)
    }
}

impl Workers {
    /// Returns once the task has been allowed and started.
    pub fn dispatch(&self, request: &mut Request, asked: &Dispatch) -> Result<Task, Error> {
        let (config, store) = (Config::load()?, SessionStore::of(request)?);
        Coordinator::of(&config, &store)?.admit(asked.user_requested)?;
        let definition = config.worker(&asked.agent)?;
        let plan = Plan {
            asked,
            store,
            definition,
            task_request: asked.task_request()?,
            task_id: Kind::Task.new_id(),
        };
        let Some(id) = &asked.session_id else { return self.start(request, &plan, plan.new_session(), None) };
        plan.check_same_worker(&plan.store.session(id)?)?;
        if let Some(live) = self.find_live(&plan.store, id) {
            if let Some(task) = self.reuse_process(request, &plan, &live)? {
                return Ok(task);
            }
            live.wait_until_closed();
        }
        let transcript = plan.store.claim_session(id)?.ok_or_else(|| held_elsewhere(id))?;
        self.start(request, &plan, plan.store.session(id)?, Some(transcript))
    }

    fn launch<'a>(&self, plan: &'a Plan, bypassing: Vec<String>) -> Launch<'a> {
        let task_request = TaskRequest { bypassing, ..plan.task_request.clone() };
        Launch { definition: plan.definition, task: Some((&plan.task_id, task_request)), skills: self.skills }
    }

    /// Gives the task to a running process, or returns `None` if that process is closing. A process that started
    /// under another policy or definition, or in a folder that has been replaced, is told to close.
    fn reuse_process(
        &self,
        request: &mut Request,
        plan: &Plan,
        live: &LiveSession,
    ) -> Result<Option<Task>, Error> {
        refuse_if_busy(&live.state())?;
        if live.state().is_closing {
            return Ok(None);
        }
        let (worker_setup, _) = self.launch(plan, Vec::new()).worker_setup()?;
        let policy = request.dispatch_again(&plan.definition.name, &worker_setup)?;
        let is_up_to_date = policy == live.monitor.policy_digest()
            && live.definition == *plan.definition
            && live.monitor.is_up_to_date();
        let mut state = live.state();
        refuse_if_busy(&state)?;
        if state.is_closing || !is_up_to_date {
            state.request_stop(StopRequest::Unload);
            return Ok(None);
        }
        live.pipe.begin_turn();
        plan.record_task(&mut state, &live.monitor, ProcState::Busy).map(Some)
    }

    fn start(
        &self,
        request: &Request,
        plan: &Plan,
        mut session: Session,
        transcript: Option<std::fs::File>,
    ) -> Result<Task, Error> {
        let (definition, own) = (plan.definition, plan.definition.command()?);
        plan.apply_to(&mut session);
        let arguments =
            |is_bypassing| exec::arguments(definition, &session, &plan.asked.message, is_bypassing);
        let launch = self.launch(plan, [own, &arguments(true)].concat());
        // If policy will refuse the task, do not unload another worker for it.
        let is_granted = request.runtime().is_workspace_of(&definition.name, &plan.task_request.folder);
        let slot = self.acquire_slot(is_granted)?;
        let command = [bypass::split(own).0, arguments(false)].concat();
        let (process, connection) = if definition.protocol == Protocol::Acp {
            Conversation::start(&launch, request, command)
                .map(|(process, conversation)| (process, Connection::Acp(conversation.into())))?
        } else {
            launch
                .start_lines(request, command)
                .map(|(process, lines)| (process, Connection::Lines(lines)))?
        };

        let session_id = session.session_id.clone();
        let transcript = match transcript {
            Some(transcript) => transcript,
            None => plan.store.claim_session(&session_id)?.ok_or_else(|| held_elsewhere(&session_id))?,
        };
        let mut state = State {
            session,
            task: None,
            job: None,
            stop_request: None,
            is_closing: false,
            has_closed: false,
        };
        let task = plan.record_task(&mut state, &process.monitor, ProcState::Spawning)?;
        let live = Arc::new(LiveSession {
            store: plan.store.clone(),
            session_id,
            definition: definition.clone(),
            pipe: process.pipe.clone(),
            monitor: process.monitor.clone(),
            state: Mutex::new(state),
        });
        let (runtime, registration) = (request.runtime().clone(), self.register(live));
        let run = move || {
            SessionThread { live: &registration.live, runtime: &runtime, transcript }
                .run(process, connection);
            drop((slot, registration));
        };
        std::thread::Builder::new().spawn(run).map_err(|error| no_resources(&error))?;
        Ok(task)
    }

    fn register(&self, live: Arc<LiveSession>) -> Registration {
        let mut live_sessions = lock(&self.live_sessions);
        if live_sessions.is_closed {
            live.state().request_stop(StopRequest::Unload);
        }
        live_sessions.open.push(live.clone());
        Registration { live, live_sessions: self.live_sessions.clone() }
    }
}

/// Removes a session from the list of live sessions, however its thread ends.
struct Registration {
    live: Arc<LiveSession>,
    live_sessions: Arc<Mutex<super::LiveSessions>>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&self.live_sessions).open.retain(|other| !Arc::ptr_eq(other, &self.live));
        let mut state = self.live.state();
        (state.is_closing, state.has_closed) = (true, true);
    }
}

impl Plan<'_> {
    fn new_session(&self) -> Session {
        Session {
            session_id: Kind::Session.new_id(),
            agent: self.definition.name.clone(),
            protocol: self.definition.protocol,
            cwd: self.task_request.folder.to_string_lossy().into(),
            native_session_id: None,
            proc_state: ProcState::Spawning,
            revivable: self.definition.is_revivable,
            turns: 0,
            title: None,
            model: None,
            effort: None,
            created_at: now(),
            last_active_at: now(),
        }
    }

    fn check_same_worker(&self, Session { session_id, agent, cwd, .. }: &Session) -> Result<(), Error> {
        if *agent == self.definition.name && Path::new(cwd) == self.task_request.folder {
            return Ok(());
        }
        let message = format!("{session_id} is a session of {agent} in {cwd}");
        let remedy = "name that worker and folder, or leave out `session_id` for a new session";
        Err(Error::Usage(Problem::new("worker.other_session", message, remedy)))
    }

    /// A session keeps its model and effort until a task names others.
    fn apply_to(&self, session: &mut Session) {
        session.model = self.asked.model.clone().or(session.model.take());
        session.effort = self.asked.effort.or(session.effort);
        (session.protocol, session.revivable) = (self.definition.protocol, self.definition.is_revivable);
    }

    /// Saves the task, and queues it for the session's thread.
    fn record_task(
        &self,
        state: &mut State,
        monitor: &RunMonitor,

        proc_state: ProcState,
    ) -> Result<Task, Error> {
        let (mut session, result) = (state.session.clone(), self.store.claim_task(&self.task_id)?);
        self.apply_to(&mut session);
        let title = self.asked.title.as_deref().map(|title| excerpt(&one_line(&monitor.clean(title))));
        (session.title, session.proc_state, session.last_active_at) =
            (title.or(session.title), proc_state, now());
        let task = Task {
            task_id: self.task_id.clone(),
            session_id: session.session_id.clone(),
            agent: session.agent.clone(),
            cwd: session.cwd.clone(),
            warnings: self.warnings(monitor, &session),
            model: session.model.clone(),
            effort: session.effort,
            created_at: now(),
            stall_timeout_sec: seconds(self.definition.stall_timeout.unwrap_or_default()),
            ..Task::default()
        };
        self.store.save_task(&task).and_then(|()| self.store.save_session(&session))?;
        let job = Job { task_id: self.task_id.clone(), message: self.asked.message.clone(), result };
        (state.session, state.task, state.job) = (session, Some(task.clone()), Some(job));
        Ok(task)
    }

    fn warnings(&self, monitor: &RunMonitor, session: &Session) -> Vec<String> {
        let (Definition { name, protocol, is_revivable, .. }, task_grant) =
            (self.definition, monitor.task_grant.as_ref());
        let mut warnings = monitor.withheld.to_vec();
        if !task_grant.is_some_and(|task_grant| task_grant.is_bypassing) {
            for what in self.definition.bypasses() {
                warnings.push(format!(
                    "agents.toml asks for `{what}`, which is left out without `workers.{name}.bypass: true`"
                ));
            }
        }
        if *protocol != Protocol::Acp {
            if session.turns > 0 && !(*is_revivable && session.native_session_id.is_some()) {
                warnings.push(NOT_RESUMED.into());
            }
            if task_grant.is_some_and(|task_grant| task_grant.has_skills) {
                warnings.push("only a worker that speaks ACP can be handed skills".into());
            }
        }
        warnings.iter().map(|warning| monitor.clean(warning)).collect()
    }
}

fn refuse_if_busy(state: &State) -> Result<(), Error> {
    let Some(Task { session_id, task_id, .. }) = &state.task else { return Ok(()) };
    let remedy = "wait for that task or cancel it, or leave out `session_id` for a new session";
    Err(Error::Usage(Problem::new("worker.busy", format!("{session_id} is busy with {task_id}"), remedy)))
}

pub(crate) fn held_elsewhere(session: &str) -> Error {
    let message = format!("{session} is busy: another gateway or request has its process");
    Error::Usage(Problem::new(
        "worker.busy",
        message,
        "go on where it was dispatched, or begin a new session",
    ))
}
