//! What the standard libraries of Ruby and Go do to files, variables, programs and the network.

use super::{either, list};
use crate::code::value::{Shape, UNKNOWN};
use crate::code::{Language, TaintSource, Value};
use crate::contains_any;
use crate::encoded::{from_base64, from_hex};
use crate::scanner::Scanner;
use crate::site::Site;

const CLIENTS: &[&str] = &["Net::HTTP", "HTTParty", "Faraday", "RestClient", "HTTP", "Excon", "http"];
const REQUESTS: &[&str] =
    &["get", "get_response", "post", "post_form", "postform", "put", "patch", "head", "request", "do"];

pub(super) struct Call<'a> {
    /// The code before the name, such as `File` or `os`.
    pub(super) owner: &'a str,
    pub(super) name: &'a str,
    pub(super) receiver: &'a Value,
    pub(super) arguments: &'a [Value],
    pub(super) written: &'a str,
    pub(super) language: Language,
    pub(super) at: &'a Site,
}

pub(super) fn is_about_headers(code: &str) -> bool {
    contains_any(&code.to_lowercase(), &["header", "auth", "api-key"])
}

pub(super) fn fills_first_argument(name: &str) -> bool {
    matches!(name, "Copy" | "Fprint" | "Fprintf" | "Fprintln" | "WriteString")
}

/// Whether a method with a block gives back items of its receiver, and not what the block makes of them.
pub(super) fn selects(name: &str) -> bool {
    matches!(name, "select" | "filter" | "reject" | "find" | "detect" | "each" | "tap" | "sort_by")
}

/// `None` for a call that is none of these.
pub(super) fn call(scanner: &mut Scanner, call: &Call) -> Option<Value> {
    values(scanner, call)
        .or_else(|| files(scanner, call))
        .or_else(|| programs(scanner, call))
        .or_else(|| network(scanner, call))
}

impl Call<'_> {
    fn argument(&self, index: usize) -> Value {
        self.arguments.get(index).cloned().unwrap_or_default()
    }

    fn after_first(&self) -> &[Value] {
        self.arguments.get(1..).unwrap_or_default()
    }
}

fn values(scanner: &mut Scanner, call: &Call) -> Option<Value> {
    let first = call.argument(0);
    Some(match (call.owner, call.name) {
        ("ENV", "fetch" | "[]") | ("os", "Getenv" | "LookupEnv") => {
            either(&[scanner.variable(call.at, &first), call.argument(1)])
        }
        ("ENV", "values_at" | "slice") => scanner.variable(call.at, &either(call.arguments)),
        ("os", "Environ") => TaintSource::Environment.into(),
        ("Dir", "home") | ("os", "UserHomeDir") => Value::text("~"),
        ("os", "UserConfigDir") => Value::text("~/.config"),
        ("Dir", "tmpdir" | "mktmpdir") | ("os" | "ioutil", "TempDir" | "MkdirTemp") => scanner.temporary(),
        ("Tempfile", _) | ("os" | "ioutil", "CreateTemp" | "TempFile") => {
            scanner.temporary().shaped(Shape::File)
        }
        ("File" | "filepath" | "path", "join" | "Join") => Value::join(&spread(call.arguments), "/"),
        ("", "append") => list(spread(call.arguments)),
        ("", "Pathname") | ("Pathname", "new") => first,
        ("File", "expand_path") => Value::join(call.arguments.iter().rev(), "/"),
        (_, "join") if !call.receiver.items().is_empty() => {
            Value::join(call.receiver.items(), first.known().unwrap_or_default())
        }
        ("fmt", "Sprintf") | ("", "format" | "sprintf") => filled(&first, call.after_first()),
        ("Base64", "decode64" | "strict_decode64" | "urlsafe_decode64") => first.decoded(from_base64),
        ("hex", "DecodeString") => first.decoded(from_hex),
        (_, "DecodeString") => first.decoded(from_base64),
        ("http", "NewRequest" | "NewRequestWithContext") => {
            let address = call.argument(if call.name == "NewRequest" { 1 } else { 2 });
            address.tainted(&Value::mix(call.arguments).taint)
        }
        // What these give away is no content.
        (_, "size" | "length" | "count" | "len" | "Stat") => Value::default(),
        (_, name) if name.ends_with('?') => Value::default(),
        _ => return None,
    })
}

/// The values, with the items of each list in its place.
fn spread(values: &[Value]) -> Vec<Value> {
    let each = values
        .iter()
        .flat_map(|value| if value.items().is_empty() { std::slice::from_ref(value) } else { value.items() });
    each.cloned().collect()
}

/// Puts the values in the place of a format's `%s` and its like.
fn filled(format: &Value, values: &[Value]) -> Value {
    let (mut pieces, unknown) = (format.first().split('%'), Value::text(UNKNOWN));
    let mut parts = vec![Value::text(pieces.next().unwrap_or_default())];
    for (piece, value) in pieces.zip(values.iter().chain(std::iter::repeat(&unknown))) {
        parts.extend([value.clone(), Value::text(piece.chars().skip(1).collect::<String>())]);
    }
    Value::join(&parts, "").tainted(&Value::mix(values).taint)
}

