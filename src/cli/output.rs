//! Everything that the commands print. A skill's text passes through here, and stays text.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use annotate_snippets::Renderer;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::{Map, Value};
pub(super) use skillbridge_sandbox::Stream;

use super::FAILURE;
use crate::base::problem::{Location, Problem};
use crate::policy::{Decision, Origin};
use crate::runtime::Error;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

pub(super) struct Output {
    json: bool,
    debug: bool,
    /// Launched as `skill`, whose users look for `Error: `.
    pub(super) is_skill: bool,
    /// Paths beneath it are shown relative to it.
    pub(super) base: PathBuf,
    failure: Option<io::Error>,
    /// The streams that could not be written.
    closed: Vec<Stream>,
    /// For each stream, the first bytes of a character whose rest is yet to come.
    unfinished: (Vec<u8>, Vec<u8>),
}

impl Output {
    pub(super) fn new(json: bool, debug: bool) -> Self {
        Self {
            json,
            debug,
            is_skill: false,
            base: std::env::current_dir().unwrap_or_default(),
            failure: None,
            closed: Vec::new(),
            unfinished: Default::default(),
        }
    }

    pub(super) fn is_json(&self) -> bool {
        self.json
    }

    /// Written as it is made, since a report of many skills is larger as text than as data.
    pub(super) fn json(&mut self, value: &impl Serialize) {
        let mut writer = JsonWriter { out: self, pending: Vec::new() };
        let written = serde_json::to_writer_pretty(&mut writer, value);
        writer.pending.push(b'\n');
        writer.send();
        if let Err(error) = written {
            self.failure = Some(error.into());
        }
    }

    /// Every text in it must have been [`escaped`]. `place` becomes its second line.
    pub(super) fn diagnostic(&mut self, group: annotate_snippets::Group, place: &str) {
        let is_plain = AutoStream::choice(&io::stdout()) == ColorChoice::Never;
        let renderer = if is_plain { Renderer::plain() } else { Renderer::styled() };
        let rendered = renderer.render(&[group]).replacen('\n', &format!("\n{}\n", escaped(place)), 1);
        self.write(Stream::Out, (rendered + "\n\n").as_bytes());
    }

    /// One line, of which `label` is styled. Neither part can break the line or steer the terminal.
    pub(super) fn print(&mut self, stream: Stream, style: Style, label: &str, text: impl Display) {
        let choice = match stream {
            Stream::Out => AutoStream::choice(&io::stdout()),
            Stream::Err => AutoStream::choice(&io::stderr()),
        };
        let style = if choice == ColorChoice::Never { PLAIN } else { style };
        let line = format!("{style}{}{style:#}{}\n", escape(label, ""), escape(&text.to_string(), ""));
        self.write(stream, line.as_bytes());
    }

    pub(super) fn line(&mut self, text: impl Display) {
        self.print(Stream::Out, PLAIN, "", text);
    }

    /// A file's content or a script's output: exact for a pipe or a file, escaped for a terminal.
    pub(super) fn relay(&mut self, stream: Stream, bytes: &[u8]) {
        let is_terminal =
            if stream == Stream::Out { io::stdout().is_terminal() } else { io::stderr().is_terminal() };
        if !is_terminal {
            return self.write(stream, bytes);
        }
        let pending = if stream == Stream::Out { &mut self.unfinished.0 } else { &mut self.unfinished.1 };
        let mut whole = [pending.as_slice(), bytes].concat();
        let last = whole.utf8_chunks().last().map_or([].as_slice(), |chunk| chunk.invalid());
        let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        *pending = whole.split_off(whole.len() - if is_unfinished { last.len() } else { 0 });
        // A carriage return could overwrite what came before it.
        let text = String::from_utf8_lossy(&whole).replace("\r\n", "\n").replace('\r', "\n");
        self.write(stream, escape(&text, "\n\t").as_bytes());
    }

    pub(super) fn is_read(&self, stream: Stream) -> bool {
        !self.closed.contains(&stream)
    }

    pub(super) fn content(&mut self, bytes: &[u8]) {
        self.relay(Stream::Out, bytes);
    }

