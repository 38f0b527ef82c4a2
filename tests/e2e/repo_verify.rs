//! `repo verify`. tests/interop has pytest.

use serde_json::json;

use crate::upstream::{Upstream, http};
use crate::world::{CANARY, LANDLOCK, NAMESPACES, World};

fn scripts(world: &World, test: &str) {
    world.write(
        "package.json",
        json!({ "name": "a", "version": "1.0.0", "scripts": { "test": test } }).to_string(),
    );
}

fn state(world: &World) -> String {
    world.json("repo resolve test.all")["verification"].as_str().unwrap().into()
}

#[test]
fn an_npm_project_is_verified_and_goes_stale() {
    for setup in [NAMESPACES, LANDLOCK, NAMESPACES.as_user()] {
        let world = setup.world();
        scripts(&world, "node --test");
        world.write("sum.js", "module.exports = (a, b) => a + b;").write(
            "sum.test.js",
            "require('node:test')('adds', () => require('assert').equal(require('./sum')(1, 2), 3));",
        );
        assert_eq!(state(world.hand_over()), "unverified");
        world.cli("repo verify test.all").exits(0).says("adds").says("VERIFIED").never_says("denied");
        assert_eq!(state(&world), "verified");
        scripts(&world, "node --test sum.test.js");
        assert_eq!(state(&world), "stale");
        world
            .write("sum.js", "module.exports = () => 0;")
            .cli("repo verify test.all")
            .exits(1)
            .says("FAILED");
        assert_eq!(state(&world), "failed");
    }
}

#[test]
fn a_test_command_is_kept_in_its_repository() {
    for setup in [NAMESPACES, LANDLOCK] {
        let (world, server) = (setup.world(), Upstream::start(|_, _| http(200, "", "")));
        let recipe =
            format!("cat ../outside/canary; touch ../outside/new; curl -sf --noproxy \"\" {}", server.url);
        scripts(&world, &recipe);
        world
            .cli("repo verify test.all")
            .exits(1)
            .says("denied[read]")
            .says("denied[host]")
            .never_says(CANARY);
        assert!(server.asked().is_empty() && !world.path("../outside/new").exists());
        world
            .cli(&format!(
                "repo verify test.all --allow-write ../outside --allow-host {}",
                server.url.trim_start_matches("http://")
            ))
            .exits(0)
            .says(CANARY);
        assert!(server.asked().len() == 1 && world.path("../outside/new").exists());
    }
}

#[test]
fn cargo_runs_with_its_toolchain_and_without_its_tokens() {
    let mut world = World::new();
    let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    world.set_env("PATH", &format!("{}/bin:/usr/bin:/bin", String::from_utf8(sysroot).unwrap().trim()));
    world
        .write("../home/.cargo/credentials.toml", format!("[registry]\ntoken = '{CANARY}'"))
        .write("../home/.cargo/registry/note", "seen");
    world.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false");
    world.write("src/lib.rs", r#"#[test] fn reads() { let read = |name: &str| std::fs::read(std::env::var("CARGO_HOME").unwrap() + name).is_ok(); assert!(read("/registry/note") && !read("/credentials.toml")); }"#);
    world.cli("repo verify test.all").exits(0).says("1 passed");
}

#[test]
fn it_takes_the_gates_leave_and_the_operators() {
    let mut world = World::new();
    for question in ["deps.install", "test.all", "test.focused", "lint --environment ci"] {
        world
            .cli(&format!(
                "repo override set {question} -- touch ran-{}",
                question.split(' ').next().unwrap()
            ))
            .exits(0);
    }
    let ran = |world: &World| world.shell("echo ran-*; rm -f ran-*").stdout.trim().to_owned();
    world.cli("repo init");
    world.cli("repo check").exits(0);
    for (command, code) in [
        ("deps.install", "repo.not_acknowledged"),
        ("lint --environment ci --allow-ci-context", "repo.not_acknowledged"),
        ("test.focused", "repo.input_required"),
        ("build", "repo.unresolved"),
    ] {
        assert_eq!(world.verdict(&format!("repo verify {command}")), code);
    }
    assert_eq!(ran(&world), "ran-*");
    world.cli("repo override verify test.focused -- ran-one").exits(0);
    assert_eq!(ran(&world), "ran-one ran-test.focused");
    world.cli("repo check --verify").exits(0).says("SKIPPED  deps.install");
    assert_eq!(ran(&world), "ran-test.all");
    world.cli("repo check --verify --allow-install --allow-ci-context --yes").exits(0);
    assert_eq!(ran(&world), "ran-deps.install ran-lint ran-test.all");

    world.cli("repo override set build -- true");
    world.cli("repo check --verify").exits(1).says("No repository commands were executed");
    world.organisation("").write(
        "../org/no.cedar",
        r#"forbid (principal, action == Action::"run_command", resource == Command::"touch");"#,
    );
    world.cli("repo verify test.all").exits(126).says("policy.forbidden");
    assert_eq!(ran(&world), "ran-*");
}

#[test]
fn a_repository_cannot_make_another_folder_its_toolchain() {
    let world = World::new();
    world
        .write("../outside/p/share/canary", CANARY)
        .write("../outside/p/lib/python3.1/os.py", "")
        .write("../outside/p/pyvenv.cfg", "");
    world.shell("mkdir ../outside/p/bin; cp /bin/cat ../outside/p/bin/python").exits(0);
    let (prefix, canary) = (world.absolute("../outside/p"), world.absolute("../outside/p/share/canary"));
    world.cli(&format!("repo override set test.all -- cat {canary}"));
    for layout in [
        format!("ln -s {prefix} .venv"),
        format!("mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s {prefix}/bin/python .venv/bin"),
        format!(
            "mkdir -p .venv/bin; echo home = {prefix}/bin > .venv/pyvenv.cfg; cp /bin/true .venv/bin/python"
        ),
    ] {
        world.shell(&format!("rm -rf .venv; {layout}")).exits(0);
        world.cli("repo verify test.all").exits(1).says("denied[read]").never_says(CANARY);
    }
    world.cli(&format!("repo override set test.all -- {prefix}/bin/python {canary}"));
    world.cli("repo verify test.all").exits(126).says("command.not_granted");
    world.cli(&format!("repo verify test.all --allow-read {prefix}")).exits(0).says(CANARY);
}

#[test]
fn a_verification_follows_the_script_that_is_called_and_is_shared() {
    let world = World::new();
    scripts(&world, "true");
    world
        .write(".github/workflows/a.yml", "on: push\njobs: { a: { steps: [{ run: npm test }] } }")
        .cli("repo override set deps.install -- npm test");
    world.cli("repo init");
    world.cli("repo check --verify").exits(0).says("SKIPPED  deps.install").says("VERIFIED  test.all");
    let in_ci = || world.json("repo resolve test.all --environment ci")["verification"].clone();
    assert_eq!(in_ci(), "verified");
    scripts(&world, "false");
    assert_eq!(in_ci(), "stale");
}
