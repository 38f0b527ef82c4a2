//! Adds skillbridge's MCP server and hook to an agent's configuration.

mod formats;
mod merge;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillbridge_base::agents::{self, AGENTS, Agent, ConfigFormat};
use skillbridge_base::files::{self, ReadError};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::did_you_mean;
use skillbridge_runtime::Error;

pub(crate) use self::formats::{BLOCK_ON_FAILURE, OURS};
use self::formats::{Invocation, SERVER};
pub(crate) use self::merge::toml_texts;
use crate::hook::Flag;

const MAX_FILE_BYTES: u64 = 64 << 20;
const ENABLE_SCRIPTS: &str = "--enable-scripts";
const WORKSPACE: &str = "--workspace";

const GENERIC_NOTE: &str = "Most MCP clients take this block. With no hook, the skills that an agent loads itself do not pass the gate.";
const REPLACED_NOTE: &str = "The flags of the earlier set-up have been replaced by these.";
const WORKERS_NOTE: &str =
    "A worker starts only with an entry in policy: `skillbridge policy suggest --worker NAME` drafts one.";
const NO_SCRIPTS_NOTE: &str = "Skills' scripts run only if policy switches them on, and then get no folder of yours. \
    With --enable-scripts they run in the sandbox, with the agent's working directory as workspace.";
const NO_WORKSPACE_NOTE: &str =
    "It has no working directory, so scripts get no folder of yours unless you pass --workspace DIR.";
const PATH_NOTE: &str = "A project's files name skillbridge without its folder, and this one is not on your PATH. \
    Put it there, or the hook will stop every command.";
const REPLACEABLE_NOTE: &str = "This binary, or a folder above it, is not root's alone, so a user could replace it. \
    Install it in a place such as /usr/local/bin, and run that copy.";
const WRITE_NOTE: &str = "--write merges this into those files.";

/// The agent that is being set up.
pub struct Target {
    /// `None` for an unknown agent, which gets a generic block to paste.
    known: Option<(&'static Agent, &'static agents::Setup)>,
    /// Whether to merge into the agent's files, rather than show the new entries alone.
    merges: bool,
}

/// The skill that tells an agent how to use workers.
#[derive(Clone, Copy)]
pub struct CoordinatorSkill {
    pub name: &'static str,
    pub text: &'static str,
}

/// Every file has been merged in memory before any is written.
pub struct Plan {
    pub files: Vec<PlannedFile>,
    /// What the user still has to do, or should know.
    pub notes: Vec<&'static str>,
}

pub struct PlannedFile {
    pub path: PathBuf,
    /// The entries that are merged in, or a string for a whole file.
    pub config: Value,
    /// The file as it will be.
    pub text: String,
    old_text: String,
}

impl Target {
    pub fn new(name: &str, merges: bool) -> Result<Self, Error> {
        let known = agents::find(name).and_then(|agent| Some((agent, agent.setup.as_ref()?)));
        if known.is_none() && merges {
            let names = AGENTS.iter().filter(|agent| agent.setup.is_some()).map(|agent| agent.name);
            let remedy = did_you_mean(name, names)
                .unwrap_or("leave out --write, and paste the block into its MCP configuration".into());
            return Err(Error::usage(format!("skillbridge does not know the files of `{name}`"), remedy));
        }
        Ok(Self { known, merges })
    }

    /// The flags to write into the configuration. Paths become absolute, since the agent starts our
    /// commands elsewhere. A workspace of `.` stays, so that it follows the agent's working directory.
    pub fn flags(&self, mut flags: Vec<Flag>, has_scripts: bool, cwd: &Path) -> Vec<Flag> {
        let has_cwd = self.known.is_none_or(|(_, setup)| setup.mcp_file.in_project.is_some());
        let agents_cwd = Flag { name: WORKSPACE, value: Some(".".into()) };
        if has_scripts && !has_flag(&flags, ENABLE_SCRIPTS) {
            flags.push(Flag { name: ENABLE_SCRIPTS, value: None });
        }
        if has_scripts && has_cwd && !has_flag(&flags, WORKSPACE) {
            flags.push(agents_cwd.clone());
        }
        flags
            .into_iter()
            .map(|flag| if has_cwd && flag == agents_cwd { flag } else { flag.within(cwd) })
            .collect()
    }

