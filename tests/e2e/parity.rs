//! The library, the command line, MCP and the proxy decide alike.

use serde_json::{Value, json};
use skillbridge::{Error, RunOptions, Runtime};

use crate::mcp_client::{OLD_ERA, Piped};
use crate::upstream::{Proxied, READ, RUN, Upstream, asking, calls, says};
use crate::world::{BINARY, CANARY, HOSTILE, World};

/// The tool, the skill, the file and a script's argument; then the code and the policy, or what is served or printed.
const CASES: [[&str; 5]; 20] = [
    [READ, "tomatoes", "references/guide.md", "", "guide\n"],
    [READ, "tomatoes", "references/../references/guide.md", "", "path.outside_skill containment"],
    [READ, "tomatoes", "../narrow/SKILL.md", "", "path.outside_skill containment"],
    [READ, "tomatoes", "references/out", "", "path.link_refused containment"],
    [READ, "tomatoes", ".env", "", "resource.sensitive_default_denied"],
    [READ, "tomatoes", "references/table.csv", "", "resource.extension_denied"],
    [READ, "tomatoes", "references/blob", "", "resource.binary_denied"],
    [READ, "narrow", "references/guide.md", "", "read.denied_by_permissions"],
    [READ, "hostile", "references/guide.md", "", "findings.high"],
    [READ, "stranger", "references/guide.md", "", "guide\n"],
    [RUN, "tomatoes", "scripts/hello.sh", "", "hello\n"],
    [RUN, "tomatoes", "scripts/hello.sh", "--force", "policy.forbidden no-force"],
    [RUN, "tomatoes", "references/guide.md", "", "script.outside_scripts"],
    [RUN, "narrow", "scripts/hello.sh", "", "execute.denied_by_permissions"],
    [RUN, "hostile", "scripts/hello.sh", "", "findings.high"],
    [RUN, "stranger", "scripts/hello.sh", "", "trust.too_low"],
    // Each guard of the sandbox, after its control.
    [RUN, "granted", "scripts/try.sh", "cat $TOP/outside/canary", CANARY],
    [RUN, "tomatoes", "scripts/try.sh", "cat $TOP/outside/canary || echo refused", "refused\n"],
    [RUN, "granted", "scripts/try.sh", "echo ${SHADE:-unset}", "green\n"],
    [RUN, "tomatoes", "scripts/try.sh", "echo ${SHADE:-unset}", "unset\n"],
];

fn verdict(reply: &Value) -> String {
    let text = |member: &Value| member.as_str().map(String::from);
    let policy = text(&reply["policy"]).or(text(&reply["decision"]["policy"]));
    let denial = text(&reply["code"]).zip(policy).map(|(code, policy)| format!("{code} {policy}"));
    denial.or(text(&reply["content"])).or(text(&reply["stdout"])).unwrap_or_else(|| panic!("{reply}"))
}

#[test]
fn every_surface_gives_the_same_decisions() {
    World::isolated_with(&[("SHADE", "green")], |world| {
        for name in ["tomatoes", "granted", "hostile", "stranger"] {
            world.skill(name, "").write(&format!("skills/{name}/scripts/try.sh"), "sh -c \"$1\"\n");
        }
        world
        .skill("narrow", "permissions: { read: [assets/**], execute: false }")
        .write("skills/hostile/scripts/get.sh", HOSTILE)
        .write("skills/tomatoes/.env", CANARY)
        .write("skills/tomatoes/references/table.csv", "a,b")
        .write("skills/tomatoes/references/blob", [0, 1, 2, 255, 0, 0])
        .link("skills/tomatoes/references/out", world.path("../outside/canary"))
        .policy(
            "scripts: { enabled: true }\nresources: { deniedExtensions: [csv] }\nskills:\n  \
             stranger: { trust: community }\n  granted: { path: skills/granted, read: [../outside], env: [SHADE] }",
        )
        .write(
            ".skillbridge/team.cedar",
            r#"@id("no-force") forbid (principal, action == Action::"run_script", resource)
               when { context.args.contains("--force") };"#,
        )
        .approve();
        let cases = CASES.map(|[tool, skill, file, arg, _]| {
            (tool, skill, file, arg.replace("$TOP", &world.absolute("../")))
        });
        let tool_calls = cases.clone().map(|(tool, skill, file, arg)| match tool {
            READ => (tool, json!({ "skillId": skill, "resourcePath": file })),
            _ => (tool, json!({ "skillId": skill, "scriptPath": file, "args": [arg] })),
        });

        let runtime = Runtime::builder().root("skills").launcher(BINARY).build().unwrap();
        let library = cases.clone().map(|(tool, skill, file, arg)| {
            let served = match tool {
                READ => {
                    runtime.request().read(skill, file).map(|resource| resource.text().unwrap().to_owned())
                }
                _ => (runtime.request().run(skill, file, RunOptions::new().args([arg])))
                    .map(|result| String::from_utf8(result.stdout).unwrap()),
            };
            served.unwrap_or_else(|error| match error {
                Error::Denied(decision) => format!("{} {}", decision.code, decision.policy),
                other => panic!("{other}"),
            })
        });
        for (found, case) in library.iter().zip(CASES) {
            assert!(found == case[4] || found.starts_with(&format!("{} ", case[4])), "{case:?} gave {found}");
        }

        let cli = cases.map(|(tool, skill, file, arg)| match tool {
            READ => world.json(&format!("read skills {skill} {file}")),
            _ => world.cli_with(&format!("--json run skills {skill} {file} --"), &[&arg]).json(),
        });
        let mut server = Piped::start(&world, "--skill-dir skills", OLD_ERA);
        let mcp = tool_calls.clone().map(|(tool, arguments)| server.call(tool, arguments));
        let model = Upstream::playing(vec![calls(&tool_calls), says("Done.")]);
        assert_eq!(model.proxy(&world, "").chat("", &asking("my tomatoes", false)).status, 200);

        for (surface, replies) in
            [("cli", cli.to_vec()), ("mcp", mcp.to_vec()), ("proxy", model.last().results())]
        {
            assert_eq!(replies.iter().map(verdict).collect::<Vec<_>>(), library, "{surface}");
        }
    });
}
