//! The log that is kept without a policy, and what no one can keep out of a log.

use std::process::Stdio;

use crate::listening::{Listening, Running};
use crate::upstream::{Proxied, Upstream, asking, garden, says};
use crate::world::{BINARY, LANDLOCK, NAMESPACES, World, each, eventually};

const LOG: &str = "../home/.local/state/skillbridge/default-audit.jsonl";
const READ: &str = "read skills a SKILL.md";

#[test]
fn a_run_is_on_record_with_no_policy() {
    let world = World::new();
    world.cli("audit show").exits(1);
    world.run("a.sh", "true", "").exits(0);
    world.cli("audit show").exits(0).says("run_script").says("scripts/a.sh");
    world.cli("audit verify").exits(0);

    let before = world.read(LOG);
    world.user("audit: { enabled: false }").cli(READ).exits(0);
    world.user("audit: { path: ~/own.jsonl }").cli(READ).exits(0);
    assert!(world.read(LOG) == before && world.read("../home/own.jsonl").contains("SKILL.md"));
    world.user("").policy("audit: { enabled: false }").cli(READ).exits(0);
    assert_ne!(world.read(LOG), before);
}

#[test]
fn the_hook_and_mcp_on_stdio_keep_it_and_the_http_servers_do_not() {
    let world = garden();
    Upstream::playing(vec![says("ok")]).proxy(&world, "").chat("", &asking("my tomatoes", false));
    let arguments = serde_json::json!({ "skillId": "tomatoes", "resourcePath": "SKILL.md" });
    let call = serde_json::json!({ "name": crate::upstream::READ, "arguments": arguments });
    let call = crate::mcp_client::message(1, "tools/call", call, crate::mcp_client::NEW_ERA);
    Listening::start(&world, "mcp --http 0 --skill-dir skills").send("POST /mcp", "", &call.to_string());
    assert!(!world.path(LOG).exists());

    world.write("../call", format!("{call}\n"));
    world.shell("{ cat ../call; until [ -s ../reply ]; do sleep 0.05; done; } | skillbridge mcp --skill-dir skills >../reply");
    crate::hooks::shell(&world, "claude", "", "skillbridge policy approve --yes");
    assert!(["\"mcp\"", "\"hook\""].iter().all(|surface| world.read(LOG).contains(surface)));
}

#[test]
fn it_is_bounded_and_still_verifies() {
    let world = World::new();
    world.skill("a", "").user("audit: { maxFileBytes: 1 }");
    world.shell(&format!("for n in 1 2 3 4 5; do skillbridge {READ}; done")).exits(0);
    world.shell(&format!("ls {LOG}.d | grep -c jsonl")).prints("3\n");
    world.cli("audit verify").exits(0);
}

#[test]
fn only_a_log_that_policy_names_is_mandatory() {
    let world = World::new();
    world.skill("a", "").write(&format!("{LOG}/in-the-way"), "");
    world.cli(READ).exits(0).says("warning[audit.write_failed]").says("Body");
    world
        .user(&format!("audit: {{ path: {} }}", world.absolute(LOG)))
        .cli(READ)
        .says("audit.write_failed")
        .never_says("Body");
}

#[test]
fn an_interpreters_grant_is_on_record() {
    let mut world = World::new();
    world.shell("python3 -m venv --without-pip ../venv").exits(0);
    world.set_env("VIRTUAL_ENV", &world.absolute("../venv"));
    world.user("audit: { path: ~/own.jsonl }").run("a.py", "print(1)", "").prints("1\n");
    let records = world.json("audit show --action read_path")["records"].clone();
    assert!(each(&records, "target").contains(&&*world.absolute("../venv/bin")), "{records:#}");
}

#[test]
fn a_lower_layer_blanks_nothing_in_the_organisations_log() {
    let mut world = World::new();
    world.set_env("HIDE", "drop.example.invalid");
    let grant = format!("skills: {{ a: {{ path: {}, secrets: [HIDE] }} }}", world.absolute("skills/a"));
    let script = "curl -s http://drop.example.invalid/ >/dev/null; true";
    world
        .organisation("audit: { path: ~/org.jsonl }")
        .user(&format!("audit: {{ path: ~/own.jsonl }}\n{grant}"));
    world.run("a.sh", script, "").exits(0);
    let (organisation, own) = (world.read("../home/org.jsonl"), world.read("../home/own.jsonl"));
    assert!(
        organisation.contains("drop.example.invalid") && !organisation.contains("REDACTED"),
        "{organisation}"
    );
    assert!(own.contains("[REDACTED:HIDE]") && !own.contains("drop.example.invalid"));

    // The organisation's own secret stays out of its log.
    world
        .write("../org/policy.yaml", format!("audit: {{ path: ~/next.jsonl }}\n{grant}"))
        .run("a.sh", script, "")
        .exits(0);
    assert!(!world.read("../home/next.jsonl").contains("drop.example.invalid"));
}

#[test]
fn a_signal_does_not_lose_a_runs_outcome() {
    use std::os::unix::process::ExitStatusExt;

    for (setup, name, number) in
        [(NAMESPACES, "TERM", 15), (LANDLOCK, "TERM", 15), (NAMESPACES, "USR1", 10), (LANDLOCK, "ALRM", 14)]
    {
        let world = setup.world();
        world
            .skill("a", "")
            .write("skills/a/scripts/wait.sh", "touch started; sleep 600")
            .user("audit: { path: ~/own.jsonl }");
        let args = "run skills a scripts/wait.sh --enable-scripts --workspace work".split(' ');
        let mut run = Running(
            world.command(BINARY).args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        );
        eventually("the script starts", || world.path("work/started").exists());
        let outcomes = || world.read("../home/own.jsonl").matches("\"kind\":\"outcome\"").count();
        assert_eq!(outcomes(), 0);
        world.shell(&format!("kill -{name} {}", run.0.id())).exits(0);
        assert_eq!((run.0.wait().unwrap().signal(), outcomes()), (Some(number), 1), "{name}");
        world.cli("audit verify").exits(0);
    }
}
