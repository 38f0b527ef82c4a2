//! The JSON-RPC connection to a worker, as one queue of events in the order in which they came.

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
use tokio::sync::oneshot;

use crate::base::json;
use crate::headless::no_resources;
use crate::runtime::{Error, Request};
use crate::workers::process::{BACKLOG, Launch, Process};

pub(super) enum Event {
    Notification(UntypedMessage),
    Request(UntypedMessage, Box<Responder>),
    /// To the one request that is open.
    Answer(Result<Value, AcpError>),
    /// A line that is not JSON-RPC.
    Garbage(String),
}

/// Dropping it ends the connection, and with that the worker's input.
pub(super) struct Link {
    connection: ConnectionTo<Agent>,
    pub(super) events: Receiver<Event>,
    /// Weak, so that the queue ends with the connection.
    sender: Weak<SyncSender<Event>>,
    _keeps_open: oneshot::Sender<()>,
}

impl Link {
    pub(super) fn start(
        launch: &Launch,
        request: &Request,
        command: Vec<String>,
    ) -> Result<(Process, Self), Error> {
        let executor =
            tokio::runtime::Builder::new_current_thread().build().map_err(|error| no_resources(&error))?;
        let (heard, lines) = tokio::sync::mpsc::channel(BACKLOG);
        let mut process = launch.start(request, command, move |line| _ = heard.blocking_send(line))?;
        let ((sender, events), (keeps_open, closed)) = (mpsc::sync_channel(BACKLOG), oneshot::channel());
        let (sender, (opened, opening), input) = (Arc::new(sender), mpsc::channel(), process.input.take());
        let weak = Arc::downgrade(&sender);
        let connect = move || executor.block_on(connect(input?, lines, sender, opened, closed)).ok();
        std::thread::Builder::new().spawn(connect).map_err(|error| no_resources(&error))?;
        let connection = opening.recv().map_err(|error| no_resources(&io::Error::other(error)))?;
        Ok((process, Self { connection, events, sender: weak, _keeps_open: keeps_open }))
    }

    /// The answer comes as an event. `None` if the connection has ended.
    pub(super) fn ask(&self, request: UntypedMessage) -> Option<()> {
        let sender = self.sender.upgrade()?;
        let request = self.connection.prepare_request(request);
        request.on_receiving_result(async move |answer| pass(&sender, Event::Answer(answer))).ok()
    }

    pub(super) fn tell(&self, notification: &impl JsonRpcMessage) {
        // If the connection has ended, the queue says so.
        _ = notification.to_untyped_message().and_then(|message| self.connection.send_notification(message));
    }
}

/// It blocks the connection's thread, which serves nothing else, and so slows a worker that floods.
fn pass(sender: &SyncSender<Event>, event: Event) -> Result<(), AcpError> {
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
    // A worker that has stopped reading may still have its last words to say.
    let outgoing = sink::unfold(input, async |input, line: String| {
        _ = input.send((line + "\n").into_bytes());
        io::Result::Ok(input)
    });
    let (of_garbage, of_requests) = (sender.clone(), sender.clone());
    let incoming = stream::poll_fn(move |context| lines.poll_recv(context))
        .filter_map(move |line| std::future::ready(screen(&line, &of_garbage).map(Ok)));
    Client
        .v1()
        .on_receive_notification(
            async move |message: UntypedMessage, _| pass(&sender, Event::Notification(message)),
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |message: UntypedMessage, responder: Responder, _| {
                pass(&of_requests, Event::Request(message, responder.into()))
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

fn screen(line: &[u8], sender: &SyncSender<Event>) -> Option<String> {
    #[derive(Deserialize)]
    struct Envelope {
        jsonrpc: String,
    }
    let line = String::from_utf8_lossy(&json::mended(line.trim_ascii())).into_owned();
    if line.starts_with('{') && serde_json::from_str(&line).is_ok_and(|Envelope { jsonrpc }| jsonrpc == "2.0")
    {
        return Some(line);
    }
    if !line.is_empty() {
        _ = pass(sender, Event::Garbage(line));
    }
    None
}
