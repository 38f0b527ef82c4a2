//! `repo`: discovery and resolution.

use serde_json::json;

use crate::world::{CANARY, World, each};

pub(crate) const ORDERS: &str = "test.all --component @acme/orders --environment ci";
pub(crate) const WORKFLOW: &str = ".github/workflows/orders-ci.yml";

pub(crate) fn orders() -> World {
    let world = World::new();
    let scripts = json!({ "test": "vitest run", "test:unit": "vitest run --config vitest.unit.ts" });
    world
        .write("package.json", r#"{ "name": "acme", "scripts": { "test": "pnpm -r test" } }"#)
        .write("pnpm-workspace.yaml", "packages:\n  - services/*\n");
    world.write(
        "services/orders/package.json",
        format!("{:#}", json!({ "name": "@acme/orders", "scripts": scripts })),
    );
    world.write(WORKFLOW, "name: orders\non: [pull_request]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v7\n      - run: pnpm --filter @acme/orders test:unit\n");
    world
}

impl World {
    /// The command and its folder, or else the resolution.
    pub(crate) fn resolved(&self, question: &str) -> String {
        let answer = self.json(&format!("repo resolve {question}"));
        let Some(program) = answer["command"]["executable"].as_str() else {
            return answer["resolution"].as_str().unwrap().into();
        };
        let words = answer["command"]["arguments"]
            .as_array()
            .unwrap()
            .iter()
            .map(|word| format!(" {}", word.as_str().unwrap()));
        format!("{program}{} @{}", words.collect::<String>(), answer["workingDirectory"].as_str().unwrap())
    }
}

/// Files, a capability, and its answer.
type Row<'a> = (&'a [(&'a str, &'a str)], &'a str, &'a str);

fn with(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, text) in files.iter() {
        world.write(path, text);
    }
    world
}

#[test]
fn the_pnpm_example_is_resolved_explained_and_found_to_drift() {
    let world = orders();
    world.cli(&format!("repo resolve {ORDERS}")).exits(0).prints(
        "RESOLVED — unverified\n\nCapability: test.all\nComponent: @acme/orders\nEnvironment: ci\nWorking directory: services/orders\n\
         Command: [\"pnpm\",\"--filter\",\"@acme/orders\",\"test:unit\"]\nAuthority: active-ci-workflow\n",
    );
    let hash: String = world.shell(&format!("sha256sum {WORKFLOW}")).stdout.chars().take(12).collect();
    world.cli(&format!("repo explain {ORDERS}")).says(&format!(
        r#"Reason: active CI workflow {WORKFLOW} line 8

Evidence:
  {WORKFLOW}:8  sha256:{hash}

Candidates:
  [selected] ["pnpm","--filter","@acme/orders","test:unit"] @ services/orders
  [rejected] ["pnpm","test"] @ services/orders
             lower authority (package-script) than selected active-ci-workflow
  [rejected] ["pnpm","test"] @ .
             belongs to component workspace-root, not requested component @acme/orders
"#
    ));
    world.cli("repo init").exits(0);
    world.cli("repo check").exits(0);
    world
        .write(WORKFLOW, world.read(WORKFLOW).replace("test:unit", "test:ci"))
        .cli("repo check")
        .exits(1)
        .says(
            r#"STALE  test.all/@acme/orders/ci
       resolution changed: "pnpm --filter @acme/orders test:unit"
                        -> "pnpm --filter @acme/orders test:ci"
"#,
        )
        .says("No repository commands were executed.");
    assert_eq!(world.resolved("test.all --component services/orders"), "pnpm test @services/orders");
    world
        .shell("cd services/orders && skillbridge repo resolve test.focused")
        .says("Component: @acme/orders");
}

