//! The commands that work differently inside a guard, where the gate is outside.

use std::ffi::OsString;

use skillbridge_guard::inside::{RUN_FLAG, Request, is_inside};
use skillbridge_runtime::{Error, relay};

use crate::cli::commands::Command;
use crate::cli::exit::{FAILURE, NOT_RUN, SUCCESS, USAGE};
use crate::cli::output::{BOLD, Output, Stream};

/// Runs the script that a stand-in names, if that is what the arguments ask for.
pub(in crate::cli) fn as_stand_in(arguments: &[OsString]) -> Option<u8> {
    let words = arguments.get(2..).filter(|_| arguments.get(1).is_some_and(|first| first == RUN_FLAG))?;
    let (out, words) =
        (&mut Output::new(false, false), words.iter().map(|word| word.to_str().map(String::from)));
    Some(match words.collect::<Option<Vec<_>>>() {
        Some(words) => send(&Request::of_stand_in(words.into_iter()), out),
        None => refuse(
            &Error::usage("an argument is not UTF-8", "pass such data in a file of the workspace"),
            out,
        ),
    })
}

/// The exit code, if this is inside a guard and the command has been dealt with.
pub(in crate::cli) fn take_over(command: &Command, out: &mut Output) -> Option<u8> {
    Some(match Some(command).filter(|_| is_inside())? {
        Command::Run(run) => {
            if run.grants.flags().iter().any(|flag| flag.name != "--enable-scripts") {
                out.print(
                    Stream::Err,
                    BOLD,
                    "skillbridge",
                    ": inside a guard a script has its skill's grants, and flags add none",
                );
            }
            let ((skill, script), args) = (run.target.words(), run.args.words().cloned().collect());
            send(&Request { skill, script, args, folder: out.base.clone(), is_collected: out.is_json() }, out)
        }
        Command::Mcp(_) => relay().map_or(FAILURE, |()| SUCCESS),
        // The guard has decided on every skill already, and binds every command.
        Command::Hook(_) => {
            std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).map_or(FAILURE, |_| SUCCESS)
        }
        Command::Guard(_) | Command::Sandbox(_) => refuse(
            &Error::usage("this is inside a guard, and sandboxes do not nest", "run the command as it is"),
            out,
        ),
        _ => return None,
    })
}

fn refuse(error: &Error, out: &mut Output) -> u8 {
    out.error(error, serde_json::Map::new());
    if matches!(error, Error::Usage(_)) { USAGE } else { NOT_RUN }
}

fn send(request: &Request, out: &mut Output) -> u8 {
    let ending = match request.send() {
        Ok(ending) => ending,
        Err(error) => return refuse(&error, out),
    };
    if out.is_json() {
        out.json(&ending.result);
    } else {
        ending
            .notes
            .iter()
            .for_each(|note| out.print(Stream::Err, BOLD, "skillbridge", format_args!(": {note}")));
    }
    ending.status
}
