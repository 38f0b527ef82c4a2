//! The skills and the policy as they were loaded at one moment.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::{Error, RuntimeBuilder};
use crate::base::problem::Problem;
use crate::policy::{Gate, Stack, Standing, Subject};
use crate::scan::{Inspection, RuleSet};
use crate::skill::{self, Catalog, Entry, Root};

#[derive(Debug)]
pub(super) struct State {
    pub(super) catalog: Catalog,
    pub(super) stack: Stack,
    pub(super) rules: Arc<RuleSet>,
    /// One for each entry, filled at its first use: running one skill does not scan its neighbours.
    examined: Vec<OnceLock<Result<Examined, Problem>>>,
}

#[derive(Debug)]
pub(super) struct Examined {
    pub(super) inspection: Inspection,
    pub(super) standing: Standing,
}

impl State {
    pub(super) fn load(config: &RuntimeBuilder) -> Result<Self, Error> {
        let roots = config.roots.iter().map(|root| Root::open(root)).collect::<Result<_, _>>();
        let catalog = Catalog::load(roots.map_err(Error::NotFound)?);
        let rules = RuleSet::load(&config.rules).map_err(Error::Policy)?;
        let mut stack = Stack::load(&catalog, &config.policies, &config.flags, config.cwd.as_deref())
            .map_err(Error::Policy)?;
        stack.check_waivers(rules.rules.iter().map(|rule| rule.id.as_str()));
        Ok(Self {
            examined: catalog.entries.iter().map(|_| OnceLock::new()).collect(),
            catalog,
            stack,
            rules,
        })
    }

    /// The skill with this id or name, and the gate that governs it.
    pub(super) fn find(&self, query: &str) -> Result<(Subject<'_>, &Arc<Gate>), Error> {
        let found = self.catalog.find(query, &self.examined);
        let (entry, cell) = found.map_err(Error::NotFound)?;
        let broken = |problem: &Problem| Error::Skill(problem.clone());
        let skill = entry.skill().map_err(broken)?;
        let Examined { inspection, standing } = self.examine(entry, cell).map_err(broken)?;
        Ok((Subject { skill, inspection, standing }, self.stack.gate(&entry.folder)))
    }

    /// Broken skills too: one that we cannot load may still be one that an agent can.
    pub(super) fn examine_all(&self) -> Vec<(&Entry, Result<&Examined, &Problem>)> {
        let examine = |(entry, cell)| (entry, self.examine(entry, cell));
        if self.examined.len() < 2 {
            return self.catalog.entries.iter().zip(&self.examined).map(examine).collect();
        }
        self.catalog.entries.par_iter().zip(&self.examined).map(examine).collect()
    }

    fn examine<'a>(
        &self,
        entry: &Entry,
        cell: &'a OnceLock<Result<Examined, Problem>>,
    ) -> Result<&'a Examined, &'a Problem> {
        let examine = || {
            let inspection = Inspection::take(&entry.folder, &self.rules)?;
            // The restrictions that the gate applies must come from the bytes that were scanned.
            if let Ok(skill) = entry.skill() {
                let scanned =
                    inspection.snapshot.resolve(&skill::SkillPath::parse(&entry.folder.file_name)?)?;
                if scanned.digest != skill.header_digest {
                    return Err(skill::changed("SKILL.md", &"its bytes differ"));
                }
            }
            let standing =
                Standing::new(self.stack.gate(&entry.folder), Some((entry, inspection.snapshot.digest)));
            Ok(Examined { inspection, standing })
        };
        cell.get_or_init(examine).as_ref()
    }
}
