//! Tells the plain commands of a script from text that needs a shell.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser};

use crate::base::text::part;
use crate::base::words::among;

const MAX_BYTES: usize = 64 << 10;
/// What follows one of these runs elsewhere, or with other variables.
const CHANGES_STATE: &str = "cd pushd popd source . eval exec alias exit";

/// A command that stands somewhere in a script.
pub(super) struct Found {
    /// From 0.
    pub(super) row: u32,
    /// As they are written, if it is not plain.
    pub(super) words: Vec<String>,
    /// Whether these very words can be run with no shell, where the script starts.
    pub(super) is_plain: bool,
    /// Whether the folder that it runs in is that.
    pub(super) is_in_place: bool,
    /// The statement that it is part of.
    pub(super) text: String,
}

pub(super) fn commands(script: &str) -> Vec<Found> {
    let script = without_expressions(part(script, ..MAX_BYTES));
    let (mut parser, mut steps) = (Parser::new(), 0..2000 + script.len());
    let mut progress = |_: &_| steps.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    let tree = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| {
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(
            &mut |at, _| script.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    });
    let Some(tree) = tree else { return Vec::new() };
    let (top, mut found) = (tree.root_node(), Vec::new());
    let (mut is_undisturbed, mut is_in_place) = (!top.has_error() && script.len() < MAX_BYTES, true);
    for statement in top.named_children(&mut top.walk()).filter(|node| node.kind() != "comment") {
        let text = part(&script, statement.byte_range());
        let is_joined = [statement.prev_sibling(), statement.next_sibling()]
            .iter()
            .flatten()
            .any(|token| among(token.kind(), "; &"));
        let plain = (is_undisturbed && !is_joined && statement.kind() == "command")
            .then(|| plain_words(statement, text))
            .flatten();
        let mut pending = vec![statement];
        while let Some(node) = pending.pop() {
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            let spelt = children.iter().filter(|child| child.kind() != "variable_assignment");
            let words: Vec<_> = spelt
                .map(|child| part(&script, child.byte_range()).trim_matches(['"', '\'']).to_owned())
                .collect();
            let program = words
                .iter()
                .find(|word| !among(word, "builtin command"))
                .filter(|_| node.kind() == "command")
                .map_or("", String::as_str);
            is_in_place &= !among(program, "cd pushd");
            is_undisturbed &= !among(program, CHANGES_STATE) && node.kind() != "declaration_command";
            if node.kind() == "command" {
                let row = node.start_position().row.try_into().unwrap_or(0);
                found.push(Found {
                    row,
                    is_plain: plain.is_some(),
                    is_in_place,
                    words: plain.clone().unwrap_or(words),
                    text: part(text, ..300).into(),
                });
            } else {
                pending.extend(children.into_iter().rev());
            }
        }
    }
    found
}

/// `None` if the shell would expand, redirect or set anything.
fn plain_words(command: Node, text: &str) -> Option<Vec<String>> {
    let mut pending = vec![command];
    while let Some(node) = pending.pop() {
        let own =
            part(text, node.start_byte() - command.start_byte()..node.end_byte() - command.start_byte());
        let is_expanded =
            node.kind() == "word" && (own.contains(['*', '?', '{', '$', '`']) || own.starts_with('~'));
        if is_expanded
            || !among(
                node.kind(),
                "command command_name word number raw_string string string_content concatenation",
            )
        {
            return None;
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    shlex::split(&text.replace("\\\n", ""))
        .filter(|words| !words.is_empty() && !text.contains("${{") && !text.contains(EXPRESSION))
}

const EXPRESSION: &str = "${EXPRESSION}";

/// GitHub fills in each `${{ … }}` before the shell sees it.
fn without_expressions(script: &str) -> String {
    let mut pieces = script.split("${{");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces
        .fold(first, |text, piece| text + EXPRESSION + piece.split_once("}}").map_or(piece, |(_, rest)| rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_needs_no_shell_is_plain() {
        let plain = |script: &str| {
            super::commands(script)
                .into_iter()
                .filter(|found| found.is_plain)
                .map(|found| found.words.join("|"))
                .collect::<Vec<_>>()
        };
        assert_eq!(plain("# a\nnpm ci\npytest -k 'a b' \\\n  \"x\" # c"), ["npm|ci", "pytest|-k|a b|x"]);
        for script in [
            "a && b",
            "a; b",
            "a &",
            "a | b",
            "a > f",
            "A=1 a",
            "a $B",
            "a \"$(b)\"",
            "a *.js",
            "a ~/x",
            "a {b,c}",
            "a '${{ b }}'",
            "if a; then b; fi",
            "export A=1\na",
            "a '",
        ] {
            assert_eq!(plain(script), [""; 0], "{script}");
        }
        assert_eq!(plain("cd sub\nnpm test"), ["cd|sub"]);
    }
}
