//! The skills and files that a caller may be shown. Showing a name gives nothing out, so it is not recorded.

use std::sync::Arc;

use rayon::prelude::*;
use skillbridge_base::files::slashed;
use skillbridge_policy::{PolicyEngine, Subject};
use skillbridge_skill::{DeclaredTool, Entry, File, SkillPath, declared_tools};

use super::state::State;
use super::{Error, Request, SkillInfo};

/// A skill that the caller may activate.
pub struct Offer<'a> {
    request: &'a Request,
    state: &'a State,
    subject: Subject<'a>,
    engine: &'a PolicyEngine,
}

impl Offer<'_> {
    pub fn info(&self) -> SkillInfo {
        SkillInfo::of(&self.subject)
    }

    pub fn tools(&self) -> Result<Vec<DeclaredTool>, Error> {
        declared_tools(&self.subject.inspection.snapshot).map_err(Error::Skill)
    }

    /// What `describe` makes of each offer that is nested in this one, given the path of its folder from here.
    pub fn nested<T>(&self, describe: impl Fn(&str, &Offer) -> T) -> Vec<T> {
        let own = &self.subject.skill.folder;
        if !self.subject.inspection.snapshot.has_nested_skill() {
            return Vec::new();
        }
        let inner = |(position, entry): (usize, &Entry)| {
            let folder = entry.folder.canonical.strip_prefix(&own.canonical).ok();
            let folder =
                folder.filter(|folder| folder != &"" && !own.is_one_file && !entry.folder.is_one_file)?;
            let (subject, engine) = self.request.offer(self.state, position)?;
            Some(describe(&slashed(folder), &Offer { subject, engine, ..*self }))
        };
        self.state.catalog.entries.iter().enumerate().filter_map(inner).collect()
    }

    /// Whether any agent reads its `SKILL.md` as we do.
    pub fn needed_no_repair(&self) -> bool {
        self.subject.skill.header.warnings.is_empty()
    }

    /// What the gate would serve, each under the path to ask for it by.
    pub fn readable(&self) -> Vec<(&SkillPath, File)> {
        let (snapshot, caller) =
            (&self.subject.inspection.snapshot, self.engine.with_groups(&self.request.caller));
        let files = snapshot.paths().filter_map(|path| Some((path, snapshot.resolve(path).ok()?)));
        files.filter(|(_, file)| self.engine.would_serve(&caller, &self.subject, file).allowed).collect()
    }
}

/// Some of a list, and where the rest begins.
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<usize>,
}

impl Request {
    pub(crate) fn offer<'a>(
        &self,
        state: &'a State,
        position: usize,
    ) -> Option<(Subject<'a>, &'a Arc<PolicyEngine>)> {
        state.at(position).filter(|(subject, engine)| {
            engine
                .would_activate(&engine.with_groups(&self.caller), subject)
                .is_ok_and(|decision| decision.allowed)
        })
    }

    /// What `describe` makes of the offers among `count` skills, from the one at `start`.
    #[doc(hidden)]
    pub fn offers<T: Send>(
        &self,
        start: usize,
        count: usize,
        describe: impl Fn(&Offer) -> T + Sync,
    ) -> Result<Page<T>, Error> {
        let state = self.runtime.current().usable()?;
        let (all, end) = (state.catalog.entries.len(), start.saturating_add(count));
        let item = |position| {
            self.offer(&state, position)
                .map(|(subject, engine)| describe(&Offer { request: self, state: &state, subject, engine }))
        };
        let items = (start..end.min(all)).into_par_iter().filter_map(item).collect();
        Ok(Page { items, next: (end < all).then_some(end) })
    }

    /// The same for one skill, or the reason why it is not on offer.
    #[doc(hidden)]
    pub fn offer_of<T>(&self, skill: &str, describe: impl FnOnce(&Offer) -> T) -> Result<T, Error> {
        let state = self.runtime.current().usable()?;
        let (subject, engine) = state.find(skill)?;
        let decision =
            engine.would_activate(&engine.with_groups(&self.caller), &subject).map_err(Error::Skill)?;
        if !decision.allowed {
            return Err(Error::Denied(Arc::unwrap_or_clone(decision).into()));
        }
        Ok(describe(&Offer { request: self, state: &state, subject, engine }))
    }

    /// Up to `limit` ids on offer that begin with `start`.
    #[doc(hidden)]
    pub fn ids_from(&self, start: &str, limit: usize) -> Result<Vec<String>, Error> {
        let (state, start) = (self.runtime.current().usable()?, start.to_lowercase());
        let ids = state.catalog.entries.iter().map(|entry| &entry.ids.unique).enumerate();
        let fitting = ids.filter(|(position, id)| {
            id.to_lowercase().starts_with(&start) && self.offer(&state, *position).is_some()
        });
        Ok(fitting.map(|(_, id)| id.clone()).take(limit).collect())
    }
}
