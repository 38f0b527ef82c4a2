//! An agent that follows `mock.agent.json`.

use serde::Deserialize;
use serde_json::{Value, json};
use skillbridge_base::files::{self, is_beneath};
use skillbridge_base::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_runtime::Error;

use super::{ActionEnd, Executor};
use crate::episode::{Activation, EVERY_TOOL};
use crate::manifest::{MAX_FILE_BYTES, MOCK};

const LAST: &str = "{last}";
const MAX_TEXT_BYTES: usize = 64 << 20;
const VERSION: u32 = 1;
const REMEDY: &str = "mend it; docs/reference/test-agents.md has its format";
/// The exit code of `skillbridge run` for a script that is denied.
const DENIED: i32 = 126;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    #[serde(rename = "version")]
    _version: Option<u32>,
    responses: Vec<Response>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Response {
    /// Text that the prompt must contain. Without it, the response fits any prompt.
    when: Option<String>,
    /// Whether the skill is activated. If absent, the router decides.
    activate: Option<bool>,
    steps: Vec<Step>,
    output: Option<String>,
    tokens: Option<u64>,
    usd: Option<f64>,
    wall_ms: u64,
    exit_code: i32,
}

#[derive(Deserialize)]
#[serde(try_from = "Written")]
enum Step {
    Read(String),
    Run(String, Vec<String>),
    Write(String, String),
    /// A tool call that is only reported, and not carried out.
    Tool(String, Value),
}

/// A step as the file has it, before its keys are checked against each other.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    read: Option<String>,
    run: Option<String>,
    args: Option<Vec<String>>,
    write: Option<String>,
    content: Option<String>,
    tool: Option<String>,
    input: Option<Value>,
}

impl TryFrom<Written> for Step {
    type Error = &'static str;

    fn try_from(
        Written { read, run, args, write, content, tool, input }: Written,
    ) -> Result<Self, Self::Error> {
        Ok(match (read, (run, args), (write, content), (tool, input)) {
            (Some(path), (None, None), (None, None), (None, None)) => Step::Read(path),
            (None, (Some(script), args), (None, None), (None, None)) => {
                Step::Run(script, args.unwrap_or_default())
            }
            (None, (None, None), (Some(path), _), (None, None)) if !is_beneath(path.as_ref()) => {
                return Err("`write` leaves the workspace");
            }
            (None, (None, None), (Some(path), Some(content)), (None, None)) => Step::Write(path, content),
            (None, (None, None), (None, None), (Some(name), input)) => {
                Step::Tool(name, input.unwrap_or(json!({})))
            }
            _ => {
                return Err(
                    "a step has `read`, `run` and `args`, `write` and `content`, or `tool` and `input`",
                );
            }
        })
    }
}

pub(super) fn run(executor: &mut Executor, prompt: &str) -> Result<ActionEnd, Error> {
    let response = response_to(executor, prompt)?;
    let (is_unscripted, response) = (response.is_none(), response.unwrap_or_default());
    if is_unscripted {
        executor.episode.unseen.push(EVERY_TOOL.into());
    }
    (executor.episode.tokens, executor.episode.usd) = (response.tokens, response.usd);
    let mut last = String::new();
    let (code, fault) = match follow(executor, prompt, &response, &mut last) {
        Ok(code) => (Some(code), None),
        Err(denial @ Error::Denied(_)) => {
            executor.note_denial(&denial);
            (Some(DENIED), None)
        }
        Err(error) => (None, Some(error)),
    };
    executor.episode.exit_code = code;
    executor.episode.output = fill_in_last(response.output.as_deref().unwrap_or(LAST), &last)?;
    Ok(ActionEnd { fault, wall_ms: Some(response.wall_ms), decision: None, is_unscripted })
}

fn response_to(executor: &Executor, prompt: &str) -> Result<Option<Response>, Error> {
    let fits =
        |response: &Response| response.when.as_ref().is_none_or(|part| fold(prompt).contains(&fold(part)));
    Ok(load(executor).map_err(Error::Usage)?.into_iter().find(fits))
}

/// The commands of the calls to `Bash` that the mock would report for a prompt.
#[cfg(target_os = "linux")]
pub(super) fn reported_commands(executor: &Executor, prompt: &str) -> Result<Vec<String>, Error> {
    let commands =
        response_to(executor, prompt)?.unwrap_or_default().steps.into_iter().filter_map(|step| match step {
            Step::Tool(name, input) if name == "Bash" => Some(json::text(&input, "/command").to_owned()),
            _ => None,
        });
    Ok(commands.collect())
}

fn fill_in_last(text: &str, last: &str) -> Result<String, Error> {
    if text.matches(LAST).count().saturating_mul(last.len()) > MAX_TEXT_BYTES {
        return Err(Error::Usage(Problem::new(
            "test.invalid",
            format!("a text of {MOCK} grows beyond 64 MiB"),
            "use `{last}` less often",
        )));
    }
    Ok(text.replace(LAST, last))
}

#[expect(clippy::disallowed_methods, reason = "no permit: a test's own definition, which the operator runs")]
fn load(executor: &Executor) -> Result<Vec<Response>, Problem> {
    let folder = &executor.trial.manifest.folder;
    let file = folder.join(MOCK);
    if file.symlink_metadata().is_err() {
        return Ok(Vec::new());
    }
    let bytes = files::open_folder(folder)
        .map_err(Into::into)
        .and_then(|folder| files::read_in(&folder, MOCK.as_ref(), MAX_FILE_BYTES));
    let bytes = bytes.map_err(|error| {
        Problem::new("test.invalid", format!("cannot be read: {error}"), "make it a plain file").at(&*file)
    })?;
    json::versioned(&bytes, &file, VERSION, "test.invalid", REMEDY).map(|script: Script| script.responses)
}

/// Carries out a response's steps, and returns the exit code. `last` receives the output of each read and run.
fn follow(
    executor: &mut Executor,
    prompt: &str,
    response: &Response,
    last: &mut String,
) -> Result<i32, Error> {
    let (skill, name) = (&executor.env.skill, &executor.trial.manifest.skill.name);
    let id = executor.env.runtime.info(skill)?.id;
    executor.episode.activation = Activation::Absent;
    let is_active = match response.activate {
        Some(true) => executor.request.activate(skill).map(|_| true)?,
        Some(false) => false,
        None => executor.request.prepare(prompt)?.selected().is_some_and(|chosen| chosen.id == id),
    };
    if is_active {
        executor.call("Skill", None, json!({ "skill": name }));
        executor.activated();
    }
    for step in &response.steps {
        match step {
            _ if executor.time_left().is_zero() => return Err(executor.timeout_error()),
            Step::Read(path) => {
                executor.call("Read", None, json!({ "path": path }));
                *last = executor.read(path)?;
            }
            Step::Run(script, args) => {
                let words = [script].into_iter().chain(args).map(String::as_str);
                executor.call(
                    "Bash",
                    None,
                    json!({ "command": shlex::try_join(words).unwrap_or_else(|_| excerpt(script)) }),
                );
                let result = executor.run(script, args)?;
                *last = String::from_utf8_lossy(&result.stdout).into_owned();
                executor.note_failure(script, &result);
                match result.shell_status() {
                    None => return Err(executor.timeout_error()),
                    Some(0) => {}
                    Some(code) => return Ok(code),
                }
            }
            Step::Write(path, content) => {
                executor.call("Write", None, json!({ "path": path }));
                executor.write_in_workspace(path, &fill_in_last(content, last)?)?;
            }
            Step::Tool(name, input) => executor.call(name, None, input.clone()),
        }
    }
    Ok(response.exit_code)
}
