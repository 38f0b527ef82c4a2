//! The `policy` commands.

mod approve;
mod args;
mod check;
mod explain;
mod init;
mod show;
mod suggest;
mod test;

pub(super) use self::args::Policy;
use super::args::Global;
use super::exit::{Outcome, SUCCESS};
use super::output::Output;

pub(super) fn run(command: &Policy, global: &Global, out: &mut Output) -> Outcome {
    match command {
        Policy::Init { path, preset } => init::run(path, *preset, out),
        Policy::Suggest { worker: Some(worker), .. } => suggest::worker(worker, global, out),
        Policy::Suggest { root, skill, observe, .. } => {
            suggest::run(&root.clone().unwrap_or_default(), skill.as_deref(), *observe, global, out)
        }
        Policy::Approve { path, yes } => approve::run(path, *yes, out),
        Policy::Revoke { path } => approve::revoke(path, out),
        Policy::Check { roots, strict } => check::run(&roots.paths, *strict, global, out),
        Policy::Show { root, cedar, grants } => show::run(grants.apply(global.builder(root)), *cedar, out),
        Policy::Explain(args) => explain::run(args, global, out),
        Policy::Test { paths } => test::run(paths, global, out),
        Policy::Schema => {
            out.json(&skillbridge_policy::json_schema());
            Ok(SUCCESS)
        }
    }
}
