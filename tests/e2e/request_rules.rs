//! Rules for the methods and paths of a host, and a company's proxy.

use serde_json::json;
use skillbridge_testkit::upstream::{Upstream, http};

use crate::api_server::{Api, TOKEN, grant};
use crate::world::{LANDLOCK, NAMESPACES, World, each};

const RULE: &str = "hosts: [{ host: localhost, methods: [GET, POST], paths: ['/repos/acme/**'] }]";

/// Sends bytes through a tunnel with TLS, and prints the status of each response.
const RAW: &str = r#"import os, re, socket, ssl, sys
host, name, data = sys.argv[1:]
raw = socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].rsplit(":")[-1])))
raw.sendall(f"CONNECT {host} HTTP/1.1\r\n\r\n".encode()); raw.recv(999)
context = ssl.create_default_context(); context.check_hostname = False
tls = context.wrap_socket(raw, server_hostname=name)
tls.sendall(data.replace("|", "\r\n").replace("HOST", host).encode())
print(*re.findall(r"HTTP/1.1 (\d+)", tls.makefile(errors="replace").read()))"#;

#[test]
fn a_rule_lets_its_requests_through_and_names_itself_in_each_refusal() {
    for setup in [NAMESPACES, LANDLOCK] {
        let mut world = setup.world();
        let api = Api::start(&mut world, "api");
        for url in [
            format!("https://{}", api.host),
            format!("http://{}", api.plain_host),
            format!("-p http://{}", api.plain_host),
        ] {
            let script = format!(
                "curl -s {url}/repos/acme/web?q=private; curl -s -w %{{http_code}} -X DELETE {url}/repos/acme/web?q=private"
            );
            let result = grant(&world, RULE).run("x.sh", &script, "--json").json();
            let (said, target) = (
                result["stdout"].as_str().unwrap(),
                format!("DELETE {}/repos/acme/web", url.rsplit('/').next().unwrap()),
            );
            assert!(said.starts_with("who?skillbridge: DELETE") && said.ends_with("403"), "{result}");
            assert!(
                said.contains("methods: [GET, POST], paths: [/repos/acme/**]")
                    && !said.contains("policy.yaml"),
                "{said}"
            );
            assert_eq!(
                [each(&result["denials"], "kind"), each(&result["denials"], "target")],
                [["request"], [&*target]]
            );
            assert!(result["denials"][0]["hint"].as_str().unwrap().contains("policy.yaml:2"));
            world.run("x.sh", &script, "--allow-host localhost").prints("who?who?401");
        }
        assert_eq!(api.lines().iter().filter(|line| line.starts_with("DELETE")).count(), 3);
        let log = world.cli("audit show --action http_request --json").exits(0).stdout.clone();
        assert!(
            log.contains(&format!("GET {}/repos/acme/web", api.host)) && log.contains("request.not_allowed"),
            "{log}"
        );
        assert!(!log.contains("private"));
    }
}

#[test]
fn nothing_ambiguous_or_smuggled_gets_past_a_rule() {
    let get = |target: &str, rest: &str| format!("GET {target} HTTP/1.1|Host: HOST|{rest}");
    let (last, hidden) = ("Connection: close||", "DELETE /other HTTP/1.1|Connection: close||");
    let mut cases: Vec<_> = [
        "../../other", "%2e%2e/%2e%2e/other", "..%2f..%2fother", "/other", "..;/other",
        "other?_method=DELETE",
    ]
    .map(|rest| (get(&format!("/repos/acme/{rest}"), last), "403"))
    .into();
    cases.extend([
        (get("/repos/acme/other", &format!("X-HTTP-Method-Override: DELETE|{last}")), "403"),
        (get("/repos/acme/other", &format!("X_Original_URL: /|{last}")), "403"),
        (get("/repos/acme/a", &format!("|{hidden}")), "401 403"),
        (
            get(
                "/repos/acme/a",
                &format!("Content-Length: {}||{hidden}{}", hidden.len() + 3, get("/", last)),
            ),
            "401 403",
        ),
        (
            format!("POST /repos/acme/a HTTP/1.1|Content-Length: 5|Transfer-Encoding: chunked||0||{hidden}"),
            "401",
        ),
        (format!("GET /repos/acme/a HTTP/1.1|Host: other.invalid|{last}"), "403"),
        (get("https://other.invalid/repos/acme/a", last), "403"),
        (get("/repos/acme/a", &format!("X-Forwarded-Host: other.invalid|{last}")), "401"),
        (get("/repos/acme/a", "Upgrade: other|Connection: close||"), "401"),
    ]);
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    for (data, statuses) in cases {
        let before = api.requests().len();
        let send = |keys: &str| {
            grant(&world, keys).skill("a", "").write("skills/a/scripts/x.py", RAW);
            world.cli_with("run skills a scripts/x.py --enable-scripts --", &[&api.host, "localhost", &data])
        };
        let has_passed = || json!(api.requests()[before..]).to_string().contains("other");
        send(RULE).prints(&format!("{statuses}\n"));
        assert!(!has_passed(), "{data}: {:?}", api.requests());
        send("hosts: [localhost]").exits(0);
        assert!(has_passed(), "{data}");
    }
}

