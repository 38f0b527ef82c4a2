//! Skills as they lie on disk: finding them, reading their frontmatter, and hashing their files.

mod catalog;
mod discover;
mod fields;
mod frontmatter;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod id;
pub(crate) mod limits;
mod manifest;
mod path;
mod repair;
mod rights;
mod sensitive;
mod snapshot;
mod tools;
mod trust;
mod walk;

pub(crate) use catalog::{Catalog, Entry, Skill};
pub(crate) use discover::{Folder, REGISTRY, Root, SKIPPED, STAGING, discover, is_skill_folder};
pub(crate) use frontmatter::{body, metadata_lines, with_name};
pub(crate) use id::slug;
pub use manifest::{Compatibility, Entrypoints, Manifest, Metadata};
pub(crate) use path::SkillPath;
pub use rights::Permissions;
pub(crate) use rights::Tool;
pub(crate) use sensitive::{is_sensitive, is_template};
pub(crate) use snapshot::{File, Item, Snapshot, changed};
pub use tools::DeclaredTool;
pub(crate) use tools::{MANIFEST, declared_tools};
pub use trust::Trust;
