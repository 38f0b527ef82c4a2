//! Expands the words of a shell command.

use skillbridge_base::text::part;

use super::{MAX_ITEMS, Shell, Streams};
use crate::code::escapes::is_obfuscated;
use crate::code::{TaintSource, UNKNOWN_CHAR, Value, unescape};
use crate::shell::{Node, NodeKind, Parameter, RedirectKind, Segment, WordKind, unescape_unquoted};

/// Variables that the shell sets itself, and does not take from the environment.
const SHELL_VARIABLES: &[&str] = &[
    "PWD", "OLDPWD", "RANDOM", "SECONDS", "LINENO", "REPLY", "OPTARG", "OPTIND", "UID", "EUID", "PPID",
    "FUNCNAME", "PIPESTATUS", "OSTYPE",
];

impl Shell<'_, '_> {
    /// Expands one written word into arguments. An unquoted expansion is split at its spaces.
    pub(super) fn words(&mut self, mut node: Node) -> Vec<Value> {
        if node.kind() == NodeKind::Word(WordKind::CommandName) {
            node = node.children().first().copied().unwrap_or(node);
        }
        let value = self.word(node);
        if !value.items().is_empty() {
            return value.items().to_vec();
        }
        let splits = match node.kind() {
            NodeKind::Word(WordKind::Concatenation) => !node.text().contains(['"', '\'', '\\']),
            _ => node.is_expansion(),
        };
        if splits && value.first().contains([' ', '\n']) {
            if value.first().split_whitespace().nth(MAX_ITEMS).is_some() {
                self.scanner
                    .record_gap(&self.at(node), &format!("expands to more than {MAX_ITEMS} words at once"));
            }
            let split = value.first().split_whitespace().take(MAX_ITEMS);
            return split.map(|word| Value::text(word).tainted(&value.taint)).collect();
        }
        vec![value]
    }

    pub(super) fn word(&mut self, node: Node) -> Value {
        let value = self.nested(|shell| shell.expand(node));
        self.scanner.spend_fuel(self.site, value.weight());
        value
    }

    fn literal(&self, text: String) -> Value {
        if text.contains(UNKNOWN_CHAR) {
            Value::text(text).tainted(&self.unknown_parts.taint)
        } else {
            Value::text(text)
        }
    }

    fn expand(&mut self, node: Node) -> Value {
        match node.kind() {
            NodeKind::Word(WordKind::SingleQuoted) => self.literal(node.quoted_text().into()),
            NodeKind::Word(WordKind::AnsiCQuoted) => {
                let plain = unescape(node.quoted_text());
                if is_obfuscated(node.quoted_text(), &plain) {
                    Value::text(plain).tainted(&TaintSource::Decoded.into())
                } else {
                    self.literal(plain)
                }
            }
            NodeKind::Word(WordKind::DoubleQuoted) | NodeKind::HereDocumentBody => self.interpolated(node),
            NodeKind::Word(WordKind::Concatenation | WordKind::CommandName) => {
                Value::join(&self.each_word(node.tokens()), "")
            }
            NodeKind::Word(WordKind::Variable) => {
                let Parameter { name, suffix } = node.parameter();
                self.parameter(node, &[name, suffix].concat())
            }
            NodeKind::Word(WordKind::BracedVariable) => self.braced_parameter(node),
            NodeKind::Word(WordKind::Array) => {
                Value::list(node.children().into_iter().flat_map(|item| self.words(item)).collect())
            }
            NodeKind::Word(WordKind::CommandSubstitution) => {
                self.output(node).map_texts(|text| Some(text.trim_end().into()))
            }
            NodeKind::Word(WordKind::ProcessSubstitution) => {
                let (output, file) = (self.output(node), self.scanner.temporary());
                self.scanner.write(&self.at(node), &file, &output);
                file
            }
            _ if node.children_with_comments().is_empty() => self.literal(unescape_unquoted(node.text())),
            _ => Value::mix(&self.each_word(node.children())),
        }
    }

    fn each_word(&mut self, nodes: Vec<Node>) -> Vec<Value> {
        nodes.into_iter().map(|node| self.word(node)).collect()
    }

    /// What the commands of a substitution print. `$(< file)` prints the file.
    fn output(&mut self, node: Node) -> Value {
        let folder = self.scanner.shell.folder.clone();
        let outputs = node.children().into_iter().map(|child| {
            if child.kind() != NodeKind::Redirect(RedirectKind::File) {
                return self.statement(child, None);
            }
            let mut streams = Streams::default();
            self.file_redirection(child, &mut streams);
            streams.input.unwrap_or_default()
        });
        let output = super::printed(&outputs.collect::<Vec<_>>());
        self.scanner.shell.folder = folder;
        // Empty output more likely means that the scanner cannot tell what was printed.
        output.map_texts(|text| (!text.is_empty()).then(|| text.into()))
    }

    fn interpolated(&mut self, node: Node) -> Value {
        let mut parts = Vec::new();
        for segment in node.segments() {
            parts.push(match segment {
                Segment::Literal(text) => self.literal(text),
                Segment::Word(word) => self.word(word),
            });
        }
        match parts.as_slice() {
            [before, only, after] if before.first().is_empty() && after.first().is_empty() => only.clone(),
            _ => Value::join(&parts, ""),
        }
    }

    fn parameter(&mut self, node: Node, name: &str) -> Value {
        let state = &self.scanner.shell;
        if let Ok(number) = name.parse::<usize>() {
            return number
                .checked_sub(1)
                .and_then(|index| state.arguments.get(index))
                .cloned()
                .unwrap_or_default();
        }
        match (name, state.variables.get(name)) {
            ("@" | "*", _) if !state.arguments.is_empty() => Value::list(state.arguments.clone()),
            (_, Some(value)) => value.clone(),
            ("IFS", _) => Value::text(" "),
            _ if SHELL_VARIABLES.contains(&name)
                || name.starts_with("BASH")
                || name.bytes().all(|byte| !byte.is_ascii_uppercase()) =>
            {
                Value::default()
            }
            _ => self.scanner.variable(&self.at(node), &Value::text(name)),
        }
    }

    /// Expands `${name}`, with any operator after the name.
    fn braced_parameter(&mut self, node: Node) -> Value {
        // The grammar counts the spaces before an expansion as part of it.
        let text = node.text().trim_start();
        let inner = part(text, 2..text.len().saturating_sub(1));
        let Parameter { name, suffix } = Parameter::split(inner);
        let (name, suffix) = if inner.starts_with(['@', '*']) { inner.split_at(1) } else { (name, suffix) };
        let value = self.parameter(node, name);
        let mut operands = node.children();
        operands.retain(|child| matches!(child.kind(), NodeKind::Word(_)));
        let others = self.each_word(operands);
        match suffix.trim_start_matches(':').as_bytes() {
            [] | [b'?', ..] | b"[@]" | b"[*]" => value,
            [b'-' | b'=', ..] if !others.is_empty() => Value::join(&others, "").or(&value),
            [b'-' | b'=', ..] | b"%/" => value,
            [b'[', ..] => value.element(),
            _ if inner.starts_with('!') => {
                let names = self.parameter(node, part(inner, 1..));
                self.scanner.variable(&self.at(node), &names)
            }
            _ => Value::mix(others.iter().chain([&value])),
        }
    }
}
