//! Git's settings files: reading one, taking its passwords out, and judging a change to it.
#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the supervisor redacts and judges"))]

pub(crate) const MAX_BYTES: u64 = 4 << 20;
const REDACTED: &str = "REDACTED-BY-SANDBOX";

/// Settings that start no program, name no file and destroy no history. `*` stands for a subsection, or for any key.
const HARMLESS: &[&str] = &[
    "advice.*", "author.email", "author.name", "branch.*.description", "branch.*.merge", "branch.*.rebase",
    "branch.*.remote", "branch.autosetupmerge", "branch.autosetuprebase", "branch.sort", "color.*",
    "column.*", "commit.cleanup", "commit.gpgsign", "commit.verbose", "committer.email", "committer.name",
    "core.abbrev", "core.autocrlf", "core.commentchar", "core.eol", "core.filemode", "core.ignorecase",
    "core.logallrefupdates", "core.longpaths", "core.precomposeunicode", "core.quotepath", "core.safecrlf",
    "core.sparsecheckout", "core.sparsecheckoutcone", "core.symlinks", "core.whitespace", "diff.algorithm",
    "diff.colormoved", "diff.context", "diff.mnemonicprefix", "diff.noprefix", "diff.renamelimit",
    "diff.renames", "fetch.prune", "gc.auto", "i18n.*", "init.defaultbranch", "log.date", "log.decorate",
    "log.follow", "merge.conflictstyle", "merge.ff", "merge.log", "pull.ff", "pull.rebase",
    "push.autosetupremote", "push.default", "push.followtags", "rebase.autosquash", "rebase.autostash",
    "remote.*.fetch", "remote.*.prune", "remote.*.tagopt", "safe.directory", "status.branch", "status.short",
    "tag.gpgsign", "tag.sort", "user.email", "user.name", "user.useconfigonly",
];
/// What `init` and `clone` also write. In a repository that exists, these would damage it or redirect a push.
/// `extensions.objectformat` is not among them, since it changes how an index that has been checked is read.
const HARMLESS_WHEN_NEW: &[&str] = &[
    "core.bare", "core.repositoryformatversion", "extensions.refstorage", "remote.*.mirror",
    "remote.*.partialclonefilter", "remote.*.promisor", "remote.*.url",
];
const SECRET_WORDS: &[&str] = &["extraheader", "token", "pass", "secret", "apikey", "api-key"];

/// The keys and values, in order. `None` if git would refuse the file, or might read it differently.
pub(crate) fn parse(bytes: &[u8]) -> Option<Vec<(String, String)>> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(&text).chars().peekable();
    let (mut entries, mut section) = (Vec::new(), String::new());
    while let Some(next) = rest.next() {
        match next {
            ' ' | '\t' | '\n' => {}
            '#' | ';' => _ = rest.find(|c| *c == '\n'),
            '[' => section = parse_section(&mut rest)?,
            first if first.is_ascii_alphabetic() => {
                let others = std::iter::from_fn(|| rest.next_if(|c| c.is_ascii_alphanumeric() || *c == '-'));
                let key = [first].into_iter().chain(others).collect::<String>().to_ascii_lowercase();
                let value = match rest.find(|c| !matches!(c, ' ' | '\t')) {
                    None | Some('\n') => "true".into(),
                    Some('=') => parse_value(&mut rest)?,
                    Some(_) => return None,
                };
                entries.push((format!("{section}.{key}"), value));
            }
            _ => return None,
        }
    }
    (!bytes.contains(&0)).then_some(entries)
}

fn parse_section(rest: &mut impl Iterator<Item = char>) -> Option<String> {
    let mut name = String::new();
    loop {
        match rest.next()? {
            ']' => return Some(name),
            ' ' | '\t' => break,
            c if c.is_ascii_alphanumeric() || matches!(c, '-' | '.') => name.push(c.to_ascii_lowercase()),
            _ => return None,
        }
    }
    rest.find(|c| !matches!(c, ' ' | '\t')).filter(|c| *c == '"')?;
    name.push('.');
    loop {
        match rest.next().filter(|c| *c != '\n')? {
            '"' => return (rest.next()? == ']').then_some(name),
            '\\' => name.push(rest.next().filter(|c| *c != '\n')?),
            c => name.push(c),
        }
    }
}

