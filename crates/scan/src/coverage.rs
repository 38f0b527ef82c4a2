//! What the scan could not analyse, and when that keeps a skill from being used.

use std::collections::BTreeSet;

use skillbridge_base::digest::Digest;
use skillbridge_skill::{Item, Snapshot};

use super::scanner::Format;
use super::site::{Exposure, Site};
use super::{Finding, Severity};

/// The rule id of the findings for gaps, by which a waiver names them.
pub const UNSCANNED_RULE: &str = "scan.incomplete";

/// Folders in which a skill keeps other people's packages.
const PACKAGE_FOLDERS: &[&str] = &[
    "node_modules", "site-packages", "dist-packages", "vendor", "vendored", "_vendor", "third_party",
    "third-party",
];
const PACKAGE_EXTENSIONS: &[&str] = &[".whl", ".egg", ".jar", ".gem"];
const DATA_EXTENSIONS: &[&str] = &[
    "txt", "dat", "db", "sqlite", "onnx", "safetensors", "pdf", "gif", "webp", "woff2", "parquet", "npz",
    "npy", "xlsx", "docx", "pptx", "png", "jpg", "jpeg", "ttf", "otf", "woff",
];
/// A file that was not analysed in full.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Gap {
    pub path: String,
    /// The reason, worded to follow the file's name in a sentence.
    pub why: String,
    /// Whether what was missed is the skill's own code or instructions.
    pub is_blocking: bool,
}

impl Gap {
    pub const REMEDY: &str = "ship it unpacked, in smaller and plainer files, or keep it outside the skill";

    pub fn message(&self) -> String {
        format!("`{}` {}, so not all of it was scanned", self.path, self.why)
    }

    /// Changes with the file, so that a waiver lapses then.
    pub fn fingerprint(&self, snapshot: &Snapshot) -> String {
        let file = snapshot
            .item(&self.path)
            .and_then(|item| if let Item::File(file) = item { Some(file) } else { None });
        Digest::of_named(file.map(|file| (self.path.as_str(), file.digest))).hex(16)
    }

    fn finding(&self, snapshot: &Snapshot) -> Finding {
        Finding {
            rule: UNSCANNED_RULE.into(),
            severity: Severity::High,
            category: "unscanned".into(),
            message: self.message(),
            remedy: Self::REMEDY.into(),
            matched: String::new(),
            path: self.path.clone(),
            line: 1,
            column: 1,
            fingerprint: self.fingerprint(snapshot),
            is_act: false,
            shown: None,
        }
    }
}

/// Whether a gap at this site leaves the skill's own code or instructions unread.
pub(crate) fn is_blocking(site: &Site) -> bool {
    let (path, name) = (&site.source.path, site.source.name());
    let is_packed_script =
        site.source.text.is_empty() && path.starts_with("scripts/") && !has_data_extension(name);
    !is_vendored(path)
        && !is_vendored(name)
        && (site.exposure >= Exposure::Runs
            || site.via.is_some() && !has_data_extension(name)
            || is_packed_script
            || has_active_extension(name))
}

/// A high finding for each blocking gap, and for code or instructions that could not be read at all.
pub(crate) fn findings(gaps: &[Gap], snapshot: &Snapshot) -> Vec<Finding> {
    let unread = snapshot.items().filter_map(|(path, item)| {
        let (Item::Refused(problem), path) = (item, path.as_str()) else { return None };
        let why = match problem.code {
            "resource.too_deep" => "lies too deep",
            // With such a SKILL.md the skill does not load at all.
            "resource.too_large" if has_active_extension(path) && !path.eq_ignore_ascii_case("SKILL.md") => {
                "is too large to read"
            }
            _ => return None,
        };
        (!is_vendored(path))
            .then(|| Gap { path: path.into(), why: why.into(), is_blocking: true }.finding(snapshot))
    });
    gaps.iter().filter(|gap| gap.is_blocking).map(|gap| gap.finding(snapshot)).chain(unread).collect()
}

/// The files with a high finding that lie in a package which npm or pip has installed.
pub(crate) fn suspect_in_packages(findings: &[Finding], snapshot: &Snapshot) -> BTreeSet<String> {
    let is_installed =
        |path: &str| match (path.rsplit_once("node_modules/"), path.split_once("/site-packages/")) {
            (Some((above, rest)), _) => {
                let name: Vec<_> = rest.split('/').take(if rest.starts_with('@') { 2 } else { 1 }).collect();
                snapshot.item(&format!("{above}node_modules/{}/package.json", name.join("/"))).is_some()
            }
            (None, Some((above, _))) => snapshot
                .paths()
                .any(|own| own.as_str().starts_with(above) && own.as_str().ends_with(".dist-info/RECORD")),
            (None, None) => false,
        };
    let high = findings.iter().filter(|finding| finding.severity == Severity::High);
    let paths: BTreeSet<_> = high.map(|finding| &finding.path).collect();
    paths
        .into_iter()
        .filter(|path| skillbridge_skill::is_in_packages(path) && is_installed(path))
        .cloned()
        .collect()
}

pub(crate) fn is_vendored(path: &str) -> bool {
    let is_bundle = path.ends_with(".min.js") && !path.starts_with("scripts/");
    is_bundle
        || PACKAGE_EXTENSIONS.iter().any(|extension| path.ends_with(extension))
        || path.split('/').rev().skip(1).any(|folder| PACKAGE_FOLDERS.contains(&folder))
}

/// All of a file's extensions, so that `run.py.xz` counts as code.
fn extensions(path: &str) -> impl Iterator<Item = String> {
    path.rsplit('/').next().unwrap_or(path).split('.').skip(1).map(str::to_lowercase)
}

/// Whether a file is named as code or as a document. Plain text is mostly data, and is searched for phrases
/// at any size.
fn has_active_extension(path: &str) -> bool {
    extensions(path).any(|extension| match extension.as_str() {
        "ipynb" | "pyz" => true,
        "txt" | "text" => false,
        extension => Format::named(extension).is_some_and(|form| form != Format::Data),
    })
}

fn has_data_extension(path: &str) -> bool {
    extensions(path).any(|extension| {
        DATA_EXTENSIONS.contains(&extension.as_str()) || Format::named(&extension) == Some(Format::Data)
    })
}
