//! Sources as people type them, searches, and the import of `skills-lock.json`.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use skillbridge_testkit::upstream::{Upstream, http};

use crate::registries::{GitHub, send, skill_md, tar_gz, zip};
use crate::world::{World, each};

fn hex(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `acme/skills` has the skills `a` and `b`. The branch `feature/x` and the tags `b` and `a@1` have only `c`.
fn with_repository() -> (World, GitHub) {
    let mut world = World::new();
    world.skill_at("repository/skills/c", "c", "").commit("repository");
    world.shell("cd repository; git branch feature/x; git tag b; git tag a@1; git rm -qr skills").exits(0);
    world
        .skill_at("repository/skills/a", "a", "")
        .skill_at("repository/skills/b", "b", "")
        .commit("repository");
    let github = GitHub::serve(&mut world, "repository");
    world.mirrors(&[&github.api.url, &github.archives.url]);
    (world, github)
}

/// Has git take this start of an address for a local folder.
fn instead_of(world: &World, address: &str) {
    world.write(
        "../home/.gitconfig",
        format!("[url \"{}\"]\n\tinsteadOf = {address}\n", world.absolute("repository")),
    );
}

fn previewed(world: &World, source: &str) -> String {
    let preview = world.json(&format!("preview {source}"));
    let describe = |skill: &Value| {
        format!("{}@{}", skill["name"].as_str().unwrap(), skill["ref"].as_str().unwrap_or_default())
    };
    preview["skills"]
        .as_array()
        .map_or_else(|| preview["code"].to_string(), |all| Vec::from_iter(all.iter().map(describe)).join(" "))
}

#[test]
fn a_ref_that_exists_wins_and_otherwise_the_word_names_a_skill() {
    let (world, _github) = with_repository();
    for (source, meaning) in [
        ("acme/skills@a", "a@"),
        ("acme/skills@b", "c@b"),
        ("acme/skills#main", "a@main b@main"),
        ("acme/skills#main@b", "b@main"),
        ("acme/skills#a@1", "c@a@1"),
        ("acme/skills#a", "\"source.not_found\""),
        ("skills-sh:acme/skills/b", "b@"),
        ("https://skills.sh/acme/skills/b", "b@"),
        ("https://github.com/acme/skills/tree/feature/x/skills/c", "c@feature/x"),
        ("https://github.com/acme/skills/tree/main/skills/a", "a@main"),
    ] {
        assert_eq!(previewed(&world, source), meaning, "{source}");
    }
    world.cli("install acme/skills@v9").says("no skill `v9`, and no branch or tag");
    world.cli("install acme/skills@a").exits(0);
    assert_eq!(world.lock()["skills"][".agents/skills/a"].get("ref"), None);

    instead_of(&world, "https://gitlab.com/acme/team/skills.git");
    assert_eq!(previewed(&world, "gitlab:acme/team/skills@a"), "a@");
    instead_of(&world, "https://git.invalid/acme/team/skills.git");
    assert_eq!(
        previewed(&world, "https://git.invalid/acme/team/skills/-/tree/feature/x/skills/c?ref_type=heads"),
        "c@feature/x"
    );
}

#[test]
fn git_stands_in_while_github_throttles() {
    let (mut world, github) = with_repository();
    let busy = Upstream::start(|_, _| http(429, "Retry-After: 60\r\n", ""));
    world.cli("install acme/skills@a").exits(0);
    world.set_env("SKILL_GITHUB_API", &busy.url);
    let restore = "rm -r .agents ~/.local/state; skillbridge install";
    world.shell(restore).exits(0).says("source.unverified");
    instead_of(&world, &format!("{}/acme/skills.git", github.archives.url));
    world.shell(restore).exits(0).never_says("unverified");

    world.set_env("SKILL_GITHUB_DOWNLOAD", &busy.url);
    assert_eq!(world.verdict("preview acme/skills"), "source.rate_limited");
    instead_of(&world, &format!("{}/acme/skills.git", busy.url));
    assert_eq!(previewed(&world, "acme/skills@a"), "a@");
}

#[test]
fn a_site_is_installed_by_its_index_and_each_digest_is_checked() {
    let world = World::new();
    let archive = tar_gz(&[("SKILL.md", &skill_md("b")), ("references/x.md", "x")]);
    let listed = |name: &str, kind: &str, url: &str, bytes: &[u8]| json!({ "name": name, "type": kind, "url": url, "digest": format!("sha256:{}", hex(bytes)) });
    let good = [
        listed("a", "skill-md", "a/SKILL.md", skill_md("a").as_bytes()),
        listed("b", "archive", "/b.tgz", &archive),
    ];
    let bad = [
        listed("c", "archive", "/b.tgz", b"other"),
        listed("../d", "archive", "/b.tgz", &archive),
        listed("e", "skill-md", "file:///etc/hostname", b""),
    ];
    let site = Upstream::start(move |asked, stream| match asked.target() {
        "/.well-known/agent-skills/index.json" => http(200, "", json!({ "skills": good })),
        "/bad/.well-known/agent-skills/index.json" => http(200, "", json!({ "skills": bad })),
        "/.well-known/agent-skills/a/SKILL.md" => http(200, "", skill_md("a")),
        "/b.tgz" => send(stream, &archive),
        _ => http(404, "", ""),
    });
    let old = Upstream::start(|asked, _| match asked.target() {
        "/docs/.well-known/skills/index.json" => {
            http(200, "", json!({ "skills": [{ "name": "f", "files": ["SKILL.md"] }] }))
        }
        "/docs/.well-known/skills/f/SKILL.md" => http(200, "", skill_md("f")),
        _ => http(200, "", "<html>"),
    });
    let url = &site.url;
    assert_eq!(
        [
            previewed(&world, url),
            previewed(&world, &format!("{url}/guide")),
            previewed(&world, &format!("{}/docs", old.url))
        ],
        ["a@ b@", "a@ b@", "f@"]
    );
    world.cli(&format!("install {url}/guide --skill b")).exits(0);
    assert_eq!(world.lock()["skills"][".agents/skills/b"]["source"], format!("well-known:{url}"));
    assert_eq!(
        world.shell("rm -r .agents; skillbridge --json install").exits(0).json()["skills"][0]["skill"]["trust"],
        "community"
    );
    for (skill, code) in
        [("c", "source.digest_mismatch"), ("../d", "source.bad_answer"), ("e", "source.bad_answer")]
    {
        assert_eq!(world.verdict(&format!("install {url}/bad --skill {skill}")), code, "{skill}");
    }
}

#[test]
fn clawhubs_latest_is_a_tag_and_its_card_is_left_out() {
    let mut world = World::new();
    let hub = Upstream::start(|asked, stream| {
        let card = fastrand::u64(..).to_string();
        let files = [
            ("SKILL.md", &*skill_md("a")),
            ("skill-card.md", &card),
            ("_meta.json", r#"{"version": "2.0.0"}"#),
        ];
        if asked.target().contains("version=latest") { http(404, "", "") } else { send(stream, &zip(&files)) }
    });
    world.set_env("SKILL_CLAWHUB_API", &hub.url);
    world.cli("install a@latest").exits(0);
    assert!(
        hub.last().target().ends_with("tag=latest") && !world.path(".agents/skills/a/skill-card.md").exists()
    );
    world.shell("rm -r .agents; skillbridge install").exits(0);
    assert!(hub.last().target().ends_with("version=2.0.0"));
}

#[test]
fn a_search_asks_for_whole_pages_and_takes_each_registrys_rows_in_turn() {
    let mut world = World::new();
    let repository = |name: &str, stars: u32| json!({ "name": name, "owner": { "login": "acme" }, "stargazers_count": stars });
    let server = Upstream::start(move |asked, _| {
        let mirrored = json!({ "slug": "y", "ownerHandle": "up", "score": 3000, "source": "skills-sh", "install": { "reference": "skills-sh:up/stream/y" } });
        let rows = json!({ "items": [repository("a", 9), repository("b", 5), repository("c", 1)], "results": [{ "slug": "x", "score": 5000 }, mirrored] });
        assert!(asked.target().ends_with("per_page=100") || asked.target().ends_with("limit=100"));
        http(200, "", rows)
    });
    ["SKILL_GITHUB_API", "SKILL_CLAWHUB_API"].iter().for_each(|name| world.set_env(name, &server.url));
    let sources = ["github:acme/a", "clawhub:x", "github:acme/b", "skills-sh:up/stream/y", "github:acme/c"];
    assert_eq!(each(&world.json("find word")["results"], "install"), sources);
}

#[test]
fn a_project_that_used_npx_skills_is_pinned_and_loses_no_edit() {
    let (world, _github) = with_repository();
    world.shell("mkdir -p .agents/skills; cp -r repository/skills/* .agents/skills; echo mine >.agents/skills/b/notes.md").exits(0);
    world.skill_at("own/d", "d", "");
    // JavaScript's order puts SKILL.md last.
    let files = ["references/guide.md", "scripts/hello.sh", "SKILL.md"];
    let hash =
        hex(files.map(|path| path.to_owned() + &world.read(&format!("repository/skills/a/{path}"))).concat());
    let entry = |path: &str| json!({ "source": "acme/skills", "sourceType": "github", "skillPath": path, "computedHash": hash });
    let mut skills = json!({ "a": entry("skills/a/SKILL.md"), "b": entry("moved/SKILL.md"), "d": { "source": "own/d", "sourceType": "local" }, "gone": entry("x") });
    let write = |skills: &Value| {
        _ = world.write("skills-lock.json", json!({ "version": 1, "skills": skills }).to_string())
    };
    write(&skills);
    world.cli("install").says("skillbridge install skills-lock.json");
    world.cli("install skills-lock.json").says("cannot import `gone`");
    assert!(!world.path("skillbridge.lock").exists());

    skills.as_object_mut().unwrap().remove("gone");
    write(&skills);
    let imported = world.json("install skills-lock.json")["skills"].clone();
    assert_eq!(
        each(&imported, "source"),
        ["github:acme/skills", "github:acme/skills", &format!("folder:{}", world.absolute("own/d"))]
    );
    assert_eq!(
        [each(&imported[0]["warnings"], "code"), each(&imported[1]["warnings"], "code")],
        [vec![], vec!["import.changed"]]
    );
    assert_eq!(world.read(&format!("{}/notes.md", imported[1]["kept"].as_str().unwrap())), "mine\n");
    assert!(world.lock()["skills"][".agents/skills/a"]["commit"].is_string());
    world
        .shell("skillbridge install skills-lock.json && skillbridge verify")
        .exits(0)
        .says("3 skills as locked");
    world
        .write("skills-lock.json", r#"{"version": 3}"#)
        .cli("install skills-lock.json")
        .says("it has version 3");
}
