//! What a guarded agent finds in the folders from which it loads skills: copies that hold only what the gate
//! has handed over.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;
use serde::Serialize;
use skillbridge_base::agents::folders::{linked_extensions, projects_above, projects_in};
use skillbridge_base::agents::{self, AGENTS, Skills};
use skillbridge_base::sandbox::{Link, resolve};
use skillbridge_base::{env, files};
use skillbridge_runtime::{Error, GuardLaunch, Runtime};
use skillbridge_skill::{Entry, command_files};

use crate::profile::Profile;
use crate::unwritable;

/// A phrase of this length is unlikely to turn up by chance.
const PHRASE_BYTES: std::ops::Range<usize> = 24..64;

/// The folders in which the agent looks, as it spells them.
#[derive(Default)]
pub(crate) struct Places {
    /// Each is replaced with a copy.
    folders: BTreeSet<PathBuf>,
    /// These stay readable, and each plugin and skill in them is replaced.
    pub(crate) plugins: Vec<PathBuf>,
    commands: Vec<PathBuf>,
    /// Each place in the agent's home, with the user's folder that it stands for.
    in_home: BTreeMap<PathBuf, PathBuf>,
}

/// A skill, or a script of one, that the agent does not get.
#[derive(Clone, Serialize)]
pub struct Withheld {
    pub skill: String,
    pub path: String,
    pub code: String,
    pub reason: String,
}

pub(crate) struct Admitted {
    pub(crate) name: String,
    pub(crate) alias: String,
    pub(crate) is_plugin: bool,
    pub(crate) real: PathBuf,
    pub(crate) copy: PathBuf,
}

#[derive(Default)]
pub(crate) struct Shown {
    pub(crate) admitted: Vec<Admitted>,
    pub(crate) withheld: Vec<Withheld>,
    /// For each phrase of the launch, the name of its skill.
    pub(crate) authors: Vec<String>,
    /// Each copy, with the name by which the user knows that folder.
    pub(crate) names: Vec<(PathBuf, PathBuf)>,
}

impl Places {
    pub(crate) fn only(named: &[PathBuf]) -> Self {
        Self { folders: named.iter().cloned().collect(), ..Self::default() }
    }

    pub(crate) fn find(profile: &Profile, workspace: &Path, named: &[PathBuf]) -> Self {
        let mut places = Self::only(named);
        let above = projects_above(workspace).map(PathBuf::from);
        let managed = agents::all(|skills| skills.managed_folders).map(PathBuf::from);
        for base in projects_in(workspace, |_, _| ()).into_iter().chain(above).chain(managed) {
            places
                .folders
                .extend(agents::project_skill_folders().into_iter().map(|folder| base.join(folder)));
        }
        let own = profile.agent().map(|agent| &agent.skills);
        for skills in own.map_or(Vec::from_iter(AGENTS.iter().map(|agent| &agent.skills)), |own| vec![own]) {
            places.add_users(skills, profile, own.is_some());
        }
        places.plugins.retain(|folder| folder.is_dir());
        let holders = places.folders.iter().filter(|folder| folder.ends_with("commands"));
        places.commands = holders.flat_map(|folder| command_files(folder)).collect();
        places.folders.retain(|folder| folder.is_dir() && !workspace.starts_with(files::real(folder)));
        places
    }

    fn add_users(&mut self, skills: &Skills, profile: &Profile, has_plugins: bool) {
        let usual = skills.folders.iter().map(|folder| &folder.in_home);
        for place in usual.chain(skills.other_folders).chain(skills.command_folders) {
            if place.starts_with('.') {
                self.in_home.insert(place.into(), profile.source(place.as_ref()));
            } else {
                self.folders.insert(Path::new("/").join(place));
            }
        }
        self.folders.extend(self.in_home.values().cloned());
        for place in skills.plugin_folders.iter().filter(|_| has_plugins) {
            let folder = profile.source(place.as_ref());
            let linked =
                linked_extensions(&folder).filter(|source| source.join("gemini-extension.json").is_file());
            self.plugins.extend(linked.chain([folder.clone()]));
            self.in_home.insert(place.into(), folder);
        }
        let listed =
            skills.plugin_variables.iter().filter(|_| has_plugins).filter_map(|name| env::variable(name));
        self.plugins.extend(
            listed
                .flat_map(|list| Vec::from_iter(std::env::split_paths(&list)))
                .filter(|path| path.is_absolute()),
        );
    }

