//! Reads the nodes of a policy file strictly: every key is known and every value has its type.

use std::path::Path;

use super::origin::{Origin, Set};
use crate::base::problem::{Location, Position, Problem};
use crate::base::words::{excerpt, nearest};
use crate::base::yaml::{Node, Pair, Value};

pub(super) type Parsed<T> = Result<T, Problem>;

/// A node, with the dotted name and the position of its key.
#[derive(Clone)]
pub(super) struct Field<'a> {
    file: &'a Path,
    built_in: bool,
    name: String,
    position: Position,
    pub(super) node: &'a Node,
}

/// A map whose keys have been checked.
pub(super) struct Section<'a> {
    field: Field<'a>,
    pairs: &'a [Pair],
}

impl<'a> Field<'a> {
    pub(super) fn top(file: &'a Path, built_in: bool, node: &'a Node) -> Self {
        Self { file, built_in, name: String::new(), position: node.position, node }
    }

    fn child(&self, pair: &'a Pair) -> Self {
        let key = excerpt(&pair.key);
        let name = if self.name.is_empty() { key } else { format!("{}.{key}", self.name) };
        Self { name, position: pair.position, node: &pair.node, ..*self }
    }

    pub(super) fn origin(&self) -> Origin {
        let location = Location { column: None, ..self.position.in_file(self.file) };
        if self.built_in { Origin::BuiltIn(location) } else { Origin::File(location) }
    }

    pub(super) fn set<T>(&self, value: T) -> Set<T> {
        Set { value, origin: self.origin() }
    }

    pub(super) fn invalid(&self, what: &str, remedy: &str) -> Problem {
        let subject = if self.name.is_empty() { "the policy".into() } else { format!("`{}`", self.name) };
        Problem::new("policy.invalid", format!("{subject} {what}"), remedy)
            .at(self.position.in_file(self.file))
    }

    pub(super) fn expected(&self, kind: &str) -> Problem {
        self.invalid(
            &format!("must be {kind}, but is {}", self.node.describe()),
            &format!("write {kind}, or remove the key"),
        )
    }

    /// A map with keys of the user's choosing.
    pub(super) fn entries(&self) -> Parsed<Vec<(&'a str, Self)>> {
        Ok(self.pairs()?.iter().map(|pair| (pair.key.as_str(), self.child(pair))).collect())
    }

    pub(super) fn section(&self, keys: &[&str]) -> Parsed<Section<'a>> {
        let pairs = self.pairs()?;
        if let Some(pair) = pairs.iter().find(|pair| !keys.contains(&pair.key.as_str())) {
            let near = nearest(&pair.key, keys.iter().copied()).map_or("", |(near, _)| near);
            let message =
                format!("unknown key `{}`; the nearest valid key is `{near}`", self.child(pair).name);
            let problem = Problem::new("policy.invalid", message, format!("use one of: {}", keys.join(", ")));
            return Err(problem.at(pair.position.in_file(self.file)));
        }
        Ok(Section { field: self.clone(), pairs })
    }

    fn pairs(&self) -> Parsed<&'a [Pair]> {
        match &self.node.value {
            Value::Map(pairs) => Ok(pairs),
            Value::Null => Ok(&[]),
            _ => Err(self.expected("a map of keys and values")),
        }
    }

    /// A key without items is an error: it could mean everything or nothing.
    pub(super) fn items(&self) -> Parsed<Vec<Self>> {
        match &self.node.value {
            Value::List(items) => {
                Ok(items.iter().map(|node| Self { node, position: node.position, ..self.clone() }).collect())
            }
            _ => Err(self.expected("a list such as `[a, b]` or `[]`")),
        }
    }

    pub(super) fn boolean(&self) -> Parsed<bool> {
        self.node.boolean().ok_or_else(|| self.expected("true or false"))
    }

    pub(super) fn text(&self) -> Parsed<String> {
        let text = self.node.scalar().map(str::trim).filter(|text| !text.is_empty());
        text.map(str::to_owned).ok_or_else(|| self.expected("text (`~` alone needs quotes)"))
    }

    pub(super) fn texts(&self) -> Parsed<Vec<String>> {
        self.items()?.iter().map(Self::text).collect()
    }

    /// Within Cedar's `Long`, with room to turn megabytes into bytes.
    pub(super) fn positive(&self) -> Parsed<u64> {
        let number = self.node.scalar().and_then(|text| text.trim().replace('_', "").parse().ok());
        number
            .filter(|number| (1..=1 << 40).contains(number))
            .ok_or_else(|| self.expected("a whole number from 1 to 2^40"))
    }
}

impl<'a> Section<'a> {
    pub(super) fn get(&self, key: &str) -> Option<Field<'a>> {
        self.pairs.iter().find(|pair| pair.key == key).map(|pair| self.field.child(pair))
    }

    pub(super) fn optional<T>(
        &self,
        key: &str,
        read: impl Fn(&Field<'a>) -> Parsed<T>,
    ) -> Parsed<Option<Set<T>>> {
        self.get(key).map(|field| Ok(field.set(read(&field)?))).transpose()
    }

    pub(super) fn required(&self, key: &str) -> Parsed<Field<'a>> {
        self.get(key).ok_or_else(|| self.field.invalid(&format!("has no `{key}`"), &format!("add `{key}`")))
    }

    pub(super) fn list<T>(&self, key: &str, read: impl Fn(&Field<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.get(key).map_or(Ok(Vec::new()), |field| field.items()?.iter().map(read).collect())
    }

    /// An absent section is an empty one.
    pub(super) fn section(&self, key: &str, keys: &[&str]) -> Parsed<Self> {
        self.get(key).map_or(Ok(Self { field: self.field.clone(), pairs: &[] }), |field| field.section(keys))
    }
}
