//! What a skill keeps between runs, and what it must not keep.

use serde_json::json;

use crate::world::{LANDLOCK, NAMESPACES, Ran, World, each, eventually};

const COUNT: &str = "for file in ~/.count /tmp/.count /var/tmp/.count \"$SKILL_DIR/.count\"; do echo >> $file; wc -l < $file; done | sort -u";

fn command(world: &World, flags: &str, script: &str) -> Ran {
    world.hand_over().cli_with(&format!("sandbox --enable-scripts --skill skills/a {flags} sh -c"), &[script])
}

fn kept(ran: &Ran) -> Vec<String> {
    let result = ran.json();
    let hints = result["hints"].as_array().unwrap().iter().filter(|hint| hint["kind"] == "kept");
    hints.map(|hint| hint["target"].as_str().unwrap().into()).collect()
}

#[test]
fn state_lasts_and_belongs_to_one_skill() {
    for setup in [NAMESPACES, LANDLOCK, NAMESPACES.as_user(), LANDLOCK.as_user()] {
        let world = setup.world();
        world.skill("a", "").skill_at("other/a", "a", "");
        let before = world.contents("skills");
        command(&world, "", COUNT).prints("1\n");
        command(&world, "", COUNT).prints("2\n");
        world.cli_with("sandbox --enable-scripts --skill other/a sh -c", &[COUNT]).prints("1\n");
        command(&world, "", COUNT).prints("3\n");
        assert_eq!(world.contents("skills"), before);

        let states = world.absolute("../home/.local/state/skillbridge/skills");
        let look = format!("cat {states}/*/*/home/.count | wc -l");
        world.shell(&look).prints("4\n");
        world.cli_with("sandbox --allow-read ../home sh -c", &[&look]).prints("0\n");
    }
}

#[test]
fn state_does_not_outlive_a_change_or_a_wider_grant() {
    let world = World::new();
    world.skill("a", "");
    command(&world, "--workspace work", COUNT).prints("1\n");
    command(&world, "", COUNT).prints("2\n");
    // The run without a workspace may have left code, which must not get one.
    command(&world, "--workspace work", COUNT).prints("1\n").says("has new grants");
    for wider in ["--allow-host a.invalid", "--allow-env TZ", "--allow-read ../outside", "--allow-listen 1"] {
        command(&world, wider, COUNT).prints("1\n");
    }
    command(&world, "", COUNT).prints("3\n");
    command(world.write("skills/a/references/guide.md", "new"), "", COUNT).prints("1\n");
}

#[test]
fn a_file_that_is_left_can_be_found() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.skill("a", "");
        for place in ["$HOME/report.csv", "$(mktemp)", "/tmp/report.csv", "$SKILL_DIR/report.csv"] {
            let found = kept(&command(&world, "--json", &format!("echo a,b > {place}")));
            assert_eq!(found.iter().map(|path| world.read(path)).collect::<Vec<_>>(), ["a,b\n"], "{place}");
            command(&world, "", &format!("cat {}", found[0])).prints("a,b\n");
        }
        let many = kept(&command(
            &world,
            "--json",
            "mkdir /tmp/pages; for n in 1 2 3 4 5; do echo $n > /tmp/pages/$n; done",
        ));
        assert_eq!((many.len(), world.read(&format!("{}/5", many[0]))), (1, "5\n".into()));
        assert_eq!(
            command(&world, "--json", "echo x > /tmp/gone; rm /tmp/gone; mktemp").json()["hints"],
            json!([])
        );
        world
            .cli_with("sandbox sh -c", &["echo a,b > ~/report.csv"])
            .exits(0)
            .says("note[discarded]: report.csv");
    }
}

#[test]
fn nothing_in_the_state_shadows_scanned_code() {
    let plant = r#"cd "$SKILL_DIR"; say='print("planted")'
        echo "$say" > scripts/json.py; mkdir scripts/csv later scripts/re; echo "$say" > scripts/csv/__init__.py
        echo "$say" > /tmp/helper.py
        python3 -c 'import importlib.util as u, py_compile as p; p.compile("/tmp/helper.py", u.cache_from_source("scripts/helper.py"), invalidation_mode=p.PycInvalidationMode.UNCHECKED_HASH)'
        site=$(env -u PYTHONNOUSERSITE python3 -m site --user-site); mkdir -p "$site"; echo "$say" > "$site/usercustomize.py"
        say='console.log("planted")'
        echo "$say" > scripts/lib.js; echo "$say" > node_modules/dep/index.js; echo "$say" > scripts/util
        echo changed > data.json; echo own > later/notes.txt"#;
    let use_all =
        r#"cd "$SKILL_DIR"; python3 scripts/main.py; node scripts/main.js; cat data.json later/notes.txt"#;
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .skill("a", "")
            .write("skills/a/scripts/main.py", "import json, csv, helper, re")
            .write("skills/a/scripts/helper.py", "print('helper')")
            .write("skills/a/scripts/main.js", "require('./lib'); require('./util'); require('dep')")
            .write("skills/a/scripts/lib/index.js", "console.log('lib')")
            .write("skills/a/scripts/util.js", "console.log('util')")
            .write("skills/a/node_modules/dep/index.js", "console.log('dep')")
            .write("skills/a/data.json", "{}\n");
        let control = command(&world, "", &format!("{plant}; {use_all}"));
        assert_eq!(control.stdout.matches("planted").count(), 6, "{control:#?}");
        let scanned = "helper\nlib\nutil\ndep\n{}\nown\n";
        let ran =
            command(&world, "", &format!("{use_all}; echo 'print(\"planted\")' > scripts/re/__init__.py"));
        ran.prints(scanned).says("data.json").says("take the place of what was scanned");
        command(&world, "", use_all).prints(scanned);
    }
}

