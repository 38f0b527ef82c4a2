//! Parses code for the scanner, within a budget that is linear in the text.

use tree_sitter::Tree;

use super::Language;
use crate::limits;
use crate::scanner::Scanner;
use crate::shell::{self, Script};
use crate::site::Site;
use crate::tree::{LazyParser, ParseError};

#[derive(Default)]
pub(crate) struct Parsers {
    shell: shell::Parser,
    python: LazyParser,
    javascript: LazyParser,
    typescript: LazyParser,
    tsx: LazyParser,
    ruby: LazyParser,
    go: LazyParser,
}

impl Scanner<'_> {
    pub(super) fn parse_shell(&mut self, text: &str, site: &Site) -> Option<Script> {
        self.parse_with(text, site, |parsers, steps| parsers.shell.parse(text, steps))
    }

    pub(super) fn parse_script(&mut self, language: Language, text: &str, site: &Site) -> Option<Tree> {
        self.parse_with(text, site, |parsers, steps| {
            let (parser, grammar) = match language {
                Language::Python => (&mut parsers.python, tree_sitter_python::LANGUAGE),
                Language::JavaScript => (&mut parsers.javascript, tree_sitter_javascript::LANGUAGE),
                Language::TypeScript => {
                    (&mut parsers.typescript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT)
                }
                Language::Tsx => (&mut parsers.tsx, tree_sitter_typescript::LANGUAGE_TSX),
                Language::Ruby => (&mut parsers.ruby, tree_sitter_ruby::LANGUAGE),
                Language::Go => (&mut parsers.go, tree_sitter_go::LANGUAGE),
                Language::Shell | Language::Windows | Language::Other => return Err(ParseError::NoGrammar),
            };
            parser.parse(&grammar.into(), text, steps)
        })
    }

    /// Records a gap if the text is too large or too slow to parse.
    fn parse_with<T>(
        &mut self,
        text: &str,
        site: &Site,
        parse: impl FnOnce(&mut Parsers, usize) -> Result<T, ParseError>,
    ) -> Option<T> {
        if text.len() > limits::PARSED_BYTES {
            self.record_gap(site, &format!("is code of more than {} MiB", limits::PARSED_BYTES >> 20));
            return None;
        }
        self.spend_fuel(site, 20 + text.len())?;
        let parsed = parse(&mut self.parsers, 2000 + text.len() / 2);
        if matches!(parsed, Err(ParseError::OutOfSteps)) {
            self.record_gap(site, "has code that takes too long to parse");
        }
        parsed.ok()
    }
}
