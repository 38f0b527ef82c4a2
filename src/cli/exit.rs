//! Exit codes.

use skillbridge_runtime::Error;

pub(super) const SUCCESS: u8 = 0;
/// Findings, a failed check, a denied read, or something not found.
pub(super) const FAILURE: u8 = 1;
/// Bad usage or bad policy.
pub(super) const USAGE: u8 = 2;
pub(super) const TIMED_OUT: u8 = 124;
/// A script was denied, or could not be started.
pub(super) const NOT_RUN: u8 = 126;
/// The code by which a shell reports Ctrl-C.
pub(super) const CANCELLED: u8 = 130;

/// A command's exit code, or the error that it leaves to be reported.
pub(super) type Outcome = Result<u8, Error>;

/// `is_run` is for the commands that pass on a script's own exit code.
pub(super) fn exit_code(error: &Error, is_run: bool) -> u8 {
    match error {
        Error::Usage(_) | Error::Policy(_) => USAGE,
        Error::Denied(_) | Error::Start(_) if is_run => NOT_RUN,
        _ => FAILURE,
    }
}

pub(super) fn success_if(ok: bool) -> u8 {
    if ok { SUCCESS } else { FAILURE }
}
