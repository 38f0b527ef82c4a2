//! The parser of policy.yaml, for fuzzing.

use std::path::Path;

use super::document::Document;

/// A refusal says where, and what to do.
pub(crate) fn is_well_formed(input: &[u8]) -> bool {
    let parsed = Document::parse(input, Path::new("/project/policy.yaml"), Path::new("/project"), false);
    assert!(
        parsed.as_ref().err().is_none_or(|problem| problem.location.is_some() && !problem.remedy.is_empty())
    );
    parsed.is_ok()
}