    /// Without a `project`, the plan is for the user's own configuration. With `workers`, the server offers them.
    pub fn plan(
        &self,
        flags: &[Flag],
        project: Option<&Path>,
        workers: Option<CoordinatorSkill>,
    ) -> Result<Plan, Error> {
        // A team commits a project's files, so they must hold no path of this user's.
        let shared =
            project.filter(|_| self.known.is_some_and(|(_, setup)| setup.mcp_file.in_project.is_some()));
        let flags: &[Flag] = &Vec::from_iter(
            flags.iter().map(|flag| shared.map_or(flag.clone(), |project| flag.portable(project))),
        );
        let binary = if shared.is_some() { SERVER.into() } else { own_path()? };
        let invocation = Invocation {
            binary: &binary,
            flags: flags.iter().flat_map(Flag::words).collect(),
            has_workers: workers.is_some(),
        };
        let mut configs = match self.known {
            Some((agent, setup)) => invocation
                .files(agent, setup, project)
                .ok_or_else(|| Error::usage("there is no home folder", "set HOME"))?,
            None => vec![("mcp.json".into(), invocation.server(ConfigFormat::McpOnly))],
        };
        if let Some((skill, folder)) = workers.zip(self.skill_folder(project)) {
            configs.push((folder.join(skill.name).join("SKILL.md"), skill.text.into()));
        }
        let files = configs.into_iter().map(|(path, config)| PlannedFile::new(path, config, self.merges));
        let files = files.collect::<Result<Vec<_>, _>>()?;

        let has_scripts = has_flag(flags, ENABLE_SCRIPTS);
        let notes = [
            (true, self.known.map_or(GENERIC_NOTE, |(_, setup)| setup.note)),
            (files.iter().any(|file| file.is_changed() && file.old_text.contains(SERVER)), REPLACED_NOTE),
            (shared.is_some() && !is_on_path(), PATH_NOTE),
            (workers.is_some(), WORKERS_NOTE),
            (!has_scripts, NO_SCRIPTS_NOTE),
            (has_scripts && !has_flag(flags, WORKSPACE), NO_WORKSPACE_NOTE),
            (!self.merges && self.known.is_some(), WRITE_NOTE),
        ];
        Ok(Plan {
            files,
            notes: notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect(),
        })
    }

    /// The agent's organisation-wide settings, from which a user cannot remove the hook.
    pub fn plan_managed(&self, flags: &[Flag]) -> Result<Plan, Error> {
        let binary = own_path()?;
        let invocation = Invocation {
            binary: &binary,
            flags: flags.iter().flat_map(Flag::words).collect(),
            has_workers: false,
        };
        let found = self
            .known
            .and_then(|(agent, setup)| Some((invocation.managed_files(agent, setup)?, setup.managed?.note)));
        let (configs, note) = found.ok_or_else(|| {
            let known = AGENTS
                .iter()
                .filter(|agent| agent.setup.as_ref().is_some_and(|setup| setup.managed.is_some()));
            let remedy = format!("name one of {}", Vec::from_iter(known.map(|agent| agent.name)).join(", "));
            Error::usage("skillbridge knows no organisation-wide settings of that agent", remedy)
        })?;
        let files = configs.into_iter().map(|(path, config)| PlannedFile::new(path, config, self.merges));
        let notes = [
            (true, note),
            (is_replaceable(binary.as_ref()), REPLACEABLE_NOTE),
            (!has_flag(flags, ENABLE_SCRIPTS), NO_SCRIPTS_NOTE),
            (!self.merges, WRITE_NOTE),
        ];
        let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note);
        Ok(Plan { files: files.collect::<Result<_, _>>()?, notes: notes.collect() })
    }

    fn skill_folder(&self, project: Option<&Path>) -> Option<PathBuf> {
        let Some((_, setup)) = self.known else { return Some(PathBuf::new()) };
        Some(
            project
                .map(PathBuf::from)
                .or_else(places::home)?
                .join(setup.skill_folder?.path(project.is_none())),
        )
    }
}

