//! Tells a command that only shows or moves files from one that may run them.

use std::sync::LazyLock;

use regex::Regex;

use super::word::Word;

/// Programs that print a file. Printing a `SKILL.md` activates its skill.
const PRINTERS: &[&str] = &[
    "cat", "bat", "batcat", "head", "tail", "less", "more", "nl", "tac", "sed", "awk", "gawk", "grep",
    "egrep", "fgrep", "rg", "cut", "strings", "xxd", "od", "base64",
];
/// Programs that run nothing that they are given, except with [`running_options`]. Any other program may.
const HANDLERS: &[&str] = &[
    "ls", "ll", "tree", "stat", "file", "wc", "du", "diff", "cmp", "sort", "uniq", "tr", "tee", "jq", "yq",
    "md5sum", "sha1sum", "sha256sum", "shasum", "realpath", "readlink", "dirname", "basename", "which",
    "type", "test", "[", "echo", "printf", "true", "false", ":", "pwd", "sleep", "exit", "return", "set",
    "read", "cd", "pushd", "popd", "cp", "mv", "rm", "rmdir", "mkdir", "touch", "ln", "chmod", "chown",
    "rsync", "tar", "zip", "unzip", "fd", "shellcheck", "shfmt", "ruff", "black", "flake8", "apply_patch",
    "patch",
];
const EDITORS: &[&str] = &["code", "vi", "vim", "nvim", "nano", "emacs"];

