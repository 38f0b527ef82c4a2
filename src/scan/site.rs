//! Where a piece of text came from, however many fences, strings and encodings lie between.

use std::ops::Range;
use std::rc::Rc;

use crate::base::digest::Digest;

/// The `via` of what a rendered page does not show.
pub(super) const HIDDEN: &str = "hidden";

/// A file of the skill, or a member of one of its archives.
pub(super) struct Source {
    /// Its number in the order of reading.
    pub(super) id: usize,
    pub(super) path: String,
    pub(super) member: Option<String>,
    pub(super) text: String,
    /// That of a binary file, which has no text to tell when it changes.
    pub(super) digest: Option<Digest>,
}

impl Source {
    /// The name that tells its kind and its neighbours.
    pub(super) fn name(&self) -> &str {
        self.member.as_deref().unwrap_or(&self.path)
    }
}

/// How near a text is to taking effect. It moves a rule's severity up or down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setting {
    /// Forbidden, reported or given as a bad example.
    Mentioned,
    /// Between quotation marks, with nothing to say why.
    Quoted,
    /// Said or shown in a document, for an agent to follow.
    Stated,
    /// In a script.
    Runs,
    /// Hidden from a reader, or run without anyone asking.
    Covert,
}

/// Pairs of offsets, in a derived text and in the text that it came from. Both ascend.
pub(super) type Pieces = Vec<(usize, usize)>;

/// Where an offset in the derived text stands in the text that it came from.
pub(super) fn to_source(pieces: &Pieces, offset: usize) -> usize {
    let before = pieces.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
    pieces.get(before).map_or(0, |&(start, source)| source + offset.saturating_sub(start))
}

#[derive(Clone)]
enum Map {
    Shifted(usize),
    Pieces(Rc<Pieces>, usize),
    /// The text was computed, so all of it stands at the place that computed it.
    Pinned(Range<usize>),
}

#[derive(Clone)]
pub(super) struct Site {
    pub(super) source: Rc<Source>,
    map: Map,
    pub(super) setting: Setting,
    /// What hides or starts the text, for a finding's message: "in base64".
    pub(super) via: Option<&'static str>,
    /// Encodings and archives around it.
    pub(super) layers: u8,
}

impl Site {
    pub(super) fn new(source: Rc<Source>, setting: Setting) -> Self {
        Self { source, map: Map::Shifted(0), setting, via: None, layers: 0 }
    }

    /// Where a part of this site's text stands in the source.
    pub(super) fn span(&self, range: Range<usize>) -> Range<usize> {
        match &self.map {
            Map::Shifted(shift) => range.start + shift..range.end + shift,
            Map::Pinned(span) => span.clone(),
            Map::Pieces(pieces, shift) => {
                let offset = |offset: usize| to_source(pieces, offset);
                let start = offset(range.start + shift);
                start..(offset((range.end + shift).saturating_sub(1)) + 1).max(start)
            }
        }
    }

    /// The site of the text from `offset` on.
    pub(super) fn from(&self, offset: usize) -> Self {
        let map = match &self.map {
            Map::Shifted(shift) => Map::Shifted(shift + offset),
            Map::Pieces(pieces, shift) => Map::Pieces(pieces.clone(), shift + offset),
            Map::Pinned(span) => Map::Pinned(span.clone()),
        };
        Self { map, ..self.clone() }
    }

    /// The site of one place, and of any text that is computed there.
    pub(super) fn at(&self, range: Range<usize>) -> Self {
        Self { map: Map::Pinned(self.span(range)), ..self.clone() }
    }

    /// The site of a text that was put together from parts of this one.
    pub(super) fn through(&self, pieces: &Pieces) -> Self {
        if let Map::Pinned(_) = self.map {
            return self.clone();
        }
        let pieces = pieces.iter().map(|&(start, from)| (start, self.span(from..from + 1).start));
        Self { map: Map::Pieces(Rc::new(pieces.collect()), 0), ..self.clone() }
    }

    /// What a page merely hides is often an example that its author has commented out.
    pub(super) fn is_unasked(&self) -> bool {
        self.setting == Setting::Covert && self.via.is_some_and(|via| via != HIDDEN)
    }

    pub(super) fn layered(self, layers: u8) -> Self {
        Self { layers, ..self }
    }

    pub(super) fn with(self, setting: Setting) -> Self {
        Self { setting, ..self }
    }

    /// The same place, after weighing the words around it. Quotation marks do not excuse what is hidden.
    pub(super) fn judged(self, words: Setting) -> Self {
        match (self.setting, words) {
            (_, Setting::Stated) | (Setting::Covert, Setting::Quoted | Setting::Runs) => self,
            (Setting::Mentioned, _) => self,
            (_, words) => self.with(words),
        }
    }

    /// The same place, hidden or started by `via`.
    pub(super) fn covert(self, via: &'static str) -> Self {
        let setting = if self.setting == Setting::Mentioned { self.setting } else { Setting::Covert };
        Self { setting, via: self.via.or(Some(via)), ..self }
    }
}
