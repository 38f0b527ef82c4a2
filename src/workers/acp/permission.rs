//! Puts a worker's requests for permission to the gate. An answer holds once, and never "always".

use agent_client_protocol::v1::schema::{
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
};
use agent_client_protocol::{Error as AcpError, UntypedMessage};
use serde_json::{Map, Value, json};

use super::{Answer, Conversation};
use crate::base::json::{at, items, text};
use crate::base::words::among;
use crate::policy::{TOOL_KINDS, ToolUse};
use crate::runtime::Target;
use crate::workers::archive::Refused;
use crate::workers::turn::Turn;

const METHOD: &str = "session/request_permission";
const MAX_OPEN_CALLS: usize = 256;
const MAX_TARGETS: usize = 1000;
const MAX_CALL_BYTES: usize = 64 << 10;
/// What agents call a file, among a tool's arguments.
const PATH_KEYS: &str = "path file_path filePath filepath absolute_path notebook_path";

/// For a request that comes when no task is under way.
pub(super) fn decline(request: &UntypedMessage) -> Answer {
    if request.method == METHOD { Ok(outcome(None)) } else { Err(AcpError::method_not_found()) }
}

fn outcome(option: Option<&str>) -> Value {
    let selected =
        |id: &str| RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id.to_owned()));
    json!(RequestPermissionResponse::new(option.map_or(RequestPermissionOutcome::Cancelled, selected)))
}

impl Conversation {
    pub(super) fn note_call(&mut self, update: &Value) {
        let id = text(update, "/toolCallId");
        if among(text(update, "/status"), "completed failed") {
            self.calls.remove(id);
        } else if self.calls.len() < MAX_OPEN_CALLS || self.calls.contains_key(id) {
            let call = self.merged(update).to_string();
            if id.len() + call.len() <= MAX_CALL_BYTES {
                self.calls.insert(id.into(), call);
            }
        }
    }

    /// What has been said of a call, without the bulk of its arguments and its content.
    fn merged(&self, update: &Value) -> Value {
        let known =
            self.calls.get(text(update, "/toolCallId")).and_then(|call| serde_json::from_str(call).ok());
        let mut call: Map<_, _> = known.unwrap_or_default();
        let only = |object: &Value, keys: &str| {
            Value::Object(
                keys.split(' ').filter_map(|key| Some((key.into(), object.get(key)?.clone()))).collect(),
            )
        };
        for (key, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let each = || items(value, "").iter().map(|item| only(item, "type path")).collect();
            let kept = match key.as_str() {
                "kind" | "title" => value.clone(),
                "locations" | "content" => each(),
                "rawInput" => only(value, &format!("command cmd url {PATH_KEYS}")),
                _ => continue,
            };
            call.insert(key.clone(), kept);
        }
        call.into()
    }

    pub(super) fn answer(&mut self, turn: &mut Turn, request: &UntypedMessage) -> Answer {
        if request.method != METHOD || !turn.is_prompt_sent || turn.desk.state().order.is_some() {
            turn.journal.record("raw", json!({ "declined": request.method }));
            return decline(request);
        }
        let call = self.merged(at(&request.params, "/toolCall"));
        let tool = tool_use(&call);
        let verdict = turn.warden.permit(&turn.task_id, &tool, &targets(&call, &tool.kind));
        let wanted = if verdict.is_ok() { "allow_once" } else { "reject_once" };
        let options = items(&request.params, "/options");
        let option = options
            .iter()
            .find(|option| text(option, "/kind") == wanted)
            .map(|option| text(option, "/optionId"));
        // Two options with one id could make "once" mean "always".
        let option =
            option.filter(|id| options.iter().filter(|option| text(option, "/optionId") == *id).count() == 1);
        let mut record = json!({ "kind": tool.kind, "title": tool.title, "answer": option.map_or("cancelled", |_| wanted) });
        match verdict {
            Ok(()) if option.is_none() => {
                turn.warn("a request that policy allows was declined: it offered no way to allow it once")
            }
            Ok(()) => {}
            Err(denial) => {
                let hint = format!("{}; {}", denial.reason, denial.remedy.as_deref().unwrap_or_default());
                let (target, hint) =
                    (turn.quote(&format!("{}: {}", tool.kind, tool.title)), turn.warden.clean(&hint));
                turn.refuse(Refused { kind: "tool".into(), target, hint: hint.chars().take(2000).collect() });
                record
                    .as_object_mut()
                    .into_iter()
                    .for_each(|record| _ = record.insert("denial".into(), json!(denial)));
            }
        }
        turn.journal.end_paragraph();
        turn.journal.record("permission", record);
        Ok(outcome(option))
    }
}

fn tool_use(call: &Value) -> ToolUse {
    let kind = Some(text(call, "/kind")).filter(|kind| TOOL_KINDS.contains(kind) || *kind == "switch_mode");
    let title = text(call, "/title");
    let command =
        match ["/rawInput/command", "/rawInput/cmd"].into_iter().find_map(|pointer| call.pointer(pointer)) {
            Some(Value::Array(words)) => words.iter().filter_map(Value::as_str).map(Into::into).collect(),
            Some(Value::String(line)) => words(line),
            // Some give the command only as the title.
            _ if kind == Some("execute") => words(title),
            _ => Vec::new(),
        };
    ToolUse { kind: kind.unwrap_or("other").into(), title: title.into(), command }
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(Into::into).collect())
}

fn targets(call: &Value, kind: &str) -> Vec<Target> {
    let located = items(call, "/locations").iter().map(|location| text(location, "/path"));
    // The arguments of other tools, such as those of an MCP server, need not be this machine's paths.
    let has_paths = among(kind, "read search edit delete move");
    let given =
        PATH_KEYS.split(' ').filter_map(|key| at(call, "/rawInput").get(key)?.as_str()).filter(|_| has_paths);
    let target = if among(kind, "edit delete move") { Target::Write } else { Target::Read };
    let paths = located.chain(given).filter(|path| !path.is_empty()).map(|path| target(path.into()));
    let diffs = items(call, "/content").iter().filter(|block| text(block, "/type") == "diff");
    let written = diffs.map(|diff| Target::Write(text(diff, "/path").into()));
    let url =
        at(call, "/rawInput/url").as_str().filter(|_| kind == "fetch").map(|url| Target::Url(url.into()));
    url.into_iter().chain(written).chain(paths).take(MAX_TARGETS).collect()
}
