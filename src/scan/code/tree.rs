//! Syntax trees from tree-sitter, within a budget that is linear in the text.

use std::cell::Cell;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::Language;
use crate::base::text::part;
use crate::scan::limits;
use crate::scan::scanner::Scanner;
use crate::scan::site::Site;

/// The parser is fed this much at a time, so that reading the same text again is counted.
const CHUNK_BYTES: usize = 256;

/// A parser for each language met so far. Setting one up costs more than a short fence does.
#[derive(Default)]
pub(in crate::scan) struct Parsers(Vec<(Language, Parser)>);

impl Parsers {
    fn get(&mut self, language: Language) -> Option<&mut Parser> {
        if !self.0.iter().any(|(known, _)| *known == language) {
            let grammar = match language {
                Language::Shell => tree_sitter_bash::LANGUAGE,
                Language::Python => tree_sitter_python::LANGUAGE,
                Language::JavaScript => tree_sitter_javascript::LANGUAGE,
                Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
                Language::Windows | Language::Other => return None,
            };
            let mut parser = Parser::new();
            parser.set_language(&grammar.into()).ok()?;
            self.0.push((language, parser));
        }
        self.0.iter_mut().find(|(known, _)| *known == language).map(|(_, parser)| parser)
    }
}

impl Scanner<'_> {
    pub(super) fn parse(&mut self, language: Language, text: &str, site: &Site) -> Option<Tree> {
        if text.len() > limits::PARSED_BYTES {
            self.gap(site, &format!("is code of more than {} MiB", limits::PARSED_BYTES >> 20));
            return None;
        }
        self.spend(site, 20 + text.len())?;
        // Each step is a chunk read or a hundred of the parser's operations.
        let steps = Cell::new(2000 + text.len() / 2);
        let step = || steps.replace(steps.get().saturating_sub(1)) > 0;
        let mut read = |offset: usize, _| {
            let chunk = text.as_bytes().get(offset..text.ceil_char_boundary(offset + CHUNK_BYTES));
            chunk.filter(|_| step()).unwrap_or_default()
        };
        let mut progress = |_: &_| if step() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let parser = self.parsers.get(language)?;
        let tree = parser.parse_with_options(
            &mut read,
            None,
            Some(ParseOptions::new().progress_callback(&mut progress)),
        );
        parser.reset();
        if steps.get() == 0 {
            self.gap(site, "has code that takes too long to parse");
        }
        tree.filter(|_| steps.get() > 0)
    }
}

pub(super) fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    part(text, node.byte_range())
}

/// Its named children, without comments.
pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}
