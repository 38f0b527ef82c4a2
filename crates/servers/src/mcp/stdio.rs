//! MCP as lines of JSON: on standard input and output, and on a worker's connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde::Serialize;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_runtime::{Error, Runtime};
use tokio::sync::mpsc;

use super::handler::{Extras, Server};
use super::validate::{MAX_MESSAGE_BYTES, too_large, validate};
use crate::serve;

type Output = Arc<Mutex<dyn Write + Send>>;

pub fn serve_stdio(runtime: Runtime, extras: Extras) -> Result<(), Error> {
    serve::block_on(async {
        tokio::select! {
            () = serve::shutdown_signal() => Ok(()),
            ended = serve_lines(Server::new(runtime, extras), io::stdin(), Arc::new(Mutex::new(io::stdout()))) => ended,
        }
    })
}

/// Serves skills to a worker, without the extra tools. Errors are ignored, since the worker sees its connection
/// fail.
pub fn serve_worker(runtime: Runtime, connection: TcpStream) {
    if let (Ok(input), Ok(output)) = (connection.try_clone(), connection.try_clone()) {
        let server = Server::new(runtime, Extras::default());
        _ = serve::block_on(serve_lines(server, input, Arc::new(Mutex::new(output))));
    }
    _ = connection.shutdown(Shutdown::Both);
}

async fn serve_lines(server: Server, input: impl Read + Send + 'static, output: Output) -> Result<(), Error> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::Start(Problem::new(
            "server.failed",
            format!("the connection failed: {error}"),
            "start it from an MCP client",
        ))
    };
    let ((sender, messages), its_output) = (mpsc::channel(16), output.clone());
    // A blocking read cannot be cancelled, so it gets its own thread, which ends with the input.
    std::thread::Builder::new()
        .spawn(move || read_messages(BufReader::new(input), &its_output, &sender))
        .map_err(|error| failed(&error))?;
    match server.serve(Lines { messages, output }).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(failed(&error)),
    }
}

fn read_messages(
    mut input: impl BufRead,
    output: &Output,
    sender: &mpsc::Sender<ClientJsonRpcMessage>,
) -> io::Result<()> {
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
            write(output, &too_large(&line, &end))?;
        } else if !line.trim_ascii().is_empty() {
            match validate(&line) {
                Ok(Some(message)) => sender.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe)?,
                Ok(None) => {}
                Err(error) => write(output, &error)?,
            }
        }
    }
}

fn write(output: &Output, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = lock(output);
    output.write_all(&line).and_then(|()| output.flush())
}

struct Lines {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        let written = tokio::task::spawn_blocking(move || write(&output, &message));
        async { written.await? }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
