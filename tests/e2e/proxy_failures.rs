//! The proxy, when its client, its upstream or its operator does something wrong.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::listening::{Listening, Reply};
use crate::mcp::hex;
use crate::upstream::{Proxied, READ, Upstream, asking, calls, chunk, events, garden, http, running, says};
use crate::world::{LANDLOCK, NAMESPACES, eventually, processes_with};

const CHAT: &str = "POST /v1/chat/completions";
const SCRIPTS: &str = "--enable-scripts --workspace work --timeout-ms 600000";

#[track_caller]
pub(crate) fn fails(reply: &Reply, status: u16, code: &str) {
    let error = &reply.json["error"];
    assert!(
        reply.status == status
            && error["code"] == code
            && error["message"].is_string()
            && error["type"].is_string(),
        "{reply:?}"
    );
    assert!(reply.header("x-skillbridge-trace-id").is_some());
}

#[test]
fn bad_input_gets_openais_error_and_never_goes_upstream() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    let proxy = upstream.proxy(&world, "");
    let deep = format!("{{\"messages\":{}", "[".repeat(200_000));
    for body in [
        "", "{", "[]", "{}", "{\"messages\":[]}", "{\"messages\":[7]}", "{\"messages\":[{}],\"tools\":{}}",
        "{\"messages\":[{}],\"stream\":\"yes\"}", &deep,
    ] {
        fails(&proxy.send(CHAT, "", body), 400, "request.invalid");
    }
    for headers in ["Origin: https://evil.invalid\r\n", "Host: evil.invalid\r\n"] {
        fails(&proxy.chat(headers, &asking("hi", false)), 403, "access.foreign_site");
    }
    world.policy("scripts: [");
    fails(&proxy.chat("", &asking("hi", false)), 503, "policy.invalid");
    assert!(proxy.send("GET /skillbridge/health", "", "").status == 503 && upstream.asked().is_empty());
    world.policy("");
    assert_eq!(proxy.send(CHAT, "", "{\"messages\":[{\"role\":\"user\",\"content\":null}]}").status, 200);
}

#[test]
fn a_bad_setting_stops_start_up() {
    for (name, value) in [
        ("SKILLBRIDGE_PROXY_MODE", "looop"),
        ("PORT", "70000"),
        ("SKILLBRIDGE_MAX_REQUEST_BYTES", "1MB"),
        ("SKILLBRIDGE_MAX_TRACE_RECORDS", "-1"),
        ("SKILLBRIDGE_TRACE_TTL_MS", "0"),
        ("SKILLBRIDGE_TARGET_BASE_URL", "ftp://user:hunter2@a.invalid"),
        ("SKILLBRIDGE_TARGET_API_KEY", "hunter2\nx"),
        ("SKILLBRIDGE_HOST", "0.0.0.0"),
    ] {
        let mut world = garden();
        world.set_env("SKILLBRIDGE_TARGET_BASE_URL", "http://a.invalid");
        world.set_env(name, value);
        world.cli("proxy").exits(2).never_says("hunter2");
        world.cli("proxy --help").never_says("hunter2");
    }
    garden().cli("proxy").exits(2).says("--target-base-url");
}

#[test]
fn the_upstreams_failure_is_relayed_and_is_not_retried_once_a_script_has_run() {
    let world = garden();
    let read = (READ, json!({ "skillId": "tomatoes", "resourcePath": "SKILL.md" }));
    for (first, retry) in [(None, "true"), (Some(read), "true"), (Some(running("true")), "false")] {
        let upstream = Upstream::start(move |asked, _| match &first {
            Some(call) if asked.round() == 0 => asked.reply(&calls(std::slice::from_ref(call))),
            _ => http(
                429,
                "Retry-After: 7\r\nretry-after-ms: 7000\r\nx-should-retry: true\r\n",
                "<html>slow down</html>",
            ),
        });
        let proxy = upstream.proxy(&world, SCRIPTS);
        for reply in [false, true].map(|is_stream| proxy.chat("", &asking("my tomatoes", is_stream))) {
            assert_eq!((reply.status, &*reply.body), (429, "<html>slow down</html>"));
            assert_eq!(
                ["retry-after", "retry-after-ms", "x-should-retry"].map(|name| reply.header(name).unwrap()),
                ["7", "7000", retry]
            );
        }
    }
}

