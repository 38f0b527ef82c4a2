//! The proxy, while all goes well.

use std::io::{BufRead, BufReader, Write};
use std::sync::{Barrier, Mutex, mpsc};

use serde_json::{Value, json};

use crate::listening::Listening;
use crate::mcp::hex;
use crate::upstream::{
    Proxied, READ, RUN, Upstream, asking, calls, chunk, events, garden, http, running, says,
};
use crate::world::{BINARY, CANARY, each};

fn guide() -> (&'static str, Value) {
    (READ, json!({ "skillId": "tomatoes", "resourcePath": "references/guide.md" }))
}

fn tool_names(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|tool| tool["function"]["name"].as_str())
        .collect()
}

fn with_weather(mut request: Value) -> Value {
    request["tools"] =
        json!([{ "type": "function", "function": { "name": "weather" } }, { "type": "web_search" }]);
    request
}

#[test]
fn each_mode_does_its_part_and_no_more() {
    let (world, upstream) = (garden(), Upstream::playing(vec![calls(&[guide()]), says("Done, señor.")]));
    for (mode, tools, answer) in
        [("prompt", 0, calls(&[guide()])), ("tools", 2, calls(&[guide()])), ("loop", 2, says("Done, señor."))]
    {
        let proxy = upstream.proxy(&world, &format!("--mode {mode}"));
        for is_stream in [false, true] {
            let reply = proxy.chat("", &asking("my tomatoes", is_stream));
            let (message, _, usage) = reply.completion();
            let rounds = if mode == "loop" { 2 } else { 1 };
            assert_eq!(
                (message, usage),
                (
                    answer.clone(),
                    json!({ "prompt_tokens": 10 * rounds, "completion_tokens": rounds, "details": { "cached": 2 * rounds } })
                )
            );
            assert!(reply.body.contains("\"vendor\":\"kept\""));
            let sent = upstream.last().json;
            let system = sent["messages"][0]["content"].as_str().unwrap();
            assert!(
                system.starts_with("<skillbridge_runtime>\n# Skill Catalog")
                    && system.contains("(Level 1): tomatoes")
            );
            assert_eq!((tool_names(&sent).len(), system.contains(RUN)), (tools, tools > 0));
            assert!(!sent.to_string().contains(&world.absolute("")));
        }
        let health = proxy.send("GET /skillbridge/health", "", "").json;
        assert_eq!(
            health,
            json!({ "ok": true, "mode": mode, "skillCount": 2, "scriptsEnabled": false, "networkEnabled": false })
        );
    }
}

#[test]
fn what_the_client_sent_survives() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    let proxy = upstream.proxy(&world, "");
    let odd = r#"{"z":123456789012345678901234567890,"a":1.10,"s":"\ud83d"}"#;
    let parts =
        r#"[{"type":"image_url","image_url":{"url":"data:"}},{"type":"text","text":"my tomatoes \ud83d"}]"#;
    let body = format!(
        r#"{{"vendor":{odd},"messages":[{{"role":"developer","content":"Mine."}},{{"role":"user","content":{parts},"x":{odd}}}]}}"#
    );
    assert_eq!(
        proxy.send("POST /chat/completions?a=1", "Authorization: Bearer mine\r\nCookie: c\r\n", &body).status,
        200
    );
    let sent = upstream.last();
    assert!(sent.body.matches(odd).count() == 2 && sent.body.contains(parts), "{}", sent.body);
    assert!(
        sent.body.contains(r#""Mine.\n\n<skillbridge_runtime>"#)
            && sent.body.contains("(Level 1): tomatoes")
            && !sent.body.contains("\"system\"")
    );
    assert!(
        sent.head.starts_with("POST /v1/chat/completions?a=1 ")
            && !sent.head.contains("mine")
            && !sent.head.contains("cookie")
    );

    let mut request = with_weather(asking("my tomatoes", false));
    request["messages"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({ "role": "system", "content": [{ "type": "text", "text": "Mine." }] }));
    proxy.chat("", &request);
    let sent = upstream.last().json;
    assert_eq!(
        (&sent["messages"][0]["content"][0]["text"], each(&sent["messages"][0]["content"], "type")),
        (&json!("Mine."), vec!["text"; 2])
    );
    assert_eq!((tool_names(&sent), &sent["tools"][1]), (vec!["weather", READ, RUN], &request["tools"][1]));
    for (key, value) in [
        ("n", json!(2)),
        ("tool_choice", json!("none")),
        ("tool_choice", json!({ "type": "function" })),
        ("functions", json!([])),
        ("tools", vec![json!({ "type": "web_search" }); 128].into()),
    ] {
        let mut request = request.clone();
        request[key] = value;
        proxy.chat("", &request);
        assert_eq!(upstream.last().json["tools"], request["tools"], "{key}");
    }
}

