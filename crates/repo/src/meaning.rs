//! Recognises the capability that a command, or the name of a script, provides.

use super::model::Capability::{self, Build, Focused, Install, Lint, Test, Typecheck};

/// The runner's name for the scripts of package.json, whichever package manager runs them.
pub(crate) const SCRIPTS: &str = "scripts";

#[derive(Debug, PartialEq)]
pub(crate) struct Meaning<'a> {
    pub(crate) action: Action<'a>,
    pub(crate) location: Location<'a>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action<'a> {
    Tool(Capability),
    /// A script or a target, by its runner and its name.
    Task(&'a str, &'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Location<'a> {
    Here,
    Folder(&'a str),
    Package(&'a str),
}

/// The capability of a script's name, and how well the name fits: 0 for the usual one.
pub(crate) fn of_name(name: &str) -> Option<(Capability, u8)> {
    Some(match name.to_lowercase().replace([':', '_', '.'], "-").as_str() {
        "test" | "tests" => (Test, 0),
        "test-all" | "test-ci" | "ci-test" | "test-run" | "test-spec" => (Test, 1),
        "test-unit" | "unit-test" | "unit-tests" | "unittest" | "pytest" => (Test, 1),
        "lint" => (Lint, 0),
        "lint-all" | "lint-check" | "lint-ci" | "check-lint" | "test-lint" => (Lint, 1),
        "test-eslint" | "eslint" | "clippy" | "ruff" => (Lint, 1),
        "typecheck" | "type-check" | "check-types" => (Typecheck, 0),
        "test-types" | "test-typescript" | "check-type" | "test-typecheck" | "lint-types" => (Typecheck, 1),
        "typing" | "mypy" | "pyright" | "tsc" => (Typecheck, 1),
        "build" => (Build, 0),
        "build-all" => (Build, 1),
        "deps" | "install-deps" | "deps-install" => (Install, 0),
        "install" | "setup" | "bootstrap" | "init" | "sync" => (Install, 1),
        _ => return None,
    })
}

/// What a package manager does with its arguments.
enum Step<'a, 'w> {
    Done(Action<'a>),
    /// Starts this other command.
    Starts(&'w [&'a str]),
}

pub(crate) fn of_command<'a>(words: &[&'a str]) -> Option<Meaning<'a>> {
    let (mut words, mut location) = (words, Location::Here);
    // Each round strips one program that only starts the next.
    loop {
        let (path, args) = words.split_first()?;
        let program = path.rsplit('/').next()?;
        let after = |flags: &[&str]| args.get(args.iter().position(|word| flags.contains(word))? + 1..);
        let step = match program {
            "npm" | "pnpm" | "yarn" | "bun" => node_manager(program, args, &mut location)?,
            "uv" | "poetry" | "pdm" | "pipenv" => python_manager(args, &mut location)?,
            "make" | "just" | "task" => task_runner(program, args, &mut location)?,
            "npx" | "bunx" | "uvx" => {
                Step::Starts(args.get(Arguments::read(args, &["-p", "--package"]).operands.first()?.0..)?)
            }
            "coverage" if args.first() == Some(&"run") => Step::Starts(after(&["-m"])?),
            _ if program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python" => {
                Step::Starts(after(&["-m", "-Im"])?)
            }
            "cargo" => return cargo(args),
            "bash" | "sh" => Step::Starts(args),
            // A script of the repository's own is recognised by its name, as a target is.
            _ if matches!(path.trim_start_matches("./").split('/').next()?, "script" | "scripts") => {
                let (capability, _) = of_name(program.trim_end_matches(".sh")).filter(|_| args.is_empty())?;
                Step::Done(Action::Tool(capability))
            }
            _ => Step::Done(Action::Tool(of_tool(program, args)?)),
        };
        match step {
            Step::Done(action) => return Some(Meaning { action, location }),
            Step::Starts(next) => words = next,
        }
    }
}

fn node_manager<'a, 'w>(
    program: &str,
    args: &'w [&'a str],
    location: &mut Location<'a>,
) -> Option<Step<'a, 'w>> {
    let line = Arguments::read(
        args,
        &["--filter", "-F", "--workspace", "-C", "--dir", "--prefix", "--cwd", "--reporter", "--loglevel"],
    );
    // Only npm's `-w` takes a value.
    let workspace = args.iter().skip_while(|flag| program != "npm" || **flag != "-w").nth(1).copied();
    let named = line.location(&["--filter", "-F", "--workspace"], &["-C", "--dir", "--prefix", "--cwd"])?;
    *location = named.or(workspace.map(package)).unwrap_or(*location);
    if line.has(&["-g", "--global", "--dry-run", "--package-lock-only", "--lockfile-only"]) {
        return None;
    }
    let operands: Vec<_> =
        line.operands.iter().copied().filter(|(_, word)| Some(*word) != workspace).collect();
    let task = |name| Step::Done(Action::Task(SCRIPTS, name));
    Some(match operands.as_slice() {
        [] if program == "yarn" => Step::Done(Action::Tool(Install)),
        [(_, "install" | "i" | "ci" | "clean-install")] => Step::Done(Action::Tool(Install)),
        [(_, "exec" | "x"), (at, _), ..] => Step::Starts(args.get(*at..)?),
        [(_, "run" | "run-script"), (_, name)] => task(name),
        [(_, "test")] if program == "bun" => Step::Done(Action::Tool(Test)),
        [(_, "t")] => task("test"),
        [(at, "vitest" | "jest" | "eslint" | "tsc"), ..] if program != "npm" => {
            Step::Starts(args.get(*at..)?)
        }
        [(_, name)] if program != "npm" || *name == "test" => task(name),
        _ => return None,
    })
}