#[test]
fn the_handshake_must_name_the_allowed_host() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    grant(&world, RULE).skill("a", "").write("skills/a/scripts/x.py", RAW);
    let request = "GET /repos/acme HTTP/1.1|Connection: close||";
    let send = |name: &str| {
        world.cli_with("run skills a scripts/x.py --enable-scripts --", &[&api.host, name, request])
    };
    send("api.invalid").exits(1).says("named another host");
    send("LocalHost").prints("401\n");
    assert_eq!(api.lines(), ["GET /repos/acme"]);
}

#[test]
fn tls_is_opened_only_for_a_host_with_a_rule_and_streams_pass_as_they_come() {
    let mut world = World::new();
    let (api, other) = (Api::start(&mut world, "api"), Api::start(&mut world, "other"));
    let secret = format!("secrets: [{{ name: API_TOKEN, hosts: ['{}'] }}]", api.host);
    grant(
        &world,
        &format!("hosts: [{{ host: '{}', paths: ['/**'] }}, '{}'], {secret}", api.host, other.host),
    );
    let issuer = |api: &Api| {
        world.run("x.sh", format!("curl -sv https://{}/ 2>&1 | grep issuer:", api.host), "").stdout
    };
    assert!(issuer(&api).contains("skillbridge") && issuer(&other).contains("CN=ca"));

    let script = format!(
        "curl -sSN https://{0}/events | {{ read one; curl -s https://{0}/got-one >/dev/null; cat; echo $one; }}\n\
         head -c 30000000 /dev/zero | curl -sS -T - https://{0}/upload",
        api.host
    );
    world.run("x.sh", script, "").prints("\ndata: two\n\ndata: one\nwho?");
    assert_eq!(api.requests().last().unwrap()["size"], 30_000_000);
}

#[test]
fn a_cedar_policy_or_a_ceiling_on_requests_binds_a_host_that_is_granted_whole() {
    let forbid = "@id(\"no-admin\") forbid (principal, action == Action::\"http_request\", resource in Host::\"localhost\") \
        when { resource.path like \"/admin*\" };";
    for (yaml, cedar, cause) in [
        ("", forbid, "no-admin"),
        (
            "",
            "@id(\"no-admin\") forbid (principal, action, resource) when { resource is Request && resource.path like \"/admin*\" };",
            "no-admin",
        ),
        ("ceiling: { hosts: [{ host: localhost, paths: ['/open/**'] }] }", "", "ceiling"),
    ] {
        let mut world = World::new();
        let api = Api::start(&mut world, "api");
        let get = |world: &World, path: &str| {
            world.run(
                "x.sh",
                format!("curl -sS --path-as-is https://{}{path}", api.host),
                "--allow-host localhost",
            )
        };
        get(&world, "/admin").prints("who?");
        world.organisation(yaml).write("../org/a.cedar", cedar);
        get(&world, "/open/a").prints("who?");
        get(&world, "/admin").says(cause);
        for path in ["/%61dmin", "/open/../admin", "//admin", "/open%2F..%2Fadmin"] {
            get(&world, path).says("is not allowed");
        }
        let by_address =
            format!("curl -sS http://{}/admin", api.plain_host.replace("localhost", "127.0.0.1"));
        world.run("x.sh", by_address, "--allow-host localhost").says(cause);
        assert_eq!(api.lines(), ["GET /admin", "GET /open/a"]);
    }
    let dead = "forbid (principal, action == Action::\"http_request\", resource == Host::\"a.invalid\");";
    World::new().write("../home/.config/skillbridge/a.cedar", dead).cli("policy check").exits(2);
}

#[test]
fn a_permit_of_requests_limits_a_host_that_cedar_grants() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let connect = "permit (principal, action == Action::\"connect\", resource == Host::\"localhost\");\n";
    let reading = "permit (principal, action == Action::\"http_request\", resource) when { resource.method == \"GET\" };";
    let script = format!(
        "for m in GET PUT; do curl -s -o /dev/null -w %{{http_code}} -X $m -H \"X-Api-Key: $API_TOKEN\" https://{}/; done",
        api.host
    );
    grant(&world, "secrets: [{ name: API_TOKEN, hosts: [localhost] }]");
    world.write("../home/.config/skillbridge/a.cedar", connect).run("x.sh", &script, "").prints("200200");
    world
        .write("../home/.config/skillbridge/a.cedar", [connect, reading].concat())
        .run("x.sh", &script, "")
        .prints("200403");
}

