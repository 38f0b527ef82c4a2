//! What is known of a value without running anything: the texts it may be, and where it came from.

use std::rc::Rc;

use serde::Deserialize;

/// Stands in a text for a part that is not known.
pub(in crate::scan) const HOLE: char = '\u{fffc}';
pub(super) const UNKNOWN: &str = "\u{fffc}";
const MAX_TEXTS: usize = 24;
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_ORIGIN_BYTES: usize = 512;
const MAX_SECRETS: usize = 4;
/// Lists within lists. Dropping a value recurses.
const MAX_DEPTH: u8 = 8;

/// Where a value came from. It stays on whatever is computed from the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::scan) enum Mark {
    Credentials,
    /// All of the environment's variables.
    Environment,
    Dotenv,
    History,
    /// All of a home folder, or of a main folder in it.
    Home,
    /// A key of a well-known service, in the body or the address of a request to another.
    ForeignKey,
    /// The same, in a header.
    ForeignLogin,
    Download,
    /// Downloaded without TLS, or from a bare IP address.
    UnverifiedDownload,
    Decoded,
    /// Came over a raw connection.
    Socket,
    /// The output of a shell that takes its commands from its input.
    Shell,
}

#[derive(Clone, Default)]
pub(in crate::scan) struct Taint {
    marks: u16,
    /// The names of the secret variables that went into it.
    secrets: Option<Rc<[Rc<str>]>>,
    /// The addresses and the paths that its marks are from, as far as there is room.
    origin: Option<Rc<str>>,
}

impl From<Mark> for Taint {
    fn from(mark: Mark) -> Self {
        Self { marks: 1 << mark as u16, ..Self::default() }
    }
}

impl Taint {
    pub(super) fn secret(name: &str) -> Self {
        Self { secrets: Some(Rc::new([name.into()])), ..Self::default() }
    }

    pub(super) fn from_place(mark: Mark, origin: &str) -> Self {
        Self { origin: Some(origin.into()), ..mark.into() }
    }

    pub(in crate::scan) fn origin(&self) -> &str {
        self.origin.as_deref().unwrap_or_default()
    }

    pub(in crate::scan) fn has(&self, mark: Mark) -> bool {
        self.marks & Self::from(mark).marks != 0
    }

    pub(super) fn without(&self, marks: &[Mark]) -> Self {
        Self {
            marks: marks.iter().fold(self.marks, |kept, mark| kept & !Self::from(*mark).marks),
            ..self.clone()
        }
    }

    /// Only what it says of a download: from where, and whether unverified.
    pub(super) fn download(&self) -> Self {
        let kept = Self::from(Mark::Download).marks | Self::from(Mark::UnverifiedDownload).marks;
        Self { marks: self.marks & kept, secrets: None, origin: self.origin.clone() }
    }

    pub(in crate::scan) fn secrets(&self) -> &[Rc<str>] {
        self.secrets.as_deref().unwrap_or_default()
    }

    pub(super) fn is_clean(&self) -> bool {
        !self.exceeds(&Self::default())
    }

    /// Whether `self` has a mark that `other` lacks, or secrets where it has none.
    pub(super) fn exceeds(&self, other: &Self) -> bool {
        self.marks & !other.marks != 0 || self.secrets.is_some() && other.secrets.is_none()
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.marks |= other.marks;
        match (&self.origin, &other.origin) {
            (None, _) => self.origin.clone_from(&other.origin),
            (Some(own), Some(new)) if own.len() + new.len() < MAX_ORIGIN_BYTES && !own.contains(&**new) => {
                self.origin = Some(format!("{own} {new}").into());
            }
            _ => {}
        }
        let is_new = |name: &&Rc<str>| !self.secrets().contains(name);
        if self.secrets().len() < MAX_SECRETS && other.secrets().iter().any(|name| is_new(&name)) {
            let all = self.secrets().iter().chain(other.secrets().iter().filter(is_new));
            self.secrets = Some(all.take(MAX_SECRETS).cloned().collect());
        }
    }
}

#[derive(Clone, Default)]
pub(super) enum Shape {
    #[default]
    Plain,
    Number(i64),
    List(Rc<[Value]>),
    Map(Rc<[(Rc<str>, Value)]>),
    /// Something of a library, by its dotted name. A call adds nothing to the name of its result.
    Library(Rc<str>),
    /// An open file, whose texts are its path.
    File,
    /// A function of the script, by its index in the program.
    Function(usize),
    /// A module, a class or an object, by the index of its scope.
    Scope(usize),
}

#[derive(Clone, Default)]
pub(in crate::scan) struct Value {
    /// `None` if nothing is known.
    texts: Option<Rc<[Rc<str>]>>,
    pub(super) taint: Taint,
    pub(super) shape: Shape,
    depth: u8,
}

impl From<Taint> for Value {
    fn from(taint: Taint) -> Self {
        Self { taint, ..Self::default() }
    }
}

