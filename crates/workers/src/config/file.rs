//! Reads one agents.toml.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use skillbridge_base::agents::canonical_name;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{did_you_mean, excerpt, one_line};
use skillbridge_base::{files, places, text};
use toml_edit::{Document, Item};

use super::{Config, Definition, Protocol};
use crate::coordinator::Mode;

const MAX_BYTES: u64 = 1 << 20;
const INVALID: &str = "worker.invalid_config";
const AGENT_KEYS: &[&str] = &[
    "protocol", "command", "fallback_commands", "cwd", "env", "session_meta", "revivable", "idle_unload_sec",
    "print_timeout", "stall_timeout_sec",
];

type Parsed<T> = Result<T, Problem>;

/// A value, with the keys that lead to it.
struct Field<'a> {
    source: &'a Source<'a>,
    path: String,
    key: &'a str,
    span: Option<Range<usize>>,
    item: &'a Item,
}

struct Source<'a> {
    file: &'a Path,
    text: &'a str,
    /// False for Agent Bridge's file, where an unknown key may belong to a later version and is only a warning.
    is_ours: bool,
}

impl Source<'_> {
    fn problem(&self, span: Option<Range<usize>>, message: String, remedy: &str) -> Problem {
        let position = text::position(self.text, span.map_or(0, |span| span.start));
        Problem::new(INVALID, message, remedy).at(position.in_file(self.file))
    }
}

impl Config {
    pub(super) fn read(&mut self, file: &Path, is_ours: bool) -> Parsed<()> {
        let unreadable =
            |error| Problem::new(INVALID, format!("cannot read it: {error}"), "mend or remove it").at(file);
        let Some(bytes) = files::read_state_or_config(file, MAX_BYTES).map_err(unreadable)? else {
            return Ok(());
        };
        let without_comments = |text: &str| Some(all_text(Document::parse(text).ok()?.as_item()));
        let text =
            text::decode_strictly(&bytes, without_comments).map_err(|error| error.problem(INVALID, file))?;
        let source = Source { file, text: &text, is_ours };
        let document = Document::parse(&*text).map_err(|error| {
            source.problem(error.span(), format!("it is not TOML: {}", one_line(error.message())), "mend it")
        })?;
        let top =
            Field { source: &source, path: String::new(), key: "", span: None, item: document.as_item() };
        for section in self.members(&top, &["agents", "env", "coordinator", "quota", "server"])? {
            match section.key {
                "agents" => section.members()?.iter().try_for_each(|agent| self.read_agent(agent))?,
                "env" => self.read_env(&section)?,
                "coordinator" => self.read_coordinator(&section)?,
                "quota" => self.read_quota(&section)?,
                _ => self.ignore(&section, "the server ends with its input, or at a signal"),
            }
        }
        Ok(())
    }

