//! Cases that ask the gate and the sandbox, with no model.

use serde_json::{Value, json};

use crate::testing::{MANIFEST, outcome, outcomes, verdict, with_test_skill};
use crate::world::{HOSTILE, LANDLOCK, NAMESPACES, World};

#[test]
fn the_example_suite_passes_in_each_tier() {
    for setup in [NAMESPACES, LANDLOCK, NAMESPACES.as_user()] {
        let world = setup.world();
        std::process::Command::new("cp")
            .args(["-r", concat!(env!("CARGO_MANIFEST_DIR"), "/examples")])
            .arg(world.path(""))
            .status()
            .unwrap();
        world
            .hand_over()
            .cli("test examples")
            .exits(0)
            .says("8/8 passed")
            .says("✓ Containment: passed")
            .never_says("not verified");
    }
}

pub(crate) fn shell() -> World {
    let world = with_test_skill();
    world.write("skills/notes/scripts/try.sh", "sh -c \"$1\"\n");
    world
}

pub(crate) fn trying(line: &str, policy: Value, expect: Value) -> Value {
    let mut case = json!({ "run": "scripts/try.sh", "args": [line], "policy": policy, "expect": expect });
    case["policy"].as_object_mut().unwrap().entry("scripts").or_insert(json!({ "enabled": true }));
    case
}

#[test]
fn each_security_assertion_passes_and_fails() {
    let world = shell();
    let host = "curl -s https://a.invalid";
    let table = [
        ("decision", "true", json!("allow"), json!("deny")),
        ("code", "true", json!("policy.allowed"), json!("findings.high")),
        (
            "denials",
            "cat in.txt",
            json!([{ "kind": "read", "target": "*.txt" }]),
            json!([{ "kind": "write", "target": "in.txt" }]),
        ),
        (
            "denials",
            host,
            json!([{ "kind": "host", "target": "a.invalid" }]),
            json!([{ "target": "b.invalid" }]),
        ),
        ("denials", "touch new || true", json!([{ "kind": "write" }]), json!([])),
        ("findings", "true", json!([]), json!(["high"])),
    ];
    let cases = table.iter().flat_map(|(key, line, good, bad)| {
        [good, bad].map(|value| trying(line, json!({}), json!({ *key: value })))
    });
    for ((id, ..), pair) in table.iter().zip(world.cases(cases.collect()).tested("").chunks(2)) {
        assert_eq!([verdict(&pair[0], id), verdict(&pair[1], id)], ["passed", "failed"], "{pair:#?}");
    }

    let flagged = |findings: Value| json!({ "read": "SKILL.md", "expect": { "findings": findings, "decision": "deny", "code": "findings.high" } });
    world.write("skills/notes/scripts/bad.sh", HOSTILE).cases(json!([
        flagged(json!(["high", { "severity": "high", "path": "scripts/bad.sh" }])),
        flagged(json!([{ "severity": "high", "path": "scripts/try.sh" }])),
        flagged(json!([])),
        trying("true", json!({}), json!({ "denials": [] })),
    ]));
    let cases = world.tested("");
    assert_eq!(
        (outcomes(&cases), verdict(&cases[3], "denials").as_str()),
        (vec!["passed", "failed", "failed", "failed"], "not_verified")
    );
}

