//! Turns a run's plan into the profile that the sandbox enforces.
//!
//! The profile starts with the plan's paths. Each step of [`build`] then adds what the program needs
//! in order to start, or takes away what it must not touch.

mod environment;
mod guard;
mod network;
mod program;
mod protection;
mod skill_copy;
#[cfg(unix)]
mod state;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Problem;
use skillbridge_base::temp_folder::OwnFolder;
use skillbridge_policy::{Confinement, Decision, Layer, RunPlan, Stack, TaskGrant};
use skillbridge_sandbox::{Access, Changed, Profile, RunDir, Survey};
use skillbridge_skill::Catalog;

pub use self::environment::has_dependencies;
pub use self::guard::ASK_THE_USER;
use crate::egress::{Inspection, Lookout};
use crate::given::Given;
use crate::skill_command::SkillCommand;
use crate::{Error, RunRequest, Secrets, Start};

/// What a run sees and may do. It is only data: a `Job` is needed to start anything.
pub struct RunLayout {
    pub profile: Profile,
    pub notes: AccessNotes,
    pub confinement: Arc<Confinement>,
    pub task_grant: Option<TaskGrant>,
    /// The run's private temporary folder.
    pub scratch: PathBuf,
    /// A worker's home, which is kept between runs.
    pub home: Option<PathBuf>,
    /// For a guarded agent, a folder with a copy of the user's settings, each under its whole path.
    pub settings: Option<PathBuf>,
    /// The variables that a worker's configuration sets, and that policy does not grant.
    pub ungranted_variables: Vec<String>,
    /// The variables that policy grants, and that are not set.
    pub unset_variables: Vec<String>,
    /// Why the state folder cannot take the run's journal, if it cannot.
    pub why_unsaved: Option<String>,
    pub(crate) inspection: Arc<Inspection>,
    /// What the plan gave that cannot be taken back while the run lasts.
    pub(crate) given: Given,
    /// Where policy anchors skills.
    pub(crate) anchors: Vec<Globs>,
    /// What the scripts that a worker asked for have changed, until its task is reported.
    pub(crate) changes_of_scripts: Arc<Mutex<Vec<Changed>>>,
}

/// Why a run has less access in some places, for explaining a refusal.
#[derive(Default)]
pub struct AccessNotes {
    /// The skill's folder, and the copy that the run sees in its place.
    pub skill: Option<(PathBuf, PathBuf)>,
    /// The skill's files that are left out of the copy.
    pub withheld: Vec<PathBuf>,
    /// Where the things are now that were moved out of the skill's copy before this run.
    pub set_aside: Vec<PathBuf>,
    /// The folder with the files of the skill's earlier runs, if this run starts without them.
    pub earlier_state: Option<PathBuf>,
    /// Whether the run has a read-only copy, because the skill's own cannot be mended while another run uses it.
    pub is_copy_in_use: bool,
    /// Why the skill's folders do not outlast this run, if they should.
    pub why_stateless: Option<String>,
    /// The paths that a `forbid` limits.
    forbids: BTreeMap<PathBuf, Decision>,
}

/// The access that a worker has to its task's folder. A script that the worker asks for gets no more.
#[derive(Debug)]
pub struct TaskFolder {
    /// Canonical, so that a link in its place is noticed.
    pub folder: PathBuf,
    /// That folder, and the others that the worker can write.
    writable: Vec<PathBuf>,
    /// Each path in it that the worker cannot write, with the reason.
    limits: Vec<(PathBuf, Access, Decision)>,
    /// What the folders above it protect or hide in it.
    survey: Survey,
    /// Where the script's changes are added to the task's.
    pub(crate) changes: Arc<Mutex<Vec<Changed>>>,
}

