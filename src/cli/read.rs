//! `read`.

use super::args::{Global, Target};
use super::output::{Output, members};
use super::{Outcome, SUCCESS, exit_code, trace};

pub(super) fn run(args: &Target, global: &Global, out: &mut Output) -> Outcome {
    let runtime = args.builder(global).build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let (skill, file) = args.resolve(&runtime)?;
    let mut request = runtime.request();
    let result = request.read(&skill, file);
    let extra = trace::attach(args.trace, request.trace(), out);
    match result {
        Ok(resource) if out.is_json() => {
            let mut json = members(&resource);
            json.insert("path".into(), out.discreet_path(&resource.location).to_string_lossy().into());
            json.extend(extra);
            out.json(&json);
        }
        Ok(resource) => out.content(resource.text().map_or(resource.bytes(), str::as_bytes)),
        Err(error) => {
            out.error(&error, extra);
            return Ok(exit_code(&error, false));
        }
    }
    Ok(SUCCESS)
}