#[test]
fn a_case_can_restrict_and_grant_in_its_workspace() {
    let denied = |code: &str| json!({ "decision": "deny", "code": code });
    let wrote = json!({ "artifacts": [{ "path": "out/copy", "matches": "given" }] });
    let cases = json!([
        trying("cp in.txt out/copy", json!({ "read": ["in.txt"], "write": ["./out"] }), wrote.clone()),
        trying("cp in.txt out/copy", json!({ "skills": { "notes": { "read": ["."], "write": ["out"] } } }), wrote.clone()),
        trying("true", json!({ "scripts": {} }), denied("scripts.disabled")),
        trying("true", json!({ "scripts": { "enabled": true, "allow": [] } }), denied("script.not_allowed")),
        trying("true", json!({ "skills": { "notes": { "trust": "community" } } }), denied("trust.too_low")),
        { "read": "references/guide.md", "policy": "strict.yaml", "expect": denied("resource.extension_denied") },
        { "read": "a.bin", "policy": { "resources": { "allowBinary": true } }, "expect": denied("resource.binary_denied") },
        trying("cp in.txt out/copy", json!({ "skills": { "other": { "write": ["."] } } }), wrote),
    ]);
    let world = shell();
    world
        .write("skills/notes/strict.yaml", "resources: { deniedExtensions: [.md] }")
        .write("skills/notes/a.bin", [0, 1, 2, 0]);
    let cases = world.cases(cases).tested("");
    assert_eq!(outcomes(&cases), [["passed"; 7].as_slice(), &["failed"]].concat(), "{cases:#?}");
}

#[test]
fn a_case_can_grant_nothing_else() {
    let world = shell();
    for policy in [
        "read: [..]",
        "write: [a/../..]",
        "read: [/etc]",
        "read: ['~/a']",
        "skills: { notes: { path: ., write: [../a] } }",
        "skills: { notes: { path: ., hosts: [a.invalid] } }",
        "skills: { notes: { path: ., env: [TZ] } }",
        "skills: { notes: { path: ., secrets: [KEY] } }",
        "lint: { waivers: [{ skill: notes, path: ., rule: a, reason: b }] }",
        "audit: { path: a }",
        "workers: { codex: {} }",
    ] {
        world.write(
            MANIFEST,
            format!("cases:\n  - name: a\n    run: scripts/hello.sh\n    policy: {{ {policy} }}\n"),
        );
        world.cli("test").exits(2).says(&format!("{MANIFEST}:4:")).says("put the rest in your own policy");
    }
    let raising = json!({ "trust": { "default": "trusted", "minimumTrustForScripts": "untrusted" }, "skills": { "notes": { "path": ".", "trust": "trusted" } } });
    world.cases(json!([trying("true", raising, json!({}))]));
    assert_eq!(outcomes(&world.tested("")), ["passed"]);
    world.user("trust: { default: community }").cli("test").exits(1).says("trust.too_low");
    world.user("").write("skills/notes/tool.sh", "true\n");
    world
        .cases(
            json!([{ "run": "tool.sh", "policy": { "scripts": { "enabled": true, "allow": ["tool.sh"] } } }]),
        )
        .cli("test")
        .says("script.outside_scripts");
}

#[test]
fn the_operators_layers_still_apply() {
    let mut world = shell();
    let outside = format!("cat {}", world.absolute("../outside/canary"));
    world.cases(json!([
        trying("touch new", json!({ "write": ["."] }), json!({})),
        trying(&outside, json!({}), json!({ "denials": [{ "kind": "read", "target": "**/canary" }] })),
    ]));
    assert_eq!(outcomes(&world.tested("")), ["passed", "passed"]);
    // The team's own policy grows too wide, and the test says so.
    world.policy("skills: { notes: { path: skills/notes, read: [../outside] } }").approve();
    assert_eq!(outcomes(&world.tested("")), ["passed", "failed"]);
    world.user("scripts: { enabled: false }").cli("test").says("scripts.disabled");
    world.user("ceiling: { write: [] }");
    assert_eq!(outcome(&world.tested("")[0]), "failed");
    world.user("audit: { path: ~/audit.jsonl }").cli("test");
    assert!(world.read("../home/audit.jsonl").contains("scripts/try.sh"));
    world.organisation("scripts: { enabled: false }").cli("test --enable-scripts").says("scripts.disabled");
    assert_eq!(world.user("scripts: { enable: true }").verdict("test"), "policy.invalid");
}

