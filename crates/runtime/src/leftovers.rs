//! Tells what a run left behind, and what it had to do without: files in its private folders, processes that
//! were ended, and a state that starts empty.

use skillbridge_base::sandbox::{Exit, Stopped};
use skillbridge_base::words::count;
use skillbridge_gate::{Finished, RunLayout};

use crate::result::Hint;

const MAX_FILES: usize = 10;

pub(crate) fn explain(Finished { left, stopped, exit, .. }: &Finished, layout: &RunLayout) -> Vec<Hint> {
    let (notes, mut hints) = (&layout.notes, Vec::new());
    let mut add = |kind, target: String, hint: String| hints.push(Hint { kind, target, hint });
    for (index, path) in left.iter().take(MAX_FILES).enumerate() {
        let more = left.len().checked_sub(MAX_FILES).filter(|more| *more > 0 && index + 1 == MAX_FILES);
        let more =
            more.map(|more| format!(", like at least {}", count(more, "more file"))).unwrap_or_default();
        match layout.profile.kept_at(path) {
            Some(kept) => add(
                "kept",
                kept.to_string_lossy().into(),
                format!(
                    "the script wrote this in its private folders{more}; it stays there until `skillbridge clean`"
                ),
            ),
            None => add(
                "discarded",
                path.file_name().unwrap_or_default().to_string_lossy().into(),
                format!(
                    "this was in a folder that goes with the run{more}; have it written to the folder of --workspace DIR"
                ),
            ),
        }
    }
    if let Some(hint) = about_stopped(stopped, *exit, layout) {
        add(
            "ended",
            if stopped.processes.is_empty() { "server".into() } else { stopped.processes.join(", ") },
            hint,
        );
    }
    for path in notes.set_aside.iter().take(MAX_FILES) {
        let hint = "an earlier run left this in the skill's folder, where it could take the place of what was scanned, so it was moved here";
        add("kept", path.to_string_lossy().into(), hint.into());
    }
    if let Some(folder) = &notes.earlier_state {
        let hint = "the skill has changed or has new grants, so its home and /tmp start empty; its earlier files are here";
        add("kept", folder.to_string_lossy().into(), hint.into());
    }
    if notes.is_copy_in_use {
        let hint = "another run has changed scanned files or added code in the skill's folder, so this run has a fresh, read-only copy; wait for that run to end";
        add("unsaved", "skill".into(), hint.into());
    }
    if let Some(why) = &notes.why_stateless {
        let hint = format!(
            "the skill's home and /tmp go with this run, and its folder is read-only, as the state folder cannot be written: {why}; free some space, or set XDG_STATE_HOME"
        );
        add("unsaved", "state".into(), hint);
    }
    hints
}

/// The ports on which the run was listening without a grant.
pub(crate) fn closed_ports<'a>(stopped: &'a Stopped, layout: &'a RunLayout) -> impl Iterator<Item = u16> {
    stopped.ports.iter().copied().filter(|port| !layout.profile.listen.contains(port))
}

fn about_stopped(stopped: &Stopped, exit: Exit, layout: &RunLayout) -> Option<String> {
    let port = closed_ports(stopped, layout).next();
    let what = match (stopped.processes.is_empty(), port) {
        (false, _) => "these processes were ended with the script",
        (true, Some(_)) if exit == Exit::TimedOut => "nothing outside the run could reach its server",
        (true, _) => return None,
    };
    let remedy = match port.map(|port| (port, layout.confinement.about_port(port))) {
        Some((_, denial)) if denial.code != "policy.not_permitted" => denial.remedy.unwrap_or_default(),
        Some((port, _)) => format!(
            "to reach that server and keep it running, pass --allow-listen {port}, or add it to the skill's `listen`"
        ),
        None => "a server that should go on needs --allow-listen PORT, or the skill's `listen`".into(),
    };
    Some(format!("{what}; {remedy}"))
}
