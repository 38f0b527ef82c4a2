//! The scan of one skill: passes each file to the analyses for its format, and limits their work.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use skillbridge_base::digest::Digest;
use skillbridge_base::text;
use skillbridge_base::words::excerpt;

use super::automatic::Started;
use super::binary::{self, Binaries};
use super::code::{Language, Parsers, Program, ShellState, SimpleScript, Value, WrittenFiles};
use super::coverage::{self, Gap};
use super::hits::Hits;
use super::rules::{Fact, RuleSet};
use super::site::{Exposure, Site, Source};
use super::{Capabilities, Finding, Link, Notes, limits};

/// A file above this size is remembered if it has no findings, up to [`MAX_CACHED_FILES`] files.
const MIN_CACHED_BYTES: usize = 8 << 10;
const MAX_CACHED_FILES: usize = 50_000;
/// Source code that is searched as data is.
const COMPILED: &[&str] = &["c", "cpp", "cs", "dart", "java", "kt", "r", "R", "rs", "swift"];

pub(crate) struct Scanner<'r> {
    pub(crate) rules: &'r RuleSet,
    /// The name of the skill's SKILL.md.
    pub(crate) skill_md: &'r str,
    pub(crate) is_plugin: bool,
    pub(crate) started: Started,
    /// The offset at which the frontmatter of SKILL.md ends.
    pub(crate) frontmatter: usize,
    pub(crate) hits: Hits,
    pub(crate) notes: Notes,
    pub(crate) links: Vec<Link>,
    pub(crate) capabilities: Capabilities,
    pub(crate) binaries: Binaries,
    pub(crate) parsers: Parsers,
    pub(crate) program: Program,
    /// The files of Ruby and Go, which are followed together at the end.
    pub(crate) simple_scripts: Vec<SimpleScript>,
    /// False only in the tests which show that the prefilter changes no finding.
    pub(crate) skips_idle_code: bool,
    /// Counts what files add to the scan besides hits, such as capabilities and gaps.
    pub(crate) activity: usize,
    /// Bounds the work by the skill's size on disk, however much that unpacks to.
    skill_fuel: usize,
    sources: usize,
    depth: usize,

    // The fields below are reset for each file.
    pub(crate) shell: ShellState,
    pub(crate) files: WrittenFiles,
    pub(crate) fuel: usize,
    classifications: usize,
    /// Whether inline commands are being scanned.
    pub(crate) is_scanning_inline: bool,
    /// Whether what the code uses counts among the skill's capabilities.
    pub(crate) counts_uses: bool,
}

pub(crate) struct Scanned {
    pub(crate) findings: Vec<Finding>,
    pub(crate) capabilities: Capabilities,
    pub(crate) notes: Notes,
    pub(crate) links: Vec<Link>,
    /// The files that a manifest or a hook names.
    pub(crate) loaded: BTreeSet<String>,
}

/// How a text is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Markdown,
    Code(Language),
    /// Settings, tables, markup, and the source of compiled languages.
    Data,
}

impl Format {
    /// Looks up a lower-case file extension or fence label.
    pub(crate) fn named(name: &str) -> Option<Self> {
        const DATA: &[&str] = &[
            "json", "jsonc", "json5", "jsonl", "yaml", "yml", "toml", "ini", "cfg", "conf", "xml", "xsd",
            "svg", "csv", "tsv", "html", "htm", "css", "scss", "sql", "ipynb", "tex", "bib", "sty", "bst",
            "cls", "lock", "plist", "c", "h", "cpp", "cs", "java", "kt", "swift", "rs", "dart", "r", "diff",
            "glsl", "mermaid",
        ];
        const PROSE: &[&str] =
            &["md", "markdown", "mdx", "mdc", "txt", "text", "plaintext", "rst", "adoc", "prompt"];
        match Language::named(name) {
            Some(language) => Some(Self::Code(language)),
            None if PROSE.contains(&name) => Some(Self::Markdown),
            None => DATA.contains(&name).then_some(Self::Data),
        }
    }

    pub(crate) fn of_file(name: &str, text: &str) -> Self {
        let file = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        let by_name = Self::named(file.rsplit('.').next().unwrap_or(&file));
        match (Language::of_shebang(text), by_name) {
            (Some(Language::Other) | None, Some(format)) => format,
            (Some(language), _) => Self::Code(language),
            (None, None) if name.starts_with("scripts/") || name.starts_with("bin/") => {
                Self::Code(Language::guess(text).unwrap_or(Language::Other))
            }
            (None, None) => Language::guess(text).map_or(Self::Data, Self::Code),
        }
    }
}

