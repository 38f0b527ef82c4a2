//! Works out the simple commands of a command line, and their words as far as those are known without running
//! anything.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use skillbridge_base::places;
use skillbridge_scan::shell::{
    Assignment, ForLoop, Node, NodeKind, Parser, RedirectKind, RedirectOperands, WordKind,
};

use super::expand::{self, Expander};
use super::exports::Exports;
use super::programs;
use super::word::Word;

const MAX_DEPTH: usize = 200;
/// A `cd` may fail, or stand in a branch, so each can double the folders in which a command may run.
const MAX_FOLDERS: usize = 64;
/// The limit for all expanded words together, since a short line can expand to long words.
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct SimpleCommand {
    /// The command's offset in the line, including its assignments.
    pub(super) start: usize,
    /// The variables that are set for this command alone.
    pub(super) assigned: Vec<(String, Word)>,
    /// The variables that the line has exported before this command.
    pub(super) exports: Exports,
    /// The unquoted expansions in the assigned values. They need quotes once they are arguments of `env`.
    pub(super) unquoted_expansions: Vec<Range<usize>>,
    /// Each word, with its offset in the line.
    pub(super) words: Vec<(usize, Word)>,
    /// The folders in which the command may run, the likeliest first.
    pub(super) folders: Vec<PathBuf>,
    /// Whether the command may run in a folder that is not in `folders`.
    pub(super) is_folder_unknown: bool,
    /// The files and texts that are redirected to its input.
    pub(super) input: Vec<Word>,
    /// The indices of the commands whose output reaches this one, by a pipe or a substitution.
    pub(super) sources: Vec<Range<usize>>,
}

/// The state of the shell at one point of the line.
#[derive(Clone, Default)]
pub(super) struct Scope {
    /// Each value that the line may have given a variable so far.
    pub(super) variables: HashMap<String, Word>,
    pub(super) exports: Exports,
    pub(super) functions: Vec<String>,
    pub(super) folders: Vec<PathBuf>,
    pub(super) is_folder_unknown: bool,
}

pub(super) struct Line {
    pub(super) commands: Vec<SimpleCommand>,
    /// The state at the end of the line.
    pub(super) scope: Scope,
    /// False if a shell may run commands that are not in `commands`.
    pub(super) is_understood: bool,
}

/// `None` if the line's words expand to more than [`MAX_BYTES`].
pub(super) fn read(text: &str, scope: Scope) -> Option<Line> {
    let script = Parser::default().parse(text, usize::MAX).ok();
    let is_understood =
        script.as_ref().is_some_and(|script| !script.has_syntax_error() && !script.has_lone_continuation());
    let line = Line { commands: Vec::new(), scope, is_understood };
    let mut reader =
        Reader { line, bytes: 0, function_bodies: Vec::new(), function_exports: Exports::default() };
    if let Some(script) = &script {
        reader.visit(script.root(), 0);
    }
    reader.export_to_functions();
    (reader.bytes <= MAX_BYTES).then_some(reader.line)
}

struct Reader {
    line: Line,
    /// The memory that expanding has cost so far.
    bytes: usize,
    /// The indices of the commands in each function's body.
    function_bodies: Vec<Range<usize>>,
    /// The variables that are exported at any call of a function.
    function_exports: Exports,
}

impl Reader {
    fn visit(&mut self, node: Node, depth: usize) {
        if depth > MAX_DEPTH || self.bytes > MAX_BYTES {
            self.line.is_understood = false;
            return;
        }
        match node.kind() {
            NodeKind::Command => self.command(node, depth),
            NodeKind::List => drop(self.visit_all(node.list_items(), depth)),
            NodeKind::Pipeline => self.pipeline(node, depth),
            NodeKind::Subshell
            | NodeKind::Word(WordKind::CommandSubstitution | WordKind::ProcessSubstitution) => {
                self.subshell(node, depth);
            }
            NodeKind::Redirected => self.redirected(node, depth),
            NodeKind::ForLoop | NodeKind::WhileLoop => self.repeated(node, depth),
            NodeKind::Function => self.function(node, depth),
            _ => {
                self.apply_effects(node);
                self.visit_children(node, depth);
            }
        }
    }

