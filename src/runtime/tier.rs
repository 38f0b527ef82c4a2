//! Which native tier this machine gives.

use std::sync::OnceLock;

use skillbridge_sandbox::{Sandbox, Tier};

use super::Error;

#[derive(Debug, Default)]
pub(crate) struct Tiers {
    /// The operator's choice.
    forced: Option<Tier>,
    probed: OnceLock<Tier>,
}

impl Tiers {
    pub(crate) fn from_environment() -> Result<Self, Error> {
        let forced = variable("SKILLBRIDGE_SANDBOX", "`landlock` or `namespaces`", Tier::native)?;
        Ok(Self { forced, probed: OnceLock::new() })
    }

    /// The tier to use, if it has been chosen or found out.
    pub(crate) fn known(&self) -> Option<Tier> {
        self.forced.or(self.probed.get().copied())
    }

    /// The strongest tier whose whole set-up works. If none does, the run itself says why.
    #[expect(clippy::disallowed_methods, reason = "no permit: a probe starts no program but our launcher")]
    pub(super) fn native(&self, sandbox: &Sandbox) -> Tier {
        self.known().unwrap_or_else(|| self.learn(sandbox.probe(Tier::Namespaces).as_ref().err()))
    }

    /// Draws the lesson from an attempt to start in the `namespaces` tier. Only a refusal of
    /// namespaces is a reason to settle for less: a passing fault, such as a full disk, must not
    /// weaken every later run.
    pub(crate) fn learn(&self, failure: Option<&skillbridge_sandbox::Error>) -> Tier {
        match failure {
            None => *self.probed.get_or_init(|| Tier::Namespaces),
            Some(skillbridge_sandbox::Error::Namespaces { .. }) => {
                *self.probed.get_or_init(|| Tier::Landlock)
            }
            Some(_) => Tier::Namespaces,
        }
    }
}

/// Lets an operator, and the tests, see how an older kernel behaves.
pub(crate) fn capped(sandbox: Sandbox) -> Result<Sandbox, Error> {
    let cap = variable("SKILLBRIDGE_LANDLOCK_ABI", "a number", |text| text.parse().ok())?;
    Ok(cap.into_iter().fold(sandbox, Sandbox::with_landlock_abi_at_most))
}

fn variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
    let read = |value: std::ffi::OsString| {
        let invalid = || {
            Error::usage(
                format!("{name} is `{}`, but must be {expected}", value.display()),
                "correct it or unset it",
            )
        };
        value.to_str().and_then(|text| parse(text.trim())).ok_or_else(invalid)
    };
    std::env::var_os(name).filter(|value| !value.is_empty()).map(read).transpose()
}
