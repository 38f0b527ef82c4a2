//! Reading a skill's files.

use std::fs;

use serde_json::json;

use crate::world::{CANARY, World};

#[test]
fn a_resource_has_the_contracts_shape() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/assets/logo.png", b"\x89PNG\r\n\x1a\n\0")
        .policy("resources: { allowBinary: true }");
    let text = world.json("read skills/a references/guide.md");
    assert_eq!(
        (&text["type"], &text["path"], &text["content"]),
        (&json!("text"), &json!("skills/a/references/guide.md"), &json!("guide\n"))
    );
    for (member, value) in [
        ("size", json!(6)),
        ("mimeType", json!("text/markdown")),
        ("extension", json!(".md")),
        ("isText", json!(true)),
    ] {
        assert_eq!(text["metadata"][member], value);
    }
    assert!(text["metadata"]["modifiedAt"].as_str().unwrap().ends_with('Z'));
    let binary = world.approve().json("read skills a assets/logo.png");
    assert_eq!(
        (&binary["type"], &binary["encoding"], &binary["content"]),
        (&json!("binary"), &json!("base64"), &json!("iVBORw0KGgoA"))
    );
}

#[test]
fn content_decides_what_is_text() {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/schema.xsd", "<schema/>")
        .write("skills/a/fake.md", b"\0\x01")
        .write("skills/a/wide.txt", b"\xff\xfeh\0\xe9\0");
    world.cli("read skills a schema.xsd").prints("<schema/>");
    world.cli("read skills a wide.txt").prints("hé");
    assert_eq!(world.verdict("read skills a fake.md"), "resource.binary_denied");
}

#[test]
fn sensitive_files_are_denied_in_any_spelling() {
    let world = World::new();
    world.skill("a", "").policy("resources: { allow: ['**'], allowBinary: true }");
    for name in
        [".env", "references/.ENV.local", "tls.Pem", "id_rsa", "references/credentials.json", "secrets.yaml"]
    {
        world.write(&format!("skills/a/{name}"), CANARY);
        for asked in [name.to_owned(), format!(".//{name}/"), name.to_uppercase()] {
            assert_eq!(world.verdict(&format!("read skills a {asked}")), "resource.sensitive_default_denied");
        }
    }
    world.write("skills/a/environment.md", CANARY).cli("read skills a environment.md").prints(CANARY);
}

#[test]
fn each_resource_key_has_its_code() {
    let world = World::new();
    world.skill("a", "").write("skills/a/data.tar.gz", "text");
    for (resources, file, expected) in [
        ("maxFileBytes: 6", "references/guide.md", "ok"),
        ("maxFileBytes: 5", "references/guide.md", "resource.too_large"),
        ("allowedExtensions: [.MD]", "references/guide.md", "ok"),
        ("allowedExtensions: [txt]", "references/guide.md", "resource.extension_not_allowed"),
        (
            "allowedExtensions: [md], deniedExtensions: [.md]", "references/guide.md",
            "resource.extension_denied",
        ),
        ("deniedExtensions: [tar.gz]", "data.tar.gz", "resource.extension_denied"),
        ("allow: [references/*], allowedExtensions: [], maxFileBytes: 1", "SKILL.md", "ok"),
    ] {
        world.policy(&format!("resources: {{ {resources} }}"));
        assert_eq!(world.verdict(&format!("read skills a {file}")), expected, "{resources}");
    }
}

#[test]
fn bug_the_cli_honours_every_read_list() {
    let world = World::new();
    world
        .skill("narrow", "permissions:\n  read: references/**")
        .skill("open", "")
        .skill("shut", "denied-tools: readResource");
    assert_eq!(world.verdict("read skills/narrow references/guide.md"), "ok");
    assert_eq!(world.verdict("read skills/narrow SKILL.md"), "ok");
    assert_eq!(world.verdict("read skills/narrow scripts/hello.sh"), "read.denied_by_permissions");
    assert_eq!(world.verdict("read skills/shut references/guide.md"), "tool.denied");
    assert_eq!(world.verdict("read skills/open scripts/hello.sh"), "ok");
    world.policy("resources:\n  allow: [references/**]\n");
    assert_eq!(world.verdict("read skills/open scripts/hello.sh"), "read.denied_by_permissions");
}

