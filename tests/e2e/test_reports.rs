//! The reports of `test`, and the action's test step.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::testing::{MANIFEST, with_test_skill};
use crate::upstream::{Upstream, http};
use crate::world::{BINARY, Ran, World};

/// `base.json` has a run in which all passed. Since then the skill has come to call the shell.
fn regressed() -> World {
    let mut world = with_test_skill();
    world.skill("bare", "").cases(json!([
        { "name": "<b>|@all\u{1b}[2J\n```", "prompt": "a", "expect": { "activation": "required", "tools": { "forbidden": ["Bash"] } } },
        { "name": "steady", "prompt": "a", "expect": { "artifacts": [{ "path": "in.txt" }] } },
    ]));
    world.set_env("GITHUB_REF_NAME", "main");
    world
        .mock(json!([{ "activate": true, "tokens": 1000 }]))
        .cli("test --reporter json --out base.json")
        .exits(0)
        .says("2/2 passed");
    world.mock(json!([{ "activate": true, "tokens": 1420, "steps": [{ "tool": "Bash", "input": { "command": "ls </details>" } }] }]));
    world
}

#[test]
fn every_report_has_the_same_summary_and_keeps_text_as_text() {
    let world = regressed();
    let summary = "skillbridge: 1/2 passed, 1 skill without tests\n✓ Activation precision: 100%\n✓ Artifact contract: passed\n\
        ✗ Safety: attempted forbidden shell command\n⚠ Token cost increased 42% vs main\n✗ 1 regression vs main\n";
    let tty = world.cli("test --baseline base.json --out head.json");
    tty.exits(1)
        .says(summary)
        .says(r#"tools.forbidden: expected no call to `Bash`, got Bash("ls </details>")"#)
        .never_says("\u{1b}");
    world.cli("test --quiet").says("tools.forbidden").never_says("steady");
    let lines = serde_json::from_str::<Value>(&world.read("head.json")).unwrap()["summary"].clone();
    assert_eq!(lines, json!(summary.lines().collect::<Vec<_>>()));
    for command in [
        "test --baseline base.json --reporter markdown",
        "test compare --base base.json --head head.json --markdown",
    ] {
        let ran = world.cli(command);
        ran.exits(1)
            .says(&format!("```text\n{summary}```"))
            .says("| bare | no tests |")
            .says("regressed: notes");
        ran.never_says("<b>").never_says("@all").never_says("ls </details>").never_says("\u{1b}");
        assert!(
            ran.stdout.starts_with("<!-- skillproof-report -->\n") && ran.stdout.matches("```").count() == 2
        );
    }
    world.cli("test --reporter tty --reporter junit --out junit.xml").says("1/2 passed");
    let count = "import xml.dom.minidom as m; d = m.parse('junit.xml'); print([len(d.getElementsByTagName(t)) for t in ('testcase', 'failure', 'skipped')])";
    Ran::of(world.command("python3").args(["-c", count])).prints("[3, 1, 1]\n");

    world
        .cli("test compare --base head.json --head base.json")
        .exits(0)
        .says("fixed: notes")
        .says("Token cost decreased 30%");
    world
        .cli("test matrix --from head.json")
        .exits(0)
        .says("| Skill | mock |\n| --- | --- |\n| bare | – |\n| notes | ⚠️ |");
    world.cli(&format!("test --baseline {MANIFEST}")).exits(2).says("--reporter json");
    assert_eq!(world.verdict("test --reporter junit"), "usage");
    world.write(MANIFEST, "cases: [").cli("test --out head.json").exits(2);
    world.cli("test compare --base base.json --head head.json").exits(1).says("removed: notes");
}

#[test]
fn a_badge_is_green_only_when_all_pass() {
    let world = with_test_skill();
    for (failing, colour) in [(0, "green"), (1, "yellow"), (2, "red")] {
        world.cases((0..5).map(|index| json!({ "read": "SKILL.md", "expect": { "decision": if index < failing { "deny" } else { "allow" } } })).collect());
        world.cli("test --out run.json");
        world.cli("test badge --from run.json --out out/badge.json").exits(0);
        let badge: Value = serde_json::from_str(&world.read("out/badge.json")).unwrap();
        assert_eq!(
            badge,
            json!({ "schemaVersion": 1, "label": "skill tests", "message": format!("{}/5 passed", 5 - failing), "color": colour })
        );
    }
}

#[test]
fn the_action_writes_the_summary_and_keeps_one_comment() {
    let world = regressed();
    world
        .shell("cp base.json skillproof-run.json; python3 -m zipfile -c base.zip skillproof-run.json")
        .exits(0);
    let archive = std::fs::read(world.path("base.zip")).unwrap();
    let storage = Upstream::start(move |_, stream| {
        std::io::Write::write_all(stream, &[http(200, "", "").as_bytes(), &archive].concat()).unwrap();
        String::new()
    });
    let forged = json!({ "id": 1, "body": "<!-- skillproof-report --> forged", "user": { "login": "a", "type": "User" } });
    let (comments, location) = (Arc::new(Mutex::new(vec![forged])), storage.url.clone());
    let all = comments.clone();
    let github = Upstream::start(move |asked, _| {
        let artifact = |id: u32, from: u32| json!({ "id": id, "expired": false, "workflow_run": { "head_branch": "main", "repository_id": 1, "head_repository_id": from } });
        let own = json!({ "id": 2, "body": asked.json["body"], "user": { "type": "Bot" } });
        match asked.head.split([' ', '?']).take(2).collect::<Vec<_>>()[..] {
            ["GET", "/repos/o/r/actions/artifacts"] => {
                http(200, "", json!({ "artifacts": [artifact(8, 2), artifact(9, 1)] }))
            }
            ["GET", "/repos/o/r/actions/artifacts/9/zip"] => {
                http(302, &format!("Location: {location}\r\n"), "")
            }
            ["GET", "/repos/o/r/issues/7/comments"] => http(200, "", json!(*all.lock().unwrap())),
            ["POST", "/repos/o/r/issues/7/comments"] => http(201, "", json!(all.lock().unwrap().push(own))),
            ["PATCH", "/repos/o/r/issues/comments/2"] => {
                http(200, "", std::mem::replace(&mut all.lock().unwrap()[1], own))
            }
            _ => http(403, "", "{}"),
        }
    });
    world.write("event.json", r#"{"pull_request": {"number": 7}}"#);
    let step = || {
        let mut script = world.command("python3");
        script
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/.github/action/test.py"))
            .env("RUNNER_TEMP", world.path("../tmp"));
        script.envs([
            ("GITHUB_API_URL", &*github.url),
            ("GITHUB_REPOSITORY", "o/r"),
            ("GITHUB_BASE_REF", "main"),
            ("GITHUB_EVENT_PATH", "event.json"),
        ]);
        script.envs([
            ("GITHUB_OUTPUT", "outputs"),
            ("GITHUB_STEP_SUMMARY", "summary"),
            ("TEST_BINARY", BINARY),
            ("TEST_PATHS", "skills\n"),
            ("TEST_MODE", "replay"),
        ]);
        Ran::of(script.envs([
            ("TEST_COMMENT", "true"),
            ("TEST_TOKEN", "fake-token"),
            ("TEST_BASELINE_ARTIFACT", "tests"),
            ("TEST_FAIL_ON_REGRESSION", "true"),
        ]))
    };
    step().exits(1).never_says("::warning");
    assert!(
        world.read("summary").contains("1 regression vs main")
            && world.read("outputs").starts_with("passed=1\nfailed=1\ntotal=2\nreport-path=")
    );
    assert_eq!(comments.lock().unwrap()[1]["body"], world.read("summary"));
    world.mock(json!([{ "activate": true }]));
    step().exits(0);
    // No case fails, and one verifies less than it did.
    world.write(
        MANIFEST,
        world
            .read(MANIFEST)
            .replace("\"artifacts\"", "\"budget\": {\"usd\": 1}, \"artifacts\"")
            .replace("\"fixture\"", "\"optional\": [\"budget\"], \"fixture\""),
    );
    step().exits(1).says("2/2 passed");
    let comments = comments.lock().unwrap();
    assert!(comments.len() == 2 && comments[1]["body"].as_str().unwrap().contains("2/2 passed"));
    assert!(github.last().head.contains("fake-token") && !storage.last().head.contains("fake-token"));
}
