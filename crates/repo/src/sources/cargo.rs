//! Cargo.toml.

use super::Reader;
use crate::model::Authority::{BuildConfiguration, Convention};
use crate::model::Candidate;
use crate::model::Capability::{Build, Focused, Install, Lint, Test, Typecheck};
use crate::survey::Folder;

pub(super) fn read(reader: &mut Reader, folder: &Folder) {
    let Some(manifest) = &folder.cargo else { return };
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
            &folder.path,
            capability,
            Candidate::new(&words, &folder.path, authority, "Cargo manifest", table.evidence()),
        );
    }
}