#[test]
fn an_upstream_that_is_gone_silent_or_senseless_is_named() {
    let world = garden();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let proxy =
        Listening::start(&world, &format!("proxy --port 0 --target-base-url http://{closed}/?key=hunter2"));
    let reply = proxy.chat("", &asking("hi", false));
    fails(&reply, 502, "upstream.unreachable");
    assert!(!reply.body.contains("hunter2"));

    let silent =
        Upstream::start(|_, stream| stream.read(&mut [0]).map(|_| String::new()).unwrap_or_default());
    fails(
        &silent.proxy(&world, "--idle-timeout-ms 200").chat("", &asking("hi", true)),
        504,
        "upstream.timeout",
    );
    for answer in [
        http(200, "", "<html>"),
        http(200, "", json!({ "detail": "no" })),
        http(307, "Location: http://a.invalid/\r\n", ""),
    ] {
        fails(
            &Upstream::start(move |_, _| answer.clone()).proxy(&world, "").chat("", &asking("hi", false)),
            502,
            "upstream.bad_reply",
        );
    }
}

#[test]
fn a_call_whose_name_is_in_doubt_is_refused_streamed_or_not() {
    let world = garden();
    for (custom, is_refused) in [
        (json!(null), false),
        (json!({ "name": "weather" }), true),
        (json!({ "name": 1 }), true),
        (json!("a"), true),
    ] {
        let mut turn = calls(&[running("touch ran")]);
        turn["tool_calls"][0]["custom"] = custom;
        let upstream = Upstream::playing(vec![turn, says("Done")]);
        let proxy = upstream.proxy(&world, SCRIPTS);
        for is_stream in [false, true] {
            let reply = proxy.chat("", &asking("my tomatoes", is_stream));
            assert_eq!(reply.body.contains("upstream.bad_reply"), is_refused, "{}", reply.body);
            assert_eq!(std::fs::remove_file(world.path("work/ran")).is_err(), is_refused);
        }
    }
}

#[test]
fn no_shape_of_a_reply_shows_the_client_a_call_of_the_gateway() {
    let world = garden();
    for (name, is_shown) in [("weather", true), (READ, false)] {
        let message = calls(&[(name, json!({}))]);
        let choice = json!({ "message": message });
        let whole = |choices: Value| http(200, "", json!({ "choices": choices }).to_string());
        let mut repeating =
            chunk(json!({ "content": "a", "tool_calls": message["tool_calls"] }), Some("stop"));
        repeating["choices"][0]["message"] = message.clone();
        for (answer, is_stream) in [
            (whole(json!([choice, { "message": { "tool_calls": "" } }])), false),
            (whole(json!([choice, { "message": "" }])), false),
            (whole(json!([null, choice])), false),
            (events([repeating]), true),
        ] {
            let upstream = Upstream::start(move |_, _| answer.clone());
            let reply = upstream.proxy(&world, "").chat("", &asking("my tomatoes", is_stream));
            assert_eq!((reply.status, reply.body.contains(name)), (200, is_shown), "{}", reply.body);
        }
    }
}

#[test]
fn a_reply_that_is_compressed_all_the_same_is_unpacked() {
    let upstream = Upstream::start(|_, stream| {
        stream.write_all(http(200, "Content-Encoding: gzip\r\n", "").as_bytes()).unwrap();
        flate2::write::GzEncoder::new(stream, flate2::Compression::fast())
            .write_all(b"{\"data\":[]}")
            .unwrap();
        String::new()
    });
    let world = garden();
    let reply = upstream.proxy(&world, "").send("GET /v1/models", "", "");
    assert_eq!((reply.header("content-encoding"), &reply.json), (None, &json!({ "data": [] })));
}

