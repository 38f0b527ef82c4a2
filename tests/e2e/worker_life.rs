//! Sessions and tasks from beginning to end, and workers that misbehave.

use serde_json::{Value, json};

use crate::coordinating::{Coordinator, after};
use crate::listening::Listening;
use crate::mcp_client::content;
use crate::world::{LANDLOCK, NAMESPACES, Ran, World, each, eventually, processes_with};

const WAIT_FOR_GO: &str = "Path('started').touch()\nwhile not Path('go').exists(): time.sleep(0.01)";

#[test]
fn a_session_is_refused_while_busy_and_keeps_its_process_between_tasks() {
    let world = World::new();
    let mut coordinator = Coordinator::start(world.worker("", ""));
    let first = coordinator.dispatch(&format!("kept = 7\n{WAIT_FOR_GO}"), json!({ "title": "One" }));
    eventually("it starts", || world.path("work/started").exists());
    let waited =
        coordinator.client.call("wait_task", json!({ "task_id": first["task_id"], "timeout_sec": 0.01 }));
    assert_eq!((&waited["timed_out"], &waited["status"]), (&json!(true), &json!("running")));
    assert_eq!(coordinator.state_of(&first), "busy");
    assert_eq!(coordinator.dispatch("pass", after(&first))["code"], "worker.busy");

    let mut other = Coordinator::start(&world);
    assert_eq!(other.about("check_task", &first)["status"], "running");
    assert_eq!(other.dispatch("pass", after(&first))["code"], "worker.busy");
    assert_eq!(other.about("cancel_task", &first)["code"], "worker.busy");
    world.write("work/go", "").write("work/deep/file", "");
    assert_eq!(other.about("wait_task", &first)["status"], "completed");

    assert_eq!(coordinator.run("say(kept)", after(&first))["result_text"], "7");
    assert_eq!(coordinator.state_of(&first), "ready");
    let elsewhere = json!({ "session_id": first["session_id"], "cwd": world.absolute("work/deep") });
    assert_eq!(coordinator.dispatch("pass", elsewhere)["code"], "worker.other_session");
    assert_eq!(coordinator.about("end_session", &first)["proc_state"], "dead");
    assert_eq!(processes_with(&world.absolute("../home/worker.py")), [""; 0]);
    assert_eq!(coordinator.client.call("list_sessions", json!({ "active_only": true }))["total"], 0);
}

#[test]
fn an_idle_worker_is_unloaded_and_revived_with_its_model() {
    let world = World::new();
    let mut coordinator = Coordinator::start(world.worker("", "idle_unload_sec = 0.05"));
    let first = coordinator.run("pass", json!({ "model": "LARGE", "effort": "max" }));
    assert_eq!((&first["observed_model"], &first["observed_effort"]), (&json!("large"), &json!("high")));
    eventually("it is unloaded", || coordinator.state_of(&first) == "idle_unloaded");
    let second =
        coordinator.run("say(seen['session/load']['sessionId'] + ' ' + chosen['model'])", after(&first));
    assert_eq!((&second["result_text"], &second["warnings"]), (&json!("native-1 large"), &json!([])));

    let wrong = coordinator.run("Path('sent').touch()", json!({ "model": "huge" }));
    assert_eq!(wrong["failure"]["kind"], "unsupported_model");
    assert_eq!(wrong["failure"]["prompt_may_have_been_sent"], false);
    assert!(wrong["error"].as_str().unwrap().contains("small, large") && !world.path("work/sent").exists());

    let toml = world.read("../home/.config/skillbridge/agents.toml");
    world.agents(&toml.replace("true", "false"));
    let third = coordinator.run("say('session/new' in seen)", after(&first));
    assert!(third["result_text"] == "True" && third["warnings"].to_string().contains("new one"), "{third:#}");
}

