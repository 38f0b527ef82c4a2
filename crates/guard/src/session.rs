//! One guarded session from its start to its summary.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_policy::{Endpoint, GUARD_SURFACE, GuardRequest, TaskRequest};
use skillbridge_runtime::{
    Attendant, Cancel, Denial, Error, RunMonitor, RunOptions, Runtime, RuntimeBuilder, SkillServer, State,
    Streams, WorkerLaunch, WorkerSetup, find_agent,
};

use crate::control::{Grant, RunningFolder, Status};
use crate::home::{Contents, Home};
use crate::profile::Profile;
use crate::scripts::Scripts;
use crate::skills::{Places, Shown};
use crate::summary::{Refused, Summary, Tally};
use crate::{Options, Withheld, inside, state_folder, unwritable};

/// How often the policy and the logins are looked at.
const TICK: Duration = Duration::from_millis(500);
/// For this many ticks the policy may be invalid, as it is while an editor saves it.
const GRACE_TICKS: u32 = 4;
/// The copies of the skills stay as they are, so the agent's own runtime need not look at the originals.
const NEVER: Duration = Duration::from_secs(365 * 86_400);

/// A session that is ready to start.
pub struct Guard(Arc<Session>);

/// What the user is told before the agent starts.
pub struct Start<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub workspace: &'a Path,
    pub tier: &'a str,
    pub skills: usize,
    pub withheld: &'a [Withheld],
    pub notes: Vec<String>,
    pub notices: Vec<Problem>,
}

type Announce = Box<dyn Fn(&Start) + Send + Sync>;

struct Session {
    id: String,
    trace_id: uuid::Uuid,
    profile: Profile,
    command: Vec<String>,
    /// The canonical path of the agent's program.
    program: PathBuf,
    workspace: PathBuf,
    runtime: Runtime,
    /// The skills as they were when the agent's copies were made.
    first: Arc<State>,
    shown: Arc<Shown>,
    has_plugins: bool,
    keys: Vec<String>,
    /// What the agent was last allowed with.
    launch: Mutex<WorkerLaunch>,
    folder: RunningFolder,
    state: PathBuf,
    timeout: Option<Duration>,
    has_terminal: bool,
    cancel: Cancel,
    serve_mcp: SkillServer,
    announce: Announce,
    started: OnceLock<Started>,
}

struct Started {
    monitor: Arc<RunMonitor>,
    home: Mutex<Home>,
    scripts: Scripts,
}

