//! `policy suggest`.

use std::path::{Path, PathBuf};

use serde_json::json;
use skillbridge_authoring::{Addition, Draft};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_policy::project_file;
use skillbridge_runtime::Error;
use skillbridge_workers as workers;

use crate::cli::args::Global;
use crate::cli::exit::{Outcome, SUCCESS};
use crate::cli::output::Output;

pub(super) fn run(
    root: &PathBuf,
    skill: Option<&str>,
    observes: bool,
    global: &Global,
    out: &mut Output,
) -> Outcome {
    let runtime = global.builder([root]).build()?;
    if observes {
        runtime.check_can_observe()?;
    }
    let own = runtime.root_skill();
    let skills = skillbridge_authoring::suggest(&runtime, skill.or(own.as_deref()), observes)?;
    if skills.is_empty() {
        let message = format!("{} holds no skill with scripts, and only scripts need grants", root.display());
        return Err(Error::NotFound(Problem::new(
            "skill.not_found", message, "list the skills with `skillbridge scan`",
        )));
    }
    let draft = Draft { engine: &runtime.engine(), skills: &skills };
    if out.is_json() {
        out.json(&json!({ "ok": true, "skills": skills, "yaml": draft.addition().text() }));
        return Ok(SUCCESS);
    }

    print(&draft.addition(), global, out)
}

pub(super) fn worker(name: &str, global: &Global, out: &mut Output) -> Outcome {
    let (name, entries) = workers::draft(name, &out.base)?;
    let heading =
        "# A worker is another maker's program, steered by a model. Give it no more than its tasks need.\n";
    let addition = Addition { heading, head: String::new(), key: "workers", entries, count: 1 };
    if out.is_json() {
        out.json(&json!({ "ok": true, "worker": name, "yaml": addition.text() }));
        return Ok(SUCCESS);
    }
    print(&addition, global, out)
}

/// Output that is appended to a policy must not repeat a key of it, or every command would stop.
#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
fn print(addition: &Addition, global: &Global, out: &mut Output) -> Outcome {
    let own = [Some(project_file(&out.base)), places::user().map(|folder| folder.join("policy.yaml"))];
    let text = match own.iter().flatten().chain(&global.policy).find(|file| is_stdout(file)) {
        None => addition.text(),
        Some(file) => skillbridge_base::files::read(file, skillbridge_policy::MAX_FILE_BYTES).ok().and_then(|old| addition.text_after(&old, file)).ok_or_else(|| {
            let message = format!("the draft cannot be appended here: there is such an entry already, or `{}` is not the last key", addition.key);
            Error::Usage(Problem::new("policy.unwritable", message, "print it without `>>`, and paste it in").at(&**file))
        })?,
    };
    text.lines().for_each(|line| out.line(line));
    Ok(SUCCESS)
}

#[cfg(unix)]
fn is_stdout(file: &Path) -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    let stdout =
        std::io::stdout().as_fd().try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).metadata());
    stdout.ok().zip(file.metadata().ok()).is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

#[cfg(not(unix))]
fn is_stdout(_: &Path) -> bool {
    false
}
