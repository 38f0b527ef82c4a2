//! From a caller's wish to a task that runs: check it, ask the gate, and start or reuse a process.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::acp::Conversation;
use super::archive::{Archive, Effort, Kind, ProcState, Session, Task, now, seconds};
use super::attend::{Attendant, Dialect};
use super::changes::Stock;
use super::config::{Config, Definition, Protocol};
use super::coordinator::Coordinator;
use super::desk::{Desk, Order, State};
use super::process::Launch;
use super::turn::Job;
use super::{FORGOTTEN, Workers, bypass, exec, is_plain};
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::base::words::{excerpt, one_line};
use crate::headless::no_resources;
use crate::policy::Errand;
use crate::runtime::{Error, Request, Warden};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(crate) struct Dispatch {
    pub(crate) agent: String,
    pub(crate) message: String,
    pub(crate) cwd: String,
    pub(crate) session_id: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<Effort>,
    pub(crate) title: Option<String>,
    pub(crate) user_requested: bool,
}

/// A dispatch that is well formed.
struct Plan<'a> {
    asked: &'a Dispatch,
    archive: Archive,
    definition: &'a Definition,
    errand: Errand,
    task_id: String,
}

impl Dispatch {
    fn errand(&self) -> Result<Errand, Error> {
        if self.message.trim().is_empty() || self.message.len() > MAX_MESSAGE_BYTES {
            let remedy = "say what to do, and put long material in a file of the folder";
            return Err(Error::usage("the message is empty, or longer than 1 MiB", remedy));
        }
        if let Some(model) = self.model.as_deref().filter(|model| !is_plain(model)) {
            return Err(Error::usage(
                format!("`{}` is no model's name", excerpt(model)),
                "leave out `model`, or mend it",
            ));
        }
        if !Path::new(&self.cwd).is_absolute() {
            let message = format!("`cwd` is `{}`, which is not absolute", excerpt(&self.cwd));
            return Err(Error::Usage(Problem::new(
                "worker.invalid_cwd",
                message,
                "give the project's whole path",
            )));
        }
        Errand::in_folder(self.cwd.as_ref()).map_err(Error::Usage)
    }
}

impl Workers {
    /// It returns when the task is allowed and under way.
    pub(crate) fn dispatch(&self, request: &mut Request, asked: &Dispatch) -> Result<Task, Error> {
        let (config, archive) = (Config::load()?, Archive::of(request)?);
        Coordinator::of(&config, &archive)?.admit(asked.user_requested)?;
        let definition = config.worker(&asked.agent)?;
        let plan = Plan { asked, archive, definition, errand: asked.errand()?, task_id: Kind::Task.new_id() };
        let Some(id) = &asked.session_id else { return self.start(request, &plan, plan.new_session(), None) };
        plan.check_fits(&plan.archive.session(id)?)?;
        if let Some(desk) = self.desk(&plan.archive, id) {
            if let Some(task) = self.hand_to(request, &plan, &desk)? {
                return Ok(task);
            }
            desk.await_leaving();
        }
        let transcript = plan.archive.claim_session(id)?.ok_or_else(|| held_elsewhere(id))?;
        self.start(request, &plan, plan.archive.session(id)?, Some(transcript))
    }

    fn launch<'a>(&self, plan: &'a Plan, bypassing: Vec<String>) -> Launch<'a> {
        let errand = Errand { bypassing, ..plan.errand.clone() };
        Launch { definition: plan.definition, task: Some((&plan.task_id, errand)), skills: self.skills }
    }

    /// `None` if its process is on its way out. One that started under another policy, definition or set of protected names is sent on its way.
    fn hand_to(&self, request: &mut Request, plan: &Plan, desk: &Desk) -> Result<Option<Task>, Error> {
        refuse_if_busy(&desk.state())?;
        if desk.state().is_leaving {
            return Ok(None);
        }
        let (assignment, _) = self.launch(plan, Vec::new()).assignment()?;
        let policy = request.dispatch_again(&plan.definition.name, &assignment)?;
        let is_up_to_date = policy == desk.warden.policy_digest()
            && desk.definition == *plan.definition
            && desk.warden.is_up_to_date();
        let (stock, mut state) = (Stock::take(&plan.errand.folder), desk.state());
        refuse_if_busy(&state)?;
        if state.is_leaving || !is_up_to_date {
            state.give(Order::Unload);
            return Ok(None);
        }
        desk.pipe.begin_turn();
        plan.enter(&mut state, &desk.warden, stock, ProcState::Busy).map(Some)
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
        // Nothing is looked at, and no other worker is unloaded, for a task that policy will refuse.
        let is_granted = request.runtime().is_workspace_of(&definition.name, &plan.errand.folder);
        let (place, stock) = (
            self.find_place(is_granted)?,
            Stock::take(if is_granted { &plan.errand.folder } else { "".as_ref() }),
        );
        let command = [bypass::split(own).0, arguments(false)].concat();
        let (process, dialect) = if definition.protocol == Protocol::Acp {
            Conversation::start(&launch, request, command)
                .map(|(process, talk)| (process, Dialect::Acp(talk.into())))?
        } else {
            launch.start_plainly(request, command).map(|(process, lines)| (process, Dialect::Lines(lines)))?
        };

        let session_id = session.session_id.clone();
        let transcript = match transcript {
            Some(transcript) => transcript,
            None => plan.archive.claim_session(&session_id)?.ok_or_else(|| held_elsewhere(&session_id))?,
        };
        let mut state =
            State { session, task: None, job: None, order: None, is_leaving: false, has_left: false };
        let task = plan.enter(&mut state, &process.warden, stock, ProcState::Spawning)?;
        let desk = Arc::new(Desk {
            archive: plan.archive.clone(),
            session_id,
            definition: definition.clone(),
            pipe: process.pipe.clone(),
            warden: process.warden.clone(),
            state: Mutex::new(state),
        });
        let (runtime, presence) = (request.runtime().clone(), self.enrol(desk));
        let attend = move || {
            Attendant { desk: &presence.desk, runtime: &runtime, transcript }.attend(process, dialect);
            drop((place, presence));
        };
        std::thread::Builder::new().spawn(attend).map_err(|error| no_resources(&error))?;
        Ok(task)
    }

    fn enrol(&self, desk: Arc<Desk>) -> Presence {
        let mut desks = lock(&self.desks);
        if desks.is_closed {
            desk.state().give(Order::Unload);
        }
        desks.open.push(desk.clone());
        Presence { desk, desks: self.desks.clone() }
    }
}

