//! Turns a permit into a sandbox profile.

mod environment;
mod protection;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_sandbox::{Access, Profile, RunDir, Tier, is_system_path, resolve};

use super::command::Command;
use super::denials::Background;
use super::interpreter::Interpreter;
use super::state::State;
use super::workspace::{Scope, Survey};
use super::{Assignment, Error, RuntimeBuilder, Toolchain, Workshop, find_agent, stage};
use crate::base::problem::Problem;
use crate::base::words::shell_word;
use crate::policy::{Confinement, Decision, Layer, Permit, Post, Run, Subject};
use crate::skill::{File, Snapshot, changed, is_template};

/// What a run takes place in.
pub(super) struct Setting<'a> {
    pub(super) state: &'a State,
    pub(super) config: &'a RuntimeBuilder,
    pub(super) skill: Option<&'a Command<'a>>,
    pub(super) program: Program,
    pub(super) folder: Option<&'a Path>,
    pub(super) workshop: Option<&'a Workshop>,
    /// With the name of the caller.
    pub(super) assignment: Option<(&'a Assignment, &'a str)>,
}

/// What a run starts. For all but a script and a tool, the permit's first argument names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Program {
    Script,
    /// A script that starts in its skill's folder, and not in its own.
    Tool,
    Command,
    /// One that may read the package managers and compilers that are installed.
    RepositoryCommand,
    Agent,
}

/// A run that is allowed and ready to start.
pub(super) struct Job {
    pub(super) profile: Profile,
    pub(super) dir: RunDir,
    pub(super) confinement: Arc<Confinement>,
    pub(super) survey: Survey,
    pub(super) background: Background,
    /// The named layers that the script could change.
    pub(super) exposed: Vec<Arc<Layer>>,
    pub(super) post: Option<Post>,
    /// A worker's home, which is kept.
    pub(super) home: Option<PathBuf>,
    /// The variables that were requested for a worker, and that it is not allowed.
    pub(super) ungranted: Vec<String>,
    /// The variables that are allowed, and are not set.
    pub(super) unset: Vec<String>,
}

impl Job {
    pub(super) fn prepare(permit: Permit<Run>, setting: &Setting) -> Result<Self, Error> {
        let subject = setting.skill.map(|skill| skill.subject);
        let run = permit.redeem(subject.map(|subject| &subject.inspection.snapshot)).map_err(Error::Skill)?;
        Self::lay_out(run, setting)
    }

    /// What a run would see. Without its folder it cannot be started, so it needs no permit.
    pub(super) fn foresee(run: Run, setting: &Setting) -> Result<(Profile, Background), Error> {
        Self::lay_out(run, setting).map(|job| (job.profile, job.background))
    }

    fn lay_out(run: Run, setting: &Setting) -> Result<Self, Error> {
        let subject = setting.skill.map(|skill| skill.subject);
        setting
            .config
            .task
            .iter()
            .try_for_each(|task| run.require_folder(&task.folder))
            .map_err(Error::Denied)?;
        let writable = run.paths.iter().filter(|right| right.access == Access::Write);
        let writable: Vec<&Path> = writable.map(|right| &*right.path.canonical).collect();
        let dir = RunDir::create(&writable).map_err(|error| Error::sandbox(&error))?;

        let mut profile = Profile::new(run.tier, "", dir.scratch());
        profile.limits = run.limits;
        let mut background = Background::default();
        for right in &run.paths {
            profile.grant(right.path.clone(), right.access);
            background
                .limited
                .extend(right.limited_by.clone().map(|why| (right.path.canonical.clone(), why)));
        }
        let decided = profile.grants.keys().cloned().collect();
        let mut builder =
            Builder { run: &run, setting, profile, background, skill_dir: None, in_use: Vec::new() };
        subject.map(|subject| builder.add_skill(subject, &dir)).transpose()?;
        builder.choose_folder()?;
        if run.script.is_some() || !run.args.is_empty() {
            builder.add_program()?;
        }
        let ungranted = builder.add_environment(&dir);
        let unset = run
            .variables
            .iter()
            .filter(|name| !builder.profile.env.contains_key(*name) && std::env::var_os(name).is_none())
            .cloned()
            .collect();
        builder.add_dependencies()?;
        if let Some(workshop) = setting.workshop {
            workshop.add_to(&mut builder.profile, &run.config)?;
        }
        let home = builder.add_home()?;

        let writable = writable.into_iter().map(Path::to_owned).collect();
        let (survey, exposed) = builder.protect(Scope {
            writable,
            decided,
            is_enforced: run.tier == Tier::Namespaces,
            ..Scope::default()
        })?;
        let Builder { profile, background, .. } = builder;
        Ok(Self {
            profile,
            dir,
            confinement: run.confinement,
            survey,
            background,
            exposed,
            post: run.post,
            home,
            ungranted,
            unset,
        })
    }
}