fn python_manager<'a, 'w>(args: &'w [&'a str], location: &mut Location<'a>) -> Option<Step<'a, 'w>> {
    const VALUED: &[&str] = &[
        "--with", "--group", "--extra", "--python", "-p", "--package", "--directory", "--project", "-C",
        "--only-group", "--resolution", "-E", "--only", "--without", "-o", "--out-dir",
    ];
    let (own_args, step) = match Arguments::read(args, VALUED).operands.as_slice() {
        [(_, "run"), (at, _), ..] => (args.get(..*at)?, Step::Starts(args.get(*at..)?)),
        [(_, "sync" | "install")] => (args, Step::Done(Action::Tool(Install))),
        [(_, "build")] => (args, Step::Done(Action::Tool(Build))),
        [(at, "pip"), ..] => return args.get(*at..).map(Step::Starts),
        _ => return None,
    };
    *location = Arguments::read(own_args, VALUED)
        .location(&["--package"], &["--directory", "-C"])?
        .unwrap_or(*location);
    Some(step)
}

fn task_runner<'a, 'w>(
    program: &'a str,
    args: &'w [&'a str],
    location: &mut Location<'a>,
) -> Option<Step<'a, 'w>> {
    const FOLDER_FLAGS: &[&str] = &["-C", "--directory", "-d", "--dir"];
    let line = Arguments::read(args, FOLDER_FLAGS);
    let [(_, name)] = line.operands.as_slice() else { return None };
    *location = line.location(&[], FOLDER_FLAGS)?.unwrap_or(*location);
    (!line.has(&["-f", "--file", "--justfile", "-t", "--taskfile", "-n"]))
        .then_some(Step::Done(Action::Task(program, name)))
}

fn tool(capability: Capability, location: Location<'_>) -> Option<Meaning<'_>> {
    Some(Meaning { action: Action::Tool(capability), location })
}

fn package(name: &str) -> Location<'_> {
    if name.starts_with('.') { Location::Folder(name) } else { Location::Package(name) }
}

fn of_tool(program: &str, args: &[&str]) -> Option<Capability> {
    let line = Arguments::read(
        args,
        &[
            "-c", "--config", "-n", "-p", "--project", "-k", "-m", "-t", "--cov-report", "--reporter",
            "--junitxml", "-r", "--requirement", "-W",
        ],
    );
    let operands: Vec<_> = line.operands.iter().map(|(_, word)| *word).collect();
    let is_part = |word: &&str| {
        // A variable's value is not known, so it is not taken to select tests.
        !word.starts_with('$')
            && !matches!(
                word.trim_end_matches('/').trim_start_matches("./"),
                "run" | "test" | "tests" | "src" | "discover" | "."
            )
    };
    Some(match (program, operands.as_slice()) {
        _ if line.has(&[
            "--version", "--help", "-h", "--watch", "--watchAll", "--fix", "--write", "--collect-only",
        ]) =>
        {
            return None;
        }
        ("vitest", ["watch" | "dev" | "bench" | "typecheck", ..]) => return None,
        ("pytest" | "py.test" | "unittest" | "vitest" | "jest" | "mocha", _) => {
            let is_narrowed = line.has(&["-k", "-t", "--project", "--shard", "--testNamePattern", "--grep"])
                || operands.iter().any(is_part);
            if is_narrowed { Focused } else { Test }
        }
        ("tox", [] | ["run" | "r" | "run-parallel" | "p"]) if !line.has(&["-e", "-m", "-f"]) => Test,
        ("pre-commit" | "prek", ["run"]) if line.has(&["-a", "--all-files"]) => Lint,
        ("node", []) if line.has(&["--test"]) => Test,
        ("eslint" | "oxlint" | "flake8" | "pylint", _)
        | ("ruff", ["check", ..])
        | ("biome", ["lint" | "ci" | "check", ..]) => Lint,
        ("mypy" | "pyright" | "basedpyright", _) if !line.has(&["--verifytypes"]) => Typecheck,
        ("tsc" | "vue-tsc", _) if line.has(&["--noEmit"]) => Typecheck,
        ("ty", ["check", ..]) => Typecheck,
        ("build", [] | ["."]) => Build,
        ("pip" | "pip3", ["install", rest @ ..])
            if line.has(&["-r", "--requirement"])
                || rest.iter().any(|word| *word == "." || word.starts_with(".[")) =>
        {
            Install
        }
        _ => return None,
    })
}

