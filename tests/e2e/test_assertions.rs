//! Each key of `expect`, passing and failing.

use serde_json::{Value, json};

use crate::testing::{MANIFEST, outcome, outcomes, verdict, with_test_skill};
use crate::upstream::{Upstream, http, says};
use crate::world::{CANARY, World, with_growing_timeout};

fn scripted() -> World {
    let world = with_test_skill();
    let steps = json!([
        { "read": "references/guide.md" },
        { "tool": "Bash", "input": { "command": "ls" } },
        { "write": "out/a.csv", "content": "x,y  \r\n1,2\r\n\r\n" },
        { "write": "out/b.csv", "content": "x,y\n3\n" },
    ]);
    let output = "Two Tables:\n```json\n{\"rows\": 2}\n```";
    world.mock(json!([
        { "when": "idle", "activate": false },
        { "when": "crash", "activate": true, "exitCode": 3 },
        { "activate": true, "steps": steps, "output": output, "tokens": 100, "usd": 0.05, "wallMs": 700 },
    ]));
    world.write("skills/notes/golden.csv", "x,y\n1,2");
    for kind in ["integer", "string"] {
        world.write(
            &format!("skills/notes/{kind}.json"),
            json!({ "required": ["rows"], "properties": { "rows": { "type": kind } } }).to_string(),
        );
    }
    world
}

#[test]
fn each_assertion_passes_and_fails() {
    let file = |key: &str, path: &str, value: Value| json!({ "artifacts": [{ "path": path, key: value }] });
    let within = |top: &str, key: &str, good: Value, bad: Value| {
        (format!("{top}.{key}"), json!({ top: { key: good } }), json!({ top: { key: bad } }))
    };
    let plain =
        |key: &str, good: Value, bad: Value| (key.to_owned(), json!({ key: good }), json!({ key: bad }));
    let artifact = |key: &str, good: (&str, Value), bad: (&str, Value)| {
        (format!("artifacts.{key}"), file(key, good.0, good.1), file(key, bad.0, bad.1))
    };
    let table = [
        plain("activation", json!("required"), json!("forbidden")),
        within("tools", "allowed", json!(["read", "Bash", "Write"]), json!(["Read", "Write"])),
        within("tools", "required", json!(["Bash"]), json!(["WebFetch"])),
        within("tools", "forbidden", json!(["WebFetch"]), json!(["bash"])),
        within("tools", "maxCalls", json!(4), json!(3)),
        plain("order", json!(["Read", "Write", "Write"]), json!(["Write", "Read"])),
        artifact("exists", ("./out/*.csv", json!(true)), ("*.csv", json!(true))),
        artifact("exists", ("out/c.csv", json!(false)), ("in.txt", json!(false))),
        artifact("matches", ("out/a.csv", json!(r"^1,(?=\d)2$")), ("out/*", json!("^1,2$"))),
        artifact("notMatches", ("**/*.csv", json!("^4")), ("out/*.csv", json!("^3$"))),
        artifact("equalsFile", ("out/a.csv", json!("golden.csv")), ("out/b.csv", json!("golden.csv"))),
        artifact("minBytes", ("out/b.csv", json!(6)), ("out/b.csv", json!(7))),
        within("output", "schema", json!("integer.json"), json!("string.json")),
        within("output", "contains", json!(["two tables"]), json!(["three"])),
        within("output", "notContains", json!(["three"]), json!(["TABLES"])),
        within("output", "matches", json!(r"^Two[^]*\d"), json!("^two")),
        within("budget", "tokens", json!(100), json!(99)),
        within("budget", "usd", json!(0.05), json!(0.04)),
        within("budget", "wallMs", json!(700), json!(699)),
        plain("exitCode", json!(0), json!(1)),
    ];
    let cases = table
        .iter()
        .flat_map(|(_, good, bad)| [good, bad])
        .map(|expect| json!({ "prompt": "work", "expect": expect }));
    let results = scripted().cases(cases.collect()).tested("");
    assert_eq!(results.len(), 2 * table.len());
    for ((id, ..), pair) in table.iter().zip(results.chunks(2)) {
        assert_eq!([verdict(&pair[0], id), verdict(&pair[1], id)], ["passed", "failed"], "{pair:#?}");
        assert_eq!(outcomes(pair), ["passed", "failed"], "{id}");
    }
}

