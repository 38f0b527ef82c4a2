//! MCP over standard input and output.

use std::io::{self, BufRead, Read, Write};

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde::Serialize;
use tokio::sync::mpsc;

use super::handler::Server;
use super::screen::{MAX_MESSAGE_BYTES, screen, too_large};
use crate::base::problem::Problem;
use crate::runtime::{Error, Runtime};
use crate::serve;

pub(crate) fn serve_stdio(runtime: Runtime, extras: super::Extras) -> Result<(), Error> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::Start(Problem::new(
            "server.failed",
            format!("the connection failed: {error}"),
            "start it from an MCP client",
        ))
    };
    let (sender, receiver) = mpsc::channel(16);
    // A thread of its own, since a read of standard input cannot be called off. It ends with the process.
    std::thread::Builder::new().spawn(move || read_messages(&sender)).map_err(|error| failed(&error))?;
    let session = async {
        match Server::new(runtime, extras).serve(Stdio(receiver)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(&error)),
        }
    };
    serve::block_on(async {
        tokio::select! {
            () = serve::told_to_stop() => Ok(()),
            ended = session => ended,
        }
    })
}

fn read_messages(sender: &mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            let mut end = Vec::new();
            while !end.ends_with(b"\n") && input.by_ref().take(1 << 16).read_until(b'\n', &mut end)? > 0 {
                end.drain(..end.len().saturating_sub(1024));
            }
            write(&too_large(&line, &end))?;
        } else if !line.trim_ascii().is_empty() {
            match screen(&line) {
                Ok(Some(message)) => sender.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe)?,
                Ok(None) => {}
                Err(error) => write(&error)?,
            }
        }
    }
}

fn write(message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = io::stdout().lock();
    output.write_all(&line).and_then(|()| output.flush())
}

struct Stdio(mpsc::Receiver<ClientJsonRpcMessage>);

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let written = tokio::task::spawn_blocking(move || write(&message));
        async { written.await? }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.0.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
