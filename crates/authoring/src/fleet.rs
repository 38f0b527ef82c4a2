//! Sums up the audit logs of many machines. Memory grows with the number of names, and not with that of records.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::{Problem, lossy_path};
use skillbridge_base::words::excerpt;
use skillbridge_base::{files, places};
use skillbridge_runtime::audit::{self, Expected, Start};

const FORMAT_VERSION: u32 = 1;
/// The most rows of one table. All that comes after them is counted in one more.
const MAX_ROWS: usize = 50_000;
const MAX_DEPTH: usize = 8;
const OTHERS: &str = "(others)";
/// The decisions that stand for a use of a skill or a command, and not for something that a run was given.
const USES: &[&str] = &["activate", "read_resource", "run_script", "run_command", "dispatch", "install"];

#[derive(Default, Serialize)]
pub struct Summary {
    version: u32,
    pub logs: Vec<LogStatus>,
    pub total: Counts,
    pub skills: BTreeMap<String, Counts>,
    pub users: BTreeMap<String, Counts>,
    pub hosts: BTreeMap<String, Counts>,
    pub denials: Causes,
    /// Where a candidate policy would have decided otherwise.
    pub shadow: Causes,
    /// For the first record of each chain, the last one that has been counted. Copies of a log then count once.
    #[serde(skip)]
    chains: HashMap<String, (u64, String)>,
}

#[derive(Serialize)]
pub struct LogStatus {
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    pub records: u64,
    pub head: Option<Digest>,
    /// Why it does not verify. Its records are counted all the same.
    pub fault: Option<Problem>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub uses: u64,
    pub denials: u64,
    pub would_deny: u64,
    pub would_allow: u64,
}

/// Decisions that are alike in their skill, action and code.
#[derive(Default)]
pub struct Causes(BTreeMap<[String; 3], Cause>);

#[derive(Serialize)]
pub struct Cause {
    pub skill: String,
    pub action: String,
    pub decision: String,
    pub code: String,
    pub count: u64,
    /// These two are those of the first such decision.
    pub target: String,
    pub reason: String,
}

/// Each member is optional, since the first release wrote fewer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record<'a> {
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    time: Cow<'a, str>,
    seq: u64,
    #[serde(borrow)]
    hash: Cow<'a, str>,
    user: Option<String>,
    host: Option<String>,
    skill: Option<Skill>,
    #[serde(borrow)]
    action: Cow<'a, str>,
    #[serde(borrow)]
    target: Cow<'a, str>,
    #[serde(borrow)]
    decision: Cow<'a, str>,
    #[serde(borrow)]
    code: Cow<'a, str>,
    #[serde(borrow)]
    reason: Cow<'a, str>,
    #[serde(borrow)]
    shadow: Option<Box<Record<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Skill {
    id: String,
}

impl Summary {
    /// A folder stands for every log beneath it. `is_in_time` picks the records that are counted.
    pub fn of(paths: &[PathBuf], is_in_time: &dyn Fn(Option<Timestamp>) -> bool) -> Self {
        let (mut summary, mut logs) = (Self { version: FORMAT_VERSION, ..Self::default() }, BTreeSet::new());
        for path in paths {
            let found = logs_at(&files::real(&files::absolute(path).unwrap_or(path.clone())), 0);
            // A folder without a log must not pass for one whose logs verify.
            logs.extend(if found.is_empty() { vec![path.clone()] } else { found });
        }
        // A shell's `*` also names the files that were rotated out of a log, which are read with that log.
        let mut read = BTreeSet::new();
        for log in logs {
            if !read.contains(&log) {
                read.extend(summary.add_log(log, is_in_time));
            }
        }
        summary
    }

