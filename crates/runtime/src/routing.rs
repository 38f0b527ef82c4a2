//! From a message to candidates, and to a model's context: retrieve, ask the gate, rerank.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::text::part;
use skillbridge_base::words::{count, excerpt};
use skillbridge_gate::ActionRequest;
use skillbridge_policy::{Action, Decision, Subject};

use super::prepared::{Candidate, Prepared, tool_instructions};
use super::reload::Current;
use super::state::{SkillCard, State};
use super::step::Step;
use super::{Error, Request};
use crate::route::{Hit, RouteError, Settings, Unavailable, context, is_follow_up};
use crate::trace::{Ranked, Stage, WITHHELD, WORDS_ALONE};

/// A reranker gets at least this many hits, if there are so many.
const RERANKED: usize = 20;
/// A collection this small is listed whole, so that the model can find what the router missed.
const LISTED_WHOLE: usize = 20;
/// When no skill is selected, this many of the best are listed, if they score this share of the threshold.
const NEAR_MISSES: usize = 3;
const NEAR_SHARE: f64 = 0.2;
/// A follow-up that fits a skill with this score starts a new topic.
const NEW_TOPIC: f64 = 0.3;
const TRACED_BYTES: usize = 16 << 10;

/// What fits a message.
#[derive(Default)]
struct Routed {
    candidates: Vec<Candidate>,
    /// The ids of the skills that came near the threshold, best first. Policy may deny them.
    near: Vec<String>,
}

impl Request {
    /// The skills that fit a message and that policy allows, best first. None may fit.
    pub fn search(&mut self, message: &str) -> Result<Vec<Candidate>, Error> {
        let state = self.runtime.current().usable()?;
        self.by_model(|this| Ok(this.route(&state, message)?.candidates))
    }

    /// Routes a message, activates the best skill if one fits, and writes a model's context.
    pub fn prepare(&mut self, message: &str) -> Result<Prepared, Error> {
        self.prepare_with(message, |this, state| this.route(state, message))
    }

    /// The same for a conversation, given the user's messages from the oldest on. If the last one
    /// only follows up, as "yes, go on" does, the skill of the one before it is kept.
    pub fn prepare_conversation(&mut self, said: &[impl AsRef<str>]) -> Result<Prepared, Error> {
        self.prepare_with(said.last().map_or("", AsRef::as_ref), |this, state| {
            let (mut latest, mut chosen) = (None, Routed::default());
            for message in said.iter().rev().map(AsRef::as_ref).filter(|message| !message.trim().is_empty()) {
                let found = this.route(state, message)?;
                let asked = latest.get_or_insert_with(|| this.trace.routing.user_message.clone());
                this.trace.routing.user_message.clone_from(asked);
                let score = |routed: &Routed| routed.candidates.first().map_or(0.0, |best| best.score);
                if score(&found) > score(&chosen) || chosen.candidates.is_empty() {
                    chosen = found;
                }
                if score(&chosen) >= NEW_TOPIC || !is_follow_up(message) {
                    break;
                }
            }
            Ok(chosen)
        })
    }

    fn prepare_with(
        &mut self,
        message: &str,
        choose: impl FnOnce(&mut Self, &State) -> Result<Routed, Error>,
    ) -> Result<Prepared, Error> {
        let current = self.runtime.current_since(self.arrived.take());
        self.by_model(|this| {
            let state = current.clone().usable()?;
            let Routed { candidates, near } = choose(this, &state)?;
            let ids: Vec<_> = candidates.iter().map(|candidate| candidate.skill.id.clone()).collect();
            let is_small = state.catalog.entries.len() <= LISTED_WHOLE;
            let ids = if ids.is_empty() && !is_small { this.near_misses(&state, near) } else { ids };
            let found = ids.iter().filter_map(|id| state.at(state.corpus().position(id)?));
            let mut listed: Vec<_> = found.map(|(subject, _)| state.card(&subject)).collect();
            if is_small {
                let others = (0..LISTED_WHOLE).filter_map(|position| this.offer(&state, position));
                let others = others.map(|(subject, _)| state.card(&subject));
                listed.extend(
                    others.filter(|other| candidates.iter().all(|known| known.skill.id != other.info.id)),
                );
            }
            this.write_context(&current, message, candidates, &listed)
        })
    }

    /// The first few of these skills that policy allows.
    fn near_misses(&self, state: &State, near: Vec<String>) -> Vec<String> {
        let is_allowed =
            |id: &String| state.corpus().position(id).and_then(|at| self.offer(state, at)).is_some();
        near.into_iter().filter(is_allowed).take(NEAR_MISSES.min(self.runtime.config.routing.top_k)).collect()
    }

