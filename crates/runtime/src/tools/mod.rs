//! Carries out a model's tool calls. No argument can grant anything.

mod builtin;
mod skill_tools;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_skill::is_sensitive;

pub use self::builtin::Tool;
use self::builtin::{ACTIVATE, LIST_RESOURCES, LIST_SKILLS, READ_RESOURCE, READ_SKILL, RUN_SCRIPT, SEARCH};
pub use self::skill_tools::skill_and_tool;
use super::path_masker::PathMasker;
use super::{Cancel, Candidate, Error, Request, RunOptions, Runtime, SkillInfo};
use crate::route::context::replace_tag_openers;

const PAGE: usize = 500;

/// What to tell the model of its call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolResult {
    /// The result, or `{ok: false, error, code, remedy}`.
    pub content: Value,
    /// Whether the call was refused or failed. A script that ran and failed is a result.
    pub is_error: bool,
}

impl ToolResult {
    /// The content as JSON text, in which a skill's words never spell one of the gateway's tags.
    pub fn text(&self) -> String {
        replace_tag_openers(&self.content.to_string(), |opener| format!("\\u{:04x}", u32::from(opener)))
    }

    #[doc(hidden)]
    pub fn of(result: Result<Value, Error>, path_masker: &PathMasker) -> Self {
        let is_error = result.is_err();
        let content = result.unwrap_or_else(|error| {
            let (message, remedy) = error.for_models();
            let mut content =
                json!({ "ok": false, "error": message, "code": error.code(), "remedy": remedy });
            if let (Err(decision), Value::Object(members)) = (error.cause(), &mut content) {
                members.insert("policy".into(), decision.policy.clone().into());
                if let Some(origin) = &decision.origin {
                    members.insert("origin".into(), origin.to_string().into());
                }
            }
            path_masker.json(&mut content);
            content
        });
        Self { content, is_error }
    }
}

impl Runtime {
    #[doc(hidden)]
    pub fn tool_result(&self, result: Result<Value, Error>) -> ToolResult {
        ToolResult::of(result, &self.path_masker())
    }
}

/// The operation of a built-in tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Search,
    Activate,
    ListSkills,
    ReadSkill,
    ListResources,
    ReadResource,
    RunScript,
    Refresh,
}

impl Operation {
    /// Also accepts SkillBridge's dotted names, and those names with `_` for the dot, as some clients send them.
    pub fn named(name: &str) -> Option<Self> {
        Some(match &*name.replace('.', "_") {
            SEARCH | "skillbridge_search" => Self::Search,
            ACTIVATE | "skillbridge_activate" => Self::Activate,
            LIST_SKILLS => Self::ListSkills,
            READ_SKILL => Self::ReadSkill,
            LIST_RESOURCES => Self::ListResources,
            READ_RESOURCE => Self::ReadResource,
            RUN_SCRIPT => Self::RunScript,
            "skillbridge_refresh" => Self::Refresh,
            _ => return None,
        })
    }
}

impl Request {
    /// Carries out a model's call of a [`Tool`], through the gate. `None` if the name is not one of ours.
    /// It blocks while a script runs.
    pub fn call_tool(&mut self, name: &str, arguments: &Value, cancel: &Cancel) -> Option<ToolResult> {
        if let Some((skill, tool)) = skill_and_tool(name) {
            let arguments = if arguments.is_null() { "{}".into() } else { arguments.to_string() };
            let result = self.call_skills_tool(skill, tool, &arguments, cancel);
            return Some(ToolResult::of(result, &self.runtime.path_masker()));
        }
        let (operation, path_masker) = (Operation::named(name)?, self.runtime.path_masker());
        let result = self.by_model(|request| {
            Call { request, arguments, path_masker: &path_masker }.make(operation, cancel)
        });
        Some(ToolResult::of(result, &path_masker))
    }
}

struct Call<'a> {
    request: &'a mut Request,
    arguments: &'a Value,
    path_masker: &'a PathMasker,
}

impl<'a> Call<'a> {
    fn make(&mut self, operation: Operation, cancel: &Cancel) -> Result<Value, Error> {
        if !self.arguments.is_object() && !self.arguments.is_null() {
            return Err(invalid_arguments("the arguments must be a JSON object".into()));
        }
        Ok(match operation {
            Operation::Search => {
                let mut candidates = self.request.search(self.required("query")?)?;
                self.hide_paths(&mut candidates);
                json!(candidates)
            }
            Operation::Activate => {
                let mut prepared = match self.text("skillId")?.filter(|id| !id.trim().is_empty()) {
                    Some(skill) => self.request.activate(skill)?,
                    None => self.request.prepare(self.required("query")?)?,
                };
                self.hide_paths(&mut prepared.candidates);
                prepared.for_models()
            }
            Operation::ListSkills => {
                let offset = self.optional("offset", "a whole number", whole_number)?.unwrap_or(0);
                self.manifests(usize::try_from(offset).unwrap_or(usize::MAX))?.into()
            }
            Operation::Refresh => {
                self.request.runtime.refresh()?;
                json!({ "skillCount": self.request.offers(0, usize::MAX, |_| ())?.items.len(), "skills": self.manifests(0)? })
            }
            Operation::ListResources => {
                let SkillInfo { references, scripts, assets, files, .. } =
                    self.request.offer_of(&self.skill()?, |offer| offer.info())?;
                let mut paths = [references, scripts, assets].concat();
                let is_listed = |path: &String| {
                    ["references/", "scripts/", "assets/"].iter().any(|top| path.starts_with(top))
                };
                paths.extend(files.into_iter().filter(|path| !is_listed(path)));
                paths.retain(|path| !is_sensitive(path) && !path.eq_ignore_ascii_case("SKILL.md"));
                json!(paths)
            }
            Operation::ReadSkill => json!(self.request.read(&self.skill()?, "SKILL.md")?),
            Operation::ReadResource => {
                json!(self.request.read(&self.skill()?, self.required("resourcePath")?)?)
            }
            Operation::RunScript => self.run(cancel)?,
        })
    }

