//! Lists every skill and plugin that an agent would load in a folder, with what the scanner and the policy say of it.

mod places;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;
use skillbridge_base::agents::folders::in_home;
use skillbridge_base::agents::{AGENTS, Agent, CLAUDE, Managed, Scope, UserFolder};
use skillbridge_base::problem::{Problem, lossy_path};
use skillbridge_base::words::fold;
use skillbridge_base::{files, json, text};
use skillbridge_policy::Action;
use skillbridge_runtime::{Error, Examined, Runtime, RuntimeBuilder, State};
use skillbridge_scan::{Automatic, Capabilities, Severity};
use skillbridge_skill::{Entry, Signature, command_files};

pub(crate) use self::places::plugins;
pub use self::places::{Holds, Place, places};

const FORMAT_VERSION: u32 = 1;
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

#[derive(Serialize)]
pub struct Inventory {
    version: u32,
    #[serde(serialize_with = "lossy_path")]
    folder: PathBuf,
    pub agents: Vec<AgentStatus>,
    pub items: Vec<Item>,
    /// The places that could not be searched.
    pub unreadable: Vec<Problem>,
    pub notices: Vec<Problem>,
}

#[derive(Serialize)]
pub struct AgentStatus {
    pub name: &'static str,
    /// The files that give it skillbridge's hook.
    pub hook: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// `skill`, `command` or `plugin`.
    pub kind: &'static str,
    pub name: String,
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// The plugin that brings it.
    pub plugin: Option<String>,
    /// Where it was installed from, if that is on record.
    pub source: Option<String>,
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// The most severe finding that is not waived. Those of a skill's plugin that block it count too.
    pub worst_finding: Option<Worst>,
    /// Why it could not be scanned, or where its manifests are broken.
    pub errors: Vec<String>,
    pub capabilities: Capabilities,
    pub runs_unasked: Vec<Automatic>,
    pub policy: Verdict,
    pub loaded_by: Vec<Load>,
}

#[derive(Serialize)]
pub struct Worst {
    pub severity: Severity,
    pub rule: String,
    pub path: String,
    pub line: u32,
}

/// Whether the gate would let an agent load it.
#[derive(Serialize)]
pub struct Verdict {
    pub allowed: bool,
    pub code: String,
    pub reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub agent: &'static str,
    pub scope: Scope,
    /// The folder in which the agent finds it.
    pub place: String,
    pub enabled: bool,
    /// The skill of the same name that this agent takes in its place.
    pub shadowed_by: Option<String>,
    /// The lowest wins. `None` where names do not clash.
    #[serde(skip)]
    rank: Option<(usize, bool, usize)>,
}

impl Inventory {
    /// `builder` has no root yet.
    pub fn take(builder: RuntimeBuilder, cwd: &Path) -> Result<Self, Error> {
        let mut unreadable = Vec::new();
        let places = places(cwd, &mut unreadable);
        let mut roots: Vec<(PathBuf, Vec<usize>)> = Vec::new();
        for (index, place) in places.iter().enumerate() {
            let commands = matches!(place.holds, Holds::Commands).then(|| command_files(&place.path));
            for path in commands.into_iter().flatten().chain([place.path.clone()]) {
                match roots.iter_mut().find(|(known, _)| *known == path) {
                    Some((_, indices)) => indices.push(index),
                    None => roots.push((path, vec![index])),
                }
            }
        }
        let builder = roots.iter().fold(builder, |builder, (path, _)| builder.root(path));
        let runtime = builder.forgiving_frontmatter().acting_on_plugins().build()?;
        let state = runtime.state();
        let all = [state.examine_plugins(), state.examine_all()].concat();
        let describe = |(entry, examined): (&Entry, Result<&Examined, &Problem>)| {
            let indices = entry
                .folder
                .roots
                .iter()
                .filter_map(|root| roots.get(*root))
                .flat_map(|(_, indices)| indices);
            let own = indices.filter_map(|index| Some((*index, places.get(*index)?)));
            let own: Vec<_> = own.filter(|(_, place)| loads(place, entry, &state)).collect();
            (!own.is_empty()).then(|| Item::of(entry, examined, &own, &runtime))
        };
        let mut items: Vec<_> = all.into_par_iter().filter_map(describe).collect();
        mark_shadowed(&mut items);
        items.sort_by_cached_key(|item| {
            (
                item.loaded_by.first().map(|load| (load.scope, load.place.clone())),
                item.kind != "plugin",
                item.name.clone(),
            )
        });
        let (gaps, notices): (Vec<_>, _) =
            runtime.notices().into_iter().partition(|notice| notice.code == "root.not_searched");
        unreadable.extend(gaps);
        let agents = AGENTS.iter().filter(|agent| !agent.skills.folders.is_empty());
        let agents =
            agents.map(|agent| AgentStatus { name: agent.name, hook: hook_files(agent, cwd) }).collect();
        Ok(Self { version: FORMAT_VERSION, folder: cwd.into(), agents, items, unreadable, notices })
    }
}

