//! Rules about names, and what they say of a path.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::secrets::{is_ordinary_content, is_ordinary_name};

/// When a file with a secret's name is really hidden. The strictest kind sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Secret {
    /// A settings file, if it holds a password or a token.
    IfCredential,
    /// Unless it is an archive, or has only public keys and certificates.
    IfKey,
    /// Unless its name ends as that of source code or of a template does.
    UnlessCode,
    /// Whatever it holds, and even if it is committed.
    Always,
}

/// What a rule does to a name and to all that lies beneath it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// It cannot be created, changed or removed.
    Protect,
    /// It cannot be read, changed or removed, unless the run made it.
    Hide(Secret),
    /// It is a git settings file, and is read without its passwords.
    Redact,
    /// Each folder in it is an installed package, in which no name is protected.
    Packages {
        /// If there are any, one of these names must lie beside it.
        beside: Vec<String>,
    },
    /// It is a work tree of its own. What lies in it is not protected by the names that lead to it.
    WorkTree,
    /// The [`crate::Advisor`] says whether the folder that holds it is protected.
    Ask,
}

/// A name, and what it means.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NameRule {
    /// One name, or several with `/` between them, each with at most one `*`. It matches at any depth and in any case.
    pub pattern: String,
    /// What the rule does.
    pub effect: Effect,
    /// Whether a folder of this name is an ordinary one.
    pub files_only: bool,
}

/// What the rules say of one path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdict<'a> {
    /// The outermost rule that protects it, and the number of components through the name that matched.
    pub protected: Option<(&'a NameRule, usize)>,
    /// The strictest kind of secret that it is named as.
    pub secret: Option<Secret>,
    /// Whether it is read without its passwords.
    pub is_redacted: bool,
    /// Whether it lies in a folder of installed packages.
    pub is_in_packages: bool,
    /// Whether its own name has [`Effect::Ask`].
    pub asks: bool,
    /// Whether its name starts a rule of several names, as `.github` does.
    pub is_prefix: bool,
}

impl Verdict<'_> {
    /// Whether the file that was judged is hidden, given its path and its first 4 MiB.
    pub fn hides(&self, path: &Path, bytes: &[u8], is_committed: impl FnOnce() -> bool) -> bool {
        let is_ordinary = |secret| is_ordinary_name(path, secret) || is_ordinary_content(bytes, secret);
        self.secret.is_some_and(|secret| secret == Secret::Always || !(is_ordinary(secret) || is_committed()))
    }
}

/// A set of rules, indexed for speed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<NameRule>", into = "Vec<NameRule>")]
pub struct Names {
    rules: Vec<NameRule>,
    /// Each rule and each of its beginnings, by its last name.
    exact: HashMap<String, Vec<Pattern>>,
    /// Those whose last name has a `*`, with the text before and after it.
    wild: Vec<(String, String, Pattern)>,
}

#[derive(Clone, Debug)]
struct Pattern {
    /// The names before the last, the nearest first.
    above: Vec<String>,
    /// The rule's index, or `None` for a beginning.
    rule: Option<usize>,
}

impl From<Vec<NameRule>> for Names {
    fn from(rules: Vec<NameRule>) -> Self {
        let mut names = Self::default();
        for (index, rule) in rules.iter().enumerate() {
            let mut parts: Vec<String> =
                rule.pattern.split('/').map(|part| fold(part.as_ref()).into()).collect();
            let mut whole = Some(index);
            while let Some(last) = parts.pop() {
                let pattern = Pattern { above: parts.iter().rev().cloned().collect(), rule: whole.take() };
                match last.split_once('*') {
                    Some((before, after)) => names.wild.push((before.into(), after.into(), pattern)),
                    None => names.exact.entry(last).or_default().push(pattern),
                }
            }
        }
        Self { rules, ..names }
    }
}

impl From<Names> for Vec<NameRule> {
    fn from(names: Names) -> Self {
        names.rules
    }
}

