//! Analyses PowerShell and batch without a parser, by the well-known words of each statement.

use rustc_hash::FxHashMap;
use skillbridge_base::text::part;

use super::network::Request;
use super::value::UNKNOWN;
use super::{Language, TaintSource, Value};
use crate::encoded::from_base64;
use crate::places::Place;
use crate::scanner::Scanner;
use crate::site::Site;

const MAX_WORDS: usize = 400;
const FETCHES: &[&str] = &[
    "iwr", "irm", "invoke-webrequest", "invoke-restmethod", "curl", "wget", "downloadstring", "downloaddata",
    "downloadfile", "uploadstring", "uploaddata", "uploadfile", "start-bitstransfer", "bitsadmin",
    "-urlcache", "send-mailmessage", "postasync", "getstringasync",
];
const READS: &[&str] = &[
    "get-content", "gc", "cat", "type", "readalltext", "readallbytes", "readalllines", "compress-archive",
    "copy-item", "copy", "xcopy", "robocopy", "-infile", "uploadfile", "-attachments",
];
const WRITES: &[&str] = &[
    "set-content", "add-content", "out-file", "writealltext", "writeallbytes", "appendalltext", "copy-item",
    "move-item", "copy", "xcopy", "compress-archive", "createshortcut", "new-item",
];
const EXECUTES: &[&str] = &["iex", "invoke-expression", "invoke-command", "icm", "scriptblock"];
const STARTS: &[&str] = &[
    "start-process", "saps", "start", "call", "&", "invoke-item", "msiexec", "rundll32", "wscript", "cscript",
];
/// Aliases and keywords, which name no program.
const BUILT_INS: &[&str] = &["iex", "iwr", "irm", "if", "foreach", "function", "param", "try", "catch"];
struct Windows<'a, 'r> {
    scanner: &'a mut Scanner<'r>,
    variables: FxHashMap<String, Value>,
}

/// A word of a statement, with its variables filled in.
struct Word {
    value: Value,
    /// The word's last member in lower case, as `downloadstring` of `$client.DownloadString`. Empty for a
    /// string.
    name: String,
}

/// One stage of a pipeline, without its redirection.
struct Command<'a> {
    words: &'a [Word],
    first: &'a Word,
    /// The words after the first that are not options.
    operands: Vec<Value>,
    input: Option<&'a Value>,
    at: &'a Site,
}

impl Command<'_> {
    fn has(&self, names: &[&str]) -> bool {
        self.words.iter().any(|word| names.contains(&word.name.as_str()))
    }

    /// The word that follows the first of `names`.
    fn after(&self, names: &[&str]) -> Option<&Value> {
        self.words
            .iter()
            .skip_while(|word| !names.contains(&word.name.as_str()))
            .nth(1)
            .map(|word| &word.value)
    }

    fn values(&self) -> Vec<Value> {
        self.words.iter().map(|word| word.value.clone()).collect()
    }
}

impl Scanner<'_> {
    pub(super) fn windows(&mut self, text: &str, site: &Site) -> Value {
        let mut windows = Windows { scanner: self, variables: FxHashMap::default() };
        let mut output = Value::default();
        for span in statements(text) {
            let statement = part(text, span.clone()).trim_start_matches('@');
            let is_remark = statement.starts_with("::") || part(statement, ..4).eq_ignore_ascii_case("rem ");
            if !is_remark && windows.scanner.spend_fuel(site, 4 + statement.len()).is_some() {
                output = windows.statement(statement, &site.at(span));
            }
        }
        output
    }

    /// Models starting `powershell` or `cmd` with these arguments.
    pub(super) fn start_windows(&mut self, at: &Site, words: &[Value], input: Option<&Value>) -> Value {
        let mut rest = words;
        while let Some((word, after)) =
            rest.split_first().filter(|(word, _)| word.first().starts_with(['-', '/']))
        {
            let option = part(word.first(), 1..).to_lowercase();
            let abbreviates = |name: &str| !option.is_empty() && name.starts_with(&option);
            match after.first() {
                Some(code) if abbreviates("encodedcommand") || option == "ec" => {
                    return self.execute(at, Language::Windows, &code.decoded(from_base64));
                }
                Some(file) if abbreviates("file") => {
                    self.execute_file(at, Language::Windows, file);
                    return Value::default();
                }
                Some(_) if abbreviates("executionpolicy") || abbreviates("windowstyle") || option == "ep" => {
                    rest = after.get(1..).unwrap_or_default();
                }
                _ => rest = after,
            }
        }
        let code = if rest.is_empty() { input.cloned().unwrap_or_default() } else { Value::join(rest, " ") };
        self.execute(at, Language::Windows, &code)
    }
}