impl Guard {
    /// Loads the policy, and has the gate decide on each skill. `announce` is called just before the agent starts.
    pub fn new(options: Options, announce: impl Fn(&Start) + Send + Sync + 'static) -> Result<Self, Error> {
        let Options { builder, mut command, workspace, skill_dirs, has_terminal, cancel, serve_mcp, trial } =
            options;
        let program =
            command.first_mut().ok_or_else(|| Error::usage("there is no command", "put one after `--`"))?;
        if let Some(path) = std::path::absolute(&*program).ok().filter(|_| program.contains('/')) {
            *program = path.to_string_lossy().into();
        }
        let (workspace, profile) = (crate::workspace(&workspace)?, Profile::of(program)?);
        let program = skillbridge_base::files::real(&find_agent(program).map_err(Error::Start)?.program);
        command.splice(1..1, profile.args.clone());

        let trace_id = uuid::Uuid::new_v4();
        let id: String = trace_id.to_string().chars().take(8).collect();
        let places = if trial.is_some() {
            Places::only(&skill_dirs)
        } else {
            Places::find(&profile, &workspace, &skill_dirs)
        };
        let builder = skill_dirs.iter().chain(places.roots()).fold(builder, RuntimeBuilder::root);
        let builder = builder.surface(GUARD_SURFACE).project(&workspace).workspace(&workspace);
        let runtime = builder
            .session(trace_id, &id)
            .forgiving_frontmatter()
            .acting_on_plugins()
            .reload(NEVER)
            .build()?;
        let mut needs = profile.needs(&places.plugins)?;
        needs.variables.own.insert(inside::VARIABLE.into(), id.clone());

        let state = trial.as_ref().map_or_else(state_folder, |trial| Ok(trial.folder.clone()))?;
        let folder = RunningFolder::create(&state, &id).map_err(|error| unwritable(&error))?;
        let first = runtime.state();
        let (mut guard, shown) =
            places.show(&runtime, &workspace, &folder.path.join("skills"), &state.join("nothing"))?;
        for known in Profile::all()? {
            guard.unchanged.extend(known.real_settings());
            guard.hidden.extend(known.real_secrets().into_iter().filter(|file| file.starts_with(&workspace)));
        }
        let request = GuardRequest { profile: needs.policy, ..GuardRequest::default() };
        let launch = WorkerLaunch {
            task_request: Some(TaskRequest {
                folder: workspace.clone(),
                bypassing: Vec::new(),
                guard: Some(request),
            }),
            task: Some(id.clone()),
            homes: state
                .join("homes")
                .join(Digest::of(format!("{} {}", profile.name, workspace.display())).hex(8)),
            env: needs.variables.clone(),
            bypassing_env: needs.variables,
            guard: Some(guard.into()),
        };
        Ok(Self(Arc::new(Session {
            id,
            trace_id,
            profile,
            command,
            program,
            workspace,
            runtime,
            first,
            shown: shown.into(),
            has_plugins: !places.plugins.is_empty(),
            keys: needs.keys,
            launch: launch.into(),
            folder,
            state,
            timeout: trial.map(|trial| trial.timeout),
            has_terminal,
            cancel,
            serve_mcp,
            announce: Box::new(announce),
            started: OnceLock::new(),
        })))
    }

    /// Blocks until the agent, all that it started, and the scripts beside it have ended.
    pub fn run(self, streams: Streams) -> Result<Summary, Error> {
        let (session, weak) = (&self.0, Arc::downgrade(&self.0));
        session
            .folder
            .listen(move |grant| weak.upgrade()?.answer(grant))
            .map_err(|error| unwritable(&error))?;
        let setup = WorkerSetup {
            launch: lock(&session.launch).clone(),
            skills: session.serve_mcp,
            started: mpsc::channel().0,
            attendant: Some(session.clone()),
        };
        let options = session
            .timeout
            .into_iter()
            .fold(RunOptions::new().worker_setup(setup).cancel(&session.cancel), RunOptions::timeout);
        let (is_running, ticks) = mpsc::channel::<()>();
        let policy = session.runtime.policy_digest();
        let (result, stopped_by) = std::thread::scope(|scope| {
            let watcher = std::thread::Builder::new().spawn_scoped(scope, move || {
                session.watch(policy, &ticks).inspect_err(|_| session.cancel.cancel()).err()
            });
            let watcher = watcher.map_err(|error| unwritable(&error))?;
            let result = session.runtime.request().dispatch(
                &session.profile.name,
                session.command.clone(),
                options,
                streams,
            );
            drop(is_running);
            Ok::<_, Error>((result, watcher.join().ok().flatten()))
        })?;
        let (result, mut tally) = (result?, session.finish());
        tally
            .skills
            .extend(result.phrases.iter().filter_map(|index| session.shown.authors.get(*index)).cloned());
        tally.hosts.extend(result.reached.iter().cloned());
        tally.add_hints(result.hints.clone());
        let Tally { skills, hosts, refused, changes, can_undo, hints } = tally;
        Ok(Summary {
            id: session.id.clone(),
            trace_id: format!("run_{}", session.trace_id),
            skills_used: skills,
            withheld: session.shown.withheld.clone(),
            hosts,
            refused: [session.refused(&result.denials), refused].concat(),
            changes,
            can_undo,
            hints,
            result,
            stopped_by,
        })
    }
}

