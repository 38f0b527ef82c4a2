//! Writing waivers for a report's issues, and saying which waivers lint applies.

use std::path::Path;

use jiff::civil::Date;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_policy::found_above;
use skillbridge_runtime::Error;

use crate::report::{Level, Report};
use crate::waiver_file::{NewWaiver, add_waivers};

/// The policy file that new waivers are written to.
pub struct WaiverFile<'a> {
    pub path: &'a Path,
    /// The path as messages show it.
    pub shown_as: &'a Path,
    /// Whether the operator named the file. Only then may it lie inside a skill.
    pub is_named: bool,
    pub reason: &'a str,
    pub expires: Option<Date>,
}

impl WaiverFile<'_> {
    /// Adds a waiver for each error and warning that can be waived, and returns how many it added.
    pub fn waive_all(&self, report: &Report) -> Result<usize, Error> {
        let mut waivers = Vec::new();
        for skill in report.all() {
            let folder = files::absolute(&skill.path).unwrap_or_default();
            if self.path.starts_with(&folder) && !self.is_named && !skill.is_plugin() {
                let message = format!(
                    "{} would lie inside the skill `{}`, where a waiver has no effect",
                    self.shown_as.display(),
                    skill.declared_id
                );
                let remedy = "name a file with --write-waivers=FILE, and give it to lint with --policy";
                return Err(Error::usage(message, remedy));
            }
            let issues =
                skill.issues.iter().filter(|issue| issue.severity > Level::Info && issue.is_waivable);
            waivers.extend(issues.map(|issue| NewWaiver {
                skill: &skill.declared_id,
                folder: folder.clone(),
                rule: &issue.rule,
                fingerprint: &issue.fingerprint,
            }));
        }
        if !waivers.is_empty() {
            add_waivers(self.path, &waivers, self.reason, self.expires).map_err(Error::Policy)?;
        }
        Ok(waivers.len())
    }
}

/// The gate's notice says that an unapproved policy's waivers do not count. Lint does apply them if
/// the policy lies at or above the working directory, so for such a policy it says that instead.
pub(crate) fn correct_notice(mut notice: Problem) -> Problem {
    if notice.code == "policy.unapproved"
        && let (Some(location), Ok(cwd)) = (&notice.location, std::env::current_dir())
        && found_above(&cwd).contains(&location.file)
    {
        notice.message = "this policy is not approved in its present form, so the gate honours none of its \
                          waivers and grants; lint needs no approval to apply its waivers"
            .into();
    }
    notice
}
