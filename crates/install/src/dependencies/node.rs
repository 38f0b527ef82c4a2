//! Installs `package.json` with npm, which sees only the dependencies and runs no package's scripts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use skillbridge_base::env::variable;
use skillbridge_base::places;
use skillbridge_base::words::excerpt;

use super::{Installer, InstallerError, Workbench, read};

const FOLDERS: [&str; 2] = ["", "scripts"];

#[derive(Debug)]
pub(super) struct Npm;

impl Installer for Npm {
    fn kind(&self) -> &str {
        "npm"
    }

    fn detect(&self, skill: &Path) -> bool {
        manifest(skill).ok().is_none_or(|manifest| !manifest.is_empty())
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: the installer's own folder")]
    fn install(&self, workbench: &mut Workbench) -> Result<(), InstallerError> {
        let (skill, folder) = (workbench.skill().to_owned(), workbench.folder().to_owned());
        fs::write(folder.join("package.json"), Value::from(manifest(&skill)?).to_string())?;
        let pins = FOLDERS.iter().find_map(|own| read(&skill.join(own).join("package-lock.json")));
        pins.map(|pins| fs::write(folder.join("package-lock.json"), pins)).transpose()?;

        let mut settings = settings();
        settings.entry("registry".into()).or_insert("https://registry.npmjs.org/".into());
        for (key, value) in &settings {
            let is_registry = key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
            if is_registry {
                workbench.allow_index(value)?;
            }
            // A setting for one registry, such as its token, has a key that starts with `//` and the registry's
            // address.
            if is_registry || key.starts_with("//") {
                workbench.env(format!("npm_config_{key}"), value);
            }
        }
        let authorities = settings.remove("cafile").or_else(|| variable("NODE_EXTRA_CA_CERTS"));
        workbench.certificates(authorities, &["NODE_EXTRA_CA_CERTS"])?;
        // npm prepares a package from git or a folder whatever `--ignore-scripts` says.
        let args = "install --ignore-scripts --git=false --script-shell=false --omit=dev --no-audit --no-fund --no-update-notifier \
                    --fetch-retries=1 --loglevel=error --logs-max=0 --prefix=.";
        workbench.run("npm", &args.split_whitespace().collect::<Vec<_>>())?;
        // These files hold the registry's address, which may include a password.
        for file in ["package-lock.json", "node_modules/.package-lock.json"] {
            let _ = skillbridge_base::files::open_folder(&folder)?.remove_file(file);
        }
        workbench.link("node_modules")
    }
}

/// The skill's dependencies, and nothing else of its `package.json`.
fn manifest(skill: &Path) -> Result<Map<String, Value>, String> {
    let mut manifest = Map::new();
    for text in FOLDERS.iter().filter_map(|folder| read(&skill.join(folder).join("package.json"))) {
        let own: Map<String, Value> =
            serde_json::from_str(&text).map_err(|error| format!("package.json cannot be read: {error}"))?;
        for kind in ["dependencies", "optionalDependencies"] {
            for (name, wanted) in own.get(kind).and_then(Value::as_object).into_iter().flatten() {
                let range = wanted.as_str().map(|range| {
                    range
                        .strip_prefix("npm:")
                        .map_or(range, |alias| alias.rsplit(['@', '/']).next().unwrap_or(alias))
                });
                if range.is_none_or(|range| range.contains([':', '/', '\\']) || range.starts_with('.')) {
                    let wanted = excerpt(&format!("{name}: {wanted}"));
                    return Err(format!(
                        "`{wanted}` is a path or a URL, and only packages of the registry are installed"
                    ));
                }
                if let Value::Object(all) = manifest.entry(kind).or_insert(Map::new().into()) {
                    all.insert(name.clone(), wanted.clone());
                }
            }
        }
    }
    Ok(manifest)
}

/// The user's own npm settings. A project's `.npmrc` is untrusted, and is not read.
fn settings() -> BTreeMap<String, String> {
    let named = |key: &str| {
        variable(&format!("npm_config_{key}"))
            .or_else(|| variable(&format!("NPM_CONFIG_{}", key.to_uppercase())))
    };
    let file = named("userconfig").map(PathBuf::from).or_else(|| Some(places::home()?.join(".npmrc")));
    let text = file.and_then(|file| read(&file)).unwrap_or_default();
    let expanded = |value: &str| {
        let mut parts = value.trim().trim_matches('"').split("${");
        let start = parts.next().unwrap_or_default().to_owned();
        parts
            .filter_map(|part| part.split_once('}'))
            .fold(start, |text, (name, rest)| text + &variable(name).unwrap_or_default() + rest)
    };
    let pairs = text
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']))
        .filter_map(|line| line.split_once('='));
    let from_variables = ["registry", "cafile"].into_iter().filter_map(|key| Some((key.into(), named(key)?)));
    pairs.map(|(key, value)| (key.trim().into(), expanded(value))).chain(from_variables).collect()
}
