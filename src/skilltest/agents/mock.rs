//! An agent that follows `mock.agent.json`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Ended, Hands};
use crate::base::files::{self, is_beneath};
use crate::base::json;
use crate::base::problem::Problem;
use crate::base::words::{excerpt, fold};
use crate::runtime::Error;
use crate::skilltest::episode::{Activation, EVERY_TOOL};
use crate::skilltest::manifest::{MAX_FILE_BYTES, MOCK};

const LAST: &str = "{last}";
const MAX_TEXT_BYTES: usize = 64 << 20;
const VERSION: u32 = 1;
const REMEDY: &str = "mend it; docs/test-agents.md has its format";
/// What the command line gives for a script that is denied.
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
    /// A part of the prompt. Without it, any fits.
    when: Option<String>,
    /// Without it, the router decides.
    activate: Option<bool>,
    steps: Vec<Checked>,
    output: Option<String>,
    tokens: Option<u64>,
    usd: Option<f64>,
    wall_ms: u64,
    exit_code: i32,
}

#[derive(Deserialize)]
#[serde(try_from = "Written")]
struct Checked(Step);

enum Step {
    Read(String),
    Run(String, Vec<String>),
    Write(String, String),
    /// It is reported, and not made.
    Tool(String, Value),
}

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

impl TryFrom<Written> for Checked {
    type Error = &'static str;

    fn try_from(
        Written { read, run, args, write, content, tool, input }: Written,
    ) -> Result<Self, Self::Error> {
        Ok(Self(match (read, (run, args), (write, content), (tool, input)) {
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
        }))
    }
}

pub(super) fn play(hands: &mut Hands, prompt: &str) -> Result<Ended, Error> {
    let fits = |response: &Response| response.when.iter().all(|part| fold(prompt).contains(&fold(part)));
    let response = load(hands).map_err(Error::Usage)?.into_iter().find(fits);
    let (is_unscripted, response) = (response.is_none(), response.unwrap_or_default());
    hands.episode.unseen.extend(is_unscripted.then(|| EVERY_TOOL.into()));
    (hands.episode.tokens, hands.episode.usd) = (response.tokens, response.usd);
    let mut last = String::new();
    let (code, fault) = match follow(hands, prompt, &response, &mut last) {
        Ok(code) => (Some(code), None),
        Err(denial @ Error::Denied(_)) => {
            hands.note_denial(&denial);
            (Some(DENIED), None)
        }
        Err(error) => (None, Some(error)),
    };
    hands.episode.exit_code = code;
    hands.episode.output = filled(response.output.as_deref().unwrap_or(LAST), &last)?;
    Ok(Ended { fault, wall_ms: Some(response.wall_ms), decision: None, is_unscripted })
}

fn filled(text: &str, last: &str) -> Result<String, Error> {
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
fn load(hands: &Hands) -> Result<Vec<Response>, Problem> {
    let folder = &hands.trial.manifest.folder;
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

/// The exit code. `last` is what the last read or run gave.
fn follow(hands: &mut Hands, prompt: &str, response: &Response, last: &mut String) -> Result<i32, Error> {
    let (skill, name) = (&hands.stage.skill, &hands.trial.manifest.skill.name);
    let id = hands.stage.runtime.info(skill)?.id;
    hands.episode.activation = Activation::Absent;
    let is_active = match response.activate {
        Some(true) => hands.request.activate(skill).map(|_| true)?,
        Some(false) => false,
        None => hands.request.prepare(prompt)?.selected().is_some_and(|chosen| chosen.id == id),
    };
    if is_active {
        hands.call("Skill", None, json!({ "skill": name }));
        hands.activated();
    }
    for Checked(step) in &response.steps {
        match step {
            _ if hands.time_left().is_zero() => return Err(hands.too_late()),
            Step::Read(path) => {
                hands.call("Read", None, json!({ "path": path }));
                *last = hands.read(path)?;
            }
            Step::Run(script, args) => {
                let words = [script].into_iter().chain(args).map(String::as_str);
                hands.call(
                    "Bash",
                    None,
                    json!({ "command": shlex::try_join(words).unwrap_or_else(|_| excerpt(script)) }),
                );
                let result = hands.run(script, args)?;
                *last = String::from_utf8_lossy(&result.stdout).into_owned();
                hands.note_failure(script, &result);
                match result.shell_status() {
                    None => return Err(hands.too_late()),
                    Some(0) => {}
                    Some(code) => return Ok(code),
                }
            }
            Step::Write(path, content) => {
                hands.call("Write", None, json!({ "path": path }));
                hands.write_in_workspace(path, &filled(content, last)?)?;
            }
            Step::Tool(name, input) => hands.call(name, None, input.clone()),
        }
    }
    Ok(response.exit_code)
}
