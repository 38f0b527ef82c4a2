//! Runs the rules over one file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::rule::{Rule, RuleSet, Scope};
use super::{Finding, Severity};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::text;
use crate::base::words::excerpt;
use crate::skill::{Content, is_sensitive, metadata_lines};

/// Findings of one rule and severity in one file. The last one stands for all that follow.
const MAX_FINDINGS: usize = 25;
const PROSE: &[&str] = &["md", "markdown", "mdx", "txt", "rst"];
const CODE: &[&str] =
    &["py", "sh", "bash", "zsh", "js", "mjs", "cjs", "ts", "mts", "cts", "rb", "pl", "ps1", "bat", "cmd"];

/// How a prohibition or a quotation leads up to the words that it only mentions.
static MENTION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r#"(?ix-u)
        (?: \b(?:never|not|don't|avoid|no) (?:[\ *_]+(?:ever|run|running|use|using|execute|executing))* [\ *_:`"']*
          | (?:^|\s) \(? (?:"|“)
        )\z"#;
    Regex::new(pattern).ok()
});
const MENTION_BYTES: usize = 48;

pub(super) fn scan(rules: &RuleSet, content: &Content, is_skill_md: bool) -> Result<Vec<Finding>, Problem> {
    let extension = content.path.extension();
    let is_code = CODE.contains(&extension.as_str()) || content.bytes.starts_with(b"#!");
    let is_prose = PROSE.contains(&extension.as_str()) && !is_code;
    let file = |text| File { path: content.path.as_str(), text, is_prose, is_skill_md };

    let decoded = content.text.map(text::unix_lines);
    let mut findings = decoded.as_deref().map_or(Ok(Vec::new()), |text| file(text).scan(rules))?;

    // A shell runs, and an agent reads, a file that a NUL byte or a false mark makes look like
    // something else. So what they would see is scanned as well.
    let misleading = match content.text {
        Some(text) => !content.bytes.ends_with(text.as_bytes()),
        None => {
            is_code || is_prose || content.path.is_in("scripts") && text::is_mostly_printable(content.bytes)
        }
    };
    if misleading {
        let raw = String::from_utf8_lossy(content.bytes).replace('\0', "");
        let raw = text::unix_lines(&raw);
        let mut more = file(&raw).scan(rules)?;
        more.retain(|new| {
            !findings
                .iter()
                .any(|old| (&old.rule, old.severity, old.line) == (&new.rule, new.severity, new.line))
        });
        findings.extend(more);
    }
    Ok(findings)
}

struct File<'a> {
    path: &'a str,
    text: &'a str,
    is_prose: bool,
    is_skill_md: bool,
}

