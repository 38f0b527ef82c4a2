//! What a worker may do.

use serde_json::{Value, json};

use crate::coordinating::{Coordinator, after};
use crate::mcp_client::{OLD_ERA, Piped};
use crate::world::{CANARY, LANDLOCK, NAMESPACES, World, each, eventually};

#[test]
fn a_dispatch_needs_an_approved_entry_and_a_folder_beneath_its_workspaces() {
    let world = World::new();
    world.worker("", "").link("work/way-out", world.path("../outside")).write("work/deep/file", "");
    for (cwd, verdict) in [
        ("work", "ok"),
        ("work/deep", "ok"),
        (".", "worker.folder_not_granted"),
        ("work/../../outside", "worker.folder_not_granted"),
        ("work/way-out", "worker.folder_not_granted"),
        ("work/nowhere", "worker.invalid_cwd"),
    ] {
        assert_eq!(world.verdict(&format!("workers run w pass --cwd {cwd}")), verdict, "{cwd}");
    }
    world.user("").policy("workers: { w: { workspaces: [work], read: [~/worker.py] } }");
    world.cli("workers run w pass --cwd work").exits(126).says("policy suggest --worker w");
    assert_eq!(world.approve().verdict("workers run w pass --cwd work"), "ok");
    let forbid = r#"forbid (principal, action == Action::"dispatch", resource) when { context.folder like "*/deep" };"#;
    world.write("../home/.config/skillbridge/deep.cedar", forbid);
    world.cli("workers run w pass --cwd work/deep").exits(126).says("deep.cedar:1");
    assert_eq!(world.verdict("workers run w pass --cwd work"), "ok");
}

#[test]
fn the_kernel_holds_a_worker_to_its_folder_and_its_grants() {
    for setup in [NAMESPACES, LANDLOCK, LANDLOCK.as_user()] {
        let mut world = setup.world();
        world.set_env("OTHER", CANARY);
        world.worker("", "").write("work/own/old", "").write("work/sibling/file", "").hand_over();
        let outside = world.absolute("../outside");
        let code = format!(
            "for path in 'new', '../sibling/file', '{outside}/made': attempt(lambda: Path(path).write_text('x'))\n\
             attempt(Path('{outside}/canary').read_text); os.remove('old'); say(os.environ.get('OTHER'))"
        );
        let run = || world.cli_with("--json workers run w --cwd work/own", &[&code]).json();
        let task = run();
        assert_eq!(task["result_text"], "done refused refused refused None", "{setup:?} {task:#}");
        assert_eq!(task["files_changed"], json!(["new", "old"]));
        assert!(each(&task["denials"], "target").contains(&&*format!("{outside}/made")), "{task:#}");
        assert!(!world.path("../outside/made").exists());

        world.worker(&format!("write: [{outside}], env: [OTHER]"), "").write("work/own/old", "").hand_over();
        assert_eq!(run()["result_text"], format!("done refused done done {CANARY}"));
    }
}

#[test]
fn the_servers_flags_grant_a_worker_nothing() {
    let world = World::new();
    let canary = world.worker("", "").absolute("../outside/canary");
    let mut client = Piped::start(&world, "--workers --allow-read ../outside", OLD_ERA);
    let message = format!("attempt(Path('{canary}').read_text)");
    let task = client
        .call("dispatch_task", json!({ "agent": "w", "message": message, "cwd": world.absolute("work") }));
    assert_eq!(client.call("wait_task", json!({ "task_id": task["task_id"] }))["result_text"], "refused ");
}

