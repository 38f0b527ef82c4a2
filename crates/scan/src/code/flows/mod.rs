//! Follows simple flows in Ruby and Go.
//!
//! A function has one value for each parameter and one result, whoever calls it. The code is read several times, so
//! that a value reaches a function which stands before its caller.

mod library;

use rustc_hash::FxHashMap;
use skillbridge_base::text::part;
use tree_sitter::{Node, Tree};

use self::library::Call;
use super::value::Shape;
use super::{Language, TaintSource, Value, unescape};
use crate::limits;
use crate::scanner::Scanner;
use crate::site::Site;

const PASSES: usize = 4;

pub(crate) struct SimpleScript {
    language: Language,
    site: Site,
}

struct Flows<'a, 'r> {
    scanner: &'a mut Scanner<'r>,
    /// By function and name. Constants, and all at the top of a file, have no function.
    variables: FxHashMap<(String, String), Value>,
    functions: FxHashMap<String, Function>,
    function: String,
}

#[derive(Clone)]
struct Function {
    /// The name that a method of Go has for the value on which it is called.
    receiver: Option<String>,
    parameters: Vec<String>,
}

#[derive(Clone, Copy)]
struct Code<'a> {
    language: Language,
    text: &'a str,
    site: &'a Site,
}

impl<'a> Code<'a> {
    fn of(self, node: Node) -> &'a str {
        part(self.text, node.byte_range())
    }
}

/// The name under which a function's result is kept among its variables.
const RESULT: &str = "";

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

impl Scanner<'_> {
    pub(crate) fn keep_simple_script(&mut self, site: &Site, language: Language) -> bool {
        let kept = || self.simple_scripts.iter().map(|script| script.site.source.text.len()).sum::<usize>();
        let is_kept = matches!(language, Language::Ruby | Language::Go) && kept() < limits::LINKED_BYTES;
        if is_kept {
            self.simple_scripts.push(SimpleScript { language, site: site.clone() });
        }
        is_kept
    }

    pub(crate) fn analyse_simple_scripts(&mut self) {
        let (scripts, mut parsed) = (std::mem::take(&mut self.simple_scripts), Vec::new());
        for SimpleScript { language, site } in &scripts {
            self.begin_file(site);
            let code = Code { language: *language, text: &site.source.text, site };
            let tree = self.parse_script(*language, code.text, site);
            // Ruby has more ways to run a string than are followed, so its strings are searched for commands too.
            if *language == Language::Ruby || tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
                self.analyse(Language::Other, code.text, site, &Value::default());
            }
            parsed.extend(tree.map(|tree| (code, tree)));
        }
        self.fuel = limits::fuel(parsed.iter().map(|(code, _)| code.text.len()).sum());
        self.follow(&parsed);
    }

    /// `None` if the text is not whole code, as that of a manual often is not.
    pub(super) fn simple_snippet(&mut self, language: Language, text: &str, site: &Site) -> Option<Value> {
        let tree = self.parse_script(language, text, site)?;
        let is_whole = !tree.root_node().has_error();
        self.follow(&[(Code { language, text, site }, tree)]);
        is_whole.then(Value::default)
    }

    fn follow(&mut self, files: &[(Code, Tree)]) {
        let (counts_uses, (variables, functions, function)) = (self.counts_uses, Default::default());
        let mut flows = Flows { scanner: self, variables, functions, function };
        for pass in 1..=PASSES {
            // Until the last pass, a path or an address may be known only in part.
            flows.scanner.counts_uses = counts_uses && pass == PASSES;
            files.iter().for_each(|(code, tree)| _ = flows.eval(tree.root_node(), *code));
        }
    }
}

impl Flows<'_, '_> {
    fn key(&self, name: &str) -> (String, String) {
        let is_shared = name.starts_with(['@', '$']) || name.starts_with(char::is_uppercase);
        (if is_shared { String::new() } else { self.function.clone() }, name.into())
    }

