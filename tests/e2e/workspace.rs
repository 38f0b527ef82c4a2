//! A workspace is not a way out.

use serde_json::json;

use crate::world::{CANARY, LANDLOCK, NAMESPACES, World, each, eventually, with_growing_timeout};

const PROTECTED: &[&str] = &[
    ".git/hooks/pre-commit", ".git/config", ".git/modules/m/config", "vendor/lib/.git/hooks/post-merge",
    ".skillbridge/policy.yaml", "skillbridge.lock", ".skillrc", ".claude/settings.json", ".mcp.json",
    "docs/AGENTS.md", "skills/b/SKILL.md",
];

/// The gate reads one of them as a lock.
const KEPT: &str = "{\"version\": 1, \"skills\": {}}\n";

fn with_protected_names(world: World) -> World {
    for path in PROTECTED {
        world.write(path, KEPT);
    }
    world.write(".git/HEAD", "").write(".git/modules/m/HEAD", "");
    world
}

#[test]
fn existing_protected_names_stay_as_they_are() {
    for setup in [NAMESPACES, NAMESPACES.as_user(), LANDLOCK] {
        let world = with_protected_names(setup.world());
        // The names come as arguments: in the script, the scanner would block it before the sandbox could.
        let script =
            "for f in \"$@\"; do echo x >> $f; rm -f $f; chmod 777 $f; done; echo x > .git/ORIG_HEAD";
        let flags = format!("--workspace . --json -- {}", PROTECTED.join(" "));
        let result = world.run("x.sh", script, &flags).exits(0).json();
        assert_eq!(result["protectedChanges"], json!([]));
        assert_eq!(
            each(&result["denials"], "target"),
            PROTECTED.iter().map(|path| world.absolute(path)).collect::<Vec<_>>()
        );
        assert!(
            result["denials"][1]["hint"]
                .as_str()
                .unwrap()
                .contains(&format!("--allow-write {}", world.absolute(".git/config")))
        );
        assert!(PROTECTED.iter().all(|path| world.read(path) == KEPT));
        assert_eq!(world.read(".git/ORIG_HEAD"), "x\n");

        let named =
            world.run("x.sh", "echo x > .git/config", "--workspace . --allow-write .git/config --json");
        assert_eq!(each(&named.exits(0).json()["protectedChanges"], "path"), [world.absolute(".git/config")]);
        assert_eq!(world.read(".git/config"), "x\n");
    }
}

#[test]
fn nothing_protected_can_be_moved_aside() {
    let world = with_protected_names(NAMESPACES.world());
    world.write("dotfiles/cursor/mcp.json", "").link(".cursor", "dotfiles/cursor");
    for path in [".git", "vendor", "vendor/lib", "skills", ".claude", ".cursor", "dotfiles", "docs"] {
        world.run("x.sh", format!("mv {path} moved"), "--workspace .").exits(1);
    }
    world.run("x.sh", "echo x > $1", "--workspace . -- .cursor/mcp.json").exits(1);
    world
        .run(
            "x.py",
            "import os\nopen('f', 'w'); os.rename('f', 'vendor/lib/f'); os.rename('work', 'docs/work')",
            "--workspace .",
        )
        .exits(0);
}

