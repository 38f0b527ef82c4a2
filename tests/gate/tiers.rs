//! Choosing a tier, and the limits and clean-up that both native ones give.

use std::process::Command;

use crate::world::{BINARY, LANDLOCK, NAMESPACES, Ran, World, each, eventually, processes_with};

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
            ("timeoutMs", 20, "x.sh", "sleep 0.5"),
        ] {
            let world = setup.world();
            let hints =
                |world: &World| world.run(name, script, "--workspace work --json").json()["hints"].clone();
            world.run(name, script, "--workspace work").exits(0).never_says("note[");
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
    runs.map(|runs| std::fs::read_dir(runs.path()).unwrap().count()).sum()
}

#[test]
fn a_scratch_folder_is_removed_whatever_was_done_to_it() {
    let script = "import os\nos.chdir(os.environ['HOME'])\nfor _ in range(600): os.mkdir('long-name'); os.chdir('long-name')\nos.chdir(os.environ['HOME']); os.chmod('long-name', 0); os.chmod('.', 0)";
    for setup in [NAMESPACES.as_user(), LANDLOCK.as_user()] {
        let world = setup.world();
        world.run("x.py", script, "").exits(0);
        assert_eq!(leftovers(&world), 0);
    }
}

#[test]
fn nothing_is_left_when_the_gateway_is_killed_or_a_timeout_passes() {
    for (setup, signal) in
        [(NAMESPACES, "-KILL"), (LANDLOCK, "-KILL"), (LANDLOCK.at(3), "-INT"), (LANDLOCK.at(3), "-0")]
    {
        let world = setup.world();
        let marker = world.absolute("work/marker");
        world.skill("a", "").write(
            "skills/a/scripts/x.sh",
            format!("setsid -f bash -c 'touch up; exec -a {marker} sleep 60'; sleep 60"),
        );
        let timeout = if signal == "-0" { "3000" } else { "60000" };
        let mut command = world.command("env");
        command
            .args(["--default-signal", BINARY])
            .args("run skills a scripts/x.sh --enable-scripts --workspace work --timeout-ms".split(' '))
            .arg(timeout);
        let mut gateway = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        eventually("the script starts", || {
            world.path("work/up").exists() && !processes_with(&marker).is_empty()
        });
        assert_eq!(leftovers(&world), 1);
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill {signal} {}", gateway.id())])
                .status()
                .unwrap()
                .success()
        );
        gateway.wait().unwrap();
        eventually("the run's folder is removed", || leftovers(&world) == 0);
        assert_eq!(processes_with(&marker), [""; 0]);
    }
}

#[test]
fn a_stalled_or_killed_supervisor_does_not_prolong_a_run() {
    for (signal, code) in [("-STOP", 124), ("-KILL", 137)] {
        let world = LANDLOCK.world();
        let marker = world.absolute("work/marker");
        let script = format!(
            "setsid -f bash -c 'exec -a {marker} sleep 60'; echo $PPID > new; mv new supervisor; while :; do :; done"
        );
        std::thread::scope(|scope| {
            let run = scope.spawn(|| world.run("x.sh", script, "--workspace work --timeout-ms 4000"));
            eventually("the script starts", || {
                world.path("work/supervisor").exists() && !processes_with(&marker).is_empty()
            });
            Ran::of(
                world.command("sh").args(["-c", &format!("kill {signal} {}", world.read("work/supervisor"))]),
            )
            .exits(0);
            run.join().unwrap().exits(code);
        });
        assert_eq!(processes_with(&marker), [""; 0]);
    }
}

#[test]
fn a_wide_grant_gives_no_handle_on_other_processes() {
    let world = LANDLOCK.at(4).world();
    let mut victim = world.command("sleep").arg("60").spawn().unwrap();
    let script = format!(
        "import os, signal\nsignal.pidfd_send_signal(os.open('/proc/{}', os.O_DIRECTORY), 9)",
        victim.id()
    );
    world.run("x.py", &script, "--allow-read /").exits(1);
    assert!(victim.try_wait().unwrap().is_none());
    Ran::of(world.command("python3").args(["-c", &script])).exits(0);
    assert!(!victim.wait().unwrap().success());
}
