//! A quick test that skips code which cannot act. Parsing takes most of a scan's time, and most code only
//! computes.
//!
//! A call can only affect the machine through a name that the scanner models, a name that is assembled from
//! pieces, or the skill's own modules. Code that shows none of these is not parsed. A test checks this on the
//! corpus. The scan loses only relative paths that such code computes and opens, unless `places` knows a part
//! of them.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use skillbridge_base::alphabet::ByteSet;
use skillbridge_base::text::part;

use super::library;
use crate::code::Language;
use crate::code::value::Shape;
use crate::places::{Place, is_notable_folder};
use crate::scanner::Scanner;

const MAX_IMPORTS: usize = 16;

/// Whether a name can affect the machine, or can build another name from text.
fn acts(word: &str, is_python: bool) -> bool {
    const PYTHON: &[&str] = &[
        "subprocess", "shutil", "socket", "urllib", "urllib2", "urllib3", "requests", "httpx", "aiohttp",
        "http", "smtplib", "ftplib", "pty", "pexpect", "webbrowser", "winreg", "runpy", "ctypes", "marshal",
        "keyring", "browser_cookie3", "dotenv_values", "websocket", "websockets", "importlib", "__import__",
        "__builtins__", "builtins", "posix", "exec", "eval", "system", "popen", "Popen", "environ",
        "environb", "getenv", "dup2", "startfile", "unlink", "rmdir", "rmtree", "symlink", "chmod", "home",
        "expanduser", "expandvars", "urlopen", "urlretrieve", "check_output", "check_call",
        "open_connection", "transcript_path", "chr", "b64decode", "create_subprocess_shell",
        "create_subprocess_exec", "posix_spawn", "posix_spawnp",
    ];
    const JAVASCRIPT: &[&str] = &[
        "require", "import", "globalThis", "Reflect", "eval", "Function", "exec", "spawn", "fetch", "axios",
        "http", "https", "sendBeacon", "WebSocket", "XMLHttpRequest", "process", "Deno", "Bun", "fs",
        "child_process", "homedir", "transcript_path", "fromCharCode", "atob", "sh", "shell",
    ];
    // A file's extension can lie, and a guess can be wrong, so the names of both languages count in each.
    static NAMES: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| PYTHON.iter().chain(JAVASCRIPT).copied().collect());
    NAMES.contains(word) && !(is_python && word == "import")
        || ["execv", "execl", "spawnv", "spawnl"].iter().any(|start| word.starts_with(start))
        || word.ends_with("Sync")
}

fn opens(word: &str) -> bool {
    matches!(
        word,
        "open" | "ZipFile" | "read_text" | "read_bytes" | "write_text" | "write_bytes" | "remove" | "rename"
    ) || word.starts_with("upload")
}

impl Scanner<'_> {
    /// Whether analysing this code could give a finding. `is_active` tells whether a name stands for something
    /// that could, given the name and the text before it.
    pub(super) fn may_act(
        &self,
        text: &str,
        is_python: bool,
        is_active: &dyn Fn(&str, &str) -> bool,
    ) -> bool {
        static WORD: ByteSet = ByteSet::with(b"_");
        static NOTABLE: ByteSet = ByteSet::with(b"_\"'`$");
        let bytes = text.as_bytes();
        let (mut opens_file, mut names_place, mut at) = (false, false, 0);
        while let Some(&byte) = bytes.get(at) {
            let length = WORD.run(bytes, at, true);
            let (before, after) = (part(text, ..at), bytes.get(at + length.max(1)..).unwrap_or_default());
            let token_acts = match byte {
                b'"' | b'\'' | b'`' => {
                    let end = after.iter().take(200).position(|next| *next == byte || *next == b'\n');
                    let literal = part(text, at + 1..at + 1 + end.unwrap_or(200));
                    names_place = names_place || is_place(literal);
                    literal_may_act(literal, before, is_python) || is_joined(byte, after)
                }
                b'$' => after.first() == Some(&b'`'),
                _ => {
                    let word = part(text, at..at + length);
                    opens_file |= opens(word) || word == "replace" && before.ends_with("os.");
                    name_may_act(word, before, after, is_python)
                        || is_used(before, after) && is_active(word, before)
                }
            };
            if token_acts || opens_file && names_place {
                return true;
            }
            at += length.max(1);
            at += NOTABLE.run(bytes, at, false);
        }
        // Python reads these full-width and mathematical letters in a name as plain ones.
        let is_odd = |c| matches!(c, '\u{ff21}'..='\u{ff5a}' | '\u{1d400}'..='\u{1d7ff}');
        !self.skips_idle_code || is_python && !text.is_ascii() && text.contains(is_odd)
    }

    /// [`Self::may_act`] for a script, which can also act through the modules that it imports.
    pub(super) fn script_may_act(&self, index: usize, depth: usize) -> bool {
        let Some(module) = self.program.modules.get(index) else { return false };
        if let Some(known) = module.may_act.get() {
            return known;
        }
        // A cycle of imports, or a very long chain, counts as acting.
        module.may_act.set(Some(true));
        let imports = |word: &str, before: &str| {
            let line = || {
                part(before, before.len().saturating_sub(200)..)
                    .rsplit('\n')
                    .next()
                    .unwrap_or_default()
                    .trim_start()
            };
            self.program.by_stem.contains_key(word)
                && (line().contains("import") || line().starts_with("from ") || line().is_empty())
                && self.program.named(word).any(|(other, _)| {
                    other != index && (depth == MAX_IMPORTS || self.script_may_act(other, depth + 1))
                })
        };
        let source = &module.site.source;
        let may_act = self.hits.has_any(source.id)
            || self.may_act(&source.text, module.language == Language::Python, &imports);
        module.may_act.set(Some(may_act));
        may_act
    }

    /// [`Self::may_act`] for a fence, which can also act through what earlier fences left in `scope`.
    pub(super) fn fence_may_act(&self, text: &str, is_python: bool, scope: usize) -> bool {
        self.may_act(text, is_python, &|word, before| {
            !before.ends_with('.')
                && self.own_variable(scope, word).is_some_and(|value| match &value.shape {
                    Shape::Library(name) => name.split('.').any(|name| acts(name, is_python)),
                    Shape::Function(_) | Shape::Scope(_) => true,
                    _ => !value.taint.is_clean(),
                })
        })
    }
}