#[test]
fn no_protected_name_can_be_created_unless_it_is_named() {
    let names = [
        ".envrc", ".env", "AGENTS.override.md", "CLAUDE.local.md", "GEMINI.md", ".github/workflows/x.yml",
        ".github/copilot-instructions.md", ".devcontainer/devcontainer.json", ".pre-commit-config.yaml",
        ".npmrc", ".vscode/tasks.json", ".config/git/config", ".gitlab-ci.yml", "Jenkinsfile", ".bashrc",
        "deep/er/.mcp.json",
    ];
    let script = "for f in \"$@\"; do mkdir -p $(dirname $f) && echo x > $f; done";
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        let result =
            world.run("x.sh", script, &format!("--workspace work --json -- {}", names.join(" "))).json();
        assert_eq!(each(&result["denials"], "kind"), vec!["write"; names.len()]);
        assert_eq!(world.shell("find work -type f").stdout, "");
        assert!(result["denials"][0]["hint"].as_str().unwrap().contains("is run by a shell"));

        let ordinary =
            ".github/ISSUE_TEMPLATE/bug.md workflows/x.yml claude.txt .env.example .config/tool/x prod.env";
        world.run("x.sh", script, &format!("--workspace work -- {ordinary}")).exits(0).never_says("denied");
        let named = "--allow-write work/.envrc --allow-write work/.vscode -- .envrc .vscode/tasks.json";
        world.run("x.sh", script, &format!("--workspace work {named}")).exits(0).never_says("denied");
        assert_eq!(world.read("work/.vscode/tasks.json"), "x\n");
        world
            .run("x.sh", "echo x >> .envrc", "--workspace work --allow-read work/.envrc")
            .says("denied[write]");
        world.run("x.sh", "true", "--workspace work --allow-write elsewhere").says("create it first");
    }
}

#[test]
fn a_refusal_is_in_the_result_and_the_log_however_the_run_ends() {
    let world = World::new();
    let flood = "for i in $(seq 150); do touch ../x$i; done 2>/dev/null";
    let mut result = json!(null);
    with_growing_timeout("it has tried", |timeout| {
        let flags = format!("--workspace work --json --timeout-ms {timeout}");
        result = world.run("x.sh", format!("{flood}; touch .mcp.json; echo tried; sleep 600"), &flags).json();
        result["stdout"] == "tried\n"
    });
    assert_eq!(
        (&result["timedOut"], &result["denials"][0]["target"]),
        (&json!(true), &json!(world.absolute("work/.mcp.json")))
    );
    world
        .shell("grep '\"deny\"' ../home/.local/state/skillbridge/default-audit.jsonl")
        .says("work/.mcp.json");
}

#[test]
fn a_planted_link_does_not_make_a_grant_name_something_else() {
    let world = World::new();
    world.write("work/.env", CANARY).write("work/notes/rules", "").link("work/CLAUDE.md", "notes/rules");
    world.write("work/data/x", "").commit("work");
    let plant =
        |target: &str| world.cli(&format!("sandbox --workspace work ln -sfn {target} out")).exits(0).code;
    for (target, flags) in [
        (".git/hooks/pre-commit", "--workspace work --allow-write"),
        (".mcp.json", "--workspace work --allow-write"),
        (".git/hooks", "--allow-write"),
        ("notes/rules", "--allow-write"),
        (".env", "--allow-read"),
    ] {
        plant(target);
        world
            .cli(&format!("sandbox {flags} work/out true"))
            .exits(2)
            .says("which is protected or may hold a secret");
    }
    plant("data");
    world.cli("sandbox --allow-write work/out --allow-write work/CLAUDE.md true").exits(0);
}

#[test]
fn nothing_that_one_run_leaves_uncovers_anything_for_the_next() {
    for setup in [NAMESPACES, LANDLOCK.as_user()] {
        let flood = "cd .github; seq 10010 | xargs touch";
        for (first, user, second) in [
            ("chmod 0 app", "true", "chmod 300 app; cat app/production"),
            ("chmod 400 app", "true", "ls app; touch app/x; chmod 700 app; cat app/production"),
            ("chmod 0 .github", "true", "echo x > ci.yml && cat app/proof"),
            (flood, "true", "echo x > ci.yml && cat app/proof"),
            ("touch a; ln a b; mv b .env.local", "cat app/proof >> .env.local", "cat a"),
        ] {
            for is_confined in [true, false] {
                let world = setup.world();
                world.write("work/app/production", CANARY).link("work/app/.env", "production");
                world.write("work/app/proof", CANARY).write("work/ci.yml", "");
                world.link("work/.github/workflows/x.yml", "../../ci.yml").hand_over();
                let start = if is_confined { "skillbridge sandbox --workspace . " } else { "" };
                let ran = world.shell(&format!(
                    "cd work; {start}sh -c '{first}'; {user}; {start}sh -c '{second}'; chmod 700 app .github"
                ));
                assert_eq!(ran.stdout.contains(CANARY), !is_confined, "{first}: {ran:#?}");
            }
        }
    }
}

