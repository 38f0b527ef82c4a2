//! Chooses the interpreter for a script, and what of this machine it needs to start.
//!
//! All of it is found by reading files. Nothing is run to ask, because a workspace can supply a
//! virtual environment, and a version manager's shim obeys files in the working directory.

mod installation;
mod search;
mod shebang;
mod toolchains;
mod typescript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_sandbox::{SYSTEM_PATH, is_system_path};
use skillbridge_skill::File;

pub(crate) use self::installation::Interpreter;
use self::shebang::Shebang;

/// The user's own Python and Node. Every script gets both, since shell scripts call them by name.
pub struct Toolchain {
    pub python: Option<Interpreter>,
    pub node: Option<Interpreter>,
    /// uv, and for a repository's commands and a worker the other package managers and compilers.
    tools: Vec<Interpreter>,
    /// Whether a stranger may have chosen the program. If so, the run is not granted the program's path.
    is_foreign: bool,
    /// No interpreter comes from these folders, and no file in them chooses one.
    closed: Vec<PathBuf>,
}

impl Toolchain {
    pub fn find() -> Self {
        Self::outside(&[])
    }

    pub(super) fn outside(closed: &[PathBuf]) -> Self {
        let on_path = |name| search::on_path_outside(name, closed);
        let active = search::active_environment().filter(|python| !python.lies_in(closed));
        Self {
            python: active.or_else(|| on_path("python3")).or_else(|| on_path("python")),
            node: on_path("node").or_else(|| on_path("nodejs")),
            tools: ["uv", "uvx"].into_iter().filter_map(on_path).collect(),
            closed: closed.into(),
            is_foreign: false,
        }
    }

    /// For a command in `cwd` of the repository at `top`, whose own Python goes before the user's.
    pub(super) fn of_repository(cwd: &Path, top: &Path) -> Self {
        let (usual, mut tools) = (Self::find(), Interpreter::toolchains(cwd, top));
        let own = tools.extract_if(.., |tool| tool.is_environment()).next();
        Self { python: own.or(usual.python), tools, is_foreign: true, ..usual }
    }

    pub(super) fn of_worker() -> Self {
        Self { tools: Interpreter::installed_tools(), ..Self::find() }
    }

    /// The interpreter, with the options that go before the script's path.
    pub(super) fn interpreter_for(&self, script: &File, source: &[u8]) -> Result<Interpreter, Problem> {
        let extension = script.path.extension();
        let shebang = Shebang::parse(source);
        if matches!(extension.as_str(), "ts" | "mts" | "cts" | "tsx") {
            let named = shebang
                .filter(|shebang| matches!(shebang.name(), "bun" | "deno"))
                .and_then(|shebang| self.named_by(shebang));
            return named
                .or_else(|| typescript::runner(self.node.as_ref(), &self.closed))
                .ok_or_else(|| missing(script.path.as_str(), "bun, tsx, or Node 22.6 or later"));
        }
        let by_extension = match extension.as_str() {
            "py" => Some("python"),
            "js" | "mjs" | "cjs" => Some("node"),
            "sh" | "bash" => Some("bash"),
            _ => None,
        };
        // A launcher such as `uv run` would need the network, and the extension says enough.
        let shebang = shebang.filter(|shebang| extension != "py" || is_python(shebang.name()));
        let Some(shebang) = shebang.or_else(|| by_extension.map(Shebang::naming)) else {
            let message =
                format!("`{}` has no `#!` line, and its extension names no interpreter", script.path);
            return Err(Problem::new(
                "script.no_interpreter",
                message,
                "give it a `#!` line, or end its name in .py, .js, .ts, .sh or .wasm",
            ));
        };
        let name = format!("`{}`", excerpt(shebang.name()));
        self.named_by(shebang).ok_or_else(|| missing(script.path.as_str(), &name))
    }

    fn named_by(&self, shebang: Shebang) -> Option<Interpreter> {
        // A path outside the system's folders is never taken from a skill, as it would be granted.
        let in_system = || Interpreter::in_system(shebang.program.as_ref());
        let mut interpreter = self
            .own(shebang.name())
            .or_else(in_system)
            .or_else(|| search::on_path_outside(shebang.name(), &self.closed))
            .or_else(|| self.python.clone().filter(|_| is_python(shebang.name())))?;
        interpreter.env.extend(shebang.env.into_iter().map(|(name, value)| (name, value.into())));
        interpreter.options = shebang.options;
        Some(interpreter)
    }

    fn own(&self, name: &str) -> Option<Interpreter> {
        match name {
            "python" | "python3" => self.python.clone(),
            "node" | "nodejs" => self.node.clone(),
            _ => self.python.clone().filter(|python| is_python(name) && python.is_environment()),
        }
    }