    fn read_agent(&mut self, agent: &Field) -> Parsed<()> {
        let name = canonical_name(agent.key);
        let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !(is_valid && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric())) {
            return Err(agent.expected("named with up to 64 letters, digits, `-`, `_` and `.`"));
        }
        let mut definition = self.agents.remove(&name).unwrap_or_else(|| Definition::new(&name));
        let mut fallbacks = None;
        for field in self.members(agent, AGENT_KEYS)? {
            match field.key {
                "protocol" => definition.protocol = field.protocol()?,
                "command" => {
                    (definition.command, definition.is_built_in) =
                        (field.command(field.item.as_value())?, false);
                    definition.fallbacks.clear();
                }
                "fallback_commands" => {
                    let all = field.item.as_array().ok_or_else(|| field.expected("a list of commands"))?;
                    fallbacks = Some(all.iter().map(|one| field.command(Some(one))).collect::<Parsed<_>>()?);
                }
                "cwd" => self.ignore(&field, "a worker starts in its task's folder"),
                "env" => definition.env.extend(field.variables()?),
                "session_meta" => {
                    let members = field.members()?;
                    definition.session_meta =
                        members.iter().map(|one| (one.key.into(), json(one.item))).collect();
                }
                "revivable" => definition.is_revivable = field.boolean()?,
                "idle_unload_sec" => {
                    definition.idle_unload = Some(field.seconds()?).filter(|time| !time.is_zero())
                }
                "stall_timeout_sec" => {
                    definition.stall_timeout = Some(field.seconds()?).filter(|time| !time.is_zero())
                }
                _ => definition.print_timeout = field.text()?.into(),
            }
        }
        definition.fallbacks = fallbacks.unwrap_or(definition.fallbacks);
        if definition.command.is_empty() {
            return Err(agent.expected("given a `command`"));
        }
        self.agents.insert(name, definition);
        Ok(())
    }

    fn read_env(&mut self, section: &Field) -> Parsed<()> {
        for field in self.members(section, &["set", "inherit", "discover_proxy", "proxy"])? {
            match field.key {
                "set" => self.env.extend(field.variables()?),
                "proxy" if !field.members()?.is_empty() => {
                    self.ignore(&field, "a worker reaches its hosts through the gateway alone");
                }
                "inherit" if field.item.as_array().is_none_or(|names| !names.is_empty()) => {
                    self.ignore(
                        &field,
                        "a worker inherits what `env` and `secrets` name in its policy entry",
                    );
                }
                "discover_proxy" if field.boolean()? => {
                    self.ignore(&field, "a worker reaches its hosts through the gateway alone");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_coordinator(&mut self, section: &Field) -> Parsed<()> {
        for field in self.members(section, &["mode", "instructions"])? {
            if field.key == "mode" {
                self.coordinator.mode =
                    Some(Mode::named(field.text()?).ok_or_else(|| field.expected(Mode::ALL))?);
            } else {
                self.coordinator.instructions = Some(field.text()?.trim().into());
            }
        }
        Ok(())
    }

    fn read_quota(&mut self, section: &Field) -> Parsed<()> {
        for field in self.members(section, &["enabled", "timeout_sec", "cache_sec", "experimental"])? {
            match field.key {
                "enabled" => self.quota.is_enabled = field.boolean()?,
                "timeout_sec" => self.quota.timeout = field.seconds()?,
                "cache_sec" => self.quota.cache = field.seconds()?,
                _ if field.boolean()? => self.ignore(&field, "it would mean reading an agent's credentials"),
                _ => {}
            }
        }
        Ok(())
    }

    /// The members of a table that have one of these keys. Any other key is reported.
    fn members<'a>(&mut self, table: &Field<'a>, keys: &[&str]) -> Parsed<Vec<Field<'a>>> {
        let (known, unknown): (Vec<_>, _) =
            table.members()?.into_iter().partition(|field| keys.contains(&field.key));
        for field in unknown {
            let remedy = did_you_mean(field.key, keys.iter().copied())
                .unwrap_or_else(|| format!("the keys here are {}", keys.join(", ")));
            let problem =
                field.source.problem(field.span, format!("`{}` is not a known key", field.path), &remedy);
            if field.source.is_ours {
                return Err(problem);
            }
            self.notices.push(problem.with_code("worker.ignored_key"));
        }
        Ok(known)
    }

    fn ignore(&mut self, field: &Field, why: &str) {
        let message = format!("`{}` has no effect: {why}", field.path);
        let problem = field.source.problem(field.span.clone(), message, "you can remove it");
        self.notices.push(problem.with_code("worker.ignored_key"));
    }
}

impl<'a> Field<'a> {
    /// The value is not quoted, since it may be a secret.
    fn expected(&self, what: &str) -> Problem {
        self.source.problem(self.span.clone(), format!("`{}` must be {what}", self.path), "mend it")
    }

    fn members(&self) -> Parsed<Vec<Field<'a>>> {
        let table = self.item.as_table_like().ok_or_else(|| self.expected("a table"))?;
        let dot = if self.path.is_empty() { "" } else { "." };
        let member = |(key, item)| Field {
            source: self.source,
            path: format!("{}{dot}{}", self.path, excerpt(key)),
            key,
            span: table.key(key).and_then(toml_edit::Key::span),
            item,
        };
        Ok(table.iter().map(member).collect())
    }

    fn text(&self) -> Parsed<&'a str> {
        self.item
            .as_str()
            .filter(|text| !text.contains('\0'))
            .ok_or_else(|| self.expected("a text in quotes"))
    }

    fn boolean(&self) -> Parsed<bool> {
        self.item.as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    fn seconds(&self) -> Parsed<Duration> {
        let seconds = json(self.item).as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds.ok_or_else(|| self.expected("a number of seconds"))
    }

    fn protocol(&self) -> Parsed<Protocol> {
        serde_json::from_value(self.text()?.to_lowercase().into())
            .map_err(|_| self.expected("acp, agy or codex"))
    }

    /// A relative program path is refused, since any cloned repository could supply that program.
    fn command(&self, value: Option<&toml_edit::Value>) -> Parsed<Vec<String>> {
        let word = |word: &toml_edit::Value| {
            let word = word.as_str().filter(|word| !word.contains('\0'))?;
            let in_home = word.strip_prefix("~/").zip(places::home()).map(|(rest, home)| home.join(rest));
            Some(in_home.map_or(word.into(), |path| path.to_string_lossy().into_owned()))
        };
        let words: Option<Vec<_>> = value.and_then(|value| value.as_array()?.iter().map(word).collect());
        match words.as_deref() {
            Some([program, ..]) if program.contains('/') && Path::new(program).is_relative() => {
                Err(self.expected("a program on PATH or an absolute path, and its arguments"))
            }
            Some(words @ [program, ..]) if !program.trim().is_empty() => Ok(words.into()),
            _ => Err(self.expected(r#"a program and its arguments, such as ["my-agent", "acp"]"#)),
        }
    }

    fn variables(&self) -> Parsed<BTreeMap<String, String>> {
        let variable = |field: Field| match json(field.item) {
            _ if field.key.is_empty() || field.key.contains(['=', '\0']) => {
                Err(field.expected("a variable's name"))
            }
            value @ (Value::Bool(_) | Value::Number(_)) => Ok((field.key.into(), value.to_string())),
            _ => Ok((field.key.into(), field.text()?.into())),
        };
        self.members()?.into_iter().map(variable).collect()
    }
}

/// The TOML parser limits the depth, so this recursion is bounded.
fn json(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return Value::Object(table.iter().map(|(key, item)| (key.into(), json(item))).collect());
    }
    match item.clone().into_value() {
        Ok(toml_edit::Value::Array(items)) => items.into_iter().map(|value| json(&value.into())).collect(),
        Ok(toml_edit::Value::String(text)) => text.into_value().into(),
        Ok(toml_edit::Value::Integer(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Float(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Boolean(boolean)) => boolean.into_value().into(),
        Ok(toml_edit::Value::Datetime(time)) => time.into_value().to_string().into(),
        _ => Value::Null,
    }
}

/// Every key and string of a TOML item, in one text.
fn all_text(item: &toml_edit::Item) -> String {
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, item)| key.to_owned() + &all_text(item)).collect();
    }
    match item.as_array() {
        Some(items) => items.iter().map(|value| all_text(&value.clone().into())).collect(),
        None => item.as_str().unwrap_or_default().into(),
    }
}
