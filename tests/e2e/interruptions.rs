//! A command that is killed, that fails halfway, or that is not alone. strace stops the real binary at each system call that changes a file.

use std::process::Stdio;

use crate::world::{BINARY, Ran, STORE, World};

/// strace counts each call for itself. Those that this architecture lacks are marked.
const CHANGES: &str = "?rename ?renameat renameat2 ?mkdir ?mkdirat ?unlink unlinkat fsync fdatasync";

/// `a` and `b` are in a registry's store, and their source has moved on.
fn outdated() -> World {
    let world = World::new();
    let skill = |name: &str, body: &str| {
        world.write(
            &format!("skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: d\n---\n{body}"),
        )
    };
    for name in ["a", "b", "c"] {
        skill(name, "old");
    }
    world.write(".agents/skills/registry.json", "[]").cli("install skills/a --trust community").exits(0);
    skill("a", "new");
    world.shell("mkdir ../kept && cp -a ../project ../home ../kept").exits(0);
    world
}

/// All that tells the old state from the new, as the next command finds it.
fn state(world: &World) -> String {
    let listed = world.json("list");
    let skills = listed["skills"].as_array().unwrap().iter().map(|skill| {
        format!("{} {} {} {}\n", skill["name"], skill["status"], skill["source"], skill["skill"]["trust"])
    });
    let registered = world.shell("grep '^    \"name\"' .agents/skills/registry.json").stdout;
    skills.collect::<String>() + &registered + &world.contents(".agents/skills/*/ skillbridge.lock")
}

fn at_every_step(command: &str, fault: &str) {
    let world = outdated();
    let reset = || {
        world.shell("rm -rf .agents skillbridge.lock ../home/.local; cp -a ../kept/project/. .; cp -a ../kept/home ..").exits(0).code
    };
    let old = state(&world);
    world.cli(command).exits(0);
    let (new, mut seen) = (state(&world), [0, 0]);
    assert_ne!(old, new);
    for call in CHANGES.split(' ') {
        for step in 1.. {
            reset();
            let flags = [
                "-o",
                "../trace",
                "-e",
                &format!("trace={call}"),
                "-e",
                &format!("inject={call}:{fault}:when={step}"),
                BINARY,
            ];
            let ran = Ran::of(world.command("strace").args(flags).args(command.split(' ')));
            if !["INJECTED", "SIGKILL"].iter().any(|mark| world.read("../trace").contains(mark)) {
                ran.exits(0);
                break;
            }
            // The gate, which finishes nothing, already finds a whole skill with the trust that it was given.
            let gate = world.json("scan .agents/skills");
            let a = gate["skills"].as_array().unwrap().iter().find(|skill| skill["id"] == "a");
            assert!(
                a.is_none_or(
                    |a| a["trust"] == "community" && world.verdict("read .agents/skills a SKILL.md") == "ok"
                ),
                "{call} {step}: {gate}"
            );
            let now = state(&world);
            match ran.code {
                None => assert!(now == old || now == new, "{call} {step}: {now}"),
                Some(code) => assert_eq!(&now, if code == 0 { &new } else { &old }, "{call} {step}: {ran:?}"),
            }
            seen[usize::from(now == new)] += 1;
        }
    }
    assert!(seen[0] > 2 && seen[1] > 2, "{seen:?}");
}

#[test]
fn a_killed_install_leaves_the_old_state_or_the_new() {
    at_every_step("install skills --skill b --skill c --trust community", "signal=KILL");
}

#[test]
fn a_killed_update_leaves_the_old_state_or_the_new() {
    at_every_step("update", "signal=KILL");
}

#[test]
fn a_killed_uninstall_leaves_the_old_state_or_the_new() {
    at_every_step("uninstall a", "signal=KILL");
}

#[test]
fn an_update_on_a_full_disk_is_whole_or_taken_back() {
    at_every_step("update", "error=ENOSPC");
}

#[test]
fn commands_at_once_all_end_correctly() {
    let world = outdated();
    (0..6).for_each(|number| _ = world.skill(&format!("s{number}"), ""));
    let commands = (0..6)
        .map(|number| format!("install skills/s{number}"))
        .chain(["install skills/b", "install skills/b", "update a", "update a"].map(Into::into));
    let start = |command: String| {
        world
            .command(BINARY)
            .args(command.split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let started: Vec<_> = commands.map(start).collect();
    let failed: Vec<_> = started
        .into_iter()
        .map(|child| child.wait_with_output().unwrap())
        .filter(|ended| !ended.status.success())
        .collect();
    assert!(
        failed.len() == 1 && String::from_utf8_lossy(&failed[0].stderr).contains("`b` already exists"),
        "{failed:?}"
    );
    world.cli("verify").exits(0).says("8 skills as locked");
    assert_eq!(world.read(".agents/skills/registry.json").matches("rootPath").count(), 8);
    assert!(
        world.read(".agents/skills/a/SKILL.md").ends_with("new")
            && !world.contents(STORE).contains("staging")
    );
}

#[test]
fn finishing_a_killed_command_destroys_nothing_and_forgets_nothing() {
    let mut seen = [0, 0];
    for step in 1.. {
        let world = World::new();
        world.skill_at("../repo", "a", "").commit("../repo");
        let kill = format!("inject=?renameat,renameat2:signal=KILL:when={step}");
        if Ran::of(
            world.command("strace").args(["-o", "../trace", "-e", &kill, BINARY, "install", "git:../repo"]),
        )
        .code
            == Some(0)
        {
            break;
        }
        let staged = world.shell("for copy in .agents/skills/.skillbridge-staging/*/new; do skillbridge run $copy scripts/hello.sh --enable-scripts; done");
        assert_eq!(staged.stdout, "");
        let has_moved = world.path(".agents/skills/a").exists();
        world.write(".agents/skills/a/notes.txt", "mine");
        let listed = &world.json("list")["skills"][0];
        assert_eq!(world.read(".agents/skills/a/notes.txt"), "mine");
        assert!(
            !has_moved || (listed["status"] == "drifted" && listed["skill"]["trust"] == "community"),
            "{listed}"
        );
        seen[usize::from(has_moved)] += 1;
    }
    assert!(seen[0] > 0 && seen[1] > 0, "{seen:?}");
}

#[test]
fn several_users_of_one_project_take_turns_too() {
    let world = World::new();
    (0..6).for_each(|number| _ = world.skill(&format!("s{number}"), ""));
    world.shell("for n in 0 1 2 3 4 5; do (export XDG_STATE_HOME=$HOME/$n; skillbridge install skills/s$n) & done; wait").never_says("error");
    world.cli("verify").exits(0).says("6 skills as locked");
}