impl From<Mark> for Value {
    fn from(mark: Mark) -> Self {
        Taint::from(mark).into()
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

impl Value {
    pub(super) fn text(text: impl Into<Rc<str>>) -> Self {
        Self { texts: Some(Rc::new([text.into()])), ..Self::default() }
    }

    fn one_of<T: AsRef<str> + Into<Rc<str>>>(texts: impl Iterator<Item = T>, taint: Taint) -> Self {
        let mut kept: Vec<Rc<str>> = Vec::new();
        let mut bytes = 0;
        for text in texts.take(4 * MAX_TEXTS) {
            bytes += text.as_ref().len();
            if bytes > MAX_TEXT_BYTES || kept.len() == MAX_TEXTS {
                break;
            }
            if !kept.iter().any(|known| **known == *text.as_ref()) {
                kept.push(text.into());
            }
        }
        let is_known = kept.iter().any(|text| &**text != UNKNOWN);
        Self { texts: is_known.then(|| kept.into()), taint, ..Self::default() }
    }

    /// Nothing is known of it but that it was computed from `parts`.
    pub(super) fn mix<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut taint = Taint::default();
        parts.into_iter().for_each(|part| taint.add(&part.taint));
        taint.into()
    }

    pub(super) fn list(items: Vec<Self>) -> Self {
        Self::holding(items.iter(), || Shape::List(items.as_slice().into()))
    }

    pub(super) fn map(entries: Vec<(Rc<str>, Self)>) -> Self {
        Self::holding(entries.iter().map(|(_, value)| value), || Shape::Map(entries.as_slice().into()))
    }

    fn holding<'a>(parts: impl Iterator<Item = &'a Self> + Clone, shape: impl FnOnce() -> Shape) -> Self {
        let depth = parts.clone().map(|part| part.depth).max().unwrap_or(0) + 1;
        let mixed = Self::mix(parts);
        if depth > MAX_DEPTH { mixed } else { Self { shape: shape(), depth, ..mixed } }
    }

    /// Never empty: an unknown value gives one hole.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        let known = self.texts.iter().flat_map(|texts| texts.iter().map(|text| &**text));
        known.chain(self.texts.is_none().then_some(UNKNOWN))
    }

    pub(super) fn first(&self) -> &str {
        self.texts().next().unwrap_or(UNKNOWN)
    }

    /// Its first text, if that has no hole.
    pub(super) fn known(&self) -> Option<&str> {
        Some(self.first()).filter(|text| !text.contains(HOLE))
    }

    pub(super) fn has_text(&self) -> bool {
        self.texts.is_some()
    }

    /// What it costs to compute with it, in the units of the scanner's fuel.
    pub(super) fn weight(&self) -> usize {
        self.texts().map(|text| 1 + text.len() / 16).sum::<usize>() + self.items().len()
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Self> {
        let Shape::Map(entries) = &self.shape else { return None };
        entries.iter().rfind(|(name, _)| &**name == key).map(|(_, value)| value)
    }

    /// Any one of its items. An unknown collection passes on only where it came from.
    pub(super) fn element(&self) -> Self {
        let any = match &self.shape {
            Shape::List(items) => Self::any(items.iter()),
            Shape::Map(entries) => Self::any(entries.iter().map(|(_, value)| value)),
            _ => Self::default(),
        };
        any.tainted(&self.taint)
    }

    /// Whichever of them. It takes the shape of the last that has one.
    pub(super) fn any<'a>(choices: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let shaped = choices.clone().filter(|choice| !matches!(choice.shape, Shape::Plain)).last();
        let any = Self::one_of(choices.clone().flat_map(Self::texts), Self::mix(choices).taint);
        shaped.map_or(any.clone(), |shaped| Self { shape: shaped.shape.clone(), depth: shaped.depth, ..any })
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        Self::any([self, other].into_iter())
    }

    /// Their texts in a row, with `between` between them.
    pub(super) fn join<'a>(parts: impl IntoIterator<Item = &'a Self>, between: &str) -> Self {
        let mut texts = vec![String::new()];
        let mut taint = Taint::default();
        for (index, part) in parts.into_iter().enumerate() {
            taint.add(&part.taint);
            let between = if index == 0 { "" } else { between };
            if part.texts().nth(1).is_none() {
                let room = MAX_TEXT_BYTES / texts.len();
                let next = |text: &String| {
                    if text.len() + part.first().len() < room { part.first() } else { UNKNOWN }
                };
                texts
                    .iter_mut()
                    .filter(|text| text.len() < room)
                    .for_each(|text| text.extend([between, next(text)]));
            } else {
                let pairs = texts
                    .iter()
                    .flat_map(|text| part.texts().map(move |next| [text, between, next].concat()));
                texts = Self::one_of(pairs, Taint::default()).texts().map(str::to_owned).collect();
            }
        }
        Self::one_of(texts.into_iter(), taint)
    }

    /// Each text changed. One that cannot be becomes unknown.
    pub(super) fn changed(&self, change: impl Fn(&str) -> Option<String>) -> Self {
        let texts = self.texts().map(|text| change(text).unwrap_or_else(|| UNKNOWN.into()));
        Self::one_of(texts, self.taint.clone())
    }

    /// The same, but a list stays a list.
    pub(super) fn changed_keeping_shape(self, change: impl Fn(&str) -> Option<String>) -> Self {
        Self { texts: self.changed(change).texts, ..self }
    }

    /// Its texts decoded, where that gives text. What was never in plain sight is marked.
    pub(super) fn decoded(&self, decode: impl Fn(&str) -> Option<Vec<u8>>) -> Self {
        let text = |text: &str| Some(crate::base::text::as_text(&decode(text)?)?.text.into_owned());
        self.changed(text).tainted(&Mark::Decoded.into())
    }

    /// Its texts back to front, which hides them as an encoding does.
    pub(super) fn reversed(&self) -> Self {
        self.decoded(|text| Some(text.chars().rev().collect::<String>().into()))
    }

    pub(super) fn tainted(mut self, taint: &Taint) -> Self {
        self.taint.add(taint);
        self
    }

    /// In place of what it carried.
    pub(super) fn with_taint(self, taint: Taint) -> Self {
        Self { taint, ..self }
    }

    pub(super) fn shaped(self, shape: Shape) -> Self {
        Self { shape, depth: 0, ..self }
    }

    pub(super) fn has(&self, mark: Mark) -> bool {
        self.taint.has(mark)
    }
}