#[test]
fn a_name_that_the_client_declares_is_the_clients() {
    let (world, upstream) = (garden(), Upstream::playing(vec![calls(&[guide()])]));
    let proxy = upstream.proxy(&world, "");
    for is_stream in [false, true] {
        let mut request = asking("my tomatoes", is_stream);
        request["tools"] = json!([{ "type": "function", "function": { "name": READ } }]);
        assert_eq!(proxy.chat("", &request).completion().0, calls(&[guide()]));
        assert_eq!(tool_names(&upstream.last().json), [READ, RUN]);
    }
}

#[test]
fn other_routes_pass_through_and_no_more_than_those() {
    let (mut world, upstream) = (
        garden(),
        Upstream::start(|asked, _| {
            http(200, "X-Request-Id: r\r\nSet-Cookie: c\r\n", json!([asked.head.lines().next(), asked.body]))
        }),
    );
    world.set_env("SKILLBRIDGE_TARGET_BASE_URL", &format!("{}/team", upstream.url));
    world.set_env("PORT", "0");
    let proxy = Listening::start(&world, "proxy");
    for (line, body) in [
        ("GET /v1/models?limit=1", ""),
        ("GET /v1/models/org/name", ""),
        ("POST /v1/embeddings", "{\"input\":1}"),
    ] {
        let reply = proxy.send(line, "", body);
        assert_eq!(reply.json, json!([line.replace("/v1", "/team/v1") + " HTTP/1.1", body]));
        assert!(
            reply.header("x-request-id").is_some()
                && reply.header("set-cookie").is_none()
                && reply.header("x-skillbridge-trace-id").is_some()
        );
    }
    for line in [
        "GET /v1/files", "GET /v1/models/../files", "GET /v1/models/%2e%2E/files", "DELETE /v1/models/m",
        "DELETE /v1/responses/r", "GET /",
    ] {
        assert_eq!(proxy.send(line, "", "").json["error"]["code"], "route.not_found", "{line}");
    }
    // With no skill to tell of, nothing is added.
    proxy.chat("", &asking("hello", false));
    assert_eq!(upstream.last().json, asking("hello", false));
    world
        .link("skillbridge-openai-proxy", BINARY)
        .shell("./skillbridge-openai-proxy --help")
        .says("--target-base-url");
}

#[test]
fn text_reaches_the_client_as_it_arrives() {
    let (seen, has_been_seen) = mpsc::channel();
    let has_been_seen = Mutex::new(has_been_seen);
    let upstream = Upstream::start(move |asked, stream| {
        if asked.round() == 1 {
            return asked.reply(&says("Found."));
        }
        stream.write_all(events([chunk(json!({ "content": "Looking." }), None)]).as_bytes()).unwrap();
        has_been_seen.lock().unwrap().recv().unwrap();
        asked.reply(&calls(&[guide()])).split_once("\r\n\r\n").unwrap().1.into()
    });
    for (mode, text) in [("loop", "Looking.\n\nFound."), ("prompt", "Looking.")] {
        let world = garden();
        let proxy = upstream.proxy(&world, &format!("--mode {mode}"));
        let lines = BufReader::new(proxy.open(
            "POST /v1/chat/completions",
            "",
            &asking("my tomatoes", true).to_string(),
        ))
        .lines();
        let chunks = lines
            .filter_map(|line| serde_json::from_str::<Value>(line.unwrap().strip_prefix("data: ")?).ok());
        let pieces =
            chunks.filter_map(|chunk| Some(chunk["choices"][0]["delta"]["content"].as_str()?.to_owned()));
        assert_eq!(
            pieces.inspect(|piece| _ = (piece == "Looking.").then(|| seen.send(()))).collect::<String>(),
            text
        );
    }
}

