//! Reduces a report to what is new since a commit. A change cannot excuse itself, so the policy of that commit holds.

mod checkout;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;
use skillbridge_base::files::{self, slashed};
use skillbridge_base::text;
use skillbridge_policy::{Audience, Identity, Origin, SkillPolicy};
use skillbridge_runtime::{Examined, Runtime, State};
use skillbridge_scan::{Automatic, Capabilities};
use skillbridge_skill::{Entry, Folder};

pub use self::checkout::Base;
use crate::options::Options;
use crate::report::{Issue, Level, Report, SkillReport};
use crate::skills::check_all;

const MAX_POLICY_BYTES: u64 = 8 << 20;

#[derive(Debug, Serialize)]
pub struct Comparison {
    #[serde(rename = "ref")]
    pub reference: String,
    commit: String,
    /// How many errors and warnings were there before, and are left out.
    pub existing: usize,
    pub changes: Vec<Change>,
    /// The policy and rule files that differ. None of that counts.
    policy: Vec<PolicyChange>,
}

/// What a skill or a plugin newly does.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    id: String,
    is_new: bool,
    #[serde(flatten)]
    capabilities: Capabilities,
    runs_unasked: Vec<Automatic>,
}

#[derive(Debug, Serialize)]
struct PolicyChange {
    path: String,
    added: Vec<String>,
    removed: Vec<String>,
}

impl Comparison {
    pub(crate) fn remarks(&self) -> Vec<(String, Vec<String>)> {
        let changes = self.changes.iter().map(|Change { id, is_new, capabilities, runs_unasked }| {
            let Capabilities { hosts, env, programs, paths, .. } = capabilities;
            let named = [("host", hosts), ("variable", env), ("program", programs), ("path", paths)];
            let uses = named
                .into_iter()
                .flat_map(|(kind, names)| names.iter().map(move |name| format!("{kind}: {name}")));
            let title = if *is_new { format!("{id} is new") } else { format!("{id} newly uses") };
            (title, runs_unasked.iter().map(ToString::to_string).chain(uses).collect())
        });
        let policy = self.policy.iter().map(|PolicyChange { path, added, removed }| {
            let lines = [("added", added), ("removed", removed)].into_iter();
            let lines = lines.flat_map(|(how, lines)| lines.iter().map(move |line| format!("{how}: {line}")));
            (format!("{path} has changed, which does not count here"), lines.collect())
        });
        changes.chain(policy).collect()
    }
}

