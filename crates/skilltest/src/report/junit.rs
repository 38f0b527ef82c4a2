//! A run as JUnit XML.

use super::{CaseResult, Mark, Run, Status};

/// One `testcase`.
struct Test<'a> {
    suite: &'a str,
    name: String,
    status: Status,
    seconds: f64,
    remarks: Vec<(Mark, String)>,
}

pub fn junit(run: &Run) -> String {
    let without_run = |suite, name: &str, status, remark| Test {
        suite,
        name: name.into(),
        status,
        seconds: 0.0,
        remarks: vec![remark],
    };
    let mut tests: Vec<_> = run.cases.iter().map(Test::of).collect();
    tests.extend(run.untested.iter().map(|skill| {
        without_run(&skill.skill, "no tests", Status::Skipped, (Mark::Note, "no tests".into()))
    }));
    tests.extend(run.problems.iter().map(|problem| {
        without_run(
            "manifests",
            &problem.message,
            Status::Error,
            (Mark::Bad, format!("{}; {}", problem.message, problem.remedy)),
        )
    }));

    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"skillbridge\" {}>\n",
        totals(&tests)
    );
    for suite in tests.chunk_by(|a, b| a.suite == b.suite) {
        xml += &format!(
            "  <testsuite name=\"{}\" {}>\n",
            escaped(suite.first().map_or("", |test| test.suite)),
            totals(suite)
        );
        xml.extend(suite.iter().map(Test::xml));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

impl<'a> Test<'a> {
    fn of(case: &'a CaseResult) -> Self {
        let seconds = case.trace.as_ref().map_or(0.0, |trace| trace.wall_ms as f64 / 1000.0);
        Self {
            suite: &case.skill,
            name: format!("{} [{}]", case.name, case.agent),
            status: case.status,
            seconds,
            remarks: case.remarks(),
        }
    }

    fn xml(&self) -> String {
        let all = self
            .remarks
            .iter()
            .map(|(mark, text)| escaped(&mark.before(text)))
            .collect::<Vec<_>>()
            .join("\n");
        let first = escaped(
            self.remarks.iter().min_by_key(|(mark, _)| *mark != Mark::Bad).map_or("", |(_, text)| text),
        );
        let body = match self.status {
            Status::Passed if all.is_empty() => String::new(),
            Status::Passed => format!("<system-out>{all}</system-out>"),
            Status::Failed => format!("<failure message=\"{first}\">{all}</failure>"),
            Status::Error => format!("<error message=\"{first}\">{all}</error>"),
            Status::Skipped => format!("<skipped message=\"{first}\"/>"),
        };
        let (suite, name) = (escaped(self.suite), escaped(&self.name));
        format!(
            "    <testcase classname=\"{suite}\" name=\"{name}\" time=\"{:.3}\">{body}</testcase>\n",
            self.seconds
        )
    }
}

fn totals(tests: &[Test]) -> String {
    let [failures, errors, skipped] = [Status::Failed, Status::Error, Status::Skipped]
        .map(|status| tests.iter().filter(|test| test.status == status).count());
    let seconds = tests.iter().fold(0.0, |sum, test| sum + test.seconds);
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\" time=\"{seconds:.3}\"",
        tests.len()
    )
}

/// XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let mut xml = String::new();
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '"' | '\'' => xml += &format!("&#{};", u32::from(c)),
            c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => xml.extend(c.escape_default()),
            c => xml.push(c),
        }
    }
    xml
}