#[test]
fn each_request_for_permission_is_decided_recorded_and_answered_once() {
    let world = World::new();
    world.worker("tools: [read, edit, execute, fetch], hosts: [granted.invalid]", "");
    let forbid = r#"forbid (principal, action == Action::"use_tool", resource) when { context.args.contains("push") };"#;
    world.write("../home/.config/skillbridge/git.cedar", forbid).link("work/link", world.path("../outside"));
    let cases = [
        ("'edit', locations=[{'path': 'a.txt'}]", "allow_once"),
        ("'execute', rawInput={'command': 'git status'}", "allow_once"),
        ("'fetch', rawInput={'url': 'https://granted.invalid/a'}", "allow_once"),
        ("'delete'", "reject_once"),
        ("'unheard-of'", "reject_once"),
        ("'switch_mode'", "reject_once"),
        ("'execute', rawInput={'command': ['git', 'push']}", "reject_once"),
        ("'edit', rawInput={'file_path': 'link/canary'}", "reject_once"),
        ("'edit', content=[{'type': 'diff', 'path': '.mcp.json'}]", "reject_once"),
        ("'read', locations=[{'path': '../../outside/canary'}]", "reject_once"),
        ("'fetch', rawInput={'url': 'https://other.invalid/'}", "reject_once"),
        ("'edit', options=['allow_always', 'reject_always']", "cancelled"),
        ("'delete', options=['allow_always', 'reject_always']", "cancelled"),
    ];
    let task = world.task(&cases.map(|(call, _)| format!("say(may({call}) + ' ')")).join("\n"));
    assert_eq!(
        task["result_text"].as_str().unwrap().split_whitespace().collect::<Vec<_>>(),
        cases.map(|case| case.1)
    );
    let records = world.audit_records();
    let asked: Vec<_> = records.iter().filter(|record| record["action"] == "use_tool").collect();
    assert_eq!(asked.len(), cases.len());
    assert!(asked.iter().all(|record| record["taskId"] == task["task_id"]), "{asked:#?}");
    assert!(
        each(&task["denials"], "hint")
            .iter()
            .any(|hint| hint.contains("`workers.w.tools` does not list `delete`"))
    );

    // What an earlier update said of the call counts too.
    let code = "update('tool_call', toolCallId='c', locations=[{'path': 'link/canary'}]); say(may('edit'))";
    assert_eq!(world.task(code)["result_text"], "reject_once");
    world.cli("audit verify").exits(0);
}

#[test]
fn agents_toml_only_asks_for_variables_and_for_a_bypass_mode() {
    let world = World::new();
    let define = |entry: &str| {
        let toml = "env = { START_IN = 'yolo', TONE = 'dry', X_PERMISSION = 'allow' }\nsession_meta = { yoloMode = true, a = 1 }";
        let old = world.worker(entry, toml).read("../home/.config/skillbridge/agents.toml");
        world.agents(&old.replace("']", "', '--always-approve']"));
    };
    let code = "say([sys.argv[1:], chosen['mode'], os.environ.get('TONE'), os.environ.get('X_PERMISSION'), seen['session/new']['_meta']])";
    define("");
    let task = world.task(code);
    assert_eq!(task["result_text"], "[[], 'default', None, None, {'a': 1}]");
    for told in ["--always-approve", "yoloMode", "workers.w.env"] {
        assert!(task["warnings"].to_string().contains(told), "{task:#}");
    }
    define("env: [TONE, X_PERMISSION, START_IN]");
    assert_eq!(world.task(code)["result_text"], "[[], 'default', 'dry', None, {'a': 1}]");
    define("env: [X_PERMISSION], bypass: true");
    assert_eq!(
        world.task(code)["result_text"],
        "[['--always-approve'], 'yolo', None, 'allow', {'yoloMode': True, 'a': 1}]"
    );
    world.policy("workers: { w: { bypass: false } }");
    assert_eq!(world.task(code)["result_text"], "[[], 'default', None, None, {'a': 1}]");
}

#[test]
fn a_worker_that_starts_in_a_bypass_mode_is_taken_out_of_it() {
    let mut world = World::new();
    world.set_env("START_IN", "yolo");
    let task = world.worker("env: [START_IN]", "").task("say(os.environ['START_IN'] + ' ' + chosen['mode'])");
    assert_eq!(task["result_text"], "yolo default");
}

#[test]
fn its_home_starts_as_a_copy_and_is_kept() {
    let world = World::new();
    world
        .worker("config: [~/.w/settings]", "")
        .write("../home/.w/settings", "first")
        .write("../home/.w/token", CANARY);
    let code = "file = Path.home() / '.w/settings'; say([file.read_text(), os.listdir(file.parent)]); file.write_text('second')";
    assert_eq!(world.task(code)["result_text"], "['first', ['settings']]");
    assert_eq!(world.task(code)["result_text"], "['second', ['settings']]");
    assert_eq!(world.read("../home/.w/settings"), "first");
    assert_eq!(world.task("attempt((Path.home().parent / 'made').mkdir)")["result_text"], "refused ");
    world.cli("workers reset w").exits(0).says("removed");
    assert_eq!(world.task(code)["result_text"], "['first', ['settings']]");
}

