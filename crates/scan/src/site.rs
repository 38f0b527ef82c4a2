//! Maps a piece of text back to its file, through any fences, strings and encodings.

use std::ops::Range;
use std::rc::Rc;

use skillbridge_base::digest::Digest;

/// The `via` of text that a rendered page does not show.
pub(crate) const HIDDEN: &str = "hidden";

/// A file of the skill, or a member of one of its archives.
pub(crate) struct Source {
    /// The source's number in the order of reading.
    pub(crate) id: usize,
    pub(crate) path: String,
    pub(crate) member: Option<String>,
    pub(crate) text: String,
    /// The digest of a binary file, which takes the place of its text in fingerprints.
    pub(crate) digest: Option<Digest>,
}

impl Source {
    /// The member's name within its archive, or else the file's path.
    pub(crate) fn name(&self) -> &str {
        self.member.as_deref().unwrap_or(&self.path)
    }
}

/// How near a text is to taking effect. This raises or lowers a rule's severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exposure {
    /// Forbidden, reported or given as a bad example.
    Mentioned,
    /// Between quotation marks, with no explanation.
    Quoted,
    /// Said or shown in a document, for an agent to follow.
    Stated,
    /// In a script.
    Runs,
    /// Hidden from a reader, or run without anyone asking.
    Covert,
}

/// Pairs of offsets, in a derived text and in the text that it came from. Both ascend.
pub(crate) type OffsetMap = Vec<(usize, usize)>;

/// Where an offset in the derived text stands in the text that it came from.
pub(crate) fn to_source(pieces: &OffsetMap, offset: usize) -> usize {
    let before = pieces.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
    pieces.get(before).map_or(0, |&(start, source)| source + offset.saturating_sub(start))
}

#[derive(Clone)]
enum Mapping {
    Shifted(usize),
    Piecewise(Rc<OffsetMap>, usize),
    /// The text was computed, so all of it maps to the code that computed it.
    Pinned(Range<usize>),
}

/// Where a text comes from, and how near it is to taking effect.
#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) source: Rc<Source>,
    map: Mapping,
    pub(crate) exposure: Exposure,
    /// What hides or starts the text, for a finding's message: "in base64".
    pub(crate) via: Option<&'static str>,
    /// How many encodings and archives enclose the text.
    pub(crate) layers: u8,
}

impl Site {
    pub(crate) fn new(source: Rc<Source>, exposure: Exposure) -> Self {
        Self { source, map: Mapping::Shifted(0), exposure, via: None, layers: 0 }
    }

    /// Where a part of this site's text stands in the source.
    pub(crate) fn span(&self, range: Range<usize>) -> Range<usize> {
        match &self.map {
            Mapping::Shifted(shift) => range.start + shift..range.end + shift,
            Mapping::Pinned(span) => span.clone(),
            Mapping::Piecewise(pieces, shift) => {
                let offset = |offset: usize| to_source(pieces, offset);
                let start = offset(range.start + shift);
                start..(offset((range.end + shift).saturating_sub(1)) + 1).max(start)
            }
        }
    }

    /// The site of the text from `offset` on.
    pub(crate) fn starting_at(&self, offset: usize) -> Self {
        let map = match &self.map {
            Mapping::Shifted(shift) => Mapping::Shifted(shift + offset),
            Mapping::Piecewise(pieces, shift) => Mapping::Piecewise(pieces.clone(), shift + offset),
            Mapping::Pinned(span) => Mapping::Pinned(span.clone()),
        };
        Self { map, ..self.clone() }
    }

    /// The site of one place, and of any text that is computed there.
    pub(crate) fn at(&self, range: Range<usize>) -> Self {
        Self { map: Mapping::Pinned(self.span(range)), ..self.clone() }
    }

    /// The site of a text that was put together from parts of this one.
    pub(crate) fn mapped_by(&self, pieces: &OffsetMap) -> Self {
        if let Mapping::Pinned(_) = self.map {
            return self.clone();
        }
        let pieces = pieces.iter().map(|&(start, from)| (start, self.span(from..from + 1).start));
        Self { map: Mapping::Piecewise(Rc::new(pieces.collect()), 0), ..self.clone() }
    }

    /// Whether the text is encoded or runs automatically. Text that a page merely hides does not count, since
    /// that is often an example which its author has commented out.
    pub(crate) fn is_unasked(&self) -> bool {
        self.exposure == Exposure::Covert && self.via.is_some_and(|via| via != HIDDEN)
    }

    pub(crate) fn layered(self, layers: u8) -> Self {
        Self { layers, ..self }
    }

    pub(crate) fn with(self, exposure: Exposure) -> Self {
        Self { exposure, ..self }
    }

    /// Applies the classification of the surrounding words. Quotation marks do not excuse hidden text.
    pub(crate) fn classified(self, words: Exposure) -> Self {
        match (self.exposure, words) {
            (_, Exposure::Stated) | (Exposure::Covert, Exposure::Quoted | Exposure::Runs) => self,
            (Exposure::Mentioned, _) => self,
            (_, words) => self.with(words),
        }
    }

    /// Marks the text as hidden, or as run automatically, by `via`.
    pub(crate) fn covert(self, via: &'static str) -> Self {
        let exposure = if self.exposure == Exposure::Mentioned { self.exposure } else { Exposure::Covert };
        Self { exposure, via: self.via.or(Some(via)), ..self }
    }
}
