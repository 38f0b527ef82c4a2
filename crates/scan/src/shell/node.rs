//! The nodes of a script, and the parts of its statements.

use std::ops::Range;

use skillbridge_base::text::part;

use super::{RedirectKind, WordKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// A simple command. Its children are assignments, words and redirections.
    Command,
    /// Statements joined by `&&` or `||`.
    List,
    Pipeline,
    /// A statement with redirections after it. The grammar attaches them to a whole list or pipeline, and a
    /// shell to its last command.
    Redirected,
    Subshell,
    Assignment,
    /// `export`, `declare`, `typeset`, `local` or `readonly`.
    Declaration,
    Unset,
    Function,
    /// `for name in words`.
    ForLoop,
    /// `while`, `until` or `for ((…))`.
    WhileLoop,
    /// `do … done`.
    LoopBody,
    /// `if` or `case`.
    Conditional,
    Redirect(RedirectKind),
    HereDocumentBody,
    Word(WordKind),
    /// A variable's name without a `$`, as in `export NAME`.
    VariableName,
    Comment,
    /// Any other syntax, or text that the grammar rejects. Its children may still hold commands.
    Other,
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    pub(super) raw: tree_sitter::Node<'t>,
    /// The whole script.
    pub(super) source: &'t str,
}

/// `name=value` or `name+=value`.
pub struct Assignment<'t> {
    /// Includes the subscript of `name[index]`.
    pub name: Option<Node<'t>>,
    pub appends: bool,
    pub value: Option<Node<'t>>,
}

pub struct ForLoop<'t> {
    pub variable: Option<&'t str>,
    pub values: Vec<Node<'t>>,
    pub body: Option<Node<'t>>,
}

pub struct Function<'t> {
    pub name: &'t str,
    pub body: Option<Node<'t>>,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl<'t> Node<'t> {
    pub fn kind(self) -> NodeKind {
        match self.raw.kind() {
            "command" => NodeKind::Command,
            "list" => NodeKind::List,
            "pipeline" => NodeKind::Pipeline,
            "redirected_statement" => NodeKind::Redirected,
            "subshell" => NodeKind::Subshell,
            "variable_assignment" => NodeKind::Assignment,
            "declaration_command" => NodeKind::Declaration,
            "unset_command" => NodeKind::Unset,
            "function_definition" => NodeKind::Function,
            "for_statement" => NodeKind::ForLoop,
            "while_statement" | "c_style_for_statement" => NodeKind::WhileLoop,
            "do_group" => NodeKind::LoopBody,
            "if_statement" | "case_statement" => NodeKind::Conditional,
            "file_redirect" => NodeKind::Redirect(RedirectKind::File),
            "heredoc_redirect" => NodeKind::Redirect(RedirectKind::HereDocument),
            "herestring_redirect" => NodeKind::Redirect(RedirectKind::HereString),
            "heredoc_body" => NodeKind::HereDocumentBody,
            "word" | "number" => NodeKind::Word(WordKind::Unquoted),
            "raw_string" => NodeKind::Word(WordKind::SingleQuoted),
            "ansi_c_string" => NodeKind::Word(WordKind::AnsiCQuoted),
            "string" => NodeKind::Word(WordKind::DoubleQuoted),
            "concatenation" => NodeKind::Word(WordKind::Concatenation),
            "command_name" => NodeKind::Word(WordKind::CommandName),
            "simple_expansion" => NodeKind::Word(WordKind::Variable),
            "expansion" => NodeKind::Word(WordKind::BracedVariable),
            "command_substitution" => NodeKind::Word(WordKind::CommandSubstitution),
            "process_substitution" => NodeKind::Word(WordKind::ProcessSubstitution),
            "array" => NodeKind::Word(WordKind::Array),
            "variable_name" => NodeKind::VariableName,
            "comment" => NodeKind::Comment,
            _ => NodeKind::Other,
        }
    }

    /// The node as it is written.
    pub fn text(self) -> &'t str {
        part(self.source, self.range())
    }

    /// The node's bytes within the script.
    pub fn range(self) -> Range<usize> {
        self.raw.byte_range()
    }

    /// The line on which the node starts, from 0.
    pub fn row(self) -> usize {
        self.raw.start_position().row
    }

    /// The nodes within this one, without keywords, punctuation and comments.
    pub fn children(self) -> Vec<Self> {
        crate::tree::children(self.raw).into_iter().map(|raw| self.wrap(raw)).collect()
    }

    pub fn children_with_comments(self) -> Vec<Self> {
        self.raw.named_children(&mut self.raw.walk()).map(|raw| self.wrap(raw)).collect()
    }

    /// The statements of a list, in order. The grammar nests `a && b && c` as deep as it is long.
    pub fn list_items(self) -> Vec<Self> {
        let (mut items, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            if node.kind() == NodeKind::List {
                pending.extend(node.children().into_iter().rev());
            } else {
                items.push(node);
            }
        }
        items
    }

    pub fn assignment(self) -> Assignment<'t> {
        let name = self.field("name");
        let appends = name.is_some_and(|name| name.text_after().starts_with("+="));
        Assignment { name, appends, value: self.field("value") }
    }

    pub fn for_loop(self) -> ForLoop<'t> {
        ForLoop {
            variable: self.field("variable").map(Self::text),
            values: self.fields("value"),
            body: self.field("body"),
        }
    }

    pub fn function(self) -> Option<Function<'t>> {
        Some(Function { name: self.field("name")?.text(), body: self.field("body") })
    }

    /// The builtin of a declaration, and its options and names without their values.
    pub fn declaration(self) -> (&'t str, Vec<Self>) {
        let builtin = self.text().split_whitespace().next().unwrap_or_default();
        let words =
            self.children_with_comments().into_iter().map(|child| child.field("name").unwrap_or(child));
        (builtin, words.collect())
    }

    /// Whether this command is the first that the script runs, and runs in the script's own shell.
    pub fn starts_script(self) -> bool {
        let is_list = |parent: &Self| matches!(parent.kind(), NodeKind::List | NodeKind::Redirected);
        let mut statement = self;
        while let Some(list) = statement.raw.parent().map(|raw| self.wrap(raw)).filter(is_list) {
            statement = list;
        }
        statement.range().start == self.range().start
            && statement.raw.parent().is_some_and(|parent| parent.kind() == "program")
            && statement.raw.prev_sibling().is_none()
            && statement.raw.next_sibling().is_none_or(|next| next.kind() != "&")
    }

    /// Whether a `;` or an `&` stands directly before or after this statement.
    pub fn has_separator(self) -> bool {
        let neighbours = [self.raw.prev_sibling(), self.raw.next_sibling()];
        neighbours.iter().flatten().any(|token| matches!(token.kind(), ";" | "&"))
    }

    pub(super) fn wrap(self, raw: tree_sitter::Node<'t>) -> Self {
        Self { raw, source: self.source }
    }

    pub(super) fn field(self, name: &str) -> Option<Self> {
        self.raw.child_by_field_name(name).map(|raw| self.wrap(raw))
    }

    pub(super) fn fields(self, name: &str) -> Vec<Self> {
        self.raw.children_by_field_name(name, &mut self.raw.walk()).map(|raw| self.wrap(raw)).collect()
    }

    pub(super) fn text_after(self) -> &'t str {
        part(self.source, self.range().end..)
    }
}
