//! The command line of the `agent-skills` package manager, which this program has when it is started as `skill`.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use skillbridge_install::Store;
use skillbridge_runtime::Error;

use super::commands::Cli;
use super::exit::{FAILURE, SUCCESS};
use super::output::{Output, Stream};
use super::usage;

const COMMANDS: &[&str] =
    &["list", "show", "find", "install", "preview", "uninstall", "update", "verify", "tool"];
/// `agent-skills` accepts these flags anywhere, even with commands that have no use for them.
const REGISTRY_FLAGS: &[&str] = &[
    "--github-api", "--github-download", "--clawhub-api", "--clawhub-download", "--proxy", "--http-proxy",
    "--https-proxy",
];

/// A flag's name, and the one or two arguments that it took up.
type Flag = (String, Vec<OsString>);

/// Separates the flags from the other arguments, since `agent-skills` takes them in any order.
fn split(arguments: Vec<OsString>, tree: &clap::Command) -> (Vec<OsString>, Vec<Flag>) {
    let takes_value = |flag: &str| {
        let commands = tree.get_subcommands().filter(|command| COMMANDS.contains(&command.get_name()));
        let mut known = commands.flat_map(clap::Command::get_arguments);
        flag.strip_prefix("--").is_some_and(|long| {
            known.any(|arg| arg.get_long() == Some(long) && arg.get_action().takes_values())
        })
    };
    let (mut plain, mut options) = (Vec::new(), Vec::new());
    let mut words = arguments.into_iter().skip(1);
    while let Some(word) = words.next() {
        match word.to_str() {
            Some("--") => plain.extend(words.by_ref()),
            Some(text) if text.starts_with('-') => {
                let name = text.split('=').next().unwrap_or(text).to_owned();
                let value = if takes_value(text) { words.next() } else { None };
                options.push((name, [word].into_iter().chain(value).collect()));
            }
            _ => plain.push(word),
        }
    }
    (plain, options)
}

/// The matching command of ours, or else the exit code once help or a usage error has been printed.
pub(super) fn parse(arguments: Vec<OsString>) -> Result<Cli, u8> {
    let mut out = Output::new(arguments.iter().any(|word| word == "--json"), false);
    out.is_skill = true;
    let mut tree = Cli::command();
    tree.build();
    let (mut plain, mut options) = split(arguments, &tree);
    let has = |flag: &str| options.iter().any(|(name, _)| name == flag);
    let first = plain.first().map(|word| word.to_string_lossy().into_owned());
    let command = match first.as_deref() {
        _ if has("--set-skills-dir") => {
            plain.clear();
            options.retain(|(name, _)| matches!(name.as_str(), "--set-skills-dir" | "--json"));
            "install"
        }
        None if has("--version") || has("-V") => "list",
        None | Some("help") => return Err(help(&tree, out)),
        Some("run") => "tool",
        Some(known) if COMMANDS.contains(&known) => known,
        Some(other) => return Err(failed(&format!("there is no command `{other}`"), out)),
    };
    options.retain(|(name, _)| {
        !REGISTRY_FLAGS.contains(&name.as_str())
            || matches!(command, "find" | "install" | "preview" | "update")
    });
    let words = ["skill", command]
        .map(OsString::from)
        .into_iter()
        .chain(options.into_iter().flat_map(|(_, words)| words));
    Cli::try_parse_from(words.chain(["--".into()]).chain(plain.into_iter().skip(1))).map_err(|error| {
        if !error.use_stderr() {
            return error.print().map_or(FAILURE, |()| SUCCESS);
        }
        failed(&usage::cause(&error), out)
    })
}

fn failed(why: &str, mut out: Output) -> u8 {
    out.error(&Error::usage(why, "see `skill help`"), serde_json::Map::new());
    out.finish(FAILURE)
}

fn help(tree: &clap::Command, mut out: Output) -> u8 {
    let mut text = "Usage: skill <command> [options]\n\nCommands:\n".to_owned();
    for command in COMMANDS.iter().filter_map(|name| tree.find_subcommand(name)) {
        let name = if command.get_name() == "tool" { "run" } else { command.get_name() };
        text +=
            &format!("  {name:<10} {}\n", command.get_about().map(ToString::to_string).unwrap_or_default());
    }
    text += "\n`skill <command> --help` lists its options. --set-skills-dir DIR saves the store's folder in .skillrc.\n\n";
    out.relay(Stream::Out, text.as_bytes());
    match Store::builder().build() {
        Ok(store) => out.line(format_args!("Storage directory: {}", store.folder().display())),
        Err(error) => out.line(format_args!("Storage directory: none, since {error}")),
    }
    out.finish(SUCCESS)
}
