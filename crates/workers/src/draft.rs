//! Drafts a policy entry for a worker.

use std::path::Path;

use skillbridge_base::places;
use skillbridge_base::words::one_line;
use skillbridge_base::yaml::edit::{flow_list, quoted};
use skillbridge_runtime::Error;

use super::config::Config;

/// A variable whose name contains one of these is drafted under `secrets`.
const SECRET_WORDS: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "AUTH"];

/// The worker's name, and the lines of its entry beneath `workers:`, for tasks in `folder`.
pub fn draft(name: &str, folder: &Path) -> Result<(String, String), Error> {
    let config = Config::load()?;
    let (definition, home) = (config.worker(name)?, places::home().unwrap_or_default());
    let (known, bypasses) = (definition.known(), definition.bypasses());
    let owned = |items: Option<&[&str]>| {
        items.into_iter().flatten().map(|item| (*item).to_owned()).collect::<Vec<_>>()
    };
    let is_secret = |name: &String| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    let requested = definition.env.keys().filter(|name| !bypasses.contains(name)).cloned();
    let (mut secrets, env): (Vec<_>, Vec<_>) = requested.partition(is_secret);
    secrets.extend(owned(known.map(|known| known.secrets)));
    secrets.sort();
    secrets.dedup();
    let files = owned(known.map(|known| known.config)).into_iter().filter(|place| home.join(place).is_file());
    // An interpreter must be able to read any script that the command names.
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
    let mut lines = vec![format!("  {}:", quoted(&definition.name))];
    for (key, items, comment) in
        lists.into_iter().filter(|(_, items, comment)| !items.is_empty() || !comment.is_empty())
    {
        let comment = if comment.is_empty() { String::new() } else { format!(" # {comment}") };
        lines.push(format!("    {key}: {}{comment}", flow_list(&items)));
    }
    lines.push("    # tools: [read, search, edit] # It may ask for no other kind of tool.".into());
    lines.push("    # skills: true # It is served the gateway's skills.".into());
    if let Some(advice) = known.and_then(|known| known.advice) {
        lines.push(format!("    # {advice}."));
    }
    if !bypasses.is_empty() {
        let asked = one_line(&bypasses.join(", ")).replace(char::is_control, "?");
        lines.push(format!("    # bypass: true # Without this, agents.toml does not get {asked}."));
    }
    Ok((definition.name.clone(), lines.join("\n") + "\n"))
}
