//! Each place where the grammar differs from a shell, beside a case in which the two agree.

use super::*;

fn parse(source: &str) -> Script {
    Parser::default().parse(source, usize::MAX).unwrap()
}

fn first(script: &Script, kind: NodeKind) -> Node<'_> {
    let mut pending = vec![script.root()];
    loop {
        let node = pending.pop().unwrap();
        if node.kind() == kind {
            return node;
        }
        pending.extend(node.children().into_iter().rev());
    }
}

fn texts(nodes: Vec<Node<'_>>) -> Vec<&str> {
    nodes.into_iter().map(Node::text).collect()
}

#[test]
fn parsing_stops_when_the_steps_run_out() {
    let (source, mut parser) = ("a b c\n".repeat(1000), Parser::default());
    assert_eq!(parser.parse(&source, 10).err(), Some(ParseError::OutOfSteps));
    assert_eq!(parser.parse(&source, source.len()).unwrap().root().children().len(), 1000);
}

#[test]
fn a_list_is_flat_however_long() {
    assert_eq!(texts(first(&parse("a && b || # c\n d"), NodeKind::List).list_items()), ["a", "b", "d"]);
    assert_eq!(first(&parse(&("a && ".repeat(5000) + "b")), NodeKind::List).list_items().len(), 5001);
}

#[test]
fn words_after_a_redirection_are_arguments() {
    let script = parse("a 2> log b c");
    let node = first(&script, NodeKind::Redirect(RedirectKind::File));
    let (operands, file) = (node.redirect_operands(), node.file_redirect().unwrap());
    assert_eq!((texts(operands.targets), texts(operands.arguments)), (vec!["log"], vec!["b", "c"]));
    assert_eq!((file.operator, file.target.text(), texts(file.arguments)), ("2>", "log", vec!["b", "c"]));
}

#[test]
fn a_substitution_that_the_grammar_misses_is_reported() {
    for (source, is_missed) in [
        ("a <<E\n`b`\nE\n", true),
        ("a <<-E\n\t$(b)\nE\n", true),
        ("a <<E\n$(b)\nE\n", false),
        ("a <<E\n\\`b\\`\nE\n", false),
        ("a <<'E'\n`b`\nE\n", false),
    ] {
        let script = parse(source);
        let node = first(&script, NodeKind::Redirect(RedirectKind::HereDocument));
        assert_eq!(node.has_unparsed_substitution(), is_missed, "{source}");
    }
}

#[test]
fn a_continued_line_can_continue_a_word() {
    for (source, continues) in [("a\\\nb", true), ("a \\\nb", false)] {
        let script = parse(source);
        let words = first(&script, NodeKind::Command).children();
        assert_eq!(words[1].continues_word(words[0].range().end), continues, "{source}");
    }
}

#[test]
fn spaces_and_escapes_in_quotes_are_literal_text() {
    let script = parse(r#"a "\$x \y $B  ${C:-d}""#);
    let shown = |segment| match segment {
        Segment::Literal(text) => text,
        Segment::Word(word) => format!("<{}|{}>", word.parameter().name, word.parameter().suffix),
    };
    let segments = first(&script, NodeKind::Word(WordKind::DoubleQuoted)).segments();
    assert_eq!(segments.into_iter().map(shown).collect::<String>(), r"$x \y <B|>  <C|:-d>");
    assert_eq!(unescape_unquoted("\\$x\\ \\y\\\nz"), "$x yz");
}

#[test]
fn only_a_command_in_the_foreground_starts_the_script() {
    for (source, starts) in
        [("a && b > c", true), ("a; b", true), ("a &", false), ("(a)", false), ("a | b", false)]
    {
        assert_eq!(first(&parse(source), NodeKind::Command).starts_script(), starts, "{source}");
    }
}