    /// Returns the indices of the commands that were found.
    fn visit_all(&mut self, nodes: Vec<Node>, depth: usize) -> Range<usize> {
        let first = self.line.commands.len();
        for node in nodes {
            self.visit(node, depth + 1);
        }
        first..self.line.commands.len()
    }

    fn visit_children(&mut self, node: Node, depth: usize) -> Range<usize> {
        self.visit_all(node.children_with_comments(), depth)
    }

    /// Applies what a node does by itself, apart from the commands within it.
    fn apply_effects(&mut self, node: Node) {
        match node.kind() {
            NodeKind::Assignment => {
                if let Some((name, value)) = self.assignment(node) {
                    self.set(name, value);
                }
            }
            NodeKind::Declaration => {
                let (builtin, words) = node.declaration();
                let words = self.expand_all(words);
                self.line.scope.exports.declare(builtin, &words);
                self.touch_variables(node);
            }
            NodeKind::Unset => self.touch_variables(node),
            NodeKind::Redirect(RedirectKind::HereDocument) if node.has_unparsed_substitution() => {
                self.line.is_understood = false;
            }
            _ => {}
        }
    }

    /// Counts the variables that `export NAME` or `unset NAME` names as set by the line.
    fn touch_variables(&mut self, node: Node) {
        let mut names = node.children_with_comments();
        names.retain(|child| child.kind() != NodeKind::Assignment);
        for word in self.expand_all(names) {
            let name = word.text().split('=').next().unwrap_or_default();
            self.set(name.into(), expand::variable(name, &self.line.scope));
        }
    }

    fn pipeline(&mut self, node: Node, depth: usize) {
        let first = self.line.commands.len();
        for stage in node.children() {
            let stage = self.visit_all(vec![stage], depth);
            for command in self.line.commands.iter_mut().skip(stage.start) {
                command.sources.push(first..stage.start);
            }
        }
    }

    /// A subshell's `cd` and exports end with it.
    fn subshell(&mut self, node: Node, depth: usize) {
        let Scope { folders, is_folder_unknown, exports, .. } = &self.line.scope;
        self.bytes += exports.bytes();
        let outside = (folders.clone(), *is_folder_unknown, exports.clone());
        self.visit_children(node, depth);
        (self.line.scope.folders, self.line.scope.is_folder_unknown, self.line.scope.exports) = outside;
    }

    fn redirected(&mut self, node: Node, depth: usize) {
        let commands = self.visit_children(node, depth);
        for child in node.children() {
            if matches!(child.kind(), NodeKind::Redirect(_)) {
                self.redirect(child, commands.start);
            }
        }
    }

    /// A later round of a loop has the variables that an earlier round exported.
    fn repeated(&mut self, node: Node, depth: usize) {
        if node.kind() == NodeKind::ForLoop {
            let ForLoop { variable, values, .. } = node.for_loop();
            let values = self.expand_all(values);
            self.set(variable.unwrap_or_default().into(), Word::any_of(values));
        }
        let body = self.visit_children(node, depth);
        self.export_to(body, &self.line.scope.exports.clone());
    }

    fn function(&mut self, node: Node, depth: usize) {
        if let Some(function) = node.function() {
            self.line.scope.functions.push(function.name.into());
        }
        let body = self.visit_children(node, depth);
        self.function_bodies.push(body);
    }

    /// A function may be called anywhere, so its commands get every variable that the line exports.
    fn export_to_functions(&mut self) {
        let mut exports = std::mem::take(&mut self.function_exports);
        exports.add_all(&self.line.scope.exports);
        for body in std::mem::take(&mut self.function_bodies) {
            self.export_to(body, &exports);
        }
    }

