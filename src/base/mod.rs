//! What every other module builds on. Nothing here knows of skills or policy.

pub(crate) mod alphabet;
pub(crate) mod digest;
pub(crate) mod disposable;
pub(crate) mod files;
pub(crate) mod git;
pub(crate) mod glob;
pub(crate) mod json;
pub(crate) mod places;
pub(crate) mod problem;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod words;
pub(crate) mod yaml;
