//! Lint's results, in the shape of its JSON.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillbridge_base::digest::Digest;
use skillbridge_base::files::slashed;
use skillbridge_base::problem::{Problem, lossy_path};
use skillbridge_base::words::count;
use skillbridge_scan::{
    Automatic, Capabilities, Coverage, Finding, Inspection, Observation, Severity, SourceLine, UnanalysedFile,
};
use skillbridge_skill::{Entry, Folder, Metadata, Permissions, Signature};

use crate::base::Comparison;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Issue {
    pub category: String,
    pub severity: Level,
    pub code: String,
    pub message: String,
    pub remedy: String,
    /// Relative to the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The scanner's rule, or else the code.
    pub rule: String,
    pub fingerprint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Box<Finding>>,
    /// The reason of the waiver that covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// The reason of a waiver that does not count, because the change under review adds it.
    #[serde(rename = "addedWaiver", skip_serializing_if = "Option::is_none")]
    pub added_waiver: Option<String>,
    #[serde(skip)]
    pub(crate) is_waivable: bool,
    /// The source line, for an issue in the frontmatter.
    #[serde(skip)]
    pub(crate) frontmatter_line: Option<SourceLine>,
}

impl Issue {
    pub(crate) fn of(severity: Level, problem: &Problem, folder: &Folder) -> Self {
        let location = problem.location.as_ref();
        let path = location
            .and_then(|at| at.file.strip_prefix(&folder.path).ok())
            .map(slashed)
            .filter(|path| !path.is_empty());
        let parts = [
            (problem.code, Digest::of(&problem.message)),
            ("path", Digest::of(path.as_deref().unwrap_or_default())),
        ];
        Self {
            category: problem.code.split('.').next().unwrap_or_default().into(),
            severity,
            code: problem.code.into(),
            message: problem.message.clone(),
            remedy: problem.remedy.clone(),
            path,
            line: location.and_then(|at| at.line),
            column: location.and_then(|at| at.column),
            rule: problem.code.into(),
            fingerprint: Digest::of_named(parts).hex(16),
            finding: None,
            added_waiver: None,
            waiver: None,
            is_waivable: true,
            frontmatter_line: None,
        }
    }

    /// For a skill that cannot load, or a file that could not be read.
    pub(crate) fn unwaivable(self) -> Self {
        Self { is_waivable: false, ..self }
    }

    /// The message, with what is known of a waiver.
    pub fn text(&self) -> String {
        match (&self.waiver, &self.added_waiver) {
            (Some(reason), _) => format!("{} (waived: {reason})", self.message),
            (_, Some(reason)) => {
                format!("{} (this change adds a waiver, which does not count: {reason})", self.message)
            }
            _ => self.message.clone(),
        }
    }

    pub fn source_line(&self) -> Option<&SourceLine> {
        self.finding.as_ref().map_or(self.frontmatter_line.as_ref(), |finding| finding.shown.as_ref())
    }

