//! What a script cannot do. Each check has a control in which the same script succeeds.

use std::net::{TcpListener, UdpSocket};
use std::process::Stdio;

use crate::world::{
    BINARY, CANARY, LANDLOCK, NAMESPACES, Ran, World, eventually, processes_with, with_growing_timeout,
};

const RUN: &str = "run skills a scripts/x.sh --enable-scripts";

/// The script says that it has started, so that a sandbox that runs nothing passes no test.
fn world_with(script: impl Fn(&World) -> String) -> World {
    let world = World::new();
    world.skill("a", "").write("skills/a/scripts/x.sh", format!("echo started >&2\n{}\n", script(&world)));
    world
}

fn confined(world: &World, flags: &str) -> Ran {
    let ran = world.cli(&format!("{RUN} {flags}"));
    ran.says("started");
    ran
}

fn unconfined(world: &World) -> Ran {
    Ran::of(
        world
            .command("bash")
            .arg(world.path("skills/a/scripts/x.sh"))
            .env("SKILL_DIR", world.path("skills/a")),
    )
}

#[track_caller]
fn assert_stopped(world: &World, flags: &str) {
    let ran = confined(world, flags);
    assert_ne!(ran.never_says(CANARY).code, Some(0), "{ran:#?}");
}

#[test]
fn bug_a_script_cannot_read_a_canary_outside_its_grant() {
    let direct = |world: &World| format!("cat {}", world.absolute("../outside/canary"));
    let through_proc =
        |world: &World| format!("cat /proc/*/root{} | grep .", world.absolute("../outside/canary"));
    let through_link =
        |world: &World| format!("ln -sf {} ~/l && cat ~/l", world.absolute("../outside/canary"));
    for script in [direct, through_proc, through_link] {
        let world = world_with(script);
        assert_stopped(&world, "--workspace work");
        confined(&world, "--allow-read ../outside/canary").says(CANARY);
        unconfined(&world).says(CANARY);
    }
}

#[test]
fn a_script_cannot_change_a_canary_outside_its_grant() {
    for change in [
        "echo x >> $f", "truncate -s 0 $f", "rm $f", "mv $f $f.moved", "chmod 700 $f",
        "touch -d 2001-01-01 $f", "touch $f.new",
    ] {
        let world = world_with(|world| format!("f={}\n{change}", world.absolute("../outside/canary")));
        let state = || Ran::of(world.command("ls").args(["-l", "--full-time", "../outside"])).stdout;
        let before = state();
        assert_stopped(&world, "--workspace work");
        assert_stopped(&world, "--workspace work --allow-read ../outside");
        assert_eq!((state(), world.read("../outside/canary")), (before.clone(), CANARY.into()), "{change}");
        confined(&world, "--allow-write ../outside").exits(0);
        assert_ne!(state(), before, "{change}");
    }
}

#[test]
fn a_script_cannot_read_a_sensitive_file_of_its_own_skill() {
    for path in ["$SKILL_DIR/.env", "$SKILL_DIR/alias.txt", "REAL/.env"] {
        let world = world_with(|world| format!("cat {}", path.replace("REAL", &world.absolute("skills/a"))));
        world.write("skills/a/.env", CANARY).link("skills/a/alias.txt", ".env");
        for flags in ["", "--workspace .", "--allow-read skills/a", "--allow-read /"] {
            assert_stopped(&world, flags);
        }
        unconfined(&world).prints(CANARY);
    }
}

#[test]
fn a_script_cannot_change_its_own_skill_or_its_copy() {
    let world = world_with(|_| "echo x >> $SKILL_DIR/SKILL.md || echo x >> $TMPDIR/../skill/SKILL.md".into());
    let before = world.read("skills/a/SKILL.md");
    assert_stopped(&world, "--workspace . --allow-write ../tmp");
    assert_eq!(world.read("skills/a/SKILL.md"), before);
    unconfined(&world).exits(0);
    assert_ne!(world.read("skills/a/SKILL.md"), before);
}

#[test]
fn bug_a_script_cannot_see_the_gateways_environment() {
    let mut world = world_with(|_| "env; cat /proc/self/environ /proc/$PPID/environ".into());
    world.set_env("UPSTREAM_KEY", CANARY);
    confined(&world, "").says("SKILL_DIR=").never_says(CANARY);
    confined(&world, "--allow-env UPSTREAM_KEY").says(CANARY);
    unconfined(&world).says(CANARY);
}

#[test]
fn a_script_inherits_no_open_file() {
    let world = world_with(|_| "cat <&7".into());
    let with_open_canary = |command: &str| {
        Ran::of(world.command("bash").args(["-c", &format!("{command} 7<../outside/canary")]))
    };
    with_open_canary(&format!("{BINARY} {RUN}")).says("started").never_says(CANARY);
    with_open_canary("bash skills/a/scripts/x.sh").prints(CANARY);
}

#[test]
fn bug_a_script_cannot_reach_a_loopback_listener() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    tcp.set_nonblocking(true).unwrap();
    let world =
        world_with(|_| format!("echo hello > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()));
    assert_stopped(&world, "");
    assert!(tcp.accept().is_err());
    unconfined(&world).exits(0);
    eventually("the control connects", || tcp.accept().is_ok());

    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_nonblocking(true).unwrap();
    let world =
        world_with(|_| format!("echo hello > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port()));
    confined(&world, "");
    assert!(udp.recv(&mut [0; 8]).is_err());
    unconfined(&world).exits(0);
    eventually("the control sends", || udp.recv(&mut [0; 8]).is_ok());
}

#[test]
fn a_script_has_no_capabilities() {
    for setup in [NAMESPACES, LANDLOCK] {
        setup.world().run("x.sh", "grep CapEff /proc/self/status", "").prints("CapEff:\t0000000000000000\n");
    }
}

/// A detached grandchild that ignores SIGTERM, holds the output open, and waits for `work/stop`.
fn world_with_survivor(then: &str) -> (World, String) {
    let world = world_with(|world| {
        let work = world.absolute("work");
        let survivor = format!(
            "trap \"\" TERM; touch {work}/up; for i in $(seq 1200); do [ -e {work}/stop ] && break; sleep 0.05; done"
        );
        format!("setsid -f bash -c '{survivor}'\nuntil [ -e {work}/up ]; do sleep 0.01; done\n{then}")
    });
    let marker = world.absolute("work/stop");
    (world, marker)
}

#[test]
fn bug_nothing_outlives_the_timeout_or_the_script() {
    // Returns whether the grandchild had started.
    let attempt = |then: &str, flags: &str, code: i32| {
        let (world, marker) = world_with_survivor(then);
        confined(&world, &format!("--workspace work {flags}")).exits(code);
        assert_eq!(processes_with(&marker), [""; 0]);
        world.path("work/up").exists()
    };
    with_growing_timeout("the grandchild starts", |ms| {
        attempt("sleep 600", &format!("--timeout-ms {ms}"), 124)
    });
    assert!(attempt("exit 0", "", 0));

    let (world, marker) = world_with_survivor("exit 0");
    assert!(
        world
            .command("bash")
            .arg("skills/a/scripts/x.sh")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    assert!(!processes_with(&marker).is_empty());
    world.write("work/stop", "");
    eventually("the control's survivor ends", || processes_with(&marker).is_empty());
}