#[test]
fn a_worker_that_misbehaves_fails_its_own_task_and_is_not_asked_again() {
    let world = World::new();
    let mut coordinator = Coordinator::start(world.worker("", ""));
    let bystander = coordinator.dispatch(WAIT_FOR_GO, Value::Null);
    for (code, kind, error) in [
        ("print('\\x1b[2Jnonsense', flush=True); time.sleep(600)", "protocol_error", "not JSON-RPC"),
        ("os.write(1, b'{\"a\": \\xff}\\n'); time.sleep(600)", "protocol_error", "not JSON-RPC"),
        ("while True: os.write(1, b'x' * 65536)", "protocol_error", "16 MiB"),
        ("while True: os.write(2, b'x' * 65536)", "protocol_error", "64 MiB"),
        ("while True: send(method='noise', params={'a': 'x' * 2 ** 20})", "protocol_error", "64 MiB"),
        ("while True: send(id=1, method='noise', params={})", "protocol_error", "10,000 requests"),
        ("update('plan', entries=[0] * 200000); time.sleep(600)", "protocol_error", "100,000 values"),
        ("result = {}", "protocol_error", "stopReason"),
        (
            "send(id=request['id'], error={'code': 5, 'message': 'no credit'}); time.sleep(600)",
            "protocol_error",
            "no credit",
        ),
        ("os.kill(os.getpid(), 9)", "worker_exit", "signal 9"),
        ("sys.exit('its last words')", "worker_exit", "code 1"),
    ] {
        world.write("work/prompts", "");
        let task = coordinator.run(&format!("print(1, file=open('prompts', 'a'))\n{code}"), Value::Null);
        assert_eq!(
            (&task["status"], &task["failure"]["kind"]),
            (&json!("failed"), &json!(kind)),
            "{code}: {task:#}"
        );
        assert!(task["error"].as_str().unwrap().contains(error), "{code}: {task:#}");
        assert_eq!(task["failure"]["prompt_may_have_been_sent"], true);
        assert_eq!(world.read("work/prompts"), "1\n");
    }
    let unknown = coordinator.run(
        "say([ask(m, path='/')['error']['code'] for m in ['fs/read_text_file', 'terminal/create', '_x']])",
        Value::Null,
    );
    assert_eq!(unknown["result_text"], "[-32601, -32601, -32601]");
    world.write("work/go", "");
    assert_eq!(coordinator.about("wait_task", &bystander)["status"], "completed");
}

#[test]
fn silence_stalls_a_task_and_a_worker_that_ignores_a_cancellation_is_killed() {
    let world = World::new();
    world.worker("", "stall_timeout_sec = 0.5");
    let ran = world.cli_with(
        "--json workers run w --cwd work",
        &["while True: print('log', file=sys.stderr); time.sleep(0.05)"],
    );
    let task = ran.exits(124).json();
    assert_eq!((&task["stop_reason"], &task["failure"]["kind"]), (&json!("stalled"), &json!("timeout")));

    let mut coordinator = Coordinator::start(world.worker("", ""));
    let task = coordinator.dispatch(WAIT_FOR_GO, Value::Null);
    eventually("it starts", || world.path("work/started").exists());
    assert_eq!(coordinator.about("cancel_task", &task)["status"], "cancelled");
    assert_eq!(processes_with(&world.absolute("../home/worker.py")), [""; 0]);
}

#[test]
fn a_failure_before_the_prompt_says_that_none_was_sent() {
    let world = World::new();
    let task = world.worker("env: [LOGGED_OUT]", "env = { LOGGED_OUT = 1 }").task("pass");
    let failure = |operation, kind, code: Value| json!([operation, kind, false, code]);
    let of = |task: &Value| {
        json!(
            ["operation", "kind", "prompt_may_have_been_sent", "exit_code"].map(|key| &task["failure"][key])
        )
    };
    assert_eq!(of(&task), failure("session/new", "auth_required", Value::Null));
    let task = world.worker_entry("w", "").task("pass");
    assert_eq!(of(&task), failure("initialize", "worker_exit", json!(2)));
    assert!(task["failure"]["stderr_summary"].as_str().unwrap().contains("worker.py"), "{task:#}");
}

