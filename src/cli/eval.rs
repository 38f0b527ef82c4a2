//! `eval`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use skillbridge_base::words::{count, excerpt};
use skillbridge_runtime::Error;
use skillbridge_runtime::route::eval::{self, Tally};

use super::args::{Global, Ranking, ratio};
use super::exit::{Outcome, success_if};
use super::output::{BAD, Output, Stream, members};
use super::route::serving;

const SHOWN_MISSES: usize = 20;

#[derive(Args)]
pub(super) struct Eval {
    /// JSON Lines: {"query": "…", "expectedSkill": "ID, NAME or null"}
    file: PathBuf,
    /// A folder that holds the skills
    #[arg(long, value_name = "DIR", required = true)]
    skill_dir: Vec<PathBuf>,
    #[command(flatten)]
    ranking: Ranking,
    /// Exit 1 if a smaller share of the cases is right
    #[arg(long, value_name = "R", value_parser = ratio)]
    fail_under: Option<f64>,
    /// Exit 1 if a larger share of all cases selects a skill where none is expected
    #[arg(long, value_name = "R", value_parser = ratio)]
    max_false_positive: Option<f64>,
}

pub(super) fn run(args: &Eval, global: &Global, out: &mut Output) -> Outcome {
    let cases = eval::read(&args.file).map_err(Error::Usage)?;
    let runtime = serving(args.ranking.apply(global.builder(&args.skill_dir))?, out)?;
    let tally = eval::run(&runtime, &args.file, cases, |problem| out.warn(&problem))?;

    let (accuracy, wrongly) = (tally.accuracy, tally.false_positive.rate);
    let mut failures = Vec::new();
    if let Some(least) = args.fail_under.filter(|least| accuracy < *least) {
        failures.push(format!("accuracy {accuracy:.4} is below {least}"));
    }
    if let Some(most) = args.max_false_positive.filter(|most| wrongly > *most) {
        failures.push(format!("the false positive rate {wrongly:.4} is above {most}"));
    }
    if out.is_json() {
        let mut thresholds =
            members(&json!({ "failUnder": args.fail_under, "maxFalsePositive": args.max_false_positive }));
        thresholds.retain(|_, value| !value.is_null());
        let mut json = members(&json!({
            "evalFile": args.file.to_string_lossy(),
            "skillDir": args.skill_dir.first().map(|folder| folder.to_string_lossy()),
            "passed": failures.is_empty(),
            "failures": failures,
        }));
        if !thresholds.is_empty() {
            json.insert("thresholds".into(), thresholds.into());
        }
        json.extend(members(&tally));
        out.json(&json);
    } else {
        print(&tally, out);
        failures
            .iter()
            .for_each(|failure| out.print(Stream::Out, BAD, "failed", format_args!(": {failure}")));
    }
    Ok(success_if(failures.is_empty()))
}

fn print(tally: &Tally, out: &mut Output) {
    for miss in tally.results.iter().filter(|verdict| !verdict.correct).take(SHOWN_MISSES) {
        let label = format!("{} for {}", miss.predicted_skill, miss.expected_skill);
        out.print(Stream::Out, BAD, &label, format_args!(": {}", excerpt(&miss.query)));
    }
    if let Some(more) = (tally.total - tally.correct).checked_sub(SHOWN_MISSES).filter(|more| *more > 0) {
        out.line(format_args!("and {more} more; see --json"));
    }
    out.line(format_args!(
        "{} of {} right ({:.1}%), {}, {}",
        tally.correct,
        tally.total,
        100.0 * tally.accuracy,
        count(tally.false_positive.count, "false positive"),
        count(tally.false_negative.count, "false negative"),
    ));
}