impl<'r> Scanner<'r> {
    pub(crate) fn new(rules: &'r RuleSet, skill_md: &'r str) -> Self {
        Self {
            rules,
            skill_md,
            is_plugin: false,
            started: Started::default(),
            frontmatter: 0,
            hits: Hits::default(),
            notes: Notes::default(),
            links: Vec::new(),
            capabilities: Capabilities::default(),
            binaries: Binaries::default(),
            parsers: Parsers::default(),
            program: Program::default(),
            simple_scripts: Vec::new(),
            skips_idle_code: true,
            activity: 0,
            skill_fuel: limits::UNPACKED_FUEL,
            sources: 0,
            depth: 0,
            shell: ShellState::default(),
            files: WrittenFiles::default(),
            fuel: 0,
            classifications: 0,
            is_scanning_inline: false,
            counts_uses: true,
        }
    }

    /// `text` is `None` for a binary file.
    pub(crate) fn file(&mut self, path: &str, bytes: &[u8], text: Option<&str>) {
        if bytes.len() > limits::PACKAGE_FILE_BYTES && skillbridge_skill::is_in_packages(path) {
            let why = "is a large file of an installed package".into();
            return self.notes.gaps.push(Gap { path: path.into(), why, is_blocking: false });
        }
        self.skill_fuel += limits::fuel(bytes.len());
        self.scan_contents(path, None, bytes, text, 0);
    }

    /// Scans a file, or a member of the archive at `path`.
    pub(crate) fn scan_contents(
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
            !self.scan_binary(bytes, &site)
        };
        if let Some(text) = text {
            self.scan_text(path, member, text, layers);
        }

