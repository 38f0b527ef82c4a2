//! The skills and the policy as they were loaded at one moment.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_gate::Error;
use skillbridge_policy::revoked::Revocation;
use skillbridge_policy::{Examined, Identity, PolicyEngine, SkillPolicy, Stack, Subject};
use skillbridge_scan::{Inspection, RuleSet};
use skillbridge_skill::ledger::{Ledger, Provenance};
use skillbridge_skill::plugin::Plugin;
use skillbridge_skill::{self as skill, Catalog, Entry, Root};

use crate::config::Config;
use crate::listing::{Listing, SkillInfo};
use crate::route::{self, Corpus, context};
use crate::scan_cache::ScanCache;
use crate::stamps::{Stamps, rules_stamp};

/// The most cards that are kept, at about 15 KB each. Any further skill has its card made on each use.
const KEPT_CARDS: usize = 2500;

#[derive(Debug)]
pub struct State {
    pub catalog: Catalog,
    pub stack: Stack,
    pub(crate) rules: Arc<RuleSet>,
    /// The rules of the candidate policies, if they are other ones.
    shadow_rules: Option<Arc<RuleSet>>,
    routing: Arc<route::Cache>,
    cards: AtomicUsize,
    ledger: Ledger,
    pub(crate) scans: Option<ScanCache>,
    /// One for each entry.
    slots: Vec<Slot>,
    /// One for each plugin.
    plugin_slots: Vec<Slot>,
    acts_on_plugins: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Slot {
    /// Filled at the skill's first use: running one skill does not scan its neighbours.
    examined: OnceLock<Result<Examined, Problem>>,
    /// The scan from before a reload, if the skill has not changed since.
    kept: Option<Arc<Inspection>>,
    /// The provenance that a skill will have once it is installed.
    future_provenance: Option<Provenance>,
    card: OnceLock<Arc<SkillCard>>,
}

/// What routing gives out of a skill, worked out once.
#[derive(Debug)]
pub(crate) struct SkillCard {
    pub(crate) info: Arc<SkillInfo>,
    pub(crate) entry: context::Entry,
    /// From the scanned bytes, at its first activation.
    pub(crate) instructions: OnceLock<context::Instructions>,
    pub(crate) tools: OnceLock<String>,
}

impl State {
    pub(crate) fn load(config: &Config, earlier: &[Entry]) -> Result<Self, Error> {
        let roots = config.roots.iter().map(|root| Root::open(root)).collect::<Result<_, _>>();
        let mut catalog = Catalog::load_after(roots.map_err(Error::NotFound)?, earlier);
        if config.forgives_frontmatter {
            catalog.entries.iter_mut().for_each(Entry::forgive_frontmatter);
        }
        // Only here does a file's metadata show a change that keeps its size and its time.
        let scans = (config.caches_scans && cfg!(unix)).then(|| ScanCache::new(rules_stamp(config)));
        Ok(Self { scans, ..Self::of(config, catalog, None)? })
    }

    /// A state whose only skill is this one, as if it were installed beneath `root`.
    pub(crate) fn with_candidate(
        &self,
        config: &Config,
        root: Root,
        entry: Entry,
        known: (Arc<Inspection>, Provenance),
    ) -> Result<Self, Error> {
        let catalog =
            Catalog { roots: vec![root], entries: vec![entry], plugins: Vec::new(), gaps: Vec::new() };
        let slots = vec![Slot { kept: Some(known.0), future_provenance: Some(known.1), ..Slot::default() }];
        Ok(Self { slots, ..Self::of(config, catalog, Some(self.rules.clone()))? })
    }

    fn of(config: &Config, catalog: Catalog, rules: Option<Arc<RuleSet>>) -> Result<Self, Error> {
        // The policy comes first, since its `requires` explains rules that this release cannot read.
        let mut stack = Stack::load(&catalog, &config.sources).map_err(Error::Policy)?;
        let rules =
            rules.map_or_else(|| RuleSet::load(&config.rule_folders(false)), Ok).map_err(Error::Policy)?;
        let shadow_rules = shadow_rules(config, &mut stack).filter(|other| other.digest != rules.digest);
        stack.check_waivers(rules.rules.iter().map(|rule| rule.id.as_str()));
        Ok(Self {
            slots: catalog.entries.iter().map(|_| Slot::default()).collect(),
            plugin_slots: catalog.plugins.iter().map(|_| Slot::default()).collect(),
            acts_on_plugins: config.acts_on_plugins,
            catalog,
            stack,
            rules,
            shadow_rules,
            routing: Arc::default(),
            cards: AtomicUsize::new(0),
            ledger: Ledger::default(),
            scans: None,
        })
    }

