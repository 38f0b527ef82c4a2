//! Reads an agent's settings, in JSON or TOML, and takes the secrets out of them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, json, text, yaml};
use skillbridge_runtime::Error;

pub(crate) const MAX_BYTES: u64 = 64 << 20;
const WITHHELD: &str = "withheld-by-skillbridge";

/// A model provider of Codex's or OpenCode's settings.
#[derive(Default)]
pub(crate) struct Provider {
    pub(crate) id: String,
    pub(crate) url: Option<String>,
    /// The variable from which the agent takes its key.
    pub(crate) variable: Option<String>,
    /// The key, if the settings hold it. The copy names `variable` in its place.
    pub(crate) key: Option<String>,
}

fn invalid(file: &Path, why: impl std::fmt::Display) -> Error {
    let why = skillbridge_base::words::excerpt(why.to_string().lines().next().unwrap_or_default());
    Error::Usage(
        Problem::new("guard.settings", format!("cannot read the agent's settings: {why}"), "mend the file")
            .at(file),
    )
}

fn bytes_of(file: &Path) -> Result<Vec<u8>, Error> {
    Ok(files::read_state_or_config(file, MAX_BYTES)
        .map_err(|error| invalid(file, error))?
        .unwrap_or_default())
}

/// A file that is missing or empty is an empty map.
pub(crate) fn read(file: &Path) -> Result<Value, Error> {
    parse(&bytes_of(file)?, file).map_err(|why| invalid(file, why))
}

pub(crate) fn parse(bytes: &[u8], file: &Path) -> Result<Value, String> {
    let text = text::decode(bytes).text;
    let value: Value = if is_toml(file) {
        toml_edit::de::from_str(&text).map_err(|error| error.to_string())?
    } else {
        jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|error| error.to_string())?
    };
    Ok(if value.is_null() { json!({}) } else { value })
}

pub(crate) fn to_text(settings: &Value, file: &Path) -> std::io::Result<String> {
    if is_toml(file) {
        toml_edit::ser::to_string_pretty(settings).map_err(std::io::Error::other)
    } else {
        Ok(format!("{settings:#}\n"))
    }
}

fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "toml")
}

/// The `NAME=value` lines of a file.
pub(crate) fn variables_in(file: &Path) -> Result<BTreeMap<String, String>, Error> {
    let bytes = bytes_of(file)?;
    let text = text::decode(&bytes).text;
    let pairs = text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    let value = |text: &str| yaml::unquote(text.split(" #").next().unwrap_or_default().trim()).to_owned();
    Ok(pairs.map(|(name, text)| (name.trim().into(), value(text))).collect())
}

/// The name in OpenCode's `{env:NAME}`.
pub(crate) fn variable_named_by(text: &str) -> Option<&str> {
    text.strip_prefix("{env:")?.strip_suffix('}')
}

