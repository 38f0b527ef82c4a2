//! The `gateway` agent, and cassettes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::testing::{MANIFEST, outcome, outcomes, verdict, with_test_skill};
use crate::upstream::{READ, RUN, Upstream, calls, http, says};
use crate::world::{World, each};

const GATEWAY: &str = "--agents gateway --enable-scripts";

fn at(model: &Upstream) -> String {
    format!("{GATEWAY} --model m --model-url {}", model.url)
}

fn cassettes(world: &World) -> String {
    world.shell("cat .skillproof/cassettes/*").stdout
}

/// A Python server in a process of its own, so that it can really be stopped.
const SERVER: &str = r#"
import http.server, json
TURNS = [("Bash", {"command": "mkdir out; cp in.txt out/copy; rm in.txt; printf '\\377\\0' > raw"}), ("Write", {"path": "out/new", "content": "fresh"})]
class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        done = (len(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]) - 2) // 2
        calls = [{"id": "a", "function": {"name": name, "arguments": json.dumps(input)}} for name, input in TURNS[done:done + 1]]
        self.send_response(200)
        self.end_headers()
        message = {"role": "assistant", "content": "Done.", "tool_calls": calls}
        self.wfile.write(json.dumps({"choices": [{"message": message}], "usage": {"total_tokens": 7}}).encode())
server = http.server.HTTPServer(("127.0.0.1", 0), Model)
print(server.server_port, flush=True)
server.serve_forever()
"#;

#[test]
fn a_recording_replays_with_the_server_stopped_until_the_skill_changes() {
    let world = with_test_skill();
    let artifacts = json!([{ "path": "out/copy", "matches": "given" }, { "path": "out/new", "matches": "fresh" }, { "path": "raw", "minBytes": 2 }, { "path": "in.txt", "exists": false }]);
    let case = json!({ "prompt": "tidy my meeting notes", "expect": { "activation": "required", "order": ["Bash", "Write"], "artifacts": artifacts, "budget": { "tokens": 21 } } });
    world
        .cases(json!([case]))
        .write("skills/notes/SKILL.md", "---\nname: notes\ndescription: Tidies meeting notes\n---\n");
    let mut server = world
        .command("python3")
        .args(["-c", SERVER])
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let mut port = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(server.stdout.take().unwrap()), &mut port)
        .unwrap();
    let flags = format!("{GATEWAY} --model m --model-url http://127.0.0.1:{}", port.trim());
    let live = world.cli(&format!("test --json {flags}")).json()["cases"][0].clone();
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!((outcome(&live), &live["replayed"]), ("passed", &json!(false)), "{live:#}");

    let replay = || world.tested("--agents gateway --mode replay").remove(0);
    for replayed in [replay(), world.tested(&flags).remove(0)] {
        assert_eq!(
            (&replayed["assertions"], &replayed["trace"], &replayed["replayed"]),
            (&live["assertions"], &live["trace"], &json!(true))
        );
    }
    assert_eq!(outcomes(&world.tested(&format!("{flags} --mode live"))), ["model.failed"]);
    assert!(!cassettes(&world).contains(&world.top.display().to_string()));

    for (file, text) in [
        ("SKILL.md", "More\n"),
        ("references/guide.md", "x"),
        ("scripts/hello.sh", "\n"),
        ("fixtures/basic/in.txt", "x"),
        ("skillproof.yaml", ""),
    ] {
        let path = format!("skills/notes/{file}");
        let before = world.read(&path);
        world.write(&path, before.replace("tidy my", "tidy our") + text);
        assert_eq!(outcome(&replay()), "cassette.missing", "{file}");
        world.write(&path, before);
    }
    // A new assertion is checked against the old recording.
    world.write(MANIFEST, world.read(MANIFEST).replace("fresh", "stale")).mock(json!([]));
    assert_eq!(verdict(&replay(), "artifacts.matches"), "passed failed");
}

