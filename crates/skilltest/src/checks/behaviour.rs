//! Checks of activation, tool calls, budgets and the exit code.

use std::fmt::Display;

use skillbridge_base::words::count;

use super::{Check, Evidence, Verdict};
use crate::episode::{Activation, EVERY_TOOL, ToolCall};
use crate::manifest::{Budget, Tools};

pub(super) fn checks(evidence: &Evidence) -> Vec<Check> {
    let (expect, episode) = (evidence.expect(), &evidence.record.episode);
    let mut checks =
        Vec::from_iter(expect.activation.map(|is_wanted| activation(episode.activation, is_wanted)));
    checks.extend(tools(evidence, &expect.tools));
    if !expect.order.is_empty() {
        checks.push(order(evidence, &expect.order));
    }
    let Budget { tokens, usd, wall_ms } = expect.budget;
    checks.extend(tokens.map(|most| within("budget.tokens", most, episode.tokens, "tokens")));
    checks.extend(usd.map(|most| within("budget.usd", most, episode.usd, "dollars")));
    checks.extend(wall_ms.map(|most| within("budget.wallMs", most, Some(episode.wall_ms), "ms")));
    checks
}

pub(super) fn exit_code(evidence: &Evidence) -> Option<Check> {
    let (wanted, code) = (evidence.expect().exit_code?, evidence.record.episode.exit_code);
    let instead = (code != Some(wanted)).then(|| code.map_or("none".into(), |code| code.to_string()));
    Some(Check::expecting("exitCode", format_args!("exit code {wanted}"), instead))
}

fn activation(seen: Activation, is_wanted: bool) -> Check {
    let (is_active, words) = match seen {
        Activation::Seen => (true, "an activation"),
        Activation::Inferred => (true, "an activation, inferred from a read of SKILL.md"),
        Activation::Absent => (false, "no activation"),
        Activation::Unobservable => {
            return Check::unverified(
                "activation",
                "the prompt names the skill, which loads it with no call; or the call failed or was lost",
            );
        }
    };
    if is_active == is_wanted {
        return Check::new("activation", Verdict::Passed, words);
    }
    Check::expecting(
        "activation",
        if is_wanted { "an activation" } else { "no activation" },
        Some(words.into()),
    )
}

fn tools(evidence: &Evidence, Tools { allowed, required, forbidden, max_calls }: &Tools) -> Vec<Check> {
    let (episode, mut checks) = (&evidence.record.episode, Vec::new());
    let show = |call: &ToolCall| evidence.show(&call.display());
    let working = || episode.tool_calls.iter().filter(|call| !call.activates);
    let unseen = |tool: &str, verdict| (!episode.sees(tool)).then_some(verdict);
    let why = |tool: &str| {
        if episode.sees(EVERY_TOOL) {
            format!("this agent does not report `{tool}` as a call of its own")
        } else {
            "the agent's calls are not known".into()
        }
    };
    if let Some(allowed) = allowed {
        let other = working().find(|call| !allowed.iter().any(|name| call.is(name))).map(show);
        let check =
            Check::expecting("tools.allowed", format_args!("only calls to [{}]", allowed.join(", ")), other);
        checks.push(check.unless(unseen(EVERY_TOOL, Verdict::Passed), &why("")));
    }
    for name in required {
        let missing = (!episode.tool_calls.iter().any(|call| call.is(name))).then(|| names(evidence));
        let check = Check::expecting("tools.required", format_args!("a call to `{name}`"), missing);
        checks.push(check.unless(unseen(name, Verdict::Failed), &why(name)));
    }
    for name in forbidden {
        let made = episode.tool_calls.iter().find(|call| call.is(name));
        let check = Check::expecting("tools.forbidden", format_args!("no call to `{name}`"), made.map(show));
        checks.push(
            Check { tool: made.map(|_| name.clone()), ..check }
                .unless(unseen(name, Verdict::Passed), &why(name)),
        );
    }
    if let Some(most) = *max_calls {
        let made = working().count();
        let check = Check::expecting(
            "tools.maxCalls",
            format_args!("at most {most}"),
            (made as u64 > most).then(|| count(made, "call")),
        );
        checks.push(check.unless(unseen(EVERY_TOOL, Verdict::Passed), &why("")));
    }
    checks
}

fn order(evidence: &Evidence, order: &[String]) -> Check {
    let episode = &evidence.record.episode;
    let mut calls = episode.tool_calls.iter();
    let holds = order.iter().all(|name| calls.any(|call| call.is(name)));
    let check = Check::expecting("order", order.join(", then "), (!holds).then(|| names(evidence)));
    let is_blind = order.iter().any(|name| !episode.sees(name));
    check.unless(
        is_blind.then_some(Verdict::Failed),
        "this agent does not report each of these as a call of its own",
    )
}

fn names(evidence: &Evidence) -> String {
    let names: Vec<_> = evidence
        .record
        .episode
        .tool_calls
        .iter()
        .map(|call| call.alias.as_ref().unwrap_or(&call.name).as_str())
        .collect();
    if names.is_empty() { "no call".into() } else { evidence.show(&names.join(", ")) }
}

fn within<T: PartialOrd + Display>(id: &str, most: T, used: Option<T>, unit: &str) -> Check {
    let Some(used) = used else {
        return Check::unverified(id, format_args!("the agent did not report its {unit}"));
    };
    Check::expecting(id, format_args!("at most {most} {unit}"), (used > most).then(|| used.to_string()))
}
