//! YAML as a tree whose every node knows its position, parsed within fixed budgets.

pub mod edit;

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StructureStyle};
use serde_saphyr::{Error, ExternalMessageSource, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use super::problem::Position;
use super::text::{self, Undecodable};
use super::words::excerpt;

const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 200_000;
/// Limits what aliases may add to a document. It allows shared lists, and stops an expansion bomb.
const MAX_REPLAYED_EVENTS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 8 << 20;
/// What word processors and input methods put in the place of `"` and `'`.
const TYPOGRAPHIC_QUOTES: &str = "“”„‟‘’‚‛«»‹›＂＇〝〞〟「」『』｢｣′″‵‶❛❜❝❞";
/// The values of these keys are sentences, which mean the same with any quotes.
const PROSE_KEYS: &[&str] = &["reason", "message", "explanation", "remedy", "name", "prompt", "rubric"];

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    /// A number and its spelling, because `version: 1.10` is not `1.1`.
    Number(serde_json::Value, String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub key: String,
    /// The position of the key.
    pub position: Position,
    pub node: Node,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    pub position: Position,
    /// The document is too big or deep, so no repair can help.
    pub over_budget: bool,
}

/// Decodes a file in which every character counts, such as a policy.
pub fn decode_strictly(bytes: &[u8]) -> Result<String, Undecodable> {
    text::decode_strictly(bytes, |text| Some(parse(text).ok()?.to_json().to_string()))
}

/// Like [`parse`], but typographic quotes around a key or a value are an error. YAML would take
/// them for a part of it, and a restriction would then match nothing.
pub fn parse_strictly(text: &str) -> Result<Node, SyntaxError> {
    let node = parse(text)?;
    match find_typographic_quotes(&node, &text.lines().collect::<Vec<_>>()) {
        None => Ok(node),
        Some((found, position)) => Err(SyntaxError {
            message: format!("`{}` has typographic quotes in the place of straight ones", excerpt(found)),
            position,
            over_budget: false,
        }),
    }
}

fn find_typographic_quotes<'a>(node: &'a Node, lines: &[&str]) -> Option<(&'a str, Position)> {
    let check = |text: &'a str, at: Position| {
        let is_quote = |c: char| TYPOGRAPHIC_QUOTES.contains(c);
        let has_stray_end = text.ends_with(is_quote) && text.matches(is_quote).count() == 1;
        // Typographic quotes inside straight quotes are intended.
        let is_meant = || {
            let line = lines.get(at.line as usize - 1);
            matches!(line.and_then(|line| line.chars().nth(at.column as usize - 1)), Some('"' | '\''))
        };
        ((text.starts_with(is_quote) || has_stray_end) && !is_meant()).then_some((text, at))
    };
    match &node.value {
        Value::Text(text) => check(text, node.position),
        Value::List(items) => items.iter().find_map(|item| find_typographic_quotes(item, lines)),
        Value::Map(pairs) => pairs.iter().find_map(|Pair { key, position, node }| {
            let is_prose = PROSE_KEYS.contains(&key.as_str()) && node.scalar().is_some();
            check(key, *position).or_else(|| find_typographic_quotes(node, lines).filter(|_| !is_prose))
        }),
        Value::Null | Value::Bool(_) | Value::Number(..) => None,
    }
}

/// Duplicate keys and unknown tags are errors. Nothing is ever constructed or run from a tag.
pub fn parse(text: &str) -> Result<Node, SyntaxError> {
    typed(text).map(|raw| node(raw, text))
}

/// Parses into a type, within the same budgets as [`parse`].
pub fn typed<T: de::DeserializeOwned>(text: &str) -> Result<T, SyntaxError> {
    let mut options = serde_saphyr::options! {
        strict_booleans: true,
        reject_unsupported_tags: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_REPLAYED_EVENTS;
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(value) => Ok(value),
        Err(error) => {
            let rendered = error.render_with_formatter(&UserMessageFormatter);
            let message = rendered.split(" at line ").next().unwrap_or_default();
            let over_budget = is_over_budget(&error);
            let message = if over_budget {
                "it is too large, too deeply nested, or its aliases expand too far"
            } else {
                message
            };
            Err(SyntaxError {
                message: excerpt(message),
                position: error.location().map_or(Position::START, position),
                over_budget,
            })
        }
    }
}

