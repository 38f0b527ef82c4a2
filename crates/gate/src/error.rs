use std::fmt;

use skillbridge_base::problem::Problem;
use skillbridge_policy::Decision;

/// Why a call failed. A script that ran and failed is a result, not an error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The gate said no.
    Denied(Box<Decision>),
    /// An argument or a grant cannot be used.
    Usage(Problem),
    /// The policy cannot be loaded, so nothing is allowed.
    Policy(Problem),
    /// No root, skill or file fits what was asked for, or more than one does.
    NotFound(Problem),
    /// The skill cannot be loaded.
    Skill(Problem),
    /// A script cannot start, for want of a sandbox, an interpreter or an audit log.
    Start(Problem),
    /// A source cannot be fetched, or a store cannot be read or changed.
    Store(Problem),
}

impl Error {
    /// A stable name for the cause, such as `scripts.disabled`.
    pub fn code(&self) -> &str {
        self.cause().map_or_else(|decision| &*decision.code, |problem| problem.code)
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        self.cause()
            .map_or_else(|decision| decision.remedy.as_deref().unwrap_or_default(), |problem| &problem.remedy)
    }

    #[doc(hidden)]
    pub fn cause(&self) -> Result<&Problem, &Decision> {
        match self {
            Self::Denied(decision) => Err(decision),
            Self::Usage(problem)
            | Self::Policy(problem)
            | Self::NotFound(problem)
            | Self::Skill(problem)
            | Self::Start(problem)
            | Self::Store(problem) => Ok(problem),
        }
    }

    /// The cause and the remedy, for a model. They leave out any skill or file that the model did not name,
    /// since it may not be allowed to see that.
    #[doc(hidden)]
    pub fn for_models(&self) -> (String, &str) {
        match self.code() {
            "skill.not_found" => (self.to_string(), "search or list the skills, and give its id"),
            "skill.ambiguous" => {
                ("several skills have that name".into(), "search or list the skills, and give an id")
            }
            "resource.not_found" => (self.to_string(), "list its files with skillbridge_list_resources"),
            _ if matches!(self, Self::Skill(_)) => {
                ("the skill cannot be loaded".into(), "the user can see why with `skillbridge lint`")
            }
            _ => (self.to_string() + &self.further_reasons(), self.remedy()),
        }
    }

    /// A sentence for each further reason of a denial, or nothing.
    #[doc(hidden)]
    pub fn further_reasons(&self) -> String {
        let also = self.cause().err().into_iter().flat_map(|decision| &decision.also);
        also.map(|obstacle| format!(". Also, {} [{}]", obstacle.reason, obstacle.code)).collect()
    }

    /// Every text of the error that may quote an argument.
    #[doc(hidden)]
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Denied(decision) => {
                let also = decision
                    .also
                    .iter_mut()
                    .flat_map(|obstacle| [&mut obstacle.reason, &mut obstacle.remedy]);
                [&mut decision.target, &mut decision.reason]
                    .into_iter()
                    .chain(&mut decision.remedy)
                    .chain(also)
                    .collect()
            }
            Self::Usage(problem)
            | Self::Policy(problem)
            | Self::NotFound(problem)
            | Self::Skill(problem)
            | Self::Start(problem)
            | Self::Store(problem) => vec![&mut problem.message, &mut problem.remedy],
        }
    }

    #[doc(hidden)]
    pub fn usage(message: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self::Usage(Problem::new("usage", message, remedy))
    }

    /// For a call that another of our crates must never make.
    pub(crate) fn bug(message: &str) -> Self {
        Self::usage(message, "report this as a bug")
    }

    pub(crate) fn sandbox(error: &skillbridge_sandbox::Error) -> Self {
        use skillbridge_sandbox::Error::{CannotGrant, CannotGuard, Module};
        match error {
            CannotGrant { .. } => Self::Usage(Problem::new("grant.invalid", error, error.remedy())),
            CannotGuard(_) => Self::Start(Problem::new("sandbox.cannot_enforce", error, error.remedy())),
            Module(_) => Self::Start(Problem::new("script.invalid_module", error, error.remedy())),
            _ => Self::Start(Problem::new(
                "sandbox.unavailable",
                format!("the sandbox did not start: {error}"),
                error.remedy(),
            )),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause() {
            Ok(problem) => problem.fmt(f),
            Err(decision) => decision.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