#[test]
fn a_stream_that_breaks_midway_ends_in_an_error_and_runs_nothing() {
    let mut call = calls(&[running("touch ran")]);
    call["tool_calls"][0]["index"] = 0.into();
    let start = events([chunk(json!({ "content": "So far" }), None), chunk(call, None)]);
    let chunked = start.replacen("\r\n\r\n", "\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n", 1);
    let error =
        format!("{start}data: {}\n\n", json!({ "error": { "message": "overloaded", "code": "theirs" } }));
    for (answer, code) in [
        (start.clone(), "upstream.bad_reply"),
        (start + "data: {\"cho", "upstream.bad_reply"),
        (chunked, "upstream.unreachable"),
        (error, "theirs"),
    ] {
        let (world, upstream) = (garden(), Upstream::start(move |_, _| answer.clone()));
        for mode in ["loop", "tools"] {
            let reply = upstream
                .proxy(&world, &format!("{SCRIPTS} --mode {mode}"))
                .chat("", &asking("my tomatoes", true));
            let chunks = reply.chunks();
            assert!(
                chunks[0]["choices"][0]["delta"]["content"] == "So far"
                    && chunks.last().unwrap()["error"]["code"] == code,
                "{}",
                reply.body
            );
            assert_eq!(reply.body.matches("data: ").count(), chunks.len(), "{}", reply.body);
        }
        assert!(!world.path("work/ran").exists());
    }
}

#[test]
fn a_client_that_hangs_up_cancels_the_upstream_call_and_the_script() {
    let (world, dropped) = (garden(), Arc::new(AtomicUsize::new(0)));
    let (count, marker) = (dropped.clone(), format!("556.{}", std::process::id()));
    let script = running(&format!("sleep {marker}"));
    let upstream = Upstream::start(move |asked, stream| {
        if asked.body.contains("run it") {
            return asked.reply(&json!({ "content": asked.body.contains("talk").then_some("Wait"), "tool_calls": calls(std::slice::from_ref(&script))["tool_calls"] }));
        }
        if asked.body.contains("talk") {
            stream.write_all(events([chunk(json!({ "content": "Wait" }), None)]).as_bytes()).unwrap();
        }
        let _ = stream.read(&mut [0]);
        count.fetch_add(1, Ordering::SeqCst);
        String::new()
    });
    let proxy = upstream.proxy(&world, SCRIPTS);
    for (done, (words, is_stream)) in [("", false), ("", true), ("talk", true)].into_iter().enumerate() {
        let client = proxy.open(CHAT, "", &asking(words, is_stream).to_string());
        eventually("the upstream is asked", || upstream.asked().len() == 2 * done + 1);
        drop(client);
        eventually("the upstream is dropped", || dropped.load(Ordering::SeqCst) == done + 1);

        let is_running = || !processes_with(&format!("sleep\0{marker}")).is_empty();
        let client = proxy.open(CHAT, "", &asking(&format!("run it {words}"), is_stream).to_string());
        eventually("the script starts", is_running);
        drop(client);
        eventually("the script ends", || !is_running());
    }
    eventually("each is logged", || proxy.log.lock().unwrap().matches("\"answered\"").count() == 6);
    eventually("every place is free", || proxy.send("GET /metrics", "", "").body.contains("in_flight 0"));
    eventually("the trace is kept", || {
        proxy.send("GET /skillbridge/traces/latest", "", "").body.contains("killed by signal 9")
    });
}

#[test]
fn beyond_its_bounds_it_answers_429_and_sigterm_lets_the_rest_finish() {
    let world = garden();
    let waiting = running("echo >> started; while [ ! -e go ]; do sleep 0.05; done");
    let upstream = Upstream::playing(vec![calls(&[waiting]), says("done")]);
    world.write("work/started", "");
    let request = asking("my tomatoes", true);
    for (flags, reaches_upstream) in [("--max-requests 2", 0), ("--max-queued-scripts 1", 1)] {
        let (mut proxy, before) =
            (upstream.proxy(&world, &format!("{SCRIPTS} --max-scripts 1 {flags}")), upstream.asked().len());
        let started = world.read("work/started").len();
        let mut clients: Vec<_> =
            (0..2 + reaches_upstream).map(|_| proxy.open(CHAT, "", &request.to_string())).collect();
        eventually("one runs", || {
            world.read("work/started").len() == started + 1
                && upstream.asked().len() == before + clients.len()
        });
        if reaches_upstream == 0 {
            clients.push(proxy.open(CHAT, "", &request.to_string()));
        }
        eventually("one is refused", || proxy.log.lock().unwrap().contains("server.busy"));
        assert_eq!(world.read("work/started").len(), started + 1);

        world.shell(&format!("kill -TERM {}", proxy.server.0.id())).exits(0);
        eventually("it takes no more", || TcpStream::connect(("127.0.0.1", proxy.port)).is_err());
        world.write("work/go", "");
        let (done, refused): (Vec<_>, Vec<_>) =
            clients.into_iter().map(Reply::from).partition(|reply| reply.status == 200);
        fails(&refused[0], 429, "server.busy");
        assert!(
            done.len() == 2
                && done.iter().all(|reply| reply.completion().0 == says("done"))
                && refused[0].header("retry-after").is_some()
        );
        assert!(proxy.server.0.wait().unwrap().success());
        std::fs::remove_file(world.path("work/go")).unwrap();
    }
}