struct Builder<'a> {
    run: &'a Run,
    setting: &'a Setting<'a>,
    profile: Profile,
    background: Background,
    /// Where the script finds its skill.
    skill_dir: Option<PathBuf>,
    /// The interpreters' folders, which also run outside the sandbox.
    in_use: Vec<PathBuf>,
}

impl Builder<'_> {
    /// The copy takes the place of the real folder, so a workspace that holds the skill shows the
    /// script no more of it.
    #[expect(clippy::disallowed_methods, reason = "permit: these are the files of the run's")]
    fn add_skill(&mut self, subject: &Subject, dir: &RunDir) -> Result<(), Error> {
        let (folder, snapshot) = (subject.skill.folder, &subject.inspection.snapshot);
        for right in &self.run.paths {
            refuse_within_skill(&right.path.canonical, right.access, &folder.canonical)?;
        }
        let real = |file: &File| folder.canonical.join(file.path.as_path());
        let is_hidden = |file: &&File| {
            self.run.paths.iter().any(|right| {
                right.path.canonical.starts_with(&folder.canonical)
                    && right.access == Access::None
                    && real(file).starts_with(&right.path.canonical)
            })
        };
        let files: Vec<&File> = self.run.files.iter().filter(|file| !is_hidden(file)).collect();
        let copy = dir.path().join("skill").join(folder.canonical.file_name().unwrap_or("skill".as_ref()));
        stage::copy(snapshot, &files, &copy)?;

        // Without mounts the real files stay within reach of a wider grant, so the tier must be told of them.
        let withheld =
            snapshot.files().filter(|file| files.binary_search_by(|kept| kept.path.cmp(&file.path)).is_err());
        let withheld: Vec<&File> = withheld.collect();
        for file in withheld.iter().filter(|file| !(file.sensitive && is_template(file.path.as_str()))) {
            self.profile.grant(
                resolve(&real(file)).map_err(|error| Error::Skill(changed(file.path.as_str(), &error)))?,
                Access::None,
            );
        }
        self.background.withheld = withheld.into_iter().map(real).collect();

        let found = resolve(&folder.path).ok().filter(|found| found.canonical == folder.canonical);
        self.profile.substitute(
            found.ok_or_else(|| Error::Skill(changed("the skill's folder", &"it has moved")))?,
            copy.clone(),
        );
        // Where the copy can be mounted, paths in the script's output are those that the user knows.
        self.skill_dir =
            Some(if self.run.tier == Tier::Namespaces { folder.canonical.clone() } else { copy.clone() });
        self.background.skill = Some((folder.canonical.clone(), copy));
        Ok(())
    }

    fn script(&self) -> Option<(&File, PathBuf)> {
        let script = self
            .run
            .script
            .as_ref()
            .filter(|_| matches!(self.setting.program, Program::Script | Program::Tool))?;
        Some((script, self.skill_dir.as_ref()?.join(script.path.as_path())))
    }

    fn choose_folder(&mut self) -> Result<(), Error> {
        if self.setting.program == Program::Agent {
            self.run.post.iter().for_each(|post| self.profile.cwd.clone_from(&post.folder));
            return Ok(());
        }
        let beside_script = self
            .script()
            .filter(|_| self.setting.program == Program::Script)
            .and_then(|(_, path)| Some(path.parent()?.to_owned()));
        let callers = || std::env::current_dir().ok().filter(|cwd| self.profile.access(cwd) != Access::None);
        let RuntimeBuilder { sources, project, .. } = self.setting.config;
        let workspace = sources.flags.workspace.as_deref().map(workspace_folder).transpose()?;
        let in_copy = || {
            let (real, cwd) =
                (&self.setting.skill?.subject.skill.folder.canonical, std::env::current_dir().ok()?);
            Some(self.skill_dir.as_ref()?.join(cwd.strip_prefix(real).ok()?))
        };
        let kept = project.as_ref().and_then(|_| in_copy().or_else(callers));
        // A module can only start in a folder that is opened for it.
        let is_usable =
            |folder: &&Path| self.run.tier != Tier::Wasi || self.profile.access(folder) != Access::None;
        let asked = self.setting.folder.filter(is_usable).map(Path::to_owned);
        if let Some(cwd) =
            asked.or(kept).or(workspace).or(beside_script).or(self.skill_dir.clone()).or_else(callers)
        {
            self.profile.cwd = cwd;
        }
        Ok(())
    }

    #[expect(clippy::disallowed_methods, reason = "permit: `Job::prepare` took the run's")]
    fn add_program(&mut self) -> Result<(), Error> {
        let mut words = self.run.args.iter();
        if let Some((_, module)) = self.script().filter(|_| self.run.tier == Tier::Wasi) {
            (self.profile.program, self.profile.args) = (module, words.map(OsString::from).collect());
            return Ok(());
        }
        let toolchain = match (self.setting.program, &self.setting.config.sources.flags.workspace) {
            (Program::RepositoryCommand, Some(top)) => Toolchain::of_repository(&self.profile.cwd, top),
            _ if self.run.post.is_some() => Toolchain::of_worker(),
            _ => Toolchain::find(),
        };
        let snapshot = self.setting.skill.map(|skill| &skill.subject.inspection.snapshot);
        let source =
            self.run.script.as_ref().zip(snapshot).map(|(script, snapshot)| snapshot.reader()?.read(script));
        let source = source.transpose().map_err(Error::Skill)?.unwrap_or_default();
        let (chosen, rest): (_, Vec<OsString>) = match self.script() {
            Some((script, path)) => (
                toolchain.interpreter_for(script, &source),
                [path.into()].into_iter().chain(words.map(OsString::from)).collect(),
            ),
            None if self.setting.program == Program::Agent => {
                (find_agent(words.next().map_or("", String::as_str)), words.map(OsString::from).collect())
            }
            None => (
                toolchain.program(words.next().map_or("", String::as_str), &self.profile.cwd),
                words.map(|word| self.lead_to_copy(word)).collect(),
            ),
        };
        let chosen = chosen.map_err(Error::Start)?;
        self.profile.args = chosen.options.iter().map(OsString::from).chain(rest).collect();
        self.profile.program.clone_from(&chosen.program);
        self.profile.env.extend(toolchain.environment(&chosen));
        if let (Some(snapshot), Some(skill_dir)) = (snapshot, &self.skill_dir)
            && imports_from_skill_folder(&source, snapshot)
        {
            self.profile.env.insert("PYTHONPATH".into(), skill_dir.into());
        }
        if self.is_in_skill(&chosen.program) {
            let message = format!(
                "{} lies inside the skill, of which a script sees only a scanned copy",
                chosen.program.display()
            );
            return Err(Error::Start(Problem::new(
                "script.no_interpreter",
                message,
                "keep the environment outside the skill's folder",
            )));
        }
        // Only the one that is needed can stop the run.
        self.provide(&chosen).map_err(Error::Denied)?;
        toolchain.with(&chosen).for_each(|other| drop(self.provide(other)));
        let real = chosen.program.canonicalize().unwrap_or(chosen.program);
        if !is_system_path(&real) && self.profile.access(&real) == Access::None {
            let remedy = format!("pass --allow-read {}", shell_word(&real.to_string_lossy()));
            return Err(Error::Start(Problem::new(
                "command.not_granted",
                format!("{} lies outside the grants", real.display()),
                remedy,
            )));
        }
        Ok(())
    }

    fn lead_to_copy(&self, word: &str) -> OsString {
        let within =
            self.setting.skill.and_then(|skill| skill.path_in_skill(word)).zip(self.skill_dir.as_ref());
        within.map_or_else(|| word.into(), |(path, skill_dir)| skill_dir.join(path).into())
    }

    fn is_in_skill(&self, path: &Path) -> bool {
        self.setting
            .skill
            .is_some_and(|skill| skill.subject.skill.folder.paths().any(|folder| path.starts_with(folder)))
    }

    fn provide(&mut self, interpreter: &Interpreter) -> Result<(), Box<Decision>> {
        self.profile.links.extend(interpreter.links.iter().cloned());
        self.in_use.extend(interpreter.environment().and_then(|folder| folder.canonicalize().ok()));
        for part in &interpreter.readable {
            let path = &part.canonical;
            if self.is_in_skill(path) || self.in_use.contains(path) {
                continue;
            }
            self.in_use.push(path.clone());
            if self.profile.access(path) != Access::None {
                self.profile.links.extend(part.links.iter().cloned());
            } else {
                self.run.confinement.provide(path)?;
                self.profile.grant(part.clone(), Access::Read);
            }
        }
        Ok(())
    }
}

