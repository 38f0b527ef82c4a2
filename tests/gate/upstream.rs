//! A scripted model on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::listening::{Listening, Reply};
use crate::world::World;

pub(crate) const READ: &str = "skillbridge_read_resource";
pub(crate) const RUN: &str = "skillbridge_run_script";
pub(crate) const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n";

#[derive(Clone)]
pub(crate) struct Asked {
    pub(crate) head: String,
    pub(crate) body: String,
    pub(crate) json: Value,
}

pub(crate) struct Upstream {
    pub(crate) url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Upstream {
    /// `answer` returns the bytes to send last.
    pub(crate) fn start(answer: impl Fn(&Asked, &mut TcpStream) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let this = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let (all, answer) = (this.asked.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (all, answer) = (all.clone(), answer.clone());
                std::thread::spawn(move || {
                    let (mut reader, mut head, mut body) =
                        (BufReader::new(&stream), String::new(), String::new());
                    while reader.read_line(&mut head).unwrap() > 2 {}
                    let length = head
                        .lines()
                        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
                    let asked = Asked { json: serde_json::from_str(&body).unwrap_or_default(), head, body };
                    all.lock().unwrap().push(asked.clone());
                    let last = answer(&asked, &mut stream);
                    let _ = stream.write_all(last.as_bytes());
                });
            }
        });
        this
    }

    /// It gives these messages in turn, counting the model's turns since the user's last message.
    pub(crate) fn playing(turns: Vec<Value>) -> Self {
        Self::start(move |asked, _| asked.reply(&turns[asked.round().min(turns.len() - 1)]))
    }

    pub(crate) fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub(crate) fn last(&self) -> Asked {
        self.asked().pop().unwrap()
    }

    pub(crate) fn proxy(&self, world: &World, flags: &str) -> Listening {
        Listening::start(
            world,
            &format!("proxy --port 0 --skill-dir skills --target-base-url {} {flags}", self.url),
        )
    }
}

impl Asked {
    pub(crate) fn round(&self) -> usize {
        let latest = self.json["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .rev()
            .take_while(|message| message["role"] != "user");
        latest.filter(|message| message["role"] == "assistant").count()
    }

    pub(crate) fn results(&self) -> Vec<Value> {
        let results =
            self.json["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| serde_json::from_str(message["content"].as_str().unwrap()).unwrap()).collect()
    }

    /// The message as a completion, or as a stream in small pieces if that was asked for.
    pub(crate) fn reply(&self, message: &Value) -> String {
        let (id, calls) = (
            format!("round-{}", self.round()),
            message["tool_calls"].as_array().cloned().unwrap_or_default(),
        );
        let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 1, "details": { "cached": 2 } });
        if self.json["stream"] != true {
            let choices = json!([{ "index": 0, "message": message, "finish_reason": reason }]);
            return http(200, "", json!({ "id": id, "choices": choices, "usage": usage, "vendor": "kept" }));
        }
        let pieces = |text: &Value| {
            text.as_str()
                .unwrap_or_default()
                .chars()
                .collect::<Vec<_>>()
                .chunks(5)
                .map(String::from_iter)
                .collect::<Vec<_>>()
        };
        let mut deltas = vec![json!({ "role": "assistant" })];
        deltas.extend(pieces(&message["content"]).iter().map(|piece| json!({ "content": piece })));
        for (index, mut call) in calls.into_iter().enumerate() {
            let arguments = std::mem::replace(&mut call["function"]["arguments"], "".into());
            call["index"] = index.into();
            deltas.push(json!({ "tool_calls": [call] }));
            deltas.extend(pieces(&arguments).iter().map(
                |piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] }),
            ));
        }
        let chunks = deltas
            .into_iter()
            .map(|delta| chunk(delta, None))
            .chain([chunk(json!({}), Some(reason)), json!({ "choices": [], "usage": usage })]);
        events(chunks.map(|mut chunk| {
            (chunk["id"], chunk["vendor"]) = (json!(id), json!("kept"));
            chunk
        })) + "data: [DONE]\n\n"
    }
}

