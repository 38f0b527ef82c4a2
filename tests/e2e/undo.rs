//! What a run changed, and putting that back.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::world::{BINARY, CANARY, LANDLOCK, NAMESPACES, Ran, World, each, eventually};

const OPERATIONS: &str = include_str!("scripts/random_operations.py");

fn sandbox(world: &World, script: &str) -> Ran {
    world.cli_with("sandbox --json --workspace work sh -c", &[script])
}

/// Every path in a folder, with its type, mode, bytes and other names.
fn tree(world: &World, folder: &str) -> String {
    world.write("../readable/operations.py", OPERATIONS);
    world
        .shell(&format!("cd {folder} && python3 -IS ../../readable/operations.py 0 tree"))
        .exits(0)
        .stdout
        .clone()
}

fn changes(world: &World, result: &Value) -> Vec<String> {
    let (kinds, paths) = (each(&result["changes"], "change"), each(&result["changes"], "path"));
    kinds
        .iter()
        .zip(paths)
        .map(|(kind, path)| format!("{kind} {}", path.replace(&world.absolute("work/"), "")))
        .collect()
}

#[test]
fn random_operations_come_out_the_same_confined_and_are_undone() {
    let seeds = std::env::var("SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        // The sandbox takes root's powers away, so only an ordinary user gets the same errors in it.
        let world = [NAMESPACES, LANDLOCK][seed % 2].as_user().world();
        world.write("../readable/operations.py", OPERATIONS).hand_over();
        let operations = |seed: usize| format!("python3 -IS ../../readable/operations.py {seed} 400");
        world
            .shell(&format!("(cd work && {0}); mkdir free && cd free && {0}", operations(seed + 1_000_000)))
            .exits(0);
        let first = tree(&world, "work");

        let free = world.shell(&format!("cd free && {}", operations(seed)));
        let confined =
            world.cli(&format!("sandbox --workspace work --allow-read ../readable {}", operations(seed)));
        let mut steps = free.exits(0).stdout.lines().zip(confined.exits(0).stdout.lines());
        assert_eq!(steps.find(|(free, confined)| free != confined), None, "seed {seed}");
        assert_eq!(confined.stderr, "", "seed {seed}");
        let last = tree(&world, "work");
        assert_eq!(last, tree(&world, "free"), "seed {seed}");
        assert_ne!(last, first, "seed {seed}");

        world.cli("undo --yes").exits(0);
        assert_eq!(tree(&world, "work"), first, "seed {seed}");
    }
}

#[test]
fn a_result_lists_the_changes_and_undo_shows_them_before_it_acts() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.write("work/edited", "one\ntwo\n").executable("work/removed", "x").write("work/same", "same\n");
        let first = tree(&world, "work");
        let script = "sed -i s/two/three/ edited; rm removed; echo same > same; mkdir new; ln -s edited new/link; touch t; rm t";
        let result = sandbox(&world, script).exits(0).json();
        assert_eq!(
            changes(&world, &result),
            ["modified edited", "created new", "created new/link", "removed removed"]
        );
        assert_eq!(result["changesOmitted"], 0);

        let last = tree(&world, "work");
        world
            .cli("undo --list")
            .exits(0)
            .says("modified  work/edited")
            .says(result["undoId"].as_str().unwrap());
        world.cli("undo --diff --yes").exits(0).says("-two\n+three\n");
        world.cli("undo").exits(2).says("removed   work/removed").says("--yes");
        assert_eq!(each(&world.json("undo --list")["changes"], "status"), ["pending"; 4]);
        assert_eq!(tree(&world, "work"), last);

        world.shell("cd work && skillbridge undo --yes").exits(0).says("restored: 4 paths");
        assert_eq!(tree(&world, "work"), first);
        world.write("work/edited", "one\nthree\n").cli("undo --yes").exits(0).says("already been put back");
        assert_eq!(world.read("work/edited"), "one\nthree\n");
    }
}

#[test]
fn the_list_is_bounded_and_undo_is_not() {
    let world = World::new();
    let result =
        sandbox(&world, "mkdir -p node_modules/p; cd node_modules/p; touch $(seq 300) ../../z").json();
    assert_eq!((changes(&world, &result).len(), &result["changesOmitted"]), (100, &json!(203)));
    assert_eq!(changes(&world, &result)[0], "created z");
    world.cli("undo --yes").exits(0);
    assert_eq!(tree(&world, "work"), "");
}