    fn export_to(&mut self, commands: Range<usize>, exports: &Exports) {
        self.bytes += commands.len() * exports.bytes();
        if self.bytes <= MAX_BYTES {
            for command in self.line.commands.get_mut(commands).unwrap_or_default() {
                command.exports.add_all(exports);
            }
        }
    }

    fn command(&mut self, node: Node, depth: usize) {
        let Scope { folders, is_folder_unknown, exports, .. } = &self.line.scope;
        let mut command = SimpleCommand {
            exports: exports.clone(),
            start: node.range().start,
            folders: folders.clone(),
            is_folder_unknown: *is_folder_unknown,
            ..SimpleCommand::default()
        };
        self.bytes += folders.len() * 128 + exports.bytes();
        let (first, mut previous_end, mut redirects) = (self.line.commands.len(), 0, Vec::new());
        for child in node.children_with_comments() {
            match child.kind() {
                NodeKind::Assignment => {
                    command.unquoted_expansions.extend(unquoted_expansions(child));
                    command.assigned.extend(self.assignment(child));
                }
                NodeKind::Redirect(_) => redirects.push(child),
                NodeKind::Comment | NodeKind::Subshell => {}
                _ => self.add_word(&mut command, child, previous_end),
            }
            previous_end = child.range().end;
            // An assignment before a program sets nothing in the shell, so only its parts are visited.
            if child.kind() == NodeKind::Assignment {
                self.visit_children(child, depth);
            } else {
                self.visit(child, depth + 1);
            }
        }
        let index = self.line.commands.len();
        command.sources.push(first..index);
        self.apply_builtin(&command, node);
        self.line.commands.push(command);
        for redirect in redirects {
            self.redirect(redirect, index);
        }
    }

    fn add_word(&mut self, command: &mut SimpleCommand, node: Node, previous_end: usize) {
        let mut words = self.words(node).into_iter();
        if node.continues_word(previous_end)
            && let Some((_, last)) = command.words.last_mut()
            && let Some((_, rest)) = words.next()
        {
            last.append(&rest);
        }
        command.words.extend(words);
    }

    /// Applies what a command does to the shell that runs it.
    fn apply_builtin(&mut self, command: &SimpleCommand, node: Node) {
        let words: Vec<_> = command.words.iter().map(|(_, word)| word).collect();
        let words = programs::keywords(&words).and_then(|count| words.get(count..)).unwrap_or_default();
        self.line.scope.exports.run(words, &command.folders);
        let Some((program, args)) = words.split_first() else { return };
        match program.text() {
            "cd" | "pushd" => {
                let to =
                    args.iter().copied().find(|word| word.text() == "-" || !word.text().starts_with('-'));
                self.change_folder(to);
                // A line that starts with a `cd` that cannot fail is in that folder, wherever it began.
                if self.line.commands.is_empty()
                    && args.len() == 1
                    && to.is_some_and(is_absolute_folder)
                    && node.starts_script()
                {
                    self.line.scope.is_folder_unknown = false;
                }
            }
            "popd" => self.change_folder(Some(&Word::known("-"))),
            name if self.line.scope.functions.iter().any(|function| function == name) => {
                self.function_exports.add_all(&command.exports);
                for (name, _) in &command.assigned {
                    self.function_exports.add(name);
                }
            }
            _ => {}
        }
    }

