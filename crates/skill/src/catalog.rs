//! The skills beneath a set of roots, loaded or broken, and lookup by name.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use skillbridge_base::digest::Digest;
use skillbridge_base::files::{self, ReadError};
use skillbridge_base::problem::{Position, Problem};
use skillbridge_base::text;
use skillbridge_base::words::{did_you_mean, excerpt, fold};

use super::discover::{self, Folder, Root};
use super::id::{self, Ids};
use super::limits;
use super::manifest::Header;

/// Below this many skills, starting threads costs more than it saves.
const PARALLEL_FROM: usize = 16;

#[derive(Debug)]
pub struct Catalog {
    pub roots: Vec<Root>,
    pub entries: Vec<Entry>,
    /// To the gate a plugin is a skill whose files are all that its own skills do not hold. It is offered to no model.
    pub plugins: Vec<Entry>,
    /// The places that could not be searched.
    pub gaps: Vec<Problem>,
}

/// A folder with a `SKILL.md`.
#[derive(Debug)]
pub struct Entry {
    pub folder: Folder,
    pub ids: Ids,
    /// The place among the catalog's plugins of the one that brings this skill.
    pub owner: Option<usize>,
    /// The header, and the digest of the bytes that it was parsed from.
    loaded: Result<(Arc<Header>, Digest), Problem>,
}

/// An entry that loaded.
#[derive(Clone, Copy, Debug)]
pub struct Skill<'a> {
    pub folder: &'a Folder,
    pub ids: &'a Ids,
    pub header: &'a Header,
    pub header_digest: Digest,
}

impl Entry {
    pub fn load(folder: Folder, earlier: Option<&Self>) -> Self {
        // A command file needs no frontmatter, and goes by its own name.
        if folder.is_one_file {
            return Self::placeholder(folder);
        }
        let loaded = read_skill_md(&folder).and_then(|bytes| {
            let digest = Digest::of(&bytes);
            if let Some((header, _)) =
                earlier.and_then(|earlier| earlier.loaded.as_ref().ok()).filter(|(_, own)| *own == digest)
            {
                return Ok((header.clone(), digest));
            }
            Ok((parse_header(&bytes, &folder)?.into(), digest))
        });
        let ids = Ids::new(&folder, loaded.as_ref().ok().map(|(header, _)| &**header));
        Self { folder, ids, owner: None, loaded }
    }

    /// An entry for a skill that is broken or gone, so that the gate can be asked about removing it. It has only the
    /// folder's name.
    pub fn placeholder(folder: Folder) -> Self {
        let text = format!(
            "---\nname: {}\ndescription: It does not describe itself\n---\n",
            serde_json::Value::from(folder.name())
        );
        let loaded =
            Header::parse(text.as_bytes(), &folder.skill_md()).map(|header| (header.into(), Digest::ZERO));
        Self { ids: Ids::new(&folder, None), folder, owner: None, loaded }
    }

    /// Agents load a skill whose frontmatter is missing or broken, as one that says nothing about itself.
    pub fn forgive_frontmatter(&mut self) {
        if self.loaded.as_ref().is_err_and(|problem| problem.code.starts_with("frontmatter.")) {
            self.loaded = Self::placeholder(self.folder.clone()).loaded;
        }
    }

    /// The same entry as it will be in another folder.
    pub fn moved_to(&self, folder: Folder) -> Self {
        let ids = Ids::new(&folder, self.loaded.as_ref().ok().map(|(header, _)| &**header));
        Self { folder, ids, owner: None, loaded: self.loaded.clone() }
    }

    pub fn skill(&self) -> Result<Skill<'_>, &Problem> {
        let (header, header_digest) = self.loaded.as_ref()?;
        Ok(Skill { folder: &self.folder, ids: &self.ids, header, header_digest: *header_digest })
    }

    pub fn name(&self) -> String {
        self.skill().map_or_else(|_| self.folder.name(), |skill| skill.header.manifest.name.clone())
    }

    /// The value of each `name:` line in a skill that fails to load. A more lenient agent may use any of them.
    pub fn names_if_broken(&self) -> Vec<String> {
        let bytes =
            self.loaded.is_err().then(|| read_skill_md(&self.folder).ok()).flatten().unwrap_or_default();
        let text = text::decode(&bytes).text;
        let values = text.lines().filter_map(|line| line.trim_start().strip_prefix("name:"));
        values.map(|value| skillbridge_base::yaml::unquote(value).to_owned()).collect()
    }

    /// Every name by which the skill can be looked up, folded.
    pub fn names(&self) -> [String; 4] {
        [&self.ids.unique, &self.ids.declared, &self.name(), &self.ids.alias].map(|name| fold(name))
    }
}

impl Skill<'_> {
    /// The skill's instructions, for ranking only. Text for a caller must be read through the gate.
    pub fn body(&self) -> Option<String> {
        let bytes =
            read_skill_md(self.folder).ok().filter(|bytes| Digest::of(bytes) == self.header_digest)?;
        Some(super::body(&text::decode(&bytes).text))
    }
}

