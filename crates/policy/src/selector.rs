//! Which skills an entry or a waiver is about.

use std::path::Path;

use skillbridge_base::digest::Digest;
use skillbridge_base::files::slashed;
use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_skill::ledger::Provenance;
use skillbridge_skill::{Entry, Folder, is_skill_folder};

use super::grants;
use super::nodes::{Field, Parsed, Section};
use super::origin::Origin;

/// The facts by which a selector recognises a skill.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub entry: &'a Entry,
    pub snapshot: &'a skillbridge_skill::Snapshot,
    pub provenance: &'a Provenance,
}

/// All parts that are given must match.
#[derive(Debug)]
pub struct Selector {
    /// The skill's id or glob, as it was written.
    pub skill: String,
    name: Globs,
    pub path: Option<Globs>,
    source: Option<Globs>,
    pub digest: Option<Digest>,
    /// Folded.
    pub signer: Option<String>,
}

pub(crate) fn digest(field: &Field) -> Parsed<Digest> {
    Digest::parse(&field.text()?).ok_or_else(|| field.expected("`sha256:` and 64 hexadecimal digits"))
}

impl Selector {
    pub(crate) fn parse(skill: &str, field: &Field, section: &Section, base: &Path) -> Parsed<Self> {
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
        Ok(Self {
            skill: skill.to_owned(),
            name: glob(field, flat(&fold(skill.trim())))?,
            path: section.get("path").map(path).transpose()?,
            source: section.get("source").map(|field| glob(&field, field.text()?)).transpose()?,
            digest: section.value("digest", digest)?,
            signer: section.value("signer", Field::text)?.map(|name| fold(&name)),
        })
    }

    /// Whether the selector tests something that a skill cannot choose for itself.
    pub(crate) fn is_anchored(&self) -> bool {
        self.path.is_some() || self.source.is_some() || self.digest.is_some() || self.signer.is_some()
    }

    pub fn has_source(&self) -> bool {
        self.source.is_some()
    }

    /// `signers` are the skill's, as the selector's layer knows them.
    pub(crate) fn matches(&self, skill: &Identity, signers: &[&str]) -> bool {
        self.digest.is_none_or(|pinned| skill.snapshot.has_digest(pinned))
            && self.signer.as_deref().is_none_or(|name| signers.contains(&name))
            && self.matches_unpinned(skill.entry, skill.provenance.source.as_deref())
    }

    /// Whether the skill matches in all but its digest and its signer.
    pub fn matches_unpinned(&self, entry: &Entry, source: Option<&str>) -> bool {
        let lies_at = |glob: &Globs| entry.folder.paths().any(|path| glob.matches(&slashed(path)));
        self.source.as_ref().is_none_or(|glob| source.is_some_and(|source| glob.matches(source)))
            && self.path.as_ref().is_none_or(lies_at)
            && entry.names().iter().any(|name| self.name.matches(&flat(name)))
    }

    /// Whether the selector's `path` names a skill within which this folder lies.
    pub(crate) fn encloses(&self, folder: &Folder) -> bool {
        let Some(glob) = self.path.as_ref().filter(|_| self.digest.is_none()) else { return false };
        let mut above = folder.paths().flat_map(|path| path.ancestors().skip(1));
        above.any(|path| {
            glob.matches(&slashed(path))
                && is_skill_folder(path)
                && self.matches_unpinned(&Entry::load(Folder::at(path), None), None)
        })
    }

    /// Whether the selector names one skill, and is not a glob.
    pub fn is_specific(&self) -> bool {
        self.path.is_some() || !self.skill.contains('*')
    }

    /// The problem for a skill that would match, if it still had the pinned digest.
    pub fn lapse(&self, origin: &Origin, now: Digest) -> Problem {
        let pinned = self.digest.map(|digest| digest.hex(6)).unwrap_or_default();
        let message = format!(
            "`{}` has changed since it was pinned to sha256:{pinned}…, so what this gives it has lapsed",
            excerpt(&self.skill)
        );
        origin.blame(Problem::new(
            "policy.pin_lapsed",
            message,
            format!("review the change with `skillbridge allow`, or write `digest: {now}`"),
        ))
    }

    /// The selector's anchors, each with its key.
    pub fn anchors(&self) -> impl Iterator<Item = (&'static str, String)> {
        let globs = [("path", &self.path), ("source", &self.source)].into_iter();
        let globs = globs.filter_map(|(key, glob)| Some((key, glob.as_ref()?.patterns().concat())));
        let digest = self.digest.map(|digest| ("digest", digest.to_string()));
        globs.chain(digest).chain(self.signer.clone().map(|name| ("signer", name)))
    }

    pub fn describe(&self) -> String {
        let anchors: Vec<_> = self.anchors().map(|(key, anchor)| format!("{key} {anchor}")).collect();
        let anchors = if anchors.is_empty() { String::new() } else { format!(" ({})", anchors.join(", ")) };
        format!("skill `{}`{anchors}", self.skill)
    }
}

/// A name has no segments, so a skill cannot slip past `*` by putting a slash in its name.
fn flat(name: &str) -> String {
    name.replace('/', "\u{2215}")
}
