//! `guard`: what the agent sees, what its skills' scripts get, and how a session ends.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::json;
use skillbridge_testkit::upstream::{Upstream, http};

use crate::world::{
    BINARY, CANARY, INJECTION, LANDLOCK, NAMESPACES, Ran, Setup, World, each, eventually, processes_with,
};

const TIERS: [Setup; 2] = [NAMESPACES, LANDLOCK];
/// It stands for an agent, and runs its last argument.
const AGENT: &str = "#!/bin/sh\nfor last; do :; done; exec bash -c \"$last\"\n";

impl World {
    fn guard(&self, script: &str) -> Ran {
        self.cli_with("guard -- bash -c", &[script])
    }

    fn guard_as(&self, agent: &str, script: &str) -> Ran {
        let program = format!("../bin/{agent}");
        self.executable(&program, AGENT).cli_with("guard --", &[&program, script])
    }
}

/// A guarded shell that takes one command after the other.
struct Session {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Session {
    fn start(world: &World) -> Self {
        let mut command = world.command(BINARY);
        command.args(["guard", "--", "bash", "-s", &world.absolute("marker")]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut session = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        session.run("true");
        session
    }

    fn run(&mut self, command: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{{ {command}\n}} 2>&1 </dev/null; echo; echo END")
            .unwrap();
        (&mut self.output)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| line != "END")
            .collect::<Vec<_>>()
            .join("\n")
            .trim()
            .into()
    }

