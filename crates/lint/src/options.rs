//! What the operator asks of lint.

use clap::ValueEnum;
use skillbridge_runtime::model::Model;

use crate::report::Level;

/// How severely issues are rated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Profile {
    /// Errors are skills that cannot load, broken entry points, sensitive files and high findings
    #[default]
    Default,
    /// Warnings and departures from the specification become errors; contradicted permissions, broken links and a missing licence become warnings
    Strict,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub profile: Profile,
    /// The lowest level that fails the report. With `None`, nothing does.
    pub fail_on: Option<Level>,
    /// Whether to run each script among decoys.
    pub observe: bool,
    /// A model that compares each skill's files with its stated purpose.
    pub judge: Option<&'a Model>,
}

impl Options<'_> {
    pub const DEFAULT: Self =
        Self { profile: Profile::Default, fail_on: Some(Level::Error), observe: false, judge: None };
}