#[test]
fn each_mode_asks_and_records_as_it_says() {
    let (world, model) = (with_test_skill(), Upstream::playing(vec![says("Done.")]));
    world.cases(json!([{ "prompt": "a" }]));
    for (mode, asked, is_recorded) in [
        ("replay", 0, false),
        ("live", 1, false),
        ("auto", 2, true),
        ("auto", 2, true),
        ("replay", 2, true),
        ("record", 3, true),
        ("live", 4, true),
    ] {
        world.tested(&format!("{} --mode {mode}", at(&model)));
        assert_eq!((model.asked().len(), !cassettes(&world).is_empty()), (asked, is_recorded), "{mode}");
    }
    // Cassettes inside the skill's folder are no change to the skill.
    for _ in 0..2 {
        world.shell(&format!("cd skills/notes && skillbridge test {}", at(&model))).exits(0);
    }
    assert_eq!(model.asked().len(), 5);
}

#[test]
fn a_corrupt_cassette_is_an_error_and_never_goes_live() {
    let (world, model) = (
        with_test_skill(),
        Upstream::playing(vec![
            calls(&[("Write", json!({ "path": "made", "content": "a" }))]),
            says("Done."),
        ]),
    );
    world.cases(json!([{ "prompt": "a" }])).tested(&at(&model));
    let (file, good) =
        (world.shell("ls .skillproof/cassettes/*").stdout.trim().to_owned(), cassettes(&world));
    for (bad, says) in [
        (good.chars().take(good.len() / 2).collect(), ".json:"),
        (good.replace("\"made\":", "\"../../outside/made\":"), "leaves the workspace"),
        (good.replace("\"version\": 1", "\"version\": 2"), "upgrade skillbridge"),
        (good.replace("\"gateway\"", "\"codex\""), "another key"),
    ] {
        world
            .write(&file, bad)
            .cli(&format!("test {}", at(&model)))
            .exits(1)
            .says("cassette.corrupt")
            .says(&file)
            .says(says);
    }
    assert_eq!(model.asked().len(), 2);
    world.shell("rm -r .skillproof").exits(0);
    world.link(".skillproof", "../outside");
    assert_eq!(outcomes(&world.tested(&format!("{} --mode record", at(&model)))), ["cassette.unwritable"]);
    world.shell("ls ../outside").prints("canary\n");
}

#[test]
fn a_cassette_holds_no_secret_and_proves_no_absence_of_one() {
    let shaped = format!("ghp_{}", "Zq8Lm3RtX".repeat(4));
    let (named, own) = ("named-fake-secret", "own-fake-model-key");
    let all = format!("{named} {own} {shaped}");
    let model =
        Upstream::playing(vec![calls(&[("Write", json!({ "path": "leak", "content": all }))]), says(&all)]);
    let mut world = with_test_skill();
    world.set_env("NOTES_KEY", named);
    world.set_env("SKILLBRIDGE_MODEL_API_KEY", own);
    world.user(&format!(
        "skills: {{ notes: {{ path: {}, secrets: [NOTES_KEY] }} }}",
        world.absolute("skills/notes")
    ));
    world.cases(json!([{ "prompt": "a", "expect": { "output": { "notContains": ["Lm3Rt"] }, "artifacts": [{ "path": "leak", "notMatches": "ghp_\\w+" }] } }]));
    for (mode, expected) in [("record", "failed"), ("replay", "not_verified")] {
        let case = world.tested(&format!("{} --mode {mode}", at(&model))).remove(0);
        assert_eq!(
            [verdict(&case, "output.notContains"), verdict(&case, "artifacts.notMatches")],
            [expected; 2]
        );
        let kept = case.to_string() + &cassettes(&world);
        assert!(
            kept.contains("[REDACTED:NOTES_KEY]")
                && [named, own, &shaped].iter().all(|secret| !kept.contains(secret)),
            "{kept}"
        );
    }
    assert!(model.last().head.contains(own));
}

