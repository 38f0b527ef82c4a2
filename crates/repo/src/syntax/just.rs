//! Parses justfiles, since just does not export its own parser. Of an expression only the strings and
//! brackets are recognised, because that grammar grows with each release of just.

use super::{Rule, SyntaxError, command};

/// A token outside the brackets of one logical line.
#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text,
    /// Everything from this bracket to the one that closes it.
    Group(char),
    Define,
    Sign(char),
}

struct Parser<'a> {
    rest: &'a str,
    line: u32,
}

/// The recipes that need no argument, each with its aliases.
pub(crate) fn parse(text: &str) -> Result<Vec<Rule>, SyntaxError> {
    use Token::{Define, Group, Name, Sign};
    let (mut parser, mut rules, mut aliases) = (Parser { rest: text, line: 1 }, Vec::new(), Vec::new());
    while !parser.rest.is_empty() {
        let (line, is_indented) = (parser.line, parser.rest.starts_with([' ', '\t']));
        let tokens = parser.logical_line()?;
        let colon = tokens.iter().position(|token| *token == Sign(':'));
        match (tokens.as_slice(), colon) {
            ([], _) => {}
            _ if is_indented => return Err(fault(line, "this line is indented, and belongs to no recipe")),
            ([Group('[')], _) => {}
            ([Name("alias"), Name(alias), Define, Name(recipe)], _) => aliases.push((*recipe, *alias)),
            ([Name(_), .., last], _) if tokens.contains(&Define) && *last != Define => {}
            ([Name(keyword), _, ..], None) if matches!(*keyword, "set" | "unexport" | "import" | "mod") => {}
            ([Name(name), ..] | [Sign('@'), Name(name), ..], Some(colon)) => {
                let head = tokens.iter().take(colon).skip_while(|token| **token == Sign('@')).skip(1);
                let recipe = parser.body();
                if !needs_argument(head.copied().collect()) {
                    rules.push(Rule { names: vec![(*name).into()], line, recipe });
                }
            }
            _ => return Err(fault(line, "this is no recipe, assignment or setting")),
        }
    }
    aliases.sort_unstable();
    for rule in &mut rules {
        let own = rule.names.concat();
        let later = aliases.iter().skip(aliases.partition_point(|(recipe, _)| *recipe < own.as_str()));
        rule.names.extend(later.take_while(|(recipe, _)| *recipe == own).map(|(_, alias)| (*alias).into()));
    }
    Ok(rules)
}

/// No required parameter may follow an optional one, so the first decides.
fn needs_argument(mut parameters: Vec<Token>) -> bool {
    parameters.retain(|token| *token != Token::Sign('$') && *token != Token::Sign('+'));
    !matches!(parameters.as_slice(), [] | [Token::Sign('*'), ..] | [_, Token::Sign('='), ..])
}

fn fault(line: u32, why: &str) -> SyntaxError {
    SyntaxError { line, why: format!("not a valid justfile: {why}") }
}

impl<'a> Parser<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.line += u32::try_from(taken.matches('\n').count()).unwrap_or(0);
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, holds: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !holds(c)).unwrap_or(self.rest.len()))
    }

    /// A logical line continues after a backslash, and within a string or brackets.
    fn logical_line(&mut self) -> Result<Vec<Token<'a>>, SyntaxError> {
        let (mut tokens, mut open) = (Vec::new(), Vec::new());
        while let Some(first) = self.rest.chars().next() {
            let is_outside = open.is_empty();
            if first == '\n' && is_outside {
                self.take(1);
                break;
            }
            if let Some(token) = self.token(first, &mut open)?
                && is_outside
            {
                tokens.push(token);
            }
        }
        open.pop().map_or(Ok(tokens), |(opener, line)| {
            Err(fault(line, &format!("this `{opener}` is never closed")))
        })
    }

    /// Consumes the token that starts with `first`. `open` holds the open brackets, each with its line.
    fn token(&mut self, first: char, open: &mut Vec<(char, u32)>) -> Result<Option<Token<'a>>, SyntaxError> {
        let line = self.line;
        match first {
            '\'' | '"' | '`' => return self.string(first).map(Some),
            'a'..='z' | 'A'..='Z' | '_' => {
                return Ok(Some(Token::Name(
                    self.take_while(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
                )));
            }
            ':' if self.rest.starts_with(":=") => {
                self.take(2);
                return Ok(Some(Token::Define));
            }
            _ => self.take(first.len_utf8()),
        };
        match first {
            ' ' | '\t' | '\n' => {}
            '#' => _ = self.take_while(|c| c != '\n'),
            '\\' => {
                self.take_while(|c| c == ' ' || c == '\t');
                self.take(1);
            }
            '(' | '[' | '{' => {
                open.push((first, line));
                return Ok(Some(Token::Group(first)));
            }
            ')' | ']' | '}' => {
                if !matches!(
                    (open.pop(), first),
                    (Some(('(', _)), ')') | (Some(('[', _)), ']') | (Some(('{', _)), '}')
                ) {
                    return Err(fault(line, &format!("this `{first}` closes nothing")));
                }
            }
            sign => return Ok(Some(Token::Sign(sign))),
        }
        Ok(None)
    }
    fn string(&mut self, quote: char) -> Result<Token<'a>, SyntaxError> {
        let line = self.line;
        let mark = self.take(if self.rest.starts_with(&quote.to_string().repeat(3)) { 3 } else { 1 });
        while !self.rest.starts_with(mark) {
            let escaped = usize::from(quote == '"' && self.rest.starts_with('\\'));
            let (at, last) = self
                .rest
                .char_indices()
                .nth(escaped)
                .ok_or_else(|| fault(line, "this string is never closed"))?;
            self.take(at + last.len_utf8());
        }
        self.take(mark.len());
        Ok(Token::Text)
    }

    fn body(&mut self) -> String {
        let mut recipe = String::new();
        while self.rest.starts_with([' ', '\t', '\n']) {
            // Interpolations mostly stand for optional arguments, and no shell could parse them.
            let mut parts = command(self.take_while(|c| c != '\n')).split("{{");
            recipe.extend(parts.next());
            for part in parts {
                recipe.push_str(part.split_once("}}").unwrap_or_default().1);
            }
            recipe.push('\n');
            self.take(1);
        }
        recipe
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_recipes_that_need_no_argument_are_rules() {
        let text = "set shell := [\n'a',\n]\nx := '''\nlint:\n'''\nalias t := b\nimport? 'a'\n\n[a, b('#')]\n\
                    @b $p=\"\\\":\" *q: (c 'x') # :=\n  -one\n\n  {{ a }}two\nc p:\nd +p:\ne \\\n  *p:\nset:";
        let found: Vec<_> = super::parse(text)
            .unwrap()
            .iter()
            .map(|rule| format!("{}@{}{:?}", rule.names.join("|"), rule.line, rule.recipe))
            .collect();
        assert_eq!(found, [r#"b|t@11"one\n\ntwo\n""#, r#"e@17"""#, r#"set@19"""#]);
        for (text, line) in [
            ("a:\nb c", 2),
            ("\n a:", 2),
            ("a:\nb := 'c\n\n", 2),
            ("\n[a\nb:", 2),
            ("a := (]", 1),
            ("a :=", 1),
        ] {
            assert_eq!(super::parse(text).unwrap_err().line, line, "{text}");
        }
    }
}
