//! The ACP handshake, which starts, resumes or loads a conversation.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    Implementation, InitializeRequest, LoadSessionRequest, McpServer, McpServerStdio, NewSessionRequest,
    ResumeSessionRequest,
};
use serde_json::Value;
use skillbridge_base::json::{at, text};
use skillbridge_runtime::RELAY_FLAG;

use super::{Conversation, refusal};
use crate::store::FailureKind;
use crate::turn::{Turn, TurnError};

impl Conversation {
    /// Returns the worker's id for the conversation.
    pub(super) fn open(&mut self, turn: &mut Turn) -> Result<String, TurnError> {
        let us = Implementation::new("skillbridge", env!("CARGO_PKG_VERSION"));
        let agent = self
            .request(turn, &InitializeRequest::new(ProtocolVersion::V1).client_info(us))?
            .map_err(refusal)?;
        if at(&agent, "/protocolVersion") != 1 {
            return Err(TurnError::Failed(
                FailureKind::ProtocolError,
                "it does not speak version 1 of ACP".into(),
            ));
        }
        let (live, session) = (turn.live, turn.live.state().session.clone());
        let (servers, meta) = (servers(turn), live.definition.session_meta(live.is_bypassing()));
        let (cwd, meta) = (session.cwd.as_str(), Some(meta).filter(|meta| !meta.is_empty()));
        if let Some(id) = session.native_session_id.filter(|_| live.definition.is_revivable) {
            let mut answer = None;
            if at(&agent, "/agentCapabilities/sessionCapabilities/resume").is_object() {
                let resume = ResumeSessionRequest::new(id.clone(), cwd)
                    .mcp_servers(servers.clone())
                    .meta(meta.clone());
                answer = self.request(turn, &resume)?.ok();
            }
            if answer.is_none() && at(&agent, "/agentCapabilities/loadSession") == true {
                let load =
                    LoadSessionRequest::new(id.clone(), cwd).mcp_servers(servers.clone()).meta(meta.clone());
                answer = self.request(turn, &load)?.ok();
            }
            if let Some(answer) = answer {
                self.update_offered(&answer);
                return Ok(id);
            }
        }
        if session.turns > 0 {
            turn.warn(crate::NOT_RESUMED);
        }
        let answer: Value = self
            .request(turn, &NewSessionRequest::new(cwd).mcp_servers(servers).meta(meta))?
            .map_err(refusal)?;
        let id = text(&answer, "/sessionId");
        if id.is_empty() {
            return Err(TurnError::Failed(
                FailureKind::ProtocolError,
                "its answer has no `sessionId`".into(),
            ));
        }
        self.update_offered(&answer);
        turn.set_conversation_id(id);
        Ok(id.into())
    }
}

/// The MCP server for a worker that is given skills: our own program, as a relay to the gateway outside the sandbox.
fn servers(turn: &Turn) -> Vec<McpServer> {
    let has_skills = turn.monitor.task_grant.as_ref().is_some_and(|task_grant| task_grant.has_skills);
    let relay = |program| McpServerStdio::new("skillbridge", program).args(vec![RELAY_FLAG.into()]);
    std::env::current_exe().ok().filter(|_| has_skills).map(relay).map(McpServer::Stdio).into_iter().collect()
}
