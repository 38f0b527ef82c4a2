//! Keeps from the user's terminal the sequences with which a program could act outside its window.
//!
//! Those are all control strings: they read the clipboard, transfer files, remap keys, or drive tmux and kitty.
//! A string is held until it ends, and passed on only if it is known to be harmless.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
const CANCEL: u8 = 0x18;
const SUBSTITUTE: u8 = 0x1a;
/// It asks the terminal to type its answerback text.
const ENQUIRY: u8 = 0x05;
/// In UTF-8 this comes before each of the C1 controls, which can start a string too.
const BEFORE_C1: u8 = 0xc2;
/// With `h` this switches to the second screen, and with `l` back.
const SECOND_SCREEN: &[u8] = b"\x1b[?1049";
const MAX_STRING_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Filter {
    state: State,
    has_passed_escapes: bool,
    is_on_second_screen: bool,
    /// The last bytes that were passed, in which a sequence may have begun.
    tail: Vec<u8>,
}

#[derive(Default)]
enum State {
    #[default]
    Text,
    BeforeC1,
    Escape,
    /// It begins with the byte that says which kind it is.
    String(Vec<u8>),
}

impl Filter {
    pub(super) fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut passed = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            self.state = match (std::mem::take(&mut self.state), byte) {
                (State::String(text), BELL | ESCAPE) => {
                    if let Some(text) = harmless(&text) {
                        let end = if byte == BELL { "\x07" } else { "\x1b\\" };
                        passed.extend(format!("\x1b]{text}{end}").bytes());
                    }
                    if byte == ESCAPE { State::Escape } else { State::Text }
                }
                (State::String(_) | State::Escape, CANCEL | SUBSTITUTE) => State::Text,
                (State::String(text), _) if text.len() == MAX_STRING_BYTES => State::Text,
                (State::String(mut text), _) => {
                    text.push(byte);
                    State::String(text)
                }
                (_, ESCAPE) => State::Escape,
                (State::Escape, b']' | b'P' | b'_' | b'^' | b'X' | b'k') => State::String(vec![byte]),
                (State::Escape, b'\\') => State::Text,
                // Terminals go on with the sequence after these, so none may come in between.
                (State::Escape, ..b' ' | 0x7f..) => State::Escape,
                (State::Escape, _) => {
                    passed.extend([ESCAPE, byte]);
                    State::Text
                }
                (_, BEFORE_C1) => State::BeforeC1,
                (State::BeforeC1, 0xa0..=0xbf) => {
                    passed.extend([BEFORE_C1, byte]);
                    State::Text
                }
                (State::BeforeC1, 0x80..) | (_, ENQUIRY) => State::Text,
                (State::Text | State::BeforeC1, _) => {
                    passed.push(byte);
                    State::Text
                }
            };
        }
        self.has_passed_escapes |= passed.contains(&ESCAPE);
        self.tail.extend(&passed);
        let mut switches =
            self.tail.windows(SECOND_SCREEN.len() + 1).filter_map(|bytes| bytes.strip_prefix(SECOND_SCREEN));
        self.is_on_second_screen = switches.next_back().map_or(self.is_on_second_screen, |last| last == b"h");
        self.tail.drain(..self.tail.len().saturating_sub(SECOND_SCREEN.len()));
        passed
    }

    pub(super) fn is_on_second_screen(&self) -> bool {
        self.is_on_second_screen
    }

    pub(super) fn has_passed_escapes(&self) -> bool {
        self.has_passed_escapes
    }
}

/// The text of an operating system command that may be passed on.
fn harmless(string: &[u8]) -> Option<&str> {
    let text =
        str::from_utf8(string.strip_prefix(b"]")?).ok().filter(|text| !text.contains(char::is_control))?;
    let (number, rest) = text.split_once(';').unwrap_or((text, ""));
    let is_harmless = match number {
        // Titles, colours, links and notices.
        "0" | "1" | "2" | "4" | "8" | "10" | "11" | "12" | "99" | "104" | "110" | "111" | "112" => true,
        // With a number, some terminals run a macro or a program. 4 is a progress bar.
        "9" => rest.starts_with("4;") || !rest.starts_with(|c: char| c.is_ascii_digit()),
        "777" => rest.starts_with("notify;"),
        // Copying, but not reading the clipboard.
        "52" => !rest.contains('?'),
        _ => false,
    };
    is_harmless.then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result must not depend on where the stream is cut.
    fn passed(text: &str) -> String {
        let mut filter = Filter::default();
        let by_byte: Vec<u8> = text.bytes().flat_map(|byte| filter.pass(&[byte])).collect();
        assert_eq!(by_byte, Filter::default().pass(text.as_bytes()));
        String::from_utf8(by_byte).unwrap()
    }

    #[test]
    fn text_colours_titles_links_and_copying_pass() {
        for text in [
            "a\r\n\tü © 日本\x07",
            "\x1b[1;31mred\x1b[0m\x1b[?1049h\x1b[6n\x1b7\x1b(B",
            "\x1b]0;tïtle\x07",
            "\x1b]8;;https://a.invalid\x1b\\link\x1b]8;;\x1b\\",
            "\x1b]52;c;aGk=\x07",
            "\x1b]11;?\x1b\\",
        ] {
            assert_eq!(passed(text), text);
        }
    }

    #[test]
    fn strings_that_reach_beyond_the_window_do_not() {
        for string in [
            "\x1b]52;c;?\x07", "\x1b]1337;File=x\x07", "\x1b]9;7;x\x07", "\x1bPtmux;x\x1b\\",
            "\x1b_Gx\x1b\\", "\x1b\n]52;c;?\x07", "\x1b\x1b]52;c;?\x1b\\", "\x1b]0;\u{9c}\u{9d}52;c;?\x07",
            "\x1b]5\n2;c;?\x07", "\x05", "\u{9d}", "\x1b]52;c;?\x18",
        ] {
            assert_eq!(passed(&format!("a{string}b")), "ab", "{string:?}");
        }
    }
}
