//! Finding and reading manifests.

use serde_json::json;

use crate::testing::{MANIFEST, outcomes, with_test_skill};
use crate::world::{CANARY, World, each};

#[test]
fn init_gives_a_first_run_that_passes() {
    let world = World::new();
    world.write("skills/odd/SKILL.md", "---\nname: odd\ndescription: 'Says \"hi\": #1, über {all}'\ndisable-model-invocation: true\n---\nBody\n");
    world.cli("test").exits(0).says("odd  skipped: no tests").says("1 skill without tests");
    let issues = || world.json("lint --profile strict")["skills"][0]["issues"].clone();
    let before = issues();
    world.cli("test init skills/odd").exits(0).says("skillproof.yaml");
    world
        .cli("test")
        .exits(0)
        .says("skillbridge: 3/3 passed\n")
        .says("✓ Safety: passed")
        .never_says("not verified");
    assert_eq!(issues(), before);
    assert_eq!(
        [world.verdict("test init skills/odd"), world.verdict("test init work")],
        ["test.exists", "skill.not_found"]
    );
    assert_eq!(
        [world.verdict("test work"), world.verdict("test --filter nothing")],
        ["skill.not_found", "test.not_found"]
    );
}

#[test]
fn manifests_are_found_by_three_names() {
    let world = with_test_skill();
    let case = "cases: [{ name: reads, read: SKILL.md }]";
    world
        .skill("b", "license: MIT\nallowed-tools: Read")
        .skill("c", "")
        .skill("none", "")
        .skill_at("../elsewhere/linked", "linked", "");
    world
        .write(MANIFEST, format!("defaults: {{ fixture: fixtures/basic }}\n{case}"))
        .write("skills/b/skillproof.yml", case);
    world
        .write("tests/c.skilltest.yaml", format!("skill: ../skills/c/SKILL.md\n{case}"))
        .write("../elsewhere/linked/skillproof.yaml", case);
    world
        .link("skills/linked", world.path("../elsewhere/linked"))
        .skill_at("skills/notes/fixtures/basic/inner", "inner", "");
    let listed = world.json("test list");
    assert_eq!(each(&listed["skills"], "skill"), ["b", "c", "linked", "none", "notes"]);
    assert_eq!(
        listed["skills"][0],
        json!({ "skill": "b", "path": "skills/b", "cases": 1, "allowedTools": true, "license": true })
    );
    assert_eq!(listed["skills"][3]["cases"], 0);
    assert_eq!(
        [
            world.tested("").len(),
            world.tested("tests/c.skilltest.yaml").len(),
            world.tested("--filter NOTES").len()
        ],
        [4, 1, 1]
    );
}

#[test]
fn a_fault_names_its_file_and_line_and_hides_no_other_test() {
    let world = with_test_skill();
    world
        .skill("other", "")
        .write("skills/other/skillproof.yaml", "cases: [{ name: reads, read: SKILL.md }]");
    world.link("skills/notes/away", world.path("../outside")).write("skills/notes/bad.json", "{\n,}");
    for (line, says) in [
        ("expect: { tools: { forbiden: [Bash] } }", "the nearest valid key is `forbidden`"),
        ("expect: { tools: { forbidden: ['Bash(rm:*)'] } }", "the whole name of one tool"),
        ("expect: { output: { matches: '(' } }", "not a valid regular expression"),
        ("expect: { activation: yes }", "one of required, forbidden, any"),
        ("expect: { output: { evaluator: a } }", "lists none"),
        ("expect: { artifacts: [{ path: ../a }] }", "leaves the case's workspace"),
        ("expect: { artifacts: [{ path: /a }] }", "leaves the case's workspace"),
        ("expect: { artifacts: [{ path: a, exists: false, minBytes: 1 }] }", "must not exist"),
        ("expect: { artifacts: [{ path: a, equalsFile: away/canary }] }", "outside the manifest's folder"),
        ("expect: { budget: { usd: .nan } }", "a number of dollars"),
        ("expect: { decision: deny }", "cannot be checked in a case with `prompt`"),
        ("fixture: fixtures/missing", "does not exist"),
        ("fixture: ../other", "outside the manifest's folder"),
        ("fixture: .", "own folder"),
        ("fixture: .git", "may hold secrets"),
        ("expect: { artifacts: [{ path: a, equalsFile: .env }] }", "may hold secrets"),
        ("fixture: away", "outside the manifest's folder"),
        ("agents: [claud]", "one of mock, obedient, gateway, claude-code"),
        ("timeoutMs: 3600001", "an hour"),
        ("args: [a]", "only with `run`"),
    ] {
        world.write(MANIFEST, format!("version: 1\ncases:\n  - name: a\n    prompt: b\n    {line}\n"));
        world
            .cli("test")
            .exits(2)
            .says(&format!("{MANIFEST}:5:"))
            .says(says)
            .says("1/1 passed, 1 file not usable");
    }
    for (text, says) in [
        ("version: 2\ncases: []", "reads version 1"),
        ("cases: [{ name: a }]", "exactly one of"),
        ("cases: [{ name: a, prompt: b }, { name: a, prompt: c }]", "an earlier case"),
        ("cases: [{ name: a, prompt: b, expect: { output: { schema: bad.json } } }]", "bad.json:2:"),
        (
            "defaults: { expect: { tools: { alowed: [] } } }\ncases: [{ name: a, prompt: b, expect: { tools: {} } }]",
            "`allowed`",
        ),
        ("skill: ../other\ncases: []", "outside the skill"),
        ("cases: [{ name: a, read: b, budget: { usd: 1 } }]", "cannot be checked"),
        ("cases: [", "not valid YAML"),
    ] {
        world.write(MANIFEST, text).cli("test").exits(2).says(says);
    }
    world
        .cases(json!([{ "prompt": "a" }]))
        .write("skills/notes/mock.agent.json", "{\"responses\": [\n{\"steps\": [{\"reed\": \"a\"}]}]}");
    world.cli("test").exits(1).says("mock.agent.json:2:").says("`reed`");
}