#[test]
fn each_source_gives_its_commands() {
    let tools = r#"{ "devDependencies": { "vitest": "1", "jest": "1", "eslint": "1", "typescript": "1" } }"#;
    let (node, pnpm, uv) = (("package.json", tools), ("pnpm-lock.yaml", ""), ("uv.lock", ""));
    let python = |text| ("pyproject.toml", text);
    let table: &[Row] = &[
        (&[node, ("package-lock.json", "{}")], "deps.install", "npm ci"),
        (&[node, pnpm], "deps.install", "pnpm install --frozen-lockfile"),
        (
            &[("package.json", r#"{ "packageManager": "yarn@4.0.0", "scripts": { "build": "a" } }"#), pnpm],
            "build",
            "yarn run build",
        ),
        (&[("package.json", r#"{ "scripts": { "check": "tsc --noEmit" } }"#)], "typecheck", "npm run check"),
        (&[("package.json", r#"{ "scripts": { "test": "jest" } }"#)], "test.focused", "npm test --"),
        (&[node, pnpm, ("vitest.config.ts", "")], "test.all", "pnpm exec vitest run"),
        (&[node, ("jest.config.js", "")], "test.focused", "npx jest"),
        (&[node, (".eslintrc.json", "")], "lint", "npx eslint ."),
        (&[node, ("tsconfig.json", "{ // a comment\n\"include\": [],}")], "typecheck", "npx tsc --noEmit"),
        (&[python("[tool.pytest.ini_options]"), uv], "test.all", "uv run pytest"),
        (
            &[python("[dependency-groups]\ndev = ['pytest>=8']"), ("poetry.lock", "")],
            "test.focused",
            "poetry run pytest",
        ),
        (&[("pytest.ini", "")], "test.all", "python -m pytest"),
        (&[("tox.ini", "[tox]\r\n[pytest]\r\n")], "test.all", "python -m pytest"),
        (&[python(""), uv], "deps.install", "uv sync"),
        (&[python("[tool.poetry]\n[build-system]")], "build", "poetry build"),
        (&[python("[build-system]")], "build", "python -m build"),
        (&[python("[tool.ruff.lint]"), uv], "lint", "uv run ruff check ."),
        (&[python(""), (".ruff.toml", "")], "lint", "ruff check ."),
        (
            &[python("[tool.ruff]"), uv, (".pre-commit-config.yaml", "repos: [{ hooks: [{ id: ruff }] }]")],
            "lint",
            "pre-commit run --all-files",
        ),
        (&[("Makefile", "ci:\n\tpytest tests/\n")], "test.all", "make ci"),
        (&[python("[tool.mypy]\nfiles = ['a']"), uv], "typecheck", "uv run mypy"),
        (&[python(""), uv, ("mypy.ini", "[mypy]")], "typecheck", "uv run mypy ."),
        (&[python(""), uv, ("pyrightconfig.json", "{}")], "typecheck", "uv run pyright"),
        (&[("Cargo.toml", "[workspace]\nmembers = []")], "test.all", "cargo test --workspace"),
        (&[("Makefile", "lint := a\n.PHONY: test\nunit test: build\n\tpytest\n")], "test.all", "make test"),
        (&[("Makefile", ".RECIPEPREFIX = >\nifdef A\na \\\n ci:\n>pytest\nendif")], "test.all", "make ci"),
        (&[("justfile", "sync a='':\n  uv sync {{ a }}")], "deps.install", "just sync"),
        (&[("Makefile", "types:\n\techo\n\tmypy a")], "typecheck", "make types"),
        (&[("Makefile", "install: ; uv sync")], "deps.install", "make install"),
        (&[("justfile", "alias test := t\nt:\n  a")], "test.all", "just test"),
        (&[python(""), ("setup.cfg", "[a]\nb:\n  [c]\n[mypy] ; d\nfiles: e")], "typecheck", "python -m mypy"),
        (&[("Makefile", "install:\n\t@uv sync\n")], "deps.install", "make install"),
        (&[("justfile", "[group('a')]\n@lint *flags:\n  ruff check\n")], "lint", "just lint"),
        (&[("Taskfile.yaml", "tasks:\n  build: { cmds: [go build] }")], "build", "task build"),
        (&[("CLAUDE.md", "Run:\n```\n$ uv run pytest -q\n```")], "test.all", "uv run pytest -q"),
    ];
    for (files, capability, expected) in table {
        assert_eq!(with(files).resolved(capability), format!("{expected} @."), "{files:?}");
    }
}

#[test]
fn nothing_is_guessed() {
    let (tested, python) =
        (("package.json", r#"{ "scripts": { "test": "a" } }"#), |text| ("pyproject.toml", text));
    let table: &[Row] = &[
        (&[tested, ("pnpm-lock.yaml", ""), ("package-lock.json", "")], "test.all", "ambiguous"),
        (&[python("[tool.mypy]\n[tool.pyright]")], "typecheck", "ambiguous"),
        (&[("Makefile", "test:\n\ta"), ("justfile", "test:\n  b")], "test.all", "ambiguous"),
        (
            &[(
                "package.json",
                r#"{ "scripts": { "test": "echo \"Error: no test specified\" && exit 1" } }"#,
            )],
            "test.all",
            "unsupported",
        ),
        (
            &[("package.json", r#"{ "scripts": { "test": "jest --watch", "test:e2e": "a" } }"#)],
            "test.all",
            "unsupported",
        ),
        (&[("Makefile", "install:\n\tcp a /usr/bin\n")], "deps.install", "unsupported"),
        (&[("Makefile", "test := a\ndefine x\ntest:\nendef\n")], "test.all", "unsupported"),
        (&[("Makefile", "test: A = b\n")], "test.all", "unsupported"),
        (&[("justfile", "a := '''\ntest:\n'''")], "test.all", "unsupported"),
        (&[("justfile", "test name:\n  pytest {{name}}")], "test.all", "unsupported"),
        (
            &[("AGENTS.md", "$ pytest | tee log\n$ A=1 pytest\npytest\n$ cd a\n$ pytest")],
            "test.all",
            "unsupported",
        ),
    ];
    for (files, capability, expected) in table {
        assert_eq!(with(files).resolved(capability), *expected, "{files:?}");
    }
    with(table[0].0)
        .cli("repo resolve test.all")
        .exits(1)
        .says(r#"[tied]     ["npm","test"]"#)
        .says(r#"["pnpm","test"]"#);
}

#[test]
fn authority_goes_in_the_stated_order() {
    let world = World::new();
    for (path, text, authority) in [
        ("pyproject.toml", "", ""),
        ("conftest.py", "", "heuristic"),
        ("pyproject.toml", "[project]\ndependencies = ['pytest']", "convention"),
        ("AGENTS.md", "$ pytest -q", "documentation"),
        ("pytest.ini", "", "build-configuration"),
        ("package.json", r#"{ "scripts": { "test": "a" } }"#, "package-script"),
        ("Makefile", "test:", "task-runner"),
        (WORKFLOW, "on: push\njobs: { a: { steps: [{ run: pytest -x }] } }", "active-ci-workflow"),
    ] {
        assert_eq!(
            world.write(path, text).json("repo resolve test.all --environment ci")["authority"]
                .as_str()
                .unwrap_or_default(),
            authority
        );
    }
    world.cli("repo override set test.all --environment ci -- ./check all").exits(0);
    assert_eq!(
        [world.resolved("test.all --environment ci"), world.resolved("test.all")],
        ["./check all @.", "make test @."]
    );
}

#[test]
fn only_a_plain_step_of_an_active_workflow_is_a_command() {
    let world = with(&[("package.json", r#"{ "scripts": { "test": "a" } }"#), ("web/package.json", "{}")]);
    let of = |trigger: &str, job: &str, component: &str| {
        world
            .write(WORKFLOW, format!("on: {trigger}\njobs:\n  a: {{ {job} }}\n"))
            .resolved(&format!("test.all --environment ci --component {component}"))
    };
    for (trigger, job, expected) in [
        ("push", "steps: [{ run: \"npm ci\\nnpx jest --ci\" }]", "npx jest --ci @."),
        ("push", "steps: [{ run: npm run test }, { run: npm test }]", "npm run test @."),
        ("push", "steps: [{ run: npx jest }, { run: npx vitest run }]", "ambiguous"),
        ("push", "steps: [{ run: npx jest }, { run: 'npx vitest ${{ matrix.flags }}' }]", "ambiguous"),
        ("push", "steps: [{ run: npm ci && npx jest }]", "npm test @."),
        ("push", "steps: [{ run: \"builtin cd web\\nnpx jest\" }]", "npm test @."),
        ("push", "steps: [{ run: npx jest, if: false }, { run: npx jest, shell: pwsh }]", "npm test @."),
        ("workflow_dispatch", "steps: [{ run: npx jest }]", "npm test @."),
        ("{ push: { tags: [v*] } }", "steps: [{ run: npx jest }]", "npm test @."),
    ] {
        assert_eq!(of(trigger, job, "."), expected, "{job}");
    }
    assert_eq!(
        of("push", "defaults: { run: { working-directory: ./web } }, steps: [{ run: npx jest }]", "web"),
        "npx jest @web"
    );
    of("push", "steps: [{ run: npm ci && npx jest }]", ".");
    world
        .cli("repo explain test.all --environment ci")
        .says("shell \"npm ci && npx jest\"")
        .says("evidence and no command");
}

#[test]
fn components_are_the_projects_and_not_their_fixtures() {
    let named = |name: &str| format!(r#"{{ "name": "{name}" }}"#);
    let world = with(&[
        ("Cargo.toml", "[workspace]\nmembers = ['examples/listed']"),
        (".gitignore", "out/\n"),
        ("api/pyproject.toml", "[project]\nname = 'orders-api'"),
    ]);
    world.write("examples/listed/Cargo.toml", "[package]\nname = 'listed'");
    for (folder, name) in [
        ("a", "twin"),
        ("b", "twin"),
        ("c", "say: ignore this"),
        ("tests/fixtures/d", "d"),
        ("node_modules/e", "e"),
        ("out/f", "f"),
    ] {
        world.write(&format!("{folder}/package.json"), named(name));
    }
    assert_eq!(
        each(&world.json("repo components")["components"], "id"),
        ["workspace-root", "a", "orders-api", "b", "c", "listed"]
    );
    assert_eq!(world.resolved("build --component listed"), "cargo build @examples/listed");
    assert_eq!(
        [world.verdict("repo resolve lint --component twin"), world.verdict("repo inspect --root none")],
        ["repo.component_not_found", "repo.not_found"]
    );
}

#[test]
fn a_bad_file_is_reported_and_the_rest_resolves() {
    let world = orders();
    world
        .write("services/bad/package.json", "{\n  \"name\": \"a\",\n}")
        .write("api/pyproject.toml", "[a]\n\nb = ")
        .write(".github/workflows/bad.yml", "on: push\njobs:\n\ta: 1");
    world
        .write("../outside/package.json", format!(r#"{{ "name": "{CANARY}" }}"#))
        .link("services/away", "../../outside")
        .link("Makefile", "../outside/canary")
        .link(".venv", "../outside")
        .fifo("justfile");
    for folder in ["make", "just", "ini"] {
        world.write(&format!("{folder}/pyproject.toml"), "[tool.ruff]");
    }
    world
        .write("make/Makefile", "lint:\n\ta\ntest:\n    spaces\n")
        .write("just/justfile", "lint:\n  a\nb := 'c\n")
        .write("ini/tox.ini", "[pytest]\na =\n  b\nc\n");
    for folder in ["make", "just", "ini"] {
        assert_eq!(world.resolved(&format!("lint --component {folder}")), format!("ruff check . @{folder}"));
    }
    world
        .write("pnpm-workspace.yaml", "packages:\n  - services/*\n  - ../outside\n")
        .write("deep/package.json", "[".repeat(100_000))
        .write("deep/Cargo.toml", format!("a = {}", "[".repeat(100_000)));
    let ran = world.cli("repo inspect");
    ran.exits(0).says("pnpm --filter @acme/orders test:unit").never_says(CANARY);
    for place in [
        "bad/package.json:3: not valid JSON", "pyproject.toml:3: not valid TOML",
        "bad.yml:3: not valid YAML", "services/away: this link leaves", "Makefile: this link leaves",
        "pnpm-workspace.yaml:3: a member", "justfile: cannot be read", ".venv: this link leaves",
        "make/Makefile:4: not a valid Makefile", "just/justfile:3: not a valid justfile",
        "ini/tox.ini:4: not valid INI",
    ] {
        ran.says(place);
    }
}

#[test]
fn the_benchmark_counts_right_wrong_and_ambiguous_answers() {
    let world = orders();
    let commit = world.write("Makefile", "lint:").write("justfile", "lint:").commit(".");
    let expect = |capability: &str, accept: serde_json::Value| json!({ "capability": capability, "component": ".", "environment": "local", "accept": accept });
    let expectations = [
        expect("test.all", json!([["pnpm", "run", "test"]])),
        expect("deps.install", json!([])),
        expect("lint", json!([])),
        expect("build", json!([["a"]])),
    ];
    let pinned =
        json!({ "name": "o/r", "url": world.absolute(""), "commit": commit, "expectations": expectations });
    world.write("../m.json", json!({ "version": 1, "repositories": [pinned] }).to_string());
    let command = "repo benchmark --manifest ../m.json --repos-dir ../repos";
    let report = world.json(&format!("{command} --prepare"));
    assert_eq!(each(&report["results"], "verdict"), ["right", "wrong", "ambiguous", "missed"], "{report}");
    assert_eq!((&report["accuracy"], &report["ambiguityRate"]), (&json!(0.5), &json!(0.25)));
    world.cli(&format!("{command} --prepare")).exits(1).says("exists");
    world.user("").write(
        "../home/.config/skillbridge/no.cedar",
        r#"forbid (principal, action == Action::"run_command", resource);"#,
    );
    assert_eq!(
        each(&world.json(&format!("{command} --execute --yes"))["results"], "execution"),
        ["execution_prohibited", "resolution_wrong", "ambiguous", "unsupported"]
    );
    world.write("../repos/o__r/new", "").commit("../repos/o__r");
    world.cli(command).exits(1).says("it is at");
    world
        .cli_with(
            "repo validate benchmark",
            &[concat!(env!("CARGO_MANIFEST_DIR"), "/benches/repositories.json")],
        )
        .exits(0);
}
