//! Lint: reports every fault of a skill or a plugin as an issue with a place, a cause and a remedy.

#![forbid(unsafe_code)]

mod base;
mod check;
mod declared;
mod formats;
mod frontmatter;
mod judge;
mod neighbours;
mod optional;
mod options;
mod report;
mod sarif;
mod skills;
mod specification;
mod waiver_file;
mod waivers;

pub use self::base::{Base, Change, Comparison};
pub use self::formats::{Placed, annotations, literal, markdown};
pub use self::options::{Options, Profile};
pub use self::report::{Issue, Level, Report, SkillReport};
pub use self::sarif::sarif;
pub use self::skills::lint;
pub use self::waivers::WaiverFile;