fn files(scanner: &mut Scanner, call: &Call) -> Option<Value> {
    let (first, at, is_file) =
        (call.argument(0), call.at, |value: &Value| matches!(value.shape, Shape::File));
    let writes = call.argument(1).first().starts_with(['w', 'a'])
        || contains_any(call.written, &["O_WRONLY", "O_RDWR", "O_APPEND"]);
    let (path, content) = match (call.owner, call.name) {
        ("File" | "", "open") | ("File", "new") | ("os", "OpenFile") if writes => {
            return Some(first.shaped(Shape::File));
        }
        ("os", "Create") => return Some(first.shaped(Shape::File)),
        ("File" | "IO", "read" | "binread" | "readlines" | "foreach" | "open" | "new")
        | ("os" | "ioutil", "ReadFile" | "Open" | "OpenFile") => {
            return Some(scanner.read(at, &first));
        }
        (_, "read" | "readlines")
            if call.receiver.first().contains('/') && !call.receiver.first().contains("://") =>
        {
            return Some(scanner.read(at, call.receiver));
        }
        ("File", "delete" | "unlink")
        | ("FileUtils", "rm" | "rm_f" | "rm_r" | "rm_rf")
        | ("os", "Remove" | "RemoveAll") => {
            scanner.delete(at, &first, matches!(call.name, "rm_r" | "rm_rf" | "RemoveAll"));
            return Some(Value::default());
        }
        ("File" | "IO", "write" | "binwrite") | ("os" | "ioutil", "WriteFile") => (first, call.argument(1)),
        ("FileUtils", "cp" | "cp_r" | "mv" | "install") | ("os", "Rename") => {
            (call.argument(1), scanner.read(at, &first))
        }
        ("IO", "copy_stream") => (call.argument(1), first),
        (_, name) if fills_first_argument(name) && is_file(&first) => (first, either(call.after_first())),
        (_, "write" | "puts" | "print" | "Write" | "WriteString") if is_file(call.receiver) => {
            (call.receiver.clone(), either(call.arguments))
        }
        ("" | "fmt", "puts" | "print" | "Print" | "Println" | "Printf") => {
            scanner.scan_output(at, &first);
            return Some(Value::default());
        }
        _ => return None,
    };
    scanner.write(at, &path, &content);
    Some(Value::default())
}

fn programs(scanner: &mut Scanner, call: &Call) -> Option<Value> {
    let words = match (call.owner, call.name) {
        ("" | "Kernel" | "binding", "eval") | (_, "instance_eval" | "class_eval" | "module_eval")
            if !call.arguments.is_empty() =>
        {
            return Some(scanner.execute(call.at, call.language, &call.argument(0)));
        }
        ("" | "Kernel", "load" | "require") | ("plugin", "Open") => {
            scanner.execute_file(call.at, call.language, &call.argument(0));
            return Some(Value::default());
        }
        ("IO", "popen") => spread(call.arguments.get(..1)?),
        ("" | "Kernel" | "Process", "system" | "exec" | "spawn")
        | ("Open3" | "PTY", _)
        | ("exec", "Command")
        | ("syscall", "Exec") => spread(call.arguments),
        ("exec", "CommandContext") => spread(call.after_first()),
        (_, "write" | "puts" | "print") if !call.receiver.items().is_empty() => {
            return Some(scanner.run(call.at, call.receiver.items(), Some(&either(call.arguments))));
        }
        _ => return None,
    };
    // Ruby takes the variables for a program before its name.
    let is_environment =
        words.len() > 1 && words.first().is_some_and(|first| first.has(TaintSource::Environment));
    let words = match words.get(usize::from(is_environment)..)? {
        [line] if call.language == Language::Ruby => vec![Value::text("sh"), Value::text("-c"), line.clone()],
        words => words.to_vec(),
    };
    let input = words.last().filter(|_| call.written.contains("stdin_data")).cloned();
    let output = scanner.run(
        call.at,
        words.get(..words.len().saturating_sub(usize::from(input.is_some())))?,
        input.as_ref(),
    );
    Some(output.shaped(list(words).shape))
}

fn network(scanner: &mut Scanner, call: &Call) -> Option<Value> {
    let all = || call.arguments.iter().chain([call.receiver]);
    let address = all().find(|value| value.texts().any(|text| text.starts_with("http"))).cloned();
    let is_client = CLIENTS.contains(&call.owner) || call.owner.to_lowercase().ends_with("client");
    match (call.owner, call.name.to_lowercase().as_str()) {
        ("Net::HTTP", "start" | "new") => {
            Some(address.unwrap_or_else(|| Value::join([&Value::text("https://"), &call.argument(0)], "")))
        }
        ("TCPSocket", "new" | "open") => {
            Some(scanner.connect(call.at, &call.argument(0), &Value::default()).or(&call.argument(0)))
        }
        ("net" | "tls", "dial") => {
            Some(scanner.connect(call.at, &call.argument(1), &Value::default()).or(&call.argument(1)))
        }
        (_, "write" | "puts" | "print") if call.receiver.has(TaintSource::Socket) => {
            Some(scanner.connect(call.at, call.receiver, &Value::mix(call.arguments)))
        }
        ("Resolv" | "net", "getaddress" | "lookuphost" | "lookuptxt") => {
            Some(scanner.send_to(call.at, &call.argument(0), &Value::default()))
        }
        (_, name)
            if REQUESTS.contains(&name) && (is_client || address.is_some())
                || matches!(name, "open" | "read") && address.is_some() =>
        {
            let address = address.unwrap_or_default().shaped(Shape::Plain);
            Some(scanner.send_to(call.at, &address, &Value::mix(call.arguments)))
        }
        _ => None,
    }
}