#[test]
fn streams_as_compatible_servers_write_them_run_each_call_once() {
    let piece = |index: Value, id: &str, name: &str, arguments: &str, reason| {
        let call = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments }, "extra_content": { "signature": "s" } });
        chunk(json!({ "tool_calls": [call] }), reason)
    };
    let whole = running("echo x >> ran").1.to_string();
    let (start, end) = whole.split_at(20);
    let (zero, stop) = (|| json!(0), Some("stop"));
    for (pieces, runs) in [
        (
            vec![
                piece(zero(), "a", RUN, "", stop),
                piece(zero(), "", "", start, stop),
                piece(zero(), "", "", end, stop),
            ],
            1,
        ),
        (vec![piece(zero(), "a", RUN, start, None), piece(zero(), "a", RUN, end, stop)], 1),
        (
            vec![piece(zero(), "a", "skillbridge_", "", None), piece(zero(), "", "run_script", &whole, stop)],
            1,
        ),
        (vec![piece(zero(), "a", RUN, &whole, None), piece(zero(), "b", RUN, &whole, stop)], 2),
        (vec![piece(Value::Null, "", RUN, &whole, None), piece(Value::Null, "", RUN, &whole, stop)], 2),
        (
            vec![
                piece(zero(), "a", RUN, start, None),
                piece(json!(1), "b", RUN, start, None),
                piece(zero(), "", "", end, None),
                piece(json!(1), "", "", end, stop),
            ],
            2,
        ),
        (vec![piece(zero(), "a", RUN, start, None), piece(zero(), "b", "", end, stop)], 1),
        (vec![piece(zero(), "a", RUN, &whole, None), piece(zero(), "", RUN, "", stop)], 1),
        (vec![piece(zero(), "a", RUN, &whole, None), piece(json!(1), "a", RUN, &whole, stop)], 2),
        (vec![piece(zero(), "a", RUN, &whole, Some("length")), chunk(json!({}), stop)], 0),
    ] {
        let world = garden();
        let upstream = Upstream::start(move |asked, _| {
            if asked.round() == 0 { events(pieces.clone()) } else { asked.reply(&says("ok")) }
        });
        let reply = upstream
            .proxy(world.write("work/ran", ""), "--enable-scripts --workspace work")
            .chat("", &asking("my tomatoes", true));
        assert!(
            world.read("work/ran").lines().count() == runs && !reply.body.contains("skillbridge_"),
            "{}",
            reply.body
        );
        assert_eq!(reply.completion().1, if runs == 0 { "length" } else { "stop" });
        let messages = upstream.last().json["messages"].clone();
        let replayed = &messages[2]["tool_calls"];
        assert!(
            runs == 0
                || (replayed[0]["extra_content"] == json!({ "signature": "s" })
                    && each(replayed, "id") == each(&messages, "tool_call_id"))
        );
    }
}

