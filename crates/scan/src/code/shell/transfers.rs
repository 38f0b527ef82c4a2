//! Programs that use the network.

use super::arguments::Arguments;
use crate::capabilities::Use;
use crate::code::network::Request;
use crate::code::{Language, TaintSource, Value};
use crate::contains_any;
use crate::scanner::Scanner;
use crate::site::Site;

const CURL_BODY: &[&str] = &[
    "d", "data", "data-binary", "data-raw", "data-ascii", "data-urlencode", "json", "F", "form",
    "form-string", "url-query",
];
const CURL_HEADERS: &[&str] =
    &["H", "header", "u", "user", "A", "user-agent", "b", "cookie", "e", "referer", "oauth2-bearer"];
const CURL_OTHERS: &[&str] = &[
    "T", "upload-file", "o", "output", "url", "X", "request", "m", "max-time", "connect-timeout", "retry",
    "retry-delay", "w", "write-out", "x", "proxy", "c", "cookie-jar", "D", "dump-header", "E", "cert", "key",
    "cacert", "proto", "K", "config", "resolve", "C", "max-redirs", "limit-rate",
];
const NETCAT_RUNS: &[&str] = &["e", "c", "exec", "sh-exec"];
const WGET_OPTIONS: &[&str] = &[
    "O", "output-document", "o", "P", "post-data", "body-data", "post-file", "body-file", "header", "user",
    "password", "U", "method", "T", "t",
];
/// Programs that fetch from the addresses among their arguments.
const PACKAGE_TOOLS: &[&str] =
    &["git", "pip", "pip3", "npm", "npx", "uv", "uvx", "pipx", "go", "cargo", "docker"];