impl Base {
    /// `report` is that of `now`. `then` has the roots and the policy as they were, and `policy` names the further
    /// files and folders of policy and rules that the operator has given.
    pub fn compare(
        &self,
        report: &mut Report,
        now: &Runtime,
        then: &Runtime,
        policy: &[std::path::PathBuf],
        options: Options,
    ) {
        let (skills, plugins) = check_all(then, Options { observe: false, judge: None, ..options });
        let earlier: Vec<_> = skills
            .iter()
            .chain(&plugins)
            .map(|old| (self.path_now(&old.place).unwrap_or_default(), old))
            .collect();
        let by_place: HashMap<_, _> =
            earlier.iter().map(|(place, old)| ((&**place, old.is_plugin()), *old)).collect();
        let (state, old_state) = (now.state(), then.state());
        let scans = state.examine_plugins().into_iter().chain(state.examine_all());
        let scans: HashMap<_, _> = scans
            .filter_map(|(entry, examined)| {
                Some(((entry.folder.place(), entry.folder.plugin.is_some()), (entry, examined.ok()?)))
            })
            .collect();
        let (mut existing, mut changes, mut taken) = (0, Vec::new(), BTreeSet::new());
        for own in report.skills.iter_mut().chain(&mut report.plugins) {
            if let Some((entry, examined)) = scans.get(&(own.place.clone(), own.is_plugin())) {
                self.reopen_newly_waived(own, entry, examined, &old_state);
            }
            // One copy of a skill that is gone from its place counts as moved.
            let moved = || {
                earlier.iter().find(|(place, old)| {
                    old.declared_id == own.declared_id && !place.exists() && taken.insert(place)
                })
            };
            let in_place = by_place.get(&(&*own.place, own.is_plugin())).copied();
            let old = in_place.or_else(|| { moved }().map(|(_, old)| *old));
            // A waiver may have been meant only for the place that the skill has left.
            let known =
                old.iter().flat_map(|old| &old.issues).chain(in_place.iter().flat_map(|old| &old.waived));
            existing += leave_out_known(own, known.collect());
            changes.extend(Change::between(old, own));
        }
        let layers = state.stack.layers().flat_map(|layer| layer.files.iter().cloned());
        let named = policy.iter().flat_map(|path| {
            path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).chain([path.clone()])
        });
        let old_layers =
            old_state.stack.layers().flat_map(|layer| &layer.files).filter_map(|file| self.path_now(file));
        let files: BTreeSet<_> =
            layers.chain(named).chain(old_layers).map(|file| files::real(&file)).collect();
        let policy = files.iter().filter_map(|file| self.policy_change(file, now)).collect();
        report.base = Some(Comparison {
            reference: self.reference.clone(),
            commit: self.commit.clone(),
            existing,
            changes,
            policy,
        });
        report.count();
    }

    /// Opens each issue again whose waiver neither the earlier policy has, nor one outside the repository.
    fn reopen_newly_waived(&self, own: &mut SkillReport, entry: &Entry, examined: &Examined, then: &State) {
        let moved = |path: &Path| self.path(path).unwrap_or(path.into());
        let folder = Folder {
            canonical: moved(&entry.folder.canonical),
            path: moved(&entry.folder.path),
            ..entry.folder.clone()
        };
        let (snapshot, provenance) = (&examined.inspection.snapshot, &examined.skill_policy.provenance);
        let identity = Identity { entry: &entry.moved_to(folder), snapshot, provenance };
        let earlier = SkillPolicy::new(then.stack.engine_for_commands(), Some(identity));
        let is_outside =
            |origin: &Origin| !matches!(origin, Origin::File(at) if self.path(&at.file).is_some());
        let reopened = own.waived.extract_if(.., |issue| {
            let mut waivers =
                examined.skill_policy.waivers(&issue.rule, &issue.fingerprint, Audience::Report);
            earlier.waiver(&issue.rule, &issue.fingerprint, Audience::Report).is_none()
                && !waivers.any(|(_, origin)| is_outside(origin))
        });
        for mut issue in reopened {
            issue.added_waiver = issue.waiver.take();
            own.issues.push(issue);
        }
    }

    fn policy_change(&self, file: &Path, runtime: &Runtime) -> Option<PolicyChange> {
        let lines = |file: &Path| -> Vec<String> {
            let bytes =
                files::read_state_or_config(file, MAX_POLICY_BYTES).ok().flatten().unwrap_or_default();
            text::decode(&bytes)
                .text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(Into::into)
                .collect()
        };
        let (mut removed, mut added) = (lines(&self.path(file)?), lines(file));
        added.retain(|line| {
            removed.iter().position(|old| old == line).map(|known| removed.remove(known)).is_none()
        });
        added.iter_mut().chain(&mut removed).for_each(|line| *line = runtime.without_secrets(line));
        let path = slashed(file.strip_prefix(&self.top).ok()?);
        (!added.is_empty() || !removed.is_empty()).then_some(PolicyChange { path, added, removed })
    }
}

/// Returns how many errors and warnings it left out.
fn leave_out_known(own: &mut SkillReport, mut known: Vec<&Issue>) -> usize {
    let existing = own.issues.extract_if(.., |issue| {
        let same = known.iter().position(|old| {
            (&old.rule, &old.fingerprint) == (&issue.rule, &issue.fingerprint)
                && old.severity >= issue.severity
        });
        same.map(|index| known.swap_remove(index)).is_some()
    });
    let existing = existing.filter(|issue| issue.severity > Level::Info).count();
    own.count();
    existing
}

impl Change {
    fn between(old: Option<&SkillReport>, new: &SkillReport) -> Option<Self> {
        let capabilities =
            old.map_or(new.capabilities.clone(), |old| new.capabilities.beyond(&old.capabilities));
        let is_known = |run: &Automatic| {
            old.iter().flat_map(|old| &old.runs_unasked).any(|old| old.to_string() == run.to_string())
        };
        let runs_unasked: Vec<_> = new.runs_unasked.iter().filter(|run| !is_known(run)).cloned().collect();
        let has_news = old.is_none() || capabilities != Capabilities::default() || !runs_unasked.is_empty();
        has_news.then(|| Self { id: new.id.clone(), is_new: old.is_none(), capabilities, runs_unasked })
    }
}
