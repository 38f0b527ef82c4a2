//! Which skills an entry or a waiver is about.

use std::path::Path;

use super::grants;
use super::nodes::{Field, Parsed, Section};
use super::origin::Origin;
use crate::base::digest::Digest;
use crate::base::files::slashed;
use crate::base::glob::Globs;
use crate::base::problem::Problem;
use crate::base::words::{excerpt, fold};
use crate::ledger::Provenance;
use crate::skill::{Entry, Folder, is_skill_folder};

/// What a selector can tell a skill by.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) digest: Digest,
    pub(crate) provenance: &'a Provenance,
}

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

    pub(super) fn matches(&self, skill: &Identity) -> bool {
        self.digest.is_none_or(|pinned| pinned == skill.digest)
            && self.matches_unpinned(skill.entry, skill.provenance.source.as_deref())
    }

    /// Whatever its bytes are.
    pub(super) fn matches_unpinned(&self, entry: &Entry, source: Option<&str>) -> bool {
        let lies_at = |glob: &Globs| entry.folder.paths().any(|path| glob.matches(&slashed(path)));
        self.source.as_ref().is_none_or(|glob| source.is_some_and(|source| glob.matches(source)))
            && self.path.as_ref().is_none_or(lies_at)
            && entry.names().iter().any(|name| self.name.matches(&flat(name)))
    }

    /// Whether it names, by its path, a skill within which this folder lies.
    pub(super) fn encloses(&self, folder: &Folder) -> bool {
        let Some(glob) = self.path.as_ref().filter(|_| self.digest.is_none()) else { return false };
        let mut above = folder.paths().flat_map(|path| path.ancestors().skip(1));
        above.any(|path| {
            glob.matches(&slashed(path))
                && is_skill_folder(path)
                && self.matches_unpinned(&Entry::load(Folder::at(path), None), None)
        })
    }

    /// Whether it is about one skill, and not a glob over whichever has its digest.
    pub(super) fn is_specific(&self) -> bool {
        self.path.is_some() || !self.skill.contains('*')
    }

    /// Why it no longer fits a skill that it would fit but for its digest.
    pub(super) fn lapse(&self, origin: &Origin, now: Digest) -> Problem {
        let pinned = self.digest.map(|digest| digest.hex(6)).unwrap_or_default();
        let message = format!(
            "`{}` has changed since it was pinned to sha256:{pinned}…, so what this gives it has lapsed",
            excerpt(&self.skill)
        );
        origin.blame(Problem::new(
            "policy.pin_lapsed",
            message,
            format!("review the change, then write `digest: {now}`"),
        ))
    }

    /// Each by its key.
    pub(super) fn anchors(&self) -> impl Iterator<Item = (&'static str, String)> {
        let globs = [("path", &self.path), ("source", &self.source)].into_iter();
        let globs = globs.filter_map(|(key, glob)| Some((key, glob.as_ref()?.patterns().concat())));
        globs.chain(self.digest.map(|digest| ("digest", digest.to_string())))
    }

    pub(super) fn describe(&self) -> String {
        let anchors: Vec<_> = self.anchors().map(|(key, anchor)| format!("{key} {anchor}")).collect();
        let anchors = if anchors.is_empty() { String::new() } else { format!(" ({})", anchors.join(", ")) };
        format!("skill `{}`{anchors}", self.skill)
    }
}

/// A name has no segments, so a skill cannot slip past `*` by putting a slash in its name.
fn flat(name: &str) -> String {
    name.replace('/', "\u{2215}")
}
