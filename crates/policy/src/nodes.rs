//! Reads the nodes of a policy or a test strictly: every key is known and every value has its type.

use std::path::Path;

use skillbridge_base::problem::{Location, Position, Problem};
use skillbridge_base::sandbox::Tier;
use skillbridge_base::words::{excerpt, nearest};
use skillbridge_base::yaml::{self, Node, Pair, Value};
use skillbridge_skill::Trust;

use super::origin::{Origin, Sourced};
use super::shape::{FORMAT_VERSION, MAX_COUNT, Shape};

pub type Parsed<T> = Result<T, Problem>;

/// A node, with the dotted name and the position of its key.
#[derive(Clone)]
pub struct Field<'a> {
    file: &'a Path,
    built_in: bool,
    name: String,
    position: Position,
    shape: Shape,
    pub node: &'a Node,
}

/// A map whose keys have been checked.
pub struct Section<'a> {
    field: Field<'a>,
    pairs: &'a [Pair],
}

/// Parses a file's YAML.
pub fn read(bytes: &[u8], file: &Path) -> Parsed<Node> {
    let source = yaml::decode_strictly(bytes).map_err(|error| error.problem("policy.invalid", file))?;
    yaml::parse_strictly(&source).map_err(|error| {
        let remedy = if error.message.contains("typographic") {
            "replace them with \" or '"
        } else if source.lines().any(|line| line.starts_with("requires: >")) {
            "put quotes around the value of `requires`"
        } else if source.contains('\u{a0}') {
            "it has no-break spaces, as text from a web page does: replace them with plain ones"
        } else {
            "indent with spaces, write each key once, and put quotes around globs that start with `*`"
        };
        Problem::new("policy.invalid", format!("not valid YAML: {}", error.message), remedy)
            .at(error.position.in_file(file))
    })
}

