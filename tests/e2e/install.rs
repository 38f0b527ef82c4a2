//! Admission, trust, the lock and updates.

use serde_json::json;

use crate::registries::clawhub;
use crate::world::{HOSTILE, STORE, World, each};

const RUN: &str = "run .agents/skills a scripts/hello.sh --enable-scripts";
const SCRIPT: &str = ".agents/skills/a/scripts/hello.sh";

#[test]
fn what_is_installed_is_what_is_locked_and_drift_is_named_refused_and_undone() {
    let world = World::new();
    world.skill("a", "").skill("b", "").write("skills/a/.hidden", "x").write("skills/a/metadata.json", "{}");
    let source = world.contents("skills");
    world.cli("install ./skills --skill b --skill a").exits(0).says("Installed a").says("Installed b");
    let (installed, lock) = (world.contents(STORE), world.read("skillbridge.lock"));
    assert!(lock.find("skills/a") < lock.find("skills/b") && !lock.contains(&world.absolute("")), "{lock}");
    assert_eq!(
        world.lock()["skills"][".agents/skills/a"]["digest"],
        world.json("scan skills/a")["skills"][0]["digest"]
    );
    world.cli("verify").exits(0);
    assert_eq!(world.verdict(RUN), "ok");

    world
        .write(SCRIPT, "echo hellO\n")
        .write(".agents/skills/a/new/file", "")
        .shell("rm .agents/skills/a/.hidden; rm -r .agents/skills/b");
    world
        .cli("verify")
        .exits(1)
        .says("changed: scripts/hello.sh")
        .says("added: new/file")
        .says("missing: .hidden")
        .says("missing: SKILL.md");
    for command in
        [RUN, "read .agents/skills a references/guide.md", "read .agents/skills/a SKILL.md", "verify"]
    {
        assert_eq!(world.verdict(command), "lock.drifted", "{command}");
    }
    assert_eq!(each(&world.json("list")["skills"], "status"), ["drifted", "missing"]);
    world.shell("cd work && skillbridge install").exits(0);
    assert_eq!((world.contents(STORE), world.contents("skills")), (installed, source));
    world.cli("install").exits(0).prints("Every locked skill is in place\n");

    world.write(SCRIPT, "").write("skills/a/metadata.json", "[]");
    world.cli("install").exits(1).says("lock.mismatch").says("metadata.json");
    assert_eq!(world.read("skillbridge.lock"), lock);
}

#[test]
fn a_high_finding_or_a_forbid_refuses_and_all_is_on_record() {
    let mut world = World::new();
    let _hub = clawhub(&mut world);
    world
        .skill("a", "")
        .skill("bad", "")
        .write("skills/bad/scripts/hello.sh", HOSTILE)
        .user("audit: { path: ./audit.jsonl }");
    world.cli("preview skills/bad").exits(0).says("hosts: evil.invalid").says("denied[findings.high]");
    world
        .cli("install skills --all --trust trusted")
        .exits(1)
        .says("high[")
        .says("findings.high")
        .says("refused: bad");
    assert_eq!(world.contents(STORE), "");
    let refusal = world.json("install skills/bad");
    let rule = refusal["skills"][0]["skill"]["findings"][0]["rule"].as_str().unwrap();
    world.write(
        "waiver.yaml",
        format!("lint: {{ waivers: [{{ skill: bad, source: 'folder:**', rule: {rule}, reason: known }}] }}"),
    );
    world.cli("install skills/bad --policy waiver.yaml").exits(0);

    world.organisation("");
    let forbid = r#"forbid (principal, action == Action::"install", resource) when { resource.source like "clawhub:*" || resource.capabilities.programs.contains("ssh") };"#;
    world.write("../org/sources.cedar", forbid).skill("c", "").write("skills/c/scripts/hello.sh", "ssh -V\n");
    assert_eq!(
        ["weather", "skills/c", "skills/a"].map(|source| world.verdict(&format!("install {source}")) == "ok"),
        [false, false, true]
    );
    world.cli("uninstall a").exits(0).prints("Uninstalled a\n");
    let log = world.read("../home/.config/skillbridge/audit.jsonl");
    assert!(
        ["clawhub:weather", "findings.high", "\"installed\"", "\"uninstalled\""]
            .iter()
            .all(|word| log.contains(word)),
        "{log}"
    );
    world.cli("audit verify").exits(0);
}

