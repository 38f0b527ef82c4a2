//! Drafts a policy entry for a worker.

use std::path::Path;

use skillbridge_base::places;
use skillbridge_base::words::one_line;
use skillbridge_base::yaml::edit::{flow_list, flow_map, quoted};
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
    // Which of the hosts a variable from agents.toml is meant for is not known.
    let is_bound =
        |name: &String| known.is_some_and(|known| !known.needs_http2 && known.secrets.contains(&&**name));
    let secret = |name: &String| match is_bound(name) {
        true => flow_map(&serde_json::json!({ "name": name, "hosts": hosts })),
        false => quoted(name),
    };
    let about_secrets = match secrets.iter().all(is_bound) {
        true => "Its key, from your environment. With `hosts`, the worker gets only a placeholder.",
        false => "From your environment. The worker and all that it runs can read one that has no `hosts`.",
    };
    let lists = [
        (
            "workspaces",
            flow_list(&[folder.to_string_lossy().into()]),
            "Tasks may run in these folders, and beneath them.",
        ),
        ("hosts", flow_list(&hosts), "Its model's. A task's `denials` name any other that it tried."),
        ("secrets", format!("[{}]", Vec::from_iter(secrets.iter().map(secret)).join(", ")), about_secrets),
        ("env", flow_list(&env), ""),
        ("read", flow_list(&Vec::from_iter(read)), ""),
        (
            "config",
            flow_list(&Vec::from_iter(files.map(|place| format!("~/{place}")))),
            "Copied to its own home, once.",
        ),
    ];
    let mut lines = vec![format!("  {}:", quoted(&definition.name))];
    for (key, items, comment) in
        lists.into_iter().filter(|(_, items, comment)| items != "[]" || !comment.is_empty())
    {
        let comment = if comment.is_empty() { String::new() } else { format!(" # {comment}") };
        lines.push(format!("    {key}: {items}{comment}"));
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