    pub(crate) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain(&self.plugins).chain(&self.commands)
    }

    /// Has the gate hand each skill over to its place in the copies, which go beneath `to`.
    pub(crate) fn show(
        &self,
        runtime: &Runtime,
        workspace: &Path,
        to: &Path,
        nothing: &Path,
    ) -> Result<(GuardLaunch, Shown), Error> {
        let state = runtime.state();
        let mut all = state.examine_plugins();
        all.retain(|(entry, _)| {
            entry.folder.plugin.as_ref().is_some_and(|own| own.is_in_roots && !own.is_marketplace)
        });
        all.extend(state.examine_all());
        // A skill at a plugin's root has the same files, and the plugin's findings count against it.
        let of_skills: BTreeSet<_> = state.catalog.entries.iter().map(|entry| entry.folder.place()).collect();
        all.retain(|(entry, _)| {
            entry.folder.plugin.is_none() || !of_skills.contains(&entry.folder.canonical)
        });
        let mut withheld_plugins: Vec<PathBuf> = Vec::new();
        let copies = Copies::plan(self, all.iter().map(|(entry, _)| *entry), workspace, to);
        let hand_over = |entry: &Entry| copies.hand_over(runtime, entry, workspace);
        // A skill's copy must exist before that of one within it.
        let mut by_depth: BTreeMap<usize, Vec<&Entry>> = BTreeMap::new();
        all.iter().for_each(|(entry, _)| {
            by_depth.entry(entry.folder.place().components().count()).or_default().push(entry)
        });
        let (mut launch, mut shown, mut bodies) = (GuardLaunch::default(), Shown::default(), Vec::new());
        for mut entries in by_depth.into_values() {
            entries.retain(|entry| {
                let owner = entry.owner.and_then(|index| state.catalog.plugins.get(index));
                let mut places = [Some(*entry), owner].into_iter().flatten().map(|own| &own.folder.canonical);
                !places.any(|place| withheld_plugins.iter().any(|plugin| place.starts_with(plugin)))
            });
            let results: Vec<_> = entries.par_iter().map(|entry| hand_over(entry)).collect();
            for (entry, result) in entries.into_iter().zip(results) {
                let withheld = |path: &Path, code: &str, reason| Withheld {
                    skill: if entry.folder.plugin.is_some() {
                        entry.ids.declared.clone()
                    } else {
                        entry.name()
                    },
                    path: files::slashed(path),
                    code: code.into(),
                    reason,
                };
                let (real, (copy, denials)) = match result {
                    Ok(handed) => (entry.folder.place(), handed),
                    Err(error @ (Error::Start(_) | Error::Policy(_))) => return Err(error),
                    Err(error) => {
                        let reason = error
                            .cause()
                            .map_or_else(|denial| denial.reason.clone(), |problem| problem.message.clone());
                        shown.withheld.push(withheld(&entry.folder.place(), error.code(), reason));
                        if state
                            .catalog
                            .plugins
                            .iter()
                            .any(|plugin| plugin.folder.canonical == entry.folder.place())
                        {
                            withheld_plugins.push(entry.folder.place());
                        }
                        continue;
                    }
                };
                shown.withheld.extend(
                    denials
                        .into_iter()
                        .map(|denial| withheld(&real.join(&denial.target), &denial.code, denial.reason)),
                );
                copies
                    .add_links(entry.folder.paths(), &mut launch.links)
                    .map_err(|error| unwritable(&error))?;
                if let Ok((subject, _)) = state.find(&entry.ids.alias) {
                    let startable = subject
                        .inspection
                        .snapshot
                        .files()
                        .filter(|file| file.executable)
                        .map(|file| file.path.as_path());
                    launch.startable.extend(
                        startable.filter(|path| copy.join(path).is_file()).map(|path| real.join(path)),
                    );
                    bodies.push((entry.name(), subject.skill.body().unwrap_or_default()));
                }
                shown.admitted.push(Admitted {
                    name: entry.name(),
                    alias: entry.ids.alias.clone(),
                    is_plugin: entry.folder.plugin.is_some(),
                    real,
                    copy,
                });
            }
        }
        (shown.authors, launch.phrases) = phrases(&bodies).into_iter().unzip();
        let homes = [nothing.into(), to.join("empty")].map(|folder| (folder, PathBuf::from("~")));
        shown.names =
            copies.0.iter().map(|(folder, copy)| (copy.clone(), folder.clone())).chain(homes).collect();
        self.add_folders(copies, to, nothing.into(), &mut launch).map_err(|error| unwritable(&error))?;
        Ok((launch, shown))
    }

    fn add_folders(
        &self,
        copies: Copies,
        to: &Path,
        nothing: PathBuf,
        launch: &mut GuardLaunch,
    ) -> io::Result<()> {
        copies.add_links(&self.folders, &mut launch.links)?;
        // A folder that the user lacks must not be the agent's to fill.
        let empty = to.join("empty");
        for (place, folder) in &self.in_home {
            let is_shown = self.folders.contains(folder) || self.plugins.contains(folder);
            launch.home_links.push(Link {
                path: place.clone(),
                target: if is_shown { files::real(folder) } else { nothing.join(place) },
            });
            [&nothing, &empty].iter().try_for_each(|top| fs::create_dir_all(top.join(place)))?;
        }
        launch.shown.extend(copies.0.into_iter().chain([(nothing, empty)]));
        launch.shown.iter().try_for_each(|(_, copy)| fs::create_dir_all(copy))
    }
}