/// `from scripts.util import x` is written for `python -m`, started in the skill's folder.
fn imports_from_skill_folder(source: &[u8], snapshot: &Snapshot) -> bool {
    let source = String::from_utf8_lossy(source);
    let imported =
        source.lines().filter_map(|line| line.strip_prefix("from ").or(line.strip_prefix("import ")));
    let mut packages = imported.filter_map(|rest| rest.split(['.', ' ']).next());
    packages.any(|package| snapshot.paths().any(|path| path.is_in(package) && path.extension() == "py"))
}

fn workspace_folder(workspace: &Path) -> Result<PathBuf, Error> {
    workspace.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
        let message = format!("--workspace: {} is not a folder", workspace.display());
        Error::Usage(Problem::new(
            "grant.invalid",
            message,
            "name a folder, or grant one file with --allow-write",
        ))
    })
}

/// Such a grant would put live bytes in the place of those that were scanned.
fn refuse_within_skill(path: &Path, access: Access, skill_dir: &Path) -> Result<(), Error> {
    if !path.starts_with(skill_dir) || access == Access::None || (access == Access::Read && path == skill_dir)
    {
        return Ok(());
    }
    let message =
        format!("cannot grant {}: a script sees its own skill only as a read-only copy", path.display());
    Err(Error::Usage(Problem::new(
        "grant.invalid",
        message,
        "keep the script's input and output outside the skill's folder",
    )))
}
