//! `policy explain`.

use serde_json::json;
use skillbridge_policy::Action;
use skillbridge_runtime::{Error, ExplainRequest, Explanation};

use super::args::Explain;
use crate::cli::args::Global;
use crate::cli::exit::{FAILURE, Outcome, SUCCESS};
use crate::cli::output::{BOLD, GOOD, Output, Stream, WARNING};

pub(super) fn run(args: &Explain, global: &Global, out: &mut Output) -> Outcome {
    let target = match (&args.target, args.action) {
        (Some(target), _) => target,
        (None, Action::Activate | Action::Install | Action::Uninstall) => "",
        (None, action) => {
            let remedy = "add the file, script, program, host, path or variable to ask about";
            return Err(Error::usage(format!("`{}` needs a target", action.name()), remedy));
        }
    };
    let runtime =
        args.grants.apply(global.builder([&args.root])).caller(&args.caller, &args.groups).build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let run_args = [args.args.as_slice(), &args.trailing].concat();
    let Explanation { decision, grants, notes } = runtime.explain_fully(&ExplainRequest {
        args: &run_args,
        ..ExplainRequest::new(&args.skill, args.action, target)
    })?;

    let code = if decision.allowed { SUCCESS } else { FAILURE };
    if out.is_json() {
        let (allowed, code) = (decision.allowed, &decision.code);
        out.json(&json!({ "ok": allowed, "allowed": allowed, "code": code, "decision": decision, "grants": grants, "notes": notes }));
    } else {
        if decision.allowed {
            out.print(
                Stream::Out,
                GOOD,
                &format!("allowed[{}]", decision.code),
                format_args!(": {decision}"),
            );
            out.deciding_policy(Stream::Out, &decision);
        } else {
            out.describe(Stream::Out, &Error::Denied(decision.clone().into()));
        }
        for other in decision.policies.iter().filter(|other| other.id != decision.policy) {
            out.policy(Stream::Out, "  also", &other.id, Some(&other.origin));
        }
        for grant in grants.iter().filter(|grant| grant.allowed) {
            let origin = grant
                .origin
                .as_ref()
                .map(|origin| format!(", by {}", out.origin(origin)))
                .unwrap_or_default();
            out.print(
                Stream::Out,
                BOLD,
                "  with",
                format_args!(": {} {}{origin}", grant.action.name(), grant.target),
            );
        }
        notes.iter().for_each(|note| out.print(Stream::Out, WARNING, "  note", format_args!(": {note}")));
    }
    Ok(code)
}
