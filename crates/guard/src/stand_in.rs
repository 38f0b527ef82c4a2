//! Lets an agent start a skill's script as it always does. If the script has grants of its own, its interpreter
//! reads a few lines in its place, which ask the gate outside to run it.
//!
//! This is a convenience and no protection. An agent that gets at the script's own text runs it without its grants.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use skillbridge_base::words::shell_word;

use crate::inside::RUN_FLAG;

/// After one of these, the interpreter does not run the file that the command names.
const OTHER_WORK: &[&str] = &["-c", "-e", "-p", "-n", "-lc", "--check", "--eval", "--print"];
/// The word after one of these belongs to it.
const WITH_A_VALUE: &[&str] = &["-W", "-X", "-o", "-r", "--import", "--require", "--loader"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Language {
    Python,
    Shell,
    JavaScript,
    Ruby,
    Perl,
}

impl Language {
    /// `None` unless the command is an interpreter that is about to run this file.
    pub(crate) fn running(file: &Path, command: &[String]) -> Option<Self> {
        let (program, mut words) =
            command.split_first().map(|(program, rest)| (Path::new(program), rest.iter()))?;
        let language =
            match program.file_name()?.to_str()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
                "python" | "pypy" => Self::Python,
                "sh" | "bash" | "dash" | "zsh" => Self::Shell,
                "node" | "nodejs" | "bun" => Self::JavaScript,
                "ruby" => Self::Ruby,
                "perl" => Self::Perl,
                _ => return None,
            };
        while let Some(word) = words.next() {
            match word.as_str() {
                "-e" if language == Self::Shell => {}
                word if OTHER_WORK.contains(&word) => return None,
                "-m" if language == Self::Python => {
                    return (words.next()?.rsplit('.').next()? == file.file_stem()?).then_some(language);
                }
                word if WITH_A_VALUE.contains(&word) => _ = words.next(),
                word if word.starts_with('-') || (word == "run" && language == Self::JavaScript) => {}
                word => return (Path::new(word).file_name() == file.file_name()).then_some(language),
            }
        }
        None
    }

    /// A program that hands its arguments to `gateway`, our own binary, to have `file` run with them.
    pub(crate) fn program(self, gateway: &str, file: &str) -> String {
        let file = utf8_percent_encode(file, NON_ALPHANUMERIC);
        let (in_json, in_quotes) = (json!(gateway), gateway.replace('\\', "\\\\").replace('\'', "\\'"));
        match self {
            Self::Python => format!(
                "import os, sys\nos.execv({in_json}, ['skillbridge', '{RUN_FLAG}', '{file}', *sys.argv[1:]])\n"
            ),
            Self::Shell => format!("exec {} {RUN_FLAG} {file} \"$@\"\n", shell_word(gateway)),
            // This is valid both as a module and as CommonJS.
            Self::JavaScript => format!(
                "import('node:child_process').then(({{ spawnSync }}) => process.exit(\
                 spawnSync({in_json}, ['{RUN_FLAG}', '{file}', ...process.argv.slice(2)], {{ stdio: 'inherit' }}).status ?? 1));\n"
            ),
            Self::Ruby => format!("exec('{in_quotes}', '{RUN_FLAG}', '{file}', *ARGV)\n"),
            Self::Perl => format!("exec('{in_quotes}', '{RUN_FLAG}', '{file}', @ARGV);\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_runs_the_file_gets_a_stand_in() {
        for (command, language) in [
            ("/usr/bin/python3.12 -u scripts/go.x --fast", Some(Language::Python)),
            ("python3 -m scripts.go", Some(Language::Python)),
            ("bash -e ./go.x", Some(Language::Shell)),
            ("node --import tsx go.x", Some(Language::JavaScript)),
            ("cat go.x", None),
            ("bash -n go.x", None),
            ("python3 -m py_compile go.x", None),
            ("python3 other.py go.x", None),
            ("node --check go.x", None),
        ] {
            let words: Vec<_> = command.split(' ').map(String::from).collect();
            assert_eq!(Language::running("/skill/scripts/go.x".as_ref(), &words), language, "{command}");
        }
    }
}