#[test]
fn however_a_server_numbers_a_mixed_turn_the_client_gets_only_its_own_call() {
    let piece = |id: &str, name: &str, arguments: &str| {
        chunk(
            json!({ "tool_calls": [{ "index": 0, "id": id, "function": { "name": name, "arguments": arguments } }] }),
            None,
        )
    };
    let (run, world) = (running("echo x >> ran").1.to_string(), garden());
    let both = calls(&[("weather", json!({})), running("echo x >> ran")]);
    let two_choices = |key: &str| json!({ "id": "c", "choices": [{ "index": 0, key: says("So.") }, { "index": 1, key: both, "finish_reason": "tool_calls" }] });
    let stream = |pieces: &[Value]| events(pieces.to_vec()) + "data: [DONE]\n\n";
    for (answer, is_stream, arguments) in [
        (stream(&[piece("a", "weather", "{}"), piece("a", RUN, &run)]), true, "{}"),
        (stream(&[piece("", "weather", ""), piece("", RUN, &run)]), true, ""),
        (
            stream(&[
                piece("a", RUN, ""),
                piece("b", "", &run),
                piece("c", "weather", "{"),
                piece("d", "", "}"),
            ]),
            true,
            "{}",
        ),
        (stream(&[piece("a", RUN, &run), piece("a", "weather", "{}"), piece("", "weather", "")]), true, "{}"),
        (stream(&[two_choices("delta")]).replace("text/event-stream", "text/plain"), true, "{}"),
        (http(200, "", two_choices("message")), false, "{}"),
    ] {
        let upstream = Upstream::start(move |_, _| answer.clone());
        let proxy = upstream.proxy(world.write("work/ran", ""), "--enable-scripts --workspace work");
        let reply = proxy.chat("", &with_weather(asking("my tomatoes", is_stream)));
        let seen = reply.completion().0["tool_calls"].as_array().unwrap().clone();
        assert!(
            seen.len() == 1 && !reply.body.contains("skill") && world.read("work/ran") == "x\n",
            "{}",
            reply.body
        );
        assert_eq!(seen[0]["function"], json!({ "name": "weather", "arguments": arguments }));
    }
}

#[test]
fn a_stream_begins_while_a_script_still_runs() {
    let waiting = running("while [ ! -e go ]; do sleep 0.05; done");
    let (world, upstream) = (garden(), Upstream::playing(vec![calls(&[waiting]), says("done")]));
    let proxy = upstream
        .proxy(world.write("work/other", ""), "--enable-scripts --workspace work --timeout-ms 600000");
    let client = proxy.open("POST /v1/chat/completions", "", &asking("my tomatoes", true).to_string());
    let mut lines = BufReader::new(client).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == ": waiting"));
    world.write("work/go", "");
    assert!(lines.any(|line| line.contains("done")));
}

#[test]
fn an_upstream_that_does_not_stream_is_streamed_for_the_client() {
    let upstream = Upstream::start(|asked, _| {
        let mut asked = asked.clone();
        asked.json["stream"] = false.into();
        asked.reply(&[calls(&[guide()]), says("ok")][asked.round()])
    });
    let world = garden();
    assert_eq!(upstream.proxy(&world, "").chat("", &asking("my tomatoes", true)).completion().0, says("ok"));
}

