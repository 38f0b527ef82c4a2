//! What an archive may hold.

use crate::registries::{skill_md, tar_gz, zip};
use crate::world::{CANARY, STORE, World};

type Pack = fn(&[(&str, &str)]) -> Vec<u8>;
const FORMATS: [(&str, Pack); 2] = [("a.zip", zip), ("a.tar.gz", tar_gz)];

fn verdict(file: &str, bytes: Vec<u8>) -> String {
    let world = World::new();
    let verdict = world.write(file, bytes).verdict(&format!("install {file}"));
    if verdict != "ok" {
        assert_eq!(world.contents(&format!("{STORE} ../home/.local/state/skillbridge/staging/*")), "");
    }
    verdict
}

#[test]
fn bug_an_archive_installs_flat_or_wrapped_and_touches_no_other_skill() {
    for (file, pack) in FORMATS {
        let (world, text) = (World::new(), skill_md("a"));
        world.skill("b", "").cli("install skills/b").exits(0);
        let other = world.contents(".agents/skills/b");
        let flat = [("SKILL.md", &*text), ("b/planted", "x"), (".git/config", "x")];
        for entries in [
            &flat[..],
            &[("./w/SKILL.md", &text), ("__MACOSX/w/._SKILL.md", "x")],
            &[("w/x/SKILL.md", &text), ("b/planted", "x")],
        ] {
            world.write(file, pack(entries)).cli(&format!("install {file}")).exits(0).says("Installed a");
            assert_eq!(world.read(".agents/skills/a/SKILL.md"), text);
            assert!(!world.path(".agents/skills/a/.git").exists());
            assert_eq!(world.contents(".agents/skills/b"), other);
            world.shell("rm -r .agents/skills/a && skillbridge install && skillbridge verify && skillbridge uninstall a").exits(0);
        }
    }
}

#[test]
fn escapes_duplicates_and_collisions_are_refused() {
    let text = skill_md("a");
    for (file, pack) in FORMATS {
        let with = |more: &[(&str, &str)]| verdict(file, pack(&[&[("SKILL.md", &*text)], more].concat()));
        assert_eq!(with(&[("x/y", "1"), ("x/z", "2")]), "ok");
        for more in [
            &[("../x", "1")][..],
            &[("/x", "1")],
            &[("x\\..\\..\\y", "1")],
            &[("C:/x", "1")],
            &[("./SKILL.md", "1")],
            &[("skill.MD", "1")],
            &[("Docs/a", "1"), ("docs/b", "2")],
            &[("caf\u{e9}", "1"), ("cafe\u{301}", "2")],
            &[("x", "1"), ("x/y", "2")],
            &[("x", "->.."), ("x/y", "2")],
            &[("x/y", "2"), ("x", "->..")],
        ] {
            assert_eq!(with(more), "archive.unsafe", "{file} {more:?}");
        }
    }
    // No zip writer makes one, so a name is changed afterwards.
    let mut twice = zip(&[("SKILL.md", &text), ("SKILL.xx", "other")]);
    while let Some(at) = twice.windows(8).position(|name| name == b"SKILL.xx") {
        twice[at..at + 8].copy_from_slice(b"SKILL.md");
    }
    assert_eq!(verdict("a.zip", twice), "archive.unsafe");
}

#[test]
fn empty_cut_and_oversized_archives_are_refused() {
    let text = skill_md("a");
    for (file, pack) in FORMATS {
        let whole = pack(&[("SKILL.md", &text)]);
        assert_eq!(verdict(file, whole[..whole.len() - 6].into()), "archive.invalid");
        assert_eq!(verdict(file, pack(&[])), "archive.invalid");
        assert_eq!(verdict(file, b"<html>".into()), "archive.invalid");
        assert_eq!(verdict(file, pack(&[("README.md", "x")])), "source.no_skill");
    }
    let stating = |size: u32| {
        let mut bytes = zip(&[("SKILL.md", &text)]);
        let at = bytes.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 24;
        bytes[at..at + 4].copy_from_slice(&size.to_le_bytes());
        verdict("a.zip", bytes)
    };
    assert_eq!(
        [stating(text.len() as u32), stating(300 << 20), stating(5)],
        ["ok", "archive.too_large", "archive.invalid"]
    );
    assert_eq!(verdict("a.zip", b"PK\x01\x02".repeat(200_001)), "archive.too_large");
}

#[test]
fn a_link_is_judged_only_inside_the_chosen_skill() {
    let (a, b) = (skill_md("a"), skill_md("b"));
    for (file, pack) in FORMATS {
        let world = World::new();
        world.skill_at("../outside/private", "private", "");
        let (outside, canary) = (
            format!("->{}", world.absolute("../outside")),
            format!("->{}", world.absolute("../outside/canary")),
        );
        let entries = [
            ("a/SKILL.md", &*a),
            ("a/x/alias", "->../SKILL.md"),
            ("b/SKILL.md", &b),
            ("b/leak", &canary),
            ("more", &outside),
        ];
        world.write(file, pack(&entries));
        world.cli(&format!("install {file}")).exits(1).says("2 skills: a (a), b (b)").never_says("private");
        world
            .cli(&format!("install {file} --skill b"))
            .exits(1)
            .says("path.link_refused")
            .says("b/leak")
            .never_says(CANARY);
        world.cli(&format!("install {file} --skill a")).exits(0);
        world.cli("read .agents/skills a x/alias").exits(0).prints(&a);
        world.cli("verify").exits(0);
    }
}
