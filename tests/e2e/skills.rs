//! Discovery, ids and snapshots.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::world::{World, each};

#[test]
fn discovery_covers_several_roots_nested_skills_and_links() {
    let world = World::new();
    world
        .skill("outer", "")
        .skill_at("skills/outer/inner", "inner", "")
        .skill_at("more/deep/er/far", "far", "");
    world.skill_at("../outside/linked", "linked", "").link("skills/linked", world.path("../outside/linked"));
    world.skill_at("../outside/pack/packed", "packed", "").link("more/pack", world.path("../outside/pack"));
    world
        .link("more/twice", "../skills/outer")
        .link("more/loop", ".")
        .link("more/up", "/")
        .link("more/self", "self");
    world.write("more/lower/skill.md", "---\nname: lower\ndescription: x\n---\n");
    world.skill_at("skills/node_modules/dependency", "dependency", "").skill_at("skills/dist", "built", "");
    world.write("skills/outer/references/skill.md", "A document about skills");

    let ran = world.cli("scan skills more --json");
    ran.exits(0).says("more/self: not searched");
    let scan = ran.json();
    assert_eq!(each(&scan["skills"], "id"), ["built", "linked", "outer", "inner", "far", "lower", "packed"]);
    assert_eq!(
        scan["skills"][2]["files"],
        json!(["SKILL.md", "references/guide.md", "references/skill.md", "scripts/hello.sh"])
    );
    assert_eq!(each(&scan["skills"][5]["warnings"], "code"), ["frontmatter.file_name"]);
    world.cli("read more lower SKILL.md").exits(0).says("name: lower");
    world.cli("run skills linked scripts/hello.sh --enable-scripts").prints("hello\n");
    world.cli("read skills far references/guide.md --skill-dir more").prints("guide\n");
    world.cli("read skills outer inner/references/guide.md").exits(1).says("is another skill");
}

#[test]
fn a_link_inside_a_skill_is_not_searched() {
    let world = World::new();
    world.skill("a", "").skill_at("../outside/b", "b", "").link("skills/a/b", world.path("../outside/b"));
    assert_eq!(each(&world.json("scan skills")["skills"], "id"), ["a"]);
}

#[test]
fn ids_come_from_the_frontmatter_in_any_script() {
    let world = World::new();
    world
        .skill_at("skills/1", "Code Review", "")
        .skill_at("skills/2", "Lint!", "package: Acme Tools")
        .skill_at("skills/3", "x", "id: My.Id");
    world.skill_at("skills/4", "收据 整理", "").skill_at("skills/5", "Сортировка чеков", "");
    assert_eq!(
        each(&world.json("scan skills")["skills"], "id"),
        ["code-review", "acme-tools/lint", "My.Id", "收据-整理", "сортировка-чеков"]
    );
    for name in [" CODE review ", "code-review", "acme-tools/lint", "my.id", "收据 整理", "СОРТИРОВКА ЧЕКОВ"]
    {
        world.cli_with("read skills", &[name, "references/guide.md"]).prints("guide\n");
    }
    world.cli("read skills code-reveiw SKILL.md").exits(1).says("did you mean `code-review`?");
}

#[test]
fn bug_frontmatter_is_never_executed() {
    let world = World::new();
    let code = format!("require('fs').writeFileSync({:?}, 'ran')", world.path("work/ran"));
    world.write("skills/js/SKILL.md", format!("---js\n{{ name: 'js', description: String({code}) }}\n---\n"));
    world.write(
        "skills/tag/SKILL.md",
        format!("---\nname: tag\ndescription: !!js/function function() {{ {code} }}\n---\n"),
    );
    world.cli("lint skills").exits(1).says("frontmatter must be YAML, not `js`");
    world.cli("scan skills").exits(0);
    assert!(!world.path("work/ran").exists());

    assert!(world.command("node").args(["-e", &code]).status().unwrap().success());
    assert!(world.path("work/ran").exists());
}

#[test]
fn bug_one_broken_skill_hides_no_other() {
    let world = World::new();
    world
        .skill("good", "")
        .write("skills/bad/SKILL.md", "---\nname: bad\ndescription: x\nname: again\n---\n")
        .fifo("skills/pipe/SKILL.md");
    world.link("skills/stray/SKILL.md", "../../../outside/canary");
    fs::create_dir(world.path("skills/huge")).unwrap();
    fs::File::create(world.path("skills/huge/SKILL.md")).unwrap().set_len(1 << 40).unwrap();

    let scan = world.json("scan skills");
    assert_eq!(each(&scan["skills"], "id"), ["good"]);
    assert_eq!(
        each(&scan["errors"], "file"),
        ["skills/bad/SKILL.md", "skills/huge/SKILL.md", "skills/pipe/SKILL.md", "skills/stray/SKILL.md"]
    );
    world.cli("read skills good references/guide.md").prints("guide\n");
    world.cli("read skills bad SKILL.md").exits(1).says("skills/bad/SKILL.md:4:1").says("duplicate");
    let lint = world.json("lint skills");
    assert_eq!((&lint["total"], &lint["errors"]), (&json!(5), &json!(4)));
}

