//! Repairs frontmatter that is not quite valid YAML, to read it as its author meant.
//!
//! Repairs are tried only on a document that fails to parse, and never move a line.

use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::yaml::{self, Node, Pair, SyntaxError, Value};

use super::frontmatter::Warnings;
use super::rights::is_security_key;

/// Each repair costs one more parse of the document.
const MAX_REPAIRS: usize = 16;

/// `lines` follow the fence at line `fence` of the file.
pub(crate) fn parse(fence: u32, lines: Vec<&str>, notes: &mut Warnings) -> Result<Vec<Pair>, Problem> {
    let padding = std::iter::repeat_n("", fence as usize);
    let mut lines: Vec<String> = padding.chain(lines).map(str::to_owned).collect();
    let mut error = match attempt(&lines) {
        Ok(pairs) => return Ok(pairs),
        Err(error) => error,
    };
    for round in 0..MAX_REPAIRS {
        if error.over_budget {
            break;
        }
        let repaired =
            (round == 0 && tidy(&mut lines, notes)) || quote_value(&mut lines, error.position, notes);
        if !repaired {
            break;
        }
        match attempt(&lines) {
            Ok(pairs) => return Ok(pairs),
            Err(next) => error = next,
        }
    }
    let remedy = if error.over_budget {
        "write the frontmatter without deep nesting or repeated aliases"
    } else {
        "write one `key: value` a line, each key once, and put quotes around text with punctuation"
    };
    let message = format!("the frontmatter is not valid YAML: {}", error.message);
    Err(notes.problem("frontmatter.invalid_yaml", error.position, &message, remedy))
}

fn attempt(lines: &[String]) -> Result<Vec<Pair>, SyntaxError> {
    match yaml::parse(&(lines.join("\n") + "\n"))? {
        Node { value: Value::Map(pairs), .. } => Ok(pairs),
        Node { value: Value::Null, .. } => Ok(Vec::new()),
        Node { position, .. } => {
            Err(SyntaxError { message: "expected keys and values".into(), position, over_budget: false })
        }
    }
}

/// Mends indentation by tabs or wide spaces, and colons that are wide or lack their space.
fn tidy(lines: &mut [String], notes: &mut Warnings) -> bool {
    let mut first = None;
    for (number, line) in (1..).zip(lines) {
        let (indent, rest) = split_indent(line);
        let indent: String = indent.chars().map(|c| if c == '\t' { "  " } else { " " }).collect();
        let tidied = match rest.split_once([':', '：']) {
            Some((key, value))
                if is_key(key) && !value.starts_with("//") && (indent.is_empty() || is_security_key(key)) =>
            {
                format!("{indent}{key}: {}", value.trim_start())
            }
            _ => format!("{indent}{rest}"),
        };
        if tidied
            .split(' ')
            .filter(|word| !word.is_empty())
            .ne(line.split(' ').filter(|word| !word.is_empty()))
        {
            *line = tidied;
            first.get_or_insert(number);
        }
    }
    if let Some(line) = first {
        let message =
            "tabs, wide characters or a missing space make this invalid YAML, which some agents refuse";
        notes.warn(
            "frontmatter.repaired",
            Position::line(line),
            message,
            "indent with spaces, and write `key: value`",
        );
    }
    first.is_some()
}

/// Takes the value at the error, with the lines that continue it, as plain text.
fn quote_value(lines: &mut [String], error: Position, notes: &mut Warnings) -> bool {
    // The parser may notice a fault only on a later line, so look back for the value at fault.
    let last = (error.line as usize).min(lines.len());
    let mut starts =
        (0..last).rev().filter(|&index| lines.get(index).is_some_and(|line| start(line).is_some()));
    let Some((index, length)) =
        starts.clone().take(MAX_REPAIRS).filter_map(|index| faulty(lines, index)).last().or_else(|| {
            // An unclosed quote or bracket is noticed only at the end of the document.
            starts.by_ref().rev().take(8 * MAX_REPAIRS).find_map(|index| faulty(lines, index))
        })
    else {
        return false;
    };
    let Some((head, continued)) = lines.get_mut(index..=index + length).and_then(<[_]>::split_first_mut)
    else {
        return false;
    };
    let Some((prefix, value)) = start(head) else { return false };
    let words: Vec<_> = std::iter::once(value).chain(continued.iter().map(|line| line.trim())).collect();
    let text = words.join(" ");
    let message = "this value is not valid YAML, so some agents refuse the skill; it was read as plain text";
    let at = Position { line: index as u32 + 1, column: prefix.chars().count() as u32 + 1 };
    notes.warn("frontmatter.repaired", at, message, "put the value in double quotes");
    *head = format!("{prefix}{}", serde_json::Value::from(without_outer_quotes(text.trim())));
    continued.fill(String::new());
    true
}

/// If the value that starts on this line is invalid YAML by itself, returns the line and the number of lines that
/// continue it.
fn faulty(lines: &[String], index: usize) -> Option<(usize, usize)> {
    let (head, rest) = lines.get(index..)?.split_first()?;
    let depth = split_indent(head).0.len();
    let continues = |line: &&String| {
        let (indent, text) = split_indent(line);
        let structure = start(line).is_some() || text.ends_with(':') || text.starts_with('#');
        text.is_empty() || indent.len() > depth || (depth == 0 && !structure)
    };
    let continued: Vec<_> = rest.iter().take_while(continues).map(String::as_str).collect();
    // Folding a restriction into some other value would drop it.
    let restricts = |line: &&str| line.split_once(':').is_some_and(|(key, _)| is_security_key(key));
    if continued.iter().any(restricts) || is_in_block(lines, index) {
        return None;
    }
    let alone = format!("{head}\n{}\n", continued.join("\n"));
    // An alias is invalid by itself but valid in the document, so it must not be turned into plain text.
    let names = alone.split('*').skip(1).filter_map(|after| after.split([' ', ',', ']', '}', '\n']).next());
    let is_anchor = |name: &str| lines.iter().take(index).any(|line| line.contains(&format!("&{name}")));
    if names.filter(|name| !name.is_empty()).take(MAX_REPAIRS).any(is_anchor) {
        return None;
    }
    yaml::parse(&alone).is_err().then_some((index, continued.len()))
}

/// Whether a line is the text of a `|` or `>` block, where anything is valid.
fn is_in_block(lines: &[String], index: usize) -> bool {
    let mut depth = usize::MAX;
    lines.iter().take(index + 1).rev().filter(|line| !line.trim().is_empty()).any(|line| {
        let own = split_indent(line).0.len();
        let is_parent = own < depth && depth != usize::MAX;
        depth = depth.min(own);
        is_parent && line.trim_end().trim_end_matches(['+', '-']).ends_with(['|', '>'])
    })
}

/// Splits `key: value` or `- value` before the value.
fn start(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_start();
    let value = match text.split_once(": ") {
        Some((key, value)) if is_key(key) => value,
        _ => text.strip_prefix("- ")?,
    };
    let value = value.trim_start();
    (!value.is_empty()).then_some((line.strip_suffix(value)?, value.trim_end()))
}

fn is_key(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn split_indent(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start().len())
}

fn without_outer_quotes(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
