//! `policy check`.

use std::path::PathBuf;

use serde_json::json;
use skillbridge_base::words::count;
use skillbridge_policy::holds_policy;
use skillbridge_runtime::RuntimeBuilder;

use crate::cli::args::Global;
use crate::cli::exit::{FAILURE, Outcome, SUCCESS};
use crate::cli::output::{BAD, GOOD, Output, Stream, WARNING};

pub(super) fn run(paths: &[PathBuf], strict: bool, global: &Global, out: &mut Output) -> Outcome {
    // Whoever names a policy here means it to be checked, and must not be told that nothing is wrong.
    let is_skill_md =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    let (files, roots): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| path.is_file() && !is_skill_md(path));
    let named = roots.iter().filter(|root| holds_policy(root)).chain(&files);
    let runtime = named.fold(global.builder(roots.iter().copied()), RuntimeBuilder::policy).build()?;
    let warnings = [runtime.notices(), skillbridge_authoring::review(&runtime)?].concat();
    // A clone in CI is never approved, and that is no fault of the policy's.
    let ok = !strict || warnings.iter().all(|warning| warning.code == "policy.unapproved");

    let layers: Vec<_> =
        runtime.layers().into_iter().map(|(folder, _)| folder.to_string_lossy().into_owned()).collect();
    if out.is_json() {
        out.json(&json!({ "ok": ok, "layers": layers, "warnings": warnings }));
    } else {
        warnings.iter().for_each(|warning| out.problem(Stream::Out, WARNING, "warning", warning));
        let (style, verdict) = if ok { (GOOD, "valid") } else { (BAD, "failed") };
        let found = if layers.is_empty() {
            "no policy file was found, so the defaults hold".into()
        } else {
            count(layers.len(), "layer")
        };
        let unmatched = if runtime.has_skills() || layers.is_empty() {
            ""
        } else {
            "; there is no skill here to match entries against"
        };
        out.print(
            Stream::Out,
            style,
            verdict,
            format_args!(": {found}, {}{unmatched}", count(warnings.len(), "warning")),
        );
    }
    Ok(if ok { SUCCESS } else { FAILURE })
}