        // A NUL byte or a false byte order mark can disguise a file that a shell still runs and an agent
        // still reads. The raw bytes of such a file are therefore scanned as well.
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let is_read = Format::named(&extension).is_some_and(|format| format != Format::Data)
            || bytes.starts_with(b"#!");
        let is_misleading = match text {
            Some(text) => !bytes.ends_with(text.as_bytes()),
            None => is_read || name.starts_with("scripts/") && text::is_mostly_printable(bytes),
        };
        if is_misleading {
            self.scan_text(path, member, &String::from_utf8_lossy(bytes).replace('\0', ""), layers);
        } else if is_opaque && member.is_none() {
            self.notes
                .not_analysed
                .push(super::UnanalysedFile { path: path.into(), kind: binary::media_type(bytes).into() });
        }
    }

    pub(crate) fn site(
        &mut self,
        path: &str,
        member: Option<&str>,
        text: &str,
        digest: Option<Digest>,
    ) -> Site {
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
            Exposure::Stated,
        )
    }

    fn scan_text(&mut self, path: &str, member: Option<&str>, text: &str, layers: u8) {
        let site = self.site(path, member, text, None).layered(layers);
        let source = site.source.clone();
        let is_skill_md = member.is_none() && path == self.skill_md;
        let format =
            if is_skill_md { Format::Markdown } else { Format::of_file(source.name(), &source.text) };
        let site = if matches!(format, Format::Code(_)) { site.with(Exposure::Runs) } else { site };
        self.begin_file(&site);
        let is_compiled =
            COMPILED.iter().any(|ending| path.rsplit_once('.').is_some_and(|(_, own)| own == *ending));
        if (format == Format::Code(Language::Other) || is_compiled) && !coverage::is_vendored(path) {
            self.notes.not_followed.insert(path.into());
        }
        self.report_false_extension(&site, format);
        self.scan_automatic(&site, is_skill_md);
        self.scan_unless_known_clean(&site, format);
        if let Format::Code(language) = format
            && !self.keep_simple_script(&site, language)
            && !self.program.keep(&site, language)
        {
            self.analyse(language, &source.text, &site, &Value::default());
        }
        self.scan_embedded(&site, format);
        self.analyse_uncalled();
        self.program.reset();
        // A script's hits stay open until its code has been analysed.
        if !matches!(format, Format::Code(_)) {
            self.hits.close(self.rules, source.id);
        }
    }

    /// Skips a large text that gave no findings before. Many skills carry copies of the same schemas and
    /// helpers.
    fn scan_unless_known_clean(&mut self, site: &Site, format: Format) {
        let Source { id, text, .. } = &*site.source;
        if format == Format::Markdown || text.len() <= MIN_CACHED_BYTES {
            return self.scan_whole(text, site, format);
        }
        let identity = (Digest::of(text), format == Format::Data);
        if self.rules.known_clean.lock().is_ok_and(|known_clean| known_clean.contains(&identity)) {
            return;
        }
        let before = self.activity;
        self.scan_whole(text, site, format);
        if self.activity == before
            && !self.hits.has_any(*id)
            && let Ok(mut known_clean) = self.rules.known_clean.lock()
            && known_clean.len() < MAX_CACHED_FILES
        {
            known_clean.insert(identity);
        }
    }

    /// Resets the state that lasts for one file.
    pub(crate) fn begin_file(&mut self, site: &Site) {
        (self.shell, self.files, self.classifications) = Default::default();
        self.fuel = limits::fuel(site.source.text.len());
    }

    pub(crate) fn finish(mut self) -> Scanned {
        self.analyse_kept_scripts();
        self.analyse_simple_scripts();
        self.report_bytecode();
        self.report_reaching_hooks();
        let capabilities = self.capabilities;
        self.notes.gaps.sort();
        Scanned {
            findings: self.hits.finish(self.rules),
            capabilities,
            notes: self.notes,
            links: self.links,
            loaded: self.started.loaded,
        }
    }

    /// Records that a part of a file was not analysed. In the message, `why` follows the file's name.
    pub(crate) fn record_gap(&mut self, site: &Site, why: &str) {
        self.activity += 1;
        let Source { path, member, .. } = &*site.source;
        let known = self.notes.gaps.iter().rposition(|gap| gap.path == *path);
        if known.and_then(|index| self.notes.gaps.get(index)).is_some_and(|gap| gap.is_blocking) {
            return;
        }
        let is_blocking = coverage::is_blocking(site);
        if known.is_none() || is_blocking {
            let why = member
                .as_ref()
                .map_or(why.into(), |member| format!("holds `{}`, which {why}", excerpt(member)));
            self.notes.gaps.retain(|gap| gap.path != *path);
            self.notes.gaps.push(Gap { path: path.clone(), why, is_blocking });
        }
    }

    /// Records a gap, and returns `None`, if the file or the skill is out of fuel.
    pub(crate) fn spend_fuel(&mut self, site: &Site, steps: usize) -> Option<()> {
        let left = self.fuel.checked_sub(steps).zip(self.skill_fuel.checked_sub(steps));
        (self.fuel, self.skill_fuel) = left.unwrap_or((0, self.skill_fuel));
        if left.is_none() {
            self.record_gap(site, "has code that takes too many steps to follow");
        }
        left.map(drop)
    }

    /// Does a step of work that may recurse, if the stack and the fuel allow.
    pub(crate) fn with_depth_limit<T>(
        &mut self,
        site: &Site,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let result = self.descend(site).then(|| work(self))?;
        self.ascend();
        Some(result)
    }

    /// Returns whether the stack and the fuel allow one more level. If they do, [`Self::ascend`] must follow.
    pub(crate) fn descend(&mut self, site: &Site) -> bool {
        if self.depth == limits::DEPTH {
            self.record_gap(
                site,
                &format!("has code whose calls and brackets go more than {} deep", limits::DEPTH),
            );
            return false;
        }
        let has_fuel = self.spend_fuel(site, 1).is_some();
        self.depth += usize::from(has_fuel);
        has_fuel
    }

    pub(crate) fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Classifies a match by the words around it. Past the file's limit, every match counts as stated.
    pub(crate) fn classify_within_limit(&mut self, classify: impl FnOnce() -> Exposure) -> Exposure {
        self.classifications += 1;
        if self.classifications > limits::CLASSIFICATIONS { Exposure::Stated } else { classify() }
    }

    pub(crate) fn report_fact(&mut self, fact: Fact, site: &Site, span: Range<usize>) {
        self.report_fact_about(fact, site, span, "");
    }

    /// Reports a fact whose fingerprint covers `about` as well as the lines of `span`.
    pub(crate) fn report_fact_about(&mut self, fact: Fact, site: &Site, span: Range<usize>, about: &str) {
        for (index, _) in self.rules.rules.iter().enumerate().filter(|(_, rule)| rule.facts.contains(&fact)) {
            self.hits.add_about(self.rules, index, &site.at(span.clone()), about);
        }
    }
}
