//! The invariants of a script's proxy.

use std::cell::RefCell;
use std::io;

use http_body_util::{BodyExt, Empty};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING, UPGRADE};
use hyper::http::request;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use skillbridge_policy::document::Document;
use skillbridge_policy::{Endpoint, HttpRequest};

use super::bound::{BoundSecrets, Channel};
use super::message::{self, Destination};
use super::{session, websocket};

const VALUE: &str = "fake-4f9c2a71d3b8/e6+05";
const POLICY: &str = "skills: { a: { path: a, hosts: [{ host: a.invalid, methods: [GET], paths: ['/open/**'] }], \
    secrets: [{ name: KEY, hosts: [a.invalid], query: [key] }] } }";

/// The input is read as requests, in which `$KEY` is the placeholder. It is also read as a response, and as a
/// server's WebSocket frames, in which `$KEY` is the value.
pub fn request(input: &[u8]) -> io::Result<()> {
    let document = Document::parse(POLICY.as_bytes(), "p".as_ref(), "/".as_ref(), false)
        .map_err(|problem| io::Error::other(problem.message))?;
    let entry = document.skills.first().ok_or(io::ErrorKind::NotFound)?;
    let bindings: Vec<_> = entry.secrets.iter().filter_map(|secret| secret.value.binding.clone()).collect();
    let mut secrets = BoundSecrets::default();
    let placeholder = secrets.add("KEY", VALUE, &bindings);
    let with = |text: &str| {
        let finder = aho_corasick::AhoCorasick::new(["$KEY", VALUE]).map_err(io::Error::other)?;
        io::Result::Ok(finder.replace_all_bytes(input, &[text, ""]))
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;

    for (head, length) in runtime.block_on(heads_in(with(&placeholder)?)) {
        check_request(head, length, &secrets, &|request| {
            entry.hosts.iter().any(|host| host.value.admits(request))
        });
    }

    let (response, scrubber) = (with(VALUE)?, || secrets.scrubber().map_err(io::Error::other));
    let (mut by_pieces, step) = (scrubber()?, usize::from(input.first().unwrap_or(&0) % 16) + 1);
    let mut clean: Vec<u8> =
        response.chunks(step).flat_map(|piece| by_pieces.pass(piece.to_vec().into(), false)).collect();
    clean.extend(by_pieces.pass(Bytes::new(), true));
    assert!(clean.len() == response.len() && !has_value(&clean));

    let mut frames = Vec::new();
    let _ = runtime.block_on(websocket::scrub_frames(&response[..], &mut frames, scrubber()?));
    assert!(frames.len() <= response.len() + 16);
    Ok(())
}

fn has_value(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, VALUE.as_bytes()).is_some()
}

/// The head of each request that the proxy's server finds, with its body's length if that is known.
async fn heads_in(input: Vec<u8>) -> Vec<(request::Parts, Option<u64>)> {
    let heads = RefCell::new(Vec::new());
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let (head, body) = request.into_parts();
        heads.borrow_mut().push((head, body.size_hint().exact()));
        async { body.collect().await.map(|_| Response::new(Empty::<Bytes>::new())) }
    });
    let client = tokio::io::join(io::Cursor::new(input), tokio::io::sink());
    let _ = session::server().serve_connection(TokioIo::new(client), service).await;
    heads.into_inner()
}

/// The server gets a request that is framed in one way, for the host and the path that policy was asked about.
fn check_request(
    mut head: request::Parts,
    length: Option<u64>,
    secrets: &BoundSecrets,
    admits: &dyn Fn(&HttpRequest) -> bool,
) {
    let tunnel = Destination { endpoint: Endpoint { host: "a.invalid".into(), port: 443 }, is_tls: true };
    let to = Destination::of_url(&head.uri).ok().or_else(|| tunnel.is_named_by(&head).then_some(tunnel));
    let Some(to) = to else { return };
    let is_admitted = admits(&message::describe(&head, &to));
    if message::rewrite(&mut head, &to, length, true).is_err() {
        return;
    }
    assert!(head.headers.get_all(HOST).iter().count() == 1 && to.is_named_by(&head));
    assert!(
        [CONTENT_LENGTH, TRANSFER_ENCODING].iter().flat_map(|name| head.headers.get_all(name)).count() <= 1
    );
    assert!(head.headers.get_all(UPGRADE).iter().all(|protocol| protocol == "websocket"));
    if is_admitted {
        // This stands for a server that decodes the path first, and then resolves it.
        let decoded = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let resolved = url::Url::parse(&format!("https://a.invalid{decoded}"));
        assert!(
            resolved.is_ok_and(|url| url.path_segments().and_then(|mut path| path.next()) == Some("open"))
        );
    }

    secrets.put_into(&mut head, &to.endpoint, Channel::Private);
    let is_bound = to.endpoint.host == "a.invalid";
    for (name, _) in head.headers.iter().filter(|(_, value)| has_value(value.as_bytes())) {
        assert!(is_bound && ["authorization", "key", "token"].iter().any(|end| name.as_str().ends_with(end)));
    }
    let with_value = head.uri.query().into_iter().flat_map(|query| query.split('&'));
    let mut with_value = with_value.filter(|pair| pair.contains(&super::scrub::percent_encoded(VALUE)));
    assert!(
        with_value.all(|pair| is_bound && pair.starts_with("key=")) && !has_value(head.uri.path().as_bytes())
    );
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("egress", request);
    }

    #[test]
    fn no_cut_of_a_websocket_message_lets_the_value_through() {
        let mut secrets = BoundSecrets::default();
        let placeholder = secrets.add("KEY", VALUE, &[]);
        let text = format!("the key is {VALUE}");
        for cut in 0..text.len() {
            let (start, end) = text.as_bytes().split_at(cut);
            let frames =
                [websocket::frame(0x01, start), websocket::frame(0x89, b"ping"), websocket::frame(0x80, end)];
            let (frames, mut clean) = (frames.concat(), Vec::new());
            let relay = websocket::scrub_frames(&frames[..], &mut clean, secrets.scrubber().unwrap());
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(relay).unwrap_err();
            let (first, rest) = clean[2..].split_at(clean[1].into());
            assert_eq!(&rest[..7], b"\x89\x04ping\x80");
            let expected = format!("the key is {}", placeholder.split_at(VALUE.len()).0);
            assert_eq!(String::from_utf8([first, &rest[8..]].concat()).unwrap(), expected, "{cut}");
        }
    }

    #[test]
    fn what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one() {
        let mut secrets = BoundSecrets::default();
        secrets.add("KEY", VALUE, &[]);
        let passed = |piece: &str| secrets.scrubber().unwrap().pass(piece.to_owned().into(), false).len();
        assert_eq!([passed("say fake-4f9"), passed("say fake-4f0"), passed("say fake-4f9\n")], [4, 4, 13]);
    }
}
