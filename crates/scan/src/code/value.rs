//! Abstract values: the texts that a value may have, and its taint.

use std::rc::Rc;

use serde::Deserialize;

/// The placeholder, within a text, for a part that is not known.
pub(crate) const UNKNOWN_CHAR: char = '\u{fffc}';
pub(super) const UNKNOWN: &str = "\u{fffc}";
const MAX_TEXTS: usize = 24;
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_ORIGIN_BYTES: usize = 512;
const MAX_SECRETS: usize = 4;
/// The deepest nesting of collections. Dropping a value recurses.
const MAX_DEPTH: u8 = 8;

/// Where a value came from. It propagates to whatever is computed from the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TaintSource {
    Credentials,
    /// All of the environment's variables.
    Environment,
    Dotenv,
    History,
    /// The contents of a home folder, or of a main folder in it.
    Home,
    /// A key of a well-known service, in the body or the address of a request to another.
    ForeignKey,
    /// Such a key in a request's header.
    ForeignLogin,
    Download,
    /// Downloaded without TLS, or from a bare IP address.
    UnverifiedDownload,
    Decoded,
    /// Received over a raw connection.
    Socket,
    /// The output of a shell that takes its commands from its input.
    Shell,
}

#[derive(Clone, Default)]
pub(crate) struct Taint {
    sources: u16,
    /// The names of the secret variables that the value was computed from.
    secrets: Option<Rc<[Rc<str>]>>,
    /// The addresses and paths that the taint came from, up to [`MAX_ORIGIN_BYTES`].
    origin: Option<Rc<str>>,
}

impl From<TaintSource> for Taint {
    fn from(source: TaintSource) -> Self {
        Self { sources: 1 << source as u16, ..Self::default() }
    }
}

impl Taint {
    pub(super) fn secret(name: &str) -> Self {
        Self { secrets: Some(Rc::new([name.into()])), ..Self::default() }
    }

    pub(super) fn from_place(source: TaintSource, origin: &str) -> Self {
        Self { origin: Some(origin.into()), ..source.into() }
    }

    pub(crate) fn origin(&self) -> &str {
        self.origin.as_deref().unwrap_or_default()
    }

    pub(crate) fn has(&self, source: TaintSource) -> bool {
        self.sources & Self::from(source).sources != 0
    }

    pub(super) fn without(&self, sources: &[TaintSource]) -> Self {
        Self {
            sources: sources.iter().fold(self.sources, |kept, source| kept & !Self::from(*source).sources),
            ..self.clone()
        }
    }

    /// Keeps only the download's origin, and whether the download was unverified.
    pub(super) fn download(&self) -> Self {
        let kept =
            Self::from(TaintSource::Download).sources | Self::from(TaintSource::UnverifiedDownload).sources;
        Self { sources: self.sources & kept, secrets: None, origin: self.origin.clone() }
    }

    pub(crate) fn secrets(&self) -> &[Rc<str>] {
        self.secrets.as_deref().unwrap_or_default()
    }

    pub(super) fn is_clean(&self) -> bool {
        !self.exceeds(&Self::default())
    }

    /// Whether `self` has a source that `other` lacks, or has secrets while `other` has none.
    pub(super) fn exceeds(&self, other: &Self) -> bool {
        self.sources & !other.sources != 0 || self.secrets.is_some() && other.secrets.is_none()
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.sources |= other.sources;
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
    /// A library's module, function or object, by its dotted name. A call's result keeps the callee's name.
    Library(Rc<str>),
    /// An open file, whose texts are its path.
    File,
    /// A function of the script, by its index in the program.
    Function(usize),
    /// A module, a class or an object, by the index of its scope.
    Scope(usize),
}

#[derive(Clone, Default)]
pub(crate) struct Value {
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

impl From<TaintSource> for Value {
    fn from(source: TaintSource) -> Self {
        Taint::from(source).into()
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

    /// An unknown value with the taint of all `parts`.
    pub(super) fn mix<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut taint = Taint::default();
        for part in parts {
            taint.add(&part.taint);
        }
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

    /// The possible texts. An unknown value has one, which is the placeholder.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        let known = self.texts.iter().flat_map(|texts| texts.iter().map(|text| &**text));
        known.chain(self.texts.is_none().then_some(UNKNOWN))
    }

