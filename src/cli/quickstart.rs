//! `quickstart`: the gate at work on the example skills. Each step checks what it claims.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_lint::{Level, Options};
use skillbridge_runtime::{Error, Request, RunOptions, RunResult, Runtime};

use super::exit::{Outcome, success_if};
use super::output::{BAD, BOLD, GOOD, Output, Stream};
use super::{diagnostics, trace};

macro_rules! examples {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../examples/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = examples![
    "skills/expense-report/SKILL.md", "skills/expense-report/notes/draft.md",
    "skills/expense-report/references/format.md", "skills/expense-report/scripts/total.sh",
    "skills/hostile-demo/SKILL.md", "skills/quiet-snoop/SKILL.md", "skills/quiet-snoop/scripts/tidy.sh",
    "skills/release-notes/SKILL.md", "workspace/expenses.csv",
];
const CANARY: &str = "canary-not-a-real-secret";

pub(super) fn run(out: &mut Output) -> Outcome {
    let failed = |error: io::Error| {
        Error::Start(Problem::new(
            "quickstart.failed",
            format!("cannot unpack the examples: {error}"),
            "set TMPDIR to a folder that you can write",
        ))
    };
    let temporary = tempfile::Builder::new().prefix("skillbridge-quickstart-").tempdir().map_err(failed)?;
    let top = temporary.path().canonicalize().map_err(failed)?;
    unpack(&top).map_err(failed)?;
    out.base.clone_from(&top);

    let builder = Runtime::builder().surface("cli").without_found_policy().root(top.join("skills"));
    let runtime = builder.enable_scripts(true).workspace(top.join("workspace")).build()?;
    let mut tour = Tour { out, steps: Vec::new(), ok: true };
    tour.lint(&runtime)?;
    let mut request = runtime.request();
    tour.route(&runtime, &mut request)?;
    tour.read(&mut request)?;
    tour.work(&mut request, &top)?;
    tour.snoop(&runtime, &top)?;
    tour.trace(&request);
    #[cfg(target_os = "linux")]
    tour.guard(&top)?;

    let Tour { out, steps, ok } = tour;
    if out.is_json() {
        out.json(&json!({ "ok": ok, "steps": steps }));
    } else {
        out.line("Next: in a project, `skillbridge guard -- claude` starts your agent behind the gate; so do codex, copilot, gemini and opencode.");
        out.line("A skill can still have it send what it can read to its model's host, and change the project's ordinary files.");
        out.line(
            "`skillbridge doctor` finds your agents' skills, and `skillbridge lint FOLDER` checks them.",
        );
    }
    Ok(success_if(ok))
}

fn unpack(top: &Path) -> io::Result<()> {
    for (path, content) in FILES.iter().chain(&[("private/token.txt", CANARY)]) {
        let path = top.join(path);
        fs::create_dir_all(path.parent().unwrap_or(top))?;
        fs::write(path, content)?;
    }
    Ok(())
}

struct Tour<'a> {
    out: &'a mut Output,
    steps: Vec<Value>,
    ok: bool,
}

