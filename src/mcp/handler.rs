//! The methods of the protocol. Each is one request of the runtime, on a thread that may block.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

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
use tokio::sync::Notify;

use super::{prompts, resources};
use crate::audit::Trace;
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::base::words::{among, excerpt};
use crate::install::{Store, is_framework_tool};
use crate::policy::Bearer;
use crate::repo::Repository;
use crate::runtime::{Cancel, Error, Operation, Request, Runtime, Tool, ToolResult, skill_and_tool};
use crate::serve::Load;
use crate::workers::{self, Workers};

pub(super) const MAX_REQUESTS: usize = 256;
const MAX_SCRIPTS: usize = 8;
const MAX_QUEUED_SCRIPTS: usize = 64;
/// The latest trace is kept for this many clients.
const MAX_TRACES: usize = 256;
const MAX_COMPLETIONS: usize = 100;
/// rmcp takes one of these for an unknown method if its parameters do not fit.
const METHODS: &str = "initialize tools/call tools/list resources/read resources/list resources/templates/list \
                       prompts/get prompts/list completion/complete skills/list skills/get";
const INSTRUCTIONS: &str = "Skills are instructions, references and scripts for particular tasks. Before a task that \
    one may cover, call skillbridge_activate_skill with the user's request. Run a skill's scripts with \
    skillbridge_run_script, never in a shell. If policy denies something, tell the user, and do not work around it.";

/// Over standard input there is one, with neither.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Client {
    pub(super) caller: Option<Bearer>,
    pub(super) session: Option<Digest>,
}

#[derive(Clone)]
pub(super) struct Server {
    runtime: Runtime,
    extras: Arc<Extras>,
    load: Load,
    /// Newest first.
    traces: Arc<Mutex<VecDeque<(Client, Trace)>>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// What has tools of its own, if it is on offer.
#[derive(Default)]
pub(crate) struct Extras {
    pub(crate) store: Option<Store>,
    pub(crate) repository: Option<Repository>,
    pub(crate) workers: Option<Arc<Workers>>,
}

impl Extras {
    fn tools(&self) -> Vec<Tool> {
        self.store
            .iter()
            .flat_map(|_| Store::tools())
            .chain(self.repository.iter().flat_map(|_| Repository::tools()))
            .chain(self.workers.iter().flat_map(|_| Workers::tools()))
            .collect()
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
    /// Dead once the call is over.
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
            traces: Arc::default(),
            calls: Arc::default(),
        }
    }

    /// For a cancellation that comes on a connection of its own.
    pub(super) fn cancel(&self, client: &Client, id: &RequestId) {
        let calls = lock(&self.calls);
        let own = calls.iter().filter(|call| call.client == *client && call.id == *id);
        own.filter_map(|call| call.cancelled.upgrade()).for_each(|cancelled| cancelled.notify_one());
    }

    async fn answer<T: DeserializeOwned>(
        &self,
        context: &Context,
        is_script: bool,
        work: impl FnOnce(&mut Request, &Cancel) -> Answer<Value> + Send + 'static,
    ) -> Answer<T> {
        let _place = self
            .load
            .admit()
            .ok_or_else(|| internal(format!("{MAX_REQUESTS} requests are under way; try again")))?;
        let (client, cancelled) = (client_of(context), Arc::new(Notify::new()));
        // Clients of the newer revision cannot be told apart, and cancel by hanging up.
        if context
            .protocol_version()
            .is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str())
        {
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
                let mut traces = lock(&traces);
                traces.retain(|(other, _)| *other != client);
                traces.push_front((client, request.trace().clone()));
                traces.truncate(MAX_TRACES);
            }
            answer.map_err(|error| ErrorData {
                message: runtime.discretion().text(&error.message).into(),
                ..error
            })
        });
        tokio::select! {
            answer = working => typed(answer.map_err(|unserved| internal(unserved.to_string()))??),
            () = context.ct.cancelled() => Err(internal("it was cancelled".into())),
            () = cancelled.notified() => Err(internal("it was cancelled".into())),
        }
    }

    /// Of the last request of this client that did anything.
    fn latest_trace(&self, client: &Client) -> ToolResult {
        let trace = lock(&self.traces).iter().find(|(own, _)| own == client).map(|(_, trace)| trace.clone());
        let discretion = self.runtime.discretion();
        let shown = trace.map(|trace| discretion.trace(trace));
        let none = || {
            Error::NotFound(Problem::new(
                "trace.not_found",
                "there is no trace yet",
                "search, read or run first",
            ))
        };
        ToolResult::of(shown.ok_or_else(none), &discretion)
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
        let declare = |Tool { name, title, description, input_schema, read_only }| {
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
            // While the policy is invalid, a call of one of our own tools says why.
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
        _: Context,
    ) -> Answer<CustomResult> {
        Err(if among(&method, METHODS) {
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

fn client_of(context: &Context) -> Client {
    context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get()).cloned().unwrap_or_default()
}

fn cursor(page: Option<PaginatedRequestParams>) -> Answer<usize> {
    let cursor = page.and_then(|page| page.cursor);
    cursor.map_or(Ok(0), |cursor| {
        cursor.parse().map_err(|_| invalid("the cursor is not one that this server gave".into()))
    })
}

/// Results are written as they go on the wire, and rmcp then shapes them for the client's era.
fn typed<T: DeserializeOwned>(result: Value) -> Answer<T> {
    serde_json::from_value(result).map_err(|error| internal(format!("the result is malformed: {error}")))
}

/// The protocol's error for one of the runtime's.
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