#[test]
fn runs_are_found_by_folder_or_by_id_and_are_undone_one_by_one() {
    let world = World::new();
    world.write("work/a", "0").write("other/x", "");
    world.cli("undo --yes").exits(1).says("undo.not_found");
    let first = sandbox(&world, "mv a b").json();
    sandbox(&world, "rm b");
    assert_eq!(sandbox(&world, "true").json()["undoId"], Value::Null);
    world.shell("cd other && skillbridge undo --yes").says("undo.not_found");
    world.cli("undo ../../x --yes").says("undo.not_found");

    assert_eq!(world.json("undo --yes")["earlier"][0]["id"], first["undoId"]);
    assert_eq!(world.read("work/b"), "0");
    world.shell(&format!("cd other && skillbridge undo -y {}", first["undoId"])).exits(0);
    assert_eq!(world.contents("work").lines().count(), 2);
    assert_eq!(world.read("work/a"), "0");
}

#[test]
fn what_was_edited_since_stays() {
    let world = World::new();
    for name in ["modified", "removed", "moved", "blocked", "plain"] {
        world.write(&format!("work/{name}"), "old");
    }
    let script = "echo run | tee modified created plain; rm removed; mv moved there; mv blocked away; mkdir folder; touch folder/x";
    sandbox(&world, script).exits(0);
    let edited = ["modified", "created", "removed", "there", "blocked", "folder/mine"];
    // They keep the size, and as far as a coarse clock can tell the time, that the run left.
    edited.iter().for_each(|name| _ = world.write(&format!("work/{name}"), "own\n"));
    world
        .cli("undo --yes")
        .exits(1)
        .says("kept: work/modified: it was edited since")
        .says("work/folder: it holds files");
    assert!(edited.iter().all(|name| world.read(&format!("work/{name}")) == "own\n"));
    assert_eq!([world.read("work/plain"), world.read("work/away")], ["old", "old"]);
    assert!(!world.path("work/folder/x").exists());
}

#[test]
fn no_link_is_followed() {
    let world = World::new();
    world.write("work/folder/canary", "old").write("work/file", "old").write("work/replaced/canary", "old");
    let outside = world.absolute("../outside");
    sandbox(&world, &format!("rm -r folder/canary replaced; echo new > file; ln -s {outside} replaced"))
        .exits(0);
    world
        .shell(&format!("cd work; rm -r folder file; ln -s {outside} folder; ln -s {outside}/canary file"))
        .exits(0);
    world.cli("undo --yes").exits(1).says("kept: work/file").says("kept: work/folder/canary");
    assert_eq!([world.read("../outside/canary"), world.read("work/replaced/canary")], [CANARY, "old"]);
}

#[test]
fn locked_folders_are_opened_up() {
    let world = LANDLOCK.as_user().world();
    world.write("work/a/b/edited", "old").write("work/a/b/moved", "old").hand_over();
    let first = tree(&world, "work");
    sandbox(
        &world,
        "echo new > a/b/edited; mkdir -p n/m; mv a/b/moved n/m; chmod 0 a/b/edited n/m n a/b a; chmod 500 .",
    )
    .exits(0);
    world.cli("undo --yes").exits(0);
    assert_eq!(tree(&world, "work"), first);
}

#[test]
fn a_grant_of_one_file_is_undone() {
    let world = World::new();
    world.write("notes", "old");
    world
        .cli_with("sandbox --allow-write notes sh -c", &[&format!("echo new > {}", world.absolute("notes"))])
        .exits(0);
    assert_eq!(world.read("notes"), "new\n");
    world.cli("undo --yes").exits(0);
    assert_eq!(world.read("notes"), "old");
}

#[test]
fn a_killed_run_is_undone_and_its_refusals_are_on_record() {
    for (setup, victims) in [(NAMESPACES, "$0"), (LANDLOCK, "$0"), (NAMESPACES, "$(pgrep -P $0) $0")] {
        let world = setup.world();
        world.write("work/edited", "old").write("work/removed", "old");
        let first = tree(&world, "work");
        let script = "echo new > edited; rm removed; touch .mcp.json 2>/dev/null; echo ready; sleep 600";
        let mut command = world.command(BINARY);
        command.args(["sandbox", "--workspace", "work", "sh", "-c", script]).stdout(Stdio::piped());
        let mut gateway = command.spawn().unwrap();
        std::io::Read::read_exact(gateway.stdout.as_mut().unwrap(), &mut [0; 6]).unwrap();
        world.cli("undo --yes").says("undo.running");

        let kill = format!("kill -STOP {victims}; kill -KILL {victims}");
        Ran::of(world.command("sh").args(["-c", &kill, &gateway.id().to_string()])).exits(0);
        gateway.wait().unwrap();
        eventually("the run has ended", || world.cli("undo --list").code == Some(0));
        world.cli("undo --yes").exits(0);
        assert_eq!(tree(&world, "work"), first);
        let log = world.read("../home/.local/state/skillbridge/default-audit.jsonl");
        assert!(log.lines().any(|line| line.contains(".mcp.json") && line.contains("\"deny\"")), "{log}");
    }
}

