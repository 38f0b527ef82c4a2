//! The scan of one skill: takes its files in turn, and hands each to the readers that fit it.

use std::ops::Range;
use std::rc::Rc;

use super::binary::{self, Binaries};
use super::code::{Files, Language, Parsers, Program, ShellState, Value};
use super::hits::Hits;
use super::rules::{Fact, RuleSet};
use super::site::{Setting, Site, Source};
use super::{Capabilities, Finding, Link, Notes, limits};
use crate::base::digest::Digest;
use crate::base::text;
use crate::base::words::{among, excerpt};

/// A file above this size is remembered if it has nothing to report, up to this many files.
const QUIET_BYTES: usize = 8 << 10;
const MAX_QUIET: usize = 50_000;

pub(super) struct Scanner<'r> {
    pub(super) rules: &'r RuleSet,
    /// The name of the skill's SKILL.md.
    pub(super) skill_md: &'r str,
    /// The offset at which its frontmatter ends.
    pub(super) frontmatter: usize,
    pub(super) hits: Hits,
    pub(super) notes: Notes,
    pub(super) links: Vec<Link>,
    pub(super) capabilities: Capabilities,
    pub(super) binaries: Binaries,
    pub(super) parsers: Parsers,
    pub(super) program: Program,
    /// Always, but for the test that shows that it changes no finding.
    pub(super) skips_idle_code: bool,
    /// Counts whatever a file adds to the scan beside its hits.
    pub(super) activity: usize,
    /// Bounds the work by the skill's size on disk, however much that unpacks to.
    skill_fuel: usize,
    sources: usize,
    depth: usize,

    // These begin anew with each file.
    pub(super) shell: ShellState,
    pub(super) files: Files,
    pub(super) fuel: usize,
    judgements: usize,
    /// Whether commands are being picked out of other text.
    pub(super) is_loose: bool,
    /// Whether what the code uses counts among the skill's capabilities.
    pub(super) counts_uses: bool,
}

pub(super) struct Scanned {
    pub(super) findings: Vec<Finding>,
    pub(super) capabilities: Capabilities,
    pub(super) notes: Notes,
    pub(super) links: Vec<Link>,
}

/// How a text is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Markdown,
    Code(Language),
    /// Settings, tables, markup, and the source of compiled languages.
    Data,
}

impl Form {
    /// By an extension or a fence's label, in lower case.
    pub(super) fn named(name: &str) -> Option<Self> {
        const DATA: &str = "json jsonc json5 jsonl yaml yml toml ini cfg conf xml xsd svg csv tsv html htm css scss sql ipynb \
             tex bib sty bst cls lock plist c h cpp cs java kt swift go rs dart r diff glsl mermaid";
        let prose = || {
            among(name, "md markdown mdx mdc txt text plaintext rst adoc prompt").then_some(Self::Markdown)
        };
        Language::named(name)
            .map(Self::Code)
            .or_else(prose)
            .or_else(|| among(name, DATA).then_some(Self::Data))
    }

    fn of_file(name: &str, text: &str) -> Self {
        let file = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        let by_name = Self::named(file.rsplit('.').next().unwrap_or(&file));
        match (Language::of_shebang(text), by_name) {
            (Some(Language::Other) | None, Some(form)) => form,
            (Some(language), _) => Self::Code(language),
            (None, None) if name.starts_with("scripts/") => {
                Self::Code(Language::guess(text).unwrap_or(Language::Other))
            }
            (None, None) => Language::guess(text).map_or(Self::Data, Self::Code),
        }
    }
}

impl<'r> Scanner<'r> {
    pub(super) fn new(rules: &'r RuleSet, skill_md: &'r str) -> Self {
        Self {
            rules,
            skill_md,
            frontmatter: 0,
            hits: Hits::default(),
            notes: Notes::default(),
            links: Vec::new(),
            capabilities: Capabilities::default(),
            binaries: Binaries::default(),
            parsers: Parsers::default(),
            program: Program::default(),
            skips_idle_code: true,
            activity: 0,
            skill_fuel: limits::UNPACKED_FUEL,
            sources: 0,
            depth: 0,
            shell: ShellState::default(),
            files: Files::default(),
            fuel: 0,
            judgements: 0,
            is_loose: false,
            counts_uses: true,
        }
    }

    /// `text` is `None` for a binary file.
    pub(super) fn file(&mut self, path: &str, bytes: &[u8], text: Option<&str>) {
        self.skill_fuel += limits::fuel(bytes.len());
        self.contents(path, None, bytes, text, 0);
    }

    /// A file, or a member of the archive at `path`.
    pub(super) fn contents(
        &mut self,
        path: &str,
        member: Option<&str>,
        bytes: &[u8],
        text: Option<&str>,
        layers: u8,
    ) {
        let name = member.unwrap_or(path);
        self.binaries.note_name(name);
        let is_opaque = text.is_none() && {
            let site = self
                .site(path, member, "", binary::is_notable(bytes).then(|| Digest::of(bytes)))
                .layered(layers);
            !self.binary(bytes, &site)
        };
        if let Some(text) = text {
            self.text(path, member, text, layers);
        }

        // A shell runs, and an agent reads, a file that a NUL byte or a false mark makes look like
        // something else. So what they would see is scanned as well.
        let ending = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let is_read = Form::named(&ending).is_some_and(|form| form != Form::Data) || bytes.starts_with(b"#!");
        let is_misleading = match text {
            Some(text) => !bytes.ends_with(text.as_bytes()),
            None => is_read || name.starts_with("scripts/") && text::is_mostly_printable(bytes),
        };
        if is_misleading {
            self.text(path, member, &String::from_utf8_lossy(bytes).replace('\0', ""), layers);
        } else if is_opaque && member.is_none() {
            self.notes
                .not_analysed
                .push(super::Opaque { path: path.into(), kind: binary::media_type(bytes) });
        }
    }