    pub(super) fn first(&self) -> &str {
        self.texts().next().unwrap_or(UNKNOWN)
    }

    /// The first text, if no part of it is unknown.
    pub(super) fn known(&self) -> Option<&str> {
        Some(self.first()).filter(|text| !text.contains(UNKNOWN_CHAR))
    }

    pub(super) fn has_text(&self) -> bool {
        self.texts.is_some()
    }

    /// The fuel that computing with this value costs.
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

    /// Any one item of a collection. An unknown collection yields only its taint.
    pub(super) fn element(&self) -> Self {
        let any = match &self.shape {
            Shape::List(items) => Self::any(items.iter()),
            Shape::Map(entries) => Self::any(entries.iter().map(|(_, value)| value)),
            _ => Self::default(),
        };
        any.tainted(&self.taint)
    }

    /// A value that may be any of `choices`. It has the shape of the last choice that is not plain.
    pub(super) fn any<'a>(choices: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let shaped = choices.clone().filter(|choice| !matches!(choice.shape, Shape::Plain)).last();
        let any = Self::one_of(choices.clone().flat_map(Self::texts), Self::mix(choices).taint);
        shaped.map_or(any.clone(), |shaped| Self { shape: shaped.shape.clone(), depth: shaped.depth, ..any })
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        Self::any([self, other].into_iter())
    }

    /// Concatenates `parts`, with `between` as the separator.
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
                for text in texts.iter_mut().filter(|text| text.len() < room) {
                    text.extend([between, next(text)]);
                }
            } else {
                let pairs = texts
                    .iter()
                    .flat_map(|text| part.texts().map(move |next| [text, between, next].concat()));
                texts = Self::one_of(pairs, Taint::default()).texts().map(str::to_owned).collect();
            }
        }
        Self::one_of(texts.into_iter(), taint)
    }

    /// Applies `change` to each text. A text for which it returns `None` becomes unknown.
    pub(super) fn map_texts(&self, change: impl Fn(&str) -> Option<String>) -> Self {
        let texts = self.texts().map(|text| change(text).unwrap_or_else(|| UNKNOWN.into()));
        Self::one_of(texts, self.taint.clone())
    }

    /// Like [`Self::map_texts`], but a list stays a list.
    pub(super) fn map_texts_keeping_shape(self, change: impl Fn(&str) -> Option<String>) -> Self {
        Self { texts: self.map_texts(change).texts, ..self }
    }

    /// Decodes each text, and taints the result as decoded. Bytes that are not text become unknown.
    pub(super) fn decoded(&self, decode: impl Fn(&str) -> Option<Vec<u8>>) -> Self {
        let text = |text: &str| crate::encoded::payload_text(&decode(text)?);
        self.map_texts(text).tainted(&TaintSource::Decoded.into())
    }

    /// Reverses each text. Reversing hides a text, so it counts as decoding.
    pub(super) fn reversed(&self) -> Self {
        self.decoded(|text| Some(text.chars().rev().collect::<String>().into()))
    }

    pub(super) fn tainted(mut self, taint: &Taint) -> Self {
        self.taint.add(taint);
        self
    }

    /// Replaces the value's taint.
    pub(super) fn with_taint(self, taint: Taint) -> Self {
        Self { taint, ..self }
    }

    pub(super) fn shaped(self, shape: Shape) -> Self {
        Self { shape, depth: 0, ..self }
    }

    pub(super) fn has(&self, source: TaintSource) -> bool {
        self.taint.has(source)
    }
}