fn variable_for(provider: &str) -> String {
    format!("MODEL_KEY_{}", provider.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

pub(crate) fn providers_in(settings: &Value) -> Vec<Provider> {
    let all = |pointer| json::at(settings, pointer).as_object().into_iter().flatten();
    let text = |value: &Value, pointer| json::at(value, pointer).as_str().map(str::to_owned);
    let of_codex = all("/model_providers").map(|(id, own)| {
        let key = text(own, "/experimental_bearer_token");
        let variable = key.as_ref().map(|_| variable_for(id)).or(text(own, "/env_key"));
        Provider { id: id.clone(), url: text(own, "/base_url"), variable, key }
    });
    let of_opencode = all("/provider").map(|(id, own)| {
        let given = text(own, "/options/apiKey");
        let named = given.as_deref().and_then(variable_named_by).map(str::to_owned);
        let key = given.filter(|given| !given.starts_with('{'));
        let variable = named.or(key.as_ref().map(|_| variable_for(id))).or(text(own, "/env/0"));
        Provider { id: id.clone(), url: text(own, "/options/baseURL"), variable, key }
    });
    let moved = text(settings, "/openai_base_url").map(|url| ("OPENAI_API_KEY", url));
    let moved = moved.map(|(key, url)| Provider {
        id: "openai".into(),
        url: Some(url),
        variable: Some(key.into()),
        key: None,
    });
    of_codex.chain(of_opencode).chain(moved).collect()
}

/// Has the settings take each model key from its variable, which holds a placeholder.
pub(crate) fn point_to_variables(settings: &mut Value, keys: &[String]) {
    for Provider { id, variable, .. } in
        providers_in(settings).into_iter().filter(|provider| provider.key.is_some())
    {
        let variable = variable.unwrap_or_default();
        if remove(settings, &format!("/model_providers/{}/experimental_bearer_token", escape(&id))) {
            set(settings, &format!("/model_providers/{}/env_key", escape(&id)), variable.into());
        } else {
            set(
                settings,
                &format!("/provider/{}/options/apiKey", escape(&id)),
                format!("{{env:{variable}}}").into(),
            );
        }
    }
    for key in keys {
        remove(settings, &format!("/env/{key}"));
    }
}

/// Replaces the other secrets, such as an MCP server's token. Returns the names that held one.
pub(crate) fn withhold_secrets(name: &str, value: &mut Value, clean: &dyn Fn(&str) -> String) -> Vec<String> {
    static SECRET: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i)(.key|token|secret|passw(or)?d|[_-]pat|authorization|credentials?|cookie)s?$").ok()
    });
    static IN_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"(?i)(://[^/\s:@]*:)[^\s@/$\{][^\s@/]*(@)|((?:key|token|secret|password)=)[^\s&$\{][^\s&]*",
        )
        .ok()
    });
    let is_secret =
        |name: &str| name != "env_key" && SECRET.as_ref().is_none_or(|secret| secret.is_match(name));
    match value {
        Value::String(text) => {
            let names_variable = text.contains("${") || text.starts_with('$') || text.contains("{env:");
            let safe = match &*IN_TEXT {
                Some(in_text) if !is_secret(name) || names_variable || text.is_empty() => {
                    clean(&in_text.replace_all(text, format!("${{1}}${{3}}{WITHHELD}${{2}}")))
                }
                _ => WITHHELD.into(),
            };
            Vec::from_iter((std::mem::replace(text, safe) != *text).then(|| name.to_owned()))
        }
        Value::Array(items) => {
            // In a command line, a flag names the word after it.
            let flags = items
                .iter()
                .map(|item| item.as_str().filter(|word| word.starts_with("--")).unwrap_or(name).to_owned());
            let names: Vec<_> = [name.to_owned()].into_iter().chain(flags).collect();
            items
                .iter_mut()
                .zip(names)
                .flat_map(|(item, name)| withhold_secrets(&name, item, clean))
                .collect()
        }
        Value::Object(members) => {
            members.iter_mut().flat_map(|(name, member)| withhold_secrets(name, member, clean)).collect()
        }
        _ => Vec::new(),
    }
}

/// A name as a part of a JSON pointer.
pub(crate) fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

fn split(pointer: &str) -> Option<(&str, String)> {
    pointer.rsplit_once('/').map(|(parent, last)| (parent, last.replace("~1", "/").replace("~0", "~")))
}

pub(crate) fn remove(settings: &mut Value, pointer: &str) -> bool {
    let mut removed = || {
        split(pointer)
            .and_then(|(parent, last)| settings.pointer_mut(parent)?.as_object_mut()?.shift_remove(&last))
    };
    removed().is_some()
}

/// Sets a member, and makes the maps above it.
pub(crate) fn set(settings: &mut Value, pointer: &str, value: Value) {
    let Some((parent, last)) = split(pointer) else { return };
    if settings.pointer(parent).is_none() {
        set(settings, parent, json!({}));
    }
    if let Some(Value::Object(members)) = settings.pointer_mut(parent) {
        members.insert(last, value);
    }
}

/// Adds the members and the items of `more`.
pub(crate) fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (Value::Object(members), Value::Object(more)) => {
            more.into_iter()
                .for_each(|(name, value)| merge(members.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (settings, more) => *settings = more,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_withheld_and_references_to_them_stay() {
        let mut settings = json!({
            "env": { "JIRA_API_TOKEN": "fake-1", "DB": "postgres://me:fake-2@db.invalid/a", "MAX_TOKENS": 5, "MODE": "fast" },
            "headers": { "Authorization": "Bearer fake-3", "X-Api-Key": "${KEY}" },
            "args": ["--api-key", "fake-4", "--token=fake-5", "--port", "80"],
            "env_key": "MY_KEY",
            "url": "http://127.0.0.1:8099/v1",
            "key": "ctrl+k",
        });
        let names = withhold_secrets("", &mut settings, &str::to_owned);
        assert_eq!(names, ["JIRA_API_TOKEN", "DB", "Authorization", "--api-key", "args"]);
        let text = settings.to_string();
        assert!(!text.contains("fake-"), "{text}");
        assert!(
            ["${KEY}", ":8099/v1", "@db.invalid", "MY_KEY", "ctrl+k", "fast", "\"80\""]
                .iter()
                .all(|kept| text.contains(kept)),
            "{text}"
        );
    }
}
