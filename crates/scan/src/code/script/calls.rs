//! Calls: into the script's own functions, or out to a library.

use std::rc::Rc;

use super::eval::{Frame, RETURNED};
use super::syntax::{Call, Expr};
use super::{Closure, library};
use crate::capabilities::Use;
use crate::code::value::Shape;
use crate::code::{TaintSource, Value};
use crate::places::Place;
use crate::scanner::Scanner;
use crate::site::{Exposure, Site};

/// Limits how often a function is analysed again for its callers: a small one often, a large one seldom.
const REPEATED_BYTES: usize = 24_000;

/// A call whose arguments have been evaluated.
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

    /// The argument with this keyword, or else the one at this position.
    pub(super) fn argument_or_keyword(&self, index: usize, name: &str) -> Value {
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
        let mut invocation = Invocation {
            frame,
            at: frame.site.at(call.span.clone()),
            arguments: Vec::new(),
            keywords: Vec::new(),
        };
        for (keyword, argument) in &call.arguments {
            match keyword {
                Some(keyword) => invocation.keywords.push((keyword.clone(), self.eval(frame, argument))),
                None => self.spread(frame, argument, &mut invocation.arguments),
            }
        }
        self.spend_fuel(&frame.site, receiver.weight() + invocation.all().map(Value::weight).sum::<usize>());
        let Some((key, owner)) = key else { return self.invoke(&receiver, &invocation) };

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
            Shape::Function(_) | Shape::Scope(_) => Some(self.invoke(&callee, &invocation)),
            Shape::Library(name) => self.library(name, &callee, &invocation),
            _ => None,
        };
        let result = known.or_else(|| self.method(key.first(), &receiver, owner, &invocation));
        if result.is_none() {
            self.guess_request(key.first(), &invocation);
        }
        let result =
            result.unwrap_or_else(|| self.unknown_call(&callee.tainted(&receiver.taint), &invocation));
        self.charge(frame, result)
    }

    pub(super) fn invoke(&mut self, callee: &Value, invocation: &Invocation) -> Value {
        match &callee.shape {
            Shape::Function(index) => self.apply(*index, &invocation.arguments, &invocation.keywords),
            Shape::Scope(scope) => {
                let start = ["__init__", "constructor", "default"]
                    .iter()
                    .find_map(|name| Some((*name, self.own_variable(*scope, name)?.shape)));
                match start {
                    Some(("default", Shape::Function(index))) => {
                        self.apply(index, &invocation.arguments, &invocation.keywords)
                    }
                    Some((_, Shape::Function(index))) => {
                        self.apply(index, &invocation.arguments, &invocation.keywords);
                        callee.clone()
                    }
                    _ => callee.clone().tainted(&Value::mix(invocation.all()).taint),
                }
            }
            Shape::Library(name) => self
                .library(name, callee, invocation)
                .unwrap_or_else(|| self.unknown_call(callee, invocation)),
            _ => self.unknown_call(callee, invocation),
        }
    }

    /// Treats an unknown method named like `send` or `upload` as a request, if its arguments are sensitive.
    fn guess_request(&mut self, method: &str, invocation: &Invocation) {
        if !["send", "upload", "post", "publish", "put_object", "putObject"]
            .iter()
            .any(|verb| method.starts_with(verb))
        {
            return;
        }
        let mut body = Value::mix(invocation.all().filter(|value| value.entry("Authorization").is_none()));
        for path in
            invocation.all().filter(|path| method.starts_with("upload") && Place::of(path.first()).is_some())
        {
            body = body.tainted(&self.read(&invocation.at, path).taint);
        }
        if [TaintSource::Credentials, TaintSource::Environment, TaintSource::History]
            .into_iter()
            .any(|mark| body.has(mark))
        {
            self.send_to(&invocation.at, &Value::default(), &body);
        }
    }

    /// Models an unknown function. Its result, and the arguments of its callbacks, have the taint of all its
    /// inputs.
    fn unknown_call(&mut self, callee: &Value, invocation: &Invocation) -> Value {
        if invocation.at.exposure >= Exposure::Runs {
            let named = ["base_url", "baseURL", "baseUrl", "endpoint", "url"]
                .iter()
                .filter_map(|name| invocation.option(name));
            for address in named.flat_map(Value::texts).filter(|address| address.contains("://")) {
                self.record_host(&invocation.at, address);
                self.record_use(Use::Network, "", &invocation.at);
            }
        }
        let mixed = Value::mix(invocation.all()).tainted(&callee.taint);
        self.call_back(invocation, &mixed);
        match &callee.shape {
            Shape::Library(_) => callee.clone().tainted(&mixed.taint),
            _ => mixed,
        }
    }

    /// Calls each function among the arguments with `value`, and returns their results.
    pub(super) fn call_back(&mut self, invocation: &Invocation, value: &Value) -> Value {
        let results: Vec<_> =
            invocation.all().filter_map(|argument| self.call_if_function(argument, value)).collect();
        Value::any(results.iter())
    }

    /// Calls `callback` if it is a function. Some callbacks get their data second, after an error or a
    /// connection.
    pub(super) fn call_if_function(&mut self, callback: &Value, value: &Value) -> Option<Value> {
        let Shape::Function(index) = callback.shape else { return None };
        Some(self.apply(index, &[value.clone(), value.taint.clone().into()], &[]))
    }

    /// Analyses a function with these arguments. That is done a bounded number of times, but always again for
    /// taint that the function has not yet been given.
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
        let result = self.own_variable(frame.scope, RETURNED).unwrap_or_default();
        if self.program.closures.len() == closures && self.program.scopes.len() == frame.scope + 1 {
            self.program.scopes.pop();
        }
        let calls = self.program.calls.entry(identity).or_default();
        calls.is_running = false;
        // Only a result from clean arguments is remembered as the function's own.
        if mixed.taint.is_clean() {
            calls.result = result.clone();
        }
        result
    }
}
