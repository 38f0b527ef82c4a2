//! Imports the `skills-lock.json` of `npx skills`. It records no commit, so each entry is fetched as it is now.
//! Like any lock, it is untrusted.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, shell_word};
use skillbridge_base::{files, json};
use skillbridge_runtime::Error;
use skillbridge_skill::ledger::Lock;
use skillbridge_skill::{Snapshot, slug};

use super::inventory::key_in;
use super::package::Staged;
use super::plan::{Destination, Origin, Preview, Purpose};
use super::restore::Fetcher;
use super::source::{self, Address, Source};
use super::{InstallOptions, Session, into_error};

pub(crate) const FILE: &str = "skills-lock.json";
const MAX_BYTES: u64 = 16 << 20;
const INVALID: &str = "import.invalid";

#[derive(Deserialize)]
struct ForeignLock {
    skills: BTreeMap<String, ForeignEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ForeignEntry {
    source: String,
    source_type: String,
    source_url: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    skill_path: Option<String>,
    computed_hash: Option<String>,
}

impl ForeignEntry {
    fn source(&self, folder: &Path) -> Result<Source, Problem> {
        let address = self.source_url.as_ref().unwrap_or(&self.source);
        let text = match self.source_type.as_str() {
            "github"
                if !self.source.contains(':')
                    && (!address.contains(':') || address.starts_with("https://github.com/")) =>
            {
                format!("github:{}", self.source)
            }
            "gitlab" if !address.contains(':') => format!("gitlab:{address}"),
            "github" | "gitlab" | "git" => format!("git:{address}"),
            "well-known" if address.contains("://") => format!("well-known:{address}"),
            "well-known" => format!("well-known:https://{address}"),
            "local" => format!("folder:{}", self.source),
            "node_modules" => format!("folder:node_modules/{}", self.source),
            other => return Err(source::invalid(other, "is of a `sourceType` that is not known")),
        };
        let parsed = Source::parse(&text, folder)?;
        let has_refs = !matches!(parsed.address, Address::Folder(_) | Address::WellKnown(_));
        let reference = self.reference.clone().filter(|_| has_refs).or(parsed.reference);
        Source { reference, ..Source::whole(parsed.address) }.checked()
    }
}

impl Session<'_> {
    pub(crate) fn plan_import(&self, file: &Path, options: &InstallOptions) -> Result<Preview, Error> {
        if options.trust.is_some() && options.skills.is_empty() && !options.all {
            return Err(Error::usage(
                "--trust would go to whatever the file names", "add --skill NAME, or --all",
            ));
        }
        let (location, mut entries) = (&self.store.location, read(file).map_err(into_error)?.skills);
        if let Some(name) =
            options.skills.iter().find(|name| entries.keys().all(|own| slug(own) != slug(name)))
        {
            let message = format!("the file has no skill `{}`", excerpt(name));
            return Err(into_error(
                Problem::new("skill.not_found", message, "leave out --skill to import all").at(file),
            ));
        }
        let lock = Lock::read(&location.lock).map_err(into_error)?;
        entries.retain(|name, _| {
            (options.skills.is_empty() || options.skills.iter().any(|wanted| slug(wanted) == slug(name)))
                && !lock.skills.contains_key(&key_in(&lock, location, &slug(name)))
        });
        let mut preview = self.new_preview(options)?;
        let mut fetcher = Fetcher { scratch: &preview.scratch, known: HashMap::new() };
        for (name, entry) in &entries {
            match self.fetch_entry(name, entry, file.parent().unwrap_or(file), &mut fetcher) {
                Ok((staged, origin)) => {
                    let (name, key) = (staged.name.clone(), key_in(&lock, location, &staged.name));
                    let destination =
                        Destination { store: location.store.clone(), name, key, purpose: Purpose::Import };
                    preview.planned.push(self.plan(staged, origin, destination, options)?);
                }
                Err(problem) => {
                    let message = format!("cannot import `{}`: {}", excerpt(name), problem.message);
                    preview.errors.push(problem.with_message(message));
                }
            }
        }
        Ok(preview)
    }

    fn fetch_entry(
        &self,
        name: &str,
        entry: &ForeignEntry,
        folder: &Path,
        fetcher: &mut Fetcher,
    ) -> Result<(Staged, Origin), Problem> {
        let wanted = self.request_for(entry.source(folder)?, &[name.into()]);
        let path = entry
            .skill_path
            .as_deref()
            .map_or(name, |path| path.trim_end_matches("SKILL.md").trim_end_matches('/'));
        let (mut staged, mut origin) = self.fetch_one(&wanted, path, name, fetcher)?;
        if staged.name != slug(name) {
            let message = format!("it now calls itself `{}`", staged.name);
            return Err(Problem::new(
                "update.renamed",
                message,
                "install it from its source, and import the others with --skill",
            ));
        }
        origin.is_foreign |= entry.source_type != "local";
        if entry.computed_hash.is_some() && entry.computed_hash != hash_of(&staged.inspection.snapshot) {
            let message =
                format!("`{}` may have changed in its source since `npx skills` installed it", staged.name);
            let remedy = format!(
                "what the source has now is pinned; read it with `skillbridge show {}`",
                shell_word(&staged.name)
            );
            staged.warnings.push(Problem::new("import.changed", message, remedy));
        }
        Ok((staged, origin))
    }
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator has named it")]
fn read(file: &Path) -> Result<ForeignLock, Problem> {
    let remedy = "name a skills-lock.json as `npx skills` writes it";
    let bytes = files::read(file, MAX_BYTES)
        .map_err(|error| Problem::new(INVALID, format!("cannot read it: {error}"), remedy).at(file))?;
    json::versioned(&bytes, file, 1, INVALID, remedy)
}

/// The hash that `npx skills` computes. It sorts paths as JavaScript's `localeCompare` does, which this follows for
/// ASCII. A wrong order can only cause a warning.
#[expect(clippy::disallowed_methods, reason = "no permit: it only hashes a scratch copy")]
fn hash_of(snapshot: &Snapshot) -> Option<String> {
    const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    let weight =
        |c: char| PUNCTUATION.find(c).map_or((1, c.to_ascii_lowercase() as usize), |place| (0, place));
    let mut files = Vec::from_iter(
        snapshot.files().filter(|file| file.path.segments().all(|name| name != "node_modules")),
    );
    files.sort_by_cached_key(|file| {
        let path = file.path.as_str().chars();
        (Vec::from_iter(path.clone().map(weight)), Vec::from_iter(path.map(char::is_uppercase)))
    });
    let (reader, mut all) = (snapshot.reader().ok()?, Vec::new());
    for file in files {
        all.extend(file.path.as_str().bytes().chain(reader.read(file).ok()?));
    }
    Some(Digest::of(all).hex(32))
}
