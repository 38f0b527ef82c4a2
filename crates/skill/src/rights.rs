//! The frontmatter keys by which a skill restricts itself.
//!
//! No restriction is ever dropped. A mistyped one is read as it was meant, or in its strictest sense, or the skill
//! is refused.

use std::collections::BTreeSet;

use serde::Serialize;
use skillbridge_base::glob::Globs;
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::words::{excerpt, squash};
use skillbridge_base::yaml::{Node, Pair, Value};

use super::Trust;
use super::fields::{self, flatten};
use super::frontmatter::Warnings;

const MISTYPED: &str = "permissions.mistyped";
const REFUSED: &str = "permissions.invalid";

/// Words that ask for execution in the list form of `permissions`.
const EXECUTION_WORDS: &[&str] = &["execute", "exec", "run", "script", "scripts", "shell", "bash"];

const NEGATIONS: &[&str] =
    &["no", "not", "never", "none", "false", "off", "deny", "denied", "disabled", "without"];

/// What a skill declares under `permissions`. These narrow or request, and never grant.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Permissions {
    /// Globs of the files that callers may read. Empty means all.
    pub read: Vec<String>,
    /// Globs of the paths that the skill would like to write.
    pub write: Vec<String>,
    /// Whether the skill would like to use the network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<bool>,
    /// `false` keeps the skill's scripts from running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execute: Option<bool>,
}

/// The gateway's own tools. An agent's tools, such as `Read` or `Bash(git:*)`, are not ours to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    ReadResource,
    RunScript,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadResource => "readResource",
            Self::RunScript => "runScript",
        }
    }

    /// The tools that a list names. Their names in MCP and the proxy, such as `skillbridge_run_script`, count too.
    fn named_in(items: &[String]) -> BTreeSet<Self> {
        let words = items.iter().flat_map(|item| {
            let name = item.split('(').next().unwrap_or_default();
            name.split([' ', ',', ':']).chain([name]).map(squash)
        });
        let tool = |word: String| {
            [Self::ReadResource, Self::RunScript].into_iter().find(|tool| {
                let name = squash(tool.name());
                word.ends_with(&format!("skillbridge{name}")) || is_near(&word, &name)
            })
        };
        words.filter_map(tool).collect()
    }
}

/// A restriction, with the line that makes it.
#[derive(Clone, Debug)]
pub struct Declared<T> {
    pub value: T,
    pub position: Position,
}

/// The restrictions in the form that the gate uses.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    pub allowed_tools: Option<Declared<BTreeSet<Tool>>>,
    pub denied_tools: Option<Declared<BTreeSet<Tool>>>,
    pub read: Option<Declared<Globs>>,
    pub execute: Option<Declared<bool>>,
    pub trust: Option<Declared<Trust>>,
    /// The position of the key that lets only a user activate the skill.
    pub not_for_models: Option<Position>,
}

/// The same keys in the form that the manifest shows.
#[derive(Default)]
pub(crate) struct ManifestFields {
    pub(crate) allowed_tools: Option<Vec<String>>,
    pub(crate) denied_tools: Option<Vec<String>>,
    pub(crate) permissions: Option<Permissions>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Permissions,
    AllowedTools,
    DeniedTools,
    Trust,
    NotForModels,
    Read,
    Write,
    Network,
    Execute,
}

const TOP_KEYS: &[(&str, Key)] = &[
    ("permissions", Key::Permissions),
    ("allowed-tools", Key::AllowedTools),
    ("denied-tools", Key::DeniedTools),
    ("disallowed-tools", Key::DeniedTools),
    ("trust", Key::Trust),
    ("disable-model-invocation", Key::NotForModels),
];
const PERMISSION_KEYS: &[(&str, Key)] =
    &[("read", Key::Read), ("write", Key::Write), ("network", Key::Network), ("execute", Key::Execute)];

fn is_execution_word(word: &str) -> bool {
    EXECUTION_WORDS.contains(&squash(word).as_str())
}

fn is_near(word: &str, name: &str) -> bool {
    let allowed = if name.len() >= 11 { 2 } else { 1 };
    word.len().abs_diff(name.len()) <= allowed && strsim::osa_distance(word, name) <= allowed
}

