//! Runs tree-sitter within a budget of steps, for any grammar.

use std::cell::Cell;
use std::ops::ControlFlow;

use skillbridge_base::text::part;
use tree_sitter::{Language, Node, ParseOptions, Parser, Tree};

/// The parser is fed this much at a time, so that reading the same text again costs steps.
const CHUNK_BYTES: usize = 256;

/// Why a text has no syntax tree. A syntax error is not a reason: the tree then has error nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("the grammar cannot be loaded")]
    NoGrammar,
    #[error("the code takes too long to parse")]
    OutOfSteps,
}

/// A parser that is set up on first use and then reused, since setup costs more than parsing a short text.
#[derive(Default)]
pub(crate) struct LazyParser(Option<Parser>);

impl LazyParser {
    /// A step is one chunk read, or a hundred of the parser's operations.
    pub(crate) fn parse(
        &mut self,
        grammar: &Language,
        text: &str,
        max_steps: usize,
    ) -> Result<Tree, ParseError> {
        let parser = self.0.get_or_insert_with(Parser::new);
        if parser.language().is_none() {
            parser.set_language(grammar).map_err(|_| ParseError::NoGrammar)?;
        }
        let steps = Cell::new(max_steps);
        let step = || steps.replace(steps.get().saturating_sub(1)) > 0;
        let mut read = |offset: usize, _| {
            let chunk = text.as_bytes().get(offset..text.ceil_char_boundary(offset + CHUNK_BYTES));
            chunk.filter(|_| step()).unwrap_or_default()
        };
        let mut progress = |_: &_| if step() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        parser.reset();
        tree.filter(|_| steps.get() > 0).ok_or(ParseError::OutOfSteps)
    }
}

pub(crate) fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    part(text, node.byte_range())
}

/// The node's named children, without comments.
pub(crate) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}
