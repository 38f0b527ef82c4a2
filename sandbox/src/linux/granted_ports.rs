//! Tells every gateway on the machine on which ports a sandboxed program may be listening.
//!
//! A mark is an abstract Unix socket. All users can see those, and the kernel removes one with its process.

use std::hash::{BuildHasher, RandomState};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{fs, io};

const MARK: &str = "skillbridge-port-";

/// The ports are marked for as long as the sockets are kept.
pub(crate) fn mark(ports: &[u16]) -> io::Result<Vec<UnixDatagram>> {
    let bind = |port: &u16| {
        let name = format!("{MARK}{port}-{:x}", RandomState::new().hash_one(std::process::id()));
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?)
    };
    ports.iter().map(bind).collect()
}

/// Whether a running sandbox has been granted this port of the host's loopback. It is true if that cannot be told.
pub fn is_port_of_a_sandbox(port: u16) -> bool {
    let Ok(sockets) = fs::read("/proc/net/unix") else { return true };
    String::from_utf8_lossy(&sockets).contains(&format!("@{MARK}{port}-"))
}
