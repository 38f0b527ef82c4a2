//! What an agent needs: its built-in profile, completed from the user's variables and settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::is_system_path;
use skillbridge_base::{agents, env, files, json, places, yaml};
use skillbridge_runtime::{Error, Variables};

use crate::settings::{self, Provider};

/// These describe the user's terminal and language, and every program gets them.
const OF_THE_TERMINAL: &[&str] = &[
    "TERM", "COLORTERM", "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "FORCE_COLOR",
    "LANG", "LC_ALL", "LC_CTYPE", "TZ", "CI", "EDITOR", "VISUAL",
];

const MAX_LINK_DEPTH: usize = 6;

/// One entry of `policies/agents.yaml`. A program without an entry has the default.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) note: Option<String>,
    pub(crate) args: Vec<String>,
    set: BTreeMap<String, String>,
    pass: Vec<String>,
    models: Vec<Model>,
    hosts: Vec<Value>,
    folder: Option<PathBuf>,
    variables_file: Option<PathBuf>,
    pub(crate) settings: Vec<PathBuf>,
    pub(crate) copied: Vec<PathBuf>,
    managed: Vec<PathBuf>,
    pub(crate) left_out: BTreeMap<PathBuf, Vec<String>>,
    pub(crate) kept: BTreeMap<PathBuf, Vec<String>>,
    pub(crate) added: BTreeMap<PathBuf, Value>,
    pub(crate) without_plugins: BTreeMap<PathBuf, Value>,
    pub(crate) with_key: BTreeMap<PathBuf, Value>,
    pub(crate) logins: Vec<PathBuf>,
    pub(crate) refused_in_logins: Vec<String>,
    pub(crate) history: Vec<String>,
    pub(crate) routine: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Model {
    /// If set, the model counts only where one of its keys is set, or the settings name this provider.
    provider: Option<String>,
    /// The variable with a base URL, which replaces `hosts`.
    url: Option<String>,
    keys: Vec<String>,
    hosts: Vec<Value>,
}

/// What to ask the gate for.
#[derive(Default)]
pub(crate) struct Needs {
    /// A policy with one entry under `guard`.
    pub(crate) policy: String,
    pub(crate) variables: Variables,
    /// The variables that hold model keys, in the profile's order.
    pub(crate) keys: Vec<String>,
}

impl Profile {
    /// The profile for a program's name or path.
    pub(crate) fn of(program: &str) -> Result<Self, Error> {
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let name = agents::canonical_name(&name);
        Ok(Self::all()?.into_iter().find(|own| own.name == name).unwrap_or(Self { name, ..Self::default() }))
    }

    pub(crate) fn all() -> Result<Vec<Self>, Error> {
        let all: BTreeMap<String, Self> =
            yaml::typed(skillbridge_policies::AGENT_PROFILES).map_err(|error| {
                Error::usage(format!("the built-in profiles are invalid: {error:?}"), "report this as a bug")
            })?;
        Ok(all.into_iter().map(|(name, profile)| Self { name, ..profile }).collect())
    }