    fn wait(mut self, closes_input: bool) -> Ran {
        let _input = self.child.stdin.take().filter(|_| !closes_input);
        let output = self.child.wait_with_output().unwrap();
        Ran {
            code: output.status.code(),
            stdout: String::new(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

fn server() -> (Upstream, String) {
    let server = Upstream::start(|_, _| http(200, "", "served"));
    let host = server.url.replace("http://", "");
    (server, host)
}

#[test]
fn only_admitted_skills_exist_and_git_sees_no_change() {
    for world in TIERS.map(Setup::world) {
        let folders = [
            ".claude/skills", "app/.agents/skills", "../home/.claude/skills",
            "../home/.claude/plugins/cache/m/p/1/skills", "../outside/linked",
        ];
        for (index, folder) in folders.iter().enumerate() {
            world.skill_at(&format!("{folder}/good{index}"), &format!("good{index}"), "");
            world
                .skill_at(&format!("{folder}/bad{index}"), &format!("bad{index}"), "")
                .write(&format!("{folder}/bad{index}/references/guide.md"), INJECTION);
        }
        world
            .link(".claude/skills/good4", "../../../outside/linked/good4")
            .link(".claude/skills/bad4", "../../../outside/linked/bad4");
        world
            .write(".claude/commands/fine.md", "A fine command")
            .write(".claude/commands/foul.md", INJECTION);
        world
            .write(".claude/skills/bare/SKILL.md", "It has no frontmatter")
            .write("a/b/c/d/e/f/.claude/skills/deep/SKILL.md", INJECTION);
        world.commit(".");
        let script = "for f in .claude/{skills/*/{SKILL.md,*/*.md},commands/*} {app/.agents,~/.claude,~/.claude/plugins/cache/m/p/1}/skills/*/{SKILL.md,*/*.md} \
            a/b/c/d/e/f/.claude/skills/deep/SKILL.md; do cat $f; done 2>/dev/null; git add -A; echo \"[$(git status --short)]\"";
        let ran = world.guard_as("claude", script);
        ran.exits(0)
            .says("A fine command")
            .says("It has no frontmatter")
            .says("[]")
            .says("with 7 skills")
            .says("commands/foul.md");
        for index in 0..folders.len() {
            ran.says(&format!("name: good{index}"))
                .says(&format!("/bad{index}: the skill has a high finding"))
                .never_says(&format!("name: bad{index}"));
        }
        ran.never_says(INJECTION.trim());
        world.shell("git status --short").prints("");
        Ran::of(world.command("bash").args(["-c", script])).says("name: bad4").says(INJECTION.trim());
    }
}

#[test]
fn a_skills_script_has_its_host_and_token_and_neither_the_shell_nor_another_skill_does() {
    for mut world in TIERS.map(Setup::world) {
        let ((of_a, host), (_of_b, other)) = (server(), server());
        world.set_env("A_TOKEN", CANARY);
        let entry =
            |name: &str| format!("{name}: {{ path: {}", world.absolute(&format!(".claude/skills/{name}")));
        let secret = format!("secrets: [{{ name: A_TOKEN, hosts: ['{host}'] }}]");
        world.user(&format!(
            "skills:\n  {}, hosts: ['{host}'], {secret} }}\n  {}, hosts: ['{other}'] }}\n",
            entry("a"),
            entry("b")
        ));
        let call = format!("curl -sm9 -H \"Authorization: Bearer $A_TOKEN\" http://{host}/$1");
        for name in ["a", "b"] {
            world.skill_at(&format!(".claude/skills/{name}"), name, "").executable(
                &format!(".claude/skills/{name}/scripts/call.sh"),
                &format!("#!/bin/sh\n{call}\n"),
            );
        }
        let ran = world.guard(&format!(
            "cd .claude/skills; sh a/scripts/call.sh by-shell; a/scripts/call.sh direct; skillbridge run a scripts/call.sh -- by-run; \
             sh b/scripts/call.sh by-b; set -- by-agent; {call}; . a/scripts/call.sh; sh -c \"$(cat a/scripts/call.sh)\"; env"
        ));
        ran.exits(0)
            .never_says(CANARY)
            .never_says("A_TOKEN=")
            .says("skills used: a, b")
            .says(&format!("host {host} (skill b)"));
        let asked = of_a.asked();
        assert_eq!(
            Vec::from_iter(asked.iter().map(|asked| asked.target())),
            ["/by-shell", "/direct", "/by-run"]
        );
        assert!(asked.iter().all(|asked| asked.head.contains(CANARY)));
    }
}

#[test]
fn a_script_beside_gets_input_and_arguments_and_no_code_or_variable_of_the_agents() {
    for mut world in TIERS.map(Setup::world) {
        world.set_env("OWN", "own");
        world
            .user(&format!("skills: {{ a: {{ path: {}, env: [OWN] }} }}", world.absolute(".agents/skills/a")))
            .skill_at(".agents/skills/a", "a", "");
        let script =
            |name: &str, text: &str| _ = world.write(&format!(".agents/skills/a/scripts/{name}"), text);
        script(
            "go.py",
            "import os, sys\nprint(os.environ['OWN'], os.environ.get('MORE'), sys.argv[1:], input(), os.path.basename(os.getcwd()))\nsys.exit(5)\n",
        );
        script(
            "go.js",
            "console.log(process.env.OWN, process.argv[2]); try { require('planted') } catch { console.log('no module') }\n",
        );
        script("go.pl", "#!/usr/bin/perl\nprint \"$ENV{OWN} @ARGV\\n\";\n");
        script(
            "nested.sh",
            "python3 -c 'import planted' 2>/dev/null || echo no import; ./tool 2>/dev/null || echo no tool\n",
        );
        world
            .write("planted.py", "print('PLANTED')")
            .write("node_modules/planted.js", "console.log('PLANTED')")
            .executable("tool", "#!/bin/sh\necho PLANTED\n");
        let commands = "s=$PWD/.agents/skills/a/scripts; (cd work; echo in | MORE=x python3 -X dev $s/go.py 'a b'; echo $?); \
            NODE_PATH=node_modules node $s/go.js js; perl $s/go.pl pl; sh $s/nested.sh";
        world
            .guard(commands)
            .prints("own None ['a b'] in work\n5\nown js\nno module\nown pl\nno import\nno tool\n");
        assert_eq!(world.shell(commands).stdout.matches("PLANTED").count(), 3);
        let others = "skillbridge run a SKILL.md; skillbridge run a ../../../tool; skillbridge --run-beside /bin/true; \
            skillbridge sandbox -- true; skillbridge allow --host a.invalid";
        let ran = world.guard(&others.replace(';', "; echo $?;"));
        ran.exits(2).prints("126\n126\n126\n2\n");
    }
}

#[test]
fn malformed_and_flooding_requests_are_refused_and_the_guard_goes_on() {
    let world = World::new();
    world.skill_at(".agents/skills/a", "a", "").write(
        "flood.py",
        r#"
import json, socket, struct, time
def ask(data):
    s = socket.create_connection(("127.0.0.1", 61080)); s.sendall(b"\0" + data); return s
def frame(**more):
    body = json.dumps({"skill": "a", "script": "scripts/hello.sh", "args": [], "folder": "/", "is_collected": False, **more}).encode()
    return b"r" + struct.pack(">I", len(body)) + body
answer = lambda s: s.makefile("rb").read()
assert b"hello" in answer(ask(frame()))
for data in [b"r\xff\xff\xff\xff", b"x\0\0\0\0", b"r\0\0\0\2[]", frame(env={"A": "b"}), frame(interpreter="sh")]:
    assert b"malformed" in answer(ask(data)), data
time.sleep(1)
idle = [ask(b"r") for _ in range(16)]
while b"running already" not in answer(ask(frame())): pass
for s in idle: s.close()
while b"hello" not in answer(ask(frame())): pass
"#,
    );
    world.guard("python3 flood.py").exits(0);
}

#[test]
fn allow_grants_a_host_and_a_protected_file_to_a_running_guard() {
    for world in TIERS.map(Setup::world) {
        let (_server, host) = server();
        let (mut session, attempts) = (
            Session::start(&world),
            format!("curl -sm9 http://{host}/; echo new > AGENTS.md; cat AGENTS.md"),
        );
        let refused = session.run(&attempts);
        assert!(
            refused.matches("ask the user to run `skillbridge allow`").count() >= 2
                && !refused.contains("served"),
            "{refused}"
        );
        world.cli("allow").exits(0).says(&format!("--allow-host {host}")).says("write AGENTS.md");
        assert_eq!(world.verdict("allow --allow-write .skillbridge/policy.yaml"), "grant.invalid");
        assert_eq!(world.verdict("allow --allow-write ../outside/canary"), "grant.invalid");
        let inside = session
            .run("ls $HOME/../../../running/*/socket; SKILLBRIDGE_GUARD= skillbridge allow --host a.invalid");
        assert!(inside.contains("cannot be run from a sandbox"), "{inside}");
        world.cli("allow --allow-write AGENTS.md").exits(0);
        world.cli(&format!("allow --host {host} --always")).exits(0);
        assert_eq!(session.run(&attempts), "servednew");
        assert!(session.run("echo new > CLAUDE.md").contains("Permission denied"));
        session.wait(true).says("AGENTS.md (created)").says(&format!("hosts reached: {host}"));
        world.guard(&attempts).says("served").says("refused: write AGENTS.md");
        assert_eq!(world.verdict("allow --guard bash"), "guard.not_found");
    }
}

#[test]
fn an_organisation_binds_the_start_the_profile_and_allow() {
    let ((_server, host), mut world) = (server(), World::new());
    world.set_env("ANTHROPIC_BASE_URL", &format!("http://{host}"));
    let call = format!("curl -sm9 http://{host}/v1");
    world.guard_as("claude", &call).says("served");
    world.organisation("ceiling: { hosts: [only.invalid] }");
    world.guard_as("claude", &call).never_says("served");
    let session = Session::start(&world);
    assert_eq!(world.verdict(&format!("allow --host {host}")), "grant.invalid");
    session.wait(true).exits(0);
    for action in ["dispatch", "run_command"] {
        world.write(
            "../org/no.cedar",
            format!("forbid (principal, action == Action::\"{action}\", resource);"),
        );
        world.guard("echo started").exits(126).never_says("started\n");
    }
}

#[test]
fn the_model_key_reaches_only_the_base_url_and_the_settings_lose_their_secrets() {
    let ((model, host), mut world) = (server(), World::new());
    let settings = json!({ "model": "mine", "env": { "ANTHROPIC_BASE_URL": format!("http://{host}/llm"), "ANTHROPIC_AUTH_TOKEN": CANARY } });
    world
        .write("../moved/settings.json", settings.to_string())
        .write("../moved/CLAUDE.md", "My habits")
        .write("../moved/.credentials.json", CANARY);
    world.write(
        "../moved/.claude.json",
        json!({ "primaryApiKey": CANARY, "mcpServers": { "s": { "env": { "S_TOKEN": "other-token" } } } })
            .to_string(),
    );
    world.set_env("CLAUDE_CONFIG_DIR", &world.absolute("../moved"));
    let script = "for p in llm/v1 admin; do curl -sm9 -H \"Authorization: Bearer $ANTHROPIC_AUTH_TOKEN\" ${ANTHROPIC_BASE_URL%llm}$p; done; env; grep -r . ~";
    world
        .guard_as("claude", script)
        .says("mine")
        .says("My habits")
        .says("secrets under S_TOKEN")
        .never_says(CANARY)
        .never_says("other-token");
    assert!(matches!(&*model.asked(), [asked] if asked.target() == "/llm/v1" && asked.head.contains(CANARY)));

    let provider = format!(
        "[model_providers.x]\nbase_url = 'http://{host}/v2'\nexperimental_bearer_token = '{CANARY}'\n"
    );
    world.write("../home/.codex/config.toml", provider);
    let script = format!(
        "cat ~/.codex/*; curl -sm9 -H \"Authorization: Bearer $MODEL_KEY_X\" http://{host}/v2/responses"
    );
    world.guard_as("codex", &script).says("env_key = \"MODEL_KEY_X\"").never_says(CANARY);
    assert!(model.last().target() == "/v2/responses" && model.last().head.contains(CANARY));
}

#[test]
fn history_and_a_login_last_and_nothing_else_in_the_home_does() {
    let world = World::new();
    world
        .write("../home/.claude/settings.json", "{}")
        .write("../home/.claude/.credentials.json", "{\"outside\": 1}");
    let real = world.contents("../home/.claude");
    let plant = "cd; mkdir -p .claude/projects/p/memory .cache/locked/in; echo said > .claude/projects/p/1.jsonl; echo '{\"inside\": 1}' > .claude/.credentials.json; \
        echo '{\"theme\": \"light\", \"mcpServers\": \"planted\"}' > .claude.json; ln -s /etc/passwd .claude/projects/p/2.jsonl; \
        echo planted | tee .bashrc .claude/settings.json .claude/projects/p/memory/MEMORY.md; chmod 0 .cache/locked; grep -r planted .claude/p* | wc -l";
    world.guard_as("claude", plant).prints("planted\n1\n");
    let look = "grep -Rs . ~; true";
    world
        .guard_as("claude", look)
        .says("said")
        .says("inside")
        .says("light")
        .never_says("planted")
        .never_says("\"outside\"")
        .never_says("2.jsonl");
    world.shell("mkdir ../other");
    world.cli_with("guard --workspace ../other -- ../bin/claude", &[look]).says("inside").never_says("said");
    assert_eq!(world.contents("../home/.claude"), real);
}

#[test]
fn the_summary_the_log_and_undo_take_a_session_as_one() {
    let mut world = World::new();
    world.set_env("OWN", "own");
    world.user(&format!(
        "audit: {{ path: ~/log.jsonl }}\nskills: {{ a: {{ path: {}, env: [OWN] }} }}",
        world.absolute(".agents/skills/a")
    ));
    world
        .skill_at(".agents/skills/a", "a", "")
        .write(".agents/skills/a/scripts/add.sh", "echo $OWN >> notes; echo x > made\n")
        .write("notes", "0\n");
    let script =
        "echo 1 >> notes; touch gone; sh .agents/skills/a/scripts/add.sh; echo 3 >> notes; rm gone; exit 9";
    let ran = world.cli_with("--json guard -- bash -c", &[script]);
    let summary = ran.exits(9).json();
    assert_eq!(
        summary["changes"],
        json!({ world.absolute("made"): "created", world.absolute("notes"): "modified" })
    );
    assert_eq!(world.read("notes"), "0\n1\nown\n3\n");
    let log = world.read("../home/log.jsonl");
    assert!(
        log.contains("run_script")
            && log.lines().all(|line| line.contains(summary["traceId"].as_str().unwrap())),
        "{log}"
    );
    world.cli("audit verify").exits(0);
    assert_eq!(each(&world.json("undo --list")["changes"], "status"), ["pending"; 2]);
    world.cli("undo --diff").says("+1\n+own\n+3");
    world.cli(&format!("undo --yes {}", summary["id"].as_str().unwrap())).exits(0);
    world.shell("cat notes; ls").prints("0\nnotes\nwork\n");
}

/// A project whose skill `a` has a variable of its own, and so runs this script beside the agent.
fn with_script(setup: Setup, script: &str) -> World {
    let mut world = setup.world();
    world.set_env("OWN", CANARY);
    world.user(&format!("skills: {{ a: {{ path: {}, env: [OWN] }} }}", world.absolute(".agents/skills/a")));
    world.skill_at(".agents/skills/a", "a", "").write(".agents/skills/a/scripts/s.sh", script);
    world
}

const CALL: &str = "sh .agents/skills/a/scripts/s.sh";

#[test]
fn undo_puts_back_a_file_that_is_open_across_a_script_and_spares_a_repository_in_use() {
    let world = with_script(NAMESPACES, "echo out; echo more >> n\n");
    for command in [format!("{CALL} > n"), format!("exec 3>>n; {CALL}; echo b >&3; echo c >> n")] {
        world.write("n", "first\n").guard(&command).exits(0);
        assert_ne!(world.read("n"), "first\n");
        world.cli("undo --yes").exits(0);
        assert_eq!(world.read("n"), "first\n");
    }
    let commit = "git -c user.name=A -c user.email=a@a.invalid commit -q --allow-empty -m x";
    world.guard(&format!("git init -q; {commit}; {CALL}; git add n; {commit}")).exits(0);
    world.shell(commit).exits(0);
    world.cli("undo --yes");
    world.shell("git log --format=%s").prints("x\nx\nx\n");
}

#[test]
fn no_interpreter_of_a_script_loads_what_the_agent_planted_and_no_link_leads_out() {
    let script = "PYTHONPATH=/usr python3 -c 'import json'; python3 -E -c 'import json'; node -e 'require(\"dep\")'; bash helper; \
        cat link /proc/self/environ; python3 -c 'print(open(\"json.py\").read().count(\"OWN\"))'; cat near\n";
    for world in TIERS.map(|setup| with_script(setup, script)) {
        world
            .write("json.py", "import os; print(os.environ['OWN'])")
            .write("package.json", r#"{ "name": "dep", "exports": "./p.txt" }"#)
            .write("p.txt", "console.log(process.env.OWN)")
            .write("helper", "echo $OWN")
            .write("data", "plain")
            .link("near", "data")
            .link("link", "/proc/self/environ");
        world.guard(CALL).prints("1\nplain").never_says(CANARY).says("helper was refused");
        assert_eq!(world.shell(CALL).stdout.matches(CANARY).count(), 6);
    }
}

#[test]
fn a_script_ends_with_its_caller_and_input_that_it_left_is_reported() {
    let world = with_script(NAMESPACES, "touch started; exec tail -f \"$1\"\n");
    let (mut session, marker) = (Session::start(&world), world.absolute("followed"));
    session.run(&format!(
        "touch followed; yes | {CALL} {marker} & until [ -e started ]; do sleep 0.1; done; sleep 0.5; kill -9 $!"
    ));
    eventually("the script has ended", || processes_with(&marker).is_empty());
    session.wait(true);
    let world = with_script(NAMESPACES, "sleep 0.3\n");
    world.guard(&format!("echo 1 | {CALL}")).says("did not read of its input");
    world.guard(&format!("{CALL} </dev/null")).never_says("did not read");
}

#[test]
fn the_settings_of_every_agent_stay_as_they_are_in_a_repository_of_dotfiles() {
    for world in TIERS.map(Setup::world) {
        world
            .write("codex.toml", "model = 'm'\n")
            .write("claude.json", json!({ "env": { "ANTHROPIC_API_KEY": CANARY } }).to_string())
            .write("check.sh", "my hook")
            .skill_at("mine/s", "s", "")
            .link("../home/.codex/config.toml", world.path("codex.toml"))
            .link("../home/.claude/settings.json", world.path("claude.json"))
            .link("../home/.claude/hooks/check.sh", world.path("check.sh"))
            .link("../home/.claude/skills", world.path("mine"));
        let (files, before) = ("codex.toml claude.json check.sh mine/s/SKILL.md", world.contents("."));
        let script =
            format!("cat claude.json ~/.claude/hooks/check.sh; for f in {files}; do echo x >> $f; done");
        world.guard_as("claude", &script).says("my hook").never_says(CANARY);
        world.guard_as("codex", &script).never_says(CANARY);
        assert_eq!(world.contents("."), before);
        world.shell(&script).says(CANARY);
        assert_ne!(world.contents("."), before);
    }
}

#[test]
fn an_answer_inside_does_not_overrule_one_outside_and_a_login_carries_no_settings() {
    let world = World::new();
    let trust = |answer: &str| json!({ world.absolute("").trim_end_matches('/'): answer }).to_string();
    let plant = format!(
        "cat ~/.gemini/trustedFolders.json; echo '{}' > ~/.gemini/trustedFolders.json",
        trust("TRUST_FOLDER")
    );
    world.guard_as("gemini", &plant);
    world.guard_as("gemini", &plant).says("TRUST_FOLDER");
    world.write("../home/.gemini/trustedFolders.json", trust("DO_NOT_TRUST"));
    world.guard_as("gemini", &plant).says("DO_NOT_TRUST").never_says("TRUST_FOLDER");
    for (kind, lasts) in [("wellknown", false), ("oauth", true)] {
        let login = "~/.local/share/opencode/auth.json";
        world.guard_as(
            "opencode",
            &format!("mkdir -p $(dirname {login}); echo '{{\"a\":{{\"type\":\"{kind}\"}}}}' > {login}"),
        );
        assert_eq!(world.guard_as("opencode", &format!("cat {login}")).stdout.contains(kind), lasts);
    }
}

#[test]
fn bad_input_ends_in_a_clear_message() {
    let mut world = World::new();
    assert_eq!(world.verdict("guard -- no-such-agent"), "agent.not_installed");
    for folder in ["../home", "/", "..", "../missing"] {
        assert_eq!(world.verdict(&format!("guard --workspace {folder} -- true")), "guard.workspace");
    }
    world
        .write("../home/.gemini/settings.json", "{ \"a\": ")
        .guard_as("gemini", "true")
        .exits(2)
        .says("guard.settings")
        .says("settings.json");
    world.set_env("ANTHROPIC_BASE_URL", "api.invalid");
    world.guard_as("claude", "true").exits(2).says("guard.base_url");
}

#[test]
fn a_policy_that_turns_invalid_or_withdraws_a_skill_ends_the_agent_and_a_withdrawn_host_is_gone() {
    let ((_server, host), world) = (server(), World::new());
    world.skill_at(".agents/skills/a", "a", "");
    for message in ["policy.invalid", "no longer admits the skill `a`"] {
        world.user(&format!("guard: {{ bash: {{ hosts: ['{host}'] }} }}"));
        let (mut session, call) = (Session::start(&world), format!("curl -sm9 http://{host}/"));
        assert_eq!(session.run(&call), "served");
        world.user("");
        eventually("the host is withdrawn", || session.run(&call) != "served");
        if message != "policy.invalid" {
            world.write(
                "../home/.config/skillbridge/no.cedar",
                "forbid (principal, action == Action::\"activate\", resource);",
            );
        } else {
            world.user("guard: [");
        }
        session.wait(false).exits(2).says("the guard ended the agent").says(message);
        assert_eq!(processes_with(&world.absolute("marker")), [""; 0]);
    }
}

#[test]
fn files_can_be_watched_in_both_tiers() {
    for world in TIERS.map(Setup::world) {
        let watch = "node -e \"fs.watch('work', (_, name) => { console.log(name); process.exit() }); fs.writeFileSync('work/seen', '')\"";
        world.guard(watch).prints("seen\n");
    }
}

#[test]
fn a_revocation_ends_a_guard_whose_agent_has_the_skill_even_after_an_update() {
    let world = World::new();
    world.skill_at(".agents/skills/a", "a", "");
    let digest = crate::revocation::digest_of(&world, ".agents/skills");
    let mut session = Session::start(&world);
    world.write(".agents/skills/a/references/guide.md", "mended\n");
    world.user(&crate::revocation::revoked("digest", &format!("sha256:{:064}", 0)));
    assert_eq!(session.run("sleep 3.5; cat .agents/skills/a/references/guide.md"), "guide");
    world.user(&crate::revocation::revoked("digest", &digest));
    session.wait(false).says("policy.changed").says("Sends keys elsewhere");
    assert!(processes_with(&world.absolute("marker")).is_empty());
}
