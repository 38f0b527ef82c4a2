//! A command's options and operands.

use skillbridge_base::text::part;

use crate::code::Value;

pub(super) struct Arguments {
    /// Each option's name without its dashes, and its value if it takes one.
    options: Vec<(String, Value)>,
    pub(super) operands: Vec<Value>,
    /// Whether the last option lacks its value, as when a sentence only names the option.
    lacks_last_value: bool,
}

impl Arguments {
    /// `valued` lists the options, short and long, that take a value.
    pub(super) fn parse(words: &[Value], valued: &[&str]) -> Self {
        let (mut options, mut operands) = (Vec::new(), Vec::new());
        let (mut words, mut lacks_last_value) = (words.iter(), false);
        let mut given = |value: Option<&Value>| {
            lacks_last_value = value.is_none();
            value.cloned().unwrap_or_default()
        };
        while let Some(word) = words.next() {
            let text = word.first();
            let from = |offset: usize| word.map_texts(|text| Some(part(text, offset..).into()));
            if text == "--" {
                operands.extend(words.by_ref().cloned());
            } else if let Some(long) = text.strip_prefix("--") {
                options.push(match long.split_once('=') {
                    Some((name, _)) => (name.into(), from(name.len() + 3)),
                    None if valued.contains(&long) => (long.into(), given(words.next())),
                    None => (long.into(), Value::default()),
                });
            } else if text.len() > 1 && text.starts_with('-') {
                for (offset, letter) in text.char_indices().skip(1).take(32) {
                    let (name, next) = (letter.to_string(), offset + letter.len_utf8());
                    if !valued.contains(&name.as_str()) {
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
        Self { options, operands, lacks_last_value }
    }

    /// Whether one of these options is present, together with its value.
    pub(super) fn has_with_value(&self, names: &[&str]) -> bool {
        self.options
            .iter()
            .rev()
            .skip(self.lacks_last_value.into())
            .any(|(name, _)| names.contains(&name.as_str()))
    }

    pub(super) fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        self.options.iter().filter(move |(name, _)| names.contains(&name.as_str())).map(|(_, value)| value)
    }

    pub(super) fn has(&self, names: &[&str]) -> bool {
        self.values(names).next().is_some()
    }
}