pub(crate) fn http(status: u16, headers: &str, body: impl std::fmt::Display) -> String {
    format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: application/json\r\n{headers}\r\n{body}"
    )
}

pub(crate) fn chunk(delta: Value, reason: Option<&str>) -> Value {
    json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })
}

pub(crate) fn events(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().fold(STREAM_HEAD.to_owned(), |text, chunk| text + &format!("data: {chunk}\n\n"))
}

pub(crate) fn says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

pub(crate) fn calls(calls: &[(&str, Value)]) -> Value {
    let call = |((name, arguments), index): (&(&str, Value), usize)| {
        let arguments = arguments.as_str().map_or(arguments.to_string(), Into::into);
        json!({ "id": format!("call_{index}"), "type": "function", "function": { "name": name, "arguments": arguments } })
    };
    json!({ "role": "assistant", "content": null, "tool_calls": calls.iter().zip(0..).map(call).collect::<Vec<_>>() })
}

/// A call that has the skill `tomatoes` run a line of shell.
pub(crate) fn running(line: &str) -> (&'static str, Value) {
    (RUN, json!({ "skillId": "tomatoes", "scriptPath": "scripts/try.sh", "args": [line] }))
}

pub(crate) fn garden() -> World {
    let world = World::new();
    world
        .skill("tomatoes", "")
        .skill("cucumbers", "")
        .write("skills/tomatoes/scripts/try.sh", "sh -c \"$1\"\n");
    world
}

pub(crate) fn asking(text: &str, is_stream: bool) -> Value {
    json!({ "model": "m", "stream": is_stream, "messages": [{ "role": "user", "content": text }] })
}

impl Listening {
    pub(crate) fn chat(&self, headers: &str, request: &Value) -> Reply {
        self.send("POST /v1/chat/completions", headers, &request.to_string())
    }

    pub(crate) fn trace_of(&self, reply: &Reply, headers: &str) -> Reply {
        self.send(
            &format!("GET /skillbridge/traces/{}", reply.header("x-skillbridge-trace-id").unwrap()),
            headers,
            "",
        )
    }
}

impl Reply {
    /// The message, the reason and the usage that a client makes of it, streamed or not.
    pub(crate) fn completion(&self) -> (Value, Value, Value) {
        if self.json.is_object() {
            let choice = &self.json["choices"][0];
            return (choice["message"].clone(), choice["finish_reason"].clone(), self.json["usage"].clone());
        }
        let (chunks, mut text, mut calls) = (self.chunks(), String::new(), Vec::<Value>::new());
        assert!(
            self.body.ends_with("data: [DONE]\n\n") && self.body.matches("[DONE]").count() == 1,
            "{}",
            self.body
        );
        assert!(chunks.iter().all(|chunk| chunk["id"] == chunks[0]["id"]), "{}", self.body);
        let only = |pointer: &str| {
            let found: Vec<_> = chunks
                .iter()
                .filter_map(|chunk| chunk.pointer(pointer).filter(|value| !value.is_null()))
                .collect();
            assert!(found.len() <= 1, "{}", self.body);
            found.first().copied().cloned().unwrap_or_default()
        };
        for delta in chunks.iter().map(|chunk| &chunk["choices"][0]["delta"]) {
            text += delta["content"].as_str().unwrap_or_default();
            for mut piece in delta["tool_calls"].as_array().cloned().unwrap_or_default() {
                let index = piece.as_object_mut().unwrap().remove("index").unwrap();
                if index == calls.len() {
                    calls.push(piece);
                } else if let Value::String(so_far) =
                    &mut calls[index.as_u64().unwrap() as usize]["function"]["arguments"]
                {
                    *so_far += piece["function"]["arguments"].as_str().unwrap();
                }
            }
        }
        let mut message = json!({ "role": only("/choices/0/delta/role"), "content": text });
        if !calls.is_empty() {
            (message["tool_calls"], message["content"]) =
                (calls.into(), Some(text).filter(|text| !text.is_empty()).into());
        }
        (message, only("/choices/0/finish_reason"), only("/usage"))
    }
}