    /// Returns the files that were read.
    fn add_log(&mut self, path: PathBuf, is_in_time: &dyn Fn(Option<Timestamp>) -> bool) -> Vec<PathBuf> {
        let is_default = path.file_name() == places::default_log().as_deref().and_then(Path::file_name);
        let expected = Expected {
            start: if is_default { Start::Deleted } else { Start::Required },
            ..Expected::default()
        };
        let (mut chain, mut has_diverged) = (None, false);
        let mut result = audit::read(&path, expected, &mut |line| {
            let record = serde_json::from_slice::<Record>(line).unwrap_or_default();
            let (_, (counted, hash)) = chain.get_or_insert_with(|| {
                (record.hash.to_string(), self.chains.get(&*record.hash).cloned().unwrap_or_default())
            });
            has_diverged |= record.seq == *counted && record.hash != *hash;
            if record.kind == "decision" && record.seq > *counted && is_in_time(record.time.parse().ok()) {
                self.add(&record);
            }
            true
        });
        if let (Some((first, (counted, _))), Ok(read)) = (chain, &mut result) {
            if has_diverged {
                let message = format!(
                    "another copy of this log has a different record {counted}, so one was rewritten"
                );
                read.fault.get_or_insert(
                    Problem::new("audit.diverged", message, "compare the two copies").at(&*path),
                );
            } else if read.head.seq > counted {
                self.chains.insert(first, (read.head.seq, read.head.hash.to_string()));
            }
        }
        let (status, files) = match result {
            Ok(audit::Summary { files, records, head, fault, warnings }) => (
                LogStatus {
                    path,
                    records,
                    head: Some(head.hash).filter(|_| fault.is_none()),
                    fault,
                    warnings,
                },
                files,
            ),
            Err(fault) => (
                LogStatus { path, records: 0, head: None, fault: Some(fault), warnings: Vec::new() },
                Vec::new(),
            ),
        };
        self.logs.push(status);
        files
    }

    fn add(&mut self, record: &Record) {
        let skill = record.skill.as_ref().map_or("(no skill)", |skill| &skill.id);
        let [user, host] = [&record.user, &record.host].map(|name| name.as_deref().unwrap_or("(unknown)"));
        self.total.add(record);
        for (table, name) in [(&mut self.skills, skill), (&mut self.users, user), (&mut self.hosts, host)] {
            let name = Some(excerpt(name)).filter(|name| table.len() < MAX_ROWS || table.contains_key(name));
            table.entry(name.unwrap_or_else(|| OTHERS.into())).or_default().add(record);
        }
        if record.decision == "deny" {
            self.denials.add(skill, record, record);
        }
        if let Some(shadow) = &record.shadow {
            self.shadow.add(skill, record, shadow);
        }
    }

    pub fn is_verified(&self) -> bool {
        self.logs.iter().all(|log| log.fault.is_none())
    }
}

/// The logs that a path stands for. An archive stands for its log.
fn logs_at(path: &Path, depth: usize) -> Vec<PathBuf> {
    let archive = path
        .ancestors()
        .take(2)
        .find(|own| own.extension().is_some_and(|ending| ending == "d") && own.join("head").is_file());
    match (archive, path.read_dir()) {
        (Some(archive), _) => vec![archive.with_extension("")],
        (None, Ok(entries)) if depth < MAX_DEPTH => {
            let is_searched = |path: &PathBuf| {
                (path.is_dir() && !path.is_symlink())
                    || path.extension().is_some_and(|ending| ending == "jsonl")
            };
            let paths = entries.flatten().map(|entry| entry.path()).filter(is_searched);
            paths.flat_map(|path| logs_at(&path, depth + 1)).collect()
        }
        _ => vec![path.into()],
    }
}

impl Counts {
    fn add(&mut self, record: &Record) {
        let would = |verdict: &str| {
            u64::from(record.shadow.as_ref().is_some_and(|shadow| shadow.decision == verdict))
        };
        self.uses += u64::from(record.decision == "allow" && USES.contains(&&*record.action));
        self.denials += u64::from(record.decision == "deny");
        self.would_deny += would("deny");
        self.would_allow += would("allow");
    }
}

impl Causes {
    fn add(&mut self, skill: &str, record: &Record, answer: &Record) {
        let key = Some([skill, &record.action, &answer.code].map(excerpt));
        let key = key.filter(|key| self.0.len() < MAX_ROWS || self.0.contains_key(key));
        let new = |[skill, action, code]: &[String; 3]| Cause {
            skill: skill.clone(),
            action: action.clone(),
            decision: excerpt(&answer.decision),
            code: code.clone(),
            count: 0,
            target: excerpt(&record.target),
            reason: excerpt(&answer.reason),
        };
        self.0.entry(key.unwrap_or_else(|| [OTHERS; 3].map(Into::into))).or_insert_with_key(new).count += 1;
    }

    /// The most frequent first.
    pub fn sorted(&self) -> Vec<&Cause> {
        let mut all = Vec::from_iter(self.0.values());
        all.sort_by_key(|cause| std::cmp::Reverse(cause.count));
        all
    }
}

impl Serialize for Causes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.sorted())
    }
}
