//! Whose waivers lint applies.

use skillbridge_runtime::Runtime;
use skillbridge_testkit::{Fixture, INJECTION};

use crate::linting::{DEFAULT, lint, lint_with};

#[test]
fn a_stranger_cannot_waive_its_own_findings() {
    Fixture::isolated(|fixture| {
        let waiver =
            "lint: { waivers: [{ skill: '*', path: '**', rule: override-instructions, reason: mine }] }";
        fixture.skill_at("../outside/pack/a", "a", "").write("../outside/pack/a/notes.md", INJECTION);
        fixture
            .write("../outside/pack/.skillbridge/policy.yaml", waiver)
            .write("../outside/pack/a/.skillbridge/policy.yaml", waiver);
        assert!(!lint("../outside/pack", DEFAULT).ok);
        assert!(!lint("../outside/pack/a", DEFAULT).ok);
        let named = Runtime::builder().policy("../outside/pack/.skillbridge/policy.yaml");
        let report = lint_with(named, "../outside/pack", DEFAULT);
        assert!(report.ok && report.counts(false).contains("1 waived"), "{report:#?}");
    });
}

#[test]
fn a_waiver_of_an_unknown_rule_is_pointed_out() {
    Fixture::isolated(|fixture| {
        fixture.skill("a", "").policy("lint: { waivers: [{ skill: a, path: x, rule: overide, reason: x }] }");
        let notices = lint("skills", DEFAULT).notices;
        let texts: Vec<_> = notices.iter().map(|notice| format!("{notice}; {}", notice.remedy)).collect();
        assert!(
            texts.iter().any(|text| text.contains("policy.yaml:1")
                && text.contains("the nearest is `override-instructions`")),
            "{texts:#?}"
        );
    });
}

#[test]
fn the_notice_of_an_unapproved_policy_says_whether_lint_applies_its_waivers() {
    Fixture::isolated(|fixture| {
        let waiver =
            "lint: { waivers: [{ skill: a, path: skills/a, rule: override-instructions, reason: x }] }";
        for (project, is_applied) in [("../outside", false), (".", true)] {
            fixture
                .skill_at(&format!("{project}/skills/a"), "a", "")
                .write(&format!("{project}/skills/a/notes.md"), INJECTION)
                .write(&format!("{project}/.skillbridge/policy.yaml"), waiver);
            let report = lint(&format!("{project}/skills"), DEFAULT);
            let [notice] = &report.notices[..] else { panic!("{report:#?}") };
            assert_eq!((report.ok, notice.code), (is_applied, "policy.unapproved"));
            assert_eq!(notice.message.contains("lint needs no approval"), is_applied, "{notice}");
            assert_eq!(notice.message.contains("do not count"), !is_applied, "{notice}");
        }
    });
}
