//! A signal that ends the process first ends its runs, so that each has its outcome on record.

use std::sync::Mutex;

use skillbridge_base::sync::lock;

/// Locked from the moment that a signal is caught until the signal has ended the process.
static TERMINATING: Mutex<()> = Mutex::new(());

/// What SIGINT and SIGTERM do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shutdown {
    /// They end the runs and then the process, like any other fatal signal.
    Immediate,
    /// They are left to the command, which has work to finish.
    Graceful,
}

#[cfg(target_os = "linux")]
pub(super) fn watch(shutdown: Shutdown) {
    use signal_hook::consts::{
        SIGBUS, SIGCHLD, SIGCONT, SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, SIGXFSZ,
    };

    // These signals either end no process, or mean that it cannot go on. The C library keeps 32 to 34 for itself.
    let left_alone = [SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, SIGBUS, 32, 33];
    // Under a limit on file size, SIGXFSZ means that the audit log can take no more.
    let is_size_limited = rustix::process::getrlimit(rustix::process::Resource::Fsize).current.is_some();
    let ignored = ignored_signals();
    let is_caught = |signal: &i32| {
        let is_left_to_command = shutdown == Shutdown::Graceful && matches!(*signal, SIGINT | SIGTERM);
        let is_ignored = ignored >> (signal - 1) & 1 == 1;
        !(is_left_to_command
            || is_ignored
            || left_alone.contains(signal)
            || (*signal == SIGXFSZ && is_size_limited)
            || signal_hook::consts::FORBIDDEN.contains(signal))
    };
    let wanted: Vec<i32> = (1..=64).filter(is_caught).collect();
    let (is_listening, started) = std::sync::mpsc::channel::<()>();
    // Without the thread no handler is set, and a signal ends the process as usual.
    let _ = std::thread::Builder::new().spawn(move || -> Option<()> {
        let mut signals = signal_hook::iterator::Signals::new([0; 0]).ok()?;
        wanted.into_iter().for_each(|signal| drop(signals.add_signal(signal)));
        drop(is_listening);
        let signal = signals.forever().next()?;
        let _terminating = lock(&TERMINATING);
        skillbridge_runtime::end_all_runs(signal);
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal)
    });
    let _ = started.recv();
}

/// Other systems run no native script, so there is no run to end.
#[cfg(not(target_os = "linux"))]
pub(super) fn watch(_: Shutdown) {}

/// One bit for each signal that whoever started us wants ignored, as `nohup` does.
#[cfg(target_os = "linux")]
#[expect(clippy::disallowed_methods, reason = "reads /proc, not a skill's file")]
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

/// Never returns if a signal has been caught, so that the signal ends the process and not an exit code.
pub(super) fn wait_if_signalled() {
    drop(lock(&TERMINATING));
}
