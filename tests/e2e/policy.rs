//! Layers, approval, trust and Cedar files.

use serde_json::json;

use crate::world::{BINARY, CANARY, Ran, World};

const HELLO: &str = "run skills a scripts/hello.sh";
const RUN: &str = "run skills a scripts/hello.sh --enable-scripts";
const CAT: &str = "run skills a scripts/cat.sh --enable-scripts";

/// A skill `a` whose `cat.sh` prints the canary outside, if it can.
fn with_skill() -> World {
    let world = World::new();
    world
        .skill("a", "")
        .write("skills/a/scripts/cat.sh", format!("cat {}", world.absolute("../outside/canary")));
    world
}

#[test]
fn a_denial_carries_code_policy_line_and_remedy() {
    let world = with_skill();
    world.policy("# off\nscripts:\n  enabled: false\n");
    let error = world.cli(&format!("{HELLO} --json")).exits(126).json();
    assert_eq!((&error["ok"], &error["code"]), (&json!(false), &json!("scripts.disabled")));
    assert!(error["error"].as_str().unwrap().starts_with("Policy denied run_script: "));
    assert_eq!(error["decision"]["policy"], "scripts-switch");
    assert_eq!(
        error["decision"]["origin"],
        json!({ "kind": "file", "file": world.absolute(".skillbridge/policy.yaml"), "line": 3 })
    );
    assert!(error["decision"]["remedy"].as_str().unwrap().contains("--enable-scripts"));
    world.cli(RUN).prints("hello\n");
}

#[test]
fn scripts_are_off_until_a_flag_or_the_project_turns_them_on() {
    let mut world = with_skill();
    assert_eq!(world.verdict(HELLO), "scripts.disabled");
    world.policy("").write(".skillbridge/notes.txt", "");
    assert_eq!(world.verdict(HELLO), "scripts.disabled");
    world.policy("scripts: { enabled: true }").approve();
    assert_eq!(world.verdict(HELLO), "ok");
    world.write("../.skillbridge/policy.yml", "scripts: { enabled: no }");
    assert_eq!(world.verdict(HELLO), "scripts.disabled");
    world.set_env("SKILLBRIDGE_ENABLE_SCRIPTS", "true");
    assert_eq!(world.verdict(HELLO), "ok");
}

#[test]
fn bug_a_policy_bundled_in_a_skill_has_no_effect() {
    let world = with_skill();
    world
        .policy("scripts: { allow: [] }")
        .write("skills/a/.skillbridge/policy.yaml", "scripts: { enabled: true, allow: [scripts/hello.sh] }");
    assert_eq!(world.verdict("run skills/a scripts/hello.sh"), "script.not_allowed");
    world.policy("");
    assert_eq!(world.verdict("run skills/a scripts/hello.sh"), "scripts.disabled");
    let from_inside = |args: &str| {
        Ran::of(world.command(BINARY).current_dir(world.path("skills/a/scripts")).args(args.split(' ')))
    };
    from_inside("run .. scripts/hello.sh").exits(126).says("has no effect");
    from_inside("policy approve --yes").never_says("skills/a/.skillbridge");
    world.write("skills/a/.skillbridge/policy.yaml", "not: [valid");
    assert_eq!(world.verdict("run skills/a scripts/hello.sh --enable-scripts"), "ok");
}

#[test]
fn a_stray_skill_md_does_not_switch_a_projects_restrictions_off() {
    let world = with_skill();
    world.write("skill.md", "notes").policy("scripts: { allow: [] }");
    assert_eq!(world.verdict(RUN), "script.not_allowed");
    assert_eq!(world.policy("scripts: { enabled: true }").verdict(HELLO), "scripts.disabled");
}

#[test]
fn a_layer_above_a_root_governs_only_that_root() {
    let world = with_skill();
    world
        .skill_at("../outside/pack/skills/b", "b", "")
        .write("../outside/pack/.skillbridge/policy.yaml", "scripts: { enabled: true }");
    world.cli("policy approve --yes ../outside/pack").exits(0);
    assert_eq!(world.verdict("run skills b scripts/hello.sh --skill-dir ../outside/pack/skills"), "ok");
    assert_eq!(
        world.verdict("run skills a scripts/hello.sh --skill-dir ../outside/pack/skills"),
        "scripts.disabled"
    );
}