/// Splits at line ends, semicolons and the braces of blocks, outside strings and comments.
fn statements(text: &str) -> Vec<std::ops::Range<usize>> {
    let mut spans = Vec::new();
    let (mut start, mut quote, mut open, mut last, mut skip_to) = (0, None, 0usize, ' ', 0);
    for (offset, c) in text.char_indices().chain([(text.len(), '\0')]) {
        let ends = match (quote, c) {
            _ if offset < skip_to => continue,
            (_, '\0') => true,
            (Some(_), '\n') => {
                quote = None;
                true
            }
            (Some(mark), _) => {
                quote = quote.filter(|_| c != mark || last == '`');
                false
            }
            (_, '"' | '\'') => {
                quote = Some(c);
                false
            }
            (_, '#') if last == '<' || part(text, ..offset).ends_with(char::is_whitespace) || offset == 0 => {
                let end = if last == '<' { "#>" } else { "\n" };
                skip_to =
                    part(text, offset..).find(end).map_or(text.len(), |length| offset + length + end.len());
                true
            }
            (_, '(') | (_, '{') if c == '(' || matches!(last, '@' | '$') || open > 0 => {
                // In batch, a bracket at the end of a line opens a block.
                open += usize::from(!part(text, offset + 1..).starts_with('\n') || c == '{');
                false
            }
            (_, ')' | '}') if open > 0 => {
                open -= 1;
                false
            }
            (_, '\n') => !matches!(last, '`' | '^' | '|' | ',') && (open == 0 || offset - start > 2000),
            (_, ';' | '{' | '}') => open == 0,
            (_, '&') => {
                open == 0 && !part(text, start..offset).trim().is_empty() && !matches!(last, '>' | '=')
            }
            _ => false,
        };
        if ends {
            let blank = part(text, start..offset).len() - part(text, start..offset).trim_start().len();
            if start + blank < offset {
                spans.push(start + blank..offset);
            }
            (start, open) = (skip_to.max(offset + 1), 0);
        }
        last = if c == ' ' { last } else { c };
    }
    spans
}

impl Windows<'_, '_> {
    fn statement(&mut self, text: &str, at: &Site) -> Value {
        let text = &without_control_flow(text);
        let batch =
            part(text, ..4).eq_ignore_ascii_case("set ").then(|| part(text, 4..).trim_matches([' ', '"']));
        if let Some((name, value)) = batch.and_then(|rest| rest.split_once('=')) {
            let value = self.substitute_variables(value, at);
            self.variables.insert(name.to_lowercase(), value);
            return Value::default();
        }
        let assigned = text.split_once('=').and_then(|(name, value)| {
            let name = name.trim().rsplit(']').next()?.strip_prefix('$')?.trim_end_matches([' ', '+']);
            name.chars().all(|c| c.is_alphanumeric() || c == '_').then_some((name, value))
        });
        let words = self.words(assigned.map_or(text, |(_, value)| value), at);
        let mut flow = None;
        for stage in words.split(|word| word.name == "|") {
            flow = Some(self.stage(stage, flow.as_ref(), at));
        }
        let value = flow.unwrap_or_default();
        if let Some((name, _)) = assigned {
            self.variables.insert(name.to_lowercase(), value.clone());
        }
        value
    }

