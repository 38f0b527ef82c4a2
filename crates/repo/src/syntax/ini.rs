//! INI files as Python's configparser reads them: with `=` or `:`, and with values that continue on indented
//! lines. The crates for this dialect do not report line numbers.

use skillbridge_base::problem::Position;
use skillbridge_base::yaml::{Node, Pair, Value};

use super::SyntaxError;

/// A name, its line, and its content.
type Named<'a, T> = (&'a str, u32, T);

/// Returns a map of sections, each a map of texts.
pub(crate) fn parse(text: &str) -> Result<Node, SyntaxError> {
    let mut sections: Vec<Named<Vec<Named<String>>>> = Vec::new();
    // The indentation of the line with the last key.
    let mut depth = None;
    for (line, whole) in (1..).zip(text.lines()) {
        let fault = |why: &str| SyntaxError { line, why: format!("not valid INI: {why}") };
        let (content, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let keys = sections.last_mut().map(|(.., keys)| keys);
        if depth.is_some_and(|depth| indent > depth) {
            if let Some((.., value)) = keys.and_then(|keys| keys.last_mut()) {
                value.extend(["\n", content]);
            }
        } else if let Some(header) = content.strip_prefix('[') {
            let (title, _) =
                header.rsplit_once(']').ok_or_else(|| fault("this section's `[` is never closed"))?;
            sections.push((title, line, Vec::new()));
            depth = None;
        } else {
            let keys = keys.ok_or_else(|| fault("this line comes before any [section]"))?;
            let pair = content.split_once(['=', ':']).filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or_else(|| fault("this line is no `key = value`"))?;
            keys.push((key.trim_end(), line, value.trim_start().into()));
            depth = Some(indent);
        }
    }
    let node = |value| Node { value, position: Position::START };
    let pair =
        |key: &str, line, value| Pair { key: key.into(), position: Position::line(line), node: node(value) };
    let sections = sections.into_iter().map(|(title, line, keys)| {
        let keys = keys.into_iter().map(|(key, line, value)| pair(key, line, Value::Text(value)));
        pair(title, line, Value::Map(keys.collect()))
    });
    Ok(node(Value::Map(sections.collect())))
}
