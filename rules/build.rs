//! Turns the rules in this folder into one JSON document, which every start reads ten times as fast as YAML.
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut paths: Vec<PathBuf> =
        fs::read_dir(".")?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "yaml"));
    paths.sort();

    let (mut terms, mut rules) = (Map::new(), Vec::new());
    for path in paths {
        let file: Value = serde_saphyr::from_str(&fs::read_to_string(&path)?)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        for (name, term) in file.get("terms").and_then(Value::as_object).into_iter().flatten() {
            if terms.insert(name.clone(), term.clone()).is_some() {
                return Err(format!("{}: another file has the term `{name}`", path.display()).into());
            }
        }
        rules.extend(file.get("rules").and_then(Value::as_array).into_iter().flatten().cloned());
    }
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("rules.json"),
        json!({ "terms": terms, "rules": rules }).to_string(),
    )?;
    Ok(())
}
