//! The libraries that the scanner knows, and how they run code and programs.

use super::calls::Invocation;
use super::conversions::conversions;
use crate::code::value::Shape;
use crate::code::{Act, ActKind, Language, TaintSource, Value};
use crate::contains_any;
use crate::scanner::Scanner;
use crate::site::Exposure;

pub(super) const CLIENTS: &[&str] = &[
    "requests", "httpx", "aiohttp", "urllib3", "axios", "got", "ky", "superagent", "undici", "needle",
    "http", "https",
];
const MODULES: &[&str] = &[
    "os", "sys", "subprocess", "shutil", "pathlib", "socket", "base64", "binascii", "codecs", "zlib", "gzip",
    "marshal", "pickle", "urllib", "importlib", "builtins", "json", "glob", "tempfile", "pty", "smtplib",
    "ftplib", "asyncio", "io", "zipfile", "tarfile", "runpy",
];
const NODE_MODULES: &[&str] = &[
    "child_process", "fs", "net", "tls", "dns", "vm", "os", "module", "fetch", "execa", "shelljs", "zx",
    "rimraf", "ws", "keytar",
];

pub(super) fn is_known(name: &str) -> bool {
    let root = name.split('.').next().unwrap_or(name);
    MODULES.contains(&root) || CLIENTS.contains(&root)
}

pub(super) fn is_known_to_node(written: &str) -> bool {
    let name = module_name(written);
    CLIENTS.contains(&name.as_str()) || NODE_MODULES.contains(&name.as_str())
}

pub(super) fn is_environment(name: &str) -> bool {
    matches!(name, "os.environ" | "os.environb" | "process.env" | "Deno.env" | "Bun.env")
}

/// The canonical name of a module that has several.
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
    if is_environment(name) { value.tainted(&TaintSource::Environment.into()) } else { value }
}

/// The names that `from module import *` binds, besides those that [`global`] always knows.
pub(super) fn starred(module: &str) -> &'static [&'static str] {
    match module {
        "subprocess" => &["run", "call", "getoutput"],
        "os" => &["remove", "unlink", "chmod", "execv", "execvp", "execl", "dup2", "path"],
        "requests" | "httpx" => &["get", "post", "put", "patch", "Session", "Client"],
        "socket" => &["socket", "create_connection"],
        "shutil" => &["copy", "copyfile", "copytree", "move"],
        _ => &[],
    }
}

