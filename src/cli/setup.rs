//! `setup`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use skillbridge_agents::hook::Flag;
use skillbridge_agents::setup::{CoordinatorSkill, PlannedFile, Target};
use skillbridge_workers::{SKILL, SKILL_NAME};

use super::args::{Global, Grants};
use super::exit::{Outcome, SUCCESS};
use super::output::{BOLD, GOOD, Output, Stream};

#[derive(Args)]
pub(super) struct Setup {
    /// claude, claude-desktop, codex, copilot, cursor, gemini or opencode; any other name gets a generic block
    agent: String,
    /// Merge it into the agent's files, keeping all else in them
    #[arg(long)]
    write: bool,
    /// Use your own configuration, for every project, and not this project's
    #[arg(short, long)]
    global: bool,
    /// Use the machine's organisation-wide settings, from which users cannot remove the hook
    #[arg(long, conflicts_with_all = ["global", "workers"])]
    managed: bool,
    /// Also let it hand tasks to other coding agents, and give it the skill that says how
    #[arg(long)]
    workers: bool,
    /// A folder that holds skills [default: the agents' skill folders]
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
    #[command(flatten)]
    grants: Grants,
}

pub(super) fn run(args: &Setup, global: &Global, out: &mut Output) -> Outcome {
    let target = Target::new(&args.agent, args.write)?;
    let has_scripts = args.grants.enable_scripts || (args.write && wants_scripts(out));
    let folders = args
        .skill_dir
        .iter()
        .map(|folder| Flag { name: "--skill-dir", value: Some(folder.to_string_lossy().into()) });
    let given = folders.chain(global.flags()).chain(args.grants.flags()).collect();
    let flags = target.flags(given, has_scripts, &out.base);
    // Check the flags now. Otherwise a bad one would show only when the agent first meets a skill.
    if !flags.is_empty() {
        args.grants.apply(global.builder(&args.skill_dir)).build()?;
    }
    let project = (!args.global).then_some(&*out.base);
    let workers = args.workers.then_some(CoordinatorSkill { name: SKILL_NAME, text: SKILL });
    let plan =
        if args.managed { target.plan_managed(&flags) } else { target.plan(&flags, project, workers) }?;
    // Root often has a strict umask, and an agent skips settings that its user cannot read.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if args.managed {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    }

    let mut files = Vec::new();
    for file in &plan.files {
        let is_written = args.write && file.is_changed();
        if is_written {
            file.write()?;
        }
        let path = out.path(&file.path).display().to_string();
        if !out.is_json() {
            print(file, &path, args.write, out);
        }
        files.push(json!({ "path": path, "config": file.config, "written": is_written }));
    }
    if out.is_json() {
        out.json(&json!({ "ok": true, "agent": args.agent, "files": files, "notes": plan.notes }));
    } else {
        for note in plan.notes {
            out.print(Stream::Err, BOLD, "note", format_args!(": {note}"));
        }
    }
    Ok(SUCCESS)
}

fn print(file: &PlannedFile, path: &str, writes: bool, out: &mut Output) {
    if writes {
        let label = if file.is_changed() { "wrote" } else { "unchanged" };
        out.print(Stream::Out, GOOD, label, format_args!(" {path}"));
    } else {
        out.print(Stream::Out, BOLD, &format!("# {path}"), "");
        out.content(format!("{}\n\n", file.text.trim_end()).as_bytes());
    }
}

fn wants_scripts(out: &mut Output) -> bool {
    io::stdin().is_terminal()
        && !out.is_json()
        && out.confirm(
            "Let skills' scripts run, in the sandbox, with the agent's working directory as workspace?",
        )
}
