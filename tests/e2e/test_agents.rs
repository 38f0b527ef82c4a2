//! Agent programs. Here each is a shell script that runs its prompt; tests/agents has the real ones.

use serde_json::{Value, json};

use crate::testing::{outcome, outcomes, verdict, with_test_skill};
use crate::upstream::{Upstream, http};
use crate::world::{CANARY, HOSTILE, World, each, processes_with};

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

fn installed(entry: &str) -> World {
    let mut world = with_test_skill();
    for agent in AGENTS {
        world.executable(&format!("../npm/node_modules/{agent}/cli"), "#!/bin/sh\nexec sh -c \"$(cat)\"\n");
        world.link(&format!("../npm/bin/{agent}"), format!("../node_modules/{agent}/cli"));
    }
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", world.absolute("../npm/bin")));
    world.user(&format!("workers: {{ {} }}", AGENTS.map(|agent| format!("{agent}: {entry}")).join(", ")));
    world
}

/// A prompt on which the agent prints these events.
fn printing(events: &[Value]) -> String {
    format!(
        "cat <<'END'\nA notice\n{}\nEND\n",
        events.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")
    )
}

/// A prompt on which Codex runs a line of shell, and answers with what it printed.
fn answering(line: &str) -> String {
    let message = r#"printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n{"type":"turn.completed"}'"#;
    format!("{message} \"$({{ {line}; }} 2>/dev/null | tr '\\n' ' ')\"")
}

fn claude(calls: &[(&str, Value)]) -> Vec<Value> {
    let used = calls.iter().enumerate().map(|(id, (name, input))| {
        json!({ "type": "assistant", "message": { "usage": { "input_tokens": 999 }, "content": [{ "type": "tool_use", "id": id.to_string(), "name": name, "input": input }] } })
    });
    let usage = json!({ "main": { "inputTokens": 10, "outputTokens": 5, "cacheReadInputTokens": 20 }, "helper": { "inputTokens": 5 } });
    let result = json!({ "type": "result", "result": "Done.", "usage": { "input_tokens": 10 }, "modelUsage": usage, "total_cost_usd": 0.5 });
    [json!({ "type": "system", "subtype": "init", "skills": ["notes"] })]
        .into_iter()
        .chain(used)
        .chain([result])
        .collect()
}

fn codex(command: &str) -> Vec<Value> {
    let item = |stage: &str, item: Value| json!({ "type": format!("item.{stage}"), "item": item });
    let running = json!({ "id": "1", "type": "command_execution", "command": command });
    vec![
        json!({ "type": "error", "message": "Reconnecting" }),
        item("completed", json!({ "id": "0", "type": "agent_message", "text": "First I look." })),
        item("started", running.clone()),
        item("completed", running),
        item(
            "completed",
            json!({ "id": "2", "type": "file_change", "changes": [{ "path": "a", "kind": "add" }] }),
        ),
        item("completed", json!({ "id": "3", "type": "agent_message", "text": "Done." })),
        json!({ "type": "turn.completed", "usage": { "input_tokens": 35, "cached_input_tokens": 20, "output_tokens": 5 } }),
    ]
}

#[test]
fn each_programs_events_are_read_alike() {
    let said = |text: &str| json!({ "type": "message", "role": "assistant", "content": text, "delta": true });
    let used = |name: &str, input: Value| json!({ "type": "tool_use", "tool_name": name, "tool_id": name, "parameters": input });
    let gemini = vec![
        said("First I look."),
        used("activate_skill", json!({ "name": "notes" })),
        used("run_shell_command", json!({ "command": "ls" })),
        used("write_file", json!({})),
        said("Do"),
        said("ne."),
        json!({ "type": "result", "status": "success", "stats": { "input_tokens": 35, "cached": 20, "output_tokens": 5 } }),
    ];
    let tool = |name: &str, input: Value| json!({ "type": "tool_use", "part": { "id": name, "tool": name, "state": { "status": "completed", "input": input } } });
    let step = |reason: &str| json!({ "type": "step_finish", "part": { "reason": reason, "cost": 0, "tokens": { "input": 5, "output": 3, "reasoning": 2, "cache": { "read": 10, "write": 0 } } } });
    let text = |text: &str| json!({ "type": "text", "part": { "text": text } });
    let opencode = vec![
        text("First I look."),
        tool("skill", json!({ "name": "notes" })),
        tool("bash", json!({})),
        tool("write", json!({})),
        step("tool-calls"),
        json!({ "type": "step_start" }),
        text("Done."),
        step("stop"),
    ];
    let claude =
        claude(&[("Skill", json!({ "skill": "team:Notes" })), ("Bash", json!({})), ("Write", json!({}))]);

    let tools = json!({ "allowed": ["Bash", "Write"], "maxCalls": 2 });
    let expect = json!({ "activation": "required", "tools": tools, "order": ["Bash", "Write"], "output": { "matches": "^Done\\.$" } });
    let world = installed("{}");
    for (agent, events) in
        AGENTS.iter().zip([claude, codex("cat .agents/skills/notes/SKILL.md"), gemini, opencode])
    {
        let case = world
            .cases(json!([{ "prompt": printing(&events), "expect": expect }]))
            .tested(&format!("--agents {agent}"))
            .remove(0);
        assert!(each(&case["assertions"], "status").iter().all(|status| *status == "passed"), "{case:#}");
        assert_eq!(
            (&case["trace"]["tokens"], &case["trace"]["usd"]),
            (&json!(40), &json!((*agent == "claude").then_some(0.5))),
            "{agent}"
        );
    }
}

