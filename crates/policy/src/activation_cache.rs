//! Caches Cedar's decisions on activating one skill, which routing asks for repeatedly.
//!
//! A decision depends on the skill, the policy, the caller and the day, since waivers expire. The skill and the
//! policy cannot change during the cache's life, so the key is the caller and the day. Every skill has a cache, so
//! it is a short vector rather than a map.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use skillbridge_base::sync::lock;

use super::{Caller, Decision};

const CALLERS: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct ActivationCache(Mutex<Vec<(Caller, i64, Arc<Decision>)>>);

impl ActivationCache {
    pub(crate) fn answer<E>(
        &self,
        caller: &Caller,
        ask: impl FnOnce() -> Result<Decision, E>,
    ) -> Result<Arc<Decision>, E> {
        self.answer_on(Timestamp::now().as_second().div_euclid(86_400), caller, ask)
    }

    fn answer_on<E>(
        &self,
        today: i64,
        caller: &Caller,
        ask: impl FnOnce() -> Result<Decision, E>,
    ) -> Result<Arc<Decision>, E> {
        let mut known = lock(&self.0);
        if let Some((.., decision)) = known.iter().find(|(own, day, _)| own == caller && *day == today) {
            return Ok(decision.clone());
        }
        let decision = Arc::new(ask()?);
        known.truncate(CALLERS - 1);
        known.reserve_exact(1);
        known.insert(0, (caller.clone(), today, decision.clone()));
        Ok(decision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Action;

    #[test]
    fn cedar_is_asked_again_for_another_caller_or_another_day() {
        let (activation_cache, first) = (ActivationCache::default(), Caller::new("mcp", "a", Vec::new()));
        let is_asked = |day, caller: &Caller| activation_cache.answer_on(day, caller, || Err(())).is_err();
        activation_cache
            .answer_on(1, &first, || Ok::<_, ()>(Decision::by_default(Action::Activate, String::new(), "")))
            .unwrap();
        assert!(!is_asked(1, &first) && is_asked(2, &first));
        assert!(
            is_asked(1, &Caller { by_model: true, ..first.clone() })
                && is_asked(1, &Caller::new("mcp", "a", vec!["g".into()]))
        );
    }
}
