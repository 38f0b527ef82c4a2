//! Follows code without running it, and reports what it would do as acts for the rules to judge.

mod act;
mod escapes;
mod loose;
mod network;
mod script;
mod shell;
mod tree;
mod value;
mod windows;

pub(super) use self::act::{Act, Files, Kind, is_secret_name};
pub(super) use self::escapes::unescape;
pub(super) use self::loose::Judge;
pub(super) use self::script::Program;
pub(super) use self::shell::ShellState;
pub(super) use self::tree::Parsers;
pub(super) use self::value::{HOLE, Mark, Value};
use super::scanner::Scanner;
use super::site::{Setting, Site};
use crate::base::words::{among, holds_any};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Shell,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    /// PowerShell or batch.
    Windows,
    /// One for which there is no reader. Commands are still picked out of it.
    Other,
}

impl Language {
    /// By an extension, a fence's label or an interpreter's name, in lower case.
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.trim_end_matches(".exe");
        let name = if name.starts_with("ps") {
            name
        } else {
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
        };
        let languages = [
            (
                Self::Shell,
                "sh bash zsh dash ksh ash fish csh tcsh shell console terminal shellscript command envrc",
            ),
            (Self::Python, "py python pyw pypy ipython"),
            (Self::JavaScript, "js mjs cjs jsx javascript node nodejs"),
            (Self::TypeScript, "ts mts cts typescript deno bun ts-node"),
            (Self::Tsx, "tsx"),
            (Self::Windows, "ps1 psm1 powershell pwsh bat cmd batch"),
            (
                Self::Other,
                "rb ruby pl perl php lua osascript applescript vbs mk make makefile dockerfile justfile",
            ),
        ];
        languages.into_iter().find(|(_, names)| among(name, names)).map(|(language, _)| language)
    }

    pub(super) fn of_shebang(text: &str) -> Option<Self> {
        let line = text.strip_prefix("#!")?.lines().next()?;
        let mut names = line.split_whitespace().map(|word| word.rsplit('/').next().unwrap_or(word));
        Some(
            names
                .find_map(|name| Self::named(if name == "uv" { "python" } else { name }))
                .unwrap_or(Self::Other),
        )
    }

    /// For code that has no label. `None` if it may as well be prose or data.
    pub(super) fn guess(text: &str) -> Option<Self> {
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty()).take(40);
        let any = |test: &dyn Fn(&str) -> bool| lines().any(test);
        Self::of_shebang(text).or_else(|| {
            if any(&|line| {
                line.contains("require(")
                    || line.starts_with("const ")
                    || line.strip_prefix("import ").is_some_and(|rest| {
                        rest.starts_with(['{', '*', '"', '\''])
                            || holds_any(&rest.replace("from ", "from"), "from' from\"")
                    })
            }) {
                Some(Self::TypeScript)
            } else if any(&|line| {
                let starts = ["import ", "def ", "exec(", "os.", "subprocess."]
                    .iter()
                    .any(|start| line.starts_with(start));
                starts
                    || line.contains("__import__(")
                    || line.starts_with("from ") && line.contains(" import ")
            }) {
                Some(Self::Python)
            } else {
                let commands = lines().filter(|line| shell::starts_command(line)).count();
                (commands * 2 > lines().filter(|line| !line.starts_with('#')).count()).then_some(Self::Shell)
            }
        })
    }
}

impl Scanner<'_> {
    /// Follows a piece of code. `holes` is what the unknown parts of its text carry.
    pub(super) fn code(&mut self, language: Language, text: &str, site: &Site, holes: &Value) -> Value {
        let followed = self.deeper(site, |scanner| match language {
            Language::Shell => scanner.shell(text, site, holes),
            Language::Windows => Some(scanner.windows(text, site)),
            Language::Other => None,
            _ => scanner.snippet(language, text, site),
        });
        followed.flatten().unwrap_or_else(|| {
            self.loose(text, site, &|_| Setting::Stated);
            Value::default()
        })
    }
}