#[test]
fn an_undo_that_is_killed_at_any_step_can_be_repeated() {
    let script = "echo new > edited; rm removed; mv folder moved; echo more >> moved/one; mkdir removed; touch removed/x; \
                  mv a t; mv b a; mv t b; chmod 600 a; ln -sf b link";
    for call in ["linkat", "renameat,renameat2", "unlinkat", "mkdirat", "copy_file_range", "chmod,fchmodat"] {
        for count in 1.. {
            let world = World::new();
            for name in ["edited", "removed", "folder/one", "folder/two", "a", "b"] {
                world.write(&format!("work/{name}"), name);
            }
            let first = tree(world.link("work/link", "a"), "work");
            sandbox(&world, script).exits(0);
            let killed = format!(
                "strace -o /dev/null -e inject={call}:signal=KILL:when={count} {BINARY:?} undo --yes"
            );
            let was_killed = world.shell(&killed).code != Some(0);
            world.cli("undo --yes").exits(0);
            assert_eq!(tree(&world, "work"), first, "{call} {count}");
            if !was_killed {
                assert!(count > 1, "{call}");
                break;
            }
        }
    }
}

#[test]
fn past_the_bound_the_result_says_what_cannot_be_put_back() {
    let world = World::new();
    world.user("workspace: { undoMb: 1 }").write("work/small", "old");
    world.write("work/big", vec![1; 2 << 20]).write("work/moved", vec![2; 2 << 20]);
    let result = sandbox(&world, "echo new | tee big small; mv moved there").exits(0).json();
    assert_eq!(each(&result["hints"], "target"), ["workspace.undoMb"]);
    world.cli("undo --yes").exits(1).says("kept: work/big: its old bytes were not saved");
    assert_eq!((world.read("work/small").len(), world.read("work/moved").len()), (3, 2 << 20));
}

#[test]
fn an_unapproved_project_cannot_lower_the_bound() {
    let world = World::new();
    world.write(".skillbridge/policy.yaml", "workspace: { undoMb: 1 }").write("work/big", vec![1; 2 << 20]);
    assert_eq!(sandbox(&world, "touch -c big; echo x >> big").json()["hints"], json!([]));
    assert_eq!(each(&sandbox(world.approve(), "rm big").json()["hints"], "kind"), ["unsaved"]);
}

#[test]
fn old_journals_are_removed_and_no_run_can_read_them() {
    let world = World::new();
    world.write("work/a", CANARY);
    let id = sandbox(&world, "rm a").json()["undoId"].as_str().unwrap().to_owned();
    let journal = world.absolute(&format!("../home/.local/state/skillbridge/undo/{id}"));
    world.shell(&format!("cat {journal}/*")).says(CANARY);
    world.cli_with("sandbox --allow-read ../home sh -c", &[&format!("cat {journal}/*")]).never_says(CANARY);
    world.shell(&format!("touch -d '8 days ago' {journal}/*")).exits(0);
    sandbox(&world, "touch b");
    assert!(!std::path::Path::new(&journal).exists());
}

#[test]
fn a_change_whose_old_bytes_do_not_fit_on_the_disk_is_refused() {
    let world = LANDLOCK.world();
    world.write("work/big", vec![1; 2 << 20]).write("work/small", "old").write("../state/x", "");
    let script = "mount -t tmpfs -o size=1m none ../state && export XDG_STATE_HOME=$PWD/../state
        skillbridge sandbox --workspace work sh -c 'echo new > big; rm big; echo new > small'";
    world.shell_with_mounts(script).says("No space left").says("could not be saved for `undo`");
    assert_eq!((world.read("work/big").len(), world.read("work/small")), (2 << 20, "new\n".into()));
}

#[test]
fn without_a_state_folder_the_changes_are_still_listed() {
    let mut world = World::new();
    world.set_env("XDG_STATE_HOME", &world.absolute("../outside/canary"));
    let result = sandbox(&world, "touch a").exits(0).json();
    assert_eq!(
        (changes(&world, &result), each(&result["hints"], "kind")),
        (vec!["created a".into()], vec!["unsaved"])
    );
}

