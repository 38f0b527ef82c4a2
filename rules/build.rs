//! Turns the rules in this folder into one JSON document, which every start reads ten times as fast as YAML.
//!
//! Each file in `languages` adds its words to the terms, and its phrases to the rules.
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Map, Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    println!("cargo::rerun-if-changed=.");
    let (mut terms, mut rules) = (Map::new(), Vec::new());
    for (name, file) in files_in(".")? {
        for (term, words) in members(&file, "terms") {
            if terms.insert(term.clone(), words.clone()).is_some() {
                return Err(format!("{name}: another file has the term `{term}`").into());
            }
        }
        rules.extend(file.get("rules").and_then(Value::as_array).into_iter().flatten().cloned());
    }

    let (languages, mut entries) = (files_in("languages")?, Vec::new());
    for (language, file) in &languages {
        for (term, own) in members(file, "terms") {
            let words_where = |counts: &dyn Fn(&str) -> bool| {
                let files = languages.iter().filter(|(name, _)| counts(name));
                Vec::from_iter(
                    files.filter_map(|(_, file)| file.get("terms")?.get(term)?.get("words")?.as_str()),
                )
                .join(" | ")
            };
            terms.insert(term.clone(), words_where(&|_| true).into());
            let about = json!({ "language": language, "term": term, "others": words_where(&|name| name != language) });
            entries.push(joined(own, &about));
        }
        for (id, phrases) in members(file, "phrases") {
            let rule = rules
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .find(|rule| rule.get("id") == Some(&json!(id)));
            let rule = rule.ok_or(format!("{language}: there is no rule `{id}`"))?;
            let list = rule
                .entry("phrases")
                .or_insert(json!([]))
                .as_array_mut()
                .ok_or("`phrases` must be a list")?;
            for own in phrases.as_array().into_iter().flatten() {
                let keys = own
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| !matches!(&***key, "flagged" | "passed"));
                let phrase = Value::from_iter(keys.map(|(key, value)| (key.clone(), value.clone())));
                entries.push(joined(own, &json!({ "language": language, "rule": id, "phrase": phrase })));
                list.push(phrase);
            }
        }
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("rules.json"), json!({ "terms": terms, "rules": rules }).to_string())?;
    Ok(fs::write(out.join("languages.json"), json!(entries).to_string())?)
}

/// The YAML files of a folder, by their names without the ending.
fn files_in(folder: &str) -> Outcome<BTreeMap<String, Value>> {
    let read = |path: &Path| -> Outcome<_> {
        let file = serde_saphyr::from_str(&fs::read_to_string(path)?)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok((path.file_stem().unwrap_or_default().to_string_lossy().into(), file))
    };
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    paths
        .iter()
        .filter(|path| path.extension().is_some_and(|ending| ending == "yaml"))
        .map(|path| read(path))
        .collect()
}

fn members<'a>(file: &'a Value, key: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    file.get(key).and_then(Value::as_object).into_iter().flatten()
}

fn joined(one: &Value, other: &Value) -> Value {
    [one, other]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