    /// Applies a redirection to the commands from index `first` on.
    fn redirect(&mut self, node: Node, first: usize) {
        let (start, is_input) = (node.range().start, node.redirects_input());
        let RedirectOperands { targets, arguments } = node.redirect_operands();
        let arguments: Vec<_> = arguments.into_iter().flat_map(|word| self.words(word)).collect();
        let input: Vec<_> =
            targets.into_iter().filter(|_| is_input).map(|target| self.word(target, false)).collect();

        let commands = self.line.commands.get_mut(first..).unwrap_or_default();
        let first_within =
            commands.iter().position(|command| command.start > start).unwrap_or(commands.len());
        let within = first + first_within..first + commands.len();
        let mut before = commands.iter_mut().rev().filter(|command| command.start < start).peekable();
        if let Some(command) = before.peek_mut() {
            command.words.extend(arguments);
        }
        if !is_input {
            return;
        }
        for command in before {
            self.bytes += input.iter().map(Word::bytes).sum::<usize>();
            if self.bytes <= MAX_BYTES {
                command.input.extend_from_slice(&input);
                command.sources.push(within.clone());
            }
        }
    }

    /// The earlier folders stay possible, since a `cd` may fail.
    fn change_folder(&mut self, to: Option<&Word>) {
        let Scope { folders, is_folder_unknown, .. } = &mut self.line.scope;
        let mut new: Vec<PathBuf> = match to {
            Some(back) if back.text() == "-" => folders.get(1).cloned().into_iter().collect(),
            Some(to) => to.paths(folders),
            None => places::home().into_iter().collect(),
        };
        *is_folder_unknown |= new.is_empty() || to.is_some_and(|to| !to.is_known());
        // The line may be about to create the folder.
        if new.is_empty()
            && let Some((to, folder)) = to.zip(folders.first())
        {
            new.push(folder.join(to.text()));
        }
        folders.retain(|old| !new.contains(old));
        new.append(folders);
        self.line.is_understood &= new.len() <= MAX_FOLDERS;
        new.truncate(MAX_FOLDERS);
        *folders = new;
    }

    /// The earlier value stays possible, since the assignment may be in a branch.
    fn set(&mut self, name: String, value: Word) {
        self.line.scope.exports.assign(&name);
        let earlier = self.line.scope.variables.remove(&name);
        self.line.scope.variables.insert(name, Word::any_of([value].into_iter().chain(earlier)));
    }

    /// The variable's name and its new value.
    fn assignment(&mut self, node: Node) -> Option<(String, Word)> {
        let Assignment { name, appends, value } = node.assignment();
        let name = name?.text();
        let mut whole = if appends { expand::variable(name, &self.line.scope) } else { Word::known("") };
        if let Some(value) = value {
            whole.append(&self.word(value, false));
        }
        self.bytes += whole.bytes();
        Some((name.to_owned(), whole))
    }

    fn expand_all(&mut self, nodes: Vec<Node>) -> Vec<Word> {
        nodes.into_iter().flat_map(|node| self.words(node)).map(|(_, word)| word).collect()
    }

    /// The words that a node expands and splits into, each with the node's offset.
    fn words(&mut self, node: Node) -> Vec<(usize, Word)> {
        let fields = self.word(node, true).fields();
        self.bytes += fields.iter().map(Word::bytes).sum::<usize>();
        fields.into_iter().map(|word| (node.range().start, word)).collect()
    }

    fn word(&mut self, node: Node, splits: bool) -> Word {
        let word = if self.bytes > MAX_BYTES {
            Word::unknown()
        } else {
            Expander { scope: &self.line.scope }.word(node, splits, 0)
        };
        self.bytes += word.bytes();
        word
    }
}

fn unquoted_expansions(assignment: Node) -> impl Iterator<Item = Range<usize>> {
    let parts = assignment.children().into_iter().flat_map(|value| match value.kind() {
        NodeKind::Word(WordKind::Concatenation) => value.children(),
        _ => vec![value],
    });
    parts.filter(|part| part.is_expansion()).map(Node::range)
}

/// The trailing `/.` makes the test fail for a folder that cannot be entered.
fn is_absolute_folder(word: &Word) -> bool {
    matches!(word.choices(), [path] if path.starts_with('/') && Path::new(&format!("{path}/.")).is_dir())
}

impl Scope {
    pub(super) fn starting_in(folder: &Path) -> Self {
        Self { folders: vec![folder.into()], ..Self::default() }
    }
}