#[test]
fn bug_globs_see_normalised_paths() {
    let world = World::new();
    world.skill("a", "permissions:\n  read: references/**").write("skills/a/private.md", CANARY);
    for path in [
        "references/../private.md",
        "references\\..\\private.md",
        "../a/private.md",
        "C:\\private.md",
        &world.absolute("skills/a/private.md"),
    ] {
        assert_eq!(world.verdict(&format!("read skills a {path}")), "path.outside_skill", "{path}");
    }
    for path in ["./references//guide.md", "references\\guide.md", "References/GUIDE.md"] {
        world.cli_with("read skills a", &[path]).prints("guide\n");
    }
    assert_eq!(world.verdict(&format!("read skills a {}", "a/".repeat(3000))), "path.invalid");
}

#[test]
fn bug_a_link_is_judged_as_its_target_and_never_leaves() {
    let world = World::new();
    world
        .skill("a", "permissions:\n  read: references/**")
        .write("skills/a/.env", CANARY)
        .write("skills/a/private.md", CANARY);
    world.write("skills/a/.git/config", CANARY);
    let outside = world.absolute("../outside");
    for (name, target, rest, expected) in [
        ("inner.md", "guide.md", "", "ok"),
        ("folder", ".", "/guide.md", "ok"),
        ("private.md", "../private.md", "", "read.denied_by_permissions"),
        ("absolute.md", &format!("{outside}/canary"), "", "path.link_refused"),
        ("climbing.md", "../../../../outside/canary", "", "path.link_refused"),
        ("out", &outside, "/canary", "path.link_refused"),
        ("git.md", "../.git/config", "", "path.link_refused"),
        ("loop.md", "loop.md", "", "path.link_refused"),
        ("dangling.md", "nothing", "", "path.link_refused"),
    ] {
        world.link(&format!("skills/a/references/{name}"), target);
        assert_eq!(world.verdict(&format!("read skills a references/{name}{rest}")), expected, "{name}");
    }
    assert_eq!(world.read("skills/a/references/climbing.md"), CANARY);
}

#[test]
fn no_link_can_alias_a_denied_file() {
    let world = World::new();
    world.skill("a", "").write("skills/a/.env", CANARY).link("skills/a/soft.md", ".env");
    assert_eq!(world.verdict("read skills a soft.md"), "resource.sensitive_default_denied");
    fs::hard_link(world.path("skills/a/.env"), world.path("skills/a/hard.md")).unwrap();
    fs::hard_link(world.path("../outside/canary"), world.path("skills/a/far.md")).unwrap();
    for name in ["hard.md", "far.md"] {
        assert_eq!(world.read(&format!("skills/a/{name}")), CANARY);
        assert_eq!(world.verdict(&format!("read skills a {name}")), "path.hard_link");
    }
}

#[test]
fn odd_files_are_refused_and_spoil_nothing_else() {
    let world = World::new();
    world.skill("a", "").fifo("skills/a/pipe.md").write(&format!("skills/a/{}deep.md", "d/".repeat(40)), "");
    fs::File::create(world.path("skills/a/huge.txt")).unwrap().set_len(1 << 40).unwrap();
    assert_eq!(world.verdict("read skills a pipe.md"), "resource.not_regular");
    assert_eq!(world.verdict("read skills a huge.txt"), "resource.too_large");
    assert_eq!(world.verdict(&format!("read skills a {}deep.md", "d/".repeat(40))), "resource.too_deep");
    assert_eq!(world.verdict("read skills a references"), "resource.not_found");
    // What lies too deep to be read could be code.
    assert_eq!(world.verdict("read skills a references/guide.md"), "findings.high");
    world.shell("rm -r skills/a/d").exits(0);
    world.cli("read skills a references/guide.md").prints("guide\n");
    world.cli("run skills a scripts/hello.sh --enable-scripts").prints("hello\n");
}
