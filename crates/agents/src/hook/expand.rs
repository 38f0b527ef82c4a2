//! Expands a word of shell syntax to the texts that it may have.

use skillbridge_base::places;
use skillbridge_scan::shell::{Node, NodeKind, Parameter, Segment, WordKind, unescape_unquoted};

use super::line::Scope;
use super::word::{SPLIT, Word};

const MAX_DEPTH: usize = 50;

pub(super) fn variable(name: &str, scope: &Scope) -> Word {
    match (scope.variables.get(name), name) {
        (Some(value), _) => value.clone(),
        (None, "PWD") => {
            let known = scope.folders.iter().map(|folder| Word::known(folder.to_string_lossy()));
            Word::any_of(known.chain(scope.is_folder_unknown.then(Word::unknown)))
        }
        // The agent's shell has much the same variables as its hooks.
        (None, _) => std::env::var(name).map_or(Word::unknown(), Word::known),
    }
}

pub(super) struct Expander<'a> {
    pub(super) scope: &'a Scope,
}

impl Expander<'_> {
    /// `splits` is false within quotes and in a variable's value, where the shell does not split fields.
    pub(super) fn word(&self, node: Node, splits: bool, depth: usize) -> Word {
        let kind = match node.kind() {
            _ if depth > MAX_DEPTH => return Word::unknown(),
            NodeKind::Word(kind) => kind,
            NodeKind::VariableName => WordKind::Unquoted,
            NodeKind::HereDocumentBody => return Word::known(node.text()),
            _ => return Word::unknown(),
        };
        let word = match kind {
            WordKind::Unquoted => unquoted(node.text()),
            WordKind::AnsiCQuoted if node.text().contains('\\') => Word::unknown(),
            WordKind::SingleQuoted | WordKind::AnsiCQuoted => Word::known(node.quoted_text()),
            WordKind::DoubleQuoted => self.concatenation(node, false, depth),
            WordKind::Concatenation | WordKind::CommandName => self.concatenation(node, splits, depth),
            WordKind::Variable | WordKind::BracedVariable => self.parameter(node.parameter()),
            WordKind::CommandSubstitution => self.substitution(node, depth),
            WordKind::ProcessSubstitution => Word::unknown(),
            WordKind::Array => self.array(node, depth),
        };
        if splits && node.is_expansion() {
            word.map(|text| text.replace(char::is_whitespace, SPLIT))
        } else {
            word
        }
    }

    fn concatenation(&self, node: Node, splits: bool, depth: usize) -> Word {
        let mut word = Word::known("");
        for segment in node.segments() {
            word.append(&match segment {
                Segment::Literal(text) => Word::known(text),
                Segment::Word(part) => self.word(part, splits, depth + 1),
            });
        }
        word
    }

    fn array(&self, node: Node, depth: usize) -> Word {
        let mut word = Word::known("");
        for item in node.children_with_comments() {
            word.append(&self.word(item, true, depth + 1));
            word.append(&Word::known(SPLIT));
        }
        word
    }

    /// With an operator, as in `${A%/}` or `${A:-b}`, the result may be the value, the operand or neither.
    fn parameter(&self, Parameter { name, suffix }: Parameter) -> Word {
        let mut choices = Vec::new();
        if !name.is_empty() {
            choices.push(variable(name, self.scope));
        }
        if let Some(operand) = suffix.trim_start_matches(':').strip_prefix(['-', '=', '+']) {
            choices.push(Word::known(operand.trim_matches(['"', '\''])));
        }
        if !matches!(suffix, "" | "[@]" | "[*]") {
            choices.push(Word::unknown());
        }
        Word::any_of(choices)
    }

    /// The output is unknown, except for the few programs that print a path which they are given.
    fn substitution(&self, node: Node, depth: usize) -> Word {
        let words = match node.children_with_comments().as_slice() {
            [command] if command.kind() == NodeKind::Command => command.children_with_comments(),
            _ => return Word::unknown(),
        };
        let Some((program, last)) = words.first().zip(words.last()) else { return Word::unknown() };
        let last = self.word(*last, false, depth + 1);
        let likely = match program.text() {
            "pwd" => return variable("PWD", self.scope),
            "dirname" => last.map(|path| {
                path.trim_end_matches('/').rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned()
            }),
            "realpath" | "readlink" | "echo" | "printf" | "ls" | "which" | "command" => last,
            _ => return Word::unknown(),
        };
        Word::any_of([likely, Word::unknown()])
    }
}

/// Expands a leading `~`, and removes backslashes.
fn unquoted(text: &str) -> Word {
    match (text.strip_prefix('~'), places::home()) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            Word::known(format!("{}{}", home.display(), unescape_unquoted(rest)))
        }
        _ => Word::known(unescape_unquoted(text)),
    }
}
