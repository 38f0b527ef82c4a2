//! MCP's methods. Each is one request to the runtime, on a thread that may block.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    CustomRequest, CustomResult, ErrorCode, GetPromptRequestParams, GetPromptResponse, GetPromptResult,
    GetSkillRequestParams, GetSkillResult, Implementation, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListSkillsResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, RequestId, SKILLS_EXTENSION_ID,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_base::words::excerpt;
use skillbridge_install::{Store, is_framework_tool};
use skillbridge_policy::Bearer;
use skillbridge_repo::Repository;
use skillbridge_runtime::trace::Trace;
use skillbridge_runtime::{Cancel, Error, Operation, Request, Runtime, Tool, ToolResult, skill_and_tool};
use skillbridge_workers::{self as workers, Workers};
use tokio::sync::Notify;

use super::{prompts, resources};
use crate::serve::{Cache, Load};

pub(super) const MAX_REQUESTS: usize = 256;
const MAX_SCRIPTS: usize = 8;
const MAX_QUEUED_SCRIPTS: usize = 64;
/// The latest trace is kept for this many clients.
const MAX_TRACES: usize = 256;
const MAX_COMPLETIONS: usize = 100;
/// rmcp reports these methods as unknown when their parameters are invalid.
const METHODS: &[&str] = &[
    "initialize", "tools/call", "tools/list", "resources/read", "resources/list", "resources/templates/list",
    "prompts/get", "prompts/list", "completion/complete", "skills/list", "skills/get",
];
const INSTRUCTIONS: &str = "Skills are instructions, references and scripts for particular tasks. Before a task that \
    one may cover, call skillbridge_activate_skill with the user's request. Run a skill's scripts with \
    skillbridge_run_script, never in a shell. If policy denies something, tell the user, and do not work around it.";

/// Identifies a client. Over standard input there is one client, with no caller and no session.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Client {
    pub(super) caller: Option<Bearer>,
    pub(super) session: Option<Digest>,
}

impl Hash for Client {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.caller.as_ref().map(|caller| &caller.name), self.session).hash(state);
    }
}

#[derive(Clone)]
pub(super) struct Server {
    runtime: Runtime,
    extras: Arc<Extras>,
    pub(super) load: Load,
    traces: Arc<Cache<Client, Trace>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// The optional components that add tools of their own.
#[derive(Default)]
pub struct Extras {
    pub store: Option<Store>,
    pub repository: Option<Repository>,
    pub workers: Option<Arc<Workers>>,
}

impl Extras {
    fn tools(&self) -> Vec<Tool> {
        let mut tools = Vec::new();
        if self.store.is_some() {
            tools.extend(Store::tools());
        }
        if self.repository.is_some() {
            tools.extend(Repository::tools());
        }
        if self.workers.is_some() {
            tools.extend(Workers::tools());
        }
        tools
    }

    fn call_tool(
        &self,
        request: &mut Request,
        name: &str,
        arguments: &Value,
        cancel: &Cancel,
    ) -> Option<ToolResult> {
        let answer = self.repository.as_ref().and_then(|repository| repository.call_tool(name, arguments));
        answer
            .or_else(|| self.workers.as_ref()?.call_tool(request, name, arguments, cancel))
            .map(|answer| request.runtime().tool_result(answer))
            .or_else(|| self.store.as_ref()?.call_tool_in(request, name, arguments, cancel))
    }
}

struct Call {
    client: Client,
    id: RequestId,
    /// Cannot be upgraded once the call has ended.
    cancelled: Weak<Notify>,
}

type Context = RequestContext<RoleServer>;
type Answer<T> = Result<T, ErrorData>;

impl Server {
    pub(super) fn new(runtime: Runtime, extras: Extras) -> Self {
        Self {
            runtime,
            extras: extras.into(),
            load: Load::new(MAX_REQUESTS, MAX_SCRIPTS, MAX_QUEUED_SCRIPTS),
            traces: Cache::new(MAX_TRACES, Duration::MAX).into(),
            calls: Arc::default(),
        }
    }

    /// Cancels a call when the cancellation arrives on a separate connection.
    pub(super) fn cancel(&self, client: &Client, id: &RequestId) {
        let calls = lock(&self.calls);
        let own = calls.iter().filter(|call| call.client == *client && call.id == *id);
        for cancelled in own.filter_map(|call| call.cancelled.upgrade()) {
            cancelled.notify_one();
        }
    }

