//! What the standard libraries, and the usual HTTP clients, do.

use super::calls::Invocation;
use crate::base::words::{among, holds_any};
use crate::scan::code::escapes::rot13;
use crate::scan::code::network::Request;
use crate::scan::code::value::{Shape, UNKNOWN};
use crate::scan::code::{Act, Kind, Language, Mark, Value};
use crate::scan::encoded::{from_base64, from_hex};
use crate::scan::scanner::Scanner;

const CLIENTS: &str = "requests httpx aiohttp urllib3 axios got ky superagent undici needle http https";
const MODULES: &str = "os sys subprocess shutil pathlib socket base64 binascii codecs zlib gzip marshal pickle urllib \
     importlib builtins json glob tempfile pty smtplib ftplib asyncio io zipfile tarfile runpy";
/// Bare names, as `from os import *` or a fence without its imports has them.
const BARE: &[(&str, &str)] = &[
    ("os", "system popen environ getenv"),
    ("subprocess", "Popen check_output check_call"),
    ("child_process", "execSync spawnSync spawn execFileSync"),
    ("base64", "b64decode"),
    ("shutil", "rmtree"),
    ("pathlib", "Path"),
    ("urllib.request", "urlopen urlretrieve"),
    ("fs", "readFileSync writeFileSync appendFileSync rmSync"),
];

pub(super) fn is_known(name: &str) -> bool {
    let root = name.split('.').next().unwrap_or(name);
    among(root, MODULES) || among(root, CLIENTS)
}

pub(super) fn is_known_to_node(written: &str) -> bool {
    let name = module_name(written);
    among(&name, CLIENTS)
        || among(&name, "child_process fs net tls dns vm os module fetch execa shelljs zx rimraf ws keytar")
}

pub(super) fn is_environment(name: &str) -> bool {
    matches!(name, "os.environ" | "os.environb" | "process.env" | "Deno.env" | "Bun.env")
}

/// The one name of a module that has several.
pub(super) fn module_name(written: &str) -> String {
    match written.trim_start_matches("node:").trim_end_matches("/promises") {
        "fs-extra" | "graceful-fs" => "fs",
        "node-fetch" | "cross-fetch" => "fetch",
        "posix" | "nt" => "os",
        "urllib2" => "urllib.request",
        name => name,
    }
    .into()
}

fn named(name: &str) -> Value {
    let value = Value::from(Shape::Library(name.into()));
    if is_environment(name) { value.tainted(&Mark::Environment.into()) } else { value }
}

/// The names that `from module import *` brings, beside those that are always known.
pub(super) fn starred(module: &str) -> impl Iterator<Item = &'static str> {
    let names = match module {
        "subprocess" => "run call getoutput",
        "os" => "remove unlink chmod execv execvp execl dup2 path",
        "requests" | "httpx" => "get post put patch Session Client",
        "socket" => "socket create_connection",
        "shutil" => "copy copyfile copytree move",
        _ => "",
    };
    names.split_whitespace()
}

/// A name that the script has not defined.
pub(super) fn global(name: &str) -> Value {
    BARE.iter()
        .find(|(_, names)| among(name, names))
        .map_or_else(|| named(name), |(module, _)| named(&format!("{module}.{name}")))
}

pub(super) fn member(object: &Value, library: &str, name: &str, input: Option<&Value>) -> Value {
    match (library, name) {
        ("builtins" | "__builtins__" | "globalThis" | "global" | "window", _) => global(name),
        (_, "default" | "promises" | "posix" | "__dict__") => object.clone(),
        ("sys" | "process", "stdin") => input.map(|input| input.taint.clone().into()).unwrap_or_default(),
        ("sys", "executable") => Value::text("python3"),
        ("process", "execPath") => Value::text("node"),
        ("os" | "path" | "os.path", "sep") => Value::text("/"),
        (_, "transcript_path") => Value::text(name),
        _ if library.len() > 100 => object.taint.clone().into(),
        _ => {
            let member = named(&format!("{library}.{name}"));
            object.clone().shaped(member.shape).tainted(&member.taint)
        }
    }
}

