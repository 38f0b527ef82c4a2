//! The paths that a run may reach.

use std::path::Path;

use skillbridge_base::files::slashed;
use skillbridge_base::sandbox::{Access, Resolved};
use skillbridge_skill::is_sensitive;

use super::{Confinement, ResourceQuery, require_unless_cancelled};
use crate::ceiling::Grant;
use crate::decision::Basis;
use crate::facts::{self, PathFacts};
use crate::grants::{Candidate, Interest};
use crate::plan::{PathRight, require};
use crate::rank::{Granted, LayerRank};
use crate::{Action, Decision, Origin};

/// Cedar's two answers about one path.
struct Answers {
    read: Decision,
    write: Decision,
}

impl Answers {
    fn access(&self) -> Access {
        match (self.read.allowed, self.write.allowed) {
            (true, true) => Access::Write,
            (true, false) => Access::Read,
            (false, _) => Access::None,
        }
    }

    fn into_right(self, path: Resolved) -> PathRight {
        let access = self.access();
        let limited_by = [self.read, self.write].into_iter().find(Decision::is_forbidden);
        PathRight { path, access, named: None, limited_by }
    }
}

impl Confinement {
    /// A path that only a Cedar policy names gets what Cedar says, which is how a `forbid` cuts a
    /// hole in a wider grant.
    pub(crate) fn decide_paths(
        &self,
        decisions: &mut Vec<Decision>,
    ) -> Result<Vec<PathRight>, Box<Decision>> {
        let mut rights: Vec<PathRight> = Vec::new();
        // Each path that mattered, with whether a ceiling cut down what was given there.
        let mut cut: Vec<(&Path, bool)> = Vec::new();
        for candidate in &self.grants.paths {
            let path = &candidate.resolved.canonical;
            let inherited = rights
                .iter()
                .rev()
                .find(|right| path.starts_with(&right.path.canonical))
                .map(|right| right.access);
            let answers = self.ask_about_path(path, None, PathFacts::of(path));
            let has = |basis: Basis| answers.read.basis == basis || answers.write.basis == basis;
            let before = inherited.unwrap_or(Access::None);
            let is_under_cut = cut
                .iter()
                .rev()
                .find(|(above, _)| path.starts_with(above))
                .is_some_and(|(_, is_cut)| *is_cut);
            let takes_away = answers.access() < before;
            let matters = match candidate.interest {
                Interest::Wanted(_) | Interest::Implied(_) | Interest::Permitted(_) => true,
                Interest::Forbidden => takes_away || answers.read.basis == Basis::Forbid,
                Interest::Within => takes_away || (is_under_cut && answers.access() > before),
            };
            if !matters && !has(Basis::Error) {
                continue;
            }
            if let Interest::Permitted(Granted { value: Some(planted), .. }) = &candidate.interest
                && (answers.access() > before || has(Basis::Ceiling { is_given: true }))
            {
                let target = candidate.spelling.to_string_lossy();
                return Err(Decision::denial(Action::ReadPath, &target, "sandbox", planted.clone()).into());
            }
            let is_cut = has(Basis::Ceiling { is_given: true });
            cut.push((path, is_cut && !matches!(candidate.interest, Interest::Forbidden)));
            let access = match &candidate.interest {
                Interest::Implied(most) => answers.access().min(most.value),
                _ => answers.access(),
            };
            for (decision, level) in [(&answers.write, Access::Write), (&answers.read, Access::Read)] {
                if let Interest::Wanted(wanted) = &candidate.interest
                    && wanted.value >= level
                {
                    require_unless_cancelled(decision.clone(), wanted.rank, decisions)?;
                } else if access >= level || decision.basis == Basis::Error {
                    require(decision.clone(), decisions)?;
                }
            }
            let is_settled = matches!(answers.read.basis, Basis::Permit(_) | Basis::Forbid);
            let named = self.named_access(candidate, &answers).max((access > before).then_some(access));
            let right = PathRight { access, named, ..answers.into_right(candidate.resolved.clone()) };
            match (candidate.exists, right.limited_by.clone()) {
                (true, _) if is_settled || inherited.is_some() => rights.push(right),
                (false, None) if inherited == Some(Access::Write) && named == inherited => rights.push(right),
                // A `forbid` is enforced by a mount or a rule, and each needs something to hold on to.
                (false, Some(forbid)) if inherited == Some(Access::Write) => {
                    let remedy = format!(
                        "create {} first, so that it can be protected; or grant a narrower folder",
                        path.display()
                    );
                    return Err(Decision { remedy: Some(remedy), ..forbid }.into());
                }
                _ => {}
            }
        }
        Ok(rights)
    }

