//! Calls: into the script's own functions, or out to a library.

use std::rc::Rc;

use super::eval::{Frame, RETURNED};
use super::syntax::{Call, Expr};
use super::{Closure, library};
use crate::scan::capabilities::Use;
use crate::scan::code::value::Shape;
use crate::scan::code::{Mark, Value};
use crate::scan::places::Place;
use crate::scan::scanner::Scanner;
use crate::scan::site::{Setting, Site};

/// How many bytes of one function are followed again for its callers, beyond its first few calls.
const REPEATED_BYTES: usize = 24_000;

/// A call whose parts have been worked out.
pub(super) struct Invocation<'a> {
    pub(super) frame: &'a Frame,
    pub(super) at: Site,
    pub(super) arguments: Vec<Value>,
    pub(super) keywords: Vec<(Rc<str>, Value)>,
}

impl Invocation<'_> {
    pub(super) fn argument(&self, index: usize) -> Value {
        self.arguments.get(index).cloned().unwrap_or_default()
    }

    /// A keyword argument, or an entry of an object of options.
    pub(super) fn option(&self, name: &str) -> Option<&Value> {
        let keyword = self.keywords.iter().find(|(keyword, _)| &**keyword == name).map(|(_, value)| value);
        keyword.or_else(|| self.arguments.iter().rev().find_map(|argument| argument.entry(name)))
    }

    pub(super) fn either(&self, index: usize, name: &str) -> Value {
        self.option(name).cloned().unwrap_or_else(|| self.argument(index))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Value> {
        self.arguments.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }
}