impl Names {
    /// Judges a canonical path beneath the grant `top`. A match counts only if it ends below the grant.
    /// A grant that is itself a protected or hidden folder lifts that effect from all that it holds.
    pub fn judge(&self, top: &Path, path: &Path, is_folder: bool) -> Verdict<'_> {
        let (top, parts) = (depth(top), path.iter().collect::<Vec<_>>());
        let mut verdict = Verdict::default();
        let (mut may_protect, mut may_hide, mut packages) = (true, true, None);
        for end in top.max(1)..=parts.len() {
            let (is_last, through) = (end == parts.len(), parts.get(..end).unwrap_or_default());
            for pattern in self.ending(through) {
                let Some(rule) = pattern.rule.and_then(|index| self.rules.get(index)) else {
                    verdict.is_prefix |= is_last && end > top;
                    continue;
                };
                if rule.files_only && (is_folder || !is_last) {
                    continue;
                }
                let is_in_package = packages.is_some_and(|at| end - pattern.above.len() > at + 1);
                match &rule.effect {
                    Effect::Protect if end == top => may_protect = false,
                    Effect::Hide(_) if end == top => may_hide = false,
                    Effect::Packages { beside } if packages.is_none() && !is_last => {
                        let folder = path.ancestors().nth(parts.len() - end + 1).unwrap_or(path);
                        let is_marked =
                            beside.is_empty() || beside.iter().any(|name| folder.join(name).exists());
                        packages = is_marked.then_some(end);
                    }
                    _ if end == top => {}
                    Effect::Protect if may_protect && !is_in_package => {
                        _ = verdict.protected.get_or_insert((rule, end))
                    }
                    Effect::Hide(secret) if may_hide => verdict.secret = verdict.secret.max(Some(*secret)),
                    Effect::WorkTree if !is_last => {
                        _ = verdict.protected.take_if(|(_, at)| *at + pattern.above.len() >= end)
                    }
                    Effect::Redact => verdict.is_redacted = true,
                    Effect::Ask => verdict.asks = is_last,
                    _ => {}
                }
            }
        }
        verdict.is_in_packages = packages.is_some();
        verdict.is_prefix &= !verdict.is_in_packages;
        verdict
    }

    /// The lines of an ignore file for the secrets that their names give away. Folders are not ignored, so that
    /// git still finds the ordinary files in them.
    #[cfg(target_os = "linux")]
    pub(crate) fn ignored_by_git(&self) -> String {
        let lines = |secret| {
            let rules = self.rules.iter().filter(move |rule| rule.effect == Effect::Hide(secret));
            rules.map(|NameRule { pattern, files_only, .. }| {
                if *files_only {
                    format!("**/{pattern}\n")
                } else {
                    format!("**/{pattern}\n**/{pattern}/**\n")
                }
            })
        };
        let ordinary = super::secrets::ordinary_names().map(|name| format!("!{name}\n"));
        lines(Secret::UnlessCode)
            .chain(ordinary)
            .chain(lines(Secret::Always))
            .chain(["!*/\n".into()])
            .collect()
    }

    /// Whether a path, such as what a link says, has the name of a folder of packages in it. With `by_name_alone`,
    /// one that needs a file beside it does not count, since a run can make that file.
    #[cfg(target_os = "linux")]
    pub(crate) fn names_packages(&self, path: &Path, by_name_alone: bool) -> bool {
        let is_packages = |pattern: &Pattern| {
            let effect = pattern.rule.and_then(|index| self.rules.get(index)).map(|rule| &rule.effect);
            matches!(effect, Some(Effect::Packages { beside }) if beside.is_empty() || !by_name_alone)
        };
        path.iter().any(|name| self.ending(&[name]).any(is_packages))
    }

    /// Whether some rule ends in this name. If none does, it adds nothing to the verdict on its folder.
    #[cfg(target_os = "linux")]
    pub(crate) fn knows(&self, name: &OsStr) -> bool {
        let name = fold(name);
        self.exact.contains_key(&*name)
            || self.wild.iter().any(|(before, after, _)| is_between(&name, before, after))
    }

    /// The patterns that match the last of these names.
    fn ending<'a, 'b>(&'a self, names: &'b [&'b OsStr]) -> impl Iterator<Item = &'a Pattern> + use<'a, 'b> {
        let last = names.last().map(|last| fold(last)).unwrap_or_default();
        let exact = self.exact.get(&*last).into_iter().flatten();
        let wild = self.wild.iter().filter(move |(before, after, _)| is_between(&last, before, after));
        exact.chain(wild.map(|(.., pattern)| pattern)).filter(|pattern| {
            let mut above = names.iter().rev().skip(1);
            pattern.above.iter().all(|part| above.next().is_some_and(|name| fits(&fold(name), part)))
        })
    }
}

fn fits(name: &str, pattern: &str) -> bool {
    pattern.split_once('*').map_or(name == pattern, |(before, after)| is_between(name, before, after))
}

/// Most names differ in the first byte that is looked at, and a call to `memcmp` costs many times as much.
fn is_between(name: &str, before: &str, after: &str) -> bool {
    name.len() >= before.len() + after.len()
        && name.bytes().rev().zip(after.bytes().rev()).all(|(one, other)| one == other)
        && name.bytes().zip(before.bytes()).all(|(one, other)| one == other)
}

/// The number of components of a path, with its root.
pub(crate) fn depth(path: &Path) -> usize {
    path.iter().count()
}

/// The last name of a path, as [`fold`] spells it.
pub(crate) fn folded_name(path: &Path) -> Cow<'_, str> {
    path.file_name().map(fold).unwrap_or_default()
}