    /// Asks on the terminal.
    pub(super) fn confirm(&mut self, question: &str) -> bool {
        self.print(Stream::Err, BOLD, question, " [y/N]");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    pub(super) fn warn(&mut self, problem: &Problem) {
        self.problem(Stream::Err, WARNING, "warning", problem);
    }

    pub(super) fn problem(&mut self, stream: Stream, style: Style, label: &str, problem: &Problem) {
        let place =
            problem.location.as_ref().map(|at| format!("{}: ", self.location(at))).unwrap_or_default();
        self.print(
            stream,
            style,
            &format!("{label}[{}]", problem.code),
            format_args!(": {place}{}", problem.message),
        );
        self.print(stream, BOLD, "  remedy", format_args!(": {}", problem.remedy));
    }

    /// `extra` are further members for the JSON.
    pub(super) fn error(&mut self, error: &Error, extra: Map<String, Value>) {
        if !self.json {
            if self.is_skill {
                self.print(Stream::Err, BAD, "Error", format_args!(": {error} [{}]", error.code()));
                return self.print(Stream::Err, BOLD, "  remedy", format_args!(": {}", error.remedy()));
            }
            return self.describe(Stream::Err, error);
        }
        let mut members = Map::from_iter([("ok".into(), false.into())]);
        members.extend(error_members(error));
        match error.cause() {
            Ok(problem) => members.extend(self::members(&problem.location)),
            Err(decision) => members.extend([("decision".into(), self::members(decision).into())]),
        }
        members.extend(extra);
        self.json(&members);
    }

    pub(super) fn describe(&mut self, stream: Stream, error: &Error) {
        let decision = match error.cause() {
            Ok(problem) => return self.problem(stream, BAD, "error", problem),
            Err(decision) => decision,
        };
        self.print(stream, BAD, &format!("denied[{}]", decision.code), format_args!(": {decision}"));
        self.deciding_policy(stream, decision);
        self.print(stream, BOLD, "  remedy", format_args!(": {}", error.remedy()));
    }

    pub(super) fn deciding_policy(&mut self, stream: Stream, decision: &Decision) {
        self.policy(stream, "  policy", &decision.policy, decision.origin.as_ref());
    }

    pub(super) fn policy(&mut self, stream: Stream, label: &str, id: &str, origin: Option<&Origin>) {
        let origin = origin.map(|origin| format!(", {} {}", origin.preposition(), self.origin(origin)));
        self.print(stream, BOLD, label, format_args!(": {id}{}", origin.unwrap_or_default()));
    }

    pub(super) fn origin(&self, origin: &Origin) -> String {
        if let Origin::File(at) = origin { self.location(at).to_string() } else { origin.to_string() }
    }

    /// Relative if it lies beneath the working directory, and otherwise whole.
    pub(super) fn path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.base) {
            Ok(relative) if !self.debug => {
                if relative.as_os_str().is_empty() {
                    ".".into()
                } else {
                    relative.into()
                }
            }
            _ => path.components().collect(),
        }
    }

    /// For results that may reach a model: nothing of the machine's layout outside the working directory.
    pub(super) fn discreet_path(&self, path: &Path) -> PathBuf {
        let shown = self.path(path);
        if shown.is_absolute() && !self.debug { shown.file_name().unwrap_or_default().into() } else { shown }
    }

    pub(super) fn location(&self, location: &Location) -> Location {
        Location { file: self.path(&location.file), ..location.clone() }
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        let written = match stream {
            Stream::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Err => io::stderr().write_all(bytes),
        };
        self.closed.extend((written.is_err() && self.is_read(stream)).then_some(stream));
        // A reader such as `head` that has seen enough is no failure.
        if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            self.failure = Some(error);
        }
    }

    /// The exit code, which is a failure if a result was lost.
    pub(super) fn finish(mut self, code: u8) -> u8 {
        let Some(error) = self.failure.take() else { return code };
        self.print(Stream::Err, BAD, "error", format_args!(": cannot write the output: {error}"));
        code.max(FAILURE)
    }
}

struct JsonWriter<'a> {
    out: &'a mut Output,
    pending: Vec<u8>,
}

impl JsonWriter<'_> {
    fn send(&mut self) {
        let text = escape_in_json(&String::from_utf8_lossy(&std::mem::take(&mut self.pending)));
        self.out.write(Stream::Out, text.as_bytes());
    }
}

impl Write for JsonWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        // After an ASCII byte, no character is cut in two.
        if self.pending.len() > 64 << 10 && self.pending.last().is_some_and(u8::is_ascii) {
            self.send();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Text that can neither break its line nor steer the terminal.
pub(super) fn escaped(text: &str) -> String {
    escape(text, "").into_owned()
}

/// The members of a value that serialises as an object.
pub(super) fn members(value: &impl Serialize) -> Map<String, Value> {
    if let Ok(Value::Object(members)) = serde_json::to_value(value) { members } else { Map::new() }
}

pub(super) fn error_members(error: &Error) -> Map<String, Value> {
    members(
        &serde_json::json!({ "error": error.to_string(), "code": error.code(), "remedy": error.remedy() }),
    )
}

/// Control characters, and those that reorder or hide text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

fn escape<'a>(text: &'a str, keep: &str) -> Cow<'a, str> {
    let must_escape = |c: char| is_unsafe(c) && !keep.contains(c);
    if !text.contains(must_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if must_escape(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// serde_json escapes only the first 32. The others can occur only within strings.
fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c == '\n' || !is_unsafe(c) {
            escaped.push(c);
            continue;
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            // Writing to a string cannot fail.
            let _ = write!(escaped, "\\u{unit:04x}");
        }
    }
    escaped
}
