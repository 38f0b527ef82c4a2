//! The small intermediate language that Python, JavaScript and TypeScript are lowered to.

use std::ops::Range;
use std::rc::Rc;

use tree_sitter::Node;

use crate::code::escapes::is_obfuscated;
use crate::code::unescape;
use crate::limits;
use crate::tree::{children, text_of};

#[derive(Clone)]
pub(super) enum Expr {
    Unknown,
    Text(Rc<str>),
    /// A text that was written in numeric escapes.
    Obfuscated(Rc<str>),
    Number(i64),
    Name(Rc<str>),
    /// `a.b` and `a["b"]` alike.
    Member(Box<Expr>, Box<Expr>),
    Call(Box<Call>),
    /// A concatenation, with its separator.
    Join(&'static str, Vec<Expr>),
    Either(Vec<Expr>),
    /// A value that is computed from these in an unknown way.
    Mix(Vec<Expr>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Spread(Box<Expr>),
    /// Any one item of a collection.
    Element(Box<Expr>),
    Function(Rc<Function>),
    Class(Vec<Expr>),
    Import(Rc<str>),
    /// Imports every name of a module.
    ImportAll(Rc<str>),
    /// A target and its value, and whether it declares a name in the innermost function.
    Assign(Box<(Expr, Expr)>, bool),
    /// Has the value of its last part.
    Block(Vec<Expr>),
    /// May or may not run.
    Branch(Box<Expr>),
    Return(Box<Expr>),
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) callee: Expr,
    /// Each argument, with its keyword if it has one.
    pub(super) arguments: Vec<(Option<Rc<str>>, Expr)>,
    pub(super) span: Range<usize>,
}

pub(super) struct Function {
    /// Each parameter, with its default.
    pub(super) parameters: Vec<(Expr, Expr)>,
    pub(super) body: Expr,
    pub(super) bytes: usize,
}

impl Expr {
    pub(super) fn member(self, name: &str) -> Self {
        Self::Member(Box::new(self), Box::new(Self::Text(name.into())))
    }

    pub(super) fn call(self, arguments: Vec<Self>, node: Node) -> Self {
        let arguments = arguments.into_iter().map(|argument| (None, argument)).collect();
        Self::Call(Box::new(Call { callee: self, arguments, span: node.byte_range() }))
    }

    pub(super) fn declare(self, value: Self) -> Self {
        Self::Assign(Box::new((self, value)), true)
    }

    pub(super) fn literal(written: &str) -> Self {
        let plain = unescape(written);
        if is_obfuscated(written, &plain) { Self::Obfuscated(plain.into()) } else { Self::Text(plain.into()) }
    }

    pub(super) fn number(written: &str) -> Self {
        let number = match written.split_at_checked(2) {
            Some(("0x", hex)) => i64::from_str_radix(hex, 16),
            Some(("0o", octal)) => i64::from_str_radix(octal, 8),
            _ => written.parse(),
        };
        number.map_or(Self::Unknown, Self::Number)
    }
}

/// Lowers a syntax tree to an [`Expr`].
pub(super) struct Lowering<'a> {
    text: &'a str,
    grammar: fn(&mut Self, Node) -> Expr,
    depth: usize,
    pub(super) is_too_deep: bool,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(text: &'a str, grammar: fn(&mut Self, Node) -> Expr) -> Self {
        Self { text, grammar, depth: 0, is_too_deep: false }
    }

    pub(super) fn lower(&mut self, node: Node) -> Expr {
        if self.depth == limits::SYNTAX_DEPTH {
            self.is_too_deep = true;
            return Expr::Unknown;
        }
        self.depth += 1;
        let expr = (self.grammar)(self, node);
        self.depth -= 1;
        expr
    }

    pub(super) fn text(&self, node: Node) -> &'a str {
        text_of(node, self.text)
    }

    pub(super) fn field(&mut self, node: Node, name: &str) -> Expr {
        node.child_by_field_name(name).map_or(Expr::Unknown, |child| self.lower(child))
    }

    pub(super) fn field_text(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    pub(super) fn all(&mut self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.lower(child)).collect()
    }

    pub(super) fn first(&mut self, node: Node) -> Expr {
        children(node).first().map_or(Expr::Unknown, |child| self.lower(*child))
    }

    /// The operands of `a + b + c`, which nests to the left as deep as it is long.
    pub(super) fn chain(&mut self, mut node: Node) -> Vec<Expr> {
        let (kind, operator) = (node.kind_id(), self.field_text(node, "operator"));
        let mut operands = Vec::new();
        while let Some(left) = node
            .child_by_field_name("left")
            .filter(|_| node.kind_id() == kind && self.field_text(node, "operator") == operator)
        {
            operands.push(self.field(node, "right"));
            node = left;
        }
        operands.push(self.lower(node));
        operands.reverse();
        operands
    }

    /// Lowers `left += right` and similar assignments.
    pub(super) fn augmented(&mut self, node: Node) -> Expr {
        let parts = vec![self.field(node, "left"), self.field(node, "right")];
        let target = parts.first().cloned().unwrap_or(Expr::Unknown);
        let value = match self.field_text(node, "operator") {
            "+=" => Expr::Join("", parts),
            "/=" => Expr::Join("/", parts),
            _ => Expr::Mix(parts),
        };
        Expr::Assign(Box::new((target, value)), false)
    }

    /// Lowers a loop over a collection.
    pub(super) fn each(&mut self, node: Node) -> Expr {
        let head = self.field(node, "left").declare(Expr::Element(Box::new(self.field(node, "right"))));
        let body = Expr::Block(vec![self.field(node, "body"), self.field(node, "alternative")]);
        Expr::Block(vec![head, Expr::Branch(Box::new(body))])
    }
}
