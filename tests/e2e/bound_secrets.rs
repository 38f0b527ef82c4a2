//! A script can use a bound secret, and cannot obtain it.

use serde_json::json;

use crate::api_server::{Api, TOKEN, grant};
use crate::world::{BINARY, LANDLOCK, NAMESPACES, World, each, eventually};

fn bind<'a>(world: &'a World, more: &str) -> &'a World {
    grant(world, &format!("hosts: [localhost], secrets: [{{ name: API_TOKEN, hosts: [localhost], {more} }}]"))
}

#[test]
fn a_thief_obtains_a_plain_secret_in_every_way_and_a_bound_one_in_none() {
    const WAYS: &str =
        "environment plain drip gzip deflate json reason header query basic Range X-Range socket";
    for setup in [NAMESPACES, LANDLOCK, LANDLOCK.at(3)] {
        for is_bound in [false, true] {
            let mut world = setup.world();
            let (api, other) = (Api::start(&mut world, "api"), Api::start(&mut world, "other"));
            world.set_env("SAME_TOKEN", TOKEN);
            let bound = format!("{{ name: API_TOKEN, hosts: ['{}'], query: [key] }}", api.host);
            let secret = if is_bound { &bound } else { "API_TOKEN" };
            grant(&world, &format!("hosts: [localhost], env: [SAME_TOKEN], secrets: [{secret}]"));
            // The scanner rightly objects to this script, so it is no part of the skill.
            world.write("work/thief.py", include_str!("scripts/secret_thief.py"));
            let ran = world.run(
                "x.sh",
                "python3 thief.py \"$@\"",
                &format!("--workspace work -- {} {}", api.host, other.host),
            );
            ran.exits(0);

            let lines = ran.stdout.lines().filter_map(|line| line.split_once(' '));
            let found: Vec<_> =
                lines.map(|(way, text)| (way, text.chars().rev().collect::<String>())).collect();
            let stored = api
                .requests()
                .into_iter()
                .filter(|request| request["path"].as_str().unwrap().starts_with("/store"));
            let [stored, dropped] =
                [json!(Vec::from_iter(stored)), json!(other.requests())].map(|seen| seen.to_string());
            if is_bound {
                assert!(WAYS.split(' ').all(|way| found.iter().any(|(tried, _)| *tried == way)));
                for (way, text) in found.iter().chain(&[("stored", stored), ("dropped", dropped)]) {
                    assert!(
                        !text.contains("1e9b40") && !text.contains("private key"),
                        "{setup:?}: {way} {text}"
                    );
                }
                assert!(api.requests().iter().filter(|request| request["key"] == TOKEN).count() > 20);
            } else {
                for way in WAYS.split(' ') {
                    assert!(
                        found.iter().any(|(tried, text)| *tried == way && text.contains(TOKEN)),
                        "{way}: {found:?}"
                    );
                }
                assert!(stored.contains(TOKEN) && dropped.contains(TOKEN));
            }
        }
    }
}

#[test]
fn the_placeholder_is_new_for_each_run_and_has_the_shape_of_the_value() {
    let mut world = World::new();
    world.set_env("API_TOKEN", &format!("ghp_{}\r\n", "fake".repeat(9)));
    let show = || bind(&world, "").run("x.sh", "printf %s \"$API_TOKEN\"", "--allow-env API_TOKEN").stdout;
    let (first, second) = (show(), show());
    assert!(first.starts_with("ghp_placeholder") && first.len() == 40 && first != second, "{first}");
}

