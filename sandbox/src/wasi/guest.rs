//! The launcher's side of the `wasi` tier: wasmtime.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use wasmtime::{Config, Engine, Linker, Module, ResourceLimiter, Store, TypedFunc};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

use super::{OUT_OF_MEMORY, Plan, Preopen, TIMED_OUT, TRAPPED};
use crate::error::{Error, Step};
use crate::run_dir;

/// Names the folder of a launcher that has nothing left to do but remove it.
const CLEAN_UP: &str = "SKILLBRIDGE_FINISHED_RUN";
/// Room for wasmtime's own 512 KiB of guest stack, and for the compiler.
const STACK_BYTES: usize = 16 << 20;

pub(super) fn launch() -> ! {
    if let Some(run_dir) = std::env::var_os(CLEAN_UP) {
        std::process::exit(i32::from(run_dir::remove(run_dir.as_ref()).is_err()));
    }
    let mut line = String::new();
    let Some(plan) =
        io::stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str::<Plan>(&line).ok())
    else {
        std::process::exit(1)
    };
    let (run_dir, timeout) = (plan.run_dir.clone(), plan.profile.limits.timeout);
    let (ended, first_to_end) = mpsc::channel();
    let caller_gone = ended.clone();
    thread::spawn(move || io::stdin().read(&mut [0]).map(|_| caller_gone.send(None)));
    if thread::Builder::new().stack_size(STACK_BYTES).spawn(move || ended.send(Some(run(&plan)))).is_err() {
        std::process::exit(1);
    }
    let code = first_to_end.recv_timeout(timeout).unwrap_or(Some(TIMED_OUT));
    if code.is_none() || has_hung_up() {
        clean_up_alone(&run_dir);
    }
    std::process::exit(code.unwrap_or(TIMED_OUT))
}

/// Whether the caller has closed a pipe. A run that ends on a failed write can be quicker than the
/// thread that waits for the caller to go.
#[cfg(target_os = "linux")]
fn has_hung_up() -> bool {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let (out, err) = (io::stdout(), io::stderr());
    let mut pipes = [out.as_fd(), err.as_fd()].map(|pipe| PollFd::new(pipe, PollFlags::empty()));
    poll(&mut pipes, PollTimeout::ZERO).is_ok_and(|closed| closed > 0)
}

#[cfg(not(target_os = "linux"))]
fn has_hung_up() -> bool {
    false
}

/// The caller has died, so nobody else will remove the run's folder. The guest must not be running
/// while that is done, and only `exec` stops its thread.
fn clean_up_alone(run_dir: &Path) {
    #[cfg(not(unix))]
    let _ = run_dir;
    #[cfg(unix)]
    if let Ok(this) = std::env::current_exe() {
        // If this returns, the folder stays.
        let _ = std::os::unix::process::CommandExt::exec(
            std::process::Command::new(this).arg(super::LAUNCHER_ARG).env(CLEAN_UP, run_dir),
        );
    }
}

/// The supervisor keeps the time and cleans up.
#[cfg(target_os = "linux")]
pub(super) fn run_confined(plan: Plan) -> Result<i32, Error> {
    let guest = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || prepare(&plan).map(execute));
    guest.step("start the module's thread")?.join().unwrap_or(Ok(TRAPPED))
}

fn run(plan: &Plan) -> i32 {
    let prepared = prepare(plan);
    let answer = serde_json::to_string(&prepared.as_ref().map(drop)).unwrap_or_default();
    let told = writeln!(io::stdout(), "{answer}");
    prepared.ok().filter(|_| told.is_ok()).map_or(1, execute)
}

fn execute((mut store, start): (Store<Guest>, Start)) -> i32 {
    let result = start(&mut store).and_then(|start| start.call(&mut store, ()));
    // Lost output cannot be reported either.
    let _ = io::stdout().flush();
    let exit =
        result.as_ref().map_or_else(|error| error.downcast_ref::<I32Exit>().map(|exit| exit.0), |()| Some(0));
    if let (Err(trap), None) = (&result, exit) {
        let _ = writeln!(io::stderr(), "{}", trap.root_cause());
    }
    match exit {
        Some(0) => 0,
        _ if store.data().memory.refused => OUT_OF_MEMORY,
        exit => exit.unwrap_or(TRAPPED),
    }
}

