//! What the runtime knows of its skills, for the features that judge them. None of it serves a file.

use rayon::prelude::*;

use super::{Error, Runtime};
use crate::base::digest::Digest;
use crate::lint::{self, Depth, Second};
use crate::policy::{Subject, Suggestion};
use crate::scan::Finding;
use crate::skill::Item;

impl Runtime {
    pub(crate) fn lint(&self, profile: lint::Profile, depth: Depth) -> Vec<lint::SkillReport> {
        let state = self.state();
        let entries = state.examine_all();
        let second = |position: usize| {
            let Some((subject, _)) = state.at(position) else { return Second::of_broken_skill(depth) };
            let mask = |text: &str| self.without_secrets(text);
            Second {
                observed: depth.observes.then(|| self.observe(&subject)),
                judged: depth.judge.map(|model| lint::judge(model, &subject, &mask)),
            }
        };
        let seconds: Vec<_> = if depth.observes || depth.judge.is_some() {
            (0..entries.len()).into_par_iter().map(second).collect()
        } else {
            Vec::new()
        };
        let mut seconds = seconds.into_iter();
        let reports = entries.into_iter().map(|(entry, examined)| {
            let examined = examined.map(|examined| (&*examined.inspection, &examined.standing));
            let root = entry.folder.roots.first().and_then(|&root| state.catalog.roots.get(root));
            let root = root.map_or(&entry.folder.path, |root| &root.path);
            lint::check(entry, root, examined, profile, seconds.next().unwrap_or_default())
        });
        reports.collect()
    }

    /// The least grant for one skill, or for each that has scripts.
    pub(crate) fn suggest(&self, skill: Option<&str>, observes: bool) -> Result<Vec<Suggestion>, Error> {
        let state = self.state();
        let observed = |subject: &Subject| if observes { self.observe(subject) } else { Vec::new() };
        let suggest = |query: &str| {
            state.find(query).map(|(subject, gate)| Suggestion::new(gate, &subject, &observed(&subject)))
        };
        match skill {
            Some(skill) => Ok(vec![suggest(skill)?]),
            None => {
                let skills =
                    state.examine_all().into_iter().filter_map(|(entry, _)| suggest(&entry.ids.alias).ok());
                Ok(skills.filter(|suggestion| suggestion.has_scripts).collect())
            }
        }
    }

    /// The findings that no waiver of the gate's covers.
    pub(crate) fn open_findings(&self, skill: &str) -> Result<Vec<Finding>, Error> {
        Ok(self.state().find(skill)?.0.open_findings().cloned().collect())
    }

    /// Over the files and links of a skill that `counts` picks.
    pub(crate) fn digest_of(&self, skill: &str, counts: &dyn Fn(&str) -> bool) -> Result<Digest, Error> {
        let state = self.state();
        let items =
            state.find(skill)?.0.inspection.snapshot.items().filter(|(path, _)| counts(path.as_str()));
        Ok(Digest::of_named(items.filter_map(|(path, item)| match item {
            Item::File(file) => Some((path.as_str(), file.digest)),
            Item::Link(target) => Some((path.as_str(), Digest::of_named([(target.as_str(), Digest::ZERO)]))),
            _ => None,
        })))
    }

    /// Without the secrets that policy names, the gateway's own, and those that the scanner knows by their shape.
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes_without_secrets(text.as_bytes())).into_owned()
    }

    pub(crate) fn bytes_without_secrets(&self, bytes: &[u8]) -> Vec<u8> {
        let state = self.state();
        let (redacted, _) = self.config.redactor(state.stack.first_gate()).redact(bytes, true);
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
