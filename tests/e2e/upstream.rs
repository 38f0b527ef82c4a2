//! The model proxy in front of a scripted model, and what a client makes of its replies.

use serde_json::{Value, json};
pub(crate) use skillbridge_testkit::upstream::{STREAM_HEAD, Upstream, calls, chunk, events, http, says};

use crate::listening::{Listening, Reply};
use crate::world::World;

pub(crate) const READ: &str = "skillbridge_read_resource";
pub(crate) const RUN: &str = "skillbridge_run_script";

pub(crate) trait Proxied {
    /// Starts the model proxy in front of this server.
    fn proxy(&self, world: &World, flags: &str) -> Listening;
}

impl Proxied for Upstream {
    fn proxy(&self, world: &World, flags: &str) -> Listening {
        Listening::start(
            world,
            &format!("proxy --port 0 --skill-dir skills --target-base-url {} {flags}", self.url),
        )
    }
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
