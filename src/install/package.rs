//! Picks skills out of a source, and stages and scans each as it would lie in the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fetch::{Fetched, within};
use super::location::{Location, is_name};
use super::scratch::{Scratch, unwritable};
use super::source::Source;
use super::tree;
use crate::base::files::slashed;
use crate::base::problem::Problem;
use crate::base::words::{count, did_you_mean, excerpt, fold};
use crate::scan::{Inspection, RuleSet};
use crate::skill::{DeclaredTool, Entry, Folder, Item, Root, declared_tools, discover, slug, with_name};

const MAX_NAME_BYTES: usize = 128;
const MAX_LISTED: usize = 1000;

/// A skill that a source has.
pub(super) struct Offered {
    pub(super) entry: Entry,
    /// Its folder within the source.
    pub(super) path: String,
    /// What it calls itself, or else what its folder or its source is called.
    given_name: String,
}

/// A skill in the scratch folder, which nothing else can change.
pub(super) struct Staged {
    pub(super) name: String,
    pub(super) entry: Entry,
    pub(super) inspection: Arc<Inspection>,
    pub(super) tools: Vec<DeclaredTool>,
    pub(super) warnings: Vec<Problem>,
}

/// Those at or beneath the source's path. One that only a link leads to is not the source's.
pub(super) fn offered(source: &Source, fetched: &Fetched) -> Result<Vec<Offered>, Problem> {
    let start = within(&fetched.top, &source.path)?;
    let folders = discover(&[Root { path: start.clone(), canonical: start.clone() }], &mut Vec::new());
    let offer = |folder: Folder| {
        let path = slashed(folder.canonical.strip_prefix(&fetched.top).ok()?);
        let outer = || fetched.wrapper.clone().unwrap_or_else(|| source.place.last_word());
        let fallback = if path.is_empty() { outer() } else { folder.name() };
        let entry = Entry::load(folder, None);
        Some(Offered { given_name: entry.skill().map_or(fallback, |_| entry.name()), entry, path })
    };
    let own = folders.into_iter().filter(|folder| folder.canonical == folder.path);
    let offered: Vec<_> = own.filter_map(offer).collect();
    if offered.is_empty() {
        let message = format!("{} holds no SKILL.md", source.place.name());
        return Err(Problem::new(
            "source.no_skill",
            message,
            "name a source that is a skill or holds skills",
        ));
    }
    Ok(offered)
}

pub(super) fn listed<'a>(offered: impl IntoIterator<Item = &'a Offered>) -> String {
    let describe = |one: &Offered| {
        format!("{} ({})", excerpt(&one.name()), excerpt(if one.path.is_empty() { "." } else { &one.path }))
    };
    offered.into_iter().take(MAX_LISTED).map(describe).collect::<Vec<_>>().join(", ")
}

/// By its path, or else by its name or its folder's. Copies of one skill count as one.
pub(super) fn pick<'a>(offered: &'a [Offered], wanted: &str) -> Result<&'a Offered, Problem> {
    let as_path = wanted.trim_start_matches("./").trim_end_matches('/');
    let tests: [&dyn Fn(&Offered) -> bool; 3] = [
        &|one| one.path == if as_path == "." { "" } else { as_path },
        &|one| one.name() == slug(wanted),
        &|one| fold(&one.entry.folder.name()) == fold(wanted),
    ];
    let fitting = tests
        .iter()
        .map(|fits| distinct(offered.iter().filter(|one| fits(one))))
        .find(|found| !found.is_empty());
    match fitting.unwrap_or_default().as_slice() {
        [only] => Ok(only),
        [] => {
            let names: Vec<_> = offered.iter().map(Offered::name).collect();
            let remedy = did_you_mean(wanted, names.iter().map(String::as_str));
            let message = format!("the source has no skill `{}`", excerpt(wanted));
            Err(Problem::new(
                "source.not_found",
                message,
                remedy.unwrap_or_else(|| format!("choose from {}", listed(offered))),
            ))
        }
        several => Err(one_name(several)),
    }
}

pub(super) fn one_name(several: &[&Offered]) -> Problem {
    let message =
        format!("{} have one name: {}", count(several.len(), "skill"), listed(several.iter().copied()));
    Problem::new("source.several_skills", message, "give --skill the path of one")
}

