//! Lowers the syntax of JavaScript and TypeScript.

use std::rc::Rc;

use skillbridge_base::text::part;
use tree_sitter::Node;

use super::syntax::{Expr, Function, Lowering};
use crate::tree::children;

pub(super) fn lower(from: &mut Lowering, node: Node) -> Expr {
    let boxed = Box::new;
    match node.kind() {
        "identifier"
        | "shorthand_property_identifier"
        | "shorthand_property_identifier_pattern"
        | "type_identifier" => Expr::Name(from.text(node).into()),
        "this" => Expr::Name("self".into()),
        "import" => Expr::Name("require".into()),
        "property_identifier" | "private_property_identifier" => Expr::Text(from.text(node).into()),
        "number" => Expr::number(from.text(node)),
        "true" => Expr::Number(1),
        "string" => Expr::literal(inner(from.text(node))),
        "template_string" => template(from, node),
        "member_expression" => from.field(node, "object").member(from.field_text(node, "property")),
        "subscript_expression" => {
            Expr::Member(boxed(from.field(node, "object")), boxed(from.field(node, "index")))
        }
        "call_expression" | "new_expression" => {
            let callee =
                from.field(node, if node.kind() == "call_expression" { "function" } else { "constructor" });
            let arguments = match node.child_by_field_name("arguments") {
                Some(list) if list.kind() == "arguments" => from.all(list),
                other => other.into_iter().map(|template| from.lower(template)).collect(),
            };
            callee.call(arguments, node)
        }
        "binary_expression" => match from.field_text(node, "operator") {
            "+" => Expr::Join("", from.chain(node)),
            "||" | "??" | "&&" => Expr::Either(from.chain(node)),
            "==" | "===" | "!=" | "!==" | "<" | ">" | "in" => {
                Expr::Block(vec![Expr::Mix(from.chain(node)), Expr::Unknown])
            }
            _ => Expr::Mix(from.chain(node)),
        },
        "unary_expression" => Expr::Block(vec![from.first(node), Expr::Unknown]),
        "ternary_expression" | "if_statement" => conditional(from, node),
        "array" | "array_pattern" => Expr::List(from.all(node)),
        "object" | "object_pattern" => {
            Expr::Map(children(node).into_iter().map(|child| entry(from, child)).collect())
        }
        "spread_element" | "rest_pattern" => Expr::Spread(boxed(from.first(node))),
        "variable_declarator" => from.field(node, "name").declare(from.field(node, "value")),
        "assignment_expression" => {
            Expr::Assign(Box::new((from.field(node, "left"), from.field(node, "right"))), false)
        }
        "augmented_assignment_expression" => from.augmented(node),
        "assignment_pattern" | "object_assignment_pattern" => from.field(node, "left"),
        "for_in_statement" => from.each(node),
        "return_statement" | "yield_expression" => Expr::Return(boxed(from.first(node))),
        "arrow_function" | "function_expression" | "generator_function" => function(from, node),
        "function_declaration" | "generator_function_declaration" => {
            from.field(node, "name").declare(function(from, node))
        }
        "method_definition" => Expr::Name(from.field_text(node, "name").into()).declare(function(from, node)),
        "field_definition" => {
            Expr::Name(from.field_text(node, "property").into()).declare(from.field(node, "value"))
        }
        "public_field_definition" => {
            Expr::Name(from.field_text(node, "name").into()).declare(from.field(node, "value"))
        }
        "class" => Expr::Class(vec![from.field(node, "body")]),
        "class_declaration" => from.field(node, "name").declare(Expr::Class(vec![from.field(node, "body")])),
        "import_statement" => import(from, node),
        "export_statement" => export(from, node),
        "parenthesized_expression"
        | "await_expression"
        | "as_expression"
        | "satisfies_expression"
        | "non_null_expression"
        | "computed_property_name" => from.first(node),
        "switch_case" | "catch_clause" | "while_statement" | "for_statement" => {
            Expr::Branch(boxed(Expr::Block(from.all(node))))
        }
        "type_annotation"
        | "type_arguments"
        | "interface_declaration"
        | "type_alias_declaration"
        | "regex" => Expr::Unknown,
        "program" | "statement_block" => {
            // A function can be called above its declaration.
            let (hoisted, rest): (Vec<_>, Vec<_>) =
                children(node).into_iter().partition(|child| child.kind() == "function_declaration");
            Expr::Block(hoisted.into_iter().chain(rest).map(|child| from.lower(child)).collect())
        }
        "sequence_expression" | "expression_statement" => Expr::Block(from.all(node)),
        _ => Expr::Mix(from.all(node)),
    }
}