fn parse_value(rest: &mut impl Iterator<Item = char>) -> Option<String> {
    let (mut value, mut is_quoted) = (String::new(), false);
    loop {
        match rest.next().unwrap_or('\n') {
            '\n' if is_quoted => return None,
            '\n' => break,
            '#' | ';' if !is_quoted => {
                rest.find(|c| *c == '\n');
                break;
            }
            '"' => is_quoted = !is_quoted,
            '\\' => match rest.next().unwrap_or('\n') {
                '\n' => {}
                'n' => value.push('\n'),
                't' => value.push('\t'),
                'b' => value.push('\u{8}'),
                c @ ('\\' | '"') => value.push(c),
                _ => return None,
            },
            c => value.push(c),
        }
    }
    Some(value.trim_matches([' ', '\t', '\r']).into())
}

/// Where the user's name and password stand in each URL of a line. Over HTTP a name alone is often a token.
fn credentials_in(line: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    line.windows(3).enumerate().filter(|(_, bytes)| bytes == b"://").filter_map(|(at, _)| {
        let (scheme, start) = (line.get(at.saturating_sub(5)..at)?.to_ascii_lowercase(), at + 3);
        let authority = line.get(start..)?.split(|byte| b"/ \t\n".contains(byte)).next()?;
        let user = authority.get(..authority.iter().rposition(|byte| *byte == b'@')?)?;
        let is_secret = user.contains(&b':') || scheme.ends_with(b"http") || scheme.ends_with(b"https");
        is_secret.then_some(start..start + user.len())
    })
}

pub(crate) fn has_password_in_url(line: &[u8]) -> bool {
    credentials_in(line).next().is_some()
}

/// The text without the passwords in its URLs.
pub(crate) fn redact_urls(bytes: &[u8]) -> Vec<u8> {
    let mut redacted = Vec::with_capacity(bytes.len());
    for line in lines(bytes) {
        let mut from = 0;
        for secret in credentials_in(line) {
            redacted.extend(line.get(from..secret.start).unwrap_or_default());
            redacted.extend(REDACTED.as_bytes());
            from = secret.end;
        }
        redacted.extend(line.get(from..).unwrap_or_default());
    }
    redacted
}

/// A settings file without its passwords, tokens and authorisation headers. It has the same number of lines.
pub(crate) fn redact(bytes: &[u8]) -> Vec<u8> {
    let (mut redacted, mut goes_on) = (Vec::with_capacity(bytes.len()), false);
    for line in lines(bytes) {
        let text = String::from_utf8_lossy(line).to_ascii_lowercase();
        let (key, value) = text.split_once('=').unwrap_or_default();
        let key = key.rsplit(']').next().unwrap_or_default();
        let is_secret = (SECRET_WORDS.iter().any(|word| key.contains(word)) && !key.contains("askpass"))
            || value.contains("password=");
        if !goes_on && !is_secret {
            redacted.extend(redact_urls(line));
            continue;
        }
        let kept =
            if goes_on { 0 } else { line.iter().position(|byte| *byte == b'=').map_or(0, |at| at + 1) };
        goes_on = text.trim_end_matches(['\r', '\n']).ends_with('\\');
        redacted.extend(redact_urls(line.get(..kept).unwrap_or_default()));
        redacted.extend(format!(" {REDACTED}{}\n", if goes_on { "\\" } else { "" }).as_bytes());
    }
    redacted
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// Judges the text that a program wants in place of `old`, which it saw redacted. Returns the bytes to write,
/// with the passwords put back, or else what may not be changed.
pub(crate) fn vet(old: &[u8], new: &[u8], is_new_repository: bool) -> Result<Vec<u8>, String> {
    let seen = redact(old);
    let (before, after) = parse(&seen).zip(parse(new)).ok_or("its syntax")?;
    let is_free = |(key, value): &&(String, String)| {
        let is_among = |patterns: &[&str]| patterns.iter().any(|pattern| is_key(key, pattern));
        let is_new_remote = is_key(key, "remote.*.url") && !before.iter().any(|(known, _)| known == key);
        // `helper::address`, and a scheme that git does not know, start the program `git-remote-helper`.
        let scheme = value.split_once("://").map(|(scheme, _)| scheme);
        let starts_helper = (key.ends_with(".url") || key.ends_with(".remote"))
            && (value.contains("::")
                || value.starts_with('-')
                || scheme.is_some_and(|scheme| !["https", "http", "ssh", "git", "file"].contains(&scheme)));
        (is_among(HARMLESS) || is_new_remote || (is_new_repository && is_among(HARMLESS_WHEN_NEW)))
            && !starts_helper
            && !value.contains(REDACTED)
    };
    let [mut was, mut is] = [&before, &after].map(|entries| entries.iter().filter(|entry| !is_free(entry)));
    loop {
        match (was.next(), is.next()) {
            (None, None) => break,
            (was, is) if was == is => {}
            (was, is) => {
                let changed = is.filter(|entry| !before.contains(entry)).or(was).or(is);
                return Err(changed.map(|(key, _)| format!("`{key}`")).unwrap_or_default());
            }
        }
    }
    let mut secret_lines = lines(&seen).zip(lines(old)).filter(|(seen, real)| seen != real).peekable();
    let restored = lines(new).map(|line| {
        let secret = secret_lines.next_if(|(seen, _)| seen.trim_ascii_end() == line.trim_ascii_end());
        secret.map_or(line.into(), |(_, real)| [real.strip_suffix(b"\n").unwrap_or(real), b"\n"].concat())
    });
    let restored = restored.collect::<Vec<Vec<u8>>>().concat();
    // A password may itself hold a quote or a backslash, so the result is read again.
    let has_same_keys = parse(&restored).is_some_and(|real| real.len() == after.len());
    if secret_lines.next().is_none() && has_same_keys {
        Ok(restored)
    } else {
        Err("a line with a password".into())
    }
}

/// Whether the options of a cherry-pick name no merge strategy, which would be a program.
pub(crate) fn has_no_strategy(options: &[u8]) -> bool {
    parse(options)
        .is_some_and(|entries| entries.iter().all(|(key, value)| key != "options.strategy" || value == "ort"))
}

fn is_key(key: &str, pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((before, after)) => key.strip_suffix(after).is_some_and(|rest| rest.starts_with(before)),
        None => key == pattern,
    }
}

