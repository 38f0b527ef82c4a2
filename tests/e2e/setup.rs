//! `setup`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::world::{BINARY, World, each};

#[test]
fn it_prints_each_agents_files_and_writes_them_only_when_asked() {
    for (agent, in_project, global) in [
        ("claude", ".mcp.json .claude/settings.json", ".claude.json .claude/settings.json"),
        ("codex", ".codex/config.toml .codex/hooks.json", ".codex/config.toml .codex/hooks.json"),
        ("cursor", ".cursor/mcp.json .cursor/hooks.json", ".cursor/mcp.json .cursor/hooks.json"),
        ("gemini", ".gemini/settings.json", ".gemini/settings.json"),
        ("opencode", "opencode.json", ".config/opencode/opencode.json"),
        (
            "claude-desktop",
            "../home/.config/Claude/claude_desktop_config.json",
            ".config/Claude/claude_desktop_config.json",
        ),
    ] {
        let world = World::new();
        let printed = world.cli(&format!("setup {agent}"));
        printed.exits(0).says("--enable-scripts they run");
        assert!(
            !printed.stdout.contains("--enable-scripts")
                && in_project.split(' ').all(|file| !world.path(file).exists())
        );
        world.cli(&format!("setup {agent} --write")).exits(0);
        assert!(in_project.split(' ').all(|file| printed.stdout.contains(world.read(file).trim_end())
            && world.read(file).contains(BINARY) == (agent == "claude-desktop")));
        world.cli(&format!("setup {agent} --write")).says("unchanged").never_says("wrote");
        world.cli(&format!("setup {agent} --write --global --enable-scripts")).exits(0);
        for text in global.split(' ').map(|file| world.read(&format!("../home/{file}"))) {
            assert!(
                text.contains("--enable-scripts")
                    && text.contains("--workspace") != (agent == "claude-desktop"),
                "{text}"
            );
        }
    }
    let world = World::new();
    assert_eq!(
        world.json("setup zed")["files"][0]["config"],
        json!({ "mcpServers": { "skillbridge": { "command": BINARY, "args": ["mcp"] } } })
    );
    world.cli("setup gemnii --write").exits(2).says("did you mean `gemini`?");
}

#[test]
fn writing_keeps_all_else_and_replaces_its_own_earlier_entries() {
    let world = World::new();
    let old = "\u{feff}{\r\n\t// mine\r\n\t\"big\": 12345678901234567890123,\r\n\t\"mcpServers\": { \"other\": { \"command\": \"x\" }, \"skillbridge\": { \"env\": { \"A\": \"é\" } } },\r\n\
        \t\"hooks\": { \"BeforeTool\": [{ \"matcher\": \"run_shell_command|activate_skill|read_file\", \"hooks\": [{ \"command\": \"skillbridge hook gemini && mine\" }, { \"command\": \"/old/skillbridge hook gemini\" }] }] }\r\n}\r\n";
    world
        .write("../home/dotfiles/settings.json", old)
        .link(".gemini/settings.json", world.path("../home/dotfiles/settings.json"));
    std::fs::set_permissions(world.path(".gemini/settings.json"), PermissionsExt::from_mode(0o640)).unwrap();
    world.cli("setup gemini --write --allow-host a.invalid").exits(0);
    world.cli("setup gemini --write --skill-dir work").exits(0).says("have been replaced");
    world.cli("setup gemini --write --policy nope.yaml").exits(2);
    let new = world.read("../home/dotfiles/settings.json");
    assert!(
        new.starts_with(old.split_once("\t\"mcp").unwrap().0) && !new.replace("\r\n", "").contains('\n'),
        "{new}"
    );
    let settings: Value =
        serde_json::from_str(new.replace("// mine", "").trim_start_matches('\u{feff}')).unwrap();
    let ours =
        json!({ "env": { "A": "é" }, "command": "skillbridge", "args": ["mcp", "--skill-dir", "./work"] });
    assert_eq!(settings["mcpServers"], json!({ "other": { "command": "x" }, "skillbridge": ours }));
    let hooks: Vec<_> = settings["hooks"]["BeforeTool"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| each(&group["hooks"], "command"))
        .collect();
    assert_eq!(hooks, ["skillbridge hook gemini && mine", "skillbridge hook gemini --skill-dir ./work"]);
    assert_eq!(world.path(".gemini/settings.json").metadata().unwrap().permissions().mode() & 0o777, 0o640);

    let toml = "# mine\nmodel = \"m\"  # why\n\n[mcp_servers.other]\ncommand = \"x\"\n";
    world.write(".codex/config.toml", toml).cli("setup codex --write").exits(0);
    assert_eq!(
        world.read(".codex/config.toml"),
        format!("{toml}\n[mcp_servers.skillbridge]\ncommand = \"skillbridge\"\nargs = [\"mcp\"]\n")
    );
}

#[test]
fn a_file_that_cannot_be_merged_is_left_alone_and_so_are_the_others() {
    for text in [
        &b"{ \"a\": "[..],
        b"[]",
        b"{ \"hooks\": [] }",
        b"{ \"hooks\": { \"PreToolUse\": {} } }",
        b"{ \"hooks\": {}, \"hooks\": {} }",
        b"\xff\xfe{\0}\0",
    ] {
        let world = World::new();
        world
            .write(".claude/settings.json", text)
            .cli("setup claude --write")
            .exits(2)
            .says(".claude/settings.json");
        assert!(
            std::fs::read(world.path(".claude/settings.json")).unwrap() == text
                && !world.path(".mcp.json").exists()
        );
    }
    let world = World::new();
    world.write(".cursor/mcp.json", r#"{ "mcpServers": { "skillbridge": { "url": "http://a.invalid" } } }"#);
    world.cli("setup cursor --write").exits(2).says("at a URL");
    world.link(".mcp.json", "../home/.profile").cli("setup claude --write").exits(2);
    assert!(!world.path("../home/.profile").exists());
}

#[test]
fn after_setup_an_ordinary_skill_works_in_the_project() {
    let world = World::new();
    world
        .skill_at(".claude/skills/a", "a", "")
        .write(".claude/skills/a/scripts/save.sh", "echo saved > \"$1\"");
    world.cli_with("setup claude --write --enable-scripts --allow-read", &["../outside"]).exits(0);
    let settings: Value = serde_json::from_str(&world.read(".claude/settings.json")).unwrap();
    let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let event = json!({ "tool_name": "Bash", "tool_input": { "command": "sh .claude/skills/a/scripts/save.sh 'my notes'" } });
    let answer = world.write("../event", event.to_string()).shell(&format!("{hook} < ../event")).json();
    world.shell(answer["hookSpecificOutput"]["updatedInput"]["command"].as_str().unwrap()).exits(0);
    assert_eq!(world.read("my notes"), "saved\n");
}

#[test]
fn the_hook_blocks_if_the_binary_is_gone() {
    for (agent, file) in [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")] {
        let world = World::new();
        world
            .shell(&format!(
                "skillbridge setup {agent} --write && skillbridge setup {agent} --write --enable-scripts"
            ))
            .exits(0);
        let settings: Value = serde_json::from_str(&world.read(file)).unwrap();
        let [group] = &settings["hooks"]["PreToolUse"].as_array().unwrap()[..] else {
            panic!("{settings:#}")
        };
        let event = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } });
        let line = format!("echo '{event}' | {}", group["hooks"][0]["command"].as_str().unwrap());
        world.shell(&line).exits(0);
        world.shell(&format!("PATH=/usr/bin:/bin; {line}")).exits(2).says("not found");
    }
}
