//! The declarations of the built-in tools.

use serde_json::{Value, json};

pub(super) const SEARCH: &str = "skillbridge_search_skills";
pub(super) const ACTIVATE: &str = "skillbridge_activate_skill";
pub(super) const LIST_SKILLS: &str = "skillbridge_list_skills";
pub(super) const READ_SKILL: &str = "skillbridge_read_skill";
pub(super) const LIST_RESOURCES: &str = "skillbridge_list_resources";
pub(super) const READ_RESOURCE: &str = "skillbridge_read_resource";
pub(super) const RUN_SCRIPT: &str = "skillbridge_run_script";

/// A tool to declare to a model. [`Request::call_tool`](crate::Request::call_tool) carries out its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tool {
    /// Up to 64 ASCII letters, digits, `_` and `-`, which every model API takes.
    pub name: String,
    /// A title to show to people.
    pub title: String,
    /// When to call it, and what comes back.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// Whether it changes nothing.
    pub read_only: bool,
}

impl Tool {
    #[doc(hidden)]
    pub fn new(name: &str, title: &str, description: &str, input_schema: Value, read_only: bool) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            description: description.into(),
            input_schema,
            read_only,
        }
    }

    /// All built-in tools. With a [`Prepared`](crate::Prepared) prompt, a model needs only the last two.
    pub fn all() -> Vec<Self> {
        let text = |description: &str| json!({ "type": "string", "description": description });
        let (query, id) = (text("The user's task, in the user's words"), text("The skill's id"));
        let tool = |name: &str, title: &str, description: &str, properties: Value, required: &[&str]| Self {
            name: name.into(),
            title: title.into(),
            description: description.into(),
            input_schema: json!({ "type": "object", "properties": properties, "required": required }),
            read_only: name != RUN_SCRIPT,
        };
        vec![
            tool(
                ACTIVATE,
                "Activate a skill",
                "Loads the instructions of the skill that best fits a task. Call this before starting a task that a \
                 skill may cover, and follow the `systemPatch` that it returns. If `activeSkills` is empty, go on \
                 without a skill.",
                json!({ "query": query, "skillId": text("Only to activate this very skill, whatever the query") }),
                &["query"],
            ),
            tool(
                SEARCH,
                "Search skills",
                "Finds the skills that fit a task, best first, each with its id, a score from 0 to 1 and why it \
                 matched. It loads no instructions. An empty list means that none fits.",
                json!({ "query": query }),
                &["query"],
            ),
            tool(
                LIST_SKILLS,
                "List skills",
                "Lists the skills with their ids, descriptions and files, 500 at a time. The list may be long: to \
                 find one for a task, search instead.",
                json!({ "offset": { "type": "integer", "minimum": 0, "description": "How many to skip" } }),
                &[],
            ),
            tool(
                READ_SKILL,
                "Read a skill",
                "Returns a skill's whole SKILL.md. Use it when the instructions were cut short, or when you know the id.",
                json!({ "skillId": id }),
                &["skillId"],
            ),
            tool(
                LIST_RESOURCES,
                "List a skill's files",
                "Lists the paths of a skill's references, scripts, assets and other files.",
                json!({ "skillId": id }),
                &["skillId"],
            ),
            tool(
                READ_RESOURCE,
                "Read a skill's file",
                "Returns one file of a skill, if policy allows it. Use it when a skill's instructions point to a file.",
                json!({ "skillId": id, "resourcePath": text("The path within the skill, such as references/api.md") }),
                &["skillId", "resourcePath"],
            ),
            tool(
                RUN_SCRIPT,
                "Run a skill's script",
                "Runs a script of a skill in a sandbox, if policy allows it, and returns its output and exit code. Use \
                 it in place of a shell for any skill's script. `denials` lists what the sandbox refused: only the \
                 user can allow that, so tell them, and do not work around it.",
                json!({
                    "skillId": id,
                    "scriptPath": text("The path within the skill, such as scripts/convert.py"),
                    "args": {
                        "type": "array",
                        "items": { "type": "string" },
                        "description": "Passed literally, with no shell. Relative paths start in the workspace",
                    },
                    "timeoutMs": { "type": "integer", "minimum": 1, "description": "Can only shorten the user's limit" },
                }),
                &["skillId", "scriptPath"],
            ),
        ]
    }

    /// The tool as an item of `tools` in OpenAI's Chat Completions.
    pub fn for_openai(&self) -> Value {
        let Self { name, description, input_schema, .. } = self;
        json!({ "type": "function", "function": { "name": name, "description": description, "parameters": input_schema } })
    }

    /// The tool as an item of `tools` in Anthropic's Messages.
    pub fn for_anthropic(&self) -> Value {
        json!({ "name": self.name, "description": self.description, "input_schema": self.input_schema })
    }
}
