//! A skill's dependencies: installed in the sandbox, into a folder outside its hashed files.

mod node;
mod python;

use std::ffi::OsString;
use std::fs;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_base::temp_folder::OwnFolder;
use skillbridge_base::words::excerpt;
use skillbridge_base::{files, http, text};
use skillbridge_policy::is_private;
use skillbridge_runtime::{Error, Request, RunOptions, RunResult, WorkDirs};
use skillbridge_skill::ledger::Environment;
use skillbridge_skill::{SkillPath, slug};

use super::into_error;
use super::scratch::{Scratch, state, unwritable};
use super::source::without_password;

const MAX_FILE_BYTES: u64 = 16 << 20;
const SHOWN_LINES: usize = 6;

/// Why an [`Installer`] failed. An [`Error`] of the workbench is passed on as it is.
pub type InstallerError = Box<dyn std::error::Error + Send + Sync>;

/// Installs one kind of dependency.
pub trait Installer: std::fmt::Debug + Send + Sync {
    /// The installer's name, such as `pip` or `npm`.
    fn kind(&self) -> &str;

    /// Whether the skill in this folder has dependencies of this kind. This must not run any of the skill's code.
    fn detect(&self, skill: &Path) -> bool;

    /// Fills the workbench's folder, and declares how scripts find the packages there. On failure, nothing is
    /// installed.
    fn install(&self, workbench: &mut Workbench) -> Result<(), InstallerError>;
}

pub(super) fn built_in() -> Vec<Arc<dyn Installer>> {
    vec![Arc::new(node::Npm), Arc::new(python::Pip::default())]
}

/// Installs Python packages for one skill, in the sandbox and as wheels, into a new folder of the state folder.
pub fn install_packages(
    request: &mut Request,
    skill: (&str, &Path),
    packages: &[String],
    index_hosts: &[String],
) -> Result<Environment, Error> {
    let (scratch, pip) = (Scratch::new().map_err(into_error)?, Arc::new(python::Pip(packages.into())));
    let built = build(request, &[pip], skill, index_hosts, &scratch)?;
    built.keep().map(|()| built.environment).map_err(into_error)
}

/// An empty folder, and a sandbox in which a program can write only there.
#[derive(Debug)]
pub struct Workbench<'a> {
    request: &'a mut Request,
    skill: &'a Path,
    work_dirs: WorkDirs,
    hosts: Vec<String>,
    environment: &'a mut Environment,
    /// The folder's name within the environment.
    part: PathBuf,
}