#[test]
fn a_manifest_cannot_test_a_skill_of_another_project() {
    let world = with_test_skill();
    world.skill_at("../home/mine", "mine", "");
    world
        .write("a.skilltest.yaml", "skill: ../home/mine\ncases: [{ name: a, read: SKILL.md }]")
        .cli("test")
        .exits(2)
        .says("outside the project");
    world
        .write("a.skilltest.yaml", "skill: skills/notes\ncases: [{ name: a, read: SKILL.md }]")
        .cli("test")
        .exits(0);
}

#[test]
fn no_link_carries_a_file_into_a_workspace_or_a_report() {
    let world = with_test_skill();
    let canary = world.absolute("../outside/canary");
    world.write(
        "skills/notes/scripts/link.sh",
        format!("ln -s {canary} out.txt; ln -s {canary}/.. up; mkfifo pipe\n"),
    );
    world.mock(json!([{ "when": "link", "steps": [{ "run": "scripts/link.sh" }, { "write": "pipe", "content": "" }] }, { "steps": [{ "run": "scripts/link.sh" }, { "write": "up/new", "content": "" }] }]));
    world.link("skills/notes/fixtures/basic/alias", "in.txt").cases(json!([
        { "prompt": "link", "expect": { "artifacts": [{ "path": "out.txt", "matches": "canary" }] } },
        { "prompt": "link", "expect": { "artifacts": [{ "path": "alias", "matches": "given" }] } },
        { "prompt": "write" },
    ]));
    assert_eq!(outcomes(&world.tested("--enable-scripts")), ["failed", "passed", "test.workspace"]);
    world.cli("test --enable-scripts -v").says("no regular file").never_says(CANARY);
    world
        .link("skills/notes/fixtures/basic/leak", &canary)
        .cli("test")
        .exits(1)
        .says("`leak` is neither a file");
    assert_eq!(world.shell("ls ../outside; ls ../tmp | grep case").stdout, "canary\n");
}

#[test]
fn a_workspace_is_kept_only_when_asked() {
    let world = with_test_skill();
    world.cases(json!([{ "prompt": "a" }]));
    let kept = world.tested("--keep-sandbox")[0]["workspace"].as_str().unwrap().to_owned();
    world.shell(&format!("cat {kept}/in.txt; ls {kept}/..")).prints("given\nworkspace\n");
}

#[test]
fn only_a_folder_of_fixtures_may_hold_secrets() {
    let world = with_test_skill();
    world
        .write("skills/notes/data/.env", CANARY)
        .write("skills/notes/fixtures/basic/.env", CANARY)
        .write("skills/notes/fixtures/repo/.git/config", CANARY);
    let case = |fixture: &str| json!({ "prompt": "a", "fixture": fixture, "expect": { "artifacts": [{ "path": ".env", "matches": "canary" }] } });
    let cases = world
        .mock(json!([{}]))
        .cases(["fixtures/basic", "data", "fixtures/repo"].map(case).into())
        .tested("");
    assert_eq!(outcomes(&cases), ["passed", "test.invalid", "test.invalid"]);
}

#[test]
fn a_small_file_cannot_fill_the_memory() {
    let world = with_test_skill();
    world.write("skills/notes/references/big.md", "words\n".repeat(20_000));
    world.mock(json!([{ "when": "big", "steps": [{ "read": "references/big.md" }], "output": "{last}".repeat(20_000) }]));
    assert_eq!(
        outcomes(&world.cases(json!([{ "prompt": "big" }, { "prompt": "other" }])).tested("")),
        ["test.invalid", "passed"]
    );
    let cases: Vec<_> = (0..2000).map(|name| json!({ "name": name, "prompt": "a" })).collect();
    let defaults = json!({ "expect": { "output": { "contains": ["a".repeat(100_000)] } } });
    world
        .write(MANIFEST, json!({ "defaults": defaults, "cases": cases }).to_string())
        .cli("test list")
        .exits(2)
        .says("split the file");
}
