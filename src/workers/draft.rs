//! A first entry in policy for a worker.

use std::path::Path;

use serde_json::Value;

use super::config::Config;
use crate::base::places;
use crate::base::words::{holds_any, one_line};
use crate::runtime::Error;

/// The worker's name, and the lines of its entry beneath `workers:`, for tasks in `folder`.
pub(crate) fn draft(name: &str, folder: &Path) -> Result<(String, String), Error> {
    let config = Config::load()?;
    let (definition, home) = (config.worker(name)?, places::home().unwrap_or_default());
    let (known, bypasses) = (definition.known(), definition.bypasses());
    let owned = |items: Option<&[&str]>| {
        items.into_iter().flatten().map(|item| (*item).to_owned()).collect::<Vec<_>>()
    };
    let is_secret =
        |name: &String| holds_any(&name.to_uppercase(), "KEY TOKEN SECRET PASSWORD CREDENTIAL AUTH");
    let requested = definition.env.keys().filter(|name| !bypasses.contains(name)).cloned();
    let (mut secrets, env): (Vec<_>, Vec<_>) = requested.partition(is_secret);
    secrets.extend(owned(known.map(|known| known.secrets)));
    secrets.sort();
    secrets.dedup();
    let files = owned(known.map(|known| known.config)).into_iter().filter(|place| home.join(place).is_file());
    // A script that its command names, which an interpreter has to read.
    let arguments = definition.command().unwrap_or_default().iter().skip(1);
    let read = arguments.filter(|word| Path::new(word).is_absolute() && Path::new(word).is_file()).cloned();
    let hosts = owned(known.map(|known| known.hosts));
    let lists = [
        (
            "workspaces",
            vec![folder.to_string_lossy().into_owned()],
            "Tasks may run in these folders, and beneath them.",
        ),
        ("hosts", hosts, "Its model's. A task's `denials` name any other that it tried."),
        ("secrets", secrets, "Its key, from your environment. The worker and all that it runs can read it."),
        ("env", env, ""),
        ("read", read.collect(), ""),
        ("config", files.map(|place| format!("~/{place}")).collect(), "Copied to its own home, once."),
    ];
    let mut lines = vec![format!("  {}:", Value::from(&*definition.name))];
    for (key, items, comment) in
        lists.into_iter().filter(|(_, items, comment)| !items.is_empty() || !comment.is_empty())
    {
        let items: Vec<_> = items.into_iter().map(|item| Value::from(item).to_string()).collect();
        let comment = if comment.is_empty() { String::new() } else { format!(" # {comment}") };
        lines.push(format!("    {key}: [{}]{comment}", items.join(", ")));
    }
    lines.push("    # tools: [read, search, edit] # It may ask for no other kind of tool.".into());
    lines.push("    # skills: true # It is served the gateway's skills.".into());
    lines.extend(known.and_then(|known| known.advice).map(|advice| format!("    # {advice}.")));
    if !bypasses.is_empty() {
        let asked = one_line(&bypasses.join(", ")).replace(char::is_control, "?");
        lines.push(format!("    # bypass: true # Without this, agents.toml does not get {asked}."));
    }
    Ok((definition.name.clone(), lines.join("\n") + "\n"))
}