    /// Activates the skill with this id or name, and writes a model's context. It counts as the
    /// user's own choice, so `disable-model-invocation` does not stand in its way.
    pub fn activate(&mut self, skill: &str) -> Result<Prepared, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let step = Step::begin(self, &config, &current, Some(skill), Action::Activate, "SKILL.md")?;
        let card = current.state.card(&step.subject()?);
        let chosen =
            Candidate { skill: card.info.clone(), score: 1.0, reasons: vec!["it was asked for".into()] };
        self.write_context(&current, skill, vec![chosen], &[card])
    }

    fn route(&mut self, state: &State, message: &str) -> Result<Routed, Error> {
        if message.trim().is_empty() {
            return Err(Error::Usage(Problem::new(
                "query.empty", "the query is empty", "describe the task in words",
            )));
        }
        let (config, corpus) = (self.runtime.config.clone(), state.corpus());
        let (settings, span) = (&config.routing, tracing::info_span!(parent: &self.span, "route"));
        let _routing = span.enter();
        let (redactor, mut traced) = (config.redactor(state.stack.first_engine()), message.to_owned());
        redactor.text(&mut traced);
        let traced = part(&traced, ..TRACED_BYTES).to_owned();
        // Many messages of a conversation may be routed, so only the first is traced in full.
        let quoted =
            if self.trace.routing.user_message.is_empty() { traced.clone() } else { excerpt(&traced) };
        self.trace.event("search_start", "Looking for a skill", [("userMessage", quoted.into())]);

        let retrieved = self.retrieve(state, settings, message)?;

        let rank = |hit: &Hit| {
            let mut reason = hit.reasons.join("; ");
            redactor.text(&mut reason);
            let name = corpus.get(&hit.id).map(|skill| skill.manifest().name.clone()).unwrap_or_default();
            Arc::new(Ranked { skill_id: hit.id.clone(), name, score: hit.score, reason })
        };
        let routing = &mut self.trace.routing;
        (routing.user_message, routing.retrieved.0) =
            (traced, retrieved.iter().map(|(hit, _)| rank(hit)).collect());
        let near_id = |hit: &Hit| (hit.score >= settings.min_score * NEAR_SHARE).then(|| hit.id.clone());
        let mut near: Vec<_> = retrieved.iter().filter_map(|(hit, _)| near_id(hit)).collect();
        let paired = retrieved.into_iter().zip(routing.retrieved.0.iter().cloned());
        let mut allowed: Vec<_> =
            paired.filter_map(|((hit, subject), ranked)| Some((hit, subject?, ranked))).collect();
        let stage =
            |hits: &[(_, _, Arc<Ranked>)]| Stage(hits.iter().map(|(.., ranked)| ranked.clone()).collect());
        routing.policy_filtered = stage(&allowed);
        if let Some(own) = &settings.reranker {
            let subjects: HashMap<_, _> =
                allowed.iter().map(|(hit, subject, _)| (hit.id.clone(), *subject)).collect();
            let hits = own.rerank(message, &corpus, allowed.into_iter().map(|(hit, ..)| hit).collect());
            let hits = in_order(hits.map_err(|error| failed("reranker", &error))?, state).into_iter();
            allowed = hits
                .filter_map(|hit| Some((*subjects.get(&hit.id)?, rank(&hit), hit)))
                .map(|(subject, ranked, hit)| (hit, subject, ranked))
                .collect();
            near = allowed.iter().filter_map(|(hit, ..)| near_id(hit)).collect();
        }
        routing.reranked = stage(&allowed);
        allowed.retain(|(hit, ..)| hit.score >= settings.min_score);
        allowed.truncate(settings.top_k);
        routing.candidates = stage(&allowed);
        let candidate = |(Hit { score, reasons, .. }, subject, _)| Candidate {
            skill: state.card(&subject).info.clone(),
            score,
            reasons,
        };
        Ok(Routed { candidates: allowed.into_iter().map(candidate).collect(), near })
    }

    /// Retrieves hits until enough of them are allowed, or there are no more. Each comes with its skill if policy allows that.
    fn retrieve<'a>(
        &mut self,
        state: &'a State,
        settings: &Settings,
        message: &str,
    ) -> Result<Vec<(Hit, Option<Subject<'a>>)>, Error> {
        let corpus = state.corpus();
        // A reranker may raise a low score.
        let (wanted, floor) = match settings.reranker {
            Some(_) => (settings.top_k.max(RERANKED), 0.0),
            None => (settings.top_k, settings.min_score),
        };

        let mut retrieved: Vec<(Hit, Option<Subject>)> = Vec::new();
        let (mut left, mut limit) = (wanted, wanted.saturating_add(1));
        loop {
            let hits = match settings.retriever.as_ref().map(|own| own.retrieve(message, &corpus, limit)) {
                Some(Ok(hits)) => hits,
                Some(Err(error)) if error.is::<Unavailable>() => {
                    self.trace.event(WORDS_ALONE, format!("Words alone decide, because {error}"), []);
                    corpus.search(message, limit)
                }
                Some(Err(error)) => return Err(failed("retriever", &error)),
                None => corpus.search(message, limit),
            };
            let has_more = hits.len() >= limit && hits.iter().all(|hit| hit.score >= floor);
            let seen: HashSet<_> = retrieved.iter().map(|(hit, _)| hit.id.clone()).collect();
            for hit in in_order(hits, state).into_iter().filter(|hit| !seen.contains(&hit.id)) {
                if left > 0 {
                    let subject = (hit.score >= floor).then(|| self.admit_hit(state, &hit)).flatten();
                    left -= usize::from(subject.is_some());
                    retrieved.push((hit, subject));
                }
            }
            if left == 0 || !has_more || limit >= state.catalog.entries.len() {
                break;
            }
            limit = limit.saturating_mul(4);
        }

        Ok(retrieved)
    }

    /// The hit's skill, if policy allows it. A denial is recorded. An allow is not, since nothing is served yet.
    fn admit_hit<'a>(&mut self, state: &'a State, hit: &Hit) -> Option<Subject<'a>> {
        let (subject, engine) = state.at(state.corpus().position(&hit.id)?)?;
        let caller = engine.with_groups(&self.caller);
        let decision = engine.would_activate(&caller, &subject).ok()?;
        if decision.allowed {
            return Some(subject);
        }
        let config = self.runtime.config.clone();
        let request = ActionRequest {
            context: config.for_gate(&state.catalog, &state.stack),
            subject: Some(subject),
            action: Action::Activate,
            target: decision.target.clone(),
            caller,
        };
        // The skill is left out whether or not the record can be written.
        self.open_gate(request, state).deny(Decision::clone(&decision));
        let metadata = json!({ "skillId": hit.id, "code": decision.code, "policy": decision.policy, "remedy": decision.remedy });
        self.trace.event(WITHHELD, format!("`{}` is left out: {}", hit.id, decision.reason), metadata);
        None
    }

    /// The first candidate, which is also the first that is listed, is activated.
    fn write_context<'c>(
        &mut self,
        current: &Current,
        query: &str,
        candidates: Vec<Candidate>,
        listed: &'c [Arc<SkillCard>],
    ) -> Result<Prepared, Error> {
        let (config, best) = (self.runtime.config.clone(), candidates.first());
        let card = listed.first().filter(|_| best.is_some());
        let activate = |card: &'c Arc<SkillCard>| {
            let mut step =
                Step::begin(self, &config, current, Some(&card.info.id), Action::Activate, "SKILL.md")?;
            let instructions = step.activate(card);
            step.end(instructions).map(|instructions| (&card.entry, instructions))
        };
        let selected = card.map(activate).transpose()?;
        let name = best.map(|best| best.skill.manifest.name.as_str());
        let message = name.map_or("No skill fits".into(), |name| format!("Selected {name}"));
        let confidence = best.map_or(0.0, |best| best.score);
        self.trace.event(
            "skill_selected",
            message,
            [("skillName", name.into()), ("confidence", confidence.into())],
        );

        let entries: Vec<_> = listed.iter().map(|card| &card.entry).collect();
        let briefing = config.briefing.as_ref().zip(name);
        let briefing = briefing
            .and_then(|((folder, brief), name)| brief(folder, name, config.routing.budget / 4))
            .unwrap_or_default();
        let mut context =
            context::build(&entries, selected, config.routing.budget.saturating_sub(briefing.len()));
        context.patch += &briefing;
        let [length, catalog, body] =
            [&context.patch, &context.catalog, &context.body].map(|text| text.chars().count());
        (self.trace.context.catalog_tokens, self.trace.context.skill_tokens) =
            (catalog.div_ceil(4), body.div_ceil(4));
        let metadata = [
            ("selectedSkillName", name.into()),
            ("systemPatchLength", length.into()),
            ("truncated", context.is_cut.into()),
        ];
        self.trace.event(
            "context_built",
            format!("Wrote {} of context", count(length, "character")),
            metadata,
        );
        let tools = card.map(|card| card.tools.get_or_init(|| tool_instructions(&card.info)).as_str());
        Ok(Prepared::new(&self.trace.run_id, query, candidates, (context, tools)))
    }
}

