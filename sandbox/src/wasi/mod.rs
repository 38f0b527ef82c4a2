//! The `wasi` tier.
//!
//! The module is compiled and run in a launcher process. Ending that process stops a guest that
//! loops, sleeps or waits on a FIFO, and a module that takes for ever to compile.
//!
//! Where the `landlock` tier works, that process is confined and supervised as a native program is, which is what
//! guards a workspace. Anywhere else the module is refused the folders that a user named.

#[cfg(feature = "wasi")]
mod guest;

use std::io::{BufRead, BufReader, PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Step};
use crate::io::{CANCEL_POLL, CANCELLED, Collector};
use crate::{Access, Exit, Io, Outcome, Profile, Refusal, RunDir, Stream};

const LAUNCHER_ARG: &str = concat!("--wasi-launcher-", env!("CARGO_PKG_VERSION"));

// The launcher's exit code is the guest's, which wasmtime keeps below 126, or one of these.
const TRAPPED: i32 = 200;
const TIMED_OUT: i32 = 201;
/// The guest failed after it was refused memory.
const OUT_OF_MEMORY: i32 = 202;
/// A trap is reported as the signal with which a native program aborts.
const SIGABRT: i32 = 6;

/// The first line of the launcher's input. The first line of its output is a `Result<(), Error>`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Plan {
    profile: Profile,
    preopens: Vec<Preopen>,
    run_dir: PathBuf,
    /// The path at which the launcher opens the module's input. Its own input tells it whether the caller is
    /// alive.
    stdin: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Preopen {
    host: PathBuf,
    guest: PathBuf,
    writable: bool,
}

pub(crate) fn launch_if_asked() {
    #[cfg(feature = "wasi")]
    if std::env::args_os().nth(1).is_some_and(|arg| arg == LAUNCHER_ARG) {
        guest::launch();
    }
}

/// A module whose `_start` does nothing.
pub(crate) fn write_probe(dir: &RunDir) -> Result<PathBuf, Error> {
    const MODULE: &[u8] =
        b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x0a\x01\x06_start\0\0\x0a\x04\x01\x02\0\x0b";
    let path = dir.scratch().join("probe.wasm");
    std::fs::create_dir_all(dir.scratch())
        .and_then(|()| std::fs::write(&path, MODULE))
        .step("write the probe")
        .map(|()| path)
}

/// Runs the module in this process, which has been confined, and returns the code to exit with.
#[cfg(target_os = "linux")]
pub(crate) fn run_here(profile: &Profile, scratch: &Path) -> Result<i32, Error> {
    let preopens = preopens(profile, scratch)?;
    let plan = Plan {
        profile: profile.clone(),
        preopens,
        run_dir: PathBuf::new(),
        stdin: Some("/dev/stdin".into()),
    };
    #[cfg(feature = "wasi")]
    return guest::run_confined(plan);
    #[cfg(not(feature = "wasi"))]
    Err(plan).map_err(|_| Error::NoWasi)
}

/// Turns the exit code of the module's process into what happened to the module.
pub(crate) fn interpret(mut outcome: Outcome) -> Outcome {
    if outcome.exit == Exit::Code(OUT_OF_MEMORY) {
        outcome.refusals.push(Refusal::Memory);
    }
    outcome.exit = match outcome.exit {
        Exit::Code(OUT_OF_MEMORY | TRAPPED) => Exit::Signal(SIGABRT),
        exit => exit,
    };
    outcome
}

pub(crate) fn run_unsupervised(
    launcher: &Path,
    profile: &Profile,
    dir: &RunDir,
    io: Io,
) -> Result<Outcome, Error> {
    if let Some(path) = profile.grants.keys().find(|path| profile.named_as(path).is_some()) {
        return Err(Error::CannotGuard(path.clone()));
    }
    let mut command = Command::new(launcher);
    let plan = Plan {
        profile: profile.clone(),
        preopens: preopens(profile, &dir.scratch())?,
        run_dir: dir.path().into(),
        stdin: io.stdin.as_ref().and_then(|pipe| hand_down(pipe, &mut command)),
    };
    command.arg(LAUNCHER_ARG).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn().step(format_args!("start the launcher {}", launcher.display()))?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    // The launcher ends when this input does, so it stays open to the last.
    let ((mut lifeline, stdout), stderr) = pipes.ok_or("it has no pipes").step("start the launcher")?;

    let mut stdout = BufReader::new(stdout);
    let mut first_line = String::new();
    let line = serde_json::to_string(&plan).map_err(std::io::Error::from);
    let sent =
        line.and_then(|line| writeln!(lifeline, "{line}")).and_then(|()| stdout.read_line(&mut first_line));
    let mut collector = Collector::new(io.output, profile.limits.output_bytes);
    let mut lifeline = Some(lifeline);
    if sent.is_ok() {
        let mut heed =
            || _ = lifeline.take_if(|_| io.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)));
        collect(
            [(Stream::Out, Box::new(stdout)), (Stream::Err, Box::new(stderr))],
            &mut collector,
            &mut heed,
        );
    }
    let is_cancelled = lifeline.take().is_none();
    let status = child.wait().step("wait for the launcher")?;
    sent.step("send the plan to the launcher")?;

    if is_cancelled {
        return Ok(collector.finish(CANCELLED, Vec::new()));
    }
    if status.code() == Some(TIMED_OUT) {
        return Ok(collector.finish(Exit::TimedOut, Vec::new()));
    }
    serde_json::from_str::<Result<(), Error>>(&first_line).step("read the launcher's answer")??;
    Ok(match status.code() {
        Some(code) => interpret(collector.finish(Exit::Code(code), Vec::new())),
        #[cfg(unix)]
        None => collector.finish(
            Exit::Signal(std::os::unix::process::ExitStatusExt::signal(&status).unwrap_or(SIGABRT)),
            Vec::new(),
        ),
        #[cfg(not(unix))]
        None => collector.finish(Exit::Signal(SIGABRT), Vec::new()),
    })
}

