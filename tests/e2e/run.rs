//! What `run` passes in and gives back.

use serde_json::json;

use crate::world::{World, with_growing_timeout};

fn run(world: &World, script: &str, flags: &str) -> crate::world::Ran {
    world.run("x.sh", script, flags)
}

#[test]
fn a_result_has_the_contracts_shape() {
    let result = run(&World::new(), "echo out; echo err >&2", "--json").exits(0).json();
    for (member, value) in [
        ("stdout", json!("out\n")),
        ("stderr", json!("err\n")),
        ("exitCode", json!(0)),
        ("timedOut", json!(false)),
        ("truncated", json!(false)),
    ] {
        assert_eq!(result[member], value, "{member}");
    }
    assert_eq!(result["sandbox"]["tier"], "namespaces");
}

#[test]
fn bug_the_exit_code_is_the_scripts_own() {
    let world = World::new();
    run(&world, "exit 7", "").exits(7);
    assert_eq!(run(&world, "exit 7", "--json").exits(7).json()["exitCode"], 7);
    assert_eq!(run(&world, "kill -TERM $$", "--json").exits(143).json()["exitCode"], json!(null));
    run(&world, "kill -40 $$", "").exits(168);
    let result = run(&world, "sleep 600", "--json --timeout-ms 100").exits(124).json();
    assert_eq!((&result["exitCode"], &result["timedOut"]), (&json!(null), &json!(true)));
    world.cli("run skills a scripts/x.sh").exits(126);
    world.cli("run skills a scripts/none.sh --enable-scripts").exits(1);
}

#[test]
fn arguments_are_literal_and_stdin_is_empty() {
    let world = World::new();
    world.skill("a", "").write("skills/a/scripts/x.sh", "printf '<%s>' \"$@\"; cat");
    let args = ["--arg", "a b", "--arg=--x", "--arg", "-y", "--arg", "", "--", "$(id); *", "--json"];
    world
        .cli_with("run skills/a scripts/x.sh --enable-scripts", &args)
        .prints("<a b><--x><-y><><$(id); *><--json>");
}

#[test]
fn a_script_starts_in_its_folder_or_the_workspace_and_has_scratch_space() {
    let world = World::new();
    let script = "pwd; echo \"$SKILL_DIR\"; echo kept > ~/a; mv ~/a \"$TMPDIR\"; cat \"$TMPDIR/a\"";
    let skill = world.absolute("skills/a");
    run(&world, script, "").prints(&format!("{skill}/scripts\n{skill}\nkept\n"));
    run(&world, script, "--workspace work").prints(&format!("{}\n{skill}\nkept\n", world.absolute("work")));
    run(&world, "ls -A ~", "").exits(0).prints("");
    let runs = std::fs::read_dir(world.path("../tmp")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::fs::read_dir(runs).unwrap().count(), 0);
}

#[test]
fn a_script_sees_its_whole_skill_whatever_callers_may_read() {
    let world = World::new();
    world
        .policy("resources: { allow: [], maxFileBytes: 1 }")
        .write("skills/a/lib/font.bin", b"\0x")
        .link("skills/a/scripts/lib", "../lib");
    world.executable("skills/a/scripts/helper", "#!/bin/sh\nwc -c < lib/font.bin");
    run(&world, "./helper", "").prints("2\n");
}

#[test]
fn bug_output_is_capped() {
    let world = World::new();
    let script = "head -c 3000000 /dev/zero | tr '\\0' x; echo done >&2";
    let result = run(&world, script, "--json").exits(1).json();
    assert_eq!(
        (result["stdout"].as_str().unwrap().len(), &result["stderr"], &result["truncated"]),
        (1 << 20, &json!("done\n"), &json!(true))
    );
    world.policy("scripts: { maxOutputBytes: 3000000 }");
    assert_eq!(run(&world, script, "--json").json()["truncated"], true);
    assert_eq!(run(world.approve(), script, "--json").json()["truncated"], false);
    world.policy("scripts: { maxOutputBytes: 4 }");
    with_growing_timeout("the output is cut", |ms| {
        let ran = run(&world, "yes", &format!("--timeout-ms {ms}"));
        ran.exits(124).stdout == "y\ny\n" && ran.stderr.contains("output was cut")
    });
}

#[test]
fn the_flag_overrides_the_projects_timeout() {
    let world = World::new();
    world.policy("scripts: { timeoutMs: 50 }");
    run(&world, "sleep 600", "").exits(124);
    run(&world, "sleep 0.3", "--timeout-ms 60000").exits(0);
}

#[test]
fn bug_only_the_scripts_folder_runs() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/scripts-extra/x.sh", "echo ran")
        .write("../outside/x.sh", "echo ran");
    world
        .link("skills/a/scripts/aside.sh", "../scripts-extra/x.sh")
        .link("skills/a/scripts/out.sh", world.path("../outside/x.sh"));
    world.link("skills/a/scripts/alias.sh", "hello.sh").write("skills/a/scripts/secrets.sh", "echo ran");
    for (script, expected) in [
        ("scripts/alias.sh", "ok"),
        ("scripts-extra/x.sh", "script.outside_scripts"),
        ("scripts/aside.sh", "script.outside_scripts"),
        ("scripts/../scripts-extra/x.sh", "path.outside_skill"),
        ("scripts/out.sh", "path.link_refused"),
        ("scripts/secrets.sh", "resource.sensitive_default_denied"),
    ] {
        assert_eq!(world.verdict(&format!("run skills a {script} --enable-scripts")), expected, "{script}");
    }
}

#[test]
fn a_grant_that_cannot_be_used_is_an_error_before_anything_starts() {
    let world = World::new();
    world.write("file", "");
    for (flags, cause) in [
        ("--allow-read missing", "--allow-read: cannot grant"),
        ("--workspace file", "is not a folder"),
        ("--allow-env TOKEN=hunter2", "`TOKEN=…` is not the name of a variable"),
        ("--workspace skills/a/scripts", "private copy"),
    ] {
        run(&world, "echo started", flags).exits(2).says(cause).never_says("started").never_says("hunter2");
    }
}
