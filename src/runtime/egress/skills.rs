//! How a worker reaches the gateway's skills. Sandboxes do not nest, so its MCP server is only a
//! relay to the run's proxy, and the gateway outside answers. No port is opened for it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::OnceLock;

use skillbridge_sandbox::PROXY;
use tokio::sync::Semaphore;

use crate::runtime::{Error, Runtime, RuntimeBuilder, SkillServer};

/// As the first argument, it makes our program that relay.
pub(crate) const RELAY_FLAG: &str = "--relay-skills";
/// No request of HTTP begins with it.
const GREETING: u8 = 0;
const MAX_OPEN: usize = 4;

pub(in crate::runtime) struct Skills {
    builder: RuntimeBuilder,
    runtime: OnceLock<Result<Runtime, Error>>,
    server: SkillServer,
    places: Semaphore,
}

impl Skills {
    pub(in crate::runtime) fn new(builder: RuntimeBuilder, server: SkillServer) -> Self {
        Self { builder, runtime: OnceLock::new(), server, places: Semaphore::new(MAX_OPEN) }
    }

    pub(super) fn are_asked_for(client: &TcpStream) -> bool {
        let mut first = [!GREETING];
        client.peek(&mut first).is_ok() && first == [GREETING]
    }

    pub(super) fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let _place = self.places.try_acquire().map_err(io::Error::other)?;
        client.read_exact(&mut [0])?;
        let runtime = self.runtime.get_or_init(|| self.builder.clone().build()).clone();
        (self.server)(runtime.map_err(io::Error::other)?, client);
        Ok(())
    }
}

/// Runs within a worker's sandbox, where this address leads to nothing but the run's own proxy.
#[expect(
    clippy::disallowed_methods,
    reason = "no permit: it runs within a sandbox, and reaches only that run's proxy"
)]
pub(crate) fn relay() -> io::Result<()> {
    let mut gateway = TcpStream::connect(PROXY)?;
    let mut to_gateway = gateway.try_clone()?;
    to_gateway.write_all(&[GREETING])?;
    std::thread::Builder::new().spawn(move || {
        io::copy(&mut io::stdin(), &mut to_gateway).and_then(|_| to_gateway.shutdown(Shutdown::Write))
    })?;
    // Standard output is flushed at the end of each line, and so of each message.
    io::copy(&mut gateway, &mut io::stdout()).map(drop)
}
