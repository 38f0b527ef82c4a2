//! The state that is kept in `.skillbridge/repo/`, to be committed.

mod lock;
mod overrides;
mod profiles;
mod schema;

use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use skillbridge_base::json;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::Error;

pub use self::lock::Drift;
pub(super) use self::lock::{Lock, Pinned};
pub use self::overrides::Override;
pub use self::profiles::briefing;
pub use self::schema::Schema;
use super::Repository;
use super::files::outside_repository;

pub(super) const FOLDER: &str = ".skillbridge/repo";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;
const INVALID: &str = "repo.invalid_state";

impl Repository {
    fn load<T: DeserializeOwned>(&self, name: &str, remedy: &str) -> Result<Option<T>, Error> {
        let path = format!("{FOLDER}/{name}");
        let bytes = self.files()?.bytes(&path, MAX_BYTES).map_err(Error::Usage)?;
        bytes
            .map(|bytes| json::versioned(&bytes, path.as_ref(), VERSION, INVALID, remedy))
            .transpose()
            .map_err(Error::Usage)
    }

    fn store(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let mut text = String::new();
        write_json(&mut text, &serde_json::json!(value), 0);
        self.replace(&format!("{FOLDER}/{name}"), (text + "\n").as_bytes(), &|real| {
            real.starts_with(Path::new(".").join(FOLDER))
        })
    }

    /// Replaces a file atomically, and keeps its permissions. A link is followed only to a path that
    /// `may_lead_to` accepts.
    pub(super) fn replace(
        &self,
        path: &str,
        bytes: &[u8],
        may_lead_to: &dyn Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        let files = self.files()?;
        let real =
            files.real(path).ok_or_else(|| Error::Store(outside_repository(path, None, "this link")))?;
        let write = || {
            if !may_lead_to(&real) {
                return Err(io::Error::other(format!("it is a link to {}", real.display())));
            }
            real.parent().map_or(Ok(()), |folder| files.folder.create_dir_all(folder))?;
            skillbridge_base::files::replace_in(&files.folder, &real, bytes)
        };
        write().map_err(|error| {
            Error::Store(
                Problem::new(
                    "repo.unwritable",
                    format!("cannot be written: {error}"),
                    "make it a plain file in a folder that can be written",
                )
                .at(Path::new(path)),
            )
        })
    }

    /// Locks the repository's folder, so that no other skillbridge changes its state until the result is
    /// dropped.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: the repository that the operator named")]
    fn lock_folder(&self) -> Option<std::fs::File> {
        std::fs::File::open(&self.root).ok().filter(|folder| folder.lock().is_ok())
    }
}

/// Pretty-prints JSON, but keeps a command or a list of plain values on one line, so that a change is one
/// line of a diff.
fn write_json(text: &mut String, value: &serde_json::Value, depth: usize) {
    use serde_json::Value::{Array, Object};
    let (members, brackets): (Vec<_>, _) = match value {
        Object(members) if !members.is_empty() && !members.contains_key("executable") => {
            (members.iter().map(|(key, value)| (Some(key), value)).collect(), ['{', '}'])
        }
        Array(items) if items.iter().any(serde_json::Value::is_object) => {
            (items.iter().map(|item| (None, item)).collect(), ['[', ']'])
        }
        _ => return text.push_str(&value.to_string()),
    };
    text.push(brackets[0]);
    for (index, (key, value)) in members.into_iter().enumerate() {
        text.extend([if index == 0 { "\n" } else { ",\n" }, &"  ".repeat(depth + 1)]);
        text.extend(key.map(|key| format!("{}: ", serde_json::json!(key))));
        write_json(text, value, depth + 1);
    }
    text.extend(["\n", &"  ".repeat(depth)]);
    text.push(brackets[1]);
}
