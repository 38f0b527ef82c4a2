//! Comparing and quoting names.

use unicode_normalization::UnicodeNormalization;

/// The form in which names and paths are compared: NFKC, in lower case.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    }
}

/// Only the letters and digits of a folded name, so that `allowed-tools` equals `allowedTools`.
pub(crate) fn squash(text: &str) -> String {
    fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The candidate that `wrong` is most like, with a likeness from 0 to 1.
pub(crate) fn nearest<'a>(
    wrong: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<(&'a str, f64)> {
    let wrong = squash(&excerpt(wrong));
    let scored =
        candidates.into_iter().map(|candidate| (candidate, strsim::jaro_winkler(&wrong, &squash(candidate))));
    scored.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// A question that offers the nearest candidate, if one is near.
pub(crate) fn did_you_mean<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(wrong, candidates)
        .filter(|(_, likeness)| *likeness > 0.85)
        .map(|(near, _)| format!("did you mean `{near}`?"))
}

pub(crate) const EXCERPT_CHARS: usize = 200;

/// Someone's text, cut to a length that fits in a message.
pub(crate) fn excerpt(text: &str) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

/// With one space for each run of white space.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What the last of an error's sources says. Those above it mostly say only that something failed.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// The line of a failed program's output that most likely says why. A stack trace may follow it.
pub(crate) fn cause_in(output: &str) -> Option<&str> {
    let lines = || output.lines().filter(|line| !line.trim().is_empty());
    lines().rfind(|line| line.to_lowercase().contains("error:")).or(lines().next_back())
}

/// Whether `word` is one of the words of `list`, which has spaces between them.
pub(crate) fn among(word: &str, list: &str) -> bool {
    let (word, list) = (word.as_bytes(), list.as_bytes());
    let Some(&first) = word.first().filter(|_| !word.contains(&b' ')) else { return false };
    memchr::memchr_iter(first, list).any(|at| {
        let is_edge = |at: Option<usize>| at.and_then(|at| list.get(at)).is_none_or(|byte| *byte == b' ');
        is_edge(Some(at + word.len()))
            && is_edge(at.checked_sub(1))
            && list.get(at..at + word.len()) == Some(word)
    })
}

/// Whether `text` contains one of the words of `list`.
pub(crate) fn holds_any(text: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| text.contains(listed))
}

/// `1 skill`, `2 skills`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Text as one word of a shell command, for a remedy that a user will paste.
pub(crate) fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| excerpt(text), Into::into)
}
