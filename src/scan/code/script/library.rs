//! The names of the libraries that we know, and how they run code and programs.

use super::calls::Invocation;
use super::conversions::conversions;
use crate::base::words::{among, holds_any};
use crate::scan::code::value::Shape;
use crate::scan::code::{Act, Kind, Language, Mark, Value};
use crate::scan::scanner::Scanner;
use crate::scan::site::Setting;

pub(super) const CLIENTS: &str =
    "requests httpx aiohttp urllib3 axios got ky superagent undici needle http https";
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
                if at.setting >= Setting::Runs {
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
}
