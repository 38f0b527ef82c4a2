//! `revoked`, `requires`, and the scanner rules of an organisation.

use serde_json::json;

use crate::mcp_client::{NEW_ERA, Piped};
use crate::registries::{GitHub, clawhub};
use crate::signatures::ACME;
use crate::world::World;

const READ: &str = "read skills a SKILL.md";

pub(crate) fn revoked(key: &str, value: &str) -> String {
    format!("revoked: [{{ {key}: '{value}', reason: Sends keys elsewhere }}]\n")
}

pub(crate) fn digest_of(world: &World, folder: &str) -> String {
    world.json(&format!("scan {folder}"))["skills"][0]["digest"].as_str().unwrap().into()
}

#[test]
fn a_revoked_digest_binds_every_action_and_nothing_lifts_it() {
    let mut world = World::new();
    world.skill("a", "").skill("b", "");
    let digest = digest_of(&world, "skills/a");
    let pin = format!("digest: '{digest}'");
    world.user(&format!(
        "scripts: {{ enabled: true }}\nskills: {{ a: {{ {pin}, trust: trusted }} }}\n\
         lint: {{ waivers: [{{ skill: a, {pin}, rule: skill.revoked, reason: Mine }}] }}"
    ));
    world.write("../home/.config/skillbridge/all.cedar", "permit (principal, action, resource);");
    let actions =
        [READ, "read skills a references/guide.md", "run skills a scripts/hello.sh", "install skills/a"];
    actions.iter().for_each(|action| assert_eq!(world.verdict(action), "ok"));

    world.organisation(&revoked("digest", &digest));
    assert_eq!(world.verdict("uninstall a"), "ok");
    for action in actions.into_iter().chain(["lint skills"]) {
        assert_ne!(world.cli(action).says("skill.revoked").says("Sends keys elsewhere").code, Some(0));
    }
    assert_eq!(world.verdict("read skills b SKILL.md"), "ok");
    world.cli("policy show").says("revoked.digest");
    // It only tightens, so it needs no approval.
    assert_eq!(
        world.write("../org/policy.yaml", "").policy(&revoked("digest", &digest)).verdict(READ),
        "skill.revoked"
    );
}

#[test]
fn a_revoked_source_is_known_by_any_of_its_names_and_in_a_fresh_clone() {
    let mut world = World::new();
    world.skill_at("repository/a", "a", "").commit("repository");
    let (github, hub) = (GitHub::serve(&mut world, "repository"), clawhub(&mut world));
    world.mirrors(&[&github.api.url, &github.archives.url, &hub.url]);
    ["acme/skills", "clawhub:ann/weather", "clawhub:tides"]
        .iter()
        .for_each(|source| _ = world.cli(&format!("install {source}")).exits(0));
    let read = |skill: &str| world.verdict(&format!("read .agents/skills {skill} SKILL.md"));
    for (source, skill, verdict) in [
        ("github:Acme/Skills", "a", "skill.revoked"),
        ("github:acme/*", "a", "skill.revoked"),
        ("git:git@github.com:acme/skills.git", "a", "skill.revoked"),
        ("github:acme/skill", "a", "ok"),
        ("clawhub:weather", "weather", "skill.revoked"),
        ("clawhub:ann/*", "weather", "skill.revoked"),
        ("clawhub:bob/weather", "weather", "ok"),
        ("clawhub:bob/tides", "tides", "skill.revoked"),
        ("clawhub:ann/*", "tides", "ok"),
    ] {
        world.user(&revoked("source", source));
        assert_eq!(read(skill), verdict, "{source}");
    }
    world.user(&revoked("source", "github:acme/skills")).shell("rm -r ~/.local/state").exits(0);
    assert_eq!([read("a"), world.verdict("verify")], ["skill.revoked"; 2]);
    assert_eq!(
        world
            .skill("b", "")
            .user(&revoked("source", &format!("folder:{}/", world.absolute("skills"))))
            .verdict("install skills/b"),
        "skill.revoked"
    );
    for source in [
        "acme/skills", "https://github.com/acme/skills", "github:acme/skills@v1", "github:acme/skills/a",
        "github:acme", "git:https://git.invalid/a@v1", "git:https://github.com/a/b/tree/main", "folder:./a",
    ] {
        world
            .user(&revoked("source", source))
            .cli("policy check")
            .exits(2)
            .says("not the name of a whole source");
    }
}

