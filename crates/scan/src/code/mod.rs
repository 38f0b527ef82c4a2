//! Static analysis of code. It reports what the code would do as [`Act`]s, which the rules match.

mod act;
mod escapes;
mod flows;
mod inline;
mod network;
mod parse;
mod script;
mod shell;
mod value;
mod windows;
mod workflow;

pub(super) use self::act::{Act, ActKind, WrittenFiles, is_secret_name};
pub(super) use self::escapes::unescape;
pub(super) use self::flows::SimpleScript;
pub(super) use self::inline::Classifier;
pub(super) use self::parse::Parsers;
pub(super) use self::script::Program;
pub(super) use self::shell::ShellState;
pub(super) use self::value::{TaintSource, UNKNOWN_CHAR, Value};
use super::scanner::Scanner;
use super::site::{Exposure, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Shell,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Ruby,
    Go,
    /// PowerShell or batch.
    Windows,
    /// A language without a parser here. Shell commands are still searched for in its text.
    Other,
}

impl Language {
    /// Looks up a lower-case file extension, fence label or interpreter name.
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.trim_end_matches(".exe");
        let name = if name.starts_with("ps") {
            name
        } else {
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
        };
        Some(match name {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh" => Self::Shell,
            "shell" | "console" | "terminal" | "shellscript" | "command" | "envrc" => Self::Shell,
            "py" | "python" | "pyw" | "pypy" | "ipython" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "javascript" | "node" | "nodejs" => Self::JavaScript,
            "ts" | "mts" | "cts" | "typescript" | "deno" | "bun" | "ts-node" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "ps1" | "psm1" | "powershell" | "pwsh" | "bat" | "cmd" | "batch" => Self::Windows,
            "rb" | "ruby" | "rake" | "rakefile" => Self::Ruby,
            "go" | "golang" => Self::Go,
            "pl" | "perl" | "php" | "lua" | "osascript" | "applescript" | "vbs" => Self::Other,
            "mk" | "make" | "makefile" | "dockerfile" | "justfile" => Self::Other,
            _ => return None,
        })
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

    /// Guesses the language of unlabelled code. `None` if the text may as well be prose or data.
    pub(super) fn guess(text: &str) -> Option<Self> {
        // Comments are skipped, so that a long header cannot hide the code.
        let is_code = |line: &&str| !(line.is_empty() || line.starts_with('#') || line.starts_with("//"));
        let first_lines: Vec<_> = text.lines().map(str::trim).filter(is_code).take(40).collect();
        Self::of_shebang(text).or_else(|| {
            if first_lines.iter().copied().any(looks_like_javascript) {
                Some(Self::TypeScript)
            } else if first_lines.iter().copied().any(looks_like_python) {
                Some(Self::Python)
            } else {
                let commands = first_lines.iter().filter(|line| shell::starts_command(line)).count();
                (commands * 2 > first_lines.len()).then_some(Self::Shell)
            }
        })
    }
}

fn looks_like_javascript(line: &str) -> bool {
    let is_module_import = |rest: &str| {
        let tight = rest.replace("from ", "from");
        rest.starts_with(['{', '*', '"', '\'']) || tight.contains("from'") || tight.contains("from\"")
    };
    line.contains("require(")
        || line.starts_with("const ")
        || line.strip_prefix("import ").is_some_and(is_module_import)
}

fn looks_like_python(line: &str) -> bool {
    ["import ", "def ", "exec(", "os.", "subprocess."].iter().any(|start| line.starts_with(start))
        || line.contains("__import__(")
        || line.starts_with("from ") && line.contains(" import ")
}

impl Scanner<'_> {
    /// Analyses a piece of code, and returns its output. `unknown_parts` has the taint of the unknown parts of `text`.
    pub(super) fn analyse(
        &mut self,
        language: Language,
        text: &str,
        site: &Site,
        unknown_parts: &Value,
    ) -> Value {
        let followed = self.with_depth_limit(site, |scanner| match language {
            Language::Shell => scanner.shell(text, site, unknown_parts),
            Language::Windows => Some(scanner.windows(text, site)),
            Language::Ruby | Language::Go => scanner.simple_snippet(language, text, site),
            Language::Other => None,
            _ => scanner.snippet(language, text, site),
        });
        followed.flatten().unwrap_or_else(|| {
            self.scan_inline_commands(text, site, &|_| Exposure::Stated);
            Value::default()
        })
    }
}
