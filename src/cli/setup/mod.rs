//! `setup`.

mod agents;
mod merge;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use self::agents::{Agent, KNOWN, Part, Plan};
use super::args::{Global, Grants};
use super::output::{BOLD, GOOD, Output, Stream};
use super::{Outcome, SUCCESS};
use crate::base::files::{self, ReadError};
use crate::base::problem::Problem;
use crate::base::words::did_you_mean;
use crate::hook::Flag;
use crate::runtime::Error;
use crate::workers::SKILL;

const MAX_FILE_BYTES: u64 = 64 << 20;
const OFFER: &str = "Skills' scripts run only if policy switches them on, and then get no folder of yours. With --enable-scripts they run in the sandbox, with the agent's working directory as workspace.";

#[derive(Args)]
pub(super) struct Setup {
    /// claude, claude-desktop, codex, cursor, gemini or opencode; any other name gets a generic block
    agent: String,
    /// Merge it into the agent's files, keeping all else in them
    #[arg(long)]
    write: bool,
    /// Use your own configuration, for every project, and not this project's
    #[arg(short, long)]
    global: bool,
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
    let agent = Agent::named(&args.agent);
    if agent == Agent::Other && args.write {
        let near = did_you_mean(&args.agent, KNOWN.map(|(name, _)| name));
        let remedy =
            near.unwrap_or("leave out --write, and paste the block into its MCP configuration".into());
        return Err(Error::usage(format!("skillbridge does not know the files of `{}`", args.agent), remedy));
    }
    let has_scripts = args.grants.enable_scripts || (args.write && wants_scripts(out));
    let flags = flags(args, global, (agent, has_scripts), &out.base);
    // A flag that cannot be used would otherwise show only when the agent meets a skill.
    if !flags.is_empty() {
        args.grants.apply(global.builder(&args.skill_dir)).build()?;
    }
    let binary = own_path().and_then(|path| path.into_os_string().into_string().ok());
    let binary =
        binary.ok_or_else(|| Error::usage("this program's path is not UTF-8", "install it elsewhere"))?;
    let words: Vec<_> = flags.iter().flat_map(Flag::words).collect();
    let project = (!args.global).then_some(&*out.base);
    let parts = agent.parts(&Plan { binary: &binary, flags: &words, has_workers: args.workers, project });
    let mut parts = parts.ok_or_else(|| Error::usage("there is no home folder", "set HOME"))?;
    let skill = agent.skill_file(project).filter(|_| args.workers);
    parts.extend(skill.map(|file| Part { file, content: SKILL.into() }));

    // All are merged before any is written.
    let texts = parts.iter().map(|part| {
        let old = if args.write { read(&part.file)? } else { String::new() };
        Ok((merged(part, &old)?, old))
    });
    let texts = texts.collect::<Result<Vec<_>, Error>>()?;
    let mut files = Vec::new();
    for (Part { file, content }, (new, old)) in parts.iter().zip(&texts) {
        let is_written = args.write && new != old;
        if is_written {
            files::replace(file, new.as_bytes())
                .map_err(|error| unusable(file, &format!("cannot write it: {error}")))?;
        }
        let shown = out.path(file).display().to_string();
        if args.write && !out.is_json() {
            out.print(
                Stream::Out,
                GOOD,
                if is_written { "wrote" } else { "unchanged" },
                format_args!(" {shown}"),
            );
        } else if !out.is_json() {
            out.print(Stream::Out, BOLD, &format!("# {shown}"), "");
            out.content(format!("{}\n\n", new.trim_end()).as_bytes());
        }
        files.push(json!({ "path": shown, "config": content, "written": is_written }));
    }

    let lacks_workspace = has_scripts && flags.iter().all(|flag| flag.name != "--workspace");
    let notes = [
        Some(agent.note()),
        texts
            .iter()
            .any(|(new, old)| new != old && old.contains(&binary))
            .then_some("The flags of the earlier set-up have been replaced by these."),
        args.workers.then_some("A worker starts only with an entry in policy: `skillbridge policy suggest --worker NAME` drafts one."),
        (!has_scripts).then_some(OFFER),
        lacks_workspace.then_some(
            "It has no working directory, so scripts get no folder of yours unless you pass --workspace DIR.",
        ),
        (!args.write && agent != Agent::Other).then_some("--write merges this into those files."),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    if out.is_json() {
        out.json(&json!({ "ok": true, "agent": args.agent, "files": files, "notes": notes }));
    } else {
        notes.iter().for_each(|note| out.print(Stream::Err, BOLD, "note", format_args!(": {note}")));
    }
    Ok(SUCCESS)
}

/// The agent will start the commands elsewhere, so paths are made absolute. A workspace of `.` is meant to move with it.
fn flags(args: &Setup, global: &Global, (agent, has_scripts): (Agent, bool), here: &Path) -> Vec<Flag> {
    let folders = args
        .skill_dir
        .iter()
        .map(|folder| Flag { name: "--skill-dir", value: Some(folder.to_string_lossy().into()) });
    let mut flags: Vec<_> = folders.chain(global.flags()).chain(args.grants.flags()).collect();
    if has_scripts && !args.grants.enable_scripts {
        flags.push(Flag { name: "--enable-scripts", value: None });
    }
    let has_cwd = agent != Agent::ClaudeDesktop;
    if has_scripts && has_cwd && args.grants.workspace.is_none() {
        flags.push(Flag { name: "--workspace", value: Some(".".into()) });
    }
    let moves = |flag: &Flag| has_cwd && flag.name == "--workspace" && flag.value.as_deref() == Some(".");
    flags.into_iter().map(|flag| if moves(&flag) { flag } else { flag.within(here) }).collect()
}

/// Whole, since an agent takes a hook that it cannot find for one that agrees. A link on `PATH`
/// outlasts an upgrade, where its target may not.
fn own_path() -> Option<PathBuf> {
    let (own, folders) = (std::env::current_exe().ok()?, std::env::var_os("PATH").unwrap_or_default());
    let mut linked = std::env::split_paths(&folders)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(agents::SERVER));
    linked.find(|path| path.canonicalize().is_ok_and(|real| real == own)).or(Some(own))
}

fn wants_scripts(out: &mut Output) -> bool {
    io::stdin().is_terminal()
        && !out.is_json()
        && out.confirm(
            "Let skills' scripts run, in the sandbox, with the agent's working directory as workspace?",
        )
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
fn read(file: &Path) -> Result<String, Error> {
    match files::read(file, MAX_FILE_BYTES) {
        Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::NotFound && !file.is_symlink() => {
            Ok(String::new())
        }
        Err(error) => Err(unusable(file, &format!("cannot read it: {error}"))),
        Ok(bytes) => String::from_utf8(bytes).map_err(|_| unusable(file, "it is not UTF-8")),
    }
}

fn merged(Part { file, content }: &Part, old: &str) -> Result<String, Error> {
    // A whole file, of which the user's own version is kept.
    if let Some(text) = content.as_str() {
        return Ok(if old.is_empty() { text } else { old }.into());
    }
    let merge =
        if file.extension().is_some_and(|extension| extension == "toml") { merge::toml } else { merge::json };
    merge(old, &content.as_object().cloned().unwrap_or_default()).map_err(|why| unusable(file, &why))
}

fn unusable(file: &Path, why: &str) -> Error {
    let remedy = "mend the file; or leave out --write, and paste the block in yourself";
    Error::Usage(Problem::new("setup.cannot_merge", why, remedy).at(file))
}
