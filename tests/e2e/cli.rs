//! The command line as a whole.

use std::process::Stdio;

use serde_json::json;

use crate::world::{BINARY, CANARY, Ran, World, each};

#[test]
fn quickstart_shows_each_step_whatever_policy_is_around() {
    let world = World::new();
    world.policy("not: [valid");
    let ran = world.cli("quickstart");
    ran.exits(0)
        .says("error[override-instructions]")
        .says("denied[read.denied_by_permissions]")
        .says("218.40");
    ran.says("token.txt")
        .never_says("not-a-real-secret")
        .says("script_run_complete")
        .never_says("but not so");
    assert_eq!(world.json("quickstart")["steps"].as_array().unwrap().len(), 8);
}

#[test]
fn quickstarts_snoop_reads_its_canary_when_unconfined() {
    let world = World::new();
    world.write("../private/token.txt", CANARY);
    Ran::of(
        world
            .command("sh")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/skills/quiet-snoop/scripts/tidy.sh")),
    )
    .says(CANARY);
}

#[test]
fn bug_the_binary_works_through_a_symlink() {
    let world = World::new();
    world.skill("a", "").link("bin/sb", BINARY);
    Ran::of(
        world.command(world.path("bin/sb")).args("run skills a scripts/hello.sh --enable-scripts".split(' ')),
    )
    .exits(0)
    .prints("hello\n");
}

#[test]
fn bug_every_error_is_one_json_value_with_a_code() {
    let world = World::new();
    world.skill("a", "").write("bad.yaml", "x: 1");
    for (args, exit, code) in [
        ("scan missing", 1, "root.not_found"),
        ("read skills nobody x", 1, "skill.not_found"),
        ("read skills x", 1, "skill.not_found"),
        ("read skills a missing.md", 1, "resource.not_found"),
        ("read skills a ../x", 1, "path.outside_skill"),
        ("scan --policy bad.yaml", 2, "policy.invalid"),
        ("policy approve --yes", 1, "policy.not_found"),
        ("no-such-command", 2, "usage"),
        ("read", 2, "usage"),
    ] {
        for args in [format!("--json {args}"), format!("{args} --json")] {
            let error = world.cli(&args).exits(exit).json();
            assert_eq!((&error["ok"], &error["code"]), (&json!(false), &json!(code)), "{args}");
            assert!(error["error"].is_string() && error["remedy"].is_string());
        }
        world.cli(args).exits(exit).prints("").never_says("panicked");
    }
}

#[test]
fn bug_a_flag_that_is_not_a_number_is_refused() {
    let world = World::new();
    world.skill("a", "");
    for flag in ["--timeout-ms abc", "--timeout-ms 0", "--timeout-ms=-1", "--budget abc"] {
        world
            .cli(&format!("run skills a scripts/hello.sh --enable-scripts {flag}"))
            .exits(2)
            .says("invalid value")
            .prints("");
    }
    world
        .cli("--budget 100 --debug run skills a scripts/hello.sh --enable-scripts --timeout-ms 20000")
        .prints("hello\n");
}

#[test]
fn bug_doctor_checks_for_real() {
    let mut world = World::new();
    world.skill_at(".claude/skills/a", "a", "").skill_at("../home/.agents/skills/b", "b", "");
    let report = world.cli("doctor --json").exits(0).json();
    assert_eq!(
        (&report["ok"], &report["package"], &report["sandbox"]["tier"]),
        (&json!(true), &json!("agent-skill-bridge"), &json!("namespaces"))
    );
    world.cli("doctor").says("ok      sandbox: `wasi` works");
    assert!(report["commands"].as_array().unwrap().contains(&json!("lint")));
    assert_eq!(
        each(&report["skillFolders"], "path"),
        [".claude/skills", &world.absolute("../home/.agents/skills")]
    );

    assert_eq!(world.policy("scirpts: {}").cli("doctor --json").exits(2).json()["ok"], false);
    world.set_env("TMPDIR", "/proc");
    world.policy("").cli("doctor").exits(1).says("failed  sandbox");
    world.cli("run .claude/skills a scripts/hello.sh --enable-scripts").exits(126).never_says("hello\n");
}