/// Whether the agent takes this from the place beneath which it was found.
fn loads(place: &Place, entry: &Entry, state: &State) -> bool {
    let plugin = if entry.folder.plugin.is_some() {
        Some(entry)
    } else {
        entry.owner.and_then(|index| state.catalog.plugins.get(index))
    };
    match (&place.holds, &entry.folder.plugin) {
        (Holds::Plugin { .. }, _) => {
            plugin.is_none_or(|plugin| plugin.folder.canonical == files::real(&place.path))
        }
        // Claude Code takes a folder with its manifest for a plugin, even among skills.
        (_, Some(own)) => {
            own.is_in_roots
                && place.agent.name == CLAUDE.name
                && entry.folder.canonical.join(".claude-plugin/plugin.json").exists()
        }
        (_, None) => true,
    }
}

impl Item {
    fn of(
        entry: &Entry,
        examined: Result<&Examined, &Problem>,
        places: &[(usize, &Place)],
        runtime: &Runtime,
    ) -> Self {
        let (state, folder) = (runtime.state(), &entry.folder);
        let query = if folder.plugin.is_some() { &entry.ids.alias } else { &entry.ids.unique };
        let policy = match runtime.explain(query, Action::Activate, "") {
            Ok(decision) => Verdict {
                allowed: decision.allowed,
                code: decision.code.to_string(),
                reason: decision.reason,
            },
            Err(error) => Verdict { allowed: false, code: error.code().into(), reason: error.to_string() },
        };
        let subject = state.find(query).ok().map(|(subject, _)| subject);
        let worst = subject.as_ref().and_then(|subject| {
            subject.open_findings().min_by_key(|finding| std::cmp::Reverse(finding.severity))
        });
        let inspection = examined.ok().map(|examined| &examined.inspection);
        let faults = inspection
            .iter()
            .flat_map(|own| &own.notes.faults)
            .map(|fault| format!("{}:{}: {}", fault.path, fault.position.line, fault.message));
        let of_plugin = places.iter().find_map(|(_, place)| {
            if let Holds::Plugin { source, .. } = &place.holds { source.clone() } else { None }
        });
        let load = |&(index, Place { agent, scope, path, holds }): &(usize, &Place)| Load {
            agent: agent.name,
            scope: *scope,
            place: files::slashed(path),
            enabled: !matches!(holds, Holds::Plugin { is_enabled: false, .. }),
            shadowed_by: None,
            rank: (agent.skills.precedence.iter().position(|own| own == scope))
                .filter(|_| {
                    folder.plugin.is_none()
                        && (*scope == Scope::Plugin || entry.owner.is_none() || agent.name != CLAUDE.name)
                })
                .map(|rank| (rank, folder.is_one_file, index)),
        };
        Self {
            kind: if folder.plugin.is_some() {
                "plugin"
            } else if folder.is_one_file {
                "command"
            } else {
                "skill"
            },
            name: entry.name(),
            path: folder.place(),
            plugin: entry.owner.and_then(|index| state.catalog.plugins.get(index)).map(Entry::name),
            source: examined
                .ok()
                .and_then(|examined| examined.skill_policy.provenance.source.clone())
                .or(of_plugin)
                .map(|source| runtime.without_secrets(&source)),
            digest: inspection.map(|own| own.snapshot.digest.to_string()),
            signature: examined.ok().and_then(|examined| examined.skill_policy.signature().cloned()),
            worst_finding: worst.map(|found| Worst {
                severity: found.severity,
                rule: found.rule.clone(),
                path: found.path.clone(),
                line: found.line,
            }),
            errors: entry
                .skill()
                .err()
                .or(examined.err())
                .map(|problem| problem.message.clone())
                .into_iter()
                .chain(faults)
                .collect(),
            capabilities: inspection.map(|own| own.capabilities.clone()).unwrap_or_default(),
            runs_unasked: inspection.iter().flat_map(|own| own.notes.automatic.iter().cloned()).collect(),
            policy,
            loaded_by: places.iter().map(load).collect(),
        }
    }

