//! Turns a permit into a sandbox profile, and the sandbox's outcome into a result.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::json;
use skillbridge_sandbox::{Access, Exit, Outcome, Profile, RunDir, Sandbox, resolve};

use super::{Error, Toolchain, stage};
use crate::base::problem::Problem;
use crate::policy::{Permit, Run, Subject};
use crate::skill::Snapshot;

/// Linux takes 128 KiB an argument, and usually 2 MiB in all.
const MAX_ARG_BYTES: usize = (128 << 10) - 1;
const MAX_ARGS_BYTES: usize = 1 << 20;

/// What a caller may choose about one run. None of it can grant anything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(super) args: Vec<String>,
    pub(super) timeout: Option<Duration>,
}

impl RunOptions {
    /// No arguments, and the operator's timeout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds arguments. The script gets them literally; no shell sees them.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Shortens the time that the script may run. It cannot lengthen it.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub(super) fn checked(self) -> Result<Self, Error> {
        let remedy = "pass such data in a file of the workspace";
        // Each argument also costs a pointer and a terminator.
        let total: usize = self.args.iter().map(|arg| arg.len() + 9).sum();
        if self.args.iter().any(|arg| arg.contains('\0')) {
            Err(Error::usage("an argument contains a NUL byte", remedy))
        } else if total > MAX_ARGS_BYTES || self.args.iter().any(|arg| arg.len() > MAX_ARG_BYTES) {
            Err(Error::usage("an argument is longer than 128 KiB, or all together longer than 1 MiB", remedy))
        } else {
            Ok(self)
        }
    }
}

/// How a script ended, and what it printed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunResult {
    /// Its standard output, up to `scripts.maxOutputBytes`.
    pub stdout: Vec<u8>,
    /// Its standard error, up to the same.
    pub stderr: Vec<u8>,
    /// Its exit code, unless it was killed.
    pub exit_code: Option<i32>,
    /// The signal that killed it, unless that was for its timeout.
    pub signal: Option<i32>,
    /// Whether it was killed at its timeout.
    pub timed_out: bool,
    /// Whether either stream was cut.
    pub truncated: bool,
    /// The sandbox tier that confined it.
    pub tier: &'static str,
}

impl RunResult {
    pub(crate) fn ending(&self) -> String {
        match (self.exit_code, self.signal) {
            (Some(code), _) => format!("exited with code {code}"),
            (_, Some(signal)) => format!("was killed by signal {signal}"),
            _ => "timed out".into(),
        }
    }
}

impl From<Outcome> for RunResult {
    fn from(outcome: Outcome) -> Self {
        let (exit_code, signal) = match outcome.exit {
            Exit::Code(code) => (Some(code), None),
            Exit::Signal(signal) => (None, Some(signal)),
            Exit::TimedOut => (None, None),
        };
        let Outcome { stdout, stderr, truncated, tier, exit, .. } = outcome;
        Self {
            stdout,
            stderr,
            exit_code,
            signal,
            timed_out: exit == Exit::TimedOut,
            truncated,
            tier: tier.name(),
        }
    }
}

impl Serialize for RunResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut value = json!({
            "stdout": String::from_utf8_lossy(&self.stdout),
            "stderr": String::from_utf8_lossy(&self.stderr),
            "exitCode": self.exit_code,
            "timedOut": self.timed_out,
            "truncated": self.truncated,
            "sandbox": { "tier": self.tier },
        });
        if let (Some(signal), Some(members)) = (self.signal, value.as_object_mut()) {
            members.insert("signal".into(), signal.into());
        }
        value.serialize(serializer)
    }
}

/// A run that is allowed and ready to start.
pub(super) struct Job {
    profile: Profile,
    dir: RunDir,
}

impl Job {
    pub(super) fn prepare(
        permit: Permit<Run>,
        subject: &Subject,
        workspace: Option<&Path>,
    ) -> Result<Self, Error> {
        let snapshot = &subject.inspection.snapshot;
        let run = permit.redeem(snapshot).map_err(Error::Skill)?;
        let skill_dir = &subject.skill.folder.canonical;
        let script = skill_dir.join(run.script.path.as_path());

        let toolchain = Toolchain::find();
        let source = snapshot.reader().and_then(|reader| reader.read(&run.script)).map_err(Error::Skill)?;
        let (interpreter, options) = toolchain.interpreter_for(&run.script, &source).map_err(Error::Start)?;
        let dir = RunDir::create().map_err(|error| Error::sandbox(&error))?;
        let copy = dir.path().join("skill");
        stage::copy(snapshot, &run.files, &copy)?;

        let cwd = workspace.map_or(Ok(script.parent().unwrap_or(skill_dir).into()), workspace_folder)?;
        let mut profile = Profile::new(&interpreter.program, cwd);
        profile.args = options
            .into_iter()
            .map(OsString::from)
            .chain([script.into()])
            .chain(run.args.into_iter().map(OsString::from))
            .collect();
        profile.limits = run.limits;

        toolchain.provide(&interpreter, &mut profile);
        for (path, access) in run.paths {
            refuse_within_skill(&path.canonical, access, skill_dir)?;
            profile.grant(path, access);
        }
        // The copy takes the place of the real folder, so a workspace that holds the skill shows
        // the script no more of it, and paths in output are those that the user knows.
        let found = resolve(&subject.skill.folder.path).ok().filter(|found| found.canonical == *skill_dir);
        let moved = || Error::Skill(crate::skill::changed("the skill's folder", &"it has moved"));
        profile.substitute(found.ok_or_else(moved)?, copy);

        let scratch = dir.scratch().into_os_string();
        let defaults = [
            ("HOME", scratch.clone()),
            ("TMPDIR", scratch),
            ("USER", "sandbox".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        profile.env.extend(defaults.map(|(name, value)| (name.to_owned(), value)));
        profile.env.extend(
            run.variables.into_iter().filter_map(|name| std::env::var_os(&name).map(|value| (name, value))),
        );
        profile.env.insert("SKILL_DIR".into(), skill_dir.into());
        if run.script.path.extension() == "py" && imports_from_skill_folder(&source, snapshot) {
            profile.env.entry("PYTHONPATH".into()).or_insert(skill_dir.into());
        }
        Ok(Self { profile, dir })
    }

    pub(super) fn interpreter(&self) -> String {
        self.profile.program.to_string_lossy().into()
    }

    pub(super) fn run(self, sandbox: &Sandbox) -> Result<RunResult, Error> {
        sandbox.run(&self.profile, self.dir).map(RunResult::from).map_err(|error| Error::sandbox(&error))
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

fn workspace_folder(workspace: &Path) -> Result<std::path::PathBuf, Error> {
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
