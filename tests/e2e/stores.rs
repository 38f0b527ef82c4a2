//! Where skills are kept, and the stores of the `agent-skills` package manager.

use serde_json::{Value, json};

use crate::world::{BINARY, Ran, STORE, World, each};

fn skill(world: &World, args: &str) -> Ran {
    world.shell(&format!("ln -sf {BINARY:?} ../skill; ../skill {args}"))
}

#[test]
fn the_store_is_chosen_in_the_stated_order() {
    let mut world = World::new();
    world.skill("a", "").write(".skillrc", r#"{"skillsDir": "mine"}"#);
    let lands = |world: &World, flags: &str, folder: &str| {
        assert!(!world.path(folder).exists());
        world.shell(&format!("cd work && skillbridge install ../skills/a {flags} && rm -r {:?} && skillbridge install {flags}", world.path(folder).join("a"))).exits(0);
        assert!(world.path(folder).join("a/SKILL.md").exists(), "{folder}");
    };
    lands(&world, "", "mine");
    world.shell("skillbridge uninstall a").exits(0);
    world.set_env("SKILL_HOME", &world.absolute("../outside/store"));
    lands(&world, "", "../outside/store");
    lands(&world, "--agent claude-code", ".claude/skills");
    lands(&world, "--global", "../home/.agents/skills");
    lands(&world, "--global --agent opencode", "../home/.config/opencode/skills");
    let keys = |lock: Value| lock["skills"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(world.lock()), ["$STORE/a", ".claude/skills/a"]);
    let global = serde_json::from_str(&world.read("../home/.config/skillbridge/skillbridge.lock")).unwrap();
    assert_eq!(keys(global), ["~/.agents/skills/a", "~/.config/opencode/skills/a"]);
    for store in ["../outside/store", "../home/.agents/skills"] {
        world.write(&format!("{store}/a/x"), "");
        assert_eq!(world.verdict(&format!("read {store} a SKILL.md")), "lock.drifted");
    }
    world.cli("list --agent emacs").exits(2);
}

#[test]
fn a_project_needs_approval_to_keep_skills_outside_itself() {
    for by_link in [false, true] {
        let world = World::new();
        world.skill("a", "");
        let point = |to: &str| {
            let settings = json!({ "skillsDir": to });
            world.shell(&if by_link {
                format!("mkdir -p {to}; ln -sfn {to} .agents")
            } else {
                format!("echo '{settings}' > .skillrc")
            });
        };
        point("../outside");
        let before = world.contents("../outside");
        assert_eq!(
            (world.verdict("install skills/a"), world.contents("../outside")),
            ("store.unapproved".into(), before)
        );
        world.cli("policy approve --yes").exits(0).says(&world.absolute("../outside"));
        assert_eq!(world.verdict("install skills/a"), "ok");
        point("../home");
        assert_eq!(world.verdict("list"), "store.unapproved");
        point("../outside");
        assert_eq!(
            [world.verdict("list"), world.verdict("policy revoke"), world.verdict("list")],
            ["ok", "ok", "store.unapproved"]
        );
        for special in [".git/hooks", ".skillbridge", "../home/.config/skillbridge"] {
            point(special);
            assert_eq!(world.verdict("install skills/a"), "store.invalid", "{special}");
        }
    }
}

#[test]
fn a_lock_can_write_only_skills_and_only_into_a_store() {
    let world = World::new();
    world
        .skill("a", "")
        .write(".skillrc", r#"{"skillsDir": "."}"#)
        .write("src/main.c", "mine")
        .cli("install skills/a")
        .exits(0);
    let lock = world.read("skillbridge.lock");
    for (key, code) in [
        ("../outside/a", "lock.corrupt"),
        ("/tmp/a", "lock.corrupt"),
        (".git", "lock.corrupt"),
        ("~/.agents/skills/a", "lock.corrupt"),
        ("$STORE/..", "lock.corrupt"),
        ("src", "store.exists"),
        ("free", "ok"),
    ] {
        world.write("skillbridge.lock", lock.replace("\"a\":", &format!("{key:?}:")));
        assert_eq!(world.verdict("install"), code, "{key}");
    }
    world.write("skillbridge.lock", lock.replace("\"a\":", "\"src\":")).cli("uninstall src").exits(0);
    assert_eq!(world.read("src/main.c"), "mine");
}

#[test]
fn bug_a_corrupt_lock_registry_or_skillrc_is_an_error_and_is_kept() {
    for (file, text, code) in [
        ("skillbridge.lock", "<<<<<<< HEAD", "lock.corrupt"),
        ("skillbridge.lock", r#"{"version": 2, "skills": {}}"#, "lock.corrupt"),
        (".agents/skills/registry.json", "[{", "registry.corrupt"),
        (".agents/skills/registry.json", "{}", "registry.corrupt"),
        (".skillrc", r#"{"skillsDir": 3}"#, "store.invalid"),
    ] {
        let world = World::new();
        world.skill("a", "").skill("b", "").cli("install skills/a").exits(0);
        let before = world.write(file, text).contents(STORE);
        for command in ["install skills/b", "uninstall a", "list"] {
            assert_eq!(world.verdict(command), code, "{file} {command}");
        }
        assert_eq!((world.contents(STORE), world.read(file)), (before, text.into()));
    }
}

#[test]
fn bug_an_existing_store_opens_whole_after_a_move_and_root_path_is_not_followed() {
    let mut world = World::new();
    let entry = |name: &str| json!({ "name": name, "status": "installed", "rootPath": world.absolute("../outside"), "frontmatter": { "name": name, "description": "Registered" }, "tools": [], "installedAt": "2026-01-02T03:04:05.000Z", "extra": 1 });
    let registry = json!([entry("zeta"), entry("nameless"), entry("gone"), entry("../outside")]);
    world
        .write("../old/registry.json", registry.to_string())
        .skill_at("../old/zeta", "zeta", "license: MIT")
        .skill_at("../old/.preview-17", "zeta", "");
    world.write("../old/nameless/SKILL.md", "---\ndescription: Unnamed\n---\nText\n").skill("a", "");
    world.set_env("SKILL_HOME", "../old");
    let listed = world.json("list");
    assert_eq!(each(&listed["skills"], "name"), ["zeta", "nameless", "gone", "../outside"]);
    assert_eq!(each(&listed["skills"], "status"), ["installed", "installed", "missing", "missing"]);
    skill(&world, "list").says("\n  zeta - A test skill\n");
    skill(&world, "show zeta")
        .exits(0)
        .says("License: MIT\nStatus: installed\nInstalled At: 2026-01-02T03:04:05.000Z\nRoot Path: ")
        .says("Content:\nBody\n");
    skill(&world, "show nameless").exits(0).says("Text");

    world
        .shell("skillbridge install skills/a && skillbridge uninstall gone && skillbridge uninstall zeta")
        .exits(0);
    assert_eq!(world.verdict("uninstall ../outside"), "skill.not_found");
    let now: Value = serde_json::from_str(&world.read("../old/registry.json")).unwrap();
    assert_eq!(
        (each(&now, "name"), &now[0], &now[2]["rootPath"]),
        (vec!["nameless", "../outside", "a"], &registry[1], &json!(world.absolute("../old/a")))
    );
    assert!(world.path("../outside/canary").exists() && !world.path("../old/zeta").exists());
}

#[test]
fn a_broken_skill_can_be_removed_and_a_link_is_not_followed() {
    let world = World::new();
    world
        .skill_at("../outside/real", "real", "")
        .link(".agents/skills/linked", world.path("../outside/real"))
        .write(".agents/skills/broken/SKILL.md", "");
    world.shell("skillbridge uninstall linked && skillbridge uninstall broken").exits(0);
    assert_eq!(
        (world.contents(STORE).as_str(), world.path("../outside/real/SKILL.md").exists()),
        (".agents\n.agents/skills\n", true)
    );
}

#[test]
fn launched_as_skill_it_is_that_package_manager() {
    let world = World::new();
    world.skill("a", "").write(".skillrc", r#"{"other": true}"#);
    skill(&world, "--set-skills-dir ../outside/kept").exits(0);
    assert_eq!(
        serde_json::from_str::<Value>(&world.read(".skillrc")).unwrap(),
        json!({ "other": true, "skillsDir": world.absolute("../outside/kept") })
    );
    for help in ["", "help", "--help"] {
        skill(&world, help)
            .exits(0)
            .says(&format!("Storage directory: {}", world.absolute("../outside/kept")))
            .says("\n  run ");
    }
    skill(&world, "list --proxy http://proxy.invalid").exits(0).says("No skills installed");
    skill(&world, "--github-api=http://api.invalid --proxy http://proxy.invalid install skills/a")
        .exits(0)
        .says("Installed a\n");
    assert!(world.path("../outside/kept/registry.json").exists());
    for wrong in ["show nothing", "clawhub", "show", "install skills/a", "run a nothing"] {
        assert!(skill(&world, wrong).exits(1).stderr.starts_with("Error: "), "{wrong}");
    }
}

#[test]
fn a_projects_lock_has_no_say_over_other_skills_of_a_shared_store() {
    let mut world = World::new();
    world.set_env("SKILL_HOME", &world.absolute("../first"));
    world.skill("a", "").cli("install skills/a").exits(0);
    world.shell("cd ../outside && skillbridge update a").exits(1).says("is pinned in");
    world.set_env("SKILL_HOME", &world.absolute("../second"));
    world.skill_at("../second/a", "a", "").write("../second/a/diary.txt", "mine");
    world.cli("install").exits(1).says("this project did not install it");
    assert_eq!(
        (world.read("../second/a/diary.txt"), world.verdict("read ../second a SKILL.md")),
        ("mine".into(), "lock.drifted".into())
    );
    world.shell("rm -r ../second && skillbridge install").exits(0).says("`community`");
}

#[test]
fn a_lock_binds_its_skills_by_whichever_link_they_are_reached() {
    let world = World::new();
    world.skill_at("../repo", "a", "").commit("../repo");
    world
        .link(".claude/skills", "../.agents/skills")
        .shell("mkdir -p .agents/skills && skillbridge install git:../repo --agent claude")
        .exits(0);
    world.shell("rm -r ../home/.local");
    let run = "run .agents/skills/a scripts/hello.sh --enable-scripts";
    assert_eq!(world.verdict(run), "trust.too_low");
    assert_eq!(
        world.write(".agents/skills/a/x", "").verdict("read .agents/skills/a SKILL.md"),
        "lock.drifted"
    );
    world.shell("rm skillbridge.lock");
    assert_eq!(world.verdict(run), "ok");
}

#[test]
fn a_teammates_changes_to_the_lock_are_no_edits_and_a_dropped_skill_is_named() {
    let world = World::new();
    world.skill("a", "").skill("b", "").cli("install skills --all").exits(0);
    world.write("skills/a/references/guide.md", "newer");
    world.shell("cd work && touch .git && skillbridge install ../skills/a && sed 's#:../#:./#' skillbridge.lock > ../skillbridge.lock").exits(0);
    world.cli("install").exits(0).says("Installed a").never_says("discarded").says("lock.dropped");
    world.cli("verify").exits(1).says("skillbridge uninstall b");
    world.shell("skillbridge uninstall b && skillbridge verify").exits(0);
}

#[test]
fn each_command_changes_the_lock_and_the_agent_that_are_meant() {
    let world = World::new();
    world
        .skill("a", "")
        .shell("for to in -g '--agent claude' '--agent cursor'; do skillbridge install skills/a $to; done")
        .exits(0);
    world.cli("install --skill a --agent claude --trust trusted").exits(0);
    let trust = |agent: &str| world.json(&format!("show a --agent {agent}"))["skill"]["trust"].clone();
    assert_eq!([trust("claude"), trust("cursor")], ["trusted", "local"]);
    world.shell("cd && skillbridge uninstall a && skillbridge verify -g").exits(0).says("0 skills");
}
