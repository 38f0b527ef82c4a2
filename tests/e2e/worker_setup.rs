//! agents.toml, the workers that do not speak ACP, the probe, and a user's first steps.

use serde_json::{Value, json};

use crate::coordinating::Coordinator;
use crate::world::World;

/// A stand-in for an agent's program, on `PATH`.
fn with_program(name: &str, script: &str) -> World {
    let mut world = World::new();
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", world.absolute("../bin")));
    world.executable(&format!("../bin/{name}"), &format!("#!/bin/sh\n{script}"));
    world
}

fn probe(roster: &Value, name: &str) -> Value {
    roster["agents"].as_array().unwrap().iter().find(|probe| probe["agent"] == name).unwrap().clone()
}

#[test]
fn a_malformed_agents_toml_is_reported_with_its_line() {
    let world = World::new();
    for (toml, said) in [
        ("\n[agents.a\n", "agents.toml:2"),
        ("[agents.a]\ncommand = 'a acp'", ":2:1: `agents.a.command` must be a program and its arguments"),
        ("[agents.a]\ncommand = ['./a']", "absolute path"),
        ("[agents.a]\nrevivable = true", "`command`"),
        ("[agents.'../a']\ncommand = ['a']", "letters"),
        ("[agents.kimi]\nprotocol = 'http'", "acp, agy or codex"),
        ("[agents.kimi]\nstall_timeout_sec = -1", "seconds"),
        ("[agents.kimi]\nrevivible = true", "did you mean `revivable`"),
        ("[coordinator]\nmode = 'keen'", "manual, auto or eager"),
    ] {
        world.agents(toml).cli("workers list").exits(2).says(said);
    }
    world.cli("mcp --workers").exits(2).says("agents.toml:2");
    world.cli("mcp").exits(0);
    world.agents("[env]\ninherit = ['TZ']").cli("workers list").exits(0).says("`env.inherit` has no effect");
}

#[test]
fn agent_bridges_file_is_read_leniently_and_ours_has_the_last_word() {
    let world = World::new();
    let theirs = "\u{feff}[agents.Theirs]\r\ncommand = ['sh']\r\nlater_key = 1\r\n[agents.both]\r\ncommand = ['sh']\r\n[env.proxy]\r\n";
    world
        .write("../home/.agent-bridge/agents.toml", theirs)
        .agents("[agents.both]\ncommand = ['no-such-agent']");
    let roster = world.json("workers list");
    assert_eq!([&probe(&roster, "theirs")["available"], &probe(&roster, "both")["available"]], [true, false]);
    assert_eq!(
        (roster["warnings"].as_array().unwrap().len(), &roster["warnings"][0]["line"]),
        (1, &json!(3))
    );
    for name in "grok kimi opencode devin cursor dsh claude zcode minimax antigravity codex gemini".split(' ')
    {
        assert_eq!(probe(&roster, name)["quota"]["status"], "unknown");
    }
}

#[test]
fn codex_gets_its_prompt_as_input_and_resumes_its_thread() {
    let world = with_program(
        "codex",
        r#"echo "$*" > args; cat > prompt
echo '{"type":"thread.started","thread_id":"t-1"}'
echo '{"type":"item.completed","item":{"id":"1","type":"command_execution","command":"ls"}}'
grep -q fail prompt && echo '{"type":"turn.failed","error":{"message":"401 Unauthorized"}}' && exit 1
echo '{"type":"item.completed","item":{"id":"2","type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed","usage":{"input_tokens":5,"output_tokens":2}}'"#,
    );
    let task =
        world.worker_entry("codex", "").json("workers run codex --cwd work --model m --effort max -- --help");
    assert_eq!(
        (&task["result_text"], &task["usage"]["total_tokens"]),
        (&json!("Done."), &json!(7)),
        "{task:#}"
    );
    assert_eq!(world.read("work/prompt"), "--help");
    let start = "exec --json --skip-git-repo-check --sandbox";
    assert_eq!(
        world.read("work/args"),
        format!("{start} workspace-write --model m -c model_reasoning_effort=\"xhigh\" -\n")
    );
    world.worker_entry("codex", "bypass: true");
    let next = world.json(&format!(
        "workers run codex fail --cwd work --effort low --session {}",
        task["session_id"].as_str().unwrap()
    ));
    assert_eq!(
        world.read("work/args"),
        format!("{start} danger-full-access --model m -c model_reasoning_effort=\"low\" resume t-1 -\n")
    );
    assert_eq!(next["failure"]["kind"], "auth_required");
}

