//! The invariants of a script's proxy.

use std::io;

use skillbridge_policy::Endpoint;

use super::http::Request;

/// The server gets at most one request, framed in one way, and for the host that the gate was asked about.
pub fn request(mut input: &[u8]) -> io::Result<()> {
    let Ok(request) = Request::read(&mut input) else { return Ok(()) };
    let asked = request.endpoint.to_string();
    assert_eq!(Endpoint::parse(&asked, None).map(|again| again.to_string()), Ok(asked.clone()));
    let Some(head) = &request.head else { return Ok(()) };
    let mut body = Vec::new();
    _ = request.copy_body(&mut input, &mut body);

    let mut headers = [httparse::EMPTY_HEADER; 300];
    let mut sent = httparse::Request::new(&mut headers);
    assert_eq!(sent.parse(head), Ok(httparse::Status::Complete(head.len())));
    let values = |name: &str| {
        let own = sent.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
        own.map(|header| String::from_utf8_lossy(header.value)).collect::<Vec<_>>()
    };
    let hosts: Vec<_> = values("host")
        .iter()
        .map(|host| Endpoint::parse(host, Some(80)).map(|host| host.to_string()))
        .collect();
    assert_eq!(hosts, [Ok(asked)]);
    match (&*values("content-length"), &*values("transfer-encoding")) {
        ([], []) => assert!(body.is_empty()),
        ([length], []) => assert!(length.parse().is_ok_and(|length: u64| body.len() as u64 <= length)),
        ([], [_]) => assert_chunked(&body),
        _ => assert!(head.is_empty(), "it can be framed in two ways"),
    }
    Ok(())
}

/// It may be cut short anywhere.
fn assert_chunked(mut body: &[u8]) {
    while let Ok(httparse::Status::Complete((start, size))) = httparse::parse_chunk_size(body) {
        let end = usize::try_from(size).unwrap_or(usize::MAX).saturating_add(start);
        let rest = body.get(end..).unwrap_or_default();
        assert!(rest.starts_with(b"\r\n") || b"\r\n".starts_with(rest), "a chunk runs on");
        body = rest.get(2..).unwrap_or_default();
        assert!(size > 0 || body.is_empty(), "something follows the last chunk");
    }
    assert!(body.is_empty());
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_seed_keeps_the_invariants() {
        skillbridge_testkit::check_seeds("egress", request);
    }
}