#[test]
fn bug_a_skill_can_only_lower_its_trust() {
    let world = World::new();
    world.skill("a", "trust: trusted").skill("odd", "trust: verified").skill("modest", "trust: community");
    assert_eq!(world.verdict(RUN), "ok");
    for skill in ["odd", "modest"] {
        assert_eq!(
            world.verdict(&format!("run skills {skill} scripts/hello.sh --enable-scripts")),
            "trust.too_low"
        );
    }
    assert_eq!(world.verdict("read skills odd SKILL.md"), "trust.too_low");
    assert_eq!(world.verdict("read skills modest SKILL.md"), "ok");
    for yaml in [
        "trust: { default: community }", "trust: { minimumTrustForScripts: trusted }",
        "skills: { '*': { trust: community } }",
    ] {
        assert_eq!(world.policy(yaml).verdict(RUN), "trust.too_low", "{yaml}");
    }
}

#[test]
fn bug_unknown_keys_stop_everything_with_line_and_nearest_key() {
    let world = with_skill();
    world.policy("scripts:\n  enabled: true\n  timeoutMS: 5\n");
    for command in [
        RUN, "read skills a SKILL.md", "lint skills", "scan skills", "trace skills", "doctor",
        "policy approve --yes",
    ] {
        world.cli(command).exits(2).says("policy.yaml:3:3").says("the nearest valid key is `timeoutMs`");
    }
    world
        .policy("skills:\n  a: { path: skills/a, raed: [.] }")
        .cli(RUN)
        .exits(2)
        .says("`skills.a.raed`")
        .says("`read`");
}

#[test]
fn bug_an_empty_allow_list_allows_nothing() {
    let world = with_skill();
    world.policy("scripts: { allow: [] }\nresources: { allow: [] }");
    assert_eq!(world.verdict(RUN), "script.not_allowed");
    assert_eq!(world.verdict("read skills a references/guide.md"), "read.denied_by_permissions");
    world.policy("scripts: { allow: [./scripts/hello.sh] }");
    assert_eq!(world.verdict(RUN), "ok");
    world.write("more.yaml", "scripts: { allow: [scripts/cat.sh] }");
    assert_eq!(world.verdict(&format!("{RUN} --policy more.yaml")), "script.not_allowed");
}

#[test]
fn a_malformed_policy_is_refused_and_never_read_loosely() {
    let world = with_skill();
    let bomb =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect::<String>();
    for (yaml, cause) in [
        ("scripts: [", "not valid YAML"),
        ("- scripts", "must be a map"),
        ("scripts: { enabled: maybe }", "must be true or false"),
        ("scripts: { enabled: false, enabled: true }", "duplicate"),
        ("scripts: { enabled: true }\n---\nscripts: { enabled: false }", "not valid YAML"),
        ("scripts: { timeoutMs: 0 }", "whole number"),
        ("scripts: { timeoutMs: 1.5 }", "whole number"),
        ("scripts:\n  allow:\n  # - scripts/x.sh", "must be a list"),
        ("scripts: { allow: [../x.sh] }", "contains `..`"),
        ("scripts: { allow: ['scripts/*'] }", "not globs"),
        ("trust: { default: high }", "untrusted, community, local or trusted"),
        ("resources: { allow: ['a['] }", "not a valid glob"),
        ("resources: { deniedExtensions: ['md, txt'] }", "one extension an item"),
        ("version: 2", "reads version 1"),
        ("skills: { a: { read: [.] } }", "grants by name alone"),
        ("skills: { a: { trust: trusted } }", "raises trust by name alone"),
        ("skills: { a: { digest: abc } }", "64 hexadecimal digits"),
        ("skills: { a: { path: skills/a, env: [A=b] } }", "not the name of a variable"),
        ("lint: { waivers: [{ skill: a, path: x, rule: override-instructions }] }", "has no `reason`"),
        ("lint: { waivers: [{ skill: a, path: x, rule: wipe-drive, reason: x, expires: soon }] }", "a date"),
        (&format!("a0: &a0 x\n{bomb}"), "not valid YAML"),
    ] {
        world.policy(yaml).cli(RUN).exits(2).says("policy.yaml:").says(cause).never_says("hello");
    }
    world
        .policy("lint: { waivers: [{ skill: a, rule: wipe-drive, reason: x }] }")
        .cli("policy approve --yes")
        .exits(2)
        .says("by name alone");
    world.policy("").write(".skillbridge/policy.yml", "").cli(RUN).exits(2).says("keep one of the two");

    let world = with_skill();
    world.cli(&format!("{RUN} --policy missing.yaml")).exits(2).says("missing.yaml");
    world.fifo(".skillbridge/policy.yaml").cli(RUN).exits(2).says("not a regular file");
}

