//! Gathers the matches of rules, and turns them into findings.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Position;
use skillbridge_base::text::part;
use skillbridge_base::words::excerpt;
use skillbridge_skill::is_sensitive;

use super::code::{Act, ActKind, UNKNOWN_CHAR};
use super::rules::{Rule, RuleSet};
use super::secrets::Redactor;
use super::site::{Exposure, Site, Source};
use super::{Finding, Severity, SourceLine, limits};

/// How much of a long line is shown on each side of a match.
const SHOWN_BYTES: usize = 160;

#[derive(Default)]
pub(crate) struct Hits {
    /// The sources whose findings are not yet made, by id.
    open: BTreeMap<usize, SourceHits>,
    findings: Vec<Finding>,
}

struct SourceHits {
    source: Rc<Source>,
    /// The hits by rule index and severity.
    groups: BTreeMap<(usize, Severity), Group>,
}

#[derive(Default)]
struct Group {
    /// The hits by start offset.
    hits: BTreeMap<usize, Hit>,
    omitted: usize,
}

struct Hit {
    end: usize,
    exposure: Exposure,
    via: Option<&'static str>,
    /// The paths or addresses that code acts on here. Other lines may have set them.
    targets: BTreeSet<String>,
    /// A digest of all that code does here, so that a waiver lapses when a distant constant changes.
    acts: Digest,
    is_act: bool,
}

impl Hits {
    pub(crate) fn add(&mut self, rules: &RuleSet, rule: usize, at: &Site) {
        self.hit(rules, rule, at);
    }

    pub(crate) fn add_about(&mut self, rules: &RuleSet, rule: usize, at: &Site, about: &str) {
        if let Some(hit) = self.hit(rules, rule, at) {
            hit.acts = Digest::of_named([(about, at.source.digest.unwrap_or(hit.acts))]);
        }
    }

    pub(crate) fn has_any(&self, source: usize) -> bool {
        self.open.contains_key(&source)
    }

    pub(crate) fn add_act(&mut self, rules: &RuleSet, rule: usize, at: &Site, act: &Act) {
        let Some(hit) = self.hit(rules, rule, at) else { return };
        // A test that writes beneath a folder of its own making changes nothing of the user's.
        hit.is_act |= !matches!(act.kind, ActKind::Write | ActKind::Delete | ActKind::DeleteTree)
            || act.target.starts_with(['~', '/']);
        let sources = act.carries.secrets().iter().map(|name| &**name).chain([act.carries.origin()]);
        hit.acts =
            Digest::of_named([act.target, act.text].into_iter().chain(sources).map(|part| (part, hit.acts)));
        let is_known = act.target.contains(|c: char| c != UNKNOWN_CHAR && c != '/')
            && act.kind != ActKind::Run
            || act.target == "/";
        if is_known && hit.targets.len() < 3 {
            // The query of an address may hold a key.
            hit.targets
                .insert(excerpt(act.target.split('?').next().unwrap_or_default()).replace(UNKNOWN_CHAR, "…"));
        }
    }

    fn hit(&mut self, rules: &RuleSet, rule: usize, at: &Site) -> Option<&mut Hit> {
        let severity = rules.rules.get(rule)?.severity_in(at.exposure);
        let open = self
            .open
            .entry(at.source.id)
            .or_insert_with(|| SourceHits { source: at.source.clone(), groups: BTreeMap::new() });
        let (group, span) = (open.groups.entry((rule, severity)).or_default(), at.span(0..0));
        if group.hits.len() >= limits::FINDINGS && !group.hits.contains_key(&span.start) {
            group.omitted += 1;
            return None;
        }
        let new = || Hit {
            end: span.end,
            exposure: at.exposure,
            via: at.via,
            targets: BTreeSet::new(),
            acts: Digest::of(""),
            is_act: false,
        };
        Some(group.hits.entry(span.start).or_insert_with(new))
    }

