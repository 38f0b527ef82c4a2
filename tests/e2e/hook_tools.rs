//! The hook for each agent's further tools and events, and what `setup` writes into a project.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::world::{BINARY, INJECTION, World};

fn world() -> World {
    let world = World::new();
    world.skill_at(".claude/skills/good", "good", "").skill_at(".claude/skills/bad", "bad", "");
    world.write(".claude/skills/bad/references/guide.md", INJECTION).write("README.md", "Text");
    world
}

fn answer(world: &World, agent: &str, event: &Value) -> String {
    let mut command = world.command(BINARY);
    let mut hook = command
        .args(["hook", agent, "--enable-scripts", "--workspace", "."])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success(), "{event}");
    serde_json::from_slice::<Value>(&output.stdout).map(|answer| answer.to_string()).unwrap_or_default()
}

#[test]
fn every_tool_that_would_print_a_denied_skill_is_denied() {
    let world = world();
    for (agent, tool, input) in [
        ("claude", "Grep", r#"{"pattern": ".", "path": ".claude/skills/NAME"}"#),
        ("claude", "Grep", r#"{"pattern": ".", "path": ".claude/skills/NAME/SKILL.md"}"#),
        ("claude", "Grep", r#"{"pattern": ".", "glob": "**/NAME/SKILL.md"}"#),
        ("claude", "PowerShell", r#"{"command": "Get-Content .claude\\skills\\NAME\\SKILL.md | more"}"#),
        ("claude", "skill", r#"{"skill": "NAME"}"#),
        (
            "gemini",
            "grep_search",
            r#"{"pattern": ".", "dir_path": ".claude/skills/NAME", "include_pattern": "*.md"}"#,
        ),
        ("gemini", "read_many_files", r#"{"include": ["README.md", "**/NAME/*.md"]}"#),
        ("gemini", "read_many_files", r#"{"include": [".claude/skills/NAME"]}"#),
        ("gemini", "read_file", r#"{"file_path": "@.claude/skills/NAME/SKILL%2Emd"}"#),
        ("gemini", "read_file", r#"{"file_path": ".claude/skills/NAME/SK\u0000ILL.md"}"#),
        ("copilot", "view", r#"{"path": ".claude/skills/NAME/SKILL.md"}"#),
        ("opencode", "read", r#"{"filePath": ".claude/skills/NAME/SKILL.md"}"#),
        ("opencode", "skill", r#"{"name": "NAME"}"#),
    ] {
        let keys = if agent == "copilot" { ["toolName", "toolArgs"] } else { ["tool_name", "tool_input"] };
        let ask =
            |name| answer(&world, agent, &json!({ keys[0]: tool, keys[1]: input.replace("NAME", name) }));
        assert!(ask("bad").contains("findings.high"), "{tool} {input}");
        assert_eq!(ask("good"), "", "{tool} {input}");
    }
    let grep = |input| answer(&world, "claude", &json!({ "tool_name": "Grep", "tool_input": input }));
    assert!(grep(json!({ "pattern": ".", "path": ".claude" })).contains("findings.high"));
    assert_eq!(grep(json!({ "pattern": ".", "glob": "*.md" })), "");
    let typed =
        |prompt| answer(&world, "codex", &json!({ "hook_event_name": "UserPromptSubmit", "prompt": prompt }));
    assert!(typed("Use $bad, please").starts_with(r#"{"decision":"block""#));
    assert_eq!(typed("Use $good for $5 and $HOME"), "");
}

#[test]
fn a_script_is_wrapped_in_each_agents_own_words() {
    let world = world();
    let ask = |agent, tool, command: &str| {
        answer(&world, agent, &json!({ "tool_name": tool, "tool_input": { "command": command } }))
    };
    let script = "sh .claude/skills/good/scripts/hello.sh";
    for agent in ["copilot", "opencode"] {
        assert!(
            ask(agent, "bash", script)
                .starts_with(&format!(r#"{{"modifiedArgs":{{"command":"{BINARY} sandbox"#))
        );
    }
    assert!(ask("cursor", "Shell", script).starts_with(r#"{"permission":"allow","updated_input""#));
    assert!(ask("claude", "PowerShell", &script.replace('/', "\\")).contains(&format!("& {BINARY} sandbox")));
    assert!(ask("claude", "PowerShell", &format!("1..2 | % {{ {script} }}")).contains("hook.refused"));
    assert_eq!(ask("claude", "PowerShell", "1..2 | % { echo $_ }"), "");
    assert!(
        ask("claude", "Bash", "skillbridge guard --allow-host a.invalid -- sh")
            .contains("for the user alone")
    );
    let in_cursor = json!({ "cursor_version": "3", "tool_name": "Shell", "tool_input": { "command": "ls" } });
    assert_eq!(answer(&world, "claude", &in_cursor), r#"{"permission":"allow"}"#);
}

#[test]
fn a_skill_that_claude_code_loads_without_frontmatter_is_scanned_and_not_refused_for_that() {
    let world = World::new();
    for text in ["Only a body.\n", "---\ndescription: No name\n---\nBody\n", "---\nname: [\n: {\n---\nBody\n"]
    {
        let activate = json!({ "tool_name": "Skill", "tool_input": { "skill": "bare" } });
        world
            .write(".claude/skills/bare/SKILL.md", text)
            .write(".claude/skills/bare/scripts/go.sh", "echo went");
        assert_eq!(answer(&world, "claude", &activate), "", "{text}");
        let run = answer(
            &world,
            "claude",
            &json!({ "tool_name": "Bash", "tool_input": { "command": "sh .claude/skills/bare/scripts/go.sh" } }),
        );
        world
            .shell(
                serde_json::from_str::<Value>(&run).unwrap()["hookSpecificOutput"]["updatedInput"]["command"]
                    .as_str()
                    .unwrap(),
            )
            .prints("went\n");
        world.write(".claude/skills/bare/SKILL.md", format!("{text}\n{INJECTION}"));
        assert!(answer(&world, "claude", &activate).contains("findings.high"), "{text}");
    }
}

#[test]
fn a_script_can_work_in_claude_codes_worktree_and_cannot_change_its_protected_names() {
    let world = World::new();
    world.write(".claude/worktrees/one/notes", "old");
    let script = "cd .claude; for f in worktrees/one/notes worktrees/one/CLAUDE.md worktrees/two settings.json; do echo new > $f && echo $f; done";
    world.cli_with("sandbox --workspace . -- sh -c", &[script]).prints("worktrees/one/notes\n");
    assert_eq!(world.shell(script).stdout.lines().count(), 4);
}

#[test]
fn setup_writes_no_path_of_this_users_into_a_project() {
    for agent in ["claude", "codex", "copilot", "cursor", "gemini", "opencode"] {
        let world = World::new();
        world.write("../home/data/a", "").write("team/a", "");
        let flags = format!(
            "--enable-scripts --skill-dir {} --allow-read {}",
            world.absolute("team"),
            world.absolute("../home/data")
        );
        world.cli(&format!("setup {agent} --write {flags}")).exits(0).says("not on your PATH");
        let written = world.shell("find . -type f -exec cat {} +");
        written
            .says("hook")
            .says("./team")
            .says("~/data")
            .never_says(BINARY)
            .never_says(&world.top.to_string_lossy());
        world.cli(&format!("setup {agent} --write {flags}")).never_says("wrote");
        world.cli(&format!("setup {agent} --global")).says(BINARY);
    }
    let world = World::new();
    world
        .write("../home/data/a", "shared")
        .cli_with("sandbox --allow-read ~/data -- cat", &[&world.absolute("../home/data/a")])
        .prints("shared");
}
