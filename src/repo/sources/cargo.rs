//! Cargo.toml.

use super::Reader;
use crate::repo::model::Authority::{BuildConfiguration, Convention};
use crate::repo::model::Candidate;
use crate::repo::model::Capability::{Build, Focused, Install, Lint, Test, Typecheck};
use crate::repo::survey::Site;

pub(super) fn read(reader: &mut Reader, site: &Site) {
    let Some(manifest) = &site.cargo else { return };
    let Some(table) = manifest.get("workspace").or(manifest.get("package")) else { return };
    // In a member's folder, Cargo acts on that member alone.
    let scope = manifest.get("workspace").map(|_| "--workspace");
    for (capability, verb) in [
        (Install, "fetch"),
        (Test, "test"),
        (Focused, "test"),
        (Lint, "clippy"),
        (Typecheck, "check"),
        (Build, "build"),
    ] {
        let words: Vec<_> =
            ["cargo", verb].into_iter().chain(scope.filter(|_| capability != Install)).collect();
        let authority = if capability == Lint { Convention } else { BuildConfiguration };
        reader.analysis.add(
            &site.path,
            capability,
            Candidate::new(&words, &site.path, authority, "Cargo manifest", table.evidence()),
        );
    }
}