    /// Turns the hits of one source into findings, so that its text need not be kept.
    pub(crate) fn close(&mut self, rules: &RuleSet, id: usize) {
        let Some(SourceHits { source, groups }) = self.open.remove(&id) else { return };
        let mut all = Vec::new();
        for (&(rule, severity), group) in &groups {
            let Some(rule) = rules.rules.get(rule) else { continue };
            for (index, (&start, hit)) in group.hits.iter().enumerate() {
                let omitted = if index + 1 == group.hits.len() { group.omitted } else { 0 };
                all.push(PendingFinding {
                    rule,
                    severity,
                    start,
                    hit,
                    omitted,
                    position: Position::START,
                    lines: 0..0,
                });
            }
        }
        all.sort_by_key(|pending| (pending.start, std::cmp::Reverse(pending.severity)));
        locate(&source.text, &mut all);

        let redactor = Redactor::new(rules);
        let mut digests = BTreeMap::new();
        let mut seen = BTreeMap::<String, usize>::new();
        for pending in without_duplicates(&all) {
            let mut finding = pending.finding(&source, &redactor);
            // The last finding stands for the omitted ones, so its waiver must lapse when any changes.
            let covered = if pending.omitted > 0 { 0..source.text.len() } else { pending.lines.clone() };
            let text = *digests
                .entry((covered.start, covered.end))
                .or_insert_with(|| Digest::of(part(&source.text, covered).trim()));
            let beside = all.iter().filter(|other| other.position.line == pending.position.line);
            let acts = Digest::of_named(beside.map(|other| ("", other.hit.acts)));
            let place = Digest::of_named([(
                source.path.as_str(),
                Digest::of(source.member.as_deref().unwrap_or_default()),
            )]);
            let print = Digest::of_named([
                (pending.rule.id.as_str(), place),
                (pending.severity.name(), text),
                ("acts", acts),
            ]);
            // A waiver of one line does not cover a copy that is added later.
            let copies = seen.entry(print.hex(16)).or_default();
            finding.fingerprint = Digest::of_named([(copies.to_string().as_str(), print)]).hex(16);
            *copies += 1;
            self.findings.push(finding);
        }
    }

    pub(crate) fn finish(mut self, rules: &RuleSet) -> Vec<Finding> {
        while let Some((&id, _)) = self.open.first_key_value() {
            self.close(rules, id);
        }
        let mut findings = self.findings;
        findings.sort_by(|a, b| {
            (&a.path, a.line, &a.rule, &a.message).cmp(&(&b.path, b.line, &b.rule, &b.message))
        });
        // A file that was read both as its encoding says and as plain bytes gives each finding twice.
        findings.dedup_by(|a, b| {
            (&a.path, a.line, &a.rule, &a.message, a.severity)
                == (&b.path, b.line, &b.rule, &b.message, b.severity)
        });
        findings.sort_by(|a, b| (&a.path, a.line, a.column).cmp(&(&b.path, b.line, b.column)));
        findings
    }
}

struct PendingFinding<'a> {
    rule: &'a Rule,
    severity: Severity,
    start: usize,
    hit: &'a Hit,
    omitted: usize,
    position: Position,
    /// The whole lines that the match touches.
    lines: Range<usize>,
}

