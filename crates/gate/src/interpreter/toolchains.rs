//! The package managers, task runners and compilers that a repository's commands call.

use std::path::{Path, PathBuf};

use skillbridge_base::places;
use skillbridge_sandbox::{is_system_path, resolve};

use super::shebang::Shebang;
use super::{Interpreter, installation, search};

/// Where version managers install Python, beneath the home folder.
const MANAGED: &[&str] = &[
    ".pyenv/versions", ".local/share/uv/python", ".local/share/mise/installs/python", ".asdf/installs/python",
];
const TOOLS: &[&str] = &[
    "npm", "npx", "pnpm", "yarn", "corepack", "bun", "uv", "uvx", "poetry", "pre-commit", "just", "task",
    "make", "cargo", "go", "gofmt", "deno", "java", "javac", "mvn", "gradle", "ruby", "bundle", "rg", "fd",
    "jq",
];
/// The folder above these programs' `bin` is all theirs, if it has this file.
const SELF_CONTAINED: &[(&str, &str)] =
    &[("go", "src/runtime"), ("java", "release"), ("mvn", "bin/m2.conf"), ("gradle", "lib/plugins")];

impl Interpreter {
    /// The repository's own virtual environment, and each of those tools that is installed.
    pub(crate) fn toolchains(cwd: &Path, top: &Path) -> Vec<Self> {
        let folders = cwd.ancestors().take_while(|folder| folder.starts_with(top));
        let own =
            folders.flat_map(|folder| [".venv", "venv"].map(|name| folder.join(name).join("bin/python")));
        let own = own.filter_map(|python| Self::at(&python)).find_map(|python| python.within(top));
        own.into_iter().chain(Self::installed_tools()).collect()
    }

    pub(super) fn installed_tools() -> Vec<Self> {
        let find = |name| search::folders().into_iter().find_map(|folder| Self::tool(&folder.join(name)));
        let mut tools: Vec<_> = TOOLS.iter().copied().filter_map(find).collect();
        tools.iter_mut().filter(|tool| tool.program.ends_with("cargo")).for_each(Self::add_rust);

        tools
    }

    /// The repository wrote the environment's links and its `pyvenv.cfg`. So of what they lead to
    /// outside it, only a Python that the user has on `PATH`, or has installed with a manager, is given.
    fn within(mut self, top: &Path) -> Option<Self> {
        self.environment()?.canonicalize().ok().filter(|folder| folder.starts_with(top))?;
        let managed =
            MANAGED.iter().copied().filter_map(|folder| places::home()?.join(folder).canonicalize().ok());
        let on_path = search::folders()
            .into_iter()
            .filter(|folder| !folder.starts_with(top))
            .filter_map(|folder| Self::at(&folder.join("python3")));
        let known: Vec<_> = on_path
            .flat_map(|python| python.readable)
            .map(|part| part.canonical)
            .chain(managed)
            .chain([top.into()])
            .collect();
        self.readable.retain(|part| known.iter().any(|folder| part.canonical.starts_with(folder)));
        Some(self)
    }

    pub(super) fn tool(path: &Path) -> Option<Self> {
        let usual = || Self::at(path).or_else(|| Self::in_environment(path));
        Self::in_package(path).or_else(|| Self::self_contained(path)).or_else(usual)
    }

    fn self_contained(path: &Path) -> Option<Self> {
        let (_, mark) = SELF_CONTAINED.iter().find(|(name, _)| path.ends_with(name))?;
        let real = resolve(path).ok()?;
        let prefix = real.canonical.ancestors().nth(2).filter(|prefix| prefix.join(mark).exists())?;
        let readable =
            resolve(prefix).into_iter().filter(|prefix| !is_system_path(&prefix.canonical)).collect();
        Some(Self { readable, links: real.links, ..Self::bare(path.into()) })
    }

    /// A script that pipx or uv installed, which lies beside the Python that it names.
    fn in_environment(path: &Path) -> Option<Self> {
        let real = resolve(path).ok()?;
        let python =
            PathBuf::from(Shebang::parse(installation::read_small(&real.canonical)?.as_bytes())?.program);
        let python = Self::at(&python).filter(|_| python.parent() == real.canonical.parent())?;
        Some(Self {
            links: [python.links, real.links].concat(),
            readable: python.readable,
            ..Self::bare(path.into())
        })
    }

    /// Cargo's folder also holds the user's tokens, so only these parts of it are given.
    fn add_rust(&mut self) {
        let real = self.program.canonicalize().unwrap_or_default();
        if let Some(prefix) = real.ancestors().nth(2) {
            self.add_installation(prefix, "rust");
        }
        let parts = [
            ("RUSTUP_HOME", ".rustup", "toolchains settings.toml update-hashes"),
            ("CARGO_HOME", ".cargo", "bin registry git"),
        ];
        for (variable, usual, parts) in parts {
            let home =
                std::env::var_os(variable).map(PathBuf::from).or_else(|| Some(places::home()?.join(usual)));
            let Some(home) = home.and_then(|home| home.canonicalize().ok()) else { continue };
            self.readable.extend(parts.split(' ').filter_map(|part| resolve(&home.join(part)).ok()));
            self.env.push((variable.into(), home.into()));
        }
    }
}
