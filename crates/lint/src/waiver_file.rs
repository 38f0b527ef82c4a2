//! Adds waivers to a policy file, and leaves the rest of its text as it was.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use skillbridge_base::files::{self, ReadError, slashed};
use skillbridge_base::problem::Problem;
use skillbridge_base::yaml::edit;
use skillbridge_policy::document::Document;
use skillbridge_policy::layer::MAX_FILE_BYTES;
use skillbridge_policy::listing::base_of;

pub(crate) struct NewWaiver<'a> {
    pub(crate) skill: &'a str,
    /// The skill's folder, absolute.
    pub(crate) folder: PathBuf,
    pub(crate) rule: &'a str,
    pub(crate) fingerprint: &'a str,
}

/// `file` is absolute, and need not exist. Nothing is written unless the result reads back as the
/// old policy with exactly these waivers more.
#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
pub(crate) fn add_waivers(
    file: &Path,
    new: &[NewWaiver],
    reason: &str,
    expires: Option<jiff::civil::Date>,
) -> Result<(), Problem> {
    let failed = |why: &dyn std::fmt::Display, remedy: &str| {
        Problem::new("policy.unwritable", format!("cannot add the waivers: {why}"), remedy).at(file)
    };
    let elsewhere = "name another file with --write-waivers=FILE";
    let folder = file.parent().unwrap_or(file);
    let base = base_of(folder);
    let old = match files::read(file, MAX_FILE_BYTES) {
        Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => "version: 1\n".to_owned(),
        read => String::from_utf8(read.map_err(|error| failed(&error, elsewhere))?)
            .map_err(|_| failed(&"the file is not UTF-8", "save it as UTF-8"))?,
    };
    Document::parse(old.as_bytes(), file, base, false)?;

    let entries: Vec<_> = new.iter().map(|waiver| waiver.entry(base, reason, expires)).collect();
    let edited = edit::prepend_to_list(&old, "lint", "waivers", &entries).ok_or_else(|| {
        failed(
            &"the file's layout is one that cannot be edited safely",
            "write `lint:` and `waivers:` on lines of their own",
        )
    })?;
    if edited.len() as u64 > MAX_FILE_BYTES {
        return Err(failed(
            &format!("the file would be larger than {} MiB", MAX_FILE_BYTES >> 20),
            "adopt fewer skills at a time",
        ));
    }
    Document::parse(edited.as_bytes(), file, base, false)?;

    if file.is_symlink() {
        return Err(failed(&"it is a link", "name the link's target with --write-waivers=FILE"));
    }
    files::replace(file, edited.as_bytes()).map_err(|error| failed(&error, elsewhere))
}

impl NewWaiver<'_> {
    fn entry(&self, base: &Path, reason: &str, expires: Option<jiff::civil::Date>) -> Json {
        let mut entry = json!({
            "skill": globset::escape(self.skill),
            "path": globset::escape(&relative(&self.folder, base)),
            "rule": self.rule,
            "fingerprint": self.fingerprint,
            "reason": reason,
        });
        if let (Json::Object(members), Some(day)) = (&mut entry, expires) {
            members.insert("expires".into(), day.to_string().into());
        }
        entry
    }
}

/// The path from `base` to `folder`, with `..` where needed, so that the policy can move with the skills.
fn relative(folder: &Path, base: &Path) -> String {
    for (steps, above) in base.ancestors().enumerate() {
        match folder.strip_prefix(above) {
            Ok(rest) if steps == 0 && rest == "" => return "./".into(),
            Ok(rest) => return "../".repeat(steps) + &slashed(rest),
            Err(_) => {}
        }
    }
    slashed(folder)
}
