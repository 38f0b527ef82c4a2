//! Interprets shell code abstractly: its statements, pipes and redirections.

mod arguments;
mod commands;
mod transfers;
mod words;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use skillbridge_base::text::{self, part};

pub(super) use self::commands::starts_command;
use super::{TaintSource, Value};
use crate::scanner::Scanner;
use crate::shell::{Assignment, ForLoop, Node, NodeKind, RedirectKind, Script, WordKind};
use crate::site::{Exposure, Site};

/// How many times one function is followed with its callers' arguments.
const MAX_CALLS: usize = 64;
/// The most items in an array, and the most words that one expansion is split into.
const MAX_ITEMS: usize = 1024;

/// The state that lasts from one piece of shell code to the next, within a file.
#[derive(Default)]
pub(crate) struct ShellState {
    variables: FxHashMap<String, Value>,
    functions: FxHashMap<String, Function>,
    /// `$1` and the rest.
    arguments: Vec<Value>,
    /// The folder of the last `cd`, if it is known as an absolute path or from the home folder.
    folder: Option<String>,
    /// The address of a connection that a descriptor holds open.
    socket: Option<Value>,
    /// How many conditionals and loops enclose the current statement.
    branches: usize,
    /// The source ids of the skill's scripts that have been sourced.
    sourced: Vec<usize>,
}

struct Function {
    body: Rc<str>,
    /// The body, parsed at the first call.
    script: Option<Script>,
    site: Site,
    calls: usize,
    is_running: bool,
}

struct Shell<'a, 'r> {
    scanner: &'a mut Scanner<'r>,
    site: &'a Site,
    /// The taint of the parts of the code's text that are unknown.
    unknown_parts: &'a Value,
}

/// Where a command's streams lead.
#[derive(Default)]
struct Streams {
    input: Option<Value>,
    files: Vec<Value>,
    socket: Option<Value>,
    /// Arguments of the command that stand after a redirection.
    words: Vec<Value>,
}

impl Scanner<'_> {
    /// Returns the code's output, or `None` if the code could not be parsed.
    pub(super) fn shell(&mut self, text: &str, site: &Site, unknown_parts: &Value) -> Option<Value> {
        let text = &without_prompts(text, site);
        let script = self.parse_shell(text, site)?;
        let output = Shell { scanner: self, site, unknown_parts }.statement(script.root(), None);
        // A shell runs line by line, so what the grammar cannot read may still run.
        if script.has_syntax_error() {
            let is_comment = |start: usize| {
                let before =
                    part(text, start.saturating_sub(400)..start).rsplit('\n').next().unwrap_or_default();
                before.trim_start().starts_with(['#']) || before.trim_start().starts_with("echo ")
            };
            self.scan_inline_commands(text, site, &|span| {
                if is_comment(span.start) { Exposure::Mentioned } else { Exposure::Stated }
            });
        }
        Some(output)
    }

    fn call_function(&mut self, name: &str, arguments: &[Value], unknown_parts: &Value) -> Option<Value> {
        let function = self.shell.functions.get_mut(name)?;
        // Inside a function, its own name usually means the program that it wraps.
        if function.is_running {
            return None;
        }
        function.calls += 1;
        let mixed = Value::mix(arguments);
        if function.calls > MAX_CALLS && mixed.taint.is_clean() {
            return Some(mixed);
        }
        function.is_running = true;
        let (body, site, script) = (function.body.clone(), function.site.clone(), function.script.take());
        let script = script.or_else(|| self.parse_shell(&body, &site));
        let outer = std::mem::replace(&mut self.shell.arguments, arguments.to_vec());
        let output = script
            .as_ref()
            .map(|script| Shell { scanner: self, site: &site, unknown_parts }.statement(script.root(), None));
        self.shell.arguments = outer;
        let function =
            self.shell.functions.get_mut(name).filter(|function| Rc::ptr_eq(&function.body, &body))?;
        (function.is_running, function.script) = (false, script);
        output
    }
}

