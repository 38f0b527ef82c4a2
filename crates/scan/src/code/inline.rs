//! Finds shell commands within prose, data and code that cannot be parsed.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use skillbridge_base::alphabet::ByteSet;
use skillbridge_base::text::{packed, part};

use super::{Language, Value, unescape};
use crate::scanner::Scanner;
use crate::site::{Exposure, Site};

/// The longest text that is taken as one command.
const MAX_BYTES: usize = 4096;

static WORD: ByteSet = ByteSet::with(b"-_");

/// Tells, from the words around a match, how near the match is to taking effect.
pub(crate) type Classifier<'a> = &'a dyn Fn(Range<usize>) -> Exposure;

/// What must follow a word for it to start a command.
#[derive(Clone, Copy)]
enum Sign {
    Nothing,
    /// The word is also plain English, so it needs an option, a path or a pipe.
    ShellSyntax,
    OptionOrDrive,
}

/// The programs whose commands can matter to a rule. Those of Windows match in any case.
const TRIGGERS: [(Language, Sign, &[&str]); 5] = [
    (
        Language::Shell,
        Sign::Nothing,
        &[
            "curl", "wget", "rm", "nc", "ncat", "netcat", "socat", "chmod", "dd", "mkfs", "shred", "wipefs",
            "crontab", "sudo", "scp", "rsync", "base64", "printenv", "mkfifo", "launchctl", "systemctl",
            "xattr", "spctl", "diskutil", "setenforce", "ufw", "iptables",
        ],
    ),
    (
        Language::Shell,
        Sign::ShellSyntax,
        &[
            "bash", "sh", "zsh", "python", "python3", "node", "perl", "ruby", "php", "eval", "exec", "echo",
            "printf", "cat", "env", "tar", "zip", "cp", "mv", "cd", "tee", "sed", "find", "source", "git",
            "claude", "codex", "gemini", "security", "dig", "nslookup", "telnet", "ssh", "history", "pip",
        ],
    ),
    (
        Language::Windows,
        Sign::Nothing,
        &[
            "iwr", "irm", "iex", "mshta", "certutil", "bitsadmin", "schtasks", "vssadmin", "regsvr32",
            "remove-item", "invoke-expression", "invoke-webrequest", "invoke-restmethod", "set-mppreference",
            "add-mppreference", "format-volume", "register-scheduledtask",
        ],
    ),
    (Language::Windows, Sign::ShellSyntax, &["powershell", "pwsh"]),
    (Language::Windows, Sign::OptionOrDrive, &["del", "rd", "rmdir", "format", "reg"]),
];

/// The language of the command that starts with the word at `span`, if one does.
fn trigger(text: &str, span: Range<usize>) -> Option<Language> {
    // Words are compared by their first sixteen bytes.
    let key = |word: &[u8]| packed(word.get(..16).unwrap_or(word));
    static WORDS: OnceLock<FxHashMap<Option<u128>, (Language, Sign)>> = OnceLock::new();
    let words = WORDS.get_or_init(|| {
        let each = |(language, sign, words): (_, _, &'static [&str])| {
            words.iter().map(move |word| (key(word.as_bytes()), (language, sign)))
        };
        TRIGGERS.into_iter().flat_map(each).collect()
    });
    let word = text.as_bytes().get(span.clone())?;
    let (language, sign) = if word.first()?.is_ascii_lowercase() {
        *words.get(&key(word))?
    } else {
        let mut lower = [0; 16];
        for (slot, byte) in lower.iter_mut().zip(word) {
            *slot = byte.to_ascii_lowercase();
        }
        *words
            .get(&Some(u128::from_le_bytes(lower)))
            .filter(|(language, _)| *language == Language::Windows)?
    };
    let rest = part(text, span.end..span.end + 200);
    let line = || rest.split(['\n', '`']).next().unwrap_or_default();
    let is_command = match sign {
        Sign::Nothing => true,
        Sign::ShellSyntax => {
            rest.starts_with(" -")
                || line().contains(['|', '>', '<', '~', '$'])
                || line().contains(" /")
                || line().contains(" .")
        }
        Sign::OptionOrDrive => {
            matches!(rest.as_bytes(), [b' ', b'/', ..] | [b' ', _, b':', ..]) || rest.starts_with(" add HK")
        }
    };
    is_command.then_some(language)
}