/// Keeps a pipe open in the command's process, and gives its path there.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "std can pass on no descriptor but the first three")]
fn hand_down(pipe: &PipeReader, command: &mut Command) -> Option<PathBuf> {
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    let fd = pipe.as_raw_fd();
    let keep_open = move || {
        // SAFETY: this call takes no pointer, and the caller holds `fd` open until the process has started.
        let result = unsafe { libc::fcntl(fd, libc::F_SETFD, 0) };
        if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    };
    // SAFETY: between fork and exec the closure makes one system call, and does not allocate.
    unsafe { command.pre_exec(keep_open) };
    Some(format!("/proc/self/fd/{fd}").into())
}

#[cfg(not(target_os = "linux"))]
fn hand_down(_: &PipeReader, _: &mut Command) -> Option<PathBuf> {
    None
}

fn collect(
    sources: [(Stream, Box<dyn Read + Send>); 2],
    collector: &mut Collector,
    meanwhile: &mut dyn FnMut(),
) {
    let (sender, receiver) = mpsc::sync_channel(4);
    thread::scope(|scope| {
        for ((stream, mut source), sender) in sources.into_iter().zip([sender.clone(), sender]) {
            scope.spawn(move || {
                let mut buffer = vec![0; 64 << 10];
                while let Some(bytes) = source.read(&mut buffer).ok().and_then(|read| buffer.get(..read)) {
                    if bytes.is_empty() || sender.send((stream, bytes.to_vec())).is_err() {
                        break;
                    }
                }
            });
        }
        loop {
            match receiver.recv_timeout(CANCEL_POLL) {
                Ok((stream, bytes)) => _ = collector.add(stream, &bytes),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
            meanwhile();
        }
    });
}

/// Each granted folder under its own path and the paths of its links, and the first folder as `.`.
fn preopens(profile: &Profile, scratch: &Path) -> Result<Vec<Preopen>, Error> {
    let mut preopens = vec![Preopen { host: scratch.into(), guest: scratch.into(), writable: true }];
    // Within another grant, the supervisor decides.
    let adds_something = |path: &Path, grant: &crate::Grant| {
        grant.copy.is_some()
            || grant.access > path.parent().map_or(Access::None, |above| profile.access(above))
    };
    for (path, grant) in profile.grants.iter().filter(|(path, grant)| adds_something(path, grant)) {
        let host = grant.copy.as_ref().unwrap_or(path);
        if !host.is_dir() {
            return Err(Error::CannotGrant {
                path: path.clone(),
                why: "WASI can be given only folders".into(),
            });
        }
        let names = [path].into_iter().chain(&grant.copy);
        preopens.extend(names.map(|name| Preopen {
            host: host.clone(),
            guest: name.clone(),
            writable: grant.access == Access::Write,
        }));
    }
    let aliases =
        profile.links.iter().filter_map(|link| Some((link.path.clone(), link.path.canonicalize().ok()?)));
    for (guest, target) in aliases.chain([(".".into(), profile.cwd.clone())]) {
        let within =
            preopens.iter().filter_map(|preopen| Some((preopen, target.strip_prefix(&preopen.guest).ok()?)));
        let deepest = within.min_by_key(|(_, rest)| rest.components().count());
        let alias = deepest.map(|(preopen, rest)| Preopen {
            host: preopen.host.join(rest),
            guest,
            writable: preopen.writable,
        });
        preopens.extend(alias.filter(|alias| alias.host.is_dir()));
    }
    // Modules written by hand take descriptor 3 for the working directory.
    preopens.sort_by_key(|preopen| preopen.guest.is_absolute());
    Ok(preopens)
}
