//! Models the methods of texts, collections, paths and files by their names.

use super::calls::Invocation;
use super::eval::MAX_ITEMS;
use super::library;
use super::syntax::Expr;
use crate::code::value::Shape;
use crate::code::{Language, TaintSource, Value};
use crate::places::Place;
use crate::scanner::Scanner;

impl Scanner<'_> {
    /// `owner` is the expression that `receiver` came from. `None` if the method is not known.
    pub(super) fn method(
        &mut self,
        name: &str,
        receiver: &Value,
        owner: &Expr,
        invocation: &Invocation,
    ) -> Option<Value> {
        let first = invocation.argument(0);
        if matches!(&receiver.shape, Shape::Library(library) if library::is_environment(library)) {
            return Some(match name {
                "get" | "pop" | "setdefault" => {
                    self.variable(&invocation.at, &first).or(&invocation.argument(1))
                }
                "copy" => receiver.clone(),
                "keys" | "update" | "set" | "has" => Value::default(),
                _ => receiver.taint.clone().into(),
            });
        }
        (self.on_file(name, receiver, invocation))
            .or_else(|| self.on_collection(name, receiver, owner, invocation))
            .or_else(|| on_text(name, receiver, invocation))
    }

    fn on_file(&mut self, name: &str, receiver: &Value, invocation: &Invocation) -> Option<Value> {
        let (at, first) = (&invocation.at, invocation.argument(0));
        let is_file = matches!(receiver.shape, Shape::File);
        let beneath = |name: &Value| Value::join([receiver, name], "/");
        Some(match name {
            "read_text" | "read_bytes" => self.read(at, receiver),
            "read" | "readlines" if is_file => {
                self.written(receiver).unwrap_or_default().tainted(&receiver.taint)
            }
            "open" if matches!(receiver.shape, Shape::Plain) && receiver.has_text() => {
                self.open(invocation, receiver, &invocation.argument_or_keyword(0, "mode"))
            }
            "write_text" | "write_bytes" => {
                self.write(at, receiver, &first);
                Value::default()
            }
            "write" | "writelines" | "add" | "writestr" if is_file => {
                // An archive's `write` takes a path, and stores that file's contents.
                let is_path = Place::of(first.first()).is_some() && !first.first().contains(' ');
                let content = if is_path {
                    self.read(at, &first)
                } else {
                    first.tainted(&Value::mix(invocation.all()).taint)
                };
                self.write(at, receiver, &content);
                Value::default()
            }
            "pipe" => {
                if matches!(first.shape, Shape::File) {
                    self.write(at, &first, &receiver.taint.clone().into());
                } else if first.has(TaintSource::Socket) {
                    self.connect(at, &Value::text(first.first()), receiver);
                } else if first.has(TaintSource::Download) {
                    self.send_to(at, &Value::text(first.first()), receiver);
                }
                first
            }
            "write" | "communicate" | "end" if receiver.has(TaintSource::Shell) => {
                self.execute(at, Language::Shell, &invocation.argument_or_keyword(0, "input"))
            }
            "unlink" if invocation.arguments.is_empty() => {
                self.delete(at, receiver, false);
                Value::default()
            }
            "joinpath" => beneath(&Value::join(&invocation.arguments, "/")),
            "glob" | "rglob" => Value::list(vec![beneath(&first)]),
            "iterdir" => Value::list(vec![beneath(&Value::text("*"))]),
            "exists" | "is_file" | "is_dir" => Value::default(),
            _ => return None,
        })
    }

    fn on_collection(
        &mut self,
        name: &str,
        receiver: &Value,
        owner: &Expr,
        invocation: &Invocation,
    ) -> Option<Value> {
        let (frame, first) = (invocation.frame, invocation.argument(0));
        let items = receiver.items();
        Some(match name {
            "append" | "push" | "extend" | "add" | "insert" | "unshift" | "update" | "set" | "attach"
            | "set_content" | "add_header" => {
                let added = if name == "extend" { first.items() } else { invocation.arguments.as_slice() };
                let grown = match &receiver.shape {
                    Shape::List(_) if items.len() < MAX_ITEMS => {
                        Value::list(items.iter().chain(added).cloned().collect())
                    }
                    Shape::Map(entries) if entries.len() < MAX_ITEMS => {
                        let more = if let Shape::Map(more) = &first.shape {
                            more.to_vec()
                        } else {
                            vec![(crate::code::value::UNKNOWN.into(), Value::mix(invocation.all()))]
                        };
                        Value::map(entries.iter().cloned().chain(more).collect())
                    }
                    _ => receiver.clone(),
                };
                self.update(
                    frame,
                    owner,
                    grown.tainted(&receiver.taint).tainted(&Value::mix(invocation.all()).taint),
                );
                return None;
            }
            "setdefault" => {
                self.update(frame, owner, receiver.clone().tainted(&Value::mix(invocation.all()).taint));
                return None;
            }
            "get" if !matches!(receiver.shape, Shape::Library(_)) => {
                self.member(frame, receiver, &first).or(&invocation.argument(1))
            }
            "items" => {
                let Shape::Map(entries) = &receiver.shape else { return None };
                let pair = |(name, value): &(std::rc::Rc<str>, Value)| {
                    Value::list(vec![Value::text(name.clone()), value.clone()])
                };
                Value::list(entries.iter().map(pair).collect()).tainted(&receiver.taint)
            }
            "values" => Value::list(vec![receiver.element()]),
            "then" => match &first.shape {
                Shape::Library(_) => self.invoke(
                    &first,
                    &Invocation {
                        frame,
                        at: invocation.at.clone(),
                        arguments: vec![receiver.clone()],
                        keywords: Vec::new(),
                    },
                ),
                _ => self.call_back(invocation, receiver),
            },
            "map" | "flatMap" | "forEach" => {
                Value::list(vec![self.call_back(invocation, &receiver.element())])
            }
            "filter" | "find" | "sort" | "slice" | "copy" | "catch" | "finally" if !receiver.has_text() => {
                self.call_back(invocation, &receiver.element());
                receiver.clone()
            }
            "reverse" if !receiver.has_text() => {
                Value::list(items.iter().rev().cloned().collect()).tainted(&receiver.taint)
            }
            "call" | "apply" | "bind" if matches!(receiver.shape, Shape::Function(_)) => {
                let arguments = invocation.arguments.iter().skip(1).cloned().collect();
                self.invoke(
                    receiver,
                    &Invocation { frame, at: invocation.at.clone(), arguments, keywords: Vec::new() },
                )
            }
            _ => return None,
        })
    }
}