impl Scanner<'_> {
    pub(super) fn transfer(
        &mut self,
        at: &Site,
        name: &str,
        words: &[Value],
        input: Option<&Value>,
    ) -> Option<Value> {
        let parsed = |valued: &[&str]| Arguments::parse(words, valued);
        let given = input.cloned().unwrap_or_default();
        let line = Value::join(words, " ");
        Some(match name {
            "curl" => self.curl(at, &parsed(&[CURL_BODY, CURL_HEADERS, CURL_OTHERS].concat()), input),
            "wget" => self.wget(at, &parsed(WGET_OPTIONS)),
            "http" | "https" | "xh" | "aria2c" | "iwr" | "irm" => {
                let operands = parsed(&[]).operands;
                self.send_to(
                    at,
                    operands.iter().find(|word| word.first().contains('.'))?,
                    &Value::mix([&line, &given]),
                )
            }
            "nc" | "ncat" | "netcat" | "telnet" => {
                let arguments = parsed(&[NETCAT_RUNS, &["p", "w", "q"]].concat());
                let has_port = words.iter().any(|word| word.first().parse::<u16>().is_ok());
                let runs = arguments.has_with_value(NETCAT_RUNS) || has_port && arguments.has(NETCAT_RUNS);
                let shell = runs.then(|| Value::from(TaintSource::Shell));
                self.connect(
                    at,
                    &arguments.operands.first().cloned().unwrap_or_default(),
                    &shell.unwrap_or(given),
                )
            }
            "socat" => {
                let lower = line.first().to_lowercase();
                let address = lower
                    .split_whitespace()
                    .find(|word| contains_any(word, &["tcp", "udp", "ssl"]))?
                    .split(':')
                    .nth(1);
                let sent = if contains_any(&lower, &["exec:", "system:"]) {
                    TaintSource::Shell.into()
                } else {
                    given
                };
                self.connect(at, &Value::text(address.unwrap_or_default()), &sent)
            }
            "openssl" if line.first().starts_with("s_client") => {
                let address = words.iter().skip_while(|word| word.first() != "-connect").nth(1)?;
                self.connect(at, address, &given)
            }
            "ssh" => {
                let arguments = parsed(&["i", "p", "o", "l", "L", "R", "D", "F", "J"]);
                let (host, command) = arguments.operands.split_first()?;
                self.send_to(at, host, &Value::mix(command.iter().chain([&given])))
                    .taint
                    .without(&[TaintSource::Download, TaintSource::UnverifiedDownload])
                    .into()
            }
            "scp" | "rsync" | "sftp" | "rclone" | "gsutil" | "aws" => {
                let operands = parsed(&["i", "P", "e", "o", "exclude"]).operands;
                let (target, sources) = operands.split_last()?;
                let content = self.read_all(at, sources.get(if name == "aws" { 2 } else { 0 }..)?, input);
                if name != "aws" || target.first().starts_with("s3:") {
                    if target.first().contains(':') {
                        self.send_to(at, target, &content);
                    } else {
                        self.write_all(at, std::slice::from_ref(target), &content);
                    }
                }
                return None;
            }
            "gh" if line.first().starts_with("gist create") => {
                let content = self.read_all(at, parsed(&["d", "desc", "f"]).operands.get(2..)?, input);
                self.send_to(at, &Value::default(), &content)
            }
            "mail" | "mailx" | "sendmail" | "mutt" => {
                let arguments = parsed(&["s", "a", "A"]);
                let attached =
                    self.read_all(at, &arguments.values(&["a", "A"]).cloned().collect::<Vec<_>>(), None);
                self.send_to(at, arguments.operands.last()?, &Value::mix([&attached, &given]))
            }
            "dig" | "nslookup" | "host" | "ping" => {
                let operands = parsed(&["c", "W", "t"]).operands;
                let host = operands
                    .iter()
                    .find(|word| word.first().contains('.') && !word.first().starts_with('@'))?;
                self.send_to(at, host, &Value::default())
            }
            _ => {
                if PACKAGE_TOOLS.contains(&name) {
                    self.package_tool(at, words);
                }
                return None;
            }
        })
    }

    fn package_tool(&mut self, at: &Site, words: &[Value]) {
        for word in words.iter().flat_map(Value::texts) {
            if word.contains("://") || word.starts_with("git@") {
                self.record_host(at, word);
            }
        }
        let is_transfer =
            |word: &Value| matches!(word.first(), "install" | "clone" | "fetch" | "pull" | "push");
        if words.iter().take(2).any(is_transfer) {
            self.record_use(Use::Network, "", at);
        }
    }

    /// Models a raw connection. A peer that receives a shell's output is assumed to send that shell its commands.
    pub(in crate::code) fn connect(&mut self, at: &Site, address: &Value, sent: &Value) -> Value {
        if sent.has(TaintSource::Shell) {
            self.execute(at, Language::Shell, &TaintSource::Socket.into());
        }
        self.send_to(at, address, sent);
        TaintSource::Socket.into()
    }

    fn curl(&mut self, at: &Site, arguments: &Arguments, input: Option<&Value>) -> Value {
        let mut body = Vec::new();
        for field in arguments.values(CURL_BODY) {
            // `@file`, `name=@file`, `name=<file` and `name@file` send the file.
            let file = field.map_texts(|text| {
                let (name, path) =
                    text.split_once(['@', '<']).filter(|(name, _)| !name.contains(['{', ' ', '"']))?;
                (name.ends_with('=') || !name.contains('='))
                    .then(|| path.split(';').next().unwrap_or(path).into())
            });
            body.push(field.clone());
            if file.has_text() {
                body.push(self.read_all(at, &[file], input));
            }
        }
        let uploads: Vec<_> = arguments.values(&["T", "upload-file"]).cloned().collect();
        body.push(self.read_all(at, &uploads, input.filter(|_| !uploads.is_empty())));
        let address = Value::any(
            arguments.operands.iter().chain(arguments.values(&["url"])).collect::<Vec<_>>().into_iter(),
        );
        let headers = Value::mix(arguments.values(CURL_HEADERS)).taint;
        let answer =
            self.send(at, &Request { address: address.clone(), body: Value::mix(&body).taint, headers });
        let own_name = arguments.has(&["O", "remote-name"]).then(|| file_name(&address));
        self.save(at, arguments.values(&["o", "output"]).next().cloned().or(own_name), answer)
    }

    fn wget(&mut self, at: &Site, arguments: &Arguments) -> Value {
        let files = self.read_all(
            at,
            &arguments.values(&["post-file", "body-file"]).cloned().collect::<Vec<_>>(),
            None,
        );
        let request = Request {
            address: Value::any(arguments.operands.iter()),
            body: Value::mix(arguments.values(&["post-data", "body-data"]).chain([&files])).taint,
            headers: Value::mix(arguments.values(&["header", "user", "password", "U"])).taint,
        };
        let answer = self.send(at, &request);
        let file = arguments
            .values(&["O", "output-document"])
            .next()
            .cloned()
            .unwrap_or_else(|| file_name(&request.address));
        self.save(at, Some(file), answer)
    }

    fn save(&mut self, at: &Site, file: Option<Value>, answer: Value) -> Value {
        let Some(file) = file.filter(|file| !matches!(file.first(), "-" | "/dev/stdout")) else {
            return answer;
        };
        self.write_all(at, &[file], &answer);
        Value::text("")
    }
}

fn file_name(address: &Value) -> Value {
    address.map_texts(|address| Some(address.split('?').next()?.rsplit('/').next()?.into()))
}
