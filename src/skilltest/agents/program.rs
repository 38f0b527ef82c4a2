//! An agent's own program, with a copy of the skill where it looks for one.

use serde_json::Value;

use super::{Ended, Hands};
use crate::base::files::slashed;
use crate::base::problem::Problem;
use crate::base::words::{cause_in, count, excerpt, fold, one_line, squash};
use crate::headless::{Call, Ending, FLOOD, Program, Session};
use crate::policy::Decision;
use crate::runtime::{Error, Workshop};
use crate::skilltest::episode::{Activation, EVERY_TOOL, ToolCall};

pub(super) fn play(hands: &mut Hands, program: &Program, prompt: &str) -> Result<Ended, Error> {
    program.location().map_err(Error::NotFound)?;
    let (trial, stage) = (hands.trial, hands.stage);
    let (name, place) =
        (&trial.manifest.skill.name, Hands::place(program.folder, &trial.manifest.skill.name));
    let withheld =
        hands.request.hand_over(&stage.skill, &stage.workspace.join(&place), &|path| trial.is_shown(path))?;
    hands.episode.notes.extend(withheld.first().map(|Decision { reason, remedy, .. }| {
        format!(
            "the agent's copy of the skill lacks {}: {reason}; {}",
            count(withheld.len(), "script"),
            remedy.as_deref().unwrap_or_default()
        )
    }));

    let workshop =
        Workshop { folder: stage.workspace.clone(), home: Some(stage.home.clone()), env: Vec::new() };
    let timeout = hands.time_left();
    let session = program
        .run(&mut hands.request, prompt, workshop, timeout)
        .map_err(|error| with_example(error, program))?;
    hands.episode.add_run(&session.result);
    let fault = fault(hands, program, &session);

    let (episode, transcript) = (&mut hands.episode, session.transcript);
    episode.activation = activation(
        &transcript.calls,
        name,
        &slashed(&place),
        names(prompt, program.sigil, name) || transcript.has_gaps,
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
    Ok(Ended { fault, ..Ended::default() })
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
    hands: &Hands,
    program: &Program,
    Session { transcript, result, complaint, has_flooded }: &Session,
) -> Option<Error> {
    let (what, said) = match &transcript.ending {
        _ if *has_flooded => ("was ended".into(), FLOOD),
        _ if result.timed_out => return Some(hands.too_late()),
        // A case may expect a failure that the program itself reports, by its exit code.
        Some(Ending::Failed(_))
            if result
                .exit_code
                .is_some_and(|code| code != 0 && hands.trial.case.expect.exit_code == Some(code)) =>
        {
            return None;
        }
        Some(Ending::Failed(why)) => ("failed".into(), why.as_str()),
        Some(Ending::Done) if result.exit_code.is_some() => return None,
        _ => (
            format!("{} before it had finished", result.ending()),
            cause_in(complaint).unwrap_or("it gave no reason"),
        ),
    };
    let said = excerpt(&one_line(&hands.stage.runtime.without_secrets(said)));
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

/// Any call counts, and not only the first. `may_be_hidden` if the skill could have loaded with no call that we saw.
fn activation(calls: &[Call], name: &str, place: &str, may_be_hidden: bool) -> Activation {
    let made = || calls.iter().filter(|call| !call.has_failed);
    match () {
        () if made().any(|call| loads(call, name)) => Activation::Seen,
        () if made().any(|call| reads_instructions(call, place)) => Activation::Inferred,
        // It meant to, and the agent's own tool failed.
        () if may_be_hidden
            || calls.iter().any(|call| loads(call, name) || reads_instructions(call, place)) =>
        {
            Activation::Unobservable
        }
        () => Activation::Absent,
    }
}

fn is(call: &Call, kind: &str) -> bool {
    call.alias.unwrap_or(&call.name).eq_ignore_ascii_case(kind)
}

/// A plugin's skill goes by `plugin:name`.
fn loads(call: &Call, name: &str) -> bool {
    let asked =
        ["skill", "name", "command"].iter().find_map(|key| call.input.get(key).and_then(Value::as_str));
    is(call, "Skill")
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
    (is(call, "Read") || is(call, "Bash"))
        && input.contains("skill.md")
        && input.split(folder).skip(1).any(is_within)
}

/// Whether the prompt has `$name` or `/name` as a word.
fn names(prompt: &str, sigil: char, name: &str) -> bool {
    let words = prompt.split(|c: char| !(c.is_alphanumeric() || c == sigil || "-_".contains(c)));
    words.filter_map(|word| word.strip_prefix(sigil)).any(|word| squash(word) == squash(name))
}
