//! JSON, TOML, YAML and INI as one kind of tree, whose every key knows its line.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use super::files::{Files, Lines, Text};
use super::model::Evidence;
use super::syntax::ini;
use crate::base::problem::Position;
use crate::base::yaml::{self, Node, Pair, Value};

pub(super) struct Document {
    pub(super) source: Text,
    node: Node,
}

/// A value of a document.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    source: &'a Text,
    node: &'a Node,
    /// That of its key.
    pub(super) line: u32,
}

impl Document {
    /// By its extension. `None` if it is absent, or after a warning.
    pub(super) fn read(files: &Files, path: &str) -> Option<Self> {
        let source = files.text(path)?;
        let (text, lines) = (&source.text, Lines::of(&source.text));
        let parsed = match path.rsplit('.').next() {
            Some("toml") => match toml_edit::Document::parse(text.as_str()) {
                Ok(document) => Ok(lines.of_toml(document.as_item())),
                Err(error) => Err((
                    lines.position(error.span().map_or(0, |span| span.start)).line,
                    format!("not valid TOML: {}", error.message()),
                )),
            },
            // npm takes no comments, and TypeScript does.
            Some("json") => {
                let strict = path
                    .ends_with("package.json")
                    .then(|| serde_json::from_str::<serde::de::IgnoredAny>(text).err())
                    .flatten();
                match (strict, jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())) {
                    (Some(error), _) => Err((
                        error.line().max(1).try_into().unwrap_or(u32::MAX),
                        format!("not valid JSON: {error}"),
                    )),
                    (_, Ok(parsed)) => {
                        Ok(parsed.value.as_ref().map_or(node(Value::Null), |value| lines.of_json(value)))
                    }
                    (_, Err(error)) => Err((
                        lines.position(error.range().start).line,
                        format!("not valid JSON: {}", error.kind()),
                    )),
                }
            }
            Some("ini" | "cfg") => ini::parse(text).map_err(|fault| (fault.line, fault.why)),
            _ => yaml::parse(text)
                .map_err(|error| (error.position.line, format!("not valid YAML: {}", error.message))),
        };
        let node = parsed.map_err(|(line, why)| files.malformed(path, line, &why)).ok()?;
        if !matches!(node.value, Value::Map(_) | Value::Null) {
            files.malformed(path, 1, "it must be a map of keys and values");
            return None;
        }
        Some(Self { source, node })
    }

    pub(super) fn top(&self) -> At<'_> {
        At { source: &self.source, node: &self.node, line: 1 }
    }

    pub(super) fn get(&self, keys: &str) -> Option<At<'_>> {
        self.top().get(keys)
    }
}

impl<'a> At<'a> {
    /// The keys have dots between them.
    pub(super) fn get(self, keys: &str) -> Option<Self> {
        keys.split('.')
            .try_fold(self, |at, key| at.entries().filter(|(own, _)| *own == key).last().map(|(_, at)| at))
    }

    pub(super) fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let pairs = if let Value::Map(pairs) = &self.node.value { pairs.as_slice() } else { &[] };
        pairs
            .iter()
            .map(move |pair| (pair.key.as_str(), Self { node: &pair.node, line: pair.position.line, ..self }))
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let items = if let Value::List(items) = &self.node.value { items.as_slice() } else { &[] };
        items.iter().map(move |node| Self { node, line: node.position.line.max(self.line), ..self })
    }

    pub(super) fn text(self) -> Option<&'a str> {
        self.node.scalar()
    }

    /// One text, a list of them, or a map's keys.
    pub(super) fn names(self) -> Vec<&'a str> {
        self.text()
            .into_iter()
            .chain(self.items().filter_map(Self::text))
            .chain(self.entries().map(|(key, _)| key))
            .collect()
    }

    pub(super) fn evidence(self) -> Evidence {
        self.source.at(self.line)
    }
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
