//! Reads one agents.toml.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use toml_edit::{Document, Item};

use super::{Config, Definition, Protocol};
use crate::base::problem::Problem;
use crate::base::words::{among, did_you_mean, excerpt, one_line};
use crate::base::{files, places, text};
use crate::policy::worker_name;
use crate::workers::coordinator::Mode;

const MAX_BYTES: u64 = 1 << 20;
const INVALID: &str = "worker.invalid_config";
const AGENT_KEYS: &str = "protocol command fallback_commands cwd env session_meta revivable idle_unload_sec \
                          print_timeout stall_timeout_sec";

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
    /// Agent Bridge's file may have keys of a later version of it.
    is_ours: bool,
}

impl Source<'_> {
    fn problem(&self, span: Option<Range<usize>>, message: String, remedy: &str) -> Problem {
        let position = text::position(self.text, span.map_or(0, |span| span.start));
        Problem::new(INVALID, message, remedy).at(position.in_file(self.file))
    }
}

impl Config {
    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    pub(super) fn read(&mut self, file: &Path, is_ours: bool) -> Parsed<()> {
        let unreadable =
            |error| Problem::new(INVALID, format!("cannot read it: {error}"), "mend or remove it").at(file);
        let Some(bytes) = files::read_if_there(file, MAX_BYTES).map_err(unreadable)? else { return Ok(()) };
        let decoded = text::decode(&bytes).text;
        let text = text::unix_lines(&decoded);
        let source = Source { file, text: &text, is_ours };
        let document = Document::parse(&*text).map_err(|error| {
            source.problem(error.span(), format!("it is not TOML: {}", one_line(error.message())), "mend it")
        })?;
        let top =
            Field { source: &source, path: String::new(), key: "", span: None, item: document.as_item() };
        for section in self.members(&top, "agents env coordinator quota server")? {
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
        let name = worker_name(agent.key);
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !(is_plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric())) {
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
                "revivable" => definition.is_revivable = field.switch()?,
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
        for field in self.members(section, "set inherit discover_proxy proxy")? {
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
                "discover_proxy" if field.switch()? => {
                    self.ignore(&field, "a worker reaches its hosts through the gateway alone");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_coordinator(&mut self, section: &Field) -> Parsed<()> {
        for field in self.members(section, "mode instructions")? {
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
        for field in self.members(section, "enabled timeout_sec cache_sec experimental")? {
            match field.key {
                "enabled" => self.quota.is_enabled = field.switch()?,
                "timeout_sec" => self.quota.timeout = field.seconds()?,
                "cache_sec" => self.quota.cache = field.seconds()?,
                _ if field.switch()? => self.ignore(&field, "it would mean reading an agent's credentials"),
                _ => {}
            }
        }
        Ok(())
    }

    /// Those with one of these keys.
    fn members<'a>(&mut self, table: &Field<'a>, keys: &str) -> Parsed<Vec<Field<'a>>> {
        let (known, unknown): (Vec<_>, _) =
            table.members()?.into_iter().partition(|field| among(field.key, keys));
        for field in unknown {
            let remedy = did_you_mean(field.key, keys.split(' '))
                .unwrap_or_else(|| format!("the keys here are {}", keys.replace(' ', ", ")));
            let problem =
                field.source.problem(field.span, format!("`{}` is not a known key", field.path), &remedy);
            if field.source.is_ours {
                return Err(problem);
            }
            self.notices.push(Problem { code: "worker.ignored_key", ..problem });
        }
        Ok(known)
    }

    fn ignore(&mut self, field: &Field, why: &str) {
        let message = format!("`{}` has no effect: {why}", field.path);
        let problem = field.source.problem(field.span.clone(), message, "you can remove it");
        self.notices.push(Problem { code: "worker.ignored_key", ..problem });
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

    fn switch(&self) -> Parsed<bool> {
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

    /// A program that is named relative to the working directory would be one of any cloned repository.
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

/// The parser bounds the depth.
fn json(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return Value::Object(table.iter().map(|(key, item)| (key.into(), json(item))).collect());
    }
    match item.clone().into_value() {
        Ok(toml_edit::Value::Array(items)) => items.into_iter().map(|value| json(&value.into())).collect(),
        Ok(toml_edit::Value::String(text)) => text.into_value().into(),
        Ok(toml_edit::Value::Integer(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Float(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Boolean(switch)) => switch.into_value().into(),
        Ok(toml_edit::Value::Datetime(time)) => time.into_value().to_string().into(),
        _ => Value::Null,
    }
}
