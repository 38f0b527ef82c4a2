//! Lints every skill that a runtime has found.

use rayon::prelude::*;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Error, Runtime};

use crate::check::check;
use crate::judge::judge;
use crate::optional::OptionalChecks;
use crate::options::Options;
use crate::report::{Report, SkillReport};
use crate::waivers::correct_notice;

/// `roots` are the runtime's skill roots, as the report is to name them.
pub fn lint(runtime: &Runtime, roots: &[String], options: Options) -> Result<Report, Error> {
    if options.observe {
        runtime.check_can_observe()?;
    }
    let skills = check_skills(runtime, options);
    // A mistyped path must not let a pipeline pass.
    if skills.is_empty() {
        let message = format!("no skill was found in {}", roots.join(" or "));
        let remedy = "name a folder with a SKILL.md in it or beneath it";
        return Err(Error::NotFound(Problem::new("skill.not_found", message, remedy)));
    }
    let notices = runtime.notices().into_iter().map(correct_notice).collect();
    Ok(Report::new(roots.to_vec(), skills, notices, options.fail_on))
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
    let reports = entries.into_iter().map(|(entry, examined)| {
        let examined = examined.map(|examined| (&*examined.inspection, &examined.skill_policy));
        let root = entry.folder.roots.first().and_then(|&root| state.catalog.roots.get(root));
        let root = root.map_or(&entry.folder.path, |root| &root.path);
        check(entry, root, examined, options.profile, optional.next().unwrap_or_default())
    });
    reports.collect()
}
