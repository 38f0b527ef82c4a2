//! The gate's side of a workspace: which names are guarded, where a run's journal is kept, and what the
//! sandbox's refusals and changes mean.

mod advisor;
pub(crate) mod names;

use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};
use std::{fs, io};

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_base::{files, places};
use skillbridge_policy::{Action, Decision};
use skillbridge_sandbox::{Access, Guarded, Journal, RunDir};

pub(crate) use self::advisor::Advisor;
use crate::{Error, RunLayout};

const MAX_COMPARED_BYTES: u64 = 4 << 20;

/// The canonical folder of the user's journals, which only they can enter.
pub(crate) fn journals() -> io::Result<PathBuf> {
    let folder = places::journals().ok_or(io::ErrorKind::NotFound)?;
    files::create_private_folders(&folder)?;
    #[cfg(unix)]
    rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK)?;
    folder.canonicalize()
}

impl RunLayout {
    /// Gives a run that can write a user's folder its journal. If that is not `kept`, or there is no state folder,
    /// the journal only lists the changes, and goes with the run's folder.
    pub(crate) fn add_journal(
        &mut self,
        label: &str,
        session: Option<&str>,
        kept: bool,
        dir: &RunDir,
    ) -> Result<(), Error> {
        if self.profile.workspaces().next().is_none() {
            return Ok(());
        }
        let failed = |error: io::Error| {
            let message = format!("cannot record what the run changes: {error}");
            Error::Start(Problem::new("undo.state", message, "free some space, or set XDG_STATE_HOME"))
        };
        let (folder, max_bytes) = match kept.then(journals) {
            Some(Ok(folder)) => (folder, self.confinement.settings().undo_mb.value << 20),
            Some(Err(error)) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
                return Err(failed(error));
            }
            unkept => {
                self.why_unsaved = unkept.and_then(Result::err).map(|error| error.to_string());
                let folder = dir.path().join("journal");
                fs::create_dir_all(&folder).map_err(failed)?;
                (folder, 0)
            }
        };
        let id: String = uuid::Uuid::new_v4().simple().to_string().chars().take(12).collect();
        let (id, label) = session.map_or((id, label), |session| (session.into(), "a guarded agent"));
        let started_in = std::env::current_dir().unwrap_or_default();
        self.profile.workspace.journal = Some(Journal {
            folder,
            id,
            label: excerpt(label),
            started_in,
            max_bytes,
            is_shared: session.is_some(),
        });
        Ok(())
    }

    /// Whether `undo` can read the run's journal afterwards.
    pub fn keeps_journal(&self) -> bool {
        self.profile.workspace.journal.as_ref().is_some_and(|journal| journal.max_bytes > 0)
    }

    /// Whether the run could change a path only because a grant names something protected.
    pub fn is_lifted(&self, path: &Path) -> bool {
        let profile = &self.profile;
        let outermost = profile.workspaces().find(|top| path.starts_with(top));
        let is_repository = |grant: &Path| grant.join("HEAD").exists();
        outermost.and_then(Path::parent).zip(profile.named_above(path, Access::Write)).is_some_and(
            |(above, grant)| {
                names::is_protected(&profile.workspace.names, above, grant) && !is_repository(grant)
            },
        )
    }

    /// Whether a path is git's own or an installed package's, and so says little about what a run did.
    pub fn is_bulk(&self, path: &Path) -> bool {
        let top = self.profile.named_above(path, Access::Write).unwrap_or(path);
        path.iter().any(|name| name == ".git")
            || self.profile.workspace.names.judge(top, &path.join("entry"), false).is_in_packages
    }

    /// What the workspace's rules are going to refuse, as far as a canonical path and its file show that.
    pub fn guard_of(&self, path: &Path, needed: Access) -> Option<Guarded> {
        let (top, is_write) = (self.profile.named_above(path, needed)?, needed == Access::Write);
        let verdict = self.profile.workspace.names.judge(top, path, path.is_dir());
        let is_in =
            |part| path.ancestors().take_while(|above| *above != top).any(|above| above.ends_with(part));
        if is_write && verdict.protected.is_some() {
            return Some(Guarded::Name);
        }
        if is_write && [".git/hooks", ".git/config"].into_iter().any(is_in) {
            return Some(Guarded::Repository);
        }
        // A run may make a file with a secret's name.
        verdict.secret.filter(|_| !path.is_dir() && (path.exists() || !is_write))?;
        let bytes = files::read(path, MAX_COMPARED_BYTES).unwrap_or_default();
        let is_committed = || self.committed(&[path.into()]) == [Some(Digest::of(&bytes).hex(32))];
        let why = if is_write { Guarded::SecretChanged } else { Guarded::SecretRead };
        verdict.hides(path, &bytes, is_committed).then_some(why)
    }

    /// The denial of something that the workspace's rules refuse.
    pub fn denial_of(&self, path: &Path, why: &Guarded) -> Decision {
        let (shown, confinement) = (path.display(), &self.confinement);
        let mut denial = match why {
            Guarded::SecretRead | Guarded::SecretChanged => confinement.about_secret(path),
            _ => confinement.about_guarded(path),
        };
        let reason = match why {
            Guarded::SecretRead => None,
            Guarded::SecretChanged => {
                denial.action = Action::WritePath;
                None
            }
            Guarded::History => {
                denial.remedy = Some(
                    "a run can only add loose objects; pack or remove history outside the sandbox".into(),
                );
                Some("is part of the repository's history".into())
            }
            Guarded::Name => self.profile.named_above(path, Access::Write).and_then(|top| {
                let (rule, _) = self.profile.workspace.names.judge(top, path, false).protected?;
                names::reason_for(rule, confinement.settings())
            }),
            Guarded::Unlisted => {
                denial.remedy = Some("let its owner list each folder above it, with `chmod u+rx`".into());
                Some("lies in a folder that cannot be listed, so it cannot be judged".into())
            }
            Guarded::ForeignCode => {
                denial.action = Action::ReadPath;
                denial.remedy = Some("if the script needs it as data, give it on standard input".into());
                Some("could be loaded as code, and the agent can write it".into())
            }
            Guarded::ForeignLink => {
                denial.action = Action::ReadPath;
                denial.remedy = Some("name the file that the link leads to".into());
                Some("is a link that leads out of the workspace, and the agent can have made it".into())
            }
            Guarded::Repository => Some("could tell your own git what to run".into()),
            Guarded::Content(what) => {
                Some(format!("could tell your own git what to run or write, by {what}"))
            }
            Guarded::Link => {
                Some("is a link that would give a protected or secret name to something else".into())
            }
        };
        if let Some(reason) = reason {
            denial.reason = format!("{shown} {reason}");
        }
        denial
    }
}
