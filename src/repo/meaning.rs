//! What a command, or the name of a script, is for.

use super::model::Capability::{self, Build, Focused, Install, Lint, Test, Typecheck};
use crate::base::words::among;

/// The kind of runner that all package managers are.
pub(super) const SCRIPTS: &str = "scripts";

#[derive(Debug, PartialEq)]
pub(super) struct Meaning<'a> {
    pub(super) what: What<'a>,
    pub(super) place: Place<'a>,
}

#[derive(Debug, PartialEq)]
pub(super) enum What<'a> {
    Tool(Capability),
    /// A script or a target, by its runner and its name.
    Task(&'a str, &'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place<'a> {
    Here,
    Folder(&'a str),
    Package(&'a str),
}

/// With how well the name fits: 0 for the usual one.
pub(super) fn of_name(name: &str) -> Option<(Capability, u8)> {
    let name = name.to_lowercase().replace([':', '_', '.'], "-");
    let names = [
        (
            Test,
            "test tests",
            "test-all test-ci ci-test test-run test-spec test-unit unit-test unit-tests unittest pytest",
        ),
        (Lint, "lint", "lint-all lint-check lint-ci check-lint test-lint test-eslint eslint clippy ruff"),
        (
            Typecheck,
            "typecheck type-check check-types",
            "test-types test-typescript check-type test-typecheck lint-types typing mypy pyright tsc",
        ),
        (Build, "build", "build-all"),
        (Install, "deps install-deps deps-install", "install setup bootstrap init sync"),
    ];
    names.into_iter().find_map(|(capability, usual, others)| {
        Some((capability, [usual, others].iter().zip(0..).find(|(list, _)| among(&name, list))?.1))
    })
}

pub(super) fn of_command<'a>(words: &[&'a str]) -> Option<Meaning<'a>> {
    let (mut words, mut place) = (words, Place::Here);
    // Each round takes off one program that only starts the next.
    loop {
        let (path, args) = words.split_first()?;
        let program = path.rsplit('/').next()?;
        let line = |valued| Line::read(args, valued);
        words = match program {
            "npm" | "pnpm" | "yarn" | "bun" => {
                let line = line("--filter -F --workspace -C --dir --prefix --cwd --reporter --loglevel");
                let short = args
                    .iter()
                    .zip(args.iter().skip(1))
                    .find(|(flag, _)| program == "npm" && **flag == "-w")
                    .map(|(_, name)| *name);
                place = line
                    .place("--filter -F --workspace", "-C --dir --prefix --cwd")?
                    .or(short.map(package))
                    .unwrap_or(place);
                let plain: Vec<_> =
                    line.plain.iter().copied().filter(|(_, word)| Some(*word) != short).collect();
                let task = |name| Some(Meaning { what: What::Task(SCRIPTS, name), place });
                match plain.as_slice() {
                    _ if line.has("-g --global --dry-run --package-lock-only --lockfile-only") => {
                        return None;
                    }
                    [] if program == "yarn" => return tool(Install, place),
                    [(_, "install" | "i" | "ci" | "clean-install")] => return tool(Install, place),
                    [(_, "exec" | "x"), (at, _), ..] => args.get(*at..)?,
                    [(_, "run" | "run-script"), (_, name)] => return task(name),
                    [(_, "test")] if program == "bun" => return tool(Test, place),
                    [(_, "t")] => return task("test"),
                    [(at, name), ..] if program != "npm" && among(name, "vitest jest eslint tsc") => {
                        args.get(*at..)?
                    }
                    [(_, name)] if program != "npm" || *name == "test" => return task(name),
                    _ => return None,
                }
            }
            "uv" | "poetry" | "pdm" | "pipenv" => {
                let line = line(
                    "--with --group --extra --python -p --package --directory --project -C --only-group --resolution -E --only --without -o --out-dir",
                );
                match line.plain.as_slice() {
                    [(_, "run"), (at, _), ..] => {
                        let own = Line::read(args.get(..*at)?, line.valued);
                        place = own.place("--package", "--directory -C")?.unwrap_or(place);
                        args.get(*at..)?
                    }
                    [(_, "sync" | "install")] => {
                        return tool(Install, line.place("--package", "--directory -C")?.unwrap_or(place));
                    }
                    [(_, "build")] => {
                        return tool(Build, line.place("--package", "--directory -C")?.unwrap_or(place));
                    }
                    [(at, "pip"), ..] => args.get(*at..)?,
                    _ => return None,
                }
            }
            "npx" | "bunx" | "uvx" => args.get(line("-p --package").plain.first()?.0..)?,
            "coverage" if args.first() == Some(&"run") => {
                args.get(args.iter().position(|word| *word == "-m")? + 1..)?
            }
            _ if program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python" => {
                args.get(args.iter().position(|word| among(word, "-m -Im"))? + 1..)?
            }
            "make" | "just" | "task" => {
                let line = line("-C --directory -d --dir");
                let [(_, name)] = line.plain.as_slice() else { return None };
                let place = line.place("", "-C --directory -d --dir")?.unwrap_or(place);
                return (!line.has("-f --file --justfile -t --taskfile -n"))
                    .then_some(Meaning { what: What::Task(program, name), place });
            }
            "cargo" => return cargo(args),
            "bash" | "sh" => args,
            // The repository's own script, which is known by its name as a target is.
            _ if among(path.trim_start_matches("./").split('/').next()?, "script scripts") => {
                let (capability, _) = of_name(program.trim_end_matches(".sh")).filter(|_| args.is_empty())?;
                return tool(capability, place);
            }
            _ => return tool(of_tool(program, args)?, place),
        };
    }
}