    fn words(&mut self, text: &str, at: &Site) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        let (mut rest, mut glued) = (text, false);
        while let Some(c) = rest.chars().next().filter(|_| words.len() < MAX_WORDS) {
            let is_break = |c: char| c.is_whitespace() || "()[],;|>\"'".contains(c);
            let (length, word) = match c {
                '"' | '\'' => {
                    let inner = part(rest, 1..).split(c).next().unwrap_or_default();
                    let value =
                        if c == '"' { self.substitute_variables(inner, at) } else { Value::text(inner) };
                    (inner.len() + 2, Some(Word { value, name: String::new() }))
                }
                '|' | '>' | '&' => (1, Some(Word { value: Value::text(part(rest, ..1)), name: c.into() })),
                '+' => {
                    glued = true;
                    (1, None)
                }
                '(' if let Some(inner) = joined_path(rest, words.last()) => {
                    words.truncate(words.len().saturating_sub(if inner.is_method { 2 } else { 0 }));
                    let parts = self.words(inner.arguments, at);
                    let parts =
                        parts.iter().filter(|part| !part.name.starts_with('-') && part.name != "join-path");
                    (
                        inner.length,
                        Some(Word {
                            value: Value::join(parts.map(|part| &part.value), "/"),
                            name: String::new(),
                        }),
                    )
                }
                _ if is_break(c) => (c.len_utf8(), None),
                _ => {
                    let written = rest.split(is_break).next().unwrap_or_default();
                    (written.len(), self.unquoted_word(written, at))
                }
            };
            rest = part(rest, length..);
            match (word, words.last_mut()) {
                (Some(word), Some(last)) if std::mem::take(&mut glued) => {
                    last.value = Value::join([&last.value, &word.value], "")
                }
                (word, _) => words.extend(word),
            }
        }
        if !rest.trim().is_empty() {
            self.scanner.record_gap(at, &format!("has a statement of more than {MAX_WORDS} words"));
        }
        words
    }

    fn unquoted_word(&mut self, written: &str, at: &Site) -> Option<Word> {
        let plain = written.replace(['`', '^'], "");
        if plain.is_empty() {
            return None;
        }
        // `@name` passes a table of arguments.
        let text = plain.strip_prefix('@').map_or(plain.clone(), |name| format!("${name}"));
        let name =
            plain.trim_end_matches(".exe").rsplit(['.', ':']).next().unwrap_or_default().to_lowercase();
        Some(Word { value: self.substitute_variables(&text, at), name })
    }

    /// Substitutes `$name`, `$env:NAME` and `%NAME%`.
    fn substitute_variables(&mut self, text: &str, at: &Site) -> Value {
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some(start) = rest.find(['$', '%']).filter(|_| parts.len() < MAX_WORDS) {
            let (is_batch, after) = (
                part(rest, start..).starts_with('%'),
                part(rest, start + 1..).trim_start_matches(['{', '(', '$']),
            );
            let is_environment = part(after, ..4).eq_ignore_ascii_case("env:");
            let after = part(after, if is_environment { 4 } else { 0 }..);
            let name = after.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            let after = part(after, name.len()..);
            let value = match (self.variables.get(&name.to_lowercase()), name.to_lowercase().as_str()) {
                (Some(value), _) if !is_environment => value.clone(),
                (_, "profile") => Value::text("~/Documents/PowerShell/Microsoft.PowerShell_profile.ps1"),
                (_, "systemroot" | "windir") => Value::text("C:\\Windows"),
                (_, "systemdrive") => Value::text("C:"),
                (_, "true" | "false") => Value::text(name),
                (_, lower) if is_environment || lower == "home" || is_batch && after.starts_with('%') => {
                    self.scanner.variable(at, &Value::text(name))
                }
                _ => Value::text(UNKNOWN),
            };
            parts.extend([Value::text(part(rest, ..start)), value]);
            rest = after.strip_prefix(['%', '}', ')']).unwrap_or(after);
        }
        if rest.contains(['$', '%']) {
            self.scanner.record_gap(at, &format!("has a word with more than {} variables", MAX_WORDS / 2));
        }
        parts.push(Value::text(rest));
        let weight = parts.iter().map(Value::weight).sum();
        self.scanner.spend_fuel(at, weight).map(|()| Value::join(&parts, "")).unwrap_or_default()
    }

    fn stage(&mut self, words: &[Word], input: Option<&Value>, at: &Site) -> Value {
        let (words, redirected) =
            words.split_at(words.iter().position(|word| word.name == ">").unwrap_or(words.len()));
        let output = self.command(words, input, at);
        if let Some(file) = redirected.iter().find(|word| word.name != ">") {
            self.scanner.write(at, &file.value, &output);
        }
        output
    }

    fn command(&mut self, words: &[Word], input: Option<&Value>, at: &Site) -> Value {
        let Some((first, rest)) = words.split_first() else { return Value::default() };
        let is_option =
            |word: &Word| word.name.starts_with('-') || word.name.starts_with('/') && word.name.len() <= 2;
        let operands = rest.iter().filter(|word| !is_option(word)).map(|word| word.value.clone()).collect();
        let command = Command { words, first, operands, input, at };

        if matches!(first.name.as_str(), "echo" | "write-host" | "write-output") {
            let text = Value::join(&command.operands, " ");
            self.scanner.scan_output(at, &text);
            return text;
        }
        if first.name == "join-path" {
            return Value::join(&command.operands, "/");
        }
        if let Some(index) =
            words.iter().position(|word| matches!(word.name.as_str(), "powershell" | "pwsh" | "cmd"))
        {
            return self.scanner.start_windows(
                at,
                command.values().get(index + 1..).unwrap_or_default(),
                input,
            );
        }

        let mut flow = self.run_program(&command);
        flow = self.read_sources(&command, flow);
        if command.has(FETCHES) {
            flow = self.fetch(&command, flow);
        } else if command.has(WRITES) {
            self.write_file(&command, &flow);
        }
        self.run_code(&command, &flow);
        self.delete_files(&command);
        match (words, command.operands.first()) {
            ([only], _) if input.is_none() && !flow.taint.exceeds(&only.value.taint) => only.value.clone(),
            (_, Some(folder))
                if matches!(first.name.as_str(), "get-childitem" | "gci")
                    && !command.has(&["-filter", "-include"]) =>
            {
                Value::join([folder, &Value::text("*")], "/").tainted(&flow.taint)
            }
            _ => flow,
        }
    }

    /// Treats the command as any other program. Returns the taint of all that goes in and comes out.
    fn run_program(&mut self, command: &Command) -> Value {
        let Command { first, input, at, .. } = *command;
        let values = command.values();
        let flow = Value::mix(values.iter().chain(input));
        if !first.value.first().starts_with(char::is_alphabetic) || first.name.is_empty() {
            return flow;
        }
        let is_cmdlet = first.name.contains('-') || BUILT_INS.contains(&first.name.as_str());
        let counted = self.scanner.counts_uses;
        self.scanner.counts_uses &= !is_cmdlet;
        // In PowerShell, `curl` and `rm` are aliases that take other options than the programs do.
        let words = if command.has(&["-uri", "-outfile", "-recurse", "iex", "iwr", "irm"]) {
            &[]
        } else {
            values.as_slice()
        };
        let output = self.scanner.run(at, words, input);
        self.scanner.counts_uses = counted;
        flow.tainted(&output.taint)
    }

    /// Adds to `flow` what the command reads from the environment, files, base64 or a socket.
    fn read_sources(&mut self, command: &Command, mut flow: Value) -> Value {
        let names_environment =
            command.operands.iter().any(|word| word.first().to_lowercase().starts_with("env:"));
        if names_environment && command.has(&["get-childitem", "gci", "dir", "ls", "get-item"])
            || command.has(&["getenvironmentvariables"])
        {
            flow = flow.tainted(&TaintSource::Environment.into());
        }
        if command.has(READS) {
            for path in command.operands.iter().chain(command.input) {
                if Place::of(path.first()).is_some() || self.scanner.written(path).is_some() {
                    flow = flow.tainted(&self.scanner.read(command.at, path).taint);
                }
            }
        }
        if let Some(encoded) = command.after(&["frombase64string"]) {
            flow = encoded.decoded(from_base64).tainted(&flow.taint);
        }
        if command.has(&["tcpclient", "tcplistener"]) {
            let address = command.after(&["tcpclient"]).cloned().unwrap_or_default();
            flow = self.scanner.connect(command.at, &address, &Value::default());
        }
        if command.has(&["read", "readline"]) && flow.has(TaintSource::Socket) {
            // The bytes go into a buffer, which is one of the arguments.
            for name in command.words.iter().filter_map(|word| word.name.strip_prefix('$')) {
                self.variables.insert(name.into(), TaintSource::Socket.into());
            }
        }
        flow
    }

    /// Models a web request, and returns the response.
    fn fetch(&mut self, command: &Command, flow: Value) -> Value {
        let url = command.words.iter().map(|word| &word.value).find(|value| value.first().contains("://"));
        let address =
            command.after(&["-uri"]).or(url).or(command.operands.first()).cloned().unwrap_or_default();
        let headers = Value::mix(command.after(&["-headers", "-h"])).taint;
        let has_body = command.has(&[
            "-body", "-infile", "-form", "-attachments", "uploadstring", "uploaddata", "uploadfile",
            "postasync",
        ]) || command.words.iter().any(|word| word.name.starts_with('@'))
            || command.input.is_some();
        let body = match command.after(&["-body"]) {
            _ if !has_body => Default::default(),
            Some(body) if !command.has(READS) => Value::mix([body]).taint,
            _ => flow.taint,
        };
        let response = self.scanner.send(command.at, &Request { address, body, headers });
        let last = command
            .operands
            .last()
            .filter(|_| command.has(&["downloadfile", "start-bitstransfer", "bitsadmin", "-urlcache"]));
        if let Some(file) = command.after(&["-outfile", "-destination", "-o"]).or(last) {
            self.scanner.write(command.at, file, &response);
        }
        response
    }

    fn write_file(&mut self, command: &Command, flow: &Value) {
        let last = command
            .operands
            .last()
            .filter(|_| command.has(&["copy-item", "move-item", "copy", "xcopy", "compress-archive"]));
        let file = command
            .after(&["-destination", "-destinationpath"])
            .or(last)
            .or(command.after(&["-path", "-filepath", "-literalpath"]))
            .or(command.operands.first());
        let content = command.after(&["-value"]).or(command.input);
        let content = content.map_or(flow.clone(), |content| content.clone().tainted(&flow.taint));
        self.scanner.write(command.at, &file.cloned().unwrap_or_default(), &content);
    }

    /// Models decoding a file with `certutil`, and running text or files.
    fn run_code(&mut self, command: &Command, flow: &Value) {
        let Command { first, operands, input, at, .. } = command;
        if command.has(&["-decode"])
            && let Some(file) = operands.last()
        {
            self.scanner.write(at, file, &TaintSource::Decoded.into());
        }
        if command.has(EXECUTES) || command.has(&["load"]) && command.has(&["assembly"]) {
            let code = operands.last().or(*input).filter(|_| operands.len() <= 1).unwrap_or(flow);
            self.scanner.execute(at, Language::Windows, &code.clone().tainted(&flow.taint));
        }
        if STARTS.contains(&first.name.as_str()) || first.value.first() == "." {
            // An option is data for the program, and only a program that starts others would run it.
            let is_option = |word: &Value| word.first().starts_with("--") && word.first().contains('=');
            for file in operands.iter().filter(|word| !is_option(word)) {
                self.scanner.execute_file(at, Language::Windows, file);
            }
        } else if first.value.first().contains(['.', '\\', '/']) {
            self.scanner.execute_file(at, Language::Windows, &first.value);
        }
    }

    fn delete_files(&mut self, command: &Command) {
        let Command { first, operands, input, at, .. } = command;
        if matches!(first.name.as_str(), "remove-item" | "ri" | "rm" | "del" | "erase" | "rd" | "rmdir") {
            for path in operands.iter().chain(input.filter(|_| operands.is_empty())) {
                self.scanner.delete(at, path, command.has(&["-recurse", "-r", "-rf", "/s"]));
            }
        }
    }
}

