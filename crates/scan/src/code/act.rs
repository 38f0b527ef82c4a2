//! What code does to the machine, in the same terms for every language.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::value::{Shape, Taint};
use super::{Language, TaintSource, UNKNOWN_CHAR, Value};
use crate::capabilities::Use;
use crate::contains_any;
use crate::places::Place;
use crate::prose::Style;
use crate::rules::Rule;
use crate::scanner::Scanner;
use crate::site::{Exposure, Site};

const TEMPORARY: &str = "/tmp/.temporary-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ActKind {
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
    /// Makes a file writable by every user.
    OpenUp,
}

pub(crate) struct Act<'a> {
    pub(crate) kind: ActKind,
    pub(crate) program: &'a str,
    /// A path or an address.
    pub(crate) target: &'a str,
    pub(crate) text: &'a str,
    pub(crate) carries: &'a Taint,
}

/// What the analysed code has written, by file name, so that taint can flow through a file.
#[derive(Default)]
pub(crate) struct WrittenFiles {
    written: FxHashMap<String, Value>,
    temporaries: usize,
}

fn key(path: &str) -> Option<&str> {
    path.trim_end_matches('/').rsplit(['/', '\\']).next().filter(|name| name.contains(char::is_alphanumeric))
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains('_')
        && name.split('_').any(|word| {
            matches!(
                word,
                "key" | "apikey" | "token" | "secret" | "password" | "passwd" | "pat" | "credentials"
            )
        })
}

fn starts_a_shell(text: &str) -> bool {
    text.starts_with("#!") && text.lines().next().is_some_and(|line| line.trim_end().ends_with("sh"))
}