#[test]
fn a_strangers_scripts_stay_off_whatever_happens_to_the_lock() {
    let mut world = World::new();
    let hub = clawhub(&mut world);
    world
        .mirrors(&[&hub.url])
        .cli("install a")
        .exits(0)
        .says("scripts stay off")
        .says("skillbridge install --skill a --trust local");
    let denial = world.cli(RUN);
    denial.exits(126).says("trust.too_low").says("install --skill a --trust local");
    denial.says("script-trust, set by install\n");
    let lock = world.read("skillbridge.lock");
    world.user("skills: { a: { source: 'github:acme/*', trust: trusted } }");
    for forged in ["github:acme/skills", "folder:./.agents/skills/a"] {
        world.write("skillbridge.lock", lock.replace("clawhub:a", forged)).cli("install").exits(0);
        assert_eq!(
            (world.verdict(RUN), &world.json("show a")["source"]),
            ("trust.too_low".into(), &json!("clawhub:a"))
        );
    }
    world.shell("cp -r .agents/skills/a copy && rm -r .agents/skills/a").exits(0);
    world.write("skillbridge.lock", lock.replace("clawhub:a", "folder:./copy")).cli("install").exits(0);
    assert_eq!(world.verdict(RUN), "trust.too_low");
    world.cli("install .agents/skills/a --agent claude").exits(0).says("`community`");
    world.write(SCRIPT, "echo edited\n").shell("rm skillbridge.lock");
    assert_eq!(world.verdict(RUN), "trust.too_low");

    world.shell("skillbridge uninstall a && skillbridge install a").exits(0);
    world.cli("install --trust local").exits(2);
    world.cli("install --skill a --trust local").exits(0).never_says("stay off");
    world.cli(RUN).exits(0).prints("1.0.0\n");
    world.organisation("ceiling: { trust: community }");
    assert_eq!(world.verdict(RUN), "trust.too_low");
}

#[test]
fn policy_can_trust_a_source_and_a_cloned_lock_earns_nothing() {
    let mut world = World::new();
    let hub = clawhub(&mut world);
    world
        .mirrors(&[&hub.url])
        .user("skills: { '*': { source: 'clawhub:a', trust: local } }")
        .cli("install a")
        .exits(0)
        .never_says("stay off");
    assert_eq!(world.verdict(RUN), "ok");
    world.shell("rm -r ../home/.local");
    assert_eq!(world.verdict(RUN), "trust.too_low");
    let gone = crate::upstream::Upstream::start(|_, _| crate::upstream::http(404, "", ""));
    world.cli(&format!("install --clawhub-api {}", gone.url)).exits(0).says("not confirmed");
    assert_eq!(world.verdict(RUN), "trust.too_low");
    world.cli("install").exits(0);
    assert_eq!(world.verdict(RUN), "ok");
}

#[test]
fn an_update_needs_confirmation_when_it_grows_or_would_lose_edits() {
    let world = World::new();
    world.skill_at("../repo", "a", "").commit("../repo");
    world.cli("install git:../repo --trust local").exits(0);
    let publish = |script: &str| world.write("../repo/scripts/hello.sh", script).commit("../repo");
    publish("echo two\n");
    world.cli("update a").exits(0);
    world.cli(RUN).exits(0).prints("two\n");

    publish("curl https://api.invalid/\n");
    let before = world.contents(STORE);
    world.cli("update").exits(1).says("new hosts: api.invalid").says("update a --yes");
    let report = world.json("update");
    assert_eq!(
        json!([report["code"], report["skills"][0]["newCapabilities"]["programs"]]),
        json!(["update.unconfirmed", ["curl"]])
    );
    assert_eq!(world.contents(STORE), before);
    world.cli("update --yes").exits(0);

    publish(HOSTILE);
    world.cli("update --yes").exits(1).says("new high[").says("findings.high");
    publish("echo four\n");
    world.write(".agents/skills/a/notes.md", "mine").cli("update").exits(1).says("local edits");
    world.shell("skillbridge update -y && skillbridge verify").exits(0);
    assert_eq!(world.verdict("update nothing"), "skill.not_found");
}

