//! `allow`, and the refusals that lead to it.

use serde_json::json;

use crate::hooks::{denied, shell};
use crate::network::Server;
use crate::world::{CANARY, Ran, World, each};

const POLICY: &str = "../home/.config/skillbridge/policy.yaml";

/// Runs the command that a refusal proposes.
fn follow(world: &World, refusal: &Ran) -> Ran {
    let line = refusal
        .stderr
        .lines()
        .find(|line| line.starts_with("to allow"))
        .unwrap_or_else(|| panic!("{refusal:#?}"));
    world.shell(line.split('`').nth(1).unwrap())
}

fn on_a_terminal(world: &World, command: &str, answers: &str) -> Ran {
    world.shell(&format!("printf '{answers}' | script -qec '{} {command}' /dev/null", crate::world::BINARY))
}

fn installed_from_git(world: &World) {
    world
        .skill_at("../source/forms", "forms", "")
        .write("../source/forms/references/guide.md", "```python\nimport tides\n```\n")
        .write(
            "../source/forms/scripts/fill.py",
            "import sys\nimport tides\nopen(sys.argv[2], 'w').write(open(sys.argv[1]).read() + tides.WORD)",
        )
        .write("form.txt", "name: ");
    world.commit("../source");
    world
        .cli(&format!("install file://{}", world.absolute("../source")))
        .exits(0)
        .says("skillbridge allow forms");
}

#[test]
fn the_first_refusal_lists_every_obstacle_and_one_command_supplies_them() {
    let mut world = World::new();
    let _index = crate::dependencies::index(&mut world, String::new());
    installed_from_git(&world);
    let run = "run forms scripts/fill.py -- form.txt filled.txt";
    assert_eq!(
        each(&world.json("run forms scripts/fill.py")["decision"]["also"], "code"),
        ["scripts.disabled"]
    );
    let refusal = world.cli(run);
    refusal
        .says("denied[trust.too_low]")
        .says("also[scripts.disabled]")
        .says("package tides")
        .says("read and write");
    follow(&world, &refusal).exits(0);
    world.cli(run).exits(0).never_says("denied");
    assert_eq!(world.read("filled.txt"), "name: tides");
    assert_eq!(world.skill("b", "").verdict("run skills/b scripts/hello.sh"), "scripts.disabled");
    world.cli("allow forms").exits(0).says("lacks nothing");
}

#[test]
fn from_install_to_a_result_takes_three_commands() {
    let mut world = World::new();
    let _index = crate::dependencies::index(&mut world, String::new());
    installed_from_git(&world);
    on_a_terminal(&world, "allow forms", "y\\ny\\ny\\ny\\n").exits(0);
    world.cli("run forms scripts/fill.py -- form.txt filled.txt").exits(0);
    assert_eq!(world.read("filled.txt"), "name: tides");
}

#[test]
fn a_refused_host_is_one_command_away_and_only_what_is_named_is_granted() {
    let (world, wanted, other) = (World::new(), Server::start("wanted"), Server::start("other"));
    world.user("# Mine\nscripts: { enabled: true }\n");
    let script = format!(
        "for host in {} {}; do curl -fs --noproxy '' http://$host/; done",
        wanted.host(),
        other.host()
    );
    world.run("x.sh", &script, "").says("denied[host]");
    let before = world.read(POLICY);
    world
        .cli("allow")
        .exits(1)
        .says(&wanted.host())
        .says(&other.host())
        .says("to allow: skillbridge allow a --allow-host");
    assert_eq!(world.read(POLICY), before);

    world.cli(&format!("allow a --allow-host {}", wanted.host())).exits(0);
    let ran = world.run("x.sh", &script, "");
    assert!(ran.stdout.starts_with("wanted") && !ran.stdout.contains("other"));
    assert!(world.read(POLICY).starts_with(&before));

    on_a_terminal(&world, "allow", "n\\n").exits(1);
    assert!(!world.read(POLICY).contains(&other.host()));
    on_a_terminal(&world, "allow", "y\\n").exits(0);
    world.run("x.sh", &script, "").exits(0).never_says("denied");

    // The same bytes elsewhere are another skill.
    world.shell("cp -r skills/a copy").exits(0);
    world.cli("run copy scripts/x.sh").says("denied[host]");
    world.cli("allow a").says(&format!("a in {}", world.absolute("copy")));
    world.run("x.sh", "curl -s https://a.invalid", "").says("denied[host]");
    assert_eq!(world.verdict("allow a --enable-scripts"), "skill.ambiguous");
}

