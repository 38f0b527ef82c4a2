//! Takes the values of bound secrets out of responses. Each is overwritten with as many bytes of its
//! placeholder, so every length in a response stays right.

use std::collections::HashSet;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use aho_corasick::{AhoCorasick, Match, MatchKind, packed};
use flate2::write::MultiGzDecoder;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Fault;
use super::message::{remove_where, words};
use crate::MIN_SECRET_BYTES;
use crate::redact::encodings;

/// A run of letters and digits of this length is taken for a part of the value, wherever it turns up.
const MIN_PART_BYTES: usize = 12;
/// How much compressed data is unpacked at once. It can grow a thousandfold.
const GZIP_STEP_BYTES: usize = 4 << 10;

pub(super) fn percent_encoded(value: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(value, RESERVED).to_string()
}

/// The ways in which a server may write the values.
pub(super) struct Forms {
    finder: AhoCorasick,
    /// Finds the same several times faster, where the processor and the number of forms allow it.
    quick: Option<packed::Searcher>,
    /// For each form, the placeholder of its secret.
    placeholders: Vec<String>,
    /// The first byte of each form, and its first two.
    starts: HashSet<Vec<u8>>,
    /// The bytes that end a word, and that no form has.
    separators: Vec<u8>,
}

impl Forms {
    /// Takes each value with its placeholder.
    pub(super) fn of<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let secrets = secrets.filter(|(value, _)| value.len() >= MIN_SECRET_BYTES);
        let with_placeholder = |(value, placeholder): (&str, &'a str)| {
            spellings(value).into_iter().map(move |form| (form, placeholder.to_owned()))
        };
        let (forms, placeholders): (Vec<_>, Vec<_>) = secrets.flat_map(with_placeholder).unzip();
        let starts = forms.iter().flat_map(|form| [1, 2].map(|length| form.bytes().take(length).collect()));
        let separators = (0..=b' ').chain(*b"\"',<>[]{}");
        Some(Self {
            finder: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms).ok()?,
            quick: packed::Searcher::new(&forms),
            starts: starts.collect(),
            separators: separators
                .filter(|byte| forms.iter().all(|form| !form.as_bytes().contains(byte)))
                .collect(),
            placeholders,
        })
    }

    fn find_in(&self, bytes: &[u8]) -> impl Iterator<Item = Match> {
        let may_have_one = self.quick.as_ref().is_none_or(|quick| quick.find(bytes).is_some());
        may_have_one.then(|| self.finder.find_iter(bytes)).into_iter().flatten()
    }

    fn mask(&self, bytes: Bytes) -> Bytes {
        let mut masked: Option<Vec<u8>> = None;
        for found in self.find_in(&bytes) {
            let filler =
                self.placeholders.get(found.pattern().as_usize()).map_or("x", |text| text).bytes().cycle();
            let place =
                masked.get_or_insert_with(|| bytes.to_vec()).get_mut(found.range()).unwrap_or_default();
            place.iter_mut().zip(filler).for_each(|(byte, filler)| *byte = filler);
        }
        masked.map_or(bytes, Bytes::from)
    }

    /// Where a form may begin that the next piece completes. Only two bytes of it are compared. Otherwise a program
    /// could have its guesses echoed, and learn the value byte by byte from which of them are held back.
    fn unfinished(&self, bytes: &[u8]) -> usize {
        let last_word = bytes.iter().rev().take(self.finder.max_pattern_len());
        let length = last_word.take_while(|byte| !self.separators.contains(byte)).count();
        let may_start =
            |at: &usize| bytes.get(*at..bytes.len().min(at + 2)).is_some_and(|two| self.starts.contains(two));
        (bytes.len() - length..bytes.len()).find(may_start).unwrap_or(bytes.len())
    }
}

fn spellings(value: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let in_json = quoted.get(1..quoted.len() - 1).unwrap_or(value);
    let in_url = percent_encoded(value);
    let mut forms = vec![
        value.to_lowercase(),
        value.to_uppercase(),
        in_json.replace('/', "\\/"),
        in_url.replace("%2F", "/"),
    ];
    forms.extend([value.into(), in_json.into(), in_url]);
    let in_html =
        value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    forms.extend(["'", "&#39;", "&#x27;"].map(|quote| in_html.replace('\'', quote)));
    forms.extend(encodings(value.as_bytes()));
    // These survive however the punctuation between them is escaped.
    // Other JWTs of the same service begin as this one does, and only its signature is its own.
    let own = if value.starts_with("eyJ") { value.rsplit('.').next().unwrap_or(value) } else { value };
    let parts = own.split(|c: char| !c.is_ascii_alphanumeric());
    let is_telling =
        |part: &&str| part.len() >= MIN_PART_BYTES && part.contains(|c: char| c.is_ascii_digit());
    forms.extend(parts.filter(is_telling).map(Into::into));
    forms.sort();
    forms.dedup();
    forms
}

/// Scrubs one stream, wherever it is cut into pieces.
#[derive(Clone)]
pub(super) struct Scrubber {
    forms: Arc<Forms>,
    held: Bytes,
}

impl Scrubber {
    pub(super) fn new(forms: Arc<Forms>) -> Self {
        Self { forms, held: Bytes::new() }
    }

