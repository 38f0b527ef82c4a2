//! Picks skills out of a source, and stages and scans each as it would be in the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::files::slashed;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{count, did_you_mean, excerpt, fold};
use skillbridge_scan::{Inspection, RuleSet};
use skillbridge_skill::{
    DeclaredTool, Durability, Entry, File, Folder, Item, Root, Snapshot, declared_tools, discover, slug,
    unusable_name, with_name,
};

use super::fetch::{Fetched, within};
use super::location::{Location, is_valid_folder_name};
use super::scratch::{Scratch, unwritable};
use super::source::Source;
use super::tree;

const MAX_LISTED: usize = 1000;

/// A skill found in a source.
pub(crate) struct SourceSkill {
    pub(crate) entry: Entry,
    /// The skill's folder within the source.
    pub(crate) path: String,
    /// The name in the frontmatter, or else the name of the folder or the source.
    given_name: String,
}

/// A skill in the scratch folder, which nothing else can change.
pub(crate) struct Staged {
    pub(crate) name: String,
    pub(crate) entry: Entry,
    pub(crate) inspection: Arc<Inspection>,
    pub(crate) tools: Vec<DeclaredTool>,
    pub(crate) warnings: Vec<Problem>,
}

/// The skills at or beneath the source's path. Skills reached only through a link are ignored.
pub(crate) fn offered(source: &Source, fetched: &Fetched) -> Result<Vec<SourceSkill>, Problem> {
    let start = within(&fetched.top, &source.path)?;
    let folders = discover(&[Root { path: start.clone(), canonical: start.clone() }], &mut Vec::new());
    let offer = |folder: Folder| {
        let path = slashed(folder.canonical.strip_prefix(&fetched.top).ok()?);
        let outer = || fetched.wrapper.clone().unwrap_or_else(|| source.address.fallback_name());
        let fallback = if path.is_empty() { outer() } else { folder.name() };
        let entry = Entry::load(folder, None);
        Some(SourceSkill { given_name: entry.skill().map_or(fallback, |_| entry.name()), entry, path })
    };
    let own = folders.into_iter().filter(|folder| folder.canonical == folder.path);
    let offered: Vec<_> = own.filter_map(offer).collect();
    if offered.is_empty() {
        let message = format!("{} holds no SKILL.md", source.address.name());
        return Err(Problem::new(
            "source.no_skill", message, "name a source that is a skill or holds skills",
        ));
    }
    Ok(offered)
}

pub(crate) fn listed<'a>(offered: impl IntoIterator<Item = &'a SourceSkill>) -> String {
    let describe = |one: &SourceSkill| {
        format!("{} ({})", excerpt(&one.name()), excerpt(if one.path.is_empty() { "." } else { &one.path }))
    };
    offered.into_iter().take(MAX_LISTED).map(describe).collect::<Vec<_>>().join(", ")
}

/// Selects a skill by its path, or else by its name or its folder's name. Identical copies count as one.
pub(crate) fn pick<'a>(offered: &'a [SourceSkill], wanted: &str) -> Result<&'a SourceSkill, Problem> {
    let as_path = wanted.trim_start_matches("./").trim_end_matches('/');
    let tests: [&dyn Fn(&SourceSkill) -> bool; 3] = [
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
            let names: Vec<_> = offered.iter().map(SourceSkill::name).collect();
            let remedy = did_you_mean(wanted, names.iter().map(String::as_str));
            let message = format!("the source has no skill `{}`", excerpt(wanted));
            Err(Problem::new(
                "source.not_found",
                message,
                remedy.unwrap_or_else(|| format!("choose from {}", listed(offered))),
            ))
        }
        several => Err(name_clash(several)),
    }
}

pub(crate) fn name_clash(several: &[&SourceSkill]) -> Problem {
    let message =
        format!("{} have one name: {}", count(several.len(), "skill"), listed(several.iter().copied()));
    Problem::new("source.several_skills", message, "give --skill the path of one")
}

