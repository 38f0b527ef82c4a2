//! Bounds on what a skill may be. docs/reference/skills.md lists them.

/// Folders visited beneath one root.
pub const FOLDERS_PER_ROOT: usize = 200_000;
/// Depth of folders beneath a root, and within a skill.
pub const DEPTH: usize = 32;
/// Depth of the search beneath a linked folder, which may lead anywhere.
pub(crate) const DEPTH_BENEATH_LINK: usize = 4;
/// Depth of the search for command files, which follows links.
pub(crate) const COMMAND_DEPTH: usize = 12;
pub(crate) const FRONTMATTER_BYTES: usize = 256 << 10;
pub(crate) const SKILL_MD_BYTES: u64 = 8 << 20;
pub(crate) const FILE_BYTES: u64 = 64 << 20;
pub(crate) const SKILL_BYTES: u64 = 1 << 30;
/// Files, links and folders in one skill.
pub const ENTRIES: usize = 50_000;
pub const PATH_BYTES: usize = 4096;
/// A skill with a longer id goes by its alias.
pub(crate) const ID_BYTES: usize = 512;
/// The length of an installed skill's folder name.
pub(crate) const NAME_BYTES: usize = 128;