impl Session {
    /// Keeps the agent in step with the policy until `ticks` is closed. After an error the agent must end.
    fn watch(&self, mut policy: Digest, ticks: &mpsc::Receiver<()>) -> Result<(), Error> {
        let mut failures = 0;
        while ticks.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            let Some(started) = self.started.get() else { continue };
            // The end of the session tries again, and reports a failure.
            let _ = lock(&started.home).share_logins();
            let renewed = self.runtime.health().and_then(|()| match self.runtime.policy_digest() {
                now if now == policy => Ok(now),
                now => self.renew(&lock(&self.launch), started).map(|()| now),
            });
            match renewed {
                Ok(now) => (policy, failures) = (now, 0),
                Err(error) if failures == GRACE_TICKS => return Err(error),
                Err(_) => failures += 1,
            }
        }
        Ok(())
    }

    fn renew(&self, launch: &WorkerLaunch, started: &Started) -> Result<(), Error> {
        self.runtime.request().renew(&self.profile.name, self.command.clone(), launch, &started.monitor)?;
        // The agent's copy of a skill cannot be taken back, and it may have read it already.
        let now = self.runtime.state();
        let is_denied = |alias: &str| {
            let decision = self.runtime.explain(alias, skillbridge_policy::Action::Activate, "");
            let denial =
                decision.ok().filter(|decision| !decision.allowed && !decision.code.starts_with("path."));
            // The skill on disk may have been updated or removed since its copy was made.
            let revoked = || {
                self.first
                    .revocation_since(alias, &now)
                    .map(|own| format!("it has been revoked: {}", own.reason))
            };
            denial.map(|denial| denial.reason).or_else(revoked)
        };
        self.shown
            .admitted
            .iter()
            .find_map(|skill| is_denied(&skill.alias).map(|denial| (skill, denial)))
            .map_or(Ok(()), |(skill, denial)| {
                let message = format!("policy no longer admits the skill `{}`: {denial}", skill.name);
                Err(Error::Policy(Problem::new("policy.changed", message, "start the agent again")))
            })
    }

    fn answer(&self, grant: Grant) -> Option<Status> {
        let started @ Started { monitor, scripts, .. } = self.started.get()?;
        let error = (!grant.hosts.is_empty() || !grant.files.is_empty())
            .then(|| self.grant(&grant, started).err())
            .flatten();
        let mut refused = self.refused(&monitor.refused());
        refused.retain(|one| match &*one.kind {
            "host" => Endpoint::parse(&one.target, None)
                .map_or(true, |host| monitor.denial_of_host(&host).is_some()),
            _ => !monitor.may_change(one.target.as_ref()),
        });
        refused.extend(lock(&scripts.tally).refused.iter().cloned());
        Some(Status {
            id: self.id.clone(),
            name: self.profile.name.clone(),
            workspace: self.workspace.clone(),
            refused,
            error,
        })
    }

    /// The agent's refusals with the paths that the user knows, and without what it tries at every start.
    fn refused(&self, denials: &[Denial]) -> Vec<Refused> {
        let home = self.started.get().and_then(|started| started.monitor.home_and_settings());
        let names =
            [self.shown.names.clone(), Vec::from_iter(home.map(|(home, _)| (home.into(), "~".into())))]
                .concat();
        let rename = |denial: &Denial| {
            let renamed = names.iter().find_map(|(own, name)| {
                Some(name.iter().chain(Path::new(&denial.target).strip_prefix(own).ok()?))
            });
            let target = renamed
                .map_or(denial.target.clone(), |parts| PathBuf::from_iter(parts).to_string_lossy().into());
            Refused { target, ..Refused::new(None, denial) }
        };
        let is_routine = |Refused { kind, target, .. }: &Refused| {
            let is_above = [&self.workspace, &self.program].iter().any(|path| path.starts_with(target));
            (kind == "read" && (is_above || target == "/.dockerenv"))
                || self.profile.routine.contains(&format!("{kind} {target}"))
        };
        denials.iter().map(rename).filter(|refused| !is_routine(refused)).collect()
    }

    /// Gives all of a grant or nothing.
    fn grant(&self, Grant { hosts, files }: &Grant, started: &Started) -> Result<(), String> {
        let mut launch = lock(&self.launch);
        let mut wider = launch.clone();
        if let Some(request) = wider.task_request.as_mut().and_then(|task| task.guard.as_mut()) {
            request.hosts.extend_from_slice(hosts);
            request.files.extend_from_slice(files);
        }
        let describe = |error: Error| format!("{error}; {}", error.remedy());
        self.renew(&wider, started).map_err(describe)?;
        let host = |text: &String| {
            started.monitor.denial_of_host(&Endpoint::parse(&text.replace('*', "any"), Some(443)).ok()?)
        };
        let file = files.iter().find(|file| !started.monitor.may_change(file));
        let file = file.map(|file| {
            format!("{} lies outside the workspace, or policy forbids changing it", file.display())
        });
        match hosts.iter().find_map(host).map(|denial| denial.to_string()).or(file) {
            Some(why) => self.renew(&launch, started).map_err(describe).and(Err(why)),
            None => {
                *launch = wider;
                Ok(())
            }
        }
    }

    fn finish(&self) -> Tally {
        let Some(Started { monitor, home, scripts }) = self.started.get() else { return Tally::default() };
        scripts.end();
        let mut tally = std::mem::take(&mut *lock(&scripts.tally));
        tally.add_changes(monitor.take_changes());
        if let Err(error) = lock(home).share_logins() {
            tally.hints.push(skillbridge_runtime::Hint::unsaved(
                "login",
                format!("the agent's login was not saved: {error}; log in again"),
            ));
        }
        tally
    }

    fn notes(&self, monitor: &RunMonitor, home: &Home) -> Vec<String> {
        let mut notes: Vec<_> = self.profile.note.iter().chain(&monitor.withheld).cloned().collect();
        if home.is_shared {
            notes.push("It shares its home with a session that is running here, so its settings were not copied anew.".into());
        }
        if !home.withheld.is_empty() {
            let names = Vec::from_iter(std::collections::BTreeSet::from_iter(home.withheld.iter().cloned()))
                .join(", ");
            notes.push(format!("Its copy of your settings lacks the secrets under {names}. Give it one with `guard.{}.secrets`.", self.profile.name));
        }
        if let Some(top) = self
            .workspace
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .filter(|top| *top != self.workspace)
        {
            notes.push(format!(
                "It sees only this folder of the repository. For git to work, start in {}.",
                top.display()
            ));
        }
        notes
    }
}