    /// The program that a command starts. A relative path starts at `cwd`.
    pub(super) fn program(&self, name: &str, cwd: &Path) -> Result<Interpreter, Problem> {
        let found = if name.contains('/') {
            let path: PathBuf = cwd.join(name).components().collect();
            Interpreter::at(&path)
                .filter(|_| !self.is_foreign)
                .or_else(|| path.is_file().then(|| Interpreter::bare(path)))
        } else {
            // Such as an environment's `pytest`, or nvm's `npm`.
            let beside = self.python.iter().chain(&self.node).map(|own| own.program.with_file_name(name));
            let beside = || {
                beside.filter(|path| !is_system_path(path)).find(|path| path.is_file()).map(Interpreter::bare)
            };
            let tool = || self.tools.iter().find(|tool| tool.program.ends_with(name)).cloned();
            self.own(name).or_else(tool).or_else(beside).or_else(|| search::on_path(name))
        };
        found.ok_or_else(|| {
            Problem::new("command.not_found", format!("`{}` was not found", excerpt(name)), INSTALL_IT)
        })
    }

    pub(super) fn with<'a>(&'a self, chosen: &'a Interpreter) -> impl Iterator<Item = &'a Interpreter> {
        self.python.iter().chain(&self.node).chain(&self.tools).chain([chosen])
    }

    /// The variables by which the interpreters are found, and find their packages.
    pub(super) fn environment(&self, chosen: &Interpreter) -> Vec<(String, OsString)> {
        let system: Vec<PathBuf> = std::env::split_paths(SYSTEM_PATH).collect();
        let installed = self.with(chosen).filter(|interpreter| !interpreter.readable.is_empty());
        let mut folders: Vec<&Path> =
            installed.filter_map(|interpreter| interpreter.program.parent()).collect();
        folders.retain(|folder| !system.iter().any(|system| system == folder));
        folders.dedup();
        let path = std::env::join_paths(folders.into_iter().chain(system.iter().map(PathBuf::as_path)));
        let own = [
            ("PATH", path.unwrap_or_else(|_| SYSTEM_PATH.into())),
            // What Python has printed must not be lost in its buffer when a timeout kills it.
            ("PYTHONUNBUFFERED", "1".into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            // Without this, every run of npm would report that it was refused its registry.
            ("npm_config_update_notifier", "false".into()),
            // No file of a workspace may have a second name outside it.
            ("UV_LINK_MODE", "copy".into()),
        ];
        let own = own.into_iter().map(|(name, value)| (name.to_owned(), value));
        own.chain(self.with(chosen).flat_map(|interpreter| interpreter.env.iter().cloned())).collect()
    }
}

/// An agent's program, by its name or its whole path, with the packages beside it if npm, pipx or uv
/// installed it. The user chose it, so it may be a script.
pub fn find_agent(name: &str) -> Result<Interpreter, Problem> {
    let at = |path: PathBuf| Interpreter::tool(&path).or_else(|| Interpreter::alone(&path));
    let on_path = || {
        search::folders()
            .into_iter()
            .filter(|folder| !folder.ends_with("shims"))
            .find_map(|folder| at(folder.join(name)))
    };
    let interpreter = (is_interpreter(name) && !name.contains('/')).then(|| search::on_path(name)).flatten();
    interpreter.or_else(on_path).ok_or_else(|| {
        Problem::new("agent.not_installed", format!("`{}` is not installed", excerpt(name)), INSTALL_IT)
    })
}

impl Interpreter {
    /// The skillbridge binary itself.
    pub fn of_gateway() -> Result<Self, Problem> {
        std::env::current_exe().ok().and_then(|own| Self::alone(&own)).ok_or_else(|| {
            Problem::new(
                "agent.not_installed", "skillbridge's own program has been replaced", "start it again",
            )
        })
    }
}

const INSTALL_IT: &str = "install it, and put the folder with its real binary on PATH";

fn missing(script: &str, what: &str) -> Problem {
    Problem::new(
        "script.no_interpreter",
        format!("`{script}` needs {what}, which is not installed"),
        INSTALL_IT,
    )
}

/// Whether a program of this name takes a script as its first argument.
pub(super) fn is_interpreter(name: &str) -> bool {
    matches!(
        family(name),
        "python" | "pypy" | "node" | "nodejs" | "bun" | "sh" | "bash" | "dash" | "zsh" | "ruby" | "perl"
    )
}

fn is_python(name: &str) -> bool {
    matches!(family(name), "python" | "pypy")
}

/// `python` for `python3.12`.
fn family(name: &str) -> &str {
    name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or(name)
}
