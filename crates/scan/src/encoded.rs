//! Finds base64, hex and escapes in a text, and scans what they stand for.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use skillbridge_base::alphabet::ByteSet;
use skillbridge_base::text::{self, part};

use super::code::{Classifier, Language, Value, unescape};
use super::limits;
use super::scanner::{Format, Scanner};
use super::site::{Exposure, Site};

/// `rm -rf ~` takes twelve characters of base64.
const MIN_RUN: usize = 11;
/// A line of an encoding that is wrapped has at least this many characters.
const MIN_WRAPPED: usize = 40;

static ENCODING: ByteSet = ByteSet::with(b"+/-_%\\");

/// Decodes either alphabet, with or without padding and spaces.
pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    static ENGINE: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT);
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        byte => byte,
    };
    let mut plain: Vec<u8> =
        text.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').map(standard).collect();
    plain.truncate(plain.len() - usize::from(plain.len() % 4 == 1));
    ENGINE.decode(plain).ok()
}

pub(crate) fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digits =
        text.chars().filter(|c| !c.is_whitespace() && *c != ':').map(|c| u8::try_from(c.to_digit(16)?).ok());
    let digits: Vec<u8> = digits.collect::<Option<_>>()?;
    let (pairs, rest) = digits.as_chunks::<2>();
    rest.is_empty().then(|| pairs.iter().map(|[high, low]| high * 16 + low).collect())
}

/// Tells encoded text from a long identifier, which is nearly all small letters.
fn may_be_encoded(run: &[u8]) -> bool {
    let start = run.get(..24).unwrap_or(run);
    start.iter().filter(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()).count() * 5 >= start.len()
}

/// Whether decoded bytes start like text, in UTF-8 or UTF-16, or like a file format that the scanner knows.
fn starts_like_payload(start: &[u8]) -> bool {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t');
    let valid = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    valid.len() + 3 >= start.len()
        && valid.len() > 4
        && valid.bytes().all(|byte| is_plain(&byte) || byte > 127)
        || start.chunks(2).all(|pair| matches!(pair, [low, 0] | [low] if is_plain(low)))
        || super::binary::has_known_magic(start)
}

/// Whether decoded bytes are words, non-Latin text, another encoding or a file. An identifier that decodes by
/// chance is none of these.
fn is_meaningful(decoded: &[u8]) -> bool {
    decoded.contains(&b' ')
        || decoded.len() >= 20
            && (ENCODING.run(decoded, 0, true) + 3 >= decoded.len() || str::from_utf8(decoded).is_ok())
        || super::binary::has_known_magic(decoded)
}

impl Scanner<'_> {
    pub(crate) fn scan_encoded(&mut self, text: &str, site: &Site, classify: Classifier) {
        let bytes = text.as_bytes();
        let run_at = |start: usize| ENCODING.run(bytes, start, true);
        let (mut runs, mut from) = (ENCODING.runs(bytes), 0);
        while let Some(run) = runs.after(from) {
            let (start, mut length) = (run.start, run.len());
            if length < MIN_RUN {
                // Hex may be written as pairs of digits with spaces between them.
                let is_pair = |at: &usize| {
                    matches!(bytes.get(*at..at + 2), Some([a, b]) if a.is_ascii_hexdigit() && b.is_ascii_hexdigit())
                        && run_at(*at) == 2
                };
                let pairs = if length == 2 { (start..).step_by(3).take_while(is_pair).count() } else { 0 };
                length = length.max((pairs * 3).saturating_sub(1));
                if pairs >= MIN_RUN {
                    self.decode_run(text, start..start + length, site, classify);
                }
                from = start + length + 1;
                continue;
            }
            let mut end = start + length;
            let mut line = length;
            while line >= MIN_WRAPPED && line == length && bytes.get(end) == Some(&b'\n') {
                let indent = bytes.iter().skip(end + 1).take(16).take_while(|byte| **byte == b' ').count();
                line = run_at(end + 1 + indent);
                end += if line > 0 && line <= length { 1 + indent + line } else { 0 };
            }
            self.decode_run(text, start..end, site, classify);
            from = end + 1;
        }
    }

    fn decode_run(&mut self, text: &str, span: std::ops::Range<usize>, site: &Site, classify: Classifier) {
        let run = part(text, span.clone());
        if !run.contains(['\\', '%', ' ']) && !may_be_encoded(run.as_bytes()) {
            return;
        }
        let count = |mark: &str| part(run, ..200).matches(mark).count();
        let start = part(run, ..24);
        let (decoded, via) = if run.contains(['\\', '%']) {
            match (count("\\x") + count("\\u"), count("%")) {
                (8.., _) => (Some(unescape(run).into_bytes()), "in escapes"),
                (_, 8..) => (Some(percent_encoding::percent_decode_str(run).collect()), "in percent escapes"),
                _ => return,
            }
        } else if from_hex(start).is_some_and(|start| starts_like_payload(&start)) {
            (from_hex(run), "in hex")
        } else if from_base64(start).is_some_and(|start| starts_like_payload(&start)) {
            (from_base64(run), "in base64")
        } else {
            return;
        };
        // A format such as `%s\t%s` only looks like escapes, and decodes to itself.
        let Some(decoded) = decoded.filter(|decoded| decoded != run.as_bytes() && is_meaningful(decoded))
        else {
            return;
        };
        let is_mentioned = site.exposure < Exposure::Runs
            && self.classify_within_limit(|| classify(span.clone())) == Exposure::Mentioned;
        let site = site.at(span);
        self.scan_decoded(
            &decoded,
            &if is_mentioned { site.with(Exposure::Mentioned) } else { site }.covert(via),
        );
    }

    /// Scans bytes that were hidden at `site`.
    pub(crate) fn scan_decoded(&mut self, bytes: &[u8], site: &Site) {
        self.activity += 1;
        if site.layers >= limits::LAYERS {
            return self.record_gap(
                site,
                &format!("has more than {} encodings or archives within each other", limits::LAYERS),
            );
        }
        if self.binaries.unpack(bytes.len()).is_none() {
            return self.record_gap(
                site,
                &format!("brings what the skill unpacks to more than {} MiB", limits::UNPACKED_BYTES >> 20),
            );
        }
        let site = site.clone().layered(site.layers + 1);
        let Some(decoded) = payload_text(bytes) else {
            self.scan_binary(bytes, &site);
            return;
        };
        let text = text::unix_lines(&decoded);
        self.fuel += limits::fuel(text.len()) - limits::fuel(0);
        let language = Language::guess(&text);
        self.scan_whole(
            &text,
            &site,
            language.map_or(
                if text.starts_with(['<', '{']) { Format::Data } else { Format::Markdown },
                Format::Code,
            ),
        );
        if let Some(language) = language {
            self.analyse(language, &text, &site, &Value::default());
        }
    }
}

/// The decoded bytes as text, if they are text. PowerShell's `-EncodedCommand` takes UTF-16 without a byte
/// order mark.
pub(crate) fn payload_text(bytes: &[u8]) -> Option<String> {
    let is_wide = matches!(bytes, [1..128, 0, 1..128, 0, 1..128, 0, 1..128, 0, ..]);
    let narrowed = is_wide.then(|| encoding_rs::UTF_16LE.decode(bytes).0);
    Some(text::as_text(narrowed.as_deref().map_or(bytes, str::as_bytes))?.text.into_owned())
}
