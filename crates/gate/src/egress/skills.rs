//! How a worker reaches the gateway's skills. Sandboxes do not nest, so the worker's MCP server only
//! relays to the run's proxy, and the gateway answers from outside. No port is opened for this.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use skillbridge_sandbox::PROXY;

/// As the first argument, this makes the skillbridge binary act as that relay.
pub const RELAY_FLAG: &str = "--relay-skills";
/// The relay's first byte. No HTTP request begins with it.
const GREETING: u8 = 0;

/// Serves skills on a relay's connection until that ends.
pub type SkillService = Arc<dyn Fn(TcpStream) -> io::Result<()> + Send + Sync>;

/// Whether the connection is a relay's. If it is, this consumes the greeting.
pub(super) fn take_greeting(mut client: &TcpStream) -> bool {
    let mut first = [!GREETING];
    client.peek(&mut first).is_ok() && first == [GREETING] && client.read_exact(&mut first).is_ok()
}

/// Runs within an agent's sandbox, where this address leads to nothing but the run's own proxy.
pub fn call_gateway() -> io::Result<TcpStream> {
    let mut gateway = TcpStream::connect(PROXY)?;
    gateway.write_all(&[GREETING]).map(|()| gateway)
}

pub fn relay() -> io::Result<()> {
    let mut gateway = call_gateway()?;
    let mut to_gateway = gateway.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        io::copy(&mut io::stdin(), &mut to_gateway).and_then(|_| to_gateway.shutdown(Shutdown::Write))
    })?;
    // Standard output is flushed at the end of each line, and so of each message.
    io::copy(&mut gateway, &mut io::stdout()).map(drop)
}