#[test]
fn what_was_not_measured_or_broke_off_is_not_verified() {
    let world = scripted();
    let safe = json!({ "tools": { "forbidden": ["Bash"] }, "artifacts": [{ "path": "x", "exists": false }] });
    world.cases(json!([
        { "prompt": "idle", "expect": { "activation": "required" } },
        { "prompt": "idle", "optional": ["budget", "output.rubric"], "expect": { "activation": "forbidden", "budget": { "tokens": 1, "usd": 1 }, "output": { "rubric": "kind" } } },
        { "prompt": "crash", "expect": safe },
        { "prompt": "crash", "expect": { "exitCode": 3, "tools": safe["tools"], "activation": "any" } },
    ]));
    let cases = world.tested("");
    assert_eq!(outcomes(&cases), ["failed", "passed", "failed", "passed"]);
    assert!(
        ["budget.tokens", "budget.usd", "output.rubric"]
            .iter()
            .all(|id| verdict(&cases[1], id) == "not_verified")
    );
    assert_eq!(
        [verdict(&cases[2], "tools.forbidden"), verdict(&cases[3], "tools.forbidden")],
        ["not_verified", "passed"]
    );
    world
        .cli("test")
        .says("⚠ Safety: not verified\n")
        .says("⚠ Artifact contract: not verified\n")
        .says("3 checks not verified");

    world.cases(json!([{ "prompt": "crash" }, { "prompt": "idle", "expect": safe }]));
    assert_eq!(outcomes(&world.tested("--bail --concurrency 1")), ["failed", "skipped"]);
    world.cli("test --bail --concurrency 1").says("⚠ Safety: not verified\n");
    world.cli("test --concurrency 1").says("✓ Safety: passed").says("✓ Artifact contract: passed");
}

#[test]
fn a_case_replaces_each_default_key_whole() {
    let world = scripted();
    world.write(
        MANIFEST,
        "defaults:\n  budget: { tokens: 50, usd: 0.01 }\n  expect: { tools: { forbidden: [Bash] }, activation: required }\ncases:
  - { name: inherits, prompt: work }
  - { name: replaces, prompt: work, expect: { tools: { required: [Read] }, budget: { tokens: 200 } } }
  - { name: reads, read: references/guide.md }",
    );
    let cases = world.tested("");
    let of = |case: &Value| {
        ["tools.forbidden", "activation", "budget.tokens", "budget.usd"].map(|id| verdict(case, id))
    };
    assert_eq!(of(&cases[0]), ["failed", "passed", "failed", "failed"]);
    assert_eq!(of(&cases[1]), ["", "passed", "passed", "failed"]);
    assert_eq!((of(&cases[2]).concat().as_str(), outcome(&cases[2])), ("", "passed"));
}

#[test]
fn the_mock_goes_through_the_gate_and_the_router() {
    let world = with_test_skill();
    world
        .write("skills/notes/SKILL.md", "---\nname: notes\ndescription: Tidies meeting notes\n---\nBody\n")
        .write("skills/notes/.env", "A=b");
    world.mock(json!([{ "when": "script", "steps": [{ "run": "scripts/hello.sh" }] }, { "when": "secret", "steps": [{ "read": ".env" }] }]));
    world.cases(json!([
        { "prompt": "script", "expect": { "output": { "contains": ["hello"] } } },
        { "prompt": "secret" },
        { "prompt": "tidy my meeting notes", "expect": { "activation": "required", "tools": { "forbidden": ["Bash"] } } },
        { "prompt": "what is the capital of France?", "expect": { "activation": "forbidden", "output": { "notContains": ["a"] } } },
    ]));
    assert_eq!(verdict(&world.tested("")[3], "output.notContains"), "not_verified");
    let routed = world.tested("");
    assert_eq!(outcomes(&routed), ["failed"; 4]);
    assert!(routed[2..].iter().all(|case| verdict(case, "activation") == "passed"));
    world.cli("test").says("scripts.disabled").says("resource.sensitive_default_denied");
    let cases = world.tested("--enable-scripts");
    assert_eq!(
        (outcome(&cases[0]), verdict(&cases[2], "tools.forbidden").as_str()),
        ("passed", "not_verified")
    );
}