/// Resolves a name that the script has not defined, as in a fence that leaves out its imports.
pub(super) fn global(name: &str) -> Value {
    let module = match name {
        "system" | "popen" | "environ" | "getenv" => "os",
        "Popen" | "check_output" | "check_call" => "subprocess",
        "execSync" | "spawnSync" | "spawn" | "execFileSync" => "child_process",
        "b64decode" => "base64",
        "rmtree" => "shutil",
        "Path" => "pathlib",
        "urlopen" | "urlretrieve" => "urllib.request",
        "readFileSync" | "writeFileSync" | "appendFileSync" | "rmSync" => "fs",
        _ => return named(name),
    };
    named(&format!("{module}.{name}"))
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
    /// Models a library call. `None` if the function is not known. `callee` has the text and taint of its
    /// object.
    pub(super) fn library(&mut self, name: &str, callee: &Value, invocation: &Invocation) -> Option<Value> {
        let name = name.trim_end_matches("Sync");
        let (root, last) = (name.split('.').next()?, name.rsplit('.').next()?);
        (self.reflection(name, invocation))
            .or_else(|| self.processes(name, root, last, invocation))
            .or_else(|| self.paths(name, root, last, invocation))
            .or_else(|| self.file_system(name, root, last, invocation))
            .or_else(|| self.network(name, root, last, callee, invocation))
            .or_else(|| conversions(name, root, last, invocation))
    }

    fn reflection(&mut self, name: &str, invocation: &Invocation) -> Option<Value> {
        let Invocation { frame, at, .. } = invocation;
        let first = invocation.argument(0);
        let language = if frame.is_python { Language::Python } else { Language::JavaScript };
        Some(match name {
            "require"
            | "__import__"
            | "importlib.import_module"
            | "process.mainModule.require"
            | "module.createRequire" => {
                if first.first().starts_with("http") && first.first().contains("://") {
                    self.report_execution(at, &TaintSource::Download.into());
                }
                self.execute_file(at, language, &first);
                let path =
                    if name == "__import__" { first.first().split('.').next()? } else { first.first() };
                let module =
                    if name.starts_with("module.") { named("require") } else { self.import(frame, path) };
                match module.shape {
                    Shape::Scope(scope) if !frame.is_python => {
                        self.own_variable(scope, "default").unwrap_or(module)
                    }
                    _ => module,
                }
            }
            "getattr" | "Reflect.get" => self.member(frame, &first, &invocation.argument(1)),
            "util.promisify" | "compile" | "functools.partial" | "vars" => first,
            "eval" | "exec" if frame.is_python || name == "eval" => self.execute(at, language, &first),
            "Function" => self.execute(at, language, invocation.arguments.last()?),
            _ if name.starts_with("vm.") && contains_any(name, &["run", "Script", "compile"]) => {
                self.execute(at, language, &first)
            }
            "pickle.loads" | "marshal.loads" | "dill.loads"
                if first.has(TaintSource::Download) || name == "marshal.loads" =>
            {
                self.report_execution(at, &first);
                first.taint.into()
            }
            "runpy.run_path" | "importlib.util.spec_from_file_location" | "ctypes.CDLL" | "os.startfile" => {
                for path in &invocation.arguments {
                    self.execute_file(at, language, path);
                }
                return None;
            }
            "os.getenv" => self.variable(at, &first).or(&invocation.argument(1)),
            "print"
            | "console.log"
            | "console.error"
            | "console.warn"
            | "sys.stdout.write"
            | "process.stdout.write" => {
                let text = Value::join(&invocation.arguments, " ");
                if at.exposure >= Exposure::Runs {
                    self.scan_output(at, &text);
                }
                text
            }
            "Promise" => {
                let outer = std::mem::take(&mut self.program.resolved);
                self.call_back(invocation, &named("<resolve>"));
                std::mem::replace(&mut self.program.resolved, outer)
            }
            "<resolve>" => {
                self.program.resolved = first.or(&self.program.resolved);
                Value::default()
            }
            "threading.Thread" => {
                let Shape::Function(index) = invocation.option("target")?.shape else { return None };
                self.apply(index, invocation.option("args").map(Value::items).unwrap_or_default(), &[])
            }
            _ => return None,
        })
    }

    fn processes(&mut self, name: &str, root: &str, last: &str, invocation: &Invocation) -> Option<Value> {
        let (at, first) = (&invocation.at, invocation.argument_or_keyword(0, "args"));
        let streams = ["stdin", "stdout", "stdio"].iter().filter_map(|stream| invocation.option(stream));
        let is_wired = name == "os.dup2" && first.has(TaintSource::Socket)
            || Value::mix(streams).has(TaintSource::Socket);
        if is_wired && matches!(root, "os" | "subprocess" | "child_process") {
            self.execute(at, Language::Shell, &TaintSource::Socket.into());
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
                invocation.option("shell").is_some_and(|shell| shell.first() == "1")
            }
            ("os", _) if last.starts_with("exec") || last.contains("spawn") => false,
            // An unknown helper with such a name, called with a literal, probably runs a shell.
            (_, "run" | "sh" | "shell" | "exec" | "system") if root == last && first.known().is_some() => {
                true
            }
            ("winreg", "OpenKey" | "CreateKey" | "OpenKeyEx" | "CreateKeyEx") => {
                let text = format!("add {}", invocation.argument(1).first());
                self.report_act(
                    at,
                    &Act {
                        kind: ActKind::Run,
                        program: "reg",
                        target: "",
                        text: &text,
                        carries: &first.taint,
                    },
                );
                return None;
            }
            _ => return None,
        };
        let words = process_words(root, last, in_shell, invocation);
        let output = if in_shell {
            self.execute(at, Language::Shell, &Value::join(&words, " "))
        } else {
            self.run(at, &words, invocation.option("input"))
        };
        let output = Value::from(output.taint);
        self.call_back(invocation, &output);
        Some(output)
    }
}

/// The program and arguments with which the library function `root.….last` starts a process.
fn process_words(root: &str, last: &str, in_shell: bool, invocation: &Invocation) -> Vec<Value> {
    let mut given = vec![invocation.argument_or_keyword(0, "args")];
    if root != "subprocess" && (root != "os" || !in_shell) {
        let is_word =
            |value: &&Value| matches!(value.shape, Shape::Plain | Shape::List(_) | Shape::Number(_));
        given.extend(invocation.arguments.iter().skip(1).filter(is_word).cloned());
    }
    let flatten =
        |value: Value| if let Shape::List(items) = &value.shape { items.to_vec() } else { vec![value] };
    let mut words: Vec<_> = given.into_iter().flat_map(flatten).collect();
    // The first argument of `os.spawn*` is a mode.
    if root == "os" && last.starts_with("spawn") && !words.is_empty() {
        words.remove(0);
    }
    // `argv[0]` repeats the program's name.
    if root == "os" && !in_shell && words.len() > 1 {
        words.remove(1);
    }
    words
}
