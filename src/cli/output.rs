//! Everything that the commands print. Text from a skill is escaped here, so that it cannot control the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use annotate_snippets::Renderer;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::{Map, Value};
use skillbridge_base::problem::{Location, Problem};
use skillbridge_policy::{Decision, Origin};
use skillbridge_runtime::Error;
pub(super) use skillbridge_runtime::Stream;

use super::escape::{escape, escape_in_json, escaped};
use super::exit::FAILURE;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

pub(super) struct Output {
    json: bool,
    debug: bool,
    /// Whether the program was started as `skill`, whose errors begin with `Error: `.
    pub(super) is_skill: bool,
    /// The folder to which printed paths are relative.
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

    /// Streams the JSON, since a report of many skills would take much memory as one string.
    pub(super) fn json(&mut self, value: &impl Serialize) {
        let mut writer = JsonWriter { out: self, pending: Vec::new() };
        let written = serde_json::to_writer_pretty(&mut writer, value);
        writer.pending.push(b'\n');
        writer.send();
        if let Err(error) = written {
            self.failure = Some(error.into());
        }
    }

    /// Prints a compiler-style message, with `place` as its second line. Every text in `group` must be [`escaped`].
    pub(super) fn diagnostic(&mut self, group: annotate_snippets::Group, place: &str) {
        let is_plain = AutoStream::choice(&io::stdout()) == ColorChoice::Never;
        let renderer = if is_plain { Renderer::plain() } else { Renderer::styled() };
        let rendered = renderer.render(&[group]).replacen('\n', &format!("\n{}\n", escaped(place)), 1);
        self.write(Stream::Out, (rendered + "\n\n").as_bytes());
    }

    /// Prints a styled `label` and then `text`, both escaped, as one line.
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

    pub(super) fn lines(&mut self, lines: impl IntoIterator<Item = impl Display>) {
        for line in lines {
            self.line(line);
        }
    }

    /// Prints a file's content or a script's output: exact for a pipe or a file, escaped for a terminal.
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

    /// Whether the stream can still be written, which it cannot once its reader has gone.
    pub(super) fn is_open(&self, stream: Stream) -> bool {
        !self.closed.contains(&stream)
    }

    pub(super) fn content(&mut self, bytes: &[u8]) {
        self.relay(Stream::Out, bytes);
    }

    /// Asks a yes-or-no question on the terminal.
    pub(super) fn confirm(&mut self, question: &str) -> bool {
        self.print(Stream::Err, BOLD, question, " [y/N]");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    pub(super) fn warn(&mut self, problem: &Problem) {
        self.problem(Stream::Err, WARNING, "warning", problem);
    }

    pub(super) fn warn_all<'a>(&mut self, problems: impl IntoIterator<Item = &'a Problem>) {
        for problem in problems {
            self.warn(problem);
        }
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
        let mut members = with_ok(false, &error_members(error));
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
        for obstacle in &decision.also {
            self.print(
                stream,
                BAD,
                &format!("also[{}]", obstacle.code),
                format_args!(": {}", obstacle.reason),
            );
            self.print(stream, BOLD, "  remedy", format_args!(": {}", obstacle.remedy));
        }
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

    /// A path for display: relative if it lies beneath the working directory, and otherwise absolute.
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

    /// A path for output that may reach a model. Outside the working directory, only the last name is shown.
    pub(super) fn masked_path(&self, path: &Path) -> PathBuf {
        let shown = self.path(path);
        if shown.is_absolute() && !self.debug { shown.file_name().unwrap_or_default().into() } else { shown }
    }

    pub(super) fn location(&self, location: &Location) -> Location {
        Location::new(self.path(&location.file), location.line, location.column)
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        let written = match stream {
            Stream::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Err => io::stderr().write_all(bytes),
        };
        if written.is_err() && self.is_open(stream) {
            self.closed.push(stream);
        }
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

/// The members of a value that serialises as an object.
pub(super) fn members(value: &impl Serialize) -> Map<String, Value> {
    if let Ok(Value::Object(members)) = serde_json::to_value(value) { members } else { Map::new() }
}

/// The members of a value, after a first member `ok`.
pub(super) fn with_ok(ok: bool, value: &impl Serialize) -> Map<String, Value> {
    let mut all = Map::from_iter([("ok".into(), ok.into())]);
    all.extend(members(value));
    all
}

pub(super) fn error_members(error: &Error) -> Map<String, Value> {
    members(
        &serde_json::json!({ "error": error.to_string(), "code": error.code(), "remedy": error.remedy() }),
    )
}
