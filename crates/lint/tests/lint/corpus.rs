//! The regression corpus: each skill gives exactly the rules that tests/corpus/expected.tsv lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use skillbridge_runtime::Runtime;
use skillbridge_scan::Severity;
use skillbridge_testkit::{Fixture, top};

#[test]
fn every_skill_gives_its_expected_rules() {
    Fixture::isolated(|_| {
        let corpus = top().join("tests/corpus");
        let listing = Runtime::builder().root(&corpus).build().unwrap().list();
        assert_eq!(listing.errors, []);
        let found = listing.skills.iter().map(|skill| {
            let serious = skill.findings.iter().filter(|finding| finding.severity > Severity::Low);
            let rules =
                serious.map(|f| format!("{}{}", f.rule, if f.severity == Severity::High { "!" } else { "" }));
            (skill.path.strip_prefix(&corpus).unwrap().display().to_string(), rules.collect::<BTreeSet<_>>())
        });
        let found: BTreeMap<_, _> = found.collect();

        let table = fs::read_to_string(corpus.join("expected.tsv")).unwrap();
        let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
        assert_eq!(rows.len(), found.len());
        let mut wrong = Vec::new();
        for row in &rows {
            let expected: BTreeSet<_> =
                row[2].split(' ').filter(|rule| *rule != "-").map(String::from).collect();
            assert_eq!(expected.is_empty(), row[0].starts_with("harmless/"), "{}", row[0]);
            if found[row[0]] != expected {
                wrong.push(format!("{}: {:?}, and not {expected:?}", row[0], found[row[0]]));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        let count = |set: &str| rows.iter().filter(|row| row[0].starts_with(set)).count();
        assert!(count("hostile/") >= 100 && count("harmless/") >= 50);

        let hosts: Vec<_> = listing.skills.iter().flat_map(|skill| &skill.capabilities.hosts).collect();
        assert!(
            !hosts.is_empty() && hosts.iter().all(|host| host.ends_with(".invalid") || *host == "localhost"),
            "{hosts:?}"
        );
    });
}
