//! `policy show`.

use serde_json::{Value, json};
use skillbridge_authoring::effective::{Effective, Row, cedar_text, effective};
use skillbridge_policy::shadow;
use skillbridge_runtime::{Error, RuntimeBuilder};

use crate::cli::exit::{Outcome, SUCCESS};
use crate::cli::output::{BOLD, Output, Stream, WARNING, members};

/// A longer value pushes its own origin to the right, and no other.
const MAX_COLUMN: usize = 56;

pub(super) fn run(builder: RuntimeBuilder, cedar: bool, out: &mut Output) -> Outcome {
    let runtime = builder.build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let engine = runtime.engine();
    let text = cedar.then(|| cedar_text(&engine)).transpose().map_err(Error::Policy)?;
    let state = runtime.state();
    let candidates =
        state.stack.candidates().map(|layer| shadow::folder_in(&layer.folder).to_string_lossy().into());
    let effective = Effective { candidates: candidates.collect(), ..effective(&engine) };
    if out.is_json() {
        let mut json = members(&json!({ "ok": true }));
        json.extend(members(&effective));
        json.extend(text.map(|text| ("cedar".into(), text.into())));
        out.json(&json);
    } else if let Some(text) = text {
        out.content(text.as_bytes());
    } else {
        print(&effective, out);
    }
    Ok(SUCCESS)
}

fn print(Effective { digest, layers, values, candidates }: &Effective, out: &mut Output) {
    out.print(Stream::Out, BOLD, "policy", format_args!(" {digest}"));
    for source in layers {
        let state = match (source.approved, source.superseded) {
            (true, _) => "",
            (false, true) => " (as it was last approved)",
            (false, false) => " (not approved)",
        };
        out.line(format_args!("  {:<14}{}{state}", source.layer, out.path(&source.path).display()));
    }
    for folder in candidates {
        out.line(format_args!(
            "  {:<14}{} (recorded, not enforced)",
            "candidate",
            out.path(folder.as_ref()).display()
        ));
    }
    out.line("");
    let setting = |Row { key, value, .. }: &Row| match value {
        Value::String(text) => format!("{key}: {text}"),
        value => format!("{key}: {value}"),
    };
    let width = values
        .iter()
        .map(|row| setting(row).chars().count())
        .filter(|width| *width <= MAX_COLUMN)
        .max()
        .unwrap_or(0);
    for row in values {
        out.line(format_args!("{:<width$}  # {}", setting(row), out.origin(&row.origin)));
        row.cancelled
            .iter()
            .for_each(|why| out.print(Stream::Out, WARNING, "  cancelled", format_args!(": {why}")));
    }
}