/// Takes a desk off the list, however its thread ends.
struct Presence {
    desk: Arc<Desk>,
    desks: Arc<Mutex<super::Desks>>,
}

impl Drop for Presence {
    fn drop(&mut self) {
        lock(&self.desks).open.retain(|other| !Arc::ptr_eq(other, &self.desk));
        let mut state = self.desk.state();
        (state.is_leaving, state.has_left) = (true, true);
    }
}

impl Plan<'_> {
    fn new_session(&self) -> Session {
        Session {
            session_id: Kind::Session.new_id(),
            agent: self.definition.name.clone(),
            protocol: self.definition.protocol,
            cwd: self.errand.folder.to_string_lossy().into(),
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

    fn check_fits(&self, Session { session_id, agent, cwd, .. }: &Session) -> Result<(), Error> {
        if *agent == self.definition.name && Path::new(cwd) == self.errand.folder {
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

    /// Puts the task on record, and before the session's thread.
    fn enter(
        &self,
        state: &mut State,
        warden: &Warden,
        stock: Stock,
        proc_state: ProcState,
    ) -> Result<Task, Error> {
        let (mut session, result) = (state.session.clone(), self.archive.claim_task(&self.task_id)?);
        self.apply_to(&mut session);
        let title = self.asked.title.as_deref().map(|title| excerpt(&one_line(&warden.clean(title))));
        (session.title, session.proc_state, session.last_active_at) =
            (title.or(session.title), proc_state, now());
        let task = Task {
            task_id: self.task_id.clone(),
            session_id: session.session_id.clone(),
            agent: session.agent.clone(),
            cwd: session.cwd.clone(),
            warnings: self.warnings(warden, &session),
            model: session.model.clone(),
            effort: session.effort,
            created_at: now(),
            stall_timeout_sec: seconds(self.definition.stall_timeout.unwrap_or_default()),
            ..Task::default()
        };
        self.archive.save_task(&task).and_then(|()| self.archive.save_session(&session))?;
        let job = Job { task_id: self.task_id.clone(), message: self.asked.message.clone(), result, stock };
        (state.session, state.task, state.job) = (session, Some(task.clone()), Some(job));
        Ok(task)
    }

    fn warnings(&self, warden: &Warden, session: &Session) -> Vec<String> {
        let (Definition { name, protocol, is_revivable, .. }, post) = (self.definition, warden.post.as_ref());
        let bypasses =
            self.definition.bypasses().into_iter().filter(|_| post.is_none_or(|post| !post.is_bypassing));
        let bypasses = bypasses.map(|what| {
            format!("agents.toml asks for `{what}`, which is left out without `workers.{name}.bypass: true`")
        });
        let is_plain = *protocol != Protocol::Acp;
        let others = [
            (
                is_plain && session.turns > 0 && !(*is_revivable && session.native_session_id.is_some()),
                FORGOTTEN,
            ),
            (
                is_plain && post.is_some_and(|post| post.has_skills),
                "only a worker that speaks ACP can be handed skills",
            ),
        ];
        let others = others.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.into());
        warden
            .withheld
            .iter()
            .cloned()
            .chain(bypasses)
            .chain(others)
            .map(|warning| warden.clean(&warning))
            .collect()
    }
}

fn refuse_if_busy(state: &State) -> Result<(), Error> {
    let Some(Task { session_id, task_id, .. }) = &state.task else { return Ok(()) };
    let remedy = "wait for that task or cancel it, or leave out `session_id` for a new session";
    Err(Error::Usage(Problem::new("worker.busy", format!("{session_id} is busy with {task_id}"), remedy)))
}

pub(super) fn held_elsewhere(session: &str) -> Error {
    let message = format!("{session} is busy: another gateway or request has its process");
    Error::Usage(Problem::new(
        "worker.busy",
        message,
        "go on where it was dispatched, or begin a new session",
    ))
}
