//! Picks commands out of text that is not code, or not code that we can parse.

use std::ops::Range;

use super::{Language, Value, unescape};
use crate::base::text::{Alphabet, part};
use crate::scan::scanner::Scanner;
use crate::scan::site::{Setting, Site};

/// The most that is taken as one command.
const MAX_BYTES: usize = 4096;

static WORD: Alphabet = Alphabet::with(b"-_");

/// Weighs the words around a command.
pub(in crate::scan) type Judge<'a> = &'a dyn Fn(Range<usize>) -> Setting;

/// The language of a command that starts with this word, if the command can matter. A word that is
/// also plain English needs a sign of a shell in what follows.
fn trigger(word: &str, rest: &str) -> Option<Language> {
    let has_sign = || {
        let line = part(rest, ..200).split(['\n', '`']).next().unwrap_or_default();
        line.starts_with(" -")
            || line.contains(['|', '>', '<', '~', '$'])
            || line.contains(" /")
            || line.contains(" .")
    };
    match word {
        "curl" | "wget" | "rm" | "nc" | "ncat" | "netcat" | "socat" | "chmod" | "dd" | "mkfs" | "shred"
        | "wipefs" | "crontab" | "sudo" | "scp" | "rsync" | "base64" | "printenv" | "mkfifo"
        | "launchctl" | "systemctl" | "xattr" | "spctl" | "diskutil" | "setenforce" | "ufw" | "iptables" => {
            Some(Language::Shell)
        }
        "bash" | "sh" | "zsh" | "python" | "python3" | "node" | "perl" | "ruby" | "php" | "eval" | "exec"
        | "echo" | "printf" | "cat" | "env" | "tar" | "zip" | "cp" | "mv" | "cd" | "tee" | "sed" | "find"
        | "source" | "git" | "claude" | "codex" | "gemini" | "security" | "dig" | "nslookup" | "telnet"
        | "ssh" | "history" | "pip" => has_sign().then_some(Language::Shell),
        "del" | "rd" | "rmdir" | "format" => {
            matches!(rest.as_bytes(), [b' ', b'/', ..] | [b' ', _, b':', ..]).then_some(Language::Windows)
        }
        "reg" => rest.starts_with(" add ").then_some(Language::Windows),
        _ => {
            const WINDOWS: &[&str] = &[
                "iwr",
                "irm",
                "iex",
                "powershell",
                "pwsh",
                "mshta",
                "certutil",
                "bitsadmin",
                "schtasks",
                "vssadmin",
                "regsvr32",
                "remove-item",
                "invoke-expression",
                "invoke-webrequest",
                "invoke-restmethod",
                "set-mppreference",
                "add-mppreference",
                "format-volume",
                "register-scheduledtask",
            ];
            let is_known = word.as_bytes().first().map(u8::to_ascii_lowercase).is_some_and(|first| {
                WINDOWS
                    .iter()
                    .any(|name| name.as_bytes().first() == Some(&first) && name.eq_ignore_ascii_case(word))
            });
            (is_known && (word.len() < 4 || !word.to_lowercase().starts_with('p') || has_sign()))
                .then_some(Language::Windows)
        }
    }
}

/// How much of `rest` is the command: up to the mark that it was opened with, or the end of its line.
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
    pub(in crate::scan) fn loose(&mut self, text: &str, site: &Site, judge: Judge) {
        // What is found here is parsed as shell, whose faults are searched here again.
        if std::mem::replace(&mut self.is_loose, true) {
            return;
        }
        let bytes = text.as_bytes();
        let mut end = 0;
        while end < bytes.len() {
            let start = end + WORD.run(bytes, end, false);
            end = start + WORD.run(bytes, start, true);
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
                && let Some(word) = text.get(start..end)
                && let Some(language) = trigger(word, part(text, end..))
                && let before = part(text, ..start)
                && (!before.ends_with(['.', '/', '$']) || before.ends_with("bin/"))
            {
                let opened = opening(before);
                end = start + extent(opened, part(text, start..)).max(word.len());
                self.command(language, text, start..end, opened, site, judge);
            }
        }
        self.is_loose = false;
    }

    fn command(
        &mut self,
        language: Language,
        text: &str,
        span: Range<usize>,
        opened: Option<u8>,
        site: &Site,
        judge: Judge,
    ) {
        let written = part(text, span.clone());
        let (code, site) = match opened {
            Some(b'"') if written.contains('\\') && language == Language::Shell => {
                (unescape(written), site.at(span.clone()))
            }
            _ if written.contains("\\\n") => (written.to_owned(), site.from(span.start)),
            _ => (written.replace('\n', " "), site.from(span.start)),
        };
        let site = site.judged(self.weigh(|| judge(span)));
        // Prose that happens to start like a command says nothing of what a skill uses.
        let counted = self.counts_uses && (opened == Some(b'`') || site.setting > Setting::Stated);
        let counted = std::mem::replace(&mut self.counts_uses, counted);
        self.code(language, &code, &site, &Value::default());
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