    pub fn is_enabled(&self) -> bool {
        self.loaded_by.iter().any(|load| load.enabled)
    }
}

fn mark_shadowed(items: &mut [Item]) {
    let mut winners = HashMap::new();
    for Item { name, path, loaded_by, .. } in &*items {
        for (agent, rank) in
            loaded_by.iter().filter(|load| load.enabled).filter_map(|load| Some((load.agent, load.rank?)))
        {
            let winner = winners.entry((agent, fold(name))).or_insert_with(|| (rank, path.clone()));
            if rank < winner.0 {
                *winner = (rank, path.clone());
            }
        }
    }
    for Item { name, path, loaded_by, .. } in items {
        for load in loaded_by.iter_mut().filter(|load| load.rank.is_some()) {
            let winner = winners.get(&(load.agent, fold(name))).filter(|(_, winner)| winner != path);
            load.shadowed_by = winner.map(|(_, winner)| files::slashed(winner));
        }
    }
}

/// Whether one of these hooks is the command that `setup` writes.
fn starts_hook(hooks: &Value, agent: &Agent) -> bool {
    match hooks {
        Value::Array(items) => items.iter().any(|item| starts_hook(item, agent)),
        Value::Object(members) => members.values().any(|member| starts_hook(member, agent)),
        Value::String(command) => {
            let command = command.strip_prefix(crate::setup::BLOCK_ON_FAILURE).unwrap_or(command);
            command.split_once(&format!(" hook {}", agent.name)).is_some_and(|(program, _)| {
                let path = program.trim_matches(['\'', '"']);
                (path != program || !path.contains(' '))
                    && Path::new(path).file_stem().is_some_and(|name| name == "skillbridge")
            })
        }
        _ => false,
    }
}

fn hook_files(agent: &Agent, cwd: &Path) -> Vec<String> {
    let Some((setup, (file, _))) = agent.setup.as_ref().and_then(|setup| Some((setup, setup.hook?))) else {
        return Vec::new();
    };
    let of_user = match file.for_user {
        (UserFolder::XdgConfig, path) => Path::new(".config").join(path),
        (_, path) => path.into(),
    };
    let files =
        file.in_project.map(|path| cwd.join(path)).into_iter().chain([in_home(Some(agent), &of_user)]);
    let files = files.chain(setup.managed.map(Managed::path));
    let has_hook = |file: &PathBuf| {
        let bytes = files::read_state_or_config(file, MAX_SETTINGS_BYTES).ok().flatten().unwrap_or_default();
        let (text, settings) = (text::decode(&bytes).text, places::settings(file));
        let is_toml = file.extension().is_some_and(|extension| extension == "toml");
        text.starts_with(crate::setup::OURS)
            || (is_toml
                && crate::setup::toml_texts(&text, "hooks")
                    .into_iter()
                    .any(|own| starts_hook(&own.into(), agent)))
            || (settings.get("disableAllHooks") != Some(&true.into())
                && starts_hook(json::at(&settings, "/hooks"), agent))
    };
    BTreeSet::from_iter(files.filter(has_hook).map(|file| files::slashed(&file))).into_iter().collect()
}