/// The first place at which a text leaves the subset of YAML that StrictYAML reads, and what stands there.
pub fn beyond_strict_yaml(text: &str) -> Option<(Position, &'static str)> {
    // For each open map or list, the column of the first map that is a value in it.
    let mut open: Vec<Option<Option<usize>>> = Vec::new();
    Parser::new_from_str(text)
        .map_while(Result::ok)
        .find_map(|(event, span)| {
            let column = span.start.col();
            let what = match &event {
                _ if event.anchor_id().is_some() || event.alias_id().is_some() => {
                    Some("an anchor or an alias")
                }
                _ if event.tag().is_some() => Some("a tag"),
                Event::SequenceStart { style: StructureStyle::Flow, .. }
                | Event::MappingStart { style: StructureStyle::Flow, .. } => {
                    Some("a list or a map in brackets")
                }
                Event::MappingStart { .. } => {
                    let first =
                        open.last_mut().and_then(Option::as_mut).map(|first| *first.get_or_insert(column));
                    open.push(Some(None));
                    first
                        .filter(|first| *first != column)
                        .map(|_| "a map that is indented unlike the one before it")
                }
                Event::SequenceStart { .. } => {
                    open.push(None);
                    None
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => open.pop().and(None),
                _ => None,
            };
            Some((position_at(span.start.line(), column), what?))
        })
        .or_else(|| Some((first_bare_tab(text)?, "a tab outside quotes")))
}

/// The first tab that is in no quoted value, block of text or comment.
fn first_bare_tab(text: &str) -> Option<Position> {
    if !text.contains('\t') {
        return None;
    }
    let may_hold_tabs = |event: &Event| matches!(event, Event::Scalar { style, .. } if !matches!(style, ScalarStyle::Plain { .. }));
    let events = Parser::new_from_str(text).map_while(Result::ok).filter(|(event, _)| may_hold_tabs(event));
    let spans: Vec<_> =
        events.map(|(_, span)| [span.start, span.end].map(|at| (at.line(), at.col()))).collect();
    let mut tabs = text.lines().zip(1..).flat_map(|(line, number)| {
        let before_comment =
            line.split(" #").next().filter(|rest| !rest.starts_with('#')).unwrap_or_default();
        before_comment
            .chars()
            .enumerate()
            .filter(|(_, c)| *c == '\t')
            .map(move |(column, _)| (number, column))
    });
    let (line, column) = tabs.find(|tab| !spans.iter().any(|[start, end]| (start..end).contains(&tab)))?;
    Some(position_at(line, column))
}

/// The parser counts lines from one, and columns from zero.
fn position_at(line: usize, column: usize) -> Position {
    let narrow = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
    Position { line: narrow(line), column: narrow(column + 1) }
}

fn is_over_budget(error: &Error) -> bool {
    match error.original_error() {
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => true,
        Error::ExternalMessage { source, .. } => {
            matches!(&**source, ExternalMessageSource::Parser(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded))
        }
        _ => false,
    }
}

impl Node {
    /// A scalar as it was written.
    pub fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Bool(true) => Some("true"),
            Value::Bool(false) => Some("false"),
            Value::Number(_, text) | Value::Text(text) => Some(text),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }

    /// Yes or no, in any of the spellings that people and agents use.
    pub fn boolean(&self) -> Option<bool> {
        match unquote(self.scalar()?).to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// What the node is, for a message that says what was expected instead.
    pub fn describe(&self) -> String {
        match (&self.value, self.scalar()) {
            (_, Some(text)) => format!("`{}`", excerpt(text)),
            (Value::List(_), _) => "a list".into(),
            (Value::Map(_), _) => "a map".into(),
            _ => "empty".into(),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(value) => (*value).into(),
            Value::Number(value, _) => value.clone(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(pairs) => pairs.iter().map(|pair| (pair.key.clone(), pair.node.to_json())).collect(),
        }
    }
}

/// Strips outer white space and quotes, including typographic quotes.
pub fn unquote(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'“”‘’".contains(c))
}

fn position(location: serde_saphyr::Location) -> Position {
    let narrow = |number: u64| u32::try_from(number.max(1)).unwrap_or(u32::MAX);
    Position { line: narrow(location.line()), column: narrow(location.column()) }
}

fn node(raw: Spanned<Raw>, source: &str) -> Node {
    let value = match raw.value {
        Raw::Plain(value) => value,
        Raw::Number(number) => {
            let span = raw.defined.span();
            let range =
                span.byte_offset().zip(span.byte_len()).map(|(at, len)| at as usize..(at + len) as usize);
            let spelling =
                range.and_then(|range| source.get(range)).map_or_else(|| number.to_string(), str::to_owned);
            Value::Number(number, spelling)
        }
        Raw::List(items) => Value::List(items.into_iter().map(|item| node(item, source)).collect()),
        Raw::Map(pairs) => {
            let pair = |(key, value)| {
                let key = node(key, source);
                let name = key.scalar().map_or_else(|| key.to_json().to_string(), str::to_owned);
                Pair { key: name, position: key.position, node: node(value, source) }
            };
            Value::Map(pairs.into_iter().map(pair).collect())
        }
    };
    Node { value, position: position(raw.referenced) }
}

enum Raw {
    Plain(Value),
    Number(serde_json::Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Raw, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Bool(value)))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Text(value.to_owned())))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Raw, E> {
        Ok(Raw::Number(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Raw, E> {
        Ok(Raw::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Raw, E> {
        Ok(Raw::Number(value.into()))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Raw, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Raw, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
