//! Runs a skill's script beside the agent, when a program inside asks for it.

use std::io::{self, Read};
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};
use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_base::words::excerpt;
use skillbridge_runtime::{
    ASK_THE_USER, Cancel, Error, Hint, RunOptions, RunResult, Runtime, RuntimeBuilder, SkillServer, Stream,
    Streams,
};
use tokio::sync::Semaphore;

use crate::protocol::{self, ENDING, ERROR_OUTPUT, Ending, OUTPUT, Request};
use crate::skills::{Admitted, Shown};
use crate::stand_in::Language;
use crate::summary::Tally;

/// The most scripts and MCP connections at a time.
const MAX_CLIENTS: u32 = 16;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the end of a session waits for its scripts to be killed and recorded.
const PATIENCE: Duration = Duration::from_secs(3);
/// The exit codes of `run`.
const TIMED_OUT: u8 = 124;
const NOT_RUN: u8 = 126;

pub(crate) struct Scripts {
    builder: RuntimeBuilder,
    /// Most sessions need none, so it is built at the first use.
    runtime: OnceLock<Runtime>,
    shown: Arc<Shown>,
    workspace: PathBuf,
    serve_mcp: SkillServer,
    places: Semaphore,
    running: Mutex<Vec<Arc<Cancel>>>,
    pub(crate) tally: Mutex<Tally>,
}

impl Scripts {
    pub(crate) fn new(
        builder: RuntimeBuilder,
        shown: Arc<Shown>,
        workspace: PathBuf,

        serve_mcp: SkillServer,
    ) -> Self {
        let (runtime, running, tally) = Default::default();
        Self {
            builder,
            runtime,
            shown,
            workspace,

            serve_mcp,
            places: Semaphore::new(MAX_CLIENTS as usize),
            running,
            tally,
        }
    }