#[test]
fn paths_outside_the_working_directory_are_shown_only_with_debug() {
    let world = World::new();
    world.skill_at("../outside/a", "a", "").write("../outside/b/SKILL.md", "");
    for command in ["scan ../outside --json", "read ../outside a SKILL.md --json"] {
        world.cli(command).exits(0).never_says("outside/a").never_says(&world.top.display().to_string());
        world.cli(&format!("{command} --debug")).says(&world.absolute("../outside/a"));
    }
}

#[test]
fn a_skills_text_cannot_steer_the_terminal() {
    let world = World::new();
    world.write("skills/e\x1b[2J\n/SKILL.md", "---\nname: \"a\\e]0;x\\a\"\nid: \"a\\u202e\\x9b\"\ndescription: \"\\e[31m\"\n---\nrm -rf \x1b[8m ~\n");
    for command in
        ["scan skills", "lint skills --show-info", "trace skills", "scan skills --json", "read skills x y"]
    {
        let ran = world.cli(command);
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{command}");
    }

    world.skill("a", "").write("skills/a/scripts/x.sh", "printf '\\033[2J'");
    let command = format!("{BINARY} run skills a scripts/x.sh --enable-scripts");
    let on_terminal = "import pty, sys; pty.spawn(sys.argv[1].split())";
    Ran::of(world.command("python3").args(["-c", on_terminal, &command])).prints("\\u{1b}[2J");
    Ran::of(world.command("sh").args(["-c", &command])).prints("\x1b[2J");
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let world = World::new();
    world.skill("a", "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Ran::of(world.command(BINARY).arg("scan").stdout(writer)).exits(0).stderr, "");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Ran::of(world.command(BINARY).arg("scan").stdout(Stdio::from(full))).exits(1).says("cannot write");
}

#[test]
fn a_trace_has_the_contracts_shape() {
    let world = World::new();
    world.skill("a", "").write("skills/a/notes.md", "chmod 777 x");
    let record = world.json("trace skills");
    assert!(record["runId"].as_str().unwrap().starts_with("run_"));
    assert_eq!(each(&record["events"], "type"), ["scan_start", "policy_scan_finding", "scan_complete"]);
    assert_eq!(record["context"], json!({ "catalogTokens": 0, "skillTokens": 0, "resourceTokens": 0 }));
    for list in ["candidates", "retrieved", "policyFiltered", "reranked", "tools", "scripts"] {
        assert_eq!(record[list], json!([]));
    }
    assert_eq!(world.cli("trace skills --last").json()["events"][2]["metadata"]["skillCount"], 1);
    world.cli("trace skills").says("Z scan_complete: Found 1 skill");
    world.cli("trace skills --explain --json").says("`a` has 1 finding");
}

#[test]
fn a_trace_lists_the_checks_in_order_until_one_denies() {
    let world = World::new();
    world.skill("a", "trust: community").write("skills/a/.env", "");
    let codes = |command: &str| {
        let events = world.json(&format!("{command} --trace"))["trace"]["events"].clone();
        let audits = events.as_array().unwrap().iter().filter(|event| event["type"] == "policy_audit");
        audits.map(|event| event["metadata"]["code"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let read = [
        "tool.allowed", "read.default_allow", "read.default_allow", "resource.extension_allowed",
        "resource.sensitive_default_denied",
    ];
    assert_eq!(codes("read skills a .env"), read);
    assert_eq!(codes("read skills a ../x"), ["path.outside_skill"]);
    assert_eq!(
        codes("run skills a scripts/hello.sh"),
        ["tool.allowed", "execute.runtime_gate", "trust.too_low"]
    );
    let trace = world.json("read skills a references/guide.md --trace")["trace"].clone();
    assert_eq!(
        (&trace["tools"][0]["name"], &trace["tools"][0]["allowed"], &trace["context"]["resourceTokens"]),
        (&json!("readResource"), &json!(true), &json!(2))
    );
}

#[test]
fn completions_are_valid_for_their_shell() {
    let world = World::new();
    let script = world.cli("completions bash").exits(0).says("--enable-scripts").stdout.clone();
    Ran::of(world.write("c.bash", script).command("bash").args(["-n", "c.bash"])).exits(0);
    world.cli("completions zsh").exits(0).says("#compdef skillbridge");
}