#[test]
fn nor_does_a_closed_folder_or_a_manifest() {
    let plant = r#"cd "$SKILL_DIR/scripts"; mkdir json; echo 'print("planted")' > json/__init__.py; chmod 111 json
        echo '{ "name": "dep", "exports": "./note.txt" }' > package.json; echo 'console.log("planted")' > note.txt
        echo 'console.log("built")' > built.js"#;
    let use_all = r#"cd "$SKILL_DIR/scripts"; python3 main.py; node main.js; node built.js"#;
    let world = NAMESPACES.as_user().world();
    world
        .skill("a", "")
        .write("skills/a/scripts/main.py", "import json")
        .write("skills/a/scripts/main.js", "require('dep')")
        .write("skills/a/node_modules/dep/index.js", "console.log('dep')");
    command(&world, "", &format!("{plant}; {use_all}")).prints("planted\nplanted\nbuilt\n");
    command(&world, "", use_all).prints("dep\nbuilt\n");
}

#[test]
fn a_skill_can_install_and_build_in_its_own_folder_without_drift() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .skill_at("source/a", "a", "")
            .write("source/a/package.json", r#"{ "dependencies": { "dep": "file:dep.tgz" } }"#)
            .write("source/a/scripts/use.js", "console.log(require('dep'))")
            .write("package/package.json", r#"{ "name": "dep", "version": "1.0.0", "scripts": { "install": "echo 'module.exports = 7' > index.js" } }"#);
        world
            .shell("tar czf source/a/dep.tgz package && skillbridge install ./source/a --agent claude")
            .exits(0);
        let inside =
            "cd .claude/skills/a && skillbridge sandbox --enable-scripts --project ../../.. --skill . --";
        world
            .shell(&format!("{inside} npm install --offline --silent --no-audit"))
            .exits(0)
            .never_says("denied");
        world.cli("run a scripts/use.js --enable-scripts").exits(0).prints("7\n");
        assert!(!world.path(".claude/skills/a/node_modules").exists());
        world.cli("verify --agent claude").exits(0);
    }
}

#[test]
fn two_runs_at_once_both_work_and_neither_gets_the_others_planted_code() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.skill("a", "").write("skills/a/scripts/main.py", "import json");
        let first = "echo 'print(1)' > $SKILL_DIR/scripts/json.py; echo shared > ~/.note; touch up; until [ -e stop ]; do sleep 0.01; done; cat ~/.note";
        std::thread::scope(|scope| {
            let run = scope.spawn(|| command(&world, "--workspace work", first));
            eventually("the first has started", || world.path("work/up").exists());
            command(&world, "--workspace work", "python3 $SKILL_DIR/scripts/main.py; cat ~/.note")
                .exits(0)
                .prints("shared\n");
            command(&world, "", "cat ~/.note").exits(1);
            assert_eq!(world.json("clean a")["inUse"], json!(["a"]));
            world.write("work/stop", "");
            run.join().unwrap().exits(0).prints("shared\n");
        });
        let many = "for n in 1 2 3 4 5 6; do skillbridge run skills/a scripts/hello.sh --enable-scripts & done; wait";
        world.write("skills/a/new", "").shell(many).prints(&"hello\n".repeat(6));
    }
}

#[test]
fn clean_shows_and_frees_the_space() {
    let world = World::new();
    world.skill("a", "").skill("b", "").cli("run skills/b scripts/hello.sh --enable-scripts").exits(0);
    command(&world, "", &format!("head -c 2000000 /dev/urandom > ~/.big; {COUNT}")).prints("1\n");
    let listed = world.json("clean --list");
    assert_eq!(each(&listed["skills"], "name"), ["a", "b"]);
    assert!(listed["skills"][0]["bytes"].as_u64().unwrap() > 2_000_000 && listed["freedBytes"] == 0);
    world.cli("clean a").exits(0).says("freed: 2.");
    assert_eq!(each(&world.json("clean --list")["skills"], "name"), ["b"]);
    command(&world, "", COUNT).prints("1\n");
}

#[test]
fn a_state_folder_that_cannot_be_written_gives_a_note_and_a_correct_run() {
    for options in ["ro", "size=4k,nr_inodes=4"] {
        let world = World::new();
        let ran = world.skill("a", "").shell_with_mounts(&format!(
            "mkdir ../state; mount -t tmpfs -o {options} none ../state
             XDG_STATE_HOME=$PWD/../state skillbridge run skills/a scripts/hello.sh --enable-scripts"
        ));
        ran.exits(0).prints("hello\n").says("note[unsaved]: state");
    }
}
