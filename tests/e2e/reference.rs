//! The two pages of the manual that are generated: commands from the binary's help, and policy keys
//! from the JSON Schema. `UPDATE_SNAPSHOTS=1` rewrites them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::world::World;

const TOP: &str = env!("CARGO_MANIFEST_DIR");
const GENERATED: &str = "<!-- Generated. To rewrite it, run `UPDATE_SNAPSHOTS=1 cargo test --workspace --test e2e -- reference`. -->";
/// A flag that is the same in this many commands is described once.
const SHARED_FROM: usize = 3;

const COMMANDS_INTRO: &str = "\
This page is generated from `skillbridge --help`. [Formats](formats.md#json-output) describes what each command prints
with `--json`, and [Codes](codes.md#exit-codes) lists the exit codes. `[env: NAME]` means that the environment variable
`NAME` sets the flag.";

const KEYS_INTRO: &str = "\
This page lists every key of `policy.yaml`. It is generated from the [JSON Schema](../../policies/policy.schema.json).
[Policy files](policy.md) explains how to use the keys, and [Policy layers](../concepts/policy-layers.md) explains how
several files combine. In a key, `NAME` stands for a name that you choose, and `[]` for each item of a list.";

#[track_caller]
fn assert_page(name: &str, now: &str) {
    let file = Path::new(TOP).join("docs/reference").join(name);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&file, now).unwrap();
    }
    let kept = fs::read_to_string(file).unwrap();
    let first = kept.lines().zip(now.lines()).enumerate().find(|(_, (kept, now))| kept != now);
    assert!(kept == now, "{name} differs at {first:#?}; if that is meant, run with UPDATE_SNAPSHOTS=1");
}

/// Escapes what Markdown would take for markup in a table's cell. Code spans stay code spans.
fn cell(text: &str) -> String {
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('*', "\\*").replace('<', "&lt;"),
        _ => part.to_owned(),
    };
    let parts: Vec<_> = text.split('`').enumerate().map(escape).collect();
    parts.join("`").replace('|', "\\|").replace('\n', "<br>")
}

/// A subcommand, an argument or a flag, as a help page lists it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    heading: String,
    name: String,
    text: String,
}

impl Entry {
    fn is_flag(&self) -> bool {
        self.name.starts_with('-')
    }

    fn is_command(&self) -> bool {
        self.name.starts_with(char::is_alphabetic)
    }

    /// The name without its value.
    fn flag(&self) -> &str {
        self.name.split([' ', '[']).next().unwrap()
    }

    fn add_line(&mut self, line: &str) {
        let line = line.replace("=]", "]");
        if let Some(value) = line.strip_prefix("- ") {
            let (value, meaning) = value.split_at(value.find(':').unwrap_or(value.len()));
            self.text += &format!("\n`{value}`");
            self.text += &meaning.split_whitespace().collect::<Vec<_>>().join(" ");
        } else if line != "Possible values:" && !line.is_empty() {
            if !self.text.is_empty() {
                self.text.push(if line.starts_with('[') && self.text.contains('\n') { '\n' } else { ' ' });
            }
            self.text += &line;
        }
    }
}

struct Help {
    /// The words after `skillbridge`, each with a space before it.
    command: String,
    about: String,
    usage: Vec<String>,
    entries: Vec<Entry>,
}

impl Help {
    fn of(world: &World, command: &str) -> Self {
        let page = world.cli(&format!("{command} --help")).exits(0).stdout.clone();
        let (about, rest) = page.split_once("\n\nUsage: ").unwrap();
        let (usage, lists) = rest.split_once("\n\n").unwrap();
        let (mut heading, mut entries) = ("", Vec::<Entry>::new());
        for line in lists.lines().filter(|line| !line.is_empty()) {
            let text = line.trim();
            match line.len() - line.trim_start().len() {
                0 => heading = text.trim_end_matches(':'),
                2 | 6 if !text.is_empty() => {
                    let (name, text) = text.split_once("  ").unwrap_or((text, ""));
                    // Only the long form of a flag is listed.
                    let name = name.rsplit(", ").next().unwrap();
                    let mut entry = Entry { heading: heading.into(), name: name.into(), text: String::new() };
                    entry.add_line(text.trim());
                    entries.push(entry);
                }
                _ => entries.last_mut().unwrap().add_line(text),
            }
        }
        entries.retain(|entry| entry.heading != "Global options" && entry.name != "help");
        if !command.is_empty() {
            entries.retain(|entry| !matches!(entry.name.as_str(), "--help" | "--version"));
        }
        Self {
            command: command.into(),
            about: about.split_whitespace().collect::<Vec<_>>().join(" "),
            usage: usage.lines().map(|line| line.trim().into()).collect(),
            entries,
        }
    }

    /// The help of every command beneath this one, depth first.
    fn beneath(&self, world: &World) -> Vec<Self> {
        let mut all = Vec::new();
        for entry in self.entries.iter().filter(|entry| entry.is_command()) {
            let help = Self::of(world, &format!("{} {}", self.command, entry.name));
            let deeper = help.beneath(world);
            all.push(help);
            all.extend(deeper);
        }
        all
    }
}

/// Where commands describe one flag in different words, only the most common description is shared.
fn shared_flags(commands: &[Help]) -> Vec<&Entry> {
    let flags: Vec<_> = commands.iter().flat_map(|help| &help.entries).filter(|e| e.is_flag()).collect();
    let mut counts = BTreeMap::<&Entry, usize>::new();
    for flag in &flags {
        *counts.entry(flag).or_default() += 1;
    }
    let mut shared = Vec::new();
    for flag in flags {
        let same_name = counts.iter().filter(|(other, _)| other.flag() == flag.flag());
        let (commonest, count) = same_name.max_by_key(|(_, count)| **count).unwrap();
        if *commonest == flag && *count >= SHARED_FROM && !shared.contains(&flag) {
            shared.push(flag);
        }
    }
    shared
}

