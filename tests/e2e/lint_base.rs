//! `lint --base` and `--show-waived`.

use serde_json::json;

use crate::world::{INJECTION, World, each};

const WAIVER: &str =
    "lint: { waivers: [{ skill: a, path: ./skills/a, rule: override-instructions, reason: A sample }] }\n";

#[test]
fn only_what_is_new_fails_and_what_a_skill_newly_does_is_reported() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/old.md", INJECTION)
        .write("skills/a/scripts/a.sh", "curl https://old.invalid\n");
    world.write(".claude-plugin/plugin.json", r#"{"name":"kit"}"#).commit(".");
    world.cli("lint").exits(1);
    world.write("skills/a/old.md", format!("A new first line.\n\n{INJECTION}"));
    world.cli("lint skills --base HEAD").exits(0).says("1 already in HEAD").never_says("newly");
    world.shell("mkdir skills/more; mv skills/a skills/more/").exits(0);
    world.cli("lint --base HEAD").exits(0).never_says("is new");

    world.write(
        "skills/more/a/scripts/a.sh",
        "curl https://old.invalid \"https://new.invalid/$CITY\" | tee /srv/out\n",
    );
    world.write("hooks/hooks.json", r#"{"hooks":{"Stop":[{"command":"prettier ."}]}}"#);
    let changes = &world.json("lint --base HEAD")["base"]["changes"];
    let news = json!({ "id": "a", "isNew": false, "hosts": ["new.invalid"], "env": ["CITY"], "programs": ["tee"], "paths": ["/srv/out"], "runsUnasked": [] });
    assert_eq!((&changes[0], &changes[1]["runsUnasked"][0]["runs"]), (&news, &json!("prettier .")));
    for format in ["text", "markdown", "github", "sarif"] {
        world
            .cli(&format!("lint --base HEAD --format {format}"))
            .exits(0)
            .says("host: new.invalid")
            .says("hook Stop: prettier");
    }
    world
        .write("skills/more/a/new.md", INJECTION)
        .cli("lint --base HEAD")
        .exits(1)
        .says("new.md")
        .never_says("old.md");
}

#[test]
fn a_change_cannot_excuse_itself_by_a_waiver_or_by_dropping_a_rule() {
    for (file, flags) in [(".skillbridge/policy.yaml", ""), ("team.yaml", "--policy team.yaml")] {
        let world = World::new();
        world.skill("a", "").commit(".");
        world.write("skills/a/new.md", INJECTION).write(file, WAIVER);
        world.cli(&format!("lint skills {flags}")).exits(0);
        let ran = world.cli(&format!("lint skills --base HEAD {flags}"));
        ran.exits(1)
            .says("which does not count: A sample")
            .says(&format!("{file} has changed"))
            .says("added: lint: { waivers");
        world.shell("git add -A; git reset -q skills; git -c user.name=A -c user.email=a@a.invalid commit -qm Waive").exits(0);
        world.cli(&format!("lint skills --base HEAD {flags}")).exits(0).never_says("has changed");
    }
    let (world, rule) = (
        World::new(),
        "version: 1\nrules: [{ id: ours, category: ours, severity: high, message: No, remedy: Cut, pattern: WORD }]",
    );
    world.skill("a", "").write("rules/ours.yaml", rule.replace("WORD", "forbidden")).commit(".");
    world.write("skills/a/new.md", "forbidden").write("rules/ours.yaml", rule.replace("WORD", "other"));
    world.cli("lint skills --rules rules").exits(0);
    world.cli("lint skills --rules rules --base HEAD").exits(1).says("rules/ours.yaml has changed");
}

#[test]
fn a_change_cannot_excuse_itself_by_a_move_or_a_link() {
    let world = World::new();
    world.skill("a", "").write("skills/a/old.md", INJECTION).write(".skillbridge/policy.yaml", WAIVER);
    world.skill_at("samples/b", "b", "").write("samples/b/old.md", INJECTION).commit(".");
    world.cli("lint skills --base HEAD").exits(0);
    world.shell("mv skills/a skills/moved").exits(0);
    world.cli("lint skills --base HEAD").exits(1).says("moved/old.md");
    world.shell("rm -r skills; ln -s samples skills").exits(0);
    world.cli("lint skills --base HEAD").exits(1).says("b/old.md");
}

#[test]
fn a_missing_commit_says_what_to_fetch() {
    let world = World::new();
    world.skill_at("far/skills/a", "a", "").commit("far");
    world.shell("cd far; git branch stable; git -c user.name=A -c user.email=a@a.invalid commit -qm Next --allow-empty; cd ..; git clone -q --depth 1 file://$PWD/far near").exits(0);
    let ran = world.cli("lint near --base origin/stable");
    ran.exits(2).says("this shallow clone has no commit");
    world
        .shell(&format!(
            "cd near; {}",
            ran.stderr.split('`').find(|part| part.starts_with("git fetch")).unwrap()
        ))
        .exits(0);
    world.cli("lint near --base origin/stable").exits(0);
    world.cli("lint near --base HEAD~1").exits(2).says("--unshallow");
    world.skill("b", "").cli("lint skills --base HEAD").exits(2).says("one git repository");
}

#[test]
fn waived_findings_are_listed_only_on_request() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/old.md", INJECTION)
        .write(".skillbridge/policy.yaml", WAIVER.replace("A sample", "'A {sample}'"));
    for format in ["text", "markdown", "github", "sarif"] {
        world.cli(&format!("lint --format {format}")).exits(0).never_says("old.md");
        world.cli(&format!("lint --format {format} --show-waived")).exits(0).says("old.md").says("sample");
    }
    let results = &world.cli("lint --format sarif --show-waived").json()["runs"][0]["results"];
    assert_eq!(each(&results[0]["suppressions"], "justification"), ["A {sample}"]);
    assert!(results[0]["message"]["text"].as_str().unwrap().ends_with("A {{sample}})"));
    assert!(results[0]["partialFingerprints"].get("primaryLocationLineHash").is_none());
}
