//! Network by host. Every server here is a loopback listener of the test's own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::world::{LANDLOCK, NAMESPACES, World, each};

/// Answers each request with its name, the request's first line and its body.
pub(crate) struct Server {
    pub(crate) port: u16,
    connections: Arc<AtomicUsize>,
}

impl Server {
    pub(crate) fn start(name: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let connections = server.connections.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                let mut reader = BufReader::new(&stream);
                let head: Vec<_> = reader
                    .by_ref()
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let length = head
                    .iter()
                    .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let mut body =
                    format!("{name} {} ", head.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1")));
                reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
                let _ = write!(&stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            }
        });
        server
    }

    pub(crate) fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

fn connect_events(result: &Value) -> Vec<Value> {
    let events = result["trace"]["events"].as_array().unwrap().iter().map(|event| &event["metadata"]);
    events
        .filter(|event| event["action"] == "connect")
        .map(|event| json!([event["target"], event["code"]]))
        .collect()
}

#[test]
fn ordinary_clients_reach_an_allowed_host_and_no_other() {
    for setup in [NAMESPACES, LANDLOCK, LANDLOCK.at(3).as_user()] {
        for (name, script) in [
            ("curl.sh", "curl -fsS -d hi http://$1/x"),
            ("tunnel.sh", "curl -fsS --proxytunnel -d hi http://$1/x"),
            ("open.py", "import sys, urllib.request as u\nprint(u.urlopen(f'http://{sys.argv[1]}/x', b'hi').read().decode(), end='')"),
            ("post.py", "import requests, sys\nr = requests.post(f'http://{sys.argv[1]}/x', 'hi'); r.raise_for_status(); print(r.text, end='')"),
            (
                "request.js",
                "const {hostname, port} = new URL(process.env.HTTP_PROXY);
                 require('http').request({hostname, port, method: 'POST', path: `http://${process.argv[2]}/x`, agent: new (require('http').Agent)},
                   response => response.statusCode == 200 ? response.pipe(process.stdout) : process.exit(1)).end('hi')",
            ),
        ] {
            let (world, allowed, other) = (setup.world(), Server::start("allowed"), Server::start("other"));
            let request = |server: &Server| world.run(name, script, &format!("--allow-host {} --json --trace -- {}", allowed.host(), server.host())).json();

            let result = request(&allowed);
            assert_eq!((&result["stdout"], &result["denials"]), (&json!("allowed POST /x hi"), &json!([])), "{name} {setup:?}: {}", result["stderr"]);
            assert_eq!(connect_events(&result), [json!([allowed.host(), "grant.allowed"])]);

            let result = request(&other);
            assert_ne!(result["exitCode"], 0);
            assert_eq!(connect_events(&result), [json!([other.host(), "policy.not_permitted"])]);
            assert!(result["denials"][0]["hint"].as_str().unwrap().contains(&format!("--allow-host {}", other.host())));
            assert_eq!(other.connections(), 0);
        }
    }
}

#[test]
fn a_kept_connection_cannot_carry_a_request_to_a_second_host() {
    let (first, second) = (Server::start("first"), Server::start("second"));
    let script = format!("curl -sS http://{}/ http://{}/", first.host(), second.host());
    let both = format!("--allow-host {} --allow-host {}", first.host(), second.host());
    World::new().run("x.sh", &script, &both).prints("first GET / second GET / ");
    World::new()
        .run("x.sh", &script, &format!("--allow-host {}", first.host()))
        .says("first GET")
        .says("is not allowed");
    assert_eq!((first.connections(), second.connections()), (2, 1));
}

#[test]
fn loopback_must_be_named_literally() {
    let (world, server) = (World::new(), Server::start("mine"));
    let fetch = |host: &str, allow: &str| {
        world.run(
            "x.sh",
            format!("curl -sS --noproxy '' http://{host}:{}/", server.port),
            &format!("--allow-host {allow}"),
        )
    };
    for host in ["localhost", "127.0.0.1"] {
        fetch(host, &format!("*:{}", server.port)).says("network.private_address");
    }
    assert_eq!(server.connections(), 0);
    fetch("localhost", &format!("localhost:{}", server.port)).prints("mine GET / ");
    fetch("localhost", "localhost").prints("mine GET / ");
}

#[test]
fn an_allowed_host_is_open_through_the_proxy_only() {
    let server = Server::start("mine");
    for setup in [NAMESPACES, LANDLOCK] {
        let script = format!("curl -sS --noproxy '*' http://{}/", server.host());
        setup
            .world()
            .run("x.sh", script, &format!("--allow-host {}", server.host()))
            .exits(7)
            .says("the host is allowed, but")
            .says("HTTP_PROXY");
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn policy_grants_hosts_and_can_take_them_back() {
    let (world, server) = (World::new(), Server::start("mine"));
    let fetch = || world.run("x.sh", format!("curl -fsS http://{}/", server.host()), "");
    let entry = format!("skills: {{ a: {{ path: skills/a, hosts: ['{}'] }} }}", server.host());
    world.policy(&entry);
    fetch().prints("").says("policy approve");
    world.cli("policy approve --yes").says("may connect to");
    fetch().prints("mine GET / ");
    world.write("../.skillbridge/policy.yaml", "network: { enabled: false }");
    fetch().prints("").says("`network.enabled` is false");
    world.write("../.skillbridge/policy.yaml", "").write(
        "../.skillbridge/a.cedar",
        "forbid (principal, action == Action::\"connect\", resource) unless { resource.port == 443 };",
    );
    fetch().prints("").says("a.cedar:1");
    assert_eq!(server.connections(), 1);
}

#[test]
fn a_host_that_is_not_allowed_is_named_without_being_looked_up() {
    for setup in [NAMESPACES, LANDLOCK] {
        let result = setup
            .world()
            .run("x.sh", "curl -sS https://api.example.invalid/; curl -sS http://other.invalid:81/", "--json")
            .json();
        assert_eq!(each(&result["denials"], "target"), ["api.example.invalid:443", "other.invalid:81"]);
    }
}

#[test]
fn a_malformed_pattern_is_an_error_before_anything_starts() {
    let world = World::new();
    world
        .run("x.sh", "echo started", "--allow-host https://a.invalid/x")
        .exits(2)
        .prints("")
        .says("is not a host pattern");
    world
        .policy("skills:\n  a:\n    path: skills/a\n    hosts: ['a.*.invalid']")
        .run("x.sh", "echo started", "")
        .exits(2)
        .prints("")
        .says("policy.yaml:4");
}
