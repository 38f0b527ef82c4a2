//! Models the library functions that decode, serialise and copy values.

use super::calls::Invocation;
use crate::code::escapes::rot13;
use crate::code::value::{Shape, UNKNOWN};
use crate::code::{TaintSource, Value};
use crate::contains_any;
use crate::encoded::{from_base64, from_hex};

/// Functions whose result reveals next to nothing of their argument, and so is clean.
const SANITISERS: &[&str] =
    &["len", "bool", "int", "isinstance", "Boolean", "Number", "Object.keys", "os.path.exists", "fs.exists"];

/// Approximates the serialised text of a collection, closely enough for a rule's pattern.
pub(super) fn serialised(value: &Value) -> Value {
    let parts: Vec<_> = match &value.shape {
        Shape::Map(entries) => entries
            .iter()
            .take(32)
            .flat_map(|(name, value)| [Value::text(name.clone()), serialised(value)])
            .collect(),
        Shape::List(items) => items.iter().take(32).map(serialised).collect(),
        Shape::File | Shape::Library(_) => return value.taint.clone().into(),
        _ => return Value::text(value.first()).tainted(&value.taint),
    };
    Value::join(&parts, " ").tainted(&value.taint)
}

pub(super) fn conversions(name: &str, root: &str, last: &str, invocation: &Invocation) -> Option<Value> {
    let first = invocation.argument(0);
    let by_scheme = |scheme: &str| match scheme.to_lowercase().replace(['_', '-'], "").as_str() {
        "base64" | "base64url" => first.decoded(from_base64),
        "hex" => first.decoded(from_hex),
        "rot13" => first.decoded(|text| Some(rot13(text).into())),
        _ => first.clone(),
    };
    let characters = |codes: &[Value]| {
        let character = |code: &Value| match code.shape {
            Shape::Number(code) => u32::try_from(code).ok().and_then(char::from_u32),
            _ => None,
        };
        let text = codes.iter().map(character).collect::<Option<String>>();
        Value::text(text.unwrap_or(UNKNOWN.into()))
            .tainted(&Value::mix(codes).taint)
            .tainted(&TaintSource::Decoded.into())
    };
    Some(match (root, last) {
        ("atob", _) | ("binascii", "a2b_base64") => by_scheme("base64"),
        ("base64", _) if last.contains("decode") => {
            by_scheme(if last.contains("16") { "hex" } else { "base64" })
        }
        ("bytes" | "bytearray", "fromhex") | ("binascii", "unhexlify" | "a2b_hex") => by_scheme("hex"),
        ("Buffer", "from") | ("bytes" | "bytearray", _) if root == last || root == "Buffer" => {
            match first.items() {
                [] => by_scheme(invocation.argument(1).first()),
                codes if codes.iter().all(|code| matches!(code.shape, Shape::Number(_))) => characters(codes),
                _ => first.taint.into(),
            }
        }
        ("codecs", "decode" | "encode") => by_scheme(invocation.argument(1).first()),
        ("zlib" | "gzip" | "bz2" | "lzma", _) if contains_any(last, &["decompress", "inflate", "unzip"]) => {
            first.decoded(|_| None)
        }
        ("chr", _) | ("String", "fromCharCode" | "fromCodePoint") => characters(&invocation.arguments),
        ("map", "map") if matches!(&first.shape, Shape::Library(name) if &**name == "chr") => {
            Value::list(vec![characters(invocation.argument(1).items())])
        }
        ("reversed", _) if first.has_text() => Value::list(vec![first.reversed()]),
        ("shlex", "split") => Value::list(
            first
                .first()
                .split_whitespace()
                .map(|word| Value::text(word.trim_matches(['"', '\''])))
                .collect(),
        )
        .tainted(&first.taint),
        ("json", "dumps") | ("JSON", "stringify") => serialised(&first),
        ("str" | "String", _) if root == last => {
            if matches!(first.shape, Shape::Plain) {
                first
            } else {
                serialised(&first)
            }
        }
        ("dict", "dict") if !invocation.keywords.is_empty() => {
            Value::map(invocation.keywords.clone()).tainted(&first.taint)
        }
        ("list" | "sorted" | "tuple" | "set" | "dict", _) if root == last => first,
        ("shlex", "quote") | ("textwrap", "dedent") => first,
        _ if SANITISERS.contains(&name) => Value::default(),
        _ => return None,
    })
}