/// The key that was meant, and whether it was spelt in one of its accepted ways.
fn recognise(written: &str, keys: &[(&'static str, Key)]) -> Option<(&'static str, Key, bool)> {
    let word = squash(written);
    let word = if matches!(word.as_str(), "exec" | "execution" | "executable") { "execut" } else { &word };
    let exact = keys.iter().find(|(name, _)| squash(name) == word).map(|&(name, key)| (name, key, true));
    exact.or_else(|| {
        keys.iter().find(|(name, _)| is_near(word, &squash(name))).map(|&(name, key)| (name, key, false))
    })
}

pub(crate) fn is_security_key(written: &str) -> bool {
    recognise(written, TOP_KEYS).or_else(|| recognise(written, PERMISSION_KEYS)).is_some()
}

pub(crate) fn parse(pairs: &[Pair], notes: &mut Warnings) -> Result<(Rights, ManifestFields), Problem> {
    let mut reader =
        Reader { notes, rights: Rights::default(), shown: ManifestFields::default(), seen: BTreeSet::new() };
    for pair in pairs {
        reader.top_level(pair)?;
    }
    Ok((reader.rights, reader.shown))
}

struct Reader<'a, 'b> {
    notes: &'a mut Warnings<'b>,
    rights: Rights,
    shown: ManifestFields,
    seen: BTreeSet<Key>,
}

impl Reader<'_, '_> {
    fn top_level(&mut self, pair: &Pair) -> Result<(), Problem> {
        let is_trust = || pair.node.scalar().and_then(Trust::parse).is_some();
        match recognise(&pair.key, TOP_KEYS) {
            // `rust: 1.80` is a letter away from `trust`.
            Some((_, Key::Trust, false)) if !is_trust() => Ok(()),
            Some((name, key, exact)) => self.read(pair, name, key, exact),
            // A child of `permissions` that has lost its indentation, or `permissions.execute`.
            None => match recognise(squash(&pair.key).trim_start_matches("permissions"), PERMISSION_KEYS) {
                Some((name, key, true)) => self.read(pair, &format!("permissions.{name}"), key, false),
                _ => self.misplaced(pair, 0),
            },
        }
    }

    /// A restriction that was indented into `metadata` or another map still restricts. Since the
    /// key may mean something else there, it counts only with a value that can mean nothing else.
    fn misplaced(&mut self, pair: &Pair, depth: usize) -> Result<(), Problem> {
        let names_our_tools = || !Tool::named_in(&fields::words(&pair.node)).is_empty();
        let is_trust = || pair.node.scalar().and_then(Trust::parse).is_some();
        let is_execute =
            squash(&pair.key).starts_with("exec") && recognise(&pair.key, PERMISSION_KEYS).is_some();
        match recognise(&pair.key, TOP_KEYS) {
            _ if is_execute && pair.node.boolean() == Some(false) => {
                self.read(pair, "permissions.execute", Key::Execute, false)
            }
            Some((name, key @ Key::Trust, true)) if is_trust() => self.read(pair, name, key, false),
            Some((name, key @ (Key::AllowedTools | Key::DeniedTools), true)) if names_our_tools() => {
                self.read(pair, name, key, false)
            }
            Some((name, key @ Key::NotForModels, true)) if pair.node.boolean() == Some(true) => {
                self.read(pair, name, key, false)
            }
            _ if depth < 2 => {
                fields::pairs(&pair.node).iter().try_for_each(|child| self.misplaced(child, depth + 1))
            }
            _ => Ok(()),
        }
    }

    fn read(&mut self, pair: &Pair, name: &str, key: Key, exact: bool) -> Result<(), Problem> {
        if !exact {
            self.mistyped(
                pair,
                &format!("was read as `{name}`"),
                &format!("write `{name}` in its proper place"),
            );
        }
        // Repeated denials add up. For any other repeated key, it is unclear which value holds.
        if !self.seen.insert(key) && !matches!(key, Key::DeniedTools | Key::NotForModels) {
            return Err(self.refuse(pair, &format!("repeats `{name}`"), "keep one of the two"));
        }
        match key {
            Key::Permissions => self.permissions(pair)?,
            Key::AllowedTools | Key::DeniedTools => self.tools(pair, key)?,
            Key::Trust => self.trust(pair),
            Key::NotForModels => {
                let is_off = pair.node.boolean() == Some(false) || matches!(pair.node.value, Value::Null);
                self.rights.not_for_models =
                    self.rights.not_for_models.or((!is_off).then_some(pair.position));
            }
            Key::Read => self.readable(pair)?,
            Key::Write => self.shown_permissions().write = fields::list(&pair.node),
            Key::Network => {
                self.shown_permissions().network = Some(pair.node.boolean().unwrap_or_else(|| {
                    fields::list(&pair.node).iter().any(|host| !host.eq_ignore_ascii_case("none"))
                }))
            }
            Key::Execute => self.executable(pair),
        }
        Ok(())
    }

    fn permissions(&mut self, pair: &Pair) -> Result<(), Problem> {
        self.shown_permissions();
        let nodes = match &pair.node.value {
            Value::Null => return Ok(()),
            Value::List(items) => items.as_slice(),
            _ => std::slice::from_ref(&pair.node),
        };
        if matches!(pair.node.value, Value::List(_)) && nodes.iter().all(|node| node.scalar().is_none()) {
            self.mistyped(pair, "is a list, and was read as a map", "remove the dashes or brackets");
        }
        for child in nodes.iter().flat_map(fields::pairs) {
            match recognise(&child.key, PERMISSION_KEYS).or_else(|| recognise(&child.key, TOP_KEYS)) {
                Some((name, key, exact)) => self.read(child, name, key, exact && key >= Key::Read)?,
                None if is_execution_word(&child.key) && child.node.boolean() == Some(false) => {
                    self.read(child, "execute", Key::Execute, false)?;
                }
                None => self.mistyped(
                    child, "is not a permission that skillbridge knows",
                    "use read, write, network or execute",
                ),
            }
            fields::pairs(&child.node).iter().try_for_each(|too_deep| self.misplaced(too_deep, 1))?;
        }

        self.permission_words(pair, nodes)
    }

    /// Some authors write `permissions` as a list of what the skill needs. Whatever the list leaves out is denied.
    fn permission_words(&mut self, pair: &Pair, nodes: &[Node]) -> Result<(), Problem> {
        let words: Vec<_> =
            nodes.iter().filter(|node| node.scalar().is_some()).flat_map(fields::words).collect();
        let keys = nodes.iter().flat_map(fields::pairs).map(|child| &child.key);
        let is_pair =
            |word: &String| word.split_once([':', '=', '：']).is_some_and(|(key, _)| is_security_key(key));
        if words.iter().chain(keys).any(is_pair) {
            return Err(self.refuse(
                pair,
                "is text, not a map",
                "put each `key: value` on an indented line, with a space after the colon",
            ));
        }
        if !words.is_empty() && self.rights.execute.is_none() {
            let negated = words.iter().any(|word| NEGATIONS.contains(&squash(word).as_str()));
            let execute = !negated && words.iter().any(|word| is_execution_word(word));
            self.mistyped(
                pair,
                &format!("is not a map, and was read as `execute: {execute}`"),
                "write `execute: true` or `execute: false` beneath it",
            );
            self.set_execute(execute, pair.position);
        }
        Ok(())
    }

    fn tools(&mut self, pair: &Pair, key: Key) -> Result<(), Problem> {
        if matches!(pair.node.value, Value::Map(_)) || pair.node.boolean().is_some() {
            return Err(self.refuse(
                pair,
                &format!("is {}, not a list", pair.node.describe()),
                "list the tools, as in `[readResource, runScript]`",
            ));
        }
        let names = fields::words(&pair.node);
        let mut tools = Tool::named_in(&names);
        let (rights, shown) = if key == Key::AllowedTools {
            (&mut self.rights.allowed_tools, &mut self.shown.allowed_tools)
        } else {
            if names.iter().any(|name| name == "*") {
                tools.extend([Tool::ReadResource, Tool::RunScript]);
            }
            (&mut self.rights.denied_tools, &mut self.shown.denied_tools)
        };
        if !tools.is_empty() {
            rights
                .get_or_insert(Declared { value: BTreeSet::new(), position: pair.position })
                .value
                .extend(tools);
        }
        shown.get_or_insert_default().extend(names);
        Ok(())
    }

    fn trust(&mut self, pair: &Pair) {
        let value = Trust::parse(&flatten(&pair.node)).unwrap_or_else(|| {
            let what =
                format!("is {}, which is no trust level, and was read as `untrusted`", pair.node.describe());
            self.mistyped(pair, &what, &format!("use {}", Trust::CHOICES));
            Trust::Untrusted
        });
        self.rights.trust = Some(Declared { value, position: pair.position });
    }

    fn readable(&mut self, pair: &Pair) -> Result<(), Problem> {
        let remedy = "list globs, as in `read: [\"references/**\"]`";
        let patterns = match (pair.node.boolean(), &pair.node.value) {
            (_, Value::Map(_)) => return Err(self.refuse(pair, "is a map, not a list of globs", remedy)),
            (Some(all), _) => {
                self.mistyped(
                    pair,
                    if all { "was read as every file" } else { "was read as no file but SKILL.md" },
                    remedy,
                );
                vec![if all { "**" } else { "SKILL.md" }.to_owned()]
            }
            (None, _) => fields::list(&pair.node),
        };
        self.shown_permissions().read.clone_from(&patterns);
        if !patterns.is_empty() {
            let value = Globs::relative(patterns)
                .map_err(|why| self.refuse(pair, &format!("cannot be used: {why}"), remedy))?;
            self.rights.read = Some(Declared { value, position: pair.position });
        }
        Ok(())
    }

    fn executable(&mut self, pair: &Pair) {
        let execute = pair.node.boolean().unwrap_or(false);
        if !matches!(pair.node.value, Value::Bool(_)) {
            let what = format!("is {}, not a YAML boolean, and was read as {execute}", pair.node.describe());
            self.mistyped(pair, &what, "write `true` or `false`, without quotes");
        }
        self.set_execute(execute, pair.position);
    }

    fn set_execute(&mut self, value: bool, position: Position) {
        self.shown_permissions().execute = Some(value);
        self.rights.execute = Some(Declared { value, position });
    }

    fn shown_permissions(&mut self) -> &mut Permissions {
        self.shown.permissions.get_or_insert_default()
    }

    fn mistyped(&mut self, pair: &Pair, what: &str, remedy: &str) {
        self.notes.warn(MISTYPED, pair.position, &format!("`{}` {what}", excerpt(&pair.key)), remedy);
    }

    fn refuse(&self, pair: &Pair, what: &str, remedy: &str) -> Problem {
        self.notes.problem(REFUSED, pair.position, &format!("`{}` {what}", excerpt(&pair.key)), remedy)
    }
}
