//! Picks commands out of text that is not code, or not code that we can parse.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Language, Value, unescape};
use crate::base::alphabet::Alphabet;
use crate::base::text::{packed, part};
use crate::scan::scanner::Scanner;
use crate::scan::site::{Setting, Site};

/// The most that is taken as one command.
const MAX_BYTES: usize = 4096;

static WORD: Alphabet = Alphabet::with(b"-_");

/// Weighs the words around a command.
pub(in crate::scan) type Judge<'a> = &'a dyn Fn(Range<usize>) -> Setting;

/// What must follow a word for it to start a command.
#[derive(Clone, Copy)]
enum Sign {
    Nothing,
    /// The word is also plain English, so it needs an option, a path or a pipe.
    OfShell,
    OptionOrDrive,
}

/// The commands that can matter. Those of Windows are known in any case.
const TRIGGERS: [(Language, Sign, &str); 5] = [
    (
        Language::Shell,
        Sign::Nothing,
        "curl wget rm nc ncat netcat socat chmod dd mkfs shred wipefs crontab sudo scp rsync base64 printenv mkfifo launchctl \
         systemctl xattr spctl diskutil setenforce ufw iptables",
    ),
    (
        Language::Shell,
        Sign::OfShell,
        "bash sh zsh python python3 node perl ruby php eval exec echo printf cat env tar zip cp mv cd tee sed find source git \
         claude codex gemini security dig nslookup telnet ssh history pip",
    ),
    (
        Language::Windows,
        Sign::Nothing,
        "iwr irm iex mshta certutil bitsadmin schtasks vssadmin regsvr32 remove-item invoke-expression invoke-webrequest \
         invoke-restmethod set-mppreference add-mppreference format-volume register-scheduledtask",
    ),
    (Language::Windows, Sign::OfShell, "powershell pwsh"),
    (Language::Windows, Sign::OptionOrDrive, "del rd rmdir format reg"),
];

/// The language of the command that starts with the word at `span`, if one does.
fn trigger(text: &str, span: Range<usize>) -> Option<Language> {
    // A word is known by its first sixteen bytes.
    let key = |word: &[u8]| packed(word.get(..16).unwrap_or(word));
    static WORDS: OnceLock<FxHashMap<Option<u128>, (Language, Sign)>> = OnceLock::new();
    let words = WORDS.get_or_init(|| {
        let each = |(language, sign, words): (_, _, &'static str)| {
            words.split(' ').map(move |word| (key(word.as_bytes()), (language, sign)))
        };
        TRIGGERS.into_iter().flat_map(each).collect()
    });
    let word = text.as_bytes().get(span.clone())?;
    let (language, sign) = if word.first()?.is_ascii_lowercase() {
        *words.get(&key(word))?
    } else {
        let mut lower = [0; 16];
        lower.iter_mut().zip(word).for_each(|(slot, byte)| *slot = byte.to_ascii_lowercase());
        *words
            .get(&Some(u128::from_le_bytes(lower)))
            .filter(|(language, _)| *language == Language::Windows)?
    };
    let rest = part(text, span.end..span.end + 200);
    let line = || rest.split(['\n', '`']).next().unwrap_or_default();
    let is_command = match sign {
        Sign::Nothing => true,
        Sign::OfShell => {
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
