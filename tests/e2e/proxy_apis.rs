//! What the three APIs need beyond what tests/interop tries with their official clients.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::upstream::{
    Proxied, READ, RUN, Upstream, asking, calls, chunk, events, garden, http, running, says,
};
use crate::world::each;

const SCRIPTS: &str = "--enable-scripts --workspace work";

#[test]
fn a_request_that_is_refused_for_our_tools_is_served_in_prompt_mode() {
    let world = garden();
    for (cause, status, rounds) in
        [("Function tools with reasoning_effort are not supported", 200, 2), ("too long", 400, 1)]
    {
        let upstream = Upstream::start(move |asked, _| match asked.json.get("tools") {
            Some(_) => http(400, "", json!({ "error": { "message": cause } })),
            None => asked.reply(&says("ok")),
        });
        let proxy = upstream.proxy(&world, "");
        for is_stream in [false, true] {
            let before = upstream.asked().len();
            let reply = proxy.chat("", &asking("my tomatoes", is_stream));
            assert_eq!((reply.status, upstream.asked().len() - before), (status, rounds));
            assert!(upstream.last().body.contains("(Level 1): tomatoes"));
            assert_eq!(upstream.last().body.contains(RUN), status == 400);
            assert_eq!(proxy.trace_of(&reply, "").body.contains("tools_refused"), status == 200);
        }
    }
}

#[test]
fn fragments_of_reasoning_are_sent_back_as_one_entry() {
    let upstream = Upstream::start(|asked, _| {
        if asked.round() > 0 {
            return asked.reply(&says("ok"));
        }
        let piece = |key: &str, text: &str| {
            chunk(json!({ "reasoning_details": [{ "type": "reasoning.text", "index": 0, key: text }] }), None)
        };
        let call = chunk(calls(&[(READ, json!({}))]), Some("tool_calls"));
        events([
            piece("text", "H"),
            piece("text", "m."),
            piece("signature", "s"),
            piece("text", "Next"),
            call,
        ])
    });
    upstream.proxy(&garden(), "").chat("", &asking("my tomatoes", true));
    assert_eq!(
        upstream.last().json["messages"][2]["reasoning_details"],
        json!([
            { "type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "s" },
            { "type": "reasoning.text", "index": 0, "text": "Next" },
        ])
    );
}

#[test]
fn a_chat_that_is_sent_again_after_a_failure_runs_no_script_twice() {
    let (world, failures) = (garden(), AtomicUsize::new(0));
    let upstream = Upstream::start(move |asked, _| match asked.round() {
        0 => asked.reply(&calls(&[running("printf x >> count")])),
        _ if failures.fetch_add(1, Ordering::Relaxed) == 0 => http(500, "", "{}"),
        _ => asked.reply(&says("ok")),
    });
    let proxy = upstream.proxy(world.write("work/count", ""), SCRIPTS);
    for (status, count) in [(500, "x"), (200, "x"), (200, "xx")] {
        assert_eq!(
            (proxy.chat("", &asking("my tomatoes", false)).status, &*world.read("work/count")),
            (status, count)
        );
    }
}

#[test]
fn azure_gets_its_key_in_its_own_header() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    let proxy = upstream.proxy(&world, "--target-api-key fake-upstream-key");
    for (headers, has_it) in [("api-key: mine\r\n", true), ("", false)] {
        proxy.chat(headers, &asking("my tomatoes", false));
        let head = upstream.last().head;
        assert_eq!((head.contains("\napi-key: fake-upstream-key"), head.contains("mine")), (has_it, false));
    }
    assert_eq!(proxy.send("GET /v1/responses", "Upgrade: websocket\r\n", "").status, 426);
    assert_eq!(proxy.send("GET /v1/responses/resp_1", "", "").status, 404);
}

/// One round that calls a script, in each API, with the event that ends it last.
fn script_streams(script: &str) -> [(&'static str, &'static str, Vec<Value>); 2] {
    let (name, arguments) = running(script);
    let block = json!({ "type": "tool_use", "id": "a", "name": name, "input": {} });
    let delta = json!({ "type": "input_json_delta", "partial_json": arguments.to_string() });
    let messages = vec![
        json!({ "type": "message_start", "message": { "id": "m" } }),
        json!({ "type": "novel", "n": 1 }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "novel", "name": "other" } }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
        json!({ "type": "message_stop" }),
    ];
    let responses = vec![
        json!({ "type": "response.created", "response": { "id": "r" } }),
        json!({ "type": "novel", "n": 1 }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": script_call(script) }),
        json!({ "type": "response.completed", "response": { "id": "r" } }),
    ];
    [("messages", "messages", messages), ("responses", "input", responses)]
}

