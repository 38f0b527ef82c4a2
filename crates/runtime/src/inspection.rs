//! What the runtime knows of its skills, for the features that judge them. None of it serves a file.

use skillbridge_base::digest::Digest;
use skillbridge_scan::Finding;
use skillbridge_skill::Item;

use super::{Error, Runtime};

impl Runtime {
    /// The findings that no waiver of the gate's covers.
    #[doc(hidden)]
    pub fn open_findings(&self, skill: &str) -> Result<Vec<Finding>, Error> {
        Ok(self.state().find(skill)?.0.open_findings().cloned().collect())
    }

    /// A digest of those files and links of a skill that `counts` picks.
    #[doc(hidden)]
    pub fn digest_of(&self, skill: &str, counts: &dyn Fn(&str) -> bool) -> Result<Digest, Error> {
        let state = self.state();
        let items =
            state.find(skill)?.0.inspection.snapshot.items().filter(|(path, _)| counts(path.as_str()));
        Ok(Digest::of_named(items.filter_map(|(path, item)| match item {
            Item::File(file) => Some((path.as_str(), file.digest)),
            Item::Link(target) => Some((path.as_str(), Digest::of_named([(target.as_str(), Digest::ZERO)]))),
            _ => None,
        })))
    }

    /// The text without the secrets that policy names, the gateway's own, and those that the scanner knows by their shape.
    #[doc(hidden)]
    pub fn without_secrets(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes_without_secrets(text.as_bytes())).into_owned()
    }

    #[doc(hidden)]
    pub fn bytes_without_secrets(&self, bytes: &[u8]) -> Vec<u8> {
        let state = self.state();
        let (redacted, _) = self.config.redactor(state.stack.first_engine()).redact(bytes, true);
        let mut clean = Vec::with_capacity(redacted.len());
        for chunk in redacted.utf8_chunks() {
            const SHORTEST_KEY: usize = 12;
            let text = chunk.valid();
            clean
                .extend(if text.len() < SHORTEST_KEY { text.into() } else { state.rules.mask(text) }.bytes());
            clean.extend(chunk.invalid());
        }
        clean
    }
}
