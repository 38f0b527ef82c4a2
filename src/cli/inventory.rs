//! `inventory`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use clap::Args;
use console::{Alignment, Term, pad_str, truncate_str};
use skillbridge_agents::inventory::{Inventory, Item};
use skillbridge_base::places;
use skillbridge_base::text::part;
use skillbridge_base::words::{count, one_line};
use skillbridge_lint::Level;
use skillbridge_scan::Severity;
use skillbridge_skill::Signature;

use super::args::Global;
use super::escape::escaped;
use super::exit::{Outcome, success_if};
use super::lint::FailOn;
use super::output::{BAD, BOLD, GOOD, Output, Stream, WARNING, with_ok};

const USUAL_WIDTH: usize = 100;
const NARROWEST: usize = 60;
/// How many of the things that an item runs unasked are shown.
const MAX_RUNS: usize = 5;

#[derive(Args)]
pub(super) struct Flags {
    /// The lowest severity that makes the command exit 1
    #[arg(long, value_enum, default_value = "error")]
    fail_on: FailOn,
}

pub(super) fn run(flags: &Flags, global: &Global, out: &mut Output) -> Outcome {
    let inventory = Inventory::take(global.builder([]), &out.base)?;
    let levels = inventory.items.iter().filter(|item| item.is_enabled()).filter_map(level_of);
    // What could not be read may hold anything.
    let worst = levels.chain(inventory.unreadable.first().map(|_| Level::Error)).max();
    let ok = flags.fail_on.level().is_none_or(|failing| worst < Some(failing));
    if out.is_json() {
        out.json(&with_ok(ok, &inventory));
    } else {
        out.warn_all(&inventory.notices);
        print(&inventory, ok, out);
    }
    Ok(success_if(ok))
}

fn level_of(item: &Item) -> Option<Level> {
    let of_finding = item.worst_finding.as_ref().map(|worst| match worst.severity {
        Severity::Low => Level::Info,
        Severity::Medium => Level::Warning,
        _ => Level::Error,
    });
    of_finding.max(item.errors.first().map(|_| Level::Error))
}

fn short(path: &str, out: &Output) -> String {
    let path = out.path(Path::new(path));
    let in_home = places::home().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    in_home.unwrap_or(path).display().to_string()
}

fn print(inventory: &Inventory, ok: bool, out: &mut Output) {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = given
        .or(Term::stdout().size_checked().map(|(_, columns)| columns.into()))
        .unwrap_or(USUAL_WIDTH)
        .max(NARROWEST);
    let fit = |line: &str| truncate_str(&escaped(line), width, "…").into_owned();
    let row = |[name, digest, finding, policy, uses]: [&str; 5]| {
        let name =
            pad_str(&escaped(&one_line(name)), width * 3 / 10, Alignment::Left, Some("…")).into_owned();
        fit(format!("  {name}  {digest:8}  {finding:7}  {policy:7}  {uses}").trim_end())
    };
    let mut last_place = None;
    for item in &inventory.items {
        let Some(first) = item.loaded_by.first() else { continue };
        if last_place.replace(&first.place) != Some(&first.place) {
            if std::ptr::eq(item, inventory.items.as_ptr()) {
                out.print(Stream::Out, BOLD, &row(["NAME", "DIGEST", "FINDING", "POLICY", "USES"]), "");
            }
            let here = item.loaded_by.iter().filter(|load| load.place == first.place);
            let agents = Vec::from_iter(here.map(|load| load.agent)).join(", ");
            let title = format!(
                "{} ({agents}{})",
                short(&first.place, out),
                if first.enabled { "" } else { "; disabled" }
            );
            out.print(Stream::Out, BOLD, &fit(&title), "");
        }
        let name =
            if item.kind == "skill" { item.name.clone() } else { format!("{} ({})", item.name, item.kind) };
        let digest =
            item.digest.as_deref().map_or("-", |digest| part(digest, "sha256:".len().."sha256:".len() + 8));
        let finding = item.worst_finding.as_ref().map_or("-", |worst| worst.severity.name());
        out.line(row([
            &name,
            digest,
            finding,
            if item.policy.allowed { "allowed" } else { "denied" },
            &uses(item),
        ]));
        for remark in remarks(item, out) {
            out.line(fit(&format!("    {}", one_line(&remark))));
        }
    }
    for problem in &inventory.unreadable {
        out.problem(Stream::Out, WARNING, "unreadable", problem);
    }
    let names = |has_hook: bool| {
        let agents = inventory.agents.iter().filter(|agent| agent.hook.is_empty() != has_hook);
        Some(Vec::from_iter(agents.map(|agent| agent.name)).join(", "))
            .filter(|names| !names.is_empty())
            .unwrap_or("none".into())
    };
    out.lines(
        [format!("with the hook: {}", names(true)), format!("without it: {}", names(false))]
            .map(|line| fit(&line)),
    );
    let number = |test: &dyn Fn(&Item) -> bool| inventory.items.iter().filter(|item| test(item)).count();
    let (plugins, denied) = (number(&|item| item.kind == "plugin"), number(&|item| !item.policy.allowed));
    let counts = format!(
        ": {}, {}, {denied} denied",
        count(inventory.items.len() - plugins, "skill"),
        count(plugins, "plugin")
    );
    out.print(Stream::Out, if ok { GOOD } else { BAD }, if ok { "passed" } else { "failed" }, counts);
}

fn uses(item: &Item) -> String {
    let own = &item.capabilities;
    let counted = [(&own.env, "variable"), (&own.programs, "program"), (&own.paths, "path")];
    let counted = counted
        .into_iter()
        .filter(|(names, _)| !names.is_empty())
        .map(|(names, noun)| count(names.len(), noun));
    Vec::from_iter(own.hosts.iter().cloned().chain(counted)).join(", ")
}

fn remarks(item: &Item, out: &Output) -> Vec<String> {
    let mut remarks = item.errors.clone();
    remarks
        .extend(item.source.iter().filter(|_| item.plugin.is_none()).map(|source| format!("from {source}")));
    remarks.extend(item.signature.iter().map(Signature::describe));
    match &item.worst_finding {
        _ if !item.policy.allowed => remarks.push(item.policy.reason.clone()),
        Some(worst) if worst.severity > Severity::Low => {
            remarks.push(format!("{} at {}:{}", worst.rule, worst.path, worst.line))
        }
        _ => {}
    }
    let (mut elsewhere, mut shadowed) =
        (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for load in &item.loaded_by {
        if item.loaded_by.first().is_some_and(|first| first.place != load.place) {
            elsewhere.entry(&load.place).or_default().insert(load.agent);
        }
        load.shadowed_by.iter().for_each(|winner| _ = shadowed.entry(winner).or_default().insert(load.agent));
    }
    for (how, paths) in [("also in", elsewhere), ("shadowed by", shadowed)] {
        remarks.extend(paths.into_iter().map(|(path, agents)| {
            format!("{how} {} ({})", short(path, out), Vec::from_iter(agents).join(", "))
        }));
    }
    remarks.extend(item.runs_unasked.iter().take(MAX_RUNS).map(ToString::to_string));
    if item.runs_unasked.len() > MAX_RUNS {
        remarks.push(format!(
            "and {} more that run unasked, which --json lists",
            item.runs_unasked.len() - MAX_RUNS
        ));
    }
    remarks
}
