//! `policy init`, `check`, `show`, `explain` and `test`, and the examples in policies/.

use std::path::Path;

use serde_json::json;

use crate::world::{World, each};

const HELLO: &str = "run skills a scripts/hello.sh";

#[test]
fn init_writes_an_approved_starter_with_an_audit_log() {
    for (preset, verdict) in [("", "ok"), ("--preset strict", "trust.too_low"), ("--preset dev", "ok")] {
        let world = World::new();
        world.skill("a", "").cli(&format!("policy init {preset}")).exits(0);
        assert_eq!(world.verdict(HELLO), verdict);
        world.cli("policy check --strict").exits(0).says("0 warnings");
        assert!(world.read("../home/.local/state/skillbridge/audit.jsonl").contains("run_script"));
        assert!(world.read(".skillbridge/policy.yaml").contains("\"~/.local/state/"));
    }
}

#[test]
fn init_never_replaces_or_approves_what_is_there() {
    let world = World::new();
    world.skill("a", "").cli("policy init skills/a").exits(2).says("has no effect");
    world.write(".skillbridge/planted.cedar", "permit (principal, action, resource);");
    world.cli("policy init").exits(2).says("policy.exists");
    assert!(!world.path(".skillbridge/policy.yaml").exists() && !world.path("../home/.local").exists());
}

#[test]
fn check_gives_errors_with_their_lines_and_warns_of_what_has_no_effect() {
    let world = World::new();
    world
        .skill("report", "")
        .policy("lint:\n  waivers:\n    - { skill: report, rule: override-instructions, reason: r }\n");
    let error = world.cli("policy check --json").exits(2).json();
    assert_eq!(
        (&error["line"], &error["file"]),
        (&json!(3), &json!(world.absolute(".skillbridge/policy.yaml")))
    );
    world
        .policy("")
        .write("other/p.yaml", "\n\nscript: {}")
        .cli("policy check other/p.yaml")
        .exits(2)
        .says("p.yaml:3");
    world.write("org/a.cedar", "\npermit (principal, action, resource) when { resource.nope };");
    world.cli("policy check org").exits(2).says("a.cedar:2");

    world.policy(
        "network: { enabled: false }\nceiling: { env: [] }\nskills:\n  reprot: { trust: community }\n  \
         report: { path: skills/report, read: [./absent], hosts: [a.invalid] }\nlint:\n  waivers:\n    \
         - { skill: report, path: elsewhere, rule: override-instructions, reason: r, expires: 2020-01-01 }\n",
    );
    let report = world.approve().cli("policy check --json").exits(0).json();
    let codes = [
        "policy.no_match", "policy.no_match", "policy.expired", "policy.ceiling_gap", "grant.invalid",
        "policy.overridden",
    ];
    assert_eq!(each(&report["warnings"], "code"), codes);
    assert_eq!(
        (&report["warnings"][0]["line"], &report["warnings"][0]["remedy"]),
        (&json!(4), &json!("did you mean `report`?"))
    );
}

#[test]
fn show_prints_the_cedar_that_is_evaluated() {
    let world = World::new();
    world.write(".skillbridge/a.cedar", "@id(\"yes\") permit (principal, action, resource);\n@id(\"no\") forbid (principal, action, resource);");
    let shown = world.cli("policy show --cedar");
    shown
        .exits(0)
        .says("@id(\"high-findings\")")
        .says("a.cedar:2\n@id(\"no\")")
        .never_says("@id(\"yes\")")
        .says("//   scripts.enabled: false");
    world.approve().cli("policy show --cedar").says("@id(\"yes\")");
    world.write("copy/all.cedar", &shown.stdout).cli("policy check copy").exits(0);
}