    /// The access for which a grant or a `permit` that is in force names this very path. Naming it lifts the
    /// rule for its name, so an entry that only a wider grant carries must not count.
    fn named_access(&self, candidate: &Candidate, answers: &Answers) -> Option<Access> {
        let is_free = |level, rank| {
            self.engine.exceeded(Grant::Path(&candidate.resolved.canonical, level)).binding(rank).is_none()
        };
        let names = |(level, decision): &(Access, &Decision)| match &candidate.interest {
            _ if answers.access() < *level => false,
            Interest::Wanted(wanted) => wanted.value >= *level && is_free(*level, wanted.rank),
            Interest::Permitted(permit) => {
                decision.policies.iter().any(|policy| policy.origin == permit.origin)
                    && is_free(*level, permit.rank)
            }
            _ => false,
        };
        [(Access::Write, &answers.write), (Access::Read, &answers.read)]
            .into_iter()
            .find(names)
            .map(|(level, _)| level)
    }

    /// Allows reading an interpreter or a skill's dependencies, unless a policy forbids it. `what` says which
    /// of the two it is.
    pub fn allow_implied_read(&self, path: &Path, what: &'static str) -> Result<Decision, Box<Decision>> {
        let decision =
            self.ask_about_path(path, Some(&Origin::Flag { flag: what }), PathFacts::default()).read;
        if decision.allowed { Ok(decision) } else { Err(decision.into()) }
    }

    /// The access that remains, within a writable grant, at a protected name or a sensitive file.
    pub fn guard(&self, path: Resolved, sensitive: bool) -> PathRight {
        self.ask_about_path(&path.canonical, None, PathFacts { guarded: true, sensitive, protected: false })
            .into_right(path)
    }

    /// Whether a canonical path with a protected name may be written.
    pub fn about_guarded(&self, path: &Path) -> Decision {
        self.ask_about_path(path, None, PathFacts { guarded: true, ..PathFacts::default() }).write
    }

    /// Whether a canonical path with a secret's name may be read.
    pub fn about_secret(&self, path: &Path) -> Decision {
        self.ask_about_path(path, None, PathFacts { guarded: true, sensitive: true, protected: false }).read
    }

    /// The settings that the run is under.
    pub fn settings(&self) -> &crate::settings::Settings {
        &self.engine.settings
    }

    /// What policy says of one canonical path, whether or not anything names it.
    pub fn about_path(&self, path: &Path, is_write: bool) -> Decision {
        let Answers { read, write } = self.ask_about_path(path, None, PathFacts::of(path));
        if is_write && (read.allowed || !write.allowed) { write } else { read }
    }

    /// The `forbid` that names a folder between these two, if there is one. It cuts that whole folder out of
    /// a wider grant, so a new grant must not begin beneath it.
    pub(crate) fn forbid_between(&self, top: &Path, folder: &Path) -> Option<Decision> {
        let named =
            self.grants.paths.iter().filter(|candidate| matches!(candidate.interest, Interest::Forbidden));
        let between = named
            .map(|candidate| &candidate.resolved.canonical)
            .filter(|path| folder.starts_with(path) && !top.starts_with(path));
        between.map(|path| self.about_path(path, true)).find(Decision::is_forbidden)
    }

    /// The remedy for a canonical path, if a ceiling keeps flags from granting it.
    pub fn beyond_ceiling(&self, path: &Path, is_write: bool) -> Option<String> {
        let grant = Grant::Path(path, if is_write { Access::Write } else { Access::Read });
        let bound = self.engine.exceeded(grant).binding(LayerRank::LOWEST)?;
        Some(format!("it is outside `ceiling.{}`: {}", bound.key, bound.remedy()))
    }

    /// `readable` is the origin of a grant to read the path that no ceiling binds.
    fn ask_about_path(&self, path: &Path, readable: Option<&Origin>, facts: PathFacts) -> Answers {
        let above = || self.grants.paths.iter().filter(|other| path.starts_with(&other.resolved.canonical));
        let protected = self.grants.logs.iter().chain(&self.grants.cache).any(|log| path.starts_with(log))
            || self.grants.protected.iter().any(|ours| ours.starts_with(path) || path.starts_with(ours));
        let resource =
            || facts::path(path, above().map(|other| &*other.spelling), PathFacts { protected, ..facts });
        let ask = |action, access, anyway: Option<&Origin>| {
            let wanted =
                above().rev().filter_map(|other| other.wanted()).filter(|wanted| wanted.value >= access);
            let grants = wanted.map(|wanted| (&wanted.origin, Some(wanted.rank)));
            self.ask(&ResourceQuery {
                action,
                target: &path.to_string_lossy(),
                resource: &resource,
                grant: Grant::Path(path, access),
                grants: grants.chain(anyway.map(|origin| (origin, None))).collect(),
            })
        };
        let write = ask(Action::WritePath, Access::Write, None);
        // The right to write includes the right to read, unless that is forbidden.
        let by_writing = write
            .origin
            .as_ref()
            .filter(|_| write.allowed || (facts.guarded && write.basis == Basis::Forbid));
        Answers { read: ask(Action::ReadPath, Access::Read, readable.or(by_writing)), write }
    }
}

impl PathFacts {
    fn of(path: &Path) -> Self {
        Self { sensitive: is_sensitive(&slashed(path)), ..Self::default() }
    }
}