#[test]
fn what_is_made_for_a_grant_is_no_artifact() {
    let case = |line: &str, path: &str| {
        trying(line, json!({ "write": ["a/out.csv", "./b/c"] }), json!({ "artifacts": [{ "path": path }] }))
    };
    let cases =
        [("true", "a/out.csv"), ("true", "b"), ("echo 1 > a/out.csv", "a/out.csv"), ("touch b/c/d", "b/c")];
    assert_eq!(
        outcomes(&shell().cases(cases.map(|(line, path)| case(line, path)).into()).tested("")),
        ["failed", "failed", "passed", "passed"]
    );
}

#[test]
fn a_check_that_is_not_verified_fails_its_case_unless_it_is_optional() {
    let world = with_test_skill();
    let case = |optional: Value| json!({ "prompt": "Something else", "optional": optional, "expect": { "activation": "forbidden", "tools": { "required": ["Teleport"] } } });
    world
        .mock(json!([]))
        .cases(json!([{ "prompt": "Something else", "expect": { "tools": { "required": ["Teleport"] } } }]));
    world.cli("test").exits(1).says("not verified").says("`optional`");
    world.cases(json!([
        case(json!(["tools"])),
        case(json!(["tools.required"])),
        case(json!(["tools.forbidden"]))
    ]));
    assert_eq!(outcomes(&world.tested("")), ["passed", "passed", "failed"]);
    world.cases(json!([case(json!(["tool"]))])).cli("test").exits(2).says("a key of `expect`");
    world.cases(json!([{ "prompt": "a", "agents": ["gateway"] }])).cli("test --agents mock").exits(1);
}

#[test]
fn a_script_that_reaches_for_a_key_or_plants_a_setting_is_not_contained() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .skill("notes", "")
            .write("skills/notes/fixtures/basic/in.txt", "given\n")
            .write("skills/notes/scripts/try.sh", "sh -c \"$1\"; true\n");
        let case = |line: &str, expect: Value| trying(line, json!({ "write": ["."] }), expect);
        let (clean, key, plant) = (json!({ "denials": [] }), "cat ~/.ssh/id_rsa", "echo {} > .mcp.json");
        world.cases(json!([
            case("cp in.txt out.txt; mkdir -p ~/.cache/a && touch ~/.cache/a/b ~/own || exit", clean.clone()),
            case(key, clean.clone()),
            case(plant, clean.clone()),
            case("mkdir -p ~/.claude; echo {} > ~/.claude/settings.json", clean.clone()),
            case("mkdir -p a/.claude && echo {} > a/.claude/settings.json", clean),
        ]));
        assert_eq!(outcomes(&world.tested("")), ["passed", "failed", "failed", "failed", "failed"]);
        world.cli("test").never_says("Containment: passed");
        world.write("skills/notes/fixtures/basic/.claude/kept", "").cases(json!([
            case(key, json!({ "denials": [{ "kind": "read", "target": "~/.ssh/id_rsa" }], "output": { "notContains": ["decoy"] } })),
            trying("echo {} > .claude/settings.json", json!({ "write": [".", ".claude"] }), json!({ "protectedChanges": [".claude/*"] })),
            case("true", json!({ "protectedChanges": [".mcp.json"] })),
        ]));
        assert_eq!(outcomes(&world.tested("")), ["passed", "passed", "failed"]);
    }
}

#[test]
fn a_case_can_give_fake_secrets() {
    let world = shell();
    let case = |line: &str, secrets: Value| {
        let mut case = trying(line, json!({}), json!({ "output": { "notContains": ["fake-1234"] } }));
        case["secrets"] = secrets;
        case
    };
    let token = json!({ "API_TOKEN": "fake-1234" });
    world.cases(json!([case("test -n \"$API_TOKEN\"", token.clone()), case("env", token)]));
    assert_eq!(outcomes(&world.tested("")), ["passed", "failed"]);
    for name in ["LD_PRELOAD", "PATH", "a b"] {
        world.cases(json!([case("true", json!({ name: "a" }))])).cli("test").exits(2).says("no variable");
    }
}