#[test]
fn a_mixed_turn_is_put_together_again_for_its_caller_alone() {
    let world = garden();
    world.user(&format!(
        "callers: {{ a: {{ tokenSha256: '{}' }}, b: {{ tokenSha256: '{}' }} }}",
        hex("a"),
        hex("b")
    ));
    let mut mixed = calls(&[running("echo hi"), ("weather", json!({ "city": "Oslo" }))]);
    mixed["tool_calls"][1]["extra_content"] = json!("signed");
    let upstream = Upstream::playing(vec![calls(&[guide()]), mixed.clone(), says("ok")]);
    for is_stream in [false, true] {
        let (proxy, mut request) =
            (upstream.proxy(&world, "--enable-scripts"), with_weather(asking("my tomatoes", is_stream)));
        let (mut seen, reason, _) = proxy.chat("Authorization: Bearer a\r\n", &request).completion();
        assert_eq!((&seen["tool_calls"], reason), (&json!([mixed["tool_calls"][1]]), json!("tool_calls")));
        seen["tool_calls"][0].as_object_mut().unwrap().remove("extra_content");
        seen["tool_calls"][0]["function"]["arguments"] = json!("{\"city\":\"Bergen\"}");
        request["messages"]
            .as_array_mut()
            .unwrap()
            .extend([seen, json!({ "role": "tool", "tool_call_id": "call_1", "content": "7" })]);
        let first_sent = |caller: &str, request: &Value| {
            let before = upstream.asked().len();
            proxy.chat(&format!("Authorization: Bearer {caller}\r\n"), request);
            upstream.asked().remove(before)
        };

        let sent = first_sent("a", &request);
        assert_eq!(
            each(&sent.json["messages"], "role"),
            ["system", "user", "assistant", "tool", "assistant", "tool", "tool"]
        );
        let (results, replayed) = (sent.results(), &sent.json["messages"][4]["tool_calls"]);
        assert_eq!(
            [&results[0]["content"], &results[1]["stdout"], &results[2]],
            [&json!("guide\n"), &json!("hi\n"), &json!(7)]
        );
        assert!(
            replayed[0] == mixed["tool_calls"][0]
                && replayed[1]["extra_content"] == "signed"
                && replayed[1].to_string().contains("Bergen")
        );
        let mut other = request.clone();
        other["messages"][0]["content"] = "my other tomatoes".into();
        let [mut earlier, mut for_another, mut twice] = [(); 3].map(|()| request.clone());
        earlier["messages"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({ "role": "user", "content": "I am Bo" }));
        for_another["user"] = "bo".into();
        twice["messages"].as_array_mut().unwrap().extend_from_within(..);
        assert_eq!(first_sent("a", &twice).results().len(), results.len() + 1);
        let is_missed = |caller, request: &Value| {
            first_sent(caller, request).json["messages"].as_array().unwrap()[1..]
                == request["messages"].as_array().unwrap()[..]
        };
        assert!(
            is_missed("b", &request)
                && [other, earlier, for_another].iter().all(|request| is_missed("a", request))
        );
        world.policy(&format!("scripts: {{ memoryMb: {} }}", 999 + u32::from(is_stream)));
        assert!(is_missed("a", &request));
    }
}

#[test]
fn at_the_cap_the_model_is_asked_for_its_answer() {
    let world = garden();
    for is_stream in [false, true] {
        let upstream = Upstream::playing(vec![calls(&[guide()])]);
        let proxy = upstream.proxy(&world, "");
        let (message, reason, _) = proxy.chat("", &asking("my tomatoes", is_stream)).completion();
        assert_eq!((message, reason), (says(""), json!("stop")));
        let choices: Vec<_> =
            upstream.asked().iter().map(|asked| asked.json["tool_choice"].clone()).collect();
        assert_eq!((json!(choices), upstream.last().results().len()), (json!([null, null, null, "none"]), 3));
        proxy.chat("", &with_weather(asking("my tomatoes", is_stream)));
        assert!(
            tool_names(&upstream.last().json) == ["weather"] && upstream.last().body.contains("final answer")
        );
    }
}