/// Writes one setting as a settings file has it.
pub(crate) fn format(key: &str, value: &str) -> String {
    let (section, name) = key.split_once('.').unwrap_or_default();
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("[{section}]\n\t{name} = \"{value}\"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "[core]\n\thooksPath = hooks\n[remote \"origin\"]\n\turl = https://me:fake1@git.invalid/a\n\
        # https://fake2@git.invalid \"\n[http]\n\textraHeader = Authorization: \\\n Bearer fake3\n";

    fn seen() -> String {
        String::from_utf8(redact(OLD.as_bytes())).unwrap()
    }

    #[test]
    fn passwords_are_taken_out_and_put_back() {
        assert!(!seen().contains("fake") && seen().contains("git.invalid/a"));
        assert_eq!(redact(b"url = ssh://git@git.invalid/a\n"), b"url = ssh://git@git.invalid/a\n");
        let more = "[user]\n\tname = A\n[remote \"b\"]\n\turl = ../b\n";
        assert_eq!(
            vet(OLD.as_bytes(), (seen() + more).as_bytes(), false).unwrap(),
            [OLD, more].concat().as_bytes()
        );
    }

    #[test]
    fn no_spelling_gets_a_harmful_setting_through() {
        let added = [
            "[core]\nfsmonitor = x", "[CORE] FsMonitor=x", "[user]name=a\n[alias]a=!x",
            "[user]\nname = a\\\\\n[core]\npager=x", "[user]\nname = a # \\\n[core]\npager=x",
            "[user]\r[core]\rpager=x", "[include]\npath=x", "[filter.a]\nclean=x",
            "[remote \"b\"]\nurl = ext::x", "[remote \"b\"]\nurl = x://y",
            "[remote \"origin\"]\nurl = https://b.invalid", "[remote \"b\"]\nuploadpack = x",
            "[branch \"a\"]\nremote = ext::x", "[user]\nname = a\0", "[core]\nbare = true",
            "[core \"pager\0\"]\nx = y",
        ];
        let changed = [
            seen().replace("\thooksPath = hooks\n", ""),
            seen().replace("git.invalid/a", "elsewhere.invalid/a"),
            seen().replace("# https", "[user]\nname = \"a\\\n# https"),
        ];
        for new in added.map(|more| seen() + more).into_iter().chain(changed) {
            assert!(vet(OLD.as_bytes(), new.as_bytes(), false).is_err(), "{new}");
        }
    }
}
