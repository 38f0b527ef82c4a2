//! Models the HTTP clients and sockets of libraries.

use super::calls::Invocation;
use super::library::CLIENTS;
use crate::code::network::Request;
use crate::code::value::Shape;
use crate::code::{Language, TaintSource, Value};
use crate::scanner::Scanner;

impl Scanner<'_> {
    pub(super) fn network(
        &mut self,
        name: &str,
        root: &str,
        last: &str,
        callee: &Value,
        invocation: &Invocation,
    ) -> Option<Value> {
        let (at, first) = (&invocation.at, invocation.argument(0));
        let handle = |address: &Value, kind: &str| address.clone().shaped(Shape::Library(kind.into()));
        let is_verb = matches!(
            last,
            "get" | "post" | "put" | "patch" | "delete" | "head" | "request" | "stream" | "fetch"
        ) || root == last;
        let is_address = |value: &Value| value.first().starts_with("http") && value.first().contains("://");
        Some(match (root, last) {
            ("<connection>", "request") => self.send(at, &request(callee.clone(), invocation, 1)),
            (
                "<connection>" | "<socket>",
                "write" | "send" | "sendall" | "sendto" | "end" | "sendmail" | "send_message" | "storbinary",
            ) => {
                let address = if last == "sendto" {
                    invocation.argument(1).items().first()?.clone()
                } else {
                    callee.clone()
                };
                self.send_to(at, &Value::text(address.first()), &Value::mix(invocation.all()))
            }
            ("<socket>", "connect" | "connect_ex") => {
                self.connect(at, first.items().first().unwrap_or(&invocation.argument(1)), &Value::default());
                self.call_back(invocation, callee)
            }
            ("<socket>", "pipe") if first.has(TaintSource::Shell) => {
                self.execute(at, Language::Shell, &TaintSource::Socket.into())
            }
            ("socket", "socket" | "create_connection")
            | ("net" | "tls", "Socket" | "connect" | "createConnection" | "createServer")
            | ("WebSocket" | "ws" | "websocket" | "websockets", _)
            | ("asyncio", "open_connection") => {
                let host = invocation
                    .option("host")
                    .or(first.items().first())
                    .or(invocation.arguments.iter().find(|value| value.first().contains('.')));
                let socket = handle(&host.cloned().unwrap_or_default(), "<socket>")
                    .tainted(&TaintSource::Socket.into());
                if let Some(host) = host {
                    self.connect(at, host, &Value::default());
                }
                // Other callbacks use the socket by its variable, so they are analysed later, once that is
                // assigned.
                if matches!(last, "createServer" | "serve" | "WebSocketApp") {
                    self.call_back(invocation, &socket);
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
                    invocation.arguments.get(1).or(invocation.option("filename")).cloned(),
                );
                let file = file.unwrap_or_else(|| self.temporary());
                self.write(at, &file, &answer);
                Value::list(vec![file])
            }
            ("urllib", "urlopen")
                if matches!(first.shape, Shape::Library(_))
                    && first.has(TaintSource::Download)
                    && invocation.arguments.len() == 1 =>
            {
                first.taint.download().into()
            }
            ("urllib", "Request" | "urlopen") => handle(&first, "<request>")
                .with_taint(self.send(at, &request(first.clone(), invocation, 1)).taint),
            _ if (root == "fetch" || root == "request" && !invocation.frame.is_python) && root == last
                || CLIENTS.contains(&root) && is_verb && !name.contains("headers")
                || last == "sendBeacon"
                || is_verb && root != last && is_address(&first) =>
            {
                self.http_call(root, invocation)
            }
            _ => return None,
        })
    }

    /// Models `get(url, …)`, `request("GET", url, …)` and `request({ url, … })` of any HTTP client.
    fn http_call(&mut self, library: &str, invocation: &Invocation) -> Value {
        let has_method =
            matches!(invocation.argument(0).first(), "GET" | "POST" | "PUT" | "PATCH" | "DELETE");
        let position = usize::from(has_method);
        let positional = invocation.argument(position);
        let named = ["url", "hostname", "host"].iter().find_map(|name| invocation.option(name));
        let address = named.filter(|_| !positional.has_text()).cloned().unwrap_or(positional);
        let response = self.send(&invocation.at, &request(address.clone(), invocation, position + 1));
        self.call_back(invocation, &response);
        // Node's own modules return a request that can still be written to.
        if matches!(library, "http" | "https") {
            address.shaped(Shape::Library("<connection>".into())).with_taint(response.taint)
        } else {
            response
        }
    }
}

/// Sorts a client's arguments into address, body and headers. Positional ones before `from` are skipped.
fn request(address: Value, invocation: &Invocation, from: usize) -> Request {
    let mut request = Request { address: address.clone().shaped(Shape::Plain), ..Request::default() };
    let mut sort = |name: &str, value: &Value| match name {
        "cert" | "key" | "ca" | "verify" | "proxies" | "timeout" | "agent" | "context" | "signal" => {}
        "headers" | "auth" | "cookies" => request.headers.add(&value.taint),
        "params" | "path" => request.address.taint.add(&value.taint),
        _ => request.body.add(&value.taint),
    };
    for (index, argument) in invocation.arguments.iter().enumerate() {
        match &argument.shape {
            Shape::Map(entries) => {
                for (name, value) in entries.iter() {
                    sort(name, value);
                }
            }
            _ if index >= from => sort("", argument),
            _ => {}
        }
    }
    for (name, value) in &invocation.keywords {
        sort(name, value);
    }
    if matches!(address.shape, Shape::Map(_)) {
        request.address.taint = Default::default();
    }
    request
}
