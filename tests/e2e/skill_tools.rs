//! The tools of `manifest.json`, and the framework tools.

use serde_json::{Value, json};
use skillbridge::{Cancel, Runtime, Store};

use crate::mcp_client::{NEW_ERA, OLD_ERA, Piped};
use crate::registries::clawhub;
use crate::upstream::{Upstream, http};
use crate::world::{BINARY, CANARY, Ran, World, each};

fn declare(world: &World, parameters: Value) -> &World {
    world.write(
        "skills/a/manifest.json",
        json!([{ "name": "add", "description": "Adds", "parameters": parameters }]).to_string(),
    )
}

fn with_tool(world: &World) {
    let script = "const given = JSON.parse(process.argv[2]);
        if (given.n < 0) { console.error('negative'); process.exit(3) }
        if (given.n === 9) process.kill(process.pid, 'SIGKILL');
        const fs = require('fs');
        process.stdout.write(given.file ? fs.readFileSync(given.file) : [process.argv[2], fs.existsSync('SKILL.md'), __filename.endsWith('/add.js')].join())";
    world.skill("a", "license: MIT").write("skills/a/scripts/add.js", script);
    let properties = json!({ "n": { "type": "integer" }, "mode": { "enum": [1, 2] }, "more": { "type": "object" }, "file": { "type": "path" } });
    declare(world, json!({ "type": "object", "properties": properties, "required": ["n"] }));
}

fn call(world: &World, arguments: &str) -> Ran {
    world.cli_with("tool a add --enable-scripts", &[arguments])
}

