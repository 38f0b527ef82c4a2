//! The one reader of shell syntax, for the scanner, the hook and `repo`.
//!
//! This module alone knows the tree-sitter grammar of Bash, and the places where that grammar differs from a
//! real shell. It reports what is written, and evaluates nothing.
//!
//! A [`Node`] is a typed view of the parser's tree. Nothing here recurses, so hostile nesting cannot overflow
//! the stack. A caller that walks the tree recursively must limit its own depth.

mod node;
mod redirect;
#[cfg(test)]
mod tests;
mod word;

pub use self::node::{Assignment, ForLoop, Function, Node, NodeKind};
pub use self::redirect::{RedirectKind, RedirectOperands};
pub use self::word::{Parameter, Segment, WordKind, unescape_unquoted};
use crate::tree::LazyParser;
pub use crate::tree::ParseError;

/// Reusable for any number of scripts.
#[derive(Default)]
pub struct Parser(LazyParser);

impl Parser {
    /// Gives up after `max_steps`. Ordinary code takes far fewer steps than it has bytes.
    pub fn parse(&mut self, source: &str, max_steps: usize) -> Result<Script, ParseError> {
        let tree = self.0.parse(&tree_sitter_bash::LANGUAGE.into(), source, max_steps)?;
        Ok(Script { source: source.into(), tree })
    }
}

/// Parsed shell code.
pub struct Script {
    source: String,
    tree: tree_sitter::Tree,
}

impl Script {
    /// The node whose children are the top-level statements.
    pub fn root(&self) -> Node<'_> {
        Node { raw: self.tree.root_node(), source: &self.source }
    }

    /// Whether the grammar rejects any part. A shell may still run that part, and the lines around it.
    pub fn has_syntax_error(&self) -> bool {
        self.tree.root_node().has_error()
    }

    /// Whether a line holds only a backslash. The grammar joins the lines around it, and a shell does not.
    pub fn has_lone_continuation(&self) -> bool {
        self.source.contains("\n\\\n")
    }
}
