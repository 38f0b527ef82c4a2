//! What a guarded agent is given: its profile, the operator's flags, and the entries under `guard`.

use std::path::PathBuf;

use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Limits;

use super::{TaskRequest, Worker, worker_name};
use crate::document::{Document, SkillEntry};
use crate::host::HostPattern;
use crate::origin::{Origin, Sourced};
use crate::rank::LayerRank;
use crate::{Grants, PolicyEngine, SkillPolicy};

const MAX_PROCESSES: u64 = 4096;

/// What `guard` asks for beyond a task's folder. Every ceiling binds it.
#[derive(Clone, Debug, Default)]
pub struct GuardRequest {
    /// A policy whose entries under `guard` are the agent's built-in profile.
    pub profile: String,
    /// The hosts that the user has allowed for this run.
    pub hosts: Vec<String>,
    /// The protected files that the user has allowed for this run.
    pub files: Vec<PathBuf>,
}

impl PolicyEngine {
    pub(super) fn resolve_guard(
        &self,
        name: &str,
        task: &TaskRequest,
        request: &GuardRequest,
        logs: Vec<PathBuf>,
    ) -> Result<(Worker, Grants), Problem> {
        let name = worker_name(name);
        let profile = Document::parse(
            request.profile.as_bytes(),
            format!("profile of {name}").as_ref(),
            "/".as_ref(),
            true,
        )?;
        let approved = self.layers().filter(|layer| layer.may_loosen());
        let written =
            approved.flat_map(|layer| layer.document.guards.iter().map(|entry| (entry, layer.rank())));
        let entries: Vec<_> = (written.filter(|(entry, _)| entry.name == name || entry.name == "*"))
            .chain(profile.guards.iter().map(|entry| (entry, LayerRank::LOWEST)))
            .collect();

        let origin = Origin::Flag { flag: "allow" };
        let hosts = request
            .hosts
            .iter()
            .map(|host| HostPattern::parse(Sourced { value: host.clone(), origin: origin.clone() }));
        let allowed =
            SkillEntry { hosts: hosts.collect::<Result<_, _>>()?, ..SkillEntry::empty(origin.clone()) };
        let of_flags = SkillPolicy::new(self, None);
        let flags = of_flags.granting_entries().flat_map(|(entry, rank)| [(entry, rank), (&allowed, rank)]);
        let grants = Grants::of(
            self,
            entries.iter().map(|(entry, rank)| (&entry.grants, *rank)).chain(flags),
            logs.clone(),
        )?;

        let mut places = Vec::new();
        for grant in entries.iter().flat_map(|(entry, _)| &entry.config.paths) {
            places.push((grant.path.iter().skip(1).collect(), grant.resolve()?.canonical));
        }
        let unprotected =
            entries.iter().flat_map(|(entry, _)| &entry.unprotect.paths).map(|grant| &grant.path);
        let worker = Worker {
            config: Grants::of(self, entries.iter().map(|(entry, rank)| (&entry.config, *rank)), logs)?,
            unprotected: unprotected
                .chain(&request.files)
                .filter(|file| file.starts_with(&task.folder))
                .cloned()
                .collect(),
            workspace: Some(task.folder.clone()),
            task_request: Some(task.clone()),
            name,
            places,
        };
        Ok((worker, grants))
    }

    /// The built-in limits are meant for one script, so only those that a layer sets bind a whole session.
    pub(super) fn limits_of_guard(&self, mut limits: Limits) -> Limits {
        let settings = &self.settings;
        for (limit, setting, default) in [
            (&mut limits.memory_bytes, &settings.memory_mb, u64::MAX),
            (&mut limits.file_bytes, &settings.max_file_mb, u64::MAX),
            (&mut limits.disk_bytes, &settings.max_disk_mb, u64::MAX),
            (&mut limits.processes, &settings.max_processes, MAX_PROCESSES),
        ] {
            if matches!(setting.origin, Origin::BuiltIn(_)) {
                *limit = default;
            }
        }
        limits
    }
}
