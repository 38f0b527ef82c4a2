//! Which skills an entry or a waiver is about.

use std::path::Path;

use super::grants;
use super::nodes::{Field, Parsed, Section};
use crate::base::digest::Digest;
use crate::base::files::slashed;
use crate::base::glob::Globs;
use crate::base::words::fold;
use crate::skill::Entry;

/// All parts that are given must match.
#[derive(Debug)]
pub(super) struct Selector {
    /// As written.
    pub(super) skill: String,
    name: Globs,
    pub(super) path: Option<Globs>,
    source: Option<Globs>,
    pub(super) digest: Option<Digest>,
}

impl Selector {
    pub(super) fn parse(skill: &str, field: &Field, section: &Section, base: &Path) -> Parsed<Self> {
        let glob = |field: &Field, pattern| {
            Globs::one(pattern)
                .map_err(|why| field.invalid(&format!("cannot be used: {why}"), "mend the glob"))
        };
        let path = |field: Field| {
            let (start, rest) = grants::split_start(&field.text()?, base)
                .map_err(|why| field.invalid(why, "write the whole path"))?;
            // The folder's own name is not a glob, whatever characters it has.
            let pattern = format!("{}/{rest}", globset::escape(slashed(&start).trim_end_matches('/')));
            glob(&field, pattern.trim_end_matches('/').to_owned())
        };
        let digest = |field: Field| {
            Digest::parse(&field.text()?).ok_or_else(|| field.expected("`sha256:` and 64 hexadecimal digits"))
        };
        Ok(Self {
            skill: skill.to_owned(),
            name: glob(field, flat(&fold(skill.trim())))?,
            path: section.get("path").map(path).transpose()?,
            source: section.get("source").map(|field| glob(&field, field.text()?)).transpose()?,
            digest: section.get("digest").map(digest).transpose()?,
        })
    }

    /// Whether it rests on something that a skill cannot choose for itself.
    pub(super) fn is_anchored(&self) -> bool {
        self.path.is_some() || self.source.is_some() || self.digest.is_some()
    }

    pub(super) fn matches(&self, entry: &Entry, digest: Digest) -> bool {
        let lies_at = |glob: &Globs| entry.folder.paths().any(|path| glob.matches(&slashed(path)));
        self.digest.is_none_or(|pinned| pinned == digest)
            // Only an installed skill has a source, and a skill found in a folder is not one.
            && self.source.is_none()
            && self.path.as_ref().is_none_or(lies_at)
            && entry.names().iter().any(|name| self.name.matches(&flat(name)))
    }

    pub(super) fn describe(&self) -> String {
        let anchors = [("at", &self.path), ("from", &self.source)];
        let anchors = anchors
            .into_iter()
            .filter_map(|(word, glob)| Some(format!(" {word} {}", glob.as_ref()?.patterns().concat())));
        let digest = self.digest.map(|digest| format!(" with digest {digest}"));
        format!("skill `{}`{}", self.skill, anchors.chain(digest).collect::<String>())
    }
}

/// A name has no segments, so a skill cannot slip past `*` by putting a slash in its name.
fn flat(name: &str) -> String {
    name.replace('/', "\u{2215}")
}