    /// `None` for a program that has no profile.
    pub(crate) fn agent(&self) -> Option<&'static agents::Agent> {
        self.folder.as_ref().and(agents::find(&self.name))
    }

    /// Where the user has a path that the agent expects in its home. Variables may have moved it.
    pub(crate) fn source(&self, place: &Path) -> PathBuf {
        agents::folders::in_home(self.agent(), place)
    }

    /// Where the user's real settings and skills for the agent lie. They are often links into a repository.
    pub(crate) fn real_settings(&self) -> Vec<PathBuf> {
        let skills = self.agent().into_iter().flat_map(|agent| {
            let usual = agent.skills.folders.iter().map(|folder| &folder.in_home);
            usual.chain(agent.skills.command_folders).chain(agent.skills.plugin_folders).map(Path::new)
        });
        let own = self.folder.iter().chain(&self.settings).chain(&self.copied).chain(&self.logins);
        let places = own
            .chain(&self.variables_file)
            .map(PathBuf::as_path)
            .chain(skills)
            .map(|place| self.source(place));
        let places = places.flat_map(|place| links_in(&place, 1).chain([place.clone()]));
        places.chain(self.linked_copies()).map(|place| files::real(&place)).collect()
    }

    /// The real files that hold the agent's login, or a secret among its settings.
    pub(crate) fn real_secrets(&self) -> Vec<PathBuf> {
        let has_secret = |place: &&PathBuf| {
            let found = settings::read(&self.source(place));
            found.map_or(true, |mut all| !settings::withhold_secrets("", &mut all, &str::to_owned).is_empty())
        };
        // Only a link can have put it within an agent's reach.
        let is_moved = |place: &&PathBuf| {
            places::home()
                .is_none_or(|home| files::real(&self.source(place)) != files::real(&home).join(place))
        };
        let places = self
            .settings
            .iter()
            .filter(is_moved)
            .filter(has_secret)
            .chain(&self.logins)
            .chain(&self.variables_file);
        places.map(|place| files::real(&self.source(place))).collect()
    }

    /// The links within the copied folders. The gate leaves a link out unless it is asked about it.
    fn linked_copies(&self) -> impl Iterator<Item = PathBuf> {
        self.copied.iter().flat_map(|place| links_in(&self.source(place), MAX_LINK_DEPTH))
    }

    /// `plugins` are folders that the agent reads where they are.
    pub(crate) fn needs(&self, plugins: &[PathBuf]) -> Result<Needs, Error> {
        let mut supplied = match &self.variables_file {
            Some(place) => settings::variables_in(&self.source(place))?,
            None => BTreeMap::new(),
        };
        supplied.retain(|name, _| env::variable(name).is_none());
        let (mut providers, mut named) = (Vec::new(), BTreeSet::new());
        for place in &self.settings {
            let settings = settings::read(&self.source(place))?;
            let set = json::at(&settings, "/env").as_object().into_iter().flatten();
            supplied.extend(set.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))));
            providers.extend(settings::providers_in(&settings));
            named.extend(
                json::text(&settings, "/model").split_once('/').map(|(provider, _)| provider.to_owned()),
            );
        }
        let mut entry = Entry { supplied, hosts: self.hosts.clone(), ..Entry::default() };
        for model in &self.models {
            let own = providers.iter().position(|provider| Some(&provider.id) == model.provider.as_ref());
            let own = own.map(|index| providers.remove(index));
            let has_key = model.keys.iter().any(|key| entry.value(key).is_some());
            if has_key
                || own.is_some()
                || model.provider.as_ref().is_none_or(|provider| named.contains(provider))
            {
                entry.add(model, own)?;
            }
        }
        for provider in providers {
            entry.add(&Model::default(), Some(provider))?;
        }
        Ok(self.complete(entry, plugins))
    }

    fn complete(&self, mut entry: Entry, plugins: &[PathBuf]) -> Needs {
        let passed: Vec<_> = self.pass.iter().filter(|name| entry.value(name).is_some()).cloned().collect();
        let Entry { mut supplied, hosts, secrets, mut env } = std::mem::take(&mut entry);
        env.extend(passed);
        supplied.retain(|name, _| env.contains(name) || secrets.iter().any(|(key, _)| key == name));
        let config = self
            .settings
            .iter()
            .chain(&self.copied)
            .map(|place| self.source(place))
            .chain(self.linked_copies());
        let existing = |paths: Vec<PathBuf>| {
            Vec::from_iter(paths.iter().filter(|path| path.exists()).map(|path| files::slashed(path)))
        };
        let entry = json!({
            "hosts": hosts,
            "env": env,
            "secrets": Vec::from_iter(secrets.iter().map(|(name, hosts)| json!({ "name": name, "hosts": hosts }))),
            "read": existing([&self.managed, plugins].concat()),
            "config": existing(config.collect()),
        });
        let shell = env::variable("SHELL").filter(|shell| is_system_path(&files::real(shell.as_ref())));
        let own = (OF_THE_TERMINAL.iter().filter_map(|name| Some(((*name).into(), env::variable(name)?))))
            .chain(shell.map(|shell| ("SHELL".into(), shell)))
            .chain(self.set.clone());
        Needs {
            policy: json!({ "version": 1, "guard": { "*": entry } }).to_string(),
            variables: Variables { own: own.collect(), requested: supplied },
            keys: secrets.into_iter().map(|(name, _)| name).collect(),
        }
    }
}

fn links_in(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).max_depth(Some(depth)).build();
    walk.flatten()
        .filter(|entry| entry.depth() > 0 && entry.path_is_symlink())
        .map(ignore::DirEntry::into_path)
}

/// The policy entry as far as it has been worked out.
#[derive(Default)]
struct Entry {
    /// The variables that the user's settings give.
    supplied: BTreeMap<String, String>,
    hosts: Vec<Value>,
    secrets: Vec<(String, BTreeSet<String>)>,
    env: BTreeSet<String>,
}

impl Entry {
    fn value(&self, name: &str) -> Option<String> {
        self.supplied.get(name).cloned().filter(|value| !value.is_empty()).or_else(|| env::variable(name))
    }

    /// Adds a model's hosts, and binds its keys to them. `provider` is what the user's settings say of it.
    fn add(&mut self, model: &Model, provider: Option<Provider>) -> Result<(), Error> {
        let Provider { id, url, variable, key } = provider.unwrap_or_default();
        self.supplied.extend(variable.clone().zip(key));
        let url_variable = url.as_deref().map_or(model.url.as_deref(), settings::variable_named_by);
        let url = url_variable.map_or(url.clone(), |name| self.value(name));
        self.env.extend(url_variable.filter(|_| url.is_some()).map(Into::into));
        let hosts = match url {
            Some(url) => vec![host_rule(&url, url_variable.unwrap_or(&id))?],
            None => model.hosts.clone(),
        };
        let names: BTreeSet<_> = hosts.iter().map(|rule| json::text(rule, "/host").to_owned()).collect();
        for key in model.keys.iter().chain(&variable) {
            if self.value(key).is_none() || names.is_empty() {
                continue;
            }
            match self.secrets.iter_mut().find(|(name, _)| name == key) {
                Some((_, hosts)) => hosts.extend(names.clone()),
                None => self.secrets.push((key.clone(), names.clone())),
            }
        }
        self.hosts.extend(hosts);
        Ok(())
    }
}

/// The rule for everything beneath a base URL.
fn host_rule(text: &str, source: &str) -> Result<Value, Error> {
    let refuse = |why: &str, remedy: &str| {
        Error::Usage(Problem::new("guard.base_url", format!("the base URL of {source} {why}"), remedy))
    };
    let url = url::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| refuse("is not an http or https URL", "write it as https://host/path"))?;
    if url.password().is_some() {
        return Err(refuse(
            "holds a password, which every skill could read", "give the agent an API key in its place",
        ));
    }
    let host =
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let base = url.path().trim_end_matches('/');
    Ok(json!({ "host": host, "paths": [format!("{base}/"), format!("{base}/**")] }))
}