#[test]
fn a_workspace_that_is_renamed_under_the_run_stays_guarded() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.write("work/.env", CANARY).write("work/file", "old");
        let script = "echo new > file; touch up; until [ -e go ]; do sleep 0.01; done; cat .env; touch .mcp.json; echo done";
        std::thread::scope(|scope| {
            let run = scope.spawn(|| sandbox(&world, script));
            eventually("it has started", || world.path("work/up").exists());
            world.shell("mv work moved; mkdir work; touch moved/go").exits(0);
            run.join().unwrap().says("done").never_says(CANARY);
        });
        assert!(!world.path("moved/.mcp.json").exists());
        world.cli("undo --yes").says("undo.moved");
        world.shell("rmdir work; mv moved work; skillbridge undo --yes").exits(0);
        assert_eq!(world.read("work/file"), "old");
    }
}

#[test]
fn deep_nesting_and_pipes_end_well() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world.fifo("work/old");
        let first = tree(&world, "work");
        let pipes = "mkfifo new; cat new & echo through > new; wait; (sleep 0.1; cat old) & echo back > old; wait; rm old";
        assert_eq!(sandbox(&world, pipes).exits(0).json()["stdout"], "through\nback\n");
        world.cli("undo --yes").exits(0);
        let nest = "import os\nwhile True: os.mkdir('d' * 20); os.chdir('d' * 20)";
        world.run("x.py", nest, "--workspace work").exits(1).says("File name too long");
        world.cli("undo --yes").exits(0);
        assert_eq!(tree(&world, "work"), first);
        world.run("x.sh", "cat old", "--workspace work --timeout-ms 300").exits(124);
    }
}

#[test]
fn a_second_undo_keeps_what_the_first_kept_and_a_backup_by_links_stays() {
    let world = World::new();
    world.write("work/cut", "1\n2\n").write("work/linked", "old");
    sandbox(&world, "echo 3 >> cut; echo new > linked").exits(0);
    world.write("work/cut", "1\n").shell("ln work/linked ../outside/backup").exits(0);
    for _ in 0..2 {
        world.cli("undo --yes").exits(1).says("kept: work/cut");
    }
    assert_eq!(
        ["work/cut", "work/linked", "../outside/backup"].map(|path| world.read(path)),
        ["1\n", "old", "new\n"]
    );
}

#[test]
fn what_undo_takes_away_is_kept() {
    let world = World::new();
    world.user("workspace: { undoMb: 1 }").write("work/big", CANARY.repeat(100_000));
    sandbox(&world, "cat big > copy; rm big").exits(0);
    let folder = world.json("undo --yes")["run"]["replaced"].as_str().unwrap().to_owned();
    assert_eq!(world.shell(&format!("cat {folder}/*copy")).stdout, CANARY.repeat(100_000));
    assert_eq!(tree(&world, "work"), "");
}

#[test]
fn a_file_cannot_be_lost_among_a_repositorys_objects() {
    let world = World::new();
    world.write("work/a", "").commit("work");
    sandbox(world.write("work/notes", "mine"), "mv notes .git/objects/zz && rm .git/objects/zz").exits(0);
    world.cli("undo --yes").exits(0);
    assert_eq!(world.read("work/notes"), "mine");
}

#[test]
fn undo_does_not_complete_a_repository_that_runs_left_in_parts() {
    let world = World::new();
    sandbox(&world, "mkdir -p d/objects; echo 'ref: refs/heads/main' > d/HEAD").exits(0);
    sandbox(&world, "rm d/HEAD; mkdir d/refs").exits(0);
    world
        .write("work/d/refs/mine", "")
        .cli("undo --yes")
        .exits(1)
        .says("would make its folder a git repository");
    assert!(!world.path("work/d/HEAD").exists());
    world.shell("rm work/d/refs/mine; skillbridge undo --yes; ls work/d").says("HEAD\nobjects\n");
}

#[test]
fn holes_stay_holes_and_one_failure_holds_up_no_other_path() {
    let world = LANDLOCK.as_user().world();
    world
        .write("work/one", "old")
        .write("work/other", "old")
        .hand_over()
        .shell("truncate -s 50M work/sparse; chmod 555 work")
        .exits(0);
    sandbox(&world, "echo x >> sparse").exits(0);
    world.shell("skillbridge undo --yes >/dev/null 2>&1 && du -k work/sparse && find ../home -type f -printf '%k\\n' | sort -n | tail -1 | wc -L")
        .says("0\twork/sparse\n").never_says("\n5\n");

    let script = format!("cd {}; echo new | tee one other", world.absolute("work"));
    world.cli_with("sandbox --allow-write work/one --allow-write work/other sh -c", &[&script]).exits(0);
    world.shell("chmod 755 work; rm work/one; skillbridge undo --yes").exits(1).says("kept: work/one");
    assert_eq!(world.read("work/other"), "old");
}