impl PlannedFile {
    fn new(path: PathBuf, config: Value, merges: bool) -> Result<Self, Error> {
        let old_text = if merges { read(&path)? } else { String::new() };
        let is_toml = path.extension().is_some_and(|extension| extension == "toml");
        let text = match &config {
            Value::Object(entries) if is_toml => merge::toml(&old_text, entries),
            Value::Object(entries) => merge::json(&old_text, entries),
            // The user's own version of a whole file is kept.
            Value::String(text) if old_text.is_empty() || old_text.starts_with(OURS) => Ok(text.clone()),
            _ => Ok(old_text.clone()),
        };
        Ok(Self { text: text.map_err(|error| cannot_merge(&path, error))?, path, config, old_text })
    }

    pub fn is_changed(&self) -> bool {
        self.text != self.old_text
    }

    pub fn write(&self) -> Result<(), Error> {
        files::replace(&self.path, self.text.as_bytes())
            .map_err(|error| cannot_merge(&self.path, format!("cannot write it: {error}")))
    }
}

fn has_flag(flags: &[Flag], name: &str) -> bool {
    flags.iter().any(|flag| flag.name == name)
}

fn own_path() -> Result<String, Error> {
    let path = link_on_path().or(std::env::current_exe().ok());
    let text = path.and_then(|path| path.into_os_string().into_string().ok());
    text.ok_or_else(|| Error::usage("this program's path is not UTF-8", "install it elsewhere"))
}

#[cfg(unix)]
fn is_replaceable(binary: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let real = files::real(binary);
    let mut places = binary.ancestors().chain(real.ancestors()).filter_map(|path| path.metadata().ok());
    places.any(|place| place.uid() != 0 || place.mode() & 0o002 != 0)
}

#[cfg(not(unix))]
fn is_replaceable(_: &Path) -> bool {
    false
}

/// Where `PATH` has this program. A link there outlasts an upgrade, and its target may not.
fn link_on_path() -> Option<PathBuf> {
    let own = std::env::current_exe().ok()?;
    candidates_on_path().into_iter().find(|path| path.canonicalize().is_ok_and(|real| real == own))
}

/// Whether `PATH` has this program, or the npm launcher that was installed with it.
fn is_on_path() -> bool {
    let Ok(own) = std::env::current_exe() else { return false };
    let is_own_launcher = |real: &Path| {
        real.ends_with("node_modules/skillbridge/bin/skillbridge")
            && real.ancestors().nth(3).is_some_and(|modules| own.starts_with(modules))
    };
    let mut found = candidates_on_path().into_iter().filter_map(|path| path.canonicalize().ok());
    found.any(|real| real == own || is_own_launcher(&real))
}

fn candidates_on_path() -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let absolute = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    absolute.map(|folder| folder.join(SERVER)).collect()
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
fn read(file: &Path) -> Result<String, Error> {
    match files::read(file, MAX_FILE_BYTES) {
        Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::NotFound && !file.is_symlink() => {
            Ok(String::new())
        }
        Err(error) => Err(cannot_merge(file, format!("cannot read it: {error}"))),
        Ok(bytes) => String::from_utf8(bytes).map_err(|_| cannot_merge(file, "it is not UTF-8")),
    }
}

fn cannot_merge(file: &Path, why: impl std::fmt::Display) -> Error {
    let remedy = "mend the file; or leave out --write, and paste the block in yourself";
    Error::Usage(Problem::new("setup.cannot_merge", why, remedy).at(file))
}