/// Reports one thing once: by the most specific rule, at its highest severity.
fn without_duplicates<'a>(all: &'a [PendingFinding<'a>]) -> Vec<&'a PendingFinding<'a>> {
    let outranks = |other: &PendingFinding, pending: &PendingFinding| {
        let is_same = other.rule.id == pending.rule.id && other.severity > pending.severity;
        let supersedes =
            pending.rule.yields_to.contains(&other.rule.id) && other.severity >= pending.severity;
        (is_same || supersedes)
            && other.lines.start < pending.lines.end.max(1)
            && pending.lines.start < other.lines.end.max(1)
    };
    let mut kept: Vec<&PendingFinding> = Vec::new();
    for pending in all {
        let repeats = |other: &&PendingFinding| {
            (&other.rule.id, other.position.line) == (&pending.rule.id, pending.position.line)
        };
        if pending.omitted > 0
            || !(all.iter().any(|other| outranks(other, pending)) || kept.iter().any(repeats))
        {
            kept.push(pending);
        }
    }
    kept
}
/// Fills in lines and columns in one pass. `findings` must be sorted by start.
fn locate(text: &str, findings: &mut [PendingFinding]) {
    let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let (mut offset, mut position, mut line_start, mut line_end) = (0, Position::START, 0, 0..0);
    for pending in findings {
        let passed = part(text, offset..pending.start);
        if let Some(last) = passed.rfind('\n') {
            position = Position::line(position.line.saturating_add(narrow(passed.matches('\n').count())));
            line_start = offset + last + 1;
        }
        position.column = position
            .column
            .saturating_add(narrow(part(text, offset.max(line_start)..pending.start).chars().count()));
        offset = text.floor_char_boundary(pending.start);
        let end = text.floor_char_boundary(pending.hit.end.saturating_sub(1).max(offset));
        if !line_end.contains(&end) {
            line_end = end..end + part(text, end..).find('\n').unwrap_or(text.len() - end);
        }
        (pending.position, pending.lines) = (position, line_start..line_end.end);
    }
}

impl PendingFinding<'_> {
    fn finding(&self, source: &Source, redactor: &Redactor) -> Finding {
        let Self { rule, hit, .. } = self;
        let is_withheld = is_sensitive(&source.path) || is_sensitive(source.name());
        // The matched text would reveal the secret in its encoded form.
        let is_encoded_secret = rule.secret && hit.via.is_some();
        let written = part(&source.text, self.start..hit.end.min(self.start + 2000));
        let mut remarks: Vec<String> = Vec::new();
        if !is_withheld {
            let unseen = hit.targets.iter().filter(|target| !written.contains(target.as_str()));
            remarks.extend(unseen.map(|target| format!("`{}`", redactor.mask(target))));
        }
        remarks.extend(hit.via.map(Into::into));
        remarks.extend(source.member.iter().map(|member| match source.text.is_empty() {
            true => format!("`{}` in the archive", excerpt(member)),
            false => format!("line {} of `{}` in the archive", self.position.line, excerpt(member)),
        }));
        remarks.extend(match hit.exposure {
            _ if self.severity >= rule.severity => None,
            Exposure::Mentioned => Some("only mentioned here".into()),
            Exposure::Quoted => Some("quoted here".into()),
            _ => Some("shown in a document".into()),
        });
        if self.omitted > 0 {
            remarks.push(format!("and {} more in this file", self.omitted));
        }
        let shown = (!is_withheld && !is_encoded_secret && !source.text.is_empty())
            .then(|| self.shown(&source.text, redactor));
        let position = if source.member.is_some() { Position::START } else { self.position };
        Finding {
            rule: rule.id.clone(),
            severity: self.severity,
            category: rule.category.clone(),
            message: if remarks.is_empty() {
                rule.message.clone()
            } else {
                format!("{} ({})", rule.message, remarks.join("; "))
            },
            remedy: rule.remedy.clone(),
            matched: match is_withheld {
                true => "(withheld: the file is sensitive)".into(),
                false if is_encoded_secret => "(withheld: it decodes to a secret)".into(),
                false => {
                    excerpt(redactor.mask_within(&source.text, self.start..self.start + written.len()).trim())
                }
            },
            path: source.path.clone(),
            line: position.line,
            column: position.column,
            fingerprint: String::new(),
            is_act: hit.is_act,
            shown: shown.filter(|_| source.member.is_none()),
        }
    }

    fn shown(&self, text: &str, redactor: &Redactor) -> SourceLine {
        let start = text.floor_char_boundary(self.start);
        let from = text.floor_char_boundary(self.lines.start.max(start.saturating_sub(SHOWN_BYTES)));
        let rest = part(text, start..start + 2 * SHOWN_BYTES).split('\n').next().unwrap_or_default();
        let text = redactor.mask_within(text, from..start + rest.len());
        SourceLine { marked: start - from..text.floor_char_boundary(self.hit.end.saturating_sub(from)), text }
    }
}