impl Workbench<'_> {
    /// The scanned copy of the skill, for the installer to read. Sandboxed programs cannot see it.
    pub fn skill(&self) -> &Path {
        self.skill
    }

    /// The folder in which programs start. It is moved afterwards, and the skill's scripts can read all of it.
    pub fn folder(&self) -> &Path {
        &self.work_dirs.folder
    }

    /// Sets a variable for the installer's programs. The skill's scripts do not get it.
    pub fn env(&mut self, name: impl Into<String>, value: impl Into<OsString>) {
        self.work_dirs.env.push((name.into(), value.into()));
    }

    /// Lets programs reach the server at this URL, within the policy. The URL must be the operator's, and never the skill's.
    #[expect(clippy::disallowed_methods, reason = "no permit: it looks up the operator's package index")]
    pub fn allow_index(&mut self, url: &str) -> Result<(), InstallerError> {
        let parsed = http::parse_url(url);
        let endpoint = parsed
            .as_ref()
            .and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?)));
        let endpoint = endpoint.ok_or_else(|| {
            format!("the index `{}` is no http or https URL", excerpt(&without_password(url)))
        })?;
        // A company's own index often has a private address, which the grant must name explicitly.
        let private =
            endpoint.to_socket_addrs().into_iter().flatten().filter(|address| is_private(address.ip()));
        self.hosts.extend(private.map(|address: SocketAddr| address.to_string()).chain([endpoint]));
        Ok(())
    }

    /// Runs a program in the sandbox, through the gate, for up to five minutes. Any exit code but 0 is an error.
    pub fn run(&mut self, program: &str, args: &[&str]) -> Result<RunResult, Error> {
        let options = RunOptions::new().args(args.iter().copied());
        let result = self.request.run_in(self.work_dirs.clone(), &self.hosts, program, options)?;
        if result.exit_code == Some(0) {
            return Ok(result);
        }
        let message =
            String::from_utf8_lossy(if result.stderr.is_empty() { &result.stdout } else { &result.stderr });
        let lines: Vec<_> = message.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = lines.iter().skip(lines.len().saturating_sub(SHOWN_LINES)).map(|line| excerpt(line));
        let message = format!("{program} {}: {}", result.ending(), last.collect::<Vec<_>>().join(" | "));
        let remedy = match result.denials.iter().find(|denial| denial.kind == "host") {
            Some(denial) if self.hosts.contains(&denial.target) => {
                format!("policy keeps it from the index: {}", denial.hint)
            }
            Some(denial) => format!(
                "it was kept from {0}; if the index keeps its files there, add --index-host {0}",
                denial.target
            ),
            None => {
                "check the package index and the versions; a package that must be built cannot be installed"
                    .into()
            }
        };
        Err(Error::Store(Problem::new("dependencies.failed", message, remedy)))
    }

    /// Puts a folder of the workbench at the start of a list such as `PYTHONPATH`, for the skill's scripts.
    pub fn prepend_path(&mut self, variable: &str, folder: &str) -> Result<(), InstallerError> {
        let path = self.within(folder)?;
        self.environment.paths.push((variable.into(), path));
        Ok(())
    }

    /// Makes a folder of the workbench appear to the skill's scripts at the top of the skill.
    pub fn link(&mut self, folder: &str) -> Result<(), InstallerError> {
        let path = self.within(folder)?;
        self.environment.links.push((path.file_name().unwrap_or_default().to_string_lossy().into(), path));
        Ok(())
    }

    fn within(&self, folder: &str) -> Result<PathBuf, String> {
        Ok(self.part.join(SkillPath::parse(folder).map_err(|problem| problem.message)?.as_path()))
    }

    /// Copies the operator's CA certificates into the workbench, since the sandbox may hide the original file.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    fn certificates(&mut self, file: Option<String>, variables: &[&str]) -> Result<(), InstallerError> {
        let Some(file) = file.filter(|file| Path::new(file).is_file()) else { return Ok(()) };
        let pem = String::from_utf8_lossy(&files::read(file.as_ref(), MAX_FILE_BYTES)?).into_owned();
        // The file may also hold a private key.
        let blocks = pem.split_inclusive("-----END CERTIFICATE-----");
        let public = blocks.filter_map(|block| block.get(block.rfind("-----BEGIN CERTIFICATE-----")?..));
        let copy = self.folder().join("authorities.crt");
        fs::write(&copy, public.collect::<Vec<_>>().join("\n") + "\n")?;
        for name in variables {
            self.env(*name, &copy);
        }
        Ok(())
    }
}

/// Reads a text file of a staged skill, or one of the operator's settings files.
#[expect(
    clippy::disallowed_methods,
    reason = "no permit: the lists of packages are shown before the gate decides, and installing them needs one"
)]
fn read(file: &Path) -> Option<String> {
    Some(text::unix_lines(&text::decode(&files::read(file, MAX_FILE_BYTES).ok()?).text).into_owned())
}

/// An environment that is still in the scratch folder.
pub(super) struct Built {
    pub(super) environment: Environment,
    folder: PathBuf,
}

impl Built {
    pub(super) fn keep(&self) -> Result<(), Problem> {
        let (state, to) = (state()?, self.environment.folder().unwrap_or_default());
        to.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::rename(&self.folder, &to))
            .map_err(unwritable(&state))
    }

    pub(super) fn discard(&self) {
        if let Some(folder) = self.environment.folder() {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

pub(super) fn build(
    request: &mut Request,
    installers: &[Arc<dyn Installer>],
    (name, skill): (&str, &Path),
    hosts: &[String],
    scratch: &Scratch,
) -> Result<Built, Error> {
    let top = scratch.folder().map_err(into_error)?;
    let mut environment = Environment {
        name: top.file_name().unwrap_or_default().to_string_lossy().into(),
        ..Environment::default()
    };
    for (number, installer) in installers.iter().enumerate().filter(|(_, installer)| installer.detect(skill))
    {
        let part = PathBuf::from(format!("{number}-{}", slug(installer.kind())));
        let folder = top.join(&part);
        let folder = OwnFolder::create(folder.clone()).map_err(unwritable(&folder)).map_err(into_error)?;
        let work_dirs = WorkDirs::new(folder, None);
        let failed = |why: &dyn std::fmt::Display| {
            format!("cannot install the {} dependencies of `{name}`: {why}", installer.kind())
        };
        let result = installer.install(&mut Workbench {
            request,
            skill,
            work_dirs,
            hosts: hosts.to_vec(),
            environment: &mut environment,
            part,
        });
        result.map_err(|error| match error.downcast::<Error>().map(|error| *error) {
            Ok(Error::Store(problem)) => Error::Store(problem.clone().with_message(failed(&problem.message))),
            Ok(error) => error,
            Err(other) => into_error(Problem::new(
                "dependencies.failed",
                failed(&other),
                "install the skill without --deps, or have its author mend that",
            )),
        })?;
    }
    Ok(Built { environment, folder: top })
}