    /// Takes over the scans of the skills that are as they were.
    pub(crate) fn keep_scans(&mut self, now: &Stamps, (earlier, then): (&Self, &Stamps)) {
        let scans = earlier.catalog.entries.iter().zip(&earlier.slots).filter_map(|(entry, slot)| {
            let scanned = slot.examined.get().and_then(|examined| Some(&examined.as_ref().ok()?.inspection));
            Some((&entry.folder.canonical, scanned.or(slot.kept.as_ref())?))
        });
        let scans: HashMap<_, _> = scans.filter(|(folder, _)| now.agree_on(then, folder)).collect();
        for (entry, slot) in self.catalog.entries.iter().zip(&mut self.slots) {
            slot.kept = scans.get(&entry.folder.canonical).map(|scan| Arc::clone(scan));
        }
        fn indexed(entry: &Entry) -> (&str, Option<Digest>) {
            (&entry.ids.unique, entry.skill().ok().map(|skill| skill.header_digest))
        }
        if self.catalog.entries.iter().map(indexed).eq(earlier.catalog.entries.iter().map(indexed)) {
            self.routing = earlier.routing.clone();
        }
    }

    /// The engine whose `callers` hold for every skill that is served.
    pub(crate) fn engine_for_callers(&self) -> &Arc<PolicyEngine> {
        if self.catalog.roots.len() == 1 {
            self.stack.first_engine()
        } else {
            self.stack.engine_for_commands()
        }
    }

    pub(crate) fn corpus(&self) -> Corpus<'_> {
        Corpus { catalog: &self.catalog, cache: &self.routing }
    }

    /// The scan of the skill at this place of the catalog, even if the skill does not load.
    pub fn examined_at(&self, position: usize) -> Option<&Examined> {
        self.examine(self.catalog.entries.get(position)?, self.slots.get(position)?).ok()
    }

    /// What policy would say about the skill if it had been installed from this source.
    pub(crate) fn skill_policy_from(&self, query: &str, source: &str) -> Result<SkillPolicy, Error> {
        let (subject, engine) = self.find(query)?;
        let (entry, _) = self.catalog.find(query, &self.slots).map_err(Error::NotFound)?;
        let snapshot = &subject.inspection.snapshot;
        let provenance = &Provenance {
            source: Some(source.into()),
            is_foreign: skillbridge_skill::ledger::is_foreign(source),
            ..Provenance::default()
        };
        Ok(SkillPolicy::new(engine, Some(Identity { entry, snapshot, provenance })))
    }

    /// The skill with this id or name, and the policy engine that governs it.
    pub fn find(&self, query: &str) -> Result<(Subject<'_>, &Arc<PolicyEngine>), Error> {
        if let Some(found) = self.corpus().position(query).and_then(|position| self.at(position)) {
            return Ok(found);
        }
        let plugin = self.usable_plugins().find(|(plugin, _)| plugin.ids.alias == query);
        self.subject(
            plugin.map_or_else(|| self.catalog.find(query, &self.slots), Ok).map_err(Error::NotFound)?,
        )
    }

    pub(crate) fn usable_plugins(&self) -> impl Iterator<Item = (&Entry, &Slot)> {
        let is_usable =
            |plugin: &Plugin| self.acts_on_plugins && plugin.is_in_roots && !plugin.is_marketplace;
        let all = self.catalog.plugins.iter().zip(&self.plugin_slots);
        all.filter(move |(entry, _)| entry.folder.plugin.as_deref().is_some_and(is_usable))
    }

    /// Scans every plugin. Call it before [`Self::examine_all`], so that no skill waits for its plugin.
    pub fn examine_plugins(&self) -> Vec<(&Entry, Result<&Examined, &Problem>)> {
        self.examine_each(&self.catalog.plugins, &self.plugin_slots)
    }

    pub(crate) fn card(&self, subject: &Subject) -> Arc<SkillCard> {
        let id = &subject.skill.ids.unique;
        let make = || {
            let entry = context::Entry::of(id, &subject.skill.header.manifest);
            Arc::new(SkillCard {
                info: SkillInfo::of(subject).into(),
                entry,
                instructions: OnceLock::new(),
                tools: OnceLock::new(),
            })
        };
        let slot = self.corpus().position(id).and_then(|position| self.slots.get(position));
        let has_room = |slot: &&Slot| {
            slot.card.get().is_some() || self.cards.fetch_add(1, Ordering::Relaxed) < KEPT_CARDS
        };
        slot.filter(has_room).map_or_else(make, |slot| slot.card.get_or_init(make).clone())
    }

    /// The skill of a state that `with_candidate` made.
    pub(crate) fn only(&self) -> Result<(Subject<'_>, &Arc<PolicyEngine>), Error> {
        self.find(self.catalog.entries.first().map_or("", |entry| &entry.ids.alias))
    }

    /// The skill at this place of the catalog, unless it is broken.
    pub fn at(&self, position: usize) -> Option<(Subject<'_>, &Arc<PolicyEngine>)> {
        self.subject(self.catalog.entries.get(position).zip(self.slots.get(position))?).ok()
    }

