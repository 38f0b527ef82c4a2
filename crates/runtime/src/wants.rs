//! Works out what `allow` could supply to a skill, and notes that for it. Nothing here grants anything.

use std::path::Path;

use skillbridge_base::files::real;
use skillbridge_base::places;
use skillbridge_base::sandbox::{Access, Exit, Refusal};
use skillbridge_gate::{Error, Finished, RunLayout, is_protected_beneath};
use skillbridge_policy::ceiling::Grant;
use skillbridge_policy::grants::protected_paths;
use skillbridge_policy::host::HostPattern;
use skillbridge_policy::rank::LayerRank;
use skillbridge_policy::{Action, Decision, Origin, PolicyEngine, Subject, is_reserved_variable, risk_of};
use skillbridge_skill::ledger::{BoundSecret, HostRule, Refused, Want};
use skillbridge_skill::{SkillPath, Trust};

use crate::options::RunOptions;
use crate::request::Request;
use crate::runtime::Runtime;
use crate::{denials, hints, leftovers};

/// Prints those of its arguments that name no module. It imports none of them.
const FIND_MISSING: &str =
    "import importlib.util as u, sys; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))";

impl Runtime {
    /// Why `allow` does not supply this, if it does not.
    #[doc(hidden)]
    pub fn why_not_allowed(&self, skill: &str, want: &Want) -> Result<Option<String>, Error> {
        let state = self.state();
        let (subject, engine) = state.find(skill)?;
        Ok(why_not(want, &subject, engine))
    }

    /// What `allow` can supply of the reasons for a denied run.
    #[doc(hidden)]
    pub fn wants_of(&self, skill: &str, denial: &Decision) -> Vec<Want> {
        let state = self.state();
        state.find(skill).map(|(subject, engine)| of_denial(denial, &subject, engine)).unwrap_or_default()
    }

    /// Notes further wants of a skill for `allow`.
    #[doc(hidden)]
    pub fn remember(&self, skill: &str, wants: &[Want]) {
        self.state().find(skill).iter().for_each(|(subject, _)| remember(subject, wants));
    }
}

impl Request {
    /// The packages that the skill documents and its scripts import, and that their Python lacks. Finding that out
    /// takes a run of Python without the skill. If that fails, none is known.
    #[doc(hidden)]
    pub fn missing_packages(&mut self, skill: &str) -> Vec<Want> {
        let state = self.runtime.state();
        let Ok((subject, _)) = state.find(skill) else { return Vec::new() };
        let allowed = skillbridge_skill::ledger::Allowed::read(&subject.skill.folder.place());
        let allowed = allowed.filter(|allowed| allowed.digest == subject.inspection.snapshot.digest);
        let environments = allowed.and_then(|allowed| allowed.environment).into_iter();
        let folders =
            environments.chain(subject.skill_policy.provenance.environment.clone()).flat_map(|environment| {
                let top = environment.folder().unwrap_or_default();
                environment.paths.into_iter().map(move |(_, path)| top.join(path))
            });
        let folders: Vec<_> = folders.collect();
        let is_installed = |module: &&String| {
            folders
                .iter()
                .any(|folder| folder.join(module).exists() || folder.join(format!("{module}.py")).exists())
        };
        let modules: Vec<_> =
            subject.inspection.notes.modules.iter().filter(|module| !is_installed(module)).collect();
        if modules.is_empty() {
            return Vec::new();
        }
        let options = RunOptions::new().args(["-c", FIND_MISSING]).args(modules);
        let result = self.without_grants(|request| request.run_command(None, "python3", options));
        let missing =
            result.map(|result| String::from_utf8_lossy(&result.stdout).into_owned()).unwrap_or_default();
        missing.split_whitespace().map(|module| Want::Package(hints::package_of(module).into())).collect()
    }
}

/// A record that cannot be written only means that `allow` has less to offer.
pub(crate) fn remember(subject: &Subject, wants: &[Want]) {
    if !wants.is_empty() {
        let (place, digest) = (subject.skill.folder.place(), subject.inspection.snapshot.digest);
        let _ = Refused::add(&place, &subject.skill.ids.declared, digest, wants);
    }
}

pub(crate) fn of_denial(denial: &Decision, subject: &Subject, engine: &PolicyEngine) -> Vec<Want> {
    let codes = [&denial.code].into_iter().chain(denial.also.iter().map(|obstacle| &obstacle.code));
    let wants = codes.filter(|_| denial.action == Action::RunScript).filter_map(|code| match code.as_str() {
        "scripts.disabled" => Some(Want::Scripts),
        "trust.too_low" => Some(Want::Trust(engine.settings().minimum_trust.value)),
        "script.outside_scripts" => Some(Want::Script(denial.target.clone())),
        _ => None,
    });
    wants.filter(|want| why_not(want, subject, engine).is_none()).collect()
}