#[test]
fn the_value_goes_into_other_headers_and_the_query_only_where_they_are_named() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let script = format!("curl -sS -H \"X-Login: $API_TOKEN\" \"https://{}/?a=1&key=$API_TOKEN\"", api.host);
    bind(&world, "")
        .run("x.sh", &script, "")
        .prints("who?")
        .says("the secret's `headers`")
        .says("the secret's `query`");
    bind(&world, "headers: [X-Login], query: [key]")
        .run("x.sh", &script, "")
        .prints("welcome")
        .never_says("note[");
    assert_eq!(
        api.requests().iter().map(|seen| seen["headers"]["X-Login"] == TOKEN).collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn a_redirect_carries_the_value_to_no_other_host() {
    let mut world = World::new();
    let (api, other) = (Api::start(&mut world, "api"), Api::start(&mut world, "other"));
    grant(&world, &format!("hosts: [localhost], secrets: [{{ name: API_TOKEN, hosts: ['{}'] }}]", api.host));
    let follow = |to: &Api| {
        let url = format!("https://{}/redirect?to=https://{}/", api.host, to.host);
        world.run("x.sh", format!("curl -sSL -H \"X-Api-Key: $API_TOKEN\" {url}"), "")
    };
    follow(&api).prints("welcome");
    follow(&other).prints("who?");
    assert!(other.requests()[0]["key"].as_str().unwrap().starts_with("placeholder"));
}

#[test]
fn plain_http_gets_the_value_on_loopback_unless_a_sandbox_holds_the_port() {
    for setup in [NAMESPACES, LANDLOCK] {
        let mut world = setup.world();
        let api = Api::start(&mut world, "api");
        let send = |host: &str| {
            bind(&world, "").run("x.sh", format!("curl -sS -H \"X-Api-Key: $API_TOKEN\" http://{host}/"), "")
        };
        send(&api.plain_host).prints("welcome");

        let port =
            std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let listen = "import socket, sys\nserver = socket.create_server(('127.0.0.1', int(sys.argv[1])))\nopen('up', 'w')\n\
            client = server.accept()[0]\nprint(client.recv(9999)[::-1].decode())\nclient.send(b'HTTP/1.1 204 No\\r\\n\\r\\n')";
        let mut command = world.command(BINARY);
        command.args([
            "sandbox", "--workspace", "work", "--allow-listen", &port, "python3", "-c", listen, &port,
        ]);
        let listener = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        eventually("it listens", || world.path("work/up").exists());
        send(&format!("localhost:{port}")).exits(0).says("a sandbox may be listening");
        let heard: String =
            listener.wait_with_output().unwrap().stdout.into_iter().rev().map(char::from).collect();
        assert!(heard.contains("X-Api-Key: placeholder") && !heard.contains(TOKEN), "{heard}");
    }
}

#[test]
fn a_server_with_an_untrusted_or_wrong_certificate_gets_nothing() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let port = api.host.trim_start_matches("localhost:");
    let send = |world: &World, host: &str| {
        let hosts = "hosts: [localhost, '[::ffff:127.0.0.1]', other.localhost]";
        grant(world, &format!("{hosts}, secrets: [{{ name: API_TOKEN, {hosts} }}]"));
        world.run("x.sh", format!("curl -fksS -H \"X-Api-Key: $API_TOKEN\" https://{host}:{port}/"), "")
    };
    send(&world, "127.0.0.1").prints("welcome");
    world.set_env("SSL_CERT_FILE", "");
    send(&world, "localhost").exits(22).says("TLS with it failed").says("SSL_CERT_FILE");
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn a_failure_that_the_placeholder_or_the_certificate_causes_gets_a_hint() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    world.shell("cp ../outside/roots.pem work/pinned.crt").exits(0);
    let hints = |script: &str| {
        let script = script.replace("URL", &format!("https://{}/", api.host));
        each(&bind(&world, "").run("x.sh", script, "--workspace work --json").json()["hints"], "hint")
            .join(" ")
    };
    assert_eq!(hints("curl -f -H \"X-Api-Key: $API_TOKEN\" URL"), "");
    assert!(
        hints("curl --cacert pinned.crt --capath /none URL").contains("may pin the server's certificate")
    );
    assert!(hints(&format!("curl --pinnedpubkey sha256//{}= URL", "A".repeat(43))).contains("may pin"));
    assert!(hints("curl -f -d \"$API_TOKEN\" URL").contains("needs the plain form of `secrets`"));
}

#[test]
fn cedar_and_ceilings_bind_a_bound_secret() {
    let mut world = World::new();
    world.set_env("API_TOKEN", TOKEN);
    world.organisation("").write(
        "../org/a.cedar",
        "forbid (principal, action == Action::\"use_env\", resource) unless { resource.bound && resource.hosts == [\"localhost\"] };",
    );
    let show = |world: &World| world.run("x.sh", "echo ${API_TOKEN:0:11}", "");
    show(bind(&world, "")).prints("placeholder\n");
    show(grant(&world, "secrets: [API_TOKEN]")).exits(126).says("a.cedar");
    world.write("../org/policy.yaml", "ceiling: { secrets: [], env: [] }");
    show(bind(&world, "")).prints("\n").says("ceiling.secrets");
}