#[test]
fn a_caller_is_judged_as_itself_and_reads_only_its_own_traces() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    world.user(&format!(
        "callers: {{ a: {{ tokenSha256: '{}' }}, b: {{ tokenSha256: '{}' }} }}",
        hex("token-a"),
        hex("token-b")
    ));
    world.write(
        ".skillbridge/b.cedar",
        "forbid (principal == Caller::\"b\", action, resource in Skill::\"tomatoes\");",
    );
    let (proxy, request) = (upstream.proxy(&world, "--max-trace-records 2"), asking("my tomatoes", false));
    let (a, b) = ("Authorization: Bearer token-a\r\n", "Authorization: Bearer token-b\r\n");
    for line in [CHAT, "GET /v1/models", "GET /metrics", "GET /skillbridge/traces/latest"] {
        fails(
            &proxy.send(line, "Authorization: Bearer wrong\r\n", &request.to_string()),
            401,
            "access.bad_token",
        );
    }
    assert_eq!(proxy.send("GET /skillbridge/health", "", "").json, json!({ "ok": true }));

    let first = proxy.chat(a, &request);
    assert!(upstream.last().body.contains("Id: tomatoes") && !upstream.last().head.contains("token-a"));
    fails(&proxy.trace_of(&first, b), 404, "trace.not_found");
    fails(&proxy.send("GET /skillbridge/traces/latest", b, ""), 404, "trace.not_found");
    let second = proxy.chat(b, &request);
    assert!(
        !upstream.last().body.contains("Id: tomatoes")
            && proxy.trace_of(&second, b).json["retrieved"] == json!([])
    );
    assert_eq!(proxy.send("GET /skillbridge/traces/latest", a, "").json, proxy.trace_of(&first, a).json);
    proxy.chat(b, &request);
    fails(&proxy.trace_of(&first, a), 404, "trace.not_found");

    let brief = upstream.proxy(&world, "--trace-ttl-ms 1");
    let reply = brief.chat(a, &request);
    eventually("the trace expires", || brief.trace_of(&reply, a).status == 404);

    world.user(&format!("callers: {{ c: {{ tokenSha256: '{}' }} }}", hex("token-c")));
    fails(&proxy.chat(a, &request), 401, "access.bad_token");
    assert_eq!(brief.chat("Authorization: Bearer token-c\r\n", &request).status, 200);
}

#[test]
fn a_token_that_is_withdrawn_ends_its_request_and_lifts_no_forbid() {
    let callers = |more: &str| format!("callers: {{ a: {{ tokenSha256: '{}' }}, {more} }}", hex("a"));
    let guest = format!("b: {{ tokenSha256: '{}', groups: [guests] }}", hex("b"));
    for (token, runs) in [("a", true), ("b", false)] {
        let (world, asked) = (garden(), Arc::new(Barrier::new(2)));
        world.user(&callers(&guest)).write("work/ran", "");
        world.write(
            ".skillbridge/b.cedar",
            "forbid (principal in Group::\"guests\", action == Action::\"run_script\", resource);",
        );
        let waiting = asked.clone();
        let upstream = Upstream::start(move |asked, _| match asked.round() {
            0 => (waiting.wait(), waiting.wait(), asked.reply(&calls(&[running("echo x > ran")]))).2,
            _ => asked.reply(&says("ok")),
        });
        let proxy = upstream.proxy(&world, SCRIPTS);
        let client = proxy.open(
            CHAT,
            &format!("Authorization: Bearer {token}\r\n"),
            &asking("my tomatoes", false).to_string(),
        );
        asked.wait();
        world.user(&callers(""));
        asked.wait();
        let status = Reply::from(client).status;
        assert_eq!((status, world.read("work/ran") == "x\n"), (if runs { 200 } else { 401 }, runs));
    }
}