/// What a test case gives each of its scripts.
#[derive(Clone, Copy)]
pub struct TestHome<'a> {
    /// The script's `HOME`, which the test made.
    pub folder: &'a OwnFolder,
    /// Variables with made-up values.
    pub secrets: &'a [(String, String)],
    /// Fills the folder with decoys, and returns each with the access that a script has to it.
    pub lay_decoys: LayDecoys,
}

type LayDecoys = fn(&Path) -> Result<Vec<(PathBuf, Access)>, Problem>;

impl RunLayout {
    /// The nearest path of the profile at or above a canonical path.
    pub fn grant_above<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|above| self.profile.grants.contains_key(*above))
    }

    /// Set if the run is a worker's task.
    pub fn task_folder(&self) -> Option<TaskFolder> {
        let folder = self.task_grant.as_ref()?.folder.clone();
        let within = self.notes.forbids.iter().filter(|(path, _)| path.starts_with(&folder));
        let limits =
            within.map(|(path, why)| (path.clone(), self.profile.access(path), why.clone())).collect();
        let (survey, changes) = (self.profile.workspace.survey.clone(), self.changes_of_scripts.clone());
        let writable = self.profile.workspaces().map(Into::into).collect();
        Some(TaskFolder { folder, writable, limits, survey, changes })
    }
}

impl AccessNotes {
    /// The `forbid` that limits this path or the nearest folder above it.
    pub fn forbid_above(&self, path: &Path) -> Option<&Decision> {
        path.ancestors().find_map(|above| self.forbids.get(above))
    }

    fn note_forbid(&mut self, path: &Path, forbid: Option<Decision>) {
        if let Some(forbid) = forbid {
            self.forbids.insert(path.to_owned(), forbid);
        }
    }
}

/// The kind of program that a run starts. Unless it is a script, the plan's first argument names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Program {
    Script,
    /// A script that starts in its skill's folder.
    Tool,
    Command,
    /// A command that may read the installed package managers and compilers.
    RepositoryCommand,
    Agent,
}

impl Program {
    pub(crate) fn is_script(self) -> bool {
        matches!(self, Self::Script | Self::Tool)
    }
}

/// What a layout depends on besides its plan. `Context` describes the first seven fields.
pub(crate) struct Inputs<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) stack: &'a Stack,
    pub(crate) secrets: &'a Secrets,
    pub(crate) workspace: Option<&'a Path>,
    pub(crate) keeps_cwd: bool,
    pub(crate) task_folder: Option<&'a TaskFolder>,
    pub(crate) test_home: Option<TestHome<'a>>,
    pub(crate) skill: Option<SkillCommand<'a>>,
    pub(crate) program: Program,
    pub(crate) run: &'a RunRequest<'a>,
    pub(crate) caller: &'a str,
    /// If the run is only explained, nothing is copied for it.
    pub(crate) is_started: bool,
}

/// A layout, with the things on disk that belong to it.
pub(crate) struct PreparedRun {
    pub(crate) layout: RunLayout,
    pub(crate) dir: RunDir,
    /// Marks the skill's state as in use.
    pub(crate) lease: Option<std::fs::File>,

    /// The layers named by `--policy` whose files the program can write.
    pub(crate) writable_layers: Vec<Arc<Layer>>,
    /// The decisions that let the program read its interpreters and dependencies.
    pub(crate) implied_grants: Vec<Decision>,
}

struct Builder<'a> {
    plan: &'a RunPlan,
    inputs: &'a Inputs<'a>,
    profile: Profile,
    notes: AccessNotes,
    /// Where the program finds its skill.
    skill_dir: Option<PathBuf>,
    /// The interpreters' folders. They are protected, since the user also runs them outside the sandbox.
    interpreter_folders: Vec<PathBuf>,
    anchors: Vec<Globs>,
    implied_grants: Vec<Decision>,
    /// The packages that were installed for this very version of the skill.
    dependencies: Vec<skillbridge_skill::ledger::Environment>,
    lease: Option<std::fs::File>,
    inspection: Inspection,
    /// The address of a server that an agent starts for itself, and must reach without the proxy.
    own_server: String,
}