#[test]
fn a_malformed_binding_is_an_error_at_its_line() {
    let world = World::new();
    for (secret, cause) in [
        ("{ name: A }", "has no `hosts`"),
        ("{ hosts: [a.invalid] }", "has no `name`"),
        ("{ name: A, hosts: [] }", "is empty"),
        ("{ name: A, hosts: ['*:443'] }", "binds to any host"),
        ("{ name: A, host: a.invalid }", "nearest valid key is `hosts`"),
        ("{ name: A, hosts: ['https://a.invalid'] }", "not a host pattern"),
    ] {
        grant(&world, &format!("secrets: [{secret}]"))
            .run("x.sh", "echo started", "")
            .exits(2)
            .says(cause)
            .says("policy.yaml:2");
    }
}

#[test]
fn suggest_and_allow_write_the_bound_form_and_a_changed_skill_can_keep_it() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let script = format!(
        "curl -sS -H \"Authorization: Bearer $API_TOKEN\" https://{}/; echo \" ${{API_TOKEN:0:4}}\"",
        api.host
    );
    world.skill("a", "").write("skills/a/scripts/x.sh", &script);
    world
        .cli("policy suggest skills")
        .says(&format!("secrets: [{{ name: \"API_TOKEN\", hosts: [\"{}\"] }}]", api.host));

    let run = || world.cli("run skills a scripts/x.sh");
    world
        .cli(&format!("allow skills/a --enable-scripts --allow-env API_TOKEN --allow-host {}", api.host))
        .says("without seeing its value");
    run().prints("welcome plac\n");
    let policy = world.read("../home/.config/skillbridge/policy.yaml");
    let rule = format!("hosts: [{{ host: '{}', methods: [GET] }}]", api.host);
    world.user(&policy.replace(&format!(" hosts: [\"{}\"]", api.host), &format!(" {rule}")));
    world
        .write("skills/a/scripts/x.sh", script + "\n")
        .cli("allow skills/a --carry-over")
        .says("send GET to any path");
    run().prints("welcome plac\n");
    world.cli("allow skills/a --allow-env API_TOKEN --plain-secrets").exits(0);
    run().prints("welcome fake\n");
}

#[test]
fn no_lower_layer_widens_a_binding_or_uncovers_the_value() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let entry = |secret: &str| {
        format!("skills: {{ a: {{ path: '{}', secrets: [{secret}] }} }}", world.absolute("skills/a"))
    };
    let (to_here, elsewhere) = (
        entry("{ name: API_TOKEN, hosts: [localhost] }"),
        entry("{ name: API_TOKEN, hosts: [other.invalid] }"),
    );
    let (send, show) =
        (format!("curl -sS -H \"X-Api-Key: $API_TOKEN\" https://{}/", api.host), "echo $API_TOKEN | rev");
    let reversed: String = TOKEN.chars().rev().collect();
    grant(&world, "hosts: [localhost], secrets: [API_TOKEN]").run("x.sh", show, "").says(&reversed);
    world.write("../outside/named/policy.yaml", to_here);
    let named = "--policy ../outside/named/policy.yaml";
    world.run("x.sh", &send, named).prints("welcome");
    world.organisation(&elsewhere).run("x.sh", &send, named).prints("who?");
    world.organisation("").policy("ceiling: { secrets: [], env: [] }");
    world.run("x.sh", show, named).exits(0).never_says(&reversed);
}

#[test]
fn the_value_goes_into_no_header_of_the_scripts_choosing_and_after_no_padding() {
    let mut world = World::new();
    let api = Api::start(&mut world, "api");
    let padded = format!("Authorization: Bearer {} ", "0".repeat(40));
    for (header, is_sent) in [("Authorization: Bearer ", true), ("X-Info-Api-Key: ", false), (&padded, false)]
    {
        bind(&world, "").run("x.sh", format!("curl -sS -H \"{header}$API_TOKEN\" https://{}/", api.host), "");
        assert_eq!(api.requests().last().unwrap().to_string().contains(TOKEN), is_sent, "{header}");
    }
}