    async fn answer<T: DeserializeOwned>(
        &self,
        context: &Context,
        is_script: bool,
        work: impl FnOnce(&mut Request, &Cancel) -> Answer<Value> + Send + 'static,
    ) -> Answer<T> {
        let _slot = self
            .load
            .admit()
            .ok_or_else(|| internal(format!("{MAX_REQUESTS} requests are under way; try again")))?;
        let (client, cancelled) = (client_of(context), Arc::new(Notify::new()));
        // Clients of the newer revision cannot be told apart, and cancel by hanging up.
        if has_sessions(context) {
            let mut calls = lock(&self.calls);
            calls.retain(|call| call.cancelled.strong_count() > 0);
            calls.push(Call {
                client: client.clone(),
                id: context.id.clone(),
                cancelled: Arc::downgrade(&cancelled),
            });
        }
        let Self { runtime, traces, .. } = self.clone();
        let working = self.load.work(is_script, move |cancel| {
            let mut request = client
                .caller
                .as_ref()
                .map_or_else(|| runtime.request(), |bearer| runtime.request_of(bearer, uuid::Uuid::new_v4()));
            let answer = work(&mut request, cancel);
            if !request.trace().events.is_empty() {
                traces.insert(client, request.trace().clone(), 1);
            }
            answer.map_err(|error| ErrorData {
                message: runtime.path_masker().text(&error.message).into(),
                ..error
            })
        });
        tokio::select! {
            answer = working => typed(answer.map_err(|error| internal(error.to_string()))??),
            () = context.ct.cancelled() => Err(internal("it was cancelled".into())),
            () = cancelled.notified() => Err(internal("it was cancelled".into())),
        }
    }