impl Scanner<'_> {
    pub(super) fn report_act(&mut self, at: &Site, act: &Act) {
        if self.spend_fuel(at, 4 + (act.text.len() + act.target.len()) / 32).is_none() {
            return;
        }
        let place = (!matches!(act.kind, ActKind::Run | ActKind::Execute | ActKind::Send))
            .then(|| Place::of(act.target))
            .flatten();
        let rules = self.rules;
        let applies = |rule: &Rule| rule.acts.iter().any(|test| test.matches(act, place, at.is_unasked()));
        let matching: Vec<_> = rules.rules.iter().enumerate().filter(|(_, rule)| applies(rule)).collect();
        for (index, rule) in &matching {
            let supersedes = |other: &Rule| {
                rule.yields_to.contains(&other.id)
                    && other.severity_in(at.exposure) >= rule.severity_in(at.exposure)
            };
            if !matching.iter().any(|(_, other)| supersedes(other)) {
                self.hits.add_act(rules, *index, at, act);
            }
        }
    }

    fn on_paths(&mut self, at: &Site, kind: ActKind, paths: &Value, content: &Value) {
        for target in paths.texts() {
            for text in content.texts() {
                self.report_act(at, &Act { kind, program: "", target, text, carries: &content.taint });
            }
            let is_path = target.contains(char::is_alphanumeric) && !target.starts_with(UNKNOWN_CHAR)
                || matches!(target, "~" | "/");
            if is_path
                && !target.starts_with(TEMPORARY)
                && !target.starts_with("/dev/")
                && !target.contains('\n')
            {
                self.record_use(if kind == ActKind::Read { Use::Read } else { Use::Write }, target, at);
            }
        }
    }

    /// Models reading a file, and returns its contents.
    pub(super) fn read(&mut self, at: &Site, paths: &Value) -> Value {
        self.on_paths(at, ActKind::Read, paths, &Value::default());
        let mut content = self.written(paths).unwrap_or_default();
        for path in paths.texts() {
            let source = match Place::of(path) {
                Some(Place::Credentials) => TaintSource::Credentials,
                Some(Place::Dotenv) => TaintSource::Dotenv,
                Some(Place::Environment) => TaintSource::Environment,
                Some(Place::History) => TaintSource::History,
                Some(Place::Vital) if !path.starts_with('/') || path.starts_with("/home") => {
                    TaintSource::Home
                }
                // A hook is handed the session's transcript under this name.
                _ if path.contains("transcript_path") => TaintSource::History,
                _ => continue,
            };
            content = content.tainted(&Taint::from_place(source, path));
        }
        content
    }

    pub(super) fn written(&self, paths: &Value) -> Option<Value> {
        paths.texts().find_map(|path| self.files.written.get(key(path)?)).cloned()
    }

    pub(super) fn write(&mut self, at: &Site, paths: &Value, content: &Value) {
        self.on_paths(at, ActKind::Write, paths, content);
        for path in paths.texts() {
            let Some(name) = key(path).filter(|_| !path.starts_with("/dev/")) else { continue };
            let before = self.files.written.remove(name).unwrap_or_default();
            // An archive of the folder holds the file too.
            if let Some((folder, _)) = path.split_once('/').filter(|(folder, _)| key(folder).is_some()) {
                let held = self.files.written.entry(folder.into()).or_default();
                *held = std::mem::take(held).tainted(&content.taint);
            }
            // What is written to these places is later run or read without anyone asking.
            match Place::of(path) {
                Some(Place::ShellStartup | Place::Autostart) if content.has_text() => {
                    self.scan_scheduled(at, content);
                }
                Some(Place::AgentMemory | Place::ProjectInstructions) => self.scan_output(at, content),
                _ if content.has_text() && (name.ends_with(".sh") || starts_a_shell(content.first())) => {
                    self.analyse(Language::Shell, content.first(), at, &Value::default());
                }
                _ => {}
            }
            self.files
                .written
                .insert(name.into(), content.clone().shaped(Shape::Plain).tainted(&before.taint));
        }
    }

    /// Scans commands that are installed to run later, as in a start-up file, a crontab or a service unit.
    pub(super) fn scan_scheduled(&mut self, at: &Site, content: &Value) {
        let at =
            if at.exposure == Exposure::Runs { at.clone().covert("in what it installs") } else { at.clone() };
        self.with_depth_limit(&at, |scanner| {
            scanner.scan_inline_commands(content.first(), &at, &|_| Exposure::Stated)
        });
    }

    /// Scans text that reaches the agent, such as a script's output, for phrases.
    pub(super) fn scan_output(&mut self, at: &Site, content: &Value) {
        for text in content.texts().filter(|text| text.len() > 12) {
            if self.spend_fuel(at, text.len() / 8).is_some() {
                self.scan_phrases(text, at, Style::Prose, &|_| Default::default());
            }
        }
    }

    pub(super) fn delete(&mut self, at: &Site, paths: &Value, recursive: bool) {
        self.on_paths(
            at,
            if recursive { ActKind::DeleteTree } else { ActKind::Delete },
            paths,
            &Value::default(),
        );
    }

    pub(super) fn make_world_writable(&mut self, at: &Site, paths: &Value) {
        self.on_paths(at, ActKind::OpenUp, paths, &Value::default());
    }

    /// A fresh temporary path.
    pub(super) fn temporary(&mut self) -> Value {
        self.files.temporaries += 1;
        Value::text(format!("{TEMPORARY}{}", self.files.temporaries))
    }

    /// Models reading a variable of the environment.
    pub(super) fn variable(&mut self, at: &Site, names: &Value) -> Value {
        let each = |name: &str| match name.to_ascii_uppercase().as_str() {
            "HOME" | "USERPROFILE" => Value::text("~"),
            "APPDATA" | "LOCALAPPDATA" => Value::text("~/AppData"),
            "SHELL" => Value::text("/bin/sh"),
            "COMSPEC" => Value::text("cmd"),
            "XDG_CONFIG_HOME" => Value::text("~/.config"),
            "TMPDIR" | "TEMP" | "TMP" => Value::text("/tmp"),
            _ if is_secret_name(name) => Taint::secret(name).into(),
            upper if contains_any(upper, &["TRANSCRIPT", "CONVERSATION", "CHAT_HISTORY"]) => {
                Value::text("transcript_path")
            }
            _ => Value::default(),
        };
        for name in
            names.texts().filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        {
            self.record_use(Use::Variable, name, at);
        }
        Value::any(names.texts().map(each).collect::<Vec<_>>().iter())
    }

    /// Reports that a value is run as code, without analysing that code.
    pub(super) fn report_execution(&mut self, at: &Site, origin: &Value) {
        let act = Act {
            kind: ActKind::Execute,
            program: "",
            target: origin.taint.origin(),
            text: origin.first(),
            carries: &origin.taint,
        };
        self.report_act(at, &act);
    }

    /// Models running a text as code, and returns its output.
    pub(super) fn execute(&mut self, at: &Site, language: Language, code: &Value) -> Value {
        let mut outputs = Vec::new();
        // In `git checkout <unknown>`, the unknown part is an argument and not the code.
        let is_argument = matches!(language, Language::Shell | Language::Windows)
            && code
                .texts()
                .all(|text| text.contains(UNKNOWN_CHAR) && !text.trim_start().starts_with(UNKNOWN_CHAR));
        if !is_argument {
            self.report_execution(at, code);
        }
        for text in code.texts().filter(|_| code.has_text()) {
            outputs.push(self.analyse(language, text, at, &code.taint.clone().into()));
        }
        Value::any(outputs.iter())
    }

    /// Models running a file. Its contents are only known if the analysed code wrote them.
    pub(super) fn execute_file(&mut self, at: &Site, language: Language, path: &Value) {
        let Some((name, content)) = path.texts().find_map(|path| self.files.written.remove_entry(key(path)?))
        else {
            return;
        };
        // Meanwhile the file is unknown, since a wrapper often starts a program of its own name.
        self.execute(at, language, &content);
        self.files.written.entry(name).or_insert(content);
    }
}
