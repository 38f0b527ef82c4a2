//! Words: their quoting, their escapes and their expansions.

use skillbridge_base::text::part;

use super::{Node, NodeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordKind {
    Unquoted,
    SingleQuoted,
    /// `$'…'`.
    AnsiCQuoted,
    DoubleQuoted,
    /// Words with no space between them, as in `"$DIR"/name`.
    Concatenation,
    /// Wraps the first word of a command.
    CommandName,
    /// `$name`.
    Variable,
    /// `${name}`, with or without an operator.
    BracedVariable,
    /// `$(…)`, or backticks.
    CommandSubstitution,
    /// `<(…)` or `>(…)`.
    ProcessSubstitution,
    /// The `(a b)` of `name=(a b)`.
    Array,
}

/// A part of a double-quoted word, a concatenation or the body of a here-document.
pub enum Segment<'t> {
    /// Text, with its escapes resolved. It may be empty.
    Literal(String),
    Word(Node<'t>),
}

/// What `$name` or `${name…}` refers to.
#[derive(Debug, PartialEq, Eq)]
pub struct Parameter<'t> {
    /// Empty for a special parameter such as `$@`, whose sign is then in `suffix`.
    pub name: &'t str,
    /// The subscript, operator and operand, as in `[0]` or `:-default`.
    pub suffix: &'t str,
}

impl<'t> Parameter<'t> {
    /// Splits the text between `${` and `}`.
    pub(crate) fn split(text: &'t str) -> Self {
        let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let (name, suffix) = text.split_at(length);
        Self { name, suffix }
    }
}

impl<'t> Node<'t> {
    /// Whether a shell splits this word's value at white space, unless quotes surround the word.
    pub fn is_expansion(self) -> bool {
        use WordKind::{BracedVariable, CommandSubstitution, Variable};
        matches!(self.kind(), NodeKind::Word(Variable | BracedVariable | CommandSubstitution))
    }

    /// Whether a shell reads this word as more of the one that ends at `previous_end`. The grammar ends a word
    /// at a backslash and a line break, and a shell does not.
    pub fn continues_word(self, previous_end: usize) -> bool {
        part(self.source, previous_end..self.range().start).replace("\\\n", "").is_empty()
    }

    /// The text between the quotes of `'…'` or `$'…'`.
    pub fn quoted_text(self) -> &'t str {
        let opening = if self.kind() == NodeKind::Word(WordKind::AnsiCQuoted) { 2 } else { 1 };
        part(self.text(), opening..self.text().len().saturating_sub(1))
    }

    pub fn parameter(self) -> Parameter<'t> {
        Parameter::split(self.text().trim_start().trim_start_matches(['$', '{']).trim_end_matches('}'))
    }

    /// Literals and words in turn, with a literal first and last.
    pub fn segments(self) -> Vec<Segment<'t>> {
        let quote = usize::from(self.kind() == NodeKind::Word(WordKind::DoubleQuoted));
        let literal =
            |from, to| Segment::Literal(unescape(part(self.source, from..to), is_escapable_in_quotes));
        let (mut segments, mut from) = (Vec::new(), self.range().start + quote);
        for child in self.children_with_comments() {
            if matches!(child.raw.kind(), "string_content" | "heredoc_content") {
                continue;
            }
            // The grammar counts the spaces before an expansion as part of the expansion.
            let start = child.range().end - child.text().trim_start().len();
            segments.extend([literal(from, start), Segment::Word(child)]);
            from = child.range().end;
        }
        segments.push(literal(from, self.range().end.saturating_sub(quote)));
        segments
    }

    /// Every token of a concatenation, including a lone `$`.
    pub(crate) fn tokens(self) -> Vec<Self> {
        self.raw.children(&mut self.raw.walk()).map(|raw| self.wrap(raw)).collect()
    }

    /// The words of a command as its program gets them. `None` if a shell would expand, redirect or set anything.
    pub fn literal_words(self) -> Option<Vec<String>> {
        use WordKind::{CommandName, Concatenation, DoubleQuoted, SingleQuoted, Unquoted};
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            let is_literal = match node.kind() {
                NodeKind::Word(Unquoted) => {
                    !node.text().contains(['*', '?', '{', '$', '`']) && !node.text().starts_with('~')
                }
                NodeKind::Command
                | NodeKind::Word(CommandName | Concatenation | SingleQuoted | DoubleQuoted) => true,
                _ => node.raw.kind() == "string_content",
            };
            if !is_literal {
                return None;
            }
            pending.extend(node.children_with_comments());
        }
        shlex::split(&self.text().replace("\\\n", "")).filter(|words| !words.is_empty())
    }
}

/// Removes the backslashes that a shell removes outside quotes.
pub fn unescape_unquoted(text: &str) -> String {
    unescape(text, |_| true)
}

fn is_escapable_in_quotes(c: char) -> bool {
    matches!(c, '$' | '`' | '"' | '\\' | '\n')
}

fn unescape(text: &str, is_escapable: fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && is_escapable(*next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}