#[test]
fn explain_gives_the_decision_and_its_policies_without_acting() {
    let world = World::new();
    world.skill("a", "").write("skills/a/scripts/mark.sh", "touch ran").write(
        ".skillbridge/a.cedar",
        "@id(\"no-force\") forbid (principal, action, resource) when { context.args.contains(\"--force\") };",
    );
    let ask = "policy explain skills a run_script scripts/mark.sh --workspace work";
    let denied = world.cli(&format!("{ask} --json --arg --force")).exits(1).json();
    assert_eq!(each(&denied["decision"]["policies"], "id"), ["no-force", "scripts-switch"]);
    assert_eq!(
        denied["decision"],
        world.json("run skills a scripts/mark.sh --workspace work --arg --force")["decision"]
    );
    world
        .cli(&format!("{ask} --enable-scripts"))
        .exits(0)
        .says("allowed[policy.allowed]")
        .says("with: write_path")
        .says("by --workspace");
    assert!(!world.path("work/ran").exists());

    world
        .cli("policy explain skills a connect https://203.0.113.7/x --allow-host *:443")
        .exits(0)
        .says("no script of this skill may run");
    world
        .cli("policy explain skills a connect 203.0.113.7:22 --allow-host *:443")
        .exits(1)
        .says("--allow-host 203.0.113.7:22");
    world.cli("policy explain skills - run_command true").exits(0);
    world.cli("policy explain skills a connect").exits(2).says("needs a target");
    world.cli("policy explain skills a fly x").exits(2).says("read_resource");
    world.cli("policy explain skills b activate").exits(1).says("skill.not_found");
}

#[test]
fn test_passes_and_fails_by_the_expected_decisions() {
    let world = World::new();
    world.skill("a", "").cli("policy test").exits(1).says("policy.no_tests");
    world.policy("skills: { a: { source: 'github:acme/*', trust: trusted, hosts: [api.invalid] } }\ntrust: { default: community }");
    world.user("network: { enabled: false }");
    let cases = |cases: &str| {
        world.write(".skillbridge/policy.test.yaml", format!("cases:\n{cases}")).cli("policy test")
    };
    cases(
        "- { skill: a, action: connect, target: api.invalid, source: 'github:acme/a', expect: allow }\n\
         - { skill: a, action: connect, target: api.invalid, source: 'github:acme/a', address: 10.0.0.1, expect: deny }\n\
         - { skill: a, action: connect, target: api.invalid, source: 'github:evil/a', expect: deny }\n\
         - { skill: a, action: run_script, target: scripts/hello.sh, expect: deny, code: trust.too_low, policy: scripts-switch }\n\
         - { skill: a, action: run, target: scripts/hello.sh, source: 'github:acme/a', flags: { enableScripts: yes }, expect: allow }\n",
    )
    .exits(0)
    .says("5 cases, 0 failed");
    cases(
        "- { name: Wrong way, skill: a, action: activate, expect: deny }\n\
         - { skill: a, action: activate, expect: allow, code: other }\n\
         - { skill: a, action: activate, expect: allow, policy: other }\n\
         - { skill: a, action: run_script, target: /scripts/hello.sh, expect: deny }\n\
         - { skill: misspelt, action: activate, expect: deny }\n",
    )
    .exits(1)
    .says("5 failed")
    .says("policy.test.yaml:2: expected deny, but got allow")
    .says("no skill has the id");
    cases("- { skill: a, action: activate, expct: deny }")
        .exits(2)
        .says("policy.test.yaml:2")
        .says("`expect`");
    world
        .skill_at("vendor/skills/b", "b", "")
        .write("vendor/.skillbridge/policy.yaml", "resources: { allow: [] }");
    cases("- { skill: b, action: read, target: references/guide.md, expect: deny }\nroot: vendor/skills")
        .exits(0);
    cases("  []").exits(2).says("nothing would be tested");
}

#[test]
fn the_examples_are_valid_and_pass_their_tests() {
    let (world, examples) = (World::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("policies/examples"));
    for name in ["organisation", "team", "ci", "groups"] {
        let folder = examples.join(name).display().to_string();
        let report = world.cli_with("policy test --json", &[&folder]).exits(0).json();
        assert!(report["passed"].as_u64() > Some(3), "{report}");
        world.cli_with("policy check --strict", &[&folder, &format!("{folder}/../skills")]).exits(0);
    }
}
