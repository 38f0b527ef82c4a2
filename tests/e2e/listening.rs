//! One of our HTTP servers, and a client that can send it anything.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::world::{BINARY, World};

pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) struct Listening {
    pub(crate) server: Running,
    pub(crate) port: u16,
    /// Its standard error so far.
    pub(crate) log: Arc<Mutex<String>>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
    pub(crate) json: Value,
}

impl Listening {
    pub(crate) fn start(world: &World, args: &str) -> Self {
        let mut child =
            world.command(BINARY).args(args.split_whitespace()).stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::<Mutex<String>>::default();
        let (kept, lines) =
            (log.clone(), BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok));
        let mut lines = lines.inspect(move |line| *kept.lock().unwrap() += &format!("{line}\n"));
        let line = lines.find(|line| line.contains("listening")).unwrap_or_else(|| panic!("{log:?}"));
        std::thread::spawn(move || lines.count());
        let port = line.split("http://").nth(1).unwrap().split([':', '/']).nth(1).unwrap().parse().unwrap();
        Self { server: Running(child), port, log }
    }

    /// `headers` end in CRLF. HTTP/1.0 keeps the reply free of chunks.
    pub(crate) fn open(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        let fixed = "Content-Type: application/json\r\nAccept: application/json, text/event-stream";
        // A server may answer, and hang up, before it has read all.
        let _ = stream.write_all(
            format!(
                "{line} HTTP/1.0\r\n{host}{headers}{fixed}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .as_bytes(),
        );
        stream
    }

    pub(crate) fn send(&self, line: &str, headers: &str, body: &str) -> Reply {
        Reply::from(self.open(line, headers, body))
    }
}

impl Reply {
    pub(crate) fn from(mut stream: impl Read) -> Self {
        let mut text = String::new();
        let _ = stream.read_to_string(&mut text);
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Self {
            status,
            head: head.into(),
            body: body.into(),
            json: serde_json::from_str(body).unwrap_or_default(),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The JSON events of a stream.
    pub(crate) fn chunks(&self) -> Vec<Value> {
        self.body.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }
}