    fn runtime(&self) -> Result<&Runtime, Error> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        self.builder.clone().build().map(|runtime| self.runtime.get_or_init(|| runtime))
    }

    pub(crate) fn stand_in(&self, file: &Path, command: &[String]) -> Option<String> {
        let (skill, rest) = self.shown.holder_of(file)?;
        let language = Language::running(file, command);
        if language.is_some() || rest == Path::new("SKILL.md") {
            lock(&self.tally).skills.insert(skill.name.clone());
        }
        let language = language
            .filter(|_| self.runtime().map_or(true, |runtime| runtime.has_own_grants(&skill.alias)))?;
        Some(language.program(std::env::current_exe().ok()?.to_str()?, skill.real.join(rest).to_str()?))
    }

    pub(crate) fn serve(&self, client: TcpStream) {
        let place = self.places.try_acquire();
        let mut first = [0];
        let _ = client.set_nodelay(true).and(client.set_read_timeout(Some(REQUEST_TIMEOUT)));
        if place.is_ok() && client.peek(&mut first).is_ok() && first == *b"{" {
            if let (Ok(runtime), Ok(())) = (self.runtime(), client.set_read_timeout(None)) {
                (self.serve_mcp)(runtime.clone(), client);
            }
            return;
        }
        let result = match &place {
            Ok(_) => protocol::receive_request(Until(&client, Instant::now() + REQUEST_TIMEOUT))
                .map_err(|error| {
                    refusal(
                        format!("the request is malformed: {}", excerpt(&error.to_string())),
                        "use `skillbridge run`",
                    )
                })
                .and_then(|request| self.run(&request, &client)),
            Err(_) => {
                Err(refusal(format!("{MAX_CLIENTS} scripts are running already"), "wait for one to end"))
            }
        };
        // Nobody is left to tell of a failure.
        let _ = client.set_write_timeout(Some(REQUEST_TIMEOUT));
        let _ = protocol::send(&client, ENDING, json!(ending(result)).to_string().as_bytes());
        // Closing with unread input would reset the connection, and the ending could be lost.
        let _ = client
            .shutdown(Shutdown::Write)
            .and_then(|()| io::copy(&mut Until(&client, Instant::now() + PATIENCE), &mut io::sink()));
        let _ = client.shutdown(Shutdown::Both);
    }

    /// The skill and the script of a request, if the agent was shown them.
    fn find(&self, Request { skill, script, .. }: &Request) -> Result<(&Admitted, String), Error> {
        let found = match skill {
            None => self.shown.holder_of(script),
            Some(name) => {
                let state = self.runtime()?.state();
                let alias = &state.find(name)?.0.skill.ids.alias;
                self.shown.admitted.iter().find(|skill| skill.alias == *alias).map(|skill| (skill, &**script))
            }
        };
        let missing = || {
            refusal(
                format!("{} is no script of an admitted skill", excerpt(&script.to_string_lossy())),
                "name one that is",
            )
        };
        found.map(|(skill, script)| (skill, script.to_string_lossy().into())).ok_or_else(missing)
    }

    /// Where the script starts. That is the agent's folder only if it lies in the workspace or the skill.
    fn folder(&self, skill: &Admitted, asked: &Path) -> PathBuf {
        let in_skill = self.shown.holder_of(asked).filter(|(holder, _)| holder.alias == skill.alias);
        let found = in_skill.map_or(asked.into(), |(_, rest)| skill.real.join(rest)).canonicalize().ok();
        found
            .filter(|found| found.starts_with(&self.workspace) || found.starts_with(&skill.real))
            .unwrap_or(self.workspace.clone())
    }

    fn run(&self, request: &Request, client: &TcpStream) -> Result<RunResult, Error> {
        let ((skill, script), cancel) = (self.find(request)?, Arc::new(Cancel::new()));
        let listen = || {
            let ((stdin, input), from, watched) = (io::pipe()?, client.try_clone()?, client.try_clone()?);
            from.set_read_timeout(None)?;
            let (at_end, at_reset) = (cancel.clone(), cancel.clone());
            std::thread::Builder::new().spawn(move || {
                protocol::receive_input(from, input);
                at_end.cancel();
            })?;
            // The other thread may be waiting for a script that reads no input.
            std::thread::Builder::new().spawn(move || {
                let _ = retry_on_intr(|| poll(&mut [PollFd::new(&watched, PollFlags::empty())], None));
                at_reset.cancel();
            })?;
            io::Result::Ok((stdin.try_clone()?, stdin))
        };
        let (unread, stdin) =
            listen().map_err(|error| refusal(format!("cannot pass the input on: {error}"), "try again"))?;

        let options = RunOptions::new()
            .args(&request.args)
            .starting_in(self.folder(skill, &request.folder))
            .cancel(&cancel);
        let mut relay = |stream, bytes: &[u8]| {
            protocol::send(client, if stream == Stream::Out { OUTPUT } else { ERROR_OUTPUT }, bytes).is_ok()
        };
        let streams = Streams { stdin: Some(stdin), output: (!request.is_collected).then_some(&mut relay) };
        let mut gate = self.runtime()?.request();
        lock(&self.running).push(cancel.clone());
        if self.places.is_closed() {
            cancel.cancel();
        }
        let mut result = gate.stream_script(&skill.alias, &script, options, Some(streams));
        if let Some(result) =
            result.as_mut().ok().filter(|_| ioctl_fionread(&unread).is_ok_and(|bytes| bytes > 0))
        {
            let hint = "what the script did not read of its input is gone; in a loop that reads lines, add `</dev/null`";
            result.hints.push(Hint::unsaved("input", hint.into()));
        }
        lock(&self.tally).add_script(&skill.name, &result);
        lock(&self.running).retain(|other| !Arc::ptr_eq(other, &cancel));
        // Output is collected all the same where policy limits it.
        if let Some(result) = result.as_ref().ok().filter(|_| !request.is_collected) {
            relay(Stream::Out, &result.stdout);
            relay(Stream::Err, &result.stderr);
        }
        result
    }

    /// Kills the scripts that are still running, and starts no other.
    pub(crate) fn end(&self) {
        self.places.close();
        lock(&self.running).iter().for_each(|cancel| cancel.cancel());
        let started = Instant::now();
        while !lock(&self.running).is_empty() && started.elapsed() < PATIENCE {
            std::thread::sleep(PATIENCE / 300);
        }
    }
}

fn refusal(message: String, remedy: &str) -> Error {
    Error::Start(Problem::new("guard.bad_request", message, remedy))
}

fn ending(result: Result<RunResult, Error>) -> Ending {
    let result = match result {
        Ok(result) => result,
        Err(error) => {
            let (message, remedy) = error.for_models();
            let remedy = if matches!(error, Error::Denied(_)) { ASK_THE_USER } else { remedy };
            let result = json!({ "ok": false, "error": message, "code": error.code(), "remedy": remedy });
            return Ending {
                status: NOT_RUN,
                notes: vec![format!("{message} [{}]. {remedy}", error.code())],
                result,
            };
        }
    };
    let denials = result
        .denials
        .iter()
        .map(|denial| format!("{} {} was refused. {ASK_THE_USER}", denial.kind, denial.target));
    let hints = result.hints.iter().map(|hint| format!("{}: {}", hint.target, hint.hint));
    let status = match result.shell_status() {
        None => TIMED_OUT,
        Some(0) if result.truncated => 1,
        Some(code) => u8::try_from(code).unwrap_or(1),
    };
    Ending { status, notes: denials.chain(hints).collect(), result: json!(result) }
}

/// Reads from a connection until a deadline, however slowly the bytes come.
struct Until<'a>(&'a TcpStream, Instant);

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.1.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        self.0.set_read_timeout(Some(left))?;
        self.0.read(buffer)
    }
}