/// Blanks out a manual's `$ ` prompts and `<name>` placeholders, and keeps all offsets.
fn without_prompts(text: &str, site: &Site) -> String {
    let mut plain = text.to_owned();
    for (offset, _) in text::lines(text).filter(|(_, line)| line.starts_with("$ ") || line.starts_with("% "))
    {
        plain.replace_range(offset..=offset, " ");
    }
    for (offset, _) in text.match_indices('<').filter(|_| site.exposure < Exposure::Runs) {
        let name =
            part(text, offset + 1..offset + 60).split_once('>').map(|(name, _)| name).unwrap_or_default();
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./ ".contains(&byte));
        if is_name
            && name.starts_with(char::is_alphabetic)
            && !name.ends_with(' ')
            && !part(text, ..offset).ends_with('<')
        {
            plain.replace_range(offset..offset + name.len() + 2, &"_".repeat(name.len() + 2));
        }
    }
    plain
}

impl Shell<'_, '_> {
    fn at(&self, node: Node) -> Site {
        self.site.at(node.range())
    }

    fn nested(&mut self, work: impl FnOnce(&mut Shell) -> Value) -> Value {
        let Self { site, unknown_parts, .. } = *self;
        self.scanner
            .with_depth_limit(site, |scanner| work(&mut Shell { scanner, site, unknown_parts }))
            .unwrap_or_default()
    }

    /// Returns what the statement prints.
    fn statement(&mut self, node: Node, input: Option<&Value>) -> Value {
        self.redirected(node, input, Streams::default())
    }

    /// In a list or a pipeline, `streams` apply to the last command only.
    fn redirected(&mut self, node: Node, input: Option<&Value>, streams: Streams) -> Value {
        self.nested(|shell| match node.kind() {
            NodeKind::Command => shell.command(node, input, streams),
            NodeKind::Redirected => shell.with_redirections(node, input, streams),
            NodeKind::Pipeline => shell.pipeline(&node.children(), input.cloned(), streams),
            NodeKind::List => shell.list(&node.list_items(), input, streams),
            _ => {
                let output = shell.compound(node, streams.input.as_ref().or(input));
                shell.deliver(node, output, &streams)
            }
        })
    }

    fn pipeline(&mut self, stages: &[Node], mut flow: Option<Value>, streams: Streams) -> Value {
        let Some((last, earlier)) = stages.split_last() else { return Value::default() };
        // A finding is about the whole pipeline, and is shown from its start.
        let whole = self.site.at(stages.first().unwrap_or(last).range().start..last.range().end);
        let mut shell = Shell { scanner: self.scanner, site: &whole, unknown_parts: self.unknown_parts };
        for stage in earlier {
            flow = Some(shell.statement(*stage, flow.as_ref()));
        }
        shell.redirected(*last, flow.as_ref(), streams)
    }

    fn list(&mut self, items: &[Node], input: Option<&Value>, streams: Streams) -> Value {
        let Some((last, earlier)) = items.split_last() else { return Value::default() };
        let mut outputs: Vec<_> = earlier.iter().map(|item| self.statement(*item, input)).collect();
        self.scanner.shell.branches += 1;
        outputs.push(self.redirected(*last, input, streams));
        self.scanner.shell.branches -= 1;
        printed(&outputs)
    }

    fn compound(&mut self, node: Node, input: Option<&Value>) -> Value {
        match node.kind() {
            NodeKind::Assignment => self.assignment(node),
            NodeKind::Function => self.define(node),
            NodeKind::Declaration
                if matches!(node.text(), "export" | "export -p" | "declare -x" | "declare -p") =>
            {
                return TaintSource::Environment.into();
            }
            NodeKind::ForLoop => return self.for_loop(node, input),
            NodeKind::Word(_) => drop(self.word(node)),
            _ => return self.block(node, input),
        }
        Value::text("")
    }

    fn for_loop(&mut self, node: Node, input: Option<&Value>) -> Value {
        let ForLoop { variable, values, body } = node.for_loop();
        let values: Vec<_> = values.into_iter().flat_map(|value| self.words(value)).collect();
        if let Some(variable) = variable {
            self.scanner.shell.variables.insert(variable.into(), Value::any(values.iter()));
        }
        body.map(|body| self.statement(body, input)).unwrap_or_default()
    }

