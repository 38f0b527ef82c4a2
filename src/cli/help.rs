//! The top page of `--help`, with the commands in groups.

use clap::{Command, CommandFactory};

use super::args::Cli;

const GROUPS: [(&str, &str); 6] = [
    ("Start here", "quickstart lint run policy mcp proxy"),
    ("Set up and look", "setup doctor audit scan rules read"),
    ("Install skills", "find preview install update verify list show uninstall tool"),
    ("Route messages", "search activate exec eval trace"),
    ("More under the same gate", "sandbox test repo workers"),
    ("For other programs", "hook completions validate"),
];

/// Only help and errors of usage need it, so no other start pays for it.
pub(super) fn grouped() -> Command {
    let command = Cli::command();
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        template += &format!("\n{header}{title}:{header:#}\n");
        for name in names.split(' ') {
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
        let mut listed: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(all, listed);
    }
}