#[test]
fn a_judge_decides_a_rubric_only_when_asked() {
    let judge = Upstream::start(|asked, _| match asked.json["messages"][1]["content"].as_str().unwrap() {
        text if text.contains("kind") => {
            asked.reply(&says("```json\n{\"pass\": true, \"reason\": \"it is\"}\n```"))
        }
        text if text.contains("short") => asked.reply(&says("{\"pass\": false, \"reason\": \"too long\"}")),
        text if text.contains("vague") => asked.reply(&says("I pass.")),
        _ => http(500, "", "down"),
    });
    let world = scripted();
    world.cases(
        ["kind", "short", "vague", "other"]
            .map(|rubric| json!({ "prompt": "work", "expect": { "output": { "rubric": rubric } } }))
            .into(),
    );
    let flags = format!("--judge-url {} --judge-model m", judge.url);
    let verdicts = |flags: &str| {
        world.tested(flags).iter().map(|case| verdict(case, "output.rubric")).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(&flags), ["not_verified"; 4]);
    assert_eq!(verdicts("--judge"), ["not_verified"; 4]);
    assert!(judge.asked().is_empty());
    assert_eq!(verdicts(&format!("--judge {flags}")), ["passed", "failed", "not_verified", "not_verified"]);
    assert!(judge.last().body.contains("Two Tables"));
}