    /// Returns what can be passed on so far.
    pub(super) fn pass(&mut self, piece: Bytes, is_last: bool) -> Bytes {
        let mut joined = if self.held.is_empty() { piece } else { [&self.held[..], &piece].concat().into() };
        let end = if is_last { joined.len() } else { self.forms.unfinished(&joined) };
        // What is held stays unmasked, since a part that is masked now may turn out to be a part of a longer form.
        let across =
            (end < joined.len()).then(|| self.forms.find_in(&joined).find(|found| found.end() > end));
        self.held = joined.split_off(across.flatten().map_or(end, |found| found.start().min(end)));
        self.forms.mask(joined)
    }

    /// Scrubs something that is no part of the stream.
    pub(super) fn whole(&self, bytes: Bytes) -> Bytes {
        self.forms.mask(bytes)
    }

    /// Scrubs the head of a response, and returns its body.
    pub(super) fn response(self, head: &mut response::Parts, body: Incoming) -> Result<Scrubbed, Fault> {
        let is_of_items = |range: &HeaderValue| !range.as_bytes().to_ascii_lowercase().starts_with(b"bytes");
        if head.status == StatusCode::PARTIAL_CONTENT
            && !head.headers.get(header::CONTENT_RANGE).is_some_and(is_of_items)
        {
            return Err(Fault::Unsearchable("a range of bytes"));
        }
        let mut codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING]
            .map(|name| words(&head.headers, &name))
            .concat();
        codings.retain(|coding| !matches!(&**coding, "identity" | "chunked") && !body.is_end_stream());
        let gzip = match codings.as_slice() {
            [] => None,
            [only] if only == "gzip" => Some(MultiGzDecoder::new(Vec::new())),
            _ => return Err(Fault::Unsearchable("compressed otherwise than with gzip")),
        };
        remove_where(&mut head.headers, |name| {
            self.forms.finder.is_match(name)
                || name == header::ACCEPT_RANGES
                || name == header::TRAILER
                || (gzip.is_some() && (name == header::CONTENT_ENCODING || name == header::CONTENT_LENGTH))
        });
        for value in head.headers.values_mut() {
            let clean = HeaderValue::from_maybe_shared(self.whole(Bytes::copy_from_slice(value.as_bytes())));
            *value = clean.unwrap_or(HeaderValue::from_static(""));
        }
        head.extensions.remove::<hyper::ext::ReasonPhrase>();
        Ok(Scrubbed { source: body, packed: Bytes::new(), gzip, scrubber: Some(self) })
    }
}

/// Asks the server for a response in which a value would be whole and readable. Returns whether it had asked for a part.
pub(super) fn ask_for_plain_response(headers: &mut HeaderMap) -> bool {
    // Some services page their items with a `Range` that has no unit.
    let is_of_bytes = words(headers, &header::RANGE).iter().any(|range| range.starts_with("bytes"));
    remove_where(headers, |name| {
        (is_of_bytes && (name == header::RANGE || name == header::IF_RANGE))
            || name == header::SEC_WEBSOCKET_EXTENSIONS
    });
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    is_of_bytes
}

/// A response's body without the values, and without its trailers.
pub(super) struct Scrubbed {
    source: Incoming,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    /// What `gzip` has yet to unpack.
    packed: Bytes,
    /// `None` once the body has ended.
    scrubber: Option<Scrubber>,
}

impl Scrubbed {
    /// The next piece, unpacked, and whether it is the last.
    fn poll_piece(&mut self, context: &mut Context) -> Poll<io::Result<(Bytes, bool)>> {
        let mut is_last = false;
        if self.packed.is_empty() {
            let frame = ready!(Pin::new(&mut self.source).poll_frame(context))
                .transpose()
                .map_err(io::Error::other)?;
            is_last = frame.is_none();
            self.packed = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
        }
        let Some(gzip) = &mut self.gzip else {
            return Poll::Ready(Ok((std::mem::take(&mut self.packed), is_last)));
        };
        gzip.write_all(&self.packed.split_to(self.packed.len().min(GZIP_STEP_BYTES)))?;
        if is_last {
            gzip.try_finish()?
        } else {
            gzip.flush()?
        }
        Poll::Ready(Ok((std::mem::take(gzip.get_mut()).into(), is_last)))
    }
}

impl Body for Scrubbed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.scrubber.is_some() {
            let (piece, is_last) = ready!(self.poll_piece(context))?;
            let clean =
                self.scrubber.as_mut().map(|scrubber| scrubber.pass(piece, is_last)).unwrap_or_default();
            self.scrubber.take_if(|_| is_last);
            if !clean.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(clean))));
            }
        }
        Poll::Ready(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(value: &str, text: &'static str) -> Bytes {
        Forms::of([(value, "x")].into_iter()).unwrap().mask(text.into())
    }

    #[test]
    fn a_value_is_found_in_html_and_another_jwt_is_left_alone() {
        assert_eq!(masked("a&b'cde", "<a&amp;b&#x27;cde>"), "<xxxxxxxxxxxxxxxx>");
        let jwt = "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.fakeSignature1";
        assert_eq!(masked(jwt, "eyJhbGciOiJIUzI1NiJ9.e30.other"), "eyJhbGciOiJIUzI1NiJ9.e30.other");
        assert_eq!(masked(jwt, "fakeSignature1"), "xxxxxxxxxxxxxx");
    }
}
