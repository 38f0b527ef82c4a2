//! Translates JavaScript's regular expressions into the syntax of fancy-regex.

/// Within brackets, JavaScript takes `[`, `&` and `~` as themselves, and a `-` beside `\w` too.
pub(super) fn translated(pattern: &str) -> String {
    let (mut ours, mut chars) = (String::new(), pattern.chars());
    let (mut is_in_class, mut follows_set) = (false, false);
    let is_set = |c: Option<char>| c.is_some_and(|c| "dDwWsS".contains(c));
    while let Some(c) = chars.next() {
        let mut ahead = chars.clone();
        let (next, after) = (ahead.next(), ahead.next());
        match c {
            '\\' => ours.extend([c].into_iter().chain(chars.next())),
            '[' if !is_in_class && (next, after) == (Some('^'), Some(']')) => {
                ours += "(?s:.)";
                chars.nth(1);
            }
            '[' | '&' | '~' if is_in_class => ours.extend(['\\', c]),
            '-' if is_in_class && (follows_set || (next == Some('\\') && is_set(after))) => ours += "\\-",
            _ => {
                is_in_class = c == '[' || (is_in_class && c != ']');
                ours.push(c);
            }
        }
        follows_set = c == '\\' && is_set(next);
    }
    ours
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_class_means_what_it_does_in_javascript() {
        for (pattern, fits, other) in [
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"^[.-\d]+$", "1-.", "/"),
            (r"^[^[\]]+$", "ab", "a["),
            (r"^[a-c&&~]+$", "b&~", "d"),
            (r"^a[^]b\[^]$|^a[^]c$", "a\nc", "ac"),
        ] {
            let regex = fancy_regex::Regex::new(&super::translated(pattern)).unwrap();
            assert!(regex.is_match(fits).unwrap() && !regex.is_match(other).unwrap(), "{pattern}");
        }
    }
}
