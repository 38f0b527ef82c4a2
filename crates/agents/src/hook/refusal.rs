//! Why a command line cannot be let through in any form. The model reads these messages.

const USER_ONLY: &str =
    "could widen what skills may do, which is for the user alone. Ask them to run it themselves";

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error(
        "this command could not be read, and may run a skill's script or skillbridge; write it more simply"
    )]
    Unreadable,
    #[error("{0} {USER_ONLY}")]
    UserOnly(String),
    /// The command would be fine in the project's folder, and may start in another.
    #[error("{what} {USER_ONLY}, or begin the line with `cd {project} &&` and stay in that folder")]
    OutsideProject { what: String, project: String },
    #[error("{0} leads to a skill's code; set it for one command, as in `{0}=… program`")]
    VariableLoadsCode(String),
    #[error(
        "{0} would not reach the script in its sandbox; run the script plainly, by its path, and it will"
    )]
    DroppedVariable(String),
    #[error(
        "with {0} the line may set variables that would not reach the script in its sandbox; \
         write each as `NAME=value` before the script's command, or leave that out"
    )]
    UnknownExports(&'static str),
    #[error("a skill's script cannot be sandboxed when it is piped or substituted in; run it by its path")]
    PipedScript,
    #[error("one command may run the code of several skills; run one at a time")]
    SeveralSkills,
    #[error(
        "a plugin's program cannot be confined where another command names it without its folder; write {0}"
    )]
    BareProgram(String),
    #[error("this would run a skill's script in your own shell; run it plainly, by its path")]
    InAgentShell,
    #[error(
        "this runs a skill's script without that skill's checks; run the script plainly, and it will be sandboxed"
    )]
    BorrowedScript,
    #[error(
        "several skills have this script, and the hook is not shown where the command starts; \
         begin the line with `cd FOLDER &&`, for one of {0}"
    )]
    AmbiguousStart(String),
}
