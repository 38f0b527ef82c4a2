//! `policy init`.

use std::path::Path;
use std::{fs, io};

use serde_json::json;
use skillbridge_base::files::{self, slashed};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_policy::approval::{self, Candidate};
use skillbridge_policy::{FOLDER, Layer, holds_policy};
use skillbridge_runtime::Error;
use skillbridge_skill::is_skill_folder;

use super::args::Preset;
use crate::cli::exit::{Outcome, SUCCESS};
use crate::cli::output::{GOOD, Output, Stream};

const HEAD: &str = "\
# skillbridge's policy for this project. `skillbridge policy check` checks it.
# After any edit it can only tighten, until you run `skillbridge policy approve`.
version: 1
";

/// It has no `skills` key, so that a suggestion can be appended.
const TAIL: &str = "\
# To draft a skill's grants from its code:
#   skillbridge policy suggest . SKILL >> .skillbridge/policy.yaml
# Or by hand:
# skills:
#   pdf:
#     path: skills/pdf   # or `digest:`, since any skill can take a name
#     read: [~/Documents/forms]
#     write: [./out]
#     hosts: [api.example.com:443]
#     secrets: [FORMS_TOKEN]
";

pub(super) fn run(project: &Path, preset: Preset, out: &mut Output) -> Outcome {
    let refuse = |code, message: String, remedy| {
        let problem = Problem::new(code, message, remedy);
        Err(Error::Usage(if project == Path::new(".") { problem } else { problem.at(project) }))
    };
    let project = match project.canonicalize() {
        Ok(project) => project,
        Err(error) => {
            return refuse("usage", format!("cannot open the project: {error}"), "name a folder that exists");
        }
    };
    let folder = project.join(FOLDER);
    if is_skill_folder(&project) {
        return refuse(
            "policy.inside_skill",
            "policy inside a skill's folder has no effect".into(),
            "run this in the folder above the skill",
        );
    }
    // Whatever is there may be a stranger's, and must not be approved along with the starter.
    if folder.is_symlink() || holds_policy(&folder) {
        return refuse(
            "policy.exists",
            format!("{FOLDER} already holds a policy"),
            "edit it, then run `skillbridge policy approve`",
        );
    }
    if approval::exists_for(&folder) {
        return refuse(
            "policy.exists",
            "the restrictions, callers and audit log of the policy that was approved here are still in force"
                .into(),
            "put that policy back, or end them with `skillbridge policy revoke`",
        );
    }
    let Some(log) = places::audit_log() else {
        return refuse(
            "policy.state",
            "there is no state folder, as HOME is not set".into(),
            "set HOME or XDG_STATE_HOME",
        );
    };

    // With `~` where it can be, since the file is shared with other people.
    let beneath_home =
        places::home().and_then(|home| Some(format!("~/{}", slashed(log.strip_prefix(home).ok()?))));
    let audit = format!(
        "# Each decision and outcome, hash-chained. See `skillbridge audit show`.\naudit:\n  path: {}\n  prompts: false\n",
        json!(beneath_home.unwrap_or_else(|| slashed(&log)))
    );
    let text = [HEAD, preset.text(), &audit, TAIL].join("\n");
    let file = folder.join("policy.yaml");
    // The folder goes too, if nothing else is in it.
    let clear_away = || fs::remove_dir(&folder);
    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    let write = || -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        files::write_new_in(&files::open_folder(&folder)?, "policy.yaml".as_ref(), text.as_bytes())
    };
    let failed = |why: &dyn std::fmt::Display| {
        Problem::new(
            "policy.unwritable",
            format!("cannot write the policy: {why}"),
            "make the folder writable, or free some space",
        )
        .at(&*file)
    };
    write().inspect_err(|_| drop(clear_away())).map_err(|error| Error::Policy(failed(&error)))?;
    let layer = Layer::found(&folder, &[]).and_then(|layer| {
        layer.filter(|layer| layer.consists_of(&text)).ok_or_else(|| failed(&"it changed meanwhile"))
    });
    if let Err(problem) = layer.and_then(Candidate::new).and_then(|candidate| candidate.store()) {
        // The file is removed, or the next attempt would find it in the way.
        let _ = fs::remove_file(&file).and_then(|()| clear_away());
        return Err(Error::Policy(problem));
    }

    if out.is_json() {
        out.json(&json!({ "ok": true, "path": file.to_string_lossy(), "preset": preset.name(), "approved": true, "audit": log.to_string_lossy() }));
    } else {
        out.print(
            Stream::Out,
            GOOD,
            "created and approved",
            format_args!(": {} ({})", out.path(&file).display(), preset.name()),
        );
        out.line(format_args!("audit log: {}", log.display()));
    }
    Ok(SUCCESS)
}

impl Preset {
    fn name(self) -> &'static str {
        match self {
            Self::Strict => "strict",
            Self::Team => "team",
            Self::Dev => "dev",
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Strict => skillbridge_policies::STRICT_PRESET,
            Self::Team => skillbridge_policies::TEAM_PRESET,
            Self::Dev => skillbridge_policies::DEV_PRESET,
        }
    }
}