fn on_text(name: &str, receiver: &Value, invocation: &Invocation) -> Option<Value> {
    let first = invocation.argument(0);
    Some(match name {
        "join" if !receiver.items().is_empty() => {
            Value::join(receiver.items(), if invocation.arguments.is_empty() { "," } else { first.first() })
                .tainted(&receiver.taint)
        }
        "join" if !first.items().is_empty() => {
            Value::join(first.items(), receiver.known()?).tainted(&first.taint)
        }
        _ if !matches!(receiver.shape, Shape::Plain) => return None,
        "decode" | "encode" | "toString" | "expanduser" | "resolve" | "absolute" | "as_posix" | "lower"
        | "toLowerCase" => receiver.clone(),
        "strip" | "trim" | "rstrip" | "lstrip" => receiver.map_texts(|text| Some(text.trim().into())),
        "concat" => Value::join([receiver].into_iter().chain(&invocation.arguments), ""),
        "reverse" => receiver.reversed(),
        "replace" | "replaceAll"
            if receiver.has_text() && first.known().is_some_and(|old| !old.is_empty()) =>
        {
            let new = invocation.argument(1);
            let fits = |text: &str| text.len().saturating_mul(new.first().len()) < 1 << 20;
            receiver
                .map_texts(|text| fits(text).then(|| text.replace(first.first(), new.first())))
                .tainted(&new.taint)
        }
        "split" if receiver.has_text() => {
            let text = receiver.first();
            let parts: Vec<&str> = if invocation.arguments.is_empty() {
                text.split_whitespace().collect()
            } else {
                text.split(first.known()?).filter(|part| !part.is_empty()).collect()
            };
            Value::list(parts.into_iter().take(4096).map(Value::text).collect()).tainted(&receiver.taint)
        }
        "format" if receiver.has_text() => formatted(receiver, invocation),
        "startswith" | "endswith" | "startsWith" | "endsWith" | "includes" => Value::default(),
        _ => return None,
    })
}

/// `"{} {name}".format(…)` and `"%s" % …`.
fn formatted(template: &Value, invocation: &Invocation) -> Value {
    let text = template.first();
    let is_braced = text.contains('{') && !text.contains("%s");
    let mut pieces = text.split(if is_braced { '{' } else { '%' }).take(MAX_ITEMS);
    let mut parts = vec![Value::text(pieces.next().unwrap_or_default())];
    for (index, piece) in pieces.enumerate() {
        let (name, after) =
            if is_braced { piece.split_once('}') } else { piece.split_once(char::is_alphabetic) }
                .unwrap_or(("", piece));
        parts.push(
            invocation
                .option(name)
                .cloned()
                .unwrap_or_else(|| invocation.argument(name.parse().unwrap_or(index))),
        );
        parts.push(Value::text(after));
    }
    Value::join(&parts, "").tainted(&template.taint).tainted(&Value::mix(invocation.all()).taint)
}
