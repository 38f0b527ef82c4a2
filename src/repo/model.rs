//! The words in which a repository's commands are described.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::words::{among, shell_word};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
pub(crate) enum Capability {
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
pub(crate) enum Environment {
    #[default]
    Local,
    Ci,
}

/// The highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Authority {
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
pub(crate) enum Resolution {
    Resolved,
    Ambiguous,
    Unsupported,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verification {
    #[default]
    Unverified,
    Verified,
    Failed,
    Stale,
}

/// Each is shown as its JSON spells it.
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
pub(crate) struct Command {
    pub(crate) executable: String,
    pub(crate) arguments: Vec<String>,
}

impl Command {
    pub(crate) fn of(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut words = words.into_iter().map(Into::into);
        Self { executable: words.next().unwrap_or_default(), arguments: words.collect() }
    }

    pub(crate) fn words(&self) -> Vec<&str> {
        [&self.executable].into_iter().chain(&self.arguments).map(String::as_str).collect()
    }

    pub(super) fn needs_shell(&self) -> bool {
        self.executable.is_empty()
            || self.executable.contains(char::is_whitespace)
            || self.arguments.iter().any(|word| among(word, "&& || | ; >"))
    }

    /// Equal for two spellings of one command, such as `npm test` and `npm run test`.
    pub(super) fn essence(&self) -> Vec<&str> {
        let mut words = self.words();
        if let ["npm" | "pnpm" | "yarn", "run" | "run-script", ..] = words.as_slice() {
            words.remove(1);
        }
        words
    }

    /// As one would type it.
    pub(crate) fn line(&self) -> String {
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
pub(crate) struct Evidence {
    /// From the repository's top.
    pub(crate) file: String,
    pub(crate) line: u32,
    /// Of its text with Unix line ends, and without an export's block.
    pub(crate) hash: String,
}

/// A folder with a manifest, or the repository's top.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Component {
    pub(crate) id: String,
    /// `.` for the top.
    pub(crate) path: String,
    /// `node`, `python` or `cargo`.
    pub(crate) ecosystems: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) form: Form,
    pub(super) cwd: String,
    pub(super) authority: Authority,
    /// `None` if it serves both.
    pub(super) environment: Option<Environment>,
    /// Within one authority the lowest wins: `test` before `test:unit`.
    pub(super) fit: u8,
    pub(super) evidence: Vec<Evidence>,
    /// What kind of thing its first evidence is.
    pub(super) source: String,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Command(Command),
    /// Text that needs a shell. It is evidence, and never an answer.
    Shell(String),
}

impl Candidate {
    pub(super) fn new(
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

    pub(super) fn command(&self) -> Option<&Command> {
        if let Form::Command(command) = &self.form { Some(command) } else { None }
    }
}