#[test]
fn no_worker_outlives_the_server_and_a_restart_finds_every_task() {
    for (setup, signal) in [(NAMESPACES, "KILL"), (LANDLOCK, "KILL"), (LANDLOCK, "TERM"), (NAMESPACES, "")] {
        let world = setup.world();
        let mut coordinator = Coordinator::start(world.worker("", ""));
        let (done, marker) =
            (coordinator.run("say('kept')", Value::Null), world.absolute("../home/worker.py"));
        let child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)', sys.argv[0]], start_new_session=True)";
        let cut = coordinator.dispatch(&format!("{child}\n{WAIT_FOR_GO}"), Value::Null);
        eventually("it starts", || world.path("work/started").exists());
        assert!(processes_with(&marker).len() >= 3);
        let server = &mut coordinator.client.server.0;
        match signal {
            "" => drop(server.stdin.take()),
            _ => _ = Ran::of(world.command("kill").args(["-s", signal, &server.id().to_string()])).exits(0),
        }
        server.wait().unwrap();
        eventually("the workers are gone", || processes_with(&marker).is_empty());

        let mut coordinator = Coordinator::start(&world);
        assert_eq!(coordinator.about("get_result", &done)["result_text"], "kept");
        let task = coordinator.about("check_task", &cut);
        assert_eq!(
            (&task["status"], &task["stop_reason"]),
            (&json!("failed"), &json!("interrupted")),
            "{signal}"
        );
        assert_eq!(task["failure"]["prompt_may_have_been_sent"], true);
        assert_eq!(coordinator.run("say('session/load' in seen)", after(&cut))["result_text"], "True");
    }
}

#[test]
fn results_and_transcripts_come_whole_in_pages() {
    let world = World::new();
    let mut coordinator = Coordinator::start(world.worker("", ""));
    let task = coordinator
        .run("for n in range(7): say('é😀' * 9999 + '\\n'); update('plan', entries=[n])", Value::Null);
    let (mut text, mut cursor) = (String::new(), json!(0));
    while !cursor.is_null() {
        let page = coordinator.client.call(
            "get_result",
            json!({ "task_id": task["task_id"], "cursor": cursor, "max_chars": 1_000_000 }),
        );
        assert!(page["result_text"].as_str().unwrap().chars().count() <= 60_000);
        assert_eq!(page["has_more"], !page["next_cursor"].is_null());
        text += page["result_text"].as_str().unwrap();
        cursor = page["next_cursor"].clone();
    }
    assert!(text == ("é😀".repeat(9999) + "\n").repeat(7));
    let arguments =
        json!({ "session_id": task["session_id"], "kinds": "plan, turn_end", "offset": 5, "limit": 2 });
    let page = coordinator.client.call("get_transcript", arguments);
    assert_eq!(page["events"][1]["data"]["entries"], json!([6]));
    assert_eq!([&page["count"], &page["next_offset"], &page["total_matching"]], [2, 7, 8]);

    let file = world.shell("ls ../home/.local/state/skillbridge/workers/*/transcripts/*").stdout;
    let stored = world.read(file.trim());
    assert!(stored.starts_with("{\"version\":1}\n"));
    world.write(file.trim(), stored.replacen('1', "2", 1));
    assert!(coordinator.about("get_transcript", &task)["error"].as_str().unwrap().contains("version 2"));
}

