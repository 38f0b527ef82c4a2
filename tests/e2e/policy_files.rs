//! A policy binds however it was saved or named, or else nothing runs.

use encoding_rs::{EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use crate::world::World;

const CSV: &str = "read skills a references/pay.csv";

fn with_table() -> World {
    let world = World::new();
    world.skill("a", "").write("skills/a/references/pay.csv", "1,2\n");
    world
}

pub(crate) fn forbid_file(path: &str) -> String {
    format!(
        "forbid (principal, action == Action::\"read_resource\", resource)\nwhen {{ resource.path == \"{path}\" }};\n"
    )
}

pub(crate) fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn bytes_that_do_not_decode_are_an_error_with_their_line() {
    for (encoding, word) in
        [(GBK, "工资"), (SHIFT_JIS, "給料"), (EUC_KR, "급여"), (WINDOWS_1251, "пай"), (WINDOWS_1252, "payé")]
    {
        let (world, path) = (with_table(), format!("references/{word}.md"));
        let read = format!("read skills a {path}");
        world.write(&format!("skills/a/{path}"), "private\n").cli(&read).prints("private\n");
        let yaml = format!("resources:\n  allow: [\"references/x{word}\"]\n");
        for (file, text) in [(".skillbridge/a.cedar", forbid_file(&path)), (".skillbridge/policy.yaml", yaml)]
        {
            for saved in [
                text.clone().into_bytes(),
                format!("\u{feff}{text}").into(),
                utf16(&format!("\u{feff}{text}")),
            ] {
                world.write(file, saved).cli(&read).exits(1).never_says("private\n");
            }
            world
                .write(file, encoding.encode(&text).0)
                .cli(&read)
                .exits(2)
                .says(&format!("{file}:2"))
                .says("UTF-8");
            world.write(file, utf16(&text)).cli(&read).exits(2).says("UTF-8");
            world.shell(&format!("rm {file}")).exits(0);
        }
    }
}

#[test]
fn a_comment_may_hold_such_bytes() {
    let world = with_table();
    world.write(
        ".skillbridge/policy.yaml",
        b"# caf\xe9\nresources: { deniedExtensions: [csv] } # \xe0 part\n",
    );
    assert_eq!(world.verdict(CSV), "resource.extension_denied");
    world.policy("").write(
        ".skillbridge/a.cedar",
        [b"// caf\xe9\n", forbid_file("references/pay.csv").as_bytes()].concat(),
    );
    world.cli(CSV).exits(1);
    world.cli("read skills a references/guide.md").exits(0);
}

#[test]
fn a_rule_file_or_a_lock_that_does_not_decode_is_an_error() {
    let world = with_table();
    let rule = "version: 1\nrules:\n  - { id: own, category: house, severity: high, explanation: a, remedy: b, phrases: [café noir], \
                examples: { flagged: [café noir], passed: [tea] } }\n";
    world.write("rules/a.yaml", rule).cli("lint skills --rules rules").exits(0);
    world
        .write("rules/a.yaml", WINDOWS_1252.encode(rule).0)
        .cli("lint skills --rules rules")
        .exits(2)
        .says("a.yaml:3")
        .says("UTF-8");

    world.write("skills/a/references/café.md", "a\n").cli("install ./skills/a").exits(0);
    let lock = world.read("skillbridge.lock");
    world.write("skillbridge.lock", utf16(&format!("\u{feff}{lock}"))).cli("verify").exits(0);
    world
        .write("skillbridge.lock", WINDOWS_1252.encode(&lock).0)
        .cli("verify")
        .says("lock.corrupt")
        .says("UTF-8");
}

#[test]
fn a_skills_file_that_does_not_decode_loads_with_a_warning() {
    let world = with_table();
    world.cli("read skills a references/guide.md").exits(0).never_says("UTF-8");
    world.write("skills/a/references/guide.md", b"one\ncaf\xe9\n");
    world.cli("read skills a references/guide.md").exits(0).says("guide.md:2").says("UTF-8");
    world.cli("lint skills").exits(0).says("resource.encoding");
}

#[test]
fn typographic_quotes_are_an_error() {
    let world = with_table();
    world.cli(CSV).exits(0);
    for line in [
        "resources: { deniedExtensions: [“.csv”] }",
        "resources: { deniedExtensions: [‘csv’] }",
        "resources: { deniedExtensions: [„csv“, pem] }",
        "resources: { deniedExtensions: [csv”] }",
        "resources: { deniedExtensions: [「csv」] }",
        "skills: { “a”: { trust: untrusted } }",
    ] {
        world.policy(line).cli(CSV).exits(2).says("typographic").says("policy.yaml:1");
        world.cli("policy check --strict").exits(2);
    }
    world.policy(
        "lint: { waivers: [{ skill: a, path: skills/a, rule: scan.incomplete, reason: “It’s ours” }] }",
    );
    world.cli(CSV).exits(0);
}

#[test]
fn a_file_that_looks_like_policy_and_is_not_read_is_an_error_in_every_layer() {
    let (yaml, cedar) = ("resources: { deniedExtensions: [csv] }\n", forbid_file("references/pay.csv"));
    for layer in ["../org", "../home/.config/skillbridge", ".skillbridge"] {
        let mut world = with_table();
        world.organisation("");
        world
            .write(&format!("{layer}/policy.yaml"), "version: 1\n")
            .write(&format!("{layer}/notes.md"), yaml);
        world
            .write(&format!("{layer}/policy-tests.yaml"), "cases: []")
            .write(&format!("{layer}/skills-lock.json"), "{\"skills\": {}}");
        world.write(&format!("{layer}/policy.yaml.bak"), yaml).cli(CSV).exits(0);
        for (name, text) in [
            ("policy (1).yaml", yaml),
            ("policy.d/10-files.yaml", yaml),
            ("policy.yaml.txt", yaml),
            ("polcy.yml", yaml),
            ("team.yaml", yaml),
            ("policy.yaml.d/a.yaml", yaml),
            ("policy.yaml.local", yaml),
            ("team.policy", yaml),
            (".policy.d/a.yaml", yaml),
            ("deny.rules", &cedar),
            ("cedar/team.cedar", &cedar),
            ("team.cedar.txt", &cedar),
            ("team.ceder", &cedar),
        ] {
            let file = format!("{layer}/{name}");
            world.write(&file, text).cli(CSV).exits(2).says(name).says(".disabled");
            std::fs::rename(world.path(&file), world.path(&format!("{file}.disabled"))).unwrap();
            world.cli(CSV).exits(0);
        }
    }
}

#[test]
fn the_check_knows_the_source_of_an_installed_skill() {
    let world = with_table();
    world.cli("install ./skills/a").exits(0);
    let entry = |source: &str| format!("skills: {{ a: {{ source: \"folder:{source}\", env: [TZ] }} }}");
    world
        .policy(&entry(&world.absolute("skills/*")))
        .approve()
        .cli("policy check --strict .agents/skills")
        .exits(0);
    world.policy(&entry("/elsewhere/*")).approve().cli("policy check --strict .agents/skills").exits(1);
}

#[test]
fn a_failed_init_leaves_no_file() {
    let world = with_table();
    let before = world.contents(".");
    for command in ["policy init", "test init skills/a"] {
        let ran = world.shell(&format!("trap '' XFSZ; ulimit -f 0; skillbridge {command}"));
        assert_ne!(ran.says("unwritable").code, Some(0));
    }
    assert_eq!(world.shell("find . -type f -size 0").stdout, "");
    assert!(
        !world.path(".skillbridge").exists() && before.lines().all(|line| world.contents(".").contains(line))
    );
    world.shell("ulimit -f 0; skillbridge policy init");
    world.shell("skillbridge policy init && skillbridge test init skills/a").exits(0);
}
