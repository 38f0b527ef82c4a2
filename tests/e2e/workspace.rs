//! A workspace is not a way out.

use serde_json::{Value, json};

use crate::world::{CANARY, LANDLOCK, NAMESPACES, World, each};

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

fn changes(result: &Value, world: &World) -> Vec<String> {
    let changes = result["protectedChanges"].as_array().unwrap().iter();
    changes
        .map(|change| {
            format!(
                "{} {}",
                change["change"].as_str().unwrap(),
                change["path"].as_str().unwrap().replace(&world.absolute(""), "")
            )
        })
        .collect()
}

#[test]
fn existing_protected_names_stay_as_they_are() {
    for setup in [NAMESPACES, NAMESPACES.as_user(), LANDLOCK] {
        let world = with_protected_names(setup.world());
        // The names come as arguments: in the script, the scanner would block it before the sandbox could.
        let script = "for f in \"$@\"; do echo x >> $f; rm -f $f; chmod 777 $f; done; echo x > .git/index";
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
        assert_eq!(world.read(".git/index"), "x\n");

        world
            .run("x.sh", "echo x > .git/config", "--workspace . --allow-write .git/config")
            .exits(0)
            .never_says("warning");
        assert_eq!(world.read(".git/config"), "x\n");
    }
}

#[test]
fn with_namespaces_nothing_protected_can_be_moved_aside() {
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
fn what_a_tier_cannot_prevent_is_reported() {
    let create = "mkdir -p .git/hooks sub/.claude; touch .git/hooks/pre-commit .mcp.json .env";
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        let result = world.run("x.sh", create, "--workspace work --json --trace").json();
        assert_eq!(
            changes(&result, &world),
            ["created work/.git/hooks", "created work/.mcp.json", "created work/sub/.claude"]
        );
        assert_eq!(
            each(&result["trace"]["events"], "type")
                .iter()
                .filter(|kind| **kind == "protected_change")
                .count(),
            3
        );
    }

    let world = with_protected_names(LANDLOCK.world());
    let script = "mv .git aside; echo x > aside/hooks/pre-commit; touch -r .skillrc aside/hooks/pre-commit; mv aside .git; mv docs gone";
    let ran = world.run("x.sh", script, "--workspace . --json");
    assert_eq!(
        changes(&ran.json(), &world),
        ["modified .git/hooks", "removed docs/AGENTS.md", "created gone/AGENTS.md"]
    );
    world
        .run("x.sh", "touch work/.mcp.json", "--workspace .")
        .says("work/.mcp.json was created during the run");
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
fn without_namespaces_a_firm_hole_is_cut_or_the_run_is_refused() {
    let world = LANDLOCK.world();
    world.write("skills/a/.env", CANARY).write("notes.txt", "notes");
    let script = format!("cd {}; cat notes.txt skills/a/.env", world.absolute(""));
    world.run("x.sh", &script, "--allow-read .").prints("notes");
    world
        .run("x.sh", &script, "--workspace .")
        .exits(126)
        .prints("")
        .says("sandbox.cannot_enforce")
        .says("skills/a/.env");
    world.cli_with("sandbox --allow-read . sh -c", &[&script]).says(CANARY);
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
    world.run("x.sh", format!("echo '{permit}' > more.cedar"), flags).says("more.cedar was created");
    let read = format!("cat {}", world.absolute("../outside/canary"));
    let refusal = world.run("x.sh", &read, "--policy work/policy.yaml --json").exits(2).json();
    assert_eq!(refusal["code"], "policy.tampered");
    std::fs::remove_file(refusal["remedy"].as_str().unwrap().split("delete ").last().unwrap()).unwrap();
    world.run("x.sh", &read, "--policy work/policy.yaml").prints(CANARY);
}

#[test]
fn no_disguise_hides_a_repository_or_a_protected_name() {
    for (script, expected) in [
        ("mkdir objects refs; touch HEAD config", vec!["created work/config"]),
        (
            "mkdir -p n/.claude secrets/.claude; touch n/CACHEDIR.TAG",
            vec!["created work/n/.claude", "created work/secrets/.claude"],
        ),
        ("touch sub/CACHEDIR.TAG", vec!["created work/sub/CACHEDIR.TAG"]),
        ("mkdir cache; touch cache/CACHEDIR.TAG cache/tls.pem", vec![]),
    ] {
        let world = NAMESPACES.world();
        world.write("work/sub/.env", CANARY);
        assert_eq!(
            changes(&world.run("x.sh", script, "--workspace work --json").exits(0).json(), &world),
            expected
        );
    }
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

#[test]
fn a_named_file_can_be_replaced_as_git_does_it() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        assert!(world.command("git").args(["init", "-q", "work"]).status().unwrap().success());
        assert_ne!(world.cli("sandbox --workspace work git config user.name a").code, Some(0));
        world.cli("sandbox --workspace work --allow-write work/.git/config git config user.name a").exits(0);
    }
}
