//! The handshake, and a conversation that is new, resumed or loaded.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    Implementation, InitializeRequest, LoadSessionRequest, McpServer, McpServerStdio, NewSessionRequest,
    ResumeSessionRequest,
};
use serde_json::Value;

use super::{Conversation, refusal};
use crate::base::json::{at, text};
use crate::runtime::RELAY_FLAG;
use crate::workers::archive::FailureKind;
use crate::workers::turn::{Fault, Turn};

impl Conversation {
    /// It gives the worker's name for the conversation.
    pub(super) fn open(&mut self, turn: &mut Turn) -> Result<String, Fault> {
        let us = Implementation::new("skillbridge", env!("CARGO_PKG_VERSION"));
        let agent =
            self.ask(turn, &InitializeRequest::new(ProtocolVersion::V1).client_info(us))?.map_err(refusal)?;
        if at(&agent, "/protocolVersion") != 1 {
            return Err(Fault::Failed(
                FailureKind::ProtocolError,
                "it does not speak version 1 of ACP".into(),
            ));
        }
        let (desk, session) = (turn.desk, turn.desk.state().session.clone());
        let (servers, meta) = (servers(turn), desk.definition.session_meta(desk.is_bypassing()));
        let (cwd, meta) = (session.cwd.as_str(), Some(meta).filter(|meta| !meta.is_empty()));
        if let Some(id) = session.native_session_id.filter(|_| desk.definition.is_revivable) {
            let mut answer = None;
            if at(&agent, "/agentCapabilities/sessionCapabilities/resume").is_object() {
                let resume = ResumeSessionRequest::new(id.clone(), cwd)
                    .mcp_servers(servers.clone())
                    .meta(meta.clone());
                answer = self.ask(turn, &resume)?.ok();
            }
            if answer.is_none() && at(&agent, "/agentCapabilities/loadSession") == true {
                let load =
                    LoadSessionRequest::new(id.clone(), cwd).mcp_servers(servers.clone()).meta(meta.clone());
                answer = self.ask(turn, &load)?.ok();
            }
            if let Some(answer) = answer {
                self.note_offer(&answer);
                return Ok(id);
            }
        }
        if session.turns > 0 {
            turn.warn(crate::workers::FORGOTTEN);
        }
        let answer: Value =
            self.ask(turn, &NewSessionRequest::new(cwd).mcp_servers(servers).meta(meta))?.map_err(refusal)?;
        let id = text(&answer, "/sessionId");
        if id.is_empty() {
            return Err(Fault::Failed(FailureKind::ProtocolError, "its answer has no `sessionId`".into()));
        }
        self.note_offer(&answer);
        turn.name_conversation(id);
        Ok(id.into())
    }
}

/// Our own program, as a relay to the gateway outside.
fn servers(turn: &Turn) -> Vec<McpServer> {
    let has_skills = turn.warden.post.as_ref().is_some_and(|post| post.has_skills);
    let relay = |program| McpServerStdio::new("skillbridge", program).args(vec![RELAY_FLAG.into()]);
    std::env::current_exe().ok().filter(|_| has_skills).map(relay).map(McpServer::Stdio).into_iter().collect()
}
