//! A run's own TCP servers where it shares the host's network.
//!
//! The supervisor makes each listener, on loopback, and each connection to one. Unless its port is granted, both
//! ends sign their segments with a key that only the supervisor knows, and the kernel drops what any other
//! program sends.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::linux::sys;

/// Closed listeners are forgotten when there are this many.
const REMEMBERED: usize = 64;
/// A connection on loopback is made at once, unless the server has let too many wait.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Servers(Vec<Server>);

struct Server {
    inode: u64,
    address: SocketAddr,
    key: Option<[u8; 32]>,
}

impl Servers {
    /// A listener in place of the one that the program wants. "Every address" becomes 127.0.0.1.
    pub(super) fn listen(&mut self, wanted: SocketAddr, is_granted: bool) -> io::Result<Socket> {
        let key = if is_granted { None } else { Some(random_key()?) };
        let ip = if wanted.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { wanted.ip() };
        let bound = |ip| {
            let address = SocketAddr::new(ip, wanted.port());
            let socket = new_socket(address, key.as_ref())?;
            socket.set_reuse_address(true)?;
            socket.bind(&address.into()).and_then(|()| socket.listen(libc::SOMAXCONN)).map(|()| socket)
        };
        // A server may bind every address of each family in turn.
        let is_second =
            wanted.is_ipv6() && wanted.ip().is_unspecified() && self.ports().contains(&wanted.port());
        let socket = bound(if is_second { Ipv6Addr::LOCALHOST.into() } else { ip })?;
        if self.0.len() >= REMEMBERED {
            self.forget_closed();
        }
        let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::InvalidData)?;
        self.0.push(Server { inode: nix::sys::stat::fstat(&socket)?.st_ino, address, key });
        Ok(socket)
    }

    pub(super) fn has(&self, inode: u64) -> bool {
        self.0.iter().any(|server| server.inode == inode)
    }

    /// `None` if the run has no server on that port.
    pub(super) fn connect(&mut self, wanted: SocketAddr) -> Option<Socket> {
        self.0.iter().find(|server| server.address.port() == wanted.port())?;
        self.forget_closed();
        let on_port = self.0.iter().filter(|server| server.address.port() == wanted.port());
        let Server { inode, address, key } =
            on_port.max_by_key(|server| server.address.ip() == wanted.ip())?;
        let socket = new_socket(*address, key.as_ref()).ok()?;
        socket.connect_timeout(&(*address).into(), PATIENCE).ok()?;
        // Without a key, another program could have taken the port over and accepted us.
        (key.is_some() || listeners().any(|(_, listening)| listening == *inode)).then_some(socket)
    }

    pub(super) fn ports(&mut self) -> Vec<u16> {
        self.forget_closed();
        self.0.iter().map(|server| server.address.port()).collect()
    }

    fn forget_closed(&mut self) {
        if !self.0.is_empty() {
            let open: Vec<_> = listeners().map(|(_, inode)| inode).collect();
            self.0.retain(|server| open.contains(&server.inode));
        }
    }
}

fn new_socket(address: SocketAddr, key: Option<&[u8; 32]>) -> io::Result<Socket> {
    let domain = Domain::for_address(address);
    let socket = Socket::new(domain, Type::STREAM, None)?;
    key.map_or(Ok(()), |key| sys::require_key(socket.as_fd(), domain.into(), key))?;
    Ok(socket)
}

fn random_key() -> io::Result<[u8; 32]> {
    let mut key = [0; 32];
    File::open("/dev/urandom")?.read_exact(&mut key).map(|()| key)
}

/// The port and the inode of each listener in the supervisor's network.
pub(super) fn listeners() -> impl Iterator<Item = (u16, u64)> {
    const LISTEN: &str = "0A";
    let parse = |line: &str| {
        let cells: Vec<_> = line.split_whitespace().collect();
        let [_, local, _, LISTEN, _, _, _, _, _, inode, ..] = cells.as_slice() else { return None };
        Some((u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?, inode.parse().ok()?))
    };
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|table| fs::read_to_string(table).ok());
    tables.flat_map(move |table| table.lines().filter_map(parse).collect::<Vec<_>>())
}