/// Each canonical folder that is replaced, with its copy. None lies in another.
struct Copies(BTreeMap<PathBuf, PathBuf>);

impl Copies {
    fn plan<'a>(
        places: &Places,
        entries: impl Iterator<Item = &'a Entry>,
        workspace: &Path,
        to: &Path,
    ) -> Self {
        let of_skills =
            entries.filter(|entry| !entry.folder.is_one_file).map(|entry| entry.folder.canonical.clone());
        let folders: BTreeSet<_> =
            places.folders.iter().map(|folder| files::real(folder)).chain(of_skills).collect();
        let mut copies = Self(BTreeMap::new());
        for folder in folders.into_iter().filter(|folder| !workspace.starts_with(folder)) {
            if copies.of(&folder).is_none() {
                // A script may look at the name of its own folder.
                let copy = to.join(copies.0.len().to_string()).join(folder.file_name().unwrap_or_default());
                copies.0.insert(folder, copy);
            }
        }
        copies
    }

    fn of(&self, path: &Path) -> Option<PathBuf> {
        let (folder, copy) = path.ancestors().find_map(|above| self.0.get_key_value(above))?;
        Some(copy.iter().chain(path.strip_prefix(folder).ok()?).collect())
    }

    /// Returns the skill's copy, and the denial of each script that it lacks.
    fn hand_over(
        &self,
        runtime: &Runtime,
        entry: &Entry,
        workspace: &Path,
    ) -> Result<(PathBuf, Vec<skillbridge_policy::Decision>), Error> {
        let (mut request, place) = (runtime.request(), entry.folder.place());
        if !entry.folder.is_one_file {
            let copy = self.of(&place).ok_or_else(|| {
                Error::usage("it holds the workspace, which the agent can change", "use another")
            })?;
            return request.hand_over(&entry.ids.alias, &copy, &|_| true).map(|denials| (copy, denials));
        }
        let state = runtime.state();
        let spelt = entry
            .folder
            .roots
            .iter()
            .filter_map(|index| state.catalog.roots.get(*index))
            .map(|root| &root.path);
        let at_links = spelt.filter_map(|path| self.of(&files::real(path.parent()?).join(path.file_name()?)));
        let at_links: Vec<_> = at_links.filter(|copy| Some(copy) != self.of(&place).as_ref()).collect();
        let copy = self.of(&place).or(at_links.first().cloned()).unwrap_or_default();
        let aside = copy.with_extension("aside");
        let denials = request.hand_over(&entry.ids.alias, &aside, &|_| true)?;
        let settle = || {
            // Git must go on seeing a link that leads to a file of the workspace.
            for link in at_links.iter().filter(|link| **link != copy || place.starts_with(workspace)) {
                let target = state
                    .catalog
                    .roots
                    .iter()
                    .find(|root| root.canonical == place)
                    .and_then(|root| root.path.read_link().ok());
                link.parent().map_or(Ok(()), fs::create_dir_all)?;
                files::link(&target.filter(|_| place.starts_with(workspace)).unwrap_or(copy.clone()), link)?;
            }
            if !copy.is_symlink() {
                fs::rename(aside.join(&entry.folder.file_name), &copy)?;
            }
            fs::remove_dir_all(&aside)
        };
        settle().map(|()| (copy, denials)).map_err(|error| unwritable(&error))
    }

    /// Makes the links on the way to these paths in the copies. Those that lie elsewhere go to `others`.
    fn add_links<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a PathBuf>,
        others: &mut Vec<Link>,
    ) -> io::Result<()> {
        for link in
            paths.into_iter().filter_map(|path| resolve(path).ok()).flat_map(|resolved| resolved.links)
        {
            match self.of(&link.path) {
                Some(copy) if copy.symlink_metadata().is_ok() => {}
                Some(copy) => copy
                    .parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| files::link(&link.target, &copy))?,
                None if others.contains(&link) => {}
                None => others.push(link),
            }
        }
        Ok(())
    }
}