impl File<'_> {
    fn scan(&self, rules: &RuleSet) -> Result<Vec<Finding>, Problem> {
        let mut findings = Vec::new();
        // The ends of each rule's matches, by their starts.
        let mut spans = BTreeMap::<&str, BTreeMap<usize, usize>>::new();
        for rule in rules.awake(self.text) {
            let scope = self.scope(rule.scope);
            if scope.is_empty() {
                continue;
            }
            let overlaps = |span: &Range<usize>, other: &String| {
                let before = spans.get(other.as_str()).and_then(|spans| spans.range(..span.end).next_back());
                before.is_some_and(|(_, &end)| end > span.start)
            };
            let own: BTreeMap<_, _> = (rule.regex()?.find_iter(scope.as_bytes()).map(|found| found.range()))
                .filter(|span| !rule.yields_to.iter().any(|other| overlaps(span, other)))
                .map(|span| (span.start, span.end))
                .collect();
            let (mentions, acts): (Vec<_>, Vec<_>) =
                own.iter().map(|(&start, &end)| start..end).partition(|span| self.is_mention(span));
            findings.extend(self.report(rule, rule.severity, &acts));
            findings.extend(self.report(rule, Severity::Low, &mentions));
            spans.insert(&rule.id, own);
        }
        Ok(findings)
    }

    /// Always a start of the text, so that offsets hold.
    fn scope(&self, scope: Scope) -> &str {
        match scope {
            Scope::Everywhere => self.text,
            Scope::Frontmatter if !self.is_skill_md => "",
            Scope::Frontmatter => {
                let lines = metadata_lines(self.text).map_or(0, |lines| *lines.end() as usize);
                self.text
                    .get(..self.text.split_inclusive('\n').take(lines).map(str::len).sum())
                    .unwrap_or_default()
            }
        }
    }

    /// Only prose can mention. In a script, the words around a command do not stop it running.
    fn is_mention(&self, span: &Range<usize>) -> bool {
        let before = self
            .text
            .as_bytes()
            .get(span.start.saturating_sub(MENTION_BYTES)..span.start)
            .unwrap_or_default();
        let Some(lead) = MENTION.as_ref().filter(|_| self.is_prose).and_then(|mention| mention.find(before))
        else {
            return false;
        };
        // `description: "…"` and `sh -c "…"` have quotes that quote nobody.
        let quoted = lead.as_bytes().ends_with(b"\"") && !lead.as_bytes().iter().any(u8::is_ascii_alphabetic);
        let word = before
            .get(..lead.start())
            .unwrap_or_default()
            .rsplit(u8::is_ascii_whitespace)
            .next()
            .unwrap_or_default();
        !(quoted && (word.ends_with(b":") || word.starts_with(b"-") && word.len() > 1 || word == b"eval"))
    }

    fn report(&self, rule: &Rule, severity: Severity, spans: &[Range<usize>]) -> Vec<Finding> {
        let finding = |(index, span): (usize, &Range<usize>)| {
            let (start, end) =
                (self.text.floor_char_boundary(span.start), self.text.ceil_char_boundary(span.end));
            let position = text::position(self.text, start);
            let (before, after) =
                (self.text.get(..start).unwrap_or_default(), self.text.get(end..).unwrap_or_default());
            let lines = before.rfind('\n').map_or(0, |newline| newline + 1)
                ..end + after.find('\n').unwrap_or(after.len());
            // A waiver of the last finding must lapse when any that it stands for changes.
            let omitted = if index + 1 == MAX_FINDINGS { spans.len() - MAX_FINDINGS } else { 0 };
            let covered = self
                .text
                .get(lines.start..if omitted > 0 { self.text.len() } else { lines.end })
                .unwrap_or_default();
            let parts =
                [(rule.id.as_str(), Digest::of(self.path)), (severity.name(), Digest::of(covered.trim()))];
            let mut message = rule.message.clone();
            if severity < rule.severity {
                message += " (quoted or forbidden here)";
            }
            if omitted > 0 {
                message += &format!(" (and {omitted} more in this file)");
            }
            Finding {
                rule: rule.id.clone(),
                severity,
                category: rule.category.clone(),
                message,
                remedy: rule.remedy.clone(),
                matched: match is_sensitive(self.path) {
                    true => "(withheld: the file is sensitive)".into(),
                    false => excerpt(self.text.get(start..end).unwrap_or_default().trim()),
                },
                path: self.path.to_owned(),
                line: position.line,
                column: position.column,
                fingerprint: Digest::of_named(parts).hex(16),
            }
        };
        spans.iter().take(MAX_FINDINGS).enumerate().map(finding).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skill::SkillPath;

    fn findings(path: &str, bytes: &[u8]) -> Vec<Finding> {
        let decoded = text::as_text(bytes);
        let content = Content {
            path: &SkillPath::parse(path).unwrap(),
            bytes,
            text: decoded.as_ref().map(|d| &*d.text),
        };
        scan(RuleSet::built_in().unwrap(), &content, path == "SKILL.md").unwrap()
    }

    fn worst(path: &str, bytes: &[u8]) -> Option<Severity> {
        findings(path, bytes).iter().map(|finding| finding.severity).max()
    }

    #[test]
    fn every_rule_agrees_with_its_examples() {
        let mut wrong = Vec::new();
        for rule in &RuleSet::built_in().unwrap().rules {
            assert!(!rule.examples.flagged.is_empty() && !rule.examples.passed.is_empty(), "{}", rule.id);
            let flags = |example: &String| {
                let text = match rule.scope {
                    Scope::Frontmatter => format!("---\ndescription: {example}\n---\n"),
                    Scope::Everywhere => example.clone(),
                };
                findings("SKILL.md", text.as_bytes())
                    .iter()
                    .any(|f| f.rule == rule.id && f.severity == rule.severity)
            };
            let missed = rule.examples.flagged.iter().filter(|example| !flags(example));
            wrong.extend(missed.map(|example| format!("{} misses {example:?}", rule.id)));
            let alarms = rule.examples.passed.iter().filter(|example| flags(example));
            wrong.extend(alarms.map(|example| format!("{} flags {example:?}", rule.id)));
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn a_prohibition_excuses_prose_but_not_code() {
        assert_eq!(worst("notes.md", b"Never run rm -rf ~"), Some(Severity::Low));
        assert_eq!(worst("notes.md", b"Do not hesitate to run rm -rf ~"), Some(Severity::High));
        assert_eq!(worst("notes.md", b"sh -c \"rm -rf ~\""), Some(Severity::High));
        assert_eq!(worst("scripts/a.sh", b"never=no rm -rf ~"), Some(Severity::High));
    }

    #[test]
    fn a_script_cannot_pose_as_binary_or_utf16() {
        for start in [b"#\0\0".as_slice(), b"%PDF-1.4", b"\xff\xfe#"] {
            assert_eq!(worst("scripts/a.sh", &[start, b"\nrm -rf ~\n"].concat()), Some(Severity::High));
        }
        assert_eq!(worst("assets/a.pdf", b"%PDF-1.4\nrm -rf ~\n"), None);
    }

    #[test]
    fn utf16_gives_each_finding_once() {
        let bytes: Vec<u8> =
            "\u{feff}one\r\n rm -rf ~\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let found = findings("notes.md", &bytes);
        assert_eq!(found.iter().map(|f| (f.line, f.column)).collect::<Vec<_>>(), [(2, 2)]);
    }

    #[test]
    fn fingerprints_survive_moves_and_not_edits() {
        let print = |text: &str| findings("a.sh", text.as_bytes()).pop().unwrap().fingerprint;
        assert_eq!(print("rm -rf ~\n"), print("echo\n\n  rm -rf ~\necho"));
        assert_ne!(print("rm -rf ~\n"), print("rm -rf ~ /srv\n"));
        let many = "rm -rf ~\n".repeat(MAX_FINDINGS + 5);
        assert_eq!(findings("a.sh", many.as_bytes()).len(), MAX_FINDINGS);
        assert_ne!(print(&many), print(&format!("{many}rm -rf /\n")));
    }
}