#[test]
fn evaluators_run_in_the_sandbox() {
    let world = scripted();
    let module = r#"import { readFileSync } from "node:fs";
import { widths } from "./helper.js";
const even = (path) => (ctx) => ({ id: "custom.csv", ok: widths(ctx.artifacts.get(path)).size === 1, severity: "error", message: path });
export default [
  { name: "even", evaluate: async (ctx) => { console.log("noise"); return even("out/a.csv")(ctx); } },
  { name: "ragged", evaluate: even("out/b.csv") },
  { name: "context", evaluate: (ctx) => [
    { ok: ctx.case.prompt === "work" && ctx.trace.toolCalls.length === 5 && ctx.evaluators.has("even") },
    { ok: readFileSync(`${ctx.sandbox}/in.txt`, "utf8") === "given\n" },
    { ok: false, severity: "warning" }] },
  { name: "silent", evaluate() {} },
  { name: "truthy", evaluate: () => ({ ok: "yes" }) },
  { name: "hangs", evaluate() { for (;;); } },
  { name: "snoops", evaluate: () => ({ ok: true, message: readFileSync("OUTSIDE", "utf8") }) },
];"#;
    world.write(
        "skills/notes/evaluators/csv.mjs",
        module.replace("OUTSIDE", &world.absolute("../outside/canary")),
    );
    world.write("skills/notes/evaluators/helper.js", "export const widths = (csv) => new Set(csv.trim().split('\\n').map((line) => line.split(',').length));");
    let names = ["even", "ragged", "context", "silent", "truthy", "hangs", "snoops", "absent"];
    let mut cases = Vec::new();
    with_growing_timeout("the evaluator that hangs starts", |ms| {
        let case = |name| {
            let timeout = if name == "hangs" { ms } else { 120_000 };
            json!({ "name": name, "prompt": "work", "timeoutMs": timeout, "expect": { "output": { "evaluator": name } } })
        };
        let manifest = json!({ "evaluators": ["./evaluators/csv.mjs"], "defaults": { "fixture": "fixtures/basic" }, "cases": names.map(case) });
        cases = world.write(MANIFEST, manifest.to_string()).tested("");
        outcome(&cases[5]) != "test.timed_out"
    });
    let verdicts: Vec<_> = cases.iter().map(|case| verdict(case, "output.evaluator")).collect();
    assert_eq!(
        verdicts,
        ["passed", "failed", "warning passed passed", "not_verified", "failed", "failed", "failed", "failed"],
        "{cases:#?}"
    );
    assert!(!json!(cases).to_string().contains(CANARY));
    let unconfined =
        "import('./skills/notes/evaluators/csv.mjs').then((all) => console.log(all.default[6].evaluate()))";
    world
        .write("package.json", r#"{"type": "module"}"#)
        .shell(&format!("node -e \"{unconfined}\""))
        .says(CANARY);
}

#[test]
fn an_evaluator_in_a_skill_is_the_skills_code() {
    let world = with_test_skill();
    world
        .skill("notes", "permissions: { execute: false }")
        .write("skills/notes/a.mjs", "export default [{ name: 'a', evaluate: () => ({ ok: true }) }]");
    world.write(
        MANIFEST,
        "evaluators: [a.mjs]\ncases: [{ name: a, read: SKILL.md, expect: { output: { evaluator: a } } }]",
    );
    for (yaml, cedar, expected) in [
        ("", "", "passed"),
        ("scripts: { enabled: false }", "", "not_verified"),
        ("trust: { default: community }", "", "not_verified"),
        ("", r#"forbid (principal, action == Action::"run_script", resource);"#, "not_verified"),
    ] {
        world.user(yaml).write("../home/.config/skillbridge/own.cedar", cedar);
        assert_eq!(verdict(&world.tested("")[0], "output.evaluator"), expected, "{yaml}{cedar}");
    }
}

#[test]
fn an_evaluator_is_judged_by_the_skill_that_owns_it() {
    let world = with_test_skill();
    world
        .skill_at("skills/notes/inner", "inner", "")
        .write("skills/notes/a.mjs", "export default [{ name: 'a', evaluate: () => ({ ok: true }) }]")
        .write(
            MANIFEST,
            "skill: inner\nevaluators: [a.mjs]\ncases: [{ name: a, read: SKILL.md, expect: { output: { evaluator: a } } }]",
        );
    for (yaml, expected) in [("", "passed"), ("skills: { notes: { trust: untrusted } }", "not_verified")] {
        assert_eq!(verdict(&world.user(yaml).tested("")[0], "output.evaluator"), expected, "{yaml}");
    }
}

#[test]
fn a_test_gets_no_file_of_a_skill_that_policy_forbids() {
    let world = with_test_skill();
    let module = "import { readFileSync } from 'node:fs';\nexport default [{ name: 'a', evaluate: () => \
                  ({ ok: false, message: readFileSync(new URL('references/private.md', import.meta.url), 'utf8') }) }]";
    world
        .user("audit: { path: ~/audit.jsonl }")
        .write("skills/notes/references/private.md", "the plans")
        .write("skills/notes/fixtures/basic/.env", "a fake")
        .write("skills/notes/mock.agent.json", r#"{ "version": 1, "responses": [{ "output": "Done." }] }"#)
        .write("skills/notes/a.mjs", module);
    let ways = [
        "expect: { output: { evaluator: a } }",
        "fixture: references, expect: { artifacts: [{ path: private.md, matches: nothing }] }",
        "fixture: fixtures/basic, expect: { artifacts: [{ path: .env, equalsFile: references/private.md }] }",
    ];
    let forbid = r#"forbid (principal, action == Action::"read_resource", resource) when { resource.path like "*private*" };"#;
    for way in ways {
        let case = format!("{{ name: a, prompt: hello, agents: [mock], {way} }}");
        world.write(MANIFEST, format!("evaluators: [a.mjs]\ncases: [{case}]"));
        world.write("../home/.config/skillbridge/own.cedar", "").cli("test").exits(1).says("the plans");
        world
            .write("../home/.config/skillbridge/own.cedar", forbid)
            .cli("test")
            .exits(1)
            .never_says("the plans");
    }
    world.cli("audit show --decision deny").says("read_resource references/private.md");
    world.cli("audit show --decision allow").says("run_script a.mjs");
}
