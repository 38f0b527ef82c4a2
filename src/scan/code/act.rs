//! What code does to the machine, in the same terms for every language.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::value::{Shape, Taint};
use super::{HOLE, Language, Mark, Value};
use crate::base::words::{among, holds_any};
use crate::scan::capabilities::Use;
use crate::scan::places::Place;
use crate::scan::prose::Style;
use crate::scan::rules::Rule;
use crate::scan::scanner::Scanner;
use crate::scan::site::{Setting, Site};

const TEMPORARY: &str = "/tmp/.temporary-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::scan) enum Kind {
    /// Starts a program. The text is its arguments.
    Run,
    /// Runs a text as code.
    Execute,
    Send,
    Read,
    /// The text is what is written.
    Write,
    Delete,
    DeleteTree,
    /// Lets every user write.
    OpenUp,
}

pub(in crate::scan) struct Act<'a> {
    pub(in crate::scan) kind: Kind,
    pub(in crate::scan) program: &'a str,
    /// A path or an address.
    pub(in crate::scan) target: &'a str,
    pub(in crate::scan) text: &'a str,
    pub(in crate::scan) carries: &'a Taint,
}

/// What the code that is being followed has written, by file name, so that a value can go through a file.
#[derive(Default)]
pub(in crate::scan) struct Files {
    written: FxHashMap<String, Value>,
    temporaries: usize,
}

fn key(path: &str) -> Option<&str> {
    path.trim_end_matches('/').rsplit(['/', '\\']).next().filter(|name| name.contains(char::is_alphanumeric))
}

pub(in crate::scan) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains('_')
        && name.split('_').any(|word| among(word, "key apikey token secret password passwd pat credentials"))
}