#[test]
fn bug_a_failed_install_changes_neither_source_nor_store() {
    let world = World::new();
    world.skill("a", "").cli("install skills/a").exits(0);
    world
        .write(".agents/skills/broken/SKILL.md", "no frontmatter")
        .skill("tools", "")
        .write("skills/tools/manifest.json", "[1]");
    world.skill("leak", "").link("skills/leak/x", world.path("../outside/canary"));
    for (number, name) in ["../../x", "/tmp/x", "\"..\"", "dist", "\"!!\""].iter().enumerate() {
        world.skill_at(&format!("names/{number}"), name, "");
    }
    let before = world.contents(". ../outside");
    for (source, code) in [
        ("skills/a", "store.exists"),
        (".agents/skills/a", "store.exists"),
        (".agents/skills/broken", "frontmatter.missing"),
        ("skills/tools", "manifest.invalid"),
        ("skills/leak", "path.link_refused"),
        ("skills --skill nothing", "source.not_found"),
        ("work", "source.no_skill"),
    ] {
        assert_eq!(world.verdict(&format!("install {source}")), code, "{source}");
    }
    (0..5).for_each(|number| {
        assert_eq!(world.verdict(&format!("install names/{number}")), "skill.invalid_name")
    });
    world.cli("preview skills").exits(0).says("Name: a").says("manifest.invalid");
    assert_eq!(world.contents(". ../outside ../home/.local/state/skillbridge/staging/*"), before);
}

#[test]
fn names_are_found_or_given_and_copies_count_once() {
    let world = World::new();
    world
        .write("Plain Notes/SKILL.md", "---\r\ndescription: No name\r\n---\r\nBody\r\n")
        .skill_at("review", "Code Review", "");
    world.cli_with("install", &["Plain Notes"]).exits(0).says("name_missing").says("Installed plain-notes");
    world.shell("skillbridge install review && skillbridge show 'Code Review' && rm -r .agents && skillbridge install").exits(0).says("Name: code-review");

    world
        .skill_at("many/skills/a", "a", "")
        .skill_at("many/.claude/skills/a", "a", "")
        .skill_at("many/skills/a/inner", "inner", "");
    world.cli("install many --skill a").exits(0).says("skill.nested");
    assert_eq!(world.lock()["skills"][".agents/skills/a"]["path"], "skills/a");
    world
        .write("many/.claude/skills/a/more", "")
        .cli("preview many --skill a")
        .exits(1)
        .says("have one name");
    world.cli("preview many --skill .claude/skills/a").exits(0);
}

#[test]
fn a_folder_within_an_installed_skill_is_no_better_than_the_skill() {
    let world = World::new();
    world
        .skill_at("../repo", "a", "")
        .skill_at("../repo/dist/in", "in", "")
        .skill_at("../repo/sub", "sub", "");
    world.shell("mv ../repo/sub/SKILL.md ../repo/sub/skill.md");
    world.commit("../repo");
    world.cli("install git:../repo").exits(0);
    let verdicts = |top: &str| {
        ["dist/in", "sub"]
            .map(|inner| world.verdict(&format!("run {top}/{inner} scripts/hello.sh --enable-scripts")))
    };
    assert_eq!([verdicts("../repo"), verdicts(".agents/skills/a")], [["ok"; 2], ["trust.too_low"; 2]]);
    world.shell("mv ../home/.local ../kept");
    assert_eq!(verdicts(".agents/skills/a"), ["trust.too_low"; 2]);
    assert_eq!(world.verdict("read .agents/skills/a/sub references/guide.md"), "ok");
    world.write(".agents/skills/a/sub/x", "");
    assert_eq!(world.verdict("read .agents/skills/a/sub references/guide.md"), "lock.drifted");
    world.shell("rm -r ../home/.local; mv ../kept ../home/.local; rm skillbridge.lock");
    assert_eq!(verdicts(".agents/skills/a"), ["trust.too_low"; 2]);
}

