//! Candidate policies: evaluated, recorded, and never enforced.

use serde_json::{Value, json};
use skillbridge_testkit::upstream::{Upstream, http};

use crate::revocation::HOUSE_RULE;
use crate::world::World;

const READ: &str = "read skills a SKILL.md";
const CANDIDATE: &str = "../org/shadow/policy.yaml";

/// Runs a command, and returns its exit code and each difference that it recorded.
fn differences(world: &World, command: &str) -> (Option<i32>, Vec<String>) {
    world.shell("rm -rf ~/.local/state/skillbridge/default-audit*").exits(0);
    let code = world.cli(command).code;
    let records = world.json("audit show")["records"].as_array().unwrap().clone();
    let describe = |record: &Value| {
        let words = [
            &record["action"], &record["decision"], &record["shadow"]["decision"], &record["shadow"]["code"],
        ];
        words.map(|word| word.as_str().unwrap()).join(" ")
    };
    (code, records.iter().filter(|record| record.get("shadow").is_some()).map(describe).collect())
}

#[test]
fn a_candidate_is_recorded_where_it_differs_and_is_never_enforced() {
    let mut world = World::new();
    world.organisation("").skill("a", "").write(CANDIDATE, "trust: { requireSignature: true }");
    assert_eq!(differences(&world, READ), (Some(0), vec!["activate allow deny signature.required".into()]));
    let record = &world.json("audit show")["records"][0];
    assert!(record["shadow"]["origin"].as_str().unwrap().ends_with("shadow/policy.yaml:1"));
    assert_ne!(record["shadow"]["policyDigest"], record["policyDigest"]);
    world.cli("audit show").says("the candidate would deny (signature.required)");
    world.cli("policy explain skills a activate").exits(0).says("the candidate policy would deny this");
    world.cli("policy show").says("org/shadow (recorded, not enforced)");
    assert_eq!(differences(&world, "install skills/a").1, ["install allow deny signature.required"]);

    world.write(CANDIDATE, "scripts: { enabled: true }");
    assert_eq!(differences(&world, READ), (Some(0), Vec::new()));
    assert_eq!(
        differences(&world, "run skills a scripts/hello.sh"),
        (Some(126), vec!["run_script deny allow policy.allowed".into()])
    );

    world
        .write("skills/a/references/guide.md", "Deploy it to production.\n")
        .write("../org/shadow/rules/house.yaml", HOUSE_RULE);
    assert_eq!(differences(&world, READ), (Some(0), vec!["activate allow deny findings.high".into()]));
}

#[test]
fn a_runs_grants_connections_and_requests_are_compared_too() {
    let (mut world, server) = (World::new(), Upstream::start(|_, _| http(200, "", "served")));
    let host = server.url.trim_start_matches("http://");
    world
        .skill("a", "")
        .write("skills/a/scripts/hello.sh", format!("curl -sf {}/x\n", server.url))
        .write("data/x", "");
    let entry = |more: Value| {
        let mut entry = json!({ "path": world.absolute("skills/a"), "enableScripts": true });
        entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({ "skills": { "a": entry } }).to_string()
    };
    let ruled = |method: &str| entry(json!({ "hosts": [{ "host": host, "methods": [method] }] }));
    let (wide, bare) = (
        entry(json!({ "hosts": [host], "env": ["TZ"], "read": [world.absolute("data")] })),
        entry(json!({})),
    );
    let (get, post, run) = (ruled("GET"), ruled("POST"), "run skills a scripts/hello.sh");
    let elsewhere = entry(json!({ "hosts": ["127.0.0.1:1"] }));
    world.organisation(&wide).write(CANDIDATE, &bare);
    let lost = [
        "read_path allow deny policy.not_permitted", "use_env allow deny policy.not_permitted",
        "connect allow deny policy.not_permitted",
    ];
    assert_eq!(differences(&world, run), (Some(0), lost.map(String::from).into()));
    // Without any grant on loopback, the address would be the run's own.
    world.write("../org/policy.yaml", elsewhere).write(CANDIDATE, &wide);
    assert_eq!(differences(&world, run), (Some(22), vec!["connect deny allow grant.allowed".into()]));
    assert_eq!(server.asked().len(), 1);
    world.write("../org/policy.yaml", get).write(CANDIDATE, post);
    assert_eq!(
        differences(&world, run),
        (Some(0), vec!["http_request allow deny request.not_allowed".into()])
    );
}

#[test]
fn a_broken_candidate_is_a_warning_and_an_edit_to_one_costs_no_approval() {
    let mut world = World::new();
    world.organisation("").skill("a", "").policy("scripts: { enabled: true }").approve();
    world.write(CANDIDATE, "trust: { requireSignature: true }");
    let run = "run skills a scripts/hello.sh";
    for (file, text) in [
        ("policy.yaml", "scripts: ["),
        ("a.cedar", "forbid"),
        ("policy.yaml.txt", "version: 1"),
        ("policy.yaml", "requires: '>=99'"),
    ] {
        world
            .write(&format!(".skillbridge/shadow/{file}"), text)
            .cli(run)
            .prints("hello\n")
            .says("policy.shadow_invalid");
        assert_eq!(differences(&world, run).1, ["run_script allow deny signature.required"], "{file}");
        world.cli("policy check --strict").exits(1);
        world.shell("rm .skillbridge/shadow/*").exits(0);
    }
    world.cli("policy check --strict").exits(0);
    world
        .write("../org/shadow/rules/a.yaml", "rules: [")
        .cli(run)
        .prints("hello\n")
        .says("policy.shadow_invalid");
}

#[test]
fn a_candidate_may_be_its_layers_first_policy_and_bring_its_own_key() {
    let mut world = World::new();
    world.set_env("SKILLBRIDGE_ORG_POLICY", &world.absolute("../org"));
    world.skill("a", "").key("acme").write("../org/shadow/acme.pub", world.read("../home/acme.pub"));
    world.write(CANDIDATE, "signers: { acme: { publicKey: ./acme.pub } }\ntrust: { requireSignature: true }");
    world.cli(READ).exits(0).never_says("warning");
    assert_eq!(differences(&world, READ).1.len(), 1);
    assert_eq!(differences(world.sign("skills", "acme"), READ).1.len(), 0);
    world.shell("mv ../org/shadow/* ../org; skillbridge verify skills").exits(0);
}
