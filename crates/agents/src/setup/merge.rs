//! Merges entries into a configuration file, and keeps its other keys, order, comments and layout.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value};
use toml_edit::visit::Visit;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike};

use super::formats::{BLOCK_ON_FAILURE, PLUGINS, SERVER};

#[derive(Debug, thiserror::Error)]
pub(super) enum MergeError {
    #[error("{0}")]
    Syntax(String),
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("it has `{0}` twice")]
    DuplicateKey(String),
    #[error("`{0}` is not {1}")]
    WrongType(String, &'static str),
    #[error("it already has a server `{SERVER}`, at a URL")]
    RemoteServer,
}

/// The user's value for this key is never replaced.
const KEPT: &str = "version";
const OTHER_TRANSPORTS: [&str; 2] = ["url", "httpUrl"];

/// Objects are merged. In a list of hooks, ours replaces the one that an earlier `setup` wrote. Any other value is
/// replaced.
pub(super) fn json(old: &str, new: &Map<String, Value>) -> Result<String, MergeError> {
    let (mark, old) = old.strip_prefix('\u{feff}').map_or(("", old), |rest| ("\u{feff}", rest));
    // Agents accept comments, but not these other extensions of JSON.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(old, &options).map_err(|error| MergeError::Syntax(error.to_string()))?;
    merge_object(&root.object_value_or_create().ok_or(MergeError::NotAnObject)?, new, false)?;
    Ok(format!("{mark}{root}"))
}

fn merge_object(object: &CstObject, new: &Map<String, Value>, is_hooks: bool) -> Result<(), MergeError> {
    for (key, value) in new {
        // With a duplicate key, an agent would use the last value and this parser would edit the first.
        let names =
            object.properties().into_iter().filter_map(|property| property.name()?.decoded_value().ok());
        if names.filter(|name| name == key).count() > 1 {
            return Err(MergeError::DuplicateKey(key.clone()));
        }
        let Some(old) = object.get(key).filter(|old| old.value().is_some()) else {
            object.append(key, input(value));
            continue;
        };
        let held = old.value().and_then(|old| old.to_serde_value()).unwrap_or_default();
        match value {
            _ if held == *value || key == KEPT => {}
            _ if key == SERVER && OTHER_TRANSPORTS.iter().any(|url| held.get(url).is_some()) => {
                return Err(MergeError::RemoteServer);
            }
            _ if held.is_null() => old.set_value(input(value)),
            Value::Object(members) => {
                merge_object(
                    &old.object_value().ok_or_else(|| MergeError::WrongType(key.clone(), "an object"))?,
                    members,
                    key == "hooks",
                )?;
            }
            Value::Array(hooks) if is_hooks || key == PLUGINS => {
                let list = old.array_value().ok_or_else(|| MergeError::WrongType(key.clone(), "a list"))?;
                merge_hooks(&list, hooks);
            }
            _ => old.set_value(input(value)),
        }
    }
    Ok(())
}

fn merge_hooks(list: &CstArray, hooks: &[Value]) {
    for hook in hooks {
        remove_earlier(list, hook);
    }
    let kept: Vec<_> = list.elements().iter().filter_map(CstNode::to_serde_value).collect();
    for hook in hooks.iter().filter(|hook| !kept.contains(hook)) {
        list.append(input(hook));
    }
}