#[test]
fn activation_is_found_anywhere_and_no_absence_is_made_up() {
    let world = installed("{}");
    let activation = |agent: &str, prompts: &[String]| {
        let cases = prompts.iter().map(|prompt| json!({ "prompt": prompt, "expect": { "activation": "forbidden", "tools": { "forbidden": ["Read"] } } }));
        let cases = world.cases(cases.collect()).tested(&format!("--agents {agent}"));
        cases
            .iter()
            .map(|case| {
                format!(
                    "{} {}",
                    case["trace"]["activation"].as_str().unwrap(),
                    verdict(case, "tools.forbidden")
                )
            })
            .collect::<Vec<_>>()
    };
    let other = ("Skill", json!({ "skill": "other" }));
    let late = claude(&[
        ("Bash", json!({ "command": "ls .claude/skills/notes" })),
        other.clone(),
        ("Skill", json!({ "skill": "notes" })),
    ]);
    let mut failed = claude(&[("Skill", json!({ "skill": "notes" }))]);
    failed.insert(2, json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": "0", "is_error": true }] } }));
    let torn = printing(&claude(&[])).replace("A notice", r#"{"type":"assistant","mess"#);
    let prompts = [printing(&late), printing(&claude(&[other])), printing(&failed), torn];
    assert_eq!(
        activation("claude", &prompts),
        ["seen passed", "absent passed", "unobservable passed", "unobservable not_verified"]
    );
    let prompts = [
        format!("# Use $notes.\n{}", printing(&codex("ls"))),
        printing(&codex("cat .agents/skills/notes-2/SKILL.md")),
    ];
    assert_eq!(activation("codex", &prompts), ["unobservable not_verified", "absent not_verified"]);
}

#[test]
fn parallel_cases_each_have_their_own_copy_without_the_tests() {
    let world = installed("{}");
    world.write("skills/notes/.env", "A=b").write("skills/notes/golden", "").mock(json!([]));
    let case = |number: usize| {
        let line = format!(
            "echo {number} >> .agents/skills/notes/mark; cat .agents/skills/notes/mark; find . -type f | sort"
        );
        json!({ "prompt": answering(&line), "expect": { "artifacts": [{ "path": "**/SKILL.md", "exists": false }] } })
    };
    world.cases((0..4).map(case).collect());
    for (flags, script) in [("", ""), ("--enable-scripts", "./.agents/skills/notes/scripts/hello.sh ")] {
        for (number, case) in world.tested(&format!("--agents codex --mode live {flags}")).iter().enumerate()
        {
            let files = ["SKILL.md", "golden", "mark", "references/guide.md"]
                .map(|name| format!("./.agents/skills/notes/{name} "))
                .concat();
            assert_eq!(
                (outcome(case), &case["trace"]["output"]),
                ("passed", &json!(format!("{number} {files}{script}./in.txt ")))
            );
        }
    }
    world.write("skills/notes/scripts/bad.sh", HOSTILE);
    assert_eq!(outcomes(&world.tested("--agents codex")), ["findings.high"; 4]);
}

#[test]
fn a_program_gets_what_its_entry_grants_and_no_more() {
    let server = Upstream::start(|_, _| http(200, "", "reached"));
    let mut world = installed("{}");
    world.set_env("KEY", "a-fake-agent-key");
    world.write("../home/.codex/config.toml", "settings").write("../home/.codex/private", "unnamed");
    let line = format!(
        "curl -sf {}; echo $KEY; cat ~/.codex/* {}; echo x > ~/.codex/config.toml",
        server.url,
        world.absolute("../outside/canary")
    );
    world
        .cases(json!([{ "prompt": answering(&line) }]))
        .shell(&line.replace("echo x >", "true"))
        .says(CANARY);
    let output = |world: &World| {
        world.tested("--agents codex --mode record")[0]["trace"]["output"].as_str().unwrap().trim().to_owned()
    };
    assert_eq!(output(&world), "");
    let entry = format!(
        "workers: {{ codex: {{ hosts: ['{}'], secrets: [KEY], config: [~/.codex/config.toml] }} }}",
        server.url.trim_start_matches("http://")
    );
    assert_eq!(output(world.user(&entry)), "reached[REDACTED:KEY] settings");
    assert_eq!(world.read("../home/.codex/config.toml"), "settings");
    assert_eq!(output(world.organisation("ceiling: { hosts: [], secrets: [], read: [] }")), "");
}

#[test]
fn a_program_starts_only_with_an_approved_entry() {
    let mut world = installed("{}");
    world.cases(json!([{ "prompt": answering("true") }]));
    let run = |world: &World| outcome(&world.tested("--agents codex --mode live")[0]).to_owned();
    world
        .user("")
        .policy("workers: { codex: {} }")
        .cli("test --agents codex")
        .exits(1)
        .says("give `workers.codex` its model's `hosts`")
        .says("not approved");
    assert_eq!(
        (world.tested("")[0]["agent"].as_str(), world.json("doctor")["agents"][1]["inPolicy"].as_bool()),
        (Some("mock"), Some(false))
    );
    world.cli("policy approve --yes").says("worker `codex` may be started");
    assert_eq!((run(&world).as_str(), world.tested("")[0]["agent"].as_str()), ("passed", Some("codex")));
    world
        .cli("doctor")
        .says(&format!("codex        {}\n", world.absolute("../npm/bin/codex")))
        .says("policy has no `workers.gemini`");
    world.organisation("").write(
        "../org/no.cedar",
        r#"forbid (principal, action == Action::"dispatch", resource == Worker::"codex");"#,
    );
    assert_eq!(run(&world), "policy.forbidden");
    world.write("../org/no.cedar", "").write("../org/policy.yaml", "scripts: { enabled: false }");
    assert_eq!(run(&world), "scripts.disabled");
    world.set_env("PATH", "/usr/bin:/bin");
    world.cli("test matrix --agents mock,codex --mode live").exits(0).says("| notes | ✅ | – |");
}

#[test]
fn a_program_that_crashes_hangs_or_floods_fails_its_own_case_and_leaves_nothing() {
    let world = installed("{}");
    let marker = format!("marker{}", world.top.display()).replace('/', "-");
    let linger = format!("setsid sh -c 'sleep 600; : {marker}' 2>/dev/null &\n");
    let safe = json!({ "tools": { "forbidden": ["Bash"] } });
    world.cases(json!([
        { "prompt": format!("{linger} echo error: out of memory >&2; kill -9 $$"), "expect": safe },
        { "prompt": format!("{linger} sleep 600"), "timeoutMs": 2000, "expect": safe },
        { "prompt": "exec yes aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "expect": safe },
        { "prompt": "echo nonsense", "expect": safe },
        { "prompt": printing(&[json!({ "type": "turn.failed", "error": { "message": "no credit" } })]), "expect": safe },
        { "prompt": format!("{linger} {}", answering("true")), "expect": safe },
    ]));
    let cases = world.tested("--agents codex");
    assert_eq!(
        outcomes(&cases),
        ["agent.failed", "test.timed_out", "agent.failed", "agent.failed", "agent.failed", "passed"]
    );
    assert_eq!(cases.iter().filter(|case| verdict(case, "tools.forbidden") == "not_verified").count(), 5);
    assert!(
        ["out of memory", "64 MiB", "no credit"]
            .iter()
            .all(|cause| cases.iter().any(|case| case["error"].to_string().contains(cause))),
        "{cases:#?}"
    );
    assert_eq!(processes_with(&marker), [""; 0]);
    world.shell("ls ../tmp | grep -c case; ls .skillproof/cassettes | wc -l").prints("0\n1\n");
}
