//! Reads JSON, TOML, YAML and INI into one kind of tree, in which every key has its line.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use skillbridge_base::problem::Position;
use skillbridge_base::yaml::{self, Node, Pair, Value};

use super::files::{Files, Lines, Text};
use super::model::Evidence;
use super::syntax::{SyntaxError, ini};

pub(crate) struct Document {
    pub(crate) source: Text,
    node: Node,
}

/// A value of a document.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    source: &'a Text,
    node: &'a Node,
    /// The line of the value's key.
    pub(crate) line: u32,
}

impl Document {
    /// Chooses the format by the extension. `None` if the file is absent, or malformed, which is warned about.
    pub(crate) fn read(files: &Files, path: &str) -> Option<Self> {
        let source = files.text(path)?;
        let parsed = match path.rsplit('.').next() {
            Some("toml") => parse_toml(&source.text),
            // npm accepts no comments, and TypeScript does.
            Some("json") => parse_json(&source.text, !path.ends_with("package.json")),
            Some("ini" | "cfg") => ini::parse(&source.text),
            _ => yaml::parse(&source.text).map_err(|error| SyntaxError {
                line: error.position.line,
                why: format!("not valid YAML: {}", error.message),
            }),
        };
        let node = parsed.map_err(|fault| files.malformed(path, fault.line, &fault.why)).ok()?;
        if !matches!(node.value, Value::Map(_) | Value::Null) {
            files.malformed(path, 1, "it must be a map of keys and values");
            return None;
        }
        Some(Self { source, node })
    }

    pub(crate) fn top(&self) -> Entry<'_> {
        Entry { source: &self.source, node: &self.node, line: 1 }
    }

    pub(crate) fn get(&self, keys: &str) -> Option<Entry<'_>> {
        self.top().get(keys)
    }
}

impl<'a> Entry<'a> {
    /// Looks up a dotted path of keys.
    pub(crate) fn get(self, keys: &str) -> Option<Self> {
        keys.split('.')
            .try_fold(self, |at, key| at.entries().filter(|(own, _)| *own == key).last().map(|(_, at)| at))
    }

    pub(crate) fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let pairs = if let Value::Map(pairs) = &self.node.value { pairs.as_slice() } else { &[] };
        pairs
            .iter()
            .map(move |pair| (pair.key.as_str(), Self { node: &pair.node, line: pair.position.line, ..self }))
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let items = if let Value::List(items) = &self.node.value { items.as_slice() } else { &[] };
        items.iter().map(move |node| Self { node, line: node.position.line.max(self.line), ..self })
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        self.node.scalar()
    }

    /// The value as a list of names: one text, a list of texts, or a map's keys.
    pub(crate) fn names(self) -> Vec<&'a str> {
        self.text()
            .into_iter()
            .chain(self.items().filter_map(Self::text))
            .chain(self.entries().map(|(key, _)| key))
            .collect()
    }

    pub(crate) fn evidence(self) -> Evidence {
        self.source.at(self.line)
    }
}

fn parse_toml(text: &str) -> Result<Node, SyntaxError> {
    let lines = Lines::of(text);
    let document = toml_edit::Document::parse(text).map_err(|error| SyntaxError {
        line: lines.position(error.span().map_or(0, |span| span.start)).line,
        why: format!("not valid TOML: {}", error.message()),
    })?;
    Ok(lines.of_toml(document.as_item()))
}

fn parse_json(text: &str, is_lenient: bool) -> Result<Node, SyntaxError> {
    if !is_lenient && let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
        let line = error.line().max(1).try_into().unwrap_or(u32::MAX);
        return Err(SyntaxError { line, why: format!("not valid JSON: {error}") });
    }
    let lines = Lines::of(text);
    let parsed =
        jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).map_err(|error| {
            SyntaxError {
                line: lines.position(error.range().start).line,
                why: format!("not valid JSON: {}", error.kind()),
            }
        })?;
    Ok(parsed.value.as_ref().map_or(node(Value::Null), |value| lines.of_json(value)))
}
fn node(value: Value) -> Node {
    Node { value, position: Position::START }
}

impl Lines {
    fn of_json(&self, value: &ast::Value) -> Node {
        let pair = |member: &ast::ObjectProp| Pair {
            key: member.name.as_str().into(),
            position: self.position(member.start()),
            node: self.of_json(&member.value),
        };
        node(match value {
            ast::Value::Object(object) => Value::Map(object.properties.iter().map(pair).collect()),
            ast::Value::Array(array) => {
                Value::List(array.elements.iter().map(|item| self.of_json(item)).collect())
            }
            ast::Value::StringLit(text) => Value::Text(text.value.to_string()),
            ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
            _ => Value::Null,
        })
    }

    fn of_toml(&self, item: &toml_edit::Item) -> Node {
        if let Some(table) = item.as_table_like() {
            let position = |key: &str| {
                self.position(table.key(key).and_then(|key| key.span()).map_or(0, |span| span.start))
            };
            return node(Value::Map(
                table
                    .iter()
                    .map(|(key, item)| Pair {
                        key: key.into(),
                        position: position(key),
                        node: self.of_toml(item),
                    })
                    .collect(),
            ));
        }
        let texts = item.as_array().map(|items| {
            items.iter().filter_map(|item| Some(node(Value::Text(item.as_str()?.into())))).collect()
        });
        node(
            texts
                .map(Value::List)
                .or(item.as_str().map(|text| Value::Text(text.into())))
                .or(item.as_bool().map(Value::Bool))
                .unwrap_or(Value::Null),
        )
    }
}
