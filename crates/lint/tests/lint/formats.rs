//! SARIF, GitHub's annotations and Markdown.

use serde_json::json;
use skillbridge_lint::{Level, annotations, markdown, sarif};
use skillbridge_scan::RuleSet;
use skillbridge_testkit::{Fixture, INJECTION};

use crate::linting::{DEFAULT, lint};

#[test]
fn sarif_has_paths_from_the_top_of_the_repository() {
    Fixture::isolated(|fixture| {
        for name in ["a", "b c"] {
            fixture.write(&format!("packs/{name}/SKILL.md"), format!("---\nname: x\n---\n{INJECTION}"));
        }
        fixture.write(".git/HEAD", "");
        for (cwd, root) in
            [("", "packs".into()), ("packs", ".".into()), ("../outside", fixture.absolute("packs"))]
        {
            std::env::set_current_dir(fixture.path(cwd)).unwrap();
            let report = lint(&root, DEFAULT);
            assert!(!report.ok);
            let rules = RuleSet::load(&[]).unwrap();
            let run =
                &sarif(&report, &report.placed(Level::Warning, false, &fixture.path(cwd)), &rules)["runs"][0];
            let results: Vec<_> = run["results"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|result| result["ruleId"] == "override-instructions")
                .collect();
            let uris: Vec<_> = results
                .iter()
                .map(|result| &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
                .collect();
            assert_eq!(uris, ["packs/a/SKILL.md", "packs/b%20c/SKILL.md"]);
            assert_ne!(results[0]["partialFingerprints"], results[1]["partialFingerprints"]);
            let rule = &run["tool"]["driver"]["rules"][results[0]["ruleIndex"].as_u64().unwrap() as usize];
            assert_eq!(
                (&rule["id"], &rule["properties"]["security-severity"]),
                (&json!("override-instructions"), &json!("8.0"))
            );
        }
    });
}

#[test]
fn a_file_name_stays_text_in_annotations_and_tables() {
    Fixture::isolated(|fixture| {
        fixture.skill("a", "").write("skills/a/x,y\n::stop ##[a] <b>|@c.md", INJECTION);
        let report = lint("skills", DEFAULT);
        let placed = report.placed(Level::Warning, false, &fixture.path(""));

        let annotations = annotations(&report, &placed).join("\n");
        let start = "::error file=skills/a/x%2Cy%0A%3A%3Astop ## [a] <b>|@c.md,line=1,col=1,title=override-instructions::";
        assert!(annotations.starts_with(start) && annotations.lines().count() == 2, "{annotations}");

        let table = markdown(&report, &placed).join("\n");
        assert!(
            table.contains("| error | skills/a/x,y\n::stop \\#\\#\\[a\\] &lt;b>\\|@<!-- -->c.md:1 |"),
            "{table}"
        );
    });
}