    fn block(&mut self, node: Node, input: Option<&Value>) -> Value {
        let branches = usize::from(matches!(node.kind(), NodeKind::Conditional | NodeKind::LoopBody));
        let folder = self.scanner.shell.folder.clone();
        self.scanner.shell.branches += branches;
        let outputs: Vec<_> = node.children().into_iter().map(|child| self.statement(child, input)).collect();
        self.scanner.shell.branches -= branches;
        if node.kind() == NodeKind::Subshell {
            self.scanner.shell.folder = folder;
        }
        printed(&outputs)
    }

    fn assignment(&mut self, node: Node) {
        let Assignment { name, appends, value } = node.assignment();
        // An array's elements are not told apart, so `a[0]+=x` counts as setting `a`.
        let written = name.map(Node::text).unwrap_or_default();
        let name = written.split('[').next().unwrap_or(written);
        let mut value = value.map_or(Value::text(""), |value| self.word(value));
        let (state, mut is_truncated) = (&self.scanner.shell, false);
        if let Some(old) = state.variables.get(name) {
            if appends && name == written {
                value = match (old.items(), value.items()) {
                    ([], []) => Value::join([old, &value], ""),
                    (old, new) => {
                        is_truncated = old.len() + new.len() > MAX_ITEMS;
                        Value::list(old.iter().chain(new).take(MAX_ITEMS).cloned().collect())
                    }
                };
            } else if state.branches > 0 {
                value = value.or(old);
            }
        }
        if is_truncated {
            self.scanner.record_gap(&self.at(node), &format!("has an array of more than {MAX_ITEMS} items"));
        }
        // `DIR=""` is a placeholder for what an option sets later.
        let value = value.map_texts_keeping_shape(|text| (!text.is_empty()).then(|| text.to_owned()));
        self.scanner.shell.variables.insert(name.into(), value);
    }

    fn define(&mut self, node: Node) {
        let Some(crate::shell::Function { name, body: Some(body) }) = node.function() else { return };
        let site = self.site.starting_at(body.range().start);
        let function = Function { body: body.text().into(), script: None, site, calls: 0, is_running: false };
        // The function may have callers that the scanner cannot see, so its body is followed once here.
        let state = &mut self.scanner.shell;
        let outer = (std::mem::take(&mut state.arguments), state.folder.take());
        state.branches += 1;
        self.statement(body, None);
        let state = &mut self.scanner.shell;
        state.branches -= 1;
        (state.arguments, state.folder) = outer;
        state.functions.insert(name.into(), function);
    }

    fn with_redirections(&mut self, node: Node, input: Option<&Value>, mut streams: Streams) -> Value {
        let body = node.redirected_statement();
        let mut after = Vec::new();
        for redirection in node.children().into_iter().filter(|child| Some(*child) != body) {
            self.redirection(redirection, &mut streams, &mut after);
        }
        let whole = self.at(node);
        let is_simple = body.is_some_and(|body| body.kind() == NodeKind::Command);
        let site = if is_simple { &whole } else { self.site };
        let mut shell = Shell { scanner: self.scanner, site, unknown_parts: self.unknown_parts };
        let mut output = match body {
            Some(body) => shell.redirected(body, input, streams),
            None => shell.deliver(node, streams.input.clone().unwrap_or_default(), &streams),
        };
        for next in after {
            output = self.statement(next, Some(&output));
        }
        output
    }

