//! Comparing and quoting names.

use unicode_normalization::UnicodeNormalization;

/// The form in which names and paths are compared: NFKC, in lower case.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    }
}

/// Only the letters and digits of a folded name, so that `allowed-tools` equals `allowedTools`.
pub fn squash(text: &str) -> String {
    fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The candidate most similar to `wrong`, with the similarity from 0 to 1.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, f64)> {
    let wrong = squash(&excerpt(wrong));
    let scored =
        candidates.into_iter().map(|candidate| (candidate, strsim::jaro_winkler(&wrong, &squash(candidate))));
    scored.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// A question that offers the nearest candidate, if one is near.
pub fn did_you_mean<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(wrong, candidates)
        .filter(|(_, likeness)| *likeness > 0.85)
        .map(|(near, _)| format!("did you mean `{near}`?"))
}

pub const EXCERPT_CHARS: usize = 200;

/// Cuts untrusted text to a length that fits in a message.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

/// Replaces each run of white space with one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The message of an error's innermost source. The outer errors mostly say only that something failed.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// The line of a failed program's output that most likely says why. A stack trace may follow it.
pub fn cause_in(output: &str) -> Option<&str> {
    let lines = || output.lines().filter(|line| !line.trim().is_empty());
    lines().rfind(|line| line.to_lowercase().contains("error:")).or(lines().next_back())
}

/// `1 skill`, `2 skills`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Text as one word of a shell command, for a remedy that a user will paste.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| excerpt(text), Into::into)
}

/// A name that lives as long as the program. It is for the few codes that come back from our own files.
pub fn interned(name: String) -> &'static str {
    static NAMES: std::sync::Mutex<std::collections::BTreeSet<&str>> =
        std::sync::Mutex::new(std::collections::BTreeSet::new());
    let mut names = crate::sync::lock(&NAMES);
    names.get(&*name).copied().unwrap_or_else(|| {
        let name = name.leak();
        names.insert(name);
        name
    })
}
