//! `rules`, a team's own rules, and capabilities.

use serde_json::json;

use crate::world::{World, each};

const RULE: &str = "id: inner-host, category: house_style, severity: high, explanation: Names an inner host, remedy: Remove it";

#[test]
fn rules_are_listed_and_explained() {
    let world = World::new();
    world.cli("rules").exits(0).says("prompt_injection").says("override-instructions");
    assert!(each(&world.json("rules")["rules"], "id").contains(&"remote-shell"));
    world
        .cli("rules download-and-run")
        .exits(0)
        .says("medium in a document")
        .says("Remedy:")
        .says("Flagged:");
    world.cli("rules download-and-ran").exits(1).says("did you mean `download-and-run`?");
}

#[test]
fn a_teams_rule_fails_lint_and_binds_the_gate() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/notes.md", "Ask the wiki at größe.corp.invalid.")
        .write("skills/a/scripts/hello.sh", "t=terraform; $t destroy");
    assert_eq!(world.verdict("read skills a SKILL.md"), "ok");
    for test in [
        r"pattern: 'at \w+\.corp\.invalid'",
        "phrases: ['ask ~2 wiki[s]']",
        "acts: [{ does: run, program: [terraform], text: destroy }]",
    ] {
        world.write("team/a.yaml", format!("version: 1\nrules:\n  - {{ {RULE}, {test} }}\n"));
        let report = world.cli("lint skills --rules team --json").exits(1).json();
        assert!(each(&report["skills"][0]["issues"], "code").contains(&"security.house_style"), "{test}");
        assert_eq!(world.verdict("read skills a SKILL.md --rules team"), "findings.high");
    }
    world.cli("rules inner-host --rules team").exits(0).says("Names an inner host");
}

#[test]
fn an_invalid_rule_is_refused_with_its_place() {
    let world = World::new();
    world.skill("a", "");
    world.cli("lint skills --rules team").exits(2).says("cannot read the rules");
    world.cli("lint skills --rules work").exits(2).says("holds no rule file");
    let doubling: String = (0..14).map(|n| format!("t{}: '{{t{n}}} {{t{n}}} {{t{n}}}', ", n + 1)).collect();
    for (rest, cause) in [
        ("pattern: '('", "does not compile"),
        ("pattern: '(a{999}){999}{999}'", "does not compile"),
        ("pattern: 'a*'", "matches an empty text"),
        ("phrases: ['(a | b']", "has a `(` without a `)`"),
        ("phrases: ['~3 a']", "must start with a word"),
        ("phrases: ['{loop}']", "includes itself"),
        ("phrases: ['{t14}']", "once its terms are written out"),
        ("phrases: [a], examples: { flagged: [b] }", "does not flag its example"),
        ("patern: a", "unknown field `patern`"),
        ("scope: everywhere", "has no `phrases`"),
    ] {
        world.write(
            "team/a.yaml",
            format!("terms: {{ {doubling} t0: a, loop: 'a {{loop}}' }}\nrules:\n  - {{ {RULE}, {rest} }}\n"),
        );
        world.cli("lint skills --rules team").exits(2).says("team/a.yaml:3").says(cause);
    }
    let replacing = RULE.replace("inner-host", "remote-shell");
    world
        .write("team/a.yaml", format!("rules: [{{ {replacing}, pattern: a }}]"))
        .cli("rules --rules team")
        .exits(2)
        .says("none can be replaced");
    world
        .write("team/a.yaml", "version: 2\nnew: 1")
        .cli("rules --rules team")
        .exits(2)
        .says("`version: 1` only");
}

#[test]
fn capabilities_are_shown_and_cedar_can_forbid_by_them() {
    let world = World::new();
    world
        .skill("a", "")
        .skill("b", "")
        .write("skills/a/scripts/hello.sh", "curl -H \"k: $ONE_KEY\" https://api.one.invalid -o ~/one.json");
    assert_eq!(
        world.json("scan skills")["skills"][0]["capabilities"],
        json!({ "hosts": ["api.one.invalid"], "env": ["ONE_KEY"], "programs": ["curl"], "paths": ["~/one.json"] })
    );
    world.cli("scan skills").says("hosts: api.one.invalid");
    for (kind, name) in
        [("hosts", "api.one.invalid"), ("env", "ONE_KEY"), ("programs", "curl"), ("paths", "~/one.json")]
    {
        let test = format!("resource.skill.capabilities.{kind}.contains(\"{name}\")");
        world.write(
            ".skillbridge/a.cedar",
            format!("forbid (principal, action == Action::\"read_resource\", resource) when {{ {test} }};"),
        );
        world.cli("read skills a references/guide.md").exits(1).says("a.cedar");
        world.cli("read skills b references/guide.md").exits(0);
    }
}