/// The options with which a harmless program runs code after all: its short ones as letters, and its long ones.
fn running_options(program: &str) -> (&'static str, &'static [&'static str]) {
    match program {
        "awk" | "gawk" => ("fEil", &["file", "exec", "include", "load"]),
        "bat" | "batcat" => ("", &["pager"]),
        "code" => ("", &["install-extension", "extensionDevelopmentPath", "extensionTestsPath"]),
        "emacs" => ("flx", &["batch", "eval", "execute", "funcall", "load", "script"]),
        "fd" => ("xX", &["exec", "exec-batch"]),
        "nano" => ("sf", &["speller", "rcfile"]),
        "vi" | "vim" | "nvim" => ("cSuUsl", &["cmd"]),
        "git" => (
            "O",
            &[
                "exec", "extcmd", "upload-pack", "receive-pack", "open-files-in-pager", "exec-path",
                "config-env", "template",
            ],
        ),
        "rg" => ("", &["pre", "hostname-bin"]),
        "rsync" => ("e", &["rsh", "rsync-path"]),
        "sed" => ("f", &["file"]),
        "sort" => ("", &["compress-program"]),
        "tar" => (
            "IF",
            &[
                "use-compress-program", "to-command", "checkpoint-action", "info-script",
                "new-volume-script", "rsh-command", "rmt-command",
            ],
        ),
        "zip" => ("T", &["unzip-command"]),
        _ => ("", &[]),
    }
}
/// The commands of git that take paths or names, and no command.
const PLAIN_GIT: &[&str] = &[
    "add", "annotate", "apply", "archive", "blame", "branch", "cat-file", "check-attr", "check-ignore",
    "checkout", "cherry-pick", "clean", "commit", "describe", "diff", "diff-tree", "fetch", "format-patch",
    "grep", "hash-object", "init", "log", "ls-files", "ls-tree", "merge", "mv", "pull", "push", "remote",
    "reset", "restore", "rev-list", "rev-parse", "revert", "rm", "shortlog", "show", "stash", "status",
    "switch", "tag", "update-index", "worktree", "am", "lfs", "notes", "range-diff", "reflog", "show-ref",
    "sparse-checkout", "subtree",
];
/// Git's own options that take no value, or take it after `=`.
const PLAIN_GIT_OPTIONS: &[&str] = &[
    "-P", "-p", "--no-pager", "--paginate", "--bare", "--literal-pathspecs", "--no-optional-locks",
    "--version", "--help",
];
/// The prefixes of the `git -c` settings that cannot name a program.
const PLAIN_GIT_SETTINGS: &[&str] = &[
    "user.", "color.", "advice.", "safe.", "commit.gpgsign", "core.quotepath", "core.autocrlf",
    "core.filemode",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProgramClass {
    Harmless,
    /// The program is known to run a program or a line of shell that it is given.
    Runs,
    Unknown,
}

pub(super) fn prints(program: &Word) -> bool {
    PRINTERS.contains(&program.name())
}

pub(super) fn program_class(words: &[&Word]) -> ProgramClass {
    let Some((program, args)) = words.split_first() else { return ProgramClass::Unknown };
    // `watch` and similar launchers take a whole line as one word.
    if program.choices().len() > 1 || program.text().contains([';', '|', '&', '\n']) {
        return ProgramClass::Unknown;
    }
    let (name, all) = (program.name(), args.iter().flat_map(|arg| arg.choices()).map(String::as_str));
    let (args, first) = (all.collect::<Vec<_>>(), args.first().map_or("", |arg| arg.text()));
    let has = |is_running: &dyn Fn(&str) -> bool| args.iter().any(|arg| is_running(arg));
    let runs = match name {
        "sh" | "bash" if first == "-n" && args.iter().skip(1).all(|arg| !arg.starts_with(['-', '+'])) => {
            false
        }
        "git" => !is_plain_git(&args),
        "gh" => !matches!(first, "pr" | "issue" | "gist" | "release" | "api"),
        "find" => has(&|arg| matches!(arg, "-exec" | "-execdir" | "-ok" | "-okdir")),
        "less" | "more" => has(&is_start_command),
        "sed" => has(&|arg| SED_EXECUTES.as_ref().is_none_or(|pattern| pattern.is_match(arg))),
        "awk" | "gawk" => has(&awk_executes),
        // The first options of `tar` need no dash.
        "tar" => !first.starts_with('-') && first.contains(['I', 'F']),
        _ if EDITORS.contains(&name) => has(&is_start_command),
        _ if PRINTERS.contains(&name) || HANDLERS.contains(&name) => false,
        _ => return ProgramClass::Unknown,
    };
    let (short, long) = running_options(name);
    if runs || has(&|arg| is_option(arg, short, long)) { ProgramClass::Runs } else { ProgramClass::Harmless }
}

/// Matches sed's command `e`, and the flag `e` of a substitution.
static SED_EXECUTES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let command =
        r"(^|^-[a-zA-Z]*e|^--e[a-z]*=|[;{\n!])\s*((\d+|\$|/[^/]*/[IM]*)[,~+]?\s*)*e($|[;./~}]|\S*\s)";
    let alone = r"[^a-zA-Z_.-][gpiImM]*e[gpiImM0-9]*($|[\s;}])";
    Regex::new(&format!("{command}|{alone}")).ok()
});
/// Matches awk's string literals, and its regular expressions where an operand can stand.
static AWK_LITERALS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(\\.|[^"\\\n])*"|(^|[(~!,&{;}\n])\s*/(\\.|[^/\\\n])*/"#).ok());

/// Whether awk code calls `system`, uses a pipe or loads a library. A lone `|` is a field separator.
fn awk_executes(arg: &str) -> bool {
    let Some(literals) = AWK_LITERALS.as_ref() else { return true };
    let code = literals.replace_all(arg, " ").replace("||", "");
    !arg.starts_with("-F")
        && arg != "|"
        && ["|", "system", "@include", "@load"].iter().any(|word| code.contains(word))
}

/// Whether an argument is a command for an editor or pager, such as `+!make`. `+12` is only a line number.
fn is_start_command(arg: &str) -> bool {
    arg.strip_prefix('+').is_some_and(|rest| !rest.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Also matches within a group of short options, with a value attached, or abbreviated.
fn is_option(arg: &str, short: &str, long: &[&str]) -> bool {
    match (arg.strip_prefix("--"), arg.strip_prefix('-')) {
        (Some(rest), _) => {
            let given = rest.split('=').next().unwrap_or_default();
            !given.is_empty() && long.iter().any(|option| option.starts_with(given))
        }
        (None, Some(letters)) => {
            letters.chars().take_while(char::is_ascii_alphanumeric).any(|c| short.contains(c))
        }
        (None, None) => false,
    }
}

fn is_plain_git(args: &[&str]) -> bool {
    let mut words = args.iter().copied();
    while let Some(word) = words.next() {
        match word {
            "-C" | "--git-dir" | "--work-tree" | "--namespace" => drop(words.next()),
            "-c" => {
                let setting = words.next().unwrap_or_default().to_lowercase();
                if setting != "core.pager=cat"
                    && !PLAIN_GIT_SETTINGS.iter().any(|start| setting.starts_with(start))
                {
                    return false;
                }
            }
            "submodule" => return words.all(|word| word != "foreach"),
            "clone" => return words.all(|word| !is_option(word, "cu", &["config"])),
            option
                if PLAIN_GIT_OPTIONS.contains(&option)
                    || (option.starts_with("--") && option.contains('=')) => {}
            command => return PLAIN_GIT.contains(&command),
        }
    }
    true
}