/// What the compiler and the host calls may use beside the guest's memory. The limit also counts
/// what the program's allocator has only set aside, which can be a GiB from the start.
#[cfg(target_os = "linux")]
fn overhead() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = |line: &str| line.strip_prefix("VmData:")?.split_whitespace().next()?.parse::<u64>().ok();
    let mapped = status.lines().find_map(kib).unwrap_or(0).saturating_mul(1024);
    mapped.saturating_add(256 << 20).max(1 << 30)
}

struct Guest {
    wasi: WasiP1Ctx,
    memory: Budget,
}

/// Instantiates the module, which may already run its code, and gives its `_start`.
type Start = Box<dyn FnOnce(&mut Store<Guest>) -> wasmtime::Result<TypedFunc<(), ()>>>;

fn prepare(plan: &Plan) -> Result<(Store<Guest>, Start), Error> {
    let profile = &plan.profile;
    #[cfg(target_os = "linux")]
    crate::linux::limit_resources(
        profile.limits.memory_bytes.saturating_add(overhead()),
        profile.limits.file_bytes,
    )?;
    let invalid = |error: wasmtime::Error| {
        Error::Module(format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let engine = Engine::new(&Config::new()).step("start wasmtime")?;
    let bytes = std::fs::read(&profile.program).step(format_args!("read {}", profile.program.display()))?;
    let module = Module::from_binary(&engine, &bytes).map_err(invalid)?;
    let start = module.get_export("_start").and_then(|export| export.func().cloned());
    if start.is_none_or(|start| start.params().len() + start.results().len() > 0) {
        return Err(Error::Module("it exports no `_start` function".into()));
    }
    let mut linker = Linker::new(&engine);
    p1::add_to_linker_sync(&mut linker, |guest: &mut Guest| &mut guest.wasi).step("provide WASI")?;
    let linked = linker.instantiate_pre(&module).map_err(invalid)?;

    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_stdout().inherit_stderr().allow_blocking_current_thread(true);
    if let Some(path) = &plan.stdin {
        wasi.stdin(wasmtime_wasi::cli::InputFile::new(std::fs::File::open(path).step("open the input")?));
    }
    wasi.arg(profile.program.file_name().unwrap_or_default().to_string_lossy());
    for arg in &profile.args {
        wasi.arg(arg.to_string_lossy());
    }
    for (name, value) in &profile.env {
        wasi.env(name, value.to_string_lossy());
    }
    for preopen in &plan.preopens {
        open(&mut wasi, preopen).step(format_args!("open {}", preopen.host.display()))?;
    }
    let memory =
        Budget { left: usize::try_from(profile.limits.memory_bytes).unwrap_or(usize::MAX), refused: false };
    let mut store = Store::new(&engine, Guest { wasi: wasi.build_p1(), memory });
    store.limiter(|guest| &mut guest.memory);
    Ok((store, Box::new(move |store| linked.instantiate(&mut *store)?.get_typed_func(store, "_start"))))
}

fn open(wasi: &mut WasiCtxBuilder, preopen: &Preopen) -> wasmtime::Result<()> {
    let permissions = if preopen.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
    wasi.preopened_dir(&preopen.host, preopen.guest.to_string_lossy(), permissions).map(drop)
}

/// One limit for all of a guest's memories and tables together.
struct Budget {
    left: usize,
    refused: bool,
}

impl Budget {
    fn spend(&mut self, bytes: usize) -> bool {
        let left = self.left.checked_sub(bytes);
        self.left = left.unwrap_or(self.left);
        self.refused |= left.is_none();
        left.is_some()
    }
}

impl ResourceLimiter for Budget {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.spend(desired.saturating_sub(current)))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.spend(desired.saturating_sub(current).saturating_mul(size_of::<usize>())))
    }
}