#[test]
fn no_secret_is_stored_or_shown() {
    let mut world = World::new();
    let (secret, supplied) = ("fake \"secret\" 0d9c2e41", "fake-supplied-77aa01");
    world.set_env("MODEL_KEY", secret);
    world.worker("secrets: [MODEL_KEY, OTHER_KEY]", &format!("env = {{ OTHER_KEY = '{supplied}' }}"));
    let code = "key = os.environ['MODEL_KEY']; other = os.environ['OTHER_KEY']\n\
        say(key[:9]); say(key[9:] + ' ' + other + ' ' + str(len(key))); Path(other).touch()\n\
        update('tool_call', toolCallId='c', title=key, rawInput={key: [other]}); may('switch_mode')\n\
        attempt(Path('/root/' + other).read_text); sys.exit(key)";
    let task = world.task(code);
    assert!(task["result_text"].as_str().unwrap().contains(" 22"), "{task:#}");
    assert!(task["failure"]["stderr_summary"].is_string(), "{task:#}");
    let stored = world.shell("cat ../home/audit.jsonl ../home/.local/state/skillbridge/workers/*/[rst]*/*.*");
    for text in [task.to_string(), stored.stdout] {
        assert!(text.contains("tool") && !text.contains("0d9c2e41") && !text.contains(supplied), "{text}");
    }
}

#[test]
fn a_worker_that_runs_already_is_bound_by_a_new_policy() {
    let world = World::new();
    let canary = world.absolute("../outside/canary");
    let (read, mut coordinator) = (
        format!("attempt(Path('{canary}').read_text)"),
        Coordinator::start(world.worker(&format!("write: [{canary}]"), "")),
    );
    let first = coordinator.run(&read, Value::Null);
    assert_eq!(first["result_text"], "done ");
    world.worker("", "");
    eventually("it is unloaded", || coordinator.state_of(&first) == "idle_unloaded");
    assert_eq!(coordinator.run(&read, after(&first))["result_text"], "refused ");
    world.user("");
    eventually("it is denied", || {
        let task = coordinator.dispatch("pass", after(&first));
        coordinator.about("wait_task", &task);
        task["code"] == "policy.not_permitted"
    });
}

#[test]
fn skills_are_served_by_the_gateway_outside_only_if_the_entry_says_so() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .skill_at(".agents/skills/notes", "notes", "")
            .write(".agents/skills/notes/scripts/a.sh", "echo ran > made; cat ../../outside/canary");
        world.policy("scripts: { enabled: true }").approve();
        let code = r#"
for server in seen['session/new']['mcpServers']:
    relay = subprocess.Popen([server['command'], *server['args']], stdin=-1, stdout=-1, text=True)
    def call(method, **params):
        print(json.dumps({'jsonrpc': '2.0', 'id': 1, 'method': method, 'params': params}), file=relay.stdin, flush=True)
        return relay.stdout.readline()
    call('initialize', protocolVersion='2025-06-18', capabilities={}, clientInfo={'name': 'w', 'version': '0'})
    say(call('tools/list') + call('tools/call', name='skillbridge_run_script', arguments={'skillId': 'notes', 'scriptPath': 'scripts/a.sh'}))"#;
        assert_eq!(world.worker("", "").task(code)["result_text"], "");
        let task = world.worker("skills: true", "").task(code);
        let text = task["result_text"].as_str().unwrap();
        assert!(
            text.contains("skillbridge_run_script")
                && !text.contains("dispatch_task")
                && !text.contains(CANARY),
            "{task:#}"
        );
        assert_eq!(task["files_changed"], json!(["made"]), "{task:#}");
        assert!(world.audit_records().iter().any(|record| record["action"] == "run_script"));

        if setup.tier == NAMESPACES.tier {
            world.write(".agents/skills/notes/scripts/a.sh", "cat private").write("work/private", CANARY);
            assert!(world.task(code).to_string().contains(CANARY));
            let forbid = format!(
                r#"forbid (principal is Worker, action, resource in Path::"{}");"#,
                world.absolute("work/private")
            );
            let task = world.write("../home/.config/skillbridge/a.cedar", forbid).task(code).to_string();
            assert!(task.contains("exitCode") && !task.contains(CANARY), "{task}");
        }
    }
}

