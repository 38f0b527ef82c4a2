//! Short ways to lint a folder of an isolated fixture.

use serde_json::{Value, json};
use skillbridge_lint::{Level, Options, Profile, Report};
use skillbridge_runtime::{Runtime, RuntimeBuilder};

pub(crate) const DEFAULT: Options = Options::DEFAULT;
pub(crate) const STRICT: Options = Options { profile: Profile::Strict, ..DEFAULT };

pub(crate) fn failing_on(level: Level, options: Options) -> Options {
    Options { fail_on: Some(level), ..options }
}

pub(crate) fn lint(root: &str, options: Options) -> Report {
    lint_with(Runtime::builder(), root, options)
}

pub(crate) fn lint_with(builder: RuntimeBuilder, root: &str, options: Options) -> Report {
    skillbridge_lint::lint(&builder.root(root).build().unwrap(), &[root.into()], options).unwrap()
}

/// The JSON of the first skill's report.
pub(crate) fn first_skill(report: &Report) -> Value {
    json!(report.skills[0])
}

/// Each issue above `info`, as `severity code`.
pub(crate) fn serious(report: &Report) -> Vec<String> {
    let issues = report.skills.iter().flat_map(|skill| &skill.issues);
    issues
        .filter(|issue| issue.severity > Level::Info)
        .map(|issue| format!("{} {}", issue.severity.name(), issue.code))
        .collect()
}

#[track_caller]
pub(crate) fn assert_has(report: &Report, level: Level, rule: &str) {
    let mut issues = report.skills.iter().flat_map(|skill| &skill.issues);
    assert!(
        issues.any(|issue| issue.severity == level && issue.rule == rule),
        "no {level:?} {rule} in {report:#?}"
    );
}
