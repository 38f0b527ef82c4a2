//! A source is where the bytes came from, a lock keeps its hold, and no one's own work is deleted.

use serde_json::Value;

use crate::registries::{GitHub, clawhub, send, skill_md, zip};
use crate::upstream::Upstream;
use crate::world::World;

const FOLDER: &str = ".agents/skills/a";

fn previewed(world: &World, source: &str) -> (String, String) {
    let package = world.cli(&format!("preview {source} --json")).exits(0).json()["skills"][0].clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    (text(&package["source"]), text(&package["skill"]["trust"]))
}

#[test]
fn a_server_that_the_user_chose_is_not_the_registry() {
    let mut world = World::new();
    world.skill_at("../repo", "a", "").commit("../repo");
    let (github, hub) = (GitHub::serve(&mut world, "../repo"), clawhub(&mut world));
    let trusting = "skills: { a: { source: \"github:acme/*\", trust: trusted }, weather: { source: \"clawhub:*\", trust: trusted } }";
    let mirrors = format!("mirrors: [{}, {}/, {}]", github.api.url, github.archives.url, hub.url);
    assert_eq!(previewed(world.organisation(trusting), "acme/skills").1, "community");
    // A user cannot declare one.
    world.user(&mirrors);
    for (source, server) in [("acme/skills", &github.archives), ("weather", &hub)] {
        let (name, trust) = previewed(&world, source);
        assert!(
            name.starts_with("mirror:") && name.contains(&server.url) && trust == "community",
            "{name} {trust}"
        );
    }
    world.cli("install acme/skills").exits(0).says("source.mirror");
    assert_eq!(world.json("list")["skills"][0]["skill"]["trust"], "community");
    assert_eq!(world.lock()["skills"][FOLDER]["source"], "github:acme/skills");

    world.write("../org/policy.yaml", format!("{trusting}\n{mirrors}"));
    assert_eq!(previewed(&world, "acme/skills"), ("github:acme/skills".into(), "trusted".into()));
    assert_eq!(previewed(&world, "weather"), ("clawhub:weather".into(), "trusted".into()));
    // Anyone who can put a file on the mirror chooses what lies beneath a path there.
    let beneath = format!("acme/skills --github-api {}/x", github.api.url);
    assert!(previewed(&world, &beneath).0.starts_with("mirror:"));
}

#[test]
fn nor_is_a_proxy_that_can_answer_in_a_servers_name_or_a_rewritten_address() {
    let world = World::new();
    let server = Upstream::start(|_, stream| send(stream, &zip(&[("SKILL.md", &skill_md("a"))])));
    let direct = format!("{}/a.zip", server.url);
    assert_eq!(previewed(&world, &direct).0, format!("url:{direct}"));
    let proxied = previewed(&world, &format!("http://files.invalid/a.zip --http-proxy {}", server.url));
    assert_eq!(proxied.0, format!("mirror:{}/http://files.invalid/a.zip", server.url));

    world.skill_at("../own/acme/skills.git", "a", "").commit("../own/acme/skills.git");
    world.write(
        "../home/.gitconfig",
        format!("[url \"{}/\"]\ninsteadOf = https://git.invalid/\n", world.absolute("../own")),
    );
    let (name, _) = previewed(&world, "https://git.invalid/acme/skills.git");
    assert!(name.starts_with(&format!("mirror:{}", world.absolute("../own"))), "{name}");
}

fn installed() -> World {
    let world = World::new();
    world.skill("a", "").cli("install ./skills/a").exits(0);
    world
}