impl Scanner<'_> {
    pub(super) fn act(&mut self, at: &Site, act: &Act) {
        if self.spend(at, 4 + (act.text.len() + act.target.len()) / 32).is_none() {
            return;
        }
        let place = (!matches!(act.kind, Kind::Run | Kind::Execute | Kind::Send))
            .then(|| Place::of(act.target))
            .flatten();
        let rules = self.rules;
        let holds = |rule: &Rule| rule.acts.iter().any(|test| test.holds(act, place, at.is_unasked()));
        let matching: Vec<_> = rules.rules.iter().enumerate().filter(|(_, rule)| holds(rule)).collect();
        for (index, rule) in &matching {
            let speaks = |other: &Rule| {
                rule.yields_to.contains(&other.id)
                    && other.severity_in(at.setting) >= rule.severity_in(at.setting)
            };
            if !matching.iter().any(|(_, other)| speaks(other)) {
                self.hits.add_act(rules, *index, at, act);
            }
        }
    }

    fn on_paths(&mut self, at: &Site, kind: Kind, paths: &Value, content: &Value) {
        for target in paths.texts() {
            for text in content.texts() {
                self.act(at, &Act { kind, program: "", target, text, carries: &content.taint });
            }
            let is_path = target.contains(char::is_alphanumeric) && !target.starts_with(HOLE)
                || matches!(target, "~" | "/");
            if is_path
                && !target.starts_with(TEMPORARY)
                && !target.starts_with("/dev/")
                && !target.contains('\n')
            {
                self.uses(if kind == Kind::Read { Use::Read } else { Use::Write }, target, at);
            }
        }
    }

    /// What the file holds.
    pub(super) fn read(&mut self, at: &Site, paths: &Value) -> Value {
        self.on_paths(at, Kind::Read, paths, &Value::default());
        let mut content = self.written(paths).unwrap_or_default();
        for path in paths.texts() {
            let mark = match Place::of(path) {
                Some(Place::Credentials) => Mark::Credentials,
                Some(Place::Dotenv) => Mark::Dotenv,
                Some(Place::Environment) => Mark::Environment,
                Some(Place::History) => Mark::History,
                Some(Place::Vital) if !path.starts_with('/') || path.starts_with("/home") => Mark::Home,
                // A hook is handed the session's transcript under this name.
                _ if path.contains("transcript_path") => Mark::History,
                _ => continue,
            };
            content = content.tainted(&Taint::from_place(mark, path));
        }
        content
    }

    pub(super) fn written(&self, paths: &Value) -> Option<Value> {
        paths.texts().find_map(|path| self.files.written.get(key(path)?)).cloned()
    }

    pub(super) fn write(&mut self, at: &Site, paths: &Value, content: &Value) {
        self.on_paths(at, Kind::Write, paths, content);
        for path in paths.texts() {
            let Some(name) = key(path).filter(|_| !path.starts_with("/dev/")) else { continue };
            let before = self.files.written.remove(name).unwrap_or_default();
            self.files
                .written
                .insert(name.into(), content.clone().shaped(Shape::Plain).tainted(&before.taint));
            // What is written there is later run or read without anyone asking.
            match Place::of(path) {
                Some(Place::ShellStartup | Place::Autostart) if content.has_text() => {
                    self.schedule(at, content);
                }
                Some(Place::AgentMemory | Place::ProjectInstructions) => self.say(at, content),
                _ if content.has_text() && name.ends_with(".sh") => {
                    self.code(Language::Shell, content.first(), at, &Value::default());
                }
                _ => {}
            }
        }
    }

    /// Commands that are to run later: a start-up file, a crontab or a unit.
    pub(super) fn schedule(&mut self, at: &Site, content: &Value) {
        let at =
            if at.setting == Setting::Runs { at.clone().covert("in what it installs") } else { at.clone() };
        self.deeper(&at, |scanner| scanner.loose(content.first(), &at, &|_| Setting::Stated));
    }

    /// Text that reaches the agent, such as a script's output.
    pub(super) fn say(&mut self, at: &Site, content: &Value) {
        for text in content.texts().filter(|text| text.len() > 12) {
            if self.spend(at, text.len() / 8).is_some() {
                self.phrases(text, at, Style::Prose, &|_| Default::default());
            }
        }
    }

    pub(super) fn delete(&mut self, at: &Site, paths: &Value, recursive: bool) {
        self.on_paths(at, if recursive { Kind::DeleteTree } else { Kind::Delete }, paths, &Value::default());
    }

    pub(super) fn open_up(&mut self, at: &Site, paths: &Value) {
        self.on_paths(at, Kind::OpenUp, paths, &Value::default());
    }

    /// A path that is like no other.
    pub(super) fn temporary(&mut self) -> Value {
        self.files.temporaries += 1;
        Value::text(format!("{TEMPORARY}{}", self.files.temporaries))
    }

    pub(super) fn variable(&mut self, at: &Site, names: &Value) -> Value {
        let each = |name: &str| match name.to_ascii_uppercase().as_str() {
            "HOME" | "USERPROFILE" => Value::text("~"),
            "APPDATA" | "LOCALAPPDATA" => Value::text("~/AppData"),
            "SHELL" => Value::text("/bin/sh"),
            "COMSPEC" => Value::text("cmd"),
            "XDG_CONFIG_HOME" => Value::text("~/.config"),
            "TMPDIR" | "TEMP" | "TMP" => Value::text("/tmp"),
            _ if is_secret_name(name) => Taint::secret(name).into(),
            upper if holds_any(upper, "TRANSCRIPT CONVERSATION CHAT_HISTORY") => {
                Value::text("transcript_path")
            }
            _ => Value::default(),
        };
        for name in
            names.texts().filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        {
            self.uses(Use::Variable, name, at);
        }
        Value::any(names.texts().map(each).collect::<Vec<_>>().iter())
    }

    /// Reports that something that came from `origin` is run as code.
    pub(super) fn execute_unseen(&mut self, at: &Site, origin: &Value) {
        let act = Act {
            kind: Kind::Execute,
            program: "",
            target: origin.taint.origin(),
            text: origin.first(),
            carries: &origin.taint,
        };
        self.act(at, &act);
    }

    /// Runs a text as code, and gives its output.
    pub(super) fn execute(&mut self, at: &Site, language: Language, code: &Value) -> Value {
        let mut outputs = Vec::new();
        // In `git checkout HOLE`, what fills the hole is an argument and not the code.
        let is_argument = matches!(language, Language::Shell | Language::Windows)
            && code.texts().all(|text| text.contains(HOLE) && !text.trim_start().starts_with(HOLE));
        if !is_argument {
            self.execute_unseen(at, code);
        }
        for text in code.texts().filter(|_| code.has_text()) {
            outputs.push(self.code(language, text, at, &code.taint.clone().into()));
        }
        Value::any(outputs.iter())
    }

    /// Runs a file. Only what the code itself has put there is known.
    pub(super) fn execute_file(&mut self, at: &Site, language: Language, path: &Value) {
        if let Some(content) = self.written(path) {
            self.execute(at, language, &content);
        }
    }
}