    /// Adds a redirection to `streams`. Statements on the first line of a here-document are added to `after`.
    fn redirection<'t>(&mut self, node: Node<'t>, streams: &mut Streams, after: &mut Vec<Node<'t>>) {
        match node.kind() {
            NodeKind::Redirect(RedirectKind::File) => self.file_redirection(node, streams),
            NodeKind::Redirect(RedirectKind::HereString) => {
                streams.input = node.children().last().map(|word| self.word(*word));
            }
            NodeKind::Redirect(RedirectKind::HereDocument) => {
                for part in node.redirect_operands().targets {
                    match part.kind() {
                        NodeKind::HereDocumentBody => streams.input = Some(self.word(part)),
                        NodeKind::Redirect(RedirectKind::File) => self.file_redirection(part, streams),
                        NodeKind::Word(_) => streams.words.push(self.word(part)),
                        NodeKind::Comment => {}
                        _ => after.push(part),
                    }
                }
            }
            _ => after.push(node),
        }
    }

    fn file_redirection(&mut self, node: Node, streams: &mut Streams) {
        let Some(redirect) = node.file_redirect() else { return };
        let (operator, target) = (redirect.operator, self.word(redirect.target));
        streams.words.extend(redirect.arguments.into_iter().map(|word| self.word(word)));
        let socket = ["/dev/tcp/", "/dev/udp/"].iter().find_map(|start| target.first().strip_prefix(start));
        if let Some(address) = socket {
            streams.socket = Some(Value::text(address));
            self.scanner.shell.socket.clone_from(&streams.socket);
        } else if operator.ends_with('&') && !matches!(target.first(), "0" | "1" | "2" | "-") {
            streams.socket = streams.socket.take().or(self.scanner.shell.socket.clone());
        } else if redirect.target.kind() == NodeKind::Word(WordKind::ProcessSubstitution) {
            streams.input = Some(self.scanner.read(&self.at(node), &target));
        } else if operator.ends_with('<') {
            streams.input = Some(self.scanner.read(&self.at(node), &self.scanner.shell.resolve(&target)));
        } else if !operator.ends_with('&') && !operator.starts_with('2') {
            streams.files.push(target);
        }
    }

    fn command(&mut self, node: Node, input: Option<&Value>, mut streams: Streams) -> Value {
        let mut words = Vec::new();
        for child in node.children() {
            match child.kind() {
                NodeKind::Assignment => {
                    if let Some(value) = child.assignment().value {
                        self.word(value);
                    }
                }
                NodeKind::Redirect(_) => self.redirection(child, &mut streams, &mut Vec::new()),
                NodeKind::Subshell => drop(self.statement(child, input)),
                _ => words.extend(self.words(child)),
            }
        }
        words.append(&mut streams.words);
        let from_socket = streams.socket.as_ref().map(|_| Value::from(TaintSource::Socket));
        let input = streams.input.as_ref().or(input).or(from_socket.as_ref());
        let at = self.at(node);
        let called = words.split_first().and_then(|(name, arguments)| {
            let unknown_parts =
                input.map_or(self.unknown_parts.clone(), |input| Value::mix([input, self.unknown_parts]));
            self.scanner.call_function(name.first(), arguments, &unknown_parts)
        });
        let output = called.unwrap_or_else(|| self.scanner.run(&at, &words, input));
        if matches!(words.first().map(Value::first), Some("echo" | "printf" | "cat"))
            && at.exposure >= Exposure::Runs
        {
            self.scanner.scan_output(&at, &output);
        }
        self.deliver(node, output, &streams)
    }

    /// Sends `output` to the files and the socket of `streams`. Returns what is left to print.
    fn deliver(&mut self, node: Node, output: Value, streams: &Streams) -> Value {
        if streams.files.is_empty() && streams.socket.is_none() {
            return output;
        }
        let at = self.at(node);
        for file in &streams.files {
            self.scanner.write(&at, &self.scanner.shell.resolve(file), &output);
        }
        streams.socket.as_ref().map_or(Value::text(""), |address| self.scanner.connect(&at, address, &output))
    }
}

/// The output of several statements.
fn printed(outputs: &[Value]) -> Value {
    Value::join(outputs.iter().filter(|output| output.first() != ""), "\n")
        .tainted(&Value::mix(outputs).taint)
}

impl ShellState {
    /// Makes a relative path start at the folder of the last `cd`.
    fn resolve(&self, path: &Value) -> Value {
        let Some(folder) = &self.folder else { return path.clone() };
        path.map_texts(|path| {
            Some(if path.starts_with(['/', '~', super::UNKNOWN_CHAR]) {
                path.into()
            } else {
                format!("{folder}/{path}")
            })
        })
    }
}