impl Scanner<'_> {
    pub(super) fn call(&mut self, frame: &Frame, call: &Call) -> Value {
        let (receiver, key) = match &call.callee {
            Expr::Member(owner, key) => (self.eval(frame, owner), Some((self.eval(frame, key), &**owner))),
            callee => (self.eval(frame, callee), None),
        };
        let mut given = Invocation {
            frame,
            at: frame.site.at(call.span.clone()),
            arguments: Vec::new(),
            keywords: Vec::new(),
        };
        for (keyword, argument) in &call.arguments {
            match keyword {
                Some(keyword) => given.keywords.push((keyword.clone(), self.eval(frame, argument))),
                None => self.spread(frame, argument, &mut given.arguments),
            }
        }
        self.spend(&frame.site, receiver.weight() + given.all().map(Value::weight).sum::<usize>());
        let Some((key, owner)) = key else { return self.invoke(&receiver, &given) };

        let is_own = match &receiver.shape {
            Shape::Scope(_) => true,
            Shape::Map(_) => receiver
                .entry(key.first())
                .is_some_and(|entry| matches!(entry.shape, Shape::Function(_) | Shape::Library(_))),
            Shape::Library(name) => !library::is_environment(name),
            _ => false,
        };
        let callee = if is_own { self.member(frame, &receiver, &key) } else { Value::default() };
        let known = match &callee.shape {
            Shape::Function(_) | Shape::Scope(_) => Some(self.invoke(&callee, &given)),
            Shape::Library(name) => self.library(name, &callee, &given),
            _ => None,
        };
        let result = known.or_else(|| self.method(key.first(), &receiver, owner, &given));
        if result.is_none() {
            self.sent_by_name(key.first(), &given);
        }
        let result = result.unwrap_or_else(|| self.unknown(&callee.tainted(&receiver.taint), &given));
        self.paid(frame, result)
    }

    pub(super) fn invoke(&mut self, callee: &Value, given: &Invocation) -> Value {
        match &callee.shape {
            Shape::Function(index) => self.apply(*index, &given.arguments, &given.keywords),
            Shape::Scope(scope) => {
                let start = ["__init__", "constructor", "default"]
                    .iter()
                    .find_map(|name| Some((*name, self.own(*scope, name)?.shape)));
                match start {
                    Some(("default", Shape::Function(index))) => {
                        self.apply(index, &given.arguments, &given.keywords)
                    }
                    Some((_, Shape::Function(index))) => {
                        self.apply(index, &given.arguments, &given.keywords);
                        callee.clone()
                    }
                    _ => callee.clone().tainted(&Value::mix(given.all()).taint),
                }
            }
            Shape::Library(name) => {
                self.library(name, callee, given).unwrap_or_else(|| self.unknown(callee, given))
            }
            _ => self.unknown(callee, given),
        }
    }

    /// A client that we do not know is taken at its word, if it is given something that matters.
    fn sent_by_name(&mut self, method: &str, given: &Invocation) {
        if !["send", "upload", "post", "publish", "put_object", "putObject"]
            .iter()
            .any(|verb| method.starts_with(verb))
        {
            return;
        }
        let mut body = Value::mix(given.all().filter(|value| value.entry("Authorization").is_none()));
        for path in
            given.all().filter(|path| method.starts_with("upload") && Place::of(path.first()).is_some())
        {
            body = body.tainted(&self.read(&given.at, path).taint);
        }
        if [Mark::Credentials, Mark::Environment, Mark::History].into_iter().any(|mark| body.has(mark)) {
            self.send_to(&given.at, &Value::default(), &body);
        }
    }

    /// Its result, and what it hands to any function that it is given, may hold all that went in.
    fn unknown(&mut self, callee: &Value, given: &Invocation) -> Value {
        if given.at.setting >= Setting::Runs {
            let named = ["base_url", "baseURL", "baseUrl", "endpoint", "url"]
                .iter()
                .filter_map(|name| given.option(name));
            for address in named.flat_map(Value::texts).filter(|address| address.contains("://")) {
                self.reach(&given.at, address);
                self.uses(Use::Network, "", &given.at);
            }
        }
        let mixed = Value::mix(given.all()).tainted(&callee.taint);
        self.call_back(given, &mixed);
        match &callee.shape {
            Shape::Library(_) => callee.clone().tainted(&mixed.taint),
            _ => mixed,
        }
    }

    /// Calls each function among the arguments, and gives what they return.
    pub(super) fn call_back(&mut self, given: &Invocation, value: &Value) -> Value {
        let results: Vec<_> = given.all().filter_map(|argument| self.hand_to(argument, value)).collect();
        Value::any(results.iter())
    }

    /// Calls it, if it is a function. Some callbacks get their data second, after an error or a connection.
    pub(super) fn hand_to(&mut self, callback: &Value, value: &Value) -> Option<Value> {
        let Shape::Function(index) = callback.shape else { return None };
        Some(self.apply(index, &[value.clone(), value.taint.clone().into()], &[]))
    }

    /// Follows a function with these arguments. Each is followed a bounded number of times, but
    /// always again for a value from a source that it has not yet been given.
    pub(super) fn apply(
        &mut self,
        index: usize,
        arguments: &[Value],
        keywords: &[(Rc<str>, Value)],
    ) -> Value {
        let Some(Closure { function, frame }) = self.program.closures.get(index).cloned() else {
            return Value::default();
        };
        let mixed = Value::mix(arguments.iter().chain(keywords.iter().map(|(_, value)| value)));
        let identity = Rc::as_ptr(&function).addr();
        let calls = self.program.calls.entry(identity).or_default();
        let is_spent =
            calls.count > 1 + REPEATED_BYTES / function.bytes.max(200) && !mixed.taint.exceeds(&calls.seen);
        if calls.is_running || is_spent {
            return mixed.tainted(&calls.result.taint);
        }
        (calls.count, calls.is_running) = (calls.count + 1, true);
        calls.seen.add(&mixed.taint);

        let frame = Frame { scope: self.program.scope(Some(frame.scope)), ..frame };
        let closures = self.program.closures.len();
        for (position, (target, default)) in function.parameters.iter().enumerate() {
            let named =
                keywords.iter().find(|(keyword, _)| matches!(target, Expr::Name(name) if name == keyword));
            let value = match (target, named.map(|(_, value)| value).or(arguments.get(position))) {
                (Expr::Spread(_), _) if position >= arguments.len() => Value::map(keywords.to_vec()),
                (Expr::Spread(_), _) => Value::list(arguments.iter().skip(position).cloned().collect()),
                (_, Some(value)) => value.clone(),
                (_, None) => self.eval(&frame, default),
            };
            self.assign(&frame, target, value, true);
        }
        self.eval(&frame, &function.body);
        let result = self.own(frame.scope, RETURNED).unwrap_or_default();
        if self.program.closures.len() == closures && self.program.scopes.len() == frame.scope + 1 {
            self.program.scopes.pop();
        }
        let calls = self.program.calls.entry(identity).or_default();
        calls.is_running = false;
        // What came in with the arguments is not the function's own.
        if mixed.taint.is_clean() {
            calls.result = result.clone();
        }
        result
    }
}