impl<'a> Field<'a> {
    /// Checks the keys of a whole file. `requires` and `version` are checked first, since a later release may have
    /// other keys.
    pub fn top(file: &'a Path, built_in: bool, node: &'a Node, shape: Shape) -> Parsed<Section<'a>> {
        let top = Self { file, built_in, name: String::new(), position: node.position, shape, node };
        if let Some(requires) = top.pairs()?.iter().find(|pair| pair.key == "requires") {
            top.child(requires).require_release()?;
        }
        let version = top.pairs()?.iter().find(|pair| pair.key == "version").map(|pair| top.child(pair));
        if let Some(version) = version.filter(|version| version.positive() != Ok(FORMAT_VERSION)) {
            let found = version.node.describe();
            let what = format!("is {found}, and this skillbridge reads version {FORMAT_VERSION}");
            return Err(version.invalid(&what, "upgrade skillbridge, or write `version: 1`"));
        }
        top.section()
    }

    fn require_release(&self) -> Parsed<()> {
        const OWN: &str = env!("CARGO_PKG_VERSION");
        let text = self.text()?;
        let oldest = text.trim_start_matches(">=").trim_start().trim_start_matches('v');
        let wanted = semver::Comparator::parse(&format!(">={oldest}"))
            .map_err(|_| self.expected("a release such as \">=0.1.0\""))?;
        if semver::Version::parse(OWN).is_ok_and(|own| wanted.matches(&own)) {
            return Ok(());
        }
        let message = format!("this policy needs skillbridge {oldest} or later, and this is {OWN}");
        Err(Problem::new("policy.upgrade_needed", message, "upgrade skillbridge")
            .at(self.position.in_file(self.file)))
    }

    fn child(&self, pair: &'a Pair) -> Self {
        let key = excerpt(&pair.key);
        let name = if self.name.is_empty() { key } else { format!("{}.{key}", self.name) };
        Self { name, position: pair.position, shape: self.shape.within(&pair.key), node: &pair.node, ..*self }
    }

    pub fn location(&self) -> Location {
        self.position.line_in(self.file)
    }

    pub fn origin(&self) -> Origin {
        let location = self.location();
        if self.built_in { Origin::BuiltIn(location) } else { Origin::File(location) }
    }

    pub fn set<T>(&self, value: T) -> Sourced<T> {
        Sourced { value, origin: self.origin() }
    }

    pub fn invalid(&self, what: &str, remedy: &str) -> Problem {
        let subject = if self.name.is_empty() { "the file".into() } else { format!("`{}`", self.name) };
        Problem::new("policy.invalid", format!("{subject} {what}"), remedy)
            .at(self.position.in_file(self.file))
    }

    pub fn expected(&self, kind: &str) -> Problem {
        self.invalid(&format!("must be {kind}, but is {}", self.node.describe()), &format!("write {kind}"))
    }

    /// A map with keys of the user's choosing.
    pub fn entries(&self) -> Parsed<Vec<(&'a str, Self)>> {
        Ok(self.pairs()?.iter().map(|pair| (pair.key.as_str(), self.child(pair))).collect())
    }

    pub fn section(&self) -> Parsed<Section<'a>> {
        let pairs = self.pairs()?;
        let keys: Vec<_> = self.shape.keys().iter().map(|key| key.name).collect();
        if let Some(pair) = pairs.iter().find(|pair| !keys.contains(&pair.key.as_str())) {
            let near = nearest(&pair.key, keys.iter().copied()).map_or("", |(near, _)| near);
            let message =
                format!("unknown key `{}`; the nearest valid key is `{near}`", self.child(pair).name);
            let problem = Problem::new("policy.invalid", message, format!("use one of: {}", keys.join(", ")));
            return Err(problem.at(pair.position.in_file(self.file)));
        }
        Ok(Section { field: self.clone(), pairs })
    }

    /// The keys of an item that is written as a map where a word would also do.
    pub(crate) fn long_form(&self) -> Parsed<Option<Section<'a>>> {
        matches!(self.node.value, Value::Map(_)).then(|| self.section()).transpose()
    }

    fn pairs(&self) -> Parsed<&'a [Pair]> {
        match &self.node.value {
            Value::Map(pairs) => Ok(pairs),
            Value::Null => Ok(&[]),
            _ => Err(self.expected("a map of keys and values")),
        }
    }

    /// A key without items is an error: it could mean everything or nothing.
    pub fn items(&self) -> Parsed<Vec<Self>> {
        match &self.node.value {
            Value::List(items) => {
                let shape = self.shape.within("");
                Ok(items
                    .iter()
                    .map(|node| Self { node, position: node.position, shape, ..self.clone() })
                    .collect())
            }
            _ => Err(self.expected("a list such as `[a, b]` or `[]`")),
        }
    }

    pub fn boolean(&self) -> Parsed<bool> {
        self.node.boolean().ok_or_else(|| self.expected("true or false"))
    }

    pub fn text(&self) -> Parsed<String> {
        let text = self.node.scalar().map(str::trim).filter(|text| !text.is_empty());
        text.map(str::to_owned).ok_or_else(|| self.expected("text (`~` alone needs quotes)"))
    }

    pub fn texts(&self) -> Parsed<Vec<String>> {
        self.items()?.iter().map(Self::text).collect()
    }

    pub fn trust(&self) -> Parsed<Trust> {
        self.node.scalar().and_then(Trust::parse).ok_or_else(|| self.expected(Trust::CHOICES))
    }

    pub fn tier(&self) -> Parsed<Tier> {
        let tier = self.node.scalar().map(yaml::unquote).and_then(Tier::native);
        tier.ok_or_else(|| self.expected("landlock or namespaces"))
    }

    pub fn port(&self) -> Parsed<u16> {
        let number = self.node.scalar().and_then(|text| text.trim().parse().ok());
        number.filter(|number| *number > 0).ok_or_else(|| self.expected("a port from 1 to 65535"))
    }

    pub fn positive(&self) -> Parsed<u64> {
        let number = self.node.scalar().and_then(|text| text.trim().replace('_', "").parse().ok());
        number
            .filter(|number| (1..=MAX_COUNT).contains(number))
            .ok_or_else(|| self.expected("a whole number from 1 to 2^40"))
    }
}

impl<'a> Section<'a> {
    pub fn field(&self) -> &Field<'a> {
        &self.field
    }

    pub fn value<T>(&self, key: &str, read: impl FnOnce(&Field<'a>) -> Parsed<T>) -> Parsed<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.pairs.iter().find(|pair| pair.key == key).map(|pair| self.field.child(pair))
    }

    pub(crate) fn optional<T>(
        &self,
        key: &str,
        read: impl Fn(&Field<'a>) -> Parsed<T>,
    ) -> Parsed<Option<Sourced<T>>> {
        self.get(key).map(|field| Ok(field.set(read(&field)?))).transpose()
    }

    pub fn required(&self, key: &str) -> Parsed<Field<'a>> {
        self.get(key).ok_or_else(|| self.field.invalid(&format!("has no `{key}`"), &format!("add `{key}`")))
    }

    pub fn list<T>(&self, key: &str, read: impl Fn(&Field<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.get(key).map_or(Ok(Vec::new()), |field| field.items()?.iter().map(read).collect())
    }

    /// An absent section is an empty one.
    pub fn section(&self, key: &str) -> Parsed<Self> {
        self.get(key).map_or(Ok(Self { field: self.field.clone(), pairs: &[] }), |field| field.section())
    }
}