    fn site(&mut self, path: &str, member: Option<&str>, text: &str, digest: Option<Digest>) -> Site {
        self.sources += 1;
        let text = text::unix_lines(text).into_owned();
        Site::new(
            Rc::new(Source {
                id: self.sources,
                path: path.into(),
                member: member.map(Into::into),
                text,
                digest,
            }),
            Setting::Stated,
        )
    }

    fn text(&mut self, path: &str, member: Option<&str>, text: &str, layers: u8) {
        let site = self.site(path, member, text, None).layered(layers);
        let source = site.source.clone();
        let is_skill_md = member.is_none() && path == self.skill_md;
        let form = if is_skill_md { Form::Markdown } else { Form::of_file(source.name(), &source.text) };
        let site = if matches!(form, Form::Code(_)) { site.with(Setting::Runs) } else { site };
        self.begin(&site);
        self.false_extension(&site, form);
        self.automatic(&site, is_skill_md);
        self.whole_unless_quiet(&site, form);
        if let Form::Code(language) = form
            && !self.program.keep(&site, language)
        {
            self.code(language, &source.text, &site, &Value::default());
        }
        self.embedded(&site, form);
        self.settle();
        self.program.forget();
        // A script's hits wait until it has been followed.
        if !matches!(form, Form::Code(_)) {
            self.hits.close(self.rules, source.id);
        }
    }

    /// Skills carry copies of the same schemas and helpers. What said nothing once will say nothing again.
    fn whole_unless_quiet(&mut self, site: &Site, form: Form) {
        let Source { id, text, .. } = &*site.source;
        if form == Form::Markdown || text.len() <= QUIET_BYTES {
            return self.whole(text, site, form);
        }
        let identity = (Digest::of(text), form == Form::Data);
        if self.rules.quiet.lock().is_ok_and(|quiet| quiet.contains(&identity)) {
            return;
        }
        let before = self.activity;
        self.whole(text, site, form);
        if self.activity == before
            && !self.hits.has_any(*id)
            && let Ok(mut quiet) = self.rules.quiet.lock()
            && quiet.len() < MAX_QUIET
        {
            quiet.insert(identity);
        }
    }

    /// Makes ready to follow the code of one file.
    pub(super) fn begin(&mut self, site: &Site) {
        (self.shell, self.files, self.judgements) = Default::default();
        self.fuel = limits::fuel(site.source.text.len());
    }

    pub(super) fn finish(mut self) -> Scanned {
        self.link();
        self.bytecode();
        let capabilities = self.capabilities;
        self.notes.gaps.sort();
        Scanned { findings: self.hits.finish(self.rules), capabilities, notes: self.notes, links: self.links }
    }

    /// Records that a part of a file was not analysed. `why` follows the file's name.
    pub(super) fn gap(&mut self, site: &Site, why: &str) {
        self.activity += 1;
        let Source { path, member, .. } = &*site.source;
        if self.notes.gaps.last().is_none_or(|(last, _)| last != path)
            && !self.notes.gaps.iter().any(|(other, _)| other == path)
        {
            let why = member
                .as_ref()
                .map_or(why.into(), |member| format!("holds `{}`, which {why}", excerpt(member)));
            self.notes.gaps.push((path.clone(), why));
        }
    }

    pub(super) fn spend(&mut self, site: &Site, steps: usize) -> Option<()> {
        let left = self.fuel.checked_sub(steps).zip(self.skill_fuel.checked_sub(steps));
        (self.fuel, self.skill_fuel) = left.unwrap_or((0, self.skill_fuel));
        if left.is_none() {
            self.gap(site, "has code that takes too many steps to follow");
        }
        left.map(drop)
    }

    /// Does a step of work that may recurse, if the stack and the fuel allow.
    pub(super) fn deeper<T>(&mut self, site: &Site, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth == limits::DEPTH {
            self.gap(site, &format!("has code whose calls and brackets go more than {} deep", limits::DEPTH));
            return None;
        }
        self.spend(site, 1)?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }

    /// Weighs the words around a match, unless the file has had its share of that.
    pub(super) fn weigh(&mut self, judge: impl FnOnce() -> Setting) -> Setting {
        self.judgements += 1;
        if self.judgements > limits::JUDGEMENTS { Setting::Stated } else { judge() }
    }

    pub(super) fn fact(&mut self, fact: Fact, site: &Site, span: Range<usize>) {
        self.fact_about(fact, site, span, "");
    }

    /// `about` is what a waiver of the fact must lapse with, beside the lines of `span`.
    pub(super) fn fact_about(&mut self, fact: Fact, site: &Site, span: Range<usize>, about: &str) {
        for (index, _) in self.rules.rules.iter().enumerate().filter(|(_, rule)| rule.facts.contains(&fact)) {
            self.hits.add_about(self.rules, index, &site.at(span.clone()), about);
        }
    }
}
