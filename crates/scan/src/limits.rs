//! Bounds on the scanner's work. docs/reference/skills.md lists them.

/// Markdown or code that is parsed in one piece.
pub(crate) const PARSED_BYTES: usize = 4 << 20;
/// A file of an installed package that is analysed. Larger ones are bundles, which take seconds each.
pub(crate) const PACKAGE_FILE_BYTES: usize = 256 << 10;
/// Scripts of one skill that are kept in memory so that values can be followed between them.
pub(crate) const LINKED_BYTES: usize = 16 << 20;
/// Nesting of syntax. Threads have small stacks, and the analyses recurse.
pub(crate) const SYNTAX_DEPTH: usize = 120;
/// Nesting of syntax, calls and languages together.
pub(crate) const DEPTH: usize = 240;
/// Encodings and archives within each other.
pub(crate) const LAYERS: u8 = 4;
/// What the archives and encodings of one skill may unpack to.
pub(crate) const UNPACKED_BYTES: usize = 128 << 20;
pub(crate) const MEMBER_BYTES: usize = 32 << 20;
pub(crate) const MEMBERS: usize = 20_000;
/// Findings of one rule and severity in one file. The last stands for all that follow.
pub(crate) const FINDINGS: usize = 25;
/// Matches in one file that are classified by their surroundings. Later ones count in full.
pub(crate) const CLASSIFICATIONS: usize = 20_000;
/// The limit for each of hosts, variables, programs, paths and links.
pub(crate) const NAMES: usize = 10_000;

/// Extra steps for the code that a skill's archives and encodings unpack to: enough for about 4 MiB.
pub(crate) const UNPACKED_FUEL: usize = 12_000_000;
/// Matches of one pattern in one file. Each can cost a search of the whole file.
pub(crate) const MATCHES: usize = 1000;

/// The steps allowed for analysing a file's code, so that time is linear in its size.
pub(crate) fn fuel(bytes: usize) -> usize {
    500_000 + bytes * 16
}
