//! `doctor`: tries what a run needs, for real.

use serde::Serialize;
use serde_json::json;
use skillbridge_agents::headless::{PROGRAMS, Program};
use skillbridge_agents::inventory::{self, Holds, Place};
use skillbridge_base::sandbox::Tier;
use skillbridge_base::words::count;
use skillbridge_gate::{SandboxError, SandboxStarter, audit};
use skillbridge_runtime::{Error, Runtime, Toolchain};
use skillbridge_skill::{Root, command_files, discover};

use super::args::{Doctor, Global};
use super::exit::{FAILURE, Outcome, SUCCESS, USAGE};
use super::guarantees;
use super::output::{BAD, GOOD, Output, Stream, WARNING};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

impl Check {
    fn ok(name: &'static str, message: String) -> Self {
        Self { name, status: Status::Ok, message, remedy: None }
    }

    fn warning(name: &'static str, message: String, remedy: &str) -> Self {
        Self { name, status: Status::Warning, message, remedy: Some(remedy.into()) }
    }

    fn failed(name: &'static str, error: &Error) -> Self {
        Self { status: Status::Failed, ..Self::warning(name, error.to_string(), error.remedy()) }
    }
}

#[derive(Serialize)]
struct SkillFolder {
    path: String,
    agents: String,
    skills: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Agent {
    name: &'static str,
    /// If it is installed.
    path: Option<String>,
    /// Its name under `workers`.
    worker: &'static str,
    in_policy: bool,
}

/// `commands` are the names of all commands, for the JSON.
pub(super) fn run(args: &Doctor, commands: &[String], global: &Global, out: &mut Output) -> Outcome {
    let sandbox = SandboxStarter::default().with_environment()?;
    let probes = Tier::ALL.map(|tier| (tier, sandbox.probe(tier)));
    let chosen = sandbox.known_tier().unwrap_or(Tier::STRONGEST);
    let tier_check = |(tier, probe): &(Tier, Result<(), SandboxError>)| match probe {
        Ok(()) if *tier == chosen => Check::ok(
            "sandbox",
            format!(
                "`{}` works, and scripts run in it (Landlock ABI {})",
                tier.name(),
                sandbox.landlock_abi()
            ),
        ),
        Ok(()) => Check::ok("sandbox", format!("`{}` works", tier.name())),
        Err(error) => Check {
            status: if *tier == chosen { Status::Failed } else { Status::Warning },
            ..Check::warning("sandbox", format!("`{}` does not work: {error}", tier.name()), error.remedy())
        },
    };
    let mut checks = Vec::from(probes.each_ref().map(tier_check));
    let works = probes.iter().any(|(tier, probe)| *tier == chosen && probe.is_ok());

    let runtime = global.builder(&args.paths).build();
    match &runtime {
        Err(error) => checks.push(Check::failed("policy", error)),
        Ok(runtime) => checks.extend(check_runtime(runtime, chosen, out)),
    }

    let Toolchain { python, node, .. } = Toolchain::find();
    checks.extend([("python", python), ("node", node)].map(|(name, found)| match found {
        Some(interpreter) => Check::ok(name, interpreter.program.display().to_string()),
        None => Check::warning(name, "not found".into(), "install it if your skills have such scripts"),
    }));

    let mut gaps = Vec::new();
    let places = inventory::places(&out.base, &mut gaps);
    checks.extend(gaps.iter().map(|gap| Check::warning("skills", gap.to_string(), &gap.remedy)));

    let ok = checks.iter().all(|check| check.status != Status::Failed);
    let (folders, agents) = (skill_folders(&places, out), agents(runtime.as_ref().ok()));
    if out.is_json() {
        out.json(&json!({
            "ok": ok,
            // The name under which scripts written for SkillBridge know this command.
            "package": "agent-skill-bridge",
            "name": env!("CARGO_PKG_NAME"),
            "version": env!("CARGO_PKG_VERSION"),
            "commands": commands,
            "sandbox": works.then(|| json!({ "tier": chosen, "landlockAbi": sandbox.landlock_abi() })),
            "guarantees": guarantees::table(sandbox.landlock_abi()),
            "checks": checks,
            "skillFolders": folders,
            "agents": agents,
        }));
    } else {
        print(&checks, sandbox.landlock_abi(), &folders, out);
        print_agents(&agents, out);
    }
    Ok(match runtime {
        Err(Error::Policy(_)) => USAGE,
        _ if ok => SUCCESS,
        _ => FAILURE,
    })
}

/// Checks the policy and the audit logs, for a machine whose scripts run in `tier`.
fn check_runtime(runtime: &Runtime, tier: Tier, out: &Output) -> Vec<Check> {
    let mut checks = Vec::new();
    if !runtime.accepts_tier(tier) {
        let message = "`sandbox.require` is `namespaces`, so no native script can run here".into();
        let warning = Check::warning("policy", message, "allow namespaces, or require `landlock`");
        checks.push(Check { status: Status::Failed, ..warning });
    }
    let mut layers = vec!["built-in defaults".to_owned()];
    for (folder, approved) in runtime.layers() {
        let status = if approved { "approved" } else { "not approved" };
        layers.push(format!("{} ({status})", out.path(&folder).display()));
    }
    checks.push(Check::ok("policy", layers.join(", ")));
    match runtime.health() {
        Ok(()) => checks.extend(runtime.logs().iter().map(|log| match audit::append(log, &[]) {
            Ok(()) => Check::ok("audit", log.path.display().to_string()),
            Err(problem) => Check::warning("audit", problem.message, &problem.remedy),
        })),
        Err(error) => checks.push(Check::failed("audit", &error)),
    }
    for notice in runtime.notices() {
        checks.push(Check::warning("policy", notice.to_string(), &notice.remedy));
    }
    checks
}

/// Looks for each agent's program, without starting any.
fn agents(runtime: Option<&Runtime>) -> Vec<Agent> {
    let describe = |program: &Program| Agent {
        name: program.name,
        path: program.location().ok().map(|path| path.to_string_lossy().into()),
        in_policy: runtime.is_some_and(|runtime| runtime.has_worker(program.command)),
        worker: program.command,
    };
    PROGRAMS.map(describe).into()
}

fn print_agents(agents: &[Agent], out: &mut Output) {
    out.line("");
    out.line("Agents, for `skillbridge test`, beside the built-in `mock` and `gateway`:");
    for Agent { name, path, in_policy, worker } in agents {
        let lack = if *in_policy || path.is_none() {
            String::new()
        } else {
            format!("; policy has no `workers.{worker}`")
        };
        out.line(format_args!("  {name:11}  {}{lack}", path.as_deref().unwrap_or("not installed")));
    }
}

fn skill_folders(places: &[Place], out: &Output) -> Vec<SkillFolder> {
    let mut folders: Vec<SkillFolder> = Vec::new();
    for Place { agent, path: folder, holds, .. } in places {
        let path = out.path(folder).display().to_string();
        if let Some(listed) = folders.iter_mut().find(|listed| listed.path == path) {
            listed.agents += &format!(", {}", agent.title);
            continue;
        }
        let skills = match holds {
            Holds::Commands => command_files(folder).count(),
            _ => discover(&Vec::from_iter(Root::open(folder)), &mut Vec::new()).len(),
        };
        folders.push(SkillFolder { path, agents: agent.title.into(), skills });
    }
    folders
}

fn print(checks: &[Check], landlock_abi: u32, folders: &[SkillFolder], out: &mut Output) {
    out.line(concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION")));
    for check in checks {
        let (style, label) = match check.status {
            Status::Ok => (GOOD, "ok      "),
            Status::Warning => (WARNING, "warning "),
            Status::Failed => (BAD, "failed  "),
        };
        out.print(Stream::Out, style, label, format_args!("{}: {}", check.name, check.message));
        if let Some(remedy) = &check.remedy {
            out.line(format_args!("        remedy: {remedy}"));
        }
    }
    out.line("");
    guarantees::print(landlock_abi, out);
    out.line("");
    out.line(if folders.is_empty() {
        "No agent has a skill folder here or in your home."
    } else {
        "Agents' skill folders, which `skillbridge inventory` looks into:"
    });
    for folder in folders {
        out.line(format_args!("  {}  {} ({})", folder.path, count(folder.skills, "skill"), folder.agents));
    }
}
