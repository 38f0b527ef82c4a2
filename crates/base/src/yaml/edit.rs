//! Writes YAML, and edits it in place so that comments and layout are kept.

use serde_json::Value as Json;

use super::{Node, Pair, Value, parse};
use crate::text::{self, part};

/// A double-quoted scalar. Every JSON string is also a YAML string.
pub fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}

/// `["a", "b"]`.
pub fn flow_list(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", "))
}

/// `{ key: "value" }`. The keys must need no quotes.
pub fn flow_map(map: &Json) -> String {
    let members: Vec<_> =
        map.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}")).collect();
    format!("{{ {} }}", members.join(", "))
}

/// Inserts maps at the start of the list at `section.key`, and creates that list if need be.
///
/// Returns `None` unless the result reads back as the old document plus exactly these items.
pub fn prepend_to_list(document: &str, section: &str, key: &str, items: &[Json]) -> Option<String> {
    let (mark, body) = document.strip_prefix('\u{feff}').map_or(("", document), |body| ("\u{feff}", body));
    let text = text::unix_lines(body);
    let top = parse(&text).ok()?;
    let edited = Insertion { text: &text, items }.apply(&top, section, key)?;

    let split = |node: &Node| {
        let mut rest = node.to_json().as_object().cloned().unwrap_or_default();
        let list = rest.remove(section).and_then(|section| section.get(key)?.as_array().cloned());
        (rest, list.unwrap_or_default())
    };
    let (old_rest, old_items) = split(&top);
    if split(&parse(&edited).ok()?) != (old_rest, [items, &old_items].concat()) {
        return None;
    }
    Some(mark.to_owned() + &if body.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

/// Sets `section.key` to a map of scalars and lists, and keeps the comments of the value that it replaces.
///
/// Returns `None` unless the result reads back as the old document with exactly this change.
pub fn set_member(document: &str, section: &str, key: &str, value: &Json) -> Option<String> {
    let (mark, body) = document.strip_prefix('\u{feff}').map_or(("", document), |body| ("\u{feff}", body));
    let text = text::unix_lines(body);
    let top = parse(&text).ok()?;
    let insertion = Insertion { text: &text, items: &[] };
    let block = |indent: usize, comments: &[&str]| {
        let margin = " ".repeat(indent);
        let members = value.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}"));
        let lines = comments.iter().map(|comment| (*comment).to_owned()).chain(members);
        format!(
            "\n{margin}{}:{}",
            quoted(key),
            lines.map(|line| format!("\n{margin}  {line}")).collect::<String>()
        )
    };
    let indent_of = |line: &str| line.len() - line.trim_start().len();
    let edited = match member(&top, section) {
        None => format!("{}\n{section}:{}\n", text.trim_end(), block(2, &[])).trim_start().into(),
        Some(outer) => match (member(&outer.node, key), &outer.node.value) {
            (Some(old), _) => {
                let (start, line) = insertion.line_of(old)?;
                let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
                let later = text::lines(&text).filter(|(offset, _)| *offset > start);
                let inner = later.take_while(|(_, own)| is_blank(own) || indent_of(own) > indent_of(line));
                let (last, last_line) =
                    inner.filter(|(_, own)| !is_blank(own)).last().unwrap_or((start, line));
                let end = last + last_line.len();
                let comments =
                    part(&text, start..end).lines().filter_map(|own| own.get(own.find(" #")? + 1..));
                let new = block(indent_of(line), &comments.collect::<Vec<_>>());
                [part(&text, ..start), part(&new, 1..), part(&text, end..)].concat()
            }
            (None, Value::Map(others)) if let Some(first) = others.first() => {
                insertion.beneath(outer, &block(indent_of(insertion.line_of(first)?.1), &[]))?
            }
            (None, _) => insertion.beneath(outer, &block(2, &[]))?,
        },
    };
    let mut expected = top.to_json().as_object().cloned().unwrap_or_default();
    let mut members = expected.get(section).and_then(Json::as_object).cloned().unwrap_or_default();
    members.insert(key.into(), value.clone());
    expected.insert(section.into(), members.into());
    (parse(&edited).ok()?.to_json() == Json::Object(expected))
        .then(|| mark.to_owned() + &if body.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

struct Insertion<'a> {
    text: &'a str,
    items: &'a [Json],
}

impl Insertion<'_> {
    fn apply(&self, top: &Node, section: &str, key: &str) -> Option<String> {
        let new_list = || format!("\n  {key}:{}", self.block_items(4));
        let Some(outer) = member(top, section) else {
            return Some(format!("{}\n{section}:{}\n", self.text.trim_end(), new_list()).trim_start().into());
        };
        let Some(list) = member(&outer.node, key) else { return self.beneath(outer, &new_list()) };
        let (start, line) = self.line_of(list)?;
        if !matches!(&list.node.value, Value::List(old) if !old.is_empty()) {
            return self.beneath(list, &self.block_items(line.len() - line.trim_start().len() + 2));
        }
        if let Some(bracket) = line.split('#').next()?.find('[') {
            let (before, after) = self.text.split_at(start + bracket + 1);
            let new: String = self.items.iter().map(|item| flow_map(item) + ", ").collect();
            return Some([before, &new, after].concat());
        }
        let first_item =
            part(self.text, start..).lines().skip(1).find(|line| line.trim_start().starts_with('-'))?;
        self.beneath(list, &self.block_items(first_item.find('-')?))
    }

    /// Each item on a new line.
    fn block_items(&self, indent: usize) -> String {
        self.items.iter().map(|item| format!("\n{}- {}", " ".repeat(indent), flow_map(item))).collect()
    }

    /// The line of a key, with the offset at which that line starts.
    fn line_of(&self, pair: &Pair) -> Option<(usize, &str)> {
        text::lines(self.text).nth((pair.position.line as usize).saturating_sub(1))
    }

    /// Puts lines beneath a key, replacing any empty value such as `[]`.
    fn beneath(&self, pair: &Pair, lines: &str) -> Option<String> {
        let (start, line) = self.line_of(pair)?;
        let (key, rest) = line.split_at(line.find(':')? + 1);
        let comment = rest.find(" #").map_or("", |offset| part(rest, offset..));
        Some([part(self.text, ..start), key, comment, lines, part(self.text, start + line.len()..)].concat())
    }
}

fn member<'a>(node: &'a Node, key: &str) -> Option<&'a Pair> {
    let Value::Map(pairs) = &node.value else { return None };
    pairs.iter().find(|pair| pair.key == key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_member_is_set_in_every_block_layout_and_comments_stay() {
        let edit =
            |old| set_member(old, "skills", "a: b", &json!({ "hosts": ["x.invalid"], "listen": [80] }));
        for old in [
            "# keep\n",
            "skills: # keep\nversion: 1\n",
            "skills: {} # keep\n",
            "skills:\n    other: { trust: local } # keep\n",
            "skills:\n  \"a: b\": { trust: local } # keep\n  other: {}\n",
            "skills:\n  \"a: b\":\n    # keep\n    read:\n    - x\n\n# next\nversion: 1\n",
            "\u{feff}version: 1 # keep\r\n",
        ] {
            let edited = edit(old).expect(old);
            assert!(edited.contains("# keep") && edited.contains("listen: [80]"), "{edited}");
        }
        assert_eq!(edit("skills: { other: {} }"), None);
    }

    #[test]
    fn items_are_added_to_every_layout_and_comments_stay() {
        let edit = |old| prepend_to_list(old, "lint", "waivers", &[json!({ "skill": "a: \"x\"\n#" })]);
        for old in [
            "# keep\n",
            "version: 1 # keep",
            "lint: # keep\nscripts: { enabled: true }\n",
            "lint: {} # keep\n",
            "lint:\n    waivers: [] # keep\n",
            "lint:\n  waivers:\n  # keep\n  - skill: b\n    rule: r\nversion: 1\n",
            "lint: { waivers: [{ skill: b }] } # keep\n",
        ] {
            let edited = edit(old).expect(old);
            assert!(edited.contains("# keep") && edited.contains(r#"{ skill: "a: \"x\"\n#" }"#), "{edited}");
        }
        assert!(edit("\u{feff}a: 1\r\n").unwrap().starts_with("\u{feff}a: 1\r\nlint:\r\n"));
        assert_eq!(edit("{ version: 1 }"), None);
    }
}
