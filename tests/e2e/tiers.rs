//! Choosing a tier, and the limits and clean-up that both native ones give.

use crate::world::{
    BINARY, LANDLOCK, NAMESPACES, Ran, Setup, World, each, eventually, processes_with, with_growing_timeout,
};

const RUN: &str = "run skills a scripts/hello.sh --enable-scripts";

/// Runs the binary in a user namespace of the test's own, after `restrict` has changed what is allowed there.
fn restricted(world: &World, restrict: &str, args: &str) -> Ran {
    Ran::of(world.command("unshare").args([
        "-Urm",
        "sh",
        "-ec",
        &format!("{restrict}; exec {BINARY} {args}"),
    ]))
}

#[test]
fn a_real_probe_chooses_the_tier_and_doctor_agrees() {
    let world = World::new();
    world.skill("a", "");
    for (restrict, tier) in [
        ("true", "namespaces"),
        ("echo 0 > /proc/sys/user/max_user_namespaces", "landlock"),
        // As in a container: namespaces can be made, but a masked /proc cannot be mounted afresh.
        ("mount -t tmpfs none /proc/sys/fs", "landlock"),
    ] {
        let result = restricted(&world, restrict, &format!("{RUN} --json")).exits(0).json();
        assert_eq!(
            (result["stdout"].as_str(), result["sandbox"]["tier"].as_str()),
            (Some("hello\n"), Some(tier)),
            "{restrict}"
        );
        let report = restricted(&world, restrict, "doctor --json").exits(0).json();
        assert_eq!(report["sandbox"]["tier"], tier);
        assert!(report["guarantees"][0][tier].is_string());
    }
}

#[test]
fn a_required_tier_that_is_unavailable_stops_the_run() {
    let refused = "echo 0 > /proc/sys/user/max_user_namespaces";
    let world = World::new();
    world.skill("a", "").policy("sandbox: { require: namespaces }").cli(RUN).prints("hello\n");
    restricted(&world, refused, RUN)
        .exits(126)
        .prints("")
        .says("sandbox.tier_too_weak")
        .says("policy.yaml:1");
    restricted(&world, refused, "doctor").exits(1).says("the kernel refused to create a user namespace");
    assert_eq!(
        LANDLOCK.world().policy("sandbox: { require: namespaces }").verdict("sandbox true"),
        "sandbox.tier_too_weak"
    );

    let world = NAMESPACES.world();
    restricted(world.skill("a", ""), refused, RUN).exits(126).prints("").says("the kernel refused");
    LANDLOCK.at(2).world().skill("a", "").cli(RUN).exits(126).prints("").says("needs Landlock ABI 3");
    let mut world = World::new();
    world.set_env("SKILLBRIDGE_SANDBOX", "none");
    world.skill("a", "").cli(RUN).exits(2).says("`landlock` or `namespaces`");
}

#[test]
fn each_limit_holds_and_is_named() {
    let children = "import os, time\nfor _ in range(20):\n    if os.fork() == 0: time.sleep(60)";
    for setup in [NAMESPACES, LANDLOCK, NAMESPACES.as_user(), LANDLOCK.as_user()] {
        for (key, value, name, script) in [
            ("memoryMb", 100, "x.py", "bytearray(200 << 20)"),
            ("maxProcesses", 10, "x.py", children),
            ("maxFileMb", 1, "x.py", "open('f', 'wb').write(bytes(2 << 20))"),
            ("maxFileMb", 1, "x.sh", "head -c 2000000 /dev/zero > f"),
            ("maxOutputBytes", 5, "x.sh", "echo a long line"),
            ("timeoutMs", 20, "x.sh", "rm go || sleep 600"),
        ] {
            let world = setup.world();
            let hints = |world: &World| {
                let mut hints = world.run(name, script, "--workspace work --json").json()["hints"].clone();
                hints.as_array_mut().unwrap().retain(|hint| hint["kind"] != "ended");
                hints
            };
            world
                .write("work/go", "")
                .run(name, script, "--workspace work")
                .exits(0)
                .never_says("note[limit]");
            assert_eq!(
                each(&hints(world.policy(&format!("scripts: {{ {key}: {value} }}"))), "target"),
                [format!("scripts.{key}")],
                "{setup:?}"
            );
        }
        let world = setup.world();
        world
            .policy("scripts: { maxProcesses: 3 }")
            .run("x.sh", "for i in $(seq 30); do /bin/true; done", "")
            .exits(0)
            .never_says("note[");
    }
}

fn leftovers(world: &World) -> usize {
    let runs = std::fs::read_dir(world.path("../tmp")).unwrap().flatten();
    // A link there gives a skill's lasting temporary folder a short name.
    runs.flat_map(|runs| std::fs::read_dir(runs.path()).unwrap().flatten())
        .filter(|run| !run.path().is_symlink())
        .count()
}

