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

/// These members hold rules, or the names of variables.
const WITHOUT_VALUES: &[&str] = &["permissions", "matcher", "env_key", "env_vars", "env_http_headers"];
const SECRET_ENDINGS: &[&str] = &[
    "apikey", "token", "secret", "password", "passwd", "authorization", "credential", "credentials", "cookie",
];
/// A name that ends in one of these only says something about a secret.
const ABOUT_A_SECRET: &[&str] = &[
    "count", "dir", "file", "id", "limit", "method", "mode", "name", "path", "store", "type", "uri", "url",
    "var",
];
const SHORTEST_TOKEN: usize = 10;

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
    match value {
        _ if WITHOUT_VALUES.contains(&name) => Vec::new(),
        Value::String(text) => {
            let is_whole = is_secret_name(name) && is_literal(text);
            let safe = if is_whole { WITHHELD.into() } else { clean(&withhold_in_text(text)) };
            Vec::from_iter((std::mem::replace(text, safe) != *text).then(|| name.to_owned()))
        }
        Value::Array(items) => {
            // In a command line, a flag names the word after it.
            let flags = items.iter().map(|item| {
                item.as_str()
                    .filter(|word| word.starts_with("--") && !word.contains('='))
                    .unwrap_or(name)
                    .to_owned()
            });
            let names: Vec<_> = [name.to_owned()].into_iter().chain(flags).collect();
            items
                .iter_mut()
                .zip(names)
                .flat_map(|(item, name)| withhold_secrets(&name, item, clean))
                .collect()
        }
        Value::Object(members) => {
            // Any header but these may be a credential.
            let is_header = |own: &str| {
                matches!(name, "headers" | "http_headers")
                    && !["accept", "agent", "type", "version"]
                        .iter()
                        .any(|end| own.to_lowercase().ends_with(end))
            };
            let each = members.iter_mut().flat_map(|(own, member)| match is_header(own) {
                true => {
                    Vec::from_iter(withhold_secrets("secret", member, clean).first().map(|_| own.clone()))
                }
                false => withhold_secrets(own, member, clean),
            });
            each.collect()
        }
        _ => Vec::new(),
    }
}

fn is_secret_name(name: &str) -> bool {
    static WORD: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").ok());
    let words: Vec<_> =
        WORD.iter().flat_map(|word| word.find_iter(name)).map(|word| word.as_str().to_lowercase()).collect();
    let is_secret = |word: &String| {
        matches!(&**word, "pass" | "pwd" | "pat" | "auth" | "headers" | "dsn")
            || (word == "key" && words.len() > 1)
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    words.iter().any(is_secret) && !words.last().is_some_and(|last| ABOUT_A_SECRET.contains(&&**last))
}

/// Whether a text is a value, and not a number, a switch or the name of a variable.
fn is_literal(text: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let names_variable =
        text.contains("${") || text.contains("{env:") || text.strip_prefix('$').is_some_and(is_variable);
    !names_variable && !matches!(text, "" | "true" | "false") && text.parse::<u16>().is_err()
}

/// Withholds the secrets within a command line or an address.
fn withhold_in_text(text: &str) -> String {
    static IN_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let named = r#"(?:key|token|secret|passw(?:or)?d)(?:=|: ?)["']?"#;
        Regex::new(&format!(
            r#"(?i)(://(?:[^/\s:@]*:)?)([^\s@/]+)(@)|((?:Bearer|Basic) |{named})([^\s&"'*()]{{6,}})"#
        ))
        .ok()
    });
    let withhold = |found: &regex::Captures| {
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        let (before, value) = ([part(1), part(4)].concat(), [part(2), part(5)].concat());
        // The user's name in `ssh://git@host` is no secret.
        let is_secret = is_literal(&value) && (before != "://" || value.len() >= SHORTEST_TOKEN);
        [&*before, if is_secret { WITHHELD } else { &value }, part(3)].concat()
    };
    IN_TEXT.as_ref().map_or(WITHHELD.into(), |in_text| in_text.replace_all(text, withhold).into())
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
    fn a_secret_is_known_by_any_word_of_its_name_and_by_its_place_in_a_text() {
        let secrets = json!({
            "args": ["--header", "Authorization: Bearer fake-1", "https://fake-token-2@git.invalid/a"],
            "apiKeyHelper": "echo fake-3",
            "headers": { "X-Team": "fake-4" },
            "env": { "ANTHROPIC_CUSTOM_HEADERS": "X-A: fake-5", "SECRET_KEY_BASE": "fake-6", "API_TOKEN_PROD": "fake-7",
                "DB_PASS": "fake-8", "MYSQL_PWD": "$fake-9" },
        });
        let ordinary = json!({
            "permissions": { "deny": ["Bash(curl *token=*)"] },
            "command": "sort --key=2; git clone ssh://git@git.invalid/a",
            "env_http_headers": { "X-Api-Key": "MY_KEY" },
            "headers": { "Content-Type": "text/plain", "X-Key": "$MY_KEY" },
            "env": { "MAX_THINKING_TOKENS": "100000", "TOKEN_FILE": "/run/token", "USE_AUTH": "true" },
        });
        let mut all = json!([secrets, ordinary]);
        withhold_secrets("", &mut all, &str::to_owned);
        assert!(!all.to_string().contains("fake-") && all[1] == ordinary, "{all:#}");
    }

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
