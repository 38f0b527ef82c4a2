//! What the skillbridge binary does inside a guard, where it can start no sandbox of its own.

use std::io::{self, IsTerminal, Read, Write};
use std::net::TcpStream;

use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Error, call_gateway, is_confined};

use crate::protocol::{self, ENDING, ERROR_OUTPUT, INPUT, MAX_INPUT_BYTES, OUTPUT, REQUEST};
pub use crate::protocol::{Ending, Request};

/// As the first argument, this asks for the script whose percent-encoded path follows.
pub const RUN_FLAG: &str = "--run-beside";
/// Holds the guard's id.
pub(crate) const VARIABLE: &str = "SKILLBRIDGE_GUARD";

pub fn is_inside() -> bool {
    std::env::var_os(VARIABLE).is_some() && is_confined()
}

impl Request {
    /// The request for the words that follow [`RUN_FLAG`].
    pub fn of_stand_in(mut words: impl Iterator<Item = String>) -> Self {
        let script = words.next().unwrap_or_default();
        let script = percent_encoding::percent_decode_str(&script).decode_utf8_lossy().into_owned();
        let folder = std::env::current_dir().unwrap_or_default();
        Self { skill: None, script: script.into(), args: words.collect(), folder, is_collected: false }
    }

    /// Has the gate outside run the script, with this process's input and output.
    pub fn send(&self) -> Result<Ending, Error> {
        let in_own_folder =
            self.args.iter().find(|word| std::path::Path::new(word).starts_with(std::env::temp_dir()));
        let explain = |mut ending: Ending| {
            if let Some(path) = in_own_folder.filter(|_| ending.status != 0) {
                ending.notes.push(format!(
                    "{path}: the script sees only the workspace, and has a temporary folder of its own"
                ));
            }
            ending
        };
        self.exchange().map(explain).map_err(|error| {
            let message = format!("the guard did not see the script through: {error}");
            Error::Start(Problem::new(
                "guard.unreachable", message, "try again, with fewer scripts at a time",
            ))
        })
    }

    fn exchange(&self) -> io::Result<Ending> {
        let gateway = call_gateway()?;
        gateway.set_nodelay(true)?;
        // If this process is killed, the gateway learns of it at once, and not after the input that is on its way.
        rustix::net::sockopt::set_socket_linger(&gateway, Some(std::time::Duration::ZERO))?;
        protocol::send(&gateway, REQUEST, &serde_json::to_vec(self)?)?;
        let to_gateway = gateway.try_clone()?;
        std::thread::Builder::new().spawn(move || send_input(&to_gateway))?;
        loop {
            match protocol::receive(&gateway, usize::MAX)? {
                (OUTPUT, bytes) => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())?,
                (ERROR_OUTPUT, bytes) => io::stderr().write_all(&bytes)?,
                (ENDING, bytes) => return Ok(serde_json::from_slice(&bytes)?),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
    }
}

/// A script that reads its input must not hang on a terminal where nobody expects to type.
fn send_input(gateway: &TcpStream) -> io::Result<()> {
    let mut buffer = vec![0; if io::stdin().is_terminal() { 0 } else { MAX_INPUT_BYTES }];
    loop {
        let count = match io::stdin().read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(std::time::Duration::from_millis(5));
                continue;
            }
            // The script must not take a failure for the end of its input.
            Err(_) => return gateway.shutdown(std::net::Shutdown::Both),
            Ok(count) => count,
        };
        protocol::send(gateway, INPUT, buffer.get(..count).unwrap_or_default())?;
        if count == 0 {
            return Ok(());
        }
    }
}