    pub(crate) fn of_finding(finding: &Finding) -> Self {
        Self {
            category: "security".into(),
            severity: match finding.severity {
                Severity::Low => Level::Info,
                Severity::Medium => Level::Warning,
                _ => Level::Error,
            },
            code: format!("security.{}", finding.category),
            message: finding.message.clone(),
            remedy: finding.remedy.clone(),
            path: Some(finding.path.clone()),
            line: Some(finding.line),
            column: Some(finding.column),
            rule: finding.rule.clone(),
            fingerprint: finding.fingerprint.clone(),
            finding: Some(Box::new(finding.clone())),
            added_waiver: None,
            waiver: None,
            is_waivable: true,
            frontmatter_line: None,
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SkillReport {
    pub id: String,
    /// The canonical folder, or file.
    #[serde(skip)]
    pub(crate) place: PathBuf,
    #[serde(skip)]
    pub(crate) declared_id: String,
    #[serde(skip)]
    pub(crate) root: PathBuf,
    #[serde(skip)]
    skill_md: String,
    name: String,
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    ok: bool,
    errors: usize,
    warnings: usize,
    /// Whether every file was scanned, and observed and judged if that was asked for.
    pub(crate) complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Vec<Observation>>,
    not_analysed: Vec<UnanalysedFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    #[serde(flatten)]
    about: About,
    pub(crate) capabilities: Capabilities,
    pub runs_unasked: Vec<Automatic>,
    pub issues: Vec<Issue>,
    pub waived: Vec<Issue>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum About {
    Skill(Box<AboutSkill>),
    Plugin { kind: &'static str, skills: Vec<String> },
}

#[derive(Debug, Serialize)]
struct AboutSkill {
    frontmatter: Frontmatter,
    metadata: Metadata,
    entrypoints: Entrypoints,
    permissions: Permissions,
    references: Vec<String>,
    scripts: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Frontmatter {
    has_name: bool,
    has_description: bool,
    fields: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Entrypoints {
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<String>,
    tools: Vec<String>,
}

impl SkillReport {
    pub(crate) fn new(entry: &Entry, root: &Path, inspection: Option<&Inspection>) -> Self {
        let manifest = entry.skill().ok().map(|skill| &skill.header.manifest);
        let entrypoints = manifest.and_then(|manifest| manifest.entrypoints.clone()).unwrap_or_default();
        let paths_in =
            |folder| inspection.map(|inspection| inspection.snapshot.paths_in(folder)).unwrap_or_default();
        // The name is checked first, so a skill that lacks only its description has one.
        let has_name =
            entry.skill().err().is_none_or(|problem| problem.code == "frontmatter.description_missing");
        let about_skill = || AboutSkill {
            frontmatter: Frontmatter {
                has_name,
                has_description: manifest.is_some(),
                fields: manifest
                    .map(|manifest| manifest.frontmatter.keys().cloned().collect())
                    .unwrap_or_default(),
            },
            metadata: manifest.and_then(|manifest| manifest.metadata.clone()).unwrap_or_default(),
            entrypoints: Entrypoints {
                default: entrypoints.default,
                tools: entrypoints.tools.into_values().collect(),
            },
            permissions: manifest.and_then(|manifest| manifest.permissions.clone()).unwrap_or_default(),
            references: paths_in("references"),
            scripts: paths_in("scripts"),
        };
        Self {
            id: entry.ids.unique.clone(),
            signature: None,
            place: entry.folder.place(),
            declared_id: entry.ids.declared.clone(),
            root: root.into(),
            skill_md: if entry.folder.plugin.is_some() { ".".into() } else { entry.folder.file_name.clone() },
            not_analysed: inspection
                .map(|inspection| inspection.notes.not_analysed.clone())
                .unwrap_or_default(),
            name: entry.name(),
            path: entry.folder.path.clone(),
            ok: true,
            observed: None,
            errors: 0,
            warnings: 0,
            complete: inspection.is_some_and(Inspection::is_complete),
            digest: inspection.map(|inspection| inspection.snapshot.digest.to_string()),
            about: match &entry.folder.plugin {
                Some(plugin) => About::Plugin { kind: plugin.kind(), skills: Vec::new() },
                None => About::Skill(about_skill().into()),
            },
            capabilities: inspection.map(|inspection| inspection.capabilities.clone()).unwrap_or_default(),
            runs_unasked: inspection
                .iter()
                .flat_map(|inspection| inspection.notes.automatic.iter().cloned())
                .collect(),
            issues: Vec::new(),
            waived: Vec::new(),
        }
    }

    /// The file that an issue is about, which is SKILL.md for an issue of the whole skill.
    pub(crate) fn file_of<'a>(&'a self, issue: &'a Issue) -> &'a str {
        issue.path.as_deref().unwrap_or(&self.skill_md)
    }

    pub(crate) fn with_issues(mut self, issues: Vec<Issue>) -> Self {
        self.issues = issues;
        self.count();
        self
    }

    pub(crate) fn count(&mut self) {
        let count = |level| self.issues.iter().filter(|issue| issue.severity == level).count();
        (self.errors, self.warnings) = (count(Level::Error), count(Level::Warning));
        self.ok = self.errors == 0;
    }

    pub fn is_plugin(&self) -> bool {
        matches!(self.about, About::Plugin { .. })
    }

    pub(crate) fn name_skills(&mut self, ids: Vec<String>) {
        if let About::Plugin { skills, .. } = &mut self.about {
            *skills = ids;
        }
    }

    /// The open issues from this level up, and then the waived ones if they are wanted.
    pub fn shown(&self, from: Level, with_waived: bool) -> impl Iterator<Item = &Issue> {
        let waived = self.waived.iter().filter(move |_| with_waived);
        self.issues.iter().filter(move |issue| issue.severity >= from).chain(waived)
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The first root.
    skill_root: String,
    skill_roots: Vec<String>,
    pub total: usize,
    count: usize,
    /// No issue is at or above the level that fails.
    pub ok: bool,
    pub errors: usize,
    pub warnings: usize,
    pub(crate) infos: usize,
    pub(crate) waived: usize,
    pub skills: Vec<SkillReport>,
    /// The plugins and marketplaces.
    pub plugins: Vec<SkillReport>,
    /// Set if only what is new since a commit is reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Comparison>,
    #[serde(skip)]
    fail_on: Option<Level>,
    /// Folders that could not be searched, and policy that is not in force.
    pub notices: Vec<Problem>,
}

impl Report {
    /// The skills, and then the plugins.
    pub fn all(&self) -> impl Iterator<Item = &SkillReport> {
        self.skills.iter().chain(&self.plugins)
    }

    pub fn verdict(&self) -> &'static str {
        if self.ok { "passed" } else { "failed" }
    }

    /// `3 skills, 1 error, 0 warnings`.
    pub fn counts(&self, is_info_hidden: bool) -> String {
        let mut counts =
            vec![count(self.total, "skill"), count(self.errors, "error"), count(self.warnings, "warning")];
        if !self.plugins.is_empty() {
            counts.insert(1, count(self.plugins.len(), "plugin"));
        }
        if let Some(base) = &self.base {
            counts.push(format!("{} already in {}", base.existing, base.reference));
        }
        let hint = if is_info_hidden { " (see --show-info)" } else { "" };
        let incomplete = self.all().filter(|skill| !skill.complete).count();
        for (number, what, hint) in
            [(self.infos, "info", hint), (self.waived, "waived", ""), (incomplete, "not scanned in full", "")]
        {
            if number > 0 {
                counts.push(format!("{number} {what}{hint}"));
            }
        }
        let observed = || self.skills.iter().filter_map(|skill| skill.observed.as_ref());
        if observed().next().is_some() {
            let exercised =
                observed().flatten().filter(|seen| matches!(seen.coverage, Coverage::Exercised)).count();
            counts.push(format!("{} exercised", count(exercised, "script")));
            let others = observed().flatten().count() - exercised;
            if others > 0 {
                counts.push(format!("{others} not exercised"));
            }
        }
        counts.join(", ")
    }

    /// With no `fail_on`, nothing fails.
    pub(crate) fn new(
        roots: Vec<String>,
        skills: Vec<SkillReport>,
        plugins: Vec<SkillReport>,
        notices: Vec<Problem>,
        fail_on: Option<Level>,
    ) -> Self {
        let (ok, errors, warnings, infos, waived, base) = Default::default();
        let (skill_root, total) = (roots.first().cloned().unwrap_or_default(), skills.len());
        let mut report = Self {
            skill_root,
            skill_roots: roots,
            total,
            count: total,
            ok,
            errors,
            warnings,
            infos,
            waived,
            skills,
            plugins,
            base,
            fail_on,
            notices,
        };
        report.count();
        report
    }

    pub(crate) fn count(&mut self) {
        let issues = || self.all().flat_map(|skill| &skill.issues);
        let count = |level| issues().filter(|issue| issue.severity == level).count();
        let ok = self.fail_on.is_none_or(|level| issues().all(|issue| issue.severity < level));
        let waived = self.all().map(|skill| skill.waived.len()).sum();
        (self.errors, self.warnings, self.infos) =
            (count(Level::Error), count(Level::Warning), count(Level::Info));
        (self.ok, self.waived) = (ok, waived);
    }
}
