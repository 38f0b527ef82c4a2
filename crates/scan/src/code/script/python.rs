//! Lowers Python's syntax.

use std::borrow::Cow;
use std::rc::Rc;

use tree_sitter::Node;
use unicode_normalization::UnicodeNormalization;

use super::syntax::{Call, Expr, Function, Lowering};
use crate::tree::children;

pub(super) fn lower(from: &mut Lowering, node: Node) -> Expr {
    let boxed = Box::new;
    match node.kind() {
        "identifier" => Expr::Name(name(from.text(node)).into()),
        "integer" => Expr::number(from.text(node)),
        "true" => Expr::Number(1),
        "string" => string(from, node),
        "concatenated_string" => Expr::Join("", from.all(node)),
        "attribute" => from.field(node, "object").member(&name(from.field_text(node, "attribute"))),
        "subscript" if from.field_text(node, "subscript") == "::-1" => {
            from.field(node, "value").member("reverse").call(Vec::new(), node)
        }
        "subscript" => Expr::Member(boxed(from.field(node, "value")), boxed(from.field(node, "subscript"))),
        "call" => call(from, node),
        "binary_operator" => match from.field_text(node, "operator") {
            "+" => Expr::Join("", from.chain(node)),
            "/" => Expr::Join("/", from.chain(node)),
            "%" => from
                .field(node, "left")
                .member("format")
                .call(vec![Expr::Spread(boxed(from.field(node, "right")))], node),
            _ => Expr::Mix(from.chain(node)),
        },
        "boolean_operator" => Expr::Either(from.chain(node)),
        "comparison_operator" | "not_operator" => Expr::Block(vec![Expr::Mix(from.all(node)), Expr::Unknown]),
        "conditional_expression" => {
            let mut parts = from.all(node);
            let condition = if parts.len() > 1 { parts.remove(1) } else { Expr::Unknown };
            Expr::Block(vec![condition, Expr::Either(parts)])
        }
        "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
            Expr::List(from.all(node))
        }
        "dictionary" => {
            let entry = |child: Node| match child.kind() {
                "pair" => (from.field(child, "key"), from.field(child, "value")),
                _ => (Expr::Unknown, from.lower(child)),
            };
            Expr::Map(children(node).into_iter().map(entry).collect())
        }
        "list_splat" | "dictionary_splat" | "list_splat_pattern" | "dictionary_splat_pattern" => {
            Expr::Spread(boxed(from.first(node)))
        }
        "list_comprehension" | "set_comprehension" | "generator_expression" | "dictionary_comprehension" => {
            let mut parts: Vec<_> =
                children(node).into_iter().skip(1).map(|clause| from.lower(clause)).collect();
            parts.push(Expr::List(vec![from.field(node, "body")]));
            Expr::Block(parts)
        }
        "for_statement" | "for_in_clause" => from.each(node),
        "assignment" => from.field(node, "left").declare(from.field(node, "right")),
        "named_expression" => from.field(node, "name").declare(from.field(node, "value")),
        "as_pattern" => from.field(node, "alias").declare(from.first(node)),
        "as_pattern_target" if node.named_child_count() == 0 => Expr::Name(from.text(node).into()),
        "as_pattern_target" | "parenthesized_expression" | "await" | "typed_parameter" => from.first(node),
        "augmented_assignment" => from.augmented(node),
        "return_statement" | "yield" => Expr::Return(boxed(from.first(node))),
        "lambda" => function(from, node),
        "function_definition" => from.field(node, "name").declare(function(from, node)),
        "class_definition" => from.field(node, "name").declare(Expr::Class(vec![from.field(node, "body")])),
        "import_statement" | "import_from_statement" => import(from, node),
        "if_statement" | "elif_clause" | "else_clause" | "except_clause" | "while_statement"
        | "case_clause" => {
            Expr::Block(from.all(node).into_iter().map(|part| Expr::Branch(boxed(part))).collect())
        }
        "type" => Expr::Unknown,
        "module" | "block" | "expression_statement" => Expr::Block(from.all(node)),
        _ => Expr::Mix(from.all(node)),
    }
}

/// Python reads a name in its NFKC form, so `ｅｘｅｃ` is `exec`.
fn name(written: &str) -> Cow<'_, str> {
    if written.is_ascii() { written.into() } else { written.nfkc().collect() }
}

fn string(from: &mut Lowering, node: Node) -> Expr {
    let is_raw = node.child(0).is_some_and(|start| from.text(start).contains(['r', 'R']));
    let part = |child: Node| match child.kind() {
        "string_content" if is_raw => Some(Expr::Text(from.text(child).into())),
        "string_content" => Some(Expr::literal(from.text(child))),
        "interpolation" => Some(from.field(child, "expression")),
        _ => None,
    };
    let mut parts: Vec<_> = children(node).into_iter().filter_map(part).collect();
    match parts.as_slice() {
        [Expr::Text(_)] => parts.remove(0),
        _ => Expr::Join("", parts),
    }
}

fn call(from: &mut Lowering, node: Node) -> Expr {
    let callee = from.field(node, "function");
    let given = match node.child_by_field_name("arguments") {
        Some(list) if list.kind() == "argument_list" => children(list),
        other => other.into_iter().collect(),
    };
    let argument = |child: Node| match child.kind() {
        "keyword_argument" => (Some(from.field_text(child, "name").into()), from.field(child, "value")),
        _ => (None, from.lower(child)),
    };
    Expr::Call(Box::new(Call {
        callee,
        arguments: given.into_iter().map(argument).collect(),
        span: node.byte_range(),
    }))
}

fn function(from: &mut Lowering, node: Node) -> Expr {
    let parameter = |child: Node| match child.kind() {
        "default_parameter" | "typed_default_parameter" => {
            Some((from.field(child, "name"), from.field(child, "value")))
        }
        "keyword_separator" | "positional_separator" => None,
        _ => Some((from.lower(child), Expr::Unknown)),
    };
    let given = node.child_by_field_name("parameters").map(children).unwrap_or_default();
    let mut parameters: Vec<_> = given.into_iter().filter_map(parameter).collect();
    // A method finds `self` in its object's scope.
    if matches!(parameters.first(), Some((Expr::Name(name), _)) if matches!(&**name, "self" | "cls")) {
        parameters.remove(0);
    }
    let body = from.field(node, "body");
    let body = if node.kind() == "lambda" { Expr::Return(Box::new(body)) } else { body };
    Expr::Function(Rc::new(Function { parameters, body, bytes: node.byte_range().len() }))
}

fn import(from: &mut Lowering, node: Node) -> Expr {
    let module = node.child_by_field_name("module_name").map(|module| from.text(module));
    let one = |name: Node| {
        let alias = name.child_by_field_name("alias").map(|alias| from.text(alias));
        let path = from.text(name.child_by_field_name("name").unwrap_or(name));
        let first = path.split('.').next().unwrap_or(path);
        let value = match (module, alias) {
            (Some(module), _) => Expr::Import(module.into()).member(path),
            (None, Some(_)) => Expr::Import(path.into()),
            (None, None) => Expr::Import(first.into()),
        };
        Expr::Name(alias.unwrap_or(first).into()).declare(value)
    };
    let names: Vec<_> = node.children_by_field_name("name", &mut node.walk()).map(one).collect();
    match module {
        Some(module) if names.is_empty() => Expr::ImportAll(module.into()),
        _ => Expr::Block(names),
    }
}