#[test]
fn bug_duplicate_ids_are_errors_and_none_is_picked_silently() {
    let world = World::new();
    world
        .skill_at("skills/a", "a", "id: same")
        .skill_at("skills/b", "b", "id: same")
        .write("skills/b/references/guide.md", "b\n");
    world.cli("lint skills").exits(1).says("error[frontmatter.duplicate_id]");

    let scan = world.json("scan skills");
    let ids = each(&scan["skills"], "id");
    world.cli("read skills same references/guide.md").exits(1).says(ids[0]).says(ids[1]);
    world.cli(&format!("read skills {} references/guide.md", ids[0])).prints("guide\n");
    world.cli(&format!("read skills {} references/guide.md", ids[1])).prints("b\n");
}

#[test]
fn namesakes_in_two_roots_each_get_an_id() {
    let world = World::new();
    world
        .skill_at("one/pdf", "pdf", "")
        .skill_at("two/pdf", "pdf", "")
        .write("two/pdf/references/guide.md", "two\n");
    let scan = world.json("scan one two");
    let ids = each(&scan["skills"], "id");
    assert_eq!(world.verdict("read one pdf SKILL.md --skill-dir two"), "skill.ambiguous");
    world.cli(&format!("read one {} references/guide.md --skill-dir two", ids[1])).prints("two\n");
}

#[test]
fn bug_ids_survive_a_move_and_path_hashes_are_aliases() {
    let world = World::new();
    world.skill("pdf", "");
    let hash: String = Sha256::digest(world.absolute("skills/pdf"))
        .iter()
        .take(6)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    world.cli(&format!("read skills skill-{hash} references/guide.md")).prints("guide\n");

    let before = world.json("scan skills")["skills"][0].clone();
    fs::rename(world.path("skills"), world.path("moved")).unwrap();
    let after = world.json("scan moved")["skills"][0].clone();
    assert_eq!((&after["id"], &after["digest"]), (&json!("pdf"), &before["digest"]));
    assert_ne!(after["aliases"], before["aliases"]);
}

#[test]
fn the_digest_covers_the_raw_bytes_and_names_of_every_file() {
    let world = World::new();
    let files = [("SKILL.md", "\u{feff}---\nname: a\ndescription: b\n---\n"), ("lib/x.bin", "\0")];
    let mut expected = Sha256::new();
    for (path, content) in files {
        world.write(&format!("skills/a/{path}"), content);
        expected.update((path.len() as u64).to_be_bytes());
        expected.update(path);
        expected.update(Sha256::digest(content));
    }
    let expected: String = expected.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    let digest = || world.json("scan skills")["skills"][0]["digest"].clone();
    assert_eq!(digest(), format!("sha256:{expected}"));
    world.link("skills/a/alias", "SKILL.md");
    assert_ne!(digest(), format!("sha256:{expected}"));
}

#[test]
fn bug_a_mistyped_execute_still_blocks() {
    let world = World::new();
    world
        .skill("quoted", "permissions:\n  execute: \"false\"")
        .skill("control", "permissions:\n  execute: \"true\"");
    assert_eq!(
        world.verdict("run skills quoted scripts/hello.sh --enable-scripts"),
        "execute.denied_by_permissions"
    );
    assert_eq!(world.verdict("run skills control scripts/hello.sh --enable-scripts"), "ok");
}

#[test]
fn bug_an_agents_own_tool_names_block_nothing() {
    let world = World::new();
    world
        .skill("standard", "allowed-tools: Read Bash(git:*)")
        .skill("reader", "allowed-tools: Read readResource");
    assert_eq!(world.verdict("read skills standard references/guide.md"), "ok");
    assert_eq!(world.verdict("run skills standard scripts/hello.sh --enable-scripts"), "ok");
    assert_eq!(world.verdict("read skills reader references/guide.md"), "ok");
    assert_eq!(world.verdict("run skills reader scripts/hello.sh --enable-scripts"), "tool.not_allowed");
}

#[test]
fn bug_files_outside_the_three_folders_are_listed() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/forms.md", "forms")
        .write("skills/a/.hidden/tool.py", "")
        .write("skills/a/.git/config", "");
    let files = json!([".hidden/tool.py", "SKILL.md", "forms.md", "references/guide.md", "scripts/hello.sh"]);
    assert_eq!(world.json("scan skills")["skills"][0]["files"], files);
    assert_eq!(world.verdict("read skills a .git/config"), "resource.not_found");
}
