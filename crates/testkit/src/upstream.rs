//! A scripted HTTP server on loopback, which can play a model.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n";

#[derive(Clone)]
pub struct Asked {
    pub head: String,
    pub body: String,
    pub json: Value,
}

pub struct Upstream {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Upstream {
    /// `answer` returns the bytes to send last.
    pub fn start(answer: impl Fn(&Asked, &mut TcpStream) -> String + Send + Sync + 'static) -> Self {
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

    /// A model that gives these messages in turn, counting the model's turns since the user's last message.
    pub fn playing(turns: Vec<Value>) -> Self {
        Self::start(move |asked, _| asked.reply(&turns[asked.round().min(turns.len() - 1)]))
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn last(&self) -> Asked {
        self.asked().pop().unwrap()
    }
}

impl Asked {
    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn round(&self) -> usize {
        let latest = self.json["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .rev()
            .take_while(|message| message["role"] != "user");
        latest.filter(|message| message["role"] == "assistant").count()
    }

    pub fn results(&self) -> Vec<Value> {
        let results =
            self.json["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| serde_json::from_str(message["content"].as_str().unwrap()).unwrap()).collect()
    }

    /// The message as a completion, or as a stream in small pieces if that was asked for.
    pub fn reply(&self, message: &Value) -> String {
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

pub fn http(status: u16, headers: &str, body: impl std::fmt::Display) -> String {
    format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: application/json\r\n{headers}\r\n{body}"
    )
}

pub fn chunk(delta: Value, reason: Option<&str>) -> Value {
    json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })
}

pub fn events(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().fold(STREAM_HEAD.to_owned(), |text, chunk| text + &format!("data: {chunk}\n\n"))
}

pub fn says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

pub fn calls(calls: &[(&str, Value)]) -> Value {
    let call = |((name, arguments), index): (&(&str, Value), usize)| {
        let arguments = arguments.as_str().map_or(arguments.to_string(), Into::into);
        json!({ "id": format!("call_{index}"), "type": "function", "function": { "name": name, "arguments": arguments } })
    };
    json!({ "role": "assistant", "content": null, "tool_calls": calls.iter().zip(0..).map(call).collect::<Vec<_>>() })
}
