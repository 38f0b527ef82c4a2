//! Finds skills and plugins on disk, reads their frontmatter, and hashes their files.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod catalog;
mod discover;
mod fields;
mod frontmatter;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod id;
mod layout;
pub mod ledger;
pub mod limits;
mod manifest;
mod path;
pub mod plugin;
mod repair;
mod rights;
mod sensitive;
pub mod signature;
mod snapshot;
mod stored;
mod tools;
mod trust;
mod walk;

pub use catalog::{Catalog, Entry, Skill};
pub use discover::{
    Folder, REGISTRY, Root, SKIPPED, STAGING, command_files, discover, discover_with_plugins,
    is_command_file, is_skill_folder,
};
pub use frontmatter::{body, metadata_lines, with_name};
pub use id::{slug, unusable_name};
pub use layout::is_in_packages;
pub use manifest::{Compatibility, Entrypoints, Manifest, Metadata};
pub use path::SkillPath;
pub use rights::{Permissions, Tool};
pub use sensitive::{is_sensitive, is_template};
pub use signature::Signature;
pub use snapshot::{CopyError, Durability, File, Item, Snapshot, Whole, changed};
pub use tools::{DeclaredTool, MANIFEST, declared_tools};
pub use trust::Trust;