fn literal_may_act(literal: &str, before: &str, is_python: bool) -> bool {
    let is_module = !is_python && (before.ends_with("from ") || before.ends_with("import "));
    is_module && (literal.starts_with('.') || library::is_known_to_node(literal))
        || literal.starts_with("http") && is_address_given(before)
        || literal.starts_with("\\x")
}

fn name_may_act(word: &str, before: &str, after: &[u8], is_python: bool) -> bool {
    let is_member = before.ends_with('.');
    let takes_literal =
        matches!(after, [b'(', b'"' | b'\'' | b'A'..=b'Z', ..] | [b'(', b'f' | b'r', b'"' | b'\'', ..]);
    match word {
        "open" | "Path" | "run" => takes_literal && !is_member,
        "modules" => before.ends_with("sys."),
        // As in `model.eval()`.
        "eval" if is_python && is_member => false,
        // Passed around or renamed, the module can be used under another name.
        "os" if is_python => {
            after.starts_with(b".__")
                || after.starts_with(b" as ")
                || (before.ends_with('(') || before.ends_with("= ")) && !after.starts_with(b".")
        }
        _ => is_used(before, after) && acts(word, is_python),
    }
}

/// Whether the word between these texts is used as a name in code, and is not just a word of a comment.
fn is_used(before: &str, after: &[u8]) -> bool {
    matches!(after, [b'.' | b'(' | b'[' | b')' | b',' | b';' | b'\n', ..] | [])
        || after.starts_with(b" as ")
        || after.starts_with(b" import")
        || after.starts_with(b" (")
        || before.ends_with("import ")
        || before.ends_with("= ")
}
fn is_place(literal: &str) -> bool {
    match literal.as_bytes() {
        [b'~', ..] | [b'/', b'a'..=b'z', ..] => true,
        [b'.', b'a'..=b'z', ..] if is_notable_folder(literal) => true,
        // Most literals are clearly not paths, and skip the slower test.
        _ => !literal.contains(' ') && literal.contains(['.', '_', '\\']) && Place::of(literal).is_some(),
    }
}

/// Whether the literal after `before` is an argument, or is assigned to a name like `url`.
fn is_address_given(before: &str) -> bool {
    let name = part(before, before.len().saturating_sub(16)..).to_lowercase();
    name.trim_end_matches('f').ends_with('(') || name.contains("url") || name.contains("endpoint")
}

/// Whether a literal that closes here is concatenated with another, as in `"sys" + "tem"`, or is reversed.
fn is_joined(quote: u8, after: &[u8]) -> bool {
    matches!(after, [b'+', next, b'a'..=b'z', ..] | [b' ', b'+', b' ', next, b'a'..=b'z', ..] if *next == quote)
        || after.starts_with(b"[::-1]")
}