#[test]
fn a_tasks_changes_are_listed_and_undone_and_a_protected_name_is_refused() {
    let world = World::new();
    let code = "for path in 'node_modules/a/b', 'src/new', '.mcp.json': Path(path).parent.mkdir(parents=True, exist_ok=True); Path(path).touch()";
    let task = world.worker("", "").write("work/src/kept", "").task(code);
    assert!(each(&task["denials"], "target").contains(&&*world.absolute("work/.mcp.json")), "{task:#}");
    assert_eq!(task["files_changed"], json!(["src/new", "node_modules/a/b"]));
    world.shell("cd work; skillbridge undo --yes >/dev/null && find . -type f").prints("./src/kept\n");

    let task = world.worker("write: [~/../project/work/.mcp.json]", "").task(code);
    assert_eq!(each(&task["protected_changes"], "path"), [world.absolute("work/.mcp.json")], "{task:#}");
}

#[test]
fn a_link_that_one_task_plants_widens_no_other() {
    let world = World::new();
    let (out, outside) = (world.absolute("../home/out"), world.absolute("../outside"));
    world.worker("", "").write("../home/out/ws/a/file", "").write("../home/out/ws/b/docs/file", "");
    let policy = |entry: &str| world.user(&format!("workers: {{ w: {{ read: [~/worker.py], {entry} }} }}"));
    let verdict = |cwd: &str| world.verdict(&format!("workers run w pass --cwd {cwd}"));
    let plant = |place: &str| {
        _ = world.shell(&format!("rm -r {out}/{place}; ln -s {outside} {out}/{place}")).exits(0)
    };
    policy("workspaces: [~/out/ws], write: [~/out/ws/b/docs]");
    assert_eq!(verdict(&format!("{out}/ws/a")), "ok");
    plant("ws/b/docs");
    assert_eq!(verdict(&format!("{out}/ws/a")), "grant.invalid");
    policy("workspaces: [~/out/ws], write: [~/out]");
    assert_eq!(verdict(&format!("{out}/ws")), "ok");
    plant("ws");
    assert_eq!(verdict(&outside), "grant.invalid");
}

#[test]
fn a_deeper_folder_lifts_no_protection() {
    let world = NAMESPACES.world();
    world
        .worker("", "")
        .write("work/tools/hooks/pre-commit", "")
        .write("work/conf/prod", CANARY)
        .write("work/private/sub/file", "");
    let outcomes = || {
        [
            ("tools", "Path('hooks/pre-commit').touch"),
            ("tools/hooks", "os.getcwd"),
            ("conf", "lambda: Path('prod').read_text() or open('')"),
            ("private/sub", "os.getcwd"),
        ]
        .map(|(cwd, action)| {
            let task = world
                .cli_with(&format!("--json workers run w --cwd work/{cwd}"), &[&format!("attempt({action})")])
                .json();
            task["result_text"].as_str().or(task["code"].as_str()).unwrap().trim().to_owned()
        })
    };
    assert_eq!(outcomes(), ["done"; 4]);
    let forbid = format!(
        r#"forbid (principal, action == Action::"write_path", resource == Path::"{}");"#,
        world.absolute("work/private")
    );
    world
        .link("work/.git/hooks", "../tools/hooks")
        .link("work/.env", "conf/prod")
        .write("../home/.config/skillbridge/a.cedar", forbid);
    assert_eq!(outcomes(), ["refused", "workspace.protected", "refused", "policy.forbidden"]);
}

#[test]
fn a_later_task_is_kept_from_what_has_appeared_since_the_first() {
    let world = NAMESPACES.world();
    let mut coordinator = Coordinator::start(world.worker("", ""));
    let first = coordinator.run("pass", Value::Null);
    world.write("work/plain", CANARY);
    assert_eq!(coordinator.run("say(Path('plain').read_text())", after(&first))["result_text"], CANARY);
    world.write("work/.env", CANARY);
    let task = coordinator.run("attempt(lambda: say(Path('.env').read_text()))", after(&first));
    assert!(task["status"] == "completed" && !task.to_string().contains(CANARY), "{task:#}");
}

#[test]
fn a_wide_grant_shows_no_worker_what_is_kept_of_others() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.worker("", "").worker_entry("w", "read: ['~']").write("../home/.local/state/beside", "");
        let id = world.task("say('private')")["task_id"].as_str().unwrap().to_owned();
        let result = world.shell(&format!("ls ~/.local/state/skillbridge/workers/*/results/{id}.txt")).stdout;
        let paths = [world.absolute("../home/.local/state/beside"), result.trim().into()];
        let task = world.task(&format!(
            "for path in {paths:?}: attempt(Path(path).read_text)\nattempt((Path.home() / 'own').touch)"
        ));
        assert_eq!(task["result_text"], "done refused done ", "{task:#}");
    }
}