#[test]
fn antigravity_skips_its_questions_only_if_the_entry_says_so() {
    let world = with_program(
        "agy",
        r#"printf '%s|' "$@" > args
echo '{"event":"init","conversation_id":"c-1"}'
echo '{"event":"step_update","step_update":{"step_type":"tool","tool_info":{"name":"view_file","parameters":{}}}}'
echo '{"event":"result","result":{"status":"SUCCESS","response":"Seen."}}'"#,
    );
    let task = world.worker_entry("antigravity", "").json("workers run antigravity --cwd work -- --yolo");
    assert_eq!(
        (&task["result_text"], &task["recent_activity"]),
        (&json!("Seen."), &json!(["view_file {}"])),
        "{task:#}"
    );
    let (folder, end) = (world.absolute("work"), "--output-format|stream-json|--print-timeout|120m|-p");
    assert_eq!(world.read("work/args"), format!("--add-dir|{folder}|--new-project|{end}| --yolo|"));
    world.worker_entry("antigravity", "bypass: true");
    world
        .cli(&format!(
            "workers run antigravity more --cwd work --session {}",
            task["session_id"].as_str().unwrap()
        ))
        .exits(0);
    assert_eq!(
        world.read("work/args"),
        format!("--dangerously-skip-permissions|--add-dir|{folder}|--conversation|c-1|{end}|more|")
    );
}

#[test]
fn codexs_quota_comes_from_its_app_server_with_a_timeout_and_a_cache() {
    let world = with_program(
        "codex",
        r#"[ "$1" = --version ] && echo codex-cli 9.9 && exit
read request; echo '{"id":1,"result":{}}'; read notification; read request; echo '{"method":"noise"}'
cat "$USED" || sleep 600"#,
    );
    let (used, answer) = (world.absolute("../outside/used"), |percent: u32| {
        json!({ "id": 2, "result": { "rateLimits": { "primary": { "usedPercent": percent, "resetsAt": 4_102_444_800_u64 } } } }).to_string() + "\n"
    });
    let toml = format!("[agents.codex]\nenv = {{ USED = '{used}' }}\n");
    world.agents(&format!("{toml}[quota]\ntimeout_sec = 120")).write("../outside/used", answer(25));
    assert_eq!(probe(&world.json("workers list"), "codex")["quota"]["reason"], "policy has no entry for it");

    world.worker_entry("codex", &format!("env: [USED], read: [{}]", world.absolute("../outside")));
    let mut coordinator = Coordinator::start(&world);
    let codex = probe(&coordinator.client.call("list_agents", json!({})), "codex");
    assert_eq!([&codex["version"], &codex["quota"]["status"]], ["codex-cli 9.9", "ok"], "{codex:#}");
    let window = &codex["quota"]["windows"][0];
    assert_eq!(
        (&window["remaining_percent"], &window["resets_at"]),
        (&json!(75.0), &json!("2100-01-01T00:00:00Z"))
    );
    world.write("../outside/used", answer(100));
    assert_eq!(probe(&coordinator.client.call("list_agents", json!({})), "codex"), codex);
    world.cli("workers list").exits(0).says("quota exhausted; 0% left until 2100");

    world.agents(&format!("{toml}[quota]\ntimeout_sec = 0.2")).shell("rm ../outside/used").exits(0);
    world.cli("workers list").exits(0).says("did not answer");
}

#[test]
fn a_drafted_entry_is_enough_to_run_a_task() {
    let world = World::new();
    world
        .worker("", "env = { TONE = 'dry', MODEL_KEY = 'fake-key-0d9c2e' }")
        .user("scripts: { enabled: false }\n");
    let append = "cd work; skillbridge policy suggest --worker w >> ~/.config/skillbridge/policy.yaml";
    world.shell(append).exits(0);
    assert_eq!(world.task("say(os.environ['TONE'])")["result_text"], "dry");
    assert!(world.read("../home/.config/skillbridge/policy.yaml").contains(r#"secrets: ["MODEL_KEY"]"#));
    world.shell(append).exits(2).says("cannot be appended");
    world.cli("policy suggest --worker claude-code").exits(0).says("api.anthropic.com");
    world.cli("policy suggest --worker claud").exits(1).says("did you mean `claude`");
}

#[test]
fn setup_installs_a_coordinator_skill_that_passes_strict_lint() {
    let world = World::new();
    world.cli("setup codex --write").exits(0);
    assert!(!world.path(".agents").exists());
    world.cli("setup codex --workers --write").exits(0);
    let config = world.read(".codex/config.toml");
    assert!(
        config.contains(r#"["mcp", "--workers"]"#) && config.contains("tool_timeout_sec = 600"),
        "{config}"
    );
    assert!(!world.read(".codex/hooks.json").contains("--workers"));
    world.cli("lint .agents/skills --profile strict --fail-on warning").exits(0);
    let skill = ".agents/skills/skillbridge-workers/SKILL.md";
    world.write(skill, "mine").cli("setup codex --workers --write").exits(0);
    assert_eq!(world.read(skill), "mine");
    world.cli("setup some-agent --workers").exits(0).says("name: skillbridge-workers");
}