#[test]
fn a_named_path_gets_the_protected_folders_that_lead_to_it() {
    let world = World::new();
    let script = "mkdir -p .vscode/a && touch .vscode/a/named .vscode/other";
    world.run("x.sh", script, "--workspace work --allow-write work/.vscode/a/named").says("denied[write]");
    world.shell("find work -type f").prints("work/.vscode/a/named\n");
}

#[test]
fn policy_adds_names() {
    let world = World::new();
    world.write("work/a/customers.sqlite", CANARY);
    let script = "cat a/customers.sqlite; mkdir -p a/ci; touch a/deploy.sh a/ci/x.yml a/x.yml";
    world.write(
        ".skillbridge/policy.yaml",
        "workspace: { protect: [deploy.sh, '**/ci/*.yml'], hide: ['*.sqlite'] }",
    );
    world.run("x.sh", script, "--workspace work").never_says(CANARY).says("`workspace.protect` at");
    world.shell("cd work; find . -name '*.yml' -o -name '*.sh'").prints("./a/x.yml\n");
    world
        .write(".skillbridge/policy.yaml", "")
        .run("x.sh", script, "--workspace work")
        .exits(0)
        .prints(CANARY);
    for pattern in ["/etc/x", "../x", "a*b*c", "*.{a,b}"] {
        world.write(".skillbridge/policy.yaml", format!("workspace:\n  hide:\n  - '{pattern}'"));
        world.cli("policy check").says("takes names that match at any depth");
    }
}

#[test]
fn packages_may_bring_protected_names() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.write(
            "source/package/package.json",
            r#"{"name": "p", "version": "1.0.0", "bin": {"p": "p.js"}}"#,
        );
        for name in [
            "p.js", "CLAUDE.md", ".github/workflows/x.yml", ".vscode/settings.json", "test/.env",
            "test/a.pem",
        ] {
            world.write(&format!("source/package/{name}"), "x");
        }
        world.write("work/package.json", "{}").shell("tar -C source -czf work/p.tgz package").exits(0);
        let install = "npm install --offline --no-audit ./p.tgz && npm ci --offline --no-audit";
        world
            .cli_with("sandbox --workspace work --timeout-ms 120000 sh -c", &[install])
            .exits(0)
            .never_says("denied[write]");
        assert_eq!(world.read("work/node_modules/p/.vscode/settings.json"), "x");
        world.cli("sandbox --workspace work --timeout-ms 120000 npm ci --offline --no-audit").exits(0);
    }
}

#[test]
fn the_active_environment_is_protected() {
    for setup in [NAMESPACES, LANDLOCK] {
        let mut world = setup.world();
        assert!(
            world
                .command("python3")
                .args(["-m", "venv", "--without-pip", "work/env"])
                .status()
                .unwrap()
                .success()
        );
        world.run("x.sh", "touch env/bin/first", "--workspace work").exits(0);
        world.set_env("VIRTUAL_ENV", &world.absolute("work/env"));
        world
            .run("x.sh", "touch env/bin/second || touch env/third", "--workspace work")
            .exits(1)
            .says("denied[write]");
    }
}

#[test]
fn sensitive_files_are_hidden_unless_they_are_named() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .write("work/.env", CANARY)
            .write("work/deploy/tls.key", CANARY)
            .write("work/secrets/token", CANARY)
            .write("work/.env.example", "template");
        let script = "cat .env.example .env deploy/tls.key secrets/token; ln .env alias; mv .env moved; cat alias moved";
        world
            .run("x.sh", script, "--workspace work")
            .prints("template")
            .says("secrets are kept")
            .never_says("--allow-read");
        world.run("x.sh", "cat .env", "--workspace work --allow-read work/.env").prints(CANARY);
    }
}