#[test]
fn bad_arguments_get_clear_errors() {
    let world = World::new();
    let mut coordinator =
        Coordinator::start(world.worker("", "[agents.absent]\ncommand = ['no-such-agent']"));
    for (more, code) in [
        (json!({ "agent": "nobody" }), "worker.unknown"),
        (json!({ "agent": "absent" }), "agent.not_installed"),
        (json!({ "cwd": "work" }), "worker.invalid_cwd"),
        (json!({ "cwd": "/" }), "worker.folder_not_granted"),
        (json!({ "message": " " }), "usage"),
        (json!({ "model": "--yolo" }), "usage"),
        (json!({ "effort": "much" }), "tool.invalid_arguments"),
        (json!({ "cwd": null }), "tool.invalid_arguments"),
        (json!({ "session_id": "sess_../../x" }), "worker.unknown_session"),
    ] {
        let reply = coordinator.dispatch("pass", more.clone());
        assert_eq!((&reply["ok"], &reply["code"]), (&json!(false), &json!(code)), "{more}: {reply}");
    }
    assert_eq!(
        coordinator.about("get_result", &json!({ "task_id": "../preferences" }))["code"],
        "worker.unknown_task"
    );
    assert_eq!(coordinator.client.call("list_sessions", Value::Null)["total"], 0);
}

#[test]
fn modes_and_preferences_are_kept_and_widen_nothing() {
    let mut world = World::new();
    let mut coordinator =
        Coordinator::start(world.worker("", "[coordinator]\nmode = 'manual'\ninstructions = 'Ask w'"));
    assert_eq!(coordinator.dispatch("pass", Value::Null)["code"], "worker.manual");
    assert_eq!(coordinator.run("pass", json!({ "user_requested": true }))["status"], "completed");
    let saved = coordinator.client.call("set_preferences", json!({ "mode": "eager", "workspaces": ["/"] }));
    assert_eq!(
        (&saved["coordinator"]["mode"], &saved["coordinator"]["instructions"]),
        (&json!("eager"), &json!("Ask w"))
    );
    coordinator
        .client
        .call("set_preferences", json!({ "instructions": "workers: { w: { workspaces: [/] } }" }));
    let outside = json!({ "cwd": world.absolute("../outside") });
    assert_eq!(coordinator.dispatch("pass", outside)["code"], "worker.folder_not_granted");
    assert_eq!(world.json("workers list")["coordinator"]["mode"], "eager");
    world.set_env("AGENT_BRIDGE_MODE", "manual");
    assert_eq!(world.json("workers list")["coordinator"]["mode"], "manual");

    assert_eq!(world.task("say(os.environ['SKILLBRIDGE_WORKER'])")["result_text"], "1");
    world.set_env("SKILLBRIDGE_WORKER", "1");
    assert_eq!(world.task("pass")["code"], "worker.nested");
    assert_eq!(world.json("workers list")["coordinator"]["dispatch_enabled"], false);
}

#[test]
fn one_caller_never_sees_anothers_sessions_or_home() {
    let world = World::new();
    let hash =
        |token| world.shell(&format!("printf {token} | sha256sum | cut -c-64")).stdout.trim().to_owned();
    let callers = format!(
        "callers: {{ a: {{ tokenSha256: '{}' }}, b: {{ tokenSha256: '{}' }} }}",
        hash("a"),
        hash("b")
    );
    world.worker("", "").write("callers.yaml", callers);
    let server = Listening::start(&world, "mcp --http 0 --workers --policy callers.yaml");
    let call = |token: &str, tool, arguments| {
        content(&server.call(&format!("Authorization: Bearer {token}\r\n"), tool, arguments).json)
    };
    let run = |token| {
        let message = "file = Path.home() / 'mark'; say(file.exists()); file.touch()";
        let task = call(
            token,
            "dispatch_task",
            json!({ "agent": "w", "message": message, "cwd": world.absolute("work") }),
        );
        call(token, "wait_task", json!({ "task_id": task["task_id"] }))
    };
    let tasks = json!([run("a"), run("b"), run("a")]);
    assert_eq!(each(&tasks, "result_text"), ["False", "False", "True"]);
    let ids = json!({ "task_id": tasks[0]["task_id"], "session_id": tasks[0]["session_id"] });
    for tool in ["get_result", "cancel_task", "get_transcript", "end_session"] {
        assert_eq!(
            [&call("b", tool, ids.clone())["ok"], &call("a", tool, ids.clone())["ok"]],
            [false, true],
            "{tool}"
        );
    }
    assert_eq!(call("b", "list_sessions", json!({}))["total"], 1);
}
