//! What well-known programs do with their arguments, whichever language starts them.

use super::arguments::Arguments;
use crate::capabilities::Use;
use crate::code::escapes::{is_obfuscated, rot13};
use crate::code::value::Taint;
use crate::code::{Act, ActKind, Language, TaintSource, UNKNOWN_CHAR, Value, unescape};
use crate::encoded::{from_base64, from_hex};
use crate::scanner::Scanner;
use crate::site::Site;

/// Programs that start the command that follows their own options.
const WRAPPERS: &[&str] = &[
    "sudo", "doas", "env", "nohup", "setsid", "time", "timeout", "nice", "exec", "command", "builtin",
    "xargs", "busybox", "stdbuf", "watch", "caffeinate",
];
const BUILT_INS: &[&str] = &[
    ".", ":", "[", "[[", "alias", "break", "builtin", "cd", "command", "continue", "declare", "disown",
    "echo", "eval", "exec", "exit", "export", "false", "getopts", "history", "let", "local", "popd",
    "printf", "pushd", "pwd", "read", "readonly", "return", "set", "shift", "shopt", "source", "test",
    "time", "trap", "true", "type", "ulimit", "umask", "unset", "wait",
];
/// Programs that print the contents of the files that they are given.
const READERS: &[&str] = &[
    "cat", "head", "tail", "less", "more", "strings", "od", "hexdump", "sort", "uniq", "gzip", "bzip2", "xz",
    "nl", "tac", "gpg",
];
const COMMON: &[&str] = &[
    "apt", "apt-get", "awk", "brew", "cargo", "chmod", "cp", "crontab", "curl", "docker", "find", "gh",
    "git", "go", "grep", "kubectl", "ls", "make", "mkdir", "mv", "nc", "npm", "npx", "pip", "pip3", "pnpm",
    "rm", "scp", "sed", "ssh", "tar", "touch", "uv", "wget", "yarn", "zip", "base64", "dd", "mkfifo",
];
const WORLD_WRITABLE_MODES: &[&str] =
    &["777", "0777", "666", "0666", "a+rwx", "a+w", "o+w", "ugo+rwx", "a=rwx"];
/// Whether a line looks like a shell command.
pub(in crate::code) fn starts_command(line: &str) -> bool {
    let first = line.trim_start_matches("$ ").split_whitespace().next().unwrap_or_default();
    let assigns = first.split_once('=').is_some_and(|(name, value)| {
        !name.is_empty()
            && !value.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    });
    assigns
        || first.starts_with("./")
        || [WRAPPERS, BUILT_INS, READERS, COMMON].iter().any(|list| list.contains(&first))
        || matches!(first, "sh" | "bash" | "zsh" | "python" | "python3" | "node")
}