impl Attendant for Session {
    fn prepare(&self, monitor: &Arc<RunMonitor>, scripts: RuntimeBuilder) -> Result<(), Error> {
        let guard = lock(&self.launch).guard.clone().unwrap_or_default();
        let contents = Contents {
            profile: &self.profile,
            keys: &self.keys,
            links: &guard.home_links,
            has_plugins: self.has_plugins,
            workspace: &self.workspace,
            monitor,
        };
        let home = Home::fill(&contents, self.state.join("logins").join(&self.profile.name))
            .map_err(|error| unwritable(&error))?;
        (self.announce)(&Start {
            id: &self.id,
            name: &self.profile.name,
            workspace: &self.workspace,
            tier: monitor.tier(),
            skills: self.shown.admitted.iter().filter(|own| !own.is_plugin).count(),
            withheld: &self.shown.withheld,
            notes: self.notes(monitor, &home),
            notices: self.runtime.notices(),
        });
        let builder = scripts.surface(GUARD_SURFACE).reload(TICK);
        let scripts = Scripts::new(builder, self.shown.clone(), self.workspace.clone(), self.serve_mcp);
        self.started.get_or_init(|| Started { monitor: monitor.clone(), home: home.into(), scripts });
        Ok(())
    }

    fn has_terminal(&self) -> bool {
        self.has_terminal
    }

    fn stand_in(&self, file: &Path, command: &[String]) -> Option<String> {
        self.started.get()?.scripts.stand_in(file, command)
    }

    fn serve(&self, client: TcpStream) {
        if let Some(started) = self.started.get() {
            started.scripts.serve(client);
        }
    }
}
