//! Puts back what a run changed, from the journal that its supervisor wrote.
//!
//! `plan` compares each path with what it was and with what the run left, and `restore` acts on that. Neither
//! follows a link, and neither keeps any state but the files themselves, so an interrupted `undo` can be repeated.
#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod diff;
mod plan;
mod replaced;
mod restore;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::journal::{self, Header, Part};
use skillbridge_base::words::excerpt;

pub use self::plan::{Entry, Status};

/// An empty file in a journal. The first says that an `undo` is under way or was interrupted, and the second that one has put all back.
const BEGUN: &str = "undoing";
const FINISHED: &str = "undone";
/// How long a run that was just killed may take to end.
const PATIENCE: Duration = Duration::from_secs(2);

/// A run that has a journal.
pub struct Run {
    part: Part,
    header: Header,
}

impl Run {
    /// The run with this id, or else the last that changed something here. Also gives the earlier runs here.
    pub fn find(id: Option<&str>) -> Result<(Self, Vec<Self>), Problem> {
        let (folder, here) =
            (places::journals().unwrap_or_default(), std::env::current_dir().unwrap_or_default());
        journal::prune(&folder);
        let mut runs = Vec::new();
        for (part, _) in journal::parts_in(&folder) {
            match part.header() {
                Ok(header) => runs.push(Self { part, header }),
                Err(error) if id == Some(&part.id()) => return Err(unreadable(&part, &error)),
                // Its run was killed before it changed anything, or a newer release wrote it.
                Err(_) => {}
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.header.started));
        let is_wanted = |run: &Self| id.map_or_else(|| run.has_changed(&here), |id| run.id() == id);
        let mut runs = runs.into_iter();
        let run = runs.find(is_wanted).ok_or_else(|| {
            let message = id.map_or(format!("no run on record has changed {}", here.display()), |id| {
                format!("no run on record has the id `{}`", excerpt(id))
            });
            Problem::new(
                "undo.not_found",
                message,
                "run `skillbridge undo --list` in the workspace; a run is kept for at most 7 days",
            )
        })?;
        Ok((run, runs.filter(|run| run.has_changed(&here)).collect()))
    }

    fn has_changed(&self, folder: &Path) -> bool {
        let mut grants = self.header.grants.iter().map(|(grant, _)| &grant.0).filter(|grant| grant.exists());
        grants.any(|grant| folder.starts_with(grant) || self.header.started_in.0 == folder)
            && self.part.ending().is_none_or(|ending| ending.changes > 0)
    }

    pub fn id(&self) -> String {
        self.part.id()
    }

    /// The script or program that ran.
    pub fn label(&self) -> &str {
        &self.header.label
    }

    /// When it first changed something, in UTC.
    pub fn started(&self) -> String {
        jiff::Timestamp::from_second(self.header.started / 1_000_000_000).unwrap_or_default().to_string()
    }

    /// How many paths it changed, once it has ended.
    pub fn changes(&self) -> Option<usize> {
        self.part.ending().map(|ending| ending.changes)
    }

    /// The folder with the files that `undo` has overwritten or removed, if there are any.
    pub fn replaced(&self) -> Option<std::path::PathBuf> {
        Some(self.part.0.join(journal::REPLACED)).filter(|folder| folder.exists())
    }

    /// Whether it changed further paths, which are not on record.
    pub fn is_partial(&self) -> bool {
        self.part.ending().is_some_and(|ending| ending.partial)
    }

    /// What it changed, and what `undo` would do with each path. This changes nothing.
    pub fn entries(&self) -> Result<Vec<Entry>, Problem> {
        let (ending, items) = self.read()?;
        Ok(plan::entries(self, &ending, items))
    }

    /// Puts back all that it can. No entry that it returns is pending.
    pub fn undo(&self) -> Result<Vec<Entry>, Problem> {
        let (ending, items) = self.read()?;
        restore::all(self, &ending, items).map_err(|error| {
            let message = format!("cannot undo the run {}: {error}", self.id());
            Problem::new(
                "undo.failed",
                message,
                "mend that, and run `skillbridge undo` again; nothing is lost",
            )
        })
    }

    fn read(&self) -> Result<(journal::Ending, Vec<journal::Item>), Problem> {
        let started = Instant::now();
        while self.part.ending().is_none() && self.part.is_held() {
            if started.elapsed() > PATIENCE {
                let message = format!("the run {} ({}) has not ended", self.id(), self.label());
                return Err(Problem::new("undo.running", message, "wait for it, or stop it"));
            }
            std::thread::sleep(PATIENCE / 100);
        }
        if let Some(grant) = self.header.moved_grant() {
            let message =
                format!("{} is no longer the folder that the run {} had", grant.display(), self.id());
            return Err(Problem::new("undo.moved", message, "move that folder back there first"));
        }
        self.part.read().map_err(|error| unreadable(&self.part, &error))
    }

    fn has_mark(&self, mark: &str) -> bool {
        self.part.0.join(mark).exists()
    }
}

fn unreadable(part: &Part, error: &io::Error) -> Problem {
    let message = format!("cannot read the journal {}: {error}", part.0.display());
    Problem::new(
        "undo.unreadable",
        message,
        "use the skillbridge that made the run; the old bytes are the files in that folder",
    )
}