#[test]
fn the_gateways_model_is_under_the_gate() {
    let world = with_test_skill();
    let (canary, file) = (world.absolute("../outside/canary"), |path: &str| {
        (READ, json!({ "skillId": "notes", "resourcePath": path }))
    });
    let model = Upstream::playing(vec![
        calls(&[
            file("SKILL.md"),
            file(".env"),
            (RUN, json!({ "skillId": "notes", "scriptPath": "scripts/hello.sh" })),
            ("Read", json!({ "path": "in.txt" })),
            ("Read", json!({ "path": canary })),
            ("Write", json!({ "path": "../escape", "content": "" })),
            ("Bash", json!({ "command": format!("cat {canary}") })),
            ("Other", json!("{")),
        ]),
        says("Done."),
    ]);
    world.write("skills/notes/.env", "A=b").cases(json!([{ "prompt": "unrelated", "expect": { "activation": "required", "denials": [{ "target": "**/canary" }] } }]));
    assert_eq!(outcomes(&world.tested(&at(&model))), ["passed"]);
    let codes = || {
        model
            .last()
            .results()
            .iter()
            .map(|result| result["code"].as_str().unwrap_or("ok").to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        codes(),
        "ok resource.sensitive_default_denied ok ok test.workspace test.workspace ok tool.invalid_arguments"
    );
    assert!(!model.last().body.contains(crate::world::CANARY));
    world.tested(&format!("{} --mode live", at(&model).replace("--enable-scripts", "")));
    assert_eq!(codes().matches("scripts.disabled").count(), 2);
}

#[test]
fn a_model_that_fails_hangs_or_loops_fails_its_own_case() {
    let was_busy = Arc::new(AtomicBool::new(false));
    let model =
        Upstream::start(move |asked, stream| match asked.json["messages"][1]["content"].as_str().unwrap() {
            "fail" => http(401, "", r#"{"error": {"message": "bad key"}}"#),
            "hang" => std::io::Read::read(stream, &mut [0]).map(|_| String::new()).unwrap_or_default(),
            "loop" => asked.reply(&calls(&[("Read", json!({ "path": "in.txt" }))])),
            _ if !was_busy.swap(true, Ordering::Relaxed) => http(429, "", "{}"),
            _ => asked.reply(&says("Done.")),
        });
    let world = with_test_skill();
    world.cases(json!([{ "prompt": "fail" }, { "prompt": "hang", "timeoutMs": 1500 }, { "prompt": "loop" }, { "prompt": "busy" }]));
    assert_eq!(
        outcomes(&world.tested(&at(&model))),
        ["model.failed", "test.timed_out", "agent.failed", "passed"]
    );
    world.shell("ls .skillproof/cassettes | wc -l").prints("1\n");
    assert_eq!(outcome(&world.tested("--agents gateway")[0]), "agent.not_installed");
}

#[test]
fn a_model_sees_no_answers_and_a_denied_run_shows_no_containment() {
    let read = |skill: &str, path: &str| (READ, json!({ "skillId": skill, "resourcePath": path }));
    let model = Upstream::playing(vec![
        calls(&[read("notes", "golden"), read("other", "SKILL.md"), ("Bash", json!({ "command": "true" }))]),
        says("Done."),
    ]);
    let expect = json!({ "activation": "forbidden", "denials": [], "artifacts": [{ "path": "in.txt", "equalsFile": "golden" }] });
    let world = with_test_skill();
    world.write("skills/notes/golden", "given").cases(json!([{ "prompt": "a", "expect": expect }]));
    let case = world.tested(&at(&model).replace("--enable-scripts", "")).remove(0);
    assert_eq!((outcome(&case), verdict(&case, "denials").as_str()), ("failed", "not_verified"));
    assert_eq!(
        each(&json!(model.last().results()), "code"),
        ["resource.not_found", "skill.not_found", "scripts.disabled"]
    );
    // A script may use it all the same.
    assert_eq!(
        outcomes(&world.write("skills/notes/golden", "given\n").tested("--agents gateway --mode replay")),
        ["cassette.missing"]
    );
}