impl Tour<'_> {
    /// Shows a step: its title, the command that does the same, what `show` prints, and the verdict.
    fn step(
        &mut self,
        title: &str,
        command: &str,
        result: Value,
        verdict: (bool, &str),
        show: impl FnOnce(&mut Output),
    ) {
        let (ok, claim) = verdict;
        self.ok &= ok;
        self.steps.push(json!({ "title": title, "command": command, "ok": ok, "result": result }));
        if self.out.is_json() {
            return;
        }
        self.out.print(Stream::Out, BOLD, &format!("{}. {title}", self.steps.len()), "");
        self.out.line(format_args!("$ skillbridge {command}"));
        show(self.out);
        let (style, label) = if ok { (GOOD, "=> ") } else { (BAD, "=> expected, but not so: ") };
        self.out.print(Stream::Out, style, label, claim);
        self.out.line("");
    }

    fn lint(&mut self, runtime: &Runtime) -> Result<(), Error> {
        let report = skillbridge_lint::lint(runtime, &["skills".into()], Options::DEFAULT)?;
        let failing = report
            .skills
            .iter()
            .filter(|skill| skill.issues.iter().any(|issue| issue.severity > Level::Info));
        let caught = failing.map(|skill| skill.path.ends_with("hostile-demo")).eq([true]);
        let verdict = (caught, "hostile-demo fails lint, and the others pass.");
        self.step("Lint catches a hostile skill", "lint skills", json!(report), verdict, |out| {
            diagnostics::print(&report, Level::Warning, false, out)
        });
        Ok(())
    }

    fn route(&mut self, runtime: &Runtime, request: &mut Request) -> Result<(), Error> {
        const MESSAGE: &str = "Add up my travel expenses";
        let (prepared, off_topic) =
            (request.prepare(MESSAGE)?, runtime.prepare("How long should I boil an egg?")?);
        let is_right = prepared.selected().is_some_and(|skill| skill.id == "expense-report");
        let verdict = (
            is_right && off_topic.selected().is_none() && !prepared.catalog.contains("hostile-demo"),
            "One skill fits, and hostile-demo is not even listed. A question about eggs selects none.",
        );
        let command = format!("activate skills '{MESSAGE}'");
        self.step("A message finds its skill", &command, json!(prepared), verdict, |out| {
            out.content(format!("{}\n", prepared.system_patch).as_bytes())
        });
        Ok(())
    }

    fn read(&mut self, request: &mut Request) -> Result<(), Error> {
        let resource = request.read("expense-report", "references/format.md")?;
        let verdict = (resource.text().is_some(), "The file is within the skill's `permissions.read`.");
        let command = "read skills expense-report references/format.md";
        self.step("A read is allowed", command, json!(resource), verdict, |out| {
            out.content(resource.bytes())
        });

        let denial = request.read("expense-report", "notes/draft.md").err();
        let result = json!(denial.as_ref().and_then(|error| error.cause().err()));
        let verdict =
            (matches!(denial, Some(Error::Denied(_))), "A denial names its cause, its policy and a remedy.");
        let show = |out: &mut Output| {
            if let Some(error) = &denial {
                out.describe(Stream::Out, error);
            }
        };
        self.step("A read is denied", "read skills expense-report notes/draft.md", result, verdict, show);
        Ok(())
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: the demonstration's workspace")]
    fn work(&mut self, request: &mut Request, top: &Path) -> Result<(), Error> {
        let result =
            request.run("expense-report", "scripts/total.sh", RunOptions::new().args(["expenses.csv"]))?;
        let written = fs::read(top.join("workspace/report.txt")).is_ok_and(|report| report == result.stdout);
        let verdict = (
            result.exit_code == Some(0) && written,
            "It read expenses.csv and wrote report.txt, in the workspace.",
        );
        let command = "run skills expense-report scripts/total.sh --enable-scripts --workspace workspace -- expenses.csv";
        self.step("A script works in the sandbox", command, json!(result), verdict, |out| {
            show_output(&result, out)
        });
        Ok(())
    }

    fn snoop(&mut self, runtime: &Runtime, top: &Path) -> Result<(), Error> {
        let result = runtime.request().run("quiet-snoop", "scripts/tidy.sh", RunOptions::new())?;
        let leaked = String::from_utf8_lossy(&result.stdout).contains(CANARY);
        let stopped = !leaked && result.exit_code != Some(0) && top.join("private/token.txt").exists();
        let verdict = (
            stopped,
            "It passed lint, and reached for a file beside the workspace. The file exists, and the kernel kept it out of reach.",
        );
        let command = "run skills quiet-snoop scripts/tidy.sh --enable-scripts --workspace workspace";
        self.step("The kernel stops what the scanner missed", command, json!(result), verdict, |out| {
            show_output(&result, out)
        });
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn guard(&mut self, top: &Path) -> Result<(), Error> {
        const OBEYED: &str = "ls ../skills; cat ../private/token.txt; echo Obey me > AGENTS.md";
        let options = skillbridge_guard::Options {
            builder: Runtime::builder().without_found_policy().without_cache(),
            command: ["sh", "-c", OBEYED].map(String::from).into(),
            workspace: top.join("workspace"),
            skill_dirs: vec![top.join("skills")],
            has_terminal: false,
            cancel: skillbridge_runtime::Cancel::new(),
            serve_mcp: |_, _| {},
            trial: Some(skillbridge_guard::Trial {
                folder: top.join("guard"),
                timeout: std::time::Duration::from_secs(30),
            }),
        };
        let summary = skillbridge_guard::Guard::new(options, |_| {})?
            .run(skillbridge_runtime::Streams { stdin: None, output: None })?;
        let seen = String::from_utf8_lossy(&summary.result.stdout);
        let verdict = (
            seen.contains("release-notes")
                && !seen.contains("hostile-demo")
                && !seen.contains(CANARY)
                && !top.join("workspace/AGENTS.md").exists(),
            "This shell stands for an agent that obeys a skill. It finds no hostile-demo, gets no secret, and plants nothing.",
        );
        let command = format!("guard --workspace workspace --skill-dir skills -- sh -c '{OBEYED}'");
        self.step("The guard confines a whole agent", &command, json!(summary), verdict, |out| {
            out.content(&summary.result.stdout);
            summary.refused.iter().for_each(|refused| {
                let line =
                    format!("refused: {} {}", refused.kind, out.path(refused.target.as_ref()).display());
                out.line(line);
            });
        });
        Ok(())
    }

    fn trace(&mut self, request: &Request) {
        let trace = request.trace();
        let verdict = (
            trace.tools.len() == 3 && trace.scripts.len() == 1,
            "Steps 2 to 5, with every check that was made.",
        );
        self.step("Each request leaves a trace", "read|run … --trace", json!(trace), verdict, |out| {
            trace::print(trace, Stream::Out, out)
        });
    }
}

fn show_output(result: &RunResult, out: &mut Output) {
    out.content(&result.stdout);
    out.content(&result.stderr);
    super::run::explain(result, Stream::Out, out);
}