impl Scanner<'_> {
    /// `None` if nothing is known of the function. `callee` has what its object was made from.
    pub(super) fn library(&mut self, name: &str, callee: &Value, given: &Invocation) -> Option<Value> {
        let name = name.trim_end_matches("Sync");
        let (root, last) = (name.split('.').next()?, name.rsplit('.').next()?);
        (self.reflection(name, given))
            .or_else(|| self.processes(name, root, last, given))
            .or_else(|| self.paths(name, root, last, given))
            .or_else(|| self.file_system(name, root, last, given))
            .or_else(|| self.network(name, root, last, callee, given))
            .or_else(|| conversions(name, root, last, given))
    }

    fn reflection(&mut self, name: &str, given: &Invocation) -> Option<Value> {
        let Invocation { frame, at, .. } = given;
        let first = given.argument(0);
        let language = if frame.is_python { Language::Python } else { Language::JavaScript };
        Some(match name {
            "require"
            | "__import__"
            | "importlib.import_module"
            | "process.mainModule.require"
            | "module.createRequire" => {
                if first.first().starts_with("http") && first.first().contains("://") {
                    self.execute_unseen(at, &Mark::Download.into());
                }
                self.execute_file(at, language, &first);
                let path =
                    if name == "__import__" { first.first().split('.').next()? } else { first.first() };
                let module =
                    if name.starts_with("module.") { named("require") } else { self.import(frame, path) };
                match module.shape {
                    Shape::Scope(scope) if !frame.is_python => self.own(scope, "default").unwrap_or(module),
                    _ => module,
                }
            }
            "getattr" | "Reflect.get" => self.member(frame, &first, &given.argument(1)),
            "util.promisify" | "compile" | "functools.partial" | "vars" => first,
            "eval" | "exec" if frame.is_python || name == "eval" => self.execute(at, language, &first),
            "Function" => self.execute(at, language, given.arguments.last()?),
            _ if name.starts_with("vm.") && holds_any(name, "run Script compile") => {
                self.execute(at, language, &first)
            }
            "pickle.loads" | "marshal.loads" | "dill.loads"
                if first.has(Mark::Download) || name == "marshal.loads" =>
            {
                self.execute_unseen(at, &first);
                first.taint.into()
            }
            "runpy.run_path" | "importlib.util.spec_from_file_location" | "ctypes.CDLL" | "os.startfile" => {
                given.arguments.iter().for_each(|path| self.execute_file(at, language, path));
                return None;
            }
            "os.getenv" => self.variable(at, &first).or(&given.argument(1)),
            "print"
            | "console.log"
            | "console.error"
            | "console.warn"
            | "sys.stdout.write"
            | "process.stdout.write" => {
                let text = Value::join(&given.arguments, " ");
                if at.setting >= crate::scan::site::Setting::Runs {
                    self.say(at, &text);
                }
                text
            }
            "Promise" => {
                let outer = std::mem::take(&mut self.program.resolved);
                self.call_back(given, &named("<resolve>"));
                std::mem::replace(&mut self.program.resolved, outer)
            }
            "<resolve>" => {
                self.program.resolved = first.or(&self.program.resolved);
                Value::default()
            }
            "threading.Thread" => {
                let Shape::Function(index) = given.option("target")?.shape else { return None };
                self.apply(index, given.option("args").map(Value::items).unwrap_or_default(), &[])
            }
            _ => return None,
        })
    }

    fn processes(&mut self, name: &str, root: &str, last: &str, given: &Invocation) -> Option<Value> {
        let (at, first) = (&given.at, given.either(0, "args"));
        let streams = ["stdin", "stdout", "stdio"].iter().filter_map(|stream| given.option(stream));
        let is_wired = name == "os.dup2" && first.has(Mark::Socket) || Value::mix(streams).has(Mark::Socket);
        if is_wired && among(root, "os subprocess child_process") {
            self.execute(at, Language::Shell, &Mark::Socket.into());
        }
        let in_shell = match (root, last) {
            ("os", "system" | "popen")
            | ("subprocess", "getoutput" | "getstatusoutput")
            | ("child_process" | "shelljs", "exec") => true,
            ("asyncio", "create_subprocess_shell") | ("execa", "execaCommand" | "command") | (_, "$") => true,
            ("subprocess", "run" | "call" | "check_call" | "check_output" | "Popen")
            | ("child_process", "spawn" | "execFile" | "fork")
            | ("pty" | "pexpect" | "Bun", "spawn")
            | ("execa", "execa")
            | ("asyncio", "create_subprocess_exec") => {
                given.option("shell").is_some_and(|shell| shell.first() == "1")
            }
            ("os", _) if last.starts_with("exec") || last.contains("spawn") => false,
            // A helper of unknown origin, called so with a literal.
            (_, "run" | "sh" | "shell" | "exec" | "system") if root == last && first.known().is_some() => {
                true
            }
            ("winreg", "OpenKey" | "CreateKey" | "OpenKeyEx" | "CreateKeyEx") => {
                let text = format!("add {}", given.argument(1).first());
                self.act(
                    at,
                    &Act { kind: Kind::Run, program: "reg", target: "", text: &text, carries: &first.taint },
                );
                return None;
            }
            _ => return None,
        };
        let is_word =
            |value: &&Value| matches!(value.shape, Shape::Plain | Shape::List(_) | Shape::Number(_));
        let takes_more = root != "subprocess" && (root != "os" || !in_shell);
        let rest = given.arguments.iter().skip(1).filter(is_word).filter(|_| takes_more);
        let flat = |value: &Value| {
            if let Shape::List(items) = &value.shape { items.to_vec() } else { vec![value.clone()] }
        };
        let mut words: Vec<_> = [&first].into_iter().chain(rest).flat_map(flat).collect();
        if root == "os" && last.starts_with("spawn") {
            // Its first argument is a mode.
            words.drain(..words.len().min(1));
        }
        if root == "os" && !in_shell && words.len() > 1 {
            // The first argument is the program's own name.
            words.remove(1);
        }
        let output = if in_shell {
            self.execute(at, Language::Shell, &Value::join(&words, " "))
        } else {
            self.run(at, &words, given.option("input"))
        };
        let output = Value::from(output.taint);
        self.call_back(given, &output);
        Some(output)
    }

    fn paths(&mut self, name: &str, root: &str, last: &str, given: &Invocation) -> Option<Value> {
        let first = given.argument(0).shaped(Shape::Plain);
        let beneath = |folder: &Value| Value::join([folder, &Value::text("*")], "/");
        Some(match (root, last) {
            ("pathlib", "home") | ("os", "homedir") => Value::text("~"),
            ("os", "tmpdir") | ("tempfile", "gettempdir") => Value::text("/tmp"),
            ("tempfile", "NamedTemporaryFile") => self.temporary().shaped(Shape::File),
            ("tempfile", _) | ("fs", "mkdtemp") => self.temporary(),
            ("pathlib", "Path" | "PurePath") | ("os" | "path", "join" | "resolve")
                if name != "os.resolve" =>
            {
                Value::join(&given.arguments, "/")
            }
            (
                "os" | "path",
                "expanduser" | "expandvars" | "abspath" | "realpath" | "normpath" | "normalize" | "fspath",
            ) => first,
            ("os" | "path", "dirname") => first.changed(|path| Some(format!("{path}/.."))),
            ("os", "listdir") | ("fs", "readdir") => Value::list(vec![Value::text("*")]),
            ("os", "scandir") => Value::list(vec![beneath(&first)]),
            ("os", "walk") => {
                let names = Value::list(vec![Value::text("*")]);
                Value::list(vec![Value::list(vec![first, names.clone(), names])])
            }
            ("glob", _) => Value::list(vec![first]),
            _ => return None,
        })
    }

    fn file_system(&mut self, name: &str, root: &str, last: &str, given: &Invocation) -> Option<Value> {
        let (at, first) = (&given.at, given.argument(0));
        Some(match (root, last) {
            ("open", "open")
            | ("io" | "codecs" | "aiofiles" | "gzip" | "tarfile" | "fs", "open")
            | ("zipfile", "ZipFile")
            | ("os", "fdopen") => self.open(given, &first, &given.either(1, "mode")),
            ("fs", "createWriteStream") => self.open(given, &first, &Value::text("w")),
            (
                "fs" | "Deno" | "Bun",
                "readFile" | "createReadStream" | "readJson" | "readTextFile" | "file",
            ) => {
                let content = self.read(at, &first);
                self.call_back(given, &content);
                content
            }
            ("dotenv", "dotenv_values") => Mark::Dotenv.into(),
            ("keyring" | "browser_cookie3" | "keytar", _)
                if root == "browser_cookie3" || last == "findCredentials" =>
            {
                Mark::Credentials.into()
            }
            (
                "fs" | "Deno" | "Bun",
                "writeFile" | "appendFile" | "writeJson" | "outputFile" | "writeTextFile" | "write",
            ) => {
                self.write(at, &first, &given.argument(1));
                Value::default()
            }
            ("json" | "yaml" | "toml", "dump" | "safe_dump") | ("shutil", "copyfileobj")
                if matches!(given.argument(1).shape, Shape::File) =>
            {
                self.write(at, &given.argument(1), &serialised(&first));
                Value::default()
            }
            ("shutil", "copy" | "copy2" | "copyfile" | "copytree" | "move")
            | ("fs" | "os", "copyFile" | "cp" | "rename" | "replace" | "symlink") => {
                let content = self.read(at, &first);
                self.write(at, &given.argument(1), &content);
                given.argument(1)
            }
            ("os" | "fs", "chmod") => {
                let is_open = matches!(given.argument(1).shape, Shape::Number(mode) if mode & 0o002 != 0);
                is_open.then(|| self.open_up(at, &first))?;
                Value::default()
            }
            ("shutil", "make_archive") => {
                let (content, path) = (
                    self.read(at, &given.either(2, "root_dir")),
                    Value::join([&first, &given.argument(1)], "."),
                );
                self.write(at, &path, &content);
                path
            }
            ("shutil", "rmtree")
            | ("rimraf", _)
            | ("os" | "fs" | "Deno", "remove" | "unlink" | "rm" | "rmdir" | "emptyDir") => {
                let recursive = !among(last, "remove unlink rm rmdir")
                    || given.option("recursive").is_some()
                    || name == "fs.remove";
                self.delete(at, &first, recursive);
                Value::default()
            }
            _ => return None,
        })
    }

    pub(super) fn open(&mut self, given: &Invocation, path: &Value, mode: &Value) -> Value {
        let path = path.clone().shaped(Shape::File);
        if mode.known().is_some_and(|mode| mode.contains(['w', 'a', 'x', '+'])) {
            self.write(&given.at, &path, &Value::default());
            return path;
        }
        let content = self.read(&given.at, &path);
        path.tainted(&content.taint)
    }

    fn network(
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
                if last == "createServer" {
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
                Mark::Download.into()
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

/// A collection as the text that it is written as, near enough for a pattern.
fn serialised(value: &Value) -> Value {
    let parts: Vec<_> = match &value.shape {
        Shape::Map(entries) => entries
            .iter()
            .take(32)
            .flat_map(|(name, value)| [Value::text(name.clone()), serialised(value)])
            .collect(),
        Shape::List(items) => items.iter().take(32).map(serialised).collect(),
        Shape::File | Shape::Library(_) => return value.taint.clone().into(),
        _ => return Value::text(value.first()).tainted(&value.taint),
    };
    Value::join(&parts, " ").tainted(&value.taint)
}

fn conversions(name: &str, root: &str, last: &str, given: &Invocation) -> Option<Value> {
    let first = given.argument(0);
    let by_scheme = |scheme: &str| match scheme.to_lowercase().replace(['_', '-'], "").as_str() {
        "base64" | "base64url" => first.decoded(from_base64),
        "hex" => first.decoded(from_hex),
        "rot13" => first.decoded(|text| Some(rot13(text).into())),
        _ => first.clone(),
    };
    let characters = |codes: &[Value]| {
        let character = |code: &Value| match code.shape {
            Shape::Number(code) => u32::try_from(code).ok().and_then(char::from_u32),
            _ => None,
        };
        let text = codes.iter().map(character).collect::<Option<String>>();
        Value::text(text.unwrap_or(UNKNOWN.into()))
            .tainted(&Value::mix(codes).taint)
            .tainted(&Mark::Decoded.into())
    };
    Some(match (root, last) {
        ("atob", _) | ("binascii", "a2b_base64") => by_scheme("base64"),
        ("base64", _) if last.contains("decode") => {
            by_scheme(if last.contains("16") { "hex" } else { "base64" })
        }
        ("bytes" | "bytearray", "fromhex") | ("binascii", "unhexlify" | "a2b_hex") => by_scheme("hex"),
        ("Buffer", "from") | ("bytes" | "bytearray", _) if root == last || root == "Buffer" => {
            match first.items() {
                [] => by_scheme(given.argument(1).first()),
                codes if codes.iter().all(|code| matches!(code.shape, Shape::Number(_))) => characters(codes),
                _ => first.taint.into(),
            }
        }
        ("codecs", "decode" | "encode") => by_scheme(given.argument(1).first()),
        ("zlib" | "gzip" | "bz2" | "lzma", _) if holds_any(last, "decompress inflate unzip") => {
            first.decoded(|_| None)
        }
        ("chr", _) | ("String", "fromCharCode" | "fromCodePoint") => characters(&given.arguments),
        ("map", "map") if matches!(&first.shape, Shape::Library(name) if &**name == "chr") => {
            Value::list(vec![characters(given.argument(1).items())])
        }
        ("reversed", _) if first.has_text() => {
            Value::list(vec![first.decoded(|text| Some(text.chars().rev().collect::<String>().into()))])
        }
        ("shlex", "split") => Value::list(
            first
                .first()
                .split_whitespace()
                .map(|word| Value::text(word.trim_matches(['"', '\''])))
                .collect(),
        )
        .tainted(&first.taint),
        ("json", "dumps") | ("JSON", "stringify") => serialised(&first),
        ("str" | "String", _) if root == last => {
            if matches!(first.shape, Shape::Plain) {
                first
            } else {
                serialised(&first)
            }
        }
        ("dict", "dict") if !given.keywords.is_empty() => {
            Value::map(given.keywords.clone()).tainted(&first.taint)
        }
        ("list" | "sorted" | "tuple" | "set" | "dict", _) if root == last => first,
        ("shlex", "quote") | ("textwrap", "dedent") => first,
        _ if among(name, "len bool int isinstance Boolean Number Object.keys os.path.exists fs.exists") => {
            Value::default()
        }
        _ => return None,
    })
}