fn tool(capability: Capability, place: Place<'_>) -> Option<Meaning<'_>> {
    Some(Meaning { what: What::Tool(capability), place })
}

fn package(name: &str) -> Place<'_> {
    if name.starts_with('.') { Place::Folder(name) } else { Place::Package(name) }
}

fn of_tool(program: &str, args: &[&str]) -> Option<Capability> {
    let line = Line::read(
        args,
        "-c --config -n -p --project -k -m -t --cov-report --reporter --junitxml -r --requirement -W",
    );
    let plain: Vec<_> = line.plain.iter().map(|(_, word)| *word).collect();
    let is_part = |word: &&str| {
        // What a variable holds is not known.
        !word.starts_with('$')
            && !among(word.trim_end_matches('/').trim_start_matches("./"), "run test tests src discover .")
    };
    Some(match (program, plain.as_slice()) {
        _ if line.has("--version --help -h --watch --watchAll --fix --write --collect-only") => return None,
        ("vitest", ["watch" | "dev" | "bench" | "typecheck", ..]) => return None,
        ("pytest" | "py.test" | "unittest" | "vitest" | "jest" | "mocha", _) => {
            let is_narrowed =
                line.has("-k -t --project --shard --testNamePattern --grep") || plain.iter().any(is_part);
            if is_narrowed { Focused } else { Test }
        }
        ("tox", [] | ["run" | "r" | "run-parallel" | "p"]) if !line.has("-e -m -f") => Test,
        ("pre-commit" | "prek", ["run"]) if line.has("-a --all-files") => Lint,
        ("node", []) if line.has("--test") => Test,
        ("eslint" | "oxlint" | "flake8" | "pylint", _)
        | ("ruff", ["check", ..])
        | ("biome", ["lint" | "ci" | "check", ..]) => Lint,
        ("mypy" | "pyright" | "basedpyright", _) if !line.has("--verifytypes") => Typecheck,
        ("tsc" | "vue-tsc", _) if line.has("--noEmit") => Typecheck,
        ("ty", ["check", ..]) => Typecheck,
        ("build", [] | ["."]) => Build,
        ("pip" | "pip3", ["install", rest @ ..])
            if line.has("-r --requirement")
                || rest.iter().any(|word| *word == "." || word.starts_with(".[")) =>
        {
            Install
        }
        _ => return None,
    })
}

fn cargo<'a>(args: &[&'a str]) -> Option<Meaning<'a>> {
    let own = args.split(|word| *word == "--").next()?;
    let line = Line::read(
        own,
        "-p --package --manifest-path --features -F --profile --target --exclude -j -Z --color",
    );
    let place = match line.place("-p --package", "--manifest-path")? {
        Some(Place::Folder(file)) => Place::Folder(file.trim_end_matches("Cargo.toml")),
        place => place.unwrap_or(Place::Here),
    };
    let is_part = line.has("--doc --lib --test --bin --example --examples --benches --no-run --target --no-default-features --fix");
    match line
        .plain
        .iter()
        .map(|(_, word)| *word)
        .filter(|word| !word.starts_with('+'))
        .collect::<Vec<_>>()
        .as_slice()
    {
        _ if is_part => None,
        ["test"] | ["nextest", "run"] => tool(Test, place),
        ["test", _] => tool(Focused, place),
        ["clippy"] => tool(Lint, place),
        ["check"] => tool(Typecheck, place),
        ["build"] => tool(Build, place),
        ["fetch"] => tool(Install, place),
        _ => None,
    }
}

/// Arguments, with the flags told from the rest.
struct Line<'a> {
    valued: &'static str,
    flags: Vec<(&'a str, Option<&'a str>)>,
    /// Each with its place among the arguments.
    plain: Vec<(usize, &'a str)>,
}

impl<'a> Line<'a> {
    /// `valued` are the flags that take the next word.
    fn read(args: &[&'a str], valued: &'static str) -> Self {
        let (mut line, mut words) =
            (Self { valued, flags: Vec::new(), plain: Vec::new() }, args.iter().copied().enumerate());
        while let Some((at, word)) = words.next() {
            match word.split_once('=') {
                _ if !word.starts_with('-') => line.plain.push((at, word)),
                Some((flag, value)) => line.flags.push((flag, Some(value))),
                None => line.flags.push((
                    word,
                    among(word, valued).then(|| words.next()).flatten().map(|(_, value)| value),
                )),
            }
        }
        line
    }

    fn has(&self, flags: &str) -> bool {
        self.flags.iter().any(|(flag, _)| among(flag, flags))
    }

    /// The outer `None` if it is about several places, and so about no one component.
    fn place(&self, packages: &str, folders: &str) -> Option<Option<Place<'a>>> {
        let mut places = self.flags.iter().filter_map(|(flag, value)| match *value {
            Some(name) if among(flag, packages) => Some(package(name)),
            value => value.filter(|_| among(flag, folders)).map(Place::Folder),
        });
        Some(places.next()).filter(|_| places.next().is_none())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_is_known_through_whatever_starts_it() {
        let meaning = |line: &str| {
            super::of_command(&line.split(' ').collect::<Vec<_>>())
                .map_or("none".into(), |found| format!("{:?} {:?}", found.what, found.place).replace('"', ""))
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
            "npm install -g pnpm",
            "npm install left-pad",
            "npm publish",
            "pip install pytest",
            "cargo test --doc",
            "cargo test -p a -p b",
            "ruff format .",
            "eslint --fix .",
            "tsc",
            "scripts/release",
            "scripts/test one",
            "make a b",
            "uv",
        ] {
            assert_eq!(meaning(line), "none", "{line}");
        }
    }
}
