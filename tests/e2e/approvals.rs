//! A project's policy that is not approved, or no longer, can only tighten.

use serde_json::json;

use crate::listening::Listening;
use crate::mcp::hex;
use crate::world::{World, eventually};

const RUN: &str = "run skills a scripts/hello.sh";

fn status(server: &Listening, token: &str) -> u16 {
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }).to_string();
    server.send("POST /mcp", &format!("Authorization: Bearer {token}\r\n"), &ping).status
}

#[test]
fn an_edit_drops_neither_callers_nor_the_log_nor_a_restriction() {
    let policy = format!(
        "callers: {{ ci: {{ tokenSha256: \"{}\" }} }}\naudit: {{ path: ~/own.jsonl }}\nresources: {{ deniedExtensions: [csv] }}\n",
        hex("right")
    );
    for edit in [
        "echo '# a remark' >> .skillbridge/policy.yaml", ": > .skillbridge/policy.yaml", "rm -r .skillbridge",
    ] {
        let world = World::new();
        world.skill("a", "").write("skills/a/references/pay.csv", "1\n").policy(&policy).approve();
        let running = Listening::start(&world, "mcp --http 0 --skill-dir skills");
        world.shell(edit).exits(0);
        for server in [running, Listening::start(&world, "mcp --http 0 --skill-dir skills")] {
            assert_eq!([status(&server, "wrong"), status(&server, "right")], [401, 200], "{edit}");
        }
        world.cli(&format!("{RUN} --enable-scripts")).exits(0).says("policy.unapproved");
        assert!(world.read("../home/own.jsonl").contains("scripts/hello.sh"), "{edit}");
        assert_eq!(world.verdict("read skills a references/pay.csv"), "resource.extension_denied");

        world.cli("policy init").says("policy.exists");

        // The operator can end all three.
        world.policy("").cli("policy approve --yes").exits(0).says("no longer has").says("deniedExtensions");
        world.cli("read skills a references/pay.csv").exits(0);
        assert_eq!(status(&Listening::start(&world, "mcp --http 0 --skill-dir skills"), "wrong"), 200);
    }
}

#[test]
fn an_edit_can_withdraw_a_token_and_cannot_add_one() {
    let callers = |tokens: [&str; 2]| {
        json!({ "callers": { "a": { "tokenSha256": hex(tokens[0]) }, "b": { "tokenSha256": hex(tokens[1]) } } }).to_string()
    };
    let world = World::new();
    world.skill("a", "").policy(&callers(["kept", "leaked"]));
    world.cli("mcp --http 0 --skill-dir skills").exits(2).says("server.needs_tokens");
    let server = Listening::start(world.approve(), "mcp --http 0 --skill-dir skills");
    assert_eq!(status(&server, "leaked"), 200);
    world.policy(&callers(["kept", "new"]));
    eventually("the token is withdrawn", || status(&server, "leaked") == 401);
    assert_eq!([status(&server, "kept"), status(&server, "new")], [200, 401]);
}

#[test]
fn without_the_approved_copy_an_edit_stops_everything() {
    let world = World::new();
    world.skill("a", "").policy("resources: { deniedExtensions: [csv] }").approve();
    world.shell("rm -r ../home/.local/state/skillbridge/approved").exits(0);
    world.policy("").cli("read skills a SKILL.md").exits(2).says("policy.changed").says("policy approve");
    world.approve().cli("read skills a SKILL.md").exits(0);
}

#[test]
fn an_unapproved_layer_switches_nothing_on_and_raises_no_limit() {
    let loose = json!({
        "scripts": { "enabled": true, "timeoutMs": 86_400_000, "maxOutputBytes": 1 << 30, "memoryMb": 99_999, "maxFileMb": 99_999, "maxProcesses": 9999 },
        "resources": { "maxFileBytes": 1 << 27, "allowBinary": true },
        "audit": { "enabled": false },
    });
    let world = World::new();
    world.skill("a", "").write("skills/a/assets/a.bin", [0, 1, 0]).policy("scripts: { enabled: true }");
    assert_eq!(world.verdict(RUN), "scripts.disabled");
    world.policy(&loose.to_string());
    assert_eq!(world.verdict("read skills a assets/a.bin"), "resource.binary_denied");
    let shown = world.json("policy show");
    let approval = world.cli("policy approve --yes");
    approval.exits(0).never_says("grants nothing");
    for (section, members) in loose.as_object().unwrap() {
        for (key, value) in members.as_object().unwrap() {
            let key = format!("{section}.{key}");
            let rows = shown["values"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|row| row["key"] == *key && row["value"] == *value);
            assert_eq!(
                rows.map(|row| row["cancelled"].is_string()).collect::<Vec<_>>(),
                [true],
                "{key}: {shown:#}"
            );
            approval.says(&key);
        }
    }
    world.cli(RUN).prints("hello\n");
    world.cli("read skills a assets/a.bin").exits(0);
}

#[test]
fn approving_shows_a_switch_or_a_limit_that_is_all_that_changes() {
    let world = World::new();
    world.policy("scripts: { timeoutMs: 5 }").cli("policy approve --yes").says("grants nothing");
    world
        .policy("scripts: { enabled: true }")
        .cli("policy approve --yes")
        .says("scripts.enabled becomes true");
    world
        .policy("scripts: { timeoutMs: 9000000 }")
        .cli("policy approve --yes")
        .says("scripts.timeoutMs rises to 9000000");
}
