//! The tools that skills declare in `manifest.json`.

use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_base::text::part;
use skillbridge_base::words::{did_you_mean, excerpt};
use skillbridge_skill::{DeclaredTool, MANIFEST, declared_tools};

use super::Tool;
use crate::route::context::defuse;
use crate::{Cancel, Error, Request, RunOptions, RunResult};

/// Limits on what a model is told: of all tools, and of each one.
const MAX_TOOLS: usize = 512;
const DESCRIPTION_BYTES: usize = 1024;
const SCHEMA_BYTES: usize = 16 << 10;

/// The parts of `skill__SKILL__TOOL`, or of the older `skill.SKILL.TOOL`.
pub fn skill_and_tool(name: &str) -> Option<(&str, &str)> {
    let split = |gap: &str| name.strip_prefix("skill")?.strip_prefix(gap)?.split_once(gap);
    split("__").or_else(|| split(".")).filter(|(skill, tool)| !skill.is_empty() && !tool.is_empty())
}

impl Request {
    /// The tools of the skills that a model may activate, each named `skill__SKILL__TOOL`.
    /// [`Self::call_tool`] carries out their calls.
    pub fn skill_tools(&mut self) -> Result<Vec<Tool>, Error> {
        let state = self.runtime.current().usable()?;
        let mut tools = Vec::new();
        // Offering a skill scans it, so skills without a manifest.json are passed over first.
        let with_manifest = state
            .catalog
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.folder.canonical.join(MANIFEST).exists());
        for (position, entry) in with_manifest {
            let Some((subject, _)) = self.by_model(|this| this.offer(&state, position)) else { continue };
            for DeclaredTool { name: own, description, parameters, .. } in
                declared_tools(&subject.inspection.snapshot).unwrap_or_default()
            {
                let fits = |name: &String| {
                    name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
                };
                let ids = [&entry.ids.unique, &entry.ids.alias].into_iter().filter(|id| !id.contains('_'));
                let name = ids.map(|id| format!("skill__{id}__{own}")).find(fits);
                if let Some(name) = name
                    && parameters.to_string().len() <= SCHEMA_BYTES
                {
                    let description = defuse(part(&description, ..DESCRIPTION_BYTES));
                    tools.push(Tool {
                        name,
                        title: own,
                        description,
                        input_schema: parameters,
                        read_only: false,
                    });
                }
            }
        }
        tools.truncate(MAX_TOOLS);
        Ok(tools)
    }

    /// Checks `arguments`, which are JSON, against the tool's schema, and runs its script with that text as its
    /// one argument. All else is as for [`Self::run`].
    pub fn run_tool(
        &mut self,
        skill: &str,
        tool: &str,
        arguments: &str,
        options: RunOptions,
    ) -> Result<RunResult, Error> {
        self.stream_tool((skill, tool), arguments, options, None)
    }

    #[doc(hidden)]
    pub fn stream_tool(
        &mut self,
        (skill, tool): (&str, &str),
        arguments: &str,
        options: RunOptions,
        streams: Option<crate::Streams>,
    ) -> Result<RunResult, Error> {
        let state = self.runtime.current().usable()?;
        let (subject, engine) = state.find(skill)?;
        let snapshot = &subject.inspection.snapshot;
        let script = || {
            let tools = declared_tools(snapshot).map_err(Error::Skill)?;
            let found = tools.iter().find(|own| own.name == tool).ok_or_else(|| {
                let remedy = did_you_mean(tool, tools.iter().map(|own| &*own.name))
                    .unwrap_or("`skillbridge show` lists its tools".into());
                Error::NotFound(Problem::new(
                    "tool.not_found",
                    format!("the skill has no tool `{}`", excerpt(tool)),
                    remedy,
                ))
            })?;
            found.check(arguments).map_err(Error::Usage).map(|()| found.script(snapshot))
        };
        let script = script().map_err(|error| {
            // The error may quote the manifest, so a caller who may not see the skill gets the denial instead.
            match engine.would_activate(&engine.with_groups(&self.caller), &subject) {
                Ok(decision) if !decision.allowed => self.record_denial(Some(skill), (*decision).clone()),
                _ => error,
            }
        })?;
        let options = RunOptions { args: vec![arguments.into()], is_tool: true, ..options };
        self.stream_script(skill, &script, options, streams)
    }

    #[doc(hidden)]
    pub fn call_skills_tool(
        &mut self,
        skill: &str,
        tool: &str,
        arguments: &str,
        cancel: &Cancel,
    ) -> Result<Value, Error> {
        let mut result =
            self.by_model(|this| this.run_tool(skill, tool, arguments, RunOptions::new().cancel(cancel)))?;
        let path_masker = self.runtime.path_masker();
        result.texts().for_each(|text| *text = path_masker.text(text));
        Ok(json!(result))
    }
}