    /// The trace of this client's latest request that recorded any event.
    fn latest_trace(&self, client: &Client) -> ToolResult {
        let trace = self.traces.get(client);
        let path_masker = self.runtime.path_masker();
        let shown = trace.map(|trace| path_masker.trace(trace));
        let none = || {
            Error::NotFound(Problem::new(
                "trace.not_found", "there is no trace yet", "search, read or run first",
            ))
        };
        ToolResult::of(shown.ok_or_else(none), &path_masker)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = json!({ "tools": {}, "resources": {}, "prompts": {}, "completions": {}, "extensions": { SKILLS_EXTENSION_ID: {} } });
        // The name under which clients know SkillBridge's server.
        let server =
            Implementation::new("agent-skill-bridge", env!("CARGO_PKG_VERSION")).with_title("skillbridge");
        let instructions =
            [INSTRUCTIONS].into_iter().chain(self.extras.workers.as_ref().map(|_| workers::INSTRUCTIONS));
        ServerConfig::new(typed(capabilities).unwrap_or_default())
            .with_server_info(server)
            .with_instructions(instructions.collect::<Vec<_>>().join("\n"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListToolsResult> {
        let declare = |Tool { name, title, description, input_schema, read_only, .. }| {
            let annotations = json!({
                "title": title,
                "readOnlyHint": read_only,
                "idempotentHint": read_only,
                "destructiveHint": !read_only,
                "openWorldHint": !read_only,
            });
            json!({ "name": name, "title": title, "description": description, "inputSchema": input_schema, "annotations": annotations })
        };
        let extra = self.extras.tools();
        let list = move |request: &mut Request, _: &Cancel| {
            // If the policy is invalid, skills' tools are left out. Calling one of our own tools then reports the
            // error.
            let tools = Tool::all().into_iter().chain(extra).chain(request.skill_tools().unwrap_or_default());
            Ok(json!({ "tools": tools.map(declare).collect::<Vec<_>>() }))
        };
        self.answer(&context, false, list).await
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Answer<CallToolResponse> {
        let (this, client) = (self.clone(), client_of(&context));
        let is_script = Operation::named(&call.name) == Some(Operation::RunScript)
            || skill_and_tool(&call.name).is_some()
            || is_framework_tool(&call.name);
        let work = move |request: &mut Request, cancel: &Cancel| {
            let arguments = call.arguments.into();
            let result = match &*call.name.replace('.', "_") {
                "skillbridge_trace_latest" => Some(this.latest_trace(&client)),
                _ => request
                    .call_tool(&call.name, &arguments, cancel)
                    .or_else(|| this.extras.call_tool(request, &call.name, &arguments, cancel)),
            };
            let result = result.ok_or_else(|| {
                invalid(format!("there is no tool `{}`; see tools/list", excerpt(&call.name)))
            })?;
            Ok(json!({ "content": [{ "type": "text", "text": result.text() }], "isError": result.is_error }))
        };
        self.answer::<CallToolResult>(&context, is_script, work).await.map(Into::into)
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListResourcesResult> {
        let start = cursor(page)?;
        self.answer(&context, false, move |request, _| resources::list(request, start)).await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Answer<ListResourceTemplatesResult> {
        typed(resources::templates())
    }

    async fn read_resource(
        &self,
        asked: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let read = self.answer::<ReadResourceResult>(&context, false, move |request, _| {
            resources::read(request, &asked.uri)
        });
        read.await.map(Into::into)
    }

    async fn list_skills(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListSkillsResult> {
        let start = cursor(page)?;
        self.answer(&context, false, move |request, _| resources::list_skills(request, start)).await
    }

    async fn get_skill(&self, asked: GetSkillRequestParams, context: Context) -> Answer<GetSkillResult> {
        self.answer(&context, false, move |request, _| resources::get_skill(request, &asked.uri)).await
    }

    async fn list_prompts(&self, _: Option<PaginatedRequestParams>, _: Context) -> Answer<ListPromptsResult> {
        typed(prompts::list())
    }

    async fn get_prompt(&self, asked: GetPromptRequestParams, context: Context) -> Answer<GetPromptResponse> {
        let work = move |request: &mut Request, _: &Cancel| {
            prompts::get(request, &asked.name, &asked.arguments.unwrap_or_default())
        };
        self.answer::<GetPromptResult>(&context, false, work).await.map(Into::into)
    }

    async fn complete(&self, asked: CompleteRequestParams, context: Context) -> Answer<CompleteResult> {
        let work = move |request: &mut Request, _: &Cancel| {
            let mut ids = match &*asked.argument.name {
                "skillId" => request.ids_from(&asked.argument.value, MAX_COMPLETIONS + 1).map_err(refused)?,
                _ => Vec::new(),
            };
            let has_more = ids.len() > MAX_COMPLETIONS;
            ids.truncate(MAX_COMPLETIONS);
            Ok(json!({ "completion": { "values": ids, "hasMore": has_more } }))
        };
        self.answer(&context, false, work).await
    }

    async fn on_custom_request(
        &self,
        CustomRequest { method, .. }: CustomRequest,
        context: Context,
    ) -> Answer<CustomResult> {
        // The newer revision has no `initialize`.
        let is_removed = method == "initialize" && !has_sessions(&context);
        Err(if METHODS.contains(&method.as_str()) && !is_removed {
            invalid(format!("a parameter of {method} is missing, or has the wrong type"))
        } else {
            ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("there is no method `{}`", excerpt(&method)),
                None,
            )
        })
    }
}

/// Whether the client speaks a revision from before MCP became stateless.
fn has_sessions(context: &Context) -> bool {
    context.protocol_version().is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str())
}

fn client_of(context: &Context) -> Client {
    context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get()).cloned().unwrap_or_default()
}

fn cursor(page: Option<PaginatedRequestParams>) -> Answer<usize> {
    let cursor = page.and_then(|page| page.cursor);
    cursor.map_or(Ok(0), |cursor| {
        cursor.parse().map_err(|_| invalid("the cursor is not one that this server gave".into()))
    })
}

/// Converts JSON to rmcp's type, which rmcp then adapts to the client's protocol version.
fn typed<T: DeserializeOwned>(result: Value) -> Answer<T> {
    serde_json::from_value(result).map_err(|error| internal(format!("the result is malformed: {error}")))
}

/// Converts a runtime error to an MCP error.
pub(super) fn refused(error: Error) -> ErrorData {
    let code = match error {
        Error::NotFound(_) | Error::Skill(_) => ErrorCode::RESOURCE_NOT_FOUND,
        Error::Denied(_) | Error::Usage(_) => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    let (message, remedy) = error.for_models();
    ErrorData::new(code, format!("{message}; {remedy}"), Some(json!({ "code": error.code() })))
}

pub(super) fn invalid(message: String) -> ErrorData {
    ErrorData::invalid_params(message, None)
}

fn internal(message: String) -> ErrorData {
    ErrorData::internal_error(message, None)
}
