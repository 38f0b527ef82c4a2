//! The types that describe a repository's commands.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillbridge_base::words::shell_word;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
pub enum Capability {
    #[serde(rename = "deps.install")]
    #[value(name = "deps.install")]
    Install,
    #[serde(rename = "test.all")]
    #[value(name = "test.all")]
    Test,
    /// The test's name or file goes after the command
    #[serde(rename = "test.focused")]
    #[value(name = "test.focused")]
    Focused,
    #[serde(rename = "lint")]
    Lint,
    #[serde(rename = "typecheck")]
    Typecheck,
    #[serde(rename = "build")]
    Build,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Environment {
    #[default]
    Local,
    Ci,
}

/// The highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Authority {
    ExplicitOverride,
    ActiveCiWorkflow,
    TaskRunner,
    PackageScript,
    BuildConfiguration,
    Documentation,
    Convention,
    Heuristic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Resolution {
    Resolved,
    Ambiguous,
    Unsupported,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verification {
    #[default]
    Unverified,
    Verified,
    Failed,
    Stale,
}

/// Implements `Display` with the value's JSON spelling.
macro_rules! shown_as_json {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(serde_json::json!(self).as_str().unwrap_or_default())
            }
        }
    )*};
}
shown_as_json!(Capability, Environment, Authority, Resolution, Verification);

/// No shell ever sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub(crate) executable: String,
    pub arguments: Vec<String>,
}

impl Command {
    pub fn of(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut words = words.into_iter().map(Into::into);
        Self { executable: words.next().unwrap_or_default(), arguments: words.collect() }
    }

    pub fn words(&self) -> Vec<&str> {
        [&self.executable].into_iter().chain(&self.arguments).map(String::as_str).collect()
    }

    pub(crate) fn needs_shell(&self) -> bool {
        self.executable.is_empty()
            || self.executable.contains(char::is_whitespace)
            || self.arguments.iter().any(|word| matches!(word.as_str(), "&&" | "||" | "|" | ";" | ">"))
    }

    /// A canonical form, so that `npm test` equals `npm run test`.
    pub(crate) fn canonical_words(&self) -> Vec<&str> {
        let mut words = self.words();
        if let ["npm" | "pnpm" | "yarn", "run" | "run-script", ..] = words.as_slice() {
            words.remove(1);
        }
        words
    }

    /// The command as one would type it in a shell.
    pub fn line(&self) -> String {
        let is_plain = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:@=+,".contains(c))
        };
        self.words()
            .into_iter()
            .map(|word| if is_plain(word) { word.into() } else { shell_word(word) })
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// From the repository's top.
    pub file: String,
    pub line: u32,
    /// Of its text with Unix line ends, and without an export's block.
    pub hash: String,
}

/// A folder with a manifest, or the repository's top.
#[derive(Clone, Debug, Serialize)]
pub struct Component {
    pub id: String,
    /// `.` for the top.
    pub path: String,
    /// `node`, `python` or `cargo`.
    pub ecosystems: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub(crate) form: Form,
    pub(crate) cwd: String,
    pub(crate) authority: Authority,
    /// `None` if the candidate serves both environments.
    pub(crate) environment: Option<Environment>,
    /// How well the name fits. Within one authority the lowest wins: `test` before `test:unit`.
    pub(crate) fit: u8,
    pub(crate) evidence: Vec<Evidence>,
    /// What kind of thing the first evidence is, for messages.
    pub(crate) source: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Command(Command),
    /// Text that needs a shell. It counts as evidence, and is never the answer.
    Shell(String),
}

impl Candidate {
    pub(crate) fn new(
        words: &[&str],
        cwd: &str,
        authority: Authority,
        source: impl Into<String>,
        evidence: Evidence,
    ) -> Self {
        let form = Form::Command(Command::of(words.iter().copied()));
        Self {
            form,
            cwd: cwd.into(),
            authority,
            environment: None,
            fit: 0,
            evidence: vec![evidence],
            source: source.into(),
        }
    }

    pub(crate) fn command(&self) -> Option<&Command> {
        if let Form::Command(command) = &self.form { Some(command) } else { None }
    }
}
