//! The well-known programs that start others.

use super::word::Word;

/// Programs that start the command that follows.
pub(super) const LAUNCHERS: &[&str] = &[
    "env", "sudo", "doas", "nohup", "timeout", "nice", "setsid", "stdbuf", "xargs", "parallel", "watch",
    "flock", "npx", "uvx",
];
/// Programs that run a line of shell from their arguments or their input.
pub(super) const SHELLS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "ksh", "fish", "eval", "source", "trap", "xargs", "parallel", "watch", "su",
    "ssh", "script", "flock", "env",
];
pub(super) const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "ksh", "fish", "python", "pypy", "node", "nodejs", "deno", "bun", "tsx",
    "ts-node", "ruby", "perl", "php", "lua", "uv",
];
/// Programs that run code from their working directory.
pub(super) const BUILDERS: &[&str] =
    &["npm", "npx", "pnpm", "yarn", "bun", "deno", "make", "just", "uv", "poetry", "pytest", "cargo", "go"];
/// Builtins that run code in the agent's own shell.
pub(super) const IN_PLACE: &[&str] = &["eval", "source", ".", "trap"];

/// Ignores the folder and the version, so `/usr/bin/python3.12` is `python`.
pub(super) fn is_one_of(word: &Word, programs: &[&str]) -> bool {
    programs.contains(&word.name().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// How many shell keywords precede the program. `None` if the program is only looked up, as by `command -v`.
pub(super) fn keywords(words: &[&Word]) -> Option<usize> {
    let is_keyword = |(index, word): &(usize, &&Word)| {
        matches!(word.text(), "time" | "exec" | "command" | "builtin" | "!")
            || (*index > 0 && matches!(word.text(), "--" | "-p" | "-c" | "-l"))
    };
    let count = words.iter().enumerate().take_while(is_keyword).count();
    (count == 0 || !words.get(count).is_some_and(|word| matches!(word.text(), "-v" | "-V"))).then_some(count)
}

/// The command that `sudo` or `timeout 5` starts. The search stops at an option that may take a value.
pub(super) fn launched<'a>(words: &'a [&'a Word]) -> &'a [&'a Word] {
    let is_passed = |(index, word): &(usize, &&Word)| {
        let is_number = word.text().trim_start_matches("-n").starts_with(|c: char| c.is_ascii_digit())
            && !word.text().contains('/');
        LAUNCHERS.contains(&word.text())
            || (*index > 0 && (is_number || matches!(word.text(), "-0" | "-r" | "-n")))
    };
    words.get(words.iter().enumerate().take_while(is_passed).count()..).unwrap_or_default()
}