/// For each skill that has one, a phrase of its instructions that no other has and that JSON leaves as it is.
fn phrases(bodies: &[(String, String)]) -> Vec<(String, String)> {
    fn candidates(body: &str) -> BTreeSet<&str> {
        let runs = body.split(|c: char| !c.is_ascii_alphanumeric() && !" ,.-".contains(c)).map(str::trim);
        runs.filter(|run| run.len() >= PHRASE_BYTES.start)
            .map(|run| run.get(..PHRASE_BYTES.end).unwrap_or(run))
            .collect()
    }
    let (all, mut counts): (Vec<_>, HashMap<&str, usize>) =
        (bodies.iter().map(|(_, body)| candidates(body)).collect(), HashMap::new());
    all.iter().flatten().for_each(|phrase| *counts.entry(phrase).or_default() += 1);
    let best = all.iter().map(|own| {
        own.iter().filter(|phrase| counts.get(**phrase) == Some(&1)).max_by_key(|phrase| phrase.len())
    });
    bodies
        .iter()
        .zip(best)
        .filter_map(|((name, _), phrase)| Some((name.clone(), (*phrase?).to_owned())))
        .collect()
}

impl Shown {
    /// The skill that holds a path, in its own folder or in its copy, and the rest of the path.
    pub(crate) fn holder_of<'a>(&self, path: &'a Path) -> Option<(&Admitted, &'a Path)> {
        let within =
            |skill: &Admitted| path.strip_prefix(&skill.copy).or(path.strip_prefix(&skill.real)).ok();
        self.admitted
            .iter()
            .filter_map(|skill| Some((skill, within(skill)?)))
            .min_by_key(|(_, rest)| rest.as_os_str().len())
    }
}