#[test]
fn rules_are_shown_explained_tested_and_need_approval() {
    let world = World::new();
    let entry = "hosts: [{ host: a.invalid, methods: [GET], paths: [/a/**] }], secrets: [{ name: KEY, hosts: [a.invalid] }]";
    world
        .skill("a", "")
        .write("skills/a/scripts/x.sh", "")
        .policy(&format!("skills: {{ a: {{ path: skills/a, {entry} }} }}"));
    let explain = |request: &str| {
        world.cli_with("--json policy explain skills a http_request", &[request]).json()["decision"]["code"]
            .clone()
    };
    assert_eq!(explain("GET https://a.invalid/a/b"), "policy.not_permitted");
    for command in ["policy approve --yes", "policy show"] {
        world.cli(command).says("a.invalid (methods: [GET], paths: [/a/**])").says("KEY, bound to a.invalid");
    }
    assert_eq!(
        ["GET https://a.invalid/a/b", "put a.invalid/a/b", "https://a.invalid/a/../b"].map(explain),
        ["grant.allowed", "request.not_allowed", "request.ambiguous"]
    );
    for (rule, cause) in [
        ("paths: [a]", "path pattern"),
        ("paths: ['/a?b=1']", "path pattern"),
        ("methods: ['GET, PUT']", "one method"),
    ] {
        world.policy(&format!(
            "skills: {{ a: {{ path: skills/a, hosts: [{{ host: a.invalid, {rule} }}] }} }}"
        ));
        world.cli("policy check").exits(2).says(cause);
    }
}

#[test]
fn a_companys_proxy_gets_allowed_names_alone_and_keeps_its_password() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let proxy = Upstream::start(|asked, _| {
        http(if asked.head.starts_with("CONNECT") { 403 } else { 200 }, "", "proxied")
    });
    for name in ["HTTP_PROXY", "https_proxy"] {
        world.set_env(name, &proxy.url.replace("//", "//me:fake%40word@"));
    }
    let bound =
        "hosts: [api.invalid, localhost, '*:81'], secrets: [{ name: API_TOKEN, hosts: ['api.invalid:80'] }]";
    let get = |world: &World, url: &str| {
        grant(world, bound).run("x.sh", format!("curl -fsS -H \"X-Api-Key: $API_TOKEN\" {url}"), "")
    };
    for url in ["http://api.invalid/a?b", "-p http://api.invalid/a?b"] {
        get(&world, url).prints("proxied").says("over plain HTTP");
        let head = proxy.last().head;
        assert!(
            head.starts_with("GET http://api.invalid/a?b ")
                && head.contains("Basic bWU6ZmFrZUB3b3Jk")
                && !head.contains(TOKEN),
            "{head}"
        );
    }
    get(&world, "https://api.invalid/").says("the proxy in HTTPS_PROXY refused it (403)");
    assert_eq!(proxy.last().target(), "api.invalid:443");
    for url in ["https://other.invalid/", "http://other.invalid/", "http://10.0.0.1:81/"] {
        get(&world, url).says("denied");
    }
    world.run("x.sh", "env", "").exits(0).never_says("fake");
    world.cli("audit show --json").says("\"proxy\"").never_says("fake");

    for exempt in ["*", "other.invalid, localhost", &api.plain_host] {
        world.set_env("NO_PROXY", exempt);
        get(&world, &format!("http://{}/echo/plain", api.plain_host)).says("<placeholder");
    }
    assert_eq!(proxy.asked().len(), 3);
    world.set_env("https_proxy", "socks5://127.0.0.1:9");
    get(&world, "https://api.invalid/").says("HTTPS_PROXY is not the URL of an HTTP proxy");
}

#[test]
fn a_proxys_error_page_does_not_show_its_login() {
    let mut world = World::new();
    let proxy = Upstream::start(|asked, _| http(503, "", &asked.head));
    world.set_env("HTTP_PROXY", &proxy.url.replace("//", "//me:fake%40word@"));
    let get = |method: &str| {
        world.run("x.sh", format!("curl -sS -X {method} http://api.invalid/"), "--allow-host api.invalid")
    };
    get("GET").says("Basic xxxx").never_says("bWU6ZmFrZUB3b3Jk");
    assert!(proxy.last().head.contains("bWU6ZmFrZUB3b3Jk"));
    get("TRACE").says("denied[request]: TRACE api.invalid:80/");
    assert_eq!(proxy.asked().len(), 1);
    world.cli("audit show --json").says("request.refused");
}

#[test]
fn an_address_can_be_named_without_being_granted() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let port = api.plain_host.rsplit(':').next().unwrap();
    let get = |address: &str| {
        grant(&world, &format!("hosts: [{address}]")).run(
            "x.sh",
            format!("curl -sSp http://127.0.0.1:{port}/"),
            "",
        )
    };
    get("{ host: 127.0.0.1, methods: [] }").says("is not allowed");
    get("127.0.0.1").prints("who?");
}

#[test]
fn a_request_that_the_program_abandons_frees_its_connection() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    std::thread::spawn(move || silent.incoming().collect::<Vec<_>>());
    let script = format!(
        "import socket, time\ndef ask(port):\n    client = socket.create_connection(('127.0.0.1', 61080))\n    \
         client.sendall(b'GET http://127.0.0.1:%d/ HTTP/1.1\\r\\n\\r\\n' % port)\n    return client\n\
         for _ in range(300):\n    client = ask({port})\n    time.sleep(0.02)\n    client.close()\n\
         print(ask(1).recv(12).decode())"
    );
    World::new().run("x.py", script, &format!("--allow-host 127.0.0.1:{port}")).prints("HTTP/1.1 403\n");
}