    fn get(&self, name: &str) -> Option<Value> {
        self.variables
            .get(&self.key(name))
            .or_else(|| self.variables.get(&(String::new(), name.into())))
            .cloned()
    }

    /// A variable keeps the taint of all that was ever put in it.
    fn set(&mut self, key: (String, String), value: &Value) {
        let own = self.variables.entry(key).or_default();
        let known = if value.has_text() || !own.has_text() { value.clone() } else { own.clone() };
        *own = known.tainted(&own.taint).tainted(&value.taint);
    }

    fn all(&mut self, nodes: Vec<Node>, code: Code) -> Vec<Value> {
        nodes.into_iter().map(|node| self.eval(node, code)).collect()
    }

    fn field(&mut self, node: Node, name: &str, code: Code) -> Option<Value> {
        node.child_by_field_name(name).map(|child| self.eval(child, code))
    }

    fn eval(&mut self, node: Node, code: Code) -> Value {
        if !self.scanner.descend(code.site) {
            return Value::default();
        }
        let value = self.eval_node(node, code);
        self.scanner.ascend();
        self.scanner.spend_fuel(code.site, value.weight() / 4).map(|()| value).unwrap_or_default()
    }

    fn eval_node(&mut self, node: Node, code: Code) -> Value {
        let written = code.of(node);
        match node.kind() {
            "string_content"
            | "heredoc_content"
            | "raw_string_literal_content"
            | "interpreted_string_literal_content" => Value::text(written),
            "escape_sequence" => Value::text(unescape(written)),
            "simple_symbol" => Value::text(part(written, 1..)),
            "string"
            | "bare_string"
            | "chained_string"
            | "interpreted_string_literal"
            | "raw_string_literal" => Value::join(&self.all(children(node), code), ""),
            "heredoc_beginning" => {
                let holders = std::iter::successors(Some(node), Node::parent).take(6);
                let body = holders
                    .filter_map(|holder| holder.next_named_sibling())
                    .find(|next| next.kind() == "heredoc_body");
                let parts = body
                    .map(children)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|part| part.kind() != "heredoc_end");
                Value::join(&self.all(parts.collect(), code), "")
            }
            "heredoc_body" | "import_declaration" | "type_declaration" | "hash_key_symbol" => {
                Value::default()
            }
            "subshell" => {
                let command = Value::join(&self.all(children(node), code), "");
                self.scanner.execute(&code.site.at(node.byte_range()), Language::Shell, &command)
            }
            "constant" if written == "ENV" => TaintSource::Environment.into(),
            "identifier" | "constant" | "instance_variable" | "global_variable" | "class_variable" => self
                .get(written)
                .or_else(|| self.call_own(written, &Value::default(), &[]))
                .unwrap_or_default(),
            "scope_resolution" => self.field(node, "name", code).unwrap_or_default(),
            "element_reference" if written.starts_with("ENV[") => {
                let name = self.all(children(node).split_off(1), code).pop().unwrap_or_default();
                self.scanner.variable(&code.site.at(node.byte_range()), &name)
            }
            "selector_expression" => self.field(node, "operand", code).unwrap_or_default(),
            "conditional" => either(
                &["condition", "consequence", "alternative"]
                    .map(|part| self.field(node, part, code).unwrap_or_default())[1..],
            ),
            "composite_literal" if written.starts_with("[]") => {
                list(self.all(node.child_by_field_name("body").map(children).unwrap_or_default(), code))
            }
            "array" | "string_array" => list(self.all(children(node), code)),
            "binary" | "binary_expression" => self.binary(node, code),
            "method" | "singleton_method" | "function_declaration" | "method_declaration" => {
                self.define(node, code)
            }
            "return" | "return_statement" => {
                let result = self.all(children(node), code).into_iter().next().unwrap_or_default();
                self.set((self.function.clone(), RESULT.into()), &result);
                result
            }
            "assignment"
            | "operator_assignment"
            | "assignment_statement"
            | "short_var_declaration"
            | "range_clause" => self.assign(node, ("left", "right"), code),
            "const_spec" | "var_spec" | "optional_parameter" | "keyword_parameter" => {
                self.assign(node, ("name", "value"), code)
            }
            "for" => {
                self.assign(node, ("pattern", "value"), code);
                self.field(node, "body", code).unwrap_or_default()
            }
            "call" | "call_expression" => self.call(node, code),
            "body_statement" | "block_body" | "then" | "else" | "block" | "statement_list" | "program"
            | "source_file" => self.all(children(node), code).pop().unwrap_or_default(),
            _ => either(&self.all(children(node), code)),
        }
    }

    fn binary(&mut self, node: Node, code: Code) -> Value {
        let sides = ["left", "right"].map(|side| self.field(node, side, code).unwrap_or_default());
        match node.child_by_field_name("operator").map(|operator| code.of(operator)) {
            Some("+") => Value::join(&sides, ""),
            Some("/") => Value::join(&sides, "/"),
            Some("<<") => {
                node.child_by_field_name("left")
                    .into_iter()
                    .for_each(|holder| self.taint(holder, &Value::mix(&sides), code));
                Value::mix(&sides)
            }
            Some("||" | "or" | "&&" | "and" | "%") => either(&sides),
            _ => Value::default(),
        }
    }

    fn define(&mut self, node: Node, code: Code) -> Value {
        let name = node.child_by_field_name("name").map_or("", |name| code.of(name));
        let name = if name == "initialize" { "new" } else { name };
        let names =
            |field| node.child_by_field_name(field).map(|list| names_in(list, code)).unwrap_or_default();
        self.functions.insert(
            name.into(),
            Function { receiver: names("receiver").pop(), parameters: names("parameters") },
        );
        let outer = std::mem::replace(&mut self.function, name.into());
        self.field(node, "parameters", code);
        let last = self.field(node, "body", code).unwrap_or_default();
        if code.language == Language::Ruby {
            self.set((name.into(), RESULT.into()), &last);
        }
        self.function = outer;
        Value::default()
    }

    fn assign(&mut self, node: Node, (left, right): (&str, &str), code: Code) -> Value {
        let parts = |field| match node.child_by_field_name(field) {
            Some(list) if list.kind().ends_with("_list") => children(list),
            one => Vec::from_iter(one),
        };
        let (targets, values) = (parts(left), self.all(parts(right), code));
        for (index, target) in targets.into_iter().enumerate() {
            let Some(value) = values.get(index).or(values.first()) else { break };
            match code.of(target) {
                "_" | "err" | "ok" => {}
                name if target.named_child_count() == 0 => self.set(self.key(name), value),
                name if name.ends_with(".Stdin") => {
                    let command = self.eval(target, code);
                    self.scanner.run(&code.site.at(node.byte_range()), command.items(), Some(value));
                }
                // A key belongs in a header, and a program that is started gets the environment.
                name if name.ends_with(".Env") || library::is_about_headers(name) => {}
                _ => {
                    self.eval(target, code);
                    self.taint(target, value, code);
                }
            }
        }
        either(&values)
    }

    /// Adds a value's taint to the variable of which `holder` is a part.
    fn taint(&mut self, holder: Node, value: &Value, code: Code) {
        let variable = std::iter::successors(Some(holder), |part| part.named_child(0))
            .last()
            .map_or("", |name| code.of(name));
        let is_local = !variable.starts_with(char::is_uppercase)
            && (code.language == Language::Ruby || self.get(variable).is_some());
        if is_local && !value.taint.is_clean() {
            let known = self.get(variable).unwrap_or_default().tainted(&value.taint);
            self.set(self.key(variable), &known);
        }
    }

    fn call_own(&mut self, name: &str, holder: &Value, arguments: &[Value]) -> Option<Value> {
        let Function { receiver, parameters } = self.functions.get(name)?.clone();
        for (parameter, argument) in
            receiver.into_iter().zip([holder]).chain(parameters.into_iter().zip(arguments))
        {
            let key = (name.to_owned(), parameter);
            let known = self.variables.get(&key).filter(|known| known.has_text());
            self.set(key, &known.map_or(argument.clone(), |known| argument.or(known)));
        }
        Some(self.variables.get(&(name.into(), RESULT.into())).cloned().unwrap_or_default())
    }

    fn call(&mut self, node: Node, code: Code) -> Value {
        let (holder, method) = match node.child_by_field_name("function") {
            Some(callee) if callee.kind() == "selector_expression" => {
                (callee.child_by_field_name("operand"), callee.child_by_field_name("field"))
            }
            Some(callee) if callee.kind() != "identifier" => (Some(callee), None),
            Some(callee) => (None, Some(callee)),
            None => (node.child_by_field_name("receiver"), node.child_by_field_name("method")),
        };
        let (owner, name) = (
            holder.map_or("", |holder| part(code.of(holder), ..80)),
            method.map_or("", |method| code.of(method)),
        );
        let receiver = holder.map(|holder| self.eval(holder, code)).unwrap_or_default();
        let written = node.child_by_field_name("arguments").map(children).unwrap_or_default();
        let arguments = self.all(written.clone(), code);
        let at = code.site.at(node.byte_range());
        let call = Call {
            owner,
            name,
            receiver: &receiver,
            arguments: &arguments,
            written: code.of(node),
            language: code.language,
            at: &at,
        };
        let result = library::call(self.scanner, &call)
            .or_else(|| self.call_own(name, &receiver, &arguments))
            .unwrap_or_else(|| {
                let given = Value::mix(&arguments);
                // A method may keep what it is given, and a function such as `io.Copy` fills its first argument.
                let filled = written.first().copied().filter(|_| library::fills_first_argument(name));
                // A decoder fills what it is given the address of.
                for pointer in written.iter().filter(|argument| code.of(**argument).starts_with('&')) {
                    let variable = pointer.named_child(0).map_or("", |name| code.of(name));
                    self.set(self.key(variable), &Value::mix([&given, &receiver]));
                }
                if let Some(holder) = filled.or(holder).filter(|_| {
                    !library::is_about_headers(call.written.split('(').next().unwrap_or_default())
                }) {
                    self.taint(holder, &given, code);
                }
                if receiver.has_text() {
                    receiver.clone().tainted(&given.taint)
                } else {
                    either(&arguments).tainted(&receiver.taint)
                }
            });
        let Some(block) = node.child_by_field_name("block") else { return result };
        let parameters =
            block.child_by_field_name("parameters").map(|list| names_in(list, code)).unwrap_or_default();
        let given =
            if name == "popen" || result.items().is_empty() { result.clone() } else { result.element() };
        parameters.iter().for_each(|parameter| self.set(self.key(parameter), &given));
        self.field(block, "parameters", code);
        let last = self.field(block, "body", code).unwrap_or_default();
        if library::selects(name) { result } else { last.tainted(&result.taint) }
    }
}

/// A value that has the texts of its items, and is still a list of them.
fn list(items: Vec<Value>) -> Value {
    either(&items).shaped(Shape::List(items.into_iter().map(|item| item.shaped(Shape::Plain)).collect()))
}

/// Any of the values whose text is known, with the taint of all.
fn either(values: &[Value]) -> Value {
    match values {
        [only] => only.clone(),
        _ => Value::any(values.iter().filter(|value| value.has_text())).tainted(&Value::mix(values).taint),
    }
}

fn names_in(parameters: Node, code: Code) -> Vec<String> {
    let names = children(parameters).into_iter().flat_map(|own| match own.kind() {
        "identifier" => vec![own],
        _ => own.children_by_field_name("name", &mut own.walk()).collect(),
    });
    names.map(|name| code.of(name).into()).collect()
}
