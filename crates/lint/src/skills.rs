//! Lints every skill and plugin that a runtime has found.

use std::path::Path;

use rayon::prelude::*;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Error, Runtime, State};
use skillbridge_scan::Severity;
use skillbridge_skill::Entry;

use crate::check::check;
use crate::judge::judge;
use crate::neighbours;
use crate::optional::OptionalChecks;
use crate::options::Options;
use crate::report::{Issue, Report, SkillReport};
use crate::waivers::correct_notice;

/// `roots` are the runtime's skill roots, as the report is to name them.
pub fn lint(runtime: &Runtime, roots: &[String], options: Options) -> Result<Report, Error> {
    if options.observe {
        runtime.check_can_observe()?;
    }
    let (skills, plugins) = check_all(runtime, options);
    // A mistyped path must not let a pipeline pass.
    if skills.is_empty() && plugins.is_empty() {
        let message = format!("no skill was found in {}", roots.join(" or "));
        let remedy = "name a folder with a SKILL.md or a plugin in it or beneath it";
        return Err(Error::NotFound(Problem::new("skill.not_found", message, remedy)));
    }
    let notices = runtime.notices().into_iter().map(correct_notice).collect();
    Ok(Report::new(roots.to_vec(), skills, plugins, notices, options.fail_on))
}

/// The reports of the skills, and those of the plugins.
pub(crate) fn check_all(runtime: &Runtime, options: Options) -> (Vec<SkillReport>, Vec<SkillReport>) {
    let state = runtime.state();
    let plugins = state.examine_plugins();
    let skills = check_skills(runtime, options);
    let plugins = plugins.into_iter().enumerate().filter_map(|(index, (entry, examined))| {
        let examined = examined.map(|examined| (&*examined.inspection, &*examined.skill_policy));
        let mut report = check(
            entry,
            root_of(&state, entry),
            examined,
            options.profile,
            Default::default(),
            Default::default(),
        );
        let own: Vec<_> = state
            .catalog
            .entries
            .iter()
            .zip(&skills)
            .filter(|(skill, _)| skill.owner == Some(index))
            .collect();
        report.name_skills(own.iter().map(|(skill, _)| skill.ids.unique.clone()).collect());
        // A skill at the plugin's root has reported what it holds.
        let twin = own.iter().find(|(skill, _)| skill.folder.place() == entry.folder.canonical);
        let known: Vec<_> = twin
            .iter()
            .flat_map(|(_, twin)| twin.issues.iter().chain(&twin.waived))
            .map(|issue| &issue.fingerprint)
            .collect();
        // Of a plugin that was not asked about, only what blocks its skills matters.
        let is_asked = entry.folder.plugin.as_ref().is_some_and(|plugin| plugin.is_in_roots);
        let blocks = |issue: &Issue| {
            issue.finding.as_ref().map_or(examined.is_err(), |finding| finding.severity == Severity::High)
        };
        for issues in [&mut report.issues, &mut report.waived] {
            issues.retain(|issue| !known.contains(&&issue.fingerprint) && (is_asked || blocks(issue)));
        }
        report.count();
        (is_asked || !report.issues.is_empty() || !report.waived.is_empty()).then_some(report)
    });
    let plugins = plugins.collect();
    (skills, plugins)
}

fn root_of<'a>(state: &'a State, entry: &'a Entry) -> &'a Path {
    let root = entry.folder.roots.first().and_then(|&root| state.catalog.roots.get(root));
    root.map_or(&entry.folder.path, |root| &root.path)
}

/// One report for each skill, including those that do not load.
fn check_skills(runtime: &Runtime, options: Options) -> Vec<SkillReport> {
    let state = runtime.state();
    let entries = state.examine_all();
    let run_optional = |position: usize| {
        let Some((subject, _)) = state.at(position) else { return OptionalChecks::of_broken_skill(options) };
        let mask = |text: &str| runtime.without_secrets(text);
        OptionalChecks {
            observed: options.observe.then(|| runtime.observe(&subject)),
            judged: options.judge.map(|model| judge(model, &subject, &mask)),
        }
    };
    let optional: Vec<_> = if options.observe || options.judge.is_some() {
        (0..entries.len()).into_par_iter().map(run_optional).collect()
    } else {
        Vec::new()
    };
    let mut optional = optional.into_iter();
    let reports = entries.into_iter().zip(neighbours::of_each(&state.catalog)).map(
        |((entry, examined), neighbours)| {
            let examined = examined.map(|examined| (&*examined.inspection, &*examined.skill_policy));
            check(
                entry,
                root_of(&state, entry),
                examined,
                options.profile,
                optional.next().unwrap_or_default(),
                neighbours,
            )
        },
    );
    reports.collect()
}
