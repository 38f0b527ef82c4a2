//! Asks the gate about a worker's permission requests. An answer applies once, never "always".

use agent_client_protocol::v1::schema::{
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
};
use agent_client_protocol::{Error as AcpError, UntypedMessage};
use serde_json::{Map, Value, json};
use skillbridge_base::json::{at, items, text};
use skillbridge_policy::{TOOL_KINDS, ToolUse};
use skillbridge_runtime::Target;

use super::{Answer, Conversation};
use crate::store::TaskDenial;
use crate::turn::Turn;

const METHOD: &str = "session/request_permission";
const MAX_OPEN_CALLS: usize = 256;
const MAX_TARGETS: usize = 1000;
const MAX_CALL_BYTES: usize = 64 << 10;
/// The argument names under which agents pass a file's path.
const PATH_KEYS: &[&str] = &["path", "file_path", "filePath", "filepath", "absolute_path", "notebook_path"];

/// Declines a request that arrives when no task is running.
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
        if matches!(text(update, "/status"), "completed" | "failed") {
            self.calls.remove(id);
        } else if self.calls.len() < MAX_OPEN_CALLS || self.calls.contains_key(id) {
            let call = self.merged(update).to_string();
            if id.len() + call.len() <= MAX_CALL_BYTES {
                self.calls.insert(id.into(), call);
            }
        }
    }

    /// Merges an update into what is known of a call, keeping only the fields that a decision needs.
    fn merged(&self, update: &Value) -> Value {
        let known =
            self.calls.get(text(update, "/toolCallId")).and_then(|call| serde_json::from_str(call).ok());
        let mut call: Map<_, _> = known.unwrap_or_default();
        let only = |object: &Value, keys: &[&str]| {
            Value::Object(
                keys.iter().filter_map(|&key| Some((key.into(), object.get(key)?.clone()))).collect(),
            )
        };
        for (key, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let each = || items(value, "").iter().map(|item| only(item, &["type", "path"])).collect();
            let kept = match key.as_str() {
                "kind" | "title" => value.clone(),
                "locations" | "content" => each(),
                "rawInput" => only(value, &[&["command", "cmd", "url"], PATH_KEYS].concat()),
                _ => continue,
            };
            call.insert(key.clone(), kept);
        }
        call.into()
    }

    pub(super) fn answer(&mut self, turn: &mut Turn, request: &UntypedMessage) -> Answer {
        if request.method != METHOD || !turn.is_prompt_sent || turn.live.state().stop_request.is_some() {
            turn.journal.record("raw", json!({ "declined": request.method }));
            return decline(request);
        }
        let call = self.merged(at(&request.params, "/toolCall"));
        let tool = tool_use(&call);
        let verdict = turn.monitor.permit(&turn.task_id, &tool, &targets(&call, &tool.kind));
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
                    (turn.quote(&format!("{}: {}", tool.kind, tool.title)), turn.monitor.clean(&hint));
                turn.refuse(TaskDenial {
                    kind: "tool".into(),
                    target,
                    hint: hint.chars().take(2000).collect(),
                });
                if let Value::Object(record) = &mut record {
                    record.insert("denial".into(), json!(denial));
                }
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
            // Some workers give the command only as the title.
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
    let has_paths = matches!(kind, "read" | "search" | "edit" | "delete" | "move");
    let given =
        PATH_KEYS.iter().filter_map(|key| at(call, "/rawInput").get(key)?.as_str()).filter(|_| has_paths);
    let target = if matches!(kind, "edit" | "delete" | "move") { Target::Write } else { Target::Read };
    let paths = located.chain(given).filter(|path| !path.is_empty()).map(|path| target(path.into()));
    let diffs = items(call, "/content").iter().filter(|block| text(block, "/type") == "diff");
    let written = diffs.map(|diff| Target::Write(text(diff, "/path").into()));
    let url =
        at(call, "/rawInput/url").as_str().filter(|_| kind == "fetch").map(|url| Target::Url(url.into()));
    url.into_iter().chain(written).chain(paths).take(MAX_TARGETS).collect()
}
