//! Works out what installing from a source would do.

use std::path::PathBuf;

use rayon::prelude::*;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::count;
use skillbridge_runtime::{Error, StoreCandidate};
use skillbridge_skill::ledger::{
    Installation, Ledger, Lock, Locked, Provenance, Record, Track, digests_of, is_foreign,
};
use skillbridge_skill::{Root, Trust};

use super::fetch::{self, FetchRequest, Fetched, MIRROR};
use super::package::{self, SourceSkill, Staged};
use super::scratch::Scratch;
use super::source::{Address, Ambiguity, Source};
use super::{InstallOptions, Package, Session, into_error, tree};

/// The prefix of a source name whose commit could not be verified.
pub(crate) const UNVERIFIED: &str = "unverified:";

/// Skills that have been fetched and scanned. Dropping the preview discards them.
pub struct Preview {
    pub(crate) planned: Vec<Planned>,
    pub(crate) errors: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
    /// Set if the source has several skills and none was chosen, so that nothing can be installed.
    pub(crate) ambiguity: Option<Problem>,
    pub(crate) index_hosts: Vec<String>,
    pub(crate) lock: PathBuf,
    pub(crate) scratch: Scratch,
}

impl Preview {
    /// The skills that could be scanned.
    pub fn skills(&self) -> impl Iterator<Item = &Package> {
        self.planned.iter().map(|planned| &planned.package)
    }

    /// Why each of the other skills could not be scanned. Any error prevents the whole installation.
    pub fn errors(&self) -> &[Problem] {
        &self.errors
    }

    /// Warnings about installed skills whose source could not be confirmed, or that the lock has dropped.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }
}

impl std::fmt::Debug for Preview {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.skills()).entries(&self.errors).finish()
    }
}

pub(crate) struct Planned {
    pub(crate) package: Package,
    pub(crate) store_candidate: StoreCandidate,
    pub(crate) key: String,
    pub(crate) locked: Locked,
    pub(crate) installation: Installation,
    pub(crate) purpose: Purpose,
    pub(crate) with_dependencies: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The destination must be free. With `may_be_there`, it may hold the same skill, which only gets trust or
    /// dependencies.
    New { may_be_there: bool },
    /// Replaces this entry of the lock, provided that the lock still has it.
    Replace(Box<Locked>),
    /// Takes over a skill that another program may have put there.
    Import,
}

/// Where a skill is to go.
pub(crate) struct Destination {
    pub(crate) store: Root,
    pub(crate) name: String,
    pub(crate) key: String,
    pub(crate) purpose: Purpose,
}

/// Where a skill came from.
pub(crate) struct Origin {
    pub(crate) source: String,
    pub(crate) track: Track,
    pub(crate) is_foreign: bool,
    /// The lock's entry. Its digest and files are filled in after the scan.
    pub(crate) locked: Locked,
}

