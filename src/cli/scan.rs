//! `scan`: lists skills.

use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{count, excerpt, one_line};

use super::args::{Global, Roots};
use super::exit::{Outcome, SUCCESS};
use super::output::{BAD, BOLD, Output, Stream, members};

const SHOWN_NAMES: usize = 12;

pub(super) fn run(args: &Roots, global: &Global, out: &mut Output) -> Outcome {
    let runtime = global.builder(&args.paths).build()?;
    out.warn_all(&runtime.notices());
    let mut listing = runtime.list();

    if out.is_json() {
        let hide = |problem: &mut Problem| {
            if let Some(at) = &mut problem.location {
                // The file's own name would not tell which skill is meant.
                let folder = at.file.parent().map(|folder| out.masked_path(folder)).unwrap_or_default();
                at.file = folder.join(at.file.file_name().unwrap_or_default());
            }
        };
        listing.errors.iter_mut().for_each(hide);
        let summaries = listing.skills.iter_mut().map(|skill| {
            skill.path = out.masked_path(&skill.path);
            skill.warnings.iter_mut().for_each(hide);
            let mut summary = members(skill);
            summary.retain(|key, _| !matches!(key.as_str(), "frontmatter" | "rawFrontmatter"));
            summary
        });
        let skills: Vec<_> = summaries.collect();
        let roots: Vec<_> = args
            .paths
            .iter()
            .map(|root| out.masked_path(&out.base.join(root)).display().to_string())
            .collect();
        out.json(&json!({ "skillRoot": roots.first(), "skillRoots": roots, "count": skills.len(), "skills": skills, "errors": listing.errors }));
        return Ok(SUCCESS);
    }

    for skill in &listing.skills {
        let counts =
            [(skill.files.len(), "file"), (skill.scripts.len(), "script"), (skill.findings.len(), "finding")];
        let counts: Vec<_> = counts
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count(number, noun))
            .collect();
        out.print(
            Stream::Out,
            BOLD,
            &skill.id,
            format_args!("  {}  ({})", out.masked_path(&skill.path).display(), counts.join(", ")),
        );
        out.line(format_args!("  {}", excerpt(&one_line(&skill.manifest.description))));
        capabilities(&skill.capabilities, "", out);
        out.warn_all(&skill.warnings);
    }
    for error in &listing.errors {
        out.problem(Stream::Err, BAD, "error", error);
    }
    let broken = if listing.errors.is_empty() {
        String::new()
    } else {
        format!(", and {} that did not load", listing.errors.len())
    };
    out.line(format_args!("{}{broken}", count(listing.skills.len(), "skill")));
    Ok(SUCCESS)
}

/// Prints a line for each kind of capability, with `adjective` before the kind.
pub(super) fn capabilities(used: &skillbridge_scan::Capabilities, adjective: &str, out: &mut Output) {
    for (kind, names) in
        [("hosts", &used.hosts), ("env", &used.env), ("programs", &used.programs), ("paths", &used.paths)]
    {
        let shown: Vec<_> = names.iter().take(SHOWN_NAMES).map(String::as_str).collect();
        let more = if names.len() > shown.len() {
            format!(", and {} more (see --json)", names.len() - shown.len())
        } else {
            String::new()
        };
        if !names.is_empty() {
            out.line(format_args!("  {adjective}{kind}: {}{more}", shown.join(", ")));
        }
    }
}