/// Sorts hits by score and then by name, drops repeats, and rounds each score to three decimals from 0 to 1.
fn in_order(mut hits: Vec<Hit>, state: &State) -> Vec<Hit> {
    let name = |hit: &Hit| state.corpus().get(&hit.id).map(|skill| &skill.manifest().name);
    hits.retain(|hit| hit.score > 0.0 && name(hit).is_some());
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| name(a).cmp(&name(b))));
    let mut seen = HashSet::new();
    hits.retain(|hit| seen.insert(state.corpus().position(&hit.id)));
    hits.iter_mut().for_each(|hit| hit.score = (hit.score.min(1.0) * 1000.0).round() / 1000.0);
    hits
}

fn failed(who: &str, error: &RouteError) -> Error {
    Error::Start(Problem::new(
        "route.failed",
        format!("the {who} failed: {error}"),
        "mend it, or use the built-in one",
    ))
}

impl crate::Runtime {
    /// A model's context for a message. The same as [`Request::prepare`], without the trace.
    pub fn prepare(&self, message: &str) -> Result<Prepared, Error> {
        self.request().prepare(message)
    }

    /// A model's context with one skill. The same as [`Request::activate`], without the trace.
    pub fn activate(&self, skill: &str) -> Result<Prepared, Error> {
        self.request().activate(skill)
    }
}
