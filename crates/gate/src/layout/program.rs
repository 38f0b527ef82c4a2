//! Chooses the program that a run starts, its arguments and its working directory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_policy::Decision;
use skillbridge_sandbox::{Access, is_system_path};
use skillbridge_skill::{File, Snapshot};

use super::{Builder, Program};
use crate::Error;
use crate::interpreter::{Interpreter, Toolchain, find_agent};

impl Builder<'_> {
    /// The script that the run starts, and its path in the skill's copy.
    fn script(&self) -> Option<(&File, PathBuf)> {
        let script = self.plan.script.as_ref().filter(|_| self.inputs.program.is_script())?;
        Some((script, self.skill_dir.as_ref()?.join(script.path.as_path())))
    }

    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        self.inputs.skill.as_ref().map(|skill| &skill.subject.inspection.snapshot)
    }

    /// Without any better folder, the program starts in its scratch folder.
    pub(super) fn choose_start_folder(&mut self) -> Result<(), Error> {
        let folder = match self.inputs.program {
            Program::Agent => self.plan.task_grant.as_ref().map(|task| task.folder.clone()),
            _ => self.start_folder_of_script_or_command()?,
        };
        // Without mounts, only the copy's own path leads into the folders that a run has made there.
        let in_copy = |folder: &PathBuf| {
            let (real, copy) = self.notes.skill.as_ref().filter(|_| !self.plan.tier.features().mounts)?;
            Some(copy.iter().chain(folder.strip_prefix(real).ok()?).collect())
        };
        if let Some(folder) = folder {
            self.profile.cwd = in_copy(&folder).unwrap_or(folder);
        }
        Ok(())
    }

    fn start_folder_of_script_or_command(&self) -> Result<Option<PathBuf>, Error> {
        let is_granted = |folder: &Path| self.profile.access(folder) != Access::None;
        // A WebAssembly module can start only in a folder that is opened for it.
        let asked =
            self.inputs.run.folder.filter(|folder| self.plan.tier.features().native || is_granted(folder));
        let callers = || std::env::current_dir().ok().filter(|cwd| is_granted(cwd));
        let callers_in_copy = || {
            let (real, cwd) =
                (&self.inputs.skill.as_ref()?.subject.skill.folder.canonical, std::env::current_dir().ok()?);
            Some(self.skill_dir.as_ref()?.join(cwd.strip_prefix(real).ok()?))
        };
        let kept = if self.inputs.keeps_cwd { callers_in_copy().or_else(callers) } else { None };
        let workspace = self.inputs.workspace.map(workspace_folder).transpose()?;
        let script = self.script().filter(|_| self.inputs.program == Program::Script);
        let beside_script = script.and_then(|(_, path)| Some(path.parent()?.to_owned()));
        Ok(asked
            .map(Path::to_owned)
            .or(kept)
            .or(workspace)
            .or(beside_script)
            .or(self.skill_dir.clone())
            .or_else(callers))
    }

    pub(super) fn add_program(&mut self) -> Result<(), Error> {
        if self.plan.script.is_none() && self.plan.args.is_empty() {
            return Ok(());
        }
        if let Some((_, module)) = self.script().filter(|_| !self.plan.tier.features().native) {
            self.profile.program = module;
            self.profile.args = self.plan.args.iter().map(OsString::from).collect();
            return Ok(());
        }
        let toolchain = match (self.inputs.program, self.inputs.workspace) {
            (Program::RepositoryCommand, Some(top)) => Toolchain::of_repository(&self.profile.cwd, top),
            _ if self.plan.task_grant.is_some() => Toolchain::of_worker(),
            _ => Toolchain::outside(self.agents_folders()),
        };
        let source = self.script_source()?;
        let (program, args) = self.find_program(&toolchain, &source).map_err(Error::Start)?;
        self.profile.args = program.options.iter().map(OsString::from).chain(args).collect();
        self.profile.program.clone_from(&program.program);
        self.profile.env.extend(toolchain.environment(&program));
        if let Some(skill_dir) = &self.skill_dir
            && self.snapshot().is_some_and(|snapshot| imports_from_skill_folder(&source, snapshot))
        {
            self.profile.env.insert("PYTHONPATH".into(), skill_dir.into());
        }
        self.grant_toolchain(&toolchain, &program)
    }

    fn script_source(&self) -> Result<Vec<u8>, Error> {
        let Some((script, snapshot)) = self.plan.script.as_ref().zip(self.snapshot()) else {
            return Ok(Vec::new());
        };
        snapshot.reader().and_then(|reader| reader.read(script)).map_err(Error::Skill)
    }

    /// The interpreter or other program to execute, and the arguments that follow its own options.
    fn find_program(
        &self,
        toolchain: &Toolchain,
        source: &[u8],
    ) -> Result<(Interpreter, Vec<OsString>), Problem> {
        let mut words = self.plan.args.iter();
        if let Some((script, path)) = self.script() {
            let args = [path.into()].into_iter().chain(words.map(OsString::from)).collect();
            return Ok((toolchain.interpreter_for(script, source)?, args));
        }
        let name = words.next().map_or("", String::as_str);
        if self.inputs.program == Program::Agent {
            return Ok((find_agent(name)?, words.map(OsString::from).collect()));
        }
        // Such as the `python` of an environment that an earlier run has made.
        let kept = name.contains('/').then(|| self.profile.kept_at(&self.profile.cwd.join(name))).flatten();
        let kept = kept.filter(|path| path.is_file()).map(Interpreter::bare);
        Ok((
            kept.map_or_else(|| toolchain.program(name, &self.profile.cwd), Ok)?,
            words.map(|word| self.redirect_to_copy(word)).collect(),
        ))
    }

    /// Rewrites an argument that names a file of the skill, so that it names the file in the copy.
    fn redirect_to_copy(&self, word: &str) -> OsString {
        let path = self.inputs.skill.as_ref().and_then(|skill| skill.path_in_skill(word));
        path.zip(self.skill_dir.as_ref())
            .map_or_else(|| word.into(), |(path, skill_dir)| skill_dir.join(path).into())
    }

    /// Lets the run read the program that it starts, and the other interpreters that a script may call.
    fn grant_toolchain(&mut self, toolchain: &Toolchain, program: &Interpreter) -> Result<(), Error> {
        if self.is_in_skill(&program.program) {
            let message = format!(
                "{} lies inside the skill, of which a script sees only a scanned copy",
                program.program.display()
            );
            let remedy = "keep the environment outside the skill's folder";
            return Err(Error::Start(Problem::new("script.no_interpreter", message, remedy)));
        }
        self.grant_interpreter(program).map_err(Error::Denied)?;
        for other in toolchain.with(program) {
            // If policy forbids one of the others, the run goes on without it.
            let _ = self.grant_interpreter(other);
        }
        let real = program.program.canonicalize().unwrap_or_else(|_| program.program.clone());
        if !is_system_path(&real) && self.profile.access(&real) == Access::None {
            let message = format!("{} lies outside the grants", real.display());
            let remedy = format!("pass --allow-read {}", shell_word(&real.to_string_lossy()));
            return Err(Error::Start(Problem::new("command.not_granted", message, remedy)));
        }
        Ok(())
    }

    /// Policy is asked about each part of the interpreter that the run cannot read already.
    pub(super) fn grant_interpreter(&mut self, interpreter: &Interpreter) -> Result<(), Box<Decision>> {
        self.profile.links.extend(interpreter.links.iter().cloned());
        self.interpreter_folders
            .extend(interpreter.environment().and_then(|folder| folder.canonicalize().ok()));
        for part in &interpreter.readable {
            let path = &part.canonical;
            if self.is_in_skill(path) || self.interpreter_folders.contains(path) {
                continue;
            }
            self.interpreter_folders.push(path.clone());
            if self.profile.access(path) == Access::None {
                self.implied_grants.push(self.plan.confinement.allow_implied_read(path, "interpreter")?);
                self.profile.provide(part.clone(), Access::Read);
            } else {
                self.profile.links.extend(part.links.iter().cloned());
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