#[test]
fn bug_a_tool_is_validated_gated_and_sandboxed() {
    let world = World::new();
    with_tool(&world);
    world.cli("install skills/a").exits(0);
    call(&world, r#"{ "n": 1,  "mode": 2, "more": null }"#)
        .exits(0)
        .prints(r#"{ "n": 1,  "mode": 2, "more": null },true,true"#);
    call(&world, r#"{"n": -1}"#).exits(3).says("negative");
    call(&world, r#"{"n": 9}"#).exits(137);
    call(&world, r#"{"n": 1.5, "mode": 3, "more": [], "odd": 1}"#)
        .exits(2)
        .says("n: 1.5")
        .says("mode: 3")
        .says("more: []")
        .says("'odd'");
    for wrong in ["{", "[]", "{}", r#"{"n": null}"#] {
        call(&world, wrong).exits(2).says("tool.invalid_arguments");
    }
    assert_eq!(
        [world.verdict(r#"tool a add {"n":1}"#), world.verdict("tool a ../hello")],
        ["scripts.disabled", "tool.not_found"]
    );
    let prying = json!({ "n": 1, "file": world.absolute("../outside/canary") }).to_string();
    call(&world, &prying).exits(1).never_says(CANARY);
    world.cli_with("tool a add --enable-scripts --allow-read ../outside", &[&prying]).prints(CANARY);

    world.link("../skill", BINARY);
    world
        .shell(r#"SKILLBRIDGE_ENABLE_SCRIPTS=1 ../skill run a add '{"n":2}'"#)
        .exits(0)
        .prints("{\"n\":2},true,true\n");
    world.shell(r#"../skill --enable-scripts run a add '{"n":-2}'"#).exits(3).prints("");
}

#[test]
fn a_schema_can_neither_fetch_nor_loop() {
    let (world, server) = (World::new(), Upstream::start(|_, _| http(200, "", "{}")));
    with_tool(&world);
    for reference in [server.url.clone(), format!("file://{}", world.absolute("skills/a/manifest.json"))] {
        declare(&world, json!({ "type": "object", "properties": { "n": { "$ref": reference } } }));
        assert_eq!(world.verdict("install skills/a"), "manifest.invalid");
    }
    assert!(server.asked().is_empty());
    let doubling = (0..40).map(|step| {
        (format!("d{step}"), json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/d{}", step + 1) }); 2] }))
    });
    let doubling: Value = doubling.chain([("d40".into(), json!({}))]).collect();
    for definitions in [
        json!({ "d0": { "$ref": "#/$defs/d0" } }),
        json!({ "d0": { "allOf": [{ "not": { "$ref": "#/$defs/d0" } }] } }),
        json!({ "d0": { "allOf": [{ "unevaluatedProperties": false }] } }),
        json!({ "d0": { "anyOf": vec![json!({ "pattern": "a" }); 200] } }),
        doubling,
    ] {
        declare(
            &world,
            json!({ "type": "object", "properties": { "n": { "$ref": "#/$defs/d0" } }, "$defs": definitions }),
        );
        assert_eq!(world.verdict("install skills/a"), "manifest.invalid");
    }
    declare(&world, json!({ "type": "object", "properties": { "n": { "$ref": "#/$defs/n" } }, "$defs": { "n": { "minimum": 5 } } })).cli("install skills/a").exits(0);
    assert_eq!([call(&world, r#"{"n":4}"#).code, call(&world, r#"{"n":5}"#).code], [Some(2), Some(0)]);
}

#[test]
fn mcp_offers_a_skills_tools_and_the_framework_tools_only_on_request() {
    let world = World::new();
    with_tool(&world);
    world.cli("install skills/a").exits(0);
    let mut client = Piped::start(&world, "--enable-scripts", NEW_ERA);
    let tools = client.ask("tools/list", json!({}));
    assert_eq!(
        each(&tools["result"]["tools"], "name")
            .into_iter()
            .filter(|name| name.starts_with("skill_"))
            .collect::<Vec<_>>(),
        ["skill__a__add"]
    );
    for name in ["skill__a__add", "skill.a.add"] {
        assert_eq!(client.call(name, json!({ "n": 1 }))["stdout"], "{\"n\":1},true,true");
    }
    assert_eq!(client.call("skill__a__add", json!({ "n": "x" }))["code"], "tool.invalid_arguments");
    assert!(
        client.ask("tools/call", json!({ "name": "skill_uninstall", "arguments": { "name": "a" } }))["error"]
            .is_object()
    );
    world.write(".agents/skills/a/x", "");
    crate::world::eventually("it is withdrawn", || {
        !client.ask("tools/list", json!({})).to_string().contains("skill__a")
    });
}

#[test]
fn a_model_installs_and_removes_only_with_a_permit() {
    let mut world = World::new();
    let hub = clawhub(&mut world);
    with_tool(&world);
    world.cli("install skills/a").exits(0);
    world.skill("b", "");
    let mut client = Piped::start(&world, "--framework-tools --enable-scripts", OLD_ERA);
    let tools = client.ask("tools/list", json!({}));
    assert_eq!(
        each(&tools["result"]["tools"], "name").iter().filter(|name| name.starts_with("skill_")).count(),
        11
    );
    let (name, described) =
        (json!({ "name": "a" }), json!({ "name": "a", "description": "A test skill", "license": "MIT" }));
    assert_eq!(client.call("skill_list", json!({})), json!({ "skills": [described] }));
    assert_eq!(client.call("skill_load_main", name.clone())["body"], "Body");
    assert_eq!(client.call("skill_list_tools", name.clone())["tools"][0]["name"], "add");
    assert_eq!(
        client.call("skill_load_reference", json!({ "name": "a", "referencePath": "references/guide.md" }))["content"],
        "guide\n"
    );
    assert_eq!(
        client.call("skill_run_script", json!({ "name": "a", "toolName": "add", "args": "{\"n\": -1}" }))["exitCode"],
        3
    );
    assert_eq!(
        client.call("skill_preview_from_network", json!({ "source": "weather" }))["description"],
        "A test skill"
    );
    let flagged = client.call("skill_preview_from_network", json!({ "source": "hostile" }));
    assert_eq!(json!([flagged["description"], flagged["findings"][0]["severity"]]), json!([null, "high"]));

    let changes = [
        ("skill_install", json!({ "source": "skills/b" })),
        ("skill_install_from_network", json!({ "source": "weather", "trust": "trusted" })),
        ("skill_uninstall", name),
    ];
    for (tool, arguments, code) in [
        ("skill_load_main", json!({}), "VALIDATION_ERROR"),
        ("skill_load_main", json!({ "name": "nothing" }), "SKILL_NOT_FOUND"),
        ("skill_load_reference", json!({ "name": "a", "referencePath": "../../x" }), "SECURITY_ERROR"),
        ("skill_run_script", json!({ "name": "a", "toolName": "nothing" }), "TOOL_NOT_FOUND"),
        ("skill_install", json!({ "source": "skills/a" }), "ALREADY_EXISTS"),
        ("skill_install", json!({ "source": "weather" }), "SOURCE_NOT_FOUND"),
        ("skill_preview_from_network", json!({ "source": format!("{}/a.zip", hub.url) }), "INVALID_SOURCE"),
    ]
    .into_iter()
    .chain(changes.clone().map(|(tool, arguments)| (tool, arguments, "SECURITY_ERROR")))
    {
        assert_eq!(client.call(tool, arguments)["code"], code, "{tool}");
    }
    assert_eq!(each(&world.json("list")["skills"], "name"), ["a"]);
    world.skill("merger", "").cli("install skills").says("merger");
    assert!(!client.call("skill_install", json!({ "source": "skills" })).to_string().contains("merger"));

    world.user("").write(
        "../home/.config/skillbridge/models.cedar",
        r#"permit (principal, action in [Action::"install", Action::"uninstall"], resource);"#,
    );
    let results = changes.map(|(tool, arguments)| client.call(tool, arguments));
    assert_eq!(
        json!([results[0], results[1]["status"], results[2]]),
        json!([{ "name": "b", "tools": [] }, "installed", { "success": true }])
    );
    assert_eq!(
        client.call("skill_install_from_network", json!({ "source": "hostile" }))["reason"],
        "findings.high"
    );
    assert_eq!(each(&world.json("scan .agents/skills")["skills"], "trust"), ["community"; 2]);
    assert!(!client.heard.contains(&world.absolute("")));
}

#[test]
fn the_library_declares_and_dispatches_both_kinds() {
    World::isolated(|world| {
        with_tool(&world);
        let (hub, failing) = (clawhub(&mut World::new()), Upstream::start(|_, _| http(500, "", "")));
        let runtime = Runtime::builder().launcher(BINARY).enable_scripts(true);
        let store = Store::builder()
            .runtime(runtime.clone())
            .folder("skills")
            .clawhub_api(format!("{}/api/v1", hub.url))
            .github_api(&failing.url)
            .build()
            .unwrap();
        let declared = runtime.root("skills").build().unwrap().request().skill_tools().unwrap();
        assert_eq!(
            (declared[0].for_openai()["function"]["name"].as_str(), Store::tools().len()),
            (Some("skill__a__add"), 10)
        );
        let call = |name: &str, arguments: Value| {
            store.call_tool(name, &arguments, &Cancel::new()).map(|result| result.content)
        };
        assert_eq!(call("skill__a__add", json!({ "n": 1 })).unwrap()["exitCode"], 0);
        assert_eq!(
            call("skill_search", json!({ "query": "rain" })).unwrap()["results"][0]["slug"],
            "weather"
        );
        assert_eq!(call("skill__a", json!({})), None);
    });
}

#[test]
fn a_server_with_the_framework_tools_serves_the_first_skill_that_is_installed() {
    let world = World::new();
    with_tool(&world);
    let mut client = Piped::start(&world, "--framework-tools", OLD_ERA);
    world.cli("install skills/a").exits(0);
    crate::world::eventually("it is offered", || {
        client.ask("tools/list", json!({})).to_string().contains("skill__a__add")
    });
}