/// One spelling for the names that some file system takes for the same: it may ignore case, invisible
/// characters, and dots and spaces at the end.
fn fold(name: &OsStr) -> Cow<'_, str> {
    let name = name.to_string_lossy();
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) && !name.ends_with(['.', ' ']) {
        return name;
    }
    let is_invisible = |c: &char| matches!(c, '\u{ad}' | '\u{34f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}');
    let visible = name.chars().filter(|c| !is_invisible(c));
    let folded: String = visible.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    folded.trim_end_matches(['.', ' ']).to_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names() -> Names {
        let rule =
            |pattern: &str, effect, files_only| NameRule { pattern: pattern.into(), effect, files_only };
        Names::from(vec![
            rule(".tasks", Effect::Protect, false),
            rule("RULES.md", Effect::Protect, false),
            rule(".ci/jobs", Effect::Protect, false),
            rule("*.env", Effect::Hide(Secret::UnlessCode), true),
            rule("keys", Effect::Hide(Secret::UnlessCode), false),
            rule("modules", Effect::Packages { beside: Vec::new() }, false),
        ])
    }

    #[test]
    fn a_name_is_protected_at_any_depth_and_in_any_spelling() {
        let names = names();
        let is_protected =
            |top: &str, path: &str| names.judge(top.as_ref(), path.as_ref(), false).protected.is_some();
        for path in [
            "/w/.tasks", "/w/a/b/.TASKS/x", "/w/rules.md. ", "/w/.tas\u{212a}\u{17f}", "/w/.ta\u{200c}sks",
            "/w/a/.ci/jobs/x",
        ] {
            assert!(is_protected("/w", path), "{path}");
        }
        for path in [
            "/w/tasks", "/w/.ci/x", "/w/jobs", "/w/.ci/a/jobs", "/w/modules/p/.tasks/x",
            "/w/modules/p/.ci/jobs",
        ] {
            assert!(!is_protected("/w", path), "{path}");
        }
        for path in ["/w/modules/.tasks", "/w/modules/.ci/jobs", "/w/.tasks/modules/p/x"] {
            assert!(is_protected("/w", path), "{path}");
        }
        assert!(is_protected("/w/.ci", "/w/.ci/jobs/x"));
        assert!(is_protected("/.tasks/modules/w", "/.tasks/modules/w/a/RULES.md"));
        assert!(!is_protected("/.tasks/w", "/.tasks/w/x"));
        assert!(!is_protected("/w/.tasks", "/w/.tasks/RULES.md"));
    }

    #[test]
    fn a_rule_for_files_passes_over_folders() {
        let names = names();
        let is_secret =
            |path: &str, is_folder| names.judge("/w".as_ref(), path.as_ref(), is_folder).secret.is_some();
        assert!(
            is_secret("/w/.env", false)
                && is_secret("/w/modules/p/a.env", false)
                && is_secret("/w/keys/a/b", false)
        );
        assert!(!is_secret("/w/.env", true) && !is_secret("/w/.env/bin/python", false));
    }
}
