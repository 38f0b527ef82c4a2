//! A command's options and operands.

use crate::base::text::part;
use crate::base::words::among;
use crate::scan::code::Value;

pub(super) struct Arguments {
    /// Each name without its dashes, with its value if it takes one.
    options: Vec<(String, Value)>,
    pub(super) operands: Vec<Value>,
    /// The last option lacks its value, as where a sentence only names it.
    is_cut_short: bool,
}

impl Arguments {
    /// `valued` lists the options, short and long, that take a value.
    pub(super) fn parse(words: &[Value], valued: &str) -> Self {
        let (mut options, mut operands) = (Vec::new(), Vec::new());
        let (mut words, mut is_cut_short) = (words.iter(), false);
        let mut given = |value: Option<&Value>| {
            is_cut_short = value.is_none();
            value.cloned().unwrap_or_default()
        };
        while let Some(word) = words.next() {
            let text = word.first();
            let from = |offset: usize| word.changed(|text| Some(part(text, offset..).into()));
            if text == "--" {
                operands.extend(words.by_ref().cloned());
            } else if let Some(long) = text.strip_prefix("--") {
                options.push(match long.split_once('=') {
                    Some((name, _)) => (name.into(), from(name.len() + 3)),
                    None if among(long, valued) => (long.into(), given(words.next())),
                    None => (long.into(), Value::default()),
                });
            } else if text.len() > 1 && text.starts_with('-') {
                for (offset, letter) in text.char_indices().skip(1).take(32) {
                    let (name, next) = (letter.to_string(), offset + letter.len_utf8());
                    if !among(&name, valued) {
                        options.push((name, Value::default()));
                        continue;
                    }
                    options.push((name, if next < text.len() { from(next) } else { given(words.next()) }));
                    break;
                }
            } else {
                operands.push(word.clone());
            }
        }
        Self { options, operands, is_cut_short }
    }

    /// Whether one of these options is there, and has its value.
    pub(super) fn has_whole(&self, names: &str) -> bool {
        self.options.iter().rev().skip(self.is_cut_short.into()).any(|(name, _)| among(name, names))
    }

    pub(super) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Value> {
        self.options.iter().filter(move |(name, _)| among(name, names)).map(|(_, value)| value)
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.values(names).next().is_some()
    }
}
