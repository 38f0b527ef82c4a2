//! A refusal says what was refused and what would allow it.

use crate::network::Server;
use crate::world::{CANARY, LANDLOCK, NAMESPACES, World, each};

#[test]
fn each_denial_names_its_target_and_the_flag_that_lifts_it() {
    for setup in [NAMESPACES, LANDLOCK, LANDLOCK.at(3).as_user()] {
        let (world, server) = (setup.world(), Server::start("mock"));
        world.write("../results/.keep", "").link("work/shortcut", "../../outside");
        let (new, host) = (world.absolute("../results/new.txt"), format!("127.0.0.1:{}", server.port));
        let script =
            format!("cat shortcut/canary; cat /no/such/file; echo x > {new}; curl -fsS http://{host}/");

        let result = world.run("x.sh", &script, "--workspace work --json --trace").json();
        assert_eq!(each(&result["denials"], "kind"), ["read", "write", "host"], "{setup:?}");
        assert_eq!(each(&result["denials"], "target"), [&world.absolute("../outside/canary"), &new, &host]);
        assert_eq!(
            each(&result["trace"]["events"], "type").iter().filter(|kind| **kind == "sandbox_denial").count(),
            3
        );
        let hints = each(&result["denials"], "hint");
        assert!(
            hints[0].contains("`read: [") && hints[1].contains("`write: [") && hints[2].contains("`hosts`")
        );

        let flags: Vec<_> =
            hints.iter().map(|hint| hint.strip_prefix("pass ").unwrap().split(',').next().unwrap()).collect();
        let ran = world.run("x.sh", &script, &format!("--workspace work {}", flags.join(" ")));
        ran.exits(0).says(CANARY).says("mock GET").never_says("denied[");
    }
}

#[test]
fn a_script_that_only_looks_is_explained_too() {
    let world = NAMESPACES.world();
    let script = format!("import os\nassert os.path.exists({:?})", world.path("../outside/canary"));
    world.run("x.py", script, "").exits(1).says("denied[read]").says("outside/canary");
}

#[test]
fn the_skills_own_files_have_hints_of_their_own() {
    for setup in [NAMESPACES, LANDLOCK] {
        let world = setup.world();
        world
            .run("x.sh", "echo x >> x.sh", "")
            .says(&world.absolute("skills/a/scripts/x.sh"))
            .says("own code and instructions cannot be changed")
            .never_says("--allow-write");
    }
}

#[test]
fn udp_and_sockets_are_named() {
    let listener = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = format!(
        "import socket\nsocket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
        listener.local_addr().unwrap().port()
    );
    LANDLOCK.world().run("x.py", send, "").says("denied[socket]: udp");
    LANDLOCK
        .world()
        .run("x.py", "import socket\nsocket.socket().bind(('192.0.2.1', 0))", "")
        .says("can listen only on loopback");
    NAMESPACES
        .at(6)
        .world()
        .run("x.py", "import socket\nsocket.socket(socket.AF_UNIX)", "")
        .says("Landlock ABI 9");
}

#[test]
fn a_missing_import_or_program_says_what_to_install() {
    let world = World::new();
    for (name, script, hint) in [
        ("x.py", "import no_such_module.part", "If it is a file outside the skill"),
        ("x.py", "raise ModuleNotFoundError(\"No module named 'PIL'\")", "`pip install pillow`"),
        ("x.js", "require('@acme/none/part')", "`npm install @acme/none`"),
        ("x.mjs", "import 'no-such-package'", "`npm install no-such-package`"),
        ("x.sh", "no-such-program", "install `no-such-program`"),
    ] {
        world.run(name, script, "").says(hint);
    }
    world
        .run("x.py", "raise ImportError(\"No module named 'x; reboot'\")", "")
        .exits(1)
        .never_says("pip install");
}

#[test]
fn a_relative_path_that_leads_nowhere_is_explained() {
    let world = World::new();
    world.write("data/in.txt", "given\n");
    world.cli("sandbox --allow-read data -- cat data/in.txt").exits(1).says("pass --workspace DIR");
    world.cli("sandbox --workspace . -- cat data/in.txt").prints("given\n");
    world.cli("sandbox --workspace . -- cat data/other.txt").exits(1).never_says("--workspace");
}