/// Many repositories keep a copy of a skill for each agent. The one outside their folders is kept.
pub(super) fn distinct<'a>(offered: impl Iterator<Item = &'a Offered>) -> Vec<&'a Offered> {
    let mut offered: Vec<_> = offered.collect();
    offered.sort_by_cached_key(|one| (one.name(), one.path.starts_with('.')));
    let digest =
        |one: &Offered| tree::snapshot(&one.entry.folder.canonical).ok().map(|snapshot| snapshot.digest);
    offered.dedup_by(|later, first| {
        later.name() == first.name() && digest(later).is_some_and(|own| digest(first) == Some(own))
    });
    offered
}

impl Offered {
    /// Of its folder in a store.
    pub(super) fn name(&self) -> String {
        slug(&self.given_name)
    }

    pub(super) fn at(folder: &Path, name: &str) -> Self {
        Self { entry: Entry::load(Folder::at(folder), None), path: String::new(), given_name: name.into() }
    }

    /// Places in its problems are given as within the source.
    pub(super) fn stage(
        &self,
        rules: &RuleSet,
        location: &Location,
        scratch: &Scratch,
    ) -> Result<Staged, Problem> {
        let copy = scratch.folder()?.join("skill");
        let relocated = |mut problem: Problem| {
            if let Some(at) = &mut problem.location
                && let Ok(file) =
                    at.file.strip_prefix(&copy).or(at.file.strip_prefix(&self.entry.folder.path))
            {
                at.file = PathBuf::from(if self.path.is_empty() { self.name() } else { self.path.clone() })
                    .join(file);
            }
            problem
        };
        let staged = self.stage_in(&copy, rules, location).map_err(relocated)?;
        Ok(Staged { warnings: staged.warnings.into_iter().map(relocated).collect(), ..staged })
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: a scratch copy, which is scanned next")]
    fn stage_in(&self, copy: &Path, rules: &RuleSet, location: &Location) -> Result<Staged, Problem> {
        let (name, original) = (self.name(), &self.entry.folder);
        if !is_name(&name)
            || name.len() > MAX_NAME_BYTES
            || self.given_name.contains('\\')
            || self.given_name.contains("..")
            || self.given_name.starts_with('/')
        {
            let message =
                format!("`{}` cannot be the name of a folder in the store", excerpt(&self.given_name));
            return Err(Problem::new(
                "skill.invalid_name",
                message,
                "give it a `name` of a-z, digits and hyphens",
            )
            .at(&*original.skill_md()));
        }
        let snapshot = tree::snapshot(&original.path)?;
        let left_out = snapshot
            .items()
            .filter(|(_, item)| matches!(item, Item::Nested))
            .filter(|(path, _)| {
                !original.canonical.join(path.as_path()).starts_with(&location.store.canonical)
            })
            .map(|(path, _)| {
                let message = format!("`{path}` is a skill of its own, and is left out of `{name}`");
                Problem::new("skill.nested", message, "install it with --skill")
            });
        let mut warnings: Vec<_> = left_out.collect();
        tree::copy(&snapshot, copy, false)?;
        // A project that is itself the skill holds the lock and the store, and each installation changes those.
        for own in [&location.lock, &location.store.canonical] {
            let within =
                own.strip_prefix(&original.canonical).ok().filter(|within| within.file_name().is_some());
            let _ = within
                .map(|within| copy.join(within))
                .map(|own| std::fs::remove_file(&own).or_else(|_| std::fs::remove_dir_all(&own)));
        }

        let folder = Folder::at(copy);
        if let Some(problem) =
            self.entry.skill().err().filter(|problem| problem.code == "frontmatter.name_missing")
        {
            let file = folder.skill_md();
            let named = std::fs::read(&file).ok().and_then(|bytes| with_name(&bytes, &name));
            std::fs::write(&file, named.ok_or_else(|| problem.clone())?).map_err(unwritable(&file))?;
            warnings.push(Problem {
                message: format!("{}, so it is given `{name}`", problem.message),
                ..problem.clone()
            });
        }
        let entry = Entry::load(folder, None);
        warnings.extend(entry.skill().map_err(Problem::clone)?.header.warnings.iter().cloned());
        let inspection = Arc::new(Inspection::take(&entry.folder, rules)?);
        let tools = declared_tools(&inspection.snapshot)
            .map_err(|problem| problem.at(&*copy.join(crate::skill::MANIFEST)))?;
        tools.iter().try_for_each(|tool| tool.validator().map(drop))?;
        Ok(Staged { name, entry, inspection, tools, warnings })
    }
}