#[test]
fn a_bad_or_denied_call_goes_back_to_the_model() {
    let world = garden();
    world.write("skills/tomatoes/.env", CANARY);
    let bad = calls(&[
        (READ, json!("{\"skillId\": ")),
        (READ, json!([1])),
        (READ, json!({ "skillId": "tomatoes", "resourcePath": ".env" })),
        (RUN, json!({ "skillId": "tomatoes", "scriptPath": "scripts/hello.sh", "enableScripts": true })),
        ("skillbridge.refresh", json!({})),
    ]);
    let upstream = Upstream::playing(vec![bad, says("sorry")]);
    assert_eq!(
        upstream.proxy(&world, "").chat("", &asking("my tomatoes", false)).completion().0,
        says("sorry")
    );
    let (sent, invalid) = (upstream.last(), "tool.invalid_arguments");
    assert_eq!(
        each(&json!(sent.results()), "code"),
        [invalid, invalid, "resource.sensitive_default_denied", "scripts.disabled", invalid]
    );
    assert_eq!(sent.json["messages"][2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn a_follow_up_keeps_the_conversations_skill() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    let proxy = upstream.proxy(&world, "");
    for (later, skill) in [
        (&["yes, go on"][..], json!("tomatoes")),
        (&["ok", "", "Do the same for the greenhouse in Kent", "好的，继续"], json!("tomatoes")),
        (&["now the cucumbers", "go on"], json!("cucumbers")),
        (&["What is the capital of Mongolia?"], Value::Null),
        (&["What is the capital of Mongolia?", "thanks"], Value::Null),
    ] {
        let messages = ["my tomatoes"]
            .iter()
            .chain(later)
            .flat_map(|text| [says("ok"), json!({ "role": "user", "content": text })]);
        let trace =
            proxy.trace_of(&proxy.chat("", &json!({ "messages": messages.collect::<Vec<_>>() })), "").json;
        assert_eq!(
            (&trace["selectedSkill"], &trace["userMessage"]),
            (&skill, &json!(later.last())),
            "{later:?}"
        );
        assert_eq!(upstream.last().body.contains("(Level 1)"), !skill.is_null());
    }
}

#[test]
fn two_hundred_requests_at_once_each_get_their_own_trace() {
    const CLIENTS: usize = 200;
    let (world, all_here) = (garden(), Barrier::new(CLIENTS));
    (0..CLIENTS).for_each(|number| _ = world.write(&format!("skills/tomatoes/references/n{number}n.md"), ""));
    let upstream = Upstream::start(move |asked, _| {
        let mark = asked.json["messages"][1]["content"].as_str().unwrap().replace("$tomatoes ", "");
        if asked.round() > 0 {
            return asked.reply(&says(&mark));
        }
        all_here.wait();
        asked.reply(&calls(&[(
            READ,
            json!({ "skillId": "tomatoes", "resourcePath": format!("references/{mark}.md") }),
        )]))
    });
    let proxy = &upstream.proxy(&world, "");
    let client = |number: usize| {
        let mark = format!("n{number}n");
        let reply = proxy.chat("", &asking(&format!("$tomatoes {mark}"), number.is_multiple_of(2)));
        let trace = proxy.trace_of(&reply, "");
        assert_eq!(
            (reply.completion().0, each(&trace.json["tools"], "path")),
            (says(&mark), vec!["SKILL.md", &format!("references/{mark}.md")])
        );
        assert!((0..CLIENTS).all(|other| trace.body.contains(&format!("n{other}n")) == (other == number)));
        assert_eq!(trace.json["traceId"].as_str(), reply.header("x-skillbridge-trace-id"));
    };
    std::thread::scope(|scope| (0..CLIENTS).for_each(|number| _ = scope.spawn(move || client(number))));
    let metrics = proxy.send("GET /metrics", "", "").body;
    for line in [
        "requests_total{route=\"chat\",status=\"200\"} 200",
        "upstream_rounds_total 400",
        "tool_calls_total{kind=\"read\",outcome=\"done\"} 200",
        "skills 2",
    ] {
        assert!(metrics.contains(&format!("\nskillbridge_{line}\n")), "{metrics}");
    }
}

#[test]
fn a_stream_that_is_to_be_json_has_only_the_answer() {
    let mut turn = calls(&[(READ, json!({ "skillId": "tomatoes", "resourcePath": "SKILL.md" }))]);
    turn["content"] = "Let me look.".into();
    let (world, upstream) = (garden(), Upstream::playing(vec![turn, says("{\"ripe\": true}")]));
    let proxy = upstream.proxy(&world, "");
    for (kind, text) in [("text", "Let me look.\n\n{\"ripe\": true}"), ("json_object", "{\"ripe\": true}")] {
        let mut request = asking("my tomatoes", true);
        request["response_format"] = json!({ "type": kind });
        assert_eq!(proxy.chat("", &request).completion().0["content"], text);
    }
}