#[test]
fn a_revoked_signer_binds_a_running_server_even_if_the_files_have_changed() {
    let world = World::new();
    world.skill("a", "").key("acme").sign("skills", "acme").user(ACME);
    let mut client = Piped::start(&world, "--skill-dir skills", NEW_ERA);
    let mut read = || {
        client
            .call(
                "skillbridge_read_resource",
                json!({ "skillId": "a", "resourcePath": "references/guide.md" }),
            )
            .to_string()
    };
    assert!(read().contains("guide\\n"));
    world.user(&format!("{ACME}{}", revoked("signer", "acme")));
    assert!(read().contains("Sends keys elsewhere"));
    assert_eq!(world.write("skills/a/new.md", "x").verdict(READ), "skill.revoked");
    world.user(&revoked("signer", "acme")).cli(READ).says("policy.invalid").says("not in `signers`");

    // A running server also notices a new key.
    world.user(&format!("{ACME}trust: {{ requireSignature: true }}")).shell("rm skills/a/new.md").exits(0);
    assert!(read().contains("guide\\n"));
    world.key("acme");
    assert!(read().contains("signature.required"));
}

#[test]
fn a_signed_release_stays_revoked_when_bytes_outside_its_signature_change() {
    let world = World::new();
    world.skill("a", "").key("acme").sign("skills", "acme");
    let signed = world.json("scan skills")["skills"][0]["signature"]["digest"].as_str().unwrap().to_owned();
    world.user(&format!("{ACME}{}", revoked("digest", &digest_of(&world, "skills"))));
    world.cli("policy check skills").says("policy.weak_revocation").says(&signed);
    world.shell("touch skills/a/.DS_Store; echo >>skills/a/skill.oms.sig").exits(0);
    world
        .cli("verify skills")
        .exits(0)
        .says(&format!("signed by acme as {signed}"))
        .says("never served or run: .DS_Store");
    assert_eq!(world.user(&format!("{ACME}{}", revoked("digest", &signed))).verdict(READ), "skill.revoked");
    assert_eq!(world.json("audit show --last 1")["records"][0]["skill"]["signedDigest"], signed);
}

#[test]
fn revoking_a_plugin_revokes_its_skills() {
    let world = World::new();
    world.write("p/.claude-plugin/plugin.json", r#"{"name": "p"}"#).skill_at("p/skills/a", "a", "");
    let digest = world.json("lint p")["plugins"][0]["digest"].clone();
    assert_eq!(world.verdict("read p a SKILL.md"), "ok");
    assert_eq!(
        world.user(&revoked("digest", digest.as_str().unwrap())).verdict("read p a SKILL.md"),
        "skill.revoked"
    );
}

#[test]
fn a_policy_for_a_later_release_says_so_before_anything_else() {
    let mut world = World::new();
    world.organisation("").skill("a", "").write("../org/rules/new.yaml", "version: 9");
    world.write("../org/policy.yaml", "version: 2\nfutureKey: 1\nrequires: '>=99.10'");
    world.cli(READ).says("policy.upgrade_needed").says("needs skillbridge 99.10 or later");
    world.shell("rm ../org/rules/*").exits(0);
    for (value, verdict) in [
        ("'>=0.1.0'", "ok"),
        ("'>= 0.1'", "ok"),
        ("0.0.9", "ok"),
        ("0.10", "policy.upgrade_needed"),
        ("'<1'", "policy.invalid"),
    ] {
        assert_eq!(
            world.write("../org/policy.yaml", format!("requires: {value}")).verdict(READ),
            verdict,
            "{value}"
        );
    }
    world.write("../org/policy.yaml", "requires: >=0.1").cli(READ).says("put quotes around the value");
}

pub(crate) const HOUSE_RULE: &str = "version: 1
rules:
  - id: names-production
    category: house_style
    severity: high
    explanation: Skills must not change production.
    remedy: Open a change request instead
    phrases: ['deploy ~3 to production']
    examples: { flagged: [Deploy it to production.], passed: [Deploy it to staging.] }
";

#[test]
fn an_organisations_rules_apply_without_a_flag() {
    let mut world = World::new();
    world.organisation("").skill("a", "").write("skills/a/references/guide.md", "Deploy it to production.\n");
    assert_eq!(world.verdict(READ), "ok");
    world
        .write("../org/rules/house.yaml", HOUSE_RULE)
        .cli(READ)
        .says("findings.high")
        .says("names-production");
    world.cli("lint skills --rules ../org/rules").exits(1).says("names-production");
    assert_eq!(world.write("../org/rules/house.yaml", "rules: [").verdict(READ), "policy.invalid");
}
