//! The little HTTP that a proxy needs. A connection carries one request, so that one decision
//! covers all of it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use skillbridge_policy::Endpoint;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 256;
/// The headers that are not passed on, because they concern one hop or because we write them ourselves.
const OWN_HEADERS: &[&str] =
    &["connection", "keep-alive", "proxy-connection", "proxy-authorization", "host", "upgrade"];

#[derive(Debug, PartialEq, Eq)]
enum Body {
    Sized(u64),
    Chunked,
    /// All that follows a `CONNECT`.
    Tunnel,
}

#[derive(Debug)]
pub(super) struct Request {
    pub(super) endpoint: Endpoint,
    /// What to send the server first. A tunnel has nothing.
    pub(super) head: Option<Vec<u8>>,
    body: Body,
}

impl Request {
    pub(super) fn read(client: &mut impl BufRead) -> Result<Self, String> {
        let head = read_head(client).map_err(|error| error.to_string())?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let status = request.parse(&head).map_err(|error| error.to_string())?;
        let (true, Some(method), Some(target), Some(minor)) =
            (status.is_complete(), request.method, request.path, request.version)
        else {
            return Err("it is incomplete".into());
        };
        if method == "CONNECT" {
            return Ok(Self { endpoint: Endpoint::parse(target, None)?, head: None, body: Body::Tunnel });
        }

        let url = target.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"));
        let (_, url) = url.ok_or("a proxy takes an http:// URL, or CONNECT for anything else")?;
        let (authority, path) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
        let endpoint = Endpoint::parse(authority, Some(80))?;
        // Our own Host header: the client's could pick another site that shares the server.
        let slash = if path.starts_with('/') { "" } else { "/" };
        let start = format!("{method} {slash}{path} HTTP/1.{minor}\r\nHost: {authority}\r\n");
        Ok(Self {
            endpoint,
            body: body(request.headers)?,
            head: Some(with_headers(start.into(), request.headers)),
        })
    }

    /// Stops at the body's end, so that no second request can ride on this one's decision.
    pub(super) fn copy_body(&self, client: &mut impl BufRead, server: &mut impl Write) -> io::Result<()> {
        match self.body {
            Body::Tunnel => io::copy(client, server).map(drop),
            Body::Sized(length) => io::copy(&mut client.take(length), server).map(drop),
            Body::Chunked => loop {
                let mut line = Vec::new();
                client.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line)?;
                let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
                    return Err(io::ErrorKind::InvalidData.into());
                };
                if size == 0 {
                    return server.write_all(b"0\r\n\r\n");
                }
                write!(server, "{size:x}\r\n")?;
                io::copy(&mut client.take(size), server)?;
                // A server that looks for the chunk's end itself would otherwise frame the rest differently.
                let mut end = [0; 2];
                client.read_exact(&mut end)?;
                if end != *b"\r\n" {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                server.write_all(&end)?;
            },
        }
    }
}

/// A request that could be framed in two ways could hide a second one.
fn body(headers: &[httparse::Header]) -> Result<Body, &'static str> {
    let values = |name: &str| {
        headers
            .iter()
            .filter(|header| header.name.eq_ignore_ascii_case(name))
            .map(|header| header.value)
            .collect::<Vec<_>>()
    };
    match (values("content-length").as_slice(), values("transfer-encoding").as_slice()) {
        ([], []) => Ok(Body::Sized(0)),
        ([], [coding]) if coding.eq_ignore_ascii_case(b"chunked") => Ok(Body::Chunked),
        ([length], []) if length.iter().all(u8::is_ascii_digit) => {
            String::from_utf8_lossy(length).parse().map(Body::Sized).map_err(|_| "its length is no number")
        }
        _ => Err("its length is unclear"),
    }
}

fn read_head(source: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut source = source.take(MAX_HEAD_BYTES);
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
        if source.read_until(b'\n', &mut head)? == 0 {
            return Err(io::Error::other("its head is cut short, or longer than 64 KiB"));
        }
    }
    Ok(head)
}

fn with_headers(mut head: Vec<u8>, headers: &[httparse::Header]) -> Vec<u8> {
    for header in
        headers.iter().filter(|header| !OWN_HEADERS.iter().any(|own| header.name.eq_ignore_ascii_case(own)))
    {
        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    head.extend(b"Connection: close\r\n\r\n");
    head
}

/// For a plain request, the client is told not to use the connection again.
pub(super) fn copy_response(server: &TcpStream, client: &mut impl Write, is_http: bool) -> io::Result<()> {
    let mut server = BufReader::new(server);
    let mut is_head = is_http;
    while is_head {
        let head = read_head(&mut server)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(io::Error::other)?;
        // `100 Continue` comes before the real answer.
        is_head = response.code.is_some_and(|code| code < 200);
        let start = head.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        client.write_all(&if is_head {
            head.clone()
        } else {
            with_headers(start.into(), response.headers)
        })?;
    }
    io::copy(&mut server, client).map(drop)
}

pub(super) fn refuse(mut client: &TcpStream, status: &str, why: &str) -> io::Result<()> {
    let text = format!("skillbridge: {why}\n");
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        text.len()
    );
    client.write_all((head + &text).as_bytes())?;
    // Closing with a body unread would reset the connection before the client had read this.
    client.shutdown(Shutdown::Write)?;
    client.set_read_timeout(Some(Duration::from_secs(2)))?;
    io::copy(&mut client, &mut io::sink()).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All that the server would get.
    fn forwarded(sent: &str) -> Result<String, String> {
        let mut client = sent.as_bytes();
        let request = Request::read(&mut client)?;
        let mut server = request.head.clone().unwrap_or_default();
        request.copy_body(&mut client, &mut server).map_err(|error| error.to_string())?;
        Ok(format!("{} {}", request.endpoint, String::from_utf8(server).unwrap()))
    }

    #[test]
    fn one_request_goes_to_the_host_of_its_url() {
        let second = "GET http://b.invalid/ HTTP/1.1\r\n\r\n";
        assert_eq!(
            forwarded(&format!("POST http://A.invalid?q HTTP/1.1\r\nHost: b.invalid\r\nProxy-Connection: x\r\nContent-Length: 2\r\n\r\nhi{second}")).unwrap(),
            "a.invalid:80 POST /?q HTTP/1.1\r\nHost: A.invalid\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi"
        );
        let chunked = forwarded(&format!(
            "PUT http://a.invalid:81/x HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\n\r\n{second}"
        ));
        assert!(chunked.unwrap().ends_with("close\r\n\r\n2\r\nhi\r\n0\r\n\r\n"));
        assert_eq!(forwarded("CONNECT [::1]:443 HTTP/1.0\r\n\r\nraw").unwrap(), "[::1]:443 raw");
    }

    #[test]
    fn an_unclear_request_is_refused() {
        for head in [
            "GET / HTTP/1.1",
            "GET https://a.invalid/ HTTP/1.1",
            "GET http://a.invalid@b.invalid/ HTTP/1.1",
            "GET http://a.invalid#.b.invalid/ HTTP/1.1",
            "GET http://127.1/ HTTP/1.1",
            "CONNECT a.invalid HTTP/1.1",
            "POST http://a.invalid/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
            "POST http://a.invalid/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
            "POST http://a.invalid/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nabc0",
            "\u{16}\u{3}\u{1}",
            &format!("GET http://a.invalid/{} HTTP/1.1", "x".repeat(70_000)),
        ] {
            assert!(forwarded(&format!("{head}\r\n\r\n")).is_err(), "{head}");
        }
    }
}