#[test]
fn a_call_runs_only_once_its_stream_has_ended_well_and_unknown_events_pass() {
    for (route, history, stream) in script_streams("printf x >> count") {
        let cut =
            json!(stream).to_string().replace("\"stop_reason\":\"tool_use", "\"stop_reason\":\"max_tokens");
        let cut: Vec<Value> = serde_json::from_str(&cut.replace("completed", "incomplete")).unwrap();
        let broken = stream[..stream.len() - 1].to_vec();
        for (stream, count, fails) in [(stream, "x", false), (cut, "", false), (broken, "", true)] {
            let (world, upstream) = (garden(), Upstream::start(move |_, _| events(stream.clone())));
            let proxy =
                upstream.proxy(world.write("work/count", ""), &format!("{SCRIPTS} --max-tool-rounds 1"));
            let request = json!({ "stream": true, history: [{ "role": "user", "content": "my tomatoes" }] });
            let body = proxy.send(&format!("POST /v1/{route}"), "", &request.to_string()).body;
            assert_eq!(
                (&*world.read("work/count"), body.contains("upstream.bad_reply")),
                (count, fails),
                "{body}"
            );
            assert!(body.contains(r#""type":"novel""#) && !body.contains(RUN), "{body}");
        }
    }
}

#[test]
fn while_a_script_runs_each_api_gets_an_event_that_its_clients_count() {
    let streams = script_streams("while [ ! -e go ]; do sleep 0.05; done");
    let expected = [("event: ping", "message_stop"), ("event: response.in_progress", "response.completed")];
    std::thread::scope(|scope| {
        for ((route, history, stream), (waiting, ending)) in streams.into_iter().zip(expected) {
            scope.spawn(move || {
                let (world, upstream) = (garden(), Upstream::start(move |_, _| events(stream.clone())));
                let flags = format!("{SCRIPTS} --max-tool-rounds 1 --timeout-ms 600000");
                let proxy = upstream.proxy(world.write("work/other", ""), &flags);
                let request =
                    json!({ "stream": true, history: [{ "role": "user", "content": "my tomatoes" }] });
                let client = proxy.open(&format!("POST /v1/{route}"), "", &request.to_string());
                let mut lines = BufReader::new(client).lines().map(Result::unwrap);
                assert!(lines.any(|line| line == waiting));
                world.write("work/go", "");
                assert!(lines.any(|line| line.contains(ending)));
            });
        }
    });
}

/// A stream of Responses with these items, which ends in this status.
fn response(items: &[Value], status: &str) -> String {
    let done =
        |(index, item)| json!({ "type": "response.output_item.done", "output_index": index, "item": item });
    let opening = json!({ "type": "response.created", "response": { "id": "r" } });
    let ending = json!({ "type": format!("response.{status}"), "response": { "id": "r", "output": items } });
    events([opening].into_iter().chain(items.iter().enumerate().map(done)).chain([ending]))
}

/// The item with which a model calls a script in Responses.
fn script_call(script: &str) -> Value {
    let (name, arguments) = running(script);
    json!({ "type": "function_call", "call_id": "a", "name": name, "arguments": arguments.to_string() })
}

fn answer(text: &str) -> Value {
    json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
}

#[test]
fn an_incomplete_response_that_is_asked_for_again_runs_no_script_twice() {
    let (world, answers) = (garden(), AtomicUsize::new(0));
    let upstream = Upstream::start(move |asked, _| match asked.body.contains("function_call_output") {
        false => response(&[script_call("printf x >> count")], "completed"),
        true if answers.fetch_add(1, Ordering::Relaxed) == 0 => response(&[answer("So f")], "incomplete"),
        true => response(&[answer("Done")], "completed"),
    });
    let proxy = upstream.proxy(world.write("work/count", ""), SCRIPTS);
    for (ending, count) in
        [("response.incomplete", "x"), ("response.completed", "x"), ("response.completed", "xx")]
    {
        let body = proxy.send("POST /v1/responses", "", r#"{"stream": true, "input": "my tomatoes"}"#).body;
        assert_eq!((body.contains(ending), &*world.read("work/count")), (true, count), "{body}");
    }
}

#[test]
fn a_tool_that_the_upstream_runs_leaves_the_turn_open_unless_it_needs_approval() {
    for (kind, rounds) in
        [("mcp_list_tools", 2), ("mcp_call", 2), ("web_search_call", 2), ("mcp_approval_request", 1)]
    {
        let (world, hosted) = (garden(), json!({ "type": kind, "id": "h" }));
        let first = [hosted.clone(), script_call("printf x >> count")];
        let upstream = Upstream::start(move |asked, _| match asked.body.contains("function_call_output") {
            false => response(&first, "completed"),
            true => response(&[answer("Done")], "completed"),
        });
        let proxy = upstream.proxy(world.write("work/count", ""), SCRIPTS);
        let ask = |input: &[Value]| {
            proxy.send("POST /v1/responses", "", &json!({ "stream": true, "input": input }).to_string()).body
        };
        let mut input = vec![json!({ "role": "user", "content": "my tomatoes" })];
        let body = ask(&input);
        assert_eq!(
            (upstream.asked().len(), body.contains(kind), body.contains(RUN)),
            (rounds, true, false),
            "{body}"
        );

        // The client sends back what it saw, and the hidden call returns to its place.
        input.push(hosted);
        input.extend(match rounds {
            1 => {
                vec![json!({ "type": "mcp_approval_response", "approval_request_id": "h", "approve": true })]
            }
            _ => vec![answer("Done"), json!({ "role": "user", "content": "thanks" })],
        });
        ask(&input);
        let sent = upstream.last().json;
        assert_eq!(each(&sent["input"], "type")[..3], [kind, "function_call", "function_call_output"]);
        assert_eq!(world.read("work/count"), "x");
    }
}

#[test]
fn a_compressed_request_is_refused_in_its_apis_shape() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    let (proxy, request) = (upstream.proxy(&world, ""), asking("my tomatoes", false));
    for route in ["chat/completions", "responses", "messages"] {
        let reply =
            proxy.send(&format!("POST /v1/{route}"), "Content-Encoding: zstd\r\n", &request.to_string());
        assert_eq!((reply.status, reply.body.contains(r#""type":"error""#)), (415, route == "messages"));
    }
    assert!(upstream.asked().is_empty());
    assert_eq!(proxy.chat("Content-Encoding: identity\r\n", &request).status, 200);
}
