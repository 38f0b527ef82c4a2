//! Holds the `Sandbox`, and finds out which native tier this machine allows.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use skillbridge_base::{files, places};
use skillbridge_policy::RunPlan;
use skillbridge_sandbox::{Error as SandboxError, Ready, Sandbox, Tier};

use crate::{Error, Permit};

/// Starts sandboxes. Other crates can only configure it and probe a tier.
#[derive(Clone, Debug, Default)]
pub struct SandboxStarter {
    sandbox: Sandbox,
    /// The tier that the operator chose.
    forced: Option<Tier>,
    /// The tier that a probe or a run has shown to work. Clones share it.
    detected: Arc<OnceLock<Tier>>,
}

impl SandboxStarter {
    /// Has another executable set up the sandboxes, in place of this one.
    pub fn with_program(self, program: impl Into<PathBuf>) -> Self {
        Self { sandbox: self.sandbox.with_launcher(program), ..self }
    }

    /// Applies the operator's choice of tier, and their cap on the Landlock ABI, which imitates an older kernel.
    pub fn with_environment(self) -> Result<Self, Error> {
        let forced = variable("SKILLBRIDGE_SANDBOX", "`landlock` or `namespaces`", Tier::native)?;
        let sandbox = match variable("SKILLBRIDGE_LANDLOCK_ABI", "a number", |text| text.parse().ok())? {
            Some(abi) => self.sandbox.with_landlock_abi_at_most(abi),
            None => self.sandbox,
        };
        Ok(Self { sandbox, forced, detected: Arc::default() })
    }

    pub fn landlock_abi(&self) -> u32 {
        self.sandbox.landlock_abi()
    }

    /// The native tier, if it has been chosen or detected.
    pub fn known_tier(&self) -> Option<Tier> {
        self.forced.or(self.detected.get().copied())
    }

    /// The strongest native tier that works, which may take a probe. If none works, the run itself says why.
    pub fn native_tier(&self) -> Tier {
        if self.known_tier().is_none() {
            let _ = self.probe(Tier::STRONGEST);
        }
        self.known_tier().unwrap_or(Tier::STRONGEST)
    }

    /// Whether the strongest tier has worked here since the machine started. Nothing else is remembered, so a
    /// forged or outdated note cannot weaken a run.
    pub fn remembers_strongest(&self) -> bool {
        tier_note().is_some_and(|(file, text)| std::fs::read_link(file).is_ok_and(|known| known == text))
    }

    /// Takes a program that does nothing through the whole set-up of a tier.
    pub fn probe(&self, tier: Tier) -> Result<(), SandboxError> {
        let result = self.sandbox.probe(tier);
        self.note_attempt(tier, result.as_ref().err());
        result
    }

    /// Starts loading the launcher of a permitted run, while the gate is still laying out its files.
    pub(crate) fn ready(&self, _: &Permit<RunPlan>) -> Ready {
        self.sandbox.ready()
    }

    /// Only a refusal of namespaces is a reason to settle for the weaker tier. A passing fault, such
    /// as a full disk, must not weaken every later run.
    pub(crate) fn note_attempt(&self, tier: Tier, failure: Option<&SandboxError>) {
        let detected = match failure {
            _ if tier != Tier::STRONGEST => return,
            None => Tier::STRONGEST,
            Some(SandboxError::Namespaces { .. }) => Tier::WEAKEST,
            Some(_) => return,
        };
        if self.detected.set(detected).is_ok()
            && self.remembers_strongest() != (detected == Tier::STRONGEST)
            && let Some((file, text)) = tier_note()
        {
            // If any of this fails, the next run only takes longer.
            let _ = std::fs::remove_file(&file);
            if detected == Tier::STRONGEST {
                let _ = file.parent().map(files::create_private_folders);
                let _ = files::link(&text, &file);
            }
        }
    }
}

/// A link in the cache, and what it says if it was made since the machine started, in this container.
fn tier_note() -> Option<(PathBuf, PathBuf)> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let mounts = std::fs::read_link("/proc/self/ns/mnt").ok()?;
    Some((places::cache()?.join("namespaces"), format!("{} {}", boot.trim(), mounts.display()).into()))
}

fn variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let invalid = || {
        let message = format!("{name} is `{}`, but must be {expected}", value.display());
        Error::usage(message, "correct it or unset it")
    };
    value.to_str().and_then(|text| parse(text.trim())).map(Some).ok_or_else(invalid)
}
