//! Parses the written form of a phrase.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillbridge_base::words::excerpt;

use super::classes::Class;
use super::phrase::{Choice, Part};
use super::words::{Pause, Vocabulary, Word};

const MAX_GAP: usize = 60;
const MAX_DEPTH: usize = 16;
const MAX_WEIGHT: usize = 20_000;

/// Compiles phrases, and the terms that they name.
pub(crate) struct Compiler<'a> {
    vocabulary: &'a mut Vocabulary,
    written: &'a BTreeMap<String, String>,
    terms: BTreeMap<&'a str, Arc<Choice>>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(vocabulary: &'a mut Vocabulary, terms: &'a BTreeMap<String, String>) -> Self {
        Self { vocabulary, written: terms, terms: BTreeMap::new() }
    }

    pub(crate) fn phrase(&mut self, text: &str) -> Result<Arc<Choice>, String> {
        self.whole(text, 0).map_err(|why| format!("the phrase `{}` {why}", excerpt(text.trim())))
    }

    fn whole(&mut self, mut text: &str, depth: usize) -> Result<Arc<Choice>, String> {
        let choice = self.choice(&mut text, depth)?;
        if text.is_empty() { Ok(choice) } else { Err("has a `)` without a `(`".into()) }
    }

    fn choice(&mut self, text: &mut &str, depth: usize) -> Result<Arc<Choice>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("nests more than {MAX_DEPTH} deep, or has a term that includes itself"));
        }
        let mut alternatives = Vec::new();
        loop {
            let mut parts = Vec::new();
            while !matches!(peek(text), None | Some('|' | ')')) {
                self.item(text, depth, &mut parts)?;
            }
            if parts.is_empty() {
                return Err("has an empty alternative".into());
            }
            alternatives.push(parts);
            if !take(text, '|') {
                break;
            }
        }
        let choice = Choice::new(alternatives);
        if choice.weight > MAX_WEIGHT {
            return Err(format!("has more than {MAX_WEIGHT} words once its terms are written out"));
        }
        Ok(Arc::new(choice))
    }

    fn item(&mut self, text: &mut &str, depth: usize, parts: &mut Vec<Part>) -> Result<(), String> {
        if take(text, '~') {
            let far = take(text, '~');
            let most = run(text, |c| c.is_ascii_digit()).parse().ok().filter(|most| *most <= MAX_GAP);
            let most = most.ok_or_else(|| format!("needs a number of words up to {MAX_GAP} after `~`"))?;
            parts.push(Part::Gap(most, (!far).then_some(Pause::Block)));
            return Ok(());
        }
        for (mark, when_doubled) in [('^', Pause::Block), ('$', Pause::Colon)] {
            if take(text, mark) {
                parts.push(Part::Pause(if take(text, mark) { when_doubled } else { Pause::Comma }));
                return Ok(());
            }
        }
        let (negated, start) = (take(text, '!'), parts.len());
        self.atom(text, depth, parts)?;
        if take(text, '?') || negated {
            let whole = match parts.split_off(start).as_slice() {
                [only] => Box::new(only.clone()),
                several => Box::new(Part::Choice(Arc::new(Choice::new(vec![several.to_vec()])))),
            };
            parts.push(if negated { Part::Not(whole) } else { Part::Optional(whole) });
        }
        Ok(())
    }

    fn atom(&mut self, text: &mut &str, depth: usize, parts: &mut Vec<Part>) -> Result<(), String> {
        if take(text, '(') {
            parts.push(Part::Choice(self.choice(text, depth + 1)?));
            return if take(text, ')') { Ok(()) } else { Err("has a `(` without a `)`".into()) };
        }
        if take(text, '{') {
            let name = run(text, |c| c != '}');
            if !take(text, '}') {
                return Err("has a `{` without a `}`".into());
            }
            parts.push(self.term(name, depth)?);
            return Ok(());
        }
        let stem = run(text, |c| {
            !c.is_whitespace()
                && !matches!(c, '|' | '(' | ')' | '{' | '}' | '[' | ']' | '?' | '~' | '^' | '$' | '!')
        });
        let start = parts.len();
        self.vocabulary.learn(stem, parts);
        if parts.len() == start {
            return Err(format!(
                "has `{}` where a word should be",
                excerpt(if stem.is_empty() { text } else { stem })
            ));
        }
        let Some(rest) = text.strip_prefix('[') else { return Ok(()) };
        let (endings, rest) = rest.split_once(']').ok_or("has a `[` without a `]`")?;
        *text = rest;
        let mut forms = vec![parts.split_off(start)];
        for ending in endings.split('|') {
            let mut form = Vec::new();
            self.vocabulary.learn(&[stem, ending.trim()].concat(), &mut form);
            forms.push(form);
        }
        parts.push(Part::Choice(Arc::new(Choice::new(forms))));
        Ok(())
    }

    fn term(&mut self, name: &str, depth: usize) -> Result<Part, String> {
        if let Some(name) = name.strip_prefix('@') {
            let class = Class::NAMED.iter().find(|(known, _)| *known == name);
            let known = || Class::NAMED.map(|(name, _)| name).join(", ");
            return class
                .map(|(_, class)| Part::Word(Word::of(*class)))
                .ok_or_else(|| format!("names the class `{}`; there are {}", excerpt(name), known()));
        }
        if let Some(choice) = self.terms.get(name) {
            return Ok(Part::Choice(choice.clone()));
        }
        let (name, text) = self
            .written
            .get_key_value(name)
            .ok_or_else(|| format!("names `{}`, which is not under `terms`", excerpt(name)))?;
        let choice = self.whole(text, depth + 1)?;
        self.terms.insert(name, choice.clone());
        Ok(Part::Choice(choice))
    }
}

fn peek(text: &mut &str) -> Option<char> {
    *text = text.trim_start();
    text.chars().next()
}

fn take(text: &mut &str, mark: char) -> bool {
    text.strip_prefix(mark).map(|rest| *text = rest).is_some()
}

fn run<'a>(text: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let (run, rest) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    *text = rest;
    run
}