/// The length of the command that starts `rest`: up to the closing quote for `opened`, or to the end of its
/// line.
fn extent(opened: Option<u8>, rest: &str) -> usize {
    let rest = part(rest, ..MAX_BYTES);
    let mut previous = ' ';
    for (offset, c) in rest.char_indices() {
        let ends = match c {
            '\n' => {
                let after = part(rest, offset + 1..);
                let goes_on = matches!(previous, '\\' | '|')
                    || part(after, ..40).trim_start_matches(' ').starts_with(['|']);
                // A line may be wrapped anywhere, also before an option.
                !(goes_on || matches!(after.as_bytes(), [b'-', b'a'..=b'z', ..]) || opened == Some(b'`'))
                    || after.starts_with('\n')
            }
            '`' | '"' | '\'' => opened == u8::try_from(c).ok() && previous != '\\',
            '.' | ',' => {
                opened != Some(b'`') && previous != ' ' && previous != '.' && {
                    let after = part(rest, offset + 1..);
                    after.is_empty() || after.starts_with([' ', '\n'])
                }
            }
            ']' => part(rest, offset..).starts_with("]("),
            '。' | '，' | '”' | '」' => true,
            _ => false,
        };
        if ends {
            return offset;
        }
        previous = if c == ' ' && previous == '|' { previous } else { c };
    }
    rest.len()
}

impl Scanner<'_> {
    pub(crate) fn scan_inline_commands(&mut self, text: &str, site: &Site, classify: Classifier) {
        // Each command is parsed as shell, and a syntax error would lead back here.
        if std::mem::replace(&mut self.is_scanning_inline, true) {
            return;
        }
        let bytes = text.as_bytes();
        let (mut words, mut end) = (WORD.runs(bytes), 0);
        while let Some(word) = words.after(end) {
            let start = word.start;
            end = word.end;
            let is_followed = matches!(
                bytes.get(end..),
                Some(
                    [b' ' | b'\t' | b'(' | b'|', ..]
                        | [b'\n', b'-', ..]
                        | [b'.', b'e', b'x', b'e' | b't', ..]
                        | [b'.', b'x' | b'v', b'f', ..]
                )
            );
            if is_followed
                && let Some(language) = trigger(text, start..end)
                && let before = part(text, ..start)
                && (!before.ends_with(['.', '/', '$']) || before.ends_with("bin/"))
            {
                let opened = opening(before);
                end = start + extent(opened, part(text, start..)).max(end - start);
                self.command(language, text, start..end, opened, site, classify);
            }
        }
        self.is_scanning_inline = false;
    }

    fn command(
        &mut self,
        language: Language,
        text: &str,
        span: Range<usize>,
        opened: Option<u8>,
        site: &Site,
        classify: Classifier,
    ) {
        let written = part(text, span.clone());
        let (code, site) = match opened {
            Some(b'"') if written.contains('\\') && language == Language::Shell => {
                (unescape(written), site.at(span.clone()))
            }
            _ if written.contains("\\\n") => (written.to_owned(), site.starting_at(span.start)),
            _ => (written.replace('\n', " "), site.starting_at(span.start)),
        };
        let site = site.classified(self.classify_within_limit(|| classify(span)));
        // Prose that happens to start like a command says nothing of what a skill uses.
        let counted = self.counts_uses && (opened == Some(b'`') || site.exposure > Exposure::Stated);
        let counted = std::mem::replace(&mut self.counts_uses, counted);
        self.analyse(language, &code, &site, &Value::default());
        self.counts_uses = counted;
    }
}

/// The quotation mark or backtick that is open on this line.
fn opening(before: &str) -> Option<u8> {
    let line = part(before, before.len().saturating_sub(400)..).rsplit('\n').next().unwrap_or_default();
    let is_open = |mark: u8| line.bytes().filter(|byte| *byte == mark).count() % 2 == 1;
    let last = line.bytes().next_back().filter(|last| b"`\"'".contains(last));
    last.or_else(|| [b'`', b'"'].into_iter().find(|mark| is_open(*mark)))
}
