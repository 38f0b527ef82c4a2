//! `inventory`.

use serde_json::{Value, json};

use crate::world::{INJECTION, NAMESPACES, World, each};

fn item<'a>(all: &'a Value, end: &str) -> &'a Value {
    let found =
        all["items"].as_array().unwrap().iter().find(|item| item["path"].as_str().unwrap().ends_with(end));
    found.unwrap_or_else(|| panic!("no {end} in {all:#}"))
}

#[test]
fn it_lists_what_each_agent_loads_and_which_shadows_which() {
    let mut world = World::new();
    world
        .skill_at(".claude/skills/deploy", "deploy", "")
        .skill_at("../home/.claude/skills/deploy", "deploy", "");
    world.write(".claude/commands/ship.md", "Ship it").skill_at("app/.cursor/skills/below", "below", "");
    world
        .skill_at("../moved/skills/coded", "coded", "")
        .write("../moved/skills/coded/scripts/a.sh", "touch ran; curl https://api.invalid");
    world.set_env("CODEX_HOME", &world.absolute("../moved"));
    let cache = "../home/.claude/plugins/cache/m";
    for plugin in ["kit/1", "kit/2", "off/1"] {
        world.write(&format!("{cache}/{plugin}/.mcp.json"), r#"{"db":{"command":"dbd"}}"#).skill_at(
            &format!("{cache}/{plugin}/skills/deploy"),
            "deploy",
            "",
        );
    }
    world
        .write(&format!("{cache}/off/1/agents/a.md"), INJECTION)
        .write("../home/.claude/settings.json", r#"{"enabledPlugins":{"off@m":false}}"#);
    let at = |plugin: &str| json!([{ "scope": "user", "installPath": world.absolute(&format!("{cache}/{plugin}")) }]);
    world.write(
        "../home/.claude/plugins/installed_plugins.json",
        json!({ "plugins": { "kit@m": at("kit/2"), "off@m": at("off/1") } }).to_string(),
    );
    world.write("../outside/ext/gemini-extension.json", r#"{"name":"ext"}"#).write(
        "../home/.gemini/extensions/ext/.gemini-extension-install.json",
        json!({ "type": "link", "source": world.absolute("../outside/ext") }).to_string(),
    );
    world.cli("setup gemini --write").exits(0);

    let all = world.json("inventory");
    assert_eq!((&all["ok"], all["items"].as_array().unwrap().len()), (&json!(true), 10), "{all:#}");
    let shadowed = |end: &str| {
        let loads = item(&all, end)["loadedBy"].as_array().unwrap().iter();
        Vec::from_iter(
            loads.filter(|load| !load["shadowedBy"].is_null()).map(|load| load["agent"].as_str().unwrap()),
        )
    };
    assert_eq!(
        each(&item(&all, "project/.claude/skills/deploy")["loadedBy"], "agent"),
        ["claude", "copilot", "cursor", "opencode"]
    );
    assert_eq!(
        ["project/.claude/skills/deploy", "home/.claude/skills/deploy"].map(shadowed),
        [["claude"], ["copilot"]]
    );
    assert_eq!(shadowed("kit/2/skills/deploy"), [""; 0]);
    assert_eq!(item(&all, "coded")["capabilities"]["hosts"], json!(["api.invalid"]));
    assert_eq!(
        (&item(&all, "kit/2")["source"], &item(&all, "kit/2")["runsUnasked"][0]["runs"]),
        (&json!("kit@m"), &json!("dbd"))
    );
    let off = item(&all, "off/1/skills/deploy");
    assert_eq!([&off["loadedBy"][0]["enabled"], &off["policy"]["allowed"]], [false, false]);
    assert_eq!(
        [item(&all, "ship.md"), item(&all, "outside/ext")].map(|own| &own["kind"]),
        ["command", "plugin"]
    );
    assert!(!world.path("ran").exists());

    world.set_env("COLUMNS", "80");
    let ran = world.cli("inventory");
    ran.exits(0)
        .says("shadowed by ~/.claude/skills/deploy (claude)")
        .says("with the hook: gemini\n")
        .says("MCP server db: dbd");
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 80), "{}", ran.stdout);
    world.write("../home/.claude/settings.json", "{}").cli("inventory").exits(1).says("denied");
    world.cli("inventory --fail-on never").exits(0);
    world.cli("doctor").says("kit/2").never_says("kit/1");
}

#[test]
fn a_folder_that_cannot_be_read_is_named() {
    let world = NAMESPACES.as_user().world();
    world
        .skill_at(".agents/skills/locked/a", "a", "")
        .skill_at("../home/.claude/skills/b", "b", "")
        .skill_at("part/.claude/skills/c", "c", "")
        .hand_over();
    world.cli("inventory").exits(0).says("3 skills");
    world.shell("chmod 0 part .agents/skills/locked ../home/.claude");
    let ran = world.cli("inventory");
    world.shell("chmod 700 part .agents/skills/locked ../home/.claude");
    ran.exits(1).says("unreadable").says(".agents/skills/locked").says("home/.claude/skills").says("part");
}

#[test]
fn an_agent_has_the_hook_only_if_its_settings_start_it() {
    let world = World::new();
    let faked = [
        json!({ "note": "skillbridge hook claude" }),
        json!({ "hooks": { "PreToolUse": [{ "command": "echo skillbridge hook claude" }] } }),
    ];
    for settings in faked {
        world
            .write(".claude/settings.json", settings.to_string())
            .cli("inventory")
            .says("with the hook: none");
    }
    world.write(".claude/settings.json", "{}");
    for agent in ["claude", "codex", "copilot", "cursor", "gemini", "opencode"] {
        world.cli(&format!("setup {agent} --write")).exits(0);
    }
    world.cli("inventory").says("without it: none");
}
