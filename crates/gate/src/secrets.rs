//! The values that must not appear in output or records: the gateway's own keys, and the secrets that policy names.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::sync::{Arc, OnceLock};

use skillbridge_policy::PolicyEngine;

use crate::redact::Redactor;

/// A shorter value, such as the placeholder key `ollama`, could stand in any text.
pub const MIN_SECRET_BYTES: usize = 7;

/// The gateway's own secrets, such as the key of a model API. No grant passes one to a script.
#[derive(Clone, Default)]
pub struct Secrets {
    own: Vec<(&'static str, OsString)>,
    /// Redacts `own` and nothing else, which is enough for a policy that names no secret.
    own_redactor: OnceLock<Arc<Redactor>>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.own.iter().map(|(name, _)| name)).finish()
    }
}

impl Secrets {
    pub fn add(&mut self, name: &'static str, value: &str) {
        self.own.push((name, value.into()));
        self.own_redactor = OnceLock::new();
    }

    /// Whether the value of an environment variable holds one of the gateway's own secrets.
    pub(crate) fn are_in(&self, value: &OsStr) -> bool {
        let value = value.as_encoded_bytes();
        self.own.iter().map(|(_, own)| own.as_encoded_bytes()).any(|own| {
            own == value || (own.len() >= MIN_SECRET_BYTES && memchr::memmem::find(value, own).is_some())
        })
    }

    /// Redacts these secrets and those that policy names, with the values that the environment has now.
    /// `supplied` are variables that a worker gets from its configuration.
    pub fn redactor(&self, engine: &PolicyEngine, supplied: &[(String, String)]) -> Arc<Redactor> {
        let own = || {
            let long_enough = self.own.iter().filter(|(_, value)| value.len() >= MIN_SECRET_BYTES);
            long_enough.map(|(name, value)| (*name, value))
        };
        if engine.secrets().is_empty() {
            return self.own_redactor.get_or_init(|| Redactor::new(own()).into()).clone();
        }
        let named = values_of(engine.secrets(), supplied);
        Redactor::new(named.iter().map(|(name, value)| (name.as_str(), value)).chain(own())).into()
    }
}

/// The variables with these names, from the environment and from `supplied`.
pub(crate) fn values_of(names: &BTreeSet<String>, supplied: &[(String, String)]) -> Vec<(String, OsString)> {
    // The loop is over the environment, which is small. A policy may name thousands of secrets.
    let all = std::env::vars_os().chain(supplied.iter().map(|(name, value)| (name.into(), value.into())));
    all.filter_map(|(name, value)| {
        Some((name.into_string().ok().filter(|name| names.contains(name))?, value))
    })
    .collect()
}
