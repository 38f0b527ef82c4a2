//! A script's own servers, and who can reach them.

use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use crate::world::{LANDLOCK, NAMESPACES, Ran, World, eventually};

/// Greets each client until the file `stop` appears. Its parent ends once it listens, unless told to `stay`.
const SERVER: &str = "import os, socket, sys
server = socket.create_server(('0.0.0.0', int(sys.argv[1]))); server.settimeout(0.02)
open('up', 'w')
if sys.argv[2] != 'stay' and os.fork(): sys.exit()
while not os.path.exists('stop'):
    try: client, _ = server.accept(); client.sendall(b'hello'); client.close()
    except TimeoutError: pass";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn greeting(address: &str, port: u16) -> Option<String> {
    let address = SocketAddr::new(address.parse().unwrap(), port);
    let (mut stream, mut text) =
        (TcpStream::connect_timeout(&address, Duration::from_millis(500)).ok()?, String::new());
    stream.read_to_string(&mut text).ok().map(|_| text)
}

fn while_serving(world: &World, flags: &str, check: impl FnOnce()) -> Ran {
    std::thread::scope(|scope| {
        let run = scope.spawn(|| world.run("x.py", SERVER, &format!("--workspace work {flags}")));
        eventually("the server listens", || world.path("work/up").exists());
        check();
        world.write("work/stop", "");
        run.join().unwrap()
    })
}

#[test]
fn a_run_reaches_its_own_server() {
    let node = "const server = require('http').createServer((_, reply) => reply.end('own')).listen(0, async () => {
        console.log(await (await fetch(`http://localhost:${server.address().port}`)).text()); process.exit() })";
    for setup in [NAMESPACES, LANDLOCK, LANDLOCK.at(3).as_user()] {
        let (world, port) = (setup.world(), free_port());
        let shell = format!(
            "echo own > page; python3 -m http.server {port} > /dev/null 2>&1 &
             until curl -s http://localhost:{port}/page; do sleep 0.05; done; kill $!"
        );
        world.run("x.sh", shell, "--workspace work").exits(0).prints("own\n").never_says("denied");
        world.run("x.js", node, "").exits(0).prints("own\n").never_says("denied");
    }
}

#[test]
fn only_a_granted_port_is_reached_and_only_on_loopback() {
    for setup in [NAMESPACES, LANDLOCK, LANDLOCK.at(3).as_user()] {
        let port = free_port();
        let check = || {
            // The script itself has ended by now, and its server goes on.
            std::thread::sleep(Duration::from_millis(600));
            assert_eq!(greeting("127.0.0.1", port).as_deref(), Some("hello"), "{setup:?}");
            assert_eq!(greeting("127.0.0.2", port), None);
        };
        while_serving(&setup.world(), &format!("--allow-listen {port} -- {port} leave"), check)
            .exits(0)
            .never_says("note[");

        let check = || assert_eq!(greeting("127.0.0.1", port), None, "{setup:?}");
        while_serving(&setup.world(), &format!("--allow-listen 1 -- {port} stay"), check).exits(0);
    }
}

#[test]
fn a_server_that_is_ended_is_named_with_its_grant() {
    for setup in [NAMESPACES, LANDLOCK] {
        let (world, port) = (setup.world(), free_port());
        let ran = world.run("x.py", SERVER, &format!("--workspace work -- {port} leave"));
        ran.exits(0).says("note[ended]: ").says("scripts/x.py").says(&format!("pass --allow-listen {port}"));
        world
            .run(
                "x.py",
                SERVER,
                &format!("--workspace work --timeout-ms 1500 --allow-listen {port} -- {port} leave"),
            )
            .exits(124);
        world.run("x.sh", "true & wait", "").exits(0).never_says("note[");
    }
}

#[test]
fn a_granted_port_is_taken_only_when_the_script_binds_it() {
    for setup in [NAMESPACES, LANDLOCK] {
        let (world, taken) = (setup.world(), TcpListener::bind("127.0.0.1:0").unwrap());
        let port = taken.local_addr().unwrap().port();
        world.run("x.sh", "echo ran", &format!("--allow-listen {port}")).exits(0).prints("ran\n");
        world
            .run("x.py", SERVER, &format!("--allow-listen {port} -- {port} stay"))
            .exits(1)
            .says("already in use");
    }
}

#[test]
fn listen_takes_its_place_in_policy() {
    let mut world = World::new();
    let verdict = |world: &World, port: u16| world.verdict(&format!("policy explain skills a listen {port}"));
    world.skill("a", "").policy("skills: { a: { path: skills/a, listen: [8001, 8002] } }");
    assert_eq!(verdict(&world, 8001), "policy.not_permitted");
    world.cli("policy approve --yes").says("may serve this machine on port 8002");
    assert_eq!([8001, 8002, 8003].map(|port| verdict(&world, port)), ["ok", "ok", "policy.not_permitted"]);
    world.cli("policy show").says("skills.a.listen");

    world.organisation("ceiling: { listen: [8001] }");
    assert_eq!([8001, 8002].map(|port| verdict(&world, port)), ["ok", "grant.above_ceiling"]);
    assert_eq!(world.verdict("sandbox --allow-listen 8002 true"), "grant.above_ceiling");
    world.write(
        "../home/.config/skillbridge/a.cedar",
        r#"forbid (principal, action == Action::"listen", resource) when { resource.number < 9000 };"#,
    );
    assert_eq!(verdict(&world, 8001), "policy.forbidden");

    world
        .policy("skills: { a: { path: skills/a, listen: [70000] } }")
        .cli("policy check")
        .says("a port from 1 to 65535");
    world.policy("skills: { a: { listen: [8001] } }").cli("policy check").says("grants by name alone");
}