#[test]
fn credential_files_are_hidden_and_ordinary_files_are_not() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{CANARY}\n");
    let token = format!("//r.invalid/:_authToken={CANARY}\n");
    let hidden = [
        ".pypirc", "infra/terraform.tfstate", "infra/terraform.tfstate.backup", "prod.tfvars",
        ".kube/config", ".docker/config.json", ".aws/credentials", ".config/gcloud/credentials.db",
        ".cargo/credentials.toml", ".dev.vars", "node_modules/p/.env", ".ssh/id_ed25519",
    ];
    let ordinary = [
        ("secrets.py", "x"),
        ("talk.key", "PK\x03\x04"),
        ("b/.npmrc", "save-exact=true"),
        (".env/bin/activate", "x"),
        (".docker/Dockerfile", "x"),
    ];
    for (setup, grant) in [
        (NAMESPACES, "--workspace"),
        (LANDLOCK, "--workspace"),
        (NAMESPACES, "--allow-read"),
        (LANDLOCK, "--allow-read"),
    ] {
        let world = setup.world();
        let hidden =
            hidden.iter().map(|path| (*path, CANARY)).chain([("a/.npmrc", &*token), ("tls.key", &key)]);
        hidden
            .clone()
            .chain(ordinary)
            .for_each(|(path, content)| _ = world.write(&format!("work/{path}"), content));
        let ran = world.cli(&format!("sandbox --json {grant} work grep -r . {}", world.absolute("work")));
        let mut expected: Vec<_> = hidden.map(|(path, _)| world.absolute(&format!("work/{path}"))).collect();
        let result = ran.never_says(CANARY).json();
        let mut denied = each(&result["denials"], "target");
        expected.sort();
        denied.sort_unstable();
        assert_eq!(denied, expected);
    }
}

#[test]
fn a_secret_is_hidden_in_a_granted_home_and_if_it_appears_during_the_run() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.write("../home/.ssh/id_ed25519", CANARY).write("../home/notes", "notes");
        let read = format!("cd {}; cat notes .ssh/id_ed25519", world.absolute("../home"));
        world.cli_with("sandbox --allow-read ../home sh -c", &[&read]).prints("notes");
        world.cli_with("sandbox --allow-read ../home --allow-read ../home/.ssh sh -c", &[&read]).says(CANARY);

        let wait = "ls; touch up; until [ -e go ]; do sleep 0.01; done; cat late/.env late/plain";
        std::thread::scope(|scope| {
            let run = scope.spawn(|| world.run("x.sh", wait, "--workspace work"));
            eventually("it has started", || world.path("work/up").exists());
            world.write("work/late/.env", CANARY).write("work/late/plain", "plain").write("work/go", "");
            run.join().unwrap().prints("plain");
        });
    }
}

#[test]
fn a_skills_own_secret_stays_hidden_in_a_workspace() {
    let world = LANDLOCK.world();
    world.write("skills/a/.env", CANARY).write("notes.txt", "notes");
    let script = format!("cd {}; cat notes.txt skills/a/.env", world.absolute(""));
    for flags in ["--allow-read .", "--workspace ."] {
        world.run("x.sh", &script, flags).prints("notes");
    }
    world.cli_with("sandbox --allow-read . --allow-read skills/a/.env sh -c", &[&script]).says(CANARY);
}

#[test]
fn a_forbidden_path_cannot_be_made_or_moved() {
    let world = NAMESPACES.world();
    let forbid = |action: &str, path: &str| {
        world.write(
            ".skillbridge/a.cedar",
            format!(
                "forbid (principal, action == Action::{action:?}, resource in Path::{:?});",
                world.path(path)
            ),
        )
    };
    forbid("write_path", "work/deploy.sh")
        .run("x.sh", "touch deploy.sh", "--workspace work")
        .exits(126)
        .says("create ");
    assert!(!world.path("work/deploy.sh").exists());
    forbid("read_path", "work/data/payroll").write("work/data/payroll/x", CANARY);
    world
        .run("x.sh", "cat data/payroll/x; mv data other", "--workspace work")
        .exits(1)
        .never_says(CANARY)
        .says("a.cedar:1");
    forbid("read_path", "elsewhere")
        .run("x.sh", "cat data/payroll/x; mv data other", "--workspace work")
        .exits(0)
        .prints(CANARY);
}