/// Removes duplicates. Many repositories keep a copy of a skill for each agent, and the copy outside the agents'
/// folders is kept.
pub(crate) fn distinct<'a>(offered: impl Iterator<Item = &'a SourceSkill>) -> Vec<&'a SourceSkill> {
    let mut offered: Vec<_> = offered.collect();
    offered.sort_by_cached_key(|one| (one.name(), one.path.starts_with('.')));
    let digest =
        |one: &SourceSkill| tree::snapshot(&one.entry.folder.canonical).ok().map(|snapshot| snapshot.digest);
    offered.dedup_by(|later, first| {
        later.name() == first.name() && digest(later).is_some_and(|own| digest(first) == Some(own))
    });
    offered
}

impl SourceSkill {
    /// The skill's folder name in a store.
    pub(crate) fn name(&self) -> String {
        slug(&self.given_name)
    }

    pub(crate) fn at(folder: &Path, name: &str) -> Self {
        Self { entry: Entry::load(Folder::at(folder), None), path: String::new(), given_name: name.into() }
    }

    /// Copies the skill to the scratch folder and scans it. Problems give their locations within the source.
    pub(crate) fn stage(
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
        if !is_valid_folder_name(&name) || unusable_name(&self.given_name).is_some() {
            let message =
                format!("`{}` cannot be the name of a folder in the store", excerpt(&self.given_name));
            return Err(Problem::new(
                "skill.invalid_name", message, "give it a `name` of a-z, digits and hyphens",
            )
            .at(&*original.skill_md()));
        }
        let snapshot = tree::snapshot(&original.path)?;
        let mut warnings = Vec::new();
        for (path, item) in snapshot.items() {
            if matches!(item, Item::Nested)
                && !original.canonical.join(path.as_path()).starts_with(&location.store.canonical)
            {
                let message = format!("`{path}` is a skill of its own, and is left out of `{name}`");
                warnings.push(Problem::new("skill.nested", message, "install it with --skill"));
            }
        }
        tree::copy(&snapshot, copy, Durability::Temporary)?;
        // If the project is itself the skill, leave out its lock and store, which change with each installation.
        for own in [&location.lock, &location.store.canonical] {
            if let Ok(within) = own.strip_prefix(&original.canonical)
                && within.file_name().is_some()
            {
                let own = copy.join(within);
                let _ = std::fs::remove_file(&own).or_else(|_| std::fs::remove_dir_all(&own));
            }
        }

        let folder = Folder::at(copy);
        if let Some(problem) =
            self.entry.skill().err().filter(|problem| problem.code == "frontmatter.name_missing")
        {
            let file = folder.skill_md();
            let named = std::fs::read(&file).ok().and_then(|bytes| with_name(&bytes, &name));
            std::fs::write(&file, named.ok_or_else(|| problem.clone())?).map_err(unwritable(&file))?;
            warnings
                .push(problem.clone().with_message(format!("{}, so it is given `{name}`", problem.message)));
        }
        let entry = Entry::load(folder, None);
        warnings.extend(entry.skill().map_err(Problem::clone)?.header.warnings.iter().cloned());
        let inspection = Arc::new(Inspection::take(&entry.folder, rules)?);
        warnings.extend(inspection.snapshot.encoding_warnings(&entry.folder));
        warnings.extend(lfs_pointers(&inspection.snapshot));
        let tools = declared_tools(&inspection.snapshot)
            .map_err(|problem| problem.at(&*copy.join(skillbridge_skill::MANIFEST)))?;
        tools.iter().try_for_each(|tool| tool.validator().map(drop))?;
        Ok(Staged { name, entry, inspection, tools, warnings })
    }
}

/// Warns of Git LFS pointers, which git and GitHub's archives give in place of the files' content.
#[expect(clippy::disallowed_methods, reason = "no permit: a scratch copy, of which only names are told")]
fn lfs_pointers(snapshot: &Snapshot) -> Option<Problem> {
    let reader = snapshot.reader().ok()?;
    let is_pointer = |file: &&File| {
        file.size < 1024
            && reader.read(file).is_ok_and(|bytes| bytes.starts_with(b"version https://git-lfs."))
    };
    let paths: Vec<_> = snapshot.files().filter(is_pointer).map(|file| file.path.as_str()).collect();
    let message =
        format!("these are Git LFS pointers, without their content: {}", excerpt(&paths.join(", ")));
    let remedy = "clone the repository with git-lfs, and install the skill's folder";
    (!paths.is_empty()).then(|| Problem::new("source.lfs_pointer", message, remedy))
}
