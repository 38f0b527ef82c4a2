//! Which files an interpreter needs.
//!
//! A workspace can hold a virtual environment whose links and `pyvenv.cfg` point anywhere. So a
//! path is granted only if it is a native program, or part of what is plainly an installation.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use skillbridge_base::{files, places};
use skillbridge_sandbox::{Link, Resolved, is_system_path, resolve};

use super::{family, is_python};

/// The parts of an installation. The folder that holds them may hold a project too.
const PARTS: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"];

#[derive(Clone, Debug)]
pub struct Interpreter {
    /// The path as it was found. Python learns its virtual environment from this path, not from its target.
    pub program: PathBuf,
    /// The options that go before the script's path.
    pub(crate) options: Vec<String>,
    pub(crate) readable: Vec<Resolved>,
    pub(crate) links: Vec<Link>,
    pub(super) env: Vec<(String, OsString)>,
}

impl Interpreter {
    /// A program that needs nothing but what the run already sees.
    pub(crate) fn bare(program: PathBuf) -> Self {
        Self { program, options: Vec::new(), readable: Vec::new(), links: Vec::new(), env: Vec::new() }
    }

    /// The interpreter at an absolute path. A relative path would depend on the working directory, which may
    /// be a stranger's.
    pub(super) fn at(program: &Path) -> Option<Self> {
        let real = resolve(program).ok().filter(|_| program.is_absolute())?;
        // Volta's one binary picks a program by the name that it is called by, from a home folder.
        if !is_program(&real.canonical) || real.canonical.ends_with("volta-shim") {
            return None;
        }
        let name = real.canonical.file_name()?.to_str()?.to_owned();
        let mut interpreter = Self { links: real.links.clone(), ..Self::bare(program.into()) };
        if !is_system_path(&real.canonical) {
            interpreter.add_installation(real.canonical.ancestors().nth(2)?, family(&name));
            if !interpreter.readable.iter().any(|part| real.canonical.starts_with(&part.canonical)) {
                interpreter.readable.push(real);
            }
        }
        if is_python(&name) {
            interpreter.add_python_packages();
        }
        Some(interpreter)
    }

    /// A program in a `node_modules`, all of which it may then read.
    pub(super) fn in_package(program: &Path) -> Option<Self> {
        let real = resolve(program).ok().filter(|real| program.is_absolute() && real.canonical.is_file())?;
        let packages = real.canonical.ancestors().filter(|folder| folder.ends_with("node_modules")).last()?;
        let readable =
            resolve(packages).into_iter().filter(|packages| !is_system_path(&packages.canonical)).collect();
        Some(Self { links: real.links, readable, ..Self::bare(program.into()) })
    }

    /// An executable file, and nothing beside it.
    pub(super) fn alone(program: &Path) -> Option<Self> {
        program.metadata().ok().filter(|found| found.is_file() && files::is_executable(found))?;
        let real = resolve(program).ok().filter(|_| program.is_absolute())?;
        Some(Self { links: real.links.clone(), readable: vec![real], ..Self::bare(program.into()) })
    }

    pub(super) fn in_system(program: &Path) -> Option<Self> {
        let real = resolve(program).ok()?;
        (is_system_path(program) && is_system_path(&real.canonical)).then(|| Self::at(program))?
    }

    /// Whether any part of it, or any link on the way to it, lies in one of these canonical folders.
    pub(super) fn lies_in(&self, folders: &[PathBuf]) -> bool {
        let parts =
            self.readable.iter().map(|part| &part.canonical).chain(self.links.iter().map(|link| &link.path));
        parts.chain([&self.program]).any(|path| folders.iter().any(|folder| path.starts_with(folder)))
    }

    pub(super) fn is_environment(&self) -> bool {
        self.environment().is_some()
    }

    /// Its virtual environment.
    pub(crate) fn environment(&self) -> Option<&Path> {
        self.env.iter().find(|(name, _)| name == "VIRTUAL_ENV").map(|(_, folder)| folder.as_ref())
    }

    pub(super) fn add_installation(&mut self, prefix: &Path, family: &str) {
        let Ok(prefix) = prefix.canonicalize() else { return };
        let libraries = libraries(&prefix, family);
        // These two hold far more than an installation: `~/.local/share` has the user's keyrings.
        let shared = places::home()
            .and_then(|home| home.canonicalize().ok())
            .is_some_and(|home| prefix == home || prefix == home.join(".local"));
        if shared {
            self.add(&prefix, libraries);
        } else if !libraries.is_empty() || prefix.join("conda-meta").is_dir() {
            self.add(&prefix, PARTS.iter().map(|part| prefix.join(part)));
        }
    }

    fn add_python_packages(&mut self) {
        let environment = self.program.ancestors().nth(2).map(Path::to_owned);
        if let Some((config, environment)) =
            environment.and_then(|folder| Some((read_small(&folder.join("pyvenv.cfg"))?, folder)))
        {
            self.add_installation(&environment, "py");
            // An environment made with `--copies` has no link to the Python that it came from.
            let setting = |line: &str| {
                line.split_once('=')
                    .filter(|(key, _)| key.trim() == "home")
                    .map(|(_, home)| PathBuf::from(home.trim()))
            };
            let base = config.lines().find_map(setting).and_then(|home| Some(home.parent()?.to_owned()));
            if let Some(base) = base.filter(|base| {
                libraries(base, "python").iter().any(|library| library.join("os.py").is_file())
            }) {
                self.add_installation(&base, "python");
            }
            self.env.push(("VIRTUAL_ENV".into(), environment.into()));
        } else if let Some(local) = places::home().and_then(|home| home.join(".local").canonicalize().ok()) {
            // Where `pip install --user` puts packages. The script's HOME would not lead there.
            let libraries = libraries(&local, "python");
            if !libraries.is_empty() {
                self.add(&local, libraries);
                self.env.push(("PYTHONUSERBASE".into(), local.into()));
            }
        }
    }

    /// A part that is a link to somewhere else is left out.
    fn add(&mut self, prefix: &Path, parts: impl IntoIterator<Item = PathBuf>) {
        let parts = parts.into_iter().filter_map(|part| resolve(&part).ok());
        let is_part = |path: &Path| PARTS.iter().any(|part| path.starts_with(prefix.join(part)));
        self.readable
            .extend(parts.filter(|part| is_part(&part.canonical) && !is_system_path(&part.canonical)));
    }
}

/// The entries of `lib` that belong to a family, such as `python3.12`, `libpython3.so` or `node_modules`.
fn libraries(prefix: &Path, family: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let belongs =
        |name: &str| !family.is_empty() && name.strip_prefix("lib").unwrap_or(name).starts_with(family);
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(belongs))
        .map(|entry| entry.path())
        .collect()
}

/// Outside the system's folders only a native program counts, since a script may hold secrets.
fn is_program(path: &Path) -> bool {
    let is_native = || {
        let mut magic = [0; 4];
        fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
    };
    path.is_file() && (is_system_path(path) || !cfg!(target_os = "linux") || is_native())
}

pub(super) fn read_small(path: &Path) -> Option<String> {
    String::from_utf8(files::read(path, 64 << 10).ok()?).ok()
}
