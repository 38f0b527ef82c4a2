//! The JSON-RPC connection to a worker, presented as one ordered queue of events.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Weak};

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error as AcpError, JsonRpcMessage, Lines, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use serde::Deserialize;
use serde_json::Value;
use skillbridge_agents::headless::no_resources;
use skillbridge_base::json;
use skillbridge_runtime::{Error, Request};
use tokio::sync::oneshot;

use crate::process::{BACKLOG, Launch, Process};

pub(super) enum Event {
    Notification(UntypedMessage),
    Request(UntypedMessage, Box<Responder>),
    /// The answer to our one open request.
    Answer(Result<Value, AcpError>),
    NotJsonRpc(String),
}

/// Dropping this closes the connection, and with it the worker's input.
pub(super) struct RpcConnection {
    connection: ConnectionTo<Agent>,
    pub(super) events: Receiver<Event>,
    /// Weak, so that the queue ends with the connection.
    sender: Weak<SyncSender<Event>>,
    _keeps_open: oneshot::Sender<()>,
}

impl RpcConnection {
    pub(super) fn start(
        launch: &Launch,
        request: &Request,
        command: Vec<String>,
    ) -> Result<(Process, Self), Error> {
        let executor =
            tokio::runtime::Builder::new_current_thread().build().map_err(|error| no_resources(&error))?;
        let (line_sender, lines) = tokio::sync::mpsc::channel(BACKLOG);
        let mut process = launch.start(request, command, move |line| _ = line_sender.blocking_send(line))?;
        let ((sender, events), (keeps_open, closed)) = (mpsc::sync_channel(BACKLOG), oneshot::channel());
        let (sender, (opened, opening), input) = (Arc::new(sender), mpsc::channel(), process.input.take());
        let weak = Arc::downgrade(&sender);
        let connect = move || executor.block_on(connect(input?, lines, sender, opened, closed)).ok();
        std::thread::Builder::new().spawn(connect).map_err(|error| no_resources(&error))?;
        let connection = opening.recv().map_err(|error| no_resources(&io::Error::other(error)))?;
        Ok((process, Self { connection, events, sender: weak, _keeps_open: keeps_open }))
    }

    /// Sends a request, whose answer arrives as an event. Returns `None` if the connection has closed.
    pub(super) fn request(&self, request: UntypedMessage) -> Option<()> {
        let sender = self.sender.upgrade()?;
        let request = self.connection.prepare_request(request);
        request.on_receiving_result(async move |answer| enqueue(&sender, Event::Answer(answer))).ok()
    }

    pub(super) fn notify(&self, notification: &impl JsonRpcMessage) {
        // A closed connection is reported through the event queue.
        _ = notification.to_untyped_message().and_then(|message| self.connection.send_notification(message));
    }
}

/// Blocks the connection's own thread while the queue is full, which slows a worker that floods it.
fn enqueue(sender: &SyncSender<Event>, event: Event) -> Result<(), AcpError> {
    sender.send(event).map_err(|_| AcpError::internal_error())
}

async fn connect(
    input: Sender<Vec<u8>>,
    mut lines: tokio::sync::mpsc::Receiver<Vec<u8>>,
    sender: Arc<SyncSender<Event>>,
    opened: Sender<ConnectionTo<Agent>>,
    closed: oneshot::Receiver<()>,
) -> Result<(), AcpError> {
    use futures_util::{StreamExt, sink, stream};
    // Write errors are ignored, since a worker that has stopped reading may still have output to deliver.
    let outgoing = sink::unfold(input, async |input, line: String| {
        _ = input.send((line + "\n").into_bytes());
        io::Result::Ok(input)
    });
    let (other_lines, requests) = (sender.clone(), sender.clone());
    let incoming = stream::poll_fn(move |context| lines.poll_recv(context))
        .filter_map(move |line| std::future::ready(filter_json_rpc(&line, &other_lines).map(Ok)));
    Client
        .v1()
        .on_receive_notification(
            async move |message: UntypedMessage, _| enqueue(&sender, Event::Notification(message)),
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |message: UntypedMessage, responder: Responder, _| {
                enqueue(&requests, Event::Request(message, responder.into()))
            },
            on_receive_request!(),
        )
        .connect_with(Lines::new(outgoing, incoming), async |connection: ConnectionTo<Agent>| {
            _ = opened.send(connection.clone());
            tokio::select! {
                _ = closed => {}
                () = connection.incoming_closed() => {}
            }
            Ok(())
        })
        .await
}

fn filter_json_rpc(line: &[u8], sender: &SyncSender<Event>) -> Option<String> {
    #[derive(Deserialize)]
    struct Envelope {
        jsonrpc: String,
    }
    let line = String::from_utf8_lossy(&json::repaired(line.trim_ascii())).into_owned();
    if line.starts_with('{') && serde_json::from_str(&line).is_ok_and(|Envelope { jsonrpc }| jsonrpc == "2.0")
    {
        return Some(line);
    }
    if !line.is_empty() {
        _ = enqueue(sender, Event::NotJsonRpc(line));
    }
    None
}
