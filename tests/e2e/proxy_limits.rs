//! What a client can hold of the proxy, and for how long.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::listening::Listening;
use crate::proxy_failures::fails;
use crate::upstream::{Proxied, STREAM_HEAD, Upstream, asking, chunk, garden, says};
use crate::world::eventually;

const CHAT: &str = "POST /v1/chat/completions";

fn health(proxy: &Listening) -> u16 {
    proxy.send("GET /skillbridge/health", "", "").status
}

#[test]
fn a_client_that_does_not_read_loses_its_place_and_health_shows_a_full_server() {
    let upstream = Upstream::start(|asked, stream| {
        if asked.json["stream"] != true {
            return asked.reply(&says("ok"));
        }
        let event = format!("data: {}\n\n", chunk(json!({ "content": "x".repeat(100_000) }), None));
        let _ = stream.write_all(STREAM_HEAD.as_bytes());
        while stream.write_all(event.as_bytes()).is_ok() {}
        String::new()
    });
    for is_patient in [true, false] {
        let mut world = garden();
        world.set_env("SKILLBRIDGE_STALL_TIMEOUT_MS", if is_patient { "600000" } else { "300" });
        let proxy = upstream.proxy(&world, "--max-requests 2 --mode prompt");
        assert_eq!(health(&proxy), 200);
        let _stuck = [(); 2].map(|()| {
            let mut client = proxy.open(CHAT, "", &asking("hi", true).to_string());
            client.read_exact(&mut [0]).unwrap();
            client
        });
        if is_patient {
            fails(&proxy.chat("", &asking("hi", false)), 429, "server.busy");
            let reply = proxy.send("GET /skillbridge/health", "", "");
            assert_eq!((reply.status, &reply.json["code"]), (503, &json!("server.busy")));
        } else {
            eventually("a place is free", || {
                proxy.chat("", &asking("hi", false)).status == 200 && health(&proxy) == 200
            });
        }
    }
}

fn with_image(bytes: usize) -> Value {
    let image = json!({ "type": "image_url", "image_url": { "url": format!("data:image/png;base64,{}", "A".repeat(bytes / 3 * 4)) } });
    json!({ "model": "m", "messages": [{ "role": "user", "content": [{ "type": "text", "text": "my tomatoes" }, image] }] })
}

#[test]
fn an_ordinary_image_fits() {
    let (world, upstream) = (garden(), Upstream::playing(vec![says("ok")]));
    let proxy = upstream.proxy(&world, "");
    assert_eq!(proxy.chat("", &with_image(5 << 20)).status, 200);
    assert!(upstream.last().body.len() > 5 << 20);
    fails(&proxy.send(CHAT, "", &" ".repeat(33 << 20)), 413, "request.too_large");
}

#[test]
fn the_bodies_in_memory_have_a_bound() {
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    let receiver = std::sync::Mutex::new(receiver);
    let upstream = Upstream::start(move |asked, _| {
        if asked.body.len() > 600_000 {
            let _ = receiver.lock().unwrap().recv();
        }
        asked.reply(&says("ok"))
    });
    let world = garden();
    let proxy = upstream.proxy(&world, "--max-request-bytes 1000000 --max-total-request-bytes 1000000");
    let _held = proxy.open(CHAT, "", &with_image(600_000).to_string());
    eventually("the first is upstream", || upstream.asked().len() == 1);
    fails(&proxy.chat("", &with_image(300_000)), 429, "server.busy");
    assert_eq!(proxy.chat("", &asking("hi", false)).status, 200);
    drop(sender);
    eventually("its room is free", || proxy.chat("", &with_image(300_000)).status == 200);
}
