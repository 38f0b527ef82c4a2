//! `hook`. An agent goes ahead when a hook crashes or is slow, so every way of failing ends in the
//! one exit that blocks.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use clap::Args;
use skillbridge_agents::hook::{self, Agent};

use super::args::{Global, Grants};
use super::exit::{Outcome, SUCCESS};
use super::output::{BAD, Output, Stream};

/// Shorter than the timeout that `setup` gives the hook, so that the agent gets a denial first.
const DEADLINE: Duration = Duration::from_secs(25);
const MAX_INPUT_BYTES: u64 = 64 << 20;
/// With text on standard error, every agent takes this for a denial.
const BLOCK: u8 = 2;

#[derive(Args)]
pub(super) struct Hook {
    /// The agent whose hook this is
    agent: Agent,
    /// A further folder in which the agent finds skills by name
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
    #[command(flatten)]
    grants: Grants,
}

pub(super) fn run(args: &Hook, global: &Global, out: &mut Output) -> Outcome {
    let hook = hook::Hook {
        agent: args.agent,
        builder: args.grants.apply(global.builder([])).surface("hook"),
        flags: [global.flags(), args.grants.flags()].concat(),
        skill_dirs: args.skill_dir.clone(),
    };
    let (sender, receiver) = mpsc::channel();
    let work = move || {
        let mut input = Vec::new();
        let read = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input);
        sender.send(
            read.map_err(|error| format!("cannot read its input: {error}")).and_then(|_| hook.answer(&input)),
        )
    };
    // If the thread does not start, or panics, the channel closes and the call is denied.
    let _ = std::thread::Builder::new().stack_size(64 << 20).spawn(work);
    let answer = receiver.recv_timeout(DEADLINE).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(format!("it took longer than {} s", DEADLINE.as_secs())),
        mpsc::RecvTimeoutError::Disconnected => Err("it failed; report this as a bug".into()),
    });
    let written = answer.and_then(|answer| {
        if let Some(answer) = &answer {
            out.json(answer);
        }
        if out.is_open(Stream::Out) { Ok(()) } else { Err("cannot write its answer".into()) }
    });
    match written {
        Ok(()) => Ok(SUCCESS),
        Err(why) => {
            out.print(
                Stream::Err,
                BAD,
                "skillbridge",
                format_args!(": denied, since the hook could not decide: {why}"),
            );
            Ok(BLOCK)
        }
    }
}
