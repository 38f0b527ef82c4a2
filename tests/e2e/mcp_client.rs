//! Speaks MCP to the binary byte by byte. tests/interop has the real clients.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::listening::{Listening, Reply, Running};
use crate::world::{BINARY, World};

pub(crate) const OLD_ERA: &str = "2025-06-18";
pub(crate) const NEW_ERA: &str = "2026-07-28";

pub(crate) fn message(id: u64, method: &str, mut params: Value, era: &str) -> Value {
    if era == NEW_ERA {
        params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": era, "io.modelcontextprotocol/clientCapabilities": {} });
    }
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub(crate) fn opening() -> Value {
    json!({ "protocolVersion": OLD_ERA, "capabilities": {}, "clientInfo": { "name": "test", "version": "0" } })
}

/// The JSON in a tool's one block of text.
#[track_caller]
pub(crate) fn content(response: &Value) -> Value {
    let text = response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}"));
    let content: Value = serde_json::from_str(text).unwrap();
    assert_eq!(response["result"]["isError"], content["ok"] == false);
    content
}

pub(crate) struct Piped {
    pub(crate) server: Running,
    output: BufReader<ChildStdout>,
    era: &'static str,
    /// All that the server has said.
    pub(crate) heard: String,
}

impl Piped {
    pub(crate) fn start(world: &World, flags: &str, era: &'static str) -> Self {
        let mut command = world.command(BINARY);
        command
            .arg("mcp")
            .args(flags.split_whitespace())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut this = Self { server: Running(child), output, era, heard: String::new() };
        if era == OLD_ERA {
            assert_eq!(this.ask("initialize", opening())["result"]["protocolVersion"], era);
        }
        this
    }

    pub(crate) fn send(&mut self, line: impl std::fmt::Display) -> &mut Self {
        self.server.0.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
        self
    }

    pub(crate) fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        self.heard += &line;
        serde_json::from_str(&line).unwrap()
    }

    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(message(1, method, params, self.era));
        std::iter::repeat_with(|| self.receive()).find(|response| response["id"] == 1).unwrap()
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        content(&self.ask("tools/call", json!({ "name": tool, "arguments": arguments })))
    }
}

impl Listening {
    pub(crate) fn call(&self, headers: &str, tool: &str, arguments: Value) -> Reply {
        let call = message(1, "tools/call", json!({ "name": tool, "arguments": arguments }), OLD_ERA);
        self.send("POST /mcp", headers, &call.to_string())
    }
}
