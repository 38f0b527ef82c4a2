//! What routing gives back.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use skillbridge_base::words::excerpt;

use super::SkillInfo;
use super::listing::{LISTED_FILES, nameable};
use crate::route::context::{CLOSE, Context, OPEN, quoted};

/// Of each kind of file, this many are named to the model.
const NAMED_FILES: usize = 20;
const WITHOUT_A_SKILL: &str = "No skill was selected. If one of the catalog fits after all, call \
    skillbridge_read_resource with its id as skillId and resourcePath \"SKILL.md\".";

/// A skill that fits a message, and that policy allows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The skill.
    pub skill: Arc<SkillInfo>,
    /// From 0 to 1.
    pub score: f64,
    /// Why it matched.
    pub reasons: Vec<String>,
}

/// A model's context for one message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// Best first. The first has been activated.
    pub candidates: Vec<Candidate>,
    /// Level 0: names, descriptions, keywords and ids.
    pub catalog: String,
    /// Level 1: as much of the selected skill's instructions as the budget has room for.
    pub body: String,
    /// Whether `body` was cut. It then ends in a pointer to the rest.
    pub truncated: bool,
    /// Both levels, within the budget.
    pub system_patch: String,
    /// How to reach level 2, the references, and level 3, the scripts and assets.
    pub tool_instructions: String,
    run_id: String,
    query: String,
}

impl Prepared {
    pub(crate) fn new(
        run_id: &str,
        query: &str,
        candidates: Vec<Candidate>,
        (context, tools): (Context, Option<&str>),
    ) -> Self {
        Self {
            tool_instructions: tools.unwrap_or(WITHOUT_A_SKILL).into(),
            candidates,
            catalog: context.catalog,
            body: context.body,
            truncated: context.is_cut,
            system_patch: context.patch,
            run_id: run_id.into(),
            query: query.into(),
        }
    }

    /// The skill that was activated, if any fitted.
    pub fn selected(&self) -> Option<&SkillInfo> {
        self.candidates.first().map(|best| &*best.skill)
    }

    /// What to add to a system prompt: the patch and the instructions, between tags that no skill's
    /// text can close.
    pub fn prompt(&self) -> String {
        [OPEN, "\n", &self.system_patch, "\n\n", &self.tool_instructions, "\n", CLOSE].concat()
    }

    /// The prompt for a model that is not given the tools.
    pub fn prompt_without_tools(&self) -> String {
        format!("{OPEN}\n{}\n{CLOSE}", self.system_patch)
    }

    /// Whether the context names no skill, and so need not be sent.
    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty() && !self.catalog.contains('\n')
    }

    #[doc(hidden)]
    pub fn decision(&self) -> Value {
        let (best, skill) = (self.candidates.first(), self.selected());
        let has = |holds: fn(&SkillInfo) -> bool| skill.is_some_and(holds);
        let actions = [
            ("readResource", has(|skill| !skill.references.is_empty() || !skill.assets.is_empty())),
            ("runScript", has(|skill| !skill.scripts.is_empty())),
        ];
        let actions: Vec<_> = actions.into_iter().filter_map(|(action, has)| has.then_some(action)).collect();
        let tools = skill.and_then(|skill| skill.manifest.allowed_tools.clone()).unwrap_or_default();
        let entrypoint = skill.and_then(|skill| skill.manifest.entrypoints.as_ref()?.default.as_ref());
        without_nulls(json!({
            "runId": self.run_id,
            "query": self.query,
            "selected": best.is_some(),
            "selectedSkill": skill.map(|skill| json!({ "id": skill.id, "name": skill.manifest.name })),
            "skill": skill.map(SkillInfo::for_models),
            "candidates": self.candidates,
            "confidence": best.map_or(0.0, |best| best.score),
            "reason": best.map_or("no skill that policy allows fits well enough".into(), |best| best.reasons.join("; ")),
            "systemPatch": self.system_patch,
            "allowedTools": tools,
            "nextActions": if actions.is_empty() { vec!["none"] } else { actions },
            "requiredResources": Vec::from_iter(entrypoint),
            "requiredTools": tools,
        }))
    }

    /// The members that a model gets when it activates a skill.
    pub(crate) fn for_models(&self) -> Value {
        let skill = self.selected();
        let files = |of: fn(&SkillInfo) -> &Vec<String>| {
            nameable(skill.map(of).map_or(&[], Vec::as_slice), LISTED_FILES)
        };
        json!({
            "activeSkills": Vec::from_iter(self.candidates.first()),
            "systemPatch": self.system_patch,
            "progressiveLoading": without_nulls(json!({
                "level0": { "loaded": true, "fields": ["name", "description", "metadata.keywords"] },
                "level1": skill.map(|skill| json!({
                    "loaded": true, "skillName": excerpt(&skill.manifest.name), "source": "SKILL.md", "truncated": self.truncated,
                })),
                "level2": { "loaded": false, "references": files(|skill| &skill.references) },
                "level3": { "loaded": false, "scripts": files(|skill| &skill.scripts), "assets": files(|skill| &skill.assets) },
            })),
            "toolInstructions": self.tool_instructions,
        })
    }
}

pub(crate) fn tool_instructions(skill: &SkillInfo) -> String {
    let mut text = format!(
        "The selected skill has skillId {}. Read a file of it with skillbridge_read_resource when its instructions \
         point to one, and run a script of it with skillbridge_run_script, never in a shell.",
        quoted(&skill.id)
    );
    for (kind, paths) in
        [("References", &skill.references), ("Scripts", &skill.scripts), ("Assets", &skill.assets)]
    {
        let named: Vec<_> = nameable(paths, NAMED_FILES).into_iter().map(|path| quoted(path)).collect();
        if !named.is_empty() {
            text += &format!(
                "\n{kind}: {}{}",
                named.join(", "),
                if named.len() < paths.len() { ", and more" } else { "" }
            );
        }
    }
    text
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

impl Serialize for Candidate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { skill, score, reasons } = self;
        let name = excerpt(&skill.manifest.name);
        json!({ "skillId": skill.id, "name": name, "score": score, "reason": reasons, "reasons": reasons, "skill": skill.for_models() })
            .serialize(serializer)
    }
}

impl Serialize for Prepared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let selected =
            self.selected().map(|SkillInfo { id, manifest, references, scripts, assets, .. }| {
                json!({
                    "id": id, "name": manifest.name, "description": manifest.description, "body": self.body,
                    "references": references, "scripts": scripts, "assets": assets,
                })
            });
        let mut json = json!({ "catalog": self.catalog, "selectedSkill": selected, "activationDecision": self.decision() });
        if let (Value::Object(members), Value::Object(more)) = (&mut json, self.for_models()) {
            members.extend(more);
        }
        without_nulls(json).serialize(serializer)
    }
}