#[test]
fn a_scratch_folder_is_removed_whatever_was_done_to_it() {
    let script = "import os\nos.chdir(os.environ['HOME'])\nos.mkdir('long-name')\nfor _ in range(600): os.mkdir('new'); os.rename('long-name', 'new/long-name'); os.rename('new', 'long-name')\nos.chmod('long-name', 0); os.chmod('.', 0)";
    for setup in [NAMESPACES.as_user(), LANDLOCK.as_user()] {
        let world = setup.world();
        world.hand_over().cli_with("sandbox python3 -c", &[script]).exits(0);
        assert_eq!(leftovers(&world), 0);

        // A skill's home lasts, and can be used again and freed.
        world.run("x.py", script, "").exits(0);
        world.cli("sandbox --enable-scripts --skill skills/a sh -c cd").exits(0);
        assert_eq!(world.json("clean")["ok"], true);
        assert_eq!(world.json("clean --list")["skills"], serde_json::json!([]));
    }
}

/// Starts a script that leaves a detached child, signals the gateway, and checks that nothing is left.
/// Returns false if the run ended before the child was seen.
fn leaves_nothing(setup: Setup, signal: Option<&str>, timeout_ms: u64) -> bool {
    let world = setup.world();
    let marker = world.absolute("work/marker");
    let script = format!("setsid -f bash -c 'touch up; exec -a {marker} sleep 600'; sleep 600");
    world.skill("a", "").write("skills/a/scripts/x.sh", script);
    let mut command = world.command("env");
    command
        .args(["--default-signal", BINARY])
        .args("run skills a scripts/x.sh --enable-scripts --workspace work --timeout-ms".split(' '))
        .arg(timeout_ms.to_string());
    let mut gateway = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    let mut was_seen = false;
    eventually("the script starts or the run ends", || {
        // With namespaces, a skill's run needs no folder on disk.
        let has_folder = setup.tier == NAMESPACES.tier || leftovers(&world) == 1;
        was_seen = world.path("work/up").exists() && !processes_with(&marker).is_empty() && has_folder;
        was_seen || gateway.try_wait().unwrap().is_some()
    });
    if was_seen && let Some(signal) = signal {
        world.shell(&format!("kill {signal} {}", gateway.id())).exits(0);
    }
    gateway.wait().unwrap();
    eventually("the run's folder is removed", || leftovers(&world) == 0);
    // A gateway that is killed cannot wait for the launcher to end the run.
    if signal == Some("-KILL") {
        eventually("the run's processes end", || processes_with(&marker).is_empty());
    }
    assert_eq!(processes_with(&marker), [""; 0]);
    was_seen
}

#[test]
fn nothing_is_left_when_the_gateway_is_killed_or_a_timeout_passes() {
    for (setup, signal) in [(NAMESPACES, "-KILL"), (LANDLOCK, "-KILL"), (LANDLOCK.at(3), "-INT")] {
        assert!(leaves_nothing(setup, Some(signal), 600_000));
    }
    with_growing_timeout("the script starts", |ms| leaves_nothing(LANDLOCK.at(3), None, ms));
}

#[test]
fn a_stalled_or_killed_supervisor_does_not_prolong_a_run() {
    // Returns false if the run ended before its supervisor could be signalled.
    let attempt = |signal: &str, timeout_ms: u64, code: i32| {
        let world = LANDLOCK.world();
        let marker = world.absolute("work/marker");
        let script = format!(
            "setsid -f bash -c 'exec -a {marker} sleep 600'; echo $PPID > new; mv new supervisor; while :; do :; done"
        );
        let flags = format!("--workspace work --timeout-ms {timeout_ms}");
        let was_signalled = std::thread::scope(|scope| {
            let run = scope.spawn(|| world.run("x.sh", script, &flags));
            let is_running = || world.path("work/supervisor").exists() && !processes_with(&marker).is_empty();
            eventually("the script starts or the run ends", || is_running() || run.is_finished());
            let was_signalled = is_running()
                && world.shell(&format!("kill {signal} {}", world.read("work/supervisor"))).code == Some(0);
            run.join().unwrap().exits(code);
            was_signalled
        });
        assert_eq!(processes_with(&marker), [""; 0]);
        was_signalled
    };
    with_growing_timeout("the supervisor is stopped", |ms| attempt("-STOP", ms, 124));
    assert!(attempt("-KILL", 600_000, 137));
}

#[test]
fn a_wide_grant_gives_no_handle_on_other_processes() {
    let world = LANDLOCK.at(4).world();
    let mut victim = world.command("sleep").arg("600").spawn().unwrap();
    let script = format!(
        "import os, signal\nsignal.pidfd_send_signal(os.open('/proc/{}', os.O_DIRECTORY), 9)",
        victim.id()
    );
    world.run("x.py", &script, "--allow-read /").exits(1);
    assert!(victim.try_wait().unwrap().is_none());
    Ran::of(world.command("python3").args(["-c", &script])).exits(0);
    assert!(!victim.wait().unwrap().success());
}
