//! Programs that use the network.

use super::arguments::Arguments;
use crate::base::words::{among, holds_any};
use crate::scan::capabilities::Use;
use crate::scan::code::network::Request;
use crate::scan::code::{Language, Mark, Value};
use crate::scan::scanner::Scanner;
use crate::scan::site::Site;

const CURL_BODY: &str =
    "d data data-binary data-raw data-ascii data-urlencode json F form form-string url-query";
const CURL_HEADERS: &str = "H header u user A user-agent b cookie e referer oauth2-bearer";
const CURL_OTHERS: &str = "T upload-file o output url X request m max-time connect-timeout retry retry-delay w write-out x proxy \
     c cookie-jar D dump-header E cert key cacert proto K config resolve C max-redirs limit-rate";
const NETCAT_RUNS: &str = "e c exec sh-exec";
const WGET_OPTIONS: &str =
    "O output-document o P post-data body-data post-file body-file header user password U method T t";

impl Scanner<'_> {
    pub(super) fn transfer(
        &mut self,
        at: &Site,
        name: &str,
        words: &[Value],
        input: Option<&Value>,
    ) -> Option<Value> {
        let parsed = |valued: &str| Arguments::parse(words, valued);
        let given = input.cloned().unwrap_or_default();
        let line = Value::join(words, " ");
        Some(match name {
            "curl" => self.curl(at, &parsed(&[CURL_BODY, CURL_HEADERS, CURL_OTHERS].join(" ")), input),
            "wget" => self.wget(at, &parsed(WGET_OPTIONS)),
            "http" | "https" | "xh" | "aria2c" | "iwr" | "irm" => {
                let operands = parsed("").operands;
                self.send_to(
                    at,
                    operands.iter().find(|word| word.first().contains('.'))?,
                    &Value::mix([&line, &given]),
                )
            }
            "nc" | "ncat" | "netcat" | "telnet" => {
                let arguments = parsed(&[NETCAT_RUNS, "p w q"].join(" "));
                let has_port = words.iter().any(|word| word.first().parse::<u16>().is_ok());
                let runs = arguments.has_whole(NETCAT_RUNS) || has_port && arguments.has(NETCAT_RUNS);
                let shell = runs.then(|| Value::from(Mark::Shell));
                self.connect(
                    at,
                    &arguments.operands.first().cloned().unwrap_or_default(),
                    &shell.unwrap_or(given),
                )
            }
            "socat" => {
                let lower = line.first().to_lowercase();
                let address =
                    lower.split_whitespace().find(|word| holds_any(word, "tcp udp ssl"))?.split(':').nth(1);
                let sent = if holds_any(&lower, "exec: system:") { Mark::Shell.into() } else { given };
                self.connect(at, &Value::text(address.unwrap_or_default()), &sent)
            }
            "openssl" if line.first().starts_with("s_client") => {
                let address = words.iter().skip_while(|word| word.first() != "-connect").nth(1)?;
                self.connect(at, address, &given)
            }
            "ssh" => {
                let arguments = parsed("i p o l L R D F J");
                let (host, command) = arguments.operands.split_first()?;
                self.send_to(at, host, &Value::mix(command.iter().chain([&given])))
                    .taint
                    .without(&[Mark::Download, Mark::UnverifiedDownload])
                    .into()
            }
            "scp" | "rsync" | "sftp" | "rclone" | "gsutil" | "aws" => {
                let operands = parsed("i P e o exclude").operands;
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
                let content = self.read_all(at, parsed("d desc f").operands.get(2..)?, input);
                self.send_to(at, &Value::default(), &content)
            }
            "mail" | "mailx" | "sendmail" | "mutt" => {
                let arguments = parsed("s a A");
                let attached = self.read_all(at, &arguments.values("a A").cloned().collect::<Vec<_>>(), None);
                self.send_to(at, arguments.operands.last()?, &Value::mix([&attached, &given]))
            }
            "dig" | "nslookup" | "host" | "ping" => {
                let operands = parsed("c W t").operands;
                let host = operands
                    .iter()
                    .find(|word| word.first().contains('.') && !word.first().starts_with('@'))?;
                self.send_to(at, host, &Value::default())
            }
            _ => {
                if among(name, "git pip pip3 npm npx uv uvx pipx go cargo docker") {
                    let addresses = words
                        .iter()
                        .flat_map(Value::texts)
                        .filter(|word| word.contains("://") || word.starts_with("git@"));
                    addresses.for_each(|address| self.reach(at, address));
                    if words.iter().take(2).any(|word| among(word.first(), "install clone fetch pull push")) {
                        self.uses(Use::Network, "", at);
                    }
                }
                return None;
            }
        })
    }

    /// A raw connection. Whoever gets a shell's output on one also gives it its commands.
    pub(in crate::scan::code) fn connect(&mut self, at: &Site, address: &Value, sent: &Value) -> Value {
        if sent.has(Mark::Shell) {
            self.execute(at, Language::Shell, &Mark::Socket.into());
        }
        self.send_to(at, address, sent);
        Mark::Socket.into()
    }

    fn curl(&mut self, at: &Site, arguments: &Arguments, input: Option<&Value>) -> Value {
        let mut body = Vec::new();
        for field in arguments.values(CURL_BODY) {
            // `@file`, `name=@file`, `name=<file` and `name@file` send the file.
            let file = field.changed(|text| {
                let (name, path) =
                    text.split_once(['@', '<']).filter(|(name, _)| !name.contains(['{', ' ', '"']))?;
                (name.ends_with('=') || !name.contains('='))
                    .then(|| path.split(';').next().unwrap_or(path).into())
            });
            body.push(field.clone());
            body.extend(file.has_text().then(|| self.read_all(at, &[file], input)));
        }
        let uploads: Vec<_> = arguments.values("T upload-file").cloned().collect();
        body.push(self.read_all(at, &uploads, input.filter(|_| !uploads.is_empty())));
        let address = Value::any(
            arguments.operands.iter().chain(arguments.values("url")).collect::<Vec<_>>().into_iter(),
        );
        let headers = Value::mix(arguments.values(CURL_HEADERS)).taint;
        let answer =
            self.send(at, &Request { address: address.clone(), body: Value::mix(&body).taint, headers });
        let own_name = arguments.has("O remote-name").then(|| file_name(&address));
        self.save(at, arguments.values("o output").next().cloned().or(own_name), answer)
    }

    fn wget(&mut self, at: &Site, arguments: &Arguments) -> Value {
        let files =
            self.read_all(at, &arguments.values("post-file body-file").cloned().collect::<Vec<_>>(), None);
        let request = Request {
            address: Value::any(arguments.operands.iter()),
            body: Value::mix(arguments.values("post-data body-data").chain([&files])).taint,
            headers: Value::mix(arguments.values("header user password U")).taint,
        };
        let answer = self.send(at, &request);
        let file = arguments
            .values("O output-document")
            .next()
            .cloned()
            .unwrap_or_else(|| file_name(&request.address));
        self.save(at, Some(file), answer)
    }

    fn save(&mut self, at: &Site, file: Option<Value>, answer: Value) -> Value {
        let Some(file) = file.filter(|file| !among(file.first(), "- /dev/stdout")) else { return answer };
        self.write_all(at, &[file], &answer);
        Value::text("")
    }
}

fn file_name(address: &Value) -> Value {
    address.changed(|address| Some(address.split('?').next()?.rsplit('/').next()?.into()))
}
