//! Typed values from frontmatter nodes, in the forms that people write them.

use skillbridge_base::words::squash;
use skillbridge_base::yaml::{Node, Pair, Value, unquote};

/// Finds a key by any of these names, ignoring case and separators. `names` must be squashed already.
pub(crate) fn find<'a>(pairs: &'a [Pair], names: &[&str]) -> Option<&'a Pair> {
    let named = |name: &&str| {
        pairs
            .iter()
            .find(|pair| pair.key == *name)
            .or_else(|| pairs.iter().find(|pair| squash(&pair.key) == *name))
    };
    names.iter().find_map(named)
}

pub(crate) fn pairs(node: &Node) -> &[Pair] {
    if let Value::Map(pairs) = &node.value { pairs } else { &[] }
}

/// A scalar that is not blank.
pub(crate) fn text(pairs: &[Pair], names: &[&str]) -> Option<String> {
    find(pairs, names)?.node.scalar().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Any node as text. What YAML parsed as a list or map is often a phrase with a bracket or colon.
pub(crate) fn flatten(node: &Node) -> String {
    let pair = |pair: &Pair| {
        format!("{}: {}", pair.key, flatten(&pair.node)).trim_end_matches([':', ' ']).to_owned()
    };
    match &node.value {
        Value::List(items) => items.iter().map(flatten).collect::<Vec<_>>().join(", "),
        Value::Map(pairs) => pairs.iter().map(pair).collect::<Vec<_>>().join(", "),
        _ => node.scalar().unwrap_or_default().trim().to_owned(),
    }
}

/// An array, or a string of items between commas or on separate lines.
pub(crate) fn list(node: &Node) -> Vec<String> {
    match &node.value {
        Value::List(items) => items.iter().map(flatten).filter(|item| !item.is_empty()).collect(),
        _ => split(&flatten(node), |_| false),
    }
}

/// A list in which space separates too, as it does in `allowed-tools`.
pub(crate) fn words(node: &Node) -> Vec<String> {
    match &node.value {
        Value::List(_) => list(node),
        _ => split(&flatten(node), char::is_whitespace),
    }
}

/// Never splits within brackets, as in `Bash(git add:*)` or `*.{md,txt}`.
fn split(text: &str, also_separates: impl Fn(char) -> bool) -> Vec<String> {
    let text = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let mut depth = 0usize;
    let items = text.split(|c: char| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (matches!(c, ',' | ';' | '，' | '、' | '\n') || also_separates(c))
    });
    let items = items.map(|item| unquote(item.trim().trim_start_matches("- ")));
    items.filter(|item| !matches!(*item, "" | "-")).map(str::to_owned).collect()
}
