//! Parsing the arguments, usage errors, and the top page of `--help` with the commands in groups.

use std::ffi::OsString;

use clap::{Command, CommandFactory, Parser};
use skillbridge_base::words::one_line;
use skillbridge_runtime::Error;

use super::commands::Cli;
use super::exit::{SUCCESS, USAGE};
use super::output::Output;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start here", &["quickstart", "guard", "lint", "run", "policy", "mcp", "proxy"]),
    ("Set up and look", &["inventory", "setup", "doctor", "audit", "scan", "rules", "read", "clean"]),
    (
        "Install skills",
        &["find", "preview", "install", "update", "verify", "sign", "list", "show", "uninstall", "tool"],
    ),
    ("Route messages", &["search", "activate", "exec", "eval", "trace"]),
    ("More under the same gate", &["sandbox", "allow", "undo", "test", "repo", "workers"]),
    ("For other programs", &["hook", "completions", "validate"]),
];

/// The command to run, or else the exit code once help or a usage error has been printed.
pub(super) fn parse(arguments: &[OsString]) -> Result<Cli, u8> {
    // Grouping the commands takes time, so it is done only when there is something to print.
    Cli::try_parse_from(arguments)
        .map_err(|error| usage_error(&grouped().try_get_matches_from(arguments).err().unwrap_or(error)))
}

fn usage_error(error: &clap::Error) -> u8 {
    let wants_json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    if !(wants_json && error.use_stderr()) {
        // clap returns help and the version as errors too. A failure to print has nowhere to be reported.
        let _ = error.print();
        return if error.use_stderr() { USAGE } else { SUCCESS };
    }
    let mut out = Output::new(true, false);
    out.error(&Error::usage(cause(error), "see `skillbridge --help`"), serde_json::Map::new());
    out.finish(USAGE)
}

/// The cause of a usage error on one line, without the usage text that clap appends.
pub(super) fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    one_line(cause)
}

fn grouped() -> Command {
    let command = Cli::command();
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        template += &format!("\n{header}{title}:{header:#}\n");
        for name in names {
            let about =
                command.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            template += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}\n\n");
    command.help_template(template + "`skillbridge COMMAND --help` has each command's own flags.\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let command = Cli::command();
        let mut all: Vec<_> = command.get_subcommands().map(Command::get_name).collect();
        let mut listed: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(all, listed);
    }
}
