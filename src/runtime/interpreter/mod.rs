//! Chooses the interpreter for a script, and what of this machine it needs to start.
//!
//! All of it is found by reading files. Nothing is run to ask, because a workspace can supply a
//! virtual environment, and a version manager's shim obeys files in the working directory.

mod installation;
mod search;
mod shebang;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skillbridge_sandbox::{Access, Profile, SYSTEM_PATH};

pub(crate) use self::installation::Interpreter;
use self::shebang::Shebang;
use crate::base::problem::Problem;
use crate::base::words::excerpt;
use crate::skill::File;

/// The user's own Python and Node. Every script gets both, since shell scripts call them by name.
pub(crate) struct Toolchain {
    pub(crate) python: Option<Interpreter>,
    pub(crate) node: Option<Interpreter>,
}

impl Toolchain {
    pub(crate) fn find() -> Self {
        let python = search::active_environment()
            .or_else(|| search::on_path("python3"))
            .or_else(|| search::on_path("python"));
        Self { python, node: search::on_path("node").or_else(|| search::on_path("nodejs")) }
    }

    /// The interpreter, and the options that go before the script's path.
    pub(super) fn interpreter_for(
        &self,
        script: &File,
        source: &[u8],
    ) -> Result<(Interpreter, Vec<String>), Problem> {
        let extension = script.path.extension();
        let by_extension = match extension.as_str() {
            "py" => Some("python"),
            "js" | "mjs" | "cjs" => Some("node"),
            "sh" | "bash" => Some("bash"),
            _ => None,
        };
        // A launcher such as `uv run` would need the network, and the extension says enough.
        let shebang = Shebang::parse(source).filter(|shebang| extension != "py" || is_python(shebang.name()));
        let Some(shebang) = shebang.or_else(|| by_extension.map(Shebang::naming)) else {
            let message =
                format!("`{}` has no `#!` line, and its extension names no interpreter", script.path);
            return Err(Problem::new(
                "script.no_interpreter",
                message,
                "give it a `#!` line, or end its name in .py, .js, .mjs, .cjs or .sh",
            ));
        };
        let name = shebang.name();
        let interpreter = match name {
            "python" | "python3" => self.python.clone(),
            _ if is_python(name) => self
                .python
                .clone()
                .filter(Interpreter::is_environment)
                .or_else(|| search::on_path(name))
                .or_else(|| self.python.clone()),
            "node" | "nodejs" => self.node.clone(),
            // A path outside the system's folders is never taken from a skill, as it would be granted.
            _ => Interpreter::in_system(shebang.program.as_ref()).or_else(|| search::on_path(name)),
        };
        let missing = || {
            let message = format!("`{}` needs `{}`, which is not installed", script.path, excerpt(name));
            Problem::new(
                "script.no_interpreter",
                message,
                "install it, and put the folder with its real binary on PATH",
            )
        };
        let mut interpreter = interpreter.ok_or_else(missing)?;
        interpreter.env.extend(shebang.env.into_iter().map(|(name, value)| (name, value.into())));
        Ok((interpreter, shebang.options))
    }

    /// Makes the interpreters readable, and puts them on the profile's `PATH`.
    pub(super) fn provide(&self, chosen: &Interpreter, profile: &mut Profile) {
        let interpreters = || self.python.iter().chain(&self.node).chain([chosen]);
        for interpreter in interpreters() {
            interpreter.readable.iter().for_each(|path| profile.grant(path.clone(), Access::Read));
            profile.links.extend(interpreter.links.iter().cloned());
            profile.env.extend(interpreter.env.iter().cloned());
        }
        let system: Vec<PathBuf> = std::env::split_paths(SYSTEM_PATH).collect();
        let mut folders: Vec<&Path> =
            interpreters().filter_map(|interpreter| interpreter.program.parent()).collect();
        folders.retain(|folder| !system.iter().any(|system| system == folder));
        folders.dedup();
        let path = std::env::join_paths(folders.into_iter().chain(system.iter().map(PathBuf::as_path)));
        profile.env.insert("PATH".into(), path.unwrap_or_else(|_| OsString::from(SYSTEM_PATH)));
        // What Python has printed must not be lost in its buffer when a timeout kills it.
        profile.env.insert("PYTHONUNBUFFERED".into(), "1".into());
    }
}

fn is_python(name: &str) -> bool {
    matches!(family(name), "python" | "pypy")
}

/// `python` for `python3.12`.
fn family(name: &str) -> &str {
    name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or(name)
}
