//! The formats, as JSON Schemas that are made from the types that read them.

use std::path::Path;

use serde::de::DeserializeOwned;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, json};

use super::lock::Lock;
use super::overrides::Overrides;
use super::profiles::Profiles;
use super::{INVALID, MAX_BYTES, VERSION};
use crate::Answer;
use crate::benchmark::Manifest;

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Schema {
    /// What `resolve --json` and `explain --json` print
    Capability,
    /// capabilities.lock.json
    Lock,
    /// overrides.json
    Overrides,
    /// profiles.lock.json
    Profiles,
    /// The manifest of `benchmark`
    Benchmark,
}

impl Schema {
    pub fn json(self) -> schemars::Schema {
        match self {
            Self::Capability => schemars::schema_for!(Answer),
            Self::Lock => schemars::schema_for!(Lock),
            Self::Overrides => schemars::schema_for!(Overrides),
            Self::Profiles => schemars::schema_for!(Profiles),
            Self::Benchmark => schemars::schema_for!(Manifest),
        }
    }

    pub fn validate(self, file: &Path) -> Result<(), Problem> {
        match self {
            Self::Capability => Self::read::<Answer>(file).map(drop),
            Self::Lock => Self::read::<Lock>(file).map(drop),
            Self::Overrides => Self::read::<Overrides>(file).map(drop),
            Self::Profiles => Self::read::<Profiles>(file).map(drop),
            Self::Benchmark => Self::read::<Manifest>(file).map(drop),
        }
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T, Problem> {
        let bytes = files::read(file, MAX_BYTES).map_err(|error| {
            Problem::new(INVALID, format!("cannot be read: {error}"), "correct the path").at(file)
        })?;
        json::versioned(&bytes, file, VERSION, INVALID, "compare it with `skillbridge repo schema show`")
    }
}