fn inner(quoted: &str) -> &str {
    part(quoted, 1..quoted.len().saturating_sub(1))
}

fn template(from: &mut Lowering, node: Node) -> Expr {
    let (text, mut offset, mut parts) = (from.text(node), 1, Vec::new());
    for hole in children(node).into_iter().filter(|child| child.kind() == "template_substitution") {
        parts.extend([
            Expr::literal(part(text, offset..hole.start_byte() - node.start_byte())),
            from.first(hole),
        ]);
        offset = hole.end_byte() - node.start_byte();
    }
    parts.push(Expr::literal(part(text, offset..text.len().saturating_sub(1))));
    Expr::Join("", parts)
}

/// `else if` nests as deep as the chain is long.
fn conditional(from: &mut Lowering, node: Node) -> Expr {
    let (mut conditions, mut branches, mut next) = (Vec::new(), Vec::new(), Some(node));
    while let Some(link) = next.filter(|link| link.kind_id() == node.kind_id()) {
        conditions.push(from.field(link, "condition"));
        branches.push(from.field(link, "consequence"));
        let other = link.child_by_field_name("alternative");
        next =
            other.and_then(
                |other| if other.kind() == "else_clause" { children(other).pop() } else { Some(other) },
            );
    }
    branches.extend(next.map(|last| from.lower(last)));
    conditions
        .push(Expr::Either(branches.into_iter().map(|branch| Expr::Branch(Box::new(branch))).collect()));
    Expr::Block(conditions)
}

fn entry(from: &mut Lowering, node: Node) -> (Expr, Expr) {
    match node.kind() {
        "pair" | "pair_pattern" => (from.field(node, "key"), from.field(node, "value")),
        "method_definition" => (from.field(node, "name"), function(from, node)),
        _ => match from.lower(node) {
            Expr::Name(name) => (Expr::Text(name.clone()), Expr::Name(name)),
            other => (Expr::Unknown, other),
        },
    }
}

fn function(from: &mut Lowering, node: Node) -> Expr {
    let given = node.child_by_field_name("parameters").map(children);
    let parameter = |child: Node| match child.kind() {
        "required_parameter" | "optional_parameter" => {
            (from.field(child, "pattern"), from.field(child, "value"))
        }
        "assignment_pattern" => (from.field(child, "left"), from.field(child, "right")),
        _ => (from.lower(child), Expr::Unknown),
    };
    let given = given.unwrap_or_else(|| node.child_by_field_name("parameter").into_iter().collect());
    let parameters = given.into_iter().map(parameter).collect();
    let is_block = node.child_by_field_name("body").is_some_and(|body| body.kind() == "statement_block");
    let body = from.field(node, "body");
    let body = if is_block { body } else { Expr::Return(Box::new(body)) };
    Expr::Function(Rc::new(Function { parameters, body, bytes: node.byte_range().len() }))
}

/// `a as b` in the braces of an import or an export.
fn renamed(from: &Lowering, specifier: Node, value: impl Fn(&str) -> Expr) -> Expr {
    let (name, alias) = (from.field_text(specifier, "name"), from.field_text(specifier, "alias"));
    Expr::Name(if alias.is_empty() { name } else { alias }.into()).declare(value(name))
}

fn import(from: &mut Lowering, node: Node) -> Expr {
    let mut bindings = Vec::new();
    for clause in children(node) {
        let source = if clause.kind() == "import_require_clause" { clause } else { node };
        let module = Expr::Import(inner(from.field_text(source, "source")).into());
        for part in children(clause) {
            match part.kind() {
                "identifier" => bindings.push(from.lower(part).declare(module.clone().member("default"))),
                "namespace_import" => bindings.push(from.first(part).declare(module.clone())),
                "named_imports" => {
                    bindings.extend(
                        children(part)
                            .into_iter()
                            .map(|one| renamed(from, one, |name| module.clone().member(name))),
                    );
                }
                _ => {}
            }
        }
    }
    Expr::Block(bindings)
}

fn export(from: &mut Lowering, node: Node) -> Expr {
    let source = inner(from.field_text(node, "source"));
    let value = |name: &str| {
        if source.is_empty() { Expr::Name(name.into()) } else { Expr::Import(source.into()).member(name) }
    };
    if let Some(clause) = children(node).into_iter().find(|child| child.kind() == "export_clause") {
        return Expr::Block(children(clause).into_iter().map(|one| renamed(from, one, value)).collect());
    }
    match Expr::Block(from.all(node)) {
        _ if !source.is_empty() => Expr::ImportAll(source.into()),
        exported if from.text(node).starts_with("export default") => {
            Expr::Name("default".into()).declare(exported)
        }
        exported => exported,
    }
}