fn cargo<'a>(args: &[&'a str]) -> Option<Meaning<'a>> {
    let own = args.split(|word| *word == "--").next()?;
    let line = Arguments::read(
        own,
        &[
            "-p", "--package", "--manifest-path", "--features", "-F", "--profile", "--target", "--exclude",
            "-j", "-Z", "--color",
        ],
    );
    let location = match line.location(&["-p", "--package"], &["--manifest-path"])? {
        Some(Location::Folder(file)) => Location::Folder(file.trim_end_matches("Cargo.toml")),
        location => location.unwrap_or(Location::Here),
    };
    let is_part = line.has(&[
        "--doc", "--lib", "--test", "--bin", "--example", "--examples", "--benches", "--no-run", "--target",
        "--no-default-features", "--fix",
    ]);
    let words: Vec<_> =
        line.operands.iter().map(|(_, word)| *word).filter(|word| !word.starts_with('+')).collect();
    match words.as_slice() {
        _ if is_part => None,
        ["test"] | ["nextest", "run"] => tool(Test, location),
        ["test", _] => tool(Focused, location),
        ["clippy"] => tool(Lint, location),
        ["check"] => tool(Typecheck, location),
        ["build"] => tool(Build, location),
        ["fetch"] => tool(Install, location),
        _ => None,
    }
}

/// A command's arguments, split into flags and operands.
struct Arguments<'a> {
    flags: Vec<(&'a str, Option<&'a str>)>,
    /// Each operand, with its index among the arguments.
    operands: Vec<(usize, &'a str)>,
}

impl<'a> Arguments<'a> {
    /// `valued` are the flags that take the next word.
    fn read(args: &[&'a str], valued: &[&str]) -> Self {
        let mut line = Self { flags: Vec::new(), operands: Vec::new() };
        let mut words = args.iter().copied().enumerate();
        while let Some((at, word)) = words.next() {
            match word.split_once('=') {
                _ if !word.starts_with('-') => line.operands.push((at, word)),
                Some((flag, value)) => line.flags.push((flag, Some(value))),
                None if valued.contains(&word) => {
                    line.flags.push((word, words.next().map(|(_, value)| value)))
                }
                None => line.flags.push((word, None)),
            }
        }
        line
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.flags.iter().any(|(flag, _)| flags.contains(flag))
    }

    /// The package or folder that the flags select, if any. The outer `None` means that they select several.
    fn location(&self, packages: &[&str], folders: &[&str]) -> Option<Option<Location<'a>>> {
        let mut places = self.flags.iter().filter_map(|(flag, value)| match *value {
            Some(name) if packages.contains(flag) => Some(package(name)),
            value => value.filter(|_| folders.contains(flag)).map(Location::Folder),
        });
        Some(places.next()).filter(|_| places.next().is_none())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_is_known_through_whatever_starts_it() {
        let meaning = |line: &str| {
            super::of_command(&line.split(' ').collect::<Vec<_>>()).map_or("none".into(), |found| {
                format!("{:?} {:?}", found.action, found.location).replace('"', "")
            })
        };
        for (line, expected) in [
            ("pnpm --filter @a/b test:unit", "Task(scripts, test:unit) Package(@a/b)"),
            ("npm run build -w a", "Task(scripts, build) Package(a)"),
            ("yarn --cwd web lint", "Task(scripts, lint) Folder(web)"),
            ("pnpm exec vitest run --coverage", "Tool(Test) Here"),
            ("npm ci --ignore-scripts", "Tool(Install) Here"),
            (
                "uv run --with a --package b python -m pytest -p no:cacheprovider tests/",
                "Tool(Test) Package(b)",
            ),
            ("poetry run coverage run -m pytest tests/a.py::b", "Tool(Focused) Here"),
            ("python3.12 -m pip install -e .[dev]", "Tool(Install) Here"),
            ("cargo +stable clippy --manifest-path a/Cargo.toml -- -D warnings", "Tool(Lint) Folder(a/)"),
            ("uv run bash ./scripts/test.sh", "Tool(Test) Here"),
            ("make -C api test", "Task(make, test) Folder(api)"),
        ] {
            assert_eq!(meaning(line), expected, "{line}");
        }
        for line in [
            "npm install -g pnpm", "npm install left-pad", "npm publish", "pip install pytest",
            "cargo test --doc", "cargo test -p a -p b", "ruff format .", "eslint --fix .", "tsc",
            "scripts/release", "scripts/test one", "make a b", "uv",
        ] {
            assert_eq!(meaning(line), "none", "{line}");
        }
    }
}
