//! `read`.

use super::args::{Global, Target};
use super::exit::{Outcome, SUCCESS, exit_code};
use super::output::{Output, members};
use super::trace;

pub(super) fn run(args: &Target, global: &Global, out: &mut Output) -> Outcome {
    let runtime = args.builder(global).build()?;
    out.warn_all(&runtime.notices());
    let (skill, file) = args.resolve(&runtime)?;
    let mut request = runtime.request();
    let result = request.read(&skill, file);
    let extra = trace::attach(args.trace, request.trace(), out);
    match result {
        Ok(resource) if out.is_json() => {
            let mut json = members(&resource);
            json.insert("path".into(), out.masked_path(&resource.location).to_string_lossy().into());
            json.extend(extra);
            out.json(&json);
        }
        Ok(resource) => {
            out.warn_all(&resource.warning);
            // A file that does not decode is printed byte for byte, so that nothing is lost.
            let text = resource.text().filter(|_| resource.warning.is_none());
            out.content(text.map_or(resource.bytes(), str::as_bytes));
        }
        Err(error) => {
            out.error(&error, extra);
            return Ok(exit_code(&error, false));
        }
    }
    Ok(SUCCESS)
}