    fn run(&mut self, cancel: &Cancel) -> Result<Value, Error> {
        let texts = |args: &'a Value| args.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
        let args = self.optional("args", "an array of strings", texts)?.unwrap_or_default();
        let timeout =
            self.optional("timeoutMs", "a whole number above 0", |ms| whole_number(ms).filter(|ms| *ms > 0))?;
        // SkillBridge's clients send `enableScripts`. It is checked and then ignored, since only the operator decides that.
        self.optional("enableScripts", "true or false", Value::as_bool)?;
        let mut options = RunOptions::new().args(args).cancel(cancel);
        if let Some(ms) = timeout {
            options = options.timeout(Duration::from_millis(ms));
        }
        let mut result = self.request.run(&self.skill()?, self.required("scriptPath")?, options)?;
        // A file that a script left for the user is of no use without its whole path.
        let kept: Vec<_> = result.hints.extract_if(.., |hint| hint.kind == "kept").collect();
        result.texts().for_each(|text| *text = self.path_masker.text(text));
        result.hints.extend(kept);
        Ok(json!(result))
    }

    /// One page of the skills that the model may use, after the first `skipped`.
    fn manifests(&self, skipped: usize) -> Result<Vec<Value>, Error> {
        let (mut manifests, mut to_skip, mut next) = (Vec::new(), skipped, Some(0));
        while let Some(start) = next.filter(|_| manifests.len() < PAGE) {
            let page = self.request.offers(start, PAGE, |offer| offer.info())?;
            let (count, room) = (page.items.len(), PAGE - manifests.len());
            for mut skill in page.items.into_iter().skip(to_skip).take(room) {
                skill.path = self.path_masker.path(&skill.path);
                manifests.push(skill.for_models());
            }
            (to_skip, next) = (to_skip.saturating_sub(count), page.next);
        }
        Ok(manifests)
    }

    fn hide_paths(&self, candidates: &mut [Candidate]) {
        for Candidate { skill, .. } in candidates {
            Arc::make_mut(skill).path = self.path_masker.path(&skill.path);
        }
    }

    /// The first of `skillId`, `skillName` and `skillPath`. A path only picks among the skills that are served.
    fn skill(&self) -> Result<String, Error> {
        let given = |key| Ok::<_, Error>(self.text(key)?.filter(|text| !text.trim().is_empty()));
        if let Some(skill) = given("skillId")?.or(given("skillName")?) {
            return Ok(skill.into());
        }
        let path = std::path::Path::new(
            given("skillPath")?.ok_or_else(|| invalid_arguments("`skillId` is missing".into()))?,
        );
        let state = self.request.runtime.state();
        let mut fitting = state.catalog.entries.iter().filter(|entry| {
            entry.folder.paths().any(|own| own == path) || self.path_masker.path(&entry.folder.path) == path
        });
        let only = fitting.next().filter(|_| fitting.next().is_none());
        only.map(|entry| entry.ids.alias.clone()).ok_or_else(|| {
            let message = format!("no one skill has the path `{}`", excerpt(&path.to_string_lossy()));
            Error::NotFound(Problem::new("skill.not_found", message, "give its `skillId`"))
        })
    }

    fn required(&self, key: &str) -> Result<&'a str, Error> {
        self.text(key)?.ok_or_else(|| invalid_arguments(format!("`{key}` is missing")))
    }

    fn text(&self, key: &str) -> Result<Option<&'a str>, Error> {
        self.optional(key, "a string", Value::as_str)
    }

    /// Models write `null` for what they leave out.
    fn optional<T>(
        &self,
        key: &str,
        kind: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let value = self.arguments.get(key).filter(|value| !value.is_null());
        value
            .map(|value| read(value).ok_or_else(|| invalid_arguments(format!("`{key}` must be {kind}"))))
            .transpose()
    }
}

/// Some model APIs write every number with a fraction.
fn whole_number(value: &Value) -> Option<u64> {
    value.as_u64().or(value
        .as_f64()
        .filter(|number| *number >= 0.0 && number.fract() == 0.0)
        .map(|number| number as u64))
}

pub fn invalid_arguments(message: String) -> Error {
    Error::Usage(Problem::new("tool.invalid_arguments", message, "call it again, as its schema says"))
}