#[test]
fn a_policy_as_people_save_it_means_the_same() {
    let world = with_skill();
    let yaml = "\u{feff}# on\t!\r\nscripts:\r\n  enabled: \"yes\"\r\n  timeoutMs: '20000'\r\nresources:\r\n";
    world.policy(yaml).approve().cli(HELLO).prints("hello\n");
    world
        .write(".skillbridge/policy.yaml", yaml.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .approve()
        .cli(HELLO)
        .prints("hello\n");
}

#[test]
fn grants_wait_for_approval_and_lapse_with_any_edit() {
    let world = with_skill();
    let yaml = "skills:\n  a:\n    path: skills/a\n    read: [../outside]\n";
    world.policy(yaml).cli(CAT).exits(1).never_says(CANARY).says("policy approve");
    world.cli("policy approve").exits(2).says("--yes");
    world.cli(CAT).never_says(CANARY);

    world.cli("policy approve --yes").exits(0).says(&format!("may read {}", world.absolute("../outside")));
    world.cli(CAT).prints(CANARY).never_says("policy approve");
    world.policy(&format!("{yaml}# a comment\n")).cli(CAT).never_says(CANARY);
    world
        .cli(&format!("{CAT} --policy .skillbridge/policy.yaml"))
        .prints(CANARY)
        .never_says("policy approve");
    world.policy(yaml).cli(CAT).prints(CANARY);
    world.write(".skillbridge/new.cedar", "").cli(CAT).never_says(CANARY);
}

#[test]
fn an_approval_does_not_travel_with_a_link_or_a_copy() {
    let world = with_skill();
    let yaml = format!("skills: {{ a: {{ path: skills/a, read: [{}] }} }}", world.absolute("../outside"));
    world.policy(&yaml).approve().cli(CAT).prints(CANARY);
    for clone in ["linked", "copied"] {
        world
            .skill_at(&format!("../{clone}/skills/a"), "a", "")
            .write(&format!("../{clone}/skills/a/scripts/cat.sh"), world.read("skills/a/scripts/cat.sh"));
    }
    world
        .link("../linked/.skillbridge", world.path(".skillbridge"))
        .write("../copied/.skillbridge/policy.yaml", &yaml);
    for clone in ["linked", "copied"] {
        world
            .cli(&format!("run ../{clone}/skills a scripts/cat.sh --enable-scripts"))
            .exits(1)
            .never_says(CANARY);
    }
}

#[test]
fn an_unapproved_layer_only_tightens() {
    for (frontmatter, yaml, command, before) in [
        ("trust: community", "trust: { minimumTrustForScripts: community }", RUN, "trust.too_low"),
        ("", "trust: { default: trusted, minimumTrustForScripts: trusted }", RUN, "trust.too_low"),
        (
            "",
            "trust: { default: community }\nskills: { a: { path: 'skills/*', trust: local } }",
            RUN,
            "trust.too_low",
        ),
        (
            "", "scripts: { allow: [tool.sh] }", "run skills a tool.sh --enable-scripts",
            "script.outside_scripts",
        ),
    ] {
        let world = World::new();
        world.skill("a", frontmatter).write("skills/a/tool.sh", "").policy(yaml);
        assert_eq!(world.verdict(command), before, "{yaml}");
        assert_eq!(world.approve().verdict(command), "ok", "{yaml}");
    }
}

#[test]
fn a_name_earns_nothing() {
    let world = with_skill();
    let digest = world.json("scan skills")["skills"][0]["digest"].clone();
    for (anchor, granted) in [
        ("path: elsewhere/a".to_owned(), false),
        ("source: 'github:acme/*'".into(), false),
        (format!("digest: {digest}, path: elsewhere/a"), false),
        (format!("digest: {digest}"), true),
    ] {
        world.write("p.yaml", format!("skills: {{ a: {{ {anchor}, read: [../outside] }} }}"));
        assert_eq!(world.cli(&format!("{CAT} --policy p.yaml")).stdout == CANARY, granted, "{anchor}");
    }
    world
        .write("skills/a/references/guide.md", "changed")
        .cli(&format!("{CAT} --policy p.yaml"))
        .never_says(CANARY);
}

#[test]
fn entries_grant_writing_and_variables_to_their_skill_alone() {
    let mut world = with_skill();
    world.set_env("TOKEN", CANARY);
    let script = format!("echo \"$TOKEN\" > {}", world.absolute("work/out"));
    world.skill("b", "").write("skills/a/scripts/w.sh", &script).write("skills/b/scripts/w.sh", &script);
    world.policy("scripts: { enabled: true }\nskills: { '*': { path: ./skills/a/, write: [./work], env: [TOKEN, UNSET] } }").approve();
    assert_ne!(world.cli("run skills b scripts/w.sh").code, Some(0));
    world.cli("run skills a scripts/w.sh").exits(0);
    assert_eq!(world.read("work/out").trim(), CANARY);
}

#[test]
fn no_grant_may_let_a_script_change_our_own_folders() {
    let world = with_skill();
    world
        .write("../home/.config/skillbridge/policy.yaml", "")
        .write("../home/notes/x", "")
        .link("shortcut", "../home/.config");
    for grant in [
        "--workspace ../home",
        "--allow-write /",
        "--allow-write shortcut",
        "--allow-write ../home/.config/skillbridge/policy.yaml",
    ] {
        assert_eq!(world.verdict(&format!("{RUN} {grant}")), "grant.protected_path", "{grant}");
    }
    for grant in ["--workspace ../home/notes", "--allow-read ../home"] {
        assert_eq!(world.verdict(&format!("{RUN} {grant}")), "ok", "{grant}");
    }
}

#[test]
fn a_grant_does_not_follow_a_planted_link() {
    let world = with_skill();
    world.policy("skills: { a: { path: skills/a, read: [./data] } }").approve().link("data", "../outside");
    world.cli(CAT).exits(2).says("is a link that leads out of").never_says(CANARY);
    world.policy("").link("work/data", "../../outside");
    world.cli(&format!("{CAT} --workspace work --allow-read work/data")).exits(2).never_says(CANARY);
    world.cli(&format!("{CAT} --allow-read work/data")).prints(CANARY);
}

#[test]
fn a_cedar_forbid_binds_callers_and_scripts_at_once() {
    let world = with_skill();
    world.write("skills/a/scripts/own.sh", "cat ../references/guide.md");
    world.cli("run skills a scripts/own.sh --enable-scripts").prints("guide\n");
    world.write(
        ".skillbridge/team.cedar",
        "// Ours.\n\n@id(\"no-guides\")\n@remedy(\"ask the security team\")\nforbid (principal, action == Action::\"read_resource\", resource in Skill::\"a\")\nwhen { resource.path like \"*guide*\" };\n\
         forbid (principal, action == Action::\"run_script\", resource) when { context.args.contains(\"--force\") };",
    );
    world
        .cli("read skills a references/GUIDE.md")
        .exits(1)
        .says("no-guides, at .skillbridge/team.cedar:3")
        .says("ask the security team");
    world.cli("run skills a scripts/own.sh --enable-scripts").exits(1).prints("");
    world.cli(RUN).exits(0);
    world.cli(&format!("{RUN} --arg --force")).exits(126).says("team.cedar:7");
}

#[test]
fn a_cedar_permit_is_a_grant_and_a_forbid_cuts_into_one() {
    let world = with_skill();
    let policy = |effect: &str, path: &str| {
        format!(
            "{effect} (principal, action == Action::\"read_path\", resource in Path::{:?});",
            world.absolute(path)
        )
    };
    world.write(".skillbridge/a.cedar", policy("permit", "../outside")).cli(CAT).never_says(CANARY);
    world.approve().cli(CAT).prints(CANARY);
    for hidden in ["../outside", "../outside/canary"] {
        world.write(".skillbridge/a.cedar", policy("forbid", hidden));
        world.cli(&format!("{CAT} --allow-read ..")).exits(1).never_says(CANARY);
        assert_eq!(world.verdict(&format!("{CAT} --allow-read {hidden}")), "policy.forbidden");
    }
    world.write(".skillbridge/a.cedar", "").cli(&format!("{CAT} --allow-read ..")).prints(CANARY);
}

#[test]
fn a_cedar_file_that_is_invalid_or_fails_denies() {
    let world = with_skill();
    let forbid = |condition: &str| {
        world.write(
            ".skillbridge/a.cedar",
            format!(
                "\nforbid (principal, action == Action::\"run_script\", resource) when {{ {condition} }};"
            ),
        )
    };
    forbid("resource.size * 2 < 0").cli(RUN).exits(0);
    forbid("resource.size * 9223372036854775807 < 0")
        .cli(RUN)
        .exits(126)
        .says("policy.evaluation_error")
        .says("a.cedar:2");
    forbid("resource.szie > 0").cli(RUN).exits(2).says("a.cedar:2:").says("size");
    forbid("resource in Skill::\"A\"").cli(RUN).exits(2).says("can never match");
    forbid("Path::\"~/.ssh\" in Path::\"/\"").cli(RUN).exits(2).says("absolute path");
    forbid("resource.size >").cli(RUN).exits(2).says("a.cedar:2:");
    for deep in
        [format!("{}true{}", "(".repeat(50_000), ")".repeat(50_000)), "true && ".repeat(50_000) + "true"]
    {
        forbid(&deep).cli(RUN).exits(2);
    }
}

#[test]
fn the_organisation_binds_flags_and_commands() {
    let mut world = with_skill();
    world.set_env("SKILLBRIDGE_ORG_POLICY", &world.absolute("../org"));
    assert_eq!(world.verdict("sandbox true"), "policy.unreadable");
    world.write("../org/policy.yaml", "scripts: { timeoutMs: 2000 }");
    assert_eq!([world.verdict(RUN), world.verdict("sandbox true")], ["ok", "ok"]);
    world.cli("sandbox --timeout-ms 600000 sleep 60").exits(124).says("2000 ms");
    assert_eq!(world.verdict("sandbox --allow-write ../org true"), "grant.protected_path");

    world
        .write("../org/policy.yaml", "scripts: { enabled: false }")
        .policy("scripts: { enabled: true }")
        .approve();
    for command in [RUN, "sandbox --enable-scripts true"] {
        world
            .cli(command)
            .exits(126)
            .says("scripts.disabled")
            .says("org/policy.yaml:1")
            .says("no flag overrides it");
    }
}

#[test]
fn installing_is_explained_and_tested_without_a_target() {
    let world = World::new();
    world.skill("a", "").cli("policy explain skills a install").exits(0);
    let cases = "version: 1\nroot: skills\ncases: [{ skill: a, action: uninstall, expect: allow }]";
    world.policy("version: 1").write(".skillbridge/policy.test.yaml", cases).cli("policy test").exits(0);
}