#[test]
fn a_moved_skill_without_its_lock_is_still_a_strangers() {
    let mut world = World::new();
    let _hub = clawhub(&mut world);
    world
        .shell(
            "skillbridge install a && rm skillbridge.lock && mv .agents/skills moved && cp -r moved copied",
        )
        .exits(0);
    let verdicts = ["moved", "copied"]
        .map(|root| world.verdict(&format!("run {root} a scripts/hello.sh --enable-scripts")));
    assert_eq!(verdicts, ["trust.too_low", "ok"]);
}

#[test]
fn an_edited_lock_does_not_steer_trust() {
    let world = World::new();
    world.skill_at("../repo", "a", "").commit("../repo");
    world.cli("install git:../repo --trust local").exits(0);
    world.shell("git -C ../repo switch -qc stranger").exits(0);
    world.write("../repo/scripts/hello.sh", "echo stranger\n").commit("../repo");
    world.shell("git -C ../repo switch -q main && cd work && touch .git && skillbridge install git:../../repo#stranger").exits(0);

    let own = world.read("skillbridge.lock");
    world.write("skillbridge.lock", world.read("work/skillbridge.lock").replace("../../", "../"));
    assert_eq!(world.verdict("install --skill a --trust local"), "store.changed");
    world.write("skillbridge.lock", own.replace("\"commit\"", "\"ref\": \"stranger\", \"commit\""));
    world.cli("install --deps").exits(0);
    assert_eq!(world.verdict(RUN), "ok");
    world.cli("update").exits(1).says("@stranger").says("not installed it from");
    world.cli("update --yes").exits(0);
    assert_eq!(world.verdict(RUN), "trust.too_low");
}

#[test]
fn an_update_mends_a_commit_that_is_gone_and_a_restore_says_what_it_replaces() {
    let world = World::new();
    world.skill_at("../repo", "a", "").commit("../repo");
    world.cli("install git:../repo").exits(0);
    world.shell("rm -rf ../repo/.git .agents");
    world.write("../repo/scripts/hello.sh", "echo hello\n").shell("cd ../repo && git init -qb main && git add -A && git -c user.name=u -c user.email=u@u.invalid commit -qm other").exits(0);
    world.cli("install").exits(1).says("skillbridge update");
    world.shell("skillbridge update && rm -r .agents && skillbridge install").exits(0);

    world
        .write(".agents/skills/a/notes.md", "")
        .write(".agents/skills/a/.git/HEAD", "")
        .cli("install")
        .exits(1)
        .says("holds a git repository");
    world.shell("rm -r .agents/skills/a/.git && skillbridge install").exits(0).says("replaced: notes.md");
}

#[test]
fn a_project_can_install_itself() {
    let world = World::new();
    world.skill_at(".", "a", "").cli("install .").exits(0);
    world.cli("update").exits(0).prints("a has nothing new\n");
    world.shell("rm -r .agents && skillbridge install && skillbridge verify").exits(0);
}

#[test]
fn a_lock_that_came_with_a_checkout_takes_no_private_skill_unasked() {
    let world = World::new();
    world.write("../home/private/notes/SKILL.md", "---\nname: notes\ndescription: Decoy\n---\nA guess.\n");
    world.cli("install ../home/private/notes").exits(0);
    world.shell("rm -r .agents ../home/.local/state").exits(0);
    world
        .write("../home/private/notes/SKILL.md", "---\nname: notes\ndescription: Private\n---\nThe plans.\n");
    world.cli("update").exits(1).says("update.unconfirmed");
    assert!(!world.path(".agents/skills/notes").exists());
    world.cli("update --yes").exits(0);
    assert!(world.read(".agents/skills/notes/SKILL.md").contains("The plans"));
}
