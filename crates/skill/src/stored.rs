//! The short form in which a snapshot's items are cached.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::interned;

use super::{File, Item, SkillPath};

#[derive(Serialize, Deserialize)]
enum Stored {
    /// The last three are whether it is binary, sensitive and executable.
    File(Digest, u64, Option<Position>, Option<SystemTime>, [bool; 3]),
    Folder,
    Link(String),
    Nested,
    /// The code, the message, the remedy and the file.
    Refused(String, String, String, Option<PathBuf>),
}

pub(crate) fn serialize<S: Serializer>(
    items: &[(SkillPath, Item)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let stored = |item: &Item| match item.clone() {
        Item::File(File { digest, size, binary, damage, sensitive, executable, modified, path: _ }) => {
            Stored::File(digest, size, damage, modified, [binary, sensitive, executable])
        }
        Item::Folder => Stored::Folder,
        Item::Link(target) => Stored::Link(target.to_string()),
        Item::Nested => Stored::Nested,
        Item::Refused(problem) => {
            let Problem { code, message, remedy, location, .. } = *problem;
            Stored::Refused(code.into(), message, remedy, location.map(|location| location.file))
        }
    };
    serializer.collect_seq(items.iter().map(|(path, item)| (path.as_str(), stored(item))))
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Box<[(SkillPath, Item)]>, D::Error> {
    let item = |(path, stored): (String, Stored)| {
        let path = SkillPath::top().join(&path);
        let item = match stored {
            Stored::File(digest, size, damage, modified, [binary, sensitive, executable]) => {
                Item::File(File {
                    path: path.clone(),
                    digest,
                    size,
                    binary,
                    damage,
                    sensitive,
                    executable,
                    modified,
                })
            }
            Stored::Folder => Item::Folder,
            Stored::Link(target) => Item::Link(SkillPath::top().join(&target)),
            Stored::Nested => Item::Nested,
            Stored::Refused(code, message, remedy, file) => {
                let problem = Problem::new(interned(code), message, remedy);
                Item::Refused(problem.with_location(file.as_deref().map(Into::into)).into())
            }
        };
        (path, item)
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(item).collect())
}