    fn subject<'a>(
        &'a self,
        (entry, slot): (&'a Entry, &'a Slot),
    ) -> Result<(Subject<'a>, &'a Arc<PolicyEngine>), Error> {
        let broken = |problem: &Problem| Error::Skill(problem.clone());
        let skill = entry.skill().map_err(broken)?;
        let Examined { inspection, skill_policy } = self.examine(entry, slot).map_err(broken)?;
        Ok((Subject { skill, inspection, skill_policy }, self.stack.engine(&entry.folder)))
    }

    pub(crate) fn listing(&self) -> Listing {
        let mut listing = Listing { skills: Vec::new(), errors: Vec::new() };
        for (entry, examined) in self.examine_all() {
            match entry.skill().and_then(|skill| Ok((skill, examined?))) {
                Ok((skill, Examined { inspection, skill_policy })) => {
                    listing.skills.push(SkillInfo::of(&Subject { skill, inspection, skill_policy }));
                }
                Err(problem) => listing.errors.push(problem.clone()),
            }
        }
        listing
    }

    /// Scans every skill. That includes broken ones, since an agent may load a skill that we cannot.
    pub fn examine_all(&self) -> Vec<(&Entry, Result<&Examined, &Problem>)> {
        self.examine_each(&self.catalog.entries, &self.slots)
    }

    fn examine_each<'a>(
        &self,
        entries: &'a [Entry],
        slots: &'a [Slot],
    ) -> Vec<(&'a Entry, Result<&'a Examined, &'a Problem>)> {
        let examine = |(entry, slot)| (entry, self.examine(entry, slot));
        if slots.len() < 2 {
            return entries.iter().zip(slots).map(examine).collect();
        }
        entries.par_iter().zip(slots).map(examine).collect()
    }

    fn examine<'a>(&self, entry: &Entry, slot: &'a Slot) -> Result<&'a Examined, &'a Problem> {
        let examine = || {
            let take = || match &self.scans {
                Some(scans) => scans.inspect(&entry.folder, &self.rules).map(Arc::new),
                None => Inspection::take(&entry.folder, &self.rules).map(Arc::new),
            };
            let inspection = slot.kept.clone().map_or_else(take, Ok)?;
            // The restrictions that the gate applies must come from the bytes that were scanned.
            if let Ok(skill) = entry.skill()
                && skill.header_digest != Digest::ZERO
            {
                let scanned =
                    inspection.snapshot.resolve(&skill::SkillPath::parse(&entry.folder.file_name)?)?;
                if scanned.digest != skill.header_digest {
                    return Err(skill::changed("SKILL.md", &"its bytes differ"));
                }
            }
            let recorded = || self.ledger.provenance(&entry.folder, &inspection.snapshot);
            let provenance = &mut slot.future_provenance.clone().map_or_else(recorded, Ok)?;
            // A lock is about skills.
            provenance.drift.take_if(|_| entry.folder.plugin.is_some());
            let owner = entry
                .owner
                .and_then(|index| self.catalog.plugins.get(index).zip(self.plugin_slots.get(index)));
            let owner = owner.map(|(plugin, slot)| (plugin, self.examine(plugin, slot)));
            let judge = |stack: &Stack, inspection: &Inspection, pick: fn(&Examined) -> &Examined| {
                let identity = Identity { entry, snapshot: &inspection.snapshot, provenance };
                let mut skill_policy = SkillPolicy::new(stack.engine(&entry.folder), Some(identity));
                if let Some((plugin, examined)) = owner {
                    let examined = examined.map(pick).map(|own| (&*own.inspection, own.skill_policy.clone()));
                    skill_policy.inherit(&entry.folder, plugin, examined);
                }
                skill_policy
            };
            let mut skill_policy = judge(&self.stack, &inspection, |own| own);
            if let Some(stack) = &self.stack.shadow {
                let rescanned =
                    self.shadow_rules.as_ref().and_then(|rules| Inspection::take(&entry.folder, rules).ok());
                let same = rescanned.filter(|own| own.snapshot.digest == inspection.snapshot.digest);
                let inspection = same.map_or_else(|| inspection.clone(), Arc::new);
                let judged = judge(stack, &inspection, |own| own.skill_policy.shadow.as_ref().unwrap_or(own));
                skill_policy.shadow = Some(Examined { inspection, skill_policy: judged.into() });
            }
            Ok(Examined { inspection, skill_policy: skill_policy.into() })
        };
        slot.examined.get_or_init(examine).as_ref()
    }

    /// The revocation, by the policy of `now`, of a skill or plugin as it was when this state was loaded.
    pub fn revocation_since(&self, alias: &str, now: &Self) -> Option<Revocation> {
        let (Subject { skill, inspection, skill_policy }, _) = self.find(alias).ok()?;
        let current =
            now.catalog.entries.iter().chain(&now.catalog.plugins).find(|entry| entry.ids.alias == alias);
        now.stack
            .engine(current.map_or(skill.folder, |entry| &entry.folder))
            .revocation_of(&inspection.snapshot, skill_policy)
    }
}

/// The rules that the candidates would put in force. If they do not load, no candidate is evaluated.
fn shadow_rules(config: &Config, stack: &mut Stack) -> Option<Arc<RuleSet>> {
    let folders = stack
        .shadow
        .as_ref()
        .map(|_| config.rule_folders(true))
        .filter(|own| *own != config.rule_folders(false))?;
    let give_up = |problem| {
        stack.notices.push(skillbridge_policy::shadow::broken(problem));
        stack.shadow = None;
    };
    RuleSet::load(&folders).map_err(give_up).ok()
}
