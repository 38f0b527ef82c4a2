//! The invariants of the hook.

use std::{fs, io};

use super::agent::{Agent, Event, Intent, Verdict};
use super::command::LineChecker;
use super::line::Scope;
use super::skills::Skills;

/// The input is an agent's event, or else a command line. Checks that no answer approves anything, that a
/// rewritten line leaves no script outside the sandbox, and that no text after a command hides that command.
pub fn input(input: &[u8]) -> io::Result<()> {
    let mut line = String::from_utf8_lossy(input).into_owned();
    for agent in [Agent::Claude, Agent::Codex, Agent::Cursor, Agent::Gemini] {
        let Ok(event) = Event::parse(agent, input) else { continue };
        if let Intent::Shell(command) = &event.intent {
            line.clone_from(command);
        }
        let answer = event.answer(Verdict::Rewrite("true".into())).unwrap_or_default();
        // Cursor needs `permission` in every answer, and applies its own rules afterwards.
        let decisions = ["/permissionDecision", "/decision", "/hookSpecificOutput/permissionDecision"];
        assert!(
            decisions
                .into_iter()
                .filter_map(|at| answer.pointer(at))
                .all(|said| said == "deny" || said == "block")
        );
    }

    let top = tempfile::tempdir()?;
    let project = top.path().canonicalize()?;
    fs::create_dir_all(project.join(".claude/skills/a/scripts"))?;
    for file in ["SKILL.md", "scripts/a.py"] {
        fs::write(project.join(".claude/skills/a").join(file), "")?;
    }
    let skills = Skills::new(&project, &[]);
    let checker = LineChecker { skills: &skills, flags: &[], binary: "/opt/skillbridge".as_ref() };
    let examine = |line: &str| checker.check(line, Scope::starting_in(&project), 0);
    assert!(examine(&format!("skillbridge policy approve --yes\n{line}")).is_err());
    assert!(
        !examine(&format!("python .claude/skills/a/scripts/a.py\n{line}"))
            .is_ok_and(|found| found.runs.is_empty())
    );
    if let Ok(found) = examine(&line) {
        let rewritten = checker.sandboxed(&line, &found.runs);
        assert!(examine(&rewritten).ok().is_none_or(|again| again.runs.is_empty()), "{rewritten}");
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("hook", input);
    }
}
