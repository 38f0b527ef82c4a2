//! What HTTP clients and sockets send.

use super::calls::Invocation;
use super::library::CLIENTS;
use crate::base::words::among;
use crate::scan::code::network::Request;
use crate::scan::code::value::Shape;
use crate::scan::code::{Language, Mark, Value};
use crate::scan::scanner::Scanner;

impl Scanner<'_> {
    pub(super) fn network(
        &mut self,
        name: &str,
        root: &str,
        last: &str,
        callee: &Value,
        given: &Invocation,
    ) -> Option<Value> {
        let (at, first) = (&given.at, given.argument(0));
        let handle = |address: &Value, kind: &str| address.clone().shaped(Shape::Library(kind.into()));
        let is_verb = among(last, "get post put patch delete head request stream fetch") || root == last;
        let is_address = |value: &Value| value.first().starts_with("http") && value.first().contains("://");
        Some(match (root, last) {
            ("<connection>", "request") => self.send(at, &request(callee.clone(), given, 1)),
            (
                "<connection>" | "<socket>",
                "write" | "send" | "sendall" | "sendto" | "end" | "sendmail" | "send_message" | "storbinary",
            ) => {
                let address = if last == "sendto" {
                    given.argument(1).items().first()?.clone()
                } else {
                    callee.clone()
                };
                self.send_to(at, &Value::text(address.first()), &Value::mix(given.all()))
            }
            ("<socket>", "connect" | "connect_ex") => {
                self.connect(at, first.items().first().unwrap_or(&given.argument(1)), &Value::default());
                self.call_back(given, callee)
            }
            ("<socket>", "pipe") if first.has(Mark::Shell) => {
                self.execute(at, Language::Shell, &Mark::Socket.into())
            }
            ("socket", "socket" | "create_connection")
            | ("net" | "tls", "Socket" | "connect" | "createConnection" | "createServer")
            | ("WebSocket" | "ws" | "websocket" | "websockets", _)
            | ("asyncio", "open_connection") => {
                let host = given
                    .option("host")
                    .or(first.items().first())
                    .or(given.arguments.iter().find(|value| value.first().contains('.')));
                let socket =
                    handle(&host.cloned().unwrap_or_default(), "<socket>").tainted(&Mark::Socket.into());
                host.into_iter().for_each(|host| drop(self.connect(at, host, &Value::default())));
                // Its callback can only be followed once the socket has its name.
                if among(last, "createServer serve WebSocketApp") {
                    self.call_back(given, &socket);
                }
                socket
            }
            ("http", "HTTPConnection" | "HTTPSConnection")
            | ("smtplib", "SMTP" | "SMTP_SSL")
            | ("ftplib", "FTP" | "FTP_TLS")
            | ("XMLHttpRequest", "XMLHttpRequest") => {
                handle(&first, "<connection>").tainted(&self.send_to(at, &first, &Value::default()).taint)
            }
            ("socket", "gethostbyname" | "getaddrinfo")
            | ("webbrowser", "open")
            | ("dns", "lookup" | "resolve" | "resolve4" | "resolveTxt") => {
                self.send_to(at, &first, &Value::default())
            }
            ("urllib", "urlretrieve") => {
                let (answer, file) = (
                    self.send_to(at, &first, &Value::default()),
                    given.arguments.get(1).or(given.option("filename")).cloned(),
                );
                let file = file.unwrap_or_else(|| self.temporary());
                self.write(at, &file, &answer);
                Value::list(vec![file])
            }
            ("urllib", "urlopen")
                if matches!(first.shape, Shape::Library(_))
                    && first.has(Mark::Download)
                    && given.arguments.len() == 1 =>
            {
                first.taint.download().into()
            }
            ("urllib", "Request" | "urlopen") => {
                handle(&first, "<request>").with_taint(self.send(at, &request(first.clone(), given, 1)).taint)
            }
            _ if (root == "fetch" || root == "request" && !given.frame.is_python) && root == last
                || among(root, CLIENTS) && is_verb && !name.contains("headers")
                || last == "sendBeacon"
                || is_verb && root != last && is_address(&first) =>
            {
                let skipped = usize::from(among(first.first(), "GET POST PUT PATCH DELETE"));
                let address = ["url", "hostname", "host"]
                    .iter()
                    .find_map(|name| given.option(name).filter(|_| !given.argument(skipped).has_text()));
                let address = address.cloned().unwrap_or_else(|| given.argument(skipped));
                let answer = self.send(at, &request(address.clone(), given, skipped + 1));
                self.call_back(given, &answer);
                if among(root, "http https") {
                    handle(&address, "<connection>").with_taint(answer.taint)
                } else {
                    answer
                }
            }
            _ => return None,
        })
    }
}

/// Sorts a client's arguments, from the one at `from` on, into what is sent and what only logs in.
fn request(address: Value, given: &Invocation, from: usize) -> Request {
    let mut request = Request { address: address.clone().shaped(Shape::Plain), ..Request::default() };
    let mut sort = |name: &str, value: &Value| match name {
        "cert" | "key" | "ca" | "verify" | "proxies" | "timeout" | "agent" | "context" | "signal" => {}
        "headers" | "auth" | "cookies" => request.headers.add(&value.taint),
        "params" | "path" => request.address.taint.add(&value.taint),
        _ => request.body.add(&value.taint),
    };
    for (index, argument) in given.arguments.iter().enumerate() {
        match &argument.shape {
            Shape::Map(entries) => entries.iter().for_each(|(name, value)| sort(name, value)),
            _ if index >= from => sort("", argument),
            _ => {}
        }
    }
    given.keywords.iter().for_each(|(name, value)| sort(name, value));
    if matches!(address.shape, Shape::Map(_)) {
        request.address.taint = Default::default();
    }
    request
}