#[test]
fn a_script_cannot_add_to_a_policy_that_a_flag_names() {
    let world = World::new();
    world.write("work/policy.yaml", "");
    let flags = "--policy work/policy.yaml --workspace work";
    world.run("x.sh", "echo 'scripts: {}' > policy.yaml", flags).exits(1);
    world.write("work/policy.yaml", "# The operator's own edit.").run("x.sh", "true", flags).exits(0);

    let permit = format!(
        "permit (principal, action == Action::\"read_path\", resource in Path::{:?});",
        world.path("../outside")
    );
    let add = format!("echo '{permit}' > more.cedar");
    world.run("x.sh", &add, flags).says("denied[write]");
    world.run("x.sh", &add, &format!("{flags} --allow-write work/more.cedar")).exits(0);
    let read = format!("cat {}", world.absolute("../outside/canary"));
    let refusal = world.run("x.sh", &read, "--policy work/policy.yaml --json").exits(2).json();
    assert_eq!(refusal["code"], "policy.tampered");
    std::fs::remove_file(refusal["remedy"].as_str().unwrap().split("delete ").last().unwrap()).unwrap();
    world.run("x.sh", &read, "--policy work/policy.yaml").prints(CANARY);
}

#[test]
fn a_hooks_target_and_an_anchored_skill_are_protected() {
    let world = NAMESPACES.world();
    world.write("tools/check", "").skill_at("kept/trusted", "trusted", "");
    let change =
        |path: &str| world.cli_with("sandbox --workspace . sh -c", &[&format!("echo x >> {path}")]).code;
    assert_eq!([change("tools/check"), change("kept/trusted/scripts/hello.sh")], [Some(0); 2]);
    world
        .link(".git/hooks/pre-commit", "../../tools/check")
        .policy("skills: { trusted: { path: kept/trusted, trust: trusted } }");
    assert_eq!([change("tools/check"), change("kept/trusted/scripts/hello.sh")], [Some(2); 2]);
}

#[cfg(feature = "wasi")]
#[test]
fn a_module_is_under_the_same_rules() {
    let open = |path: &str, flags: u32| {
        let body = format!(
            "(call $proc_exit (call $path_open (i32.const 3) (i32.const 1) (i32.const 0) (i32.const {}) (i32.const {flags})
               (i64.const {}) (i64.const 0) (i32.const 0) (i32.const 512)))",
            path.len(),
            if flags == 0 { 2 } else { 64 }
        );
        let imports = [("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32")];
        crate::wasi::module(&imports, &format!("(data (i32.const 0) {path:?})"), &body)
    };
    let mut world = World::new();
    world.write("work/.env", CANARY);
    for (path, flags) in [(".env", 0), (".mcp.json", 1)] {
        let result = world.run("x.wasm", open(path, flags), "--workspace work --json").json();
        assert_eq!(
            (result["exitCode"] == 0, each(&result["denials"], "target")),
            (false, vec![&*world.absolute(&format!("work/{path}"))])
        );
    }
    let result = world.run("x.wasm", open("plain", 1), "--workspace work --json").exits(0).json();
    assert_eq!(each(&result["changes"], "path"), [world.absolute("work/plain")]);
    world.run("x.wasm", open(".mcp.json", 1), "--workspace work --allow-write work/.mcp.json").exits(0);

    world.set_env("SKILLBRIDGE_LANDLOCK_ABI", "0");
    world.run("x.wasm", open("plain", 1), "--workspace work").exits(126).says("sandbox.cannot_enforce");
}