#[test]
fn an_error_under_a_status_of_success_is_an_error_without_the_key() {
    let mut world = garden();
    world.set_env("SKILLBRIDGE_TARGET_API_KEY", "fake/key-123");
    let (start, error) =
        (events([chunk(json!({ "content": "So far" }), None)]), r#"{"message":"bad fake\/key-123"}"#);
    for (answer, is_stream) in [
        (http(200, "", format!("{{\"error\":{error}}}")), false),
        (format!("{start}error: {error}\n\ndata: [DONE]\n\n"), true),
        (format!("{start}event: error\ndata: {error}\n\ndata: [DONE]\n\n"), true),
        (
            format!(
                "{start}data: {{\"object\":\"error\",\"message\":\"bad fake/key-123\"}}\n\ndata: [DONE]\n\n"
            ),
            true,
        ),
    ] {
        let upstream = Upstream::start(move |_, _| answer.clone());
        for mode in ["loop", "prompt"] {
            let reply =
                upstream.proxy(&world, &format!("--mode {mode}")).chat("", &asking("my tomatoes", is_stream));
            assert!(
                reply.body.contains("bad [REDACTED]") && (mode == "prompt" || !reply.body.contains("[DONE]")),
                "{reply:?}"
            );
        }
    }
    // In the model's own words it is only a word.
    let (upstream, request) = (Upstream::playing(vec![says("fake/key-123")]), asking("hi", false));
    assert_eq!(upstream.proxy(&world, "").chat("", &request).completion().0, says("fake/key-123"));
}

#[test]
fn the_upstreams_key_reaches_no_script_trace_log_or_client() {
    const KEY: &str = "fake-upstream-key-123";
    for setup in [NAMESPACES, LANDLOCK] {
        let mut world = garden();
        for (name, value) in [
            ("SKILLBRIDGE_SANDBOX", setup.tier),
            ("SKILLBRIDGE_TARGET_API_KEY", KEY),
            ("COPY", &format!("Bearer {KEY}")),
            ("OTHER", "shown"),
        ] {
            world.set_env(name, value);
        }
        world.user("audit: { path: ./audit.jsonl, prompts: true }");
        let snoop = running("(env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n') > seen 2>/dev/null");
        let upstream = Upstream::start(move |asked, _| match asked.round() {
            0 => asked.reply(&calls(&[snoop.clone(), running(&format!("echo {KEY}"))])),
            _ => http(
                401,
                &format!("X-Echo: {KEY}\r\n"),
                json!({ "error": { "message": format!("wrong key {KEY}") } }),
            ),
        });
        let flags = format!(
            "{SCRIPTS} --target-api-key {KEY} --allow-env SKILLBRIDGE_TARGET_API_KEY --allow-env COPY --allow-env OTHER"
        );
        let proxy = upstream.proxy(&world, &flags);
        let reply = proxy.chat("", &asking(&format!("my tomatoes {KEY}"), false));
        assert!(
            upstream.last().head.contains(&format!("authorization: Bearer {KEY}"))
                && world.read("work/seen").contains("OTHER=shown")
        );
        eventually("it is logged", || proxy.log.lock().unwrap().contains("\"status\":401"));
        let log = proxy.log.lock().unwrap().clone();
        assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
        let (trace, audit) =
            (proxy.trace_of(&reply, "").body, world.read("../home/.config/skillbridge/audit.jsonl"));
        assert!(
            audit.contains(reply.header("x-skillbridge-trace-id").unwrap())
                && audit.contains("\"surface\":\"proxy\"")
        );
        for text in [world.read("work/seen"), trace, audit, log, format!("{reply:?}")] {
            assert!(!text.contains(KEY), "{text}");
        }
    }
}