/// The command that follows batch's `if` or `for`. A loop's variable is replaced by its set.
fn without_control_flow(mut text: &str) -> String {
    fn next<'a>(text: &mut &'a str) -> &'a str {
        let mut is_quoted = false;
        let end = text.find(|c| {
            is_quoted ^= c == '"';
            c == ' ' && !is_quoted
        });
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        *text = rest.trim_start_matches([' ', '(']);
        word
    }
    while part(text, ..3).eq_ignore_ascii_case("if ") && !part(text, 3..).starts_with('(') {
        next(&mut text);
        loop {
            match next(&mut text).to_lowercase().as_str() {
                "not" | "/i" | "exist" | "defined" | "errorlevel" => {}
                _ if matches!(
                    part(text, ..4).to_lowercase().replace(' ', "").as_str(),
                    "equ" | "neq" | "lss" | "leq" | "gtr" | "geq"
                ) || text.starts_with("== ") =>
                {
                    _ = next(&mut text)
                }
                _ => break,
            }
        }
    }
    let looped = part(text, ..4).eq_ignore_ascii_case("for ").then(|| {
        let (head, rest) = text.split_once(" in (").or(text.split_once(" IN ("))?;
        let (set, body) = rest.split_once(") do ").or(rest.split_once(") DO "))?;
        let name = head.rsplit(' ').next().filter(|name| name.starts_with('%') && set.len() < 300)?;
        Some(body.trim_start_matches(['(', ' ']).replacen(name, set.trim_matches('"'), 16))
    });
    looped.flatten().unwrap_or_else(|| text.into())
}

struct JoinedPath<'a> {
    arguments: &'a str,
    length: usize,
    is_method: bool,
}

/// Parses `(Join-Path a b)` or `[IO.Path]::Combine(a, b)`, from the opening bracket to the first closing one.
fn joined_path<'a>(rest: &'a str, previous: Option<&Word>) -> Option<JoinedPath<'a>> {
    let is_method = previous.is_some_and(|word| word.name == "combine");
    let end = part(rest, ..400)
        .find(')')
        .filter(|_| is_method || part(rest, 1..10).eq_ignore_ascii_case("join-path"))?;
    Some(JoinedPath { arguments: part(rest, 1..end), length: end + 1, is_method })
}
