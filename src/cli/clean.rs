//! `clean`.

use std::path::PathBuf;

use clap::Args;

use super::exit::Outcome;
use super::output::Output;

#[derive(Args)]
pub(super) struct Clean {
    /// The skill's name or folder [default: every skill]
    skill: Option<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Only show the space
    #[arg(long, alias = "dry-run")]
    list: bool,
}

#[cfg(not(unix))]
pub(super) fn run(_: &Clean, _: &mut Output) -> Outcome {
    Err(skillbridge_runtime::Error::usage("skills keep no files on this system", "use `clean` on Linux"))
}

#[cfg(unix)]
pub(super) fn run(args: &Clean, out: &mut Output) -> Outcome {
    use std::io::{self, IsTerminal};

    use serde_json::json;
    use skillbridge_base::files;
    use skillbridge_base::problem::Problem;
    use skillbridge_runtime::{Error, Space, forget_scans, spaces};

    use super::exit::{FAILURE, success_if};
    use super::output::{GOOD, Stream, WARNING};

    let is_meant = |space: &Space| {
        args.skill.as_ref().is_none_or(|wanted| {
            space
                .skill
                .as_ref()
                .is_some_and(|(name, place)| wanted.as_os_str() == &**name || files::real(wanted) == *place)
        })
    };
    let spaces: Vec<_> =
        spaces().into_iter().filter(is_meant).map(|space| (Space::bytes_in(&space.folder), space)).collect();
    let name = |space: &Space| space.skill.as_ref().map_or("(unknown)".into(), |(name, _)| name.clone());
    let megabytes = |bytes: u64| format!("{}.{} MB", bytes / 1_000_000, bytes / 100_000 % 10);
    if !out.is_json() {
        out.lines(spaces.iter().map(|(bytes, space)| {
            format!("{:>10}  {}  {}", megabytes(*bytes), name(space), space.folder.display())
        }));
        if spaces.is_empty() {
            out.line(if args.skill.is_some() {
                "No skill of that name keeps any files."
            } else {
                "No skill keeps any files."
            });
        }
    }
    let asks = !args.yes && !args.list && !spaces.is_empty() && io::stdin().is_terminal();
    if asks
        && !out.confirm("Remove these homes and temporary folders, with the files that scripts left there?")
    {
        return Ok(FAILURE);
    }
    let failed = |error: io::Error| {
        Error::Store(Problem::new(
            "store.unwritable",
            format!("cannot free the space: {error}"),
            "check its permissions",
        ))
    };
    let (mut freed, mut in_use) = (0, Vec::new());
    for (bytes, space) in spaces.iter().filter(|_| !args.list) {
        if !space.free().map_err(failed)? {
            in_use.push(name(space));
        }
        freed += bytes.saturating_sub(Space::bytes_in(&space.folder));
        space.skill.iter().try_for_each(|(_, place)| forget_scans(Some(place))).map_err(failed)?;
    }
    if args.skill.is_none() && !args.list {
        forget_scans(None).map_err(failed)?;
    }
    if out.is_json() {
        let skill = |(bytes, space): &(u64, Space)| {
            let place = space.skill.as_ref().map(|(_, place)| place.to_string_lossy());
            json!({ "name": name(space), "path": place, "folder": space.folder.to_string_lossy(), "bytes": bytes })
        };
        let skills: Vec<_> = spaces.iter().map(skill).collect();
        out.json(&json!({ "ok": in_use.is_empty(), "skills": skills, "freedBytes": freed, "inUse": in_use }));
    } else if !args.list && !spaces.is_empty() {
        in_use.iter().for_each(|name| {
            out.print(Stream::Out, WARNING, "kept", format_args!(": a script of `{name}` is running"))
        });
        out.print(Stream::Out, GOOD, "freed", format_args!(": {}", megabytes(freed)));
    }
    Ok(success_if(in_use.is_empty()))
}