impl Session<'_> {
    pub(crate) fn install(&mut self, source: &str, options: &InstallOptions) -> Result<Vec<Package>, Error> {
        let preview = self.plan_install(source, options, true)?;
        self.place(preview)
    }

    pub(crate) fn preview(&mut self, source: &str, options: &InstallOptions) -> Result<Preview, Error> {
        self.plan_install(source, options, false)
    }

    pub(crate) fn new_preview(&self, options: &InstallOptions) -> Result<Preview, Error> {
        Ok(Preview {
            planned: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
            ambiguity: None,
            index_hosts: options.index_hosts.clone(),
            lock: self.store.location.lock.clone(),
            scratch: Scratch::new().map_err(into_error)?,
        })
    }

    /// `fail_if_ambiguous` spares the scans of a source that could not be installed anyway.
    pub(crate) fn plan_install(
        &mut self,
        source: &str,
        options: &InstallOptions,
        fail_if_ambiguous: bool,
    ) -> Result<Preview, Error> {
        let source = Source::parse(source, &self.store.cwd).map_err(into_error)?;
        if let Address::Archive(file) = &source.address
            && file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            && !self.request.is_by_model()
        {
            return self.plan_import(file, options);
        }
        let (mut preview, location) = (self.new_preview(options)?, &self.store.location);
        let (wanted, fetched, offered) =
            self.fetch_typed(&source, options, &preview.scratch).map_err(into_error)?;
        let options = &wanted.source.skill.iter().fold(options.clone(), InstallOptions::skill);

        let chosen = choose(&offered, &wanted.source, options).map_err(into_error)?;
        preview.ambiguity = ambiguity(&chosen, options);
        if let Some(problem) = preview.ambiguity.clone().filter(|_| fail_if_ambiguous) {
            return Err(into_error(problem));
        }

        let (lock, rules) = (Lock::read(&location.lock).map_err(into_error)?, self.request.runtime().rules());
        let staged: Vec<_> =
            chosen.par_iter().map(|one| one.stage(&rules, location, &preview.scratch)).collect();
        for (one, staged) in chosen.into_iter().zip(staged) {
            let Ok(staged) = staged.map_err(|problem| preview.errors.push(problem)) else { continue };
            let purpose = Purpose::New { may_be_there: options.trust.is_some() || options.with_dependencies };
            let key = super::inventory::key_in(&lock, location, &staged.name);
            let destination =
                Destination { store: location.store.clone(), name: staged.name.clone(), key, purpose };
            preview.planned.push(self.plan(
                staged,
                self.origin(&wanted, &fetched, one),
                destination,
                options,
            )?);
        }
        match preview.errors.first() {
            Some(only) if preview.planned.is_empty() => Err(Error::Skill(only.clone())),
            _ => Ok(preview),
        }
    }

    /// A request for a source that no operator has named. `skills` are those that are wanted of it, if any are known.
    pub(crate) fn request_for(&self, source: Source, skills: &[String]) -> FetchRequest {
        let skills = if matches!(source.address, Address::WellKnown(_)) { skills.into() } else { Vec::new() };
        FetchRequest { may_use_git: !self.request.is_by_model(), skills, ..FetchRequest::of(source) }
    }

    /// Fetches the first reading of a typed source that exists.
    fn fetch_typed(
        &self,
        source: &Source,
        options: &InstallOptions,
        scratch: &Scratch,
    ) -> Result<(FetchRequest, Fetched, Vec<SourceSkill>), Problem> {
        let mut first_problem = None::<Problem>;
        for reading in source.readings() {
            let is_named_by_operator = !self.request.is_by_model();
            let wanted = FetchRequest { is_named_by_operator, ..self.request_for(reading, &options.skills) };
            let fetched = fetch::fetch(&wanted, &self.store.network, scratch);
            let problem = match fetched
                .and_then(|fetched| Ok((package::offered(&wanted.source, &fetched)?, fetched)))
            {
                Ok((offered, fetched)) => match wanted
                    .source
                    .skill
                    .iter()
                    .try_for_each(|name| package::pick(&offered, name).map(drop))
                {
                    Ok(()) => return Ok((wanted, fetched, offered)),
                    Err(problem) if first_problem.is_some() && problem.code == "source.not_found" => {
                        let message = format!("{}, and no branch or tag of that name", problem.message);
                        return Err(problem.with_message(message));
                    }
                    Err(problem) => return Err(problem),
                },
                Err(problem) => problem,
            };
            // Git cannot tell a site from a server that is out of reach. Any other failure must not change the meaning.
            let may_be_site =
                source.ambiguity == Ambiguity::RepositoryOrSite && problem.code == "source.unreachable";
            if problem.code != "source.not_found" && !may_be_site {
                return Err(problem);
            }
            first_problem.get_or_insert(problem);
        }
        Err(first_problem
            .unwrap_or_else(|| super::source::invalid(&source.address.name(), "is of no form that is known")))
    }

    pub(crate) fn origin(
        &self,
        FetchRequest { source, .. }: &FetchRequest,
        fetched: &Fetched,
        one: &SourceSkill,
    ) -> Origin {
        // A local copy of a third party's skill still counts as third-party.
        let is_copy_of_foreign = || {
            let provenance = tree::snapshot(&one.entry.folder.path)
                .and_then(|own| Ledger::default().provenance(&one.entry.folder, &own));
            provenance.ok().is_none_or(|provenance| provenance.is_foreign)
        };
        let source = &Source {
            address: fetched.found_at.as_ref().unwrap_or(&source.address).clone(),
            ..source.clone()
        };
        let engine = self.request.runtime().engine();
        let name = fetched.substitutes.name(&source.address.name(), &engine.mirrors().collect::<Vec<_>>());
        Origin {
            source: format!("{}{name}", if fetched.is_unverified { UNVERIFIED } else { "" }),
            track: Track { reference: source.reference.clone(), path: one.path.clone() },
            is_foreign: self.request.is_by_model()
                || is_foreign(&source.address.name())
                || (matches!(source.address, Address::Folder(_)) && is_copy_of_foreign()),
            locked: Locked {
                source: source.address.name_from(self.store.location.lock_folder()),
                reference: source.reference.clone(),
                commit: fetched
                    .commit
                    .clone()
                    .filter(|_| !matches!(source.address, Address::Archive(_) | Address::Url(_))),
                version: fetched.version.clone(),
                path: one.path.clone(),
                digest: Digest::ZERO,
                files: Default::default(),
            },
        }
    }

    /// A mirror inherits none of a source's trust, but must not get around a `forbid` of that source. So if policy
    /// denies the `usual` name and allows a meaningless one, the skill is judged under the usual name.
    fn apply_forbid_of(&self, usual: &str, store_candidate: &mut StoreCandidate) -> Result<(), Error> {
        let own = store_candidate.provenance.source.take();
        let mut is_allowed_as = |source: &str| {
            store_candidate.provenance.source = Some(source.into());
            self.request.explain_install(store_candidate).map(|(_, decision)| decision.allowed)
        };
        let is_forbidden = !is_allowed_as(usual)? && is_allowed_as(MIRROR)?;
        store_candidate.provenance.source = if is_forbidden { Some(usual.into()) } else { own };
        Ok(())
    }

    pub(crate) fn plan(
        &self,
        staged: Staged,
        origin: Origin,
        destination: Destination,
        options: &InstallOptions,
    ) -> Result<Planned, Error> {
        let Staged { entry, inspection, tools, mut warnings, .. } = staged;
        let digest = inspection.snapshot.digest;
        let locked = Locked { digest, files: digests_of(&inspection.snapshot), ..origin.locked.clone() };
        let installation =
            self.installation(origin, &destination, digest, options.trust).map_err(into_error)?;
        let Destination { store, name, key, purpose } = destination;
        if installation.source.starts_with(UNVERIFIED) {
            warnings.push(unverified_warning(&name, &locked.source));
        }
        let is_from_mirror = installation.source.trim_start_matches(UNVERIFIED).starts_with(MIRROR);
        if is_from_mirror {
            warnings.push(mirror_warning(&name, &locked.source));
        }
        let needing =
            self.store.installers.iter().filter(|installer| installer.detect(&entry.folder.canonical));
        let dependencies = needing.map(|installer| installer.kind().to_owned()).collect();
        let mut store_candidate = StoreCandidate {
            entry,
            inspection,
            provenance: Provenance { claimed_sources: vec![locked.source.clone()], ..(&installation).into() },
            store,
            name: name.clone(),
        };
        if is_from_mirror {
            self.apply_forbid_of(&locked.source, &mut store_candidate)?;
        }
        let (mut skill, decision) = self.request.explain_install(&store_candidate)?;
        skill.warnings.clear();
        let (source, commit, version) =
            (installation.source.clone(), locked.commit.clone(), locked.version.clone());
        let package = Package {
            name,
            source,
            reference: locked.reference.clone(),
            commit,
            version,
            skill,
            tools,
            dependencies,
            decision,
            warnings,
            kept: None,
        };
        Ok(Planned {
            package,
            store_candidate,
            key,
            locked,
            installation,
            purpose,
            with_dependencies: options.with_dependencies,
        })
    }

    /// The record that the skill will get, with whatever carries over from an earlier installation in its place.
    fn installation(
        &self,
        mut origin: Origin,
        destination: &Destination,
        digest: Digest,
        trust: Option<Trust>,
    ) -> Result<Installation, Problem> {
        let folder = destination.store.canonical.join(&destination.name);
        let is_replacing = matches!(destination.purpose, Purpose::Replace(_) | Purpose::Import);
        // A skill that the user deleted by hand and installs anew starts afresh. One that a lock restores does not.
        let before = Record::current_at(&folder)?.filter(|_| is_replacing || folder.exists());
        let same_bytes = before.as_ref().filter(|before| before.digest == digest);
        // An earlier installation verified that these bytes come from this source.
        if let Some(before) = same_bytes
            && origin.source.strip_prefix(UNVERIFIED) == Some(&before.source)
        {
            origin.source.clone_from(&before.source);
        }
        let unchanged =
            same_bytes.filter(|before| before.source == origin.source && before.track == origin.track);
        let lowered = before.as_ref().and_then(|before| before.trust).filter(|trust| *trust < Trust::Local);
        // A project's lock must not put its own folders, with the default trust, into a store that other projects use.
        let is_unowned_replacement = is_replacing
            && before.as_ref().is_none_or(|before| before.source != origin.source)
            && !self.store.location.owns(&destination.store);
        Ok(Installation {
            digest,
            is_foreign: origin.is_foreign
                || is_unowned_replacement
                || before.as_ref().is_some_and(|before| before.is_foreign),
            trust: trust.or(unchanged.and_then(|before| before.trust)).or(lowered),
            installed_at: unchanged.map_or_else(
                || format!("{:.3}", jiff::Timestamp::now()),
                |before| before.installed_at.clone(),
            ),
            environment: same_bytes.and_then(|before| before.environment.clone()),
            source: origin.source,
            track: origin.track,
        })
    }
}