#[test]
fn a_grant_lapses_with_the_skill_and_can_be_carried_over() {
    let world = World::new();
    world.write("../data/in.txt", "data\n").skill("a", "");
    let script = format!("cat {}", world.absolute("../data/in.txt"));
    follow(&world, &world.run("x.sh", &script, "")).exits(0);
    world.run("x.sh", &script, "").prints("data\n");

    let changed = format!("{script}\ntrue || curl https://new.example.invalid");
    world.run("x.sh", &changed, "").prints("").says("skillbridge allow");
    let offer = world.json("allow skills/a");
    assert_eq!((&offer["ok"], each(&offer["lapsed"], "kind")), (&json!(false), vec!["read"]));
    world.cli("allow skills/a --allow-host b.invalid").exits(0);
    world.run("x.sh", &changed, "").prints("");
    let shown = world.cli("allow skills/a --carry-over");
    shown.exits(0).says("changed scripts/x.sh").says("now uses the host new.example.invalid");
    world.run("x.sh", &changed, "").prints("data\n");
    assert_eq!(world.read(POLICY).matches("digest").count(), 1);
}

#[test]
fn it_obeys_ceilings_and_never_offers_a_sensitive_path() {
    let mut world = World::new();
    world
        .write("../home/.ssh/id_rsa", CANARY)
        .write("../home/.bashrc", "")
        .write("../data/.env", CANARY)
        .write("../data/.git/hooks/x", "");
    let home = world.absolute("../home");
    let data = world.absolute("../data");
    let script = format!(
        "cat {home}/.s*/id_* {home}/.bashrc {data}/.env; ls {home}; touch {home}/new {data}/.git/hooks/new; curl -s https://a.invalid"
    );
    world.organisation("ceiling: { hosts: [b.invalid], trust: community, listen: [] }\ntrust: { minimumTrustForScripts: community }");
    world.run("x.sh", script.replace("/.s*/id_*", "/notes"), "").says("denied[").never_says("to allow");
    assert_eq!(
        world.json("allow skills/a")["refused"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|want| want["kind"] == "read" || want["kind"] == "host")
            .count(),
        0
    );
    for flag in [
        "--allow-host a.invalid",
        "--trust local",
        "--allow-listen 8000",
        "--allow-read ../home/.ssh",
        "--allow-read ../home",
        "--allow-write ../home/.bashrc",
        "--allow-write ../data/.git/hooks",
        "--allow-write /usr/share/doc",
        "--allow-write ../home/.cache/skillbridge/namespaces",
        "--allow-env LD_PRELOAD",
    ] {
        assert_eq!(world.verdict(&format!("allow skills/a {flag}")), "grant.invalid", "{flag}");
    }
    assert!(!world.path(POLICY).exists());
    world.cli("allow skills/a --allow-host b.invalid --allow-env API_TOKEN").exits(0);
    assert!(world.read(POLICY).contains(r#"secrets: [{"name":"API_TOKEN","hosts":["#));

    world.organisation("scripts: { enabled: false }");
    assert_eq!(world.verdict("allow skills/a --enable-scripts"), "grant.invalid");
    world
        .user("skills: { a: { path: '/**', enableScripts: true } }")
        .cli("run skills/a scripts/hello.sh")
        .says("scripts.disabled");
}

#[test]
fn neither_a_model_nor_a_sandbox_can_run_it() {
    let world = World::new();
    world.skill("a", "");
    for command in [
        "skillbridge allow", "skillbridge --json allow a --enable-scripts",
        "yes | nohup skillbridge allow a", "skillbridge clean",
    ] {
        denied(shell(&world, "claude", "", command), "user");
    }
    let inside = format!(
        "sandbox --workspace . --allow-read {0} {0} allow skills/a --enable-scripts",
        crate::world::BINARY
    );
    world.cli(&inside).says("cannot be run from a sandbox");
    assert!(!world.path(POLICY).exists());
    world.cli("allow skills/a --enable-scripts").exits(0);
    world.cli("run skills/a scripts/hello.sh").prints("hello\n");
}