pub(crate) fn of_run(
    finished: &Finished,
    layout: &RunLayout,
    subject: &Subject,
    engine: &PolicyEngine,
) -> Vec<Want> {
    let paths = finished.refusals.iter().filter_map(|refusal| match refusal {
        Refusal::Read(path) => Some(Want::Read(denials::grantable(path, false, layout)?)),
        Refusal::Write(path) => Some(Want::Write(denials::grantable(path, true, layout)?)),
        _ => None,
    });
    let hosts = finished.traffic.decisions.iter();
    let hosts = hosts
        .filter(|decision| decision.action == Action::Connect && decision.code == "policy.not_permitted");
    let ports = leftovers::closed_ports(&finished.stopped, layout).map(Want::Listen);
    // A script that fails and names a variable that it reads has probably missed it.
    let stderr = hints::error_tail(finished);
    let variables = subject.inspection.capabilities.env.iter().filter(|name| {
        finished.exit != Exit::Code(0)
            && !layout.profile.env.contains_key(*name)
            && name.len() > 3
            && stderr.contains(&**name)
            && std::env::var_os(name).is_some()
    });
    let module =
        hints::missing_module(&stderr).filter(|module| subject.inspection.notes.modules.contains(*module));
    let mut wants = Vec::new();
    for want in (hosts.map(|decision| Want::Host(decision.target.clone())))
        .chain(paths)
        .chain(ports)
        .chain(variables.cloned().map(Want::Env))
        .chain(module.map(|module| Want::Package(hints::package_of(module).into())))
    {
        if !wants.contains(&want) && why_not(&want, subject, engine).is_none() {
            wants.push(want);
        }
    }
    wants
}

fn why_not(want: &Want, subject: &Subject, engine: &PolicyEngine) -> Option<String> {
    let beyond = |grant: Grant| {
        let bound = engine.exceeded(grant).binding(LayerRank::LOWEST)?;
        Some(format!("it is outside `ceiling.{}`: {}", bound.key, bound.remedy()))
    };
    let settings = engine.settings();
    let is_offline = || {
        let switch = &settings.network_enabled;
        (!switch.value).then(|| format!("`network.enabled` is false at {}", switch.origin))
    };
    match want {
        Want::Scripts
            if settings.scripts_enabled.value
                || matches!(settings.scripts_enabled.origin, Origin::BuiltIn(_)) =>
        {
            None
        }
        Want::Scripts => Some(format!("`scripts.enabled` is false at {}", settings.scripts_enabled.origin)),
        Want::Trust(_) if subject.skill_policy.provenance.drift.is_some() => {
            Some("the skill differs from its lock; `skillbridge verify` names the files".into())
        }
        Want::Trust(_) if subject.skill_policy.trust() == Trust::Untrusted => {
            Some("it has been marked `untrusted`; lift that where it was set".into())
        }
        Want::Trust(trust) => beyond(Grant::Trust(*trust)),
        Want::Script(path) => {
            match SkillPath::parse(path).and_then(|path| subject.inspection.snapshot.resolve(&path)) {
                Ok(_) => beyond(Grant::Script),
                Err(problem) => Some(problem.message),
            }
        }
        Want::Package(_) => None,
        Want::Read(path) => {
            why_not_path(path, false, subject).or_else(|| beyond(Grant::Path(path, Access::Read)))
        }
        Want::Write(path) => {
            why_not_path(path, true, subject).or_else(|| beyond(Grant::Path(path, Access::Write)))
        }
        Want::Host(host) | Want::Requests(HostRule { host, .. }) => match HostPattern::read(host) {
            Ok(pattern) => is_offline().or_else(|| beyond(Grant::Hosts(&pattern))),
            Err(why) => Some(format!("it is not a host: {why}")),
        },
        Want::Listen(port) => is_offline().or_else(|| beyond(Grant::Port(*port))),
        Want::Env(name) if is_reserved_variable(name) => Some("it would steer the script's programs".into()),
        Want::Env(name) | Want::Secret(BoundSecret { name, .. }) => beyond(Grant::Secret(name)),
    }
}

fn why_not_path(path: &Path, is_write: bool, subject: &Subject) -> Option<String> {
    if !path.exists() {
        Some("it does not exist; create it first".into())
    } else if path.starts_with(&subject.skill.folder.canonical) {
        Some("it lies in the skill's own folder".into())
    } else if protected_paths()
        .into_iter()
        .chain(places::cache().map(|cache| real(&cache)))
        .any(|ours| path.starts_with(ours))
    {
        Some("it belongs to skillbridge itself".into())
    } else if is_write && is_protected_beneath("/".as_ref(), path) {
        Some("it decides what runs outside the sandbox".into())
    } else {
        risk_of(path, is_write).map(Into::into)
    }
}