#[test]
fn a_spoilt_key_does_not_free_a_drifted_skill() {
    let run = "run .agents/skills a scripts/hello.sh --enable-scripts";
    for (key, is_fresh_clone) in [
        (".agents/skills/b", false),
        ("something/else", false),
        (".agents/skills/a ", true),
        (".agent/skills/a", true),
        (".claude/skills/a-backup", true),
        ("a", true),
        (".agents\\\\skills\\\\a", true),
    ] {
        let world = installed();
        world.write("skillbridge.lock", world.read("skillbridge.lock").replace(FOLDER, key));
        if is_fresh_clone {
            world.shell("rm -r ../home/.local").exits(0);
        }
        world.cli(run).prints("hello\n");
        assert_eq!(
            world.write(&format!("{FOLDER}/scripts/hello.sh"), "echo drifted\n").verdict(run),
            "lock.drifted",
            "{key}"
        );
    }
    // An edited copy beside it is the user's own.
    let world = installed();
    world
        .skill_at(".agents/skills/b", "b", "")
        .cli("run .agents/skills b scripts/hello.sh --enable-scripts")
        .exits(0);
}

/// The copies in the state folder, each of which the command must have named.
fn kept(world: &World, command: &str) -> Vec<String> {
    let ran = world.cli(command);
    let copies = world.shell("ls -d \"$HOME\"/.local/state/skillbridge/kept/*/*").stdout;
    ran.exits(0);
    copies.lines().inspect(|copy| _ = ran.says(copy)).map(Into::into).collect()
}

#[test]
fn edits_are_kept_when_a_skill_is_restored_updated_or_removed() {
    for command in [
        "install", "update --yes", "uninstall a", "install --json", "update --yes --json",
        "uninstall a --json",
    ] {
        let [untouched, edited] = [installed(), installed()];
        for world in [&untouched, &edited] {
            world.write(
                "skills/a/references/guide.md",
                if command.starts_with("update") { "new\n" } else { "guide\n" },
            );
        }
        assert_eq!(kept(&untouched, command), [""; 0]);
        edited
            .write(&format!("{FOLDER}/scripts/hello.sh"), "echo mine\n")
            .write(&format!("{FOLDER}/notes/own.md"), "own\n");
        let [copy] = &kept(&edited, command)[..] else { panic!("{command}") };
        edited.shell(&format!("cd {copy} && cat scripts/hello.sh notes/own.md")).prints("echo mine\nown\n");
        assert!(!edited.path(&format!("{FOLDER}/notes")).exists());
    }
}

#[test]
fn a_skill_written_by_hand_and_a_repository_in_an_installed_one_are_kept() {
    let world = World::new();
    world.skill_at(".agents/skills/mine", "mine", "").link(".agents/skills/mine/out", "../../../../outside");
    let [copy] = &kept(&world, "uninstall mine")[..] else { panic!() };
    world
        .shell(&format!("cd {copy} && cat references/guide.md && readlink out"))
        .prints("guide\n../../../../outside\n");

    let world = installed();
    world.commit(FOLDER);
    let [copy] = &kept(&world, "uninstall a")[..] else { panic!() };
    world.shell(&format!("git -C {copy} log")).exits(0);
}

#[test]
fn nothing_is_removed_if_no_copy_can_be_kept() {
    let world = installed();
    world
        .write(&format!("{FOLDER}/own.md"), "own\n")
        .write("../home/.local/state/skillbridge/kept", "in the way");
    assert_eq!(world.verdict("uninstall a"), "store.unwritable");
    assert_eq!(world.read(&format!("{FOLDER}/own.md")), "own\n");
}

#[test]
fn a_pointer_to_git_lfs_is_named() {
    let world = World::new();
    world.skill("a", "").cli("preview ./skills/a").exits(0).never_says("LFS");
    world
        .write("skills/a/assets/a.ttf", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n");
    world.cli("install ./skills/a").exits(0).says("source.lfs_pointer").says("assets/a.ttf");
}

#[test]
fn a_changed_skill_is_reported_as_changed_and_its_new_digest_is_not_proposed() {
    let world = World::new();
    world.skill_at("../repo", "a", "").commit("../repo");
    world.cli(&format!("install file://{} --trust local", world.absolute("../repo"))).exits(0);
    let run = "run .agents/skills a scripts/hello.sh --enable-scripts";
    world.cli(run).prints("hello\n");
    world.write(&format!("{FOLDER}/scripts/hello.sh"), "echo changed\n");
    assert_eq!(world.verdict(run), "lock.drifted");
    assert!(!world.cli(run).stderr.contains("trust: local"));
}