/// The skills that the options select, sorted by name.
fn choose<'a>(
    offered: &'a [SourceSkill],
    source: &Source,
    options: &InstallOptions,
) -> Result<Vec<&'a SourceSkill>, Problem> {
    let mut chosen = if !options.skills.is_empty() {
        options.skills.iter().map(|name| package::pick(offered, name)).collect::<Result<_, _>>()?
    } else if !options.all
        && let Some(at_top) = offered.iter().find(|one| one.path == source.path)
    {
        vec![at_top]
    } else {
        package::distinct(offered.iter())
    };
    chosen.sort_by_cached_key(|one| (one.name(), one.path.clone()));
    chosen.dedup_by(|one, other| one.path == other.path);
    Ok(chosen)
}

/// Why the user must choose among these skills before any can be installed.
fn ambiguity(chosen: &[&SourceSkill], options: &InstallOptions) -> Option<Problem> {
    if chosen.len() > 1 && options.skills.is_empty() && !options.all {
        let message = format!(
            "the source has {}: {}",
            count(chosen.len(), "skill"),
            package::listed(chosen.iter().copied())
        );
        let remedy = "choose with --skill NAME, or take them all with --all";
        return Some(Problem::new("source.several_skills", message, remedy));
    }
    chosen
        .chunk_by(|one, other| one.name() == other.name())
        .find(|same| same.len() > 1)
        .map(package::name_clash)
}

fn unverified_warning(name: &str, source: &str) -> Problem {
    let message = format!("no branch or tag of {source} is known to have the commit of `{name}`");
    let remedy = "if GitHub's API was down or throttled, run `skillbridge install` again; otherwise it may be from a fork";
    Problem::new("source.unverified", message, remedy)
}

fn mirror_warning(name: &str, source: &str) -> Problem {
    let message =
        format!("`{name}` came from a server that you chose, so policy does not know it as {source}");
    let remedy = "if that is your organisation's server, have it added to `mirrors` in its policy";
    Problem::new("source.mirror", message, remedy)
}
