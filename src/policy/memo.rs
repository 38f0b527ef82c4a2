//! Cedar's last answers about activating one skill, which routing asks for again and again.
//!
//! An answer is a function of the skill, the policy, the caller and the day, on which waivers
//! expire. The first two cannot change while this lives, and the other two are its key.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::{Caller, Decision};
use crate::base::sync::lock;

const CALLERS: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Memo(Mutex<Vec<(Caller, i64, Arc<Decision>)>>);

impl Memo {
    pub(super) fn answer<E>(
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
    use crate::policy::Action;

    #[test]
    fn cedar_is_asked_again_for_another_caller_or_another_day() {
        let (memo, first) = (Memo::default(), Caller::new("mcp", "a", Vec::new()));
        let is_asked = |day, caller: &Caller| memo.answer_on(day, caller, || Err(())).is_err();
        memo.answer_on(1, &first, || Ok::<_, ()>(Decision::by_default(Action::Activate, String::new(), "")))
            .unwrap();
        assert!(!is_asked(1, &first) && is_asked(2, &first));
        assert!(
            is_asked(1, &Caller { by_model: true, ..first.clone() })
                && is_asked(1, &Caller::new("mcp", "a", vec!["g".into()]))
        );
    }
}
