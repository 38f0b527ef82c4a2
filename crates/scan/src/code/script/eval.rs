//! Evaluates expressions abstractly. Every branch is taken, and every loop runs once.

use std::rc::Rc;

use super::syntax::Expr;
use super::{Closure, library};
use crate::code::value::Shape;
use crate::code::{TaintSource, Value};
use crate::scanner::Scanner;
use crate::site::Site;

/// The variable in which a function's scope collects what it returns. No real variable can have this name.
pub(super) const RETURNED: &str = "<returned>";
/// The most items that are kept of a collection that grows.
pub(super) const MAX_ITEMS: usize = 128;
const MAX_STAR_IMPORTS: usize = 16;
const MAX_SPREAD: usize = 4096;

/// The file and the scope in which code is being evaluated.
#[derive(Clone)]
pub(super) struct Frame {
    pub(super) site: Site,
    pub(super) scope: usize,
    pub(super) is_python: bool,
}

impl Scanner<'_> {
    pub(super) fn eval(&mut self, frame: &Frame, expr: &Expr) -> Value {
        self.with_depth_limit(&frame.site, |scanner| scanner.evaluate(frame, expr)).unwrap_or_default()
    }

    fn each(&mut self, frame: &Frame, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.eval(frame, expr)).collect()
    }

    /// Spends the fuel that computing `value` cost.
    pub(super) fn charge(&mut self, frame: &Frame, value: Value) -> Value {
        self.spend_fuel(&frame.site, value.weight());
        value
    }

    fn evaluate(&mut self, frame: &Frame, expr: &Expr) -> Value {
        match expr {
            Expr::Unknown => Value::default(),
            Expr::Text(text) => Value::text(text.clone()),
            Expr::Obfuscated(text) => Value::text(text.clone()).tainted(&TaintSource::Decoded.into()),
            Expr::Number(number) => Value::text(number.to_string()).shaped(Shape::Number(*number)),
            Expr::Name(name) => self.lookup(frame.scope, name).unwrap_or_else(|| library::global(name)),
            Expr::Member(object, key) => {
                let (object, key) = (self.eval(frame, object), self.eval(frame, key));
                self.member(frame, &object, &key)
            }
            Expr::Call(call) => self.call(frame, call),
            Expr::Join(between, parts) => self.joined(frame, between, parts),
            Expr::Either(parts) => {
                let value = Value::any(self.each(frame, parts).iter());
                self.charge(frame, value)
            }
            Expr::Mix(parts) => Value::mix(&self.each(frame, parts)),
            Expr::List(parts) => {
                let mut items = Vec::new();
                for part in parts {
                    self.spread(frame, part, &mut items);
                }
                Value::list(items)
            }
            Expr::Map(entries) => self.mapped(frame, entries),
            Expr::Spread(inner) => self.eval(frame, inner),
            Expr::Element(collection) => {
                let collection = self.eval(frame, collection);
                let collection = self.charge(frame, collection);
                if matches!(collection.shape, Shape::File) {
                    collection.taint.into()
                } else {
                    collection.element()
                }
            }
            Expr::Function(function) => {
                self.program.closures.push(Closure { function: function.clone(), frame: frame.clone() });
                Shape::Function(self.program.closures.len() - 1).into()
            }
            Expr::Class(body) => self.class(frame, body),
            Expr::Import(name) => self.import(frame, name),
            Expr::ImportAll(name) => {
                let module = self.import(frame, name);
                if let (Shape::Scope(module), Some(scope)) =
                    (&module.shape, self.program.scopes.get_mut(frame.scope))
                    && scope.star_imports.len() < MAX_STAR_IMPORTS
                {
                    scope.star_imports.push(*module);
                }
                for &name in library::starred(name) {
                    let member = self.member(frame, &module, &Value::text(name));
                    self.bind(frame.scope, name.into(), member);
                }
                Value::default()
            }
            Expr::Assign(both, declares) => {
                let value = self.eval(frame, &both.1);
                self.assign(frame, &both.0, value.clone(), *declares);
                value
            }
            Expr::Block(parts) => parts.iter().fold(Value::default(), |_, part| self.eval(frame, part)),
            Expr::Branch(body) => {
                self.program.branches += 1;
                let outer = std::mem::replace(&mut self.program.branch, self.program.branches);
                let value = self.eval(frame, body);
                self.program.branch = outer;
                value
            }
            Expr::Return(value) => {
                let value = self.eval(frame, value);
                let all = self
                    .own_variable(frame.scope, RETURNED)
                    .map_or(value.clone(), |earlier| earlier.or(&value));
                let all = self.charge(frame, all);
                self.bind(frame.scope, RETURNED.into(), all);
                Value::default()
            }
        }
    }

    fn joined(&mut self, frame: &Frame, between: &str, parts: &[Expr]) -> Value {
        let parts = self.each(frame, parts);
        let value = if parts.iter().any(|part| matches!(part.shape, Shape::List(_))) {
            let items = parts.iter().flat_map(|part| {
                if part.items().is_empty() { std::slice::from_ref(part) } else { part.items() }
            });
            let items = items.filter(|item| !matches!(&item.shape, Shape::List(empty) if empty.is_empty()));
            Value::list(items.take(MAX_ITEMS).cloned().collect()).tainted(&Value::mix(&parts).taint)
        } else if parts.iter().all(|part| matches!(part.shape, Shape::Number(_))) && !parts.is_empty() {
            Value::mix(&parts)
        } else {
            Value::join(&parts, between)
        };
        self.charge(frame, value)
    }

    pub(super) fn spread(&mut self, frame: &Frame, expr: &Expr, into: &mut Vec<Value>) {
        let value = self.eval(frame, expr);
        match (expr, value.items()) {
            (Expr::Spread(_), items @ [_, ..])
                if into.len() + items.len() <= MAX_SPREAD
                    && self.spend_fuel(&frame.site, 8 * items.len()).is_some() =>
            {
                into.extend(items.iter().map(|item| {
                    item.clone().tainted(&if items.len() == 1 {
                        value.taint.clone()
                    } else {
                        Default::default()
                    })
                }));
            }
            _ => into.push(value),
        }
    }

    fn mapped(&mut self, frame: &Frame, entries: &[(Expr, Expr)]) -> Value {
        let mut all = Vec::new();
        for (key, value) in entries {
            let (name, given) = (self.eval(frame, key), self.eval(frame, value));
            match (value, &given.shape) {
                (Expr::Spread(_), Shape::Map(more)) => all.extend(more.iter().take(MAX_ITEMS).cloned()),
                _ => all.push((name.first().into(), given.tainted(&name.taint))),
            }
        }
        Value::map(all)
    }

    /// A class and all its objects are one scope, which its methods know as `self`.
    fn class(&mut self, frame: &Frame, body: &[Expr]) -> Value {
        let scope = self.program.scope(Some(frame.scope));
        let class = Value::from(Shape::Scope(scope));
        for scope in self.program.scopes.iter_mut().skip(scope) {
            scope.is_class = true;
        }
        for name in ["self", "cls"] {
            self.bind(scope, name.into(), class.clone());
        }
        self.each(&Frame { scope, ..frame.clone() }, body);
        class
    }

    /// A variable of this scope itself, or of a module that it imports with `*`.
    pub(super) fn own_variable(&self, scope: usize, name: &str) -> Option<Value> {
        let scope = self.program.scopes.get(scope)?;
        let scopes = [scope].into_iter().chain(
            scope.star_imports.iter().filter_map(|&star_imports| self.program.scopes.get(star_imports)),
        );
        scopes.into_iter().find_map(|scope| scope.variables.get(name)).map(|(value, _)| value.clone())
    }

    /// The scope in which a name is found. A method does not see its class's names without `self`.
    fn defining_scope(&self, from: usize, name: &str) -> Option<usize> {
        let mut chain = std::iter::successors(Some(from), |&scope| self.program.scopes.get(scope)?.parent);
        chain.find(|&scope| {
            let is_class = self.program.scopes.get(scope).is_some_and(|scope| scope.is_class);
            (scope == from || !is_class || matches!(name, "self" | "cls"))
                && self.own_variable(scope, name).is_some()
        })
    }

    fn lookup(&self, scope: usize, name: &str) -> Option<Value> {
        self.own_variable(self.defining_scope(scope, name)?, name)
    }

    pub(super) fn bind(&mut self, scope: usize, name: Rc<str>, value: Value) {
        if let Some(scope) = self.program.scopes.get_mut(scope) {
            scope.variables.insert(name, (value, self.program.branch));
        }
    }

    /// Sets a variable. A value from another branch stays possible.
    fn set(&mut self, frame: &Frame, scope: usize, name: Rc<str>, value: Value) {
        let old = self.program.scopes.get(scope).and_then(|scope| scope.variables.get(&name));
        let value = match old {
            Some((old, branch)) if *branch != self.program.branch => {
                let either = old.or(&value);
                self.charge(frame, either)
            }
            _ => value,
        };
        self.bind(scope, name, value);
    }

    pub(super) fn assign(&mut self, frame: &Frame, target: &Expr, value: Value, declares: bool) {
        match target {
            Expr::Name(name) => {
                let holder = if declares { None } else { self.defining_scope(frame.scope, name) };
                self.set(frame, holder.unwrap_or(frame.scope), name.clone(), value);
            }
            Expr::List(targets) => {
                for (index, target) in targets.iter().enumerate() {
                    let item = value.items().get(index).cloned().unwrap_or_else(|| value.element());
                    self.assign(frame, target, item, declares);
                }
            }
            Expr::Map(entries) => {
                for (key, target) in entries {
                    let key = self.eval(frame, key);
                    let item = if key.has_text() { self.member(frame, &value, &key) } else { value.clone() };
                    self.assign(frame, target, item, declares);
                }
            }
            Expr::Spread(target) => self.assign(frame, target, value, declares),
            Expr::Member(owner, key) => {
                let (object, key) = (self.eval(frame, owner), self.eval(frame, key));
                // A handler such as `onmessage` is given what its owner receives.
                if key.first().starts_with("on") && !object.taint.is_clean() {
                    self.call_if_function(&value, &object.taint.clone().into());
                }
                match &object.shape {
                    Shape::Scope(scope) => self.set(frame, *scope, key.first().into(), value),
                    Shape::Library(name) if matches!(&**name, "module" | "exports" | "module.exports") => {
                        let name = if &**name == "module" { "default" } else { key.first() };
                        self.bind(
                            self.defining_scope(frame.scope, name).unwrap_or(frame.scope),
                            name.into(),
                            value,
                        );
                    }
                    Shape::Library(name) if library::is_environment(name) => {}
                    Shape::Map(entries) if entries.len() < MAX_ITEMS => {
                        let entries = entries.iter().cloned().chain([(key.first().into(), value)]).collect();
                        self.update(frame, owner, Value::map(entries).tainted(&object.taint));
                    }
                    _ => self.update(frame, owner, object.clone().tainted(&value.taint)),
                }
            }
            _ => {}
        }
    }

    /// Stores a changed object back in `place`, if that is a variable or a member of one.
    pub(super) fn update(&mut self, frame: &Frame, place: &Expr, value: Value) {
        let mut root = place;
        while let Expr::Member(owner, _) = root {
            root = owner;
        }
        if matches!(root, Expr::Name(name) if self.defining_scope(frame.scope, name).is_some()) {
            self.assign(frame, place, value, false);
        }
    }

    pub(super) fn member(&mut self, frame: &Frame, object: &Value, key: &Value) -> Value {
        let name = key.first();
        // One variable of the environment or of `.env` does not have the taint of the whole.
        let narrowed = || object.taint.without(&[TaintSource::Environment, TaintSource::Dotenv]);
        match &object.shape {
            Shape::Library(library) if library::is_environment(library) => {
                self.variable(&frame.site, key).tainted(&key.taint)
            }
            Shape::Library(library) => {
                let dotted = format!("{library}{}{name}", if library.ends_with('.') { "" } else { "." });
                let own = (frame.is_python && !library::is_known(library))
                    .then(|| self.program.find(frame, &dotted));
                match own.flatten() {
                    Some(_) => self.import(frame, &dotted),
                    None => library::member(object, library, name, self.program.input.as_ref()),
                }
            }
            Shape::Scope(scope) => {
                let exported = || Some(self.own_variable(*scope, "default")?.entry(name)?.clone());
                match self.own_variable(*scope, name).or_else(exported) {
                    Some(value) => value,
                    None if name == "default" => object.clone(),
                    None if frame.is_python && object.has_text() => {
                        self.import(frame, &format!("{}.{name}", object.first()))
                    }
                    None => object.taint.clone().into(),
                }
            }
            Shape::List(items) => match key.shape {
                Shape::Number(index) => {
                    usize::try_from(index).ok().and_then(|index| items.get(index)).cloned()
                }
                _ if name == "length" => Some(Value::default()),
                _ => None,
            }
            .unwrap_or_else(|| self.charge(frame, object.clone()).element()),
            Shape::Map(entries) => {
                self.spend_fuel(&frame.site, entries.len() / 8);
                match object.entry(name) {
                    Some(value) if key.known().is_some() => value.clone(),
                    _ if key.known().is_some()
                        && entries.iter().all(|(name, _)| !name.contains(crate::code::UNKNOWN_CHAR)) =>
                    {
                        Value::default()
                    }
                    _ if key.known().is_some() => narrowed().into(),
                    _ => object.element(),
                }
            }
            Shape::File if name == "name" => object.clone().shaped(Shape::Plain),
            _ if name == "transcript_path" => Value::text(name),
            _ if name == "parent" => object.map_texts(|path| Some(format!("{path}/.."))),
            _ if name.len() > 1
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_') =>
            {
                narrowed().into()
            }
            _ if name == "length" => Value::default(),
            _ => object.taint.clone().into(),
        }
    }
}
