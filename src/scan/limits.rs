//! Bounds on the scanner's work. docs/scanner.md lists them.

/// Markdown or code that is parsed in one piece.
pub(super) const PARSED_BYTES: usize = 4 << 20;
/// Scripts of one skill that are kept in memory so that values can be followed between them.
pub(super) const LINKED_BYTES: usize = 16 << 20;
/// Nesting of syntax. Threads have small stacks, and the readers recurse.
pub(super) const SYNTAX_DEPTH: usize = 120;
/// Nesting of syntax, calls and languages together.
pub(super) const DEPTH: usize = 240;
/// Encodings and archives within each other.
pub(super) const LAYERS: u8 = 4;
/// What the archives and encodings of one skill may unpack to.
pub(super) const UNPACKED_BYTES: usize = 128 << 20;
pub(super) const MEMBER_BYTES: usize = 32 << 20;
pub(super) const MEMBERS: usize = 20_000;
/// Findings of one rule and severity in one file. The last stands for all that follow.
pub(super) const FINDINGS: usize = 25;
/// Matches in one file whose surroundings are weighed. Later ones count in full.
pub(super) const JUDGEMENTS: usize = 20_000;
/// Hosts, variables, programs, paths or links, each.
pub(super) const NAMES: usize = 10_000;

/// Steps that a skill gets for what it unpacks to: enough for some 4 MiB of code.
pub(super) const UNPACKED_FUEL: usize = 12_000_000;
/// Matches of one pattern in one file. Each can cost a search of the whole file.
pub(super) const MATCHES: usize = 1000;

/// Steps for following the code of a file, so that time is linear in its size.
pub(super) fn fuel(bytes: usize) -> usize {
    500_000 + bytes * 16
}
