//! The prompts, which a user picks.

use rmcp::ErrorData;
use serde_json::{Map, Value, json};
use skillbridge_base::words::excerpt;
use skillbridge_runtime::Request;
use skillbridge_runtime::route::context::defuse;

use super::handler::{invalid, refused};

const USE: &str = "skillbridge-use-skill";
const DEBUG: &str = "skillbridge-debug-skill";
const CREATE: &str = "skillbridge-create-skill";

pub(super) fn list() -> Value {
    let argument = |name: &str, description: &str, required: bool| json!({ "name": name, "description": description, "required": required });
    let task = argument("task", "What you want done", true);
    json!({ "prompts": [
        {
            "name": USE,
            "description": "Do a task with the skill that fits it",
            "arguments": [task, argument("skillId", "Use this very skill", false)],
        },
        { "name": DEBUG, "description": "Find out why a task does or does not get a skill", "arguments": [task] },
        {
            "name": CREATE,
            "description": "Write a new skill",
            "arguments": [argument("skillName", "Its name", true), argument("goal", "What it is for", true)],
        },
    ] })
}

pub(super) fn get(
    request: &mut Request,
    name: &str,
    arguments: &Map<String, Value>,
) -> Result<Value, ErrorData> {
    let optional =
        |key: &str| arguments.get(key).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let required =
        |key: &str| optional(key).ok_or_else(|| invalid(format!("`{key}` must be a text that is not blank")));
    if let Some((key, _)) = arguments.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
        return Err(invalid(format!("`{}` must be a text", excerpt(key))));
    }
    let text = match name {
        USE => {
            let task = required("task")?;
            let prepared = match optional("skillId") {
                Some(skill) => request.activate(skill),
                None => request.prepare(task),
            };
            let context = prepared.map_err(|error| ErrorData {
                code: rmcp::model::ErrorCode::INVALID_PARAMS,
                ..refused(error)
            })?;
            format!("{}\n\nMy task: {task}", context.prompt())
        }
        DEBUG => {
            let task = required("task")?;
            let candidates = request.search(task).map_err(refused)?;
            let lines = candidates.iter().map(|found| {
                format!("\n- {}, {:.2}: {}", found.skill.id, found.score, found.reasons.join("; "))
            });
            format!(
                "Help me find out why this task does or does not get the right skill: {task}\n\nThe router's candidates, with \
                 scores from 0 to 1:{}\n\nCompare the task with the descriptions from skillbridge_list_skills, and propose a \
                 better description or keywords. A skill that is missing from that list is broken or denied: I can run \
                 `skillbridge trace DIR --query TASK --explain` to see why.",
                if candidates.is_empty() { " none.".into() } else { defuse(&lines.collect::<String>()) },
            )
        }
        CREATE => format!(
            "Write a skill named {}. Its goal: {}\n\nMake a folder of that name, in lower case with hyphens. In it, write a \
             SKILL.md whose YAML frontmatter has `name`, and a `description` that says what the skill does and when to use \
             it, in a user's words. Keep its instructions short. Put long documents in references/ and programs in \
             scripts/, and name the hosts, variables and paths that those need. Then check it with `skillbridge lint \
             --profile strict`.",
            required("skillName")?,
            required("goal")?,
        ),
        _ => return Err(invalid(format!("there is no prompt `{}`; see prompts/list", excerpt(name)))),
    };
    Ok(json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] }))
}