fn parse_header(bytes: &[u8], folder: &Folder) -> Result<Header, Problem> {
    let file = folder.skill_md();
    let mut header = match Header::parse(bytes, &file) {
        // The `agent-skills` package manager names a nameless skill after its folder, in its registry only.
        Err(problem)
            if problem.code == "frontmatter.name_missing"
                && folder.path.with_file_name(discover::REGISTRY).is_file() =>
        {
            let Some(named) = super::with_name(bytes, &folder.name()) else { return Err(problem) };
            let mut header = Header::parse(&named, &file)?;
            header.warnings.push(problem);
            header
        }
        parsed => parsed?,
    };
    if folder.file_name != discover::SKILL_MD {
        let message = format!("the file is named `{}`, which some agents overlook", folder.file_name);
        header
            .warnings
            .push(Problem::new("frontmatter.file_name", message, "rename it to SKILL.md").at(&*file));
    }
    Ok(header)
}

#[expect(
    clippy::disallowed_methods,
    reason = "no permit: a part of loading, from which the gate learns what to ask"
)]
fn read_skill_md(folder: &Folder) -> Result<Vec<u8>, Problem> {
    let read = || {
        if let Some(target) = super::layout::linked_skill_md(folder) {
            return super::layout::read_linked(&target);
        }
        let dir = files::open_folder(&folder.canonical)?;
        // cap-std fails here on a link that leaves the folder.
        files::read_in(&dir, &dir.canonicalize(&folder.file_name)?, limits::SKILL_MD_BYTES)
    };
    read().map_err(|error| {
        let remedy = match error {
            ReadError::TooLarge(_) => "move long text to files in references/",
            _ => "make it a readable regular file inside the skill's folder",
        };
        let message = format!("cannot read the file: {error}");
        Problem::new("skill.unreadable", message, remedy).at(Position::START.in_file(&folder.skill_md()))
    })
}

impl Catalog {
    pub fn load(roots: Vec<Root>) -> Self {
        Self::load_after(roots, &[])
    }

    /// Reloads, and shares unchanged headers with the earlier entries so that memory does not double.
    pub fn load_after(roots: Vec<Root>, earlier: &[Entry]) -> Self {
        let earlier: HashMap<_, _> = earlier.iter().map(|entry| (entry.folder.skill_md(), entry)).collect();
        let load = |folder: Folder| {
            let earlier = earlier.get(&folder.skill_md()).copied();
            Entry::load(folder, earlier)
        };
        let mut gaps = Vec::new();
        let (folders, plugins) = discover::discover_with_plugins(&roots, &mut gaps);
        let mut entries: Vec<Entry> = if folders.len() < PARALLEL_FROM {
            folders.into_iter().map(load).collect()
        } else {
            folders.into_par_iter().map(load).collect()
        };
        let names: Vec<String> = entries.iter().map(Entry::name).collect();
        let claims = entries
            .iter_mut()
            .zip(&names)
            .map(|(entry, name)| (&mut entry.ids, name.as_str(), &entry.folder));
        id::disambiguate(&mut claims.collect::<Vec<_>>());
        let by_folder: HashMap<_, _> =
            plugins.iter().enumerate().map(|own| (&*own.1.canonical, own)).collect();
        for Entry { folder, owner, .. } in entries.iter_mut().filter(|_| !plugins.is_empty()) {
            let mut above = folder.canonical.ancestors().filter_map(|above| by_folder.get(above));
            *owner = above.find(|(_, plugin)| plugin.brings(folder)).map(|(index, _)| *index);
        }
        Self { roots, entries, plugins: plugins.into_iter().map(Entry::placeholder).collect(), gaps }
    }

    /// The one skill with this id, name or alias. `items` has one item for each entry, and the skill's is returned
    /// too.
    pub fn find<'a, T>(&'a self, query: &str, items: &'a [T]) -> Result<(&'a Entry, &'a T), Problem> {
        let wanted = fold(query.trim());
        let entries = || self.entries.iter().zip(items);
        // A skill can copy another's alias as its name, but cannot have it as its own alias.
        if let Some(found) = entries().find(|(entry, _)| entry.ids.alias == wanted) {
            return Ok(found);
        }
        let fitting: Vec<_> = entries().filter(|(entry, _)| entry.names().contains(&wanted)).collect();
        match fitting.as_slice() {
            [found] => Ok(*found),
            [] => {
                let near = did_you_mean(&wanted, self.entries.iter().map(|entry| entry.ids.unique.as_str()));
                let remedy = near.unwrap_or_else(|| "list the skills with `skillbridge scan`".into());
                Err(Problem::new(
                    "skill.not_found",
                    format!("no skill has the id or name `{}`", excerpt(query)),
                    remedy,
                ))
            }
            several => {
                let list = several
                    .iter()
                    .map(|(entry, _)| format!("{} ({})", entry.ids.unique, entry.folder.relative.display()));
                let list = list.collect::<Vec<_>>().join(", ");
                let message = format!("`{}` fits {} skills: {list}", excerpt(query), several.len());
                Err(Problem::new("skill.ambiguous", message, "use one of these ids"))
            }
        }
    }
}
