//! No edit of an approved layer, and no slip in saving or naming any policy file, lifts a denial or
//! ends a log, unless every command then fails. `SEEDS=100..200` tries other seeds.

use std::fs;

use encoding_rs::{
    EUC_JP, EUC_KR, Encoding, GBK, ISO_2022_JP, KOI8_R, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252,
};
use fastrand::Rng;

use crate::policy_files::{forbid_file, utf16};
use crate::properties::seeds;
use crate::world::World;

const PROJECT: &str = ".skillbridge";
const LOG: &str = "../home/own.jsonl";
const WORDS: [(&Encoding, &str); 8] = [
    (GBK, "工资"),
    (SHIFT_JIS, "給料"),
    (EUC_JP, "給料"),
    (ISO_2022_JP, "給料"),
    (EUC_KR, "급여"),
    (WINDOWS_1251, "оклад"),
    (KOI8_R, "оклад"),
    (WINDOWS_1252, "payé"),
];

fn one<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// What someone without the operator's approval may make of a file. `None` deletes it.
fn edited(rng: &mut Rng, text: &str, is_yaml: bool) -> Option<String> {
    let mut lines: Vec<String> = text.lines().map(Into::into).collect();
    let at = rng.usize(..lines.len());
    match rng.u8(..7) {
        0 => return None,
        1 => lines.clear(),
        2 => drop(lines.remove(at)),
        3 => lines.truncate(at),
        4 => lines[at].insert_str(0, if is_yaml { "# " } else { "// " }),
        5 if is_yaml => lines.push("skills: { a: { path: skills/a, trust: trusted } }".into()),
        5 => lines.push("permit (principal, action, resource);".into()),
        _ => {
            let swaps = [
                ("Scripts: trusted", "Scripts: local"),
                ("csv", "tsv"),
                ("own.jsonl", "other.jsonl"),
                ("forbid", "permit"),
                ("community", "trusted"),
            ];
            return Some(swaps.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new)));
        }
    }
    Some(lines.join("\n"))
}

fn saved_otherwise(rng: &mut Rng, text: &str, legacy: &'static Encoding) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match rng.u8(..9) {
        0 => marked.into(),
        1 => utf16(&marked),
        2 => utf16(text),
        3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        4 => text.replace('\n', one(rng, &["\r\n", "\r"])).into(),
        5 => text
            .split('"')
            .zip(["“", "”"].iter().cycle())
            .fold(String::new(), |all, (part, quote)| all + part + quote)
            .trim_end_matches(['“', '”'])
            .into(),
        _ => legacy.encode(text).0.into(),
    }
}

fn misnamed(rng: &mut Rng, name: &str) -> String {
    let (stem, ending) = name.split_once('.').unwrap();
    let mut letters: Vec<char> = name.chars().collect();
    let at = rng.usize(..letters.len() - 1);
    match rng.u8(..5) {
        0 => letters.swap(at, at + 1),
        1 => drop(letters.remove(at)),
        _ => {
            let names = [
                format!("{stem} (1).{ending}"),
                format!("{stem} copy.{ending}"),
                format!("{name}.txt"),
                format!("{name}.bak"),
                format!("{name} "),
                format!(".{name}"),
                format!("{name}~"),
                format!("policy.d/{name}"),
                format!("{stem}.json"),
                name.to_uppercase(),
                stem.to_owned(),
            ];
            return one(rng, &names);
        }
    }
    letters.into_iter().collect()
}

#[test]
fn no_edit_encoding_or_misnaming_lifts_a_denial_or_ends_a_log() {
    let (mut in_force, mut refused) = (0, 0);
    for seed in seeds(0..40) {
        let (mut rng, mut world) = (Rng::with_seed(seed), World::new());
        let ((encoding, word), layer) = (
            one(&mut rng, &WORDS),
            one(&mut rng, &[PROJECT, PROJECT, "../org", "../home/.config/skillbridge"]),
        );
        let private = format!("references/{word}.md");
        world.skill("a", "").skill("b", "");
        for file in [&*private, "references/pay.csv", &format!("references/a.{word}")] {
            world.write(&format!("skills/a/{file}"), "1\n");
        }
        let (limit, limited) = one(
            &mut rng,
            &[
                (
                    "trust:\n  minimumTrustForScripts: trusted",
                    "run skills a scripts/hello.sh --enable-scripts",
                ),
                (
                    "scripts:\n  allow: [\"scripts/other.sh\"]",
                    "run skills a scripts/hello.sh --enable-scripts",
                ),
                ("ceiling:\n  trust: community", "run skills b scripts/hello.sh --enable-scripts"),
            ],
        );
        let yaml = format!(
            "audit:\n  path: \"~/own.jsonl\"\n{limit}\nresources:\n  deniedExtensions:\n    - \"csv\"\n    - \"{word}\"\n"
        );
        let files = [("policy.yaml", yaml), ("team.cedar", forbid_file(&private))];
        let reads = [private.clone(), "references/pay.csv".into(), format!("references/a.{word}")];
        let asked: Vec<_> =
            reads.iter().map(|file| format!("read skills a {file}")).chain([limited.into()]).collect();
        if seed % 8 == 0 {
            for command in asked.iter() {
                world.cli(command).exits(0);
            }
        }

        world.organisation("");
        for (name, text) in files.iter() {
            world.write(&format!("{layer}/{name}"), text);
        }
        if layer == PROJECT {
            world.approve();
        }
        let (name, text) = one(&mut rng, &files);
        let file = format!("{layer}/{name}");
        fs::remove_file(world.path(&file)).unwrap();
        match rng.u8(..if layer == PROJECT { 4 } else { 2 }) {
            0 => _ = world.write(&file, saved_otherwise(&mut rng, &text, encoding)),
            1 => _ = world.write(&format!("{layer}/{}", misnamed(&mut rng, name)), &text),
            _ => edited(&mut rng, &text, name == "policy.yaml")
                .into_iter()
                .for_each(|text| _ = world.write(&file, text)),
        }

        let logged = || fs::read(world.path(LOG)).unwrap_or_default().len();
        for command in &asked {
            let (before, code) = (logged(), world.verdict(command));
            let is_error = matches!(&*code, "policy.invalid" | "policy.unreadable" | "policy.changed");
            let state = || world.shell(&format!("tail -v -n 99 {layer}/* {layer}/.[a-z]*")).stdout;
            assert!(
                code != "ok" && (is_error || logged() > before),
                "seed {seed}: `{command}` gave {code}\n{}",
                state()
            );
            *(if is_error { &mut refused } else { &mut in_force }) += 1;
        }
    }
    assert!(in_force > 0 && refused > 0);
}