fn table<'a>(title: &str, entries: impl IntoIterator<Item = &'a Entry>) -> String {
    let row = |entry: &Entry| format!("| {} | {} |\n", cell(&format!("`{}`", entry.name)), cell(&entry.text));
    let rows: String = entries.into_iter().map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| {title} | Meaning |\n|---|---|\n{rows}") }
}

fn command_section(help: &Help, shared: &[&Entry]) -> String {
    let (name, usage) = (help.command.trim(), help.usage.join("\n"));
    let level = if name.contains(' ') { "###" } else { "##" };
    let mut section = format!("\n{level} `{name}`\n\n{}.\n\n```text\n{usage}\n```\n", cell(&help.about));
    let (common, own): (Vec<_>, Vec<_>) =
        help.entries.iter().filter(|entry| !entry.is_command()).partition(|entry| shared.contains(entry));
    section += &table("Argument or flag", own);
    if !common.is_empty() {
        let names: Vec<_> = common.iter().map(|entry| format!("`{}`", entry.flag())).collect();
        section += &format!("\n[Shared flags](#shared-flags): {}.\n", names.join(", "));
    }
    section
}

#[test]
fn the_page_of_commands_is_what_help_says() {
    let world = World::new();
    let top = Help::of(&world, "");
    let commands = top.beneath(&world);
    let shared = shared_flags(&commands);

    let mut page =
        format!("{GENERATED}\n\n# Commands\n\n{COMMANDS_INTRO}\n\n| Group | Commands |\n|---|---|\n");
    for group in top.entries.chunk_by(|a, b| a.heading == b.heading).filter(|group| group[0].is_command()) {
        let links: Vec<_> = group.iter().map(|entry| format!("[`{0}`](#{0})", entry.name)).collect();
        page += &format!("| {} | {} |\n", group[0].heading, links.join(", "));
    }
    page += "\n## Global flags\n\nEvery command takes these flags.\n";
    page += &table("Flag", top.entries.iter().filter(|entry| entry.is_flag()));
    page += "\n## Shared flags\n\nSeveral commands take these flags. Each command below names the ones that it takes.\n";
    let mut headings = Vec::new();
    for flag in &shared {
        if !headings.contains(&&flag.heading) {
            headings.push(&flag.heading);
            page += &table(&flag.heading, shared.iter().copied().filter(|e| e.heading == flag.heading));
        }
    }
    page.extend(commands.iter().map(|help| command_section(help, &shared)));
    assert_page("commands.md", &page);
}

fn type_of(schema: &Value) -> String {
    let choices = schema["enum"].as_array().cloned().or_else(|| Some(vec![schema.get("const")?.clone()]));
    if let Some(choices) = choices {
        return choices.iter().map(literal).collect::<Vec<_>>().join(", ");
    }
    if let Some([word, _]) = schema["items"]["oneOf"].as_array().map(Vec::as_slice) {
        return format!("list of {}, or of maps", type_of(word).replacen("string", "strings", 1));
    }
    // A key that may be left empty has the types `[TYPE, "null"]`.
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "array" if schema["items"]["enum"].is_array() => format!("list of {}", type_of(&schema["items"])),
        "array" => format!("list of {}", type_of(&schema["items"]).replacen("string", "strings", 1)),
        "object" => "map".into(),
        "integer" => format!("integer from {}", schema["minimum"]),
        "string" if schema["pattern"].is_string() => format!("string like {}", literal(&schema["pattern"])),
        other => other.into(),
    }
}

fn literal(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The row of a key that holds a value, or else the rows of all keys beneath it.
fn key_rows(key: &str, schema: &Value, is_required: bool) -> String {
    if let Some(properties) = schema["properties"].as_object() {
        let requires =
            |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let rows = |(name, inner): (&String, _)| key_rows(&format!("{key}.{name}"), inner, requires(name));
        return properties.iter().map(rows).collect();
    }
    if schema["additionalProperties"].is_object() {
        return key_rows(&format!("{key}.NAME"), &schema["additionalProperties"], false);
    }
    if schema["items"]["properties"].is_object() {
        return key_rows(&format!("{key}[]"), &schema["items"], false);
    }
    let default = match schema.get("default") {
        Some(value) => literal(value),
        None if is_required => "Required".into(),
        None => String::new(),
    };
    let meaning = schema["description"].as_str().unwrap_or_else(|| panic!("{key} has no description"));
    format!("| `{key}` | {} | {default} | {} |\n", cell(&type_of(schema)), cell(meaning))
        + &schema["items"]["oneOf"]
            .get(1)
            .map(|map| key_rows(&format!("{key}[]"), map, false))
            .unwrap_or_default()
}

#[test]
fn the_page_of_policy_keys_is_what_the_schema_says() {
    let schema = fs::read_to_string(Path::new(TOP).join("policies/policy.schema.json")).unwrap();
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let mut page = format!("{GENERATED}\n\n# Policy keys\n\n{KEYS_INTRO}\n");
    for (key, inner) in schema["properties"].as_object().unwrap() {
        page += &format!("\n## `{key}`\n\n");
        if type_of(inner) == "map" {
            page += &format!("{}.\n\n", cell(inner["description"].as_str().unwrap()));
        }
        page += "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
        page += &key_rows(key, inner, false);
    }
    assert_page("policy-keys.md", &page);
}
