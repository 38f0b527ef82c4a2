//! Lists the commands of a shell script, and tells which of them can run without a shell.

use skillbridge_base::text::part;
use skillbridge_scan::shell::{Node, NodeKind, Parser};

const MAX_BYTES: usize = 64 << 10;
/// After one of these, later commands run in another folder or with other variables.
const CHANGES_STATE: &[&str] = &["cd", "pushd", "popd", "source", ".", "eval", "exec", "alias", "exit"];
/// Replaces each `${{ … }}` of GitHub Actions.
const EXPRESSION: &str = "${EXPRESSION}";

pub(crate) struct ScriptCommand {
    /// The line within the script, from 0.
    pub(crate) row: u32,
    /// The program's arguments if the command is plain, and otherwise the words as they are written.
    pub(crate) words: Vec<String>,
    /// Whether `words` can be run without a shell, in the folder where the script starts.
    pub(crate) is_plain: bool,
    /// Whether the command runs in the folder where the script starts.
    pub(crate) is_in_place: bool,
    /// The statement that the command is part of.
    pub(crate) text: String,
}

pub(crate) fn commands(script: &str) -> Vec<ScriptCommand> {
    let source = without_expressions(part(script, ..MAX_BYTES));
    let Ok(script) = Parser::default().parse(&source, 2000 + source.len()) else { return Vec::new() };
    let mut found = Vec::new();
    let mut has_initial_state = !script.has_syntax_error() && source.len() < MAX_BYTES;
    let mut is_in_place = true;
    for statement in script.root().children() {
        let plain = if has_initial_state { plain_words(statement) } else { None };
        let mut pending = vec![statement];
        while let Some(node) = pending.pop() {
            if node.kind() != NodeKind::Command {
                has_initial_state &= node.kind() != NodeKind::Declaration;
                pending.extend(node.children().into_iter().rev());
                continue;
            }
            let words = written_words(node);
            let program =
                words.iter().map(String::as_str).find(|word| !matches!(*word, "builtin" | "command"));
            is_in_place &= !matches!(program, Some("cd" | "pushd"));
            has_initial_state &= !program.is_some_and(|program| CHANGES_STATE.contains(&program));
            found.push(ScriptCommand {
                row: node.row().try_into().unwrap_or(0),
                is_plain: plain.is_some(),
                is_in_place,
                words: plain.clone().unwrap_or(words),
                text: part(statement.text(), ..300).into(),
            });
        }
    }
    found
}

fn written_words(command: Node) -> Vec<String> {
    let words =
        command.children_with_comments().into_iter().filter(|child| child.kind() != NodeKind::Assignment);
    words.map(|word| word.text().trim_matches(['"', '\'']).to_owned()).collect()
}

/// The words of a statement that is one command on a line of its own, and needs no shell.
fn plain_words(statement: Node) -> Option<Vec<String>> {
    let has_expression = statement.text().contains("${{") || statement.text().contains(EXPRESSION);
    if statement.kind() != NodeKind::Command || statement.has_separator() || has_expression {
        return None;
    }
    statement.literal_words()
}

/// GitHub fills in each `${{ … }}` before the shell sees it, so the shell's grammar does not know them.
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
            "a && b", "a; b", "a &", "a | b", "a > f", "A=1 a", "a $B", "a \"$(b)\"", "a *.js", "a ~/x",
            "a {b,c}", "a '${{ b }}'", "if a; then b; fi", "export A=1\na", "a '",
        ] {
            assert_eq!(plain(script), [""; 0], "{script}");
        }
        assert_eq!(plain("cd sub\nnpm test"), ["cd|sub"]);
    }
}