/// Removes our earlier hook, if it is a plain command and sees no tool that the new one does not. Anything else was
/// written by the user.
fn remove_earlier(hooks: &CstArray, new: &Value) {
    let words = |hook: &Value| {
        let command = hook.get("command").or(hook.pointer("/hooks/0/command"))?.as_str()?;
        let command = command.strip_prefix(BLOCK_ON_FAILURE).unwrap_or(command);
        shlex::split(command).filter(|_| !command.contains([';', '&', '|', '<', '>', '`', '\n']))
    };
    let is_ours = |hook: &CstNode| match (
        hook.to_serde_value().as_ref().and_then(words).as_deref(),
        words(new).as_deref(),
    ) {
        (Some([program, command, ..]), Some([own, ..])) => {
            command == "hook" && (program == own || program.trim_end_matches(".exe").ends_with("skillbridge"))
        }
        _ => false,
    };
    let tools = |hook: &Value| {
        Vec::from_iter(skillbridge_base::json::text(hook, "/matcher").split('|').map(String::from))
    };
    for element in hooks.elements() {
        let old = element.to_serde_value().unwrap_or_default();
        if old == *new || !tools(&old).iter().all(|tool| tools(new).contains(tool)) {
            continue;
        }
        let inner =
            element.as_object().and_then(|group| group.array_value("hooks")).map(|inner| inner.elements());
        match inner {
            Some(inner) if inner.is_empty() || !inner.iter().all(is_ours) => {
                inner.into_iter().filter(is_ours).for_each(CstNode::remove)
            }
            _ if is_ours(&element) => element.remove(),
            _ => {}
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// Every text beneath one key of a TOML document.
pub(crate) fn toml_texts(document: &str, key: &str) -> Vec<String> {
    let item = document.parse::<DocumentMut>().ok().and_then(|mut document| document.remove(key));
    item.map(|item| texts_in(&item)).unwrap_or_default()
}

fn texts_in(item: &Item) -> Vec<String> {
    struct Texts(Vec<String>);
    impl Visit<'_> for Texts {
        fn visit_string(&mut self, text: &toml_edit::Formatted<String>) {
            self.0.push(text.value().clone());
        }
    }
    let mut texts = Texts(Vec::new());
    texts.visit_item(item);
    texts.0
}

/// In a list of hooks, ours replace each group that has only the command that an earlier `setup` wrote.
fn merge_toml_hooks(table: &mut dyn TableLike, key: &str, groups: &[Value]) -> Result<(), MergeError> {
    let old = table.remove(key).filter(|old| old.as_array().is_none_or(|list| !list.is_empty()));
    let old = old.map_or(Ok(ArrayOfTables::new()), Item::into_array_of_tables);
    let mut list = old.map_err(|_| MergeError::WrongType(key.into(), "a list of tables"))?;
    list.retain(|group| {
        let texts = group.get("hooks").map(texts_in).unwrap_or_default();
        let commands = Vec::from_iter(texts.iter().filter(|text| *text != "command"));
        !matches!(commands.as_slice(), [only] if only.starts_with(BLOCK_ON_FAILURE) && only.contains(" hook "))
    });
    for group in groups.iter().filter_map(Value::as_object) {
        let mut own = Table::new();
        merge_table(&mut own, group)?;
        list.push(own);
    }
    table.insert(key, Item::ArrayOfTables(list));
    Ok(())
}

/// `new` has no null and no fraction. A number that the user has set is kept.
pub(super) fn toml(old: &str, new: &Map<String, Value>) -> Result<String, MergeError> {
    let mut document: DocumentMut =
        old.parse().map_err(|error: toml_edit::TomlError| MergeError::Syntax(error.message().into()))?;
    merge_table(document.as_table_mut(), new)?;
    let text = document.to_string();
    Ok(if old.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text })
}

fn merge_table(table: &mut dyn TableLike, new: &Map<String, Value>) -> Result<(), MergeError> {
    for (key, value) in new {
        let value = match value {
            Value::Object(members) => {
                if key == SERVER && table.get(key).is_some_and(|server| server.get("url").is_some()) {
                    return Err(MergeError::RemoteServer);
                }
                if !table.contains_key(key) {
                    let mut inner = Table::new();
                    inner.set_implicit(true);
                    table.insert(key, Item::Table(inner));
                }
                let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
                merge_table(inner.ok_or_else(|| MergeError::WrongType(key.clone(), "a table"))?, members)?;
                continue;
            }
            Value::Array(groups) if groups.iter().any(Value::is_object) => {
                merge_toml_hooks(table, key, groups)?;
                continue;
            }
            Value::Bool(switch) => (*switch).into(),
            Value::Array(items) => toml_edit::Value::from_iter(items.iter().filter_map(Value::as_str)),
            Value::Number(number) if !table.contains_key(key) => number.as_i64().unwrap_or_default().into(),
            Value::Number(_) => continue,
            other => other.as_str().unwrap_or_default().into(),
        };
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => *old = value.decorated(" ", old.decor().suffix().cloned().unwrap_or_default()),
            None => _ = table.insert(key, Item::Value(value)),
        }
    }
    Ok(())
}
