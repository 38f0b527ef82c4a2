//! The gate: it asks policy about an action, records the decision, makes the [`Permit`], and acts.
//!
//! This is the only crate that can make a permit or start a sandbox. Start reading at [`Gate`].
#![forbid(unsafe_code)]

mod action;
pub mod audit;
mod egress;
mod error;
mod gate;
mod given;
mod interpreter;
mod interruption;
mod job;
mod layout;
mod output;
mod permit;

mod record_filter;
mod recorder;
mod redact;
mod resource;
mod run_request;
mod running;
mod sandbox_starter;
mod secrets;
mod skill_command;
#[cfg(unix)]
pub mod skill_state;
mod stage;
mod work_dirs;
mod workspace;

pub use action::{ActionRequest, Context};
#[cfg(any(fuzzing, test))]
pub use egress::fuzz;
pub use egress::{
    Fault, MAX_HOURLY_USES, MAX_OPEN_CONNECTIONS, RELAY_FLAG, SkillService, Traffic, call_gateway, relay,
    resolve_host,
};
pub use error::Error;
pub use gate::{Event, Gate, TestFile};
pub use interpreter::{Toolchain, find_agent};
pub use interruption::{ActiveRun, Cancel, end_all_runs};
pub use job::{Finished, Job, JobIo, StandIn};
pub use layout::{ASK_THE_USER, AccessNotes, RunLayout, TaskFolder, TestHome, has_dependencies};
pub use output::{STDERR_TAIL_BYTES, Streams};
pub use permit::Permit;

pub use recorder::{RecordSource, Recorder};
pub use redact::Redactor;
pub use resource::Resource;
pub use run_request::{GuardLaunch, RunRequest, Start, Variables, WorkerLaunch};
pub use running::{RunningJob, Target};
pub use sandbox_starter::SandboxStarter;
pub use secrets::{MIN_SECRET_BYTES, Secrets};
pub use skillbridge_sandbox::{Error as SandboxError, init, is_confined};
pub use work_dirs::WorkDirs;
pub use workspace::names::is_protected_beneath;