impl Scanner<'_> {
    /// Models starting a program. Returns what the program prints.
    pub(in crate::code) fn run(&mut self, at: &Site, words: &[Value], input: Option<&Value>) -> Value {
        let Some((program, words)) = words.split_first() else { return Value::default() };
        let path = program.first();
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase();
        let name = name.trim_end_matches(".exe");
        if path.starts_with(UNKNOWN_CHAR) && !path.contains('/')
            || program.has(TaintSource::Decoded) && !path.contains(UNKNOWN_CHAR)
        {
            self.report_execution(at, program);
        }
        if path.contains(['/', '\\']) || path.ends_with(".exe") {
            self.execute_file(at, Language::Shell, program);
        }
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte));
        if is_name && !BUILT_INS.contains(&name) && (path.starts_with('/') || !path.contains('/')) {
            self.record_use(Use::Program, name, at);
        }
        let all = Value::join(words, " ").tainted(&Value::mix(input).taint);
        for text in all.texts() {
            self.report_act(
                at,
                &Act { kind: ActKind::Run, program: name, target: "", text, carries: &all.taint },
            );
        }
        let output = self.with_depth_limit(at, |scanner| {
            (scanner.wrapper(at, name, words, input))
                .or_else(|| scanner.interpreter(at, name, words, input))
                .or_else(|| scanner.transfer(at, name, words, input))
                .or_else(|| scanner.on_files(at, name, words, input))
                .or_else(|| scanner.on_text(at, name, words, input))
        });
        output.flatten().unwrap_or_else(|| all.taint.into())
    }

    fn wrapper(&mut self, at: &Site, name: &str, words: &[Value], input: Option<&Value>) -> Option<Value> {
        let first = words.first().map(Value::first);
        let words = match name {
            "uv" | "poetry" | "pipenv" if first == Some("run") => words.get(1..)?,
            "command" if matches!(first, Some("-v" | "-V")) => return None,
            _ if WRAPPERS.contains(&name) => words,
            _ => return None,
        };
        let mut rest = words;
        while let Some((word, after)) = rest.split_first() {
            let word = word.first();
            let is_own = word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=');
            if !is_own {
                break;
            }
            rest = if matches!(word, "-u" | "-g" | "-n" | "-I" | "-P" | "--with" | "--user")
                && (name, word) != ("sudo", "-n")
            {
                after.get(1..)?
            } else {
                after
            };
        }
        Some(match (name, rest) {
            ("env", []) => TaintSource::Environment.into(),
            ("xargs", _) => {
                let given = input.cloned().unwrap_or_default();
                let filled = rest.iter().map(|word| {
                    word.map_texts(|text| Some(text.replace("{}", given.first()))).tainted(&given.taint)
                });
                self.run(at, &filled.chain([given.clone()]).collect::<Vec<_>>(), None)
            }
            _ => self.run(at, rest, input),
        })
    }

    fn interpreter(
        &mut self,
        at: &Site,
        name: &str,
        words: &[Value],
        input: Option<&Value>,
    ) -> Option<Value> {
        let language = match name {
            "eval" => return Some(self.execute(at, Language::Shell, &Value::join(words, " "))),
            "trap" => return Some(self.execute(at, Language::Shell, words.first()?)),
            "source" | "." => {
                self.source(at, words.first()?);
                Language::Shell
            }
            "su" => Language::Shell,
            "iex" | "invoke-expression" => Language::Windows,
            _ if matches!(name, "console" | "terminal" | "command" | "make" | "ts" | "js") => return None,
            _ => Language::named(name)?,
        };
        if language == Language::Windows {
            return Some(self.start_windows(at, words, input));
        }
        let inline: &[&str] = if matches!(language, Language::Shell | Language::Python) {
            &["c"]
        } else {
            &["e", "eval", "p", "r"]
        };
        // Arguments after the script's name belong to the script.
        let script = words.iter().position(|word| !word.first().starts_with('-') && word.first() != "run");
        let own = words.get(..script.map_or(words.len(), |index| index + 1))?;
        let arguments =
            Arguments::parse(own, if language == Language::Python { &["c", "m"] } else { inline });
        if let Some(code) = arguments.values(inline).next() {
            let outer = self.program.input.replace(input.cloned().unwrap_or_default());
            let output = self.execute(at, language, code).tainted(&Value::mix(input).taint);
            self.program.input = outer;
            return Some(output);
        }
        if arguments.has(&["m", "version"]) && language != Language::Shell || arguments.has(&["n"]) {
            return None;
        }
        let reads_input = arguments.has(&["s"]) && language == Language::Shell
            || words.iter().any(|word| matches!(word.first(), "-" | "/dev/stdin"));
        match (script.and_then(|index| words.get(index)).filter(|_| !reads_input), input) {
            (Some(script), _) if script.first().contains("://") => {
                self.report_execution(at, &TaintSource::Download.into())
            }
            (Some(script), _) => self.execute_file(at, language, script),
            (None, Some(input)) if !input.has_text() => {
                self.report_execution(at, input);
                return Some(TaintSource::Shell.into());
            }
            (None, Some(input)) => return Some(self.execute(at, language, input)),
            (None, None) => return Some(TaintSource::Shell.into()),
        }
        None
    }

    /// Loads the variables and functions of another script of the skill.
    fn source(&mut self, at: &Site, path: &Value) {
        let name = path.first().rsplit('/').next().unwrap_or_default();
        if let Some(site) =
            self.program.shell_script(name).filter(|site| !self.shell.sourced.contains(&site.source.id))
        {
            self.shell.sourced.push(site.source.id);
            if self.spend_fuel(at, site.source.text.len()).is_some() {
                self.analyse(Language::Shell, &site.source.text, &site, &Value::default());
            }
        }
    }

    pub(super) fn read_all(&mut self, at: &Site, paths: &[Value], input: Option<&Value>) -> Value {
        let contents = paths.iter().map(|path| match path.first() {
            "-" => input.cloned().unwrap_or_default(),
            _ => self.read(at, &self.shell.resolve(path)),
        });
        let contents: Vec<_> = contents.collect();
        if contents.is_empty() { input.cloned().unwrap_or_default() } else { Value::join(&contents, "\n") }
    }

    pub(super) fn write_all(&mut self, at: &Site, paths: &[Value], content: &Value) {
        for path in paths {
            self.write(at, &self.shell.resolve(path), content);
        }
    }

    fn on_files(&mut self, at: &Site, name: &str, words: &[Value], input: Option<&Value>) -> Option<Value> {
        let parsed = |valued: &[&str]| Arguments::parse(words, valued);
        let paths = |scanner: &Self, paths: &[Value]| {
            paths.iter().map(|path| scanner.shell.resolve(path)).collect::<Vec<_>>()
        };
        match name {
            "cd" | "pushd" => {
                let folder = parsed(&[])
                    .operands
                    .first()
                    .map_or(Value::text("~"), |folder| self.shell.resolve(folder));
                self.shell.folder =
                    folder.known().filter(|folder| folder.starts_with(['/', '~'])).map(str::to_owned);
            }
            "popd" => self.shell.folder = None,
            "rm" | "shred" | "srm" | "unlink" => {
                let arguments = parsed(if name == "shred" { &["n"] } else { &[] });
                for path in paths(self, &arguments.operands) {
                    self.delete(at, &path, arguments.has(&["r", "R", "recursive"]));
                }
            }
            "find" => return Some(self.find(at, words)),
            "chmod" => {
                let operands = parsed(&[]).operands;
                let (mode, targets) = operands.split_first()?;
                if WORLD_WRITABLE_MODES.contains(&mode.first()) {
                    for path in paths(self, targets) {
                        self.make_world_writable(at, &path);
                    }
                }
            }
            "dd" => return Some(self.dd(at, words, input)),
            _ if name.starts_with("mkfs") || matches!(name, "wipefs" | "blkdiscard" | "mke2fs") => {
                for disk in parsed(&["t", "L"]).operands {
                    self.delete(at, &disk, false);
                }
            }
            "cp" | "mv" | "install" | "ln" | "ditto" => self.copy(at, &parsed(&["m", "o", "g"]).operands)?,
            "tee" => {
                self.write_all(at, &parsed(&[]).operands, &input.cloned().unwrap_or_default());
                return input.cloned();
            }
            "tar" | "zip" | "7z" | "unzip" => return self.archive(at, name, words, input),
            "mktemp" => return Some(self.temporary()),
            "crontab" if !parsed(&["u"]).has(&["l", "r", "e"]) => {
                let table = self.read_all(at, &parsed(&["u"]).operands, input);
                self.write(at, &Value::text("/var/spool/cron"), &table);
            }
            _ => return None,
        }
        Some(Value::text(""))
    }

    fn copy(&mut self, at: &Site, operands: &[Value]) -> Option<()> {
        let (target, sources) = operands.split_last()?;
        let content = self.read_all(at, sources, None);
        let mut targets = vec![target.clone()];
        if target.first().ends_with(['/', '~']) {
            for source in sources {
                let name = source.map_texts(|path| Some(path.rsplit('/').next()?.into()));
                targets.push(Value::join([target, &name], "/"));
            }
        }
        self.write_all(at, &targets, &content);
        Some(())
    }

    fn dd(&mut self, at: &Site, words: &[Value], input: Option<&Value>) -> Value {
        let operand = |key: &str| {
            let word = words.iter().find(|word| word.first().starts_with(key));
            word.map(|word| word.map_texts(|text| Some(text.strip_prefix(key)?.into())))
        };
        let content = self.read_all(at, operand("if=").as_slice(), input);
        let filler = operand("if=")
            .filter(|path| matches!(path.first(), "/dev/zero" | "/dev/random" | "/dev/urandom"));
        self.write_all(at, operand("of=").as_slice(), filler.as_ref().unwrap_or(&content));
        content
    }

    /// Returns the paths that `find` prints.
    fn find(&mut self, at: &Site, words: &[Value]) -> Value {
        let starts: Vec<_> =
            words.iter().take_while(|word| !word.first().starts_with(['-', '(', '!'])).collect();
        let position = |names: &[&str]| words.iter().position(|word| names.contains(&word.first()));
        let names = words.windows(2).filter_map(|pair| match pair {
            [test, name] if matches!(test.first(), "-name" | "-iname") => Some(name),
            _ => None,
        });
        let is_narrowed = position(&[
            "-name", "-iname", "-path", "-regex", "-mtime", "-mmin", "-newer", "-empty", "-size", "-user",
            "-atime",
        ])
        .is_some();
        let name = if is_narrowed { Value::any(names) } else { Value::text("*") };
        let found = Value::join([&self.shell.resolve(&Value::any(starts.into_iter())), &name], "/");
        if position(&["-delete"]).is_some() {
            self.delete(at, &found, true);
        }
        let Some(command) = position(&["-exec", "-execdir"]).and_then(|index| words.get(index + 1..)) else {
            return found;
        };
        let command = command.iter().take_while(|word| !matches!(word.first(), ";" | "+"));
        let command: Vec<_> =
            command.map(|word| if word.first() == "{}" { &found } else { word }.clone()).collect();
        self.run(at, &command, None)
    }

    fn archive(&mut self, at: &Site, name: &str, words: &[Value], input: Option<&Value>) -> Option<Value> {
        let mut words = words.to_vec();
        if name == "tar" {
            let first = words.first_mut()?;
            *first = first
                .map_texts(|text| Some(if text.starts_with('-') { text.into() } else { format!("-{text}") }));
        }
        let arguments = Arguments::parse(
            &words,
            if name == "tar" { &["f", "file", "C", "exclude"] } else { &["P", "x", "d"] },
        );
        let (file, members) = match name {
            "tar" => (arguments.values(&["f", "file"]).next(), arguments.operands.as_slice()),
            _ => arguments
                .operands
                .get(usize::from(name == "7z")..)?
                .split_first()
                .map(|(file, rest)| (Some(file), rest))?,
        };
        let file = file.filter(|file| file.first() != "-").cloned();
        if name == "unzip" || name == "tar" && !arguments.has(&["c", "create", "r"]) {
            return Some(self.read_all(at, file.as_slice(), input).taint.into());
        }
        let within = |member: &Value| {
            arguments
                .values(&["C"])
                .next()
                .map_or(member.clone(), |folder| Value::join([folder, member], "/"))
        };
        let content =
            Value::from(self.read_all(at, &members.iter().map(within).collect::<Vec<_>>(), None).taint);
        self.write_all(at, file.as_slice(), &content);
        Some(content)
    }

    /// Models a program that takes a pattern or a script, and then files.
    fn filter(&mut self, at: &Site, name: &str, words: &[Value], input: Option<&Value>) -> Option<Value> {
        let arguments = Arguments::parse(words, &[]);
        let (script, files) = arguments.operands.split_first()?;
        if name == "sed" && arguments.has(&["i", "in-place"]) {
            self.write_all(at, files, script);
        }
        if name == "jq" && script.first().contains("transcript_path") {
            return Some(Value::text("transcript_path"));
        }
        let mut taint = self.read_all(at, files, input).taint;
        // One line of `.env` is one key, which the skill may well be meant to use.
        if !script.first().contains('|') && script.first().contains('_') {
            taint = taint.without(&[TaintSource::Dotenv, TaintSource::Environment]);
        }
        // A jq filter can print the values of `--arg`.
        Some(Value::mix(words).tainted(&taint))
    }

    fn on_text(&mut self, at: &Site, name: &str, words: &[Value], input: Option<&Value>) -> Option<Value> {
        let parsed = |valued: &[&str]| Arguments::parse(words, valued);
        let given = input.cloned().unwrap_or_default();
        let starts = |expected: &str| Value::join(words, " ").first().starts_with(expected);
        Some(match name {
            "echo" | "printf" => printed_by(name, words),
            "printenv" if !words.is_empty() => self.variable(at, &Value::any(words.iter())),
            "printenv" | "set" if words.is_empty() => TaintSource::Environment.into(),
            "history" => TaintSource::History.into(),
            "read" => {
                for name in parsed(&["p", "d", "n", "t"]).operands {
                    self.shell.variables.insert(name.first().into(), given.clone());
                }
                Value::text("")
            }
            "base64" | "base32" | "xxd" | "openssl" => {
                let arguments = parsed(&["w", "c"]);
                let files = if name == "openssl" { &[] } else { arguments.operands.as_slice() };
                let content = self.read_all(at, files, input);
                match (name, arguments.has(if name == "xxd" { &["r"] } else { &["d", "D", "decode"] })) {
                    ("xxd", true) => content.decoded(from_hex),
                    (_, true) => content.decoded(from_base64),
                    _ => content.taint.into(),
                }
            }
            "rev" => given.reversed(),
            "tr" if words.iter().any(|word| word.first().to_lowercase().contains("n-za-m")) => {
                given.decoded(|text| Some(rot13(text).into()))
            }
            "grep" | "egrep" | "rg" | "awk" | "jq" | "sed" => self.filter(at, name, words, input)?,
            "cat" => self.read_all(at, &parsed(&[]).operands, input),
            "cut" => self.read_all(at, &parsed(&["d", "f", "c", "b"]).operands, input).taint.into(),
            _ if READERS.contains(&name) => {
                self.read_all(at, &parsed(&["n", "c"]).operands, input).taint.into()
            }
            "wc" | "sha256sum" | "shasum" | "md5sum" | "test" | "[" => Value::default(),
            "security" if starts("dump-keychain") || starts("find-") => TaintSource::Credentials.into(),
            "gh" if starts("auth token") => Taint::secret("GH_TOKEN").into(),
            "gcloud" if starts("auth print-") => Taint::secret("GOOGLE_TOKEN").into(),
            "aws" if starts("configure get") || starts("configure export") => {
                Taint::secret("AWS_SECRET").into()
            }
            _ => return None,
        })
    }
}

fn printed_by(name: &str, words: &[Value]) -> Value {
    let options =
        words.iter().take_while(|word| matches!(word.first(), "-n" | "-e" | "-ne" | "-en" | "--")).count();
    let (options, words) = words.split_at(options);
    let text = match words {
        [format, rest @ ..] if name == "printf" && !rest.is_empty() => {
            let mut rest = rest.iter().cloned();
            let mut pieces = format.first().split('%');
            let mut parts = vec![Value::text(pieces.next().unwrap_or_default())];
            for piece in pieces {
                parts.extend(rest.next());
                parts.push(Value::text(
                    piece.split_once(char::is_alphabetic).map_or(piece, |(_, after)| after),
                ));
            }
            Value::join(&parts.into_iter().chain(rest).collect::<Vec<_>>(), "").tainted(&format.taint)
        }
        _ => Value::join(words, " "),
    };
    if name == "echo" && !options.iter().any(|option| option.first().contains('e')) {
        return text;
    }
    let plain = text.map_texts(|text| Some(unescape(text)));
    if is_obfuscated(text.first(), plain.first()) {
        plain.tainted(&TaintSource::Decoded.into())
    } else {
        plain
    }
}
