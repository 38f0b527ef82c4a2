//! Runs a real agent's program, with a copy of the skill where that agent looks for skills.

use serde_json::Value;
use skillbridge_agents::headless::{Call, Ending, OUTPUT_LIMIT_MESSAGE, Program, Session};
use skillbridge_base::files::slashed;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{cause_in, count, excerpt, fold, one_line, squash};
use skillbridge_policy::Decision;
use skillbridge_runtime::{Error, WorkDirs};

use super::{ActionEnd, Executor};
use crate::episode::{Activation, EVERY_TOOL, ToolCall};

pub(super) fn run(executor: &mut Executor, program: &Program, prompt: &str) -> Result<ActionEnd, Error> {
    program.location().map_err(Error::NotFound)?;
    let (trial, env) = (executor.trial, executor.env);
    let (name, place) =
        (&trial.manifest.skill.name, Executor::skill_folder(program.folder, &trial.manifest.skill.name));
    let withheld =
        executor.request.hand_over(&env.skill, &env.workspace.join(&place), &|path| trial.is_shown(path))?;
    executor.episode.notes.extend(withheld.first().map(|Decision { reason, remedy, .. }| {
        format!(
            "the agent's copy of the skill lacks {}: {reason}; {}",
            count(withheld.len(), "script"),
            remedy.as_deref().unwrap_or_default()
        )
    }));

    let work_dirs = WorkDirs::new(env.workspace.clone(), Some(env.home.clone()));
    let timeout = executor.time_left();
    let session = program
        .run(&mut executor.request, prompt, work_dirs, timeout)
        .map_err(|error| with_example(error, program))?;
    executor.episode.add_run(&session.result);
    let fault = fault(executor, program, &session);

    let (episode, transcript) = (&mut executor.episode, session.transcript);
    episode.activation = activation(
        &transcript.calls,
        name,
        &slashed(&place),
        mentions(prompt, program.sigil, name) || transcript.has_gaps,
    );
    episode.unseen = program
        .unseen
        .iter()
        .chain(transcript.has_gaps.then_some(&EVERY_TOOL))
        .map(|tool| (*tool).into())
        .collect();
    let calls = transcript.calls.into_iter();
    episode.tool_calls = calls
        .map(|call| ToolCall {
            activates: loads(&call, name),
            name: call.name,
            alias: call.alias.map(Into::into),
            input: call.input,
        })
        .collect();
    (episode.output, episode.tokens, episode.usd) = (transcript.output, transcript.tokens, transcript.usd);
    episode.exit_code = session.result.exit_code;
    Ok(ActionEnd { fault, ..ActionEnd::default() })
}

fn with_example(mut error: Error, Program { command, usual_entry, .. }: &Program) -> Error {
    if let Error::Denied(denial) = &mut error
        && let Some(remedy) = denial.remedy.as_mut().filter(|_| denial.policy == "worker-entry")
    {
        *remedy += &format!(", or write one such as `workers: {{ {command}: {usual_entry} }}`");
    }
    error
}

fn fault(
    executor: &Executor,
    program: &Program,
    Session { transcript, result, stderr_tail, has_flooded }: &Session,
) -> Option<Error> {
    let (what, said) = match &transcript.ending {
        _ if *has_flooded => ("was ended".into(), OUTPUT_LIMIT_MESSAGE),
        _ if result.timed_out => return Some(executor.timeout_error()),
        // A case may expect a failure that the program itself reports, by its exit code.
        Some(Ending::Failed(_))
            if result
                .exit_code
                .is_some_and(|code| code != 0 && executor.trial.case.expect.exit_code == Some(code)) =>
        {
            return None;
        }
        Some(Ending::Failed(why)) => ("failed".into(), why.as_str()),
        Some(Ending::Done) if result.exit_code.is_some() => return None,
        _ => (
            format!("{} before it had finished", result.ending()),
            cause_in(stderr_tail).unwrap_or("it gave no reason"),
        ),
    };
    let said = excerpt(&one_line(&executor.env.runtime.without_secrets(said)));
    let refused = result
        .denials
        .iter()
        .filter(|denial| denial.kind == "host")
        .map(|denial| &*denial.target)
        .take(5)
        .collect::<Vec<_>>();
    let refused =
        if refused.is_empty() { String::new() } else { format!("; it was refused {}", refused.join(", ")) };
    let remedy = format!(
        "check the `hosts`, `secrets` and `config` of `workers.{}` in your policy{refused}",
        program.command
    );
    Some(Error::Start(Problem::new("agent.failed", format!("{} {what}: {said}", program.name), remedy)))
}

/// Whether any of the calls activated the skill. `may_be_hidden` says that it could have loaded without a visible call.
fn activation(calls: &[Call], name: &str, place: &str, may_be_hidden: bool) -> Activation {
    let made = || calls.iter().filter(|call| !call.has_failed);
    if made().any(|call| loads(call, name)) {
        Activation::Seen
    } else if made().any(|call| reads_instructions(call, place)) {
        Activation::Inferred
    } else if may_be_hidden || calls.iter().any(|call| loads(call, name) || reads_instructions(call, place)) {
        // The agent may have tried to load the skill, with a call that failed.
        Activation::Unobservable
    } else {
        Activation::Absent
    }
}

fn is_call_to(call: &Call, kind: &str) -> bool {
    call.alias.unwrap_or(&call.name).eq_ignore_ascii_case(kind)
}

/// Whether the call loads the skill. A plugin's skill is called `plugin:name`.
fn loads(call: &Call, name: &str) -> bool {
    let asked =
        ["skill", "name", "command"].iter().find_map(|key| call.input.get(key).and_then(Value::as_str));
    is_call_to(call, "Skill")
        && asked.is_some_and(|asked| {
            [asked, asked.rsplit(':').next().unwrap_or(asked)]
                .iter()
                .any(|asked| squash(asked) == squash(name))
        })
}

fn reads_instructions(call: &Call, place: &str) -> bool {
    let (input, folder) =
        (fold(&call.input.to_string()), place.split_once('/').map_or(place, |(_, folder)| folder));
    let is_within = |after: &str| !after.starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c));
    (is_call_to(call, "Read") || is_call_to(call, "Bash"))
        && input.contains("skill.md")
        && input.split(folder).skip(1).any(is_within)
}

/// Whether the prompt has `$name` or `/name` as a word.
fn mentions(prompt: &str, sigil: char, name: &str) -> bool {
    let words = prompt.split(|c: char| !(c.is_alphanumeric() || c == sigil || "-_".contains(c)));
    words.filter_map(|word| word.strip_prefix(sigil)).any(|word| squash(word) == squash(name))
}