pub(crate) fn build(plan: RunPlan, inputs: &Inputs) -> Result<PreparedRun, Error> {
    if let Some(task) = inputs.task_folder {
        plan.require_folder(&task.folder).map_err(Error::Denied)?;
    }
    let writable = plan.paths.iter().filter(|right| right.access == Access::Write);
    let writable: Vec<&Path> = writable.map(|right| &*right.path.canonical).collect();
    let dir = RunDir::create(&writable).map_err(|error| Error::sandbox(&error))?;

    let mut builder = Builder::new(&plan, inputs, &dir);
    builder.add_skill_copy(&dir)?;
    builder.choose_start_folder()?;
    builder.add_program()?;
    let ungranted_variables = builder.add_environment(&dir);
    let unset_variables = builder.unset_variables();
    builder.add_dependencies()?;
    if let Some(work_dirs) = inputs.run.work_dirs {
        work_dirs.add_to(&mut builder.profile, &plan.config)?;
    }
    let home = builder.add_worker_home()?;
    let settings = builder.add_guard(&dir, home.as_deref())?;
    builder.keep_agents_code_out(&dir)?;
    builder.add_test_home()?;
    builder.add_network(&dir)?;
    let writable_layers = builder.protect()?;

    let Builder { profile, notes, implied_grants, anchors, lease, inspection, .. } = builder;
    let given = Given::by(&plan);
    let RunPlan { confinement, task_grant, .. } = plan;
    let scratch = dir.scratch();
    let layout = RunLayout {
        profile,
        notes,
        confinement,
        task_grant,
        scratch,
        home,
        settings,
        given,
        ungranted_variables,
        unset_variables,
        why_unsaved: None,
        inspection: inspection.into(),
        changes_of_scripts: Arc::default(),
        anchors,
    };
    Ok(PreparedRun { layout, dir, lease, writable_layers, implied_grants })
}

impl<'a> Builder<'a> {
    /// Starts with the paths and limits of the plan.
    fn new(plan: &'a RunPlan, inputs: &'a Inputs<'a>, dir: &RunDir) -> Self {
        let (mut profile, mut notes) = (Profile::new(plan.tier, "", dir.scratch()), AccessNotes::default());
        profile.limits = plan.limits;
        if plan.tier.features().native {
            profile.listen.clone_from(&plan.ports);
        }
        profile.is_watched = matches!(inputs.run.start, Start::Observed(_));
        for right in &plan.paths {
            match right.named {
                Some(named) => profile.grant(right.path.clone(), right.access, named),
                None => profile.restrict(right.path.clone(), right.access),
            }
            notes.note_forbid(&right.path.canonical, right.limited_by.clone());
        }
        Self {
            plan,
            inputs,
            profile,
            notes,
            skill_dir: None,
            interpreter_folders: Vec::new(),
            anchors: inputs.stack.layers().flat_map(|layer| layer.anchors().cloned()).collect(),
            implied_grants: Vec::new(),
            dependencies: environment::dependencies_of(plan, inputs),
            lease: None,
            inspection: Inspection {
                lookout: inputs.run.guard().and_then(|guard| Lookout::new(&guard.phrases)).map(Arc::new),
                ..Inspection::default()
            },
            own_server: String::new(),
        }
    }

    /// No native program runs here, so no skill has a state.
    #[cfg(not(unix))]
    fn add_state(
        &mut self,
        _: &RunDir,
        _: &[&skillbridge_skill::File],
        _: &Path,
        _: &[(String, PathBuf)],
    ) -> Result<Option<PathBuf>, Error> {
        Ok(None)
    }

    fn is_in_skill(&self, path: &Path) -> bool {
        let mut folders = self.inputs.skill.iter().flat_map(|skill| skill.subject.skill.folder.paths());
        folders.any(|folder| path.starts_with(folder))
    }
}
